"""Writes models, with ONNX Runtime's outputs, in the layout of ONNX's own tests.

Usage: cases.py FOLDER GROUP... where a group is ops, pytorch or minilm.
Or: cases.py DATA_SET time, which prints ONNX Runtime's best time for it, in seconds.
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Array = np.ndarray[Any, Any]
ROOT = Path(sys.argv[1])
RANDOM = np.random.default_rng(1)


def floats(*shape: int) -> Array:
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def record(name: str, data_sets: list[list[Array]]) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(ROOT / name / "model.onnx", options)
    for number, inputs in enumerate(data_sets):
        folder = ROOT / name / f"test_data_set_{number}"
        folder.mkdir()
        feeds = {declared.name: x for declared, x in zip(session.get_inputs(), inputs, strict=True)}
        for kind, values in ("input", inputs), ("output", session.run(None, feeds)):
            for i, x in enumerate(values):
                (folder / f"{kind}_{i}.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())


def node(op: str, *inputs: Array | None, outputs: int = 1, opset: int = 21, **attrs: Any) -> None:
    """Writes a model of one op. The first input is the model's, and the others are initializers."""
    name = f"{op}_{len(list(ROOT.glob(op + '_*')))}"
    names = ["" if x is None else f"in{i}" for i, x in enumerate(inputs)]
    results = [f"out{i}" for i in range(outputs)]
    first = inputs[0]
    assert first is not None
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attrs)],
        name,
        [helper.make_tensor_value_info("in0", helper.np_dtype_to_tensor_dtype(first.dtype), first.shape)],
        [helper.make_empty_tensor_value_info(result) for result in results],
        [numpy_helper.from_array(x, f"in{i}") for i, x in enumerate(inputs) if i > 0 and x is not None],
    )
    (ROOT / name).mkdir()
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10),
        ROOT / name / "model.onnx",
    )
    record(name, [[first]])


def window_ops() -> None:
    for axes in 1, 2, 3:
        x, kernel = floats(2, 4, *[7, 8, 6][:axes]), [3, 2, 3][:axes]
        strides, dilations, pads = [2, 3, 1][:axes], [2, 1, 2][:axes], [1, 0, 2][:axes] + [2, 1, 0][:axes]
        windows: list[dict[str, Any]] = [
            {"strides": strides, "pads": pads, "dilations": dilations},
            {"strides": strides, "auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER"},
            {"strides": strides, "auto_pad": "VALID"},
        ]
        for window in windows:
            node("Conv", x, floats(6, 2, *kernel), floats(6), group=2, **window)
            node("ConvTranspose", x, floats(4, 3, *kernel), floats(6), group=2, **window)
            for ceil in 0, 1:
                if ceil and "auto_pad" in window:
                    continue
                node("MaxPool", x, kernel_shape=kernel, ceil_mode=ceil, **window)
                node("MaxPool", x, outputs=2, kernel_shape=kernel, ceil_mode=ceil, **window)
                node("LpPool", x, kernel_shape=kernel, ceil_mode=ceil, p=3, **window)
                node("AveragePool", x, kernel_shape=kernel, ceil_mode=ceil, **window)
                # From opset 19, ONNX Runtime miscounts padding that differs between the axes or their ends.
                even = {**window, "pads": [1] * 2 * axes} if "pads" in window else {**window, "opset": 11}
                node("AveragePool", x, kernel_shape=kernel, ceil_mode=ceil, count_include_pad=1, **even)
        node("ConvTranspose", x, floats(4, 3, *kernel), strides=[3] * axes, output_padding=[2, 1, 0][:axes], pads=pads)
        node("InstanceNormalization", x, floats(4), floats(4))
        node("BatchNormalization", x, floats(4), floats(4), floats(4), floats(4) ** 2)
        node("GlobalLpPool", x, opset=13, p=3)


def recurrent_ops() -> None:
    x, lengths = floats(5, 3, 4), np.array([5, 2, 3], np.int32)
    for direction, count in ("forward", 1), ("reverse", 1), ("bidirectional", 2):
        for op, gates, extra in ("RNN", 1, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {}):
            weights = [floats(count, gates * 2, 4), floats(count, gates * 2, 2), floats(count, gates * 4)]
            states = [floats(count, 3, 2)] + ([floats(count, 3, 2), floats(count, 6)] if op == "LSTM" else [])
            attrs: dict[str, Any] = {
                "outputs": 3 if op == "LSTM" else 2,
                "hidden_size": 2,
                "direction": direction,
                **extra,
            }
            node(op, x, *weights, lengths, *states, **attrs)
            node(op, x, *weights, None, *states[:2], **attrs)
            node(op, x, *weights[:2], clip=0.7, **attrs)


