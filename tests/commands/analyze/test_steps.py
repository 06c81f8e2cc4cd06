"""Start-up is set apart, and occasional work is named, counted and costed."""

from support import Case
from support.jobs import frame, op, recording, region, run, silence, sync
from support.traces import LOADER

WORKERS = LOADER.replace("Single", "Multi").replace("Process", "Processing")
FORWARD = [op("aten::linear", 600), op("aten::relu", 200), op("aten::mse_loss", 200)]
MODEL = [*FORWARD, op("autograd::engine::evaluate_function: MmBackward0", 1000)]
SAVE = frame("torch/serialization.py(9): save", 9000)


def with_extra(extras, steps=6, usual=MODEL):
    """A job of 2 ms a step, with more things in some steps."""
    return recording(lambda step: [*usual, *extras.get(step, [])], steps=steps)


class Steps(Case):
    def roles(self, content):
        letters = {"steady": ".", "start-up": "S", "occasional": "o"}
        return "".join(letters[row["role"]] for row in self.measured(content)["each_step"])

    def occasional(self, content):
        rows = self.measured(content)["occasional"]
        return [[row["kind"], row["count"], row["time"]] for row in rows]


class Spread(Steps):
    def opening(self, *lengths):
        self.write("t", recording(lambda n: [run("gemm", 1000 * lengths[n]), sync()], len(lengths)))
        return " ".join(self.tracefix("summary", "t").out.split())

    def test_short_and_long_steps_are_not_told_by_their_mean_alone(self):
        screen = self.opening(6, 6, 150, 6, 7, 160, 6, 6)
        self.assertIn("on average", screen)
        self.assertIn(
            "differ widely: 6 take 6.02 ms to 7.02 ms, and 2 take 150 ms to 160 ms", screen
        )

    def test_steps_of_all_lengths_get_their_range(self):
        self.assertIn(
            "widely: 6 take 100 ms to 400 ms.", self.opening(300, 100, 400, 140, 190, 260)
        )

    def test_nothing_is_said_where_most_steps_are_near_the_mean(self):
        for lengths in ((10, 12, 9, 11, 10), (10, 10, 10, 22, 10, 10, 10, 10), (10, 17)):
            self.assertNotIn("differ", self.opening(*lengths))


class OneOutlier(Steps):
    def losses(self, *times):
        job = recording(lambda n: [op("aten::mm", 20_000), silence(times[n])], len(times))
        return [row["loss"] for row in self.measured(job)["what_if"] if row["advice"]]

    def test_a_loss_that_one_step_makes_large_does_not_lead(self):
        self.assertNotIn("did not record", str(self.losses(600, 600, 9000, 600)))
        self.assertIn("did not record", str(self.losses(2600, 2600, 3000, 2600)))

    def test_a_loss_that_is_large_anyway_names_the_step(self):
        self.assertIn("most of it in step 2", str(self.losses(2000, 2000, 14_000, 2000)))
        self.assertNotIn("in step", str(self.losses(4000, 4000, 8000, 4000)))


class Trends(Steps):
    def trends(self, job, steps=8):
        remarks = self.measured(recording(job, steps=steps))["remarks"]
        return [row["description"] for row in remarks if row["kind"] == "trend"]

    def of_lengths(self, *lengths):
        return self.trends(lambda n: [op("aten::mm", 1000 * lengths[n])], len(lengths))

    def test_growth_is_told_once_in_the_opening_with_its_operators(self):
        def job(step):
            return [op("aten::mm", 1000)] * (4 + step)

        told = (
            "The steps grow steadily, from 4.00 ms to 11.0 ms over 8 steps, "
            "and from 4 to 11 operators."
        )
        self.assertEqual(self.trends(job), [told])
        screen = " ".join(self.tracefix("summary", "t").out.split())
        self.assertIn(f"A step takes 7.50 ms on average. {told}", screen)
        self.assertEqual(screen.count("steadily"), 1)

    def test_as_many_operators_are_not_mentioned(self):
        self.assertEqual(
            self.of_lengths(11, 10, 9, 8, 7, 6, 5, 4),
            ["The steps shrink steadily, from 11.0 ms to 4.00 ms over 8 steps."],
        )

    def test_an_uneven_rise_is_steady_only_if_the_work_grows_with_it(self):
        lengths = (72, 65, 67, 66, 159, 130, 139, 186, 187, 223)
        told = (
            "The later steps are slower, from 72.0 ms to 223 ms over 10 steps; "
            "a busier machine or larger inputs can do that."
        )
        self.assertEqual(self.of_lengths(*lengths), [told])
        [told] = self.trends(lambda n: [op("aten::mm", 1000)] * lengths[n], len(lengths))
        self.assertIn("grow steadily", told)

    def test_a_long_recording_is_sampled_to_its_end(self):
        [told] = self.of_lengths(*range(100, 300))
        self.assertIn("from 100 ms to 299 ms over 200 steps", told)

    def test_noise_a_cold_start_one_slow_step_and_a_drift_are_none(self):
        for lengths in (
            (4, 7, 5, 9, 4.5, 8, 6, 10),
            (14, 7, 6, 4.4, 4.3, 4.2, 4.1, 4),
            (4, 4.1, 4.2, 4.3, 4.4, 4.5, 4.6, 20),
            (4, 4.1, 4.2, 4.3, 4.4, 4.5, 4.6, 4.7),
            (4, 6, 8, 10),
        ):
            self.assertEqual(self.of_lengths(*lengths), [], lengths)


