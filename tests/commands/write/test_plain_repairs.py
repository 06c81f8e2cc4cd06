"""What a repair without options adds or moves, so that a viewer's numbers come out right."""

import unittest

from support import FIXTURES, SANITIZED, Case, content_of, events_named, findings_of, load, rules_of
from support.captures import SESSION, field, gpu, host, plane
from support.traces import (
    annotation,
    flow,
    instant,
    kernel,
    launch,
    operator,
    shifted,
    span,
    trace,
)

PERFETTO = ("--for", "perfetto")
XPLANE = f"logs/{SESSION}/a.xplane.pb"
EPOCH = 1_700_000_000_000_000


def on_device(event):
    return event.get("pid") == 0


def served(count=3, start=1000):
    name = "execute_context_0(0)_generation_4(4)"
    events = []
    for i in range(count):
        ts = start + 1000 * i
        events += [annotation(name, ts, 900), operator("aten::mm", ts + 10, 99, i + 1)]
    return trace(*events, steps=[])


def busy(wait_ends):
    """A step that launches a kernel until 2,000 us, and calls the runtime for all the rest."""
    wait = span("cudaStreamSynchronize", 1010, wait_ends - 1010, "Runtime")
    step = operator("ProfilerStep#1", 1000, 500, 1)
    return trace(step, launch(1000, 1, 9), wait, kernel(1020, 980, 1, 9), steps=[])


def with_collectives(rank, lost=(), count=4):
    events = []
    for i in range(count):
        ts, number = 3610 + 40 * i, 900 + i
        events += [operator("nccl:all_reduce", ts, 30, number), launch(ts + 5, number, number)]
        events += [] if i in lost else [kernel(3810 + 20 * i, 10, number, number, "ncclKernel_A")]
    return trace(*events, rank=rank, world=2)


class PlainRepair(Case):
    def repair(self, content, *options):
        """The output, which a second repair must leave as it is."""
        output = self.repaired(self.write("t.pt.trace.json", content), *options)
        again = self.repaired(output, *options, "-o", "again.pt.trace.json")
        self.assertEqual(content_of(again), content_of(output))
        return output

    def fixes(self, output):
        return load(output)["tracefix"]["fixes"]

    def times(self, output, name):
        return [(event["ts"], event["dur"]) for event in events_named(output, name)]


