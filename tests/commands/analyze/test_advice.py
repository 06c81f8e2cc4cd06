"""Each row of advice.def has a job that gets it, and a near miss that does not."""

import re

from support import ROOT, Case
from support.captures import plane
from support.jobs import Thing, call, copy, frame, op, recording, region, run, silence, sync, work
from support.traces import LOADER

WORKERS = LOADER.replace("Single", "Multi").replace("Process", "Processing")
GEMM = run("gemm_bf16", 2000)
DONE = [GEMM, sync()]
COMPILED = "Torch-Compiled Region: {}/0"
SHAPES = {"Input Dims": [[4096, 4096], [4096, 4096]], "Input type": ["c10::BFloat16"] * 2}


def steady(*things, **options):
    return recording([*things, *DONE], **options)


def first_only(thing, later=None, **options):
    return recording(lambda step: [later or silence(1) if step else thing, *DONE], **options)


def later_only(thing):
    return recording(lambda step: [thing if step == 2 else silence(1), *DONE])


def tiny(count=40, host=40, kernel=5):
    return [run("tiny", kernel, "aten::relu", host)] * count


def launches(*more, around=lambda things: things):
    return recording([*around(tiny()), *more, sync()])


def graph(*works, time=20):
    return call("cudaGraphLaunch", time, *works)


CAPTURE = [call("cudaStreamBeginCapture", 5), silence(3000), call("cudaStreamEndCapture", 5)]
BRIEF_CAPTURE = [call("cudaStreamBeginCapture", 1), call("cudaStreamEndCapture", 1)]
REPLAY = graph(work("gemm_bf16", 10))


def with_overhead(name):
    content = steady(call("cudaLaunchKernel", 900, work("k", 5)))
    for event in [e for e in content["traceEvents"] if e.get("dur") == 900]:
        content["traceEvents"].append(event | {"cat": "overhead", "name": name, "pid": -1})
    return content


def launched_from(thread):
    things = [silence(1500), call("cudaLaunchKernel", 5, work("k", 50), thread=thread)]
    return recording([frame("serve.py(1): loop", 0, *things * 3)], marks=False, steps=1)


def attention(*more):
    return steady(
        run("gemm_bf16_batched", 900, "aten::bmm"), run("soft", 900, "aten::_softmax"), *more
    )


def on_h100(time):
    content = recording([run("gemm_bf16", time), sync()])
    content["deviceProperties"] = [{"id": 0, "name": "NVIDIA H100 80GB HBM3"}]
    for event in content["traceEvents"]:
        if event["name"] == "aten::mm":
            event["args"] = SHAPES
    return content


def on_xpu(content):
    for event in content["traceEvents"]:
        if event.get("cat") == "cuda_runtime":
            event.update(cat="xpu_runtime", name="urEnqueueKernelLaunch")
    return content


def capture(host, kernels=()):
    """Two steps of 1,000 us of TensorFlow or JAX, with these events in each."""
    lines = [("train", 1000 * i, 1000, {"step_num": i, "_r": 1}) for i in (0, 1)]
    lines += [(name, 1000 * i + at, time, {}) for i in (0, 1) for name, at, time in host]
    details = {"kernel_details": "regs:32"}
    device = [(name, 1000 * i + at, time, details) for i in (0, 1) for name, at, time in kernels]
    return plane("/host:CPU", lines) + (plane("/device:GPU:0", device) if kernels else b"")


def waits_for_data(stage):
    return capture([("IteratorGetNext", 0, 800), *([(stage, 10, 700)] if stage else [])])


def optimizer(*more):
    small = [op(f"aten::{name}_", 20) for name in ("mul", "add", "lerp")] * 30
    return recording([op("aten::mm", 3000), region("Optimizer.step#Adam.step", 0, *small), *more])


def inside(name):
    return lambda things: [region(name, 0, *things)]


def in_optimizer(kind="Adam"):
    return inside(f"Optimizer.step#{kind}.step")


def converts(*operators, kernel="nchwToNhwcKernel"):
    convolution = run(kernel, 900, "aten::cudnn_convolution")
    return steady(*[op(f"aten::{name}", 1, convolution) for name in operators] or [convolution])


