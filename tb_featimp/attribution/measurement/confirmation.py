"""Tests a network that was inferred from the weights against labelled rows.

Rows can show that the network predicts well, and that no other common activation predicts better. They cannot
tell near relatives such as ReLU and GELU apart, so every answer that follows says which remain possible.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.objective import Objective, heads_of
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.binding.inputs import Binding
from tb_featimp.data.binding.labelled import labelled_rows
from tb_featimp.data.tables import Table
from tb_featimp.errors import FeatimpError
from tb_featimp.importers.inferred.links import ACTIVATIONS
from tb_featimp.importers.inferred.variants import with_activation, with_skip_connections
from tb_featimp.network import ops
from tb_featimp.network.description import Assumed, Description, Doubt
from tb_featimp.network.graph import Network
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import Task
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights

_MOST_ROWS = 5000  # Bounds the cost of trying several guesses on a large table.
# In standard errors of a difference in loss: to overturn a guess, and to call a matter settled.
_LIKELY, _CLEAR = 2.0, 3.0
_WAY_OUT = "state the `activation` or the `layers` in a mapping file."


@dataclass(frozen=True)
class _Fit:
    outputs: Array
    losses: Array

    def beats(self, losses: Array, errors: float) -> bool:
        gaps = losses - self.losses
        return bool(gaps.mean() > errors * gaps.std(ddof=1) / math.sqrt(len(gaps)))


def confirm(
    description: Description, reader: Reader, table: Table, label: str | None, task: Task | None
) -> Description:
    """Returns the description with its assumed structure confirmed, or with the reason why it is not."""
    assumed, network = description.assumed, description.network
    if assumed is None or network is None or description.cannot_run or assumed.is_wiring_open:
        return description
    own = assumed.open_activation or "the model's activation"
    others = [name for name in ACTIVATIONS if assumed.open_activation not in (None, name)]
    networks = {own: network} | {name: with_activation(network, ops.Apply(name)) for name in others}

    def refused(reason: str) -> Description:
        return replace(description, assumed=replace(assumed, refusal=reason))

    try:
        binding = Binding(replace(description, assumed=None), table, label)
        if not binding.labels:
            return description
        trial = _Trial(binding, reader, task)
    except FeatimpError as error:
        return refused(str(error))
    fits = {name: trial.fit(each) for name, each in networks.items()}
    best = min(fits, key=lambda name: fits[name].losses.mean())
    chosen = best if fits[best].beats(fits[own].losses, _LIKELY) else own
    figures = f"loss {fits[chosen].losses.mean():.3g}, against {trial.guessing.mean():.3g} for guessing"
    if not fits[chosen].beats(trial.guessing, _CLEAR):
        return refused(
            f"The labelled rows do not confirm the structure that was assumed for this model ({figures}). "
            f"Check that columns and label have the order and the scale that training used, or {_WAY_OUT}"
        )
    skipping = [trial.fit(each) for name in {own, chosen} for each in with_skip_connections(networks[name])]
    if not all(fits[chosen].beats(fit.losses, _LIKELY) for fit in skipping):
        reason = "The labelled rows fit skip connections at least as well as the chain that was assumed"
        doubts = (*description.doubts, Doubt("low", f"{reason}, so the scores may be far off."))
        return replace(refused(f"{reason}. If the model has none, {_WAY_OUT}"), doubts=doubts)
    doubts = description.doubts
    if chosen != own:
        doubts = (*doubts, Doubt("medium", f"The labelled rows speak for {chosen}, so that is used instead."))
    caveat = f"The structure is inferred, and with {chosen} it fits the labelled rows ({figures})."
    confirmed = Assumed(
        assumed.layers, assumed.open_activation and chosen, None, caveat=caveat + _rivals(fits, chosen)
    )
    return replace(description, network=networks[chosen], doubts=doubts, assumed=confirmed)


def _rivals(fits: dict[str, _Fit], chosen: str) -> str:
    own = fits[chosen]
    rivals = [name for name, fit in fits.items() if name != chosen and not own.beats(fit.losses, _CLEAR)]
    if not rivals:
        return " Compare a few outputs with the model's own before you rely on them."
    gap = (
        max(np.sqrt(np.square(fits[name].outputs - own.outputs).mean()) for name in rivals)
        / own.outputs.std()
    )
    return (
        f" So would {listed(rivals, str)}, with outputs that differ by up to {gap:.0%} of their spread. "
        f"To be sure, {_WAY_OUT}"
    )


class _Trial:
    """Runs networks that share their inputs on the same labelled rows."""

    def __init__(self, binding: Binding, reader: Reader, task: Task | None) -> None:
        feeds, flaws = binding.read(binding.table.sample)
        held = labelled_rows(binding.table, binding.labels, binding.rows(feeds), {}, flaws)
        count = len(held.labels[0].values)
        picked = np.linspace(0, count - 1, min(count, _MOST_ROWS)).astype(np.int64)
        self._rows, labels = held.rows.take(picked), [label.take(picked) for label in held.labels]
        self._weights = CheckpointWeights(reader, binding.network.constants)
        runner = Runner(binding.network, self._weights)
        self._objective = Objective(
            heads_of(runner, self._rows), labels, runner.outputs(self._rows), task, None
        )
        self._targets = self._objective.targets(labels)
        self.guessing = self._objective.losses_of_guessing(self._targets)

    def fit(self, network: Network) -> _Fit:
        outputs = Runner(network, self._weights).outputs(self._rows)
        with np.errstate(all="ignore"):
            losses = self._objective.losses(outputs, self._targets).astype(np.float64)
        return _Fit(outputs, np.nan_to_num(losses, nan=1e30, posinf=1e30))
