"""Pairing collectives, and comparing ranks step by step."""

import itertools
import random
from functools import partial

from support import Case, events_named, faulty, jobs, needs_faults, rules_of
from support.captures import SESSION, host, plane
from support.ranks import TRANSFER, data_parallel, pipeline, without_collective
from support.traces import LOADER, annotation, kernel, launch, shifted, span, trace


def column(run, key):
    return [row[key] for row in run["ranks"]]


def without_rank(content):
    return {key: value for key, value in content.items() if key != "distributedInfo"}


class Job(Case):
    def write_job(self, ranks, name="w{}.pt.trace.json"):
        for number, content in enumerate(ranks):
            self.write("logs/" + name.format(number), content)

    def summarize(self):
        self.last = self.report("summary", "logs", status=0)
        [run] = self.last["runs"]
        return run

    def compare(self, ranks):
        self.remove("logs")
        self.write_job(ranks)
        return self.summarize()

    def text(self):
        return self.tracefix("summary", "logs").out


class OneStep(Job):
    def test_it_shows_who_came_last_and_no_more(self):
        work = (400, 400, 400, 400, 400, 650, 700, 900)
        self.assertEqual(self.compare(data_parallel([work]))["stragglers"], [7])
        self.assertIn("Rank 7 comes last", self.text())
        self.assertEqual(self.compare(data_parallel([work] * 4))["stragglers"], [7, 6, 5])
        self.assertIn("are stragglers", self.text())


class Pairing(Job):
    WORK = ((400, 200),) * 4

    def test_a_lost_kernel_shifts_nothing_and_a_repair_moves_no_clock(self):
        for marks in (True, False):
            ranks = data_parallel(self.WORK, buckets=3, marks=marks)
            run = self.compare([ranks[0], without_collective(ranks[1], 1)])
            self.assertEqual([run["paired"], run["straggler"]], [11, 0])
            self.assertEqual(column(run, "wait"), [0, 11 * 200])
            self.assertEqual(column(run, "clock_offset"), [0, 0])
        self.tracefix("repair", "--align-clocks", "--for", "perfetto", "logs")
        self.assertEqual(
            events_named(self / "repaired/logs/w1.pt.trace.json.gz", "gemm")[0]["ts"], 1020
        )

    def test_true_skew_is_found_in_spite_of_a_lost_kernel(self):
        ranks = data_parallel(self.WORK, buckets=3)
        run = self.compare([ranks[0], shifted(without_collective(ranks[1], 4), 1040)])
        self.assertEqual([run["paired"], column(run, "clock_offset")], [11, [0, 1040]])
        self.assertIn("clock-skew", rules_of(self.last))

    def test_recordings_without_steps_that_are_one_collective_apart(self):
        ranks = data_parallel(self.WORK, buckets=3, marks=False)
        run = self.compare([without_collective(ranks[0], 0), without_collective(ranks[1], -1)])
        self.assertEqual([run["paired"], column(run, "clock_offset")], [10, [0, 0]])
        self.assertNotIn("clock-skew", rules_of(self.last))

    def test_profilers_that_count_steps_differently_are_no_skew(self):
        ranks = data_parallel([(400 + 150 * i * i, 200) for i in range(6)])
        for event in ranks[1]["traceEvents"]:
            if event["name"].startswith("ProfilerStep"):
                event["name"] = f"ProfilerStep#{int(event['name'][-1]) + 1}"
        run = self.compare(ranks)
        self.assertEqual([run["paired"], column(run, "clock_offset")], [6, [0, 0]])

    def test_a_sequence_number_that_repeats(self):
        for sequence in (lambda step, i: 7, lambda step, i: step, lambda step, i: i):
            work = [(200 + 90 * step,) * 2 for step in range(4)]
            ranks = data_parallel(work, lambda *place, f=sequence: {"Seq": f(*place)}, buckets=3)
            run = self.compare([ranks[0], shifted(without_collective(ranks[1], 4), 70_000)])
            self.assertEqual(column(run, "wait"), [0, 0])
            self.assertEqual(column(run, "transfer"), [11 * TRANSFER] * 2)

    def test_sends_and_receives_are_not_collectives(self):
        def member(rank, region, args):
            work = kernel(1850, 20 + 10 * rank, 9, 7000, "ncclDevKernel_SendRecv", **args)
            start = annotation(region, 1700, 30, args={"External id": 9})
            return trace(start, launch(1710, 9, 7000), work, rank=rank, world=2)

        for region, args, paired in (
            ("nccl:all_to_all", {}, 1),
            ("nccl:coalesced", {}, 0),
            ("nccl:send 0->1", {}, 0),
            ("f", {"Collective name": "send"}, 0),
            ("f", {"Collective name": "batch_op_issue", "Seq": 3}, 0),
        ):
            run = self.compare([member(rank, region, args) for rank in (0, 1)])
            self.assertEqual(run["paired"], paired, region)

    def test_only_the_steps_that_all_recorded_count(self):
        work = [[500 if step % 3 == rank else 200 for rank in range(3)] for step in range(9)]
        run = self.compare([*data_parallel(work)[:2], data_parallel(work[:3])[2]])
        self.assertEqual([run["straggler"], run["step_count"]], [None, 3])
        self.assertEqual(column(run, "wait"), [600] * 3)

    def test_bus_bandwidth_has_the_factor_of_its_collective(self):
        sizes = {
            "In msg nelems": 25_000,
            "Out msg nelems": 25_000,
            "dtype": "Float",
            "Group size": 4,
        }
        factors = {"allreduce": 1.5, "broadcast": 1, "reduce": 1}
        factors |= dict.fromkeys(("allgather", "reduce_scatter", "gather", "scatter"), 0.75)
        for name, factor in factors.items():
            work = kernel(
                1850, 100, 103, 7000, "ncclDevKernel", **{"Collective name": name}, **sizes
            )
            report = self.report("summary", self.write("t", trace(launch(1330, 103, 7000), work)))
            [row] = report["files"][0]["measured"]["collectives"]
            self.assertAlmostEqual(row["bus_bandwidth"], factor * 10**9, delta=1)


