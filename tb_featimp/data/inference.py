"""What a checkpoint says about the data that the model was trained on."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.evidence.codes import coded_usages
from tb_featimp.data.evidence.constants import constancy, constant_features
from tb_featimp.data.evidence.layer import FirstLayer, layer_at
from tb_featimp.data.evidence.lookups import UsageFinder
from tb_featimp.data.evidence.moments import from_gradients
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.data.evidence.usage import NO_USAGE, RowUsage
from tb_featimp.data.simulation.drawing import Drawing
from tb_featimp.data.simulation.numeric import ASSUMED, ColumnMoments
from tb_featimp.data.simulation.recorded import draw_recorded, is_recorded
from tb_featimp.data.simulation.result import Scale, Simulation
from tb_featimp.data.simulation.sensitivity import corrected_usages
from tb_featimp.errors import CannotRunError
from tb_featimp.importers.inferred.order import dense_stack
from tb_featimp.network.description import Description, Feature, Part
from tb_featimp.network.graph import Network
from tb_featimp.network.ops import Dense
from tb_featimp.results.statistics import Block
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights

__all__ = ["NO_USAGE", "Inputs", "RowUsage", "infer_inputs"]

_T = TypeVar("_T")

_LISTED_ROWS_PER_TABLE = 1 << 16  # Many times more than are ever drawn from it.
_LISTED_ROWS_IN_ALL = 1 << 21  # About 32 MB, however many tables there are.


@dataclass(frozen=True, eq=False)
class Inputs:
    """Training data rarely changes, so one of these serves every checkpoint of a model."""

    usages: Mapping[Block | int, RowUsage]
    """By `Part.usage_key`."""
    simulation: Simulation | None
    """Simulated rows; None where there is no network to run them through."""
    numbers: Mapping[Block, Sequence[ColumnMoments]]
    """In place of those: what enters each numeric part's kernel rows."""
    obstacle: str | None = None
    """Why there are no simulated rows."""
    constants: Mapping[str, str] = field(default_factory=dict)
    """The numbers that never varied, each with its evidence."""

    @property
    def evidence(self) -> str:
        """Names the kinds of evidence used. Estimates are comparable where this is equal."""
        bases = [usage.basis for usage in self.usages.values()]
        bases += [each.basis for moments in self.numbers.values() for each in moments]
        bases += (
            [basis for found in self.simulation.bases.values() for basis in found] if self.simulation else []
        )
        return "; ".join(sorted({basis.text for basis in bases}))

    @property
    def scales(self) -> Mapping[str, Scale]:
        """Returns by feature the size of a number as the first layer gets it, where there is evidence."""
        return self.simulation.scales if self.simulation else {}

    def usage(self, part: Part) -> RowUsage | None:
        """Returns a part's lookups, or None for a number and where the files hold no trace of them."""
        return None if part.usage_key is None else self.usages.get(part.usage_key)


