"""Answers that run the model on the user's rows."""

from typing import TYPE_CHECKING

from tb_featimp.results.prediction import Dependence, Form, Predictions, Value, WhatIf
from tb_featimp.runtime.weights import CheckpointWeights
from tb_featimp.service.entries import files_of, reading
from tb_featimp.service.model import Model
from tb_featimp.service.queries.inside import open_reader

if TYPE_CHECKING:
    from tb_featimp.attribution.whatif import WhatIfPredictor


def predict(model: Model, step: int | None) -> Predictions:
    from tb_featimp.attribution.predict import predict_rows

    entry = model.entry(step)
    with reading(files_of(entry)) as reader:
        return predict_rows(model.description, reader, model.files.rows(), model.files.data.label, entry.path)


def form(model: Model, row: int) -> Form:
    return _explorer(model).form(row)


def what_if(
    model: Model, row: int, changes: dict[str, Value], step: int | None, output: int | None
) -> WhatIf:
    return _explorer(model).what_if(_weights(model, step), row, changes, output)


def dependence(
    model: Model, column: str, row: int, changes: dict[str, Value], step: int | None, output: int
) -> Dependence:
    return _explorer(model).dependence(_weights(model, step), column, row, changes, output)


def _explorer(model: Model) -> "WhatIfPredictor":
    from tb_featimp.attribution.whatif import WhatIfPredictor

    files_of(model.newest)  # The network is read from these.
    return model.keep(
        "explorer", lambda: WhatIfPredictor(model.description, model.files.rows(), model.files.data.label)
    )


def _weights(model: Model, step: int | None) -> CheckpointWeights:
    reader, network = open_reader(model, step), model.description.network
    return model.keep(
        ("weights", reader), lambda: CheckpointWeights(reader, network.constants if network else None)
    )
