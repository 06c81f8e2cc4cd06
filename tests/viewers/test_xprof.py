"""xprof, today's viewer of TensorFlow's and JAX's captures, as a plugin of TensorBoard."""

import urllib.error

from support import FIXTURES, Case
from support.viewers import TensorBoard

[STEPS] = (FIXTURES / "tensorflow/tf219-steps").rglob("*.xplane.pb")
[KERAS] = (FIXTURES / "tensorflow/tf219-keras-fit").rglob("*.xplane.pb")


class Xprof(Case):
    def open(self, logdir):
        board = TensorBoard(self, logdir, environment="xprof")
        self.get = lambda route, **query: board.get(f"plugin/profile/{route}", **query)

    def says_no_steps(self, run):
        return "No step marker" in str(self.get("data", run=run, tag="overview_page", host="vm"))

    def test_it_opens_a_repaired_logdir(self):
        whole = STEPS.read_bytes()
        self.write("logs/hosts/plugins/profile/s/a.xplane.pb", b"")
        self.write("logs/hosts/plugins/profile/s/vm.xplane.pb", whole)
        self.write("logs/misplaced/vm.xplane.pb", whole)
        self.write("logs/cut/plugins/profile/s/vm.xplane.pb", whole[: len(whole) * 99 // 100])
        self.write("logs/keras/plugins/profile/s/vm.xplane.pb", KERAS.read_bytes())
        self.tracefix("repair", "--infer-steps", "logs")

        self.open("repaired/logs")
        runs = ["cut/s", "hosts/s", "keras/s", "misplaced/recovered"]
        self.assertEqual(sorted(self.get("runs")), runs)
        for run in runs:
            self.assertIn("overview_page", self.get("run_tools", run=run))
            self.assertFalse(self.says_no_steps(run), run)

        self.open("logs")
        self.assertNotIn("misplaced/recovered", self.get("runs"))
        self.assertTrue(self.says_no_steps("keras/s"))
        with self.assertRaises(urllib.error.HTTPError):
            self.says_no_steps("cut/s")
