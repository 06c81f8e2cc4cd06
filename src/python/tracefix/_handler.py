"""Repairing each trace as PyTorch hands it over."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from pathlib import Path

from ._commands import repair
from ._profiles import Profile, export, trace_name, written_for
from ._program import TracefixError

logger = logging.getLogger("tracefix")

# Every rank of a host repairs at the same moment, while the job waits.
THREADS = 2


def keep(raw: Path, name: str, output: Path) -> None:
    """Gives a raw trace the name that PyTorch's own handler would have given it."""
    name += ".gz" if raw.suffix == ".gz" else ""
    # Beside an output, it must not count as a second worker.
    kept = raw.replace(raw.with_name(f"{name}.orig" if output.exists() else name))
    logger.warning("tracefix kept the raw trace as %s", kept)


def replace_by_repair(raw: Path, output: Path, options: dict[str, object]) -> None:
    report = repair(raw, **{"jobs": THREADS, **options, "output": output})
    if not report.ok:
        raise TracefixError(report.text.strip())
    if [file.get("outcome") for file in report.files] != ["written"] or not output.exists():
        raise TracefixError("these options write no trace")
    raw.unlink()


def trace_handler(
    dir_name: str | os.PathLike[str],
    worker_name: str | None = None,
    use_gzip: bool = True,
    use_python_export: bool = False,
    **options: object,
) -> Callable[[Profile], None]:
    """An `on_trace_ready` that takes the place of `torch.profiler.tensorboard_trace_handler`.

    It writes each trace into `dir_name`, repaired with the `options`. Unless the repair writes a
    whole trace, the raw one stays there. Failures are logged, and never reach the training loop.
    """

    def save(profile: Profile, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        name = trace_name(worker_name)
        # No viewer loads this name, so none shows the trace twice or half written.
        hidden = directory / f".{name}.raw"
        output = directory / (f"{name}.gz" if use_gzip else name)
        try:
            replace_by_repair(export(profile, hidden, use_python_export), output, options)
        finally:
            if raw := written_for(hidden):
                keep(raw, name, output)

    def on_trace_ready(profile: Profile) -> None:
        try:
            save(profile, Path(dir_name))
        except Exception as error:
            logger.warning("tracefix could not save a repaired trace in %s: %s", dir_name, error)

    return on_trace_ready
