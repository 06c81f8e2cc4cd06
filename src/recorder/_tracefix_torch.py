"""PyTorch: where its steps are noticed, and its profiler.

A step ends with an optimizer's step. Until one has stepped, a step begins with each outermost
call of a module or of a compiled function.

A summary leaves out all that is called from a function here whose name begins with "notice".
"""

from __future__ import annotations

import contextlib
import functools
import gc
import gzip
import os
import re
import socket
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from _tracefix_plan import Plan
from _tracefix_recorder import recorder
from _tracefix_steps import OPTIMIZER

# By this call of one module, no other is likely to be the step, and the others are left alone.
CALLS_TO_SETTLE = 30
# The instant that the profiler itself leaves for a failed allocation, under profile_memory.
OUT_OF_MEMORY = "[OutOfMemory]"
MARK_OF_FAILURE = "tracefix record; out of memory"

Function = Callable[..., Any]


class TorchProfiler:
    def __init__(
        self, torch: Any, is_detailed: bool, with_stacks: bool, module_call: Function
    ) -> None:
        self.torch = torch
        self.is_detailed = is_detailed
        self.module_call = module_call
        self.thread = threading.get_ident()
        self.step: Any = None
        self.step_name = ""
        self.whole_steps = 0
        self.collection: Any = None
        self.has_started = self.has_stopped = self.ran_out_of_memory = False
        self.rank = torch.distributed.get_rank() if is_distributed(torch) else None
        # Asking for a device that the job does not use would set it up, and take its memory.
        activities = torch.profiler.supported_activities()
        if not torch.cuda.is_initialized():
            activities.discard(torch.profiler.ProfilerActivity.CUDA)
        self.profile = torch.profiler.profile(
            activities=activities,
            with_stack=with_stacks,
            record_shapes=is_detailed,
            profile_memory=is_detailed,
        )
        # Kineto reads this once. Without it, its remarks would be mixed into the job's output.
        is_silenced = "KINETO_LOG_LEVEL" not in os.environ
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")
        try:
            self.profile.prepare_trace()
        finally:
            if is_silenced:
                del os.environ["KINETO_LOG_LEVEL"]

    def enter(self, name: str) -> Any:
        """Unlike record_function, this passes no dispatcher, whose modes the job may have set."""
        return self.torch.autograd._record_function_with_args_enter(name)

    def leave(self, handle: Any) -> None:
        if handle is not None:
            self.torch.autograd._record_function_with_args_exit(handle)

    def start(self, label: str) -> None:
        # The profiler knows a module's call by the code that __call__ has when it first starts.
        modules = self.torch.nn.Module
        wrapper, modules.__call__ = modules.__call__, self.module_call
        try:
            self.profile.start_trace()
        finally:
            modules.__call__ = wrapper
        self.has_started = True
        self.mark(label)
        gc.callbacks.append(self.on_collection)

    def mark(self, label: str) -> None:
        self.leave(self.enter(label))

    def mark_out_of_memory(self) -> None:
        if not self.ran_out_of_memory:
            self.mark(MARK_OF_FAILURE)
        self.ran_out_of_memory = True

    def on_collection(self, phase: str, info: dict[str, int]) -> None:
        """Marks full collections that Python starts itself. A call of gc.collect() has a frame."""
        if info["generation"] < 2 or threading.get_ident() != self.thread:
            return
        if phase == "stop":
            self.leave(self.collection)
            self.collection = None
        elif gc.isenabled() and gc.get_count()[0] >= gc.get_threshold()[0]:
            self.collection = self.enter("Python GC")

    def begin_step(self, number: int) -> None:
        self.step_name = f"ProfilerStep#{number}"
        self.step = self.enter(self.step_name)

    def end_step(self) -> None:
        self.leave(self.step)
        self.step, self.step_name = None, ""
        self.whole_steps += 1

    def stop(self) -> None:
        if self.has_stopped:
            return
        self.has_stopped = True
        # One that has been prepared can only be stopped by way of starting it.
        if not self.has_started:
            self.start("")
        if self.on_collection in gc.callbacks:
            gc.callbacks.remove(self.on_collection)
        if not self.is_detailed and counts_failed_allocation(self.torch.cuda):
            self.mark_out_of_memory()
        self.leave(self.step)
        self.step = None
        self.profile.stop_trace()

    def with_instants(self, text: bytes) -> bytes:
        """What follows a job's last step is no step. PyTorch cannot take its marker back."""
        if self.step_name and self.whole_steps:
            text = as_instant(text, self.step_name, "unfinished step")
        if self.ran_out_of_memory:
            # Readers take the event only with a level. Its lack of "Bytes" says that this is none.
            args = rb'(?s)"%s".*?"args": ?\{' % MARK_OF_FAILURE.encode()
            text = re.sub(args, rb'\g<0>"Total Allocated": 0, ', text)
            text = as_instant(text, MARK_OF_FAILURE, OUT_OF_MEMORY)
        return text

    def discard(self) -> None:
        """Nothing is written before save()."""

    def save(self, directory: Path, stamp: int) -> Path:
        worker = (
            f"{socket.gethostname()}_{os.getpid()}" if self.rank is None else f"rank{self.rank}"
        )
        path = directory / f"{worker}.{stamp}.pt.trace.json.gz"
        raw, packed = directory / f".{worker}.{stamp}.raw", directory / f".{worker}.{stamp}.packed"
        directory.mkdir(parents=True, exist_ok=True)
        try:
            self.profile.export_chrome_trace(str(raw))
            with open(raw, "rb") as source, gzip.open(packed, "wb", compresslevel=1) as sink:
                while text := read_whole_events(source):
                    sink.write(self.with_instants(text))
            packed.replace(path)
        finally:
            raw.unlink(missing_ok=True)
            packed.unlink(missing_ok=True)
        return path


