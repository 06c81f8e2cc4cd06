"""A repair mends what its own changes bring to light, so that a second has nothing to do."""

from support import Case, content_of, events_named, findings_of, load, rules_of
from support.traces import annotation, flow, kernel, launch, operator, span, trace

PERFETTO = ("--for", "perfetto")
LATER = "after the other changes, "


def call(name, ts, dur, correlation):
    return span(name, ts, dur, "Runtime", {"correlation": correlation})


def arrow(start, end):
    return [flow("s", start, 1), flow("f", end, 1, pid=0, tid=7)]


def early_in_step_2():
    """In step 1 a wait shows that the clock is not early, and in step 2 a launch that it is."""
    return [
        operator("ProfilerStep#1", 0, 1000, 1),
        launch(10, 1, 1),
        kernel(20, 100, 1, 1),
        call("cudaDeviceSynchronize", 30, 100, 2),
        operator("ProfilerStep#2", 1000, 1000, 2),
        launch(1500, 2, 3),
        kernel(1200, 100, 2, 3),
    ]


class Settled(Case):
    def follow_ups(self, events, *options):
        """The rules whose fixes follow from the others. A second repair must change nothing."""
        path = self.write("t.pt.trace.json", {"schemaVersion": 1, "traceEvents": events})
        self.output = self / "out.pt.trace.json"
        options = (*options, "--force")
        findings = findings_of(self.report("repair", path, *options, "-o", self.output))
        again = self / "again.pt.trace.json"
        self.report("repair", self.output, *options, "-o", again)
        self.assertEqual(content_of(again), content_of(self.output))
        later = [finding for finding in findings if finding["message"].startswith(LATER)]
        for finding in later:
            self.assertTrue(finding["fixed"])
            self.assertIn(finding["rule"], load(self.output)["tracefix"]["fixes"])
        return [finding["rule"] for finding in later]

    def starts(self, name):
        return [event["ts"] for event in events_named(self.output, name)]


class Cuts(Settled):
    def test_a_sound_cut_needs_none(self):
        for target in ("tensorboard", "perfetto", "hta"):
            options = ("--for", target, "--steps", 2)
            self.assertEqual(self.follow_ups(trace()["traceEvents"], *options), [])

    def test_the_clock_is_judged_on_the_steps_that_are_kept(self):
        self.assertEqual(self.follow_ups(early_in_step_2(), *PERFETTO), [])
        found = self.follow_ups(early_in_step_2(), *PERFETTO, "--steps", 2)
        self.assertEqual((found, self.starts("gemm")), (["device-clock"], [1500]))
        record = load(self.output)["tracefix"]
        self.assertEqual(record["clock_shifts"], {"host": 0, "device 0": 300})
        self.assertNotIn("earlier", record)

    def test_a_dry_run_tells_of_it(self):
        path = self.write("t.pt.trace.json", {"traceEvents": early_in_step_2()})
        self.assertIn(
            "device-clock", rules_of(self.report("repair", "--dry-run", "--steps", 2, path))
        )

    def test_an_ignored_rule_has_none(self):
        options = (*PERFETTO, "--steps", 2, "--ignore", "device-clock")
        self.assertEqual(self.follow_ups(early_in_step_2(), *options), [])
        self.assertEqual(self.starts("gemm"), [1200])

    def test_a_flow_loses_the_span_that_it_bound_to(self):
        events = [operator("ProfilerStep#2", 1000, 1000, 2), launch(1010, 2, 2), *arrow(1010, 1050)]
        events += [launch(10, 1, 1), kernel(20, 10, 1, 1)]
        self.assertEqual(self.follow_ups(events, *PERFETTO, "--steps", 2), ["broken-flow"])

    def test_an_empty_step_becomes_the_last(self):
        events = trace(operator("ProfilerStep#2", 2000, 1000, 9), steps=(1, 3))["traceEvents"]
        self.assertIn("empty-last-step", self.follow_ups(events, "--steps", "1-2"))
        self.assertEqual(self.follow_ups(events, "--steps", "1-3"), [])

    def test_an_allocation_belongs_to_the_step_in_which_it_starts(self):
        args = {"Bytes": 8, "Device Type": 0}
        events = trace(
            span("[memory]", 1500, 1000, args=args), span("[memory]", 2500, 9, args=args)
        )
        self.assertEqual(self.follow_ups(events["traceEvents"], "--steps", 2), [])
        self.assertEqual(self.starts("[memory]"), [2500])

    def test_an_annotation_that_moves_off_its_stream_stays_with_its_kernel(self):
        events = [operator("ProfilerStep#1", 0, 100, 1), launch(10, 1, 1), kernel(500, 300, 1, 1)]
        events += [span("region", 490, 50, "gpu_user_annotation", pid=0, tid=7)]
        self.assertEqual(self.follow_ups(events, *PERFETTO, "--steps", 1), [])
        self.assertEqual(self.starts("region"), [490])

    def test_the_output_is_still_redacted(self):
        events = [*early_in_step_2(), span("/home/maria/train.py(1): f", 1100, 9)]
        found = self.follow_ups(events, *PERFETTO, "--steps", 2, "--redact")
        self.assertEqual(found, ["device-clock"])
        self.assertNotIn(b"maria", content_of(self.output))


