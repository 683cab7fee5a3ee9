"""Builds the nodes that take an entry's raw column to ids or numbers, and finds the variables it names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tb_featimp.errors import UsageError
from tb_featimp.importers.mapping.schema import KERAS_UNKNOWN_WORD, MappingEntry
from tb_featimp.importers.preprocessors.columns import Categories, Column
from tb_featimp.importers.preprocessors.dummies import DROPPED
from tb_featimp.importers.preprocessors.splice import codes_of
from tb_featimp.importers.saved import VALUE_SUFFIX
from tb_featimp.network import ops
from tb_featimp.network.builder import NetworkBuilder, row_size
from tb_featimp.network.description import Feature, Part, Variable
from tb_featimp.phrases import nearest


class Variables:
    """A variable may be given by its key, with or without TensorFlow's suffix, or by its name's end."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self.all = variables
        self.shapes = {key: variable.shape for key, variable in variables.items()}
        # What a mapping leaves out has the framework's default. Only PyTorch's kernels are [units, inputs].
        is_pytorch = any(variable.axis for variable in variables.values())
        self.usual_epsilon, self.usual_slope = (1e-5, 0.01) if is_pytorch else (1e-3, 0.2)
        self._named = defaultdict(set)
        for key, variable in variables.items():
            for name in variable.names:
                self._named[name].add(key)

    def find(self, given: str, what: str, rank: int | None = None) -> str:
        exact = [key for key in (given, given + VALUE_SUFFIX) if key in self.all]
        keys = exact or sorted(self._named.get(given, ())) or self._ending_in(given)
        if not keys:
            known = (short_key(key) for key, variable in self.all.items() if variable.role != "optimizer")
            raise UsageError(f"The checkpoint has no {what} {given!r}.{nearest(given, known)}")
        if len(keys) > 1:
            raise UsageError(
                f"Several variables are called {given!r}. Give the key, such as {short_key(keys[0])!r}."
            )
        variable = self.all[keys[0]]
        if variable.role == "optimizer" or rank not in (None, len(variable.shape)):
            kind = (
                "an optimizer's state" if variable.role == "optimizer" else f"of shape {list(variable.shape)}"
            )
            raise UsageError(f"{given!r} cannot be a {what}: it is {kind}.")
        return keys[0]

    def _ending_in(self, given: str) -> list[str]:
        return sorted(
            {key for name, keys in self._named.items() if name.endswith(f"/{given}") for key in keys}
        )


class Encoder:
    def __init__(self, variables: Variables) -> None:
        self.builder, self._variables = NetworkBuilder(variables.shapes), variables
        self._columns: dict[str, int] = {}

    def number(self, entry: MappingEntry, shape: ops.Shape) -> int:
        values = self._column(entry, "float", shape)
        if entry.mean is None or entry.variance is None:
            return values
        moments = (
            self.value(given, what)
            if isinstance(given, str)
            else self.builder.constant(np.array(numbers_in(entry, given, row_size(shape))))
            for what, given in (("mean", entry.mean), ("variance", entry.variance))
        )
        return self.builder.add(ops.Standardize(least_deviation=1e-7), values, *moments)

    def ids(self, entry: MappingEntry, categories: int, shape: ops.Shape) -> int:
        maker = id_maker(entry, categories)
        if maker is None or entry.takes_ids:
            return self._column(entry, "int", shape)
        return self.builder.add(
            maker, self._column(entry, "string" if entry.edges is None else "float", shape)
        )

    def dummies(self, entry: MappingEntry, width: int) -> int:
        """Returns the node that makes `width` dummies from the entry's column, scaled as it says."""
        count = width + (entry.drop_first is True)
        if entry.mean is None and count == width > 1:
            return self.builder.add(ops.OneHot(width, "any"), self.ids(entry, count, (1,)))
        ids = self.ids(entry, count, (1,))
        if count == 1 and entry.vocabulary and not entry.takes_ids:
            # One word leaves every other as the second category.
            words: dict[ops.Word, int] = {DROPPED: 0, entry.vocabulary[0]: 1}
            raw = self._column(entry, "string", (1,))
            ids, count = self.builder.add(ops.Lookup(words), raw), 2
        categories = Categories(tuple(range(count)))
        columns = [Column(0, None, categories, {code: 1.0}) for code in range(count - width, count)]
        if entry.mean is not None and entry.variance is not None:
            moments = (numbers_in(entry, given, width) for given in (entry.mean, entry.variance))
            columns = [column.standardised(*pair) for column, *pair in zip(columns, *moments, strict=True)]
        return self.builder.add(codes_of(columns), ids)

    def value(self, given: str, what: str) -> int:
        try:
            return self.builder.constant(float(given))
        except ValueError:
            return self.builder.add(ops.Parameter(self._variables.find(given, what)))

    def _column(self, entry: MappingEntry, dtype: ops.DType, shape: ops.Shape) -> int:
        if entry.name not in self._columns:
            self._columns[entry.name] = self.builder.column(ops.Input(entry.name, dtype), shape)
        node = self.builder.nodes[self._columns[entry.name]]
        if (node.dtype, node.shape) != (dtype, shape):
            raise entry.error("it is listed twice, for values of different types or widths.")
        return self._columns[entry.name]


