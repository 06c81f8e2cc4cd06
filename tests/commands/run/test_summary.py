"""What a summary says that the viewers will show, and the budgets and baselines of CI."""

from support import FIXTURES, Case
from support.captures import SOUND, host
from support.traces import (
    LOADER,
    allocation,
    annotation,
    kernel,
    launch,
    operator,
    step,
    text,
    trace,
)

PARTS = ("Kernel", "Memcpy", "Memset", "Communication", "Runtime", "DataLoader", "CpuOp", "Other")


def breakdown(**parts):
    return {**dict.fromkeys(PARTS, 0), **parts, "Total": sum(parts.values())}


def slower():
    """Its last kernel runs 300 us past the last step."""
    return trace(launch(3330, 303, 7000), kernel(3800, 500, 303, 7000))


class Figures(Case):
    def summary(self, content):
        return self.report("summary", self.write("t", content), status=0)["files"][0]

    def test_each_instant_counts_once(self):
        file = self.summary(trace())
        expected = breakdown(Kernel=400, Runtime=10, DataLoader=200, CpuOp=90, Other=300)
        self.assertEqual(file["breakdown"], expected)
        self.assertEqual([s["breakdown"] for s in file["step_breakdowns"]], [expected] * 3)

    def test_the_gpu(self):
        file = self.summary(trace())
        figures = {"utilization": 0.4, "sm_efficiency": 0.2, "occupancy": 0.25}
        self.assertEqual(
            file["devices"], [{"device": "GPU 0", "name": "Test GPU", "memory": 2**34, **figures}]
        )

    def test_a_step_ends_with_its_gpu_work(self):
        totals = [s["breakdown"]["Total"] for s in self.summary(slower())["step_breakdowns"]]
        self.assertEqual(totals, [1000, 1000, 1300])

    def test_times_from_1970_lose_no_nanosecond(self):
        content = trace(*step(1, 1712195495505828), steps=[])
        self.assertEqual(self.summary(content)["breakdown"], self.summary(trace())["breakdown"])

    def test_the_true_figure_stands_beside_the_plugins(self):
        send = [
            operator("nccl:send", 1700, 30, 9),
            launch(1710, 9, 7000),
            kernel(1850, 100, 9, 7000, "ncclSend"),
        ]
        file = self.summary(trace(*send, steps=[1]))
        self.assertEqual([file["breakdown"][k] for k in ("Kernel", "Communication")], [500, 0])
        self.assertEqual(
            [file["measured"]["breakdown"][k] for k in ("Kernel", "Communication")], [400, 100]
        )
        self.assertIn(
            "TensorBoard will show Kernel 500 us", self.tracefix("t", "--tables", "all").out
        )

    def test_a_step_that_the_plugin_drops(self):
        file = self.summary(trace(*step(4)[:3]))
        self.assertEqual([s["dropped"] for s in file["step_breakdowns"]], [False] * 3 + [True])
        self.assertEqual(
            [each["breakdown"]["Kernel"] for each in (file, file["measured"])], [400, 300]
        )

    def test_a_damaged_trace_needs_no_repair_first(self):
        damaged = text(trace()).replace(b"aten::mm", b'aten::"mm"')[:-3]
        [file] = self.report("summary", self.write("cut", damaged), status=1)["files"]
        self.assertEqual(file["breakdown"], self.summary(trace())["breakdown"])

    def test_a_repair_changes_no_figure(self):
        for path in sorted((FIXTURES / "pytorch").glob("*.json*")):
            before, after = self.report("summary", path, self.repaired(path))["files"]
            self.assertEqual(after["step_breakdowns"], before["step_breakdowns"], path.name)

    def test_an_xplane(self):
        file = self.summary(SOUND)
        self.assertEqual([file["steps"], file["measured"]["device_busy"]], [2, 500])
        expected = breakdown(Kernel=500, DataLoader=250, Other=250)
        self.assertEqual(file["measured"]["breakdown"], expected)

    def test_steps_that_only_lack_their_root_mark_are_measured(self):
        file = self.summary(host(iter_num=0))
        self.assertEqual(file["measured"]["breakdown"], breakdown(DataLoader=250, Other=750))


