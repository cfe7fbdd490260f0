"""Time lines of survey.txt in PyTorch: each line read is answered with its best seconds."""
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def make(spec: str) -> Tensor:
    lengths, _, kind = spec.partition(":")
    shape = [int(n) for n in lengths.split("x")]
    if kind.isdigit():
        return torch.randint(int(kind), shape)
    x = torch.randn(shape)
    images = x.movedim(-1, min(1, x.ndim - 1)).contiguous()
    return {"": x, "f64": x.double(), "bf16": x.bfloat16(), "bool": x > 0, "nhwc": images}[kind]


def train(layer: Callable[[Tensor], Tensor], x: Tensor, owner: object = None) -> Callable[[], object]:
    """The forward and backward pass of a layer."""
    owner = owner or layer
    sources: list[Tensor] = list(owner.parameters()) if isinstance(owner, nn.Module) else []
    if x.is_floating_point():
        sources.append(x.requires_grad_())
    seed = torch.randn_like(layer(x))
    return lambda: torch.autograd.grad((layer(x) * seed).sum(), sources)


def best_seconds(call: Callable[[], object]) -> float:
    best, calls, end = 1.0, 1, time.perf_counter() + 0.08
    while time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        best = min(best, (time.perf_counter() - start) / calls)
        calls = 1 + int(0.001 / best)
    return best


for line in sys.stdin:
    _, inputs, _, code = line.split("|")
    names: dict[str, object] = {"torch": torch, "nn": nn, "F": F, "train": train}
    names.update(zip("abc", map(make, inputs.split()), strict=False))
    setup, _, statement = code.strip().rpartition(";")
    exec(setup, names)
    print(best_seconds(eval(f"lambda: {statement}", names)), flush=True)
