"""Turning a live `torch.profiler.profile` into a file. torch itself is never imported."""

from __future__ import annotations

import os
import shutil
import socket
import sys
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ._program import TracefixError

SUFFIX = ".pt.trace.json"


class Profile(Protocol):
    def export_chrome_trace(self, path: str) -> object: ...


class Export(NamedTuple):
    path: Path
    cycle: object
    """What PyTorch held as its results at the time, or None."""


# PyTorch can export a recording only once, so its file is kept for as long as it lives.
exported: weakref.WeakKeyDictionary[object, Export] = weakref.WeakKeyDictionary()


def default_worker_name() -> str:
    """Containers may share a host name and a pid, but not a rank."""
    distributed = sys.modules.get("torch.distributed")
    is_in_group = distributed and distributed.is_available() and distributed.is_initialized()
    rank = distributed.get_rank() if distributed and is_in_group else os.environ.get("RANK", "")
    return f"{f'rank{rank}_' if str(rank).isdigit() else ''}{socket.gethostname()}_{os.getpid()}"


def trace_name(worker_name: str | None = None) -> str:
    """As `tensorboard_trace_handler` names a trace: the plugin takes the number for a span."""
    return f"{worker_name or default_worker_name()}.{time.time_ns()}{SUFFIX}"


def written_for(path: Path) -> Path | None:
    """The file that an export to `path` has left. PyTorch's Cuspy recorder appends `.gz`."""
    return next((each for each in (path, Path(f"{path}.gz")) if each.exists()), None)


def export(profile: Any, path: Path, use_python_export: bool = False) -> Path:
    # Older versions of PyTorch lack the parameter.
    options = {"use_python_export": True} if use_python_export else {}
    profile.export_chrome_trace(str(path), **options)
    # Cuspy may write in the background, or nothing at all.
    if hasattr(profile, "wait_for_exports"):
        profile.wait_for_exports()
    if written := written_for(path):
        return written
    raise TracefixError("PyTorch exported no trace")


def file_of(profile: Profile) -> Path:
    # Each cycle of a schedule has a `profiler` of its own. Under `acc_events` they share one, and
    # only its results are new.
    recording = getattr(profile, "profiler", None) or profile
    cycle = getattr(recording, "kineto_results", None)
    earlier = exported.get(recording)
    if earlier and earlier.cycle is not cycle:
        earlier = None
    if earlier and cycle is not None:
        return earlier.path

    directory = tempfile.mkdtemp(prefix="tracefix-")
    weakref.finalize(recording, remove_in_owner, directory, os.getpid())
    try:
        path = export(profile, Path(directory, trace_name()))
    except (AssertionError, AttributeError, RuntimeError) as error:
        # Where nothing tells cycles apart, a refusal shows that there is no new one.
        if earlier:
            return earlier.path
        raise TracefixError(
            f"PyTorch cannot export this profile ({error}); it must have stopped, and if it "
            "has been exported already, give tracefix that file"
        ) from error
    exported[recording] = Export(path, cycle)
    return path


def remove_in_owner(directory: str, owner: int) -> None:
    """A forked worker of a DataLoader inherits finalizers, and must leave the file alone."""
    if os.getpid() == owner:
        shutil.rmtree(directory, ignore_errors=True)
