"""The default: shuffle each feature of simulated rows and see how far the output moves."""

import math
from dataclasses import replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.methods import without_network
from tb_featimp.attribution.methods.base import Estimate, Estimates, Subject, least_trust, output_names
from tb_featimp.data.simulation.sample import Sample
from tb_featimp.data.simulation.simulator import MISFITS, Simulator
from tb_featimp.network import ops
from tb_featimp.network.graph import Network
from tb_featimp.results.importance import Method

METHOD = Method(
    "simulation",
    "Simulated effect",
    "How far the raw output moves (root mean square) when the feature is shuffled, on rows simulated from "
    "what the checkpoint says about the training data.",
    "It shows what the model uses, not what is useful: a memorised random id scores high.",
)

_MULTIPLICATIONS = 4e10
_FEWEST_ROWS = 250
_LEAST_FINITE = 0.5


def estimate(subject: Subject) -> Estimates:
    network, sample = subject.description.network, subject.inputs.sample
    if network is None:
        return without_network.estimate(subject, "The files do not record how the layers are joined")
    if sample is None:
        return without_network.estimate(subject, "The recorded network cannot be run on simulated rows")
    names = [feature.name for feature in subject.description.features]
    try:
        simulator = Simulator(network, subject.reader, sample, _affordable_rows(network, len(names)))
        found = [_estimate(simulator, sample, name) for name in names]
    except MISFITS as error:
        return without_network.estimate(subject, f"The network cannot be simulated ({error})")
    notes, outputs = list(_notes(simulator, sample)), output_names(network)
    if simulator.unknown_layers:
        found = [replace(each, trust="low", basis=_on_first_layer(each)) for each in found]
    if simulator.unknown_layers or len(outputs) != simulator.output.shape[1] or len(outputs) < 2:
        found, outputs = [replace(each, per_output=None) for each in found], ()
    stand_in = without_network.FIRST_LAYER if simulator.unknown_layers else None
    return Estimates(found, tuple(notes), outputs, stand_in)


def _affordable_rows(network: Network, features: int) -> int:
    """Fewer rows for a very large model. Each score's error shows the cost."""
    dense = [i for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Dense)]
    later = set(network.downstream(j for i in dense for j in network.consumers[i]))
    sizes = (
        network.nodes[i].width * network.nodes[network.nodes[i].inputs[0]].width for i in later & {*dense}
    )
    return max(_FEWEST_ROWS, int(_MULTIPLICATIONS / max(features * sum(sizes), 1)))


def _estimate(simulator: Simulator, sample: Sample, feature: str) -> Estimate:
    if feature in sample.hidden:
        return Estimate(None, sample.hidden[feature])
    if not simulator.reaches(feature):
        return Estimate(None, "it reaches no layer that can be simulated")
    bases = sample.bases[feature]
    text = "; ".join(dict.fromkeys(basis.text for basis in bases))
    trust = least_trust(*(basis.trust for basis in bases))
    squares = np.square(simulator.shuffled(feature) - simulator.output, dtype=np.float64)
    finite = np.isfinite(squares).all(1)
    if finite.mean() < _LEAST_FINITE:
        return Estimate(math.nan, text)
    value, error = _root_mean(squares[finite].mean(1))
    per_output = np.sqrt(squares[finite].mean(0)).tolist()
    return Estimate(value, text, trust if finite.mean() > 0.99 else "low", error, per_output)


def _root_mean(squares: Array) -> tuple[float, float]:
    """With its standard error, by the delta method."""
    value = math.sqrt(squares.mean())
    return value, float(squares.std()) / math.sqrt(len(squares)) / (2 * value) if value else 0.0


def _on_first_layer(found: Estimate) -> str:
    return found.basis if found.value is None else f"effect on the first layer; {found.basis}"


def _notes(simulator: Simulator, sample: Sample) -> list[str]:
    notes = []
    if simulator.unknown_layers:
        notes.append(
            f"{', '.join(simulator.unknown_layers)} cannot be simulated, so scores are effects on the first "
            "dense layer, not on the output. Measuring on data runs the whole model."
        )
    if 0 < (broken := 1 - np.isfinite(simulator.output).all(1).mean()) < _LEAST_FINITE:
        notes.append(
            f"{broken:.1%} of the simulated rows give an output that is not finite and were left out."
        )
    doubtful = [name for name, bases in sample.bases.items() if name and any(b.trust == "low" for b in bases)]
    if doubtful:
        notes.append(
            f"The files say little about the values of {len(doubtful)} of the features, so their scores "
            "rest on assumptions. Saving the optimizer's state narrows the doubt; measuring on data ends it."
        )
    return notes
