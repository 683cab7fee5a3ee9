"""Reads a saved model, be it a state dict or a whole module, as tensors under their state-dict keys."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tb_featimp import limits
from tb_featimp.checkpoints.pytorch.contents import Module, Setting
from tb_featimp.checkpoints.pytorch.tensors import SavedTensor, as_tensor
from tb_featimp.errors import LimitError
from tb_featimp.files.pickles import Instance, OrderedItems

# How people name the tensors of a plain dict that is a model, and not one of data.
_WEIGHT_NAME = re.compile(r"(?<!class_)(?<!sample_)weight|kernel|embed|\w\.\w|^w_?\d*$", re.IGNORECASE)
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")
_MAX_SETTINGS = 256  # A dict with more entries holds data, not settings.
# Sharing lets a small file describe a tree of modules with no end.
_MAX_MODULES = 100_000


@dataclass
class SavedModel:
    tensors: dict[str, SavedTensor]
    modules: list[Module] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
    """What was put into the state dict, or onto the module, besides weights."""


def as_model(value: Any, name: str) -> SavedModel | None:
    if isinstance(value, Instance) and _is_module(value):
        model = _whole(value, name)
    elif isinstance(value, dict) and _is_state_dict(value):
        model = _state_dict(value)
    else:
        return None
    return unwrapped(model) if model.tensors else None


def settings_in(values: dict[Any, Any]) -> dict[str, Setting]:
    """Returns the numbers, words and short lists of numbers among an object's attributes."""
    found: dict[str, Setting] = {}
    for key, value in values.items() if len(values) <= _MAX_SETTINGS else ():
        if not isinstance(key, str) or key.startswith("_") or not key.isascii():
            continue
        if _is_number(value) or (isinstance(value, str) and value.isascii() and len(value) < 100):
            found[key] = value
        elif isinstance(value, tuple | list) and len(value) <= 8 and all(map(_is_number, value)):
            found[key] = [float(number) for number in value]
    return found


def printable(key: Any) -> str:
    """Returns a key as text that is short and can be encoded, whatever it was."""
    if isinstance(key, str):
        return key[:1000].encode(errors="backslashreplace").decode()
    return str(key) if _is_number(key) else "_"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1 << 63


def _is_module(value: Instance) -> bool:
    return _is_scripted(value) or isinstance(value.attributes.get("_modules"), dict)


def _is_scripted(value: Instance) -> bool:
    return value.module.partition(".")[0] == "__torch__"


def _listed_modules(value: dict[Any, Any]) -> dict[Any, Any]:
    state = value.state if isinstance(value, OrderedItems) else None
    listed = state.get("_metadata") if isinstance(state, dict) else None
    return listed if isinstance(listed, dict) else {}


def _is_state_dict(value: dict[Any, Any]) -> bool:
    if _listed_modules(value):
        return True
    if any(isinstance(item, OrderedItems) and _listed_modules(item) for item in value.values()):
        return False
    return any(
        isinstance(key, str)
        and (tensor := as_tensor(item))
        and len(tensor.shape) > 1
        and _WEIGHT_NAME.search(key)
        for key, item in value.items()
    )


def _state_dict(value: dict[Any, Any]) -> SavedModel:
    model = SavedModel({}, [Module(printable(path)) for path in _listed_modules(value)])
    for key, item in value.items():
        packed = list(map(as_tensor, item)) if isinstance(item, tuple) and len(item) == 2 else [None]
        if tensor := as_tensor(item):
            model.tensors[printable(key)] = tensor
        elif packed[0]:  # A quantized layer keeps its kernel and bias as a pair.
            model.tensors |= {f"{printable(key)}.{i}": part for i, part in enumerate(packed) if part}
        else:
            model.extras[printable(key)] = item
    return model


def _whole(root: Instance, name: str) -> SavedModel:
    model, visited = SavedModel({}), 0
    waiting = [("", root, 0)]
    while waiting:
        path, module, depth = waiting.pop()
        visited += 1 + len(module.attributes) // 32
        if visited + len(waiting) + len(model.tensors) > _MAX_MODULES or depth > limits.MAX_NESTING:
            raise LimitError(
                f"The modules in {name} are too many, or nested too deeply. Save the state dict."
            )
        prefix = f"{path}." if path else ""
        model.modules.append(_described(path, module))
        model.tensors |= {prefix + printable(key): tensor for key, tensor in _own_tensors(module)}
        children = module.attributes if _is_scripted(module) else module.attributes["_modules"]
        waiting += [
            (prefix + printable(key), child, depth + 1)
            for key, child in reversed(children.items())
            if isinstance(child, Instance) and _is_module(child)
        ]
    if not _is_scripted(root):
        model.extras = {printable(k): v for k, v in root.attributes.items() if printable(k)[:1] != "_"}
    return model


def _own_tensors(module: Instance) -> Iterator[tuple[Any, SavedTensor]]:
    attributes = module.attributes
    parameters = attributes if _is_scripted(module) else attributes.get("_parameters")
    for held, is_buffer in ((parameters, False), (attributes.get("_buffers"), True)):
        for key, value in held.items() if isinstance(held, dict) else ():
            if tensor := as_tensor(value):
                yield key, replace(tensor, is_trained=False) if is_buffer else tensor


def _described(path: str, module: Instance) -> Module:
    attributes = module.attributes
    is_hooked = "forward" in attributes or any(
        isinstance(hooks := attributes.get(kind), dict) and hooks for kind in _HOOKS
    )
    is_standard = module.module.removeprefix("__torch__.").startswith("torch.nn.modules.") and not is_hooked
    # TorchScript keeps a module's settings in its code.
    return Module(
        path, printable(module.name), is_standard, None if _is_scripted(module) else settings_in(attributes)
    )


def unwrapped(model: SavedModel) -> SavedModel:
    """Drops the levels that `DataParallel` and `torch.compile` add, so that keys are the model's own."""
    is_parallel = all(key.replace("_orig_mod.", "").startswith("module.") for key in model.tensors)

    def plain(path: str) -> str:
        path = re.sub(r"(?<![^.])_orig_mod\.", "", f"{path}.")
        return (path.removeprefix("module.") if is_parallel else path)[:-1]

    # A wrapper comes before what it wraps, which so takes its place.
    modules = {plain(m.path): Module(plain(m.path), m.kind, m.is_standard, m.settings) for m in model.modules}
    return SavedModel(
        {plain(key): t for key, t in model.tensors.items()}, list(modules.values()), model.extras
    )
