"""Real PyTorch jobs: `torch_job.py ranks RANK`, `operators` or `cycles`."""

import json
import sys
import time

import torch
import tracefix
from torch.profiler import profile, schedule
from torch.utils.data import DataLoader, Dataset


class Slow(Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        time.sleep(0.002)
        return torch.randn(256)


def train(model, profiler):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for batch in DataLoader(Slow(), batch_size=8):
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        profiler.step()


def network():
    return torch.nn.Sequential(
        torch.nn.Linear(256, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 256)
    )


def ranks(rank):
    store = torch.distributed.FileStore("store", 2)
    torch.distributed.init_process_group("gloo", store=store, rank=int(rank), world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(network())
    steps = schedule(wait=1, warmup=1, active=3, repeat=1)
    with profile(schedule=steps, on_trace_ready=tracefix.trace_handler("logs/job")) as profiler:
        train(model, profiler)
    torch.distributed.destroy_process_group()


def operators():
    """Prints each operator's self time, by torch and by tracefix."""
    # One step holds everything, since torch also counts what lies outside the steps.
    with profile() as profiler, torch.profiler.record_function("ProfilerStep#0"):
        train(network(), profiler)
    ours = {
        row["name"]: row["self"] for row in tracefix.summary(profiler, top=999).tables["operators"]
    }
    theirs = {
        row.key: row.self_cpu_time_total
        for row in profiler.key_averages()
        if row.key.startswith("aten::")
    }
    print(json.dumps([ours, theirs]))


def cycles():
    """Prints the matrix products that each cycle of one accumulating profiler is found to have."""
    calls = []

    def count(profiler):
        rows = tracefix.summary(profiler).tables["operators"]
        calls.append(next(row["calls"] for row in rows if row["name"] == "aten::mm"))

    steps = schedule(wait=0, warmup=1, active=1, repeat=2)
    with profile(schedule=steps, acc_events=True, on_trace_ready=count) as profiler:
        for step in range(4):
            for _ in range(step):
                torch.ones(8, 8).mm(torch.ones(8, 8))
            profiler.step()
    with profile(on_trace_ready=tracefix.trace_handler("logs", "w", use_python_export=True)):
        torch.ones(8, 8).mm(torch.ones(8, 8))
    print(json.dumps(calls))


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"ranks": ranks, "operators": operators, "cycles": cycles}[sys.argv[1]](*sys.argv[2:])
