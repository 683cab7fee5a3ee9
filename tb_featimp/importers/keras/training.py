"""What a model was compiled with."""

from tb_featimp.importers.keras.config import Json, decode, snake_case

_SHORT_NAMES = {
    "bce": "binary_crossentropy",
    "huber_loss": "huber",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "mse": "mean_squared_error",
    "msle": "mean_squared_logarithmic_error",
}


def loss_of(training: Json, output: str, position: int) -> str | None:
    loss = decode(training.get("loss")) if isinstance(training, dict) else None
    if isinstance(loss, list):
        loss = loss[position] if position < len(loss) else None
    elif isinstance(loss, dict) and "class_name" not in loss:
        loss = loss.get(output)
    if isinstance(loss, dict):
        loss = loss.get("config") if loss.get("class_name") == "function" else loss.get("class_name")
    if not isinstance(loss, str):
        return None
    name = snake_case(loss.rpartition(">")[2])
    return _SHORT_NAMES.get(name, name)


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
