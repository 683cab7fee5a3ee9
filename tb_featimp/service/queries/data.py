"""Answers that run the model: on the user's rows where there are any, and else on simulated ones."""

from tb_featimp.attribution import effects, explain, whatif
from tb_featimp.attribution.context import Context
from tb_featimp.attribution.interactions import find_interactions
from tb_featimp.attribution.predict import predict_rows
from tb_featimp.data.binding.inputs import runnable
from tb_featimp.data.samples.base import Sample
from tb_featimp.data.samples.real import RealSample
from tb_featimp.data.samples.simulated import SimulatedSample
from tb_featimp.errors import CannotRunError
from tb_featimp.results.effects import Effects, Interactions, TwoWay
from tb_featimp.results.explanation import Beeswarm, Explanation
from tb_featimp.results.prediction import Dependence, Form, Predictions, Value, WhatIf
from tb_featimp.runtime.weights import CheckpointWeights
from tb_featimp.service.entries import files_of, reading
from tb_featimp.service.jobs import stop_if_unwanted
from tb_featimp.service.model import Model
from tb_featimp.service.queries.inside import open_reader

_STEPS_WITH_CURVES = 6  # More lines than this cannot be told apart.


def predict(model: Model, step: int | None) -> Predictions:
    entry = model.entry(step)
    with reading(files_of(entry)) as reader:
        return predict_rows(model.description, reader, model.files.rows(), model.files.data.label, entry.path)


def form(model: Model, row: int) -> Form:
    runnable(model.description)
    return whatif.form(_sample(model), row)


def what_if(
    model: Model, row: int, changes: dict[str, Value], step: int | None, output: int | None
) -> WhatIf:
    return whatif.what_if(_predicting(model, step), row, changes, output)


def dependence(
    model: Model, column: str, row: int, changes: dict[str, Value], step: int | None, output: int
) -> Dependence:
    return whatif.dependence(_predicting(model, step), column, row, changes, output)


def explanation(model: Model, step: int | None, limit: int | None, output: int | None) -> Explanation:
    return explain.explain_rows(_predicting(model, step), model.entry(step).path, limit, output)


def beeswarm(model: Model, step: int | None, output: int) -> Beeswarm:
    stop_if_unwanted()  # A slider passes many steps while one is worked on.
    return explain.beeswarm(_predicting(model, step), output)


def effect_curves(model: Model, name: str, step: int | None, output: int, over_training: bool) -> Effects:
    """Returns a number's curve at one step or, over training, at some evenly spaced ones up to that."""
    name, last = model.feature(name).name, model.entry(step)
    earlier = [entry for entry in model.entries if entry.checkpoint and entry.step < last.step]
    count = min(len(earlier), _STEPS_WITH_CURVES - 1) if over_training else 0
    entries = [*(earlier[i * len(earlier) // count] for i in range(count)), last]
    try:
        if name not in _sample(model).numbers:
            return Effects()
    except CannotRunError as error:
        return Effects(obstacle=str(error))
    curves = []
    for entry in entries:
        try:
            own = entry.step if model.numbered else None
            curves.append(effects.effect_curve(context_of(model, entry.step), name, output, own))
        except CannotRunError as error:  # As after training has diverged.
            if entry is last:
                return Effects(obstacle=str(error))
    return Effects(tuple(curves))


def interactions(model: Model, step: int | None, limit: int) -> Interactions:
    stop_if_unwanted()
    return find_interactions(context_of(model, step), model.entry(step).path, limit)


def two_way(model: Model, across: str, down: str, step: int | None, output: int) -> TwoWay:
    return effects.two_way(
        context_of(model, step), model.feature(across).name, model.feature(down).name, output
    )


def _sample(model: Model) -> Sample:
    def make() -> Sample:
        if model.files.options.data:
            return RealSample(model.description, model.files.rows(), model.files.data.label)
        return SimulatedSample(model.description, model.indexer.inputs())

    files_of(model.newest)  # The network is read from these.
    return model.keep("sample", make)


def context_of(model: Model, step: int | None) -> Context:
    sample, reader = _sample(model), open_reader(model, step)
    return model.keep(
        ("context", reader), lambda: Context(sample, CheckpointWeights(reader, sample.network.constants))
    )


def _predicting(model: Model, step: int | None) -> Context:
    """Returns the context unless the layers are only assumed, which serves for shapes but not for outputs."""
    runnable(model.description)
    return context_of(model, step)
