"""Steps are inferred only where the whole work repeats."""

from support import Case
from support.jobs import Thing, call, op, recording, region, sync, work
from support.traces import LOADER


def ops(names, time=100):
    return [op(f"aten::{name}", time) for name in names.split()]


def kernels(names):
    return [call("cudaLaunchKernel", 100, work(name, 50)) for name in names.split()]


def module(name, *inside):
    return Thing("python_function", f"nn.Module: {name}", 0, inside, args={"Python module id": 1})


UPDATE = region("Optimizer.step#SGD.step", 100)
LAYER = ops("layer_norm linear gelu add")
FORWARD = [*ops("embedding"), *LAYER * 5, *ops("linear")]
BACKWARD = op("autograd::engine::evaluate_function: MmBackward0", 1000)
TOKEN = [*FORWARD, *ops("select argmax cat is_nonzero")]
SET_UP = ops("ones cumsum sub eq masked_fill lt any isin to")


class Inference(Case):
    def measured(self, things, *options):
        self.write("t", recording(things, steps=1, marks=False))
        return self.report("summary", *options, "t")["files"][0]["measured"]

    def lengths(self, things, *options):
        return [row["Total"] for row in self.measured(things, *options)["each_step"]]

    def test_whole_passes_are_steps_and_layers_are_not(self):
        self.assertEqual(self.lengths(FORWARD * 4), [2200] * 4)
        self.assertEqual(self.lengths(FORWARD), [2200])
        self.assertEqual(self.lengths(FORWARD * 2), [4400])
        self.assertEqual(self.lengths([*LAYER * 9, *ops("conv2d")]), [3700])

    def test_what_repeats_inside_one_call_of_a_module_is_its_layers(self):
        layer = [*LAYER, *ops("max_pool2d")]
        self.assertEqual(self.lengths(layer * 5), [500] * 5)
        self.assertEqual(self.lengths([module("Encoder_0", *layer * 5)]), [2500])

    def test_turns_that_may_be_layers_are_steps_only_on_request(self):
        self.assertEqual(self.lengths(LAYER * 5), [2000])
        self.assertEqual(self.lengths(LAYER * 5, "--infer-steps"), [400] * 5)
        self.assertEqual(self.lengths([*LAYER, sync("cudaDeviceSynchronize")] * 5)[1:4], [405] * 3)
        self.assertEqual(self.lengths([*LAYER * 16, *ops("mean")] * 4), [6500] * 4)

    def test_the_calls_of_a_model_or_a_region_are_steps(self):
        self.assertEqual(self.lengths([module("Encoder_0", *LAYER * 5)] * 3), [2000] * 3)
        self.assertEqual(self.lengths([region("infer", 0, *LAYER * 5)] * 3), [2000] * 3)

    def test_calls_inside_one_pass_are_no_steps(self):
        self.assertEqual(self.lengths([module(f"Block_{n}", *LAYER) for n in range(5)]), [2000])
        denoise = [region("denoise", 0, *LAYER)] * 5
        for other in ([*ops("embedding"), *denoise], [*denoise, *ops("conv2d")]):
            self.assertEqual(self.lengths(other), [2100])

    def test_two_optimizers_end_one_step(self):
        self.assertEqual(self.lengths([*FORWARD, BACKWARD, UPDATE, UPDATE] * 3), [3400] * 3)
        critic, generator = [*LAYER, BACKWARD, UPDATE], [*FORWARD, BACKWARD, UPDATE]
        self.assertEqual(self.lengths([*critic, *generator] * 3), [4800] * 3)
        self.assertEqual(self.lengths(generator * 6), [3300] * 6)

    def test_batches_that_are_fetched_beforehand_start_no_steps(self):
        things = [*[region(LOADER, 100)] * 3, *[*FORWARD, BACKWARD, UPDATE] * 3]
        self.assertEqual(self.lengths(things), [3600, 3300, 3300])

    def test_set_up_and_a_little_logging_hide_no_loop(self):
        things = [*ops("uniform_ copy_"), *FORWARD * 3, *ops("item"), *FORWARD * 3]
        self.assertEqual(self.lengths(things), [2200, 2200, 2300, 2200, 2200, 2200])

    def test_a_user_can_turn_it_off(self):
        self.assertEqual(self.lengths(FORWARD * 4, "--ignore=inferred-steps"), [8800])
        self.tracefix("check", "--max", "step=3ms", "t", status=0)
        self.tracefix("check", "--max", "step=3ms", "--ignore=inferred-steps", "t", status=1)

    def test_a_fetch_that_no_training_follows_starts_no_step(self):
        train, validate = [region(LOADER, 100), *FORWARD, BACKWARD], [region(LOADER, 100), *FORWARD]
        things = [*train * 2, region(LOADER, 50), *validate * 3, *train * 2]
        self.assertEqual(self.lengths(things), [3300, 3300, 10_250, 3300])

    def test_generation_has_a_prefill_and_its_decodes(self):
        measured = self.measured([*SET_UP, *TOKEN * 5])
        kinds = [[row["name"], row["count"]] for row in measured["steps"]]
        self.assertEqual(kinds, [["prefill", 1], ["decode", 4]])
        self.assertEqual(measured["time_to_first_token"], 3400)
        self.assertAlmostEqual(measured["tokens_per_second"], 1e6 / 2625, places=2)
        self.assertIn("The first token takes 3.40 ms", self.tracefix("t").out)

    def test_each_call_of_generate_has_its_own_prefill(self):
        steps = self.measured([*SET_UP, *TOKEN * 4, *SET_UP, *TOKEN * 3])["each_step"]
        self.assertEqual("".join(row["kind"][0] for row in steps), "pdddpdd")

    def test_a_classifier_generates_nothing(self):
        measured = self.measured([*FORWARD, *ops("argmax cat")] * 4)
        self.assertEqual([measured["step_count"], measured["tokens_per_second"]], [4, None])

    def test_kernels_alone_show_a_loop_whose_set_up_is_start_up(self):
        forward = kernels("indexSelect " + "norm sgemm " * 5 + "loss")
        measured = self.measured([call("cudaMalloc", 50_000), *forward * 5, sync()])
        roles = [row["role"] for row in measured["each_step"]]
        self.assertEqual([roles, measured["step"]], [["start-up"] + ["steady"] * 4, 1200])
        self.assertEqual(self.measured([*forward, sync()])["step_count"], 1)
