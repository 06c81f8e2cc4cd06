"""`export`: a database with every span, which agrees with the trace and with the summary."""

import contextlib
import json
import random
import re
import sqlite3
import unittest

from support import FIXTURES, LIBRARIES, ROOT, Case, load, needs_sqlite
from support.captures import gpu, host, plane
from support.traces import annotation, kernel, launch, operator, span, trace

TOKEN = "hf" + "_" + "aB3" * 12


def random_trace(generator, rank):
    """Operators nest to any depth, and those that launch kernels have nothing else inside."""
    events, ids, free = [], iter(range(1, 10**6)), 0

    def fill(start, end, depth):
        nonlocal free
        while end - start > 40:
            duration = generator.randint(20, min(end - start - 10, 900))
            number = next(ids)
            events.append(
                operator(f"op{depth}{generator.randrange(3)}", start + 2, duration, number)
            )
            if duration > 80 and generator.random() < 0.6:
                fill(start + 4, start + duration, depth + 1)
            elif generator.random() < 0.7:
                begin, length = max(free, start + 20), generator.randint(1, 20)
                name = f"kernel{generator.randrange(4)}"
                events.extend(
                    [launch(start + 4, number, number), kernel(begin, length, number, number, name)]
                )
                free = begin + length
            start += duration + 4

    for step in range(1, generator.randint(3, 5)):
        events.append(annotation(f"ProfilerStep#{step}", 4000 * step, 4000))
        events.append(annotation("forward", 4000 * step + 1, 3500))
        fill(4000 * step + 5, 4000 * step + 3400, 0)
    generator.shuffle(events)
    return trace(*events, steps=(), rank=rank, world=2)


