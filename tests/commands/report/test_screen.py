"""The first screen: what `tracefix PATH` prints."""

import re

from support import FIXTURES, Case
from support.jobs import frame, op, recording, region, run, silence, sync
from support.ranks import data_parallel
from support.traces import LOADER, span


def cold_job(step):
    return [silence(0 if step else 90_000), region(LOADER, 6000), run("gemm_bf16", 3980), sync()]


class Screen(Case):
    def screen(self, *arguments):
        out = self.tracefix(*arguments, status=None).out
        lines = out.splitlines()
        self.assertTrue(0 < len(lines) <= 30 and max(map(len, lines)) <= 100, out)
        return out

    def test_a_path_alone_is_a_summary(self):
        self.write("t", recording(cold_job))
        self.assertEqual(self.screen("t"), self.screen("summary", "t"))
        self.assertIn('"measured"', self.tracefix("t", "--format", "json").out)
        self.assertIn("did you mean 'summary'", self.tracefix("sumary", "t", status=2).err)
        self.assertIn("absent.json: ", self.tracefix("absent.json", status=2).err)

    def test_a_file_named_like_a_command_does_not_hide_it(self):
        self.write("check", recording(cold_job))
        self.assertIn("check needs a path", self.tracefix("check", status=2).err)

    def test_every_format_starts_from_the_step_without_start_up(self):
        self.write("t", recording(cold_job))
        for form in ("text", "markdown", "html"):
            out = self.tracefix("t", "--format", form).out
            self.assertIn("A step takes 10.0 ms, and the GPU works for 40% of it.", out)
            self.assertIn("Step 0 is start-up (100 ms)", out)
            self.assertRegex(out, r"1\. .*input.*10\.0 ms -\S+ 4\.00 ms at best")

    def test_its_causes_are_those_of_a_steady_step(self):
        out = self.screen(self.write("t", recording(cold_job)))
        self.assertEqual(re.findall(r"% +([\d.]+ ms)", out), ["6.00 ms", "3.98 ms"])

    def test_it_leaves_viewers_to_check(self):
        content = recording([op("aten::mm", 100)], marks=False, steps=1)
        self.assertNotRegex(self.screen(self.write("t", content)), "viewer|TensorBoard")
        self.assertIn("no-steps", self.tracefix("check", "t").out)

    def test_a_device_that_only_communicates_is_not_just_called_busy(self):
        for exchange, says in ((6000, True), (100, False)):
            job = [run("gemm", 4000), run("ncclDevKernel_AllReduce_Sum_f32", exchange), sync()]
            out = self.screen(self.write("t", recording(job)))
            self.assertEqual("for 60% it only communicates" in " ".join(out.split()), says, out)

    def test_a_step_that_outlasts_the_recording_gets_no_prediction(self):
        for length, is_refused in ((1000, True), (5000, False)):
            content = recording([op("aten::mm", 500), silence(4500)], steps=1)
            whole = span("PyTorch Profiler (0)", 1000, length, "Trace", pid="Spans", tid="Profiler")
            content["traceEvents"].append(whole)
            out = self.screen(self.write("t", content))
            self.assertEqual(" at best" not in out, is_refused, out)

    def test_long_names_are_wrapped_and_stay_text(self):
        names = [f"{'é' * 80}\x1b[2J{'x' * 90}.py({n}): f" for n in range(6)]
        content = recording([frame(name, 1000) for name in names])
        self.assertNotIn("\x1b", self.screen(self.write("n" * 150, content)))

    def test_many_ranks_fit(self):
        for rank, content in enumerate(data_parallel([[100] * 39 + [900]] * 4)):
            self.write(f"logs/w{rank}.pt.trace.json", content)
        self.assertIn("Rank 39 is the straggler", self.screen("logs"))

    def test_many_runs_and_many_files_fit(self):
        paths = [self.write(f"logs/{n}/w.pt.trace.json", recording(cold_job)) for n in range(40)]
        self.assertIn("40 runs", self.screen("logs"))
        self.assertEqual(self.screen(*paths[:2]).count("A step takes"), 2)
        self.screen(*paths)

    def test_the_fixtures_fit(self):
        for path in FIXTURES.glob("pytorch/*.json*"):
            self.screen(path)
        self.screen(FIXTURES, "--ignore=gzip-damaged,truncated,torn-event,truncated-xplane")

    def test_tables_that_were_asked_for_are_not_cut_to_it(self):
        self.write("t", recording(cold_job, steps=40))
        out = self.tracefix("t", "--tables", "each_step", "--top", 40).out
        self.assertEqual(out.count("steady"), 39)
