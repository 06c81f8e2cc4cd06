"""
Predictions that must be exact. In these jobs nothing lags: work starts at the very moment when its
launch has returned and what it waits for has ended. Times are microseconds.
"""

import json
import random
from collections import defaultdict

from support import Case
from support.simulator import LOADER
from support.traces import span, trace

CALL = 8


class Machine:
    """Runs programs, whose instructions are the names of its methods with their arguments."""

    def __init__(self, host=1, kernels=1):
        self.factors = {"host": host, "kernel": kernels, "gpu_memcpy": 1}
        self.now, self.correlation, self.events = 0, 0, []
        self.free = defaultdict(int)  # when each stream can start more work
        self.records = {}

    def host(self, time):
        self.events.append(span("aten::relu", self.now, time))
        self.now += time * self.factors["host"]

    def call(self, name, until=None):
        end = self.now + CALL * self.factors["host"] if until is None else max(until, self.now)
        self.correlation += 1
        args = {"correlation": self.correlation}
        self.events.append(span(name, self.now, end - self.now, "cuda_runtime", args))
        self.now = end

    def on_stream(self, stream, name, start, time, category, **more):
        args = {"correlation": self.correlation, "device": 0, "stream": stream, **more}
        self.events.append(span(name, start, time, category, args, pid=0, tid=stream))

    def queue(self, stream, name, time, category):
        start = max(self.now, self.free[stream])
        self.free[stream] = start + time * self.factors[category]
        self.on_stream(stream, name, start, time, category)

    def kernel(self, stream, time):
        self.call("cudaLaunchKernel")
        self.queue(stream, "gemm", time, "kernel")

    def copy(self, stream, time):
        self.call("cudaMemcpyAsync")
        self.queue(stream, "Memcpy DtoD (Device -> Device)", time, "gpu_memcpy")

    def slow_copy(self, stream, call, route, length):
        """The call takes `length`, and returns as its copy of 10 us ends."""
        self.call(call, until=self.now + length)
        self.on_stream(stream, f"Memcpy {route}", self.now - 10, 10, "gpu_memcpy")

    def record(self, stream):
        self.call("cudaEventRecord")
        self.records[stream] = (self.correlation, self.free[stream])

    def wait(self, stream, other, is_named=True):
        """The stream waits for the event that was last recorded on the other."""
        (record, time), start = self.records[other], self.now
        self.call("cudaStreamWaitEvent")
        self.free[stream] = max(self.free[stream], time)
        if is_named:
            args = {"wait_on_stream": other, "wait_on_cuda_event_record_corr_id": record}
            kind = "Stream Wait Event"
            self.on_stream(stream, kind, start, 1, "cuda_sync", cuda_sync_kind=kind, **args)

    def sync(self):
        self.call("cudaDeviceSynchronize", until=max(self.free.values()))
        self.host(CALL)

    def step(self, program):
        """Returns its length. It ends with a sync, so every step is the same."""
        start = self.now
        for name, *arguments in (*program, ("sync",)):
            getattr(self, name)(*arguments)
        return self.now - start


def trace_of(program):
    machine = Machine()
    for number in range(3):
        start = machine.now
        length = machine.step(program)
        machine.events.append(span(f"ProfilerStep#{number}", start, length, "user_annotation"))
    return trace(*machine.events, steps=[], rank=None)


def random_program(seed):
    chance = random.Random(seed)
    program, recorded = [], set()
    for _ in range(chance.randint(4, 14)):
        stream, other = chance.sample([7, 8, 9], 2)
        program.append(("host", chance.choice([4, 100, 1500])))
        if other in recorded and chance.random() < 0.6:
            program.append(("wait", stream, other))
        sort = chance.choice(["kernel", "kernel", "copy"])
        program.append((sort, stream, chance.randint(10, 2000)))
        if chance.random() < 0.5:
            program.append(("record", stream))
            recorded.add(stream)
        if chance.random() < 0.1:
            program.append(("sync",))
    return [*program, ("kernel", 7, 100)]


