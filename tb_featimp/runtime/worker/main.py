"""The worker process: answers requests on its standard input until that closes."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tb_featimp.arrays import Array
from tb_featimp.runtime.worker.layers import KEPT_RECIPES, dense_array, run_layer
from tb_featimp.runtime.worker.rules import check_graph
from tb_featimp.runtime.worker.wire import PackedArray, WorkerReply, WorkerRequest, receive, send

# TensorFlow's messages give the cause first, and then pages of stack.
_MAX_ERROR_CHARACTERS = 400


def main() -> None:
    # Whatever a library prints must not get between the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        import tensorflow  # noqa: F401
    except Exception as error:
        return send(replies, WorkerReply(error=_summary(error)))
    send(replies, WorkerReply())
    with suppress(EOFError):
        while True:
            send(replies, answer(receive(sys.stdin.buffer, WorkerRequest)))


def answer(request: WorkerRequest) -> WorkerReply:
    try:
        inputs = [tensor.array() for tensor in request.inputs]
        value = run_layer(request, inputs) if request.framework == "keras" else _graph(request.recipe)(inputs)
        return WorkerReply(PackedArray.of(dense_array(value)))
    except Exception as error:
        return WorkerReply(error=_summary(error))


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


def _summary(error: Exception) -> str:
    text = re.sub(r"\x1b\[[0-9;]*m", "", getattr(error, "message", None) or str(error))
    return " ".join(text.split())[:_MAX_ERROR_CHARACTERS] or type(error).__name__


if __name__ == "__main__":
    main()
