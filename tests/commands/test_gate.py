"""The verdicts of --baseline, and what budgets hold."""

import json
import random

from support import Case, findings_of, rules_of
from support.captures import plane
from support.traces import allocation, annotation, kernel, launch, span, trace


def lasting(lengths, start=0, first=1, **header):
    """Steps of these lengths, in each of which one operator runs for 50 us."""
    events = []
    for number, length in enumerate(lengths, first):
        events += [span(f"ProfilerStep#{number}", start, length), span("aten::mm", start, 50)]
        start += length
    return trace(*events, steps=[], **header)


def server(prefill, decodes):
    events = [annotation("step[EXTEND bs=1 toks=9]", 0, prefill), span("aten::mm", 1, 50)]
    for i, length in enumerate(decodes):
        start = prefill + sum(decodes[:i])
        events += [annotation("step[DECODE bs=1]", start, length), span("aten::mm", start + 1, 50)]
    return trace(*events, steps=[])


class Gate(Case):
    def compare(self, old, new, *options, status):
        self.write("old", old)
        return self.report(
            "summary", *options, "--baseline", "old", self.write("new", new), status=status
        )

    def verdicts(self, report):
        return {row["name"]: row["verdict"] for row in report["verdicts"]}


class Verdicts(Gate):
    def test_new_stalls_are_no_excuse(self):
        self.compare(lasting([1000, 1010] * 4), lasting([1000, 1500] * 4), status=1)

    def test_nor_are_stalls_that_both_sides_have(self):
        stalls = [200, 210, 190, 7000] * 2
        self.compare(lasting(stalls), lasting([round(1.2 * each) for each in stalls]), status=1)

    def test_a_part_that_grows_in_a_faster_step_fails_nothing(self):
        faster = lasting([700] * 3)
        faster["traceEvents"] += [span("aten::sort", 700 * i + 100, 500) for i in range(3)]
        report = self.compare(lasting([1000] * 3), faster, status=0)
        self.assertEqual(report["findings"], [])
        self.assertEqual(report["changes"][0]["name"], "aten::sort")

    def test_the_tolerance_is_the_limit(self):
        self.compare(lasting([1000] * 3), lasting([1050] * 3), status=0)
        self.compare(lasting([1000] * 3), lasting([1051] * 3), status=1)

    def test_growth_that_chance_explains_asks_for_steps_that_would_tell(self):
        old, new = [400, 1600, 1000], [1900, 300, 1400]
        [finding] = self.compare(lasting(old), lasting(new), status=0)["findings"]
        self.assertEqual(finding["rule"], "inconclusive")
        self.compare(lasting(old), lasting(new), "--strict", status=1)
        times = int(finding["message"].split("about ")[1].split()[0]) // 3
        self.compare(lasting(old * times), lasting(new * times), status=1)

    def test_each_kind_of_step_is_judged_on_its_own(self):
        report = self.compare(server(90_000, [1000] * 4), server(80_000, [1500] * 4), status=1)
        self.assertEqual(self.verdicts(report), {"prefill": "ok", "decode": "regression"})
        report = self.compare(server(90_000, [1000] * 40), server(90_000, [1000] * 2), status=0)
        self.assertEqual(set(self.verdicts(report).values()), {"ok"})

    def test_steps_are_not_compared_with_a_recording_that_has_none(self):
        whole = trace(*(span(f"aten::op{i}", 900 * i, 800) for i in range(4)), steps=[])
        report = self.compare(whole, lasting([1000] * 3), status=2)
        self.assertIn("no kind of step in common", report["failures"][0])

    def test_a_summary_without_each_step_goes_by_its_spread(self):
        for lengths, status in (([990, 1000, 1010] * 2, 1), ([500, 1000, 1500] * 2, 0)):
            saved = self.report("summary", self.write("t", lasting(lengths)))
            saved["files"][0]["measured"]["each_step"] = []
            self.compare(saved, lasting([1200] * 6), status=status)

    def test_a_summary_of_1_0_without_steps_holds_against_its_own_trace(self):
        recording = span("PyTorch Profiler (0)", 0, 900_000, "Trace", pid="Traces", tid="Profiler")
        parts = {"Kernel": 400, "Runtime": 10, "Other": 899_590, "Total": 900_000}
        saved = {"version": 1, "files": [{"path": "t", "producer": "kineto", "breakdown": parts}]}
        for length, status in ((400, 0), (800, 1)):
            work = [launch(1000, 0, 1), kernel(1100, length, 0, 1)]
            self.compare(saved, trace(recording, *work, steps=[]), status=status)

    def test_a_summary_of_1_0_left_out_the_time_between_the_steps_of_a_capture(self):
        saved = {"version": 1, "files": [{"path": "t", "steps": 3, "breakdown": {"Total": 500}}]}
        steps = [("train", 1000 * i, 500, {"step_num": i, "_r": 1}) for i in range(3)]
        [verdict] = self.compare(saved, plane("/host:CPU", steps), status=0)["verdicts"]
        self.assertEqual(verdict["after"], 500)


