"""The gate: what counts as measured, the verdicts of --baseline, and what budgets hold."""

import gzip
import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

from support import Case, findings_of, needs_libarchive, needs_sqlite, rules_of
from support.archives import zip_of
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
        old, new = [400, 1600, 1000, 1000], [1200, 1800, 600, 1200]
        [finding] = self.compare(lasting(old), lasting(new), status=0)["findings"]
        self.assertEqual(finding["rule"], "inconclusive")
        self.compare(lasting(old), lasting(new), "--strict", status=1)
        times = int(finding["message"].split("about ")[1].split()[0]) // 4 + 1
        self.compare(lasting(old * times), lasting(new * times), status=1)

    def test_a_cold_first_step_hides_no_growth(self):
        cold = lasting([5000, 1000, 1010, 990, 1000])
        report = self.compare(cold, lasting([5000, 2000, 2010, 1990, 2000]), status=1)
        self.assertIn("1.00 ms to 2.00 ms", report["findings"][0]["message"])
        [row] = self.compare(cold, lasting([1100, 1110, 1090, 1100]), status=1)["verdicts"]
        figures = [row[key] for key in ("before", "after", "typical_before", "typical_after")]
        self.assertEqual(figures, [1800, 1100, 1000, 1100])
        warm = lasting([1000, 1010, 990, 1000])
        self.compare(cold, warm, "--strict", status=0)
        [finding] = self.compare(warm, cold, status=0)["findings"]
        self.assertIn("cold first step of 5.00 ms", finding["message"])

    def test_a_typical_step_that_grew_by_a_quarter_fails_however_uneven(self):
        self.compare(lasting([100]), lasting([1000, 2000, 1000]), status=1)
        old, new = lasting([400, 1600, 1000]), lasting([1900, 300, 1400])
        [finding] = self.compare(old, new, status=1)["findings"]
        self.assertEqual((finding["rule"], finding["severity"]), ("inconclusive", "error"))
        self.compare(old, new, "--tolerance", "45%", status=0)

    def test_one_stall_is_a_warning_unless_the_statistic_is_about_it(self):
        old, new = lasting([1000] * 10), lasting([1000] * 5 + [3000] + [1000] * 4)
        for statistic, status, verdict, after in (
            ("mean", 0, "inconclusive", 1200),
            ("median", 0, "ok", 1000),
            ("max", 1, "regression", 3000),
        ):
            [row] = self.compare(old, new, "--statistic", statistic, status=status)["verdicts"]
            self.assertEqual(
                [row["statistic"], row["verdict"], row["after"]], [statistic, verdict, after]
            )

    def test_a_kind_of_step_that_is_gone_is_named(self):
        old, new = server(90_000, [1000] * 4), server(90_000, [])
        [finding] = self.compare(old, new, status=0)["findings"]
        self.assertEqual(finding["rule"], "not-compared")
        self.assertIn("decode", finding["message"])
        self.compare(old, new, "--strict", status=1)
        self.assertEqual(self.compare(new, old, "--strict", status=0)["findings"], [])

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
        self.compare(saved, lasting([1250] * 6), status=1)
        self.compare(saved, lasting([1000] * 6), "--statistic", "max", status=2)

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

    def test_an_operator_that_grew_little_beside_the_rest_is_not_blamed(self):
        def job(in_operator, outside):
            step = span("ProfilerStep#1", 0, in_operator + outside)
            return trace(step, span("aten::mm", 0, in_operator), steps=[])

        for growth, is_blamed in ((90, False), (110, True)):
            report = self.compare(job(400, 100), job(400 + growth, 1100), status=1)
            self.assertEqual("aten::mm grew most" in report["findings"][0]["message"], is_blamed)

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

    def test_a_run_or_a_rank_that_is_gone_is_named(self):
        def lost():
            report = self.report("summary", "--baseline", "old", "logs", status=0)
            return [
                f"{each['path']}: {each['message']}"
                for each in report["findings"]
                if each["rule"] == "not-compared"
            ]

        self.launch("old/eval", 1, 1000)
        self.launch("old/train", 2, 1000, ranks=4)
        self.launch("logs/train", 3, 1000)
        [rank, run] = lost()
        self.assertRegex(rank, "^logs/train: .*ranks 2, 3,")
        self.assertRegex(run, "^old/eval: ")
        self.remove("logs")
        self.launch("logs/eval", 3, 1000)
        self.launch("logs/train", 4, 1000, ranks=4)
        self.assertEqual(lost(), [])

    def test_hosts_are_counted_whatever_their_names(self):
        steps = [("train", 1000 * i, 900, {"step_num": i, "_r": 1}) for i in range(3)]
        for host in ("old/plugins/profile/1/a", "old/plugins/profile/1/b"):
            self.write(f"{host}.xplane.pb", plane("/host:CPU", steps))
        for host, is_lost in (("c", True), ("d", False)):
            self.write(f"logs/plugins/profile/2/{host}.xplane.pb", plane("/host:CPU", steps))
            report = self.report("summary", "--baseline", "old", "logs", status=0)
            self.assertEqual("not-compared" in rules_of(report), is_lost)


