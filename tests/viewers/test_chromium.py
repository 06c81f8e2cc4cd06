"""The HTML report in a browser that can resolve no host. TRACEFIX_SCREENSHOTS keeps pictures."""

import os
import re
import struct
import subprocess

from support import Case
from support.traces import LOADER, annotation, kernel, launch, rank_of_job, trace

MARKUP = "<img src=x onerror=document.write('run')><script>document.write('run')<\\script>&amp;"


# Sorts the ranks by their wait, then filters them, and leaves what it saw in the title.
USE_RANKS = """
const heading = [...document.querySelectorAll("th")].find(th => th.textContent.startsWith("Waits"));
const table = heading.closest("table"), filter = table.parentNode.previousElementSibling;
const visible = () => [...table.tBodies[0].rows].filter(row => row.offsetHeight > 0);
heading.click();
heading.click();
const seen = [visible()[0].cells[0].textContent, visible().length];
filter.value = "613";
filter.dispatchEvent(new Event("input"));
document.title = [...seen, visible().length].join(" ");
"""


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
        self.assertEqual(re.findall("<img|<script", document), ["<script"])
        return document

    def test_a_summary_with_markup_in_its_names(self):
        self.assertIn("Where the time goes", self.render("summary", 4))

    def test_a_scan_of_a_thousand_ranks(self):
        document = self.render("scan", 1000)
        self.assertIn("Gives them the category cpu_op", document)
        self.assertLess(len(document), 10**6)

    def test_the_straggler_among_a_thousand_ranks_is_found_by_sorting_and_filtering(self):
        for rank in range(1000):
            self.write(
                f"logs/{rank}.pt.trace.json", rank_of_job(rank, 1000, 700 if rank == 613 else 100)
            )
        page = self.tracefix("summary", "--format", "html", "logs").out
        self.assertLess(len(page), 10**6)
        self.write("page.html", page.replace("</body>", f"<script>{USE_RANKS}</script>"))
        document = self.browse("--dump-dom")
        self.assertEqual(re.findall("<title>(.*?)</title>", document)[0], "613 1000 1")
        self.assertIn("Rank 613 is the straggler", document)
