"""Puts dense layers in a chain by their shapes, order and names, and tells where they form none."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.importers.inferred.parts import Weighted, sort_parts
from tb_featimp.network import ops
from tb_featimp.network.description import Variable

# Layers of such names may fit a chain by their shapes, and still lie on a branch.
_BRANCH = re.compile(
    r"resid|resnet|res_?block|skip|shortcut|highway|attn|attention|transformer|qkv|expert"
    r"|(?<![a-z])(res|gates?|cross|query|key|[qkv]_proj|w_?[qkv])(?![a-z])"
)


def dense_stack(variables: Mapping[str, Variable]) -> list[ops.Dense]:
    """Returns the dense layers in order, if they form one chain whose start is certain; else nothing."""
    chain = chain_of(sort_parts(variables, Hints()).dense, is_ordered=False)
    return [dense_op(each, variables) for each in chain]


def dense_op(dense: Weighted, variables: Mapping[str, Variable]) -> ops.Dense:
    assert dense.layer.kernel
    return ops.Dense(dense.layer.kernel, dense.layer.bias, variables[dense.layer.kernel].axis)


def chain_of(dense: Sequence[Weighted], is_ordered: bool) -> list[Weighted]:
    starts = _starts(dense)
    if is_ordered and _fits(dense):
        chain = list(dense)
    elif len(starts) == 1:
        chain = _chained(starts[0], dense)
    else:
        # Shapes alone would let the chain start elsewhere too, so the layers must be numbered.
        stems = [re.sub(r"_?\d+", "", each.layer.kernel or "") for each in dense]
        is_numbered = len(set(stems)) == 1 or (len(set(stems[:-1])) <= 1 and len(dense) != 2)
        chain = list(dense) if is_numbered and not starts else []
    # A single unit is more likely the output of a branch, such as a linear one, than a hidden layer.
    is_whole = len(chain) == len(dense) and _fits(chain) and all(each.units > 1 for each in chain[:-1])
    return chain if is_whole else []


def first_layer(dense: Sequence[Weighted]) -> Weighted | None:
    """Returns the one layer that no other can feed, alone or side by side with another."""
    starts = _starts(dense)
    if len(starts) != 1 or (starts[0].units == 1 and len(dense) > 1):
        return None
    units = Counter(each.units for each in dense if each is not starts[0])
    return None if any(starts[0].inputs - width in units for width in units) else starts[0]


def sign_of_branches(chain: Sequence[Weighted]) -> str | None:
    """Returns what suggests that layers which fit a chain are joined in some other way."""
    if len(chain) < 3:
        return None
    if named := next((each.name for each in chain if _BRANCH.search(each.name.lower())), None):
        return f"the name {named} suggests a branch"
    blocks: dict[str, list[Weighted]] = defaultdict(list)
    for each in chain[1:-1]:
        path = re.split(r"[./]", each.name)
        for depth in range(1, len(path)):
            blocks[".".join(path[:depth])].append(each)
    for name, members in blocks.items():
        is_inner = not any(re.sub("/", ".", end.name).startswith(f"{name}.") for end in (chain[0], chain[-1]))
        is_list = not re.search(r"\d$", name) and all(
            each.name[len(name) + 1 :][:1].isdigit() for each in members
        )
        if is_inner and not is_list and len(members) > 1 and members[0].inputs == members[-1].units:
            return f"{name} keeps its input's width, as a residual block does"
    return None


def is_order_certain(chain: Sequence[Weighted], is_ordered: bool) -> bool:
    """Returns whether the layers can come in one order only.

    Square layers of one width could come in any order, unless they are numbered.
    """
    squares = [each for each in chain if each.inputs == each.units]
    stems = {(each.units, re.sub(r"_?\d+", "", each.name)) for each in squares}
    return is_ordered or len(stems) == len({each.units for each in squares})


def _starts(dense: Sequence[Weighted]) -> list[Weighted]:
    units = {each.units for each in dense}
    return [each for each in dense if each.inputs not in units]


def _fits(chain: Sequence[Weighted]) -> bool:
    return all(a.units == b.inputs for a, b in pairwise(chain))


def _chained(start: Weighted, dense: Sequence[Weighted]) -> list[Weighted]:
    waiting = defaultdict(list)
    # A square kernel leaves the width as it is, so it must come before one that changes it.
    for each in sorted(dense, key=lambda each: each.inputs != each.units):
        waiting[each.inputs].append(each)
    chain = [start]
    while following := waiting[chain[-1].units]:
        chain.append(following.pop(0))
    return chain
