"""Prints what TensorBoard reads in one folder, and writes runs into another."""

import sys

import numpy as np
import torch
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram import summary_v2 as histogram
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.plugins.scalar import summary_v2 as scalar
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_ndarray
from torch.utils.tensorboard import SummaryWriter

ours, theirs = sys.argv[1:]

run = EventAccumulator(ours, tensor_size_guidance={"scalars": 0, "histograms": 0}).Reload()
for tag in run.Tags()["tensors"]:
    kind = run.SummaryMetadata(tag).plugin_data.plugin_name
    if kind == "hparams":
        start = parse_session_start_info_plugin_data(run.SummaryMetadata(tag).plugin_data.content)
        print("settings", start.hparams["optimiser"].string_value, start.hparams["rate"].number_value)
    elif kind != "gonabla":
        values = [(event.step, make_ndarray(event.tensor_proto)) for event in run.Tensors(tag)]
        print(tag, kind, *(f"{step}:{x[:, 2].sum() if x.ndim else x:.4g}" for step, x in values))

with SummaryWriter(f"{theirs}/torch") as writer:
    writer.add_hparams({"lr": 0.1, "model": "mlp"}, {}, run_name=".")
    writer.add_text("note", "passed over")
    for step in range(4):
        writer.add_scalar("loss", 0.5**step, step)
    for step in range(2):
        writer.add_scalar("new/é", 2 * step, step, new_style=True, double_precision=True)
        writer.add_histogram("spread", torch.linspace(step, step + 1, 3200), step)
with SummaryWriter(f"{theirs}/torch", purge_step=2) as writer:
    writer.add_scalar("loss", 7, 2)

events = EventFileWriter(f"{theirs}/tensorboard")
summaries: list[Summary] = [
    histogram.histogram_pb("spread", np.linspace(0, 32, 3200), buckets=8),
    scalar.scalar_pb("loss", 1.5),
    scalar.scalar_pb("loss", 2.5),
]
summaries[2].value[0].ClearField("metadata")  # only a tag's first value need have it
for step, summary in enumerate(summaries, 2):
    events.add_event(Event(step=step, summary=summary))
events.close()