class StartUp(Steps):
    def test_unexplained_time_is_not_said_to_lie_in_a_step_that_is_left_out(self):
        def described(slow_step):
            usual = [op("aten::mm", 1000), region(None, 1000), op("aten::mm", 1000)]
            extra = [region(None, 20_000), op("aten::mm", 10)]
            causes = self.measured(with_extra({slow_step: extra}, usual=usual))["causes"]
            return " ".join(row["description"] for row in causes if not row["once"])

        self.assertRegex(described(0), "unexplained(?!.*step 0)")
        self.assertIn("in step 3", described(3))

    def test_leading_slow_steps_are_left_out_of_the_step_and_of_nothing_else(self):
        content = with_extra({0: [region("build", 10_000)], 1: [region("warm", 2000)]})
        measured = self.measured(content)
        self.assertEqual(self.roles(content), "SS....")
        figures = [measured[key] for key in ("step", "start_up", "window", "step_count")]
        self.assertEqual(figures, [2000, 16_000, 24_000, 6])
        self.assertEqual(measured["breakdown"]["Total"], 4000)
        self.tracefix("check", "--max", "step=3ms", "t", status=1)

    def test_a_first_step_that_is_a_little_slower_is_steady(self):
        self.assertEqual(self.roles(with_extra({0: [silence(800)]})), "......")

    def test_what_comes_again_is_no_start_up(self):
        flush = [region("flush", 9000)]
        self.assertEqual(self.roles(with_extra({0: flush, 3: flush})), "o..o..")
        self.assertEqual(self.roles(with_extra({0: flush, 3: [SAVE]})), "S..o..")

    def test_a_checkpoint_in_the_first_step_is_occasional(self):
        self.assertEqual(self.roles(with_extra({0: [SAVE]})), "o.....")

    def test_a_first_step_with_more_work_for_the_device_is_steady(self):
        content = recording(lambda step: [run("k", 1000 if step else 5000), sync()])
        self.assertEqual(self.roles(content), "....")

    def test_a_second_step_that_was_cut_short_makes_no_start_up_of_the_first(self):
        cut_short = recording(lambda step: FORWARD[:1] if step else MODEL, steps=2)
        self.assertEqual(self.roles(cut_short), "..")
        self.assertEqual(self.roles(with_extra({0: [silence(9000)]}, steps=2)), "S.")

    def test_a_single_step_loses_only_its_first_calls(self):
        def figures(first):
            job = [run("k", 5, host=first), *[run("k", 5, host=995)] * 2]
            measured = self.measured(recording(job, steps=1))
            return [measured["start_up"], measured["window"] - measured["step"]]

        self.assertEqual([figures(8995), figures(2995)], [[9000, 9000], [0, 0]])

    def test_several_ranks_leave_out_the_mean_of_their_first_calls(self):
        for rank, first in enumerate((8995, 995)):
            content = recording([run("k", 5, host=first), *[run("k", 5, host=995)] * 2], steps=1)
            content["distributedInfo"] = {"rank": rank, "world_size": 2}
            self.write(f"logs/rank{rank}.json", content)
        screen = " ".join(self.tracefix("summary", "logs").out.split())
        self.assertIn("leaves out 4.50 ms of start-up", screen)


