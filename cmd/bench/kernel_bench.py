"""Times an installed Jupyter kernel through jupyter_client.

    kernel_bench.py KERNEL_NAME      (python3 is ipykernel)

Prints the seconds from launch to the first finished cell, of a trivial cell's
round trip, and of printing 100,000 lines. A wrong or missing line is an error.
"""

import statistics
import sys
import time
from typing import Any

from jupyter_client.manager import start_new_kernel

LINES = 100_000
PYTHON = ("x = 1", "print(x + {})", f"for i in range({LINES}): print(i)")
GO = (
    'import "fmt"\nvar x = 1',
    "fmt.Println(x + {})",
    f"for i := 0; i < {LINES}; i++ {{ fmt.Println(i) }}",
)


def timed(client: Any, code: str, expected: str) -> float:
    """Runs one cell, which must print what is expected, and returns its seconds."""
    printed: list[str] = []

    def collect(message: dict[str, Any]) -> None:
        if message["msg_type"] == "stream" and message["content"]["name"] == "stdout":
            printed.append(message["content"]["text"])

    start = time.perf_counter()
    reply = client.execute_interactive(code, output_hook=collect, timeout=120)
    seconds = time.perf_counter() - start
    if reply["content"]["status"] != "ok" or "".join(printed) != expected:
        raise SystemExit(f"{code!r} printed something else, or failed: {reply['content']}")
    return seconds


def main(kernel: str) -> None:
    setup, trivial, flood = PYTHON if kernel == "python3" else GO
    start = time.perf_counter()
    manager, client = start_new_kernel(kernel_name=kernel)
    try:
        timed(client, setup, "")
        startup = time.perf_counter() - start
        trips = [timed(client, trivial.format(i), f"{i + 1}\n") for i in range(200)]
        printing = timed(client, flood, "".join(f"{i}\n" for i in range(LINES)))
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    print(startup, statistics.median(trips), printing)


if __name__ == "__main__":
    main(sys.argv[1])
