"""A failure is never an answer, and originals survive poor mounts."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

from support import Case, faulty, load, needs_faults, needs_sqlite
from support.captures import SESSION, SOUND
from support.traces import LOADER, annotation, text, trace

BROKEN = text(
    trace(annotation(LOADER, 3700, 50), steps=(2, 3), rank=1, world=3, host_name="node7")
)[:-3]
FILES = {
    "logs/w.pt.trace.json": BROKEN,
    f"logs/tf/{SESSION}/a.xplane.pb": SOUND[:-40],
    f"logs/tf/{SESSION}/b.xplane.pb": SOUND,
}
TRACE = "logs/w.pt.trace.json"


@needs_faults
class EachCallFails(Case):
    def attempt(self, line, fault):
        """Runs it in a directory of its own, so that attempts can run side by side."""
        home = fault or "sound"
        for name, content in FILES.items():
            self.write(f"{home}/{name}", content)
        with self.start(*line.split(), "-j1", env=faulty(fault), cwd=self / home) as process:
            out, errors = process.communicate()
        contents = self.contents(home)
        self.remove(home)
        return process.returncode, out, contents, errors

    def attempts(self, line, kind):
        """Fails the first call, then the second and so on, until a run has no call left to fail."""
        with ThreadPoolExecutor(4) as pool:
            for first in itertools.count(1, 16):
                faults = [f"{kind}:{number}" for number in range(first, first + 16)]
                results = pool.map(lambda fault: self.attempt(line, fault), faults)
                for fault, result in zip(faults, results, strict=True):
                    if b"FAULT" not in result[-1]:
                        self.assertNotEqual(fault, f"{kind}:1")
                        return
                    yield fault, result

    def assert_exit_2_or_the_same(self, line, *kinds):
        *expected, _ = self.attempt(line, "")
        self.assertIn(expected[0], (0, 1))
        for kind in kinds:
            for fault, (*result, errors) in self.attempts(line, kind):
                with self.subTest(line=line, fault=fault):
                    if result[0] != 2:
                        self.assertEqual(result, expected)
                    self.assertEqual(result[0] == 2, b"tracefix: " in errors)
                    left = set(result[2].values())
                    self.assertLessEqual(set(FILES.values()), left)
                    self.assertLessEqual(left, set(expected[2].values()))

    def test_repairing_a_file(self):
        self.assert_exit_2_or_the_same(f"repair --for hta --redact {TRACE}", "alloc")
        self.assert_exit_2_or_the_same(f"repair --steps 2 {TRACE}", "alloc")
        self.assert_exit_2_or_the_same(f"repair --split 1kB {TRACE}", "write", "sync", "rename")

    def test_repairing_a_logdir(self):
        for line in ("repair logs", "repair --in-place logs"):
            self.assert_exit_2_or_the_same(line, "alloc", "write", "sync", "rename")

    @needs_sqlite
    def test_exporting(self):
        self.assert_exit_2_or_the_same(f"export -o run.sqlite {TRACE}", "sync", "rename")

    def test_combining(self):
        self.assert_exit_2_or_the_same(
            f"combine --lean -o all.json.gz {TRACE}", "alloc", "write", "sync", "rename"
        )
        self.assert_exit_2_or_the_same("combine --align-clocks -o all.json logs/tf", "alloc")

    def test_reading(self):
        for package in ("tensorboard-2.20.0", "torch_tb_profiler-0.4.0", "xprof-2.24.4"):
            self.write(f"env/lib/python3.11/site-packages/{package}.dist-info/METADATA", "")
        self.assert_exit_2_or_the_same("scan --max step=1us --env ../env logs", "alloc")
        self.assert_exit_2_or_the_same(f"summary --format json {TRACE}", "alloc")


@needs_faults
class Mounts(Case):
    def test_runs_at_once_in_place_keep_each_original_once(self):
        for mount in ("", "no-link"):
            self.remove("logs")
            originals = {}
            for rank in range(20):
                name = f"w{rank}.pt.trace.json" + ".gz" * (rank % 2)
                originals[f"{name}.orig"] = text(trace(rank=rank))[:-3]
                self.write(f"logs/{name}", originals[f"{name}.orig"])
            environment = faulty(mount=f"{mount},slow-rename")
            runs = [self.start("repair", "--in-place", "logs", env=environment) for _ in range(3)]
            self.assertEqual(
                [(run.communicate()[1], run.returncode) for run in runs], [(b"", 0)] * 3
            )
            left = self.contents("logs")
            self.assertEqual({k: v for k, v in left.items() if ".orig" in k}, originals)
            self.assertEqual(len(left), 40)

    def test_without_locks_too_no_original_is_lost(self):
        originals = {text(trace(rank=rank))[:-3] for rank in range(20)}
        for i, content in enumerate(originals):
            self.write(f"logs/w{i}.pt.trace.json.gz", content)
        environment = faulty(mount="no-link,no-lock,slow-rename")
        for run in [self.start("repair", "--in-place", "logs", env=environment) for _ in range(3)]:
            run.communicate()
        self.assertLessEqual(originals, set(self.contents("logs").values()))

    def test_a_run_that_is_killed_in_place_can_be_repeated(self):
        for number in itertools.count(1):
            self.remove("logs")
            self.write(TRACE, BROKEN)
            with self.start("repair", "--in-place", "logs", env=faulty(f"kill:{number}")) as run:
                run.communicate()
            self.tracefix("repair", "--in-place", "logs")
            self.assertEqual(self.files(), [f"{TRACE}.gz", f"{TRACE}.orig"], number)
            self.assertEqual((self / f"{TRACE}.orig").read_bytes(), BROKEN)
            if run.returncode == 0:
                break

    def test_a_directory_that_cannot_be_synced(self):
        self.tracefix("repair", self.write(TRACE, BROKEN), env=faulty(mount="no-directory-sync"))
        self.assertIn("tracefix", load(self / "repaired/w.pt.trace.json.gz"))

    def test_a_mount_that_cannot_rename(self):
        self.write(TRACE, BROKEN)
        environment = faulty(mount="no-rename,no-link")
        done = self.tracefix("repair", "--in-place", "logs", env=environment, status=2)
        self.assertRegex(done.err, "rename files.*bucket.*--out-dir")
        self.assertEqual(os.listdir(self / "logs"), ["w.pt.trace.json"])
