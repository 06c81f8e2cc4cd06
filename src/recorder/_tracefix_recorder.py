"""Starts and stops a framework's profiler at the ends of steps, and keeps out of the job's way.

A profiler has to stop on the thread that started it, and two must not overlap; either mistake ends
the process. Whatever else goes wrong here is caught, told to the program, and ends the recording.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import platform
import re
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Protocol

import _tracefix_plan as plans
from _tracefix_imports import HERE, tell
from _tracefix_sigterm import HiddenHandler, is_on_main_thread
from _tracefix_stacks import Tracer, job_profiles_python
from _tracefix_steps import OPTIMIZER, Leader
from _tracefix_stop import end_wrappers, script_may_train, stop_job

SECONDS_BETWEEN_POLLS = 0.25
SECONDS_TO_WAIT_FOR_STEP = 60
MINUTES_TO_WAIT_FOR_TRAINING = 5
# As the allocators of PyTorch, XLA, cuBLAS and cuDNN put it. Most raise a plain RuntimeError.
NO_MEMORY = r"(?i)out of memory|(can't|cannot) allocate memory|RESOURCE_EXHAUSTED|ALLOC_FAILED"


class Profiler(Protocol):
    """One recording."""

    whole_steps: int

    def start(self, label: str) -> None:
        """Begins to record, and leaves an event with this name in the trace."""

    def mark(self, label: str) -> None:
        """Leaves an event with this name in the trace."""

    def mark_out_of_memory(self) -> None:
        """Has the trace say that an allocation failed, which only a detailed one sees itself."""

    def begin_step(self, number: int) -> None: ...

    def end_step(self) -> None: ...

    def stop(self) -> None:
        """It may be called at any point, and again."""

    def discard(self) -> None:
        """Takes the place of save() for a recording that is not wanted."""

    def save(self, directory: Path, stamp: int) -> Path:
        """Writes the trace. Until it is whole, it has a name that no viewer loads."""


class Framework(Protocol):
    version: str
    notices_optimizers: bool

    def profiler(self, is_detailed: bool, with_stacks: bool) -> Profiler: ...

    def is_one_of_several_ranks(self) -> bool: ...

    def agree(self, key: str, proposal: plans.Plan | None, step: int) -> plans.Plan | None:
        """The plan that any rank has proposed first under this key, if one has."""


def has_crashed() -> bool:
    return isinstance(getattr(sys, "last_value", None), Exception)


def has_crashed_for_memory() -> bool:
    """Trainers wrap the error in one of their own, so the whole chain counts."""
    error, seen = getattr(sys, "last_value", None), set()
    while isinstance(error, BaseException) and id(error) not in seen:
        texts = (each for each in error.args if isinstance(each, str))
        if isinstance(error, MemoryError) or any(re.search(NO_MEMORY, each) for each in texts):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def cpus_of_process() -> int:
    """How many CPUs it may use, if the ranks on this machine share them evenly."""
    everyone = os.cpu_count() or 0
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else everyone
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    sharers = max(int(ranks), 1) if ranks.isdecimal() else 1
    return min(allowed, max(everyone // sharers, 1))


class ThreadEnd:
    """Kept in a thread's local storage, it is destroyed on that thread as the thread ends."""

    def __del__(self) -> None:
        recorder.at_end_of_thread()


