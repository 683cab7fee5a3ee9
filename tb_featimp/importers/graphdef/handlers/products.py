"""Matrix products and einsums. One with a variable becomes a layer, whose rows features can own."""

import math
import re
from string import ascii_letters

from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.graph import Operation, Tensor
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.values import GraphValue, Known, Traced
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.network import ops

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_OUTER_AXES = "abcdefgh"


def matmul(t: Interpreter, op: Operation, a: GraphValue, b: GraphValue) -> Result:
    left = t.traced(a)
    flip_a, flip_b = (op.attr(f"transpose_{x}") or op.attr(f"adj_{y}") for x, y in ("ax", "by"))
    if not flip_a and not (isinstance(b, Traced) and b.lead) and len(t.shape(b)) == 2:
        if kernel := weights_key(t, op.input(1), b):
            return Traced(t.emit(ops.Dense(kernel, axis=int(bool(flip_b))), left.node), left.lead)
        if isinstance(b, Traced) and (node := _by_rearranged_kernel(t, left, b, bool(flip_b))) is not None:
            return Traced(node, left.lead)
    right = t.traced(b)
    ranks = [len(t.shape(operand)) for operand in (left, right)]
    if min(ranks) < 2 or max(ranks) - 2 > len(_OUTER_AXES):
        raise MalformedError("a factor of a matrix product is not a matrix")
    outer = _OUTER_AXES[: max(ranks) - 2]
    first, second = outer[len(outer) + 2 - ranks[0] :], outer[len(outer) + 2 - ranks[1] :]
    terms = [f"{first}{'ki' if flip_a else 'ik'}", f"{second}{'jk' if flip_b else 'kj'}"]
    return _contracted(t, terms, f"{outer}ij", [left, right])


def einsum(t: Interpreter, op: Operation, *values: GraphValue) -> Result:
    operands = [t.traced(value) for value in values]
    equation = op.required("equation").replace(" ", "")
    given, _, result = equation.partition("->")
    terms = given.split(",")
    if len(terms) != len(operands) or not all(map(_TERM.fullmatch, [*terms, result])):
        raise MalformedError(f"the equation {equation!r} does not fit its operands")
    if "." in equation:
        spare = "".join(letter for letter in ascii_letters if letter not in equation)
        counts = [
            len(t.shape(each)) + 3 - len(term) if "." in term else 0
            for term, each in zip(terms, operands, strict=True)
        ]
        terms = [term.replace("...", spare[:count][::-1]) for term, count in zip(terms, counts, strict=True)]
        result = result.replace("...", spare[: max(counts)][::-1])
    return _contracted(t, terms, result, operands)


def weights_key(t: Interpreter, tensor: Tensor, value: GraphValue) -> str | None:
    """Returns the key under which the network finds a table or kernel."""
    if isinstance(value, Weight):
        return None if value.extent else value.key
    if isinstance(value, Known) and value.value.dtype.kind == "f":
        name = tensor.origin.op.name
        return t.builder.constant_weights(f"{name} (constant)" if name in t.shapes else name, value.value)
    parameter = t.fuser.op_of(value.node, ops.Parameter) if isinstance(value, Traced) else None
    return parameter.key if parameter else None


def _kernel_behind(t: Interpreter, node: int, letters: str) -> tuple[str, str] | None:
    """Returns the variable that a node is or transposes, and the node's letters in the variable's order."""
    transpose = t.fuser.op_of(node, ops.Transpose)
    parameter = t.fuser.op_of(t.builder.nodes[node].inputs[0] if transpose else node, ops.Parameter)
    if not parameter or not len(t.shapes[parameter.key]) == len(letters) == len(set(letters)):
        return None
    order = transpose.order if transpose else range(len(letters))
    return parameter.key, "".join(letter for _, letter in sorted(zip(order, letters, strict=True)))


def _by_rearranged_kernel(t: Interpreter, left: Traced, matrix: Traced, is_flipped: bool) -> int | None:
    """Multiplies by a variable that was transposed or flattened into a matrix, as `tensordot` does."""
    source, shape = t.fuser.bare(matrix.node), t.node(left).shape
    sizes = t.builder.nodes[source].sizes()
    letters = ascii_letters[: len(sizes)]
    kernel = _kernel_behind(t, source, letters)
    cuts = [i for i in range(1, len(sizes)) if math.prod(sizes[:i]) == t.shape(matrix)[0]]
    if kernel is None or not cuts:
        return None
    key, own = kernel
    inner, units = (letters[: cuts[0]], letters[cuts[0] :])[:: -1 if is_flipped else 1]
    if len(inner) == 1 and units == own.replace(inner, ""):
        return t.emit(ops.Dense(key, axis=own.index(inner)), left.node)
    if not shape or len(shape) > len(_OUTER_AXES):
        return None
    outer, kept = _OUTER_AXES[: len(shape) - 1].upper(), [size or -1 for size in shape[:-1]]
    split = t.emit(ops.Reshape((*kept, *(sizes[letters.index(letter)] for letter in inner))), left.node)
    product = t.builder.contract(f"{outer}{inner},{own}->{outer}{units}", split, key)
    return t.emit(ops.Reshape((*kept, math.prod(sizes[letters.index(letter)] for letter in units))), product)


def _contracted(t: Interpreter, terms: list[str], result: str, operands: list[Traced]) -> Traced:
    """Emits an einsum within each row.

    One letter must be the batch of every operand that has one, and of the result.
    """
    leads = {operand.lead for operand in operands} - {0}
    if len(leads) > 1:
        raise UnsupportedError
    batch, lead = result[:1] if leads else "?", max(leads, default=0)
    for term, operand in zip(terms, operands, strict=True):
        if term.count(batch) != min(operand.lead, 1) or (operand.lead and term[:1] != batch):
            raise CrossesRowsError
    if lead != 2:
        terms, result = [term.replace(batch, "") for term in terms], result.replace(batch, "")
    for data, other in ((0, 1), (1, 0)) if len(operands) == 2 else ():
        kernel, row = _kernel_behind(t, operands[other].node, terms[other]), operands[data]
        if (
            kernel
            and row.lead
            and t.node(row).shape is not None
            and len(set(terms[data])) == len(terms[data])
        ):
            return Traced(
                t.builder.contract(f"{terms[data]},{kernel[1]}->{result}", row.node, kernel[0]), lead
            )
    return Traced(
        t.emit(ops.Contract(f"{','.join(terms)}->{result}"), *(each.node for each in operands)), lead
    )


HANDLERS = (
    (["MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"], matmul),
    (["Einsum"], einsum),
)
