"""What fills the peak of a trace, and what would lower it, on a job whose answers are known."""

from support import Case, rules_of
from support.traces import DEVICE, allocation, annotation, instant, kernel, launch, span, trace

MB = 10**6


class Job:
    """Three layers of 4 MB. Each saves 20 MB, and hands on 2 MB."""

    def __init__(self, *, older=None, frozen=0, update=("aten::lerp_", "aten::addcmul_")):
        self.events, self.time, self.sizes = [], 0, {}
        self.level = (older or 0) * MB
        self.device = {} if older else {"Device Type": 0, "Device Id": -1}
        for number in range(3):
            self.inside(annotation, f"ProfilerStep#{number}", self.step, 3 * number, frozen, update)

    def inside(self, make, name, work, *arguments, **fields):
        start = self.time = self.time + 10
        result = work(*arguments)
        self.time += 10
        self.events.append(make(name, start, self.time - start, **fields))
        return result

    def change(self, address, size):
        self.time += 10
        self.level += size
        self.events.append(
            allocation(self.time, self.level, Bytes=size, Addr=address, **self.device)
        )

    def allocate(self, size):
        self.sizes[len(self.sizes) + 1] = size * MB
        self.change(len(self.sizes), size * MB)
        return len(self.sizes)

    def release(self, *addresses):
        for address in addresses:
            self.change(address, -self.sizes[address])

    def forward(self, number):
        args = {"Sequence number": number, "Fwd thread id": 0}
        args |= {"Input Dims": [[1, 1000], [1000, 1000]], "Input type": ["float", "float"]}
        return self.inside(
            span, "aten::linear", lambda: [self.allocate(20), self.allocate(2)], args=args
        )

    def backward(self, saved, is_frozen):
        scratch = self.allocate(1)
        gradients = [] if is_frozen else [self.allocate(4)]
        self.release(scratch, *saved)
        return gradients

    def step(self, first, frozen, update):
        saved = [
            self.inside(
                span,
                f"nn.Module: Layer_{i}",
                self.forward,
                first + i,
                cat="python_function",
                args={"Python module id": i},
            )
            for i in range(3)
        ]
        gradients = []
        for i in (2, 1, 0):
            name = "autograd::engine::evaluate_function: AddmmBackward0"
            args = {"Sequence number": first + i, "Fwd thread id": 1}
            gradients += self.inside(span, name, self.backward, saved[i], i < frozen, args=args)
        self.inside(
            annotation,
            "Optimizer.step#Mine.step",
            lambda: [self.inside(span, name, list) for name in update],
        )
        self.inside(annotation, "Optimizer.zero_grad#Mine.zero_grad", self.release, *gradients)

    def trace(self, *more):
        return {
            "deviceProperties": [{**DEVICE, "totalGlobalMem": 1000 * MB}],
            "traceEvents": [
                *self.events,
                *([] if self.device else [launch(15, 1, 1), kernel(30, 5, 1, 1)]),
                *more,
            ],
        }


