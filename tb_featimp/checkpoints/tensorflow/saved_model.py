"""SavedModels: a V2 checkpoint under `variables/`, with its graph and assets one folder up."""

import posixpath
import re
from collections.abc import Iterator

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath
from tb_featimp.checkpoints.damage import parsing
from tb_featimp.checkpoints.reader import RecordName
from tb_featimp.checkpoints.tensorflow import bundle
from tb_featimp.checkpoints.tensorflow.base import parsing_messages
from tb_featimp.checkpoints.tensorflow.messages import parse
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import StepUnit

_PREFIX = "variables/variables"
_BINARY, _TEXT, _KERAS = "saved_model.pb", "saved_model.pbtxt", "keras_metadata.pb"
_NO_VARIABLES = (
    "This SavedModel has no variables/ folder. Copy that too; "
    "if the model was frozen into constants, give the checkpoint that it was made from."
)


def claim(listing: FilesByPath) -> Iterator[Candidate | Problem]:
    variables = {path: info for path, info in listing.items() if f"/{_PREFIX}." in f"/{path}"}
    roots = set()
    for found in bundle.claim(variables):
        if f"/{found.path}".endswith(f"/{_PREFIX}"):
            root = found.path.removesuffix(_PREFIX)
            roots.add(root)
            if isinstance(found, Candidate):
                graphs = [listing[root + name] for name in (_BINARY, _TEXT, _KERAS) if root + name in listing]
                yield Candidate(found.path, root.rstrip("/"), (*found.files, *graphs))
    for path in listing:
        if path.endswith((_BINARY, _TEXT)):
            name = posixpath.basename(path)
            if name in (_BINARY, _TEXT) and path.removesuffix(name) not in roots:
                yield Problem(path, _NO_VARIABLES)


class SavedModelReader(bundle.BundleReader):
    def record(self, name: RecordName) -> bytes | None:
        if name == "keras_metadata":
            return self._read_beside(_KERAS, limits.MAX_CONFIG_BYTES)
        if name != "meta_graph":
            return super().record(name)
        if (binary := self._read_beside(_BINARY, limits.MAX_GRAPH_BYTES)) is not None:
            with parsing_messages(self._beside(_BINARY)):
                return _serving_graph(list(parse("SavedModel", binary).meta_graphs))
        if (text := self._read_beside(_TEXT, limits.MAX_CONFIG_BYTES)) is not None:
            return _serving_graph(_graphs_in_text(self._beside(_TEXT), text))
        return None

    def asset(self, path: str) -> bytes | None:
        name = re.split(r"[/\\]", path)[-1]
        own = self._read_beside(f"assets/{name}", limits.MAX_CONFIG_BYTES)
        return super().asset(path) if own is None else own

    def usual_unit(self) -> StepUnit:
        is_serving_version = posixpath.basename(self._beside("").rstrip("/")).isdigit()
        return "step" if is_serving_version else super().usual_unit()

    def _beside(self, name: str) -> str:
        return self.path.removesuffix(_PREFIX) + name

    def _read_beside(self, name: str, limit: int) -> bytes | None:
        return self._read_if_present(self._beside(name), limit)


def _serving_graph(graphs: list[bytes]) -> bytes | None:
    serving = (graph for graph in graphs if b"serve" in parse("MetaGraph", graph).info.tags)
    return next(serving, graphs[0] if graphs else None)


def _graphs_in_text(name: str, text: bytes) -> list[bytes]:
    """Returns the serialized meta graphs of a SavedModel in text form.

    TensorBoard ships the message for a meta graph but not the one around it, which is cut off here.
    """
    from google.protobuf import text_format
    from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

    with parsing(name, text_format.ParseError, RecursionError):
        bodies = [part.rpartition("}")[0] for part in f"\n{text.decode()}".split("\nmeta_graphs {")[1:]]
        graphs = [text_format.Parse(body, MetaGraphDef(), allow_unknown_field=True) for body in bodies]
    return [graph.SerializeToString() for graph in graphs]
