"""Finding the program, and running it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from ._report import Report

# The statuses that come with a report: no errors, and errors in the trace.
REPORTED = (0, 1)


class TracefixError(RuntimeError):
    """The program could not do the work. The message is its own."""


def find_program() -> str:
    """The one that was installed with this package, whose directory need not be on PATH."""
    try:
        installed = metadata.files("tracefix") or []
    except metadata.PackageNotFoundError:
        installed = []
    places = [str(file.locate()) for file in installed if file.name == "tracefix"]
    # `pip install --target` moves the program without noting where.
    places.append(str(Path(__file__).parents[1] / "bin/tracefix"))
    for place in (*places, "tracefix"):
        if program := shutil.which(place):
            return program
    raise TracefixError("the tracefix program is neither beside this package nor on PATH")


def text_of(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)


def spell_options(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        option = "--for" if name == "target" else "--" + name.replace("_", "-")
        if value is True:
            yield option
        elif isinstance(value, Mapping):
            yield from (f"{option}={key}={limit}" for key, limit in value.items())
        elif isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
            yield f"{option}={','.join(map(text_of, value))}"
        elif value is not None and value is not False:
            yield f"{option}={text_of(value)}"


def run(command: str, paths: Sequence[str], options: Mapping[str, object]) -> Report:
    """One run gives every form of the report, since a trace may be large, or gone afterwards."""
    with tempfile.TemporaryDirectory(prefix="tracefix-") as scratch:
        data, page = Path(scratch, "report.json"), Path(scratch, "report.html")
        arguments = [*spell_options(options), f"--report={data}", f"--report={page}", "--", *paths]
        done = subprocess.run(
            [find_program(), command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        fields = json.loads(data.read_bytes()) if data.exists() and page.exists() else None
        # A job that ignores SIGCHLD is told that every child ended with 0, so the report says too.
        status = done.returncode or (fields["status"] if fields else None)
        if not fields or status not in REPORTED:
            ending = f"with status {status}" if status else "without a report"
            raise TracefixError(done.stderr.strip() or f"tracefix ended {ending}")
        return Report(status == 0, fields, done.stdout, page.read_text("utf-8"))
