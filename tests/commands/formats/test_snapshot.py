"""PyTorch's memory snapshots, as an input of every command that reads."""

import gzip
import os
import pickle
import random
import sqlite3
from contextlib import closing

from support import Case, findings_of, needs_sqlite, rules_of
from support.snapshots import (
    BACKWARD,
    BUILD,
    FORWARD,
    MAIN,
    MB,
    TORCH,
    UPDATE,
    Allocator,
    frames,
    training,
)
from support.traces import trace


def bytes_by_name(rows):
    return {row["name"]: row["bytes"] / MB for row in rows}


class Snapshots(Case):
    def test_diff_compares_two_and_gives_no_verdict(self):
        for name, size in (("old", 100), ("new", 300)):
            self.write(name, pickle.dumps(training(activations=size * MB).snapshot()))
        peak = self.report("diff", "old", "new", status=0)["memory_changes"][0]
        self.assertEqual(peak["after"] - peak["before"], 200 * MB)
        self.assertRegex(self.tracefix("diff", "old", "new").out, r"peak .* \+200 MB")
        mixed = self.tracefix("diff", "old", self.write("t", trace()), status=2)
        self.assertIn("only with another", mixed.err)
        self.write("new", pickle.dumps({**training().snapshot(), "device_traces": []}))
        self.assertIn("no history", self.tracefix("diff", "old", "new", status=2).err)

    @needs_sqlite
    def test_an_export_speaks_of_tables_and_not_of_spans(self):
        self.write("s", pickle.dumps(training().snapshot()))
        self.assertIn("Wrote the tables of 1 file", self.tracefix("export", "s", "-o", "a.db").out)

    def dump(self, content, name="s.pickle", protocol=4):
        return self.write(name, pickle.dumps(content, protocol))

    def measured(self, content, *options, **how):
        return self.report("summary", *options, self.dump(content, **how))["files"][0]["measured"]


