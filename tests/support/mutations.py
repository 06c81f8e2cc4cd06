"""A sound trace with every phase and category, and ways to give it faults."""

import copy
import random

from .traces import DEVICE, LOADER

HOST = {"pid": 100, "tid": 100}
AUTOGRAD = {"pid": 100, "tid": 101}
STREAM = {"pid": 0, "tid": 7}
COMMUNICATION = {"pid": 0, "tid": 20}
OTHER_VALUES = (None, "text", "7", "", -1, 0, 1.5, True, [], [1], {}, 2**40)
IDS = ("id", "pid", "tid", "External id", "correlation", "Python id", "Python parent id", "stream")
OPTIONAL_MEMBERS = ("tts", "tdur", "ts", "dur", "id", "id2", "s", "bp", "cname", "sf", "scope")
HEADER_KEYS = (
    "schemaVersion",
    "deviceProperties",
    "distributedInfo",
    "displayTimeUnit",
    "systemTraceEvents",
    "baseTimeNanoseconds",
    "Framework",
    "meta",
    "libs",
)


def event(phase, cat, name, place, ts, args=None, **fields):
    extra = {} if args is None else {"args": args}
    return {"ph": phase, "cat": cat, "name": name, **place, "ts": ts, **fields, **extra}


def launched(cat, name, place, ts, operator, correlation, **more):
    """A call, the device work that it launches 30 us later, and the flow between them."""
    ids = {"External id": operator, "correlation": correlation}
    call = "cudaLaunchKernel" if cat == "kernel" else f"cuda{name.split()[0]}Async"
    work = {**ids, "device": 0, "stream": place["tid"], **more}
    return [
        event("X", "cuda_runtime", call, HOST, ts, ids, dur=8),
        event("s", "ac2g", "ac2g", HOST, ts, id=correlation),
        event("X", cat, name, place, ts + 30, work, dur=40),
        event("f", "ac2g", "ac2g", place, ts + 30, id=correlation, bp="e"),
    ]


