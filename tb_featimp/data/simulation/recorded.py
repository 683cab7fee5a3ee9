"""Draws rows from the distributions that `record` stored, which replace all evidence and guesses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.association import Columns
from tb_featimp.data.evidence.usage import Basis, RowUsage
from tb_featimp.data.simulation.result import CategorySetter, Scale, Simulation
from tb_featimp.data.simulation.words import Ids
from tb_featimp.network import ops
from tb_featimp.network.description import Feature, Part
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.base import NUMPY_TYPES
from tb_featimp.results.statistics import Block
from tb_featimp.runtime.rows import Location
from tb_featimp.runtime.runner import Runner

_ROWS, _FEWEST_ROWS = 2000, 32  # A wide model gets fewer rows, to fit in memory, but enough to have a spread.
_VALUES_IN_MEMORY = 1 << 23  # Some 64 MB as float64.
_TRUSTED_ROWS = 200  # With fewer, a skewed column's deviation is often off by half.
_MOST_COMPARED_CATEGORIES = 100  # Such columns are compared pair by pair, which then takes about a second.


def is_recorded(network: Network) -> bool:
    """Says whether every column that matters has its distributions."""
    used = (i for i in network.inputs.values() if network.consumers[i])
    return all(_distributions(network, i) for i in used) and any(network.consumers)


def draw_recorded(
    network: Network, features: Sequence[Feature], weights: ops.WeightSource
) -> tuple[Simulation, dict[Block | int, RowUsage]]:
    """Returns the rows, and how often they look up each table's rows."""
    columns = {i: own for i in network.inputs.values() if (own := _distributions(network, i))}
    cells = [each for own in columns.values() for each in own]
    simulation = Simulation(min(_ROWS, max(_FEWEST_ROWS, _VALUES_IN_MEMORY // len(cells))))
    drawn = draw_cells(cells, simulation.count)
    for i, own in columns.items():
        node = network.nodes[i]
        values: Array = np.array([next(drawn) for _ in own], NUMPY_TYPES[node.dtype])
        simulation.values[i] = np.ascontiguousarray(values.T).reshape(simulation.count, *node.sizes())
    for i in network.inputs.values():  # A column that nothing reads is shuffled too, and so scores zero.
        simulation.values.setdefault(i, np.zeros((simulation.count, *network.nodes[i].sizes()), np.float32))
    rows = sum(cells[0].counts)
    basis = Basis(f"distribution of {rows:,} recorded rows", "high" if rows >= _TRUSTED_ROWS else "low")
    for feature in features:
        simulation.locations[feature.name] = [Location(i) for i in feature.nodes]
        simulation.bases[feature.name] = [basis]
        recorded = [cell for i in feature.nodes for cell in columns.get(i, ())]
        if rows >= _TRUSTED_ROWS and recorded and all(len(set(cell.values)) == 1 for cell in recorded):
            simulation.constants[feature.name] = f"all {rows:,} recorded rows hold the same value"
    simulation.ties = _ties(features, simulation)
    simulation.tie_basis = replace(basis, trust="medium") if basis.trust == "high" else basis
    return simulation, _note_parts(network, features, weights, simulation, basis)


def _ties(features: Sequence[Feature], simulation: Simulation) -> list[tuple[str, str]]:
    """Finds the strongly tied columns among the drawn rows, as measuring does among real ones."""
    raw = {f.name: simulation.values[f.nodes[0]] for f in features if len(f.nodes) == 1 and not f.sources}
    categorical = {f.name for f in features if not any(p.kind in ("numeric", "bucketized") for p in f.parts)}
    if len(categorical) > _MOST_COMPARED_CATEGORIES:
        raw = {name: values for name, values in raw.items() if name not in categorical}
    partners = Columns(raw, categorical).partners()
    return [(name, other) for name, others in partners.items() for other in others]


def _distributions(network: Network, column: int) -> tuple[ops.Marginal, ...]:
    node = network.nodes[column]
    recorded = node.op.recorded if isinstance(node.op, ops.Input) else ()
    return recorded if all(each.fits(node.dtype) for each in recorded) else ()


def draw_cells(cells: Sequence[ops.Marginal], count: int) -> Iterator[Array]:
    """Yields each cell's values from a Gaussian copula. Going by rank gives every value its exact share."""
    random = np.random.default_rng(0)
    factors = random.standard_normal((count, max(len(cell.loadings) for cell in cells)))
    shares = (np.arange(count) + 0.5) / count
    for number, cell in enumerate(cells):
        if not (cell.follows and number):
            loadings = np.array(cell.loadings)
            own = np.sqrt(max(1 - loadings @ loadings, 0)) * random.standard_normal(count)
            shares = (np.argsort(np.argsort(factors[:, : len(loadings)] @ loadings + own)) + 0.5) / count
        passed = np.cumsum(cell.counts, dtype=np.float64)
        values = np.array([np.nan if value is None else value for value in cell.values], object)
        yield values[np.searchsorted(passed, shares * passed[-1])]


def _note_parts(
    network: Network,
    features: Sequence[Feature],
    weights: ops.WeightSource,
    simulation: Simulation,
    basis: Basis,
) -> dict[Block | int, RowUsage]:
    """Enters how to set each category and how large each number is, up to any opaque node."""
    unknown = set(network.downstream(network.opaque))
    layers = {
        node.op.kernel: node.inputs[0]
        for node in reversed(network.nodes)
        if isinstance(node.op, ops.Dense) and network.nodes[node.inputs[0]].is_vector
    }
    parts = [(f, part, _read_at(network, part, layers)) for f in features for part in f.parts]
    reached = [(feature, part, i) for feature, part, i in parts if i is not None and i not in unknown]
    values = Runner(network, weights).values(simulation.rows, [i for *_, i in reached])
    ids = defaultdict(list)
    for feature, part, i in reached:
        if part.kind == "numeric" and part.rows:
            entering = np.nan_to_num(values[i][:, slice(*part.rows)])
            scale = Scale(float(entering.mean()), float(entering.std()))
            simulation.scales.setdefault(feature.name, scale)
        elif part.node is not None and part.usage_key is not None and part.categories:
            own = network.provenance.positions_from(i, feature.nodes[0])
            at = Location(i, tuple(own.tolist()) if 0 < len(own) < network.nodes[i].width else None)
            simulation.setters[feature.name, part.node] = [CategorySetter(at, Ids(network.nodes[i].dtype))]
            used = at.read(values[i]).ravel()
            ids[part.usage_key].append(used[(used >= 0) & (used < part.categories)].astype(np.int64))
    counted = {block: np.unique(np.concatenate(own), return_counts=True) for block, own in ids.items()}
    return {
        block: RowUsage(None, rows, n / n.sum(), False, basis)
        for block, (rows, n) in counted.items()
        if len(rows)
    }


def _read_at(network: Network, part: Part, layers: Mapping[str, int]) -> int | None:
    """Returns the node that holds a part's ids, or that its number enters a kernel from."""
    if part.kind == "numeric":
        return layers.get(part.kernel or "") if part.rows else None
    return None if part.node is None else network.ids_source(part.node)
