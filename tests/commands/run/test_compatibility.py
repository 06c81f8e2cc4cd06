"""What earlier releases offered still works, and what they wrote still opens."""

import json
import os

from support import FIXTURES, Case, content_of, findings_of, load, rules_of

RELEASE = "release-1.0"
INTERFACE = json.loads((FIXTURES / RELEASE / "interface.json").read_text())


def removed_from(old):
    """The fields that the changelog says are gone."""
    removed = {"bound", "true_breakdown", "top_kernels", "typical_step", "memory_over_time"}
    overview = {"breakdown", "step_breakdowns", "device_busy", "input_wait", "devices"}
    return removed | overview if old.get("producer") == "tensorflow" else removed


class Earlier(Case):
    release = RELEASE

    def setUp(self):
        super().setUp()
        self.copy(self.release, "old")
        self.directory = self / "old"

    def assert_holds(self, new, old, where):
        """Every field of an old report is in the new one, with its value. Words may change."""
        if isinstance(old, dict):
            for key in old.keys() - {"message"} - removed_from(old):
                self.assert_holds(new[key], old[key], f"{where}.{key}")
        elif isinstance(old, list):
            if where.endswith("findings"):
                new = [each for each in new if each["rule"] in {known["rule"] for known in old}]
            for mine, theirs in zip(new, old, strict=True):
                self.assert_holds(mine, theirs, where)
        else:
            self.assertAlmostEqual(new, old, msg=where)


class Release10(Earlier):
    def test_its_options_and_rules(self):
        for command, options in INTERFACE["options"].items():
            listed = self.tracefix(command, "--help").out.replace(",", " ").split()
            self.assertLessEqual(set(options), set(listed), command)
        self.tracefix("explain", *INTERFACE["rules"])

    def test_the_fields_of_its_reports(self):
        for name, line in {
            "scan.json": "scan logs",
            "summary.json": "summary logs",
            "repair.json": "repair --dry-run --out-dir elsewhere logs",
        }.items():
            self.assert_holds(
                self.report(*line.split()), json.loads((self / name).read_text()), name
            )

    def test_its_repaired_trace_needs_no_repair(self):
        old = "repaired/logs/w0.pt.trace.json.gz"
        self.tracefix("check", "--strict", old)
        self.assertEqual(content_of(self.repaired(old, "-o", "again.json")), content_of(self / old))

    def test_its_copy_of_a_logdir_is_brought_up_to_date(self):
        # Git keeps no times, and that release gave each output the time of its input.
        for name in self.files():
            os.utime(self / name, (10**9, 10**9))
        self.assertFalse(rules_of(self.report("repair", "logs", status=0)) & {"stray-trace"})
        self.tracefix("repair", "--out-dir", "fresh", "logs")
        self.assertEqual(self.contents("repaired/logs"), self.contents("fresh/logs"))
        self.assertIn("tracefix", load(self / "repaired/logs/w1.pt.trace.json.gz"))

    def test_its_summary_is_a_baseline(self):
        report = self.report(
            "summary", "--baseline", "summary.json", "--tolerance", 0, "logs", status=0
        )
        self.assertEqual(report["baseline"]["Total"], 1000)

    def test_its_shards_merge(self):
        merged = self.report("scan", "--merge", "shard-1.json", "shard-2.json", status=0)
        self.assertEqual(
            findings_of(merged), findings_of(json.loads((self / "scan.json").read_text()))
        )