class Figures(Snapshots):
    def test_the_peak_its_parts_and_its_lines_in_every_protocol(self):
        parts = {"parameters": 10, "gradients": 10, "optimizer": 20, "activations": 100}
        sites = {"model.py(12): forward": 100, "train.py(44): main": 20}
        sites |= {"model.py(5): __init__": 10, "AddmmBackward0": 10}
        for protocol in (2, 3, 4, 5):
            with self.subTest(protocol):
                measured = self.measured(training().snapshot(), protocol=protocol)
                [memory] = measured["memory"]
                self.assertEqual(
                    [memory["peak"], memory["growth"], memory["older"]], [140 * MB, 0, 0]
                )
                self.assertEqual(bytes_by_name(measured["memory_parts"]), parts)
                self.assertEqual(bytes_by_name(measured["memory_sites"]), sites)

    def test_a_backward_pass_without_frames(self):
        measured = self.measured(training(backward=[]).snapshot(), "--what-if", "batch=25%")
        self.assertEqual(bytes_by_name(measured["memory_parts"])["activations"], 100)
        self.assertEqual(measured["memory_what_if"][0]["saving"], 75 * MB)

    def test_without_any_frames_no_part_is_known(self):
        content = training().snapshot()
        for each in (*content["device_traces"][0], *content["segments"][0]["blocks"]):
            each["frames"] = []
        measured = self.measured(content)
        self.assertEqual(bytes_by_name(measured["memory_parts"]), {"unknown": 140})
        self.assertEqual(measured["memory_what_if"], [])

    def test_a_history_that_starts_late(self):
        content = training().snapshot()
        del content["device_traces"][0][:9]
        content["segments"][0]["blocks"][0]["frames"] = []
        [memory] = self.measured(content)["memory"]
        self.assertEqual(memory["peak"], 140 * MB)
        self.assertRegex(
            " ".join(self.tracefix("summary", "s.pickle").out.split()),
            r"MB \(\d+%\) was allocated before",
        )

    def test_without_a_history_there_is_no_peak_to_keep_a_budget(self):
        [memory] = self.measured({**training().snapshot(), "device_traces": [[]]})["memory"]
        self.assertEqual([memory["peak"], memory["lacks_history"]], [30 * MB, True])
        self.assertNotIn("peaks at", self.tracefix("summary", "s.pickle").out)
        self.tracefix("check", "--max", "memory=1GB", "s.pickle", status=1)

    def test_a_long_history_is_read_across_blocks_and_batches(self):
        measured = self.measured(training(steps=3000, leak=MB).snapshot())
        self.assertEqual(measured["memory"][0]["peak"], (140 + 2999) * MB)

    def test_a_leak_has_its_line_and_the_steps_that_remain(self):
        allocator = training(leak=5 * MB)
        allocator.fail(2000 * MB, device_free=200 * MB)
        [memory] = self.measured(allocator.snapshot())["memory"]
        self.assertEqual([memory["growth"], memory["grows_in"]], [5 * MB, "train.py(50): log"])
        self.assertEqual([memory["capacity"], memory["steps_left"]], [250 * MB, 19])

    def test_expandable_segments_are_advised_only_for_fragmentation(self):
        for unused, expandable, is_fragmented, is_advised in (
            (60 * MB, False, True, True),
            (60 * MB, True, True, False),
            (40 * MB, False, False, False),
        ):
            with self.subTest(unused=unused, expandable=expandable):
                allocator = training()
                allocator.fail(50 * MB)
                [memory] = self.measured(allocator.snapshot(unused, expandable=expandable))[
                    "memory"
                ]
                self.assertEqual(memory["fragmented"], is_fragmented)
                self.assertEqual("expandable_segments:True" in memory["refusal"], is_advised)
                self.assertIn(
                    "out-of-memory",
                    rules_of(self.report("check", "--strict", "s.pickle", status=1)),
                )

    def test_what_was_reserved_at_a_failure_is_worked_back_from_the_dump(self):
        allocator = training()
        allocator.note("segment_alloc", addr=1, size=500 * MB)
        allocator.fail(50 * MB, device_free=0)
        allocator.note("segment_free", addr=1, size=70 * MB)
        allocator.note("segment_map", addr=1, size=10 * MB)
        [memory] = self.measured(allocator.snapshot())["memory"]
        self.assertEqual([memory["capacity"], memory["fragmented"]], [90 * MB, True])

    def test_the_last_failure_is_explained_and_a_limit_is_not_fragmentation(self):
        allocator = training()
        allocator.fail(900 * MB)
        allocator.note("free_requested", addr=2**47 + 2**32, size=10 * MB)
        allocator.fail(50 * MB, device_free=4000 * MB)
        [memory] = self.measured(allocator.snapshot(60 * MB))["memory"]
        self.assertEqual(
            [memory["refused"], memory["fragmented"], memory["capacity"]], [50 * MB, False, None]
        )
        self.assertRegex(
            memory["refusal"], "10.0 MB had been released.*a limit.*2 failures.*900 MB"
        )

    def test_a_leak_between_the_steps_of_the_profiler(self):
        allocator, marks = Allocator(), []
        for step in range(5):
            allocator.allocate(5 * MB, FORWARD)
            time = allocator.entries[-1]["time_us"]
            marks += [
                {"name": f"ProfilerStep#{step}", "stage": "END", "device": 0, "time_us": time}
            ]
        content = {**allocator.snapshot(), "external_annotations": marks}
        self.assertEqual(self.measured(content)["memory"][0]["growth"], 5 * MB)

    def test_a_job_that_fails_in_its_first_forward_pass(self):
        module = f"{TORCH}/nn/modules/module.py"
        allocator = Allocator()
        allocator.allocate(30 * MB, frames((module, 900, "_apply"), MAIN))
        allocator.allocate(5 * MB, frames(MAIN))
        allocator.allocate(
            60 * MB, frames(("model.py", 9, "forward"), (module, 1700, "_call_impl"), MAIN)
        )
        allocator.fail(60 * MB)
        measured = self.measured(allocator.snapshot())
        self.assertEqual(
            bytes_by_name(measured["memory_parts"]),
            {"parameters": 30, "activations": 60, "unknown": 5},
        )
        largest = measured["memory_what_if"][-1]
        self.assertEqual([largest["kind"], largest["name"]], ["largest_batch", "batch=50%"])

    def test_parameters_that_the_optimizer_replaces_stay_parameters(self):
        allocator = Allocator()
        weights = allocator.allocate(10 * MB, BUILD)
        for step in range(3):
            saved = allocator.allocate((100 + step) * MB, FORWARD)
            gradient = allocator.allocate(10 * MB, BACKWARD)
            allocator.release(saved, BACKWARD)
            old, weights = weights, allocator.allocate(10 * MB, UPDATE)
            allocator.release(old, UPDATE)
            allocator.release(gradient, UPDATE)
        parts = bytes_by_name(self.measured(allocator.snapshot())["memory_parts"])
        self.assertEqual(parts, {"parameters": 10, "gradients": 10, "activations": 102})

    def test_no_directory_is_shown(self):
        self.dump(training().snapshot())
        self.assertNotIn("/me/", self.tracefix("summary", "--format", "html", "s.pickle").out)


