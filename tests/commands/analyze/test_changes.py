"""What differs from a baseline, by name."""

from support import Case
from support.jobs import op, recording


class Changes(Case):
    def test_a_table_that_the_baseline_lacks_shows_no_change(self):
        self.write("old", recording([op("aten::mm", 1000)]))
        self.write("new", recording([op("aten::sort", 1000)]))
        for options, names in (((), {"aten::mm", "aten::sort"}), (("--tables", "steps"), set())):
            self.write("saved", self.report("summary", *options, "old"))
            changes = self.report("summary", "--baseline", "saved", "new")["changes"]
            self.assertEqual({row["name"] for row in changes}, names)
