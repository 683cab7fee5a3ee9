"""What training code called each variable, as far as the checkpoint itself tells."""

import re
from collections.abc import Sequence

from tb_featimp.checkpoints.reader import TensorInfo
from tb_featimp.importers.saved import VALUE_SUFFIX, SavedMetadata

_MOVING = ("moving_mean", "moving_variance")


def recorded_names(saved: SavedMetadata) -> dict[str, tuple[str, ...]]:
    """Returns at least one name for each key, the most telling first."""
    names: dict[str, tuple[str, ...]] = {key: (plain_key(key),) for key in saved.reader.tensors}
    if saved.objects:
        for key, name in saved.objects.names.items():
            path = names[key][0]
            is_numbered = re.search(r"(^|/)(\d+|layer(_with_weights)?-\d+)(/|$)", path)
            names[key] = tuple(filter(None, dict.fromkeys([name, path] if is_numbered else [path, name])))
    for weights in saved.listed.values():
        names |= {key: (name,) for key, name in weights.items()}
    for path, keys in saved.numbered.items():
        in_path, own = path.rpartition("/")[2], saved.name_of(path)
        words = _words(f"{in_path} {own}", [saved.reader.tensors[key] for key in keys])
        # Outside `layers`, the path ends in the user's own attribute.
        layers = [own or in_path] if re.search(r"(^|/)layers/[^/]+$", path) else [path, own]
        for key, word in zip(keys, words, strict=True):
            names[key] = tuple(f"{layer}/{word}" for layer in dict.fromkeys(layers) if layer) or (word,)
    return names


def plain_key(key: str) -> str:
    """Returns a key without the padding of its format."""
    if not key.endswith(VALUE_SUFFIX):
        return key
    return re.sub(r"(^|/)_", r"\1", key.removesuffix(VALUE_SUFFIX).replace(".S", "/").replace("..", "."))


def last_word(name: str) -> str:
    return re.sub(r"_\d+$", "", name.rpartition("/")[2])


def _words(layer: str, tensors: Sequence[TensorInfo]) -> Sequence[str]:
    """Returns names for a layer's numbered variables, from what it is called and their shapes."""
    ranks = [len(tensor.shape) for tensor in tensors]
    if len(ranks) == 3 and ranks[2] == 0 and "int" in tensors[2].dtype and ranks[0] == ranks[1]:
        return "mean", "variance", "count"
    if ranks == [1] * 4 or ("batch_normalization" in layer and len(ranks) in (2, 3)):
        return (*("gamma", "beta")[4 - len(ranks) :], *_MOVING)
    if ranks == [2] and "emb" in layer:
        return ("embeddings",)
    if ranks == [2] and "dense" in layer:
        return ("kernel",)
    if len(ranks) == 2 and ranks[0] > 1 and tensors[1].shape == tensors[0].shape[-1:]:
        return "kernel", "bias"
    if ranks == [1, 1] and "layer_normalization" in layer:
        return "gamma", "beta"
    return [f"vars/{i}" for i in range(len(tensors))]