class Changes(Gate):
    def test_a_regression_names_what_grew(self):
        def job(name, length):
            content = lasting([length + 900] * 3)
            content["traceEvents"] += [
                span(name, (length + 900) * i + 99, length) for i in range(3)
            ]
            return content

        report = self.compare(job("gone", 20), job("sort", 140), status=1)
        rows = [[row[k] for k in ("table", "name", "before", "after")] for row in report["changes"]]
        self.assertEqual(
            rows,
            [
                ["operators", "sort", 0, 140],
                ["operators", "gone", 20, 0],
                ["phases", "forward", 70, 190],
            ],
        )
        self.assertEqual(report["findings"][0]["path"], "new")
        self.assertIn("sort grew most", report["findings"][0]["message"])

    def test_modules_are_compared_only_if_both_sides_have_them(self):
        def job(length):
            content = lasting([1000])
            ids = {"Python id": 1, "Python parent id": None, "Python module id": 0}
            frame = span("nn.Module: Linear_0", 100, length, "python_function", ids)
            content["traceEvents"].append(frame)
            return content

        for old, expected in ((job(200), [["Linear", "host", 200, 300]]), (lasting([1000]), [])):
            rows = [
                r
                for r in self.compare(old, job(300), status=0)["changes"]
                if r["table"] == "modules"
            ]
            self.assertEqual(
                [[r[k] for k in ("name", "time", "before", "after")] for r in rows], expected
            )

    def test_each_row_shows_one_time_and_a_renamed_kernel_is_not_blamed(self):
        def job(name, length):
            events = [span("ProfilerStep#1", 0, length + 200)]
            events += [span("aten::mm", 10, 50, args={"External id": 1}), launch(20, 1, 1)]
            return trace(*events, kernel(100, length, 1, 1, name), steps=[])

        report = self.compare(job("gemm_a", 400), job("gemm_b", 600), status=1)
        rows = {
            (r["table"], r["name"], r["time"]): r["after"] - r["before"] for r in report["changes"]
        }
        self.assertEqual(rows["operators", "aten::mm", "device"], 200)
        self.assertEqual(rows["kernels", "gemm_b", "device"], 600)
        self.assertEqual(rows["classes", "matmul", "device"], 200)
        self.assertNotIn(("operators", "aten::mm", "self"), rows)
        self.assertIn("aten::mm grew most", report["findings"][0]["message"])


