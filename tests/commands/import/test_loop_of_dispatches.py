"""JAX's steps are inferred from its dispatches. Times are microseconds."""

from support import Case
from support.captures import plane


def job(names, runs_at=lambda start: start + 20):
    """Each function is dispatched in a millisecond of its own, and runs one operation."""
    starts = range(0, 1000 * len(names), 1000)
    loop = [(f"PjitFunction({name})", starts[i], 10, {}) for i, name in enumerate(names)]
    pool = [("dot.1", runs_at(start), 980, {"hlo_op": "dot.1"}) for start in starts]
    return plane("/host:CPU", loop, tf_XLAEigen=pool)


class Dispatches(Case):
    def lengths(self, content, *options):
        report = self.report("summary", *options, self.write("t", content))
        return [row["Total"] for row in report["files"][0]["measured"]["each_step"]]

    def test_a_step_runs_from_one_call_of_the_rarest_function_to_the_next(self):
        content = job(["init", *["split", "layer", "layer"] * 4])
        self.assertEqual(self.lengths(content), [3000] * 4)
        self.assertEqual(self.lengths(content, "--ignore=inferred-steps"), [13_000])

    def test_the_layers_of_one_pass_are_no_steps(self):
        self.assertEqual(self.lengths(job([*["layer"] * 8, "loss"])), [9000])

    def test_a_loop_that_runs_ahead_of_the_work_shows_none(self):
        self.assertEqual(self.lengths(job(["update"] * 5, lambda start: start + 4020)), [9000])
