"""Recognises, as nodes are added, the layers and lookups that a graph spells out in small operations."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from tb_featimp.importers.trace import MISSING_VOCABULARY
from tb_featimp.network import ops
from tb_featimp.network.builder import NetworkBuilder, PlaceholderWeights

_Op = TypeVar("_Op", bound=ops.Op)
_ADD, _MULTIPLY, _SUBTRACT = ops.Combine("add"), ops.Combine("multiply"), ops.Combine("subtract")
_KEEP_ABSENCE = ops.Reshape | ops.Ignore | ops.Lookup | ops.Hash | ops.ModPartition | ops.Restrict
# Larger constants are tables or data, and no part of an idiom.
_SMALL_CONSTANT_VALUES = 1 << 16


class Fuser:
    def __init__(self, builder: NetworkBuilder) -> None:
        self.builder, self.nodes = builder, builder.nodes
        self._rules: dict[type, tuple[Callable[..., int | None], ...]] = {
            ops.Combine: (self._neutral, self._bias, self._tokenizer, self._normalization, self._max_norm),
            ops.Hash: (self._hashed_digits,),
            ops.Reduce: (self._pooling,),
            ops.Reshape: (self._reshape,),
            ops.Restrict: (self._restrict,),
            ops.Select: (self._unknown_words, self._masked_word, self._wrapped_ids),
            ops.Transpose: (self._transpose,),
        }

    def add(self, op: ops.Op, *inputs: int) -> int:
        for rule in (self._constants, *self._rules.get(type(op), ())):
            if (node := rule(op, *inputs)) is not None:
                return node
        return self.builder.add(op, *inputs)

    def bare(self, node: int) -> int:
        """Returns the node whose values these are, in whatever shape."""
        return self.nodes[node].inputs[0] if isinstance(self.nodes[node].op, ops.Reshape) else node

    def op_of(self, node: int, kind: type[_Op]) -> _Op | None:
        op = self.nodes[node].op
        return op if isinstance(op, kind) else None

    def scalar(self, node: int) -> Any:
        """Returns the one value that a constant holds throughout, or None."""
        op = self.op_of(node, ops.Constant)
        if op is None or not 0 < op.value.size <= _SMALL_CONSTANT_VALUES:
            return None
        return op.value.ravel()[:1].tolist()[0] if (op.value == op.value.flat[0]).all() else None

    def is_constant(self, node: int) -> bool:
        while len(self.nodes[node].inputs) == 1:
            (node,) = self.nodes[node].inputs
        return isinstance(self.nodes[node].op, ops.Constant)

    def pairs(self, node: int, op: ops.Op) -> Iterator[tuple[int, int]]:
        """Returns the two operands in either order, if the node is this operation."""
        if self.nodes[node].op == op and len(self.nodes[node].inputs) == 2:
            a, b = self.nodes[node].inputs
            yield from ((a, b), (b, a))

    def _constants(self, op: ops.Op, *inputs: int) -> int | None:
        values = [constant.value[None] for i in inputs if (constant := self.op_of(i, ops.Constant))]
        if not (op.elementwise or op.rearranges) or not inputs or len(values) < len(inputs):
            return None
        if any(None in (self.nodes[i].shape or ()) for i in inputs):
            return None
        if np.prod([value.size for value in values], dtype=float) > _SMALL_CONSTANT_VALUES:
            return None
        node = self.builder.add(op, *inputs)  # This checks that they fit.
        if isinstance(op, ops.Cast | ops.Bucketize | ops.ModPartition) and values[0].dtype == object:
            return node  # Text need not spell a number.
        return self.builder.constant(op.run(values, PlaceholderWeights({}))[0])

    def _neutral(self, op: ops.Combine, *inputs: int) -> int | None:
        neutral = {"add": 0, "and": 1, "multiply": 1}.get(op.operator)
        for x, constant in (inputs, inputs[::-1]) if neutral is not None and len(inputs) == 2 else ():
            fits = self.nodes[constant].shape in ((), self.nodes[x].shape)
            if fits and self.scalar(constant) == neutral:
                return x
        return None

    def _reshape(self, op: ops.Reshape, x: int) -> int | None:
        bare = self.bare(x)
        if tuple(None if size < 0 else size for size in op.shape) == self.nodes[bare].shape:
            return bare
        return None if bare == x else self.builder.add(op, bare)

    def _transpose(self, op: ops.Transpose, x: int) -> int | None:
        return x if op.order == tuple(range(len(op.order))) else None

    def _bias(self, op: ops.Combine, *inputs: int) -> int | None:
        for x, b in (inputs, inputs[::-1]) if op == _ADD and len(inputs) == 2 else ():
            dense, bias = self.op_of(x, ops.Dense), self.op_of(b, ops.Parameter)
            if dense and bias and not dense.bias and self.nodes[b].shape == (self.nodes[x].shape or ())[-1:]:
                return self.builder.add(replace(dense, bias=bias.key), *self.nodes[x].inputs)
        return None

    def _tokenizer(self, op: ops.Combine, *inputs: int) -> int | None:
        """Matches x[..., None] * kernel, which gives each value a row of the kernel as its own vector."""
        for x, w in (inputs, inputs[::-1]) if op == _MULTIPLY and len(inputs) == 2 else ():
            kernel, shape = self.op_of(self.bare(w), ops.Parameter), self.nodes[w].shape or ()
            if not kernel or len(shape) != 2 or shape[1] == 1 or self.nodes[x].shape != (shape[0], 1):
                continue
            equation = {shape: "t,td->td", (1, *shape): "t,ztd->td"}.get(self.nodes[self.bare(w)].shape or ())
            if equation and self.nodes[x].dtype == "float" and not self.op_of(self.bare(x), ops.Parameter):
                return self.builder.contract(
                    equation, self.add(ops.Reshape((shape[0] or -1,)), x), kernel.key
                )
        return None

    def _normalization(self, op: ops.Combine, *inputs: int) -> int | None:
        """Matches x * scale + (offset - mean * scale), where scale is rsqrt(variance + epsilon) * gain."""
        for product, shift in (inputs, inputs[::-1]) if op == _ADD and len(inputs) == 2 else ():
            for x, scale in self.pairs(product, _MULTIPLY):
                for root, *gain in [(scale,), *self.pairs(scale, _MULTIPLY)]:
                    for mean, *offset in self._shifts(shift, scale):
                        if (result := self._standardized(x, mean, root)) is not None:
                            result = self.add(_MULTIPLY, result, *gain) if gain else result
                            return self.add(_ADD, result, *offset) if offset else result
        return None

    def _shifts(self, shift: int, scale: int) -> Iterator[tuple[int, ...]]:
        """Returns the mean and any offset."""
        if self.nodes[shift].op == _SUBTRACT:
            offset, product = self.nodes[shift].inputs
            yield from ((mean, offset) for mean, other in self.pairs(product, _MULTIPLY) if other == scale)
        for negated, other in self.pairs(shift, _MULTIPLY):
            if other == scale and self.nodes[negated].op == ops.Apply("negative"):
                yield self.nodes[negated].inputs

    def _standardized(self, x: int, mean: int, root: int) -> int | None:
        if self.nodes[root].op != ops.Apply("rsqrt"):
            return None
        for variance, small in self.pairs(self.nodes[root].inputs[0], _ADD):
            epsilon, average = self.scalar(small), self.op_of(mean, ops.Reduce)
            if epsilon is None:
                continue
            if all(self.op_of(self.bare(moment), ops.Parameter) for moment in (mean, variance)):
                return self.builder.add(ops.Standardize(epsilon), x, mean, variance)
            if average and average.method == "mean" and self.nodes[variance].op == average:
                deviations = self.nodes[variance].inputs[0]
                if (x, mean) in self.pairs(deviations, ops.Combine("squared_difference")):
                    return self.builder.add(ops.Rescale("layer_norm", average.axes, epsilon), x)
        return None

    def _max_norm(self, op: ops.Combine, *inputs: int) -> int | None:
        """Matches vector * limit / maximum(norm, limit), on the rows of a table."""
        if op.operator != "divide":
            return None
        for norm, bound in self.pairs(inputs[1], ops.Combine("maximum")):
            limit, scaled = self.scalar(bound), self.pairs(inputs[0], _MULTIPLY)
            vectors = inputs[0] if limit == 1 else next((v for v, c in scaled if self.scalar(c) == limit), 0)
            embed = self.op_of(vectors, ops.Embed)
            if limit and embed and not embed.combiner and self._is_norm(norm, vectors):
                return self.builder.add(replace(embed, max_norm=limit), *self.nodes[vectors].inputs)
        return None

    def _is_norm(self, node: int, vectors: int) -> bool:
        # Newer releases guard the root against zero, choosing between it and the sum under it.
        for op in (ops.Apply("sqrt"), ops.Reduce("sum", (len(self.nodes[vectors].shape or ()) - 1,), True)):
            node = self.nodes[node].inputs[1] if self.op_of(node, ops.Select) else node
            if self.nodes[node].op != op:
                return False
            node = self.nodes[node].inputs[0]
        return (vectors, vectors) in self.pairs(node, _MULTIPLY)

    def _pooling(self, op: ops.Reduce, x: int) -> int | None:
        """Matches a sum or mean over all of a row's ids."""
        encoder, shape = self.nodes[x].op, self.nodes[x].shape
        if not shape or op.keep or not isinstance(encoder, ops.Embed | ops.OneHot):
            return None
        ids = self.nodes[x].inputs[0]
        if op.axes != tuple(range(len(self.nodes[ids].shape or ()))) or len(shape) <= len(op.axes):
            return None
        if isinstance(encoder, ops.OneHot) and not encoder.combine and op.method in ("sum", "max"):
            return self.builder.add(replace(encoder, combine="count" if op.method == "sum" else "any"), ids)
        if isinstance(encoder, ops.Embed) and not encoder.combiner and op.method in ("sum", "mean"):
            return self.builder.add(replace(encoder, combiner="sum" if op.method == "sum" else "mean"), ids)
        return None

    def _restrict(self, op: ops.Restrict, x: int, model: int) -> int | None:
        source = x
        while source != model and isinstance(self.nodes[source].op, _KEEP_ABSENCE):
            source = self.nodes[source].inputs[0]
        if self.bare(model) == self.bare(source):
            return x
        filled = self.op_of(self.bare(x), ops.Fill) and self.nodes[self.bare(x)].inputs[0] == model
        if not filled:
            return None
        return self.add(ops.Reshape(tuple(size or -1 for size in self.nodes[x].shape or ())), model)

    def _hashed_digits(self, op: ops.Hash, x: int) -> int | None:
        if self.nodes[x].op == ops.Cast("string"):
            return self.builder.add(op, *self.nodes[x].inputs)
        return None

    def _tested(self, condition: int, chosen: int, other: int) -> Iterator[tuple[int, Any, int, int]]:
        """Yields what is compared, with which constant, and the results where they are equal and are not."""
        for operator, results in (("equal", (chosen, other)), ("not_equal", (other, chosen))):
            for x, constant in self.pairs(condition, ops.Combine(operator)):
                if (value := self.scalar(constant)) is not None:
                    yield x, value, *results

    def _offset(self, node: int) -> tuple[int, int]:
        sums = ((x, self.scalar(constant)) for x, constant in self.pairs(node, _ADD))
        return next(((x, offset) for x, offset in sums if offset is not None), (node, 0))

    def _unknown_words(self, op: ops.Select, *inputs: int) -> int | None:
        """Fuses a lookup with the handling of its unknown words.

        Where a vocabulary gives its default, a hash or a remainder picks among extra rows.
        """
        for found, value, fallback, known in self._tested(*inputs):
            lookup, missing = self.op_of(found, ops.Lookup), self.op_of(found, ops.Opaque)
            if missing and missing.name == MISSING_VOCABULARY and known == found:
                return self.builder.append(replace(self.nodes[found], op=replace(missing, categories=None)))
            if not lookup or known != found or value != lookup.default or lookup.unknown:
                continue
            (words,), (buckets, start) = self.nodes[found].inputs, self._offset(fallback)
            spread, given = self.nodes[buckets].op, self.nodes[buckets].inputs
            if isinstance(spread, ops.Hash) and given == (words,):
                return self.builder.add(replace(lookup, unknown=range(start, start + spread.buckets)), words)
            if spread == ops.Combine("modulo") and given[0] == words and (count := self.scalar(given[1])):
                unknown = range(start, start + count)
                return self.builder.add(replace(lookup, unknown=unknown, spread="modulo"), words)
        return None

    def _masked_word(self, op: ops.Select, *inputs: int) -> int | None:
        """Fuses a vocabulary or a hash with the one word that has an id of its own."""
        for words, word, special, usual in self._tested(*inputs):
            row, (ids, start) = self.scalar(special), self._offset(usual)
            maker = self.nodes[ids].op
            if not isinstance(row, int) or self.nodes[ids].inputs != (words,):
                continue
            if isinstance(maker, ops.Lookup) and start == 0:
                row = row if row < 1 << 31 else ops.ABSENT  # Keras drops a word by an id out of range.
                return self.builder.add(replace(maker, words={**maker.words, word: row}), words)
            if isinstance(maker, ops.Hash) and (row, start) == (0, 1):
                return self.builder.add(ops.Hash(maker.buckets + 1, word), words)
        return None

    def _wrapped_ids(self, op: ops.Select, condition: int, wrapped: int, ids: int) -> int | None:
        """Returns the ids as they are where Keras 3 only wraps negative ones, of which these have none."""
        maker = self.op_of(self.bare(ids), ops.Categorize)  # type: ignore[type-abstract]
        if maker is None or (isinstance(maker, ops.Lookup) and maker.default < 0 and not maker.unknown):
            return None
        tests = self.pairs(condition, ops.Combine("less"))
        return ids if any(x == ids and self.scalar(zero) == 0 for x, zero in islice(tests, 1)) else None
