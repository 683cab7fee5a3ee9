"""Derives the features of a network, and which tables and kernel rows each one owns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tb_featimp.network import ops
from tb_featimp.network.builder import PlaceholderWeights
from tb_featimp.network.description import Feature, Part
from tb_featimp.network.graph import Network
from tb_featimp.network.provenance import Origin, merged
from tb_featimp.results.report import PartKind


def derive_features(
    network: Network, shapes: Mapping[str, tuple[int, ...]]
) -> tuple[tuple[Feature, ...], tuple[str, ...]]:
    """Returns the features in the order of the kernel's rows, and warnings about them."""
    layout = _Layout(network, {**shapes, **{key: value.shape for key, value in network.constants.items()}})
    return layout.features(), tuple(dict.fromkeys(layout.warnings))


class _KernelUse(NamedTuple):
    """Where the values of one origin are multiplied by a kernel."""

    is_linear_term: bool
    node: int
    op: ops.Linear
    rows: tuple[int, int] | None
    """None where the same rows serve other features too, as in a layer applied to every token."""


class _Layout:
    def __init__(self, network: Network, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self._network, self._provenance, self._blanks = (
            network,
            network.provenance,
            PlaceholderWeights(shapes),
        )
        self.warnings: list[str] = []
        self._columns = {i: name for name, i in network.inputs.items()}
        self._linear_terms = _linear_terms(network)
        self._meetings: dict[int, list[_KernelUse]] = defaultdict(list)
        for i, node in enumerate(network.nodes):
            if isinstance(node.op, ops.Linear):
                for origin, rows in self._rows_by_origin(node.op, node.inputs[0]):
                    self._meetings[origin].append(_KernelUse(i in self._linear_terms, i, node.op, rows))

    def features(self) -> tuple[Feature, ...]:
        origins, nodes = self._provenance.origins, self._network.nodes
        parts: dict[int, list[Part]] = defaultdict(list)
        met = sorted(self._meetings, key=lambda tag: min(map(_order, self._meetings[tag])))
        for tag in dict.fromkeys([*met, *range(len(origins))]):
            if tag in self._meetings or isinstance(nodes[origins[tag].encoder].op, ops.Embed | ops.OneHot):
                parts[origins[tag].owner] += self._parts(origins[tag], self._meetings.get(tag, []))
        for column in self._columns:
            if column not in parts:
                is_number = nodes[column].dtype != "string" and not self._only_crossed(column)
                parts[column] = [Part("numeric", node=column)] if is_number else []
        features: dict[str, Feature] = {}
        for owner, owned in parts.items():
            sources = () if owner in self._columns else self._sources(owner)
            name = self._columns.get(owner) or "_X_".join(sources)
            known = features.get(name, Feature(name, (), (), sources))
            features[name] = replace(known, parts=(*known.parts, *owned), nodes=(*known.nodes, owner))
        return tuple(features.values())

    def _rows_by_origin(self, op: ops.Linear, source: int) -> Iterator[tuple[int, tuple[int, int] | None]]:
        shape = self._network.nodes[source].shape
        if not shape or shape[op.axes[0]] is None:
            return
        tags = np.moveaxis(self._provenance.origins_at(source), op.axes[0], -1)
        owners, start = merged(tags, tuple(range(tags.ndim - 1))), 0
        for tag, run in groupby(owners.tolist()):
            stop = start + len(list(run))
            if tag >= 0:
                yield tag, (start, stop)
            start = stop
        yield from ((tag, None) for tag in np.setdiff1d(tags, owners).tolist() if tag >= 0)

    def _parts(self, origin: Origin, meetings: list[_KernelUse]) -> Iterator[Part]:
        part = self._encoding(origin)
        own = sorted((meeting for meeting in meetings if meeting.rows), key=_order)
        if not own:
            yield (
                replace(part, kernel=meetings[0].op.kernel, axis=meetings[0].op.axes[1]) if meetings else part
            )
        for is_linear_term, node, op, rows in own:
            on_kernel = replace(part, kernel=op.kernel, rows=rows, axis=op.axes[1])
            is_whole = on_kernel.axis == 0 and rows == (0, self._blanks.shape(op.kernel)[0])
            if not is_linear_term or part.table:
                yield on_kernel
            elif is_whole and self._network.consumers[node]:
                yield replace(part, table=op.kernel)  # One term of a linear model, with weights of its own.
            else:
                yield replace(on_kernel, table=op.kernel)

    def _encoding(self, origin: Origin) -> Part:
        nodes, (encoder, owner) = self._network.nodes, origin
        op = nodes[encoder].op
        if not isinstance(op, ops.Embed | ops.OneHot):
            return Part("numeric", node=encoder)
        source = self._network.ids_source(encoder)
        maker = partition = nodes[source].op
        if isinstance(partition, ops.ModPartition):
            maker = nodes[self._network.ids_source(source)].op
        categories = op.depth if isinstance(op, ops.OneHot) else self._blanks.shape(op.table)[0]
        kind: PartKind = "one_hot"
        if isinstance(op, ops.Embed) and encoder not in self._linear_terms:
            kind = "embedding"
        elif owner not in self._columns:
            kind = "crossed"
        elif any(isinstance(nodes[i].op, ops.Bucketize) for i in self._network.upstream([source])):
            kind = "bucketized"
        table = op.table if isinstance(op, ops.Embed) else None
        labels = self._labels(maker, categories, owner)
        if isinstance(partition, ops.ModPartition):
            labels = dict(
                zip(partition.row_of(np.array(list(labels), int)).tolist(), labels.values(), strict=True)
            )
        is_coded = isinstance(op, ops.Codes)
        return Part(kind, table=table, categories=categories, labels=labels, node=encoder, is_coded=is_coded)

    def _labels(self, maker: ops.Op, categories: int, owner: int) -> Mapping[int, str]:
        labels = maker.labels() if isinstance(maker, ops.Categorize) else {}
        if isinstance(maker, ops.Categorize) and labels and maker.categories != categories:
            self.warnings.append(
                f"{'_X_'.join(self._sources(owner))} has {maker.categories:,} ids but {categories:,} rows, "
                "so its rows are left unlabelled. A mapping file can supply the labels."
            )
            return {}
        return labels

    def _only_crossed(self, column: int) -> bool:
        crosses = [i for i, node in enumerate(self._network.nodes) if isinstance(node.op, ops.Cross)]
        outputs = (output.node for output in self._network.outputs)
        return bool(crosses) and column not in self._network.upstream(outputs, stop_at=crosses)

    def _sources(self, node: int) -> tuple[str, ...]:
        return tuple(sorted(self._network.names_of(self._provenance.columns[node])))


def _order(meeting: _KernelUse) -> tuple[bool, int, tuple[int, ...]]:
    """Puts a model's deep part before its linear one, and a kernel's rows in order."""
    return meeting.is_linear_term, meeting.node, meeting.rows or ()


def _linear_terms(network: Network) -> set[int]:
    """Returns the nodes whose values reach the outputs by nothing but sums, as in a linear model."""
    terms: set[int] = set()
    for i in reversed(range(len(network.nodes))):
        if all(j in terms and _only_sums(network.nodes[j].op) for j in network.consumers[i]):
            terms.add(i)
    return terms


def _only_sums(op: ops.Op) -> bool:
    return op.rearranges or op == ops.Combine("add") or (isinstance(op, ops.Reduce) and op.method == "sum")
