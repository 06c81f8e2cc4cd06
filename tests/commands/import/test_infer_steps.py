"""The steps that a repair adds to a server's trace."""

from support import Case, events_named
from support.traces import annotation, kernel, trace

ITERATION = "execute_context_0(0)_generation_4(4)"


class Iterations(Case):
    def steps(self, *events):
        self.remove("repaired")
        path = self.write("t.pt.trace.json", trace(*events, kernel(700, 50, 1, 1), steps=[]))
        repaired = self.repaired(path, "--for", "tensorboard")
        return [event["dur"] for event in events_named(repaired, "ProfilerStep")]

    def test_one_of_no_length_does_not_stand_in_the_way_of_a_step(self):
        empty = annotation(ITERATION, 600, 0, tid=5)
        whole = annotation(ITERATION, 600, 1000, tid=6)
        self.assertEqual(self.steps(whole), [1000])
        self.assertEqual(self.steps(empty, whole), [1000])
        self.assertEqual(len(self.steps(empty)), 1)
