"""What `tracefix view` answers: tracks, pieces, details and matches, where those are known."""

import gzip
import json
import random
import re

from support import FIXTURES, needs_libarchive
from support.archives import zip_of
from support.ranks import data_parallel
from support.server import PIECE, ServerCase, light_of_cause
from support.traces import (
    LOADER,
    allocation,
    annotation,
    instant,
    kernel,
    launch,
    rank_of_job,
    span,
    text,
    trace,
)

US = 1000


class Timelines(ServerCase):
    def test_the_tracks_from_the_top(self):
        server = self.serve_trace(trace(allocation(1500, 4096), span("other", 1100, 5, tid=5)))
        tracks = server.get("trace")["layout"]["tracks"]
        self.assertEqual(
            [(track["type"], track["name"], track["depth"]) for track in tracks],
            [
                ("steps", "Steps", 1),
                ("causes", "GPU idle", 2),
                ("stream", "stream 7", 1),
                ("memory", "Memory of GPU 0", 1),
                ("thread", "thread 100", 3),
                ("thread", "thread 5", 1),
            ],
        )

    def test_a_kernel_has_its_times_arguments_and_launch(self):
        server = self.serve_trace(trace())
        kernel = server.get("details", span=server.pieces("stream")[1].id)
        self.assertEqual((kernel["name"], kernel["duration"]), ("gemm", 400 * US))
        self.assertIn('"stream":7', kernel["arguments"].replace(" ", ""))
        self.assertEqual(
            [(each["label"], each["start"] - kernel["start"]) for each in kernel["stack"][:2]],
            [("cudaLaunchKernel", -90 * US), ("aten::mm", -100 * US)],
        )
        operator = server.get("details", span=kernel["stack"][1]["id"])
        self.assertEqual([each["id"] for each in operator["launched"]], [kernel["id"]])
        self.assertEqual(operator["launchedTime"], 400 * US)
        self.assertIsNone(server.get("details", span=10**6))

    def test_a_gap_on_the_device_is_labelled_with_its_cause(self):
        server = self.serve_trace(trace(annotation(LOADER, 1800, 200)))
        gaps = server.pieces("causes")
        self.assertEqual((gaps[1].start, gaps[1].length), (800 * US, 600 * US))
        self.assertIn("input: a DataLoader", gaps[1].label)
        self.assertIn("short operators and launches", gaps[2].label)

    def test_a_failure_without_figures_draws_no_memory(self):
        for args, is_drawn in (({}, False), ({"Bytes": 4096}, True)):
            failure = instant("[OutOfMemory]", 1500, {"Total Allocated": 0, **args})
            tracks = self.serve_trace(trace(failure)).get("trace")["layout"]["tracks"]
            self.assertEqual("memory" in [track["type"] for track in tracks], is_drawn)

    def test_memory_keeps_its_peak_at_any_zoom(self):
        totals = [1000 + i % 7 for i in range(300)]
        totals[123] = 9000
        server = self.serve_trace(trace(*(allocation(1100 + i, n) for i, n in enumerate(totals))))
        row = server.track("memory")["row"]
        [levels] = server.get("pieces", start=0, end=2**22, bucket=2**22, rows=row)["rows"]
        self.assertLessEqual(len(levels), 6)
        self.assertEqual((max(levels[1::3]), levels[-1]), (9000, totals[-1]))

    def test_a_screen_gets_few_pieces_that_hold_every_span_and_name_the_longest(self):
        chance, spans, now = random.Random(20), [], 0
        for i in range(3000):
            spans.append((now, chance.choice([1, 2, 3, 5, 40]), f"op{i}"))
            now += spans[-1][1] + chance.choice([0, 1, 30])
        server = self.serve_trace(trace(*(span(name, *times) for *times, name in spans), steps=[]))
        for buckets in (1, 7, 100, 8000):
            pieces = server.pieces("thread", buckets=buckets)
            self.assertLessEqual(len(pieces), 2 * buckets + 2)
            rest = spans
            for piece in pieces:
                own, rest = rest[: piece.count], rest[piece.count :]
                self.assertEqual(piece.start, own[0][0] * US)
                self.assertEqual(piece.start + piece.length, sum(own[-1][:2]) * US)
                self.assertEqual(piece.label, max(own, key=lambda each: each[1])[2])
            self.assertEqual(rest, [])

    def test_spans_that_cross_get_rows_of_their_own(self):
        spans = [span("a", 0, 100), span("b", 50, 100), span("c", 60, 10), span("d", 150, 10)]
        server = self.serve_trace(trace(*spans, steps=[]))
        rows = [[each.label for each in server.pieces("thread", depth)] for depth in range(3)]
        self.assertEqual(rows, [["a", "d"], ["b"], ["c"]])

    def test_a_stray_time_does_not_squeeze_the_rest(self):
        layout = self.serve_trace(trace(span("stray", 10**9, 5, tid=9))).get("trace")["layout"]
        self.assertEqual(layout["overview"], 3000 * US)