class Commands(Snapshots):
    def test_check_and_budgets(self):
        self.write("s.gz", gzip.compress(pickle.dumps(training().snapshot())))
        self.assertEqual(findings_of(self.report("check", "--strict", "s.gz", status=0)), [])
        self.tracefix("check", "--max", "memory=141MB", "s.gz")
        for options in (("--max", "memory=139MB"), ("--max", "step=1s"), ("--in", "forward")):
            self.tracefix("summary", *options, "s.gz", status=1)

    def test_a_logdir_of_ranks_leads_with_the_fullest_and_passes_over_other_pickles(self):
        for rank in range(3):
            self.dump(
                training(activations=(100 + rank % 2) * MB).snapshot(), f"logs/rank{rank}.pickle"
            )
        self.dump({"segments": ["a", "b"], "model": os.getcwd}, "logs/data.pickle")
        report = self.report("summary", "--strict", "logs", status=0)
        self.assertEqual([len(report["files"]), findings_of(report)], [3, []])
        self.assertRegex(
            self.tracefix("summary", "logs").out, r"(?s)3 memory snapshots.*rank1.pickle: a memory"
        )

    def test_what_writes_traces_or_asks_about_time_passes_over_snapshots(self):
        self.dump(training().snapshot(), "logs/s.pickle")
        self.tracefix("check", "--max", "step=1s", "logs", status=1)
        self.write("logs/w.pt.trace.json", trace())
        self.tracefix("check", "--max", "step=1s", "logs")
        self.assertEqual(len(self.report("repair", "logs", status=0)["files"]), 1)
        self.assertIn("no timeline", self.tracefix("repair", "logs/s.pickle", status=1).out)

    def test_a_rank_whose_dump_was_cut_off_keeps_no_budget(self):
        whole = pickle.dumps(training().snapshot())
        self.write("logs/rank0.pickle", whole)
        self.write("logs/other1.pickle", b"")
        self.tracefix("check", "--max", "memory=1GB", "logs")
        for size in (0, 5, 30):
            self.write("logs/rank12.pickle", whole[:size])
            self.tracefix("check", "--max", "memory=1GB", "logs", status=1)

    def test_no_demand_is_met_without_evidence(self):
        allocator = training()
        self.dump(allocator.snapshot(), "sound")
        self.dump({**allocator.snapshot(), "device_traces": []}, "bare")
        allocator.fail(50 * MB)
        self.dump(allocator.snapshot(), "failed")
        for old, new, status in (
            ("sound", "failed", 1),
            ("sound", "bare", 1),
            ("bare", "bare", 1),
            ("failed", "sound", 0),
        ):
            self.tracefix("summary", "--baseline", old, new, status=status)
        self.tracefix("check", "--require", "kernels", "sound", status=1)

    def test_a_baseline(self):
        self.dump(training().snapshot(), "old.pickle")
        self.tracefix("summary", "--format", "json", "-o", "old.json", "old.pickle")
        self.dump(training(activations=120 * MB).snapshot())
        for baseline in ("old.pickle", "old.json"):
            report = self.report("summary", "--baseline", baseline, "s.pickle", status=1)
            grown = {row["name"]: row["after"] - row["before"] for row in report["memory_changes"]}
            self.assertEqual({name for name in grown if grown[name]}, {"peak", "activations"})
            self.tracefix("summary", "--baseline", baseline, "--tolerance", "15%", "s.pickle")
        self.tracefix("summary", "--baseline", self.write("t", trace()), "s.pickle", status=2)

    @needs_sqlite
    def test_export(self):
        self.tracefix("export", self.dump(training().snapshot()), "-o", "s.sqlite")
        with closing(sqlite3.connect(self / "s.sqlite")) as database:
            query = "SELECT sum(bytes), (SELECT count(*) FROM spans) FROM memory_parts"
            self.assertEqual(database.execute(query).fetchone(), (140 * MB, 0))