@needs_sqlite
class Exporting(Case):
    def export(self, *arguments, status=0, **options):
        self.done = self.tracefix(
            "export", *arguments, "-o", "run.sqlite", status=status, **options
        )
        self.assertEqual(self.query("PRAGMA integrity_check"), [("ok",)])

    def query(self, sql, *values):
        with contextlib.closing(sqlite3.connect(self / "run.sqlite")) as database:
            return database.execute(sql, values).fetchall()

    def test_a_kernel_leads_to_its_launch_its_operator_and_its_step(self):
        self.export(self.write("w.json", trace(rank=3, world=4)))
        self.assertIn("Wrote 15 spans of 1 file to run.sqlite", self.done.out)
        found = self.query(
            """SELECT k.rank, k.step, k.category, k.kind, k.name, k.start, k.duration,
                c.name, o.name,
                      o.parent, tracks.device, tracks.tid
               FROM spans k JOIN spans c ON c.id = k.launch JOIN spans o ON o.id = c.parent
               JOIN tracks ON tracks.id = k.track ORDER BY k.start"""
        )
        expected = [
            (
                3,
                step,
                "Kernel",
                "kernel",
                "gemm",
                10**6 * step + 400000,
                400000,
                "cudaLaunchKernel",
                "aten::mm",
                None,
                0,
                7,
            )
            for step in (1, 2, 3)
        ]
        self.assertEqual(found, expected)
        self.assertEqual(
            self.query("SELECT path, step_count, Total FROM files"), [("w.json", 3, 10**6)]
        )

    def test_every_span_is_there_with_its_whole_args(self):
        path = FIXTURES / "pytorch/dataloader.pt.trace.json"
        self.export(path)
        expected = [
            (e["cat"], e["name"], e["ts"] * 1000, e["dur"] * 1000, e.get("args", {}))
            for e in load(path)["traceEvents"]
            if e["ph"] == "X"
        ]
        rows = self.query("SELECT category, name, start, duration, args FROM spans ORDER BY id")
        self.assertEqual([(*row[:4], json.loads(row[4])) for row in rows], expected)

    def test_sums_over_the_spans_equal_the_tables(self):
        for seed in range(6):
            generator = random.Random(seed)
            for rank in (0, 1):
                self.write(f"{seed}/r{rank}.pt.trace.json", random_trace(generator, rank))
            self.export(seed, "--force")
            for file in self.report("summary", seed)["files"]:
                with self.subTest(seed=seed, rank=file["rank"]):
                    self.assert_sums(file["rank"], file["measured"])

    def assert_sums(self, rank, measured):
        sums = """SELECT name, COUNT(*), SUM(duration) FROM spans
                  WHERE rank = ? AND kind = ? AND step IS NOT NULL GROUP BY name"""
        for kind, table, key in (("kernel", "kernels", "time"), ("operator", "operators", "total")):
            summed = self.query(sums, rank, kind)
            stored = self.query(f"SELECT name, calls, {key} FROM {table} WHERE rank = ?", rank)
            shown = [(row["name"], row["calls"], round(row[key] * 1000)) for row in measured[table]]
            self.assertTrue(summed)
            self.assertEqual(summed, sorted(stored))
            self.assertEqual(summed, sorted(shown))
        outside = """SELECT COUNT(*) FROM spans c JOIN spans p ON p.id = c.parent
            WHERE c.launch IS NULL
                     AND (c.file != p.file OR c.start < p.start
                          OR c.start + c.duration > p.start + p.duration)"""
        self.assertEqual(self.query(outside), [(0,)])

    def test_the_bytes_do_not_depend_on_the_threads(self):
        self.copy("pytorch/two-ranks", "logs")
        results = set()
        for jobs in (1, 3):
            self.export("logs", "-j", jobs)
            results.add((self / "run.sqlite").read_bytes())
        self.assertEqual(len(results), 1)
        self.assertEqual(self.query("SELECT rank FROM ranks"), [(0,), (1,)])

    def test_tables_have_all_their_rows(self):
        events = [annotation(f"region {i}", 3700 + i, 0.5) for i in range(250)]
        self.export(self.write("w.json", trace(*events)))
        self.assertEqual(
            self.query("SELECT COUNT(*) FROM regions WHERE name LIKE 'region%'"), [(250,)]
        )

    def test_pairs_inferred_steps_and_standard_input(self):
        pair = [
            {"ph": "B", "name": 'a"b', "pid": 1, "tid": "é", "ts": 1300, "args": {"x": "y z"}},
            {"ph": "E", "pid": 1, "tid": "é", "ts": 1305},
        ]
        content = trace(*pair, without="ProfilerStep")
        self.export("-", "--infer-steps", given=json.dumps(content).encode())
        self.assertEqual(
            self.query(
                "SELECT s.name, duration, args, tid FROM spans s JOIN tracks t ON t.id = track "
                "WHERE pid = 1"
            ),
            [('a"b', 5000, '{"x":"y z"}', "é")],
        )
        inferred = self.query("SELECT name FROM spans WHERE json_extract(args, '$.inferred')")
        self.assertGreater(len(inferred), 1)
        self.assertTrue(all(name.startswith("ProfilerStep#") for [name] in inferred))

    def test_damaged_traces_and_captures(self):
        for path in (*(FIXTURES / "damaged").iterdir(), *(FIXTURES / "tensorflow").iterdir()):
            with self.subTest(path.name):
                is_lossy = path.name in ("truncated-gzip.json.gz", "two-writers-torn-event.json")
                self.export(path, "--force", status=int(is_lossy))
                [(count, valid)] = self.query("SELECT COUNT(*), SUM(json_valid(args)) FROM spans")
                self.assertGreater(count, 0)
                self.assertEqual(valid, count)
                self.query("SELECT DISTINCT name, category, args FROM spans")  # it is all UTF-8

    def test_each_span_of_an_xplane_has_its_own_stats(self):
        unknown = plane("/custom:unknown", [("skipped", 0, 5, {"n": -1 % 2**64})])
        self.export(self.write("a.xplane.pb", unknown + host() + gpu()))
        rows = self.query("SELECT name, category, step, args FROM spans WHERE args != '{}'")
        self.assertEqual(
            [(*row[:3], json.loads(row[3])) for row in rows],
            [("train", "step", i, {"step_num": i, "_r": 1, "group_id": i}) for i in (0, 1)]
            + [("gemm", "kernel", i, {"kernel_details": "regs:32"}) for i in (0, 1)],
        )

    def test_nothing_leaks(self):
        # The first two are versions, and must not vouch for the others.
        passwords = ("1.2", "1.23456", "1234567", "7654321")
        events = [
            span(f"get {TOKEN}", 3700, 1, TOKEN, {TOKEN: "/home/alice/x"}, tid=TOKEN),
            *(span("login", 3710, 1, args={"password": word}) for word in passwords),
        ]
        (self / self.write("w.json", trace(*events))).chmod(0o600)
        self.export("w.json")
        for private in (TOKEN, "alice", *passwords[2:]):
            self.assertNotIn(private.encode(), (self / "run.sqlite").read_bytes())
        self.assertEqual(
            self.query("SELECT name, args FROM spans WHERE category = '[redacted]'"),
            [("get [redacted]", '{"[redacted]":"~/x"}')],
        )
        self.assertEqual((self / "run.sqlite").stat().st_mode & 0o777, 0o600)

    def test_a_useless_file_is_named_and_the_rest_are_exported(self):
        self.write("logs/a.pt.trace.json", trace())
        self.write("logs/b.pt.trace.json", "")
        self.export("logs", status=1)
        self.assertIn("empty-file", self.done.out)
        self.assertEqual(self.query("SELECT file FROM findings WHERE rule = 'empty-file'"), [(2,)])
        self.assertEqual(self.query("SELECT DISTINCT file FROM spans"), [(1,)])

    def test_a_capture_whose_damage_leaves_no_span_is_of_no_use(self):
        capture = self.write("a.xplane.pb", host(name="garbled")[:-3])
        self.tracefix("export", "-o", "run.sqlite", capture, status=1)
        self.assertEqual(self.files(), [capture])
        self.tracefix("summary", capture, status=1)

    def test_it_appears_whole_or_not_at_all(self):
        path = FIXTURES / "pytorch/dataloader.pt.trace.json"
        limited = ("sh", "-c", 'ulimit -f 100; exec "$@"', "sh")
        done = self.tracefix("export", path, "-o", "run.sqlite", status=2, through=limited)
        self.assertIn("cannot write run.sqlite", done.err)
        self.tracefix("export", path, "missing.json", "-o", "run.sqlite", status=2)
        self.tracefix("export", "-", "-o", "run.sqlite", status=1)
        self.assertEqual(self.files(), [])

    def test_what_is_refused(self):
        self.write("w.json", trace())
        self.write("mine.db", "notes")
        self.write("open.db-wal", "")
        before = self.contents()
        for line, message in {
            "": "-o run.sqlite",
            "-o -": "regular file",
            "-o run.CSV": "SQLite database",
            "-o mine.db": "--force",
            "-o open.db --force": "open.db-wal",
        }.items():
            with self.subTest(line):
                self.assertIn(
                    message, self.tracefix("export", "w.json", *line.split(), status=2).err
                )
        self.assertEqual(self.contents(), before)

    def test_a_report_does_not_replace_it(self):
        self.export(self.write("w.json", trace()))
        self.tracefix("summary", "w.json", "-o", "run.sqlite", status=2)

    def test_the_queries_of_the_manual_give_rows(self):
        self.export(self.write("w.json", trace(annotation("Optimizer.step#SGD.step", 3700, 9))))
        scripts = re.findall(r"(?s)```sql\n(.*?);\n```", (ROOT / "docs/export.md").read_text())
        self.assertGreaterEqual(len(scripts), 4)
        for script in scripts:
            self.assertTrue([self.query(sql) for sql in script.split(";")][-1], script)


@unittest.skipIf("SQLITE" in LIBRARIES, "this build has SQLite")
class WithoutSqlite(Case):
    def test_it_says_so_and_writes_nothing(self):
        done = self.tracefix("export", self.write("w.json", trace()), "-o", "run.sqlite", status=2)
        self.assertIn("built without SQLite", done.err)
        self.assertEqual(self.files(), ["w.json"])