class Highlights(ServerCase):
    def test_each_sort_of_query_counts_its_spans_and_gives_the_longest(self):
        server = self.serve_trace(trace(annotation(LOADER, 3810, 180), span("aten::mm", 2620, 350)))
        causes = server.get("trace")["layout"]["causes"]
        [waiting] = [cause for cause in causes if cause["kind"] == "input"]
        for light, count, longest in (
            ("text:GEM", 3, ("gemm", 400)),
            ("text:absent|g*m", 3, ("gemm", 400)),
            ("text:Stream=7", 3, ("gemm", 400)),
            ("name:aten::mm", 4, ("aten::mm", 350)),
            ("kernels:aten::mm\n", 3, ("gemm", 400)),
            (light_of_cause(waiting), 4, (LOADER, 200)),
        ):
            with self.subTest(light):
                matches = server.get("matches", light=light)
                details = server.get("details", span=matches["id"])
                self.assertEqual(matches["count"], count)
                self.assertEqual((details["label"], details["duration"] / US), longest)
        step = server.get("details", span=server.get("matches", light="step:2")["id"])
        self.assertEqual((step["label"], step["start"]), ("Step 2", 1000 * US))
        for light in (
            "name:gem",
            "text:mm*ge",
            "text:stream=",
            "step:9",
            "step:x",
            "cause:",
            "other:gemm",
        ):
            matches = server.get("matches", light=light)
            self.assertEqual((matches["count"], matches["id"], matches["groups"]), (0, -1, []))

    def test_a_cause_that_a_region_only_surrounds_leads_to_a_gap(self):
        kernels = [kernel(4000 + 100 * i, 10, 0, 6000 + i) for i in range(20)]
        launches = [launch(3990 + 100 * i, 0, 6000 + i) for i in range(20)]
        content = trace(annotation("backward", 3900, 2200), *launches, *kernels, steps=[])
        server = self.serve_trace(content)
        light = light_of_cause(server.get("trace")["layout"]["causes"][0])
        details = server.get("details", span=server.get("matches", light=light)["id"])
        self.assertEqual(details["cause"], 0)
        self.assertLessEqual(details["duration"], 200 * US)

    def test_much_launched_work_is_listed_from_end_to_end(self):
        work = [kernel(20 + 20 * i, 5, 0, 1 + i) for i in range(500)]
        launches = [launch(5 + 20 * i, 0, 1 + i) for i in range(500)]
        server = self.serve_trace(trace(annotation("all", 0, 10_100), *launches, *work, steps=[]))
        details = server.get("details", span=server.get("matches", light="name:all")["id"])
        self.assertEqual(details["launchedCount"], 500)
        self.assertGreater(details["launched"][-1]["start"], 9900 * US)

    def test_a_lens_closes_up_the_rows_that_it_empties(self):
        frames = [span(f"a.py({i}): f", 1290 + i, 400 - 2 * i, "python_function") for i in range(5)]
        server = self.serve_trace(trace(*frames, kernel(1850, 50, 0, 0, "ncclKernel_AllReduce")))

        def depths(lens):
            tracks = server.get("trace", lens=lens)["layout"]["tracks"]
            return {track["type"]: track["depth"] for track in tracks}

        self.assertEqual([depths(lens).get("thread") for lens in (0, 1, 2, 0)], [8, 3, None, 8])
        self.assertEqual(depths(2), {"steps": 1, "stream": 1})
        self.assertEqual(server.get("matches", light="text:gemm|nccl", lens=2)["count"], 1)

    def test_only_what_is_lit_is_in_the_lit_rows(self):
        server = self.serve_trace(trace())
        row = server.track("thread")["row"] + 1
        screen = {"start": 0, "end": 3000 * US, "bucket": US, "rows": row}
        pieces = server.get("pieces", **screen, light="name:aten::mm")
        self.assertEqual(len(pieces["rows"][0]), 6 * PIECE)
        self.assertEqual(pieces["lit"][0][1::PIECE], [300 * US, 1300 * US, 2300 * US])


