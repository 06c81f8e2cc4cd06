"""Sharing a trace. The credentials are made up here, so that no file of the project holds one."""

import json
import random
import string

from support import FIXTURES, Case, content_of, findings_of, load, rules_of
from support.captures import SOUND
from support.traces import span, trace


def made_up(prefix, size, alphabet=string.ascii_letters + string.digits):
    return prefix + "".join(random.Random(prefix).choices(alphabet, k=size))


PLAIN = made_up("", 24)
HUB = made_up("hf" + "_", 34)
FORMS = [
    HUB,
    made_up("ghp" + "_", 36),
    made_up("sk" + "-proj-", 40),
    made_up("AK" + "IA", 16, string.ascii_uppercase),
    made_up("ey" + "J", 20) + made_up(".", 30) + made_up(".x", 30),
]
PLACES = [
    ("WANDB_API_KEY", {"WANDB_API_KEY": PLAIN}),
    ("dbPassword", {"config": {"list": [{"dbPassword": PLAIN}]}}),
    ("AWS_SECRET_ACCESS_KEY", {"env": ["A=1", f"AWS_SECRET_ACCESS_KEY={PLAIN}"]}),
    ("hub_token", {"settings": json.dumps({"a": 1, "hub_token": PLAIN})}),
    ("api-key", {"command": f"vllm serve --api-key {PLAIN} --port 1"}),
    ("api-key", {"argv": ["vllm", "--api-key", PLAIN]}),
    ("index", {"index": "https://me:" + PLAIN + "@example.invalid/simple"}),
    ("pem", {"pem": "-----BEGIN RSA PRIVATE" + f" KEY-----\n{PLAIN}\n-----END RSA"}),
    ("ERROR", {"ERROR": [f"login with {HUB} failed"]}),
    *(("note", {"note": f"see {form}."}) for form in FORMS),
]


class Secrets(Case):
    def test_the_key_is_named_and_the_value_is_never_printed(self):
        for key, header in PLACES:
            with self.subTest(header):
                path = self.write("w.pt.trace.json", trace(**header))
                [found] = [
                    f for f in findings_of(self.report("check", path)) if f["rule"] == "secret"
                ]
                self.assertIn(key, found["message"])
                self.assertEqual((found["severity"], found["fixable"]), ("warning", False))
                output = self.repaired(path, "--redact")
                shown = content_of(output).decode()
                for form in ("text", "json", "html", "github", "junit"):
                    shown += self.tracefix("check", "--format", form, path).out
                for value in (PLAIN, *FORMS):
                    self.assertNotIn(value[-12:], shown)
                self.assertNotIn("secret", rules_of(self.report("check", output)))

    def test_what_only_sounds_like_one(self):
        header = {
            "max_tokens": "4096",
            "TOKENIZERS_PARALLELISM": "false",
            "pad_token": "[PAD]",
            "SSH_AUTH_SOCK": "/tmp/agent.1",
            "GOOGLE_APPLICATION_CREDENTIALS": "/etc/key.json",
            "PWD": "work",
            "sort_key": "cuda_time",
            "trace_id": "3F1C0A9B7E5D4C2A8B6F0E1D2C3B4A59",
            "model": "sk-learn-benchmark-results-final",
            "HF_TOKEN": "",
        }
        self.tracefix("check", "--strict", self.write("w.pt.trace.json", trace(**header)))


class Redacting(Case):
    def test_names_go_from_header_and_events(self):
        environment = {"PATH": "/bin", "HOME": "/data/x", "USER": "bob", "PROJECT": "unicorn"}
        events = [
            span("open(gpu-17, bob, carol)", 3700, 1, args={"token": HUB, "job": environment}),
            span("/home/carol/net.py(3): f", 3702, 1, "python_function"),
            span("C:\\Users\\Dan Doe\\net.py(3): g", 3704, 1, "python_function"),
            {"ph": "M", "name": "process_labels", "pid": 100, "args": {"labels": "node9 CPU"}},
        ]
        header = {
            "host_name": "gpu-17.lab.example",
            "traceName": "/home/alice/logs/node9_4242.1798191054.pt.trace.json",
            "launcher": environment,
        }
        output = self.repaired(self.write("w.json", trace(*events, **header)), "--redact")
        shown = content_of(output).decode()
        for word in ("gpu-17", "lab.", "alice", "bob", "carol", "Doe", "node9", "unicorn", HUB):
            self.assertNotIn(word, shown)
        self.assertIn("/home/user/net.py(3): f", shown)
        self.assertGreater(load(output)["tracefix"]["fixes"]["redacted"], 9)
        again = self.repaired(output, "--redact", "--out-dir", "again")
        self.assertEqual(content_of(again), content_of(output))

    def test_an_environment_that_is_spread_over_the_header(self):
        header = {"PATH": "/bin", "HOME": "/data/x", "PROJECT": "unicorn", "with_stack": 1}
        written = load(self.repaired(self.write("w.json", trace(**header)), "--redact"))
        self.assertEqual((written["PROJECT"], written["with_stack"]), ("[redacted]", 1))

    def test_the_figures_stay_whatever_the_user_is_called(self):
        original = load(FIXTURES / "pytorch/dataloader.pt.trace.json")
        header = {"user": "step", "owner": "aten", "host_name": "DataLoader"}
        self.write("w.json", json.dumps({**original, **header}, default=float))
        before = self.report("summary", "w.json")["files"][0]
        after = self.report("summary", self.repaired("w.json", "--redact"))["files"][0]
        self.assertEqual(after["step_breakdowns"], before["step_breakdowns"])

    def test_a_capture_is_refused_and_not_passed_on(self):
        self.write("logs/plugins/profile/one/a.xplane.pb", SOUND)
        self.write("logs/events.out.tfevents.1.node7", "scalars")
        self.assertIn("--for perfetto", self.tracefix("repair", "--redact", "logs", status=2).err)
        self.assertEqual(self.contents("repaired/logs"), {})