class Gates(Case):
    def test_budgets_hold_a_time_or_a_share(self):
        self.write("t", trace())
        for option, passes, fails in (
            ("--max", "step=1ms", "step=999us"),
            ("--max", "dataloader=20%", "dataloader=19.9%"),
            ("--max", "dataloader=0.2ms,cpu=10%", "dataloader=0.2ms,cpu=8%"),
            ("--min", "gpu=40%", "gpu=41%"),
        ):
            self.tracefix("check", option, passes, "t")
            self.assertIn("over-budget", self.tracefix("check", option, fails, "t", status=1).out)

    def test_a_budget_needs_a_known_name_and_a_unit(self):
        for budget in ("step=250", "step=10%", "speed=1ms", "step", "step=-1ms"):
            self.assertIn("--max", self.tracefix("check", "--max", budget, "t", status=2).err)

    def test_a_baseline_is_a_trace_or_a_saved_summary(self):
        self.write("new", slower())
        self.write(
            "saved", self.tracefix("summary", "--format", "json", self.write("old", trace())).data
        )
        for old in ("old", "saved"):
            out = self.tracefix("summary", "--strict", "--baseline", old, "new", status=1).out
            self.assertRegex(out, r"Step +1.00 ms +1.10 ms +\+10.0%")
            self.tracefix("summary", "--strict", "--baseline", old, "--tolerance", "20%", "new")
            self.tracefix("summary", "--baseline", old, "--tolerance", "0", "old")

    def test_a_baseline_without_figures_is_refused(self):
        self.write(
            "saved", self.tracefix("check", "--format", "json", self.write("t", trace())).data
        )
        for old in ("saved", "gone"):
            self.assertIn(old, self.tracefix("summary", "--baseline", old, "t", status=2).err)

    def test_the_statistic_chooses_the_step(self):
        self.write("t", slower())
        for statistic, time in {"median": 1000, "mean": 1100, "p95": 1300, "max": 1300}.items():
            for limit, status in ((time, 0), (time - 1, 1)):
                options = ("--statistic", statistic, "--max", f"step={limit}us")
                self.tracefix("check", *options, "t", status=status)

    def test_budgets_of_regions_operators_and_memory(self):
        regions = [annotation("load, then=wait", 1000 * i + 850, 120) for i in (1, 2, 3)]
        self.write("t", trace(*regions, allocation(2300, 2 * 10**9)))
        for passes, fails in (
            ("region:load, then=wait=120us", "region:load, then=wait=11%"),
            ("operator:aten::mm=500us", "operator:aten::mm=499us"),  # with its kernel
            ("memory=2GB", "memory=1.9GB"),
        ):
            self.tracefix("check", "--max", passes, "t")
            self.tracefix("check", "--max", fails, "t", status=1)

    def test_a_budget_that_cannot_be_measured_fails(self):
        self.write("t", trace(without=(LOADER, "gemm")))
        for budget, why in {
            "dataloader=99%": "lack their kernels",
            "region:load=1s": "no region of that name",
            "memory=1GB": "profile_memory=True",
        }.items():
            self.assertIn(why, self.tracefix("check", "--max", budget, "t", status=1).out)

    def test_no_option_of_a_viewer_switches_a_budget_off(self):
        loads = [annotation(LOADER, 1000 * i + 10, 200) for i in (1, 2, 3)]
        self.write("t", trace(*loads, without=LOADER))
        for options in (("--ignore", "dataloader-hidden"), ("--for", "perfetto"), ("--for", "hta")):
            self.tracefix("check", *options, "--max", "dataloader=19%", "t", status=1)
            self.tracefix("check", *options, "--max", "dataloader=20%", "t")
