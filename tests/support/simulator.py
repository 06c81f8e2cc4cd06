"""A seeded simulator of training jobs, which writes traces as Kineto would.

A job is a program for each rank: what its host does in one step. The simulator runs the programs
against a model of streams, events and collectives, and so knows what really waits for what. It
learns the step after a change by running the changed job for many steps. It shares nothing with
tracefix's replay, which sees only the trace of a few steps. Times are microseconds.
"""

import json
import random
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace

MAIN, AUTOGRAD = 100, 101
COMPUTE, NETWORK, COPIES, BRANCH = 7, 20, 24, 28
CALL, LAUNCH_LAG, STREAM_LAG, WAKE_UP = 4.0, 6.0, 1.5, 4.0
QUEUE = 1024
LOADER = "enumerate(DataLoader)#_{}DataLoaderIter.__next__"
KERNELS = {
    "aten::mm": "sm80_xmma_gemm_bf16",
    "aten::_flash_attention_forward": "flash_fwd_kernel",
    "aten::add": "vectorized_elementwise_kernel",
}


@dataclass(frozen=True)
class Change:
    """Factors for durations. `regions` and `operators` hold pairs of a name and a factor."""

    host: float = 1
    input: float = 1
    kernels: float = 1
    communication: float = 1
    syncs: bool = True
    regions: tuple = ()
    operators: tuple = ()


CHANGES = {
    "input": Change(input=0),
    "host": Change(host=0, input=0),
    "syncs": Change(syncs=False),
    "communication": Change(communication=0),
    "kernels": Change(kernels=0.5),
}


@dataclass
class Job:
    """For each rank a list of instructions, each the name of a method of Rank and its arguments."""

    programs: list
    seed: int = 0
    steps: int = 6
    jitter: float = 0.03
    sync_events: bool = False
    names_ranks: bool = True


@dataclass(eq=False)
class Work:
    name: str
    stream: int
    duration: float
    ready: float
    after: list
    args: dict
    category: str = "kernel"
    peers: list = None
    expected: int = 1
    start: float = None
    end: float = None


@dataclass
class World:
    job: Job
    change: Change
    collectives: dict = field(default_factory=lambda: defaultdict(list))


