"""Validates the notebook on standard input, executes it with nbclient, and prints it.

With --compare, the outputs must be those that the notebook came with.
"""

import json
import sys

import nbclient
import nbformat

if __name__ == "__main__":
    text = sys.stdin.buffer.read().decode()
    nbformat.validate(json.loads(text))
    saved, executed = nbformat.reads(text, 4), nbformat.reads(text, 4)
    nbclient.NotebookClient(executed, kernel_name="gonabla", coalesce_streams=True, record_timing=False).execute()
    nbformat.validate(executed)
    if "--compare" in sys.argv:
        assert saved.metadata == executed.metadata, f"gonabla run gave\n{saved.metadata}"
        for ours, theirs in zip(saved.cells, executed.cells, strict=True):
            assert ours == theirs, f"gonabla run gave\n{ours}\nand nbclient\n{theirs}"
    json.dump(executed, sys.stdout)
