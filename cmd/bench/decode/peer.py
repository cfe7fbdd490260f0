"""Times transformers' generate. The arguments are the model, the number of tokens and the number of threads."""

import json
import sys
import time
from typing import Any

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_num_threads(int(sys.argv[3]))
model: Any = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)


def generate(count: int) -> int:
    start = time.perf_counter_ns()
    model.generate(torch.tensor([[1]]), min_new_tokens=count, max_new_tokens=count, do_sample=False)
    return time.perf_counter_ns() - start


generate(4)
print(json.dumps({"avg_ns": generate(int(sys.argv[2]))}))
