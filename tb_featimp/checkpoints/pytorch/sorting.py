"""Sorts whatever was given to `torch.save` into the model, its optimizers and the rest, by content."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec.structs import replace as replace_fields

from tb_featimp.checkpoints.file_reader import check_tensor_count
from tb_featimp.checkpoints.pytorch.contents import Contents, Module, ParameterGroup, ParameterState
from tb_featimp.checkpoints.pytorch.models import SavedModel, as_model, printable, settings_in
from tb_featimp.checkpoints.pytorch.tensors import OPAQUE, SavedTensor, as_tensor
from tb_featimp.files.pickles import Instance, KeyPath, walk

_SECOND_SET = re.compile(r"(?<![a-z])(ema|swa|best|target|teacher|average|init)", re.IGNORECASE)
# Deeper tensors belong to a trainer's callbacks and histories, and would bury the model's own.
_EXTRA_DEPTH = 2
_MAX_EXTRA_TENSORS = 64
_MAX_MODELS = 64
_MAX_GROUPS = 1_000
_MAX_SLOTS = 16


@dataclass
class SortedContents:
    tensors: dict[str, SavedTensor]
    """The model's under their state-dict keys, and the others under their path, joined by slashes."""
    contents: Contents
    extras: dict[str, Any] = field(default_factory=dict)
    """The top-level entries that hold neither a model nor an optimizer."""
    steps: list[Any] = field(default_factory=list)
    """Each parameter's count of updates, as a number or a tensor."""


def sort_saved(root: Any, name: str) -> SortedContents:
    finder = _ContentFinder(name)
    finder.search(root)
    tensors, modules, copies = _joined_models(finder.models)
    model = list(tensors)
    firsts: dict[SavedTensor, str] = {}
    aliases = {k: firsts[t] for k, t in tensors.items() if t.dtype != OPAQUE and firsts.setdefault(t, k) != k}
    frozen = [key for key, tensor in tensors.items() if tensor.is_trained is False]
    others: dict[str, Literal["copy", "extra"]] = dict.fromkeys(copies, "copy")
    others |= dict.fromkeys((key for key in finder.loose if key not in tensors), "extra")
    result = SortedContents(
        tensors | (finder.loose | copies | tensors), Contents(model, True), _extras(root, finder)
    )
    optimizers = [_groups(path, fields, firsts, result) for path, fields in finder.optimizers.items()]
    check_tensor_count(name, len(result.tensors))
    result.contents = Contents(model, True, modules, optimizers, others, aliases, frozen)
    return result


class _ContentFinder:
    def __init__(self, name: str) -> None:
        self.models: dict[KeyPath, SavedModel] = {}
        self.optimizers: dict[KeyPath, dict[Any, Any]] = {}
        self.loose: dict[str, SavedTensor] = {}
        self.entered: set[int] = set()
        self._name = name
        self._parts: dict[int, SavedModel | dict[Any, Any] | None] = {}
        self._size = 0

    def search(self, root: Any) -> None:
        for path, value in walk(root, enter=self._is_neither):
            part = self._parts.get(id(value))
            if isinstance(part, SavedModel):
                self.models[path] = part
            elif part:
                self.optimizers[path] = part
            elif (
                (tensor := as_tensor(value))
                and len(path) <= _EXTRA_DEPTH
                and len(self.loose) < _MAX_EXTRA_TENSORS
            ):
                self.loose[f"extra/{_joined(path)}".rstrip("/")] = tensor
            if part:
                self._parts[id(value)] = None  # Each counts once, however often the file refers to it.
                self._size += len(part.tensors) + len(part.modules) if isinstance(part, SavedModel) else 1
                check_tensor_count(self._name, self._size)

    def _is_neither(self, value: Any) -> bool:
        """Notes what a container is, and says whether the search must go on inside it."""
        if id(value) in self._parts or as_tensor(value):
            return False
        fields = value.attributes if isinstance(value, Instance) else value
        is_optimizer = (
            isinstance(fields, dict)
            and isinstance(fields.get("state"), dict)
            and isinstance(fields.get("param_groups"), list)
        )
        self._parts[id(value)] = fields if is_optimizer else as_model(value, self._name)
        if self._parts[id(value)] is None:
            self.entered.add(id(value))
        return id(value) in self.entered