def fetches(*things):
    return steady(
        region(LOADER, 0, frame("torch/utils/data/_utils/fetch.py(1): fetch", 0, *things))
    )


def frees_in(prefix):
    return steady(*[op(prefix + name, 5, call("cudaFree", 1500)) for name in ("a", "b")])


def updates(*things):
    return steady(region("Optimizer.step#DeepSpeedCPUAdam.step", 3000, *things))


def broken(things):
    return [op(COMPILED.format(0), 1, op(COMPILED.format(1), 1)), *things]


def unrecorded(*things):
    return recording([*things, silence(3000), op("aten::mm", 100)])


def from_outside(content):
    return {**content, "translatedFrom": "nsight"}


def from_the_start(first_call):
    things = [call(first_call, 5), region("main", 3000), *DONE]
    return from_outside(recording(things, steps=1, marks=False))


def only_calls(*more):
    things = [silence(3000), call("cudaLaunchKernel", 5, work("k", 50)), *more]
    return recording(things, marks=False, steps=2)


COMPILE = op("entire_frame_compile", 9000)
SAMPLE = frame("data.py(1): read", 3000)
PAGEABLE = "Memcpy HtoD (Pageable -> Device)"
PINNED = "Memcpy HtoD (Pinned -> Device)"
SERVED = "execute_context_0(0)_generation_4(4)"