class Recorder:
    def __init__(self) -> None:
        self.directory = Path(os.environ["TRACEFIX_RECORD_DIR"])
        self.stops_job = "TRACEFIX_RECORD_STOP" in os.environ
        self.chosen_steps = os.environ.get("TRACEFIX_RECORD_STEPS")
        self.is_automatic = "TRACEFIX_RECORD_ON_SIGNAL" not in os.environ
        self.is_off = False
        self.leader = Leader()
        self.what = ""  # marks a step, in words
        self.step = 0
        self.step_start = 0.0
        self.times: deque[float] = deque(maxlen=2 * plans.GROUP)  # of steps without a profiler
        self.is_wanted = False  # a recording is, and it has no plan yet
        self.requests = 0  # the signals that have been answered
        self.next_poll = 0.0
        self.plan: plans.Plan | None = None
        self.stamp = 0
        self.profiler: Profiler | None = None
        self.kind = ""  # of the recording that is running: "light" or "detailed"
        self.steps_begun = 0  # in that recording
        self.has_saved = False
        self.thread = 0
        self.local = threading.local()
        self.lock = threading.Lock()
        self.is_busy = False
        self.was_terminated = False
        self.has_stopped = threading.Event()
        self.must_yield = False
        self.sigterm = HiddenHandler(self.on_sigterm)
        self.with_stacks = False
        self.tracer: Tracer | None = None
        self.callers: set[int] = set()  # the threads on which the leader has been called
        # Calls of a model are the steps of a job with an optimizer only if that never steps. Until
        # that is clear, what is to be told of them is held back.
        self.expects_optimizer = False
        self.held: list[tuple[str, str]] = []
        self.end_of_patience = 0.0  # when to stop waiting for training, or 0

    def announce(self, verb: str, text: str) -> None:
        if self.expects_optimizer and self.leader.rank < OPTIMIZER:
            self.held.append((verb, text))
        else:
            tell(verb, text)

    def release_held(self) -> None:
        self.expects_optimizer = False
        while self.held:
            tell(*self.held.pop(0))

    def discard_held(self) -> None:
        for verb, text in self.held:
            if verb == "saved":
                (self.directory / text).unlink(missing_ok=True)
                self.has_saved = False
        self.held.clear()

    @property
    def needs_true_times(self) -> bool:
        """Whether a framework that runs ahead of its device should wait for it at each step."""
        return self.is_wanted or bool(self.plan and self.step + plans.GROUP >= self.plan.first - 1)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        self.is_busy = True
        try:
            yield
        except Exception as error:
            self.is_off = True
            tell("problem", f"the recorder failed ({error!r}); the job runs on without it")
            with contextlib.suppress(Exception):
                self.stop_profiler()
            self.profiler = None
            self.end_plan()
        finally:
            self.is_busy = False
            if self.was_terminated:
                self.terminate()

    def on_call(self, framework: Framework, key: Hashable, rank: int, what: str) -> None:
        """Something that may mark steps was called. An optimizer ends one; all else begins one."""
        if self.leader.key and key == self.leader.key[1]:
            self.callers.add(threading.get_ident())
        # While one thread starts or stops the profiler, the calls of others do not count.
        if self.is_off or not self.lock.acquire(blocking=False):
            return
        try:
            if not self.profiler or threading.get_ident() == self.thread:
                self.count_call(framework, key, rank, what)
        finally:
            self.lock.release()

    def count_call(self, framework: Framework, key: Hashable, rank: int, what: str) -> None:
        caller = (threading.get_ident(), key)
        if caller != self.leader.key:
            starts_training = self.leader.rank < OPTIMIZER <= rank
            former = self.leader.key
            if not self.leader.is_taken_by(caller, rank, self.profiler is not None):
                return
            self.what = what
            if not former or former[1] != key:
                self.callers = {caller[0]}
            with self.guarded():
                self.follow_new_leader(not former or starts_training or not self.has_saved)
        self.step = self.leader.count_call() + (rank >= OPTIMIZER)
        now = time.perf_counter()
        if self.step_start and not self.profiler:
            self.times.append(now - self.step_start)
        self.step_start = now
        if not self.is_off and (self.is_wanted or self.plan or now >= self.next_poll):
            has_finished = False
            with self.guarded():
                has_finished = self.advance(framework, now)
            if has_finished:
                self.after_plan(framework, now)
            elif 0 < self.end_of_patience < now and not self.plan:
                self.conclude()

    def after_plan(self, framework: Framework, now: float) -> None:
        """Steps without an optimizer may be an evaluation that comes before the training."""
        may_train = self.expects_optimizer or (self.stops_job and script_may_train())
        if self.leader.rank >= OPTIMIZER or not (may_train and framework.notices_optimizers):
            self.conclude()
            return
        self.end_of_patience = now + 60 * MINUTES_TO_WAIT_FOR_TRAINING
        if self.stops_job:
            limit = f"{MINUTES_TO_WAIT_FOR_TRAINING} minutes"
            tell("progress", f"no optimizer has stepped yet; --stop waits up to {limit} for one")

    def conclude(self) -> None:
        self.end_of_patience = 0
        self.release_held()
        if self.stops_job:
            self.is_off = True
            stop_job()

    def follow_new_leader(self, starts_again: bool) -> None:
        was_waiting = self.is_wanted or self.plan is not None
        if self.leader.rank >= OPTIMIZER:
            # What was being recorded were parts of a step, or what came before the training.
            self.steps_begun, self.end_of_patience = 0, 0
            self.discard_held()
        self.close()
        self.end_plan()
        self.times.clear()
        self.step_start = 0
        if starts_again and self.chosen_steps:
            self.adopt(plans.plan_of_range(self.chosen_steps))
        else:
            self.is_wanted = was_waiting or (starts_again and self.is_automatic)

    def adopt(self, plan: plans.Plan) -> None:
        self.plan, self.is_wanted, self.stamp = plan, False, 0
        tell("planned")

    def end_plan(self) -> None:
        if self.plan:
            tell("finished")
        self.plan, self.is_wanted = None, False
        self.sigterm.remove()
        self.has_stopped.set()

    def look_for_request(self, now: float) -> None:
        """The program adds a byte to this file for each signal that it gets."""
        self.next_poll = now + SECONDS_BETWEEN_POLLS
        with contextlib.suppress(OSError):
            requests = os.stat(os.path.join(HERE, "requests")).st_size
            self.is_wanted |= requests > self.requests
            self.requests = requests

    def seek_plan(self, framework: Framework) -> None:
        has_ranks = framework.is_one_of_several_ranks()
        plan = None
        if self.times and (
            self.step >= plans.LONGEST_WARM_UP or plans.has_warmed_up([*self.times])
        ):
            notice = plans.NOTICE_FOR_RANKS if has_ranks else 1
            plan = plans.plan_from(self.step + notice, plans.median(self.times))
        if has_ranks:
            plan = framework.agree(f"{self.leader.rank}/{self.requests}", plan, self.step)
        if plan:
            self.adopt(plan)

    def advance(self, framework: Framework, now: float) -> bool:
        """Does what is due as `self.step` begins. Returns whether that finished the plan."""
        if self.must_yield:
            self.step_aside()
            return False
        if not self.plan and now >= self.next_poll:
            self.look_for_request(now)
        if self.is_wanted:
            self.seek_plan(framework)
        if not self.plan or self.step < self.plan.first - 1:
            return False
        if not self.stamp:
            self.stamp = time.time_ns() // 1_000_000
            self.plan = self.plan._replace(first=max(self.plan.first, self.step))
            self.open(framework, "light")
        if self.profiler and self.steps_begun:
            self.profiler.end_step()
        if self.step == self.plan.first + self.plan.light:
            self.close()
        elif self.step == self.plan.first_detailed:
            self.open(framework, "detailed")
        elif self.step == self.plan.first_detailed + self.plan.detailed:
            self.close()
            self.end_plan()
            self.times.clear()
            self.step_start = 0
            return True
        if self.profiler and self.step >= self.plan.first:
            if not self.steps_begun:
                self.profiler.start(self.label(framework))
                self.tracer = Tracer() if self.with_stacks else None
            self.profiler.begin_step(self.step)
            self.steps_begun += 1
        return False

    def label(self, framework: Framework) -> str:
        """What a summary needs to know of this recording; see model/recording.h."""
        unprofiled = [*self.times][-plans.GROUP :] if self.kind == "light" else []
        return (
            f"tracefix record; kind {self.kind}; id {self.stamp}; "
            f"unprofiled {' '.join(str(int(seconds * 1e9)) for seconds in unprofiled)}; "
            f"cpus {cpus_of_process()}; "
            f"versions {framework.version}, Python {platform.python_version()}"
        )

    def open(self, framework: Framework, kind: str) -> None:
        assert self.plan
        if kind == "light":
            last = self.plan.first + self.plan.light - 1
            text = f"recording steps {self.plan.first}-{last}; {self.what}"
            if len(self.callers) > 1:
                text += f", on one of {len(self.callers)} threads that call it"
            self.announce("progress", text)
        self.with_stacks = kind == "detailed" and not job_profiles_python()
        if kind == "detailed" and not self.with_stacks:
            self.announce("problem", "the job profiles Python itself, so no stacks are recorded")
        self.thread, self.kind, self.steps_begun = threading.get_ident(), kind, 0
        self.has_stopped.clear()
        if not is_on_main_thread():
            self.local.end = getattr(self.local, "end", None) or ThreadEnd()
        self.sigterm.install()
        self.profiler = framework.profiler(kind == "detailed", self.with_stacks)

    def stop_profiler(self) -> None:
        tracer, self.tracer = self.tracer, None
        if self.profiler and tracer:
            tracer.end(self.profiler.stop)
        elif self.profiler:
            self.profiler.stop()

    def close(self) -> None:
        """If Ctrl-C interrupts this, it is called again at exit.

        A mere piece of a step is kept only if it shows a crash, or is all that the job did. A
        summary takes a lone step for such a piece unless it is marked as whole.
        """
        if not self.profiler:
            return
        if self.profiler.whole_steps == 1:
            self.profiler.mark(f"tracefix record; kind {self.kind}; whole 1")
        elif not (self.profiler.whole_steps or has_crashed() or self.step == 0):
            self.steps_begun = 0
        if self.steps_begun and has_crashed_for_memory():
            self.profiler.mark_out_of_memory()
        if self.tracer and self.tracer.was_replaced():
            self.steps_begun = 0
            text = "the job began to profile Python itself, so the recording with stacks is dropped"
            self.announce("problem", text)
        self.stop_profiler()
        if self.steps_begun:
            path = self.profiler.save(self.directory / self.kind, self.stamp)
            self.announce("saved", str(path.relative_to(self.directory)))
            self.has_saved = True
        else:
            self.profiler.discard()
        self.profiler = None

    def before_other_profiler(self) -> None:
        """The job is about to start a profiler of its own."""
        if self.is_off or (self.is_busy and threading.get_ident() == self.thread):
            return
        if self.profiler and threading.get_ident() != self.thread:
            self.must_yield = True
            self.has_stopped.wait(SECONDS_TO_WAIT_FOR_STEP)
            return
        with self.guarded():
            self.step_aside()

    def step_aside(self) -> None:
        self.is_off = True
        if self.plan or not self.has_saved:
            tell("problem", "the job has a profiler of its own, so the recorder steps aside")
        self.close()
        self.end_plan()

    def end_on_this_thread(self) -> None:
        if self.profiler and threading.get_ident() == self.thread:
            with self.guarded():
                self.close()
                self.end_plan()

    def at_end_of_thread(self) -> None:
        was_recording = self.profiler and threading.get_ident() == self.thread
        self.end_on_this_thread()
        if was_recording and not self.has_saved:
            self.announce("problem", self.about_threads("its thread ended before a step"))

    def about_threads(self, ending: str) -> str:
        count = len(self.callers)
        shared = f", the steps are shared among {count} threads" if count > 1 else ""
        return (
            f"nothing was recorded: a recording follows one thread{shared}, and {ending}; "
            "give the job more work, or fewer threads"
        )

    def about_memory(self) -> str:
        steps = plans.range_for_details_of(self.step)
        remedy = (
            f"run `record` again with --steps {steps}: it takes memory in the steps after those"
            if steps
            else "that is too early for `record`. With PyTorch, run the job inside `with "
            "torch.profiler.profile(profile_memory=True, with_stack=True, on_trace_ready="
            'torch.profiler.tensorboard_trace_handler("logs")):`, and then run `tracefix logs`'
        )
        text = f"the job ran out of memory in step {self.step}, and no trace has its allocations"
        return f"{text}; {remedy}"

    def on_sigterm(self) -> None:
        self.was_terminated = True
        if not self.is_busy:
            self.terminate()

    def terminate(self) -> None:
        """Saves what there is, and then dies as the job would have."""
        self.was_terminated = False
        self.sigterm.remove()
        self.end_on_this_thread()
        self.release_held()
        os.kill(os.getpid(), signal.SIGTERM)

    def at_exit(self) -> None:
        lacks_details = bool(self.plan and self.step <= self.plan.first_detailed)
        was_waiting = self.is_wanted or self.plan is not None
        has_allocations = bool(self.profiler and self.kind == "detailed" and self.steps_begun)
        # The light recording knows nothing of a crash, so the one that does must not be its twin.
        if self.kind == "detailed" and has_crashed():
            self.stamp += 1000
        self.end_on_this_thread()
        self.release_held()
        end_wrappers()
        if not self.is_off and has_crashed_for_memory():
            if not has_allocations:
                tell("problem", self.about_memory())
            return
        if self.is_off or not was_waiting or (self.has_saved and not lacks_details):
            return
        if len(self.callers) > 1 and not self.has_saved:
            tell("problem", self.about_threads("none of them took enough"))
            return
        count = self.step + (self.leader.rank < OPTIMIZER)
        lacking = "lines and shapes" if self.has_saved else "a whole step"
        if count > 1:
            text = f"the job ended after {count} steps, too soon to record {lacking}"
            fitting = plans.range_for_short_job(self.step)
            remedy = (
                f"--steps {fitting} would fit" if fitting else "run 5 or more, with --steps 1-1"
            )
            tell("problem", f"{text}; {remedy}")
        else:
            tell(
                "problem",
                f"could not record {lacking}: no model, optimizer or jitted function was called "
                "twice. The job took one step, or makes them anew in each, which is slow in itself",
            )

    def after_fork(self) -> None:
        """The child of a launcher may be a rank. That of a process which steps is its helper."""
        self.is_off |= self.leader.key is not None
        if self.tracer:
            self.tracer.end(lambda: sys.setprofile(None))
        self.profiler, self.plan, self.tracer, self.held = None, None, None, []


recorder = Recorder()
atexit.register(recorder.at_exit)
os.register_at_fork(after_in_child=recorder.after_fork)
