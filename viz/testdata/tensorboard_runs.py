"""Prints the loss of each run that TensorBoard finds in a folder."""

import sys

from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray

runs = EventMultiplexer(tensor_size_guidance={"scalars": 0}).AddRunsFromDirectory(sys.argv[1]).Reload()
for name in sorted(runs.Runs()):
    print(name, *(f"{event.step}:{make_ndarray(event.tensor_proto):.4g}" for event in runs.Tensors(name, "loss")))
