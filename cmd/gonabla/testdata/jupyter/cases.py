"""Reads lists of cells as JSON, runs each list in a new kernel, and prints the outcomes."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from driver import kernel, run

# Kernels that start side by side can be given the same free TCP port.
TRANSPORT, WORKERS = ("ipc", 4) if os.name == "posix" else ("tcp", 1)


def run_case(name: str, cells: list[dict[str, str]]) -> list[dict[str, str]]:
    try:
        with kernel(TRANSPORT) as (_, client):
            return [run(client, cell["cell"], allow_stdin=False, stop_on_error=False) for cell in cells]
    except Exception as error:
        raise RuntimeError(f"the kernel hung or died in {name}") from error


if __name__ == "__main__":
    cases = json.load(sys.stdin)
    with ThreadPoolExecutor(WORKERS) as pool:
        json.dump(dict(zip(cases, pool.map(run_case, cases, cases.values()), strict=True)), sys.stdout)
