"""The command line's manners, and that the manual and the completions agree with the program."""

import json
import re
import shlex
import shutil
import subprocess
import unittest

from support import FIXTURES, LIBRARIES, ROOT, TRACEFIX, Case, schema

COMMANDS = (
    "record",
    "check",
    "repair",
    "scan",
    "summary",
    "diff",
    "view",
    "combine",
    "export",
    "explain",
)
PAGES = [ROOT / "README.md", FIXTURES / "README.md", *(ROOT / "docs").glob("*.md")]
COMPLETIONS = ROOT / "scripts/completions"
OPTION = r"--[a-z][a-z-]*"
LISTED_OPTION = rf"(?m)^  (?:-., |    )({OPTION})"


class Manual(Case):
    def options(self, command):
        return set(re.findall(LISTED_OPTION, self.tracefix(command, "--help").out))

    def rules(self):
        return re.findall(r'<a name="(.*?)">', (ROOT / "docs/rules.md").read_text())


class Manners(Case):
    def test_the_version_is_the_headers(self):
        header = (ROOT / "include/tracefix/tracefix.h").read_text()
        [version] = re.findall(r'define TRACEFIX_VERSION "(.*)"', header)
        self.assertEqual(self.tracefix("--version").out.split()[:2], ["tracefix", version])

    def test_the_help_fits_one_screen_and_has_every_command(self):
        lines = self.tracefix("--help").out.splitlines()
        self.assertLess(len(lines), 24)
        self.assertLessEqual(max(map(len, lines)), 80)
        self.assertEqual([line.split()[0] for line in lines if line.endswith("?")], [*COMMANDS])

    def test_the_help_of_a_command_starts_with_five_options_and_repeats_none(self):
        for command in COMMANDS:
            parts = self.tracefix(command, "--help").out.split("\nExamples:\n")
            usual, others = (re.findall(LISTED_OPTION, part) for part in parts)
            self.assertEqual(len(usual), 1 if command == "explain" else 5, command)
            self.assertCountEqual(usual + others, {*usual, *others}, command)

    def test_each_commands_help_speaks_of_that_command(self):
        for command, own, foreign in (
            ("record", "./recording-TIME", r"repaired|keep only"),
            ("repair", "./repaired", "recording-TIME|SQLite"),
            ("summary", "write the report", "write the trace|keep only"),
            ("export", "write the database", "write the trace|JSON gives"),
            ("view", "beside this one", "saved JSON|Exit status"),
            ("explain", "text or markdown", "junit"),
        ):
            text = self.tracefix(command, "--help").out
            self.assertIn(own, text)
            self.assertNotRegex(text, foreign)

    def test_options_may_come_before_a_path_without_a_command(self):
        path = FIXTURES / "pytorch/dataloader.pt.trace.json"
        for options in (("--strict",), ("-j", "1"), ("--in", "check"), ("--top=2", "--")):
            self.assertEqual(
                self.tracefix(*options, path, status=None).out,
                self.tracefix("summary", *options, path, status=None).out,
            )

    def test_diff_and_export_measure_a_trace_as_a_whole_if_no_steps_may_be_inferred(self):
        path = FIXTURES / "pytorch/no-steps.pt.trace.json.gz"
        commands = [("diff", path, path)] + [("export", path, "-o", "a.db")] * (
            "SQLITE" in LIBRARIES
        )
        for command in commands:
            reports = (self.report(*command, *more) for more in ((), ("--ignore=inferred-steps",)))
            inferred, whole = (each["files"][0]["measured"]["step_count"] for each in reports)
            self.assertEqual([inferred > 1, whole], [True, 1])

    def test_json_is_named_after_its_writer_only_where_that_is_known(self):
        jax, clang = (
            FIXTURES / "other" / name for name in ("jax.json.gz", "clang-time-trace.json")
        )
        self.assertIn("TensorFlow or JAX (JSON)", self.tracefix(jax).out)
        self.assertIn("a trace in Chrome's JSON", self.tracefix(clang).out)

    def test_one_output_for_several_traces_says_what_to_type(self):
        said = self.tracefix("repair", "-o", "x.json", FIXTURES / "pytorch/two-ranks", status=2).err
        self.assertRegex(said, "`--out-dir DIR`.*`tracefix combine")

    def test_the_merged_shards_of_a_repair_are_not_called_sound(self):
        logs = FIXTURES / "pytorch/two-ranks"
        reports = [self.write(k, self.report("repair", f"--shard={k}/2", logs)) for k in "01"]
        self.assertRegex(self.tracefix("scan", "--merge", *reports).out, r"\d fixed; no errors")

    def test_wrong_usage_says_what_is_wrong(self):
        for line, message in {
            "": "Usage:",
            "chekc x": "did you mean 'check'?",
            "check --strcit x": "did you mean '--strict'?",
            "check --ignore no-step x": "did you mean 'no-steps'?",
            "explain bare-aray": "did you mean 'bare-array'?",
            "check": "needs a path",
            "--strict": "summary needs a path",
            "--for hta check x": "the command must come first",
            "check x --for": "needs a value",
            "check --in-place x": "does not take --in-place",
            "check --format yaml x": "not 'yaml'",
        }.items():
            with self.subTest(line):
                done = self.tracefix(*line.split(), status=2)
                self.assertIn(message, done.err)
                self.assertEqual(done.out, "")

    def test_under_json_a_failure_is_a_report_too(self):
        for line in ("check --strcit x", "summary", "chekc x", "check absent", "summary --in= x"):
            with self.subTest(line):
                done = self.tracefix(*line.split(), "--format=JSON", status=2)
                report = json.loads(done.out)
                self.assertEqual([report["status"], schema.faults(report)], [2, []])
                self.assertIn(report["failures"][0], done.err)

    def test_every_kind_of_cause_and_every_table_is_explained(self):
        refusal = self.tracefix("summary", "--tables", "x", "t", status=2).err
        tables = re.search("choose from (.*), or all", refusal)[1].split(", ")
        words = (ROOT / "src/analyze/causes/words.c").read_text()
        kinds = re.findall(r'"(.*?)"', re.search(r"(?s)cause_kind_names.*?};", words)[0])
        self.assertGreater(min(len(tables), len(kinds)), 10)
        for sort, names in (("table", tables), ("cause", kinds), ("word", ["straggler", "mfu"])):
            for name in names:
                self.assertIn(f"{name}: a {sort}", self.tracefix("explain", name).out)

    def test_nothing_is_suggested_for_a_word_that_is_like_nothing(self):
        self.assertNotIn("did you mean", self.tracefix("xyzzy", status=2).err)


