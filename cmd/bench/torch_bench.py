#!/usr/bin/env python3
"""Time the project's benchmark workloads in PyTorch.

Prints one line per workload: name, mode, peak bytes gained, median seconds per call.
The workloads are defined here; the cells in workloads/ must do the same work.

    torch_bench.py [--device cpu|cuda] [--compiled] [NAME...]
"""
import argparse
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Call = Callable[[], object]


def median_seconds(call: Call, sync: Call) -> float:
    """Median of 7 batches of calls, each batch about 0.1 s, after a warm-up."""
    for _ in range(5):
        call()
    sync()
    start = time.perf_counter()
    call()
    sync()
    calls = max(1, min(20000, int(0.1 / (time.perf_counter() - start))))
    batches = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        sync()
        batches.append((time.perf_counter() - start) / calls)
    return statistics.median(batches)


def status_bytes(name: str) -> float:
    """One of Linux's figures for this process, or NaN."""
    status = Path("/proc/self/status")
    found = re.search(rf"{name}:\s*(\d+)", status.read_text() if status.exists() else "")
    return 1024 * float(found[1] if found else "nan")


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        b, t, c = x.shape
        q, k, v = self.qkv(self.norm1(x)).view(b, t, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(b, t, c))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate="tanh"))


class GPT(nn.Module):
    def __init__(self, layers: int, width: int, heads: int, context: int, vocab: int = 96) -> None:
        super().__init__()
        self.token = nn.Embedding(vocab, width)
        self.position = nn.Parameter(0.02 * torch.randn(context, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocab)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.token(ids) + self.position))).flatten(0, 1)


def conv(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.main = nn.Sequential(conv(inputs, outputs, 3, stride), nn.ReLU(inplace=True), conv(outputs, outputs, 3, 1))
        self.shortcut = conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.main(x).add_(self.shortcut(x)))


def resnet18(x: Tensor) -> Call:
    """Inference, with the in-place ops of torchvision's model."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    model = nn.Sequential(
        conv(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1), *map(Residual, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000),
    ).to(x.device).eval()
    return torch.inference_mode()(lambda: model(x))


def train_step(model: nn.Module, x: Tensor, y: Tensor, compiled: bool, bf16: bool = False) -> Call:
    """Forward, mean cross-entropy, backward and one Adam update."""
    model.to(x.device)
    graph = compiled and x.is_cuda
    adam = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True, capturable=graph)

    def loss() -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=bf16, cache_enabled=False):
            return F.cross_entropy(model(x), y)

    if compiled:
        loss = torch.compile(loss)

    def step() -> None:
        adam.zero_grad()
        loss().backward()
        adam.step()

    if not graph:
        return step
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    replay = torch.cuda.CUDAGraph()
    with torch.cuda.graph(replay):
        step()

    def replayed(keep: Call = step) -> None:  # the graph needs the model and the optimiser alive
        replay.replay()

    return replayed


def workloads(device: str, compiled: bool) -> dict[str, Callable[[], Call]]:
    """Name -> a function that builds the call to time. Everything is float32 unless named."""
    gpu = device == "cuda"
    large, side, rows = (1 << 28, 8192, 16384) if gpu else (1 << 24, 1024, 2048)
    layers, width, heads, context, batch = (6, 384, 6, 256, 64) if gpu else (4, 128, 4, 64, 12)

    def rand(*shape: int) -> Tensor:
        return torch.randn(*shape, device=device)

    def ints(high: int, *shape: int) -> Tensor:
        return torch.randint(high, shape, device=device)

    def op(f: Callable[..., Tensor], *inputs: Tensor) -> Call:
        f = torch.compile(f) if compiled else f
        return lambda: f(*inputs)

    def tape_chain() -> Call:
        x, w = rand(16).requires_grad_(), rand(16)

        def call() -> None:
            y = x
            for _ in range(50):
                y = torch.tanh(y * w)
            torch.autograd.grad(y.sum(), x)

        return call

    def mlp() -> Call:
        model = nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
        return train_step(model, rand(128, 784), ints(10, 128), compiled)

    def cnn() -> Call:
        model = nn.Sequential(
            nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
            nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
            nn.Flatten(), nn.Linear(64 * 7 * 7, 10),
        )
        return train_step(model, rand(64, 1, 28, 28), ints(10, 64), compiled)

    def gpt(bf16: bool) -> Call:
        model = GPT(layers, width, heads, context)
        return train_step(model, ints(96, batch, context), ints(96, batch * context), compiled, bf16)

    table: dict[str, Callable[[], Call]] = {
        "chain_large": lambda: op(lambda a, b: torch.sigmoid(a * b + a) * b, rand(large), rand(large)),
        "mlp_step": mlp,
        "cnn_step": cnn,
        "gpt_step": lambda: gpt(False),
    }
    if gpu:
        table["gpt_step_bf16"] = lambda: gpt(True)
    if compiled:
        return table
    return {
        "add_small": lambda: op(torch.add, rand(16), rand(16)),
        "tape_chain": tape_chain,
        "add_large": lambda: op(torch.add, rand(large), rand(large)),
        "exp_large": lambda: op(torch.exp, rand(large)),
        "sum_large": lambda: op(torch.sum, rand(large)),
        "softmax": lambda: op(lambda a: a.softmax(-1), rand(rows, rows)),
        "matmul": lambda: op(torch.matmul, rand(side, side), rand(side, side)),
        "resnet18_224": lambda: resnet18(rand(1, 3, 224, 224)),
        "resnet18_32": lambda: resnet18(rand(1, 3, 32, 32)),
        **table,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--compiled", action="store_true", help="torch.compile, and a CUDA graph around each step")
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    sync = torch.cuda.synchronize if args.device == "cuda" else lambda: None
    for name, build in workloads(args.device, args.compiled).items():
        if not args.names or name in args.names:
            torch.optim.Adam([torch.zeros(1)])  # the modules that an optimiser imports are not the step's memory
            before = status_bytes("RssAnon")
            seconds = median_seconds(build(), sync)
            gained = status_bytes("VmHWM") - status_bytes("RssFile") - before
            print(f"{name}\t{'compiled' if args.compiled else 'eager'}\t{gained}\t{seconds:.4g}", flush=True)


if __name__ == "__main__":
    main()
