"""Joins input pipelines onto the model, so that its inputs are the raw columns.

An iterator or a queue hides where its values come from. Each of its results becomes a `_Component` whose
input is the inlined preprocessing, which starts at a parser, a placeholder or a nameless `_Source`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from tb_featimp.errors import LimitError
from tb_featimp.importers.errors import MalformedError
from tb_featimp.importers.graphdef.graph import Graph, Operation, Tensor, needs, reach
from tb_featimp.importers.graphdef.protos import STRING, constant_of

PARSERS = {"DecodeCSV", "ParseExample", "ParseExampleV2", "ParseSingleExample"}

# Stages are followed by recursion, so this stays well under Python's limit.
_MAX_STAGES = 256
_MAPS = {"Map", "ParallelMap", "MapAndBatch"}
_FLAT_MAPS = {"FlatMap", "Interleave", "ParallelInterleave", "LegacyParallelInterleave"}
_BATCHES = {"Batch", "ParallelBatch", "MapAndBatch", "PaddedBatch", "GroupByWindow"}
_KEEP_ELEMENTS = {
    *("AssertCardinality", "AutoShard", "Cache", "Concatenate", "DirectedInterleave", "Filter", "Finalize"),
    *("IgnoreErrors", "MaxIntraOpParallelism", "Model", "Optimize", "Options", "Prefetch"),
    *("PrivateThreadPool", "Rebatch", "Repeat", "Shard", "Shuffle", "ShuffleAndRepeat", "Skip", "Take"),
}
_ITERATOR_READS = ("IteratorGetNext", "IteratorGetNextSync")
_DEQUEUES = [f"QueueDequeue{how}{version}" for how in ("", "Many", "UpTo") for version in ("", "V2")]
_ENQUEUES = [f"QueueEnqueue{how}{version}" for how in ("", "Many") for version in ("", "V2")]


@dataclass(frozen=True)
class Pipelines:
    choices: tuple[str, ...]
    """Names of the datasets that can feed one iterator; empty where there is no choice."""
    batch_sizes: frozenset[int]
    notes: tuple[str, ...]


def join_pipelines(graph: Graph, choice: int) -> Pipelines:
    joiner = _Joiner(graph)
    for op in graph.of_type(*_ITERATOR_READS):
        joiner.join_iterator(op, choice)
    batch_sizes = frozenset(_batch_sizes(graph))
    for op in graph.of_type(*_DEQUEUES):
        joiner.join_queue(op)
    return Pipelines(joiner.choices, batch_sizes, tuple(joiner.notes))


def _stage(op: Operation) -> str:
    """Returns a dataset's type without its decorations: "Map" for "ExperimentalMapDatasetV2"."""
    return op.type.removeprefix("Experimental").split("Dataset")[0]


def _dataset_among(results: list[Tensor]) -> Operation:
    if not results:
        raise MalformedError("the graph is damaged: a function that makes a dataset returns nothing")
    return results[0].origin.op