class Pages(Manual):
    def test_the_page_of_rules_is_the_table_of_rules(self):
        written = self.tracefix("explain", "--format", "markdown").out
        self.assertEqual((ROOT / "docs/rules.md").read_text(), written)

    def test_the_man_page_gives_each_command_its_options(self):
        page = (ROOT / "docs/tracefix.1").read_text().replace("\\-", "-")
        entries = re.findall(rf"(?m)^\.TP\n.*?({OPTION})\\fR[^(\n]*(?:\((.*)\))?$", page)
        everywhere = {"--version"}.union(*map(self.options, COMMANDS))
        self.assertEqual({option for option, _ in entries}, everywhere)
        for command in COMMANDS:
            self.assertIn(f".B {command}\n", page)
            documented = {option for option, takers in entries if command in takers}
            self.assertEqual(documented, self.options(command), command)

    def test_every_console_example_is_what_the_program_prints(self):
        shutil.copytree(FIXTURES / "pytorch", self.directory, dirs_exist_ok=True)
        text = "".join(page.read_text() for page in PAGES)
        blocks = "".join(re.findall(r"(?s)```console\n(.*?)```", text))
        examples = re.findall(r"(?ms)^\$ tracefix (.*?)\n(.*?)(?=^\$ |\Z)", blocks)
        self.assertGreaterEqual(len(examples), 3)
        for line, shown in examples:
            if line.startswith("export") and "SQLITE" not in LIBRARIES:
                continue
            self.assertEqual(self.tracefix(*shlex.split(line), status=None).out, shown)

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    text = (page.parent / (name or page.name)).read_text(errors="replace")
                    headings = re.findall(r'(?m)(?:^#+ |<a name=")([^"\n]*)', text)
                    self.assertIn(anchor, ["", *(h.lower().replace(" ", "-") for h in headings)])

    def test_every_page_that_the_source_names_is_there(self):
        sources = [
            path for path in (ROOT / "src").rglob("*") if path.suffix in (".c", ".h", ".def")
        ]
        named = {
            name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text())
        }
        self.assertIn("docs/limits.md", named)
        self.assertEqual([name for name in named if not (ROOT / name).exists()], [])

    def test_every_field_of_a_report_is_described(self):
        page = (ROOT / "docs/json-report.md").read_text()
        for command in ("check", "repair", "summary"):
            report = self.report(command, FIXTURES / "pytorch/made-up-gpu.pt.trace.json")
            for key in re.findall(r'"(\w+)":', json.dumps(report)):
                self.assertIn(f"`{key}`", page)


class Completions(Manual):
    def bash(self, *words):
        script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _tracefix "$1" "${@: -1}" "${@: -2:1}"; printf '%s\\n' "${COMPREPLY[@]}" """
        command = ["bash", "-c", script, COMPLETIONS / "tracefix.bash", TRACEFIX, *words]
        return subprocess.check_output(command, text=True).split()

    def zsh(self, *words):
        """What the function hands to zsh's own completers."""
        script = """_arguments() print -l -- "$@"; _describe() print -l -- "${(@P)2}"
            words=("$@"); CURRENT=$#; . $0"""
        command = ["zsh", "-fc", script, COMPLETIONS / "_tracefix", "tracefix", *words]
        return subprocess.check_output(command, text=True)

    def test_bash_offers_the_commands_and_their_options(self):
        self.assertEqual(self.bash(""), [*COMMANDS, "--help", "--version"])
        for command in COMMANDS:
            self.assertEqual(set(self.bash(command, "--")), self.options(command), command)

    def test_bash_offers_values_and_leaves_paths_to_the_shell(self):
        self.assertEqual(self.bash("explain", ""), self.rules())
        self.assertEqual(self.bash("check", "--for", "p"), ["perfetto"])
        self.assertEqual(self.bash("check", "--for", "=", "h"), ["hta"])
        self.assertEqual(self.bash("check", "--ignore", "x,bare-a"), ["x,bare-array"])
        self.assertEqual(self.bash("check", "--strict", ""), [])

    @unittest.skipUnless(shutil.which("zsh"), "needs zsh")
    def test_zsh_offers_the_commands_and_their_options(self):
        self.assertEqual(re.findall(r"(?m)^([a-z]+):", self.zsh("")), [*COMMANDS])
        for command in COMMANDS:
            offered = set(re.findall(rf"({OPTION})=?\[", self.zsh(command, "--")))
            self.assertEqual(offered, self.options(command), command)