class Ranks(Gate):
    def job(self, directory, slow):
        """Steps of 1 ms, but on the ranks for which `slow` has others."""
        for rank in range(8):
            content = lasting(slow.get(rank, [1000 + rank] * 5), rank=rank, world=8)
            self.write(f"{directory}/{directory}{rank}_42.1.pt.trace.json", content)

    def judge(self, old, new, *options, status, baseline="old"):
        self.job("old", old)
        self.job("new", new)
        self.tracefix("summary", "-o", "old.json", "old")
        report = self.report("summary", *options, "--baseline", baseline, "new", status=status)
        return [f for f in report["findings"] if f["rule"] in ("regression", "inconclusive")]

    def test_one_that_grew_by_a_quarter_fails(self):
        for baseline in ("old", "old.json"):
            [finding] = self.judge({}, {5: [1300] * 5}, status=1, baseline=baseline)
            self.assertRegex(finding["message"], "^on rank 5, .* 1.30 ms")

    def test_less_growth_or_a_rank_that_was_always_slow_passes(self):
        self.assertEqual(self.judge({}, {5: [1200] * 5}, status=0), [])
        self.assertEqual(self.judge({}, {5: [1300] * 5}, "--tolerance", "35%", status=0), [])
        self.assertEqual(self.judge({5: [2000] * 5}, {5: [2000] * 5}, status=0), [])

    def test_hosts_without_ranks_are_compared_slowest_with_slowest(self):
        for top, slow in (("even", None), ("old", 2), ("new", 5)):
            for host in range(8):
                length = 1200 if host == slow else 900
                steps = [("train", length * i, length, {"step_num": i, "_r": 1}) for i in range(5)]
                self.write(f"{top}/plugins/profile/1/h{host}.xplane.pb", plane("/host:CPU", steps))
        self.tracefix("summary", "--baseline", "old", "new")
        self.assertIn(
            "in h5.xplane.pb", self.tracefix("summary", "--baseline", "even", "new", status=1).out
        )

    def test_a_stall_on_one_rank_counts_for_the_longest_step_alone(self):
        stall = [1000, 1000, 1300, 1000, 1000]
        self.judge({}, {5: stall}, status=0)
        self.judge({}, {5: stall}, "--statistic", "max", status=1)
        self.judge({2: stall}, {5: stall}, "--statistic", "max", status=0)


class Power(Gate):
    """Twenty steps with stalls, in many pairs of runs. test_step_comparison.c has more."""

    def share_that_fails(self, slowdown, runs=100):
        dice = random.Random(17)
        for run in range(runs):
            for top, factor in {"old": lambda i: 1, "new": slowdown}.items():
                lengths = [
                    10_000 * factor(i) * dice.gauss(1, 0.03) * (3 if dice.random() < 0.05 else 1)
                    for i in range(20)
                ]
                content = lasting([round(each) for each in lengths])
                self.write(f"{top}/{run}/t.pt.trace.json", json.dumps(content))
        report = self.report("summary", "--baseline", "old", "new")
        self.assertEqual(len(report["verdicts"]), runs)
        return sum(finding["severity"] == "error" for finding in report["findings"]) / runs

    def test_false_alarms(self):
        self.assertLessEqual(self.share_that_fails(lambda i: 1), 0.02)

    def test_new_stalls_in_every_fourth_step(self):
        self.assertGreaterEqual(self.share_that_fails(lambda i: 1.5 if i % 4 == 3 else 1), 0.9)