class FaultsThatMeet(PlainRepair):
    """Each fix is judged on the trace as the others, and a cut, will leave it."""

    def repair_events(self, events, *options):
        return self.repair({"schemaVersion": 1, "traceEvents": events}, *options)

    def test_a_missing_tid_is_not_the_empty_one(self):
        bare = {key: value for key, value in span("b", 200, 900).items() if key != "tid"}
        self.repair_events([span("a", 0, 300, tid=""), bare, span("c", 1100, 50)], *PERFETTO)

    def test_a_recording_at_the_very_end_gets_a_length(self):
        recording = span("PyTorch Profiler (0)", 300, 0, "Trace")
        events = [recording, kernel(0, 300, 1, 2), annotation("Optimizer.step#SGD.step", 110, 50)]
        output = self.repair_events(events, "--infer-steps")
        self.assertEqual(self.times(output, "PyTorch Profiler"), [(300, 1)])

    def test_a_repeated_id_does_not_change_which_nested_call_is_the_launch(self):
        calls = [launch(110, 3, 1), launch(11, 2, 1) | {"dur": 300}, launch(1000, 1, 1)]
        self.repair_events([*calls, kernel(0, 1, 9, 1)], *PERFETTO)

    def test_nested_calls_are_found_with_another_between_them(self):
        calls = [
            launch(10, 1, 2) | {"dur": 1000},
            launch(20.5, 1, 1) | {"dur": 0},
            launch(800, 1, 2),
        ]
        self.assertIn("repeated-correlation", self.fixes(self.repair_events(calls, "--for", "hta")))

    def test_a_step_that_moves_can_be_lengthened(self):
        steps = [operator("ProfilerStep#4", 7, 300, 1), operator("ProfilerStep#5", 7.5, 300, 2)]
        events = [*steps, operator("aten::mm", 90, 0, 3), kernel(0, 309, 1, 1)]
        self.assertIn("full-steps", self.fixes(self.repair_events(events)))

    def test_a_clock_shift_may_take_the_last_fraction_away(self):
        loader = annotation("enumerate(DataLoader)#x.__next__", 1, 50)
        events = [operator("aten::mm", 0, 50, 1), loader, launch(400, 1, 1), kernel(6.5, 9, 1, 1)]
        self.assertIn("dataloader-hidden", self.fixes(self.repair_events(events)))

    def test_a_flow_can_wait_past_a_span_that_moves_away(self):
        crossing = span("r", 70, 999, "gpu_user_annotation", pid=0, tid=7)
        arrow = {"cat": "ac2g", "name": "ac2g", "id": 1, "bp": "e"}
        start = arrow | {"ph": "s", "pid": 100, "tid": 100, "ts": 80}
        end = arrow | {"ph": "f", "pid": 0, "tid": 7, "ts": 4}
        events = [kernel(4, 1000, 1, 1), crossing, launch(80, 1, 1), start, end]
        self.assertIn("kernel-before-launch", self.fixes(self.repair_events(events, *PERFETTO)))

    def test_no_flow_binds_to_an_instant_without_a_tid(self):
        mark = {"ph": "i", "name": "mark", "pid": 100, "ts": 3}
        start = {"ph": "s", "cat": "ac2g", "name": "ac2g", "id": 1, "pid": 100, "ts": 20}
        self.repair_events([mark, start, span("a", 6, 300)], *PERFETTO)

    def test_a_cut_keeps_no_work_that_it_neither_launches_nor_runs(self):
        for start in (2, 40):  # the second only until the device's clock is set right
            events = [operator("ProfilerStep#3", 40, 5, 1), launch(400, 1, 1)]
            output = self.repair_events([*events, kernel(start, 5, 1, 1)], "--steps", 3)
            self.assertEqual(self.times(output, "gemm"), [])

    def test_a_range_is_shown_if_the_step_that_it_crosses_is_cut_away(self):
        steps = [operator("ProfilerStep#2", 1, 1000, 1), operator("ProfilerStep#3", 1010, 5, 2)]
        work = [operator("aten::mm", 1011, 1, 3), annotation("Optimizer.step#SGD.step", 6, 2000)]
        output = self.repair_events([*steps, *work], "--steps", 3)
        self.assertIn("annotation-hidden", self.fixes(output))

    def test_a_cut_without_an_idle_instant_gets_one(self):
        steps = [operator("ProfilerStep#2", 0, 100, 1), operator("ProfilerStep#3", 400, 50, 2)]
        output = self.repair_events([*steps, launch(400, 2, 1) | {"dur": 50}], "--steps", 3)
        self.assertEqual(self.times(output, "ProfilerStep"), [(400, 51)])


