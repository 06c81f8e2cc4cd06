"""The HTML report in a browser that can resolve no host. TRACEFIX_SCREENSHOTS keeps pictures."""

import os
import re
import struct
import subprocess

from support import Case
from support.traces import LOADER, annotation, kernel, launch, trace

MARKUP = "<img src=x onerror=document.write('run')><script>document.write('run')<\\script>&amp;"


class Chromium(Case):
    def browse(self, *options):
        command = [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--window-size=1100,1700",
        ]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
        command += [f"--user-data-dir={self / 'profile'}", *options, (self / "page.html").as_uri()]
        return subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=120
        ).stdout

    def render(self, command, ranks):
        for rank in range(ranks):
            late = kernel(3800, 100 + rank * 37 % 900, 303, 7000, MARKUP + "</script>")
            content = trace(
                launch(3330, 303, 7000), late, annotation(LOADER, 3700, 50), rank=rank, world=ranks
            )
            self.write(f"logs/{MARKUP if rank == 1 else rank}.pt.trace.json", content)
        self.write("page.html", self.tracefix(command, "--format", "html", "logs").data)
        pictures = []
        for scheme, number in (("light", 1), ("dark", 0)):
            path = self / os.environ.get("TRACEFIX_SCREENSHOTS", ".") / f"{command}-{scheme}.png"
            self.browse(f"--screenshot={path}", f"--blink-settings=preferredColorScheme={number}")
            pictures.append(path.read_bytes())
        self.assertEqual(struct.unpack(">II", pictures[0][16:24]), (1100, 1700))
        self.assertNotEqual(*pictures)
        document = self.browse("--dump-dom")
        self.assertIn("&lt;img src=x onerror=document.write('run')&gt;", document)
        self.assertNotRegex(document, "<img|<script")
        return document

    def test_a_summary_with_markup_in_its_names(self):
        self.assertEqual(self.render("summary", 4).count("<svg"), 1 + 4)

    def test_a_scan_of_a_thousand_ranks(self):
        document = self.render("scan", 1000)
        self.assertEqual(len(re.findall(r"<title>rank \d+ ", document)), 1000)
        self.assertIn("Gives them the category cpu_op", document)
        self.assertLess(len(document), 10**6)