WHOLE = json.dumps(lasting([1000] * 3), indent=1).encode()
CUT = WHOLE[:-150]
GATES = (
    ("check", "--max", "step=1s"),
    ("scan", "--ignore-fixable", "--require", "steps"),
    ("summary", "--min", "step=1us"),
    ("summary", "--baseline", "old"),
)


class Evidence(Case):
    """Status 0 under any gate needs every trace to have been read whole, and measured."""

    def setUp(self):
        super().setUp()
        self.write("old", WHOLE)

    def assert_gates(self, path, passes, **options):
        for gate in GATES:
            with self.subTest(gate=gate, path=path):
                report = self.report(*gate, path, status=0 if passes else 1, **options)
                self.assertEqual("not-measured" in rules_of(report), not passes)

    def test_damage_that_loses_events(self):
        packed = gzip.compress(WHOLE)
        for name, content in {
            "cut": CUT,
            "checksum": packed[:-8] + bytes(4) + packed[-4:],
            "empty": b"",
            "no-events": {"traceEvents": []},
        }.items():
            self.assert_gates(self.write(name, content), False)
        self.assert_gates(self.write("whole", packed), True)

    def test_damage_that_loses_nothing(self):
        self.write("t", WHOLE.replace(b"aten::mm", b"aten::\xff"))
        self.tracefix("check", "--ignore-fixable", "--max", "step=1s", "t")
        self.tracefix("summary", "--baseline", "old", "t")

    def test_an_array_that_is_left_open_as_its_format_allows(self):
        self.write("t", '[{"ph": "X", "name": "a", "ts": 0, "dur": 9, "pid": 1, "tid": 1},')
        self.tracefix("check", "--max", "step=1s", "t")

    def test_standard_input(self):
        self.assert_gates("-", False, given=CUT)
        self.assert_gates("-", True, given=WHOLE)

    def test_a_trace_without_spans(self):
        for times in ([5], [5, 50]):
            self.write("t", [{"ph": "i", "name": "a", "ts": t, "pid": 1, "tid": 1} for t in times])
            self.tracefix("check", "--max", "step=1s", "t", status=1)
            self.tracefix("summary", "--baseline", "t", "t", status=1)
            self.tracefix("check", "t")

    def test_ignoring_the_fault_restores_nothing(self):
        self.write("cut", CUT)
        self.write("empty", b"")
        self.write("logs/notes.txt", "")
        for rule, path in (("truncated", "cut"), ("empty-file", "empty"), ("no-profile", "logs")):
            self.tracefix("check", "--ignore", rule, path)
            self.tracefix("check", "--ignore", rule, "--require", "steps", path, status=1)
        self.tracefix("check", "--ignore", "not-measured", "--require", "steps", "cut", status=2)

    def test_figures_of_a_damaged_trace_are_shown_and_the_error_sets_the_status(self):
        self.write("cut", CUT)
        for command in (("summary", "cut"), ("diff", "old", "cut")):
            self.assertRegex(self.tracefix(*command, status=1).out, "(?s)truncated.*1.00 ms")
            self.tracefix(*command, "--ignore", "truncated")
        # This is an error only to viewers, since no event is lost.
        self.tracefix("summary", self.write("quote", WHOLE.replace(b"::mm", b'::"mm"')))

    def test_diff_fails_on_the_damage_in_a_saved_summary_and_not_on_its_budget(self):
        self.write("slow.json", self.report("summary", "--max", "step=1us", "old", status=1))
        self.tracefix("diff", "slow.json", "old")
        self.write("cut.json", self.report("summary", self.write("cut", CUT)))
        self.tracefix("diff", "cut.json", "old", status=1)
        self.tracefix("diff", "--ignore", "truncated", "cut.json", "old")

    def test_no_time_passes_without_the_kernels_that_would_end_it(self):
        def lacking(count, name="cudaLaunchKernel"):
            work = [
                (launch(1100 + 9 * i, 1, i + 1), kernel(1110 + 9 * i, 5, 1, i + 1))
                for i in range(40)
            ]
            events = [each for pair in work[count:] for each in pair]
            events += [{**call, "name": name} for call, _ in work[:count]]
            return trace(
                span("ProfilerStep#1", 1000, 900), span("op", 1090, 500), *events, steps=[]
            )

        self.write("old", lacking(0))
        hidden = "--ignore=no-kernels,launches-without-kernels,graph-without-kernels"
        for content, status in (
            (lacking(40), 1),
            (lacking(2), 1),
            (lacking(1, "cudaGraphLaunch"), 1),
            (lacking(1), 0),
        ):
            self.write("t", content)
            for gate in (("--max", "step=1s"), ("--max", "operator:op=1s"), ("--baseline", "old")):
                self.tracefix("summary", hidden, *gate, "t", status=status)
            self.tracefix("summary", "--baseline", "t", "old", status=status)

    def test_kernels_that_went_with_the_end_of_a_file_are_not_blamed_on_the_profiler(self):
        whole = trace(*(launch(3500 + 9 * i, 303, 9000 + i) for i in range(9)))
        for content, blame in ((whole, "CUPTI"), (json.dumps(whole)[:-2], "file's damage")):
            found = findings_of(self.report("check", self.write("t", content)))
            [message] = (each["message"] for each in found if each["rule"] == "kernels-stop-early")
            self.assertEqual(
                [word for word in ("CUPTI", "file's damage") if word in message], [blame]
            )

    def test_a_repaired_copy_still_lacks_what_was_lost_unless_that_is_accepted(self):
        copy = self.repaired(self.write("cut", CUT))
        for path in (copy, self.repaired(copy, "--for", "perfetto", "-o", "again.json")):
            self.tracefix("check", path)
            self.tracefix("check", "--max", "step=1s", path, status=1)
            self.tracefix("check", "--max", "step=1s", "--ignore", "truncated", path)
        self.tracefix("check", "--max", "step=1s", self.repaired(self.write("whole", WHOLE)))

    def test_no_time_passes_if_kernels_have_no_usable_times(self):
        def with_kernels(count, **fields):
            kernels = [kernel(1110 + 9 * i, 5, 1, i + 1) for i in range(40)]
            kernels[:count] = ({**each, **fields} for each in kernels[:count])
            launches = (launch(1100 + 9 * i, 1, i + 1) for i in range(40))
            step = span("ProfilerStep#1", 1000, 900)
            return trace(step, span("op", 1090, 500), *launches, *kernels, steps=[])

        self.write("old", with_kernels(0))
        for content, status in (
            (with_kernels(2, dur=-1), 1),
            (with_kernels(2, ts=10**12), 1),
            (with_kernels(40, dur=0), 1),
            (with_kernels(1, dur=-1), 0),
            (with_kernels(39, dur=0), 0),
        ):
            self.write("t", content)
            for gate in (("--max", "kernel=1s"), ("--max", "step=1s"), ("--baseline", "old")):
                self.tracefix("summary", *gate, "t", status=status)

    def test_a_check_says_that_its_budgets_are_kept(self):
        self.write("t", WHOLE)
        for options, status, says in (
            (["--max", "step=1s"], 0, True),
            (["--max", "step=1us"], 1, False),
            ([], 0, False),
        ):
            said = self.tracefix("check", *options, "t", status=status).out
            self.assertEqual("Every budget was measured, and is kept" in said, says)

    def test_files_that_were_not_read(self):
        for name, content in {
            "w1.pftrace": b"\n\x00",
            "w1.7z": b"7z\xbc\xaf\x27\x1c",
            "latest": Path("gone"),
            "plugins/profile/1/w1.xplane.riegeli": b"a",
        }.items():
            self.remove("logs")
            self.write(f"logs/{name}", content)
            self.assert_gates("logs", False)
            self.write("logs/w0.pt.trace.json", WHOLE)
            self.assert_gates("logs", False)

    def test_what_may_be_left_of_a_rank(self):
        self.write("logs/w0.json", WHOLE)
        for name, content in (
            ("w1.json", b""),
            ("w1.json", bytes(4096)),
            ("w1.json", b'{"sche'),
            ("w1.json", b"<html>403</html>"),
            ("w1.json", b"403 Forbidden"),
            ("w1.json", WHOLE.decode().encode("utf-16")),
            ("w1.json.gz", gzip.compress(b"")),
        ):
            with self.subTest(content=content[:20]):
                self.write(f"logs/{name}", content)
                self.assert_gates("logs", False)
                (self / "logs" / name).unlink()
        with open(self / "logs/report.json", "w") as report:
            self.tracefix("check", "--max", "step=1s", "logs", stdout=report)

    def test_where_nothing_was_read_there_is_no_summary(self):
        self.write("logs/plugins/profile/1/w1.xplane.riegeli", b"a")
        self.tracefix("summary", "logs", status=1)
        self.write("logs/w0.json", WHOLE)
        self.tracefix("summary", "logs")
        self.write("logs/w1.json", b"")
        self.tracefix("summary", "--strict", "logs", status=1)

    def test_files_that_are_no_traces(self):
        self.write("logs/config.json", {"lr": 1})
        self.write("logs/windows.json", '{"lr": 1}'.encode("utf-16"))
        self.write("logs/results.json", '{"loss": NaN}')
        self.write("logs/best.json", "0.93")
        self.write("logs/metrics.jsonl", "")
        self.write("logs/model.gz", gzip.compress(b"weights"))
        self.assert_gates("logs", False)
        self.write("logs/w0.pt.trace.json", WHOLE)
        self.assert_gates("logs", True)

    def test_each_directory_that_is_given_needs_a_trace(self):
        self.write("a/w0.pt.trace.json", WHOLE)
        self.write("b/notes.txt", "")
        self.tracefix("check", "--ignore", "no-profile", "--max", "step=1s", "a", "b", status=1)

    def test_a_capture_that_the_viewer_would_not_open(self):
        self.write("logs/w0.pt.trace.json", lasting([1000] * 3, rank=0))
        self.tracefix("check", "--for", "hta", "--ignore-fixable", "--max", "step=1s", "logs")
        self.copy("tensorflow/jax-steps", "logs/jax")
        report = self.report("check", "--for", "hta", "--max", "step=1s", "logs", status=1)
        self.assertIn("not-measured", rules_of(report))

    @needs_libarchive
    def test_archives(self):
        packed = zip_of({"a.pt.trace.json": WHOLE, "b.pt.trace.json": WHOLE})
        self.assert_gates(self.write("whole.zip", packed), True)
        self.assert_gates(self.write("cut.zip", packed[: packed.index(b"b.pt.trace") + 40]), False)

    def merge(self, shard_options, merge_options, status):
        names = []
        for shard in ("1/2", "2/2"):
            report = self.report(*shard_options, "--shard", shard, "logs")
            names.append(self.write(f"shard-{shard[0]}", report))
        return self.report(*merge_options, "--merge", *names, status=status)

    def test_a_merge_knows_what_its_shards_lacked(self):
        budget = ("scan", "--ignore-fixable", "--max", "step=1s")
        self.write("logs/w0.pt.trace.json", WHOLE)
        for content, status in ((WHOLE, 0), (CUT, 1)):
            self.write("logs/w1.pt.trace.json", content)
            self.merge(("summary",), ("summary", "--baseline", "old"), status)
            self.merge(budget, ("scan",), status)
            rules = [each["rule"] for each in findings_of(self.merge(budget, budget, status))]
            self.assertEqual(rules.count("not-measured"), status)
        self.remove("logs")
        self.write("logs/w0.pt.trace.json", WHOLE)
        self.write("logs/w1.pftrace", b"\n\x00")
        self.merge(("summary",), ("summary", "--baseline", "old"), 1)
        self.tracefix("summary", "--baseline", "shard-1", "old", status=2)

    def test_a_baseline_must_be_sound_too(self):
        saved = self.report("summary", self.write("cut", CUT))
        of_release_2 = json.loads(json.dumps(saved))
        del of_release_2["files"][0]["gaps"]
        for baseline in (CUT, saved, of_release_2):
            self.write("baseline", baseline)
            refusal = self.tracefix("summary", "--baseline", "baseline", "old", status=1)
            self.assertIn("baseline is not sound (truncated", refusal.out)
        self.write("baseline", self.report("summary", "old", "absent", status=2))
        self.tracefix("summary", "--baseline", "baseline", "old", status=2)

    def test_markers_that_miss_the_work_are_no_step_times(self):
        markers = [("train", 10 * i, 5, {"step_num": i, "_r": 1}) for i in range(3)]
        self.write("t.xplane.pb", plane("/host:CPU", [*markers, ("a:Op", 40, 9000, {})]))
        report = self.report("summary", "--baseline", "old", "t.xplane.pb", status=1)
        self.assertLessEqual({"steps-cover-little", "not-measured"}, rules_of(report))
        self.tracefix("check", "--require", "steps", "t.xplane.pb")


