"""The largest loss leads, whether or not its cure is known. Times are microseconds."""

from support import Case
from support.captures import plane
from support.jobs import call, frame, op, recording, region, run, silence, sync
from support.traces import LOADER, span, trace

MODEL = op("aten::mm", 2000)
ON_DEVICE = [run("gemm_bf16", 2000), sync()]


def in_loop(*things):
    return [frame("train.py(7): loop", 0, *things)]


class Leads(Case):
    def leads(self, content):
        return [row for row in self.measured(content)["what_if"] if row["advice"]]


class WithoutCure(Leads):
    def test_very_many_calls_are_counted(self):
        def loss(calls):
            return str(self.leads(recording([MODEL, *[op("aten::sort", 30_000 / calls)] * calls])))

        self.assertIn("operator aten::sort, in 1,000 calls a step", loss(1000))
        self.assertNotIn("calls a step", loss(10))

    def test_pytorchs_own_fast_path_is_not_told_to_fuse_its_attention(self):
        def advice(*around):
            things = [op("aten::bmm", 3000), op("aten::_softmax", 1000)]
            inside = [op(name, 1, *things) for name in around]
            return str(self.leads(recording([MODEL, *(inside or things)])))

        self.assertIn("scaled_dot_product_attention", advice())
        self.assertNotIn("scaled_dot_product", advice("aten::_native_multi_head_attention"))

    def test_it_comes_before_a_smaller_loss_that_has_one(self):
        job = in_loop(region(LOADER, 1000), MODEL, op("aten::sort", 5000))
        sort, loader = self.leads(recording(job))
        self.assertEqual(sort["loss"], "5.00 ms go to operator aten::sort, at train.py(7): loop")
        self.assertEqual(sort["advice"], "tracefix knows no cure for this")
        self.assertAlmostEqual(sort["step"], 3000, delta=1)
        self.assertIn("num_workers", loader["advice"])

    def test_an_operator_of_unfused_attention_is_not_counted_again(self):
        def job(backward_number):
            scale = op("aten::mul", 2000)
            scale.args = {"Sequence number": 1, "Fwd thread id": 0}
            fallback = op(
                "aten::_scaled_dot_product_attention_math", 0, scale, op("aten::bmm", 1000)
            )
            node = op("autograd::engine::evaluate_function: MulBackward0", 0, op("aten::mul", 3000))
            node.args = {"Sequence number": backward_number, "Fwd thread id": 1}
            return recording([fallback, MODEL, node], steps=1)

        [lead] = self.leads(job(1))
        self.assertEqual(lead["loss"], "6.00 ms go to unfused attention")
        self.assertAlmostEqual(lead["step"], 5000, delta=1)
        losses = [row["loss"] for row in self.leads(job(2))]
        self.assertIn("3.00 ms go to unfused attention", losses)

    def test_the_model_and_a_small_operator_are_no_loss(self):
        self.assertEqual(self.leads(recording([op("aten::mm", 9000), op("aten::sort", 2000)])), [])

    def test_a_kernel_has_the_line_that_launches_it(self):
        job = in_loop(run("radix_sort", 3000, "aten::sort"), *ON_DEVICE)
        self.assertRegex(
            self.leads(recording(job))[0]["loss"],
            r"kernel radix_sort, from aten::sort, called at train.py\(7\): loop$",
        )

    def test_stacks_are_asked_for_only_where_the_profiler_has_them(self):
        [lead] = self.leads(recording([MODEL, op("aten::sort", 5000)]))
        self.assertIn("with_stack=True", lead["advice"])
        [lead] = self.leads(recording([MODEL, op("SortBackward0", 5000)]))
        self.assertNotIn("with_stack=True", lead["advice"])
        onnx = [span("model_run", 1000 * i, 1000, "Session") for i in range(3)]
        for i in range(3):
            onnx += [
                span("c_kernel_time", 1000 * i, 700, "Node", {"op_name": "Conv"}),
                span("r_kernel_time", 1000 * i + 700, 300, "Node", {"op_name": "Relu"}),
            ]
        measured = self.measured(onnx)
        self.assertEqual(measured["causes"][0]["name"], "Conv")
        self.assertEqual([row for row in measured["what_if"] if row["advice"]], [])

    def test_many_tiny_operators_are_one_loss(self):
        def job(time):
            names = ("add", "mul", "sub", "div", "neg", "exp", "log", "abs")
            return recording([op(f"aten::{name}", time) for name in names] * 20)

        [lead] = self.leads(job(5))
        self.assertRegex(lead["loss"], "go to short operators .* a step calls 160 operators")
        self.assertEqual(self.leads(job(50)), [])