class Memory(Case):
    def parts(self, job):
        rows = self.measured(job.trace())["memory_parts"]
        return {row["name"] + "?" * row["estimated"]: row["bytes"] / MB for row in rows}

    def test_on_a_cpu_what_is_older_is_added(self):
        live = {"gradients": 4, "activations": 66, "temporaries": 1, "parameters?": 12}
        self.assertEqual(self.parts(Job()), {**live, "optimizer?": 24})
        self.assertEqual(
            self.parts(Job(update=["aten::mul_", "aten::add_"])), {**live, "optimizer?": 12}
        )
        self.assertEqual(self.parts(Job(update=["aten::add_"])), live)
        self.assertEqual(self.parts(Job(frozen=2)), {**live, "optimizer?": 8})

    def test_the_state_of_rmsprop_and_of_two_optimizers(self):
        def state(*optimizers):
            steps = []
            for i, (name, size, updates) in enumerate(optimizers):
                start = 9000 + 100 * i
                steps += [annotation(f"Optimizer.step#{name}.step", start, 90)]
                steps += [
                    span(f"aten::{update}", start + 10 + 10 * k, 5, args={"Input Dims": [[size]]})
                    for k, update in enumerate(updates.split())
                ]
            rows = self.measured(Job(update=[]).trace(*steps))["memory_parts"]
            return sum(row["bytes"] for row in rows if row["name"] == "optimizer") / MB

        self.assertEqual(state(("RMSprop", 1, "mul_ addcmul_ addcdiv_")), 12)
        self.assertEqual(state(("RMSprop", 1, "mul_ addcmul_ lerp_ mul_ addcdiv_")), 36)
        self.assertEqual(state(("Adam", 100, "lerp_ addcmul_ addcdiv_"), ("SGD", 200, "add_")), 8)

    def test_what_is_made_from_a_weight_does_not_scale_with_the_batch(self):
        for operator, saving in (("aten::div", 33.5), ("aten::mm", 39.5)):

            class Normalizing(Job):
                def forward(self, number, operator=operator):
                    weight = self.inside(span, operator, self.allocate, 4)
                    return [weight, *super().forward(number)]

            rows = self.measured(Normalizing().trace(), "--what-if", "batch=50%")["memory_what_if"]
            self.assertEqual(rows[0]["saving"] / MB, saving)

    def test_on_a_device_it_is_only_named_and_the_rest_is_unknown(self):
        live = {"gradients": 4, "activations": 66, "temporaries": 1, "parameters?": 12}
        self.assertEqual(self.parts(Job(older=50)), {**live, "optimizer?": 24, "unknown": 14})
        self.assertEqual(self.parts(Job(older=20)), {**live, "optimizer?": 8})

    def test_a_budget_holds_the_whole_and_says_if_it_is_an_estimate(self):
        self.write("t", Job().trace())
        self.tracefix("summary", "--max", "memory=106MB", "t", status=1)
        self.assertIn(
            "memory-estimated",
            rules_of(self.report("summary", "--max", "memory=107MB", "t", status=0)),
        )
        self.write("t", Job(older=50).trace())
        self.assertNotIn(
            "memory-estimated",
            rules_of(self.report("summary", "--max", "memory=1GB", "t", status=0)),
        )

    def test_diff_gives_the_peaks_that_a_baseline_does_and_says_if_they_are_estimates(self):
        for older, name in ((None, "estimated peak of the host's"), (50, "peak of a device's")):
            self.write("old", Job(older=older, update=("aten::add_",)).trace())
            self.write("new", Job(older=older and 90).trace())
            held = self.report("summary", "--baseline", "old", "new")["memory_changes"][0]
            rows = self.report("diff", "old", "new")["differences"]
            [row] = (each for each in rows if each["kind"] == "memory")
            self.assertEqual(
                [row["name"], row["before"], row["after"]],
                [f"{name} memory", held["before"], held["after"]],
            )

    def test_changes_are_replayed(self):
        for question, saving in (
            ("batch=50%", 33.5),
            ("batch=2x", -67),
            ("checkpoint:Layer_0", 20),
            ("checkpoint:Layer_2", 0),
            ("checkpoint:Layer", 36),
        ):
            with self.subTest(question):
                row = self.measured(Job().trace(), "--what-if", question)["memory_what_if"][0]
                self.assertEqual([row["name"], row["saving"] / MB], [question, saving])
                self.assertRegex(row["advice"], "batch|checkpoint")
        rows = self.measured(Job().trace(), "--what-if", "checkpoint:Layer,batch=50%")[
            "memory_what_if"
        ]
        self.assertEqual([rows[2]["name"], rows[2]["saving"] / MB], ["together", 47.5])

    def test_a_question_without_an_answer_fails(self):
        self.write("t", Job().trace())
        self.assertRegex(
            self.tracefix("summary", "--what-if", "checkpoint:Lair", "t", status=1).out, "Layer"
        )
        self.write("t", [span("aten::mm", 0, 5)])
        self.assertIn(
            "profile_memory", self.tracefix("summary", "--what-if", "batch=2x", "t", status=1).out
        )

    def test_the_largest_saving_leads_and_the_largest_batch_fits(self):
        rows = self.measured(Job(older=36).trace())["memory_what_if"]
        self.assertEqual([row["kind"] for row in rows], ["checkpoint", "batch", "largest_batch"])
        self.assertTrue(890 * MB < rows[2]["peak"] <= 900 * MB, rows[2])

    def test_the_first_screen_advises_a_saving_only_where_memory_may_be_short(self):
        for older, is_advised in ((36, False), (700, True), (None, True)):
            text = self.tracefix("summary", self.write("t", Job(older=older).trace())).out
            self.assertIn("peaks at", text)
            self.assertEqual("checkpoint:Layer" in text, is_advised, text)
        self.write("t", trace(allocation(2300, 2 * MB, **{"Device Type": 0, "Bytes": 2 * MB})))
        self.assertNotIn("peaks at", self.tracefix("summary", "t").out)
        self.assertIn("peaks at", self.tracefix("summary", "--tables", "memory", "t").out)

    def test_a_failed_allocation_leads_and_keeps_no_budget(self):
        job = Job(older=36)
        self.tracefix("summary", "--strict", self.write("t", job.trace()))
        args = allocation(0, 36 * MB, Bytes=990 * MB, **{"Total Reserved": 40 * MB})["args"]
        self.write("t", job.trace(instant("[OutOfMemory]", job.time - 5, args)))
        text = " ".join(self.tracefix("summary", "--strict", "t", status=1).out.split())
        self.assertRegex(
            text, "^warning out-of-memory .*GPU 0 .* 990 MB failed.* not fragmentation"
        )
        self.assertIn("out-of-memory", rules_of(self.report("check", "t")))
        self.tracefix("summary", "--max", "memory=500MB", "t", status=1)

    def test_a_change_says_so_if_it_makes_no_room_for_the_failed_allocation(self):
        job = Job(older=36)
        for size, is_doubted in ((990 * MB, True), (1000, False)):
            args = allocation(0, 36 * MB, Bytes=size)["args"]
            self.write("t", job.trace(instant("[OutOfMemory]", job.time - 5, args)))
            [file] = self.report("summary", "--what-if", "batch=50%", "t")["files"]
            advice = file["measured"]["memory_what_if"][0]["advice"]
            self.assertEqual("may not be enough" in advice, is_doubted, advice)

    def test_a_baseline_compares_the_peak_and_its_parts(self):
        self.write("old", Job(update=["aten::add_", "aten::sub_"]).trace())
        rows = self.report("summary", "--baseline", "old", self.write("t", Job().trace()))[
            "memory_changes"
        ]
        changes = {row["name"]: row["change"] for row in rows if row["before"] != row["after"]}
        self.assertEqual(changes, {"peak": "+24.0 MB", "optimizer": "+24.0 MB"})
