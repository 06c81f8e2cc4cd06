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
from typing import Protocol

from ._program import TracefixError

SUFFIX = ".pt.trace.json"


class Profile(Protocol):
    def export_chrome_trace(self, path: str) -> object: ...


# PyTorch can export a recording only once, so its file is kept for as long as it lives.
exported: weakref.WeakKeyDictionary[object, Path] = weakref.WeakKeyDictionary()


def default_worker_name() -> str:
    """Containers may share a host name and a pid, but not a rank."""
    distributed = sys.modules.get("torch.distributed")
    is_in_group = distributed and distributed.is_available() and distributed.is_initialized()
    rank = distributed.get_rank() if distributed and is_in_group else os.environ.get("RANK", "")
    return f"{f'rank{rank}_' if str(rank).isdigit() else ''}{socket.gethostname()}_{os.getpid()}"


def trace_name(worker_name: str | None = None) -> str:
    """As `tensorboard_trace_handler` names a trace: the plugin takes the number for a span."""
    return f"{worker_name or default_worker_name()}.{time.time_ns()}{SUFFIX}"


def file_of(profile: Profile) -> Path:
    # Each cycle of a schedule has a `profiler` of its own.
    recording = getattr(profile, "profiler", None) or profile
    if recording not in exported:
        directory = tempfile.mkdtemp(prefix="tracefix-")
        weakref.finalize(recording, remove_in_owner, directory, os.getpid())
        path = Path(directory, trace_name())
        try:
            profile.export_chrome_trace(str(path))
        except (AssertionError, AttributeError, RuntimeError) as error:
            raise TracefixError(
                f"PyTorch cannot export this profile ({error}); it must have stopped, and if it "
                "has been exported already, give tracefix that file"
            ) from error
        exported[recording] = path
    return exported[recording]


def remove_in_owner(directory: str, owner: int) -> None:
    """A forked worker of a DataLoader inherits finalizers, and must leave the file alone."""
    if os.getpid() == owner:
        shutil.rmtree(directory, ignore_errors=True)
