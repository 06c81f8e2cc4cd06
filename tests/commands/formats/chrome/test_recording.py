"""What is blamed for kernels that a trace lacks."""

import json

from support import Case, findings_of
from support.traces import launch, trace


class Blame(Case):
    def test_the_copy_of_a_cut_file_does_not_blame_the_profiler(self):
        whole = trace(*(launch(3500 + 9 * i, 303, 9000 + i) for i in range(9)))
        for content, blame in ((whole, "CUPTI"), (json.dumps(whole)[:-2], "(truncated)")):
            copy = self.write("t.pt.trace.json", content)
            for rank in (1, 2):  # the second repair puts the first's record inside its own
                output = self / f"{rank}.pt.trace.json"
                self.report("repair", copy, "--rank", rank, "--force", "-o", output)
                copy = output
                found = findings_of(self.report("check", copy))
                [text] = (each["message"] for each in found if each["rule"] == "kernels-stop-early")
                self.assertEqual(
                    [word for word in ("CUPTI", "(truncated)") if word in text], [blame]
                )