def counts_failed_allocation(cuda: Any) -> bool:
    """Whether one has failed so far, even if the job has caught that."""
    # An allocator of the job's own may keep no statistics.
    with contextlib.suppress(RuntimeError):
        return bool(cuda.is_initialized() and cuda.memory_stats().get("num_ooms"))
    return False


def read_whole_events(source: BinaryIO) -> bytes:
    """About a megabyte. An event takes several lines, and the last of them ends in "},"."""
    parts = [source.read(1 << 20), source.readline()]
    while parts[-1] and not parts[-1].rstrip().endswith(b"},"):
        parts.append(source.readline())
    return b"".join(parts)


def as_instant(text: bytes, name: str, new_name: str) -> bytes:
    """Python can leave only ranges in a trace, so this makes an instant of one."""
    old, new = (f'"{each}"'.encode() for each in (name, new_name))
    marker = rb'"ph": ?"X"(,\s*"cat": ?"\w+",\s*"name": ?)' + re.escape(old)
    # Where the fields come in another order, it stays a range.
    return re.sub(marker, rb'"ph": "i", "s": "t"\1' + new, text).replace(old, new)


def is_distributed(torch: Any) -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())


class Calls(threading.local):
    """Only the outermost call counts: an optimizer may call its base class, a module its parts."""

    is_in_optimizer = False
    is_in_module = False


