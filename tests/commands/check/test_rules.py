"""Every rule has a case that fires and a near miss that does not, and keeps its word on fixes."""

import gzip
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from support import FIXTURES, LIBRARIES, Case, captures, findings_of, rules_of, zstd
from support.archives import zip_of
from support.captures import MARKER, SESSION, SOUND, gpu, host, plane
from support.nsight import Export, training
from support.traces import (
    LOADER,
    allocation,
    annotation,
    flow,
    instant,
    kernel,
    launch,
    operator,
    rank_of_job,
    shifted,
    span,
    step,
    text,
    trace,
    with_raw,
)

NAME = "logs/w.pt.trace.json"
XPLANE = f"logs/{SESSION}/node7.xplane.pb"
FRONT_END = "logs/node_41.async_llm.7.pt.trace.json"
HTA = ("--for", "hta")
PERFETTO = ("--for", "perfetto")
ITERATION = annotation("execute_context_0(0)_generation_4(4)", 1000, 900)
LATER_ALL_REDUCE = [
    operator("nccl:all_reduce", 3820, 30, 902),
    launch(3825, 902, 7001),
    kernel(3910, 10, 902, 7001, "ncclKernel_A"),
]
GOOD = text(trace())
PACKED = gzip.compress(GOOD)
DAY = 86400 * 10**6
EPOCH = 1_700_000_000_000_000


@dataclass
class Scene:
    """Files, and the command that is run on them."""

    files: dict
    options: tuple = ()
    command: str = "scan"
    path: str = "logs"
    repair_options: tuple = ()


def one(content, *options, command="check", name=NAME):
    return Scene({name: content}, options, command, name)


def ranks(*contents):
    return Scene({f"logs/w{i}.pt.trace.json": content for i, content in enumerate(contents)})


def combined(*contents):
    return Scene(ranks(*contents).files, command="combine")


def session(content=SOUND, **others):
    return Scene({XPLANE: content, **{f"logs/{SESSION}/{k}": v for k, v in others.items()}})


def capture_json(content):
    return session(**{"node7.trace.json.gz": gzip.compress(content, 1)})


def spans_of_another_tool(count):
    event = b'{"ph":"X","name":"a","pid":1,"tid":1,"ts":1,"dur":0}'
    return b'{"traceEvents":[' + b",".join([event] * count) + b"]}"