def infer_inputs(description: Description, newest: Reader, earlier: Sequence[Reader]) -> Inputs:
    """Gathers the evidence and draws rows. `earlier` holds the first checkpoint and the last but one."""
    parts = [part for feature in description.features for part in feature.parts]
    readers = _before_divergence(parts, [*earlier, newest])
    finder = UsageFinder(description, readers)
    blocks = [block for block in dict.fromkeys(part.category_block for part in parts) if block]
    limit = min(_LISTED_ROWS_PER_TABLE, _LISTED_ROWS_IN_ALL // max(len(blocks), 1))
    usages: dict[Block | int, RowUsage] = {b: usage for b in blocks if (usage := finder.usage(b, limit))}
    usages.update(coded_usages(description, finder.slots, readers))
    if readers[-1] is not newest:
        usages = {block: replace(usage, seen=None) for block, usage in usages.items()}
    with np.errstate(all="ignore"):
        layers = _first_layers(description, finder.slots, readers)
        inputs = _inputs(description, usages, layers, finder.slots, readers)
        judged = _by_block(layers, constancy)
    stated = inputs.simulation.constants if inputs.simulation else {}
    is_sample = description.network is not None and is_recorded(description.network)
    constants = constant_features(description.features, judged, stated, is_sample)
    if inputs.simulation:
        for name in constants:
            inputs.simulation.hold(name)
    return replace(inputs, constants=constants)


def _inputs(
    description: Description,
    usages: Mapping[Block | int, RowUsage],
    layers: Mapping[FirstLayer, Sequence[Block]],
    slots: Slots,
    readers: Sequence[Reader],
) -> Inputs:
    obstacle = "The files do not record how the layers are joined"
    if description.network:
        try:
            return _simulated(description.network, description.features, usages, slots, readers)
        except CannotRunError as error:
            obstacle = f"The network cannot be run on simulated rows ({str(error).rstrip('.')})"
    numbers = _by_block(
        layers, lambda layer, rows: from_gradients(layer, rows, [ColumnMoments(0, 1, ASSUMED)] * len(rows))
    )
    return Inputs(usages, None, numbers, obstacle)


def _simulated(
    network: Network,
    features: Sequence[Feature],
    usages: Mapping[Block | int, RowUsage],
    slots: Slots,
    readers: Sequence[Reader],
) -> Inputs:
    """Draws rows, corrects the categories' frequencies by running those, and draws again."""
    if is_recorded(network):
        simulation, counted = draw_recorded(
            network, features, CheckpointWeights(readers[-1], network.constants)
        )
        # For a single row of a table the optimizer knows more, since it has met all of training.
        return Inputs({**counted, **usages}, simulation, {})
    simulation = Drawing(network, features, usages, slots, readers).draw()
    runner = Runner(network, CheckpointWeights(readers[-1], network.constants))
    parts = [part for feature in features for part in feature.parts]
    if corrected := corrected_usages(runner, simulation.rows, parts, usages):
        usages = {**usages, **corrected}
        simulation = Drawing(network, features, usages, slots, readers).draw()
    return Inputs(usages, simulation, {})


def _before_divergence(parts: Sequence[Part], readers: list[Reader]) -> list[Reader]:
    """Drops checkpoints from after training diverged, as the sound ones still tell about the data."""
    keys = [part.kernel for part in parts if part.kernel] or [part.table for part in parts if part.table]

    def is_sound(reader: Reader) -> bool:
        probes = (BlockReader(reader, Block(key)).probe() for key in keys[:1] if key in reader.tensors)
        return all(2 * np.isfinite(values).sum() >= values.size for values in probes)

    return next(
        (readers[:count] for count in range(len(readers), 0, -1) if is_sound(readers[count - 1])), readers
    )


def _first_layers(
    description: Description, slots: Slots, readers: Sequence[Reader]
) -> dict[FirstLayer, list[Block]]:
    """Returns the layers that numbers enter, each with the rows of those numbers."""
    by_kernel: dict[tuple[str, int], list[Block]] = defaultdict(list)
    for part in (part for feature in description.features for part in feature.parts):
        if part.kind == "numeric" and (block := part.kernel_block) and block.variable in readers[-1].tensors:
            by_kernel[block.variable, block.axis].append(block)
    network = description.network
    nodes = {
        n.op.kernel: i for i, n in enumerate(network.nodes if network else ()) if isinstance(n.op, Dense)
    }
    stack = dense_stack(description.variables) if any(key not in nodes for key, _ in by_kernel) else ()
    biases = {dense.kernel: dense.bias for dense in stack}

    def layer(kernel: str, axis: int) -> FirstLayer:
        if network and kernel in nodes:
            return layer_at(network, nodes[kernel], slots, readers)
        return FirstLayer(Dense(kernel, biases.get(kernel), axis), slots, readers)

    return {layer(*key): blocks for key, blocks in by_kernel.items()}


def _by_block(
    layers: Mapping[FirstLayer, Sequence[Block]], judge: Callable[[FirstLayer, Array], Sequence[_T]]
) -> dict[Block, Sequence[_T]]:
    """Judges each layer's rows together, and returns the results by block."""
    found: dict[Block, Sequence[_T]] = {}
    for layer, blocks in layers.items():
        ranges = [range(*block.rows) for block in blocks if block.rows]
        results = iter(judge(layer, np.concatenate(ranges)))
        found |= {block: [next(results) for _ in own] for block, own in zip(blocks, ranges, strict=True)}
    return found
