"""Starts kernels and runs cells with jupyter_client."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import KernelManager

PATIENCE = 60


@contextmanager
def kernel(transport: str = "tcp", **launch: Any) -> Iterator[tuple[KernelManager, BlockingKernelClient]]:
    with tempfile.TemporaryDirectory() as folder:
        address = os.path.join(folder, "kernel") if transport == "ipc" else "127.0.0.1"
        manager = KernelManager(kernel_name="gonabla", transport=transport, ip=address)
        manager.start_kernel(cwd=folder, **launch)
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(timeout=PATIENCE)
            yield manager, client
        finally:
            client.stop_channels()
            if manager.has_kernel:
                manager.shutdown_kernel(now=True)


def outcome(client: BlockingKernelClient, request: str) -> dict[str, str]:
    """Returns the stdout, stderr, result and error of a request, as far as it has them."""
    found: dict[str, str] = {}
    while True:
        message = client.get_iopub_msg(timeout=PATIENCE)
        content = message["content"]
        if message["parent_header"].get("msg_id") != request:
            continue
        match message["msg_type"]:
            case "stream":
                found[content["name"]] = found.get(content["name"], "") + content["text"]
            case "execute_result":
                found["result"] = content["data"]["text/plain"]
            case "error":
                report = "\n".join([content["evalue"], *content["traceback"]])
                found["error"] = re.sub("\x1b\\[[\\d;]*m", "", report)
            case "status" if content["execution_state"] == "idle":
                return found


def run(client: BlockingKernelClient, code: str, **options: Any) -> dict[str, str]:
    return outcome(client, client.execute(code, **options))
