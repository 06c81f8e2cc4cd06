"""What a summary says first where no prediction does. Times are microseconds."""

from support import Case
from support.captures import plane
from support.jobs import frame, op, recording, region, run, silence, sync
from support.traces import LOADER

MODEL = op("aten::mm", 9000)


class Verdicts(Case):
    def verdict(self, content):
        remarks = self.measured(content)["remarks"]
        return "".join(row["description"] for row in remarks if row["kind"] == "verdict")

    def items(self, content):
        return [row["name"] for row in self.measured(content)["what_if"] if row["advice"]]


class Computing(Verdicts):
    def test_a_share_that_is_nearly_all_reads_as_in_the_tables(self):
        for gap, share in ((1, "100%"), (36, "99.6%"), (200, "98%")):
            self.assertIn(f"for {share} of", self.verdict(recording([MODEL, silence(gap)])))

    def test_a_job_that_mostly_computes_is_told_what_takes_most(self):
        self.assertEqual(
            self.verdict(recording([MODEL, silence(500)])),
            "Operators run for 95% of the time. Most of all, 9.00 ms go to operator aten::mm.",
        )
        self.assertRegex(self.verdict(recording([run("gemm_bf16", 9000), sync()])), "^The GPU comp")

    def test_most_of_all_is_said_only_of_a_large_cause_that_leads_the_table(self):
        def verdict(**times):
            events, now = [("train", 0, 1000, {"step_num": 0, "_r": 1})], 0
            for name, time in {**times, **{f"fusion_{each}": 50 for each in "abcdefghijk"}}.items():
                events.append((name, now, time, {"hlo_op": name}))
                now += time
            return self.verdict(plane("/host:CPU", events))

        self.assertIn("Most of all, 240 us go to operator dot", verdict(dot=240, copy=190))
        self.assertIn("Of that, 150 us go to operator dot", verdict(dot=150, copy=160, add=140))
        self.assertIn("Of that, 160 us go to operator dot", verdict(dot=160, copy=150, add=140))

    def test_it_does_not_repeat_the_first_prediction(self):
        layers = [op(f"aten::{name}", 2000) for name in ("mm", "bmm", "addmm")]
        self.assertEqual(self.verdict(recording([*layers, op("aten::sort", 2500)])), "")

    def test_a_compiled_program_comes_before_a_smaller_loss(self):
        def first_item(time):
            events = [
                ("train", 0, 1000, {"step_num": 0, "_r": 1}),
                ("PjitFunction(add)", 0, time, {}),
                ("$train.py:1 report", time, 1000 - time, {}),
            ]
            return self.items(plane("/host:CPU", events))[0]

        self.assertEqual(first_item(800), "PjitFunction(add)")
        self.assertEqual(first_item(400), "train.py:1 report")

    def test_a_callback_of_xla_is_not_the_model(self):
        def verdict(name):
            events = [
                ("train", 0, 1000, {"step_num": 0, "_r": 1}),
                (name, 0, 999, {"hlo_op": name}),
            ]
            return self.verdict(plane("/host:CPU", events))

        self.assertIn("runs the model", verdict("dot.1"))
        self.assertRegex(verdict("pure_callback.1"), "^The largest cause .*pure_callback")

    def test_a_prediction_that_saves_a_tenth_speaks_instead(self):
        layers = [op(f"aten::{name}", 3000) for name in ("mm", "bmm", "addmm")]
        self.assertEqual(self.verdict(recording([*layers, region(LOADER, 1100)])), "")

    def test_an_operator_is_the_first_item_unless_a_loss_is_comparable(self):
        self.assertEqual(self.items(recording([MODEL, region(LOADER, 3000)]))[0], "aten::mm")
        self.assertNotIn("aten::mm", self.items(recording([MODEL, region(LOADER, 5000)])))
        self.assertEqual(self.items(recording([MODEL])), [])

    def test_many_small_losses_are_not_called_computing(self):
        chores = [frame(f"torch/a.py(1): f{i}", 900) for i in range(6)]
        self.assertRegex(self.verdict(recording([MODEL, *chores])), "^No one loss .* only 62%")

    def test_a_kernel_that_has_advice_is_a_loss_even_without_a_prediction(self):
        def verdict(name):
            steps = [("train", 1000 * i, 1000, {"step_num": i, "_r": 1}) for i in range(3)]
            work = [
                (kernel, 1000 * i + start, time, {"kernel_details": "regs:32"})
                for i in range(3)
                for kernel, start, time in (("dot.1", 0, 600), (name, 600, 390))
            ]
            return self.verdict(plane("/host:CPU", steps) + plane("/device:GPU:0", work))

        self.assertRegex(verdict("copy.2"), "390 us go to kernel copy.2.*Advice: this moves data")
        self.assertIn("The GPU computes", verdict("dot.2"))


class Waits(Verdicts):
    def test_a_slow_fetch_waits_for_a_device_that_was_not_traced(self):
        def first_cause(*things):
            return self.measured(recording([op("aten::mm", 50), *things]))["causes"][0]["kind"]

        self.assertEqual(first_cause(op("aten::_local_scalar_dense", 9000)), "wait")
        on_apple = op("aten::_mps_convolution", 20)
        self.assertEqual(first_cause(on_apple, op("aten::nonzero", 9000)), "wait")
        self.assertEqual(first_cause(op("aten::nonzero", 9000)), "operator")

    def test_such_a_wait_comes_before_a_smaller_prediction(self):
        job = recording([region(LOADER, 4000), op("aten::_local_scalar_dense", 5000)])
        self.assertRegex(self.verdict(job), r"not traced, in \.item\(\).*cannot tell which is slow")

    def test_a_thread_that_only_waits_is_said_to(self):
        def verdict(built_in):
            worker = frame("concurrent/futures/thread.py(92): _worker", 0, frame(built_in, 9000))
            return self.verdict(recording([worker], steps=1, marks=False))

        idle = verdict("<built-in method get of _queue.SimpleQueue object at 0x1>")
        self.assertRegex(idle, "waiting for another thread or process.* only waits")
        self.assertNotIn("waiting for another", verdict("<built-in function sorted>"))

    def test_a_rank_that_mostly_communicates_is_not_told_that_nothing_stands_out(self):
        for rank in (0, 1):
            content = recording([op("aten::mm", 1000), region("gloo:all_reduce", 9000)])
            content["distributedInfo"] = {"rank": rank, "world_size": 2}
            self.write(f"logs/{rank}.json", content)
        [remark] = self.report("summary", "logs")["files"][0]["measured"]["remarks"]
        self.assertRegex(remark["description"], "^The largest cause holds 90%.*gloo:all_reduce")
