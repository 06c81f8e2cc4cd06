"""Records seeded models, and prints torch's own count of their FLOPs: `torch_flops.py SEEDS`."""

import json
import random
import sys

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.profiler import profile
from torch.utils.flop_counter import FlopCounterMode, conv_backward_flop


def transformer(rng):
    heads = rng.choice([1, 2, 4])
    width = heads * rng.choice([8, 16, 24])
    layer = nn.TransformerEncoderLayer(
        width, heads, rng.randint(9, 90), 0, batch_first=rng.random() < 0.5
    )
    return nn.Sequential(layer, nn.Linear(width, 7)), torch.randn(
        rng.randint(2, 9), rng.randint(2, 9), width
    )


def convolutions(rng):
    dimensions, layers, channels = rng.choice([1, 2, 2, 3]), [], 4
    for _ in range(3):
        kind = getattr(nn, f"Conv{rng.choice(['', 'Transpose'])}{dimensions}d")
        out, size = 4 * rng.randint(1, 3), rng.randint(1, 3)
        options = {"stride": rng.randint(1, 2), "dilation": rng.randint(1, 2), "padding": size - 1}
        layers += [kind(channels, out, size, groups=rng.choice([1, 2, 4]), **options), nn.ReLU()]
        channels = out
    return nn.Sequential(*layers), torch.randn(2, 4, *[rng.randint(12, 16)] * dimensions)


def backward_of_groups(*arguments, out_shape):
    """torch 2.16 counts the weight's gradient as if each channel met those of every group."""
    *others, groups, (of_input, of_weight, _) = arguments
    count = conv_backward_flop.__wrapped__
    return (
        count(*others, groups, (of_input, False), out_shape=out_shape)
        + count(*others, groups, (False, of_weight), out_shape=out_shape) // groups
    )


def main(seeds):
    counts, mended = {}, {torch.ops.aten.convolution_backward: backward_of_groups}
    for seed in range(seeds):
        for make in (transformer, convolutions):
            model, batch = make(random.Random(seed))
            path = f"{make.__name__}-{seed}.json"
            # The counter has no formula for the fused attention of CPUs, so it sees the plain one.
            with sdpa_kernel(SDPBackend.MATH):
                with FlopCounterMode(display=False, custom_mapping=mended) as counter:
                    model(batch).sum().backward()
                with profile(record_shapes=True) as profiler:
                    model(batch).sum().backward()
            profiler.export_chrome_trace(path)
            counts[path] = counter.get_total_flops()
    print(json.dumps(counts))


main(int(sys.argv[1]))
