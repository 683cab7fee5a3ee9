"""Notices a scaler or an encoder that was fitted on the label, in whose terms the model then answers."""

from dataclasses import replace

import numpy as np

from tb_featimp.data.preparation.cells import Cells
from tb_featimp.data.preparation.choice import NearbyFiles
from tb_featimp.data.preparation.forms import log_density
from tb_featimp.importers.preprocessors.columns import Column
from tb_featimp.importers.preprocessors.contents import Saved
from tb_featimp.network.description import Description

_LIKELIER = 1.0  # The mean log ratio of densities from which labels clearly have not been scaled.


def label_scaler(beside: NearbyFiles, label: str | None) -> tuple[Saved, Column] | None:
    """Returns the nearest scaler of one column that is called like the label's, or fitted on it."""
    found = [
        (file, column)
        for file in beside.saved
        if file.preparation and len(file.preparation.columns) == 1 and not beside.owner(file)
        if (column := file.preparation.columns[0]).is_scaled and (file.is_of_label or column.source == label)
    ]
    return max(found, key=lambda pair: beside.nearness(pair[0]), default=None)


def are_unscaled(scaler: Column, cells: Cells, label: str) -> bool:
    """Says whether a table's labels are as the scaler met them, and not as it made them."""
    values = cells.numbers(label)
    if values is None or scaler.spread is None or not (values := values[np.isfinite(values)]).size:
        return False
    as_scaled = log_density(Column.of(label), scaler.spread, values)
    return log_density(scaler, scaler.spread, values) - as_scaled > _LIKELIER


def with_encoded_classes(description: Description, beside: NearbyFiles) -> Description:
    """Names a classifier's classes by the nearest encoder that is called like the label's, if it is alone."""
    network = description.network
    if network is None or len(network.outputs) != 1:
        return description
    output, width = network.outputs[0], network.nodes[network.outputs[0].node].width
    encoders = (file for file in beside.saved if file.is_of_label and not beside.owner(file))
    fitting = [file for file in encoders if len(file.classes or ()) == max(width, 2)]
    nearest = max(map(beside.nearness, fitting), default=0)
    choices = {file.classes or () for file in fitting if beside.nearness(file) == nearest}
    if len(choices) != 1 or (output.loss and not output.probability_link(width)):
        return description
    words = choices.pop()
    named = replace(output, classes=tuple(f"{output.name}: {word}" for word in words[-width:]))
    return replace(description, network=replace(network, outputs=(named,)))