class Steps(PlainRepair):
    def test_each_iteration_of_a_server_becomes_a_step(self):
        output = self.repair(served())
        self.assertEqual(self.times(output, "ProfilerStep#"), self.times(output, "execute_"))
        self.assertEqual(self.fixes(output), {"iterations-hidden": 3})
        self.assertTrue(all(e["args"]["inferred"] for e in events_named(output, "ProfilerStep")))
        plain = self.repair(served(), "--ignore", "iterations-hidden")
        self.assertEqual(self.times(plain, "ProfilerStep"), [])

    def test_many_added_steps_are_all_written(self):
        self.assertEqual(len(self.times(self.repair(served(2500)), "ProfilerStep#")), 2500)

    def test_an_added_step_is_rebased_with_the_other_events(self):
        output = self.repair(served(start=EPOCH + 0.5))
        self.assertIn("epoch-time", self.fixes(output))
        self.assertEqual(self.times(output, "ProfilerStep#"), self.times(output, "execute_"))

    def test_a_trace_without_operators_gets_one_step(self):
        content = trace(kernel(100, 50, 1, 1), kernel(300, 50, 2, 2), steps=[])
        output = self.repair(content)
        self.assertEqual(self.times(output, "ProfilerStep#"), [(100, 250)])
        self.assertEqual(self.fixes(output), {"no-host-events": 1})
        self.tracefix("check", "--strict", output)
        self.tracefix("check", "--require", "steps", "t.pt.trace.json", status=1)
        for options in (("--ignore", "no-host-events"), PERFETTO):
            self.assertEqual(self.times(self.repair(content, *options), "ProfilerStep"), [])

    def test_steps_are_not_guessed(self):
        self.assertEqual(self.times(self.repair(trace(without="ProfilerStep")), "ProfilerStep"), [])

    def test_a_summary_names_the_same_faults_as_a_check(self):
        for content in (served(), trace(kernel(100, 50, 1, 1), steps=[])):
            self.write("t.pt.trace.json", content)
            checked = self.report("check", "t.pt.trace.json")
            measured = self.report("check", "--max", "step=1s", "t.pt.trace.json")
            self.assertEqual(findings_of(measured), findings_of(checked))

    def test_steps_without_an_idle_instant_get_one(self):
        output = self.repair(busy(2005))
        [step] = events_named(output, "ProfilerStep")
        self.assertEqual([step["dur"], step["args"]["original dur"]], [1006, 500])

    def test_they_do_not_grow_by_more_than_a_hundredth(self):
        output = self.repair(busy(2020))
        self.assertEqual(self.times(output, "ProfilerStep"), [(1000, 500)])
        self.assertIn("full-steps", rules_of(self.report("check", output)))

    def test_nor_into_an_operator(self):
        content = busy(2005)
        content["traceEvents"].append(operator("aten::item", 1600, 500, 7))
        self.assertEqual(self.times(self.repair(content), "ProfilerStep"), [(1000, 500)])


class Clocks(PlainRepair):
    EARLY = shifted(trace(), -5000, on_device)

    def test_a_device_is_moved_unless_that_is_ignored(self):
        output = self.repair(self.EARLY)
        self.assertEqual([ts for ts, _ in self.times(output, "gemm")], [1310, 2310, 3310])
        self.assertEqual(load(output)["tracefix"]["clock_shifts"], {"host": 0, "device 0": 4910})
        plain = self.repair(self.EARLY, "--ignore", "device-clock")
        self.assertEqual(self.times(plain, "gemm")[0], (-3600, 400))

    def test_the_plugin_s_figures_are_those_after_the_move(self):
        output = self.repair(self.EARLY)
        [before], [after] = (
            self.report("summary", path)["files"] for path in ("t.pt.trace.json", output)
        )
        self.assertEqual(before["breakdown"]["Kernel"], 400)
        for key in ("breakdown", "devices"):
            self.assertEqual(before[key], after[key])


