"""Says in plain words what each weight and slot is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tb_featimp.importers.roles.names import last_word
from tb_featimp.network import ops
from tb_featimp.network.description import Description, Feature, Slot, SlotKind, Variable
from tb_featimp.network.graph import Network

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_NAMES_LISTED = 3  # More would not read as a sentence, so they are counted instead.
_NOUNS = {
    "alpha": "learnt slope",
    "beta": "learnt offset",
    "bias": "bias",
    "bias_weight": "bias",
    "bias_weights": "bias",
    "biases": "bias",
    "embeddings": "embedding table",
    "gamma": "learnt scale",
    "kernel": "kernel",
    "recurrent_kernel": "recurrent kernel",
    "weights": "weights",
}
_MEANINGS: dict[SlotKind, str] = {
    "mean_square": "running mean of squared gradients",
    "momentum": "running mean of gradients",
    "other": "state",
    "sum_square": "sum of squared gradients",
}
_MEAN_GRADIENT = "a running average of this weight's gradients, which smooths its updates"
_MEAN_SQUARE = "a running average of this weight's squared gradients, which sets the size of its updates"
# What a slot holds, by its meaning, for a reader who does not know the optimizer.
_CONTENTS = {
    "decaying maximum of the gradient's size": "the largest of this weight's recent gradients",
    "first moment": _MEAN_GRADIENT,
    "gradients awaiting the next update": "this weight's gradients, added up over several batches",
    "largest second moment so far": "the highest running average of this weight's squared gradients so far",
    "linear term": "an adjusted sum of this weight's gradients, from which its next value is worked out",
    "momentum": "a fading sum of this weight's past gradients, which keeps its updates going one way",
    "momentum of updates": "a fading sum of this weight's past updates",
    "moving average": "a running average of this weight's own values, which may be copied over it",
    "running mean of gradients": _MEAN_GRADIENT,
    "running mean of squared gradients": _MEAN_SQUARE,
    "running mean of squared updates": "a running average of this weight's squared updates",
    "second moment": _MEAN_SQUARE,
    "sum of squared gradients": "all of this weight's squared gradients so far, added up to slow its updates",
}
_FOR_TRAINING = "It is kept for training, is not used to predict, and is no measure of importance."


def explain(
    variables: Mapping[str, Variable],
    features: Sequence[Feature],
    network: Network | None,
    stack: Sequence[ops.Dense],
) -> dict[str, Variable]:
    """Gives a sentence to each variable that has none, and says of an optimizer's what it is for.

    `stack` is the chain of dense layers, where that is known without a network.
    """
    places = _places(network) if network else [(op, i, i == len(stack) - 1) for i, op in enumerate(stack)]
    phrases = _layer_phrases(places, variables) | _table_phrases(features)

    def phrase(key: str) -> str:
        stated = variables[key].explanation.removesuffix(".")
        return stated[:1].lower() + stated[1:] or phrases.get(key) or _by_name(variables[key])

    def sentence(key: str, variable: Variable) -> str:
        if variable.explanation:
            return variable.explanation
        slot = variable.slot
        text = f"{_slot_name(slot)} for {phrase(slot.weight)}: {_contents(slot)}" if slot else phrase(key)
        return f"{text[0].upper()}{text[1:]}."

    def sentences(key: str, variable: Variable) -> str:
        first = sentence(key, variable)
        return f"{first} {_FOR_TRAINING}" if variable.role == "optimizer" else first

    return {
        key: replace(variable, explanation=sentences(key, variable)) for key, variable in variables.items()
    }


def explain_renamed(description: Description) -> Description:
    """Explains the tables and their slots anew, where features have since been renamed."""
    tables = _table_phrases(description.features) if description.aliases else {}
    outdated = {
        key: replace(variable, explanation="")
        for key, variable in description.variables.items()
        if (variable.slot.weight if variable.slot else key) in tables
    }
    return replace(
        description, variables={**description.variables, **explain(outdated, description.features, None, ())}
    )


def variable_title(key: str, variables: Mapping[str, Variable]) -> str:
    """Returns what its author would call a variable, since some formats only number them."""
    variable = variables[key]
    name = variable.names[0] if variable.names and "/" in key else key  # PyTorch's keys are the author's own.
    if variable.slot and variable.slot.weight in variables:
        weight = variable_title(variable.slot.weight, variables)
        return name if weight in name else f"{weight} ({_slot_name(variable.slot)})"
    return name


def _places(network: Network) -> list[tuple[ops.Dense, int, bool]]:
    """Returns each dense layer, how many come before it, and whether it is a last one."""
    depths: list[int] = []
    for node in network.nodes:
        depths.append(max((depths[i] for i in node.inputs), default=0) + isinstance(node.op, ops.Dense))
    dense = {i: node.op for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Dense)}
    hidden = set(network.upstream(source for i in dense for source in network.nodes[i].inputs))
    # An unknown layer with weights may come first, and then counting would mislead.
    unknown = set(network.downstream(i for i, op in network.opaque.items() if op.variables))
    return [
        (op, depths[i] - 1, i not in hidden) for i, op in dense.items() if i not in unknown or i not in hidden
    ]


def _layer_phrases(
    places: Sequence[tuple[ops.Dense, int, bool]], variables: Mapping[str, Variable]
) -> dict[str, str]:
    titles = {op: _layer_title(depth, is_last) for op, depth, is_last in reversed(places)}
    counts, phrases = Counter(titles.values()), {}
    for op, title in titles.items():
        for key, noun in ((op.kernel, "kernel"), (op.bias, "bias")):
            if key and key in variables:
                which = f" ({variables[key].names[0]})" if counts[title] > 1 else ""
                phrases[key] = f"{title}'s {noun}{which}"
    return phrases


def _layer_title(depth: int, is_last: bool) -> str:
    if is_last:
        return "the output layer"
    return f"the {_ORDINALS[depth]} layer" if depth < len(_ORDINALS) else f"layer {depth + 1}"


def _table_phrases(features: Sequence[Feature]) -> dict[str, str]:
    owners: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for feature in features:
        for part in feature.parts:
            if part.table:
                noun = "embedding table" if part.kind == "embedding" else "linear weights"
                owners[part.table, noun][feature.name] = None
    return {table: f"the {noun} of {_listing(list(names))}" for (table, noun), names in owners.items()}


def _listing(names: list[str]) -> str:
    if len(names) > _NAMES_LISTED:
        return f"{len(names):,} features"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _by_name(variable: Variable) -> str:
    name = variable.names[0]
    scope, noun = name.rpartition("/")[0], _NOUNS.get(last_word(name))
    return f"the {noun} of {scope}" if noun and scope else f"the weight {name}"


def _slot_name(slot: Slot) -> str:
    return f"{slot.optimizer or 'an optimizer'}'s {slot.meaning or _MEANINGS[slot.kind]}"


def _contents(slot: Slot) -> str:
    meaning = (slot.meaning or _MEANINGS[slot.kind]).partition(",")[0]  # A remark on partitions may follow.
    return _CONTENTS.get(meaning, "values that the optimizer needs to update this weight")
