"""Runs transformers for the tests, one request for each line of standard input.

A request is a JSON list of a function's name and its arguments, and the answer
is a line of JSON. Tensors go by safetensors files, with their channels last.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file


def make(folder: str, name: str, settings: dict[str, Any], dtype: str) -> None:
    """Writes a model with random weights, in several shards."""
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**settings))
    with torch.no_grad():
        for key, value in model.state_dict().items():
            if key.endswith("running_var"):
                value.uniform_(0.5, 2)
            elif value.dim() == 1 and key.endswith("weight"):
                value.normal_(1, 0.2)
            elif value.is_floating_point():
                value.normal_(0, 0.3 if value.dim() < 4 else value[0].numel() ** -0.5)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size="8KB")


def run(folder: str, inputs_file: str, outputs_file: str, tokens: int) -> list[str]:
    """Saves a model's results, and returns the keys that it lacked or had too many of."""
    config = transformers.AutoConfig.from_pretrained(folder)
    kind = getattr(transformers, config.architectures[0])
    model, report = kind.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    inputs, outputs = load_file(inputs_file), {}
    if "image" in inputs:
        image = Image.fromarray(inputs.pop("image").numpy())
        name = "ViTImageProcessorPil" if config.model_type == "vit" else "ConvNextImageProcessorPil"
        inputs = dict(getattr(transformers, name).from_pretrained(folder)(image, return_tensors="pt"))
        outputs["pixels"] = inputs["pixel_values"].movedim(1, -1)
    if config.model_type != "bert":
        inputs.pop("token_type_ids", None)
    with torch.no_grad():
        result = model(**inputs)
        if "start_logits" in result:
            outputs["result"] = torch.stack([result.start_logits, result.end_logits], -1)
        else:
            outputs["result"] = result[0].movedim(1, -1) if result[0].dim() == 4 else result[0]
        if tokens:
            prompt = inputs["input_ids"][:1]
            mask = torch.ones_like(prompt)
            text = model.generate(prompt, attention_mask=mask, max_new_tokens=tokens, do_sample=False)
            outputs["tokens"] = text[0, prompt.shape[1] :]
    save_file({key: value.contiguous() for key, value in outputs.items()}, outputs_file)
    return sorted(str(key) for keys in report.values() for key in keys)


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    functions: dict[str, Callable[..., object]] = {"make": make, "run": run}
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            answer = {"result": functions[name](*arguments)}
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
