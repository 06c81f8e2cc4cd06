"""Tiny jobs of each kind for `tracefix record`: `recorded_jobs.py "KIND [ARGUMENT...]"...`.

Each loses its time in dawdle(), and prints a result that depends on every step. None knows of the
recorder. Several jobs run in turn, in forks of one Python, since importing takes most of the time.
"""

import atexit
import cProfile
import gc
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STEPS = 48
DAWDLE = 0.02


def dawdle():
    time.sleep(DAWDLE)


def small_model():
    import torch

    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))


def small_gpt():
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 64, "vocab_size": 32}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=None, eos_token_id=None))


def digest(model):
    return sum(each.double().sum().item() for each in model.parameters())


def happen(event, model):
    import torch

    if event == "exception":
        raise ValueError("the job's own fault")
    if event == "memory":
        torch.empty(1 << 60, dtype=torch.uint8)
    if event == "caught_on_device":
        # There is no GPU here, so this plays its allocator until the light recording asks.
        real = torch.cuda.is_initialized

        def memory_stats():
            torch.cuda.is_initialized = real
            return {"num_ooms": 1}

        torch.cuda.memory_stats = memory_stats
        torch.cuda.is_initialized = lambda: sys._getframe(1).f_code.co_filename.endswith(
            "_tracefix_torch.py"
        )
    if event in ("SIGINT", "SIGTERM"):
        # A shell ignores it for what runs in the background.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.kill(os.getpid(), getattr(signal, event))
        time.sleep(60)
    if event == "handler":
        seen = signal.getsignal(signal.SIGTERM)
        print(repr(seen), repr(signal.signal(signal.SIGTERM, lambda *_: print("graceful"))))
        os.kill(os.getpid(), signal.SIGTERM)
    if event == "fork":
        for _ in range(5):
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(9,))
            child.start()
            child.terminate()
            child.join()
            print(child.exitcode)
    if event == "cprofile":
        own = cProfile.Profile()
        atexit.register(
            lambda: print(
                [each.callcount for each in own.getstats() if each.code == dawdle.__code__]
            )
        )
        own.enable()
    if event == "setprofile":
        calls = []
        atexit.register(lambda: print(calls.count((dawdle.__code__, "call"))))
        print(sys.getprofile())
        sys.setprofile(lambda frame, kind, _: calls.append((frame.f_code, kind)))
    if event == "request":
        os.kill(int(os.environ["TRACEFIX_PID"]), signal.SIGUSR2)
        time.sleep(1)
    if event == "profiler":
        with torch.profiler.profile() as own:
            model(torch.ones(8))
        print(sum(each.name == "aten::linear" for each in own.events()))


def train(model, batches, event=None, when=-1, backward=lambda loss: loss.backward()):
    import torch

    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    try:
        for step, batch in enumerate(batches):
            if step == int(when):
                happen(event, model)
            for half in batch.chunk(2):
                backward(model(half).square().mean())
            dawdle()
            optimizer.step()
            optimizer.zero_grad()
    finally:
        print(step, digest(model), flush=True)


def random_batches():
    import torch

    return (torch.randn(4, 8) for _ in range(STEPS))


def plain(*event):
    train(small_model(), random_batches(), *event)


def history():
    """What the plain loop prints if it is stopped at the end of each step."""
    model = small_model()

    def batches():
        for step, batch in enumerate(random_batches()):
            yield batch
            print(step, digest(model))

    train(model, batches())


def evaluation(then="nothing", with_optimizer=""):
    import torch

    model = small_model()
    if with_optimizer:
        torch.optim.SGD(model.parameters())
    for _ in range(STEPS):
        loss = model(torch.ones(8))
        dawdle()
    print(loss.item())
    if then == "training":
        train(model, random_batches())


def pool(threads):
    model, count = small_model(), int(threads)
    turn = threading.Barrier(count)

    def serve(batch):
        turn.wait()
        return model(batch).sum().item()

    with ThreadPoolExecutor(count) as threads:
        print(sum(threads.map(serve, list(random_batches()))))


class Embedded:
    """A data set whose workers call a module, as a step of inference does."""

    def __init__(self):
        self.model = small_model()

    def __len__(self):
        return 4 * STEPS

    def __getitem__(self, index):
        import torch

        return self.model(torch.full((8,), index / 100)).detach().expand(8)


def workers():
    from torch.utils.data import DataLoader

    batches = DataLoader(Embedded(), 4, num_workers=1, multiprocessing_context="spawn")
    train(small_model(), batches)


def compiled():
    import torch
    from torch._dynamo.utils import counters

    train(torch.compile(small_model(), backend="aot_eager"), random_batches())
    print(counters["stats"]["unique_graphs"], dict(counters["graph_break"]))


