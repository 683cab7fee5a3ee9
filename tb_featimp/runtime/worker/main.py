"""The worker process: answers requests on its standard input until that closes."""

import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.runtime.worker.rules import WAY_OUT, check_graph
from tb_featimp.runtime.worker.wire import Reply, Request, Tensor, receive, send

_KEPT_RECIPES = 256
_MAX_ERROR_CHARACTERS = 400


def main() -> None:
    # Whatever a library prints must not get between the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        import tensorflow  # noqa: F401
    except Exception as error:
        return send(replies, Reply(error=_summary(error)))
    send(replies, Reply())
    with suppress(EOFError):
        while True:
            send(replies, _answer(receive(sys.stdin.buffer, Request)))


def _answer(request: Request) -> Reply:
    try:
        inputs = [tensor.array() for tensor in request.inputs]
        value = (
            _run_layer(request, inputs) if request.framework == "keras" else _graph(request.recipe)(inputs)
        )
        return Reply(Tensor.of(_dense(value)))
    except Exception as error:
        return Reply(error=_summary(error))


def _run_layer(request: Request, inputs: Sequence[Array]) -> Any:
    import tensorflow as tf

    layer, rows = _layer(request.recipe), max(map(len, inputs))
    tensors = [tf.constant(np.broadcast_to(x, (rows, *x.shape[1:]))) for x in inputs]

    def call() -> Any:
        return layer(tensors[0] if len(tensors) == 1 else tensors)

    if not getattr(layer, "built", True):
        call()
    # A layer whose weights were not found would answer from random ones; set_weights refuses that.
    if request.variables or getattr(layer, "weights", None):
        layer.set_weights([tensor.array() for tensor in request.variables])
    return tf.nest.flatten(call())[request.output]


@lru_cache(_KEPT_RECIPES)
def _layer(recipe: bytes) -> Any:
    import keras

    config = json.loads(recipe)
    if not config.get("module"):  # Keras 2 does not record it.
        if not hasattr(keras.layers, config["class_name"]):
            raise CannotRunError(f"it is a custom class, and the files do not hold its code. {WAY_OUT}")
        config["module"] = "keras.layers"
    layer = keras.saving.deserialize_keras_object(config, safe_mode=True)
    if not isinstance(layer, keras.Operation):
        raise CannotRunError("it is not a layer.")
    return layer


@lru_cache(_KEPT_RECIPES)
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


def _dense(value: Any) -> Array:
    import tensorflow as tf

    if isinstance(value, tf.SparseTensor):
        value = tf.sparse.to_dense(tf.sparse.reorder(value))
    if isinstance(value, tf.RaggedTensor):
        raise CannotRunError(f"it yields lists of varying length. {WAY_OUT}")
    array = np.asarray(value)
    return array if array.dtype.kind in "Obiuf" else array.astype(np.float32)


def _summary(error: Exception) -> str:
    text = re.sub(r"\x1b\[[0-9;]*m", "", getattr(error, "message", None) or str(error))
    return " ".join(text.split())[:_MAX_ERROR_CHARACTERS] or type(error).__name__


if __name__ == "__main__":
    main()