class Rank:
    """Its methods are generators, which yield the work that the host must wait for."""

    def __init__(self, world, number):
        self.world, self.number, self.change = world, number, world.change
        self.random = random.Random(world.job.seed * 1000 + number)
        self.now, self.thread, self.factor, self.correlation = 1000.0, MAIN, 1, 0
        self.events, self.launched, self.step_ends = [], [], []
        self.queues, self.last = defaultdict(deque), {}
        self.waits, self.sequence = defaultdict(list), defaultdict(int)
        self.batch_ready = 0

    def vary(self, time):
        jitter = self.world.job.jitter
        return time * self.random.uniform(1 - jitter, 1 + jitter) * self.factor

    def spend(self, time):
        self.now += self.vary(time) * self.change.host

    def span(self, category, name, start, **args):
        self.events.append((category, name, 1, self.thread, start, self.now, args))

    def call(self, name, start=None):
        start = self.now if start is None else start
        self.spend(CALL)
        self.correlation += 1
        self.span("cuda_runtime", name, start, correlation=self.correlation)

    def enqueue(self, name, stream, duration, **more):
        after = [self.last[stream]] if stream in self.last else []
        args = {"correlation": self.correlation, "device": 0, "stream": stream}
        work = Work(name, stream, duration, self.now + LAUNCH_LAG, after, args, **more)
        work.after += self.waits.pop(stream, [])
        self.last[stream] = work
        self.queues[stream].append(work)
        self.launched.append(work)
        return work

    def block(self, works):
        for work in works:
            yield work
            if work.end > self.now:
                self.now = work.end + WAKE_UP

    def launch(self, name, stream, duration, **more):
        start = self.now
        yield from self.block(self.launched[-QUEUE : -QUEUE + 1])
        self.call("cudaLaunchKernel", start)
        return self.enqueue(name, stream, duration, **more)

    def run(self, program):
        for name, *arguments in program:
            yield from getattr(self, name)(*arguments) or ()

    def python(self, time):
        self.spend(time)

    def region(self, name, program):
        start, outer = self.now, self.factor
        self.factor *= dict(self.change.regions).get(name, 1)
        yield from self.run(program)
        self.factor = outer
        self.span("user_annotation", name, start)

    def load(self, time):
        start = self.now
        self.now += self.vary(time) * self.change.input
        self.span("user_annotation", LOADER.format("SingleProcess"), start)

    def load_from_workers(self, interval):
        start = self.now
        self.batch_ready += self.vary(interval) * self.change.input
        self.now = max(self.now, self.batch_ready) + 20 * self.change.input
        self.span("user_annotation", LOADER.format("MultiProcessing"), start)

    def operator(self, name, host, device):
        start, outer = self.now, self.factor
        self.factor *= dict(self.change.operators).get(name, 1)
        self.spend(host)
        if device:
            yield from self.launch(KERNELS[name], COMPUTE, self.vary(device) * self.change.kernels)
        self.spend(1)
        self.factor = outer
        self.span("cpu_op", name, start)
        self.spend(1)

    def backward(self, program):
        self.spend(20)
        self.thread = AUTOGRAD
        for instruction in program:
            start = self.now
            self.spend(1)
            yield from self.run([instruction])
            self.span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", start)
            self.spend(1)
        self.thread = MAIN
        self.spend(20)

    def stream_wait(self, stream, other):
        self.call("cudaEventRecord")
        record = self.correlation
        start = self.now
        self.call("cudaStreamWaitEvent")
        if other in self.last:
            self.waits[stream].append(self.last[other])
        self.waits[stream] += self.waits[other]
        if self.world.job.sync_events:
            args = {"cuda_sync_kind": "Stream Wait Event", "correlation": self.correlation}
            args |= {"wait_on_stream": other, "wait_on_cuda_event_record_corr_id": record}
            args |= {"device": 0, "stream": stream}
            self.events.append(("cuda_sync", "Stream Wait Event", 0, stream, start, self.now, args))

    def sync(self):
        start = self.now
        self.spend(2)
        call = self.now
        if self.change.syncs and self.factor > 0 and COMPUTE in self.last:
            yield from self.block([self.last[COMPUTE], *self.waits[COMPUTE]])
        self.call("cudaStreamSynchronize", call)
        self.spend(2)
        self.span("cpu_op", "aten::item", start)

    def prefetch(self, time):
        self.call("cudaMemcpyAsync")
        name = "Memcpy HtoD (Pinned -> Device)"
        self.enqueue(name, COPIES, self.vary(time), category="gpu_memcpy")
        self.stream_wait(COMPUTE, COPIES)

    def graph(self, stages):
        """Each stage is a kernel's time, and that of one on a branch beside it or 0."""
        self.spend(10 + len(stages))
        self.call("cudaGraphLaunch")
        for main, beside in stages:
            before = [self.last[COMPUTE]] if COMPUTE in self.last else []
            before += self.waits[COMPUTE]
            self.enqueue(KERNELS["aten::mm"], COMPUTE, self.vary(main) * self.change.kernels)
            if beside:
                self.waits[BRANCH] += before
                time = self.vary(beside) * self.change.kernels
                self.waits[COMPUTE].append(self.enqueue(KERNELS["aten::add"], BRANCH, time))

    def meet(self, work, group, size, name):
        self.sequence[group] += 1
        work.peers = self.world.collectives[group, self.sequence[group]]
        work.peers.append(work)
        work.expected = size
        if self.world.job.names_ranks and work.category == "kernel":
            work.args |= {"Collective name": name, "Group size": size, "Seq": self.sequence[group]}
            work.args |= {"Process Group Name": str(group), "In msg nelems": 1000, "dtype": "Float"}

    def nccl(self, name, kernel, stream, time, group, size):
        start = self.now
        self.spend(10)
        self.stream_wait(stream, COMPUTE)
        work = yield from self.launch(kernel, stream, time * self.change.communication)
        self.meet(work, group, size, name.replace("_", ""))
        self.span("user_annotation", f"nccl:{name}", start)

    def all_reduce(self, time):
        kernel = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
        yield from self.nccl("all_reduce", kernel, NETWORK, time, 0, len(self.world.job.programs))

    def exchange(self, name, link, time):
        """Stages `link` and `link + 1` have a group, and a stream, for each direction."""
        group = 1 + 2 * link + ((name == "send") == (self.number > link))
        yield from self.nccl(name, "ncclDevKernel_SendRecv", 40 + group, time, group, 2)
        if name == "recv":
            self.stream_wait(COMPUTE, 40 + group)

    def gloo(self, time):
        start = self.now
        self.spend(20)
        self.span("cpu_op", "c10d::allreduce_", start)
        time *= self.change.communication
        work = self.enqueue("gloo:all_reduce", NETWORK, time, category="user_annotation")
        work.args = {}
        self.meet(work, 0, len(self.world.job.programs), "allreduce")

    def wait_for_gloo(self):
        yield from self.block([self.last[NETWORK]])

    def main(self, steps):
        for step in range(steps):
            start, first = self.now, len(self.launched)
            self.spend(5)
            yield from self.run(self.world.job.programs[self.number])
            self.spend(5)
            self.span("user_annotation", f"ProfilerStep#{step + 1}", start)
            self.step_ends.append((self.now, self.launched[first:]))

    def drain(self):
        """Runs whatever is at the head of a stream and can run. Returns whether anything did."""
        moved = False
        for queue in self.queues.values():
            while queue:
                work = queue[0]
                if work.start is None and all(each.end is not None for each in work.after):
                    work.start = max([work.ready, *(each.end + STREAM_LAG for each in work.after)])
                    moved = True
                peers = work.peers or [work]
                if len(peers) < work.expected or any(peer.start is None for peer in peers):
                    break
                work.end = max(peer.start for peer in peers) + max(work.duration, 0.01)
                queue.popleft()
                moved = True
        return moved

    def completions(self):
        return [max([end, *(work.end for work in works)]) for end, works in self.step_ends]

    def trace(self):
        spans = list(self.events)
        for work in self.launched:
            pid, tid = (1, 102) if work.category == "user_annotation" else (0, work.stream)
            spans.append((work.category, work.name, pid, tid, work.start, work.end, work.args))
        # Each host has a clock of its own.
        clock = 1e6 + 37 * self.number
        events = [
            {"ph": "X", "cat": category, "name": name, "pid": pid and 500 + self.number, "tid": tid}
            | {"ts": round(start + clock, 3), "dur": round(round(end, 3) - round(start, 3), 3)}
            | {"args": args}
            for category, name, pid, tid, start, end, args in spans
        ]
        header = {"schemaVersion": 1}
        if self.world.job.names_ranks:
            size = len(self.world.job.programs)
            header["distributedInfo"] = {"backend": "nccl", "rank": self.number, "world_size": size}
        return header | {"traceEvents": events}