class Inputs(ServerCase):
    def test_whatever_summary_takes(self):
        for path, light in (
            (FIXTURES / "pytorch/no-kineto.pt.trace.json", "text:aten::"),
            (FIXTURES / "tensorflow/tf114-keras-fit", "text:MatMul"),
            (FIXTURES / "tensorflow/tf219-keras-fit", "text:MatMul"),
            (FIXTURES / "other/clang-time-trace.json", "text:Frontend"),
            (self.write("cut.json.gz", gzip.compress(text(trace())[:-300])), "name:gemm"),
        ):
            with self.subTest(path):
                self.assertGreater(self.serve(path).get("matches", light=light)["count"], 0)
        self.assertEqual(self.files(), ["cut.json.gz"])

    @needs_libarchive
    def test_the_ranks_of_an_archive(self):
        ranks = {f"{rank}.pt.trace.json": text(trace(rank=rank, world=2)) for rank in (0, 1)}
        server = self.serve(self.write("logs.zip", zip_of(ranks)))
        self.assertEqual(server.get("matches", file=1, light="name:gemm")["count"], 3)

    def test_a_pipe_beside_a_file(self):
        self.write("piped", trace(steps=(1, 2)))
        with (self / "piped").open() as piped:
            server = self.serve("-", self.write("w.json", trace()), stdin=piped)
        counts = [server.get("matches", file=i, light="name:gemm")["count"] for i in (0, 1)]
        self.assertCountEqual(counts, [2, 3])

    def test_with_nothing_to_show_it_says_why_and_ends(self):
        done = self.tracefix("view", "--no-browser", self.write("w.json", "[1, 2"), status=1)
        self.assertIn("there is no timeline to show", done.err)
        self.assertIn("w.json", done.out)
        self.assertIn("absent.json", self.tracefix("view", "absent.json", status=2).err)


def data_of_page(server):
    return json.loads(re.search(b'id="data">(.*?)</script>', server.ask("")[1])[1])


class Runs(ServerCase):
    def test_a_reload_finds_new_files_and_an_older_page_is_told_so(self):
        self.write("logs/b.pt.trace.json", trace(rank=None))
        server = self.serve("logs")
        self.assertEqual([data_of_page(server)["edition"] for _ in range(2)], [0, 0])
        self.write("logs/a.pt.trace.json", trace(rank=None, steps=(1, 2)))
        data = data_of_page(server)
        self.assertEqual((data["edition"], len(data["files"])), (1, 2))
        self.assertEqual(server.get("matches", light="name:gemm", edition=1)["count"], 2)
        self.assertIn(b"reload", server.ask("trace", file=0, edition=0)[1])

    def test_a_baseline_is_served_beside_the_run_with_what_diff_says(self):
        slower = [annotation(LOADER, 1000 * i + 810, 180) for i in (1, 2, 3)]
        old, new = self.write("old.json", trace()), self.write("new.json", trace(*slower))
        server = self.serve(new, "--baseline", old)
        data = data_of_page(server)
        self.assertEqual([(file["id"], file["run"]) for file in data["files"]], [(0, 0), (1, -1)])
        counts = [server.get("matches", file=i, light=f"name:{LOADER}")["count"] for i in (0, 1)]
        self.assertEqual(counts, [6, 3])
        [sentence] = [block["text"] for block in data["diff"] if block["type"] == "strong"]
        self.assertIn(sentence, " ".join(self.tracefix("diff", old, new).out.split()))

    def test_a_baseline_without_a_timeline_is_refused(self):
        new = self.write("new.json", trace())
        self.tracefix("summary", new, "-o", "saved.json")
        for baseline, words in (("saved.json", "tracefix diff"), ("absent.json", "absent.json")):
            self.assertIn(words, self.tracefix("view", new, "--baseline", baseline, status=2).err)


class Ranks(ServerCase):
    def write_job(self, contents):
        for rank, content in enumerate(contents):
            self.write(f"logs/{rank}.pt.trace.json", content)
        return "logs"

    def test_ranks_are_on_one_clock(self):
        """Rank 1's host is 50 ms ahead, which the ends of the all-reduces show."""
        job = [rank_of_job(rank, 2, clock=50_000 * rank) for rank in (0, 1)]
        job = [{**content, "host_name": f"node{rank}"} for rank, content in enumerate(job)]
        server = self.serve(self.write_job(job))
        self.assertEqual(*(server.get("trace", file=rank)["origin"] for rank in (0, 1)))

    def test_a_rank_that_starts_later_is_drawn_later(self):
        early, late = data_parallel([[100, 100]] * 4)
        late["traceEvents"] = [each for each in late["traceEvents"] if each.get("ts", 1220) >= 1220]
        server = self.serve(self.write_job([early, late]))
        first, second = (server.get("trace", file=rank)["origin"] for rank in (0, 1))
        self.assertEqual(second - first, 220 * US)

    def test_ranks_take_turns_in_the_memory_that_is_allowed(self):
        server = self.serve(self.write_job(data_parallel([[100] * 3] * 3)), "--memory", "1kB")
        for rank in (0, 1, 2, 0):
            self.assertEqual(server.get("matches", file=rank, light="name:gemm")["count"], 3)
        status, reason = server.ask("trace", file=1, beside=0)
        self.assertEqual(status, 503)
        self.assertIn(b"--memory", reason)

    def test_a_rank_that_has_changed_or_gone_is_refused(self):
        server = self.serve(self.write_job(data_parallel([[100] * 3] * 3)))
        self.write("logs/1.pt.trace.json", trace(rank=1, world=3))
        (self / "logs/2.pt.trace.json").unlink()
        self.assertEqual(
            server.ask("trace", file=1), (503, b"it has changed since it was first read")
        )
        self.assertEqual([server.ask("trace", file=rank)[0] for rank in (2, 0)], [503, 200])
