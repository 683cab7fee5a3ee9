"""What a checkpoint says about its variables apart from any model: an object graph, or HDF5 attributes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.limits import MAX_NESTING

VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"

_NUMBERED = re.compile(r"(?:(.*)/)?vars/(\d{1,9})")


def natural(text: str) -> list[tuple[int, str]]:
    """Returns a sort key under which dense_2 comes before dense_10, and dense/x before both."""
    return [(len(run), run) if run.isdigit() else (0, run) for run in re.split(r"(\d+)", text)]


class ObjectGraph:
    """The Python objects behind an object-based checkpoint, by number; 0 is the root."""

    def __init__(self, proto: TrackableObjectGraph, reader: Reader) -> None:
        count = len(proto.nodes)
        self.children: list[dict[str, int]] = [
            {child.local_name: child.node_id for child in node.children if 0 <= child.node_id < count}
            for node in proto.nodes
        ]
        self.keys: dict[int, str] = {}
        """The checkpoint's key for each object that is a variable."""
        self.names: dict[str, str] = {}
        """By key, the name that the variable had in training."""
        self.tables: dict[int, str] = {}
        """For each mutable lookup table, what its two keys start with."""
        for i, node in enumerate(proto.nodes):
            for saved in node.attributes:
                if saved.name == "VARIABLE_VALUE" and saved.checkpoint_key in reader.tensors:
                    self.keys[i], self.names[saved.checkpoint_key] = saved.checkpoint_key, saved.full_name
                elif f"{saved.checkpoint_key}-keys" in reader.tensors:
                    self.tables[i] = saved.checkpoint_key
        self.slots = [
            (
                i,
                self.keys[slot.original_variable_node_id],
                slot.slot_name,
                self.keys[slot.slot_variable_node_id],
            )
            for i, node in enumerate(proto.nodes)
            for slot in node.slot_variables
            if slot.original_variable_node_id in self.keys and slot.slot_variable_node_id in self.keys
        ]
        """The optimizer, the weight's key, the slot's name and the slot's key."""

    def follow(self, node: int | None, *path: str) -> int | None:
        for name in path:
            node = None if node is None else self.children[node].get(name)
        return node

    def items(self, node: int | None) -> dict[str, str]:
        """Returns the keys of an object's own variables, by attribute or position."""
        children = {} if node is None else self.children[node]
        return {name: self.keys[child] for name, child in children.items() if child in self.keys}


class SavedMetadata:
    """Reads each record once. A damaged record counts as absent: the variables themselves still show."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    @cached_property
    def objects(self) -> ObjectGraph | None:
        try:
            proto = TrackableObjectGraph.FromString(self.reader.record("object_graph") or b"")
        except DecodeError:
            return None
        return ObjectGraph(proto, self.reader) if proto.nodes else None

    @cached_property
    def attributes(self) -> Mapping[str, Mapping[str, str | list[str]]]:
        """Returns the attributes of each HDF5 group, by its path with forward slashes."""
        groups = json.loads(self.reader.record("hdf5_attributes") or b"{}")
        return {path.replace("\\", "/"): attributes for path, attributes in groups.items()}

    @cached_property
    def numbered(self) -> Mapping[str, list[str]]:
        """Returns by path each object's `vars/N` keys in order, in a `.keras` or `.weights.h5` file."""
        found = defaultdict(list)
        for key in self.reader.tensors:
            if match := _NUMBERED.fullmatch(key.replace("\\", "/")):
                found[match[1] or ""].append((int(match[2]), key))
        return {path: [key for _, key in sorted(found[path])] for path in sorted(found, key=natural)}

    @cached_property
    def beneath(self) -> Mapping[str, list[str]]:
        """Returns, for any path, the paths of `numbered` that lie below it."""
        found = defaultdict(list)
        for path in filter(None, self.numbered):
            parts = path.split("/", 4 * MAX_NESTING)
            for depth in range(len(parts)):
                found["/".join(parts[:depth])].append(path)
        return dict(found)

    def name_of(self, path: str) -> str | None:
        """Returns the name of the object at a path of `numbered`, which recent releases of Keras record."""
        name = self.attributes.get(f"{path}/vars".lstrip("/"), {}).get("name")
        return name if isinstance(name, str) else None

    @cached_property
    def listed(self) -> Mapping[str, dict[str, str]]:
        """Returns each group's weights in a legacy `.h5` file, in order: their keys and names in training."""
        groups = {
            path: {
                f"{path}/{name}".lstrip("/"): name.removesuffix(":0") for name in _weight_names(attributes)
            }
            for path, attributes in self.attributes.items()
        }
        return {
            path: {key: name for key, name in weights.items() if key in self.reader.tensors}
            for path, weights in groups.items()
            if weights
        }


def _weight_names(attributes: Mapping[str, str | list[str]]) -> Iterator[str]:
    # Keras splits a long list over weight_names0, weight_names1 and so on.
    for attribute in sorted(attributes, key=natural):
        if attribute.startswith("weight_names") and isinstance(attributes[attribute], list):
            yield from attributes[attribute]