def simulate(job, change, steps):
    world = World(job, change)
    ranks = [Rank(world, number) for number in range(len(job.programs))]
    hosts = {rank.main(steps): None for rank in ranks}
    moved = True
    while moved:
        moved = False
        for host, awaited in list(hosts.items()):
            if awaited is None or awaited.end is not None:
                moved = True
                hosts[host] = step_host(host)
                if hosts[host] is None:
                    del hosts[host]
        moved |= any([rank.drain() for rank in ranks])
    if hosts or any(queue for rank in ranks for queue in rank.queues.values()):
        raise RuntimeError("the job deadlocks")
    return ranks


def step_host(host):
    """Runs a host until it needs work that has not ended, which it returns; None at its end."""
    for work in host:
        if work.end is None:
            return work
    return None


def true_step(job, change=Change()):
    """The mean step once the job has settled."""
    warm_up, steps = 4, 12
    ends = [rank.completions() for rank in simulate(job, change, warm_up + steps)]
    return sum(each[-1] - each[warm_up - 1] for each in ends) / steps / len(ends)


def write(job, directory):
    """Writes a trace of each rank into a new directory."""
    directory.mkdir()
    for rank in simulate(job, Change(), job.steps):
        path = directory / f"rank{rank.number}.1.pt.trace.json"
        path.write_text(json.dumps(rank.trace()))
    return directory


def layers(rng, count, host, device):
    return [
        (
            "operator",
            rng.choice(list(KERNELS)),
            host * rng.uniform(0.5, 1.5),
            device * rng.uniform(0.2, 1.8),
        )
        for _ in range(count)
    ]


def sprinkle(rng, program, instruction, count):
    for _ in range(count):
        program.insert(rng.randrange(1, len(program) + 1), instruction)
    return program


def scale(rng, low, high):
    return low * (high / low) ** rng.random()


