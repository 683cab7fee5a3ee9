"""Learns from labelled rows what a classifier's outputs are called, and whether they are logits."""

from dataclasses import replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import linked
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.binding.inputs import Binding, usable
from tb_featimp.data.binding.labels import Label, match_classes, read_labels
from tb_featimp.data.tables import Table
from tb_featimp.network.description import Description
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights

_MOST_ROWS = 1000
_FEWEST_ROWS = 100  # With fewer, any scale seems to fit.
_PAST_SCORES = 1.0  # Outputs that were fitted to 0 and 1 directly stay nearer to those than this.
_CALIBRATED = 0.1  # How far the predicted class's mean probability may be from how often it is right.


def with_labelled_classes(
    description: Description, reader: Reader, table: Table, label: str | None
) -> Description:
    """Returns the description with what the labels say of its one output, if they are classes."""
    network = description.network
    if network is None or len(network.outputs) != 1:
        return description
    binding, output = Binding(description, table, label), network.outputs[0]
    width = network.nodes[output.node].width
    labels, label_flaws = read_labels(table, binding.labels, max(width, 2))
    if len(labels) != 1 or labels[0].values.shape[1] != 1:
        return description
    labelled = usable(label_flaws, len(table.sample))
    is_open = not (output.link or output.loss)
    if len(np.unique(labels[0].values[labelled])) > max(width, 2) or not (is_open or labels[0].why_words):
        return description
    picked = labelled[:: 1 + len(labelled) // _MOST_ROWS]
    feeds, flaws = binding.read(table.sample.take(picked))
    if not len(kept := usable(flaws, len(picked))):
        return description
    runner = Runner(binding.network, CheckpointWeights(reader, network.constants))
    raw = runner.outputs(binding.rows(feeds).take(kept))
    if raw.shape[1] != width or not np.isfinite(raw).all():
        return description
    chances = linked(np.c_[np.zeros(len(raw)), raw] if width == 1 else raw, "softmax")
    own = labels[0].take(picked[kept])
    numbers = match_classes(own, chances)[0]
    if own.why_words and not output.classes:  # An encoder knows their order for certain.
        words = {number: f"{own.name}: {word}" for word, number in numbers.items()}
        names = (words.get(i, name) for i, name in enumerate(output.names(width), int(width == 1)))
        output = replace(output, classes=tuple(names))
    output = replace(output, fits_as_logits=is_open and _are_logits(raw, chances, own, numbers))
    return replace(description, network=replace(network, outputs=(output,)))


def _are_logits(raw: Array, chances: Array, label: Label, numbers: dict[str | float, int]) -> bool:
    """Says whether the outputs, read as logits, are as sure of their answers as they are right."""
    if len(raw) < _FEWEST_ROWS or not (np.abs(raw - 0.5) > 0.5 + _PAST_SCORES).any():
        return False
    is_right = chances.argmax(axis=1) == [numbers[word] for word in label.values[:, 0].tolist()]
    return bool(abs(chances.max(axis=1).mean() - is_right.mean()) < _CALIBRATED)