# The start of each row's text, in the order of the table.
CASES = {
    "it compiles only at first": (first_only(COMPILE), later_only(COMPILE)),
    "only the first batch": (
        first_only(region(WORKERS, 9000), region(WORKERS, 50)),
        steady(region(WORKERS, 9000)),
    ),
    "this is start-up": (
        first_only(op("aten::empty", 9000), op("aten::empty", 5)),
        first_only(op("aten::empty", 9000), op("aten::empty", 2000)),
    ),
    "without the profiler": (with_overhead("Buffer Flush"), with_overhead("Command Buffer Full")),
    "the recording holds the start": (from_the_start("cuInit"), from_the_start("cudaEventQuery")),
    "the graph was traced as a whole": tuple(
        from_outside(recording([run(name, 2000), sync()])) for name in ("whole graph 4", "graph_4")
    ),
    "a graph is captured once": (steady(*CAPTURE), steady(*CAPTURE, REPLAY)),
    "capture each graph once": (steady(*CAPTURE, REPLAY), steady(*BRIEF_CAPTURE, REPLAY)),
    "the graph waits": tuple(
        steady(graph(work("a", 50), work("b", 50, delay))) for delay in (2000, 20)
    ),
    "the device is held": tuple(steady(run("late", 50, delay=delay)) for delay in (3000, 20)),
    "the kernels are so short": tuple(
        steady(graph(*[work("a", 20, delay)] * 40)) for delay in (20, 1)
    ),
    "the work is launched by a thread": (launched_from(101), launched_from(100)),
    "convolutions convert their tensors'": (
        converts("conv2d"),
        converts("conv2d", kernel="fprop_f16"),
    ),
    "convolutions convert their volumes'": (converts("conv3d"), converts("conv2d")),
    "convolutions change layout": (converts("conv2d", "conv3d"), converts("conv1d")),
    "scaled_dot_product_attention falls back": (
        attention(op("aten::_scaled_dot_product_attention_math", 1)),
        attention(),
    ),
    "attention seems": (attention(), attention(run("flash", 5, "aten::_flash_attention_forward"))),
    "matmuls and convolutions compute in 32 bits; use mixed precision, ": (
        recording([run("ampere_sgemm_128", 2000), sync()]),
        steady(run("ampere_sgemm_128", 2000)),
    ),
    "some operators run at under a third": (on_h100(900), on_h100(200)),
    "this moves data": tuple(capture([], [(name, 10, 980)]) for name in ("copy.3", "fusion.3")),
    "elementwise kernels each": (
        steady(run("elementwise_kernel", 2000, "aten::add")),
        steady(run("elementwise_kernel", 300, "aten::add")),
    ),
    "results are copied": tuple(
        steady(copy(f"Memcpy DtoH (Device -> {to})", 900)) for to in ("Pageable", "Pinned")
    ),
    "inputs are copied": tuple(
        steady(copy("Memcpy", 900, **{"src kind": kind})) for kind in ("pageable", "pinned")
    ),
    "no kernel runs during": (steady(copy(PINNED, 900)), steady(copy(PAGEABLE, 900))),
    "nothing hides it": tuple(steady(run("ncclDevKernel_AllReduce", time)) for time in (900, 50)),
    "gc.collect() is called": tuple(
        steady(frame(f"<built-in function {name}>", 3000)) for name in ("collect", "sorted")
    ),
    "call gc.freeze()": (steady(frame("Python GC", 3000)), steady(frame("Python GC", 30))),
    "it compiles during the steps": (later_only(COMPILE), first_only(COMPILE)),
    "warm up before recording; if it compiles": (steady(COMPILE, steps=1), steady(COMPILE)),
    "the dataset uses the GPU": (
        steady(region(LOADER, 3000, run("resize", 5))),
        steady(region(LOADER, 3000), run("resize", 5)),
    ),
    "loading is too slow": tuple(steady(region(LOADER, t)) for t in (16000, 13000)),
    "an iterable dataset": (fetches(frame("<built-in function next>", 0, SAMPLE)), fetches(SAMPLE)),
    "the DataLoader loads": (steady(region(LOADER, 3000)), steady(region(WORKERS, 3000))),
    "the DataLoader's workers": (steady(region(WORKERS, 3000)), steady(region(WORKERS, 30))),
    "tf.data runs Iterator::Map": (
        waits_for_data("Iterator::Map"),
        waits_for_data("Iterator::ParallelMapV2"),
    ),
    "of the stages of tf.data": (
        waits_for_data("Iterator::Generator"),
        waits_for_data("Iterator::TensorSlice"),
    ),
    "the input pipeline cannot": (waits_for_data(None), waits_for_data("Iterator::Map")),
    "pinning and releasing": (steady(call("cudaFreeHost", 3000)), steady(call("cudaFree", 3000))),
    "each tensor's memory": (frees_in("autograd::engine::evaluate_function: "), frees_in("aten::")),
    "the loop gives device memory": (steady(call("cudaFree", 3000)), frees_in("aten::")),
    "the allocator keeps asking": (
        steady(call("cudaMalloc", 3000)),
        later_only(call("cudaMalloc", 3000)),
    ),
    "the trace has no device work for this wait": (
        later_only(call("cudaDeviceSynchronize", 3000)),
        steady(),
    ),
    "one launch holds": (
        later_only(graph(work("k", 5), time=3000)),
        steady(graph(work("k", 5), time=3000)),
    ),
    "launching the graph is slow": (
        steady(graph(work("k", 5), time=3000)),
        later_only(graph(work("k", 5), time=3000)),
    ),
    "this is the warm-up": (launches(*BRIEF_CAPTURE), launches(*BRIEF_CAPTURE, REPLAY)),
    "the host launches too slowly; compile more": tuple(
        capture([], [("fusion", 50 * i, time) for i in range(20)]) for time in (5, 48)
    ),
    "zero_grad launches": (
        launches(around=inside("Optimizer.zero_grad#SGD.zero_grad")),
        launches(around=in_optimizer("SGD")),
    ),
    "the optimizer launches": (
        launches(around=in_optimizer()),
        launches(op("aten::_fused_adam_", 1), around=in_optimizer()),
    ),
    "RMSprop launches": tuple(launches(around=in_optimizer(kind)) for kind in ("RMSprop", "Adam")),
    "the server runs these steps": tuple(
        launches(*more, around=inside(SERVED)) for more in ([], [REPLAY])
    ),
    "work is launched one kernel": (launches(REPLAY), launches()),
    "the host launches too slowly, and": (
        launches(around=broken),
        launches(op(COMPILED.format(0), 1)),
    ),
    "the host launches too slowly; compile with": (launches(op(COMPILED.format(0), 1)), launches()),
    "the host launches too slowly; use CUDA graphs": (
        launches(),
        recording([*tiny(kernel=44), sync()]),
    ),
    "the host launches too slowly; fuse": (on_xpu(recording(tiny())), launches()),
    "torch.compile has graph breaks": (
        recording([op(COMPILED.format(0), 900, op(COMPILED.format(1), 900))]),
        recording([op(COMPILED.format(0), 900), op(COMPILED.format(1), 900)]),
    ),
    "torch.compile checks its guards": tuple(
        steady(op("TorchDynamo Cache Lookup", time)) for time in (3000, 30)
    ),
    "the optimizer runs on the CPU": (updates(), updates(run("adam", 5))),
    "XLA copies whole arrays": tuple(
        plane("/host:CPU", [("PjitFunction(add)", 0, 1000, {}), (name, 9, 500, {"hlo_op": name})])
        for name in ("copy.1", "dot.1")
    ),
    "aten::sort runs on the CPU": (
        steady(op("aten::sort", 3000)),
        recording([op("aten::sort", 3000)]),
    ),
    "Python only waits": tuple(
        capture([(f"$api.py:1 {name}", 0, 900)]) for name in ("block_until_ready", "jit")
    ),
    "the optimizer updates": (optimizer(), optimizer(op("aten::_fused_adam_", 1))),
    "make augment cheaper, or": (
        steady(region("augment", 3000)),
        steady(frame("a.py(1): f", 0, region("augment", 3000))),
    ),
    "make a.py(1): f cheaper, run": (
        steady(frame("a.py(1): f", 3000)),
        steady(frame("torch/a.py(1): f", 3000)),
    ),
    "wrap suspects in NVTX ranges": (from_outside(unrecorded()), unrecorded()),
    "record with python_tracer_level": (capture([("op", 0, 5)]), capture([("$a.py:1 f", 0, 5)])),
    "the host was not recorded": (only_calls(), only_calls(op("aten::t", 1))),
    "record with with_stack": (unrecorded(), unrecorded(frame("a.py(1): f", 1))),
    "there are stacks, but none": (unrecorded(frame("a.py(1): f", 1)), unrecorded()),
}


