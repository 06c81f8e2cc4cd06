"""The loop of a recording that starts with its process: from ranges, graphs or kernels."""

from support import Case, needs_sqlite
from support.nsight import GEMM, Export, training

LAYER = ["norm", GEMM, GEMM, "softmax", GEMM, "add"]
PASS = ["gather", *LAYER * 16, "norm", GEMM]


@needs_sqlite
class LoopCase(Case):
    def setUp(self):
        super().setUp()
        self.start_again()

    def start_again(self):
        self.export = Export()
        self.job = self.export.process()

    def measured(self, *options):
        self.write("t", self.export.content())
        return self.report("summary", *options, "t")["files"][0]["measured"]

    def steps(self):
        count = self.measured()["step_count"]
        self.start_again()
        return count

    def repeat(self, name, times, *kernels):
        for number in range(times):
            with self.job.range(name.format(number)):
                self.job.launch(*kernels, f"differs_{number}")

    def advice(self):
        measured = self.measured()
        return " ".join(row["advice"] or "" for row in measured["what_if"] + measured["causes"])


class Ranges(LoopCase):
    def test_start_up_is_no_part_of_the_steps(self):
        training(self.export)
        measured = self.measured()
        self.assertEqual([row["Total"] for row in measured["each_step"]][1:], [322] * 3)
        self.assertLess(measured["window"], 1500)
        self.assertNotIn("build model", self.advice())

    def test_names_that_differ_in_their_numbers_are_one_range(self):
        self.repeat("[Executor] _forward_step {0}: {0} ctx reqs", 3, GEMM)
        self.assertEqual(self.steps(), 3)

    def test_layers_and_warm_ups_are_no_steps(self):
        for name in ("model.layers.{}", "warmup_step {}", "transformer block forward"):
            self.repeat(name, 6, GEMM)
            self.assertEqual(self.steps(), 1, name)

    def test_a_step_beats_the_epoch_around_it_and_the_passes_inside(self):
        for epoch in range(4):
            with self.job.range(f"epoch {epoch}"):
                for _ in range(2):
                    with self.job.range("train_step"):
                        self.repeat("forward", 3, GEMM)
                        self.repeat("optimizer step", 1)
        self.assertEqual(self.steps(), 8)

    def test_a_pass_starts_a_step_that_holds_the_unmarked_rest(self):
        for _ in range(3):
            self.repeat("forward", 1, GEMM)
            self.job.launch("backward", "update")
        self.assertEqual(self.measured()["devices"][0]["busy"], 1200)
        self.assertEqual(self.steps(), 3)

    def test_any_other_name_counts_only_if_the_program_marks_all_of_each_turn(self):
        for is_marked, expected in ((True, 5), (False, 1)):
            for number in range(5):
                with self.job.range("detect"):
                    self.job.launch(f"find_{number}")
                with self.job.range("track" if is_marked else "warm"):
                    self.job.launch(f"follow_{number}")
            self.assertEqual(self.steps(), expected)

    def test_what_is_over_before_the_work_begins_is_no_loop(self):
        self.repeat("load step {}", 4)
        self.job.launch("solve", time=10_000)
        self.assertEqual(self.steps(), 1)

    def test_the_loop_is_the_same_if_its_kernels_were_lost(self):
        self.repeat("warm-up", 5, GEMM)
        self.repeat("forward", 3, GEMM)
        del self.export.tables["CUPTI_ACTIVITY_KIND_KERNEL"][10:]
        self.assertEqual(self.steps(), 3)

    def test_a_name_outside_the_loop_is_measured_in_the_whole_recording(self):
        training(self.export)
        self.assertEqual(self.measured("--in", "build model")["devices"][0]["busy"], 100)


class Kernels(LoopCase):
    def test_the_period_is_that_of_a_pass_and_not_of_a_layer(self):
        self.job.launch(*["fill"] * 20, *PASS * 3)
        self.assertEqual([row["Total"] for row in self.measured()["each_step"]][1:], [9900] * 2)

    def test_the_layers_of_one_pass_are_no_steps(self):
        self.job.launch(*PASS)
        self.assertEqual(self.steps(), 1)

    def test_a_small_model_shows_its_steps_by_waiting(self):
        self.job.launch("fill")
        for _ in range(4):
            self.job.launch(*LAYER)
            self.job.synchronize()
        self.assertEqual(self.steps(), 4)

    def test_turns_whose_layers_have_other_numbers_are_no_steps(self):
        for name, expected in (("blocks.{}", 1), ("blocks.0", 6)):
            for number in range(6):
                with self.job.range(name.format(number)):
                    self.job.launch(*LAYER)
                    self.job.synchronize()
            self.assertEqual(self.steps(), expected)