class Stragglers(Job):
    def test_two_slow_ranks_are_two_and_balance_shares_out_their_work(self):
        run = self.compare(data_parallel([(200, 800, 200, 200, 900)] * 3))
        self.assertEqual([run["straggler"], run["stragglers"]], [4, [4, 1]])
        self.assertAlmostEqual(run["imbalance"], 440 / 1020)
        [balance] = [row for row in run["what_if"] if row["name"] == "balance"]
        self.assertEqual([balance["step"], balance["saving"]], [20 + 460 + TRANSFER, 440])
        self.assertIn("Ranks 4 and 1 are stragglers", self.text())

    def test_a_slow_rank_that_changes_is_none_but_is_explained(self):
        run = self.compare(
            data_parallel(
                [[900 if step % 2 == rank else 200 for rank in (0, 1)] for step in range(5)]
            )
        )
        self.assertEqual([run["straggler"], run["stragglers"]], [None, []])
        self.assertAlmostEqual(run["imbalance"], 350 / 1020)
        self.assertEqual(
            [run["meanwhile"][0][k] for k in ("name", "time", "median")], ["gemm", 900, 200]
        )
        self.assertEqual([row["wait"] for row in run["waits"][:4]], [0, 700, 700, 0])
        self.assertIn("none is steadily the slow one", self.text())

    def test_the_advice_for_a_changing_slow_rank_says_what_delays_it(self):
        def compare(is_late, delay):
            def job(rank):
                def step(number):
                    late = is_late(number, rank)
                    waits = is_late(number, 1 - rank)
                    reduce = jobs.region("gloo:all_reduce", 2100 if waits else 100)
                    return [delay(2010 if late else 10), jobs.op("aten::mm", 500), reduce]

                return jobs.recording(step, steps=9) | {"distributedInfo": {"rank": rank}}

            run = self.compare([job(0), job(1)])
            kinds = ("balance", "occasional")
            [row] = [row for row in run["what_if"] if row["kind"] in kinds]
            named = [rank for rank in (0, 1) if f"on rank {rank}, " in row["loss"]]
            self.assertEqual([row["rank"]], named or [None])
            return f"{row['loss']}; {row['advice']}", (run["meanwhile"] or [row])[0]["name"]

        def in_turn(step, rank):
            return step % 2 == rank

        def now_and_then(step, rank):
            return rank == 1 and step % 3 == 1

        for is_late, delay, advice, name in (
            (in_turn, jobs.silence, "the ranks pause in turn", "nothing was recorded"),
            (in_turn, partial(jobs.frame, "a.py(1): log"), "the ranks pause in turn", "log"),
            (now_and_then, jobs.silence, "on rank 1, a stall", "stall"),
            (in_turn, partial(jobs.region, LOADER), "the ranks wait for input", "DataLoader"),
            (in_turn, partial(jobs.op, "aten::sort"), "give the ranks equal work", "aten::sort"),
        ):
            with self.subTest(advice, name=name):
                said, blamed = compare(is_late, delay)
                self.assertIn(advice, said)
                self.assertIn(name, blamed)

    def test_a_wait_in_the_first_step_alone_is_no_fault_of_the_job(self):
        run = self.compare(data_parallel([(5000, 200), (200, 200), (200, 200)]))
        self.assertEqual([run["straggler"], run["meanwhile"]], [None, []])
        self.assertNotIn("balance", [row["name"] for row in run["what_if"]])

    def test_a_wait_that_other_work_hides_saves_nothing(self):
        ranks = data_parallel([(900, 200)] * 3)
        for step in range(3):
            at = 1220 + 1020 * step
            hides = {**kernel(at, 800, 90 + step, 90 + step, "other", stream=8), "tid": 8}
            ranks[1]["traceEvents"] += [launch(at - 100, 90 + step, 90 + step), hides]
        run = self.compare(ranks)
        self.assertEqual(column(run, "wait"), [0, 2100])
        self.assertNotIn("balance", [row["name"] for row in run["what_if"]])

    def test_one_wild_step_does_not_hide_a_straggler(self):
        self.assertEqual(
            self.compare(data_parallel([(200, 900)] + [(400, 200)] * 9))["straggler"], 0
        )

    def test_equal_ranks_have_none_and_a_planted_one_is_found(self):
        dice = random.Random(19)
        for job in range(30):
            world, steps = dice.choice([2, 3, 8]), dice.choice([3, 5, 12])
            slow = dice.randrange(world) if job % 2 else None
            work = [
                [round(dice.gauss(3000 if rank == slow else 2000, 120)) for rank in range(world)]
                for _ in range(steps)
            ]
            for rank, content in enumerate(data_parallel(work)):
                self.write(f"logs/{job:02}-{slow}/w{rank}.pt.trace.json", content)
        runs = self.report("summary", "logs")["runs"]
        self.assertEqual(len(runs), 30)
        for run in runs:
            self.assertEqual(str(run["straggler"]), run["path"].split("-")[1], run["path"])

    def test_a_device_that_is_slow_throughout_is_one_reason(self):
        run = self.compare(data_parallel([(2000, 3000)] * 3, kinds=[f"k{i}" for i in range(20)]))
        [reason] = run["meanwhile"]
        self.assertEqual([reason["kind"], reason["time"] - reason["median"]], ["kernel", 1000])

    def test_a_late_start_is_a_reason(self):
        def member(rank, start):
            events = [span("ProfilerStep#1", start, 2000 - start), span("aten::mm", start, 100)]
            events.append(span("gloo:all_reduce", start + 100, 1850 - start))
            return trace(*events, steps=[], rank=rank, world=2)

        [reason] = self.compare([member(0, 1000), shifted(member(1, 1600), 9000)])["meanwhile"]
        self.assertEqual([reason["kind"], reason["time"]], ["late-start", 600])

    def test_the_slow_stage_of_a_pipeline(self):
        for slow in range(3):
            run = self.compare(pipeline([3000 if stage == slow else 1000 for stage in range(3)]))
            self.assertEqual(run["stragglers"], [slow])
            self.assertAlmostEqual(run["bubble"], 1 - 20_000 / 3 / 14_000, delta=0.01)
        self.assertIn("Rank 2 is the slow stage", self.text())
        run = self.compare(pipeline([1000] * 3))
        self.assertIsNone(run["straggler"])
        self.assertAlmostEqual(run["bubble"], 2 / 6, delta=0.01)