class BadFiles(Snapshots):
    def test_a_pickle_that_names_code_is_refused(self):
        for protocol in (2, 4):
            self.dump({**training().snapshot(), "hook": os.getcwd}, protocol=protocol)
            [finding] = findings_of(self.report("summary", "s.pickle", status=1))
            self.assertIn("names or calls Python code", finding["message"])

    def test_references_cannot_multiply(self):
        content = training().snapshot()
        content["segments"][0]["blocks"] *= 3000
        content["segments"] *= 3000
        self.assertEqual(
            rules_of(self.report("summary", self.dump(content), status=1)), {"past-limit"}
        )

    def test_a_cut_file_gives_what_is_left_and_passes_no_budget(self):
        data = pickle.dumps(training(leak=MB).snapshot(), 4)
        cuts = random.Random(1).sample(range(data.index(b"segment_type") + 12, len(data)), 60)
        for cut in cuts:
            self.write(f"logs/{cut:05}.pickle", data[:cut])
        files = self.report("summary", "logs")["files"]
        self.assertEqual(
            [rules_of({"findings": [], "files": [each]}) for each in files],
            [{"truncated"}] * 60,
        )
        peaks = [each["measured"]["memory"][0]["peak"] for each in files if "measured" in each]
        self.assertGreater(len(peaks), 45)
        self.assertEqual(max(peaks), 143 * MB)
        self.tracefix("check", "--max", "memory=1GB", files[-1]["path"], status=1)
        self.tracefix("check", "--ignore-fixable", files[-1]["path"], status=1)
        self.tracefix("summary", files[-1]["path"], status=1)

    def test_a_pickle_without_a_header_is_still_called_one(self):
        for protocol in (0, 1):
            self.write("s", pickle.dumps(training().snapshot(), protocol))
            [finding] = findings_of(self.report("check", "s", status=1))
            self.assertIn("pickle of protocol 0 or 1", finding["message"])
        self.assertEqual(rules_of(self.report("check", self.write("s", "(a"))), {"invalid-json"})

    def test_values_of_the_wrong_type_or_size(self):
        allocator = Allocator()
        allocator.allocate(2**70, frames((None, "x", 3)))
        allocator.allocate(-5, "frames")
        allocator.allocate(MB, FORWARD)
        allocator.entries += [7, [], {"action": None}]
        self.assertEqual(self.measured(allocator.snapshot())["memory"][0]["peak"], MB)