class Graphs(LoopCase):
    def test_each_replay_is_a_step_and_advice_says_how_to_see_inside(self):
        for number in range(5):
            self.job.replay()
            self.job.launch(f"sample_{number}", time=5)
        self.assertIn("--cuda-graph-trace=node", self.advice())
        self.assertEqual(self.steps(), 5)

    def test_the_pieces_of_one_model_are_one_step(self):
        for passes in (1, 3):
            for graph in list(range(8)) * passes:
                self.job.replay(graph)
                self.job.launch("attention")
            self.assertEqual(self.steps(), passes)


class WorkLeftOut(LoopCase):
    def benchmark(self, warm_ups):
        self.start_again()
        self.repeat("warm-up {}", warm_ups, GEMM, "backward", "update")
        with self.job.range("benchmark"):
            self.repeat("forward", 10, GEMM)
        return self.write("t", self.export.content())

    def test_the_opening_says_when_the_steps_leave_out_much(self):
        screen = " ".join(self.tracefix("summary", self.benchmark(5)).out.split())
        self.assertIn("leave out 50% of the kernels' time, which comes before them", screen)
        self.assertNotIn("leave out", self.tracefix("summary", "--in", "benchmark", "t").out)
        self.assertNotIn("leave out", self.tracefix("summary", self.benchmark(1)).out)

    def test_no_gate_passes_on_such_steps(self):
        self.write("sound", self.report("summary", self.benchmark(1)))
        self.tracefix("check", "--max", "step=1s", "t")
        self.tracefix("summary", "--baseline", "sound", "t")
        self.tracefix("summary", "--baseline", self.write("b", (self / "t").read_bytes()), "t")
        self.write("partial", self.report("summary", self.benchmark(5)))
        for refused in (
            ("check", "--max", "step=1s", "t"),
            ("summary", "--baseline", "sound", "t"),
            ("summary", "--baseline", "partial", "b"),
        ):
            self.assertIn(
                "much of the work", " ".join(self.tracefix(*refused, status=1).out.split())
            )
        self.tracefix("summary", "--max", "step=1s", "--in", "benchmark", "t")
        self.tracefix("check", "--max", "step=1s", "--ignore=inferred-steps", "t")


class Domains(LoopCase):
    def test_a_range_in_a_domain_is_a_librarys_and_not_to_be_made_cheaper(self):
        for domain, kind in ((0, 59), (1, 59), (0, 60), (1, 60)):
            self.start_again()
            for _ in range(4):
                with self.job.range("step"):
                    with self.job.range("execute", domainId=domain, eventType=kind):
                        self.job.now += 5000
                    self.job.launch(GEMM, time=2000)
                    self.job.synchronize()
            self.assertEqual("make execute cheaper" in self.advice(), domain == 0)
            self.assertNotIn("wrap suspects", self.advice())


class WithoutLoop(LoopCase):
    def test_host_time_may_be_start_up_only_if_the_recording_has_that(self):
        for call, is_blamed in (("cuInit", False), ("cudaEventQuery_v3020", True)):
            self.start_again()
            with self.job.range("main"):
                self.job.call(call)
                self.job.now += 50_000
                self.job.launch(GEMM)
            self.assertEqual("make main cheaper" in self.advice(), is_blamed)
            self.assertEqual("--capture-range" in self.advice(), not is_blamed)


class OtherThreads(LoopCase):
    def busy_in(self, name):
        return self.measured("--in", name)["devices"][0]["busy"]

    def test_a_range_has_what_autograd_launches_meanwhile(self):
        self.job.launch(GEMM)
        with self.job.range("grads"), self.job.on_thread(501, "pt_autograd_0"):
            with self.job.range("cuBLAS"):
                self.job.launch(GEMM)
            self.job.launch(GEMM)
        self.assertEqual(self.busy_in("grads"), 200)

    def test_but_not_what_a_thread_with_ranges_of_its_own_does(self):
        with self.job.range("serve"):
            self.job.launch(GEMM, GEMM)
            with self.job.on_thread(501, "worker"), self.job.range("other request"):
                self.job.launch(GEMM)
        regions = {row["name"]: row["device"] for row in self.measured()["regions"]}
        self.assertEqual(regions, {"serve": 200, "other request": 100})