def gpu_program(rng, communicates):
    count, host, device = rng.randint(8, 30), scale(rng, 10, 300), scale(rng, 10, 800)
    step = 2 * count * max(host, device)
    program = []
    if rng.random() < 0.6:
        program.append(("load", step * scale(rng, 0.02, 2)))
    elif rng.random() < 0.4:
        program.append(("load_from_workers", step * rng.choice([0.3, 2.5])))
    if rng.random() < 0.3:
        program.append(("prefetch", step * scale(rng, 0.01, 0.3)))
    forward = layers(rng, count, host, device)
    if rng.random() < 0.25:
        stages = [(each[3], rng.choice([0, 0, each[3] * rng.uniform(0.3, 2)])) for each in forward]
        forward = [("graph", stages), *layers(rng, 1, host, device)]
    program.append(
        ("region", "forward", sprinkle(rng, forward, ("sync",), rng.choice([0, 0, 1, 3])))
    )
    backward = layers(rng, count, host, device)
    if communicates:
        bucket = ("all_reduce", step * scale(rng, 0.02, 0.6))
        backward = [*sprinkle(rng, backward, bucket, rng.randint(0, 3)), bucket]
    program.append(("backward", backward))
    if communicates:
        program.append(("stream_wait", COMPUTE, NETWORK))
    program.append(("region", "Optimizer.step#SGD.step", layers(rng, 3, host, device)))
    if rng.random() < 0.5:
        program.append(("region", "log", [("sync",), ("python", step * scale(rng, 0.01, 0.5))]))
    return program


def cpu_program(rng, communicates):
    count, host = rng.randint(5, 20), scale(rng, 100, 3000)
    step = 2 * count * host
    backward = layers(rng, count, host, 0)
    if communicates:
        bucket = ("gloo", step * scale(rng, 0.02, 0.5))
        backward = [*sprinkle(rng, backward, bucket, rng.randint(0, 2)), bucket, ("wait_for_gloo",)]
    loader = ("load", step * scale(rng, 0.02, 2))
    return [
        loader if rng.random() < 0.7 else ("load_from_workers", step * rng.choice([0.3, 3])),
        ("region", "forward", layers(rng, count, host, 0)),
        *backward,
        ("region", "Optimizer.step#SGD.step", layers(rng, 2, host, 0)),
    ]


def pipeline_programs(rng, stages, slow_stage):
    """GPipe: all microbatches go forward through the stages, and then all go back."""
    batches, host, device = rng.randint(2, 6), scale(rng, 10, 100), scale(rng, 200, 1500)
    transfer = device * scale(rng, 0.05, 1)
    programs = []
    for stage in range(stages):
        work = layers(random.Random(0), 4, host, device * (3 if stage == slow_stage else 1))
        before = [stage - 1] if stage > 0 else []
        after = [stage] if stage < stages - 1 else []
        program = []
        for sources, targets in [(before, after)] * batches + [(after, before)] * batches:
            program += [("exchange", "recv", link, transfer) for link in sources]
            program += [("region", "forward", work)]
            program += [("exchange", "send", link, transfer) for link in targets]
        programs.append([*program, *layers(random.Random(1), 1, host, device), ("sync",)])
    return programs


KINDS = ["gpu", "gpu", "gpu", "cpu", "data-parallel", "data-parallel", "gloo", "pipeline"]


def random_job(seed, kind=None, slow_stage=None):
    """A job of one of KINDS. Its ranks are equal, but for a pipeline's `slow_stage`."""
    rng = random.Random(seed)
    kind = kind or KINDS[seed % len(KINDS)]
    job = Job([], seed, rng.randint(4, 8), sync_events=rng.random() < 0.3)
    ranks = rng.randint(2, 4)
    if kind == "gpu":
        return replace(job, programs=[gpu_program(rng, rng.random() < 0.5)], names_ranks=False)
    if kind == "cpu":
        return replace(job, programs=[cpu_program(rng, False)], names_ranks=False)
    if kind == "pipeline":
        return replace(job, programs=pipeline_programs(rng, ranks, slow_stage))
    program = (gpu_program if kind == "data-parallel" else cpu_program)(rng, True)
    return replace(job, programs=[program] * ranks)


def plant(job, name, time, ranks=None):
    """The job with a region of Python, in which nothing is launched, at the start of each step."""
    region = ("region", name, [("python", time)])
    return replace(
        job,
        programs=[
            [region, *program] if ranks is None or rank in ranks else program
            for rank, program in enumerate(job.programs)
        ],
    )
