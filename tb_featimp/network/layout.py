"""Derives the features of a network, and which tables and kernel rows each one owns.

Every value of a row is tagged with the encoding that it came from, and the tags are pushed through the
network until they meet a dense kernel.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network import ops
from tb_featimp.network.builder import Blanks
from tb_featimp.network.description import Feature, Part
from tb_featimp.network.graph import Network, Node
from tb_featimp.network.ops.base import aligned, with_batch
from tb_featimp.results.report import PartKind

_NO_DATA, _MIXED = -1, -2
_SCALINGS = (ops.Select(), *map(ops.Combine, ("multiply", "divide", "divide_no_nan")))


def derive_features(
    network: Network, shapes: Mapping[str, tuple[int, ...]]
) -> tuple[tuple[Feature, ...], tuple[str, ...]]:
    """The features in the order of the kernel's rows, and warnings about them."""
    layout = _Layout(network, {**shapes, **{key: value.shape for key, value in network.constants.items()}})
    return layout.features(), tuple(dict.fromkeys(layout.warnings))


def ids_source(network: Network, node: int) -> int:
    """The node that makes the ids for an `Embed` or `OneHot`, looking through casts and reshapes."""
    node = network.nodes[node].inputs[0]
    while isinstance(network.nodes[node].op, ops.Cast | ops.Reshape | ops.Ignore | ops.Restrict):
        node = network.nodes[node].inputs[0]
    return node