class OccasionalWork(Steps):
    def test_each_kind_is_named_and_stays_in_the_mean(self):
        shutdown = frame("torch/utils/data/dataloader.py(9): _shutdown_workers", 500)
        for kind, things in (
            ("checkpoint", [SAVE]),
            ("compile", [op("entire_frame_compile", 9000)]),
            ("gc", [frame("<built-in function collect>", 9000)]),
            ("validation", FORWARD * 9),
            ("validation", [region("evaluate", 9000)]),
            ("workers", [shutdown, region(WORKERS, 8500)]),
            ("epoch", [region(WORKERS, 100), region(WORKERS, 8900)]),
            ("epoch", [region(WORKERS, 2000), silence(6000), region(WORKERS, 1000)]),
            ("stall", [region(WORKERS, 100), silence(8800), region(WORKERS, 100)]),
            ("batch", [region(LOADER, 9000)]),
            ("wait", [region("gloo:barrier", 9000)]),
            ("named", [region("upload", 9000)]),
            ("stall", [silence(9000)]),
        ):
            with self.subTest(kind):
                content = with_extra({3: things})
                self.assertEqual(self.occasional(content), [[kind, 1, 9000]])
                measured = self.measured(content)
                [first, *_] = (row for row in measured["what_if"] if row["advice"])
                self.assertEqual([measured["step"], first["step"]], [3500, 2000])

    def test_it_says_how_often(self):
        def said(*steps):
            content = with_extra({step: [SAVE] for step in steps}, steps=10)
            return self.measured(content)["occasional"][0]["description"]

        self.assertEqual(said(4), "saving a checkpoint takes 9.00 ms once, in step 4")
        self.assertIn("every 3 steps", said(2, 5, 8))
        self.assertIn("in 3 of 10 steps", said(2, 5, 9))

    def test_usual_work_that_takes_longer_is_steady(self):
        longer = [op(thing.name, 4 * thing.own) for thing in MODEL]
        self.assertEqual(self.roles(recording(lambda n: longer if n == 2 else MODEL)), "....")

    def test_more_batches_with_their_backward_passes_are_no_validation(self):
        self.assertEqual(self.occasional(with_extra({3: MODEL * 4})), [])

    def test_workers_that_fall_behind_in_turn_are_steady(self):
        def job(step):
            return [region(WORKERS, 9000 if step % 4 == 0 else 10), *MODEL]

        self.assertEqual(self.roles(recording(job, steps=8)), "........")

    def test_a_usual_operator_that_is_slow_once_is_no_extra_work(self):
        def job(delay):
            return recording(lambda n: [*MODEL, op("aten::mul", delay if n == 3 else 10)], steps=6)

        [row] = self.measured(job(5010))["occasional"]
        self.assertEqual(row["description"], "aten::mul stalls for 5.00 ms once, in step 3")
        self.assertEqual(self.occasional(job(1010)), [])

    def test_a_function_of_every_step_that_is_slow_once_has_stalled(self):
        usual, slow = frame("train.py(3): parse", 10), frame("train.py(3): parse", 5010)
        job = recording(lambda n: [*MODEL, slow if n == 3 else usual], steps=6)
        [row] = self.measured(job)["occasional"]
        self.assertEqual(
            row["description"], "a stall in train.py(3): parse takes 5.00 ms once, in step 3"
        )
        self.assertNotIn("less often", row["advice"])
        [row] = self.measured(with_extra({3: [slow]}))["occasional"]
        self.assertIn("running train.py(3): parse", row["description"])

    def test_a_step_that_is_faster_than_the_mean_is_no_start_up(self):
        def job(step):
            wait = region(WORKERS, 20_000 if step % 3 == 2 else 10)
            return [silence(0 if step else 2500), wait, *MODEL]

        self.assertEqual(self.measured(recording(job, steps=8))["start_up"], 0)

    def test_the_update_after_accumulated_gradients_is_steady(self):
        update = [region("Optimizer.step#SGD.step", 3000)]
        self.assertEqual(self.occasional(with_extra({2: update, 5: update})), [])

    def test_one_ranks_stall_is_told_once_for_the_job(self):
        for rank in (0, 1):

            def job(step, rank=rank):
                delay = 9000 if step == 3 else 0
                own, wait = (delay, 0) if rank else (0, delay)
                return [*MODEL, silence(own), region("gloo:all_reduce", 100 + wait)]

            header = {"distributedInfo": {"rank": rank, "world_size": 2}}
            self.write(f"logs/w{rank}.pt.trace.json", recording(job, steps=6) | header)
        [job] = self.report("summary", "logs")["runs"]
        [row] = (row for row in job["what_if"] if row["kind"] in ("occasional", "balance"))
        self.assertRegex(row["loss"], "^on rank 1, .* once, in step 3")
        self.assertEqual([row["step"], row["saving"]], [2100, 1500])
