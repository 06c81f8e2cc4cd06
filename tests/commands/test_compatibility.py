"""What release 1.0.0 offered still works, and what it wrote still opens."""

import json

from support import FIXTURES, Case, content_of, findings_of, load, rules_of

RELEASE = "release-1.0"
INTERFACE = json.loads((FIXTURES / RELEASE / "interface.json").read_text())


class Release(Case):
    def setUp(self):
        super().setUp()
        self.copy(RELEASE, "old")
        self.directory = self / "old"

    def assert_holds(self, new, old, where):
        """Every field of an old report is in the new one, with its value. Words may change."""
        if isinstance(old, dict):
            for key in old.keys() - {"message", "bound"}:
                self.assert_holds(new[key], old[key], f"{where}.{key}")
        elif isinstance(old, list):
            if where.endswith("findings"):
                new = [each for each in new if each["rule"] in {known["rule"] for known in old}]
            for mine, theirs in zip(new, old, strict=True):
                self.assert_holds(mine, theirs, where)
        else:
            self.assertAlmostEqual(new, old, msg=where)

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
