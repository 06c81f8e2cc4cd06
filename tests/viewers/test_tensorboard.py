"""TensorBoard and its PyTorch plugin, through the routes that their pages use."""

from support import FIXTURES, Case
from support.captures import MARKER, SESSION, SOUND
from support.viewers import TensorBoard, eventually

DATALOADER = FIXTURES / "pytorch/dataloader.pt.trace.json"


class PyTorchPlugin(Case):
    def open(self, runs):
        self.board = TensorBoard(self, "logs")
        eventually(lambda: self.get("runs") == {"runs": runs, "loading": False})

    def get(self, route, **query):
        return self.board.get(f"plugin/pytorch_profiler/{route}", **query)

    def overview(self, run, span="default"):
        """For each step, its parts in microseconds."""
        [worker] = self.get("workers", run=run, view="Overview")
        table = self.get("overview", run=run, worker=worker, span=span)["steps"]
        names = [column["name"] for column in table["columns"] if "name" in column]
        return {row[0]: dict(zip(names[1:], row[1::2], strict=True)) for row in table["rows"]}

    def test_a_repair_brings_back_the_dataloader_and_the_distributed_view(self):
        self.copy("pytorch/dataloader.pt.trace.json", "logs/before/w.pt.trace.json")
        self.repaired(DATALOADER, "--out-dir", "logs/after")
        self.tracefix("repair", "--out-dir", "logs", FIXTURES / "pytorch/two-ranks")
        self.repaired(FIXTURES / "pytorch/no-kineto.pt.trace.json", "--out-dir", "logs/legacy")
        self.open(["after", "before", "legacy", "two-ranks"])

        self.assertEqual([step["DataLoader"] for step in self.overview("before").values()], [0] * 3)
        steps = self.report("summary", DATALOADER)["files"][0]["step_breakdowns"]
        self.assertEqual(list(self.overview("after")), [str(step["step"]) for step in steps])
        for shown, step in zip(self.overview("after").values(), steps, strict=True):
            self.assertGreater(shown["DataLoader"], 0)
            self.assertAlmostEqual(shown["DataLoader"], step["breakdown"]["DataLoader"], delta=1)
        self.assertTrue(self.overview("legacy"))
        self.assertIn("Distributed", self.get("views", run="two-ranks"))

    def test_parts_are_spans_of_one_worker_with_their_numbers_unchanged(self):
        self.repaired(DATALOADER, "--out-dir", "logs/whole")
        self.tracefix("repair", "--split", "60kB", "--out-dir", "logs/parts", DATALOADER)
        self.open(["parts", "whole"])
        spans = self.get("spans", run="parts", worker="dataloader")
        self.assertEqual(len(spans), 3)
        steps = [step for span in spans for step in self.overview("parts", span).items()]
        self.assertEqual(steps, list(self.overview("whole").items()))


class Runs(Case):
    def test_a_nested_run_appears_once_it_has_its_marker(self):
        self.write(f"logs/team/job/{SESSION}/a.xplane.pb", SOUND)
        self.write("logs/z/events.out.tfevents.1.a", MARKER)
        self.tracefix("repair", "logs")
        for fast in ("true", "false"):
            for logdir, runs in (("logs", ["z"]), ("repaired/logs", ["team/job", "z"])):
                board = TensorBoard(self, logdir, f"--load_fast={fast}")
                eventually(lambda board=board, runs=runs: sorted(board.get("runs")) == runs)