def padded(size):
    """Members of gzip may be joined, so that hundreds of MB take a moment to make."""
    return (
        gzip.compress(GOOD[:-1])
        + gzip.compress(b" " * 10**7) * (size // 10**7)
        + gzip.compress(b"}")
    )


def environment(files, **versions):
    packages = "env/lib/python3.11/site-packages"
    installed = {f"{packages}/{k}-{v}.dist-info/METADATA": "" for k, v in versions.items()}
    return Scene({**files, **installed}, ("--env", "env"))


def earlier_copy(source, name=None, content="an output"):
    journal = f'{{"tracefix":2,"source":"{source}","settings":""}}\n'
    journal += f'{{"input":"{name}","outputs":[{{"path":"{name}"}}]}}\n' if name else ""
    outputs = {f"repaired/logs/{name}": content} if name else {}
    return Scene({NAME: GOOD, "repaired/logs/.tracefix": journal, **outputs}, command="repair")


def stages(*names):
    return Scene({f"logs/7-TP-{name}.trace.json": trace(rank=i) for i, name in enumerate(names)})


def processes(*starts):
    return Scene({f"logs/p{at}.json": shifted(trace(rank=None), at) for at in starts}, HTA)


def hosts(*starts):
    return Scene({f"logs/{SESSION}{at}/h{at}.xplane.pb": captures.timed_host(at) for at in starts})


def without_key(key):
    return {k: v for k, v in span("aten::add", 3700, 10).items() if k != key}


def python_call(ts, dur, number, parent):
    args = {"Python id": number, "Python parent id": parent}
    return span(f"f{number}", ts, dur, "python_function", args)


def window_end(ts):
    return {"ph": "i", "name": "Record Window End", "s": "g", "pid": "", "tid": "", "ts": ts}


def all_reduce(linked_to, name="nccl:all_reduce"):
    return [
        operator("record_param_comms", 3700, 100, 900),
        operator(name, 3710, 80, 901),
        launch(3720, linked_to, 7000),
        kernel(3850, 50, linked_to, 7000, "ncclDevKernel_AllReduce"),
    ]


def extra_launches(count, first, answered_last):
    calls = [launch(first + 11 * i, 303, 8000 + i) for i in range(count)]
    return [*calls, *([kernel(3900, 5, 303, 8000 + count - 1)] if answered_last else [])]


def of_length(durations):
    return [
        event
        for i, duration in enumerate(durations)
        for event in (
            span(f"ProfilerStep#{i}", 10**4 * i, duration),
            span("aten::mm", 10**4 * i, 5),
        )
    ]


def nested(depth):
    return with_raw(b"[" * depth + b"]" * depth)


def replay(correlation):
    return {**launch(3330, 303, correlation), "name": "cudaGraphLaunch"}


def edges(*phases, name="aten::add", cat="cpu_op"):
    return [
        {**without_key("dur"), "ph": phase, "name": name, "cat": cat, "ts": 3700 + 10 * i}
        for i, phase in enumerate(phases)
    ]


def on_device(event):
    return event.get("pid") == 0


def stream_wait(record):
    args = {"cuda_sync_kind": "Stream Wait Event", "wait_on_cuda_event_record_corr_id": record}
    return span("Stream Wait Event", 3900, 1, "cuda_sync", args, pid=0, tid=7)


def backward(name, ts, dur, sequence):
    args = {"Sequence number": sequence}
    return span(f"autograd::engine::evaluate_function: {name}", ts, dur, args=args)


def old_backward_flow():
    return [flow(phase, ts, 1, cat="forward_backward") for phase, ts in (("s", 3300), ("f", 3710))]


def against(old, new):
    return Scene({NAME: new, "old": old}, ("--baseline", "old"), "summary")


def graph_loop(iteration):
    runs = ("ExecutorState::Process", 10, 20, {"iter_num": iteration})
    return plane("/host:CPU", [("train", 0, 1000, {"step_num": 0, "_r": 1}), runs])


COLLECTIVE = {
    "Collective name": "allreduce",
    "dtype": "Float",
    "In msg nelems": 8,
    "Out msg nelems": 8,
    "Group size": 2,
}
LEGACY = (FIXTURES / "pytorch/no-kineto.pt.trace.json").read_bytes()
OLD_TRACE = next((FIXTURES / "tensorflow/tf114-keras-fit").rglob("*.trace")).read_bytes()
NO_STEPS = trace(without="ProfilerStep")
RUN = f"logs/run/{SESSION}/node7.xplane.pb"
ZIPPED = zip_of({NAME: GOOD})
TORCH = {NAME: GOOD}
TENSORFLOW = {XPLANE: SOUND}

NEEDS = {"zstd": "ZSTD", "archive": "ARCHIVE", "archive-damaged": "ARCHIVE"}
NEEDS |= {"needs-conversion": "SQLITE"}


# For each rule: what fires it, and what nearly does.
def waiting_step(wait_ends):
    """A step that launches a kernel until 2,000 us, and then calls the runtime."""
    wait = span("cudaStreamSynchronize", 1010, wait_ends - 1010, "Runtime")
    marker = operator("ProfilerStep#1", 1000, 500, 1)
    return trace(marker, launch(1000, 1, 9), wait, kernel(1020, 980, 1, 9), steps=[])


def kernel_of(hlo_op):
    stats = {"kernel_details": "regs:32", "hlo_op": hlo_op}
    return session(host() + plane("/device:GPU:0", [("gemm", 400, 500, stats)]))


def branches(gap):
    """A graph's replay with a kernel on each of 16 streams, which start `gap` apart."""
    kernels = [kernel(3900 + gap * i, 4, 303, 7000) | {"tid": 20 + i} for i in range(16)]
    return [replay(7000), *kernels]


CASES = {
    "out-of-memory": tuple(
        one(trace({**allocation(2350, 9000), "name": name}))
        for name in ("[OutOfMemory]", "[memory]")
    ),
    "no-kineto": (one(LEGACY), one(trace()["traceEvents"])),
    "no-steps": (one(NO_STEPS), one(trace(steps=[1]))),
    "no-kernels": (one(trace(without="gemm")), one(trace(steps=[1]))),
    "no-dataloader": (
        one(trace(span("enumerate(Loader)", 1010, 5), without="enumerate")),
        one(trace(span("enumerate(DataPipe)#Batcher", 1010, 5), without="enumerate")),
    ),
    "launches-without-kernels": (
        one(trace(*extra_launches(5, 3330, True))),
        one(trace(*extra_launches(1, 3330, True))),
    ),
    "kernels-stop-early": (
        one(trace(*extra_launches(5, 3330, False))),
        one(trace(*extra_launches(5, 3330, True))),
    ),
    "graph-without-kernels": (
        one(trace(replay(7000))),
        one(trace(replay(7000), kernel(3900, 5, 303, 7000))),
    ),
    "unknown-device": (
        one(trace(span("gemm", 1400, 400, "npu", pid=7), without=("gemm", "cuda"))),
        one(trace(span("gemm", 1400, 400, "npu_kernel", pid=7), without=("gemm", "cuda"))),
    ),
    "kineto-error": (one(trace(ERROR=["CUPTI_ERROR_UNKNOWN"])), one(trace(WARNING=["slow"]))),
    "no-host-events": (one(trace(kernel(1, 5, 1, 1), steps=[])), one(NO_STEPS)),
    "no-allocations": (
        one(trace(profile_memory=1)),
        one(trace(allocation(1100, 512), profile_memory=1)),
    ),
    "graph-streams": (
        one(trace(*branches(gap=5)), "--for", "perfetto"),
        one(trace(*branches(gap=0)), "--for", "perfetto"),
    ),
    "empty-step": (
        one(trace(step(2)[0], steps=[1, 3])),
        one(trace(step(2)[0], step(2)[2], steps=[1, 3])),
    ),
    "steps-cover-little": (
        one(trace(kernel(5000, 1300, 0, 0))),
        one(trace(kernel(5000, 1100, 0, 0))),
    ),
    "slow-step": (
        one(trace(*of_length([100, 100, 400]), steps=[])),
        one(trace(*of_length([100, 100, 290]), steps=[])),
    ),
    "recompile": (
        one(trace(span("entire_frame_compile", 3700, 50))),
        one(trace(span("Torch-Compiled Region: 0/0", 3700, 50))),
    ),
    "no-device-properties": (
        one(trace(deviceProperties=[])),
        one(trace(deviceProperties=[], without="gemm")),
    ),
    "secret": (
        one(trace(HF_TOKEN="x7" * 9)),
        one(trace(TOKENIZERS_PARALLELISM="false", eos_token="<|end|>", HF_TOKEN_PATH="/t/token")),
    ),
    "empty-file": (one(gzip.compress(b"")), one(b"[]")),
    "not-a-trace": (one({"schema": "1.0", "nodes": []}), one(trace(schema="1.0", nodes=[]))),
    "invalid-json": (one(b'{"traceEvents": [{"ph": "X", "na'), one(GOOD[:-100])),
    "no-events": (one(trace(steps=[])), one(trace(span("aten::mm", 1, 1), steps=[]))),
    "needs-conversion": (one(training(Export()).content()), one(trace())),
    "system-trace": (
        one({"traceEvents": [], "systemTraceEvents": "# tracer: nop"}),
        one(trace(systemTraceEvents="# tracer: nop")),
    ),
    "past-limit": (one(nested(511)), one(nested(510))),
    "gzip-damaged": (one(PACKED[:-20]), one(gzip.compress(GOOD[:99]) + gzip.compress(GOOD[99:]))),
    "gzip-checksum": (one(PACKED[:-8] + bytes(4) + PACKED[-4:]), one(PACKED + bytes(512))),
    "zstd": (one(zstd(GOOD)), one(PACKED)),
    "compression": (one(gzip.compress(PACKED)), one(PACKED + gzip.compress(b" "))),
    "archive-damaged": (one(ZIPPED[: ZIPPED.index(b"PK\1\2") - 40]), one(ZIPPED)),
    "joined-traces": (one(GOOD + text(trace(rank=1))), one(GOOD + b'{"loss": 0.1}')),
    "damaged-head": (one(b"[rank0]: saving\n" + GOOD), one(b"\r\n \t" + GOOD)),
    "truncated": (one(GOOD[:-1]), one(GOOD + b"\r\n")),
    "torn-event": (
        one(with_raw(b'"aten::a' + text(span("aten::b", 3701, 1)) + b",{", "name")),
        one(with_raw(text(text(span("aten::b", 3701, 1)).decode()), "name")),
    ),
    "nul-tail": (one(GOOD + bytes(100)), one(with_raw(b'"\\u0000\\u0000"'))),
    "trailing-data": (one(GOOD + b"rest"), one(GOOD + b" \n\t")),
    "bare-quote": (one(with_raw(b'"a "b" c"', "name")), one(with_raw(b'"a \\"b\\" c"', "name"))),
    "control-byte": (one(with_raw(b'"a\nb"')), one(with_raw(b'"a\\nb\x7f"'))),
    "invalid-utf8": (one(with_raw(b'"caf\xe9"')), one(with_raw('"café"'.encode()))),
    "bare-backslash": (one(with_raw(b'"C:\\Users"')), one(with_raw(b'"C:\\\\Users"'))),
    "non-finite-number": (one(with_raw(b"-inf")), one(with_raw(b'"inf"'))),
    "bare-word": (one(with_raw(b"0x7f00")), one(with_raw(b"true"))),
    "decimal-comma": (one(with_raw(b"1,5")), one(with_raw(b"[1,5]"))),
    "broken-member": (one(with_raw(b"")), one(with_raw(b'""'))),
    "bad-comma": (one(with_raw(b"[1,2,]")), one(with_raw(b'"1,2,]"'))),
    "byte-order-mark": (
        one(b"\xef\xbb\xbf" + GOOD, *PERFETTO),
        one(with_raw(b'"\xef\xbb\xbf"'), *PERFETTO),
    ),
    "surrogate-escape": (
        one(with_raw(b'"\\ud83d\\ude00"', "name"), *PERFETTO),
        one(with_raw(b'"\\u00e9\\\\ud83d"', "name"), *PERFETTO),
    ),
    "bare-array": (one(trace()["traceEvents"]), one(trace()["traceEvents"], *PERFETTO)),
    "json-lines": (one(b"\n".join(map(text, step(1)))), one(step(1))),
    "empty-event": (one(trace({})), one(with_raw(b"{}"))),
    "not-an-event": (one(trace(7)), one(trace({"ph": "?", "name": "odd"}))),
    "missing-name": (one(trace(without_key("name"))), one(trace(span("", 3700, 10)))),
    "missing-category": (one(trace(without_key("cat"))), one(trace(window_end(4000)))),
    "missing-time": (one(trace(without_key("dur"))), one(trace(span("aten::add", 3700, 0)))),
    "quoted-number": (one(trace(span("aten::add", "3700", 10))), one(with_raw(b'"3700"'))),
    "bad-args": (
        one(trace(span("aten::add", 3700, 10, args=[1]))),
        one(trace(without_key("args"))),
    ),
    "wrong-type": tuple(
        one(trace(span("aten::add", 3700, 10, tts=value)), *PERFETTO) for value in ("x", 5)
    ),
    "bad-header": tuple(one(trace(displayTimeUnit=unit), *PERFETTO) for unit in (5, "ms")),
    "bad-id": (
        one(trace(operator("aten::add", 3700, 10, [1]))),
        one(trace(operator("aten::add", 3700, 10, 2**40))),
    ),
    "bad-memory-event": (one(trace(allocation(3700, "many"))), one(trace(allocation(3700, 512)))),
    "incomplete-event": (
        one(trace(instant("depth", 3700, {"queue": "long"}, ph="C")), *PERFETTO),
        one(trace(instant("depth", 3700, {"queue": 3}, ph="C")), *PERFETTO),
    ),
    "bad-thread-id": (
        one(trace(span("aten::add", 3700, 10, tid="main"))),
        one(trace(span("aten::add", 3700, 10, tid="100"))),
    ),
    "bad-step-name": (
        one(trace(span("ProfilerStep#last", 3700, 10))),
        one(trace(span("MyProfilerStep#last", 3700, 10))),
    ),
    "zero-length-steps": (
        one(trace(*of_length([0, 0]), steps=[])),
        one(trace(*of_length([9, 5]), steps=[])),
    ),
    "bad-kernel-argument": (
        one(trace(kernel(3900, 5, 0, 0, **{"blocks per SM": "many"}))),
        one(trace(kernel(3900, 5, 0, 0, **{"blocks per SM": None}))),
    ),
    "no-args": (
        one({"traceEvents": [without_key("args")]}, *HTA),
        one({"traceEvents": [without_key("args"), span("aten::mm", 1, 1)]}, *HTA),
    ),
    "file-name": (one(PACKED), one(PACKED, name=NAME + ".gz")),
    "too-large": (one(padded(500_000_000)), one(padded(490_000_000))),
    "stray-time": (
        one(trace(span("aten::add", DAY + 4000, 10))),
        one(trace(span("aten::add", DAY, 10))),
    ),
    "bad-duration": (
        one(trace(span("aten::add", 3700, -1))),
        one(trace(span("aten::add", 3700, 0))),
    ),
    "unpaired-span": (
        one(trace(*edges(*"BEE")), *PERFETTO),
        one(trace(*edges(*"BBEE")), *PERFETTO),
    ),
    "unclosed-call": (
        one(trace(python_call(3700, 10, 1, None), python_call(3705, 50, 2, 1))),
        one(trace(python_call(3700, 10, 1, None), python_call(3705, 5, 2, 1))),
    ),
    "epoch-time": (
        one(trace(*step(1, EPOCH + 0.5), steps=[])),
        one(trace(*step(1, EPOCH), steps=[])),
    ),
    "negative-time": (
        one(trace(*step(1, -1), steps=[]), *PERFETTO),
        one(trace(*step(1, 0), steps=[]), *PERFETTO),
    ),
    "rounded-child": (one(trace(span("aten::t", 3590, 11))), one(trace(span("aten::t", 3590, 10)))),
    "crossing-operator": (
        one(trace(span("aten::copy_", 1900, 105))),
        one(trace(span("aten::copy_", 1900, 100))),
    ),
    "overlapping-spans": (
        one(trace(annotation("mine", 3500, 200)), *PERFETTO),
        one(trace(annotation("mine", 3600, 200)), *PERFETTO),
    ),
    "wide-id": (
        one(trace(span("aten::add", 3700, 10, tid=2**32)), *PERFETTO),
        one(trace(span("aten::add", 3700, 10, tid=2**32 - 1)), *PERFETTO),
    ),
    "mixed-id": (
        one(trace(span("aten::add", 3700, 10, tid="100")), *PERFETTO),
        one(trace(span("aten::add", 3700, 10, tid="101")), *PERFETTO),
    ),
    "broken-flow": (
        one(
            trace(flow("s", 1300, 1), flow("f", 1310, 1), flow("s", 2300, 1), flow("f", 2310, 1)),
            *PERFETTO,
        ),
        one(
            trace(flow("s", 1300, 1), flow("f", 1310, 1), flow("s", 2300, 2), flow("f", 2310, 2)),
            *PERFETTO,
        ),
    ),
    "outlasts-capture": (
        one(trace(window_end(4000), kernel(3900, 5000, 0, 0))),
        one(trace(window_end(4000), kernel(3900, 200, 0, 0))),
    ),
    "kernel-covers-kernels": (
        one(trace(kernel(2900, 1000, 0, 9000))),
        one(trace({**kernel(2900, 1000, 0, 9000), "tid": 8})),
    ),
    "device-clock": (
        Scene({NAME: shifted(trace(), -300, on_device)}, repair_options=("--align-clocks",)),
        one(shifted(trace(), -150, on_device)),
    ),
    "kernel-before-launch": (
        one(shifted(trace(), -91, on_device)),
        one(shifted(trace(), -90, on_device)),
    ),
    "kernels-without-launch": (
        one(trace(kernel(900, 5, 1, 1))),
        one(trace(kernel(3900, 5, 303, 5003))),
    ),
    "repeated-correlation": (
        one(trace(launch(3330, 303, 5003), kernel(3900, 5, 303, 5003))),
        one(trace(replay(7000), kernel(3900, 5, 303, 7000), kernel(3910, 5, 303, 7000))),
    ),
    "stream-wait": (one(trace(stream_wait(7000)), *HTA), one(trace(stream_wait(5003)), *HTA)),
    "collective-metadata": (
        one(trace(span("record_param_comms", 3700, 10, args={"dtype": "Float"})), *HTA),
        one(trace(span("record_param_comms", 3700, 10, args=COLLECTIVE)), *HTA),
    ),
    "sequence-number": (
        one(
            trace(backward("MmBackward0", 3700, 10, 5), backward("AddBackward0", 3720, 10, 5)), *HTA
        ),
        one(
            trace(backward("MmBackward0", 3700, 10, 5), backward("MmBackward0", 3720, 10, 5)), *HTA
        ),
    ),
    "merged-ranks": (
        one(trace(*({**event, "pid": 200} for event in step(1)))),
        one(trace(span("aten::add", 1300, 10, pid=200))),
    ),
    "sub-microsecond": (
        one(trace(kernel(3900.25, 0.5, 0, 0)), *HTA),
        one(trace(kernel(3900.75, 0.5, 0, 0)), *HTA),
    ),
    "iterations-hidden": (
        one(trace(ITERATION, span("aten::mm", 1010, 99), steps=[])),
        one(trace(ITERATION)),
    ),
    "full-steps": (one(waiting_step(2005)), one(waiting_step(1015))),
    "dataloader-hidden": (
        one(trace(annotation(LOADER, 3700, 50))),
        one(trace(annotation(LOADER, 3700, 50, tid=101))),
    ),
    "annotation-hidden": (
        one(trace(annotation("Optimizer.step#SGD.step", 3700, 50))),
        one(trace(annotation("my range", 3700, 50))),
    ),
    "range-left-hidden": (
        one(trace(annotation("Optimizer.step#SGD.step", 1900, 105))),
        one(trace(annotation("Optimizer.step#SGD.step", 1900, 100))),
    ),
    "runtime-hidden": (
        one(trace(span("cudaMalloc", 3700, 5, "cuda_runtime"))),
        one(trace(span("cudaMalloc", 3700, 5, "runtime"))),
    ),
    "kernels-unlinked": (
        one(trace(launch(3330, 7000, 7000), kernel(3900, 5, 7000, 7000))),
        one(trace(launch(3330, 303, 7000), kernel(3900, 5, 303, 7000))),
    ),
    "collective-unlinked": (one(trace(*all_reduce(900))), one(trace(*all_reduce(901)))),
    "collective-kernel-lost": tuple(
        one(trace(*all_reduce(901)[:count], *LATER_ALL_REDUCE, world=2)) for count in (3, 4)
    ),
    "collective-name": (
        one(trace(*all_reduce(901, "nccl:_all_gather_base"))),
        one(trace(*all_reduce(901, "nccl:all_to_all"))),
    ),
    "collective-unknown": (
        one(trace(*all_reduce(901, "nccl:all_to_all"))),
        one(trace(*all_reduce(901, "nccl:_all_gather_base"))),
    ),
    "paired-spans": (one(trace(*edges(*"BE"))), one(trace(*edges(*"BE", name="log", cat="mine")))),
    "device-hidden": (
        one(trace(span("pe_exec", 3900, 5, "mtia_ccp_events", pid=1))),
        one(trace(span("pe_exec", 3900, 5, "mtia_ccp_events", pid=1)), *PERFETTO),
    ),
    "gpu-annotation-copy": (
        one(trace(span("ProfilerStep#1", 1400, 400, "gpu_user_annotation", pid=0, tid=7))),
        one(trace(span("my range", 1400, 400, "gpu_user_annotation", pid=0, tid=7))),
    ),
    "empty-last-step": (one(trace(*step(4)[:2])), one(trace(*step(4)[:3]))),
    "steps-dropped": (one(trace(*step(4)[:3])), one(trace(*step(4)))),
    "collective-outside-steps": (
        one(trace(span("gloo:all_reduce", 4100, 50))),
        one(trace(span("gloo:all_reduce", 3700, 50))),
    ),
    "nested-backward": (
        one(trace(backward("A", 3700, 50, 1), backward("B", 3710, 10, 2), *old_backward_flow())),
        one(trace(backward("A", 3700, 5, 1), backward("B", 3710, 10, 2), *old_backward_flow())),
    ),
    "too-short": (
        one(trace(kernel(1, 0.13, 1, 1), steps=[])),
        one(trace(kernel(1, 1, 1, 1), steps=[])),
    ),
    "memory-spans": (
        one(trace(span("[memory]", 3700, 200, "cpu_instant_event"))),
        one(trace({"ph": "i", "name": "[memory]", "s": "t", "pid": 100, "tid": 100, "ts": 3700})),
    ),
    "events-not-last": (one({**trace(), "INFO": ["late"]}), one({**trace(), "traceName": "late"})),
    "missing-device": (one(trace(kernel(3900, 5, 0, 0, device=None))), one(trace())),
    "new-categories": (
        one(trace(kernel(3900, 5, 0, 0, cat="kernel"))),
        one(trace(kernel(3900, 5, 0, 0, cat="kernel")), *HTA),
    ),
    "rank-unreadable": (
        one(text(trace(rank=1)).replace(b'"rank": ', b'"rank":'), *HTA),
        one(trace(rank=1), *HTA),
    ),
    "no-rank": (one(trace(rank=None), *HTA), one(trace(rank=None), *HTA, name="logs/rank-3.json")),
    "launch-first": (
        one({"traceEvents": step(1)[3:]}, *HTA),
        one({"traceEvents": step(1)[2:]}, *HTA),
    ),
    "host-stream": (
        one(trace(span("triton_poi", 3700, 10, args={"stream": 0})), *HTA),
        one(trace(span("triton_poi", 3700, 10, args={"stream": -1})), *HTA),
    ),
    "stream-zero": (
        one(trace(kernel(3900, 5, 0, 0, stream=0)), *HTA),
        one(trace(kernel(3900, 5, 0, 0, stream=1)), *HTA),
    ),
    "inferred-steps": (
        one(NO_STEPS, "--infer-steps", command="repair"),
        one(trace(), "--infer-steps", command="repair"),
    ),
    "rank-set": (one(trace(), "--rank", "1"), one(trace(), "--rank", "0")),
    "left-out": (
        one(trace(), "--steps", "2-3", command="repair"),
        one(trace(), "--steps", "1-3", command="repair"),
    ),
    "lean": (
        one(trace(), "--lean", command="repair"),
        one({"traceEvents": [span("aten::mm", 1, 1)]}, "--lean", command="repair"),
    ),
    "lean-copy": (
        one(trace(tracefix={"options": "--lean"})),
        one(trace(tracefix={"options": "--redact"})),
    ),
    "redacted": (
        one(trace(host_name="node7"), "--redact", command="repair"),
        one(trace(host_name="localhost"), "--redact", command="repair"),
    ),
    "option-not-applied": (
        Scene({XPLANE: SOUND}, ("--steps", "1"), "repair"),
        Scene(TORCH, ("--steps", "1"), "repair"),
    ),
    "not-combined": (combined(trace(), trace()), combined(trace(), trace(rank=1))),
    "base-borrowed": (
        combined(trace(rank=1, baseTimeNanoseconds=10**9), GOOD[:-1]),
        combined(trace(rank=1, baseTimeNanoseconds=10**9), GOOD),
    ),
    "no-such-steps": (
        one(trace(), "--steps", "4-9", command="repair"),
        one(trace(), "--steps", "3-9", command="repair"),
    ),
    "no-such-name": tuple(
        one(trace(), "--in", name, command="summary") for name in ("aten::m", "aten::mm")
    ),
    "over-budget": (
        one(trace(), "--max", "dataloader=19%"),
        one(trace(), "--max", "dataloader=21%"),
    ),
    "mean-over-budget": tuple(
        one(trace(*of_length([9000, 9000, 19000]), steps=[]), "--statistic=median", "--max", budget)
        for budget in ("step=12ms", "step=13.1ms")
    ),
    "memory-estimated": tuple(
        one([span("aten::mm", 0, 9), allocation(5, 512, **device)], "--max", "memory=1GB")
        for device in ({"Device Type": 0, "Device Id": -1}, {})
    ),
    "not-measured": (one(GOOD[:-99], "--max", "step=1s"), one(GOOD, "--max", "step=1s")),
    "not-compared": tuple(
        Scene(
            {
                **{f"old/{rank}.json": trace(rank=rank) for rank in (0, 1)},
                **{f"logs/{rank}.json": trace(rank=rank) for rank in ranks},
            },
            ("--baseline", "old"),
            "summary",
        )
        for ranks in ((0,), (0, 1))
    ),
    "regression": tuple(
        Scene(
            {
                NAME: trace(*of_length([length]), steps=[]),
                "old": trace(*of_length([100]), steps=[]),
            },
            ("--baseline", "old"),
            "summary",
        )
        for length in (106, 104)
    ),
    "inconclusive": tuple(
        against(trace(*of_length(old), steps=[]), trace(*of_length([9000, 100, 9900]), steps=[]))
        for old in ([9000, 100, 100], [9000, 100, 9900])
    ),
    "several-launches": tuple(
        Scene(
            {
                "old": trace(),
                "logs/a.json": trace(),
                "logs/b.json": shifted(trace(steps=steps), 9000),
            },
            ("--baseline", "old"),
            "summary",
        )
        for steps in ((1, 2, 3), (4, 5, 6))
    ),
    "devices-differ": (
        against(trace(deviceProperties=[{"id": 0, "name": "Other"}]), trace()),
        against(trace(), trace()),
    ),
    "no-profile": (Scene({"logs/config.json": {"lr": 1}}), Scene({"logs/a/b/run.json": GOOD})),
    "unreadable-entry": (
        Scene({**TORCH, "logs/latest": Path("gone")}),
        Scene({**TORCH, "logs/notes": "", "logs/latest": Path("notes")}),
    ),
    "unread-file": (
        Scene({**TORCH, "logs/w1.7z": b"7z\xbc\xaf\x27\x1c"}),
        Scene({**TORCH, "logs/notes.gz": gzip.compress(b"a")}),
    ),
    "archive": (
        Scene({"logs/old.zip": ZIPPED}),
        Scene({**TORCH, "logs/code.zip": zip_of({"train.py": b""})}),
    ),
    "symlink-loop": (
        Scene({**TORCH, "logs/a/up": Path("..")}),
        Scene({**TORCH, "logs/a/notes": "", "logs/b": Path("a")}),
    ),
    "leftover-tmp": (Scene({NAME + ".tmp": GOOD[:-99]}), Scene({**TORCH, "logs/notes.tmp": "a"})),
    "copy-replaced": (
        earlier_copy("../../other/logs", "gone.json", ""),
        earlier_copy("../../logs", "gone.json"),
    ),
    "output-kept": (earlier_copy("../../logs", "gone.json"), earlier_copy("../../logs")),
    "name-taken": (
        Scene({**TORCH, f"repaired/{NAME}.gz": "precious"}, command="repair"),
        Scene({**TORCH, f"repaired/{NAME}.gz": ""}, command="repair"),
    ),
    "stray-trace": (
        Scene({**TORCH, "repaired/logs/x.pt.trace.json": GOOD}, command="repair"),
        Scene({**TORCH, "repaired/logs/notes.txt": "a"}, command="repair"),
    ),
    "copy-beside-original": (ranks(trace(), trace()), ranks(trace(), trace(rank=1))),
    "duplicate-rank": (
        ranks(trace(), trace(steps=[4, 5])),
        Scene({"logs/w.1.pt.trace.json": trace(), "logs/w.2.pt.trace.json": trace(steps=[4, 5])}),
    ),
    "server-front-end": (
        Scene({**TORCH, FRONT_END: trace(rank=None)}),
        Scene({FRONT_END: trace(rank=None)}),
    ),
    "server-stages": (stages("0-EXTEND", "0-DECODE"), stages("0-DECODE", "1-DECODE")),
    "shared-worker-name": tuple(
        Scene({"logs/w.1.pt.trace.json": trace(), f"logs/{name}.2.pt.trace.json": trace(rank=1)})
        for name in "wv"
    ),
    "unranked-processes": (processes(0, 10), processes(0, 10**6)),
    "hosts-apart": (hosts(0, 2), hosts(0, 6)),
    "missing-ranks": (
        ranks(trace(world=3), trace(rank=2, world=3)),
        ranks(trace(world=2), trace(rank=1, world=2)),
    ),
    "steps-differ": (ranks(trace(), trace(rank=1, steps=[2, 3, 4])), ranks(trace(), trace(rank=1))),
    "collectives-differ": (
        ranks(trace(*all_reduce(901)), trace(rank=1)),
        ranks(trace(*all_reduce(901)), trace(*all_reduce(901), rank=1)),
    ),
    "clock-skew": (
        ranks(rank_of_job(0, 2), rank_of_job(1, 2, clock=5000)),
        ranks(rank_of_job(0, 2), rank_of_job(1, 2, work=900)),
    ),
    "foreign-json": (
        Scene({**TORCH, "logs/config.json": {"lr": 1}}, HTA),
        Scene({**TORCH, "logs/below/config.json": {"lr": 1}}, HTA),
    ),
    "logdir-too-deep": (
        Scene(TENSORFLOW, path=f"logs/{SESSION}"),
        Scene({"logs/plugins/w.pt.trace.json": GOOD}, path="logs/plugins"),
    ),
    "misplaced-capture": (Scene({"logs/plugins/profile/node7.xplane.pb": SOUND}), session()),
    "run-invisible": (Scene({RUN: SOUND}), session()),
    "useless-event-file": (
        Scene({RUN: SOUND, "logs/run/events.out.tfevents.1": b""}),
        Scene({RUN: SOUND, "logs/run/events.out.tfevents.1": b"", "logs/run/a.tfevents": MARKER}),
    ),
    "capture-name": (
        Scene({f"logs/{SESSION}/xplane.pb": SOUND}),
        Scene({f"logs/{SESSION}/a.b.xplane.pb": SOUND}),
    ),
    "compressed-xplane": (session(gzip.compress(SOUND)), capture_json(spans_of_another_tool(1))),
    "empty-session": (
        Scene({**TENSORFLOW, "logs/plugins/profile/two/kernel_stats.pb": b""}),
        session(**{"node7.kernel_stats.pb": b"", "cache_version.txt": "1"}),
    ),
    "oversized-xplane": (session(2**31), session(2**31 - 1)),
    "truncated-xplane": (session(SOUND[:-40]), session(host())),
    "text-mode-damage": (session(b"\r" + SOUND), session(SOUND + captures.field(4, "\ufffd" * 9))),
    "no-host-plane": (session(host("Host Threads")), session(plane("/host:CPU", []) + gpu())),
    "bad-host": (session(**{"b.xplane.pb": b""}), session(**{"b.xplane.pb": host()})),
    "profiler-error": (
        session(SOUND + captures.field(2, "libcupti not found")),
        session(SOUND + captures.field(3, "dropped 3 events")),
    ),
    "profiler-warning": (session(SOUND + captures.field(3, "dropped 3 events")), session()),
    "step-num-without-root": (
        Scene({XPLANE: host(other=1)}, repair_options=("--infer-steps",)),
        session(host(_r=1)),
    ),
    "steps-around-loop": (session(graph_loop(1)), session(graph_loop(0))),
    "joined-xplanes": (session(SOUND + SOUND), session()),
    "command-buffers": (kernel_of("command_buffer"), kernel_of("dot.1")),
    "ungrouped-steps": (session(host(_r=1)), session()),
    "capped-json": (
        capture_json(spans_of_another_tool(10**6)),
        capture_json(spans_of_another_tool(10**6 - 1)),
    ),
    "damaged-trace-json": (
        capture_json(spans_of_another_tool(9)[:-9]),
        capture_json(spans_of_another_tool(9)[:-2] + b",{}]}"),
    ),
    "old-format": (
        Scene({f"logs/{SESSION}/local.trace": OLD_TRACE}),
        session(**{"local.trace": OLD_TRACE}),
    ),
    "awkward-path": (
        Scene({f"logs[1]/{SESSION}/a.xplane.pb": SOUND}, path="logs[1]"),
        Scene({f"logs(1)/{SESSION}/a.xplane.pb": SOUND}, path="logs(1)"),
    ),
    "riegeli": (Scene({f"logs/{SESSION}/a.xplane.riegeli": b"?"}), session()),
    "plugin-missing": (
        environment(TENSORFLOW, tensorboard="2.20.0", torch_tb_profiler="0.4.3"),
        environment(TORCH, tensorboard="2.20.0", torch_tb_profiler="0.4.3"),
    ),
    "old-tensorboard": (
        environment(TENSORFLOW, tensorboard="2.1.1"),
        environment(TENSORFLOW, tensorboard="2.10.0", tensorboard_data_server="0.6.1"),
    ),
    "old-profile-plugin": (
        environment(TENSORFLOW, tensorboard="2.5.0", tensorboard_plugin_profile="2.4.0"),
        environment(TENSORFLOW, tensorboard="2.4.1", tensorboard_plugin_profile="2.4.0"),
    ),
    "old-torch-plugin": (
        environment(TORCH, tensorboard="2.20.0", torch_tb_profiler="0.4.1"),
        environment(TORCH, tensorboard="2.20.0", torch_tb_profiler="0.4.3"),
    ),
}


class Rules(Case):
    def write_sparse_xplane(self, name, size):
        """A sound xplane of this size: the rest is a field that no reader knows, and a hole."""
        head_size = 1 + 5
        self.write(
            name, SOUND + bytes([15 << 3 | 2]) + captures.varint(size - len(SOUND) - head_size)
        )
        os.truncate(self / name, size)

    def play(self, scene):
        for path in self.directory.iterdir():
            (shutil.rmtree if path.is_dir() else os.unlink)(path)
        for name, content in scene.files.items():
            (self.write_sparse_xplane if isinstance(content, int) else self.write)(name, content)
        return self.report(scene.command, *scene.options, scene.path)

    def assert_cured(self, rule, scene):
        options = [*scene.options, *scene.repair_options]
        self.report("repair", *options, "--out-dir", "out", scene.path)
        outputs = "out/logs" if scene.command == "scan" else "out"
        self.assertNotIn(rule, rules_of(self.report("check", *scene.options, outputs, status=0)))

    def test_every_rule_has_its_cases(self):
        listed = [line.split()[0] for line in self.tracefix("explain").out.splitlines()[1:]]
        self.assertEqual(list(CASES), listed)

    def test_the_plain_cases_are_clean(self):
        for target in ("tensorboard", "perfetto", "hta"):
            self.assertEqual(findings_of(self.play(one(trace(), "--for", target))), [])
        self.assertEqual(findings_of(self.play(session())), [])

    def test_each_fires_and_what_is_called_fixable_is_cured(self):
        for rule, (scene, _) in CASES.items():
            if NEEDS.get(rule, "") not in ("", *LIBRARIES):
                continue
            with self.subTest(rule):
                report = self.play(scene)
                self.assertIn(rule, rules_of(report))
                fixable = any(f["fixable"] for f in findings_of(report) if f["rule"] == rule)
                if (fixable or scene.repair_options) and scene.command != "repair":
                    self.assert_cured(rule, scene)

    def test_one_fault_gets_one_finding_unless_that_is_ignored(self):
        for cause, consequence in (
            ("no-kernels", "launches-without-kernels"),
            ("no-kineto", "no-kernels"),
            ("old-tensorboard", "plugin-missing"),
        ):
            scene = CASES[cause][0]
            self.assertEqual(rules_of(self.play(scene)) & {cause, consequence}, {cause})
            ignoring = self.report(scene.command, *scene.options, "--ignore", cause, scene.path)
            self.assertIn(consequence, rules_of(ignoring))

    def test_a_consequence_that_is_graver_than_its_cause_stays(self):
        self.assertIn("no-kernels", rules_of(self.play(one(LEGACY, "--require", "kernels"))))

    def test_no_near_miss_fires(self):
        for rule, (_, scene) in CASES.items():
            if NEEDS.get(rule, "") not in ("", *LIBRARIES):
                continue
            with self.subTest(rule):
                self.assertNotIn(rule, rules_of(self.play(scene)))
