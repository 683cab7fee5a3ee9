"""Which values a model knows for each of its inputs."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import islice

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.columns import input_at
from tb_featimp.data.binding.flaws import Flaw, any_in_row
from tb_featimp.data.tables.table import objects, plain
from tb_featimp.network import ops
from tb_featimp.network.description import Description
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network, Node
from tb_featimp.network.ops.base import NO_WEIGHTS, present
from tb_featimp.phrases import listed, nearest

_WORDS_COMPARED = 10_000  # Searching more for the nearest spelling would hold up a reply.
_WHOLE_FLOAT = re.compile(r"\s*(-?\d+)[.,]0+\s*")  # As pandas writes the ids of a column with gaps.


class Vocabulary:
    def __init__(self, words: Collection[str | int]) -> None:
        self.words = words

    def unknown(self, values: Array, padding: object = None) -> list[str | int]:
        found = dict.fromkeys(values[present(values)].tolist())
        return [word for word in found if word not in self.words and word not in ("", padding)]

    def respelled(self, word: str | int) -> str | None:
        """Returns the one known word that differs only in case, spacing or a ".0" after a number."""
        return self._by_plain_spelling.get(_spelling(str(word)))

    def hint(self, word: str | int) -> str:
        close = self.respelled(word)
        return nearest(str(word), [close] if close else map(str, islice(self.words, _WORDS_COMPARED)))

    @cached_property
    def _by_plain_spelling(self) -> dict[str, str | None]:
        spellings: dict[str, str | None] = {}
        for word in self.words:
            if isinstance(word, str):
                key = _spelling(word)
                spellings[key] = None if key in spellings else word
        return spellings


class Domains:
    def __init__(self, description: Description, network: Network) -> None:
        self._network = network
        self.vocabularies: dict[int, Vocabulary] = {}
        self.id_limits: dict[int, int] = {}
        """For inputs that are themselves rows of a table or places of a one-hot."""
        self.categorical: set[int] = set()
        """Inputs whose values are names, not amounts."""
        self.padding: dict[int, str | float] = {}
        """The value that the model skips in an input, with which a short list can be filled up."""
        self._id_checks: dict[tuple[int, range], list[int]] = {}
        for node in network.nodes:
            if isinstance(node.op, ops.Lookup | ops.Hash):
                self._add_words(node.op, node.inputs[0])
            elif isinstance(node.op, ops.OneHot):
                self._add_ids(node.inputs[0], range(-1, node.op.depth))  # To tf.one_hot, -1 is no category.
            elif isinstance(node.op, ops.ModPartition):
                self._add_ids(node.inputs[0], range(node.op.rows))
            elif isinstance(node.op, ops.Embed):
                table = network.constants.get(node.op.table)
                shape = description.variables[node.op.table].shape if table is None else table.shape
                self._add_ids(node.inputs[0], range(shape[0]))
            self._add_padding(node)
        for feature in description.features:
            if not any(part.kind in ("numeric", "bucketized") for part in feature.parts):
                self.categorical.update(i for i in feature.nodes if network.nodes[i].dtype == "int")

    def respell(self, node: int, values: Array) -> tuple[Array, Flaw | None]:
        """Undoes the changes of case and spacing that words suffer in a text file."""
        vocabulary = self.vocabularies.get(node)
        if values.dtype != object:
            return values, None
        if vocabulary is None:
            return values, self._hashed_floats(node, values)
        fixes = {word: fix for word in vocabulary.unknown(values) if (fix := vocabulary.respelled(word))}
        if not fixes:
            return values, None
        fixed = objects(fixes.get(word, word) for word in values.ravel()).reshape(values.shape)
        word, fix = next(iter(fixes.items()))
        complaint = f"holds {word!r}, where the vocabulary has {fix!r}"
        return fixed, Flaw("respelled", self._name(node), complaint, any_in_row(fixed != values))

    def flaws(self, feeds: Mapping[int, Array]) -> Iterator[Flaw]:
        for node, vocabulary in self.vocabularies.items():
            values = self._as_looked_up(node, feeds[node])
            if unknown := vocabulary.unknown(values, self.padding.get(node)):
                word, strange = unknown[0], set(unknown)
                rows = np.array([value in strange for value in values.ravel().tolist()]).reshape(values.shape)
                complaint = f"holds {word!r}, which is not in the vocabulary"
                yield Flaw("unknown", self._name(node), complaint, any_in_row(rows), vocabulary.hint(word))
        for (node, valid), inputs in self._id_checks.items():
            ids = Evaluation(self._network, NO_WEIGHTS, feeds, targets=[node]).output
            outside = present(ids) & ((ids <= valid.start - 1) | (ids >= valid.stop))
            if outside.any():
                place = np.unravel_index(outside.argmax(), outside.shape)
                names = [self._name(i) for i in inputs]
                subject = names[place[1]] if len(names) == ids.shape[1] else listed(names, str)
                complaint = f"gives the id {ids[place]:.0f}, but the model's ids run from 0 to {valid[-1]}"
                yield Flaw("out_of_range", subject, complaint, any_in_row(outside))

    def _hashed_floats(self, node: int, values: Array) -> Flaw | None:
        """Points out ids such as 10001.0, where no vocabulary can say how training spelled them."""
        words = set(values.ravel().tolist()) - {None, ""}
        if node not in self.categorical or not words or not all(map(_WHOLE_FLOAT.fullmatch, words)):
            return None
        rows = any_in_row(present(values) & (values != ""))
        return Flaw("hashed", self._name(node), f"holds {values[rows].flat[0]!r}", rows)

    def _add_padding(self, node: Node) -> None:
        skipped = node.op.value if isinstance(node.op, ops.Ignore) else getattr(node.op, "padding", None)
        if isinstance(node.op, ops.Lookup) and "" in node.op.words:
            skipped = ""
        if skipped is not None:
            self.padding.update(dict.fromkeys(self._inputs_moved_to(node.inputs[0]), skipped))

    def _add_words(self, op: ops.Lookup | ops.Hash, source: int) -> None:
        inputs = self._inputs_moved_to(source)
        self.categorical.update(inputs)
        if isinstance(op, ops.Lookup):
            self.vocabularies = dict.fromkeys(inputs, Vocabulary(op.words)) | self.vocabularies

    def _add_ids(self, source: int, valid: range) -> None:
        before = {i: self._network.nodes[i].op for i in self._network.upstream([source])}
        if all(_is_plain_arithmetic(op) for op in before.values()):
            inputs = [i for i, op in before.items() if isinstance(op, ops.Input)]
            if inputs:
                self._id_checks[source, valid] = inputs
        for i in self._inputs_moved_to(source):
            self.categorical.add(i)
            self.id_limits[i] = min(valid.stop, self.id_limits.get(i, valid.stop))

    def _inputs_moved_to(self, node: int) -> list[int]:
        """Returns the inputs whose values arrive unchanged, or none unless all of them do."""
        before = {i: self._network.nodes[i].op for i in self._network.upstream([node])}
        inputs = [i for i, op in before.items() if isinstance(op, ops.Input)]
        moved = all(
            op.rearranges or isinstance(op, ops.Input | ops.Cast | ops.Ignore) for op in before.values()
        )
        picked = any(isinstance(op, ops.Index) for op in before.values())
        return inputs if moved and not (picked and len(inputs) > 1) else []

    def _as_looked_up(self, node: int, values: Array) -> Array:
        """Returns values as the lookup gets them, since numbers may be cast to text first."""
        wants_text = isinstance(next(iter(self.vocabularies[node].words), None), str)
        return (
            ops.Cast("string").run([values], NO_WEIGHTS) if wants_text and values.dtype != object else values
        )

    def _name(self, node: int) -> str:
        return input_at(self._network, node).name


def _spelling(word: str) -> str:
    whole = _WHOLE_FLOAT.fullmatch(word)
    return plain(whole[1] if whole else word)


def _is_plain_arithmetic(op: ops.Op) -> bool:
    is_simple = op.elementwise or op.rearranges or isinstance(op, ops.Input | ops.Constant)
    return is_simple and not isinstance(op, ops.Categorize)