class Drops(Settled):
    def test_a_category_that_a_fix_writes_is_not_dropped(self):
        events = [annotation("ProfilerStep#1", 0, 100), operator("aten::mm", 10, 9, 1)]
        path = self.write("t.pt.trace.json", {"traceEvents": [*events, launch(11, 1, 1)]})
        output = self.repaired(path, "--drop", "cpu_op")
        self.assertEqual(len(events_named(output, "ProfilerStep")), 1)

    def test_the_profiler_s_own_span_is_not_worth_writing(self):
        events = [span("PyTorch Profiler (0)", 0, 100, "Trace"), launch(10, 1, 1)]
        path = self.write("t.pt.trace.json", {"traceEvents": events})
        self.assertIn("no-events", rules_of(self.report("repair", "--drop", "Runtime", path)))
        self.assertEqual(self.files(), ["t.pt.trace.json"])


class WholeTraces(Settled):
    def test_a_clock_shift_makes_times_negative(self):
        for start, expected in ((20, ["negative-time"]), (200, [])):
            events = [call("cudaDeviceSynchronize", 10, 0, 2), kernel(start, 1, 1, 1)]
            found = self.follow_ups([*events, kernel(100, 50, 1, 2)], *PERFETTO)
            self.assertEqual(found, expected)

    def test_work_without_a_pid_stays_on_its_device_when_it_gets_one(self):
        bare = span("bare", 0, 1000, "Kernel", {"correlation": 2}, tid=7)
        del bare["pid"]
        events = [kernel(900, 5, 1, 2), bare, launch(700, 1, 2)]
        self.assertEqual((self.follow_ups(events), self.starts("bare")), ([], [0]))

    def test_a_lengthened_step_has_room_for_a_range(self):
        events = [operator("ProfilerStep#4", 0, 1000, 1), launch(0, 1, 1) | {"dur": 1000}]
        events += [annotation("Optimizer.step#SGD.step", 0.5, 1000)]
        self.assertEqual(self.follow_ups(events), ["annotation-hidden"])

    def test_a_hidden_step_leaves_its_calls_to_the_step_around_it(self):
        events = [operator("ProfilerStep#3", 8, 300, 1), operator("ProfilerStep#4", 30, 1, 2)]
        events += [operator("aten::mm", 8, 5, 3), call("cudaMemcpy", 60, 5, 2)]
        self.assertIn("full-steps", self.follow_ups([*events, kernel(4, 1000, 1, 2)]))

    def test_work_that_moves_off_its_stream_keeps_the_stream_s_device(self):
        events = [kernel(0, 300, 1, 1), kernel(3, 300, 2, 2, device=5)]
        events += [launch(0, 1, 1), launch(1100, 2, 2)]
        self.assertEqual(self.follow_ups(events, *PERFETTO), [])
        self.assertEqual(self.starts("gemm"), [0, 3])

    def test_a_flow_waits_in_a_kernel_that_moves_off_its_stream(self):
        region = span("region", 11, 1000, "gpu_user_annotation", pid=0, tid=7)
        events = [region, kernel(0, 300, 1, 1), operator("aten::mm", 200, 9, 1), *arrow(200, 1)]
        self.assertEqual(self.follow_ups(events, *PERFETTO), [])
        self.assertIn("kernel-before-launch", load(self.output)["tracefix"]["fixes"])

    def test_a_frame_shows_as_a_caller_once_another_has_moved(self):
        def frame(ts, dur, number, **more):
            args = {"Python id": number, "Python parent id": 2, **more}
            return span(f"a.py({number}): f", ts, dur, "python_function", args)

        events = [frame(0, 5, 3, **{"Python module id": 0}), operator("ProfilerStep#3", 1, 9, 1)]
        events += [frame(2, 50, 2), frame(20, 1000, 1)]
        self.assertEqual(self.follow_ups(events), ["unclosed-call"])

    def test_an_added_step_may_be_too_short_for_hta(self):
        for length, expected in ((0.1, ["sub-microsecond"]), (9, [])):
            found = self.follow_ups([kernel(60.7, length, 1, 1)], "--for", "hta", "--infer-steps")
            self.assertEqual(found, expected)

    def test_no_kernel_stands_in_for_a_collective_whose_id_another_has(self):
        for number, added in ((2, []), (3, [1])):
            events = [operator("nccl:all_reduce", 1, 30, number), launch(5, number, 1)]
            events += [operator("nccl:all_reduce", 300, 9, 2), kernel(400, 9, 2, 3)]
            self.assertEqual(self.follow_ups(events, "--rank", 1), [])
            self.assertEqual(self.starts("(kernel not recorded)"), added)
