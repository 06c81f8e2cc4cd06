"""Sound traces with one fault each, put to tracefix and to the real viewers.

TRACEFIX_SEEDS=FIRST-LAST chooses other seeds than those of CI.
"""

import json
import os
import subprocess
from pathlib import Path

from support import Case, load
from support.mutations import sound_trace, with_one_fault
from support.perfetto import imported_each

ORACLE = Path(os.environ["TRACEFIX_CORPUS"]) / "oracle"
FIRST, LAST = map(int, os.environ.get("TRACEFIX_SEEDS", "1-120").split("-"))
BATCH = 50


def ask(viewer, reporter, paths):
    python = subprocess.check_output([ORACLE / "viewer-python", viewer], text=True).strip()
    printed = subprocess.run([python, ORACLE / reporter, *paths], capture_output=True, check=False)
    return [json.loads(line) for line in printed.stdout.splitlines() if line.startswith(b"{")]


def plugin_complaints(paths):
    shown = ask("tensorboard", "viewer_report.py", paths)
    return [each.get("error") or each["log"]["ERROR"] for each in shown]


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
        for seed in range(FIRST, LAST + 1):
            trace, fault = with_one_fault(sound[seed % 2], seed)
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
            if not left and (fixed or not passes):
                called_sound[self / file["outputs"][0]] = f"{fault} (seed {seed}), repaired"
        self.assertGreater(len(called_sound), (LAST - FIRST) * 0.7, "tracefix refuses too much")
        complaints = zip(called_sound.values(), complaints_about([*called_sound]), strict=True)
        wrong = sorted(f"{fault}: {complaint}" for fault, complaint in complaints if complaint)
        self.assertFalse(wrong, "\n" + "\n".join(wrong))

    def test_the_plugin(self):
        self.compare("tensorboard", plugin_complaints)

    def test_perfetto(self):
        self.compare("perfetto", perfetto_complaints)

    def test_hta(self):
        self.compare("hta", hta_complaints)
