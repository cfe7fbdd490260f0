"""Answers the tests' questions with Hugging Face's libraries, from standard input to standard output."""

import json
import sys
import time
from typing import Any

from tokenizers import Tokenizer


def encode(path: str, texts: list[str]) -> dict[str, Any]:
    """Encodes and decodes with the tokenizers library."""
    tok = Tokenizer.from_file(path)
    tok.no_padding()
    tok.no_truncation()
    ids = [tok.encode(text).ids for text in texts]
    pairs = [tok.encode(a, b) for a, b in zip(texts[:50], texts[50:100], strict=False)]
    return {
        "IDs": ids,
        "Texts": [tok.decode(row, skip_special_tokens=False) for row in ids[:1000]],
        "Reversed": [tok.decode(row[::-1], skip_special_tokens=False) for row in ids[:1000]],
        "Pairs": [{"IDs": pair.ids, "Types": pair.type_ids} for pair in pairs],
    }


def measure(path: str, texts: list[str]) -> float:
    """Returns the seconds that the quickest way of encoding takes, once the library's cache is warm."""
    tok = Tokenizer.from_file(path)
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        for encoding in tok.encode_batch_fast(texts):
            assert encoding.ids is not None
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def auto(path: str, texts: list[str]) -> dict[str, Any]:
    """Loads a folder with transformers, which also reads the files beside tokenizer.json."""
    sys.modules["torch"] = None  # type: ignore[assignment]  # it is not needed, and slow to import
    from transformers import AutoTokenizer

    tok = AutoTokenizer.from_pretrained(path)
    special = {role: getattr(tok, role + "_token_id") for role in "bos eos unk sep pad cls mask".split()}
    tok.pad_token = tok.pad_token or tok.eos_token
    batch = tok(texts[:40], texts[40:80], padding=True, truncation=True, max_length=31, return_token_type_ids=True)
    messages = [{"role": role, "content": texts[i]} for i, role in enumerate(["user", "assistant", "user"])]
    return {
        "IDs": tok(texts)["input_ids"],
        "Special": {role: token for role, token in special.items() if token is not None},
        "Batch": [batch["input_ids"], batch["attention_mask"], batch["token_type_ids"]],
        "Chat": tok.chat_template and tok.apply_chat_template(messages, add_generation_prompt=True, return_dict=False),
    }


job = json.load(sys.stdin)
task = {"encode": encode, "measure": measure, "auto": auto}[sys.argv[1]]
sys.stdout.write(json.dumps([task(path, job["Texts"]) for path in job["Paths"]]))