class CaptureWithoutItsXplane(Case):
    def setUp(self):
        super().setUp()
        self.copy("tensorflow/jax-steps", "whole")
        self.copy("tensorflow/jax-steps", "logs")
        next((self / "logs").rglob("*.xplane.pb")).unlink()

    def measured(self, logdir):
        files = self.report("summary", logdir, status=0)["files"]
        return {Path(f["path"]).name: f["measured"]["step_count"] for f in files if "measured" in f}

    def test_one_file_of_each_host_is_measured(self):
        self.assertEqual(self.measured("whole"), {"vm.xplane.pb": 5})
        self.assertEqual(self.measured("logs"), {"vm.trace.json.gz": 5})
        next((self / "logs").rglob("vm.trace.json.gz")).unlink()
        self.assertEqual(self.measured("logs"), {"perfetto_trace.json.gz": 5})

    def test_gates_judge_it(self):
        self.tracefix("check", "--max", "step=1ms", "logs")
        self.tracefix("check", "--max", "step=1us", "logs", status=1)
        strict = ("--ignore-fixable", "--strict", "logs")
        self.tracefix("check", "--require", "steps", *strict)
        self.tracefix("check", "--require", "steps,kernels", *strict, status=1)
        [verdict] = self.report("summary", "--baseline", "whole", "logs", status=0)["verdicts"]
        self.assertEqual(verdict["change"], "+0.0%")

    def test_damage_to_it_counts_only_without_the_xplane(self):
        for logdir, status in (("whole", 0), ("logs", 1)):
            path = next((self / logdir).rglob("vm.trace.json.gz"))
            path.write_bytes(path.read_bytes()[:-200])
            self.tracefix("summary", "--max", "step=1s", logdir, status=status)
        self.write("saved", self.report("summary", "whole"))
        self.tracefix("summary", "--baseline", "saved", "whole")

    @needs_sqlite
    def test_it_is_exported(self):
        self.tracefix("export", "-o", "run.sqlite", "logs")
        with closing(sqlite3.connect(self / "run.sqlite")) as database:
            self.assertEqual(database.execute("SELECT count(*) FROM each_step").fetchone(), (5,))


