"""Small PyTorch traces, made to measure."""

import json

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
DEVICE = {"id": 0, "name": "Test GPU", "totalGlobalMem": 2**34}


def span(name, ts, dur, cat="cpu_op", args=None, **fields):
    event = {"ph": "X", "cat": cat, "name": name, "pid": 100, "tid": 100, "ts": ts, "dur": dur}
    return {**event, "args": args or {}, **fields}


def operator(name, ts, dur, number, **fields):
    return span(name, ts, dur, args={"External id": number}, **fields)


def annotation(name, ts, dur, **fields):
    return span(name, ts, dur, "user_annotation", **fields)


def launch(ts, number, correlation, cat="Runtime", **fields):
    args = {"External id": number, "correlation": correlation}
    return span("cudaLaunchKernel", ts, 10, cat, args, **fields)


def kernel(ts, dur, number, correlation, name="gemm", cat="Kernel", **more):
    args = {"External id": number, "correlation": correlation, "device": 0, "stream": 7}
    metrics = {"blocks per SM": 0.5, "est. achieved occupancy %": 25}
    return span(name, ts, dur, cat, {**args, **metrics, **more}, pid=0, tid=7)


def step(number, start=None):
    """1,000 us: 200 in the DataLoader, then an operator of 300 that launches a kernel of 400."""
    start = 1000 * number if start is None else start
    first = 100 * number
    return [
        operator(f"ProfilerStep#{number}", start, 1000, first + 1),
        operator(LOADER, start + 10, 200, first + 2),
        operator("aten::mm", start + 300, 300, first + 3),
        launch(start + 310, first + 3, 5000 + number),
        kernel(start + 400, 400, first + 3, 5000 + number),
    ]


def trace(*more, steps=(1, 2, 3), without=(), rank=0, world=1, **header):
    """A trace with no finding for any viewer, unless the arguments give it one."""
    events = [event for number in steps for event in step(number)]
    events = [event for event in events if not event["name"].startswith(without)]
    name = {"ph": "M", "name": "process_name", "pid": 100, "args": {"name": "python"}}
    ranks = {} if rank is None else {"distributedInfo": {"rank": rank, "world_size": world}}
    return {"deviceProperties": [DEVICE], **ranks, **header, "traceEvents": [name, *events, *more]}


def text(content):
    return json.dumps(content, indent=1).encode()


def with_raw(raw, where="value"):
    """A trace with these bytes in place of the last event's name, or of a value in its args."""
    event = span("@name@", 3700, 10, args={"key": "@value@", "next": 1})
    return text(trace(event)).replace(f'"@{where}@"'.encode(), raw)


def instant(name, ts, args=None, **fields):
    event = {"ph": "i", "name": name, "s": "t", "pid": 100, "tid": 100, "ts": ts}
    return {**event, "args": args or {}, **fields}


def allocation(ts, total, **more):
    args = {"Bytes": 512, "Addr": 4096, "Total Allocated": total, "Device Type": 1, "Device Id": 0}
    return instant("[memory]", ts, {**args, **more})


def flow(phase, ts, number, **fields):
    event = {"ph": phase, "cat": "ac2g", "name": "ac2g", "id": number, "bp": "e"}
    return {**event, "pid": 100, "tid": 100, "ts": ts, **fields}


def shifted(content, distance, where=lambda event: True):
    """The trace with the times of some events moved."""
    events = content["traceEvents"]
    moved = [{**e, "ts": e["ts"] + distance} if "ts" in e and where(e) else e for e in events]
    return {**content, "traceEvents": moved}


def rank_of_job(rank, world, work=100, clock=0, group="gloo:all_reduce"):
    """Steps of 1,000 us on a CPU: `work`, then an all-reduce that ends 950 us into the step."""
    events = []
    for number in (1, 2, 3):
        start = 1000 * number + clock
        events += [
            span(f"ProfilerStep#{number}", start, 1000),
            span("aten::mm", start, work),
            span(group, start + work, 950 - work),
        ]
    return trace(*events, steps=[], rank=rank, world=world)