def compiled_step():
    import torch
    from torch._dynamo.utils import counters

    model = small_model()
    optimizer = torch.optim.Adam(model.parameters())

    @torch.compile(backend="eager")
    def step(batch):
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    for batch in random_batches():
        step(batch)
        dawdle()
    print(digest(model), counters["stats"]["unique_graphs"])


def compiled_function():
    import torch
    from torch._dynamo.utils import counters

    model, total = small_model(), 0
    infer = torch.compile(lambda batch: model(batch).sum(), backend="eager", fullgraph=True)
    for batch in random_batches():
        total += infer(batch).item()
        dawdle()
    print(total, counters["stats"]["unique_graphs"])


def own_stacks():
    """Inference under a profiler of its own, which must still see modules."""
    import torch

    model = small_model()
    with torch.profiler.profile(with_stack=True) as own:
        model(torch.ones(8))
    own.export_chrome_trace("own.json")


def thread():
    """It ends in the middle of the light recording, on another thread than the main one."""
    model, results = small_model(), []

    def serve():
        for batch in list(random_batches())[:8]:
            results.append(model(batch).sum().item())
            dawdle()

    server = threading.Thread(target=serve)
    server.start()
    server.join()
    print(sum(results))


def ranks():
    import torch

    global DAWDLE
    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    DAWDLE *= 2 * rank
    sys.stdout = sys.stdout if rank == 0 else None
    train(torch.nn.parallel.DistributedDataParallel(small_model()), random_batches())
    torch.distributed.destroy_process_group()


def accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    train(accelerator.prepare(small_model()), random_batches(), backward=accelerator.backward)


def trainer():
    import torch
    from transformers import Trainer, TrainerCallback, TrainingArguments
    from transformers.trainer_callback import PrinterCallback

    class Dawdle(TrainerCallback):
        def on_step_end(self, *arguments, **options):
            dawdle()

    model = small_gpt()
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(32, (2 * STEPS, 4))]
    settings = TrainingArguments(
        "checkpoints",
        max_steps=STEPS,
        per_device_train_batch_size=2,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    job = Trainer(model, settings, train_dataset=rows, callbacks=[Dawdle()])
    job.remove_callback(PrinterCallback)
    job.train()
    print(digest(model))


def generate():
    import torch

    def choose(tokens, scores):
        dawdle()
        return scores

    prompt = torch.tensor([[1, 2, 3]])
    options = {"max_new_tokens": STEPS, "do_sample": True, "logits_processor": [choose]}
    print(small_gpt().eval().generate(prompt, **options).tolist())


def lightning():
    import lightning
    import torch

    class Job(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = small_model()

        def training_step(self, batch):
            return self.model(batch).square().mean()

        def on_train_batch_end(self, *arguments):
            dawdle()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    job = Job()
    quiet = {f"enable_{each}": False for each in ("progress_bar", "checkpointing", "model_summary")}
    fitter = lightning.Trainer(max_epochs=1, accelerator="cpu", logger=False, **quiet)
    fitter.fit(job, torch.utils.data.DataLoader(torch.randn(2 * STEPS, 8), batch_size=2))
    print(digest(job))


def jax():
    import jax
    import numpy as np

    @jax.jit
    def prepare(batch):
        return batch / 8

    @jax.jit
    def update(weights, batch):
        loss, gradient = jax.value_and_grad(lambda w: ((batch @ w) ** 2).mean())(weights)
        return weights - 0.01 * gradient, loss

    @jax.jit
    def metrics(weights):
        return weights.min(), weights.max(), weights.mean()

    weights = np.ones((8, 8), np.float32)
    for step in range(STEPS):
        weights, loss = update(weights, prepare(np.full((4, 8), step % 5, np.float32)))
        if step % 4 == 0:
            metrics(weights)
        dawdle()
    print(float(loss), update.lower(weights, weights).out_info, update.__name__)
    print(isinstance(update, jax.stages.Wrapped))


def fork_for_each(jobs):
    """Returns a job in each child. The parent prints what became of them, and exits."""
    results = {}
    for job in jobs:
        if job.startswith("import "):
            exec(job)
            continue
        outputs = [Path(f"{len(results)}.{suffix}") for suffix in ("out", "err")]
        if (pid := os.fork()) == 0:
            for descriptor, path in enumerate(outputs, start=1):
                os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
            return job
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        out, err = (path.read_text() for path in outputs)
        results[job] = {"pid": pid, "status": status, "out": out, "err": err}
    print(json.dumps(results))
    sys.exit()


if __name__ == "__main__":
    kind, *arguments = (fork_for_each(sys.argv[1:]) if sys.argv[2:] else sys.argv[1]).split()
    globals()[kind](*arguments)
    # Or tearing the libraries down would take a second.
    gc.freeze()
