"""`tracefix record` on real jobs, which must go just as they do without it.

Importing PyTorch takes longer than any job, so the jobs that need the same options share one run.
"""

import functools
import json
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

from support import ENVIRONMENT, ROOT, TRACEFIX, Case, events_named, rules_of
from support.viewers import OFFLINE, TensorBoard, eventually, program

JOB = ROOT / "tests/support/recorded_jobs.py"

KINDS = (
    *("jax", "import torch", "pool 8", "import torch._dynamo", "workers", "lightning"),
    *("compiled", "compiled_step", "compiled_function", "plain exception 9"),
    *("evaluation nothing optimizer", "evaluation training optimizer"),
    *("import transformers.trainer, transformers.models.gpt2.modeling_gpt2", "trainer", "generate"),
)
# With --steps 2-9, step 4 is in the light recording and step 12 in the detailed one.
EVENTS = (
    *("import torch", "thread", "own_stacks", "import torch._dynamo"),
    *(f"plain {each} 4" for each in ("exception", "SIGINT", "SIGTERM", "profiler", "handler")),
    *("plain fork 4", "plain cprofile 0", "plain cprofile 12", "plain setprofile 12"),
    *("plain memory 12", "plain memory 4", "plain memory 1", "plain caught_on_device 4"),
)


def environment():
    return {
        **OFFLINE,
        "PYTHONPYCACHEPREFIX": str(Path(program("torch", "python")).parents[1] / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONSAFEPATH": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
    }


@functools.cache
def run(jobs, *before):
    directory = Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(shutil.rmtree, directory)
    done = subprocess.run(
        [*before, program("torch", "python"), JOB, *jobs],
        cwd=directory,
        env={**ENVIRONMENT, **environment()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = {job: SimpleNamespace(**each) for job, each in json.loads(done.stdout).items()}
    return SimpleNamespace(directory=directory, said=done.stderr, jobs=results)


def alone(job):
    """What needs PyTorch without its compiler has to come first."""
    return run((*dict.fromkeys(KINDS[:3] + EVENTS + KINDS), "history")).jobs[job]


class Recording(Case):
    def same_as_alone(self, job, status=0):
        """Puts the traces of this job into logs, and returns what tracefix said of all jobs."""
        jobs, options = (KINDS, ()) if job in KINDS else (EVENTS, ("--steps", "2-9"))
        session = run(jobs, TRACEFIX, "record", "--out-dir", "logs", *options, "--")
        self.session, self.job = session, session.jobs[job]
        self.assertEqual([self.job.status, alone(job).status], [status] * 2, self.job.err)
        self.assertEqual(self.job.out, alone(job).out)
        for path in session.directory.glob(f"logs/**/*_{self.job.pid}.*"):
            self.write(str(path.relative_to(session.directory)), path.read_bytes())
        return session.said

    def steps(self, kind):
        """Their numbers, for each trace."""
        paths = (self / "logs" / kind / name for name in self.files(f"logs/{kind}"))
        markers = (events_named(path, "ProfilerStep#") for path in paths)
        return [sorted(int(each["name"].split("#")[1]) for each in found) for found in markers]

    def assert_only_jobs_saved(self):
        pids = {str(job.pid) for job in self.session.jobs.values()}
        for path in self.session.directory.glob("logs/*/*.json.gz"):
            self.assertIn(path.name.split(".")[-6].rpartition("_")[2], pids)

    def assert_finds_the_fault(self, said, traces=1):
        self.assertEqual(len(self.files("logs/light")), traces, said)
        self.assertEqual(self.files("logs/light"), self.files("logs/detailed"), said)
        self.assertIn("dawdle", said)
        report = self.report("summary", "--top=999", "logs")
        causes = report["files"][-1]["measured"]["causes"]
        self.assertIn("dawdle", " ".join(each["description"] for each in causes[:2]))
        self.assertNotRegex(json.dumps(report), "_tracefix_|tracefix record;")
        return report


class Jobs(Recording):
    def check(self, job, what):
        said = self.same_as_alone(job)
        self.assertRegex(said, rf"recording steps \d+-\d+; each {what}")
        return self.assert_finds_the_fault(said)

    def test_a_loop_with_spawned_workers_which_do_not_record_themselves(self):
        self.check("workers", "ends with SGD")
        self.assertNotRegex(self.job.err, "USDT|ERROR|Warning")
        [light], [detailed] = self.steps("light"), self.steps("detailed")
        self.assertGreater(light[0], 10)
        self.assertEqual(light, [*range(light[0], light[0] + 10)])
        self.assertEqual(detailed[0], light[-1] + 2)
        self.assert_only_jobs_saved()
        board = TensorBoard(self, "logs")
        runs = {"runs": ["detailed", "light"], "loading": False}
        eventually(lambda: board.get("plugin/pytorch_profiler/runs") == runs)

    def test_trainer(self):
        self.check("trainer", "ends with AdamW")

    def test_lightning(self):
        self.check("lightning", "ends with Adam")

    def test_generate(self):
        report = self.check("generate", "begins with a call of GPT2LMHeadModel")
        self.assertIn("GPT2Block", str(report["files"][0]["measured"]["modules"]))
        self.assertNotIn("eval_frame.py", json.dumps(report))

    def test_a_compiled_model_gets_no_more_graphs(self):
        self.check("compiled", "ends with SGD")

    def test_nor_does_a_compiled_optimizer(self):
        self.check("compiled_step", "ends with Adam")

    def test_a_compiled_function(self):
        self.check("compiled_function", "begins with a call of a compiled function")

    def test_jax_takes_the_update_and_not_what_has_more_outputs(self):
        self.check("jax", "begins with a call of update")
        for path in self.session.directory.glob("logs/*/events.out.tfevents.*"):
            shutil.copy(path, self / "logs" / path.parent.name)
        self.tracefix("scan", "--strict", "logs")

    def test_an_optimizer_that_never_steps_leaves_the_steps_to_the_model(self):
        self.check("evaluation nothing optimizer", "begins with a call of Sequential")

    def test_an_evaluation_before_it_steps_leaves_no_trace(self):
        report = self.check("evaluation training optimizer", "ends with SGD")
        self.assertIn("Optimizer.step#SGD", json.dumps(report))

    def test_a_pool_whose_threads_each_take_too_few_steps_is_told_so(self):
        said = self.same_as_alone("pool 8")
        self.assertEqual(said.count("a recording follows one thread"), 1)
        self.assertIn("shared among 8 threads", said)

    def test_a_job_that_ends_too_soon_is_told_which_steps_fit(self):
        said = self.same_as_alone("plain exception 9", status=1)
        self.assertRegex(said, r"after 9 steps, too soon .* --steps 4-5")
        self.assertEqual(self.files(), [])


class Options(Recording):
    def record(self, *arguments, status=0):
        arguments = ["record", "--out-dir", "logs", "--report", "report.json", *arguments]
        return self.tracefix(*arguments, status=status, env=environment(), start_new_session=True)

    def stopped(self, *command, options=()):
        """In a script whose next stage must not run."""
        script = ("sh", "-c", '"$@"; echo next stage', "sh")
        recorded = self.record("--stop", *options, "--", *script, *command)
        self.assertNotIn("next stage", recorded.out)
        self.assertNotIn("Traceback", recorded.err)
        return recorded

    def test_accelerate_launch_with_chosen_steps_is_stopped(self):
        launcher = (program("torch", "accelerate"), "launch", "--cpu")
        recorded = self.stopped(*launcher, JOB, "accelerate", options=("--steps", "3-6"))
        self.assertEqual(
            self.steps("light") + self.steps("detailed"), [[3, 4, 5, 6], [8, 9, 10, 11]]
        )
        self.assertEqual(recorded.out.splitlines(), [alone("history").out.splitlines()[11]])
        self.assert_finds_the_fault(recorded.err)
        self.assertIn("dawdle", (self / "report.json").read_text())

    def test_ranks_take_the_same_steps_and_are_stopped(self):
        # torchrun itself would listen on every interface.
        torchrun = (program("torch", "python"), ROOT / "tests/support/loopback_torchrun.py")
        recorded = self.stopped(*torchrun, "--nproc-per-node=2", JOB, "ranks")
        self.assertIn(recorded.out.strip(), alone("history").out.splitlines()[:-2])
        self.assert_finds_the_fault(recorded.err, traces=2)
        first, second = self.steps("light")
        self.assertEqual(first, second)

    def test_stop_waits_for_training_after_an_evaluation_but_not_where_none_can_come(self):
        options = ("--stop", "--steps", "1-2")
        training = self.stopped(
            program("torch", "python"), JOB, "evaluation training", options=options
        )
        self.assertRegex(training.err, "(?s)--stop waits.*each ends with SGD")
        self.assertEqual(training.out.splitlines()[1].split()[0], "5")
        code = "import torch\nm = torch.nn.Linear(1, 1)\nwhile True: m(torch.ones(1))"
        serving = self.stopped(program("torch", "python"), "-c", code, options=options)
        self.assertNotIn("waits", serving.err)

    def test_stop_waits_for_no_optimizer_in_jax(self):
        code = "import jax\ntrain = jax.jit(lambda x: x + 1)\nwhile True: train(1)"
        job = (program("torch", "python"), "-c", code)
        self.assertNotIn("waits", self.stopped(*job, options=("--steps", "1-2")).err)

    def test_a_job_that_jits_anew_in_each_step_is_not_told_that_it_is_too_short(self):
        code = "import jax\nkept = [jax.jit(lambda x: x) for _ in range(9)]\nfor f in kept: f(1)"
        said = self.record("--", program("torch", "python"), "-c", code).err
        self.assertIn("makes them anew in each", " ".join(said.split()))
        self.assertNotIn("too soon", said)

    def test_a_job_that_ends_within_the_first_recorded_step_leaves_no_trace(self):
        code = "import jax\nf = jax.jit(lambda x: x + 1)\nfor _ in range(6): f(1)"
        job = (program("torch", "python"), "-c", code)
        said = self.record("--steps", "5-6", "--", *job).err
        self.assertRegex(said, "too soon to record a whole step; --steps 2-2 would fit")
        self.assertFalse(list((self / "logs").rglob("*")))
        self.assertIn("The step takes", self.record("--steps", "4-6", "--", *job).err)

    def test_jax_running_out_of_memory_is_a_finding(self):
        code = "import jax\nf = jax.jit(lambda x: x + 1)\nfor _ in range(6): f(1)\n"
        code += "jax.numpy.ones(1 << 50).block_until_ready()"
        self.record("--steps", "3-9", "--", program("torch", "python"), "-c", code, status=1)
        self.assertIn("out-of-memory", rules_of(self.report("check", "logs")))

    def test_a_signal_starts_a_recording_and_without_stop_a_script_goes_on(self):
        script = ("sh", "-c", 'TRACEFIX_PID=$PPID "$@"; echo next stage', "sh")
        job = (program("torch", "python"), JOB, "plain request 22")
        self.assertIn("next stage", self.record("--on-signal", *script, *job).out)
        self.assertEqual(self.steps("light")[0][0], 24)


class Events(Recording):
    def check(self, event, status):
        said = self.same_as_alone(f"plain {event} 4", status)
        self.assertEqual(self.steps("light"), [[2, 3]])
        self.assertIn("the traces are in logs", said)
        return said

    def test_an_exception(self):
        self.check("exception", 1)
        self.assertIn("ValueError: the job's own fault", self.job.err)

    def test_ctrl_c(self):
        self.check("SIGINT", -signal.SIGINT)
        self.assertEqual(self.job.err.count("KeyboardInterrupt"), 1)

    def test_sigterm(self):
        self.check("SIGTERM", -signal.SIGTERM)

    def test_the_job_sees_no_handler_for_sigterm_and_its_own_runs(self):
        self.assert_finds_the_fault(self.same_as_alone("plain handler 4"))
        self.assertRegex(self.job.out, "SIG_DFL.*SIG_DFL.*\ngraceful")

    def test_a_child_that_is_terminated_at_once_dies_and_saves_nothing(self):
        self.same_as_alone("plain fork 4")
        self.assertEqual(self.job.out.split()[:5], ["-15"] * 5)
        self.assertEqual(self.steps("light"), [[*range(2, 10)]])
        self.assert_only_jobs_saved()

    def test_a_profiler_of_the_jobs_own(self):
        self.assertIn("a profiler of its own", self.check("profiler", 0))

    def test_a_profiler_of_the_jobs_own_still_sees_modules(self):
        self.same_as_alone("own_stacks")
        own = self.session.directory / "own.json"
        self.assertEqual(len(events_named(own, "nn.Module: Linear")), 2)

    def test_cprofile_counts_every_call_and_shapes_are_still_recorded(self):
        self.assertIn("no stacks are recorded", self.same_as_alone("plain cprofile 0"))
        self.assertIn("[48]", self.job.out)
        self.assertEqual(self.steps("detailed"), [[*range(11, 19)]])

    def test_a_profile_function_that_comes_during_the_recording_outlasts_it(self):
        for job in ("plain cprofile 12", "plain setprofile 12"):
            self.assertIn("the recording with stacks is dropped", self.same_as_alone(job))
            self.assertIn("36", self.job.out.splitlines()[-1])
            self.assertEqual(self.steps("detailed"), [])

    def test_a_failed_allocation_is_in_the_summary(self):
        said = self.same_as_alone("plain memory 12", status=1)
        self.assertRegex(said, r"(?s)ran\s+out\s+of\s+memory.*aten::empty.*:\s+happen")
        self.assertEqual(self.steps("detailed"), [[11]])
        self.assertNotIn("unfinished", said)

    def rules(self):
        return rules_of(self.report("check", "--ignore-fixable", "logs"))

    def test_a_failed_allocation_in_the_light_recording_is_a_finding(self):
        said = self.same_as_alone("plain memory 4", status=1)
        self.assertIn(
            "ran out of memory in step 4, and no trace has its allocations; run `record` again",
            said,
        )
        self.assertIn("out-of-memory", self.rules())
        self.assertEqual(self.report("summary", "logs")["files"][0]["measured"]["memory"], [])

    def test_so_is_one_that_the_job_caught_if_the_allocator_counts_it(self):
        self.same_as_alone("plain caught_on_device 4")
        self.assertIn("out-of-memory", self.rules())
        self.tracefix("summary", "--max", "memory=1GB", "logs", status=1)

    def test_another_exception_is_none(self):
        self.same_as_alone("plain exception 4", status=1)
        self.assertNotIn("out-of-memory", self.rules())

    def test_a_failed_allocation_before_any_recording_is_told(self):
        said = self.same_as_alone("plain memory 1", status=1)
        self.assertRegex(said, "ran out of memory in step 1,.* too early for `record`")

    def test_a_thread_that_ends_during_the_recording(self):
        self.same_as_alone("thread")
        self.assertEqual(self.steps("light"), [[2, 3, 4, 5, 6]])
