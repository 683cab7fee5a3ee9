"""What a model was compiled with."""

from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.keras.config import Json, decode, snake_case
from tb_featimp.importers.keras.records import saved_record
from tb_featimp.importers.trace import Trace
from tb_featimp.network.graph import LossSettings, Output

_SHORT_NAMES = {
    "bce": "binary_crossentropy",
    "huber_loss": "huber",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "mse": "mean_squared_error",
    "msle": "mean_squared_logarithmic_error",
}
_TAKE_PROBABILITIES = (
    "binary_crossentropy",
    "binary_focal_crossentropy",
    "categorical_crossentropy",
    "categorical_focal_crossentropy",
    "sparse_categorical_crossentropy",
)


def compiled_output(training: Json, name: str, position: int, node: int) -> Output:
    """Returns an output with the loss that the model was compiled with for it."""
    loss = _of_output(training, "loss", name, position)
    config: dict[str, Json] = {}
    if isinstance(loss, dict):
        config = loss["config"] if isinstance(loss.get("config"), dict) else {}
        loss = loss.get("config") if loss.get("class_name") == "function" else loss.get("class_name")
    kind = snake_case(loss.rpartition(">")[2]) if isinstance(loss, str) else None
    kind = kind and _SHORT_NAMES.get(kind, kind)
    config = config | {"weight": _of_output(training, "loss_weights", name, position)}
    if not config.get("apply_class_balancing"):
        config["alpha"] = None
    if kind in _TAKE_PROBABILITIES:
        config.setdefault("from_logits", False)
    known = {field.name: config.get(field.name) for field in fields(LossSettings)}
    numbers: dict[str, Any] = {key: value for key, value in known.items() if isinstance(value, int | float)}
    return Output(name, node, loss=kind, loss_settings=LossSettings(**numbers))


def with_compiled_loss(trace: Trace, reader: Reader) -> Trace:
    """Gives a graph of one output the loss that a Keras file holds, since a graph records none."""
    network = trace.network
    with suppress(UnreadableError):  # Tracing the config reports that.
        if network and len(network.outputs) == 1 and (record := saved_record(reader)):
            (own,) = network.outputs
            output = replace(compiled_output(record.training, own.name, 0, own.node), link=own.link)
            return replace(trace, network=replace(network, outputs=(output,)))
    return trace


def _of_output(training: Json, key: str, name: str, position: int) -> Json:
    """Returns one output's share of a setting that is given once, as a list or by name."""
    setting = decode(training.get(key)) if isinstance(training, dict) else None
    if isinstance(setting, list | tuple):
        return setting[position] if position < len(setting) else None
    return setting.get(name) if isinstance(setting, dict) and "class_name" not in setting else setting


def optimizer_of(training: Json) -> dict[str, Json] | None:
    optimizer = (
        training.get("optimizer_config", training.get("optimizer")) if isinstance(training, dict) else None
    )
    if isinstance(optimizer, str):
        return {"class_name": optimizer, "config": {}}
    if not isinstance(optimizer, dict) or not isinstance(config := optimizer.get("config"), dict):
        return None
    # Loss scaling wraps the optimizer that keeps the slots.
    if inner := config.get("inner_optimizer", config.get("optimizer")):
        return optimizer_of({"optimizer": inner})
    return {"class_name": str(optimizer.get("class_name")).rpartition(">")[2], "config": config}