class Release11(Earlier):
    release = "release-1.1"

    def saved(self, name):
        return json.loads((self / name).read_text())

    def restore_times(self):
        """Git keeps none, but the journal has them."""
        for line in (self / "repaired/logs/.tracefix").read_text().splitlines()[1:]:
            receipt = json.loads(line)
            stamped = [(f"logs/{receipt['input']}", receipt)]
            stamped += [(f"repaired/logs/{each['path']}", each) for each in receipt["outputs"]]
            for name, holder in stamped:
                if "stamp" in holder:
                    time = int(holder["stamp"].split()[1].rstrip(",").replace(".", ""))
                    os.utime(self / name, ns=(time, time))

    def test_its_copy_is_brought_up_to_date(self):
        self.restore_times()
        for options in (("--steps", "2"), ()):
            report = self.report("repair", *options, "logs", status=0)
            self.assertFalse(rules_of(report) & {"stray-trace", "output-kept", "name-taken"})
            self.tracefix("repair", *options, "--out-dir", "fresh", "logs")
            self.assertEqual(self.contents("repaired/logs"), self.contents("fresh/logs"))

    def test_its_copy_outlives_the_logdir(self):
        self.restore_times()
        before = self.contents("repaired/logs")
        self.remove("logs/tf")
        (self / "logs/w0.pt.trace.json").unlink()
        self.assertIn("output-kept", rules_of(self.report("repair", "logs", status=0)))
        del before["w1.pt.trace.json.gz"]
        self.assertLessEqual(before.items(), self.contents("repaired/logs").items())

    def test_its_output_of_a_file_that_is_gone_stays(self):
        before = self.contents("single")
        (self / "logs/w1.pt.trace.json").replace(self / "logs/w0.pt.trace.json")
        self.tracefix("repair", "--out-dir", "single", "logs/w0.pt.trace.json")
        self.assertLess(before.items(), self.contents("single").items())

    def test_its_traces_need_no_repair_and_keep_their_record(self):
        for old, target in (
            ("single/w0.pt.trace.json.gz", "tensorboard"),
            ("combined.json.gz", "perfetto"),
        ):
            again = load(self.repaired(old, "--for", target, "--out-dir", "again"))
            self.assertEqual(again, load(self / old))

    def test_its_summaries_are_baselines(self):
        # The whole logdir has a truncated xplane, so it is compared but does not pass.
        for name, path, status in (
            ("summary.json", "logs", 1),
            ("summary-w0.json", "logs/w0.pt.trace.json", 0),
        ):
            arguments = ("summary", "--baseline", name, "--tolerance", 0, path)
            report = self.report(*arguments, status=status)
            self.assertEqual(report["baseline"]["Total"], 1000)
            self.assertEqual({row["verdict"] for row in report["verdicts"]}, {"ok"})

    def test_its_shards_merge_with_every_row_of_their_figures(self):
        # One of its xplanes is cut short.
        merged = self.report("summary", "--merge", "shard-1.json", "shard-2.json", status=1)
        whole = self.saved("summary.json")
        self.assertEqual(findings_of(merged), findings_of(whole))
        for new, old in zip(merged["files"], whole["files"], strict=True):
            self.assert_holds(new["measured"], old["measured"], old["path"])
        self.assertEqual(
            [[row["rank"], row["wait"]] for row in merged["runs"][0]["ranks"]], [[0, 1800], [1, 0]]
        )


class Release20(Earlier):
    """It had the rule perfetto-protobuf, and gave two findings for a trace without kernels."""

    release = "release-2.0"

    def test_its_shards_merge(self):
        merged = self.report("scan", "--merge", "shard-1.json", "shard-2.json", status=0)
        self.assertLessEqual({"unread-file", "no-kernels"}, rules_of(merged))
        self.tracefix("scan", "--ignore", "perfetto-protobuf", "logs", status=2)

    def test_its_summary_opens(self):
        self.assertIn("as it did before", self.tracefix("diff", "summary.json", "summary.json").out)

    def test_its_copy_is_brought_up_to_date(self):
        report = self.report("repair", "logs", status=0)
        self.assertFalse(rules_of(report) & {"stray-trace", "output-kept", "name-taken"})
        self.tracefix("repair", "--out-dir", "fresh", "logs")
        self.assertEqual(self.contents("repaired/logs"), self.contents("fresh/logs"))