class _Layout:
    def __init__(self, network: Network, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.network, self.blanks = network, Blanks(shapes)
        self.warnings: list[str] = []
        self.columns = {i: name for name, i in network.inputs.items()}
        # A tag indexes `origins`: the node that encodes the value, and the node that stands for its feature.
        self.origins: list[tuple[int, int]] = []
        self.tags: list[Array] = []
        self.meetings: dict[int, list[tuple[int, tuple[int, int]]]] = defaultdict(list)
        self.linear = self._linear_nodes()
        for i, node in enumerate(network.nodes):
            self.tags.append(self._tag(i, node))

    def features(self) -> tuple[Feature, ...]:
        parts: dict[int, list[Part]] = defaultdict(list)
        met = sorted(
            self.meetings, key=lambda tag: min((d in self.linear, d, r) for d, r in self.meetings[tag])
        )
        for tag in dict.fromkeys([*met, *range(len(self.origins))]):
            encoder, owner = self.origins[tag]
            if tag in self.meetings or isinstance(self.network.nodes[encoder].op, ops.Embed | ops.OneHot):
                parts[owner] += self._parts(tag)
        for column in self.columns:
            if column not in parts:
                is_number = self.network.nodes[column].dtype != "string" and not self._only_crossed(column)
                parts[column] = [Part("numeric", node=column)] if is_number else []
        merged: dict[str, Feature] = {}
        for owner, owned in parts.items():
            sources = () if owner in self.columns else self._sources(owner)
            name = self.columns.get(owner) or "_X_".join(sources)
            known = merged.get(name, Feature(name, (), (), sources))
            merged[name] = replace(known, parts=(*known.parts, *owned), nodes=(*known.nodes, owner))
        return tuple(merged.values())

    def _tag(self, i: int, node: Node) -> Array:
        incoming = [self.tags[source] for source in node.inputs]
        if isinstance(node.op, ops.Input):
            return self._filled(node, self._new_tag(i, i))
        if isinstance(node.op, ops.Dense):
            self._meet(i, incoming[0])
            return self._filled(node, _MIXED)
        if isinstance(node.op, ops.Cross):
            return self._filled(node, self._new_tag(i, i))
        if isinstance(node.op, ops.Embed | ops.OneHot):
            return self._encode(i, node, incoming[0])
        if isinstance(node.op, ops.Restrict):
            return incoming[0]
        if isinstance(node.op, ops.Places):
            return self._filled(node, _NO_DATA)
        if node.op in _SCALINGS and any(map(self._is_encoded, incoming)):
            # A mask, a length or a weight scales an embedding, whose values they stay.
            incoming = [np.full_like(tags, _NO_DATA) if self._is_raw(tags) else tags for tags in incoming]
        if not all(_is_fixed(self.network.nodes[j]) for j in (i, *node.inputs)):
            return self._filled(node, _common(incoming))
        return self._pass_on(node, incoming)

    def _is_encoded(self, tags: Array) -> bool:
        return bool(tags.max(initial=_NO_DATA) >= 0) and not self._is_raw(tags)

    def _is_raw(self, tags: Array) -> bool:
        """Every value is a column's own, or is computed from that column alone."""
        return all(tag >= 0 and self.origins[tag][0] in self.columns for tag in np.unique(tags).tolist())

    def _pass_on(self, node: Node, incoming: list[Array]) -> Array:
        if node.op.rearranges:
            return node.op.run(incoming, self.blanks)
        if node.op.elementwise:
            return _merge(np.stack(np.broadcast_arrays(*aligned(incoming))), (0,))
        if isinstance(node.op, ops.Rescale):
            return incoming[0]
        if isinstance(node.op, ops.Reduce):
            return _merge(incoming[0], tuple(map(with_batch, node.op.axes))).reshape(_sizes(node))
        return self._filled(node, _common(incoming))

    def _encode(self, i: int, node: Node, ids: Array) -> Array:
        """One new tag per feature among the ids: a matrix of ids may feed a single table."""
        owners = {tag: self.origins[tag][1] for tag in np.unique(ids).tolist() if tag >= 0}
        if (ids == _MIXED).any() and self._sources(node.inputs[0]):
            owners[_MIXED] = ids_source(self.network, i)
        tags = {tag: self._new_tag(i, owner) for tag, owner in owners.items()}
        encoded = np.array([tags.get(tag, tag) for tag in ids.ravel().tolist()], np.int32)
        pooled = getattr(node.op, "combiner", None) or getattr(node.op, "combine", None)
        if pooled or not _is_fixed(node):
            return self._filled(node, _common([encoded]))
        return np.repeat(encoded, math.prod(_sizes(node)) // max(len(encoded), 1)).reshape(_sizes(node))

    def _meet(self, dense: int, tags: Array) -> None:
        source = self.network.nodes[self.network.nodes[dense].inputs[0]]
        if not source.shape or source.shape[-1] is None:
            return
        start = 0
        for tag, run in groupby(_merge(tags, tuple(range(tags.ndim - 1))).tolist()):
            stop = start + len(list(run))
            if tag >= 0:
                self.meetings[tag].append((dense, (start, stop)))
            start = stop

    def _parts(self, tag: int) -> Iterator[Part]:
        part = self._encoding(*self.origins[tag])
        if tag not in self.meetings:
            yield part
        for dense, rows in sorted(self.meetings.get(tag, ()), key=lambda meeting: meeting[0] in self.linear):
            op = self.network.nodes[dense].op
            assert isinstance(op, ops.Dense)
            if dense not in self.linear or part.table:
                yield replace(part, kernel=op.kernel, rows=rows)
            elif rows == (0, self.blanks.shape(op.kernel)[0]) and self.network.consumers[dense]:
                yield replace(part, table=op.kernel)  # One term of a linear model, with weights of its own.
            else:
                yield replace(part, kernel=op.kernel, rows=rows, table=op.kernel)

    def _encoding(self, encoder: int, owner: int) -> Part:
        op = self.network.nodes[encoder].op
        if not isinstance(op, ops.Embed | ops.OneHot):
            return Part("numeric", node=encoder)
        source = ids_source(self.network, encoder)
        maker = deal = self.network.nodes[source].op
        if isinstance(deal, ops.Deal):
            maker = self.network.nodes[ids_source(self.network, source)].op
        categories = op.depth if isinstance(op, ops.OneHot) else self.blanks.shape(op.table)[0]
        kind: PartKind = "one_hot"
        if isinstance(op, ops.Embed) and encoder not in self.linear:
            kind = "embedding"
        elif owner not in self.columns:
            kind = "crossed"
        elif any(
            isinstance(self.network.nodes[i].op, ops.Bucketize) for i in self.network.upstream([source])
        ):
            kind = "bucketized"
        table = op.table if isinstance(op, ops.Embed) else None
        labels = self._labels(maker, categories, owner)
        if isinstance(deal, ops.Deal):
            labels = dict(
                zip(deal.row_of(np.array(list(labels), int)).tolist(), labels.values(), strict=True)
            )
        return Part(kind, table=table, categories=categories, labels=labels, node=encoder)

    def _labels(self, maker: ops.Op, categories: int, owner: int) -> Mapping[int, str]:
        labels = maker.labels() if isinstance(maker, ops.Categorize) else {}
        if isinstance(maker, ops.Categorize) and labels and maker.categories != categories:
            self.warnings.append(
                f"{'_X_'.join(self._sources(owner))} has {maker.categories:,} ids but {categories:,} rows, "
                "so its rows are left unlabelled. A mapping file can supply the labels."
            )
            return {}
        return labels

    def _linear_nodes(self) -> set[int]:
        """Nodes whose values reach the outputs by nothing but sums: the terms of a linear model."""
        linear: set[int] = set()
        for i in reversed(range(len(self.network.nodes))):
            if all(j in linear and _only_sums(self.network.nodes[j].op) for j in self.network.consumers[i]):
                linear.add(i)
        return linear

    def _only_crossed(self, column: int) -> bool:
        crosses = [i for i, node in enumerate(self.network.nodes) if isinstance(node.op, ops.Cross)]
        outputs = (output.node for output in self.network.outputs)
        return bool(crosses) and column not in self.network.upstream(outputs, stop_at=crosses)

    def _sources(self, node: int) -> tuple[str, ...]:
        return tuple(sorted(self.columns[i] for i in self.network.upstream([node]) if i in self.columns))

    def _new_tag(self, encoder: int, owner: int) -> int:
        self.origins.append((encoder, owner))
        return len(self.origins) - 1

    @staticmethod
    def _filled(node: Node, tag: int) -> Array:
        return np.broadcast_to(np.int32(tag), _sizes(node))


def _is_fixed(node: Node) -> bool:
    return node.shape is not None and None not in node.shape


def _sizes(node: Node) -> tuple[int, ...]:
    return (1, *(1 if size is None else size for size in node.shape or ()))


def _only_sums(op: ops.Op) -> bool:
    return op.rearranges or op == ops.Combine("add") or (isinstance(op, ops.Reduce) and op.method == "sum")


def _merge(tags: Array, axes: tuple[int, ...]) -> Array:
    """The one tag that the values along some axes share, constants aside."""
    highest = tags.max(axes, initial=_NO_DATA)
    above_all = np.iinfo(np.int32).max
    lowest = np.where(tags == _NO_DATA, above_all, tags).min(axes, initial=above_all)
    return np.where(lowest < highest, _MIXED, highest).astype(np.int32)


def _common(tags: list[Array]) -> int:
    return int(_merge(np.concatenate([t.ravel() for t in tags]), (0,))) if tags else _NO_DATA