class WholeJob(Leads):
    WORK = region("train", 9000, *[op("aten::mm", 20)] * 5)

    def test_its_removal_is_never_promised(self):
        for things in ([op("aten::sort", 5000)], [self.WORK], in_loop(silence(5000))):
            with self.subTest(things[0].name):
                self.assertEqual(self.leads(recording(things)), [])

    def test_not_even_where_occasional_work_would_remain(self):
        def job(step):
            return [self.WORK, *[region("report", 30_000)] * (step % 4 == 2)]

        self.assertEqual([row["name"] for row in self.leads(recording(job, 12))], ["report"])

    def test_a_wait_may_be_nearly_all_of_a_step(self):
        [lead] = self.leads(recording([region(LOADER, 200_000), MODEL]))
        self.assertAlmostEqual(lead["step"], 2000, delta=1)


class WaitsForUnknownWork(Leads):
    def test_a_sync_without_work_is_not_promised_away(self):
        def names(name):
            return [row["name"] for row in self.leads(recording([*ON_DEVICE, call(name, 9000)]))]

        self.assertNotIn("cudaDeviceSynchronize", names("cudaDeviceSynchronize"))
        self.assertIn("cudaMemGetInfo", names("cudaMemGetInfo"))

    def test_nor_is_a_wait_for_a_result_of_jax(self):
        def leads(function):
            events = [("train", 1000 * i, 1000, {"step_num": i, "_r": 1}) for i in range(3)]
            events += [(f"$api.py:1 {function}", 1000 * i, 700, {}) for i in range(3)]
            events += [("dot", 1000 * i + 700, 300, {"hlo_op": "dot"}) for i in range(3)]
            return len(self.leads(plane("/host:CPU", events)))

        self.assertEqual([leads("block_until_ready"), leads("device_put")], [0, 1])


class OwnTime(Leads):
    def test_a_function_is_not_credited_with_a_wait_inside_it(self):
        wait = frame("<built-in function waitpid>", 6000)
        leads = self.leads(recording([MODEL, frame("train.py(3): query", 3000, wait)]))
        self.assertEqual(
            [(row["name"], round(row["saving"])) for row in leads],
            [("another thread or process", 6000), ("train.py(3): query", 3000)],
        )

    def test_nor_are_launches_with_a_short_wait_for_input(self):
        job = [region(LOADER, 600), *[run("tiny", 5, "aten::relu", 40)] * 20, sync()]
        steps = {row["name"]: row["step"] for row in self.leads(recording(job))}
        self.assertAlmostEqual(steps["launches"], 700, delta=30)


class Words(Leads):
    def test_code_outside_operators_holds_none(self):
        def description(*inside):
            causes = self.measured(recording([MODEL, region("pack", 3000, *inside)]))["causes"]
            return causes[0]["description"]

        self.assertEqual(description(), "code outside operators in pack")
        self.assertEqual(description(*[op("aten::cat", 20)] * 50), "pack")

    def test_silence_is_placed_only_by_what_holds_most_of_it(self):
        def loss(long_in):
            def job(step):
                scattered = [op("aten::mm", 300), silence(300)] * 10
                return [*scattered, op("aten::t", 1), silence(4000 * (step in long_in)), MODEL]

            return next(r["loss"] for r in self.leads(recording(job)) if r["name"] == "unrecorded")

        self.assertRegex(loss(range(4)), "longest after aten::t and before aten::mm$")
        self.assertNotIn("longest", loss([2]))

    def test_a_saving_above_the_time_lost_is_explained(self):
        def loss(*more, launches=10):
            layer = [*[run("tiny", 5, "aten::relu", 40)] * launches, *more]
            leads = self.leads(recording([*layer * 10, sync()]))
            return next(row["loss"] for row in leads if row["name"] == "launches")

        self.assertRegex(loss(op("aten::view", 300)), r"ms with the waiting that follows\)$")
        self.assertIn("follows", loss(op("aten::view", 300), launches=40))
        self.assertNotIn("follows", loss())

    def test_a_gap_is_not_said_to_have_no_span_open(self):
        events = [span("a", 0, 10, "x"), span("b", 990, 10, "x")]
        events += [
            {**events[0], "ph": phase, "id": 1, "ts": ts} for phase, ts in (("b", 0), ("e", 999))
        ]
        [gap, *_] = self.measured(events)["causes"]
        self.assertEqual(gap["description"], "the busiest thread is between its own spans")


class Ranks(Case):
    def loss(self, *times):
        """Each rank prepares its batch for its own time, and then waits for the others."""
        for rank, time in enumerate(times):
            things = [region("prepare", time), MODEL, region("gloo:all_reduce", 9100 - time)]
            events = recording(things)["traceEvents"]
            self.write(f"logs/{rank}.json", trace(*events, steps=[], rank=rank, world=len(times)))
        [run] = self.report("summary", "logs")["runs"]
        return next(row["loss"] for row in run["what_if"] if row["name"] == "prepare")

    def test_a_loss_is_told_by_the_rank_that_has_most_of_it(self):
        self.assertEqual(
            self.loss(1000, 9000), "on rank 1, 9.00 ms go to code outside operators in prepare"
        )

    def test_ranks_that_have_it_alike_are_not_named(self):
        self.assertEqual(self.loss(8000, 9000), "9.00 ms go to code outside operators in prepare")
