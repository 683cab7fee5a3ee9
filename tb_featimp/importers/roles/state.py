"""Variables that are neither weights nor slots, known by what they are called."""

import re

from tb_featimp.checkpoints.reader import TensorInfo
from tb_featimp.importers.roles.names import last_word
from tb_featimp.importers.trace import Fact

LEARNING_RATE = "The learning rate."
_UPDATES = "The number of updates that the optimizer has made."
_LOSS_SCALE = "State of loss scaling, which keeps small float16 gradients from vanishing."

# All of these are single numbers.
_OPTIMIZER_SCALARS = {
    "beta1_power": "Adam's first decay rate to the power of the step, which corrects its mean gradient.",
    "beta2_power": "Adam's second decay rate to the power of the step, which corrects its mean square.",
    "current_learning_rate": LEARNING_RATE,
    "current_loss_scale": _LOSS_SCALE,
    "dynamic_scale": _LOSS_SCALE,
    "good_steps": _LOSS_SCALE,
    "iter": _UPDATES,
    "iteration": _UPDATES,
    "iterations": _UPDATES,
    "learning_rate": LEARNING_RATE,
    "loss_scale": _LOSS_SCALE,
    "lr": LEARNING_RATE,
    "step_counter": _LOSS_SCALE,
}
_COUNTERS = {
    "epoch": "The training script's count of epochs.",
    "global_step": "The number of training steps so far.",
    "save_counter": "The number of checkpoints saved so far.",
    "step": "The training script's count of steps.",
}
_STATISTICS = {
    "adapt_mean": "The mean that {} subtracts, taken from the data and not trained.",
    "adapt_variance": "The variance by which {} scales, taken from the data and not trained.",
    "idf_weights": "The inverse document frequencies of {}, taken from the data and not trained.",
    "mean": "The mean that {} subtracts, taken from the data and not trained.",
    "moving_mean": "The moving mean of the inputs to {}, used once training is over.",
    "moving_variance": "The moving variance of the inputs to {}, used once training is over.",
    "seed_generator_state": "The state of the random numbers of {}.",
    "variance": "The variance by which {} scales, taken from the data and not trained.",
}
_METRIC = re.compile(
    r"(^|/)_?(metrics|compile_metrics|loss_tracker)/|(^|/)(total|(true|false)_(posi|nega)tives)(_\d+)?$"
)
_AVERAGING = re.compile(
    r"/(biased|local_step|ExponentialMovingAverage|avg)$|(^|/)(renorm_\w+|moving_stddev)$"
)


def optimizer_state(names: tuple[str, ...], info: TensorInfo) -> Fact:
    """Describes a variable that is known to be an optimizer's, but is not tied to a weight."""
    if info.shape:
        return Fact(
            "optimizer", explanation="An optimizer's state for a weight; the files do not settle which."
        )
    setting = f"A setting or running figure of the optimizer ({names[0].rpartition('/')[2]})."
    return _optimizer_scalar(names) or Fact("optimizer", explanation=setting)


def other_state(key: str, names: tuple[str, ...], info: TensorInfo) -> Fact | None:
    """Describes a variable that training does not fit, or returns None for what may be a weight."""
    if key == "_CHECKPOINTABLE_OBJECT_GRAPH" or key.endswith("OBJECT_CONFIG_JSON"):
        return _other("TensorFlow's record of the objects that these variables belong to.")
    if re.search(r"-(keys|values)$", key):
        return _other("The contents of a lookup table.")
    if any(_METRIC.search(name) for name in (key, *names)):
        return _other("A running total behind a metric.")
    if not info.shape and (fact := _scalar(names, info)):
        return fact
    for name in names:
        if sentence := _STATISTICS.get(last_word(name)):
            return _other(sentence.format(name.rpartition("/")[0] or "a layer"))
    if _AVERAGING.search(names[0]):
        return _other("The state of a moving average.")
    if not info.numeric:
        return _other(f"Stored {info.dtype} data, which holds no plain numbers.")
    # Quantized kernels are matrices of bytes.
    if "float" not in info.dtype and not ("int8" in info.dtype and len(info.shape) > 1):
        return _other("Whole numbers that training does not fit, such as a counter or a list of ids.")
    return None


def _scalar(names: tuple[str, ...], info: TensorInfo) -> Fact | None:
    for word in map(last_word, names):
        if word in _COUNTERS:
            return Fact("other", explanation=_COUNTERS[word], counts_updates=word == "global_step")
        if word == "count":
            is_whole = "int" in info.dtype
            return _other(
                "How many values a layer was adapted to." if is_whole else "A count behind a metric."
            )
    return _optimizer_scalar(names)


def _optimizer_scalar(names: tuple[str, ...]) -> Fact | None:
    sentence = next(filter(None, (_OPTIMIZER_SCALARS.get(last_word(name)) for name in names)), None)
    return Fact("optimizer", explanation=sentence, counts_updates=sentence == _UPDATES) if sentence else None


def _other(sentence: str) -> Fact:
    return Fact("other", explanation=sentence)