class ExactSteps(Case):
    def predict(self, programs):
        """For each program, the steps without the host's time and with kernels twice as fast."""
        paths = [self.write(f"{i:02}/t.json", trace_of(each)) for i, each in enumerate(programs)]
        report = json.loads(self.tracefix("summary", "--format", "json", *paths).data)
        tables = (file["measured"]["what_if"] for file in report["files"])
        steps = ({row["kind"]: row["step"] for row in table} for table in tables)
        return [(each.get("host"), each.get("kernels")) for each in steps]

    def test_faster_kernels_leave_copies_as_they_are(self):
        program = [("copy", 7, 3000), ("kernel", 7, 1000)]
        self.assertEqual(self.predict([program]), [(4000, CALL + 3000 + 500 + CALL)])

    def test_an_event_stands_for_the_work_before_it_was_recorded(self):
        first = [("kernel", 7, 1000), ("record", 7), ("kernel", 7, 2000), ("host", 5000)]
        [(step, _)] = self.predict([[*first, ("wait", 8, 7), ("kernel", 8, 2500)]])
        self.assertEqual(step, 1000 + 2500)

    def test_each_call_that_names_no_stream_makes_one_stream_wait(self):
        first = [("kernel", 7, 1000), ("record", 7), ("host", 5000)]
        waits = [("wait", 8, 7, False), ("wait", 9, 7, False)]
        later = [("kernel", 8, 200), ("kernel", 9, 3000)]
        steps = self.predict([[*first, *waits[:count], *later] for count in (0, 1, 2)])
        self.assertEqual([step for step, _ in steps], [3000, 3000, 1000 + 3000])

    def test_a_copy_blocks_by_its_call_by_its_route_or_by_taking_over_100_us(self):
        """Work on another stream follows the copy, and is held back only by one that blocks."""
        blocks = {
            ("cudaMemcpyAsync", "DtoH (Device -> Pageable)", 60): True,
            ("cudaMemcpyAsync", "DtoH (Device -> Pinned)", 60): False,
            ("cudaMemcpyAsync", "HtoD (Pageable -> Device)", 60): False,
            ("cudaMemcpyAsync", "HtoD (Pinned -> Device)", 100): False,
            ("cudaMemcpyAsync", "HtoD (Pinned -> Device)", 101): True,
            ("cudaMemcpy", "DtoH (Device -> Pinned)", 60): True,
            ("hipMemcpyWithStream", "HtoD (Pinned -> Device)", 60): True,
        }
        programs = [
            [
                ("host", 5000),
                ("kernel", 7, copy[2] - 10),
                ("slow_copy", 7, *copy),
                ("kernel", 8, 900),
            ]
            for copy in blocks
        ]
        self.assertEqual(
            [step for step, _ in self.predict(programs)],
            [900 + length * does for (_, _, length), does in blocks.items()],
        )

    def test_seeded_programs_take_as_long_as_when_they_are_run_with_the_change(self):
        programs = [random_program(seed) for seed in range(40)]
        for seed, (program, steps) in enumerate(zip(programs, self.predict(programs), strict=True)):
            true = Machine(host=0).step(program), Machine(kernels=0.5).step(program)
            self.assertEqual(steps, true, seed)


class OnTheHost(Case):
    def measure(self, lengths, events_of_step, question):
        """The measured step and what the change saves, for steps of these lengths."""
        events, start = [], 0
        for number, length in enumerate(lengths):
            events.append(span(f"ProfilerStep#{number}", start, length, "user_annotation"))
            events += events_of_step(start, length)
            start += length
        path = self.write("t.json", trace(*events, steps=[], rank=None))
        measured = self.report("summary", "--what-if", question, path)["files"][0]["measured"]
        [answer] = [row for row in measured["what_if"] if row["kind"] == "question"]
        return measured["step"], answer["saving"]

    def test_another_thread_saves_only_the_time_in_which_the_loop_runs_no_operator(self):
        for in_loop, saving in ((1000, 8000), (4000, 6000), (9500, 500)):

            def events(start, _, in_loop=in_loop):
                beside = span("aten::mm", start + 2000, 8000, tid=101)
                return [span("aten::relu", start, in_loop), beside]

            found = self.measure([10_000] * 3, events, "operator:aten::mm=0")
            self.assertEqual(found, (10_000, saving), in_loop)

    def test_workers_that_were_behind_stay_so_while_a_fetch_takes_a_twentieth_of_the_step(self):
        """A loop that waits for its workers gains nothing by being faster."""
        for first, later, still_waits in (
            (2100, 510, True),
            (2100, 490, False),
            (1900, 1900, False),
        ):

            def events(start, length, first=first, later=later):
                fetch = later if start else first
                loader = span(LOADER.format("MultiProcessing"), start, fetch, "user_annotation")
                return [loader, span("aten::mm", start + fetch, length - fetch)]

            _, saving = self.measure([10_000] * 20, events, "operator:aten::mm=2x")
            self.assertEqual(saving < 500, still_waits, (first, later, saving))

    def test_a_step_of_start_up_does_not_dilute_a_saving(self):
        def events(start, length):
            return [span("aten::mm", start, 4000), span("aten::relu", start + 4000, length - 4000)]

        found = self.measure([90_000, *[10_000] * 4], events, "operator:aten::mm=2x")
        self.assertEqual(found, (10_000, 2000))


class Refusals(Case):
    def is_refused(self, content):
        measured = self.report("summary", self.write("t", content))["files"][0]["measured"]
        return measured["what_if_refused"] is not None

    def test_from_a_twentieth_of_the_step_that_no_edge_explains(self):
        """In a step of 10,000 us, the second kernel starts late for no reason that shows."""
        for delay, refused in ((495, False), (505, True)):
            content = trace_of([("kernel", 7, 4984), ("kernel", 7, 5000)])
            for event in content["traceEvents"]:
                if event.get("dur") == 5000:
                    event.update(ts=event["ts"] + delay, dur=5000 - delay)
            self.assertEqual(self.is_refused(content), refused, delay)

    def test_from_a_fifth_of_the_devices_time_without_a_launch(self):
        for time, refused in ((1990, False), (2010, True)):
            content = trace_of([("kernel", 7, 10_000 - time), ("kernel", 7, time)])
            events = content["traceEvents"]
            lost = [each["args"] for each in events if each.get("dur") == time]
            lost = [{"correlation": args["correlation"]} for args in lost]
            content["traceEvents"] = [each for each in events if each["args"] not in lost]
            self.assertEqual(self.is_refused(content), refused, time)
