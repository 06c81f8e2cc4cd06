"""A small language for the steps of a job, in which each thing follows the one before.

A job is a function from the number of a step to a list of things. Times are microseconds.
"""

from dataclasses import dataclass, field

from .traces import span, trace


@dataclass
class Thing:
    """A span of the host that takes `own` time and then holds `inside`, or time without a span."""

    category: str = None
    name: str = None
    own: float = 0
    inside: tuple = ()
    work: list = field(default_factory=list)
    args: dict = field(default_factory=dict)
    waits: bool = False
    thread: int = 100


def silence(time):
    return Thing(own=time)


def op(name, time, *inside):
    return Thing("cpu_op", name, time, inside)


def region(name, time, *inside):
    return Thing("user_annotation", name, time, inside)


def frame(name, time, *inside):
    return Thing("python_function", name, time, inside)


def call(name, time, *work, **more):
    return Thing("cuda_runtime", name, time, work=list(work), **more)


def work(name, time, delay=0, category="kernel", **args):
    """What a call puts on the stream. It starts `delay` later than it could."""
    return (category, name, time, delay, args)


def run(name, time, by="aten::mm", host=10, **more):
    """An operator that launches one kernel."""
    return op(by, host, call("cudaLaunchKernel", 5, work(name, time, **more)))


def copy(name, time, **args):
    copying = work(name, time, category="gpu_memcpy", **args)
    return op("aten::copy_", 2, call("cudaMemcpyAsync", 5, copying))


def sync(name="cudaStreamSynchronize"):
    return call(name, 5, waits=True)


class Recorder:
    def __init__(self):
        self.now = self.device_free = 1000
        self.events = []

    def launch(self, thing, correlation):
        for category, name, time, delay, args in thing.work:
            start = max(self.now + 2, self.device_free) + delay
            args = {"correlation": correlation, "device": 0, "stream": 7, **args}
            self.events.append(span(name, start, time, category, args, pid=0, tid=7))
            self.device_free = start + time

    def record(self, thing):
        start, position = self.now, len(self.events)
        self.now = max(self.now, self.device_free if thing.waits else 0) + thing.own
        args = {"correlation": len(self.events) + 1} if thing.category == "cuda_runtime" else {}
        args |= thing.args
        self.launch(thing, args.get("correlation"))
        for each in thing.inside:
            self.record(each)
        if thing.name:
            length = self.now - start
            event = span(thing.name, start, length, thing.category, args, tid=thing.thread)
            self.events.insert(position, event)


def recording(job, steps=4, marks=True):
    """The trace of a job, or of a list of things that is the same in every step."""
    recorder = Recorder()
    for number in range(steps):
        things = job(number) if callable(job) else job
        recorder.record(region(f"ProfilerStep#{number}" if marks else None, 0, *things))
    return trace(*recorder.events, steps=[], rank=None)
