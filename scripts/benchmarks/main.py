"""Times tracefix beside its peers with hyperfine, and prints Markdown tables."""

import argparse
import json
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import inputs

TRACEFIX = shlex.quote(str(inputs.ROOT / "build/tracefix"))


@dataclass
class Result:
    seconds: float
    memory: int


@dataclass
class Bench:
    scratch: Path
    runs: int

    def measure(self, command: str, runs: int | None = None) -> Result:
        """The median time of a shell command, after a warm-up that gives its peak memory."""
        report = self.scratch / "measured"
        warm_up = ["time", "-q", "-f", "%M", "-o", str(report), "sh", "-c", command]
        # Status 1 is a trace with errors, or for a peer, JSON that is invalid.
        if subprocess.run(warm_up, cwd=self.scratch, stdout=subprocess.DEVNULL).returncode > 1:
            raise SystemExit(f"this failed: {command}")
        memory = 1024 * int(report.read_text())
        timed = ["hyperfine", "-i", "-r", str(runs or self.runs), "--export-json", str(report)]
        subprocess.run([*timed, command], cwd=self.scratch, check=True, capture_output=True)
        return Result(json.loads(report.read_text())["results"][0]["median"], memory)

    def link(self, trace: Path) -> int:
        """Gives the commands a trace under the name `in`, and returns its count of events."""
        (self.scratch / "in").unlink(missing_ok=True)
        (self.scratch / "in").symlink_to(trace.resolve())
        command = f"{TRACEFIX} check --format json in"
        done = subprocess.run(command, shell=True, cwd=self.scratch, stdout=subprocess.PIPE)
        return int(json.loads(done.stdout)["files"][0]["events"])

    def size(self, name: str) -> str:
        return megabytes((self.scratch / name).stat().st_size)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.1f} MB"


def ratio(a: Result, b: Result) -> str:
    return f"{a.seconds / b.seconds:.1f}"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def figures(result: Result) -> tuple[str, str]:
    time = f"{result.seconds:.2f} s" if result.seconds > 0.1 else f"{result.seconds * 1e3:.1f} ms"
    return time, megabytes(result.memory)


def peers(bench: Bench, given: Path | None = None) -> None:
    trace = bench.scratch / "trace.json"
    if given:
        with trace.open("wb") as out:
            subprocess.run(["gzip", "-dcf", "--", given], check=True, stdout=out)
    else:
        inputs.tiled(trace, 1000)
    events = bench.link(trace)
    title = f"{given or 'The tiled CUDA trace'}: {bench.size('in')}, {events:,} events"
    table(title, "Command", "Time", "Peak memory", "Times faster", "Output")

    def show(label: str, command: str, peer: Result | None = None, output: str = "") -> Result:
        result = bench.measure(command)
        faster = ratio(peer, result) if peer else "1"
        row(label, *figures(result), faster, output and bench.size(output))
        return result

    verify = show("`json_verify -q`", "json_verify -q < in")
    show("`tracefix check`", f"{TRACEFIX} check in", verify)
    subprocess.run("pigz -c < in > in.gz", shell=True, cwd=bench.scratch, check=True)
    show("`tracefix check`, gzipped", f"{TRACEFIX} check in.gz", verify)
    show("`tracefix summary`", f"{TRACEFIX} summary in", verify)
    jq = bench.measure("jq empty in || true", runs=1)
    row("`jq empty`", *figures(jq), ratio(verify, jq), "")
    gzip = show("`gzip -1`", "gzip -1 < in > out.gz", None, "out.gz")
    show("`tracefix repair`", f"{TRACEFIX} repair in -o fixed.gz", gzip, "fixed.gz")
    show("`pigz -1`", "pigz -1 < in > out.gz", gzip, "out.gz")
    show("`igzip -1`", "igzip -1 < in > out.gz", gzip, "out.gz")


def shapes(bench: Bench) -> None:
    columns = ("`check`", "vs `json_verify`", "`repair`", "vs `gzip -1`", "Bytes an event")
    table("Other shapes, of 500 MB each", "Shape", "Events", *columns)
    for label, make, is_sound_json in (
        ("`with_stack`", inputs.with_stack, True),
        ("A bare array on one line", inputs.bare_array, True),
        ("Every event damaged", inputs.damaged, False),
        ("An xplane, to JSON", inputs.xplane, False),
    ):
        events = bench.link(make(bench.scratch / "trace.json", 500))
        check = bench.measure(f"{TRACEFIX} check in")
        verify = ratio(bench.measure("json_verify -q < in"), check) if is_sound_json else "-"
        target = "perfetto" if make is inputs.xplane else "tensorboard"
        repair = bench.measure(f"{TRACEFIX} repair --for {target} in -o fixed.gz")
        gzip = ratio(bench.measure("gzip -1 < in > out.gz"), repair)
        memory = f"{max(check.memory, repair.memory) / events:.0f}"
        row(label, f"{events:,}", figures(check)[0], verify, figures(repair)[0], gzip, memory)


def sizes(bench: Bench) -> None:
    table("By size", "Size", "Events", "`check`", "Peak memory", "`repair`", "Peak memory")

    def show(trace: Path, runs: int | None = None) -> None:
        events = bench.link(trace)
        check = bench.measure(f"{TRACEFIX} check in", runs)
        repair = bench.measure(f"{TRACEFIX} repair in -o fixed.gz", runs)
        row(bench.size("in"), f"{events:,}", *figures(check), *figures(repair))

    show(inputs.ROOT / "fixtures/pytorch/dataloader.pt.trace.json", runs=100)
    for size in (1000, 10_000):
        show(inputs.tiled(bench.scratch / "trace.json", size))


def ranks(bench: Bench) -> None:
    table("Ranks of 1 MB each", "Ranks", "`-j 1`", "`-j 2`", "Peak memory", "Times faster")
    for count in (100, 1000):
        logs = inputs.ranks(bench.scratch / f"logs{count}", count).name
        one, two = (bench.measure(f"{TRACEFIX} scan -j {jobs} {logs}") for jobs in (1, 2))
        row(f"{count:,}", figures(one)[0], *figures(two), ratio(one, two))


SUITES: dict[str, Callable[[Bench], None]] = {
    suite.__name__: suite for suite in (peers, shapes, sizes, ranks)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="JSON traces, plain or gzip")
    parser.add_argument("--suite", choices=SUITES, default="peers", help="if no trace is given")
    parser.add_argument("--runs", type=int, default=5, help="of each command (default: 5)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tracefix-bench-") as scratch:
        bench = Bench(Path(scratch), arguments.runs)
        for trace in arguments.traces:
            peers(bench, trace)
        if not arguments.traces:
            SUITES[arguments.suite](bench)


if __name__ == "__main__":
    main()