class Plugin(PlainRepair):
    def test_a_call_that_outlasts_an_operator_belongs_to_the_one_around_both(self):
        inner = operator("aten::empty", 3320, 15, 310)
        output = self.repair(trace(inner, launch(3330, 7000, 7000), kernel(3900, 5, 7000, 7000)))
        self.assertEqual(events_named(output, "gemm")[-1]["args"]["External id"], 303)

    def test_blocks_per_sm_count_as_one_at_most(self):
        self.write("t.json", trace(kernel(1800, 100, 0, 0, **{"blocks per SM": 8}), steps=[1]))
        [device] = self.report("summary", "t.json")["files"][0]["devices"]
        self.assertAlmostEqual(device["sm_efficiency"], (400 * 0.5 + 100) / 1000)

    def test_old_backward_flows_stay_only_where_the_plugin_can_follow_them(self):
        def categories(*flows, modules=(3610,)):
            root = "autograd::engine::evaluate_function: MmBackward0"
            events = [span(root, ts, 40) for ts in (3800, 3850)]
            for i, ts in enumerate(modules):
                ids = {"Python id": i + 1, "Python module id": i}
                events.append(span("nn.Module: A", ts, 40, "python_function", ids))
            for number, (start, end) in enumerate(flows):
                events += [
                    flow(phase, ts, number, cat="forward_backward", name="fwd")
                    for phase, ts in (("s", start), ("f", end))
                ]
            return {event["cat"] for event in events_named(self.repair(trace(*events)), "fwd")}

        self.assertEqual(categories((3620, 3810), (3630, 3860)), {"forward_backward"})
        self.assertEqual(categories((3620, 3810), (3630, 3820)), {"fwdbwd"})
        self.assertEqual(categories((3620, 3810), modules=(3610, 3700)), {"fwdbwd"})
        self.assertEqual(categories((3620, 3810), (3630, 3820), modules=()), {"forward_backward"})

    def job(self, *lost):
        for rank, missing in enumerate(lost):
            self.write(f"logs/w{rank}.pt.trace.json", with_collectives(rank, missing))
        report = self.report("repair", "logs")
        return [
            each["fixed"] for each in report["findings"] if each["rule"] == "collectives-differ"
        ]

    def test_a_collective_s_lost_kernel_gets_a_placeholder_that_is_no_work(self):
        self.assertEqual(self.job((), (2,)), [True])
        self.assertNotIn("collectives-differ", rules_of(self.report("scan", "repaired/logs")))
        output = self.repair(with_collectives(1, (2,)))
        [added] = events_named(output, "(kernel not recorded)")
        self.assertEqual([added["dur"], added["args"]["External id"]], [0, 902])
        self.assertNotIn(
            "not recorded", str(self.report("summary", output)["files"][0]["measured"])
        )

    def test_ranks_that_lost_different_kernels_differ(self):
        self.assertEqual(self.job((1,), (2,)), [True])

    def test_ranks_that_lost_the_same_kernel_do_not(self):
        self.assertEqual(self.job((2,), (2,)), [])

    def test_too_many_lost_kernels_stay_lost(self):
        self.assertEqual(self.job((), (1, 2)), [False])


class OtherViewers(PlainRepair):
    def test_values_of_the_wrong_type_stay_under_another_key(self):
        named = {"ph": "M", "name": "thread_name", "pid": 100, "tid": 100, "args": {"name": "t"}}
        odd = span("odd", 3700, 5, tts=None, tdur=4)
        output = self.repair(trace(odd, {**named, "ts": True}, displayTimeUnit=7), *PERFETTO)
        [event] = events_named(output, "odd")
        self.assertEqual([event["original tts"], event["tdur"], "tts" in event], [None, 4, False])
        self.assertIs(events_named(output, "thread_name")[0]["original ts"], True)
        self.assertEqual(load(output)["original displayTimeUnit"], 7)

    def test_perfetto_goes_by_the_first_key_only(self):
        for content, status in (({"meta": 1, **trace()}, 1), (trace(meta=1), 0)):
            self.tracefix("check", *PERFETTO, self.write("t.json", content), status=status)

    def test_for_hta_only_one_of_two_nested_calls_keeps_their_id(self):
        inner = {**launch(3312, 303, 5003), "name": "cuLaunchKernel", "dur": 5}
        output = self.repair(trace(inner), "--for", "hta")
        ids = [event["args"]["correlation"] for event in events_named(output, "cu")]
        self.assertEqual(ids, [5001, 5002, 5003, -1])
        self.assertEqual(events_named(output, "gemm")[-1]["args"]["correlation"], 5003)

    def test_a_capture_goes_on_after_one_inside_it_has_ended(self):
        names = ["BeginCapture", "BeginCaptureToGraph", "EndCapture", None, "EndCapture"]
        calls = [launch(3330 + 20 * i, 303, 8000 + i) for i in range(len(names))]
        calls = [
            {**c, "name": f"cudaStream{n}"} if n else c for c, n in zip(calls, names, strict=True)
        ]
        self.assertEqual(
            rules_of(self.report("check", self.write("t.pt.trace.json", trace(*calls)))), set()
        )

    def test_the_profiler_s_own_events_are_no_events(self):
        own = span("PyTorch Profiler (0)", 0, 99, "Trace", pid="Spans", tid="PyTorch Profiler")
        self.write("t.json", trace(own, instant("Record Window End", 99), steps=[]))
        self.assertEqual(rules_of(self.report("check", "t.json", status=1)), {"no-events"})

    def test_inputs_that_once_changed_on_a_second_repair(self):
        for path in (FIXTURES / "second-repair").iterdir():
            with self.subTest(path.name):
                self.repair(path.read_bytes(), "--for", path.name.split(".")[0])