def other_ops() -> None:
    x = floats(2, 3, 5, 7)
    for mode in "nearest", "linear", "cubic":
        for transform in "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric":
            node("Resize", x, None, None, ints(2, 3, 9, 4), mode=mode, coordinate_transformation_mode=transform)
        for padding in "zeros", "border", "reflection":
            for corners in 0, 1:
                node("GridSample", x, floats(2, 4, 3, 2), mode=mode, padding_mode=padding, align_corners=corners)
    node("Resize", x, np.array([1, 1, 0.6, 0.5], np.float32), opset=10)
    node("Resize", x, np.array([1, 1, 2, 1.5], np.float32), opset=10, mode="linear")
    node("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 3.0])
    least, most = -(2**63), 2**63 - 1
    for start, end in (0, most), (-1, least), (most, 2), (-3, -6), (least, -2), (3, -1), (-20, -30), (9, 0), (-7, -8):
        for step in 1, 2, -1, -3:
            if (end, step < 0) != (most, True):  # which ONNX Runtime, unlike the spec, takes for "to the start"
                node("Slice", x, ints(start), ints(end), ints(-1), ints(step))
    for mode in "constant", "reflect", "edge", "wrap":
        node("Pad", x, ints(0, 1, 2, 0, 0, 0, 3, 4), mode=mode)
    node("Pad", x, ints(0, 0, -1, 2, 0, 0, 1, -3), np.array(1.5, np.float32))
    node("Pad", x, opset=10, pads=[0, 0, 1, 2, 0, 0, 3, 4], value=2.0)
    for op in "Softmax", "LogSoftmax", "Hardmax":
        node(op, x, opset=11)
        node(op, x, opset=11, axis=2)
    node("Clip", x, opset=10, min=-0.5)
    node("Slice", x, opset=9, starts=[1, -3], ends=[9, -1], axes=[2, 3])
    node("TopK", x, outputs=2, opset=9, k=2)
    node("Split", x, outputs=2, opset=11, axis=2, split=[1, 4])
    node("GroupNormalization", floats(2, 4, 3), floats(4), floats(4), num_groups=2)
    for reduction in "add", "mul", "max", "min":
        node("ScatterElements", floats(3, 4), RANDOM.integers(-3, 3, (9, 4)), floats(9, 4), reduction=reduction)
        node("ScatterND", floats(3, 4), RANDOM.integers(-3, 3, (7, 1)), floats(7, 4), reduction=reduction)
    node("GatherND", x, RANDOM.integers(-3, 3, (2, 4, 2)), batch_dims=1)
    whole = RANDOM.integers(-20, 20, (4, 6), np.int32)
    for op in "Div", "Mod":
        node(op, whole, np.array([3, -3, 7, -7, 1, -1], np.int32))
    for op in "ReduceMean", "ReduceSum", "ReduceProd", "ReduceL1", "ReduceL2", "ReduceSumSquare":
        node(op, whole, ints(0))
    node("MatMul", whole, whole.T.copy())
    node("CumSum", whole, np.array(1))


def pytorch() -> None:
    import torch
    from torch import nn

    def export(name: str, model: nn.Module, shapes: list[tuple[int, ...]], opset: int = 17, **axes: int) -> None:
        (ROOT / name).mkdir()
        names = {axis: label for label, axis in axes.items()}
        example, path = torch.from_numpy(floats(*shapes[0])), str(ROOT / name / "model.onnx")
        torch.onnx.export(
            model.eval(),
            (example,),
            path,
            input_names=["x"],
            dynamic_axes={"x": names},
            opset_version=opset,
            dynamo=False,
        )
        record(name, [[floats(*shape)] for shape in shapes])

    def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
        norm = nn.BatchNorm2d(outputs)
        nn.init.normal_(norm.bias, std=0.1)
        return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), norm)

    class Block(nn.Module):
        def __init__(self, inputs: int, outputs: int) -> None:
            super().__init__()
            stride = outputs // inputs
            self.main = nn.Sequential(
                convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3, 1)
            )
            self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return torch.relu(self.main(x) + self.shortcut(x))

    class Tagger(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lstm, self.head = nn.LSTM(32, 128, 2, batch_first=True, bidirectional=True), nn.Linear(256, 10)

        def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            y, (h, _) = self.lstm(x)
            return self.head(y), h

    class Halver(nn.Module):
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            for i in range(x.size(0)):
                x = x + x[i] * 0.5
            while bool(x.abs().max() > 1):
                x = x * 0.5
            if bool(x.sum() > 0):
                x = x.exp()
            return x

    torch.manual_seed(1)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = [Block(inputs, outputs) for inputs, outputs in zip(widths, widths[1:], strict=False)]
    stem = [convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    resnet = nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
    export("resnet18", resnet, [(1, 3, 224, 224), (8, 3, 224, 224), (3, 3, 65, 97)], batch=0, height=2, width=3)
    export("lstm", Tagger(), [(1, 50, 32), (16, 100, 32), (3, 1, 32)], batch=0, time=1)
    encoder = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
    export("encoder", nn.Sequential(encoder), [(2, 5, 16), (3, 5, 16)], opset=14, batch=0)
    export("loops", torch.jit.script(Halver()), [(3, 4), (5, 4), (1, 4), (2, 4)], rows=0)


def minilm() -> None:
    """Records outputs for the model.onnx that is in the folder already."""
    data_sets = []
    for batch, length in (1, 16), (1, 128), (8, 128), (3, 37):
        mask = np.arange(length) < np.linspace(length, length / 2, batch)[:, None]
        data_sets.append(
            [RANDOM.integers(0, 30000, (batch, length)), mask.astype(np.int64), RANDOM.integers(0, 2, (batch, length))]
        )
    record("minilm", data_sets)


def best_time(folder: Path) -> float:
    session = onnxruntime.InferenceSession(folder.parent / "model.onnx")
    feeds = {
        x.name: numpy_helper.to_array(onnx.load_tensor(folder / f"input_{i}.pb"))
        for i, x in enumerate(session.get_inputs())
    }
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.5:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return min(times)


warnings.simplefilter("ignore")
for group in sys.argv[2:]:
    if group == "time":
        print(best_time(ROOT))
        continue
    for write in {"ops": [window_ops, recurrent_ops, other_ops], "pytorch": [pytorch], "minilm": [minilm]}[group]:
        write()
