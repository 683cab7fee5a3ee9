"""What may be run. A logdir can come from anyone, so whatever is not known to only compute is refused."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tb_featimp.errors import CannotRunError
from tb_featimp.network.ops import Opaque
from tb_featimp.phrases import RECORD_ADVICE

WAY_OUT = RECORD_ADVICE

_KERAS_MODULES = re.compile(
    r"keras(\.(layers|activations|initializers|regularizers|constraints|dtype_policies|models|ops))?"
    r"|keras\.src\.(ops\.(core|linalg|math|nn|numpy)|models\.functional|legacy\.layers)"
    r"|keras\.src\.(layers|initializers|regularizers|constraints)(\.\w+)+"
)
_KERAS_CODE = frozenset(
    {"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer", "TFOpLambda"}
)

# By the library that defines them. Being stateless is not enough: ReadFile and PyFuncStateless are.
_OP_LIBRARIES = re.compile(
    r"gen_(array|bitwise|clustering|control_flow|count|functional|linalg|math|nn|parsing|ragged_\w+|set"
    r"|sparse|special_math|spectral|string)_ops"
)
_UNSAFE_IN_THOSE = re.compile(r"ImmutableConst|Abort|Debug\w*|RemoteCall")


def check_recipe(op: Opaque) -> None:
    """Applies those of the rules that need no TensorFlow."""
    if op.framework == "keras":
        try:
            config = json.loads(op.recipe or b"{}")
            problem = next(_keras_problems({"class_name": op.name} | config), None)
        except (ValueError, TypeError, RecursionError):
            problem = f"{op.name}, whose configuration is damaged"
        if problem:
            raise CannotRunError(f"This model uses {problem}. That is never run from a logdir. {WAY_OUT}")
    if not op.recipe:
        raise CannotRunError(f"This model uses {op.name}, which cannot be rebuilt from the files. {WAY_OUT}")


def check_graph(graph: Any) -> None:
    """Looks at every node of a GraphDef and of its functions. Needs TensorFlow's registry."""
    import tensorflow as tf
    from tensorflow.python.framework import op_def_registry

    functions = {function.signature.name for function in graph.library.function}
    nodes = [*(node for function in graph.library.function for node in function.node_def), *graph.node]
    for name in dict.fromkeys(node.op for node in nodes):
        definition = op_def_registry.get(name)
        if definition is None and name in functions:
            continue
        library = getattr(getattr(tf.raw_ops, name, None), "__module__", "").rpartition(".")[2]
        is_known = definition is not None and _OP_LIBRARIES.fullmatch(library)
        if not is_known or definition.is_stateful or _UNSAFE_IN_THOSE.fullmatch(name):
            raise CannotRunError(
                f"{name} is refused, as it may keep state, touch files or call Python. {WAY_OUT}"
            )


def _keras_problems(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        name, module = value.get("class_name"), value.get("module")
        if name in _KERAS_CODE:
            yield f"a {name.strip('_')} layer or function, which is Python code"
        elif name == "function" and module != "keras.activations":
            yield f"the custom function {value.get('config')}"
        elif name and "module" in value and not _KERAS_MODULES.fullmatch(str(module)):
            # Keras 3 writes null for a class of the main script.
            yield f"the custom class {name}"
        if isinstance(value.get("vocabulary"), str):
            yield f"a layer that reads the file {value['vocabulary']}"
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keras_problems(item)
