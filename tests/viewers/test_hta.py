"""Holistic Trace Analysis."""

import json

from support import Case
from support.traces import text, trace
from support.viewers import temporal_breakdown


def sound(rank):
    content = text(trace(rank=rank, world=2, steps=range(1, 5 + rank)))
    return content.replace(b'"Runtime"', b'"cuda_runtime"').replace(b'"Kernel"', b'"kernel"')


class Hta(Case):
    def test_both_ranks_load_and_keep_their_temporal_breakdown(self):
        for rank in (0, 1):
            self.write(f"sound/{rank}.json", sound(rank))
            # Minified, so that HTA finds no rank, and then cut short.
            self.write(
                f"logs/{rank}.json", json.dumps(json.loads(sound(rank)), separators=",:")[:-2]
            )
        self.tracefix("repair", "--for", "hta", "logs")
        after = temporal_breakdown(self / "repaired/logs")
        self.assertEqual([row["rank"] for row in after], [0, 1])
        self.assertEqual(after, temporal_breakdown(self / "sound"))
