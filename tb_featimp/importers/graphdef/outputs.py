"""Finds the model's raw outputs among the operations of a training or serving graph.

Each way of looking yields the places where predictions leave the model. Places that are computed from one
tensor alone, as a probability, a class and a loss term are from the logits, make one output.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from tb_featimp.importers.graphdef.flow import Flow
from tb_featimp.importers.graphdef.graph import Operation, Tensor, in_position
from tb_featimp.importers.graphdef.losses import CROSS_ENTROPIES, name_loss, rescales_labels
from tb_featimp.importers.graphdef.protos import constant_of
from tb_featimp.network.graph import Link

_LINKS: dict[str, Link] = {"Sigmoid": "sigmoid", "Softmax": "softmax", "LogSoftmax": "softmax"}
_SLICES = {"Slice", "Split", "SplitV", "StridedSlice", "Unpack"}
_DECISIONS = {"ArgMax", "ArgMin", "AsString", "Greater", "GreaterEqual", "Less", "Round", "Sign", "TopKV2"}
_COPIES = {"Identity", "Reshape", "Squeeze", "ExpandDims", "Cast"}


@dataclass(frozen=True)
class Exit:
    """A place where a prediction leaves the model."""

    tensor: Tensor
    name: str | None = None
    loss: str | None = None
    rescales_labels: bool = False


@dataclass(frozen=True)
class GraphOutput:
    name: str
    tensor: Tensor
    link: Link | None
    loss: str | None


def find_heads(flow: Flow, served: Sequence[Exit]) -> tuple[list[GraphOutput], list[str]]:
    """Returns the outputs, and notes on how they were chosen. `served` is what the signatures give."""
    finder, notes = _OutputFinder(flow), []
    heads = finder.heads(served)
    if not heads:
        terms = _loss_terms(flow)
        heads = finder.heads(terms)
        if any(term.rescales_labels for term in terms):
            notes.append(
                "Training rescales the label, so the output is on that scale. To measure the loss, give "
                "labels that are rescaled in the same way."
            )
    if not heads and (heads := finder.last(finder.heads(_dead_ends(flow)))):
        names = ", ".join(repr(head.tensor.op.name) for head in heads[:3])
        notes.append(f"The graph records no loss that is known here, so its output is taken to be {names}.")
    models = _separate_models(flow, _without_copies(flow, heads))
    if len(models) > 1:
        notes.append(f"The graph holds {len(models)} unconnected models. The one built last is shown.")
    return _with_short_names(models[-1] if models else []), notes


def _with_short_names(heads: list[GraphOutput]) -> list[GraphOutput]:
    """Calls each output by the first scope in which its name differs from the others."""
    paths = [head.name.split("/") for head in heads]
    shared = len(list(takewhile(lambda scopes: len(set(scopes)) == 1, zip(*paths, strict=False))))
    return [replace(h, name=path[min(shared, len(path) - 1)]) for h, path in zip(heads, paths, strict=True)]


def _loss_terms(flow: Flow) -> list[Exit]:
    """Returns the predictions where they first meet the labels."""
    terms: list[tuple[Operation, Exit]] = []
    later: set[Operation] = set()
    for op in in_position(flow.model - flow.feeds_layer):
        predictions = [tensor for tensor in op.inputs if tensor.op in flow.model]
        is_raw = (tensor.op in flow.data and tensor.op not in flow.weighted for tensor in op.inputs)
        has_labels = op.type in CROSS_ENTROPIES or any(is_raw)
        if op not in later and predictions and has_labels:
            is_loss, loss = name_loss(flow, op, predictions[0])
            if is_loss:
                terms.append((op, Exit(predictions[0], op.name, loss, rescales_labels(flow, op))))
                later |= flow.after([op])
    trained = [term for op, term in terms if op.name in flow.differentiated]
    return trained or [term for _, term in terms]


def _dead_ends(flow: Flow) -> list[Exit]:
    """Returns the values after the last layers that nothing reads, or that are averaged over the batch."""
    tail = flow.after(flow.layers - flow.feeds_layer) if flow.layers else flow.model
    totals = {op for op in tail if op.type.endswith("Summary") or _sums_batch(op)}
    live = tail - flow.after(totals)
    ends = [op for op in in_position(live) if not any(user in live for user in flow.users(op))]
    return [Exit(Tensor(op)) for op in ends]


def _sums_batch(op: Operation) -> bool:
    if op.type in ("Mean", "Sum") and len(op.inputs) == 2:
        axes = constant_of(op.input(1).origin.op)
        return axes is None or axes.size > 32 or 0 in axes
    return op.type == "L2Loss"


class _OutputFinder:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._sole: dict[Operation, Tensor] = {}
        """For an operation that brings in no other data or weights: the latest tensor that it rests on."""
        self._root: dict[Tensor, Tensor] = {}
        for op in in_position(flow.model - flow.feeds_layer):
            inputs = [t for t in op.inputs if t.op in flow.data or t.op in flow.weighted]
            own = op.type in _SLICES or any(tensor.op not in flow.model for tensor in inputs)
            if not own and len({self.root(tensor) for tensor in inputs}) == 1:
                self._sole[op] = self._common(inputs)
                self._root[Tensor(op)] = self.root(inputs[0])

    def root(self, tensor: Tensor) -> Tensor:
        return self._root.get(Tensor(tensor.op), tensor)

    def heads(self, exits: Iterable[Exit]) -> list[GraphOutput]:
        groups: dict[Tensor, list[Exit]] = defaultdict(list)
        for each in exits:
            if each.tensor.op in self.flow.model:
                groups[self.root(each.tensor)].append(each)
        slices = [root for root in groups if root.op.type in _SLICES]
        repeats = {root for root in slices if any(self.root(t) in groups for t in root.op.inputs)}
        return [self._head(group) for root, group in groups.items() if root not in repeats]

    def last(self, heads: list[GraphOutput]) -> list[GraphOutput]:
        earlier = self.flow.before(
            op for head in heads for op in self.flow.sources(self.root(head.tensor).op)
        )
        return [head for head in heads if self.root(head.tensor).op not in earlier]

    def _head(self, exits: list[Exit]) -> GraphOutput:
        loss = next((each.loss for each in exits if each.loss), None)
        chain = self._chain(self._common([each.tensor for each in exits]))[::-1]
        chain = chain[: next((i for i, t in enumerate(chain) if i and _decides(t.op)), len(chain))]
        links = [i for i, tensor in enumerate(chain) if i and tensor.op.type in _LINKS]
        after = {tensor.op.type for tensor in chain[links[-1] + 1 :]} if links else set()
        is_probability = links and ("entropy" in (loss or "") or "Log" in after or after <= _COPIES)
        link = _LINKS[chain[links[-1]].op.type] if is_probability else None
        chain = chain[: links[-1]] if is_probability else chain
        while len(chain) > 1 and chain[-1].op.type in _COPIES:
            chain.pop()
        link = link or self._link(chain[-1], loss)
        if loss == "crossentropy":
            loss = {"sigmoid": "binary_crossentropy", "softmax": "categorical_crossentropy"}.get(link or "")
        is_named = exits[0].name and (not exits[0].loss or chain[0].op.type in _SLICES)
        return GraphOutput((exits[0].name or "") if is_named else chain[0].op.name, chain[-1], link, loss)

    def _link(self, logits: Tensor, loss: str | None) -> Link | None:
        if loss and loss != "crossentropy":
            return "sigmoid" if loss.startswith("binary") else "softmax" if "entropy" in loss else None
        users = self.flow.graph.users(logits)
        users += [later for op in users if op.type in _COPIES for later in self.flow.users(op)]
        found = ["sigmoid" if _adds_zero_logit(op) else _LINKS.get(op.type) for op in users]
        return "sigmoid" if "sigmoid" in found else "softmax" if "softmax" in found else None

    def _chain(self, tensor: Tensor) -> list[Tensor]:
        """Returns the tensor, and each earlier one that it can be computed from, back to its root."""
        chain = [tensor]
        while chain[-1].op in self._sole:
            chain.append(self._sole[chain[-1].op])
        return chain

    def _common(self, tensors: Sequence[Tensor]) -> Tensor:
        latest = set(tensors)
        while len(latest) > 1:
            last = max(latest, key=lambda tensor: (tensor.op.position, tensor.port))
            latest.remove(last)
            latest.add(self._sole[last.op])
        return latest.pop()


def _decides(op: Operation) -> bool:
    return op.type in _DECISIONS or _adds_zero_logit(op)


def _adds_zero_logit(op: Operation) -> bool:
    """Returns whether an operation joins zeros to a tensor.

    Estimators turn one logit into two classes' by putting a zero before it.
    """
    return op.type.startswith("Concat") and any(tensor.op.type == "ZerosLike" for tensor in op.inputs)


def _without_copies(flow: Flow, heads: list[GraphOutput]) -> list[GraphOutput]:
    """Drops a second tower on the same variables, as for validation or another device."""
    kept: dict[frozenset[Operation], set[Operation]] = {}
    originals = []
    for head in heads:
        before = flow.before([head.tensor.op])
        variables = frozenset(op for op in before & flow.weighted if not op.inputs)
        if kept.setdefault(variables, before & flow.layers) == before & flow.layers:
            originals.append(head)
    return originals


def _separate_models(flow: Flow, heads: list[GraphOutput]) -> list[list[GraphOutput]]:
    models: list[tuple[set[Operation], list[GraphOutput]]] = []
    for head in heads:
        parts = flow.before([head.tensor.op]) & (flow.data | flow.weighted)
        joined = [model for model in models if model[0] & parts]
        models = [model for model in models if not model[0] & parts]
        models.append((parts.union(*(m[0] for m in joined)), [h for m in joined for h in m[1]] + [head]))
    return [group for _, group in models]