class Advice(Case):
    def advice(self, content, table="causes"):
        return [row["advice"] for row in self.measured(content)[table] if row["advice"]]

    def test_every_row_has_its_cases(self):
        table = (ROOT / "src/analyze/causes/advice.def").read_text()
        texts = re.findall(r'(?m)^ADVICE\([^"\n]*?,\s+"([^"]*)"', table)
        self.assertEqual(len(texts), len(CASES))
        for text, start in zip(texts, CASES, strict=True):
            literal = text.split("{")[0]
            self.assertEqual(literal[: len(start)], start[: len(literal)])

    def test_each_is_given_and_its_near_miss_is_not(self):
        for start, contents in CASES.items():
            for content, is_given in zip(contents, (True, False), strict=True):
                with self.subTest(start, is_given=is_given):
                    advice = self.advice(content)
                    self.assertEqual(any(a.startswith(start) for a in advice), is_given, advice)

    def test_allocating_gets_none(self):
        self.assertEqual(self.advice(steady(op("aten::empty", 3000))), [])

    def test_nothing_is_advised_that_would_raise(self):
        self.assertEqual(self.advice(converts("conv1d")), [])
        sparse = launches(op("aten::embedding_sparse_backward", 1), around=in_optimizer("SGD"))
        self.assertNotIn("fused=", str(self.advice(sparse)))
        for kind in ("RMSprop", "Muon", "Adafactor", "Lion"):
            with self.subTest(kind):
                self.assertNotIn("fused=", str(self.advice(launches(around=in_optimizer(kind)))))

    def test_there_are_enough_workers_to_hide_the_loading_and_one_more(self):
        for loading, workers in ((1000, 2), (3000, 3), (13000, 8)):
            [advice] = self.advice(steady(region(LOADER, loading)))
            limit = " (at most one per free CPU)" * (workers > 2)
            self.assertTrue(advice.endswith(f"num_workers={workers}{limit}"), advice)

    def test_there_are_no_more_workers_than_the_job_has_cpus(self):
        for cpus, workers in ((4, "4 (it has CPUs for no more"), (64, "8")):
            content = steady(region(LOADER, 13000))
            note = {"ph": "X", "cat": "user_annotation", "pid": 100, "tid": 100, "ts": 1, "dur": 1}
            content["traceEvents"].append({**note, "name": f"tracefix record; cpus {cpus}"})
            [advice] = self.advice(content)
            self.assertIn(f"num_workers={workers}", advice)
            self.assertEqual("CPU" in advice, cpus == 4)

    def test_a_saving_for_several_causes_gives_their_sum(self):
        def loss(*things):
            rows = self.measured(steady(*things))["what_if"]
            return next(row["loss"] for row in rows if row["name"] == "pinned allocations")

        pins = call("cudaHostAlloc", 9000)
        self.assertIn("with related causes", loss(pins, call("cudaFreeHost", 1500)))
        self.assertNotIn("related", loss(pins))

    def test_a_part_of_the_step_does_not_show_how_many_workers_it_needs(self):
        self.write("t", steady(region("fetch", 1, region(LOADER, 3000))))
        screen = " ".join(self.tracefix("summary", "--in", "fetch", "t").out.split())
        self.assertIn("In a step, that takes 3.00 ms", screen)
        self.assertIn("num_workers=2 or more", screen)

    def test_a_prediction_has_only_what_its_advice_would_save(self):
        two_loaders = steady(region(LOADER, 3000), region(WORKERS, 1000))
        for content, start, saving in (
            (two_loaders, "the DataLoader loads", 3000),
            (two_loaders, "the DataLoader's workers", 1000),
            (steady(call("cudaFree", 900), call("cudaMalloc", 600)), "the loop gives", 1500),
            (steady(copy(PAGEABLE, 900)), "inputs are copied", 450),
        ):
            with self.subTest(start):
                rows = self.measured(content)["what_if"]
                [row] = [row for row in rows if (row["advice"] or "").startswith(start)]
                self.assertAlmostEqual(float(row["saving"]), saving, delta=20)

    def test_a_free_is_no_wish_for_a_result(self):
        busy = frame("torch/a.py(1): f", 1500)
        advice = self.advice(recording([busy, GEMM, sync("cudaFree")]), "what_if")
        self.assertNotIn("results", str(advice))

    def test_what_would_save_nothing_gets_none(self):
        def job(python):
            return recording(
                [run("ampere_sgemm_128", 2000), frame("torch/a.py(1): f", python), sync()]
            )

        self.assertIn("mixed precision", self.advice(job(100))[0])
        self.assertEqual(self.advice(job(2100)), [])

    def test_a_sync_in_each_step_is_named_in_the_users_words(self):
        item = frame("a.py(9): log", 0, op("aten::_local_scalar_dense", 0, sync()))
        busy = Thing("python_function", "torch/a.py(1): f", 1500)
        advice = str(self.advice(recording([busy, GEMM, item]), "what_if"))
        self.assertIn("longest in .item() at a.py(9): log", advice)
        rare = recording(lambda step: [busy, GEMM, *([item] if step == 1 else [])])
        self.assertNotIn(".item()", str(self.advice(rare, "what_if")))

    def test_the_report_leads_with_what_is_worth_doing_and_says_it_once(self):
        out = self.tracefix("summary", self.write("t", steady(region(LOADER, 3000)))).out
        self.assertRegex(out, r"1\. .* 5.02 ms -> 2.02 ms at best\n +The DataLoader loads")
        self.assertEqual(out.count("num_workers"), 1)

    def test_a_gain_that_is_assumed_is_not_called_a_bound(self):
        out = self.tracefix("summary", self.write("t", optimizer())).out
        self.assertRegex(out, r"4.80 ms -> about 3.90 ms\n")

    def test_it_says_why_nothing_is_predicted(self):
        out = self.tracefix("summary", self.write("t", steady(run("late", 50, delay=3000)))).out
        self.assertIn("No saving is predicted: work on the device waits", out)
