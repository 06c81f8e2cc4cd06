"""Promises of the manual that say "only", "never" or "whatever", and that no other test holds."""

import bz2
import gzip
import lzma
import re
import sys
import unittest

from support import FIXTURES, LIBRARIES, ROOT, SANITIZED, Case, load, zstd
from support.traces import LOADER, annotation, rank_of_job, text, trace

# It plays a framework for the recorder, whose saved "trace" is the number of whole steps.
# The arguments are the step in which the job ends, and how.
JOB = """
import os, signal, sys
from _tracefix_recorder import recorder

class Profiler:
    whole_steps = 0
    def start(self, label): pass
    def mark(self, label): pass
    def begin_step(self, number): pass
    def end_step(self): self.whole_steps += 1
    def stop(self): pass
    def discard(self): pass
    def save(self, directory, stamp):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "steps").write_text(str(self.whole_steps))
        return directory / "steps"

class Framework:
    version, notices_optimizers = "made up", False
    def profiler(self, is_detailed, with_stacks): return Profiler()
    def is_one_of_several_ranks(self): return False

for _ in range(int(sys.argv[1]) + 1):
    recorder.on_call(Framework(), "model", 1, "each begins with the model")
if sys.argv[2] == "exception":
    raise ValueError
if sys.argv[2] != "exit":
    os.kill(os.getpid(), getattr(signal, sys.argv[2]))
"""


class Recording(Case):
    def saved_steps(self, first, last, ending):
        """The whole steps in the light trace of a job that ends in step `last`, or None."""
        self.remove("logs")
        options = ("-q", "--out-dir", "logs", "--steps", f"{first}-9")
        with self.start("record", *options, "--", sys.executable, "-c", JOB, last, ending) as job:
            job.communicate()
        saved = self / "logs/light/steps"
        return int(saved.read_text()) if saved.exists() else None

    def test_less_than_a_step_is_saved_only_after_an_exception_or_in_step_0(self):
        for ending in ("exit", "SIGINT", "SIGTERM", "exception"):
            with self.subTest(ending):
                self.assertEqual(self.saved_steps(3, 5, ending), 2)
                self.assertEqual(self.saved_steps(0, 0, ending), 0)
                expected = 0 if ending == "exception" else None
                self.assertEqual(self.saved_steps(3, 3, ending), expected)


class Limits(Case):
    def changes(self, report):
        return {row["name"] for row in report["runs"][0]["what_if"]}

    def write_ranks(self, count):
        self.remove("logs")
        for rank in range(count):
            content = rank_of_job(rank, count, work=100 if rank else 600)
            self.write(f"logs/w{rank}.pt.trace.json", content)

    def test_past_1024_ranks_the_only_prediction_for_the_run_is_balance(self):
        self.write_ranks(1024)
        self.assertIn("communication", self.changes(self.report("summary", "logs")))
        self.write_ranks(1025)
        self.assertEqual(self.changes(self.report("summary", "logs")), {"balance"})

    def test_so_it_is_for_a_merge_of_shards(self):
        self.write_ranks(4)
        self.assertIn("communication", self.changes(self.report("summary", "logs")))
        for shard in (1, 2):
            self.tracefix("summary", "--shard", f"{shard}/2", "-o", f"{shard}.json", "logs")
        merged = self.report("summary", "--merge", "1.json", "2.json")
        self.assertEqual(self.changes(merged), {"balance"})

    @unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
    def test_memory_follows_the_events_whatever_the_whitespace_or_compression(self):
        head, tail = text(trace()).split(b'"traceEvents": [')
        pieces = (head + b'"traceEvents": [', b" " * 2**23, tail)
        packers = {"plain": bytes, "gzip": gzip.compress}
        if "ZSTD" in LIBRARIES:
            packers["zstd"] = zstd
        if "ARCHIVE" in LIBRARIES:
            packers |= {"xz": lambda data: lzma.compress(data, preset=0), "bzip2": bz2.compress}
        for name, pack in packers.items():
            start, spaces, end = map(pack, pieces)
            self.write("t", start + spaces * 8 + end)
            self.assertEqual(self.report("check", "t")["files"][0]["events"], 16, name)
            for command in ("check", "repair", "summary"):
                with self.subTest(packing=name, command=command):
                    self.assertLess(self.peak_memory(command, "t"), 2**25)


class Repairs(Case):
    def test_of_annotations_only_the_ranges_of_frameworks_and_collectives_become_operators(self):
        operators = (
            *(LOADER, "Optimizer.step#SGD.step", "DistributedDataParallel.forward"),
            *("[pl][profile]run_training_batch", "[pl][module]Net: model", "gloo:all_reduce"),
        )
        names = (*operators, "my range", "forward", "FSDP::pre_forward")
        ranges = (annotation(name, 3620 + 30 * i, 20) for i, name in enumerate(names))
        output = self.repaired(self.write("t", trace(*ranges, Framework="pytorch-lightning")))
        events = load(output)["traceEvents"][-len(names) :]
        self.assertEqual([e["name"] for e in events if e["cat"] == "cpu_op"], [*operators])

    def repair(self, path, target, ignored=()):
        """The rules that were fixed, and the output after tracefix's record of them."""
        options = ("--for", target, *(f"--ignore={rule}" for rule in ignored))
        report = self.report("repair", "--force", "-o", "out.json", *options, path)
        fixed = {each["rule"] for each in report["files"][0]["findings"] if each["fixed"]}
        return fixed, (self / "out.json").read_text().split('"fixes":{')[1].split("}", 1)[1]

    def test_a_rule_with_a_fix_fires_only_if_that_changes_the_output(self):
        tried = set()
        for path in (FIXTURES / "pytorch").glob("*.json*"):
            for target in ("tensorboard", "perfetto", "hta"):
                rules, _ = self.repair(path, target)
                _, unfixed = self.repair(path, target, rules)
                # Two rules may ask for one edit, so each is tried alone. Every output is an object.
                for rule in rules - {"bare-array"}:
                    fixed, output = self.repair(path, target, rules - {rule})
                    self.assertEqual(output != unfixed, rule in fixed, (path.name, target, rule))
                    tried |= fixed
        self.assertGreater(len(tried), 5)


class Architecture(unittest.TestCase):
    def test_only_the_command_line_prints_or_exits(self):
        calls = r"\b(?:v?[fd]?printf|f?puts|putchar|perror|_?exit|_Exit|abort)\("
        pattern = re.compile(rf"{calls}|\bstd(?:out|err)\b")
        comments_and_literals = re.compile(r"""(?s)/\*.*?\*/|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*\"""")
        directories = set()
        for path in (ROOT / "src").rglob("*.[ch]"):
            if pattern.search(comments_and_literals.sub("", path.read_text())):
                directories.add(path.relative_to(ROOT / "src").parts[0])
        self.assertEqual(directories, {"cli"})

    def test_a_directory_includes_only_those_below_it_in_the_table(self):
        page = (ROOT / "docs/architecture.md").read_text()
        table = page[page.index("| Directory of `src`") :].split("\n\n")[0]
        cells = re.findall(r"(?m)^\| (`.*?) \|", table)
        layers = re.findall(r"`(\w+)`", "".join(cells))
        self.assertGreater(len(layers), 10)
        for place, layer in enumerate(layers):
            code = "".join(path.read_text() for path in (ROOT / "src" / layer).rglob("*.[ch]"))
            included = set(re.findall(r'(?m)^#include "(\w+)/', code))
            self.assertEqual(included & {*layers[:place]}, set(), layer)
