"""Repairing each trace as PyTorch hands it over."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from pathlib import Path

from ._commands import repair
from ._profiles import Profile, trace_name
from ._program import TracefixError

logger = logging.getLogger("tracefix")

# Every rank of a host repairs at the same moment, while the job waits.
THREADS = 2


def save(
    profile: Profile, directory: Path, name: str, use_gzip: bool, options: dict[str, object]
) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    # No viewer loads this name, so none shows the trace twice or half written.
    raw = directory / f".{name}.raw"
    output = directory / (f"{name}.gz" if use_gzip else name)
    profile.export_chrome_trace(str(raw))
    try:
        report = repair(raw, **{"jobs": THREADS, **options, "output": output})
        if not report.ok:
            raise TracefixError(report.text.strip())
    except BaseException:
        # Beside an output, the raw trace must not count as a second worker.
        kept = raw.replace(directory / (f"{name}.orig" if output.exists() else name))
        logger.warning("tracefix kept the raw trace as %s", kept)
        raise
    raw.unlink()


def trace_handler(
    dir_name: str | os.PathLike[str],
    worker_name: str | None = None,
    use_gzip: bool = True,
    **options: object,
) -> Callable[[Profile], None]:
    """An `on_trace_ready` that takes the place of `torch.profiler.tensorboard_trace_handler`.

    It writes each trace into `dir_name`, repaired with the `options`. If the repair fails, the raw
    trace stays there instead. Failures are logged, and never reach the training loop.
    """

    def on_trace_ready(profile: Profile) -> None:
        try:
            save(profile, Path(dir_name), trace_name(worker_name), use_gzip, options)
        except Exception as error:
            logger.warning("tracefix could not save a repaired trace in %s: %s", dir_name, error)

    return on_trace_ready