class _Joiner:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.choices: tuple[str, ...] = ()
        self.notes: list[str] = []
        self._stages = 0
        self._initializers = [op for op in graph.of_type("MakeIterator") if len(op.inputs) == 2]
        self._enqueues = [op for op in graph.of_type(*_ENQUEUES) if op.inputs]

    def join_iterator(self, read: Operation, choice: int) -> None:
        types = read.attr("output_types", [])
        feeders = [feeder for feeder in self._feeders(read) if self._types(feeder) == types]
        datasets = [self._dataset(feeder) for feeder in feeders]
        if len(feeders) > 1:
            self.choices = _choice_names(feeders, datasets)
        self._stages = 0
        elements = self._elements(datasets[min(choice, len(datasets) - 1)], False) if datasets else []
        self._become(read, elements if len(elements) == len(types) else self._sources(read, False))

    def join_queue(self, read: Operation) -> None:
        single = "Many" not in read.type and "UpTo" not in read.type
        queue = read.input(0).origin.op if read.inputs else read
        attrs = {"output_types": read.attrs.get("component_types", AttrValue())}
        attrs["output_shapes"] = read.attrs.get("_output_shapes", AttrValue())
        elements = self._sources(Operation(read.name, read.type, [], attrs), single)
        write = next((op for op in self._enqueues if op.input(0).origin.op is queue), None)
        for i, given in enumerate(write.inputs[1 : len(elements) + 1] if write else ()):
            # Anything else that fills a queue is Python's doing, or a constant that holds the data.
            if write and any(op.type in PARSERS or op.type in _DEQUEUES for op in reach([given.op], needs)):
                changes = ("Many" not in write.type) != single
                elements[i] = (
                    self._step("_Unbatch" if single else "_Batch", read, given) if changes else given
                )
        self._become(read, elements)

    def _feeders(self, read: Operation) -> list[Operation]:
        """Returns the MakeIterator and OneShotIterator operations that may stand behind a read."""
        iterator = read.input(0).origin.op if read.inputs else read
        iterators = [iterator]
        if iterator.type.startswith("IteratorFromStringHandle"):
            handles = self.graph.of_type("IteratorToStringHandle")
            iterators = list(dict.fromkeys(tensor.origin.op for op in handles for tensor in op.inputs))
        one_shots = [op for op in iterators if op.type == "OneShotIterator"]
        return one_shots + [op for op in self._initializers if op.input(1).origin.op in iterators]

    @staticmethod
    def _types(feeder: Operation) -> Any:
        return (feeder.input(1).origin.op if feeder.inputs[1:] else feeder).attr("output_types", [])

    def _dataset(self, feeder: Operation) -> Operation:
        if feeder.type == "MakeIterator":
            return feeder.input(0).origin.op
        return _dataset_among(self.graph.call(feeder.attr("dataset_factory", ""), [], feeder, False))

    def _elements(self, dataset: Operation, single: bool) -> list[Tensor]:
        """Returns the tensors of a dataset's element; `single` says that a later stage batches them."""
        self._stages += 1
        if self._stages > _MAX_STAGES:
            raise LimitError(f"an input pipeline has more than {_MAX_STAGES} stages")
        stage = _stage(dataset)
        if stage == "Zip":
            return [each for source in dataset.inputs for each in self._elements(source.origin.op, single)]
        if stage in _KEEP_ELEMENTS:
            return self._elements(dataset.input(int(stage == "DirectedInterleave")).origin.op, single)
        if stage in _BATCHES:
            return self._batched(dataset, self._elements(dataset.input(0).origin.op, True))
        if stage == "Unbatch":
            return [
                self._step("_Unbatch", dataset, each)
                for each in self._elements(dataset.input(0).origin.op, False)
            ]
        if stage in _MAPS:
            return self._mapped(dataset, self._elements(dataset.input(0).origin.op, single), single)
        if stage in _FLAT_MAPS:
            inner = self._mapped(dataset, self._elements(dataset.input(0).origin.op, False), False)
            return self._elements(_dataset_among(inner), single)
        return self._first_elements(dataset, single)

    def _first_elements(self, dataset: Operation, single: bool) -> list[Tensor]:
        stage = _stage(dataset)
        if stage == "ParseExample":
            return self._parsed(dataset, single)
        if any("Dataset" in op.type and _stage(op) in _MAPS for op in reach([dataset], needs)):
            self.notes.append(
                f"Preprocessing before the input pipeline's {stage} stage cannot be followed, so the inputs "
                "are the values that leave that stage, and rows of data must be given in that form."
            )
        elements = self._sources(dataset, single)
        for i, given in enumerate(
            dataset.inputs[: len(elements)] if stage in ("Tensor", "TensorSlice") else ()
        ):
            if given.origin.op.type == "Placeholder" or given.origin.op.type in PARSERS:
                elements[i] = self._step("_Unbatch", dataset, given) if single else given
        if stage == "CSV":
            defaults = [tensor for tensor in dataset.inputs[8:] if tensor.op.type == "Const"]
            for element, default in zip(elements, defaults, strict=False):
                element.op.inputs = [default]
        return elements

    def _mapped(self, dataset: Operation, elements: list[Tensor], single: bool) -> list[Tensor]:
        captured = dataset.inputs[1 : 1 + len(dataset.attr("Targuments", ()))]
        return self.graph.call(dataset.attr("f", ""), [*elements, *captured], dataset, single)

    def _batched(self, dataset: Operation, elements: list[Tensor]) -> list[Tensor]:
        stage = _stage(dataset)
        if stage == "MapAndBatch":
            elements = self._mapped(dataset, elements, True)
        paddings = dataset.inputs[2 + len(elements) :] if stage == "PaddedBatch" else []
        return [self._step("_Batch", dataset, each, *paddings[i : i + 1]) for i, each in enumerate(elements)]

    def _parsed(self, dataset: Operation, single: bool) -> list[Tensor]:
        """Returns what a parsing stage yields: a ParseSingleExample's results, in the order of the keys."""
        sparse, dense = dataset.attr("sparse_keys", []), dataset.attr("dense_keys", [])
        inputs = dataset.inputs[1:]  # Both have one other input before the defaults.
        parser = self.graph.add(Operation(dataset.name, "ParseSingleExample", inputs, dataset.attrs, single))
        ports = {key: len(sparse) + i for i, key in enumerate(sparse)}
        ports |= {key: 3 * len(sparse) + i for i, key in enumerate(dense)}
        return [Tensor(parser, ports[key]) for key in sorted(ports)]

    def _sources(self, op: Operation, single: bool) -> list[Tensor]:
        is_text = _stage(op) in ("TFRecord", "TextLine", "FixedLengthRecord")
        types = [STRING] if is_text else op.attr("output_types") or op.attr("Toutput_types", [])
        shapes = op.attr("output_shapes", [])
        sources = []
        for i, data_type in enumerate(types):
            attrs = {"dtype": AttrValue(type=data_type)}
            attrs |= {"shape": AttrValue(shape=shapes[i])} if i < len(shapes) else {}
            sources.append(Tensor(self.graph.add(Operation(f"{op.name}:{i}", "_Source", [], attrs, single))))
        return sources

    def _step(self, kind: str, stage: Operation, *inputs: Tensor) -> Tensor:
        return Tensor(self.graph.add(Operation(stage.name, kind, list(inputs))))

    def _become(self, read: Operation, elements: Sequence[Tensor]) -> None:
        read.type, read.inputs = "IdentityN", []
        for i, element in enumerate(elements):
            component = Operation(read.name, "_Component", [element], {"index": AttrValue(i=i)})
            read.inputs.append(Tensor(self.graph.add(component)))


def _batch_sizes(graph: Graph) -> Iterator[int]:
    for op in graph.operations:
        if op.type in _DEQUEUES or ("Dataset" in op.type and _stage(op) in _BATCHES):
            for tensor in op.inputs[-3:-2] if _stage(op) == "MapAndBatch" else op.inputs[1:2]:
                size = constant_of(tensor.origin.op)
                if size is not None and size.shape == () and size.dtype.kind == "i":
                    yield int(size)


def _choice_names(feeders: Sequence[Operation], datasets: Sequence[Operation]) -> tuple[str, ...]:
    """Returns the first file that each dataset reads if that tells them apart, or the graph's names."""
    files = []
    for dataset in datasets:
        values = (
            constant_of(op)
            for op in reach([dataset], needs)
            if op.type == "Const" and op.attr("dtype") == STRING
        )
        words = [w for v in values if v is not None and v.dtype == object for w in v.flat[:1] if "." in w]
        files.append(PurePosixPath(min(words).replace("\\", "/")).name if words else "")
    return tuple(files if all(files) and len(set(files)) == len(files) else [op.name for op in feeders])