def _joined_models(
    models: dict[KeyPath, SavedModel],
) -> tuple[dict[str, SavedTensor], list[Module], dict[str, SavedTensor]]:
    """Returns the model's tensors and modules, and the tensors of its copies, such as a moving average.

    Several different state dicts, such as an encoder and a head, count as the parts of one model.
    """
    parts: dict[KeyPath, SavedModel] = {}
    copies: dict[str, SavedTensor] = {}
    second_sets = {path for path in models if _SECOND_SET.search(_joined(path))}
    ranked = sorted(models.items(), key=lambda item: (item[0] in second_sets, -len(item[1].tensors)))
    for path, model in ranked[:_MAX_MODELS]:
        if any(_repeats_part_of(model, other) for other in parts.values()) or (parts and path in second_sets):
            held = {(t.storage, t.offset) for other in parts.values() for t in other.tensors.values()}
            own = {key: t for key, t in model.tensors.items() if (t.storage, t.offset) not in held}
            copies |= {f"{_joined(path)}/{key}": tensor for key, tensor in own.items()}
        elif not parts or any(len(t.shape) > 1 for t in model.tensors.values()):  # A loss may hold vectors.
            parts[path] = model
    tensors: dict[str, SavedTensor] = {}
    modules: list[Module] = []
    for path in filter(parts.__contains__, models):
        prefix = _joined(path).replace("/", ".") + "." if len(parts) > 1 else ""
        tensors |= {prefix + key: tensor for key, tensor in parts[path].tensors.items()}
        modules += _moved(parts[path].modules, prefix)
    return tensors, modules, copies


def _repeats_part_of(model: SavedModel, other: SavedModel) -> bool:
    """Tells whether the other has all its weights. If so, the other learns the classes that it records."""
    first = next(iter(model.tensors))
    prefixes = [key.removesuffix(first) for key in other.tensors if f".{key}".endswith(f".{first}")]
    for prefix in prefixes[:_MAX_MODELS]:
        if all(
            prefix + key in other.tensors and other.tensors[prefix + key].shape == tensor.shape
            for key, tensor in model.tensors.items()
        ):
            known = {module.path: module for module in _moved(model.modules, prefix) if module.kind}
            other.modules = [known.get(module.path, module) for module in other.modules]
            return True
    return False


def _moved(modules: list[Module], prefix: str) -> list[Module]:
    return [replace_fields(module, path=(prefix + module.path).rstrip(".")) for module in modules]


def _groups(
    path: KeyPath, fields: dict[Any, Any], keys: dict[SavedTensor, str], result: SortedContents
) -> list[ParameterGroup]:
    """Returns an optimizer's groups, and adds its tensors and counts of updates to the result."""
    state = dict(fields["state"])
    groups = []
    for group in fields["param_groups"][:_MAX_GROUPS]:
        members = group.get("params") if isinstance(group, dict) else None
        if not isinstance(members, list) or len(members) > len(keys) + len(state):
            continue
        names, parameters = group.get("param_names"), []
        for i, member in enumerate(members):
            # A state dict numbers the parameters. A pickled optimizer holds them.
            tensor = as_tensor(member)
            kept = state.pop(member, None) if isinstance(member, int | str | Instance) else None
            kept = kept if isinstance(kept, dict) and len(kept) <= _MAX_SLOTS else {}
            stem = f"{_joined((*path, 'state'))}/{len(result.steps) if tensor else printable(member)}"
            slots = {printable(word): slot for word, value in kept.items() if (slot := as_tensor(value))}
            result.tensors |= {f"{stem}/{word}": slot for word, slot in slots.items()}
            result.steps.append(kept.get("step"))
            named = names[i] if isinstance(names, list) and i < len(names) else member
            name = keys.get(tensor) if tensor else printable(named) if isinstance(named, str) else None
            parameters.append(ParameterState({word: f"{stem}/{word}" for word in slots}, name))
        groups.append(ParameterGroup(settings_in(group), parameters))
    return groups


def _extras(root: Any, finder: _ContentFinder) -> dict[str, Any]:
    """Returns the entries beside the model and beside each dict that holds it, and those within it."""
    extras: dict[str, Any] = {}
    parts = {*finder.models, *finder.optimizers}
    holders = {path[:depth] for path in parts for depth in range(len(path))} or {()}
    for path, value in walk(root, enter=lambda value: id(value) in finder.entered):
        if len(path) > _EXTRA_DEPTH:
            break
        if path and path[:-1] in holders and path not in holders and path not in parts:
            extras.setdefault(printable(path[-1]), value)
    for model in finder.models.values():
        extras = model.extras | extras
    return extras


def _joined(path: KeyPath) -> str:
    return "/".join(map(printable, path))
