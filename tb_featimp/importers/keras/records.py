"""Finds the Keras config that was saved with a checkpoint."""

from dataclasses import dataclass
from typing import Any

from google.protobuf import empty_pb2, unknown_fields
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.keras.config import Json, load

# Field numbers in keras_metadata.pb, whose definition TensorBoard does not ship.
_NODES, _NODE_PATH, _NODE_METADATA = 1, 3, 5


@dataclass(frozen=True)
class ConfigRecord:
    """Holds a Keras config that was found for a checkpoint."""

    model: Json
    training: Json
    """What the model was compiled with, or None."""
    where: str
    is_certain: bool = False
    """False for one that may be of another model: an event's, or a JSON file's beside the weights."""


def saved_record(reader: Reader) -> ConfigRecord | None:
    if text := reader.record("keras_config"):
        model, training = _model(text), reader.record("keras_training")
        return ConfigRecord(
            model, load(training) if training else model.get("compile_config"), "saved with the weights"
        )
    try:
        text = _root_metadata(reader)
    except DecodeError as error:
        raise UnreadableError("the SavedModel's Keras metadata is damaged") from error
    if not text:
        return None
    model = _model(text)
    return ConfigRecord(model, model.get("training_config"), "in the SavedModel", is_certain=True)


def logged_record(text: bytes) -> ConfigRecord:
    model = _model(text)
    return ConfigRecord(model, model.get("compile_config"), "in the event files")


def meta_graph(reader: Reader) -> MetaGraphDef:
    try:
        return MetaGraphDef.FromString(reader.record("meta_graph") or b"")
    except DecodeError as error:
        raise UnreadableError("the SavedModel's graph is damaged") from error


def _model(text: bytes) -> Json:
    model = load(text)
    if not isinstance(model, dict):
        raise UnreadableError("the Keras config is not in a form that Keras writes")
    # Keras 2.1 wrote a Sequential's config as the bare list of its layers.
    return model | {"config": {"layers": model["config"]}} if isinstance(model.get("config"), list) else model


def _root_metadata(reader: Reader) -> bytes | None:
    if metadata := reader.record("keras_metadata"):
        nodes = (dict(_fields(node)) for number, node in _fields(metadata) if number == _NODES)
        return next((node.get(_NODE_METADATA) for node in nodes if node.get(_NODE_PATH) == b"root"), None)
    if not reader.record("object_graph"):
        return None
    # Before TensorFlow 2.5 it was kept with the saved objects.
    nodes = meta_graph(reader).object_graph_def.nodes
    is_keras = nodes and nodes[0].user_object.identifier.startswith("_tf_keras")
    return nodes[0].user_object.metadata.encode() if is_keras else None


def _fields(message: bytes) -> list[tuple[int, Any]]:
    """Returns the fields of a protocol buffer that hold bytes, by number."""
    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [
        (fields[i].field_number, fields[i].data)
        for i in range(len(fields))
        if isinstance(fields[i].data, bytes)
    ]
