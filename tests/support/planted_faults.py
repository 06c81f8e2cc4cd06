"""Records a small job with each of five faults, and again as the advice on it says to mend it.

It writes NAME-planted.json and NAME-mended.json, and prints the names.
"""

import copy
import gc
import io
import itertools
import time

import torch
from torch.profiler import profile, record_function, schedule
from torch.utils.data import DataLoader, Dataset

STEPS = 20


class Slow(Dataset):
    def __len__(self):
        return 10_000

    def __getitem__(self, index):
        time.sleep(0.0003)
        return torch.ones(512)


def collect_garbage(model):
    gc.collect()


def snapshot(model):
    for _ in range(4):
        torch.save(copy.deepcopy(model).state_dict(), io.BytesIO())


def log_metrics(model):
    with record_function("log_metrics"):
        time.sleep(0.05)


def augment(model):
    sum(sorted(range(1_500_000), reverse=True))


def record(path, batches, chore=None, **options):
    layers = [layer for _ in range(12) for layer in (torch.nn.Linear(512, 512), torch.nn.GELU())]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    plan = schedule(wait=3, warmup=2, active=STEPS, repeat=1)
    with profile(
        schedule=plan, on_trace_ready=lambda p: p.export_chrome_trace(path), **options
    ) as p:
        for batch in itertools.islice(batches, STEPS + 5):
            model(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
            if chore:
                chore(model)
            p.step()


def main():
    torch.set_num_threads(1)
    for state, workers in (("planted", 0), ("mended", 3)):
        record(f"loader-{state}.json", DataLoader(Slow(), batch_size=256, num_workers=workers))
    print("loader")
    for chore in (collect_garbage, snapshot, log_metrics, augment):
        for state, done in (("planted", chore), ("mended", None)):
            batches = itertools.repeat(torch.ones(256, 512))
            record(
                f"{chore.__name__}-{state}.json", batches, done, with_stack=chore is not log_metrics
            )
        print(chore.__name__)


if __name__ == "__main__":
    main()
