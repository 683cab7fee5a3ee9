"""Gives each tensor of a PyTorch checkpoint its role, and a name that says what it is within its layer.

A state dict calls every layer's main tensor `weight`, so a layer's kind must be told from its class if that
is saved, or else from its other tensors, its name and its values.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from tb_featimp.checkpoints.pytorch.contents import Contents
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.pytorch.optimizers import optimizer_variables
from tb_featimp.network.description import Variable

_STATISTICS = {
    "running_mean": ("moving_mean", "The running mean of the inputs to {}, used once training is over."),
    "running_var": (
        "moving_variance",
        "The running variance of the inputs to {}, used once training is over.",
    ),
    "num_batches_tracked": ("count", "The number of batches that {} has seen."),
}
_WORDS_BY_CLASS = {
    "Embedding": "embeddings",
    "EmbeddingBag": "embeddings",
    "Linear": "kernel",
    "PReLU": "alpha",
}
_TABLE_NAME = re.compile(r"emb|table|lookup|factors|(user|item)_?bias", re.IGNORECASE)
_LINEAR_NAME = re.compile(r"fc|lin|dense|proj|out|head|classifier|hidden", re.IGNORECASE)
# Buffers, which a state dict does not mark as such, by the names that people give them.
_BUFFER_NAME = re.compile(r"(^|_)(mean|std|var|mu|sigma|min|max|offsets|mask|(pos|class)_weights?)_?$")
# A table starts at a deviation of 1, and a kernel of more than a few inputs far below this.
_TABLE_DEVIATION = 0.7
_SAMPLED_ROWS = 64
_OTHERS = {
    "copy": "Part of a second set of weights in the file, such as a moving average of the model's.",
    "extra": "A tensor that the training script saved beside the model.",
}


def describe_variables(contents: Contents, reader: Reader) -> dict[str, Variable]:
    """Returns each variable with its role.

    Weights and slots are left without a sentence, which needs the features.
    """
    tensors, frozen = reader.tensors, set(contents.frozen)
    layers: dict[str, dict[str, str]] = defaultdict(dict)
    for key in contents.model:
        path, _, own = key.rpartition(".")
        layers[path][own] = key
    classes = {module.path: module.kind for module in contents.modules if module.is_standard}
    variables = {}
    for path, members in layers.items():
        word = _word_for_weight(path, members, classes.get(path), reader)
        for own, key in members.items():
            variables[key] = _variable(key, path, own, word, reader, key in frozen)
    trainable = [key for key in contents.model if variables[key].role == "weight"]
    for key, first in contents.aliases.items():
        info = tensors[key]
        variables[key] = Variable(info.shape, info.dtype, "other", f"Another name for {first}.", names=(key,))
    for key, kind in contents.others.items():
        variables[key] = Variable(
            tensors[key].shape, tensors[key].dtype, "other", _OTHERS[kind], names=(key,)
        )
    weights = [key for key in trainable if key not in contents.aliases]
    variables |= optimizer_variables(contents.optimizers, weights, tensors)
    return {key: variables[key] for key in tensors}


def _variable(
    key: str, path: str, own: str, weight_word: str | None, reader: Reader, is_frozen: bool
) -> Variable:
    info, layer = reader.tensors[key], path or "model"

    def other(sentence: str, name: str = key) -> Variable:
        return Variable(info.shape, info.dtype, "other", sentence, names=(name,))

    if own in _STATISTICS:
        word, sentence = _STATISTICS[own]
        return other(sentence.format(layer), f"{layer}/{word}")
    if not info.numeric:
        return other("A sparse or complex tensor, or one that was saved without its values.")
    if "float" not in info.dtype and not (info.dtype == "int8" and len(info.shape) > 1):
        return other("Whole numbers that training does not fit, such as a counter or a list of ids.")
    if len(info.shape) < 2 and (_BUFFER_NAME.search(own) or (is_frozen and own not in ("weight", "bias"))):
        return other("A buffer: values that the model keeps and training does not fit.")
    words = {"weight": weight_word, "bias": "beta" if weight_word == "gamma" else "bias"}
    name = f"{layer}/{words[own]}" if words.get(own) else key
    if own == "weight" and weight_word == "embeddings":
        name = re.sub(r"\.(\d+)(?=[./])", r"[\1]", name).replace(".", "/")
    elif own in ("kernel", "embedding"):  # Flax and MLX write safetensors too.
        name = f"{layer}/{own}"
    is_kernel = own == "weight" and weight_word == "kernel"
    return Variable(info.shape, info.dtype, "weight", "", names=(name,), axis=int(is_kernel))


def _word_for_weight(path: str, members: Mapping[str, str], kind: str | None, reader: Reader) -> str | None:
    """Returns what a layer's `weight` is, in the word that Keras has for it."""
    if "weight" not in members:
        return None
    shape = reader.tensors[members["weight"]].shape
    if kind in _WORDS_BY_CLASS and len(shape) == (1 if kind == "PReLU" else 2):
        return _WORDS_BY_CLASS[kind]
    if len(shape) == 1:
        # A scale starts at 1, and PReLU's slope at 0.25.
        is_scale = kind or len(members) > 1 or np.median(_sample(reader, members["weight"])) > 0.6
        return "gamma" if is_scale else "alpha"
    if len(shape) != 2:
        return "kernel" if shape else None
    if "bias" in members:
        return "kernel" if reader.tensors[members["bias"]].shape == shape[:1] else None
    own_name = next((part for part in reversed(path.split(".")) if not part.isdigit()), "")
    if _TABLE_NAME.search(own_name):
        return "embeddings"
    if _LINEAR_NAME.search(own_name):
        return "kernel"
    is_table = _TABLE_NAME.search(path) or _sample(reader, members["weight"]).std() > _TABLE_DEVIATION
    return "embeddings" if is_table else "kernel"


def _sample(reader: Reader, key: str) -> np.ndarray:
    info = reader.tensors[key]
    try:
        values = reader.gather(key, np.arange(min(info.rows, _SAMPLED_ROWS))).astype(np.float64)
    except UnreadableError:
        values = np.zeros(1)  # The scan reports the damage.
    return np.nan_to_num(values, posinf=0, neginf=0) if values.size else np.zeros(1)
