"""Jobs of several ranks, whose waits are known."""

from .traces import annotation, kernel, launch, operator, span, trace

TRANSFER = 100


def data_parallel(work, args=lambda step, i: {}, buckets=1, marks=True, kinds=("gemm",)):
    """
    A trace for each rank. In each step, each of `buckets` times, rank r runs kernels for
    work[step][r] us and then an all-reduce, which ends TRANSFER us after the last rank joins it.
    """
    world = len(work[0])
    events = [[] for _ in range(world)]
    now, number = 1000, 0
    for step, lengths in enumerate(work):
        start = now
        for bucket in range(buckets):
            end = now + 20 + max(lengths) + TRANSFER
            for rank, length in enumerate(lengths):
                each = length // len(kinds)
                pieces = [(name, now + 20 + i * each, each, {}) for i, name in enumerate(kinds)]
                joins = now + 20 + length
                pieces.append(("ncclDevKernel_AllReduce", joins, end - joins, args(step, bucket)))
                for name, at, duration, more in pieces:
                    number += 1
                    events[rank] += [
                        operator("aten::mm", at - 15, 14, number),
                        launch(at - 14, number, number),
                        kernel(at, duration, number, number, name, **more),
                    ]
            now = end
        for own in events if marks else []:
            own.append(span(f"ProfilerStep#{step}", start, now - start))
    return [trace(*own, steps=[], rank=rank, world=world) for rank, own in enumerate(events)]


def without_collective(content, *positions):
    """The trace after it has lost these of its all-reduces' kernels."""
    events = content["traceEvents"]
    kernels = [event for event in events if event["name"].startswith("nccl")]
    lost = [kernels[position] for position in positions]
    return {**content, "traceEvents": [event for event in events if event not in lost]}


def pipeline(work, batches=4, steps=3):
    """Stages on CPUs. A recv blocks until its batch is there, and sends stay open to the end."""
    done = [[0] * (batches + 1) for _ in work]
    for stage, length in enumerate(work):
        for batch in range(1, batches + 1):
            ready = done[stage - 1][batch] if stage else 0
            done[stage][batch] = max(ready, done[stage][batch - 1]) + length
    period = done[-1][-1] + 10
    traces = []
    for stage, length in enumerate(work):
        events = []
        for step in range(steps):
            start = 1000 + step * period
            events.append(span(f"ProfilerStep#{step}", start, period))
            for before, end in zip(done[stage], done[stage][1:], strict=False):
                if stage > 0:
                    events.append(annotation("gloo:recv", start + before, end - length - before))
                events.append(annotation("compute", start + end - length, length))
                events.append(span("aten::mm", start + end - length + 1, 5))
                if stage + 1 < len(work):
                    events.append(annotation("gloo:send", start + end, period - 5 - end))
        traces.append(trace(*events, steps=[], rank=stage, world=len(work)))
    return traces
