"""JAX: where its steps are noticed, and its profiler.

A step begins with each call of the jitted function that returns the most arrays like those that it
was given, as an update does the parameters; and among equals, of the one with the most outputs.
"""

from __future__ import annotations

import functools
import operator
import os
import shutil
import socket
import tempfile
import threading
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from _tracefix_plan import LONGEST_WARM_UP, Plan
from _tracefix_recorder import recorder

# TensorBoard sees a run only where there is an event file. This one has its version, and no more.
EVENT_FILE_NAME = "events.out.tfevents.0.tracefix.profile-empty"
EVENT_FILE = bytes.fromhex(
    "1800000000000000 a37f4b22 090000000000000000 1a0d627261696e2e4576656e743a32 eedf28a3"
)

# One more of an XSpace's warnings, which are its field 3. formats/xplane/xprof.c knows the text.
OUT_OF_MEMORY = b"\x1a\x0d[OutOfMemory]"

MOST_OUTPUTS = 30_000  # so that every rank is below an optimizer's

Function = Callable[..., Any]


class JaxProfiler:
    def __init__(self, jax: Any, with_stacks: bool) -> None:
        self.profiler = jax.profiler
        self.options = jax.profiler.ProfileOptions()
        self.options.python_tracer_level = int(with_stacks)
        self.step: Any = None
        self.whole_steps = 0
        self.is_running = self.ran_out_of_memory = False
        self.staging = ""

    def start(self, label: str) -> None:
        self.staging = tempfile.mkdtemp(prefix=".", dir=recorder.directory)
        self.profiler.start_trace(self.staging, profiler_options=self.options)
        self.is_running = True
        self.mark(label)

    def mark(self, label: str) -> None:
        with self.profiler.TraceAnnotation(label):
            pass

    def mark_out_of_memory(self) -> None:
        self.ran_out_of_memory = True

    def begin_step(self, number: int) -> None:
        self.step = self.profiler.StepTraceAnnotation("step", step_num=number)
        self.step.__enter__()

    def end_step(self) -> None:
        self.step.__exit__(None, None, None)
        self.step = None
        self.whole_steps += 1

    def stop(self) -> None:
        # A step that is still open is left out of the trace, which is right unless it is the first.
        if self.step and not self.whole_steps:
            self.end_step()
        if self.is_running:
            self.is_running = False
            self.profiler.stop_trace()

    def discard(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def save(self, directory: Path, stamp: int) -> Path:
        """JAX names the session by the time at which it ends, which differs between the two."""
        session = time.strftime("%Y_%m_%d_%H_%M_%S", time.localtime(stamp / 1000))
        name = f"{socket.gethostname()}_{os.getpid()}.xplane.pb"
        path = directory / "plugins/profile" / session / name
        try:
            [written] = Path(self.staging).rglob("*.xplane.pb")
            if self.ran_out_of_memory:
                with open(written, "ab") as xspace:
                    xspace.write(OUT_OF_MEMORY)
            path.parent.mkdir(parents=True, exist_ok=True)
            written.replace(path)
            (directory / EVENT_FILE_NAME).write_bytes(EVENT_FILE)
        finally:
            self.discard()
        return path


class Calls(threading.local):
    is_in_function = False


class Jax:
    notices_optimizers = False

    def __init__(self, jax: Any) -> None:
        self.jax = jax
        self.version = f"JAX {jax.__version__}"
        self.tracer = jax.core.Tracer
        self.calls = Calls()
        self.last_output: Any = None

    def profiler(self, is_detailed: bool, with_stacks: bool) -> JaxProfiler:
        return JaxProfiler(self.jax, with_stacks)

    def is_one_of_several_ranks(self) -> bool:
        return bool(self.jax.distributed.is_initialized())

    def agree(self, key: str, proposal: Plan | None, step: int) -> Plan | None:
        """The processes share no store, so each takes the same steps by itself."""
        first = (step // LONGEST_WARM_UP + 1) * LONGEST_WARM_UP
        return Plan(first, light=5, detailed=3) if first - step > 1 else None

    def block_until_ready(self) -> None:
        """Dispatch is asynchronous, so a loop that never waits would show steps that take no time.

        Waiting just before the next call still lets the host's work overlap with the device's.
        """
        output, self.last_output = self.last_output, None
        try:
            if output is not None and not output.is_deleted():
                output.block_until_ready()
        except Exception:
            pass  # The job gets the error of its computation where it asks for the result.

    def notice(self, jitted: Jitted) -> None:
        name = getattr(jitted, "__name__", "a jitted function")
        recorder.on_call(self, id(jitted), jitted._rank, f"each begins with a call of {name}")

    def arrays_in(self, result: Any) -> list[Any]:
        leaves = self.jax.tree_util.tree_leaves(result)
        return [each for each in leaves if not isinstance(each, self.tracer)]

    def rank_of(self, given: Any, result: Any) -> int:
        shapes = {shape_of(each) for each in self.arrays_in(given)} - {()}
        outputs = self.arrays_in(result)
        carried = sum(shape_of(each) in shapes for each in outputs)
        return min(carried, MOST_OUTPUTS) * (MOST_OUTPUTS + 1) + min(len(outputs), MOST_OUTPUTS)

    def call(self, jitted: Jitted, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not jitted._rank:
            # Its rank is known only from its result, so its first call is noticed late.
            result = jitted._function(*arguments, **options)
            jitted._rank = self.rank_of((arguments, options), result)
            if jitted._rank:
                self.notice(jitted)
            return result
        key = (threading.get_ident(), id(jitted))
        if key == recorder.leader.key:
            self.block_until_ready()
        self.notice(jitted)
        result = jitted._function(*arguments, **options)
        if key == recorder.leader.key and recorder.needs_true_times:
            # Holding the smallest keeps next to no memory from being freed.
            self.last_output = min(self.arrays_in(result), key=size_of, default=None)
        return result


def shape_of(array: Any) -> tuple[int, ...]:
    shape = getattr(array, "shape", ())
    return shape if isinstance(shape, tuple) else ()


def size_of(array: Any) -> int:
    return int(getattr(array, "size", 0))


class Jitted:
    """Stands for what jax.jit() returns, in all but its type."""

    def __init__(self, framework: Jax, function: Any) -> None:
        functools.update_wrapper(self, function)
        self.__wrapped__ = getattr(function, "__wrapped__", function)
        self._framework, self._function, self._rank = framework, function, 0
        # isinstance() with jax.stages.Wrapped does not ask __getattr__ for these.
        for name in ("lower", "trace"):
            if hasattr(function, name):
                setattr(self, name, getattr(function, name))

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        calls = self._framework.calls
        if calls.is_in_function or recorder.is_off:
            return self._function(*arguments, **options)
        calls.is_in_function = True
        try:
            return self._framework.call(self, arguments, options)
        finally:
            calls.is_in_function = False

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __repr__(self) -> str:
        return repr(self._function)

    def __reduce__(self) -> tuple[Function, tuple[list[Any], int]]:
        """What is pickled must load where there is no recorder."""
        return operator.getitem, ([self._function], 0)


def attach(jax: Any) -> None:
    framework = Jax(jax)
    start_trace = jax.profiler.start_trace

    @functools.wraps(start_trace)
    def start_own_trace(*arguments: Any, **options: Any) -> Any:
        recorder.before_other_profiler()
        return start_trace(*arguments, **options)

    # jax.profiler.trace() calls the second.
    jax.profiler.start_trace = jax._src.profiler.start_trace = start_own_trace

    def watching(transform: Function) -> Function:
        @functools.wraps(transform)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            if not arguments and "fun" not in options:
                transform(**options)  # It raises where this use as a decorator is not supported.
                return functools.partial(wrapper, **options)
            return Jitted(framework, transform(*arguments, **options))

        return wrapper

    jax.jit, jax.pmap = watching(jax.jit), watching(jax.pmap)