class Torch:
    notices_optimizers = True

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.version = f"PyTorch {torch.__version__}"
        self.calls = Calls()
        self.module_call = torch.nn.Module.__call__
        self.has_optimizer = self.has_stepped = False
        self.has_compiled = False
        self.restore_modules: Callable[[], None] = lambda: None
        compiler = getattr(torch, "compiler", None)
        self.is_compiling = getattr(compiler, "is_dynamo_compiling", lambda: False)
        # What the wrappers call. Once Dynamo is there, it is told to leave these alone.
        self.after_optimizer: Function = self.notice_optimizer
        self.before_module: Function = self.notice_module

    def profiler(self, is_detailed: bool, with_stacks: bool) -> TorchProfiler:
        return TorchProfiler(self.torch, is_detailed, with_stacks, self.module_call)

    def is_one_of_several_ranks(self) -> bool:
        return is_distributed(self.torch) and self.torch.distributed.get_world_size() > 1

    def agree(self, key: str, proposal: Plan | None, step: int) -> Plan | None:
        """Through the job's store, as a collective would hang if one rank did not take part."""
        store = self.torch.distributed.distributed_c10d._get_default_store()
        # For a key that is missing, this sets it if "" is expected, and else returns what is.
        expected, wanted = ("", " ".join(map(str, proposal))) if proposal else ("none", "none")
        found = store.compare_set(f"tracefix/{key}", expected, wanted).decode()
        return None if found == "none" else Plan(*map(int, found.split()))

    def notice(self, key: int, rank: int, what: str) -> None:
        if self.torch.utils.data.get_worker_info() is not None:
            return
        recorder.on_call(self, key, rank, what)
        if recorder.leader.calls == 2:
            # The profiler imports this as it starts. After that second's stall, a loader's workers
            # would be ahead, and the recording would not show that they keep the job waiting.
            with contextlib.suppress(Exception):
                __import__("torch._inductor.config")

    def notice_optimizer(self, optimizer: object) -> None:
        self.has_stepped = True
        self.restore_modules()
        self.notice(id(optimizer), OPTIMIZER, f"each ends with {type(optimizer).__name__}.step()")

    def notice_module(self, module: object) -> None:
        is_leader = recorder.leader.key == (threading.get_ident(), id(module))
        # One without parameters or buffers is a loss, or transforms each sample of a batch.
        if self.has_stepped or recorder.is_off or not (is_leader or holds_tensors(module)):
            return
        self.notice(id(module), 1, f"each begins with a call of {type(module).__name__}")
        if is_leader and recorder.leader.calls == CALLS_TO_SETTLE and not self.has_compiled:
            self.watch_modules(type(module))

    def watch_optimizers(self) -> None:
        """Wraps the range Optimizer.step#..., which a post-hook would run inside of, and cut."""
        optimizers = self.torch.optim.Optimizer
        add_range = optimizers.profile_hook_step

        def profile_hook_step(function: Function) -> Function:
            self.has_optimizer = True
            recorder.expects_optimizer = not recorder.has_saved
            if self.has_compiled:
                self.restore_modules()
            step = add_range(function)

            @functools.wraps(step)
            def wrapper(*arguments: Any, **options: Any) -> Any:
                if self.is_compiling() or self.calls.is_in_optimizer:
                    return step(*arguments, **options)
                self.calls.is_in_optimizer = True
                try:
                    result = step(*arguments, **options)
                finally:
                    self.calls.is_in_optimizer = False
                self.after_optimizer(arguments[0])
                return result

            return wrapper

        optimizers.profile_hook_step = staticmethod(profile_hook_step)

    def watch_modules(self, base: Any) -> None:
        """Wraps __call__. A hook would be saved with the model, and turn off its fast paths."""
        self.restore_modules()
        call, was_inherited = base.__call__, "__call__" not in vars(base)
        calls, is_compiling = self.calls, self.is_compiling

        @functools.wraps(call)
        def wrapper(module: Any, /, *arguments: Any, **options: Any) -> Any:
            if is_compiling() or calls.is_in_module:
                return call(module, *arguments, **options)
            calls.is_in_module = True
            try:
                self.before_module(module)
                return call(module, *arguments, **options)
            finally:
                calls.is_in_module = False

        def restore() -> None:
            self.restore_modules = lambda: None
            if vars(base).get("__call__") is not wrapper:
                return
            if was_inherited:
                del base.__call__
            else:
                base.__call__ = call
            # Dynamo notes __call__ as it is imported, and takes any other for the job's own.
            for name in ("torch._dynamo.utils", "torch._dynamo.variables.nn_module"):
                if getattr(sys.modules.get(name), "unpatched_nn_module_call", None) is wrapper:
                    vars(sys.modules[name])["unpatched_nn_module_call"] = call

        base.__call__ = wrapper
        self.restore_modules = restore

    def watch_dynamo(self, dynamo: Any) -> None:
        """Keeps Dynamo from compiling the recorder, and notices calls of what it has compiled."""
        frames = dynamo.eval_frame

        def uncompiled(function: Function) -> Function:
            disabled = dynamo.disable(function)

            def notice(subject: object) -> None:
                """Its frame shows that Dynamo's, which comes next, is the recorder's doing."""
                disabled(subject)

            frames.skip_code(notice.__code__)
            return notice

        self.after_optimizer = uncompiled(self.notice_optimizer)
        self.before_module = uncompiled(self.notice_module)
        # The wrappers run as they are, and what they call is compiled as it would have been.
        codes = [Torch.watch_optimizers.__code__, Torch.watch_modules.__code__]
        for code in codes:
            frames.skip_code(code)
            codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
        # Since PyTorch 2.6, each call of a compiled function asks this.
        ask = getattr(frames, "_callback_from_stance", None)
        if not ask:
            return

        def callback_from_stance(callback: Any) -> Any:
            if callback:
                self.has_compiled = True
                if self.has_optimizer:
                    self.restore_modules()  # Later on, that would make Dynamo compile again.
                if not (self.has_stepped or self.calls.is_in_module):
                    self.notice(id(callback), 1, "each begins with a call of a compiled function")
            return ask(callback)

        frames.skip_code(callback_from_stance.__code__)
        frames._callback_from_stance = callback_from_stance

    def watch_profilers(self) -> None:
        """Every profiler of PyTorch's begins with one of these."""
        module = self.torch.autograd.profiler
        for owner, name in (
            (module.profile, "_prepare_trace"),
            (module.emit_nvtx, "__enter__"),
            (module.emit_itt, "__enter__"),
        ):
            setattr(owner, name, self.after_stepping_aside(getattr(owner, name)))

    def after_stepping_aside(self, begin: Function) -> Function:
        @functools.wraps(begin)
        def wrapper(profiler: Any, *arguments: Any, **options: Any) -> Any:
            if getattr(profiler, "enabled", True):
                recorder.before_other_profiler()
            if recorder.is_off:
                self.restore_modules()
            return begin(profiler, *arguments, **options)

        return wrapper


def holds_tensors(module: object) -> bool:
    """It looks at the attributes themselves, since the methods may be the job's own."""
    modules, seen = [module], {id(module), id(None)}
    for each in modules:
        fields = vars(each)
        # These are those of a scripted and of a quantised module.
        if "_c" in fields or "_packed_params" in fields:
            return True
        if fields.get("_parameters") or fields.get("_buffers"):
            return True
        parts = [part for part in (fields.get("_modules") or {}).values() if id(part) not in seen]
        seen.update(map(id, parts))
        modules += parts
    return False


@functools.cache
def attach(torch: Any) -> Torch:
    framework = Torch(torch)
    # This comes first, because recording is not safe without it.
    framework.watch_profilers()
    framework.watch_optimizers()
    framework.watch_modules(torch.nn.Module)
    return framework


def attach_dynamo(dynamo: Any) -> None:
    attach(sys.modules["torch"]).watch_dynamo(dynamo)
