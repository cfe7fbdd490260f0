"""Checks ONNX models and runs them in ONNX Runtime, for the tests of the writer.

It reads a JSON list of jobs, each with a path and the inputs of several calls, and
prints for each job the outputs of those calls, the declared shapes, or an error.
"""

import base64
import importlib
import json
import sys
from typing import Any

np: Any = importlib.import_module("numpy")
onnx: Any = importlib.import_module("onnx")
ort: Any = importlib.import_module("onnxruntime")


def decode(x: dict[str, Any]) -> Any:
    return np.frombuffer(base64.b64decode(x["Data"] or ""), x["DType"]).reshape(x["Shape"])


def encode(y: Any) -> dict[str, Any]:
    return {"DType": y.dtype.name, "Shape": y.shape, "Data": base64.b64encode(y.tobytes()).decode()}


def run(job: dict[str, Any]) -> dict[str, Any]:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        onnx.checker.check_model(job["Path"], full_check=True)
        session = ort.InferenceSession(job["Path"], options, ["CPUExecutionProvider"])
        feeds = [{f"input_{i}": decode(x) for i, x in enumerate(call or [])} for call in job["Calls"]]
        return {
            "Calls": [[encode(y) for y in session.run(None, feed)] for feed in feeds],
            "Declared": " ".join(f"{v.name}{v.shape}" for v in session.get_inputs() + session.get_outputs()),
        }
    except Exception as error:  # noqa: BLE001
        return {"Error": f"{type(error).__name__}: {error}"}


json.dump([run(job) for job in json.load(sys.stdin)], sys.stdout)
