"""Each repair for Perfetto cures a loss in the real one."""

from unittest.mock import ANY

from support import FIXTURES, Case, load
from support.perfetto import imported
from support.traces import span, trace


def flow(start, end, **fields):
    event = {"cat": "ac2g", "name": "ac2g", "id": 1, "pid": 100, "tid": 100, "bp": "e", **fields}
    return {**event, "ph": "s", "ts": start}, {**event, "ph": "f", "ts": end, "pid": 0, "tid": 7}


class Perfetto(Case):
    def test_what_it_lost_is_there_after_a_repair(self):
        for error, events in {
            "slice_drop_overlapping_complete_event": (span("a", 3500, 200), *flow(3650, 3700)),
            "trace_sorter_negative_timestamp_dropped": (span("a", -50, 10), *flow(3315, 3400)),
            "flow_no_enclosing_slice": (span("a", 3650, 9, tid="9"), *flow(3650, 3700, tid=9)),
            "flow_invalid_id": (span("a", 3650, 9), *flow(3650, 3700, id="not hex")),
        }.items():
            with self.subTest(error):
                path = self / self.write(f"{error}.json", trace(*events))
                self.assertIn(error, imported(path)["errors"])
                time = sum(event.get("dur", 0) for event in load(path)["traceEvents"])
                self.assertEqual(
                    imported(self.repaired(path, "--for", "perfetto")),
                    {"slices": 16, "time": time, "flows": 1, "args": ANY, "errors": {}},
                )

    def test_it_imports_every_event_of_a_converted_capture(self):
        for path in (*FIXTURES.rglob("*.xplane.pb"), *FIXTURES.rglob("local.trace")):
            with self.subTest(path):
                output = self.repaired(path, "--for", "perfetto", "-o", "capture.json.gz")
                shown = imported(output)
                self.assertEqual(shown["errors"], {})
                spans = sum(event["ph"] == "X" for event in load(output)["traceEvents"])
                self.assertEqual(shown["slices"], spans)
