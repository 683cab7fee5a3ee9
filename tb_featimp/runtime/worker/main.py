"""The worker process for TensorFlow."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from tb_featimp.arrays import Array
from tb_featimp.runtime.worker.layers import KEPT_RECIPES, dense_array, run_layer
from tb_featimp.runtime.worker.rules import check_graph
from tb_featimp.runtime.worker.serving import failure, serve
from tb_featimp.runtime.worker.wire import PackedArray, WorkerReply, WorkerRequest


def answer(request: WorkerRequest) -> WorkerReply:
    try:
        inputs = [tensor.array() for tensor in request.inputs]
        value = run_layer(request, inputs) if request.framework == "keras" else _graph(request.recipe)(inputs)
        return WorkerReply(PackedArray.of(dense_array(value)))
    except Exception as error:
        return failure(error)


@lru_cache(KEPT_RECIPES)
def _graph(recipe: bytes) -> Callable[[Sequence[Array]], Any]:
    import tensorflow as tf

    definition = tf.compat.v1.GraphDef.FromString(recipe)
    check_graph(definition)
    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(definition, name="")
    session, names = tf.compat.v1.Session(graph=graph), {node.name for node in definition.node}
    return lambda inputs: session.run(
        "output:0", {f"input_{i}:0": x for i, x in enumerate(inputs) if f"input_{i}" in names}
    )


if __name__ == "__main__":
    serve("tensorflow", answer)