class Layouts(Job):
    RANKS = data_parallel([(200, 900, 200)] * 3)

    def test_traces_without_ranks_are_compared_if_they_ran_together(self):
        self.write_job([without_rank(each) for each in self.RANKS], "trace_52{}.json")
        run = self.summarize()
        self.assertEqual([run["straggler"], run["ranks"][1]["name"]], [1, "trace_521"])
        self.assertIn("trace_521 is the straggler", self.text())
        named = self.report("summary", *(f"logs/{name}" for name in self.files("logs")))
        self.assertEqual(named["runs"][0]["straggler"], 1)
        apart = [shifted(without_rank(each), 10**6 * i) for i, each in enumerate(self.RANKS)]
        self.assertEqual(self.compare(apart)["ranks"], [])

    def test_ranks_in_one_file(self):
        self.write_job(self.RANKS)
        self.tracefix("combine", "-o", "all.json", "logs")
        moved = [
            {**event, "pid": event["pid"] + 1 + 2 * rank}
            for rank, content in enumerate(self.RANKS)
            for event in content["traceEvents"]
        ]
        for name, label in (("all.json", None), (self.write("t", {"traceEvents": moved}), "pid 3")):
            [run] = self.report("summary", name)["runs"]
            self.assertEqual([run["straggler"], run["ranks"][1]["name"]], [1, label])
            self.assertEqual(column(run, "wait"), [2100, 0, 2100])

    def test_the_hosts_of_a_capture(self):
        def device(number, length):
            details = {"kernel_details": "regs:32"}
            events = [("gemm", 1000 * i + 10, length, details) for i in (0, 1)]
            events += [
                ("ncclDevKernel_AllReduce", 1000 * i + 10 + length, 900 - length, details)
                for i in (0, 1)
            ]
            return plane(f"/device:GPU:{number}", sorted(events, key=lambda event: event[1]))

        for name, second in {"a": 200, "b": 700}.items():
            self.write(
                f"logs/{SESSION}/{name}.xplane.pb", host() + device(0, 200) + device(1, second)
            )
        run = self.summarize()
        self.assertEqual([run["straggler"], column(run, "name")], [1, ["a", "b"]])
        self.assertEqual(column(run, "wait"), [1000, 0])

    def test_only_the_latest_launch_in_a_directory(self):
        self.write_job(data_parallel([(900, 200, 200)] * 3), "old{}.1.pt.trace.json")
        self.write_job([shifted(each, 10**6) for each in self.RANKS], "new{}.2.pt.trace.json")
        self.assertEqual(column(self.summarize(), "wait"), [2100, 0, 2100])

    def test_shards_keep_what_every_verdict_rests_on(self):
        rotating = data_parallel([(900, 200), (200, 900)] * 2)
        for ranks in (rotating, pipeline([1000, 3000, 1000])):
            run = self.compare(ranks)
            for shard in (1, 2):
                self.tracefix("summary", "--shard", f"{shard}/2", "-o", f"{shard}.json", "logs")
            [merged] = self.report("summary", "--merge", "1.json", "2.json")["runs"]
            for each in (run, merged):
                each["what_if"] = [row for row in each["what_if"] if row["name"] == "balance"]
                del each["what_if_refused"]
            self.assertEqual(merged, run)

    def test_shards_of_release_1_1(self):
        self.copy("release-1.1/ranks", "old")
        [run] = self.report("summary", "--merge", "old/shard-1.json", "old/shard-2.json")["runs"]
        self.assertEqual([run["straggler"], run["paired"], run["step_count"]], [1, 3, 3])
        self.assertEqual(column(run, "wait"), [2100, 0, 2100])


@needs_faults
class OutOfMemory(Job):
    def test_it_is_never_an_answer(self):
        line = ("summary", "-j1", "--format", "json", "--baseline", "old", "logs")
        self.write_job(data_parallel([(900, 200), (200, 900)]))
        self.write("old", data_parallel([(200,)] * 2)[0])
        expected = self.tracefix(*line, status=1).data
        for number in itertools.count(1, 7):
            with self.start(*line, env=faulty(f"alloc:{number}")) as process:
                out, errors = process.communicate()
            self.assertTrue(process.returncode == 2 or out == expected, number)
            if b"FAULT" not in errors:
                break
        self.assertGreater(number, 100)
