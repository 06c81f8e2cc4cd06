"""A report costs nobody a file, and a saved one is compared only with its like."""

from support import Case
from support.traces import allocation, annotation, span, trace


class Replacing(Case):
    def test_an_older_report_is_replaced_in_any_format(self):
        self.write("t", trace())
        names = ["r.html", "r.json", "r.md", "r.txt", "r.xml"]
        for command in ("summary", "check", "summary"):
            self.tracefix(command, *(f"--report={name}" for name in names), "t")
        self.assertEqual(self.files(), [*names, "t"])

    def test_any_other_file_is_kept(self):
        self.write("t", trace())
        for name, content in (("config.json", '{"lr": 0.1}'), ("notes.md", "my notes")):
            done = self.tracefix("summary", "-o", self.write(name, content), "t")
            self.assertEqual((self / f"{name}.orig").read_text(), content)
            self.assertIn(f"{name}.orig", done.err)

    def test_so_is_the_baseline_of_the_same_run(self):
        self.tracefix("summary", "-o", "b.json", self.write("t", trace()))
        saved = (self / "b.json").read_text()
        self.tracefix("summary", "--baseline", "b.json", "-o", "b.json", "t")
        self.assertEqual((self / "b.json.orig").read_text(), saved)


class Inside(Case):
    def test_a_saved_baseline_must_be_of_the_same_part(self):
        self.write("t", trace())
        inside = ("--in", "aten::mm")
        for saved in ((), inside):
            self.tracefix("summary", *saved, "-o", "b.json", "t")
            for now in ((), inside):
                status = 0 if now == saved else 2
                self.tracefix("summary", *now, "--baseline", "b.json", "t", status=status)

    def test_a_leak_elsewhere_is_not_blamed_on_what_is_looked_at(self):
        leaks = [allocation(1000 * i + 900, i * 2**21, Addr=i, Bytes=2**21) for i in (1, 2, 3)]
        inner = [allocation(1000 * i + 350, i * 2**21 - 8, Addr=9, Bytes=8) for i in (1, 2, 3)]
        self.write("t", trace(*leaks, *inner))
        self.assertIn("grows by", self.tracefix("summary", "t").out)
        self.assertNotIn("grows by", self.tracefix("summary", "--in", "aten::mm", "t").out)


class Logins(Case):
    def test_a_password_on_a_command_line_is_masked_and_a_group_is_not(self):
        for name, is_masked in (
            ("curl -u bob:Hunter2x9 x", True),
            ("curl --user=bob:Hunter2x9", True),
            ("git clone https://ghp" + "_" + "Hunter2x9" * 4 + ":x-oauth-basic@host/repo", True),
            ("wandb login --key Hunter2x9", True),
            ("docker run -u 1000:1000 x", False),
            ("python -u train.py", False),
            ("sort --key Hunter2x9", False),
        ):
            self.write("t", trace(annotation(name, 3700, 50), span("aten::t", 3710, 1)))
            out = self.tracefix("summary", "--tables", "regions", "t").out
            self.assertEqual([name in out, "[redacted]" in out], [not is_masked, is_masked], name)
