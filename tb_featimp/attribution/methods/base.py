"""What every importance method takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.inference import NO_USAGE, Inputs
from tb_featimp.network.description import Description, Feature, Part
from tb_featimp.network.graph import Network
from tb_featimp.results.importance import Direction, Method, Trust
from tb_featimp.results.statistics import Block, Change, Statistics

_MOST_OUTPUTS = 256  # Past this, a figure per output swells the store and nobody picks from the menu.
DRAWN_ROWS = 1024  # Gives a spread to within about 2%.


@dataclass(frozen=True, eq=False)
class Subject:
    """One checkpoint, and what is already known about it."""

    description: Description
    reader: Reader
    inputs: Inputs
    statistics: Mapping[Block, Statistics]
    movement: Mapping[Block, Change]
    """Since the first checkpoint; empty where there is only one."""


@dataclass(frozen=True)
class Estimate:
    """One feature's figure. It may be NaN, which `rank` reports as weights that are not finite."""

    value: float | None
    basis: str
    trust: Trust = "low"
    error: float | None = None
    per_output: Sequence[float] | None = None
    directions: tuple[Direction | None, ...] = ()
    """One for each output."""


@dataclass(frozen=True)
class Estimates:
    """In the order of the description's features."""

    features: Sequence[Estimate]
    notes: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    stand_in: Method | None = None
    groups: Mapping[tuple[str, ...], Estimate] = field(default_factory=dict)
    """Of tied features together, by their names."""
    is_provisional: bool = False


def from_statistics(
    subject: Subject, feature: Feature, figure: Callable[[Sequence[Statistics]], float], basis: str
) -> Estimate:
    """Scores a feature by the statistics of its own weights, which need not be read again."""
    blocks = subject.description.blocks(feature)
    found = [subject.statistics[block] for block in blocks if block in subject.statistics]
    if not any(statistics.count for statistics in found):
        return Estimate(None, "no weights are known to be its own")
    broken = any(statistics.non_finite for statistics in found)
    return Estimate(float("nan") if broken else figure(found), basis)


def output_names(network: Network) -> tuple[str, ...]:
    """Names each value of the raw outputs, or none where there are too many to list."""
    widths = [network.nodes[output.node].width for output in network.outputs]
    if sum(widths) > _MOST_OUTPUTS:
        return ()
    return tuple(
        name for output, width in zip(network.outputs, widths, strict=True) for name in output.names(width)
    )


def drawn_rows(subject: Subject, part: Part) -> tuple[Array, Array] | None:
    """Draws some of a part's category vectors, less their mean, with the share that each stands for."""
    block = part.category_block
    if block is None or block.variable not in subject.reader.tensors:
        return None
    table = BlockReader(subject.reader, block)
    if not table.rows:
        return None
    ids, weights = (subject.inputs.usage(part) or NO_USAGE).draw(table.rows, DRAWN_ROWS)
    vectors = table.gather(ids, np.float64)
    return vectors - weights @ vectors, weights
