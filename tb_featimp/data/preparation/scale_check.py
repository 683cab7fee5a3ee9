"""Notices rows that are far from the scale on which the model was trained."""

from collections.abc import Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.inputs import Binding, usable
from tb_featimp.data.preparation.expected import Expected, ExpectedSize
from tb_featimp.data.tables import Table
from tb_featimp.network import ops
from tb_featimp.network.description import Description
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.phrases import listed
from tb_featimp.runtime.weights import CheckpointWeights

_ROWS = 512  # The check looks for tenfold errors, which a small sample shows.
# Times the size that the checkpoint shows, which is itself within about 3 times of the truth.
_TOO_FAR = 10.0
_ROUGHNESS = 4.0  # Widens that margin where the size is only a rough estimate.
_ABSURD_LOGIT = 50.0  # No training leaves most rows with a probability this close to 0 or 1.


def misscaling(description: Description, expected: Expected, table: Table, label: str | None) -> str | None:
    """Returns a warning where the rows are not on the model's scale. Raises where they cannot be read."""
    binding = Binding(description, table, label)
    sample = table.sample.take(slice(None, None, 1 + len(table.sample) // _ROWS))
    feeds, flaws = binding.read(sample)
    kept, network = usable(flaws, len(sample)), binding.network
    numbers = _plain_numbers(binding, feeds, kept)
    if not numbers:
        return None
    own = expected.description.network.inputs if expected.description.network else {}
    sizes = {binding.description.resolve(name): expected.sizes.get(node) for name, node in own.items()}
    found = {name: why for name, values in numbers.items() if (why := _mismatch(values, sizes.get(name)))}
    large = [name for name, values in numbers.items() if not sizes.get(name) and _typical(values) > _TOO_FAR]
    if found:
        name = next(iter(found))
        others = f" So it is with {listed(list(found)[1:], str, 4)}." if len(found) > 1 else ""
        cause = f"The rows are not on the scale that the model was trained on: {name} {found[name]}.{others}"
    elif (
        large
        and (logit := _typical_logit(network, expected, {i: v[kept] for i, v in feeds.items()}))
        > _ABSURD_LOGIT
    ):
        cause = (
            f"The rows seem not to be on the scale that the model was trained on: logits are about "
            f"{logit:,.0f} in size, with large values of {listed(large, str, 4)}."
        )
    else:
        return None
    return (
        f"{cause} The outputs mean nothing without the scaling of training, so no verdicts are given. "
        "Save the fitted scaler beside the model, or give rows that are scaled as in training."
    )


def _plain_numbers(binding: Binding, feeds: Mapping[int, Array], kept: Array) -> dict[str, Array]:
    """Returns the single numbers that reach the model's own input with no scaler before it."""
    network, numbers = binding.network, {}
    for name, i in network.inputs.items() if len(kept) else ():
        node, after = network.nodes[i], (network.nodes[j].op for j in network.consumers[i])
        is_plain = all(op.rearranges or isinstance(op, ops.Linear | ops.Cast) for op in after)
        is_number = node.dtype == "float" and node.is_fixed and i not in binding.domains.categorical
        if is_plain and is_number and node.width == 1 and np.isfinite(values := feeds[i][kept]).all():
            numbers[name] = values.astype(np.float64)
    return numbers


def _mismatch(values: Array, size: ExpectedSize | None) -> str | None:
    if size is None:
        return None
    room, typical = _TOO_FAR * (_ROUGHNESS if size.is_rough else 1), _typical(values)
    # A dummy that training seldom met looks tiny there, so nothing near 1 counts as large.
    if typical > room * max(size.value, 0.5):
        return f"is about {typical:,.0f} in size here, and was about {size.value:.2g}"
    is_scaled = 0.05 < values.std() < 2 and abs(values.mean()) < 1
    if is_scaled and abs(size.mean) > 2 * size.deviation and size.value > room:
        return f"is about {typical:.2g} in size here, and was about {size.value:,.0f}"
    return None


def _typical(values: Array) -> float:
    return float(np.median(np.abs(values)))


def _typical_logit(network: Network, expected: Expected, feeds: Mapping[int, Array]) -> float:
    """Returns 0 for a model whose outputs are not logits, or that needs TensorFlow."""
    logits = [output.node for output in network.outputs if output.link]
    if not logits or network.opaque or not all(network.nodes[i].is_fixed for i in feeds):
        return 0.0
    outputs = Evaluation(
        network, CheckpointWeights(expected.reader, network.constants), feeds, targets=logits
    ).output
    return float(np.median(np.abs(outputs).max(1)))
