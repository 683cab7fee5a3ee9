"""Notices a scaler that was fitted on the label, in whose units the model then answers."""

import numpy as np

from tb_featimp.data.preparation.cells import Cells
from tb_featimp.data.preparation.choice import NearbyFiles
from tb_featimp.data.preparation.forms import log_density
from tb_featimp.importers.preprocessors.columns import Column
from tb_featimp.importers.preprocessors.contents import Saved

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