class Budgets(Case):
    def test_communication_is_not_measured_if_a_collective_lost_its_kernel(self):
        events = [span("nccl:all_reduce", 100, 15)]
        for i in range(30):
            events += [launch(103 + 20 * i, 0, i + 1), kernel(110 + 20 * i, 5, 0, i + 1)]
        for lost, status in ((2, 1), (4, 0)):
            kept = events[:lost] + events[lost + 1 :]
            path = self.write("t", trace(span("ProfilerStep#1", 0, 1000), *kept, steps=[]))
            self.tracefix("check", "--max", "communication=99%", path, status=status)
            self.tracefix("check", "--max", "step=1s", path)

    def test_they_hold_the_mean_step(self):
        self.write("t", lasting([1000, 1000, 4000]))
        self.tracefix("check", "--max", "step=2ms", "t")
        self.tracefix("check", "--max", "step=1.9ms", "t", status=1)

    def test_memory_is_the_devices_even_where_the_host_has_more(self):
        on_host = allocation(2400, 9 * 10**9, **{"Device Type": 0, "Device Id": -1})
        self.write("t", trace(allocation(2300, 2 * 10**9), on_host))
        self.tracefix("check", "--max", "memory=2GB", "t")
        self.tracefix("check", "--max", "memory=1.9GB", "t", status=1)
