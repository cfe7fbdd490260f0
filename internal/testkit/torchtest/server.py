"""Evaluates PyTorch code for Go tests: one JSON request and one reply a line."""

import ast
import base64
import json
import string
import sys
import traceback
from typing import Any

import torch

Message = dict[str, Any]


def decode(message: Message) -> torch.Tensor:
    dtype = getattr(torch, message["dtype"])
    data = bytearray(base64.b64decode(message["data"] or ""))
    flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return flat.reshape(message["shape"])


def encode(x: torch.Tensor) -> Message:
    flat = torch.empty(x.numel(), dtype=x.dtype).copy_(x.detach().reshape(-1))
    data = flat.view(torch.uint8).numpy().tobytes() if x.numel() else b""
    dtype = str(x.dtype).removeprefix("torch.")
    return {"dtype": dtype, "shape": list(x.shape), "data": base64.b64encode(data).decode()}


def evaluate(code: str, inputs: list[torch.Tensor]) -> Any:
    """Runs statements, and returns the value of the last, which is an expression."""
    names: dict[str, Any] = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "inputs": inputs}
    names.update(zip(string.ascii_lowercase, inputs, strict=False))
    *statements, last = ast.parse(code).body
    assert isinstance(last, ast.Expr), "the code must end with an expression"
    exec(compile(ast.Module(statements, []), "case", "exec"), names)
    return eval(compile(ast.Expression(last.value), "case", "eval"), names)


def answer(request: Message) -> list[torch.Tensor]:
    inputs = [decode(x) for x in request["inputs"] or []]
    sources = [x.requires_grad_() for x in inputs if x.is_floating_point() or x.is_complex()]
    result = evaluate(request["code"], inputs)
    results = [result] if isinstance(result, torch.Tensor) else list(result)
    if request["weights"] is None:
        return results
    weights = decode(request["weights"])
    if not result.requires_grad or (result.shape, result.dtype) != (weights.shape, weights.dtype):
        return results + [torch.zeros_like(x) for x in sources]
    return results + list(torch.autograd.grad(result, sources, weights, materialize_grads=True))


def main() -> None:
    torch.set_num_threads(1)
    for line in sys.stdin:
        try:
            reply: Message = {"results": [encode(x) for x in answer(json.loads(line))]}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
