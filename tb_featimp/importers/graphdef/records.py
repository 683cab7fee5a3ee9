"""Finds the graphs that a logdir records for a checkpoint, cheapest and surest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf import message, text_format
from tensorboard.compat.proto import meta_graph_pb2, variable_pb2

from tb_featimp.errors import UnreadableError
from tb_featimp.importers.trace import Sources


@dataclass(frozen=True)
class GraphRecord:
    meta: Any
    """A MetaGraphDef. Other records fill its `graph_def` alone."""
    where: str
    is_own: bool
    """Saved with this very checkpoint. Any other graph may be of another model."""

    def trainable(self) -> set[str] | None:
        """Returns the operations that hold trainable variables, where the record lists them."""
        if "trainable_variables" not in self.meta.collection_def:
            return None
        listed = self.meta.collection_def["trainable_variables"].bytes_list.value
        return {_parsed(variable_pb2.VariableDef(), raw).variable_name.split(":")[0] for raw in listed}

    def assets(self) -> dict[str, str]:
        """Returns the file in a SavedModel's `assets` folder for each operation that stands for one."""
        assets = list(self.meta.asset_file_def)
        if "saved_model_assets" in self.meta.collection_def:
            packed = self.meta.collection_def["saved_model_assets"].any_list.value
            assets += [_parsed(meta_graph_pb2.AssetFileDef(), each.value) for each in packed]
        return {asset.tensor_info.name.split(":")[0]: asset.filename for asset in assets}

    def signatures(self) -> list[Any]:
        """Returns the SignatureDefs that give predictions, the likeliest first."""
        names = [name for name in self.meta.signature_def if not name.startswith("__")]
        names.sort(key=lambda name: (name != "predict", name != "serving_default", name))
        return [self.meta.signature_def[name] for name in names]


def find_records(sources: Sources) -> Iterator[GraphRecord]:
    if saved := sources.reader.record("meta_graph"):
        yield GraphRecord(_parsed(meta_graph_pb2.MetaGraphDef(), saved), "saved with the checkpoint", True)
        return
    seen = set()
    for logged in sources.logged_graphs():
        if hash(logged) in seen:  # Each restart of training logs the graph again.
            continue
        seen.add(hash(logged))
        meta = meta_graph_pb2.MetaGraphDef()
        try:
            meta.graph_def.ParseFromString(logged)
        except message.DecodeError:
            continue
        if len(meta.graph_def.node) > 2:  # A trace of eager code has a graph for each single operation.
            yield GraphRecord(meta, "in the event files", False)
    if written := sources.reader.record("graph_text"):
        yield GraphRecord(_parsed_text(written), "in graph.pbtxt", False)


def _parsed(into: Any, raw: bytes) -> Any:
    try:
        into.ParseFromString(raw)
    except message.DecodeError as error:
        raise UnreadableError("the graph saved with the checkpoint is damaged") from error
    return into


def _parsed_text(written: bytes) -> Any:
    meta = meta_graph_pb2.MetaGraphDef()
    try:
        text_format.Parse(written, meta.graph_def, allow_unknown_field=True)
    except (text_format.Error, ValueError, RecursionError) as error:
        raise UnreadableError("graph.pbtxt is damaged") from error
    return meta
