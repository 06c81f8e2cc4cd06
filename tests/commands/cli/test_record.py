"""`record` stands in for its job. What needs a framework is in viewers/test_record.py."""

import json
import os
import signal
import subprocess
import sys
import time
import unittest

from support import ROOT, SANITIZED, Case
from support.captures import plane
from support.traces import allocation, annotation, instant, span, trace

sys.path.insert(0, str(ROOT / "src/recorder"))
import _tracefix_plan as plans
import _tracefix_steps as steps

COUNT_SIGNALS = """
import signal, sys, time
got = []
signal.signal(int(sys.argv[1]), lambda *_: got.append(1))
print("ready", flush=True)
while not got:
    time.sleep(0.01)
time.sleep(0.5)
print(len(got))
"""


class StandingIn(Case):
    def python(self, code, *arguments, **options):
        return self.tracefix("record", "--", sys.executable, "-c", code, *arguments, **options)

    def started(self, code, *arguments):
        command = [sys.executable, "-c", code, *arguments]
        process = self.start("record", "--", *command, start_new_session=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        process.first_line = process.stdout.readline()
        return process

    def test_input_output_and_status_are_the_jobs(self):
        code = "import sys; print(input(), sys.argv[1:]); sys.exit(2)"
        done = self.python(code, "--format=json", "--", given=b"in\n", status=2)
        self.assertEqual(done.out, "in ['--format=json', '--']\n")
        self.assertIn("no Python with the recorder imported torch or jax", done.err)

    def test_options_end_at_the_jobs_program(self):
        self.assertEqual(self.tracefix("record", "-q", "echo", "--stop", "-h").out, "--stop -h\n")

    def test_nothing_is_left_behind(self):
        (self / "tmp").mkdir()
        self.python("pass", env={"TMPDIR": str(self / "tmp")})
        self.assertEqual([*self.directory.rglob("*")], [self / "tmp"])

    def test_a_missing_program_has_the_shells_status(self):
        done = self.tracefix("record", "--", "./absent", status=127)
        self.assertEqual(done.err, "tracefix: cannot run ./absent: No such file or directory\n")

    def test_the_job_runs_even_if_nothing_can_be_recorded(self):
        self.write("file", "")
        done = self.tracefix(
            "record", "--out-dir", "file/x", "sh", "-c", "echo ran; exit 7", status=7
        )
        self.assertEqual(done.out, "ran\n")
        self.assertIn("the job runs without being recorded", done.err)

    def test_a_framework_that_is_not_as_expected_is_left_alone(self):
        self.write("torch/__init__.py", "answer = 42")
        code = "import importlib.util as u; u.find_spec('torch'); import torch; print(torch.answer)"
        done = self.python(code)
        self.assertEqual(done.out, "42\n")
        self.assertIn("cannot record this torch", done.err)

    def test_an_existing_sitecustomize_runs_and_the_path_is_the_jobs_own(self):
        self.write("site/sitecustomize.py", "print('customised'); own = True")
        code = "import sys, sitecustomize; print(sitecustomize.own, sys.path)"
        env = {"PYTHONPATH": str(self / "site")}
        alone = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, **env})
        self.assertIn(b"customised\nTrue", alone)
        self.assertEqual(self.python(code, env=env).data, alone)

    @unittest.skipUnless(sys.platform == "linux" and not SANITIZED, "reads /proc")
    def test_the_job_inherits_no_descriptor_mask_or_ignored_signal(self):
        command = ["sh", "-c", "ls /proc/self/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
        self.assertEqual(self.tracefix("record", *command).data, subprocess.check_output(command))

    def test_a_signal_reaches_the_job_once_however_it_is_sent(self):
        for send in (os.kill, os.killpg):
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
                with self.subTest(send=send.__name__, signal=number.name):
                    process = self.started(COUNT_SIGNALS, int(number))
                    send(process.pid, number)
                    self.assertEqual([process.communicate()[0], process.returncode], [b"1\n", 0])

    def test_the_signal_for_a_recording_does_not_end_a_job_without_a_handler(self):
        process = self.started("import time; print(flush=True); time.sleep(0.5); print('done')")
        process.send_signal(signal.SIGUSR2)
        self.assertEqual([process.communicate()[0], process.returncode], [b"done\n", 0])

    def test_it_ends_by_the_signal_that_ended_the_job(self):
        self.python("import os; os.kill(os.getpid(), 9)", status=-signal.SIGKILL)

    @unittest.skipUnless(sys.platform == "linux", "only Linux can pass it on")
    def test_sigkill_ends_the_job_too(self):
        process = self.started("import time; print(flush=True); time.sleep(30); print('alive')")
        start = time.monotonic()
        process.kill()
        self.assertEqual(process.communicate()[0], b"", time.monotonic() - start)


class OwnFrames(Case):
    def summary(self, *events):
        content = trace(span("ProfilerStep#1", 1000, 9000), span("aten::mm", 9000, 900), steps=[])
        content["traceEvents"] += events
        return json.dumps(self.report("summary", "--top=99", self.write("a.json", content)))

    def test_what_the_recorder_calls_is_no_cause_unless_it_passes_a_call_on(self):
        for function, is_cause in (("notice_module", False), ("wrapper", True)):
            names = ("a.py(1): main", f"_tracefix_torch.py(9): {function}", "b.py(2): called")
            frames = (
                span(name, 1000 + i, 7000 - 2 * i, "python_function")
                for i, name in enumerate(names)
            )
            found = self.summary(*frames)
            self.assertEqual(["called" in found, "_tracefix" in found], [is_cause, False])

    def test_its_marker_is_no_place(self):
        for name, is_place in (("tracefix record; kind light; id 7", False), ("mine; id 7", True)):
            self.assertEqual("; id 7" in self.summary(annotation(name, 1000, 5)), is_place)


class Pieces(Case):
    LABEL = "tracefix record; kind light; id 7"

    def screen(self, content):
        return " ".join(self.tracefix("summary", self.write("t", content)).out.split())

    def of_torch(self, *labels):
        marks = (annotation(label, 900 + i, 1) for i, label in enumerate(labels))
        return self.screen(trace(annotation("ProfilerStep#9", 1000, 9000), *marks, steps=[]))

    def of_jax(self, steps):
        events = [("step", 10 + 99 * n, 99, {"step_num": n, "_r": 1}) for n in range(steps)]
        return self.screen(plane("/host:CPU", [(self.LABEL, 0, 1, {}), *events]))

    def test_a_piece_of_a_step_is_not_diagnosed(self):
        for screen in (self.of_torch(self.LABEL), self.of_jax(1)):
            self.assertRegex(screen, "No whole step was recorded.* --steps")
            self.assertNotRegex(screen, r"step takes|prof\.step|with_stack|tracer_level|at best")

    def test_whole_steps_and_those_of_other_recorders_are(self):
        whole = self.of_torch(self.LABEL, "tracefix record; kind light; whole 1")
        for screen in (whole, self.of_torch(), self.of_jax(2)):
            self.assertIn("step takes", screen)


class Memory(Case):
    def half(self, kind, *events):
        label = annotation(f"tracefix record; kind {kind}; id 7", 900, 1)
        return json.dumps(trace(label, *events))

    def write_both(self, light, detailed):
        for kind, content in (("light", light), ("detailed", detailed)):
            self.write(f"logs/{kind}/host_1.7.pt.trace.json", content)

    def test_a_failure_without_figures_warns_and_passes_no_budget(self):
        failure = instant("[OutOfMemory]", 1500, {"Total Allocated": 0})
        for events, status in (([failure], 1), ([], 0)):
            self.write_both(self.half("light", *events), self.half("detailed", allocation(1500, 9)))
            self.tracefix("summary", "--strict", "logs", status=status)
            self.tracefix("summary", "--max", "memory=1GB", "logs", status=status)
            said = self.tracefix("check", "logs").out
            self.assertEqual("an allocation that this trace does not have" in said, bool(status))

    def test_a_budget_takes_times_from_the_light_recording_and_memory_from_the_other(self):
        slow = annotation("ProfilerStep#9", 9000, 10**6), span("aten::mm", 9001, 900_000)
        self.write_both(self.half("light"), self.half("detailed", allocation(1500, 9), *slow))
        self.tracefix("check", "--max", "step=10ms", "--max", "memory=1GB", "logs")
        self.tracefix("check", "--max", "step=10ms", "logs/detailed", status=1)
        self.assertEqual(len(self.report("check", "logs")["files"]), 2)

    def test_a_detailed_recording_that_is_cut_short_gives_no_peak(self):
        detailed = self.half("detailed", allocation(1500, 9), allocation(2500, 10**10))
        self.write_both(self.half("light"), detailed[:-50])
        said = self.tracefix("summary", "--max", "memory=1GB", "logs", status=1).out
        self.assertIn("it is damaged (truncated)", " ".join(said.split()))


class Planning(unittest.TestCase):
    def test_a_job_is_warm_once_its_steps_stop_getting_faster(self):
        self.assertTrue(plans.has_warmed_up([90, 12, 10, 11, 10, 10, 30, 10, 11, 10]))
        self.assertFalse(plans.has_warmed_up([181] * 4))
        self.assertFalse(plans.has_warmed_up([181] * 4 + [32] * 6))

    def test_the_steps_that_are_offered_to_a_short_job_fit_it(self):
        for count in range(4, 40):
            plan = plans.plan_of_range(plans.range_for_short_job(count))
            self.assertGreater(plan.first, 0)
            self.assertLessEqual(plan.first_detailed + plan.detailed, count)

    def test_none_are_offered_to_a_job_that_none_would_fit(self):
        self.assertEqual({plans.range_for_short_job(count) for count in range(4)}, {None})

    def test_the_steps_that_are_offered_for_a_failure_have_it_in_the_detailed_recording(self):
        self.assertEqual({plans.range_for_details_of(step) for step in range(3)}, {None})
        for step in range(3, 40):
            plan = plans.plan_of_range(plans.range_for_details_of(step))
            self.assertGreater(plan.first, 0)
            self.assertEqual(plan.first_detailed + plan.detailed - 1, step)

    def leaders(self, calls, ranks=None):
        """For calls of things that are named by a letter, those that mark a step."""
        leader, marks = steps.Leader(), ""
        for key in calls:
            if key == leader.key or leader.is_taken_by(key, (ranks or {}).get(key, 1), False):
                leader.count_call()
                marks += key
        return marks

    def test_one_of_two_optimizers_leads(self):
        ranks = dict.fromkeys("gd", steps.OPTIMIZER)
        self.assertEqual(self.leaders("gd" * 5, ranks), "g" * 5)

    def test_the_optimizer_of_the_outer_loop_leads_unless_it_is_rare(self):
        ranks = dict.fromkeys("gd", steps.OPTIMIZER)
        self.assertEqual(self.leaders("dddddg" * 9, ranks), "d" * 10 + "g" * 8)
        self.assertEqual(self.leaders("gddddd" * 9, ranks)[-7:], "g" * 7)
        self.assertNotIn("g", self.leaders(("d" * 20 + "g") * 9, ranks))

    def test_an_optimizer_takes_over_for_good(self):
        self.assertEqual(self.leaders("mmo" + "m" * 50 + "o", {"o": steps.OPTIMIZER}), "mmoo")

    def test_a_decoder_takes_over_from_its_encoder(self):
        self.assertEqual(self.leaders("edddddd" * 2), "e" + "d" * 9)

    def test_bursts_of_two_models_settle_on_one(self):
        self.assertEqual(len(set(self.leaders(("a" * 9 + "b" * 9) * 9)[-50:])), 1)

    def test_what_has_more_outputs_leads_unless_it_runs_once(self):
        self.assertEqual(self.leaders("pipupupu", {"i": 9, "u": 5}), "pppuu")