def one_step(number):
    t, i = 10000 + 1000 * number, 100 * number

    def host(cat, name, start, dur, offset, place=HOST, **more):
        return event("X", cat, name, place, t + start, {"External id": i + offset, **more}, dur=dur)

    def frame(name, start, dur, offset, parent, **more):
        ids = {"Python id": i + offset, "Python parent id": parent and i + parent, **more}
        return event("X", "python_function", name, HOST, t + start, ids, dur=dur)

    shapes = {"Input Dims": [[8, 8]], "Input type": ["float"]}
    kernel = {
        "blocks per SM": 0.5,
        "est. achieved occupancy %": 25,
        "grid": [1, 1, 1],
        "block": [32, 1, 1],
        "registers per thread": 32,
        "shared memory": 0,
    }
    collective = {
        "Collective name": "allreduce",
        "dtype": "Float",
        "In msg nelems": 64,
        "Out msg nelems": 64,
        "Group size": 1,
    }
    memory = {
        "Total Reserved": 512,
        "Total Allocated": 256,
        "Bytes": 256,
        "Addr": 4096 + i,
        "Device Id": 0,
        "Device Type": 1,
    }
    sync = {"cuda_sync_kind": "Stream Sync", "stream": 7, "correlation": i + 59, "device": 0}
    return [
        host("user_annotation", f"ProfilerStep#{number}", 0, 990, 1),
        host("user_annotation", LOADER, 10, 50, 2),
        frame("train.py(5): step", 70, 200, 1, None),
        frame("nn.Module: Linear_0", 80, 150, 2, 1, **{"Python module id": 0}),
        host("cpu_op", "aten::mm", 100, 60, 3, **shapes, **{"Sequence number": number}),
        event("s", "fwdbwd", "fwdbwd", HOST, t + 100, id=number),
        event("i", "cpu_instant_event", "[memory]", HOST, t + 105, memory, s="t"),
        *launched("kernel", "gemm", STREAM, t + 120, i + 3, i + 51, **kernel),
        host("cpu_op", "aten::copy_", 300, 60, 4),
        *launched("gpu_memcpy", "Memcpy HtoD", STREAM, t + 310, i + 4, i + 52, bytes=256),
        host("cpu_op", "aten::zero_", 400, 60, 5),
        *launched("gpu_memset", "Memset (Device)", STREAM, t + 410, i + 5, i + 53, bytes=256),
        host("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 500, 60, 6, AUTOGRAD),
        host("cpu_op", "MmBackward0", 505, 50, 7, AUTOGRAD, **{"Sequence number": number}),
        event("f", "fwdbwd", "fwdbwd", AUTOGRAD, t + 505, id=number, bp="e"),
        host("cpu_op", "record_param_comms", 600, 70, 8, **collective),
        host("user_annotation", "nccl:all_reduce", 605, 60, 9, **shapes),
        *launched(
            "kernel",
            "ncclKernel_AllReduce",
            COMMUNICATION,
            t + 610,
            i + 9,
            i + 54,
            **kernel,
            **collective,
        ),
        host("gpu_user_annotation", "nccl:all_reduce", 639, 42, 9, COMMUNICATION),
        host("user_annotation", "Optimizer.step#SGD.step", 700, 50, 10),
        host("cuda_runtime", "cudaStreamSynchronize", 760, 20, 1, correlation=i + 59),
        host("cuda_sync", "Stream Sync", 762, 10, 1, STREAM, **sync),
        event("B", "user", "log", HOST, t + 800),
        event("s", "user", "handoff", HOST, t + 805, id=i),
        event("t", "user", "handoff", HOST, t + 810, id=i),
        event("f", "user", "handoff", HOST, t + 815, id=i, bp="e"),
        event("E", "user", "log", HOST, t + 820),
        *(
            event(phase, "user", "request", HOST, t + 830 + 10 * k, id=i)
            for k, phase in enumerate("bne")
        ),
        event("C", "user", "queue", HOST, t + 900, {"depth": 3}),
    ]


def sound_trace():
    def metadata(name, /, **args):
        return {"ph": "M", "name": name, **HOST, "ts": 10000, "args": args}

    recording = {"pid": "Spans", "tid": "PyTorch Profiler"}
    events = [
        metadata("process_name", name="python"),
        metadata("thread_name", name="main"),
        metadata("process_sort_index", sort_index=1),
        *(each for number in (1, 2, 3) for each in one_step(number)),
        event("X", "Trace", "PyTorch Profiler (0)", recording, 10900, {"Op count": 0}, dur=3200),
        {"ph": "i", "name": "Record Window End", "s": "g", "pid": "", "tid": "", "ts": 14100},
    ]
    header = {"schemaVersion": 1, "deviceProperties": [DEVICE], "distributedInfo": {"rank": 0}}
    return {**header, "traceEvents": events}


def with_faults(sound, seed):
    """A copy of a trace with one fault or two, and what they are."""
    chance = random.Random(seed)
    trace = copy.deepcopy(sound)
    kinds = [damage_event] * 6 + [damage_header, damage_header, add_member, fill_steps]
    faults = [chance.choice(kinds)(trace, chance) for _ in range(chance.choice([1, 2]))]
    return trace, "; ".join(faults)


def damage_header(trace, chance):
    value = copy.deepcopy(chance.choice(OTHER_VALUES))
    devices = trace["deviceProperties"]
    inner = [trace["distributedInfo"], *(devices if isinstance(devices, list) else [])]
    holder = chance.choice(
        [trace, trace, *(each for each in inner if isinstance(each, dict) and each)]
    )
    key = chance.choice(HEADER_KEYS if holder is trace else sorted(holder))
    others = {k: v for k, v in holder.items() if k != key}
    holder.clear()
    holder.update({key: value, **others})
    return f"header {key} to {value!r}"


def add_member(trace, chance):
    victim = chance.choice(trace["traceEvents"])
    key = chance.choice([key for key in OPTIONAL_MEMBERS if key not in victim])
    victim[key] = chance.choice(OTHER_VALUES)
    return f"{victim.get('ph')} {victim.get('cat')}: add {key} {victim[key]!r}"


def fill_steps(trace, chance):
    """Another thread waits for the device throughout, and so leaves no instant idle."""
    duration = 2990 + chance.choice([0, 4, 500])
    place = {"pid": 100, "tid": 102}
    wait = event("X", "cuda_runtime", "cudaEventSynchronize", place, 11000, {}, dur=duration)
    trace["traceEvents"].insert(5, wait)
    return f"a wait of {duration}"


def holders(event):
    return [each for each in (event, event.get("args")) if isinstance(each, dict) and each]


def damage_event(trace, chance):
    events = trace["traceEvents"]
    position = chance.randrange(len(events))
    victim = events[position]
    what = f"{victim.get('ph')} {victim.get('cat')} {str(victim.get('name'))[:14]}"
    holder = chance.choice([victim, *holders(victim)])
    key = chance.choice(sorted(holder))
    fault = chance.choice(["drop key", "retype", "retype", "drop", "double", "shift", "borrow"])
    if fault == "drop key":
        del holder[key]
        fault += f" {key}"
    elif fault == "retype":
        holder[key] = chance.choice([*OTHER_VALUES, str(holder[key])])
        fault += f" {key} to {holder[key]!r}"
    elif fault == "drop":
        del events[position]
    elif fault == "double":
        events.insert(position, copy.deepcopy(victim))
    elif fault == "shift":
        distance = chance.choice([-1, 1]) * chance.choice([0.4, 3, 45, 400, 5000])
        if isinstance(victim.get("ts"), (int, float)):
            victim["ts"] += distance
        fault += f" by {distance}"
    else:
        holder, key = chance.choice(
            [(each, k) for each in holders(victim) for k in IDS if k in each]
        )
        lenders = [each for e in events for each in holders(e) if key in each]
        holder[key] = chance.choice(lenders)[key]
        fault += f" {key} {holder[key]!r}"
    return f"{what}: {fault}"