def id_maker(entry: MappingEntry, categories: int, dtype: ops.DType = "string") -> ops.Categorize | None:
    if entry.categories not in (None, categories):
        listed = "edges make" if entry.edges is not None else "vocabulary makes"
        hint = " Count rows for unknown words in unknown_first or unknown_last." if entry.vocabulary else ""
        raise entry.error(f"its {listed} {entry.categories:,} rows, but the model has {categories:,}.{hint}")
    if entry.edges is not None:
        return ops.Bucketize(entry.edges)
    if entry.vocabulary is not None:
        return _lookup(entry, entry.vocabulary, dtype)
    return ops.Hash(categories) if entry.hashed and categories else None


def numbers_in(entry: MappingEntry, given: str | tuple[str, ...], count: int) -> list[float]:
    try:
        numbers = [float(text) for text in ([given] if isinstance(given, str) else given)]
    except ValueError:
        numbers = []
    if len(numbers) != count:
        raise entry.error(
            f"its mean and its variance each need {count:,} numbers, one for each of its columns."
        )
    return numbers


def labels_of(entry: MappingEntry, categories: int) -> Mapping[int, str]:
    maker = id_maker(entry, categories)
    return maker.labels() if maker else {}


def with_labels(features: Sequence[Feature], entries: Sequence[MappingEntry]) -> tuple[Feature, ...]:
    """Labels the rows of the parts that have as many as an entry of their feature's name describes."""
    labelled = {(entry.name, entry.categories): entry for entry in entries if entry.categories}

    def relabel(name: str, part: Part) -> Part:
        entry = labelled.get((name, part.categories or 0))
        return replace(part, labels=labels_of(entry, part.categories)) if entry and part.categories else part

    return tuple(replace(f, parts=tuple(relabel(f.name, part) for part in f.parts)) for f in features)


def short_key(key: str) -> str:
    return key.removesuffix(VALUE_SUFFIX)


def _lookup(entry: MappingEntry, vocabulary: tuple[str, ...], dtype: ops.DType) -> ops.Lookup:
    rows = list(enumerate(vocabulary, entry.unknown_first))
    stop = entry.unknown_first + len(vocabulary)
    unknown = range(entry.unknown_first) or range(stop, stop + entry.unknown_last)
    if marked := [row for row, word in rows if word == KERAS_UNKNOWN_WORD]:
        unknown = range(marked[0], marked[0] + len(marked))
    try:
        words = {
            word if dtype == "string" else int(word): row for row, word in rows if word != KERAS_UNKNOWN_WORD
        }
    except ValueError as error:
        raise entry.error("the model takes whole numbers here, so its vocabulary must hold them.") from error
    return ops.Lookup(words, unknown, "hash" if dtype == "string" else "modulo")