class Launches(Gate):
    def launch(self, directory, number, length, ranks=2, first=1, process=None):
        for rank in range(ranks):
            content = lasting([length] * 3, 100_000 * number, first, rank=rank, world=ranks)
            self.write(f"{directory}/h_{process or number}{rank}.{number}.pt.trace.json", content)

    def judge(self, status, old="old"):
        report = self.report("summary", "--baseline", old, "logs", status=status)
        figures = [[row["before"], row["after"], row["after_count"]] for row in report["verdicts"]]
        return figures, "several-launches" in rules_of(report)

    def test_only_the_latest_counts_on_either_side(self):
        self.launch("old", 1, 5000, ranks=3)
        self.launch("old", 2, 1000)
        self.launch("logs", 3, 500)
        self.launch("logs", 4, 1400)
        self.write("saved", self.report("summary", "old"))
        for old in ("old", "saved"):
            self.assertEqual(self.judge(1, old), ([[1000, 1400, 3]], True))

    def test_the_cycles_of_one_process_are_one_launch_unless_it_counts_again(self):
        self.launch("old", 1, 1000)
        self.launch("logs", 2, 900, process=7)
        self.launch("logs", 3, 1000, first=11, process=7)
        self.assertEqual(self.judge(0), ([[1000, 950, 6]], False))
        self.launch("logs", 4, 800, process=7)
        self.assertEqual(self.judge(0), ([[1000, 800, 3]], True))

    def test_every_file_that_is_named_is_judged(self):
        self.write("old", lasting([1000] * 3))
        slow, fast = self.write("a", lasting([1200] * 3)), self.write("b", lasting([500] * 3, 9000))
        report = self.report("summary", "--baseline", "old", slow, fast, status=1)
        self.assertEqual(
            [f["path"] for f in findings_of(report) if f["rule"] == "regression"], ["a"]
        )

    def test_runs_are_matched_by_their_directories(self):
        for top, lengths in {"old": (1000, 9000), "logs": (1200, 5000)}.items():
            self.launch(f"{top}/eval", 1, lengths[0])
            self.launch(f"{top}/train", 2, lengths[1])
        self.assertEqual(self.judge(1), ([[1000, 1200, 3], [9000, 5000, 3]], False))
        self.launch("logs/other", 3, 100)
        self.judge(2)


class Power(Gate):
    """Twenty steps of 10 ms with noise, in many pairs of runs."""

    def share_that_fails(self, slowdown, noise=0.03, runs=200, shared=lambda i: 1):
        dice = random.Random(17)
        self.remove("old", "new")
        for run in range(runs):
            for top, factor in {"old": lambda i: 1, "new": slowdown}.items():
                lengths = [10_000 * shared(i) * factor(i) * dice.gauss(1, noise) for i in range(20)]
                content = lasting([max(round(each), 100) for each in lengths])
                self.write(f"{top}/{run}/t.pt.trace.json", json.dumps(content))
        verdicts = self.report("summary", "--baseline", "old", "new")["verdicts"]
        self.assertEqual(len(verdicts), runs)
        return sum(row["verdict"] == "regression" for row in verdicts) / runs

    def test_false_alarms(self):
        self.assertLess(self.share_that_fails(lambda i: 1), 0.01)
        self.assertLessEqual(self.share_that_fails(lambda i: 1, noise=0.25), 0.02)

    def test_slowdowns_of_a_tenth(self):
        for slowdown in (
            lambda i: 1.1,
            lambda i: 1.4 if i % 4 == 3 else 1,
            lambda i: 1 + 2 * (i == 7),
        ):
            self.assertGreaterEqual(self.share_that_fails(slowdown, runs=100), 0.95)

    def test_a_slowdown_of_a_tenth_among_stalls(self):
        share = self.share_that_fails(
            lambda i: 1.1, runs=100, shared=lambda i: 1 + 9 * (i % 4 == 3)
        )
        self.assertGreaterEqual(share, 0.95)


class Budgets(Case):
    def test_they_hold_the_mean_step(self):
        self.write("t", lasting([1000, 1000, 4000]))
        self.tracefix("check", "--max", "step=2ms", "t")
        self.tracefix("check", "--max", "step=1.9ms", "t", status=1)

    def test_memory_is_the_devices_even_where_the_host_has_more(self):
        on_host = allocation(2400, 9 * 10**9, **{"Device Type": 0, "Device Id": -1})
        self.write("t", trace(allocation(2300, 2 * 10**9), on_host))
        self.tracefix("check", "--max", "memory=2GB", "t")
        self.tracefix("check", "--max", "memory=1.9GB", "t", status=1)
