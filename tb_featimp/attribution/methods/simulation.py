"""The default method, which measures the shift of the output on simulated rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tb_featimp.attribution.methods import without_network
from tb_featimp.attribution.methods.base import Estimate, Estimates, Subject, output_names
from tb_featimp.attribution.permutation import Effect, Names, Permutation
from tb_featimp.data.association import clusters
from tb_featimp.data.samples.numbers import numbers_in
from tb_featimp.data.simulation.result import Simulation
from tb_featimp.errors import BackendFailedError, CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.description import Feature
from tb_featimp.network.graph import Network
from tb_featimp.phrases import listed
from tb_featimp.results.importance import Method, least_trust
from tb_featimp.runtime.budget import affordable_repeats, affordable_rows, opaque_nodes
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights

METHOD = Method(
    "simulation",
    "Simulated effect",
    "How far the raw output moves (root mean square) when the feature is shuffled, on rows simulated from "
    "what the checkpoint says about the training data.",
    "It shows what the model uses, not what is useful: a memorised random id scores high.",
)

_LEAST_FINITE = 0.5  # Where most rows give no finite output, the rest say nothing about the model.
_NEARLY_ALL = 0.99  # Leaving out more rows than the rest could bias a score.
_EXTREME_ERROR = 0.08  # Of a score. Normal columns give 2%; this much means that a few rows make most of it.
_USUAL_ROWS = 2000  # What that bar is for; fewer rows give larger errors.
_MATTERS = 0.1  # Of the top score. The error of a smaller one changes no decision.
_TIES = (
    "Columns that move together are ranked as a group, since shuffling one alone makes rows that never "
    "occur. The files show such a tie only roughly: where the columns cancel, the group's estimate can "
    "still be several times too high."
)


def estimate(subject: Subject) -> Estimates:
    """Runs the whole network or, where a layer cannot be run, as far as the first dense layers."""
    network, simulation = subject.description.network, subject.inputs.simulation
    if network is None or simulation is None:
        return without_network.estimate(subject, subject.inputs.obstacle or "")
    weights, rows = CheckpointWeights(subject.reader, network.constants), simulation.rows
    runner = Runner(network, weights)
    try:
        return _shuffled(subject, simulation, runner, rows, output_names(network))
    except CannotRunError as error:
        found = _stand_in(subject, simulation, runner, str(error))
        return replace(found, is_provisional=isinstance(error, BackendFailedError))


def _stand_in(subject: Subject, simulation: Simulation, runner: Runner, obstacle: str) -> Estimates:
    """Scores the effects on the first dense layers or, failing that, goes by the weights alone."""
    network, rows = runner.network, simulation.rows
    weights, unknown = CheckpointWeights(subject.reader, network.constants), opaque_nodes(runner, rows)
    try:
        first, rows = _first_layers(network, rows, unknown, obstacle)
        found = _shuffled(subject, simulation, Runner(network, weights, first), rows, ())
    except CannotRunError as error:
        return without_network.estimate(
            subject, f"The network cannot be simulated ({str(error).rstrip('.')})"
        )
    names = ", ".join(sorted({network.opaque[i].name for i in unknown}))
    note = f"{names} cannot be simulated, so scores are effects on the first dense layer, not on the output."
    scores = [_on_first_layer(each) for each in found.features]
    return Estimates(scores, (f"{note} {obstacle}", *found.notes), stand_in=without_network.FIRST_LAYER)


def _shuffled(
    subject: Subject, simulation: Simulation, runner: Runner, rows: Rows, outputs: tuple[str, ...]
) -> Estimates:
    reached = set(runner.network.upstream(runner.targets, stop_at=rows.values))
    names = [name for name, locations in rows.features.items() if any(at.node in reached for at in locations)]
    names = [name for name in names if name and name not in simulation.hidden]
    rows = rows.take(slice(affordable_rows(runner, rows, runs=len(names))))
    permutation = Permutation(runner, rows, affordable_repeats(runner, rows, runs=len(names)))
    finite_share = len(permutation.order) / len(rows)
    ties = clusters(tie for tie in simulation.ties if set(tie).issubset(names))
    effects: dict[str, Effect] = {}
    together: dict[Names, Effect] = {}
    if finite_share >= _LEAST_FINITE:
        sets = [*((name,) for name in names), *ties]
        shuffled = permutation.effects(sets, numbers=numbers_in(subject.description, rows))
        effects = dict(zip(names, shuffled, strict=False))
        together = dict(zip(ties, shuffled[len(names) :], strict=True))
    outputs = outputs if len(outputs) == permutation.outputs.shape[1] > 1 else ()

    def estimate(name: str) -> Estimate:
        if name not in scored:
            return Estimate(None, simulation.hidden.get(name, "it reaches no layer that can be simulated"))
        bases, effect = simulation.bases[name], effects.get(name)
        text = "; ".join(dict.fromkeys(basis.text for basis in bases))
        if effect is None or (share := finite_share * effect.finite_share) < _LEAST_FINITE:
            return Estimate(math.nan, text)
        trust = least_trust(*(basis.trust for basis in bases)) if share > _NEARLY_ALL else "low"
        per_output = effect.per_output if outputs else None
        return Estimate(effect.shift.value, text, trust, effect.shift.error, per_output, effect.directions)

    scored = set(names)
    found = [estimate(feature.name) for feature in subject.description.features]
    found, extremes = _with_extremes_doubted(subject.description.features, found, len(rows))
    tied = simulation.tie_basis
    groups = {
        tie: Estimate(
            own.shift.value, tied.text, tied.trust, own.shift.error, own.per_output if outputs else None
        )
        for tie, own in together.items()
    }
    return Estimates(
        found,
        (*_notes(subject, simulation, finite_share), *extremes, *[_TIES] * bool(groups)),
        outputs,
        groups=groups,
    )


def _with_extremes_doubted(
    features: Sequence[Feature], found: list[Estimate], rows: int
) -> tuple[list[Estimate], list[str]]:
    """Lowers the trust in every number if a few extreme rows decide the score of any that matters.

    The real data then holds rarer extremes than these rows do, also in columns that seem tame here.
    """
    is_number = [any(part.kind == "numeric" for part in feature.parts) for feature in features]
    least = _MATTERS * max((each.value for each in found if each.value and each.value > 0), default=0)
    bar = _EXTREME_ERROR * max(1, math.sqrt(_USUAL_ROWS / rows))
    extreme = [
        feature.name
        for feature, each, counts in zip(features, found, is_number, strict=True)
        if counts and each.value and each.value > least and (each.error or 0) > bar * each.value
    ]
    if not extreme:
        return found, []
    note = (
        f"A few extreme rows decide the effect of {listed(extreme, str)}. On data with rarer extremes, the "
        "scores of numbers can be several times higher; measuring on all your rows tells."
    )
    pairs = zip(found, is_number, strict=True)
    return [replace(e, trust=least_trust(e.trust, "medium")) if counts else e for e, counts in pairs], [note]


def _first_layers(
    network: Network, rows: Rows, unknown: Sequence[int], obstacle: str
) -> tuple[list[int], Rows]:
    """Returns the first dense layers, and rows with zeros for the unknown layers that feed them too."""
    needed = network.upstream((output.node for output in network.outputs), stop_at=rows.values)
    layers = [i for i in needed if isinstance(network.nodes[i].op, ops.Linear)]
    later = network.downstream(j for i in layers for j in network.consumers[i])
    shapeless = network.downstream(i for i in unknown if network.nodes[i].shape is None)
    first = sorted(set(layers) - set(later) - set(shapeless))
    if not unknown or not first:
        raise CannotRunError(obstacle)
    zeros = {i: np.zeros((len(rows), *network.nodes[i].sizes()), np.float32) for i in unknown}
    return first, rows.with_values(zeros)


def _on_first_layer(found: Estimate) -> Estimate:
    basis = found.basis if found.value is None else f"effect on the first layer; {found.basis}"
    return replace(found, trust="low", basis=basis, directions=())


def _notes(subject: Subject, simulation: Simulation, finite_share: float) -> list[str]:
    notes = []
    if _LEAST_FINITE <= finite_share < 1:
        notes.append(
            f"{1 - finite_share:.1%} of the simulated rows give an output that is not finite "
            "and were left out."
        )
    doubtful = [name for name, own in simulation.bases.items() if name and any(b.trust == "low" for b in own)]
    if doubtful:
        is_saved = any(variable.role == "optimizer" for variable in subject.description.variables.values())
        remedy = (
            "Measuring on data"
            if is_saved
            else "Saving the optimizer's state narrows the doubt; measuring on data"
        )
        notes.append(
            f"The files say little about the values of {len(doubtful)} of the features, so their scores "
            f"rest on assumptions. {remedy} settles it."
        )
    return notes
