"""Runs the notebook among the arguments on its own kernel, and counts its pictures."""

import sys

import nbformat
from nbclient import NotebookClient

path = next(argument for argument in sys.argv[1:] if argument.endswith(".ipynb"))
notebook = nbformat.read(path, as_version=4)
NotebookClient(notebook, timeout=600).execute()
pictures = [
    output
    for cell in notebook.cells
    for output in cell.get("outputs", [])
    if any(kind.startswith("image/") for kind in output.get("data", {}))
]
assert len(pictures) >= 3, f"only {len(pictures)} pictures"
print("ran with three pictures or more")
