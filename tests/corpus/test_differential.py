"""Sound traces with a fault or two each, put to tracefix and to the real viewers.

TRACEFIX_SEEDS=FIRST-LAST chooses other seeds than those of CI.
"""

import json
import os
import random
import subprocess
from pathlib import Path

from support import Case, content_of, findings_of, load
from support.mutations import sound_trace, with_faults
from support.perfetto import imported_each

ORACLE = Path(os.environ["TRACEFIX_CORPUS"]) / "oracle"
FIRST, LAST = map(int, os.environ.get("TRACEFIX_SEEDS", "1-120").split("-"))
BATCH = 50
# Prints, for each directory, whether the plugin has a Distributed view of it.
DISTRIBUTED = """
import logging, pathlib, sys, tempfile
from torch_tb_profiler.profiler.data import DistributedRunProfileData, RunProfileData
from torch_tb_profiler.profiler.loader import RunLoader
logging.disable()
with tempfile.TemporaryDirectory() as cache:
    for run in sys.argv[1:]:
        paths = sorted(pathlib.Path(run).glob("*.pt.trace.json*"))
        ranks = [RunProfileData.parse(path.name, None, str(path), cache) for path in paths]
        ranks = [DistributedRunProfileData(rank) for rank in ranks]
        print(RunLoader(run, run, None)._process_distributed_profiles(ranks, None) is not None)
"""


def ask(viewer, reporter, paths):
    python = subprocess.check_output([ORACLE / "viewer-python", viewer], text=True).strip()
    printed = subprocess.run([python, ORACLE / reporter, *paths], capture_output=True, check=False)
    return [json.loads(line) for line in printed.stdout.splitlines() if line.startswith(b"{")]


def plugin_complaints(paths):
    shown = ask("tensorboard", "viewer_report.py", paths)
    return [each.get("error") or each["log"]["ERROR"] or wrong_sum(each) for each in shown]


def wrong_sum(shown):
    parts = dict(shown["breakdown"])
    step = parts.pop("Total")
    return abs(sum(parts.values()) - step) > 0.01 and f"{parts} do not add up to {step}"


def hta_complaints(paths):
    return [each.get("error") or each["errors"] for each in ask("hta", "hta_report.py", paths)]


def perfetto_complaints(paths):
    batches = (paths[first : first + BATCH] for first in range(0, len(paths), BATCH))
    return [
        each["errors"] or each["slices"] == 0 for batch in batches for each in imported_each(batch)
    ]


class Differential(Case):
    def compare(self, viewer, complaints_about):
        """What tracefix calls sound, as it is or once repaired, the viewer must load cleanly."""
        recorded = sound_trace()
        ready = self.repaired(self.write("recorded.pt.trace.json", recorded), "--for", viewer)
        self.tracefix("check", "--strict", "--for", viewer, ready)
        sound = [recorded, json.loads(json.dumps(load(ready), default=float))]
        del sound[1]["tracefix"]
        called_sound = {ready: "no fault"}
        wrong = []
        for seed in range(FIRST, LAST + 1):
            trace, fault = with_faults(sound[seed % 2], seed)
            name = self.write(f"{seed}.pt.trace.json", trace)
            passes = (
                self.tracefix("check", "--strict", "--for", viewer, name, status=None).returncode
                == 0
            )
            if passes:
                called_sound[self / name] = f"{fault} (seed {seed}), checked"
            [file] = self.report("repair", "--for", viewer, name)["files"]
            fixed = [each for each in file["findings"] if each["fixed"]]
            left = [
                each
                for each in file["findings"]
                if not each["fixed"] and each["severity"] != "note"
            ]
            for output in file["outputs"]:
                again = self.repaired(output, "--for", viewer, "-o", "again.json")
                if content_of(again) != content_of(self / output):
                    wrong.append(f"{fault} (seed {seed}): a second repair changes it")
            if not left and (fixed or not passes):
                called_sound[self / file["outputs"][0]] = f"{fault} (seed {seed}), repaired"
        self.assertGreater(len(called_sound), (LAST - FIRST) * 0.7, "tracefix refuses too much")
        complaints = zip(called_sound.values(), complaints_about([*called_sound]), strict=True)
        wrong += sorted(f"{fault}: {complaint}" for fault, complaint in complaints if complaint)
        self.assertFalse(wrong, "\n" + "\n".join(wrong))

    def test_the_plugin(self):
        self.compare("tensorboard", plugin_complaints)

    def test_the_plugin_s_view_of_several_ranks(self):
        """Ranks lose events of their collectives. Without a warning, the view must be there."""
        called_sound = {}
        for seed in range(FIRST, LAST + 1, 3):
            chance = random.Random(seed)
            for rank in range(3):
                trace = {**sound_trace(), "distributedInfo": {"rank": rank, "world_size": 3}}
                events = trace["traceEvents"]
                near = [e for e in events if 600 <= e["ts"] % 1000 < 650 and e["ph"] == "X"]
                if chance.random() < 0.4:
                    events.remove(chance.choice(near))
                self.write(f"{seed}/w{rank}.pt.trace.json", trace)
            findings = findings_of(self.report("repair", seed))
            if all(each["fixed"] or each["rule"] != "collectives-differ" for each in findings):
                called_sound[self / f"repaired/{seed}"] = seed
        self.assertGreater(len(called_sound), (LAST - FIRST) / 10)
        python = subprocess.check_output([ORACLE / "viewer-python"], text=True).strip()
        shown = subprocess.check_output([python, "-c", DISTRIBUTED, *called_sound], text=True)
        seeds = zip(called_sound.values(), shown.split(), strict=True)
        self.assertEqual([seed for seed, has_view in seeds if has_view != "True"], [])

    def test_perfetto(self):
        self.compare("perfetto", perfetto_complaints)

    def test_hta(self):
        self.compare("hta", hta_complaints)