class Captures(Case):
    def repair(self, content, *options):
        self.remove("repaired")
        self.write(XPLANE, content)
        self.report("repair", *options, "logs", status=0)
        return (self / "repaired" / XPLANE).read_bytes()

    def test_steps_become_roots_and_a_loop_inside_them_is_hidden(self):
        loop = ("ExecutorState::Process", 10, 20, {"iter_num": 1})
        content = plane("/host:CPU", [("train", 0, 1000, {"step_num": 0}), loop])
        self.assertIn(b"original iter_num", self.repair(content))
        self.assertEqual(self.report("check", "--strict", "repaired/logs")["files"][0]["steps"], 1)
        self.assertEqual(self.repair(content, "--ignore", "step-num-without-root"), content)

    def test_the_devices_of_joined_xplanes_are_told_apart(self):
        output = self.repair(host() + gpu(2) + host() + gpu(1) + host() + gpu(2))
        for name in ("/device:GPU:1", "/device:GPU:2", "/host:CPU [3]"):
            self.assertEqual(output.count(field(2, name)), 1)
        for logdir in ("logs", "repaired/logs"):
            devices = self.report("summary", logdir)["files"][0]["measured"]["devices"]
            self.assertEqual([device["busy"] for device in devices], [1000, 500, 1000])
        self.assertEqual(self.repair(output), output)


@unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
class Memory(Case):
    def test_many_steps_or_threads_stay_within_the_bounds(self):
        count = 250_000
        template = '{"ph":"X","cat":"cpu_op","name":"%s","pid":1,"tid":%d,"ts":%d,"dur":9}'
        for name, threads in (("ProfilerStep#{}", 1), ("aten::mm", count)):
            events = (template % (name.format(i), i % threads + 1, 10 * i) for i in range(count))
            self.write("t.json", '{"traceEvents":[' + ",\n".join(events) + "]}")
            for command, each in (("check", 32 + 256), ("repair", 40 + 256), ("summary", 96 + 512)):
                self.assertLess(self.peak_memory(command, "-j", 2, "t.json"), 2**25 + each * count)

    def test_many_distinct_call_paths_stay_within_the_bound(self):
        stacks, depth = 40_000, 25
        template = '{"ph":"X","cat":"cpu_op","name":"aten::op%d","pid":1,"tid":1,"ts":%d,"dur":%d}'
        events = (
            template % (divmod(i, 200)[level % 2], 100 * i + level, 90 - 2 * level)
            for i in range(stacks)
            for level in range(depth)
        )
        self.write("t.json", '{"traceEvents":[' + ",\n".join(events) + "]}")
        bound = 2**25 + (96 + 256) * stacks * depth
        self.assertLess(self.peak_memory("summary", "-j", 2, "t.json"), bound)
