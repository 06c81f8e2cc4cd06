"""Users are told to make their own code cheaper, and never a library's."""

from support import Case
from support.captures import plane
from support.jobs import call, frame, op, recording, region, run, silence, sync

MAIN = "train.py(1): main"


class Authors(Case):
    def assert_advised(self, is_users, *names):
        """The names lie inside each other, and the time is in the last."""
        inside, time = (), 5000
        for name in reversed(names):
            inside, time = [(frame if ".py(" in name else region)(name, time, *inside)], 1
        content = recording([op("aten::mm", 2000), *inside])
        measured = self.report("summary", self.write("t", content))["files"][0]["measured"]
        [lead] = [row for row in measured["what_if"] if row["advice"]]
        self.assertAlmostEqual(lead["saving"], 5000, delta=5)
        self.assertEqual("cheaper" in lead["advice"], is_users, lead["advice"])

    def test_a_function_is_the_users_if_the_program_starts_in_its_package(self):
        self.assert_advised(True, "app/main.py(1): main", "app/data.py(2): augment")
        self.assert_advised(False, "app/main.py(1): main", "unheard_of/data.py(2): augment")
        self.assert_advised(False, "torch/serialization.py(2): save")

    def test_without_directories_what_a_library_calls_is_the_users_only_in_their_file(self):
        def advice(*names):
            events = [("train", 0, 1000, {"step_num": 0, "_r": 1})]
            events += [(f"${name}", i, 1000 - 2 * i, {}) for i, name in enumerate(names)]
            events += [("dot", 995, 0, {"hlo_op": "dot"})]
            path = self.write("t", plane("/host:CPU", events, pool=[("dot", 0, 9, {})]))
            return str(self.report("summary", path)["files"][0]["measured"]["causes"])

        main = "job.py:1 main"
        self.assertNotIn("cheaper", advice(main, "core.py:2 bind", "unheard_of.py:3 split"))
        self.assertIn("cheaper", advice(main, "core.py:2 bind", "job.py:3 split"))
        self.assertIn("cheaper", advice(main, "data.py:3 split"))
        self.assertIn("cheaper", advice("threading.py:2 run", main))

    def test_a_region_is_of_the_function_that_opens_it(self):
        self.assert_advised(True, MAIN, "augment")
        self.assert_advised(True, MAIN, "contextlib.py(78): inner", "augment")
        self.assert_advised(False, MAIN, "torchrec/pipeline.py(3): progress", "augment")
        self.assert_advised(False, MAIN, "unheard_of/pipeline.py(3): progress", "augment")

    def test_occasional_work_is_no_different(self):
        def advice(name):
            content = recording(
                lambda step: [op("aten::mm", 2000), *[region(name, 30_000)] * (step == 3)], 8
            )
            measured = self.report("summary", self.write("t", content))["files"][0]["measured"]
            return measured["what_if"][0]["advice"]

        self.assertIn("cheaper", advice("report"))
        self.assertNotIn("cheaper", advice("FSDP::root_pre_forward"))

    def test_without_stacks_a_librarys_region_is_known_by_its_name(self):
        self.assert_advised(True, "pre_forward")
        for name in ("FullyShardedDataParallel._pre_forward", "gpu_model_runner: preprocess"):
            self.assert_advised(False, name)


class Places(Case):
    def cause(self, thread, *around):
        free = call("cudaFree", 5000)
        things = [free]
        for name in around:
            things.append(frame(name, 1, things[-1]))
        things.append(op("autograd::engine::evaluate_function: MmBackward0", 1, things[-1]))
        for thing in things:
            thing.thread = thread
        content = recording([frame(MAIN, 1, run("gemm", 500), sync(), silence(10), things[-1])])
        return self.measured(content)["causes"][0]

    def test_autograds_thread_does_not_run_the_line_that_waits_for_it(self):
        cause = self.cause(101)
        self.assertIsNone(cause["source"])
        self.assertNotIn(MAIN, cause["description"])
        self.assertEqual(self.cause(100)["source"], MAIN)

    def test_a_hook_on_that_thread_keeps_its_line(self):
        self.assertEqual(self.cause(101, "train.py(7): hook")["source"], "train.py(7): hook")
