"""Collects the ONNX nodes that stand for a logged graph's operations."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tb_featimp.checkpoints.onnx import messages
from tb_featimp.importers.add_graph.logged import LoggedNode
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.onnx.arithmetic import COMPARISONS
from tb_featimp.importers.onnx.values import require

OPSET = 20  # The first with Gelu.
_PRINTED_STEP = 1e-4  # PyTorch prints a tensor's values with four decimals.


class Writer:
    def __init__(self, nodes: dict[str, LoggedNode]) -> None:
        self.nodes = nodes
        self.model = messages.Model(opset_import=[{"version": OPSET}])
        self.rounding = 0.0
        """The largest relative error that printing may have given a constant in use."""
        self.integral: set[str] = set()
        """The tensors that hold integers or truth values. The log states no types."""

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"#{len(self.model.graph.node)}"
        self.model.graph.node.append(messages.make_node(op_type, inputs, [name], **attributes))
        if self._gives_integers(op_type, inputs, attributes):
            self.integral.add(name)
        return name

    def _gives_integers(self, op_type: str, inputs: Sequence[str], attributes: Mapping[str, Any]) -> bool:
        if op_type == "Constant":
            return bool(attributes["value"].dtype.kind != "f")
        if op_type == "Cast":
            return "float" not in messages.TYPES[attributes["to"]]
        typed_by = inputs[-1:] if op_type == "CastLike" else inputs[:1]
        return op_type in (*COMPARISONS, "IsNaN", "Shape") or self.integral.issuperset(typed_by)

    def name(self, result: str, name: str) -> None:
        """Gives a result the name by which later operations refer to it."""
        self.model.graph.node.append(messages.make_node("Identity", [result], [name]))
        if result in self.integral:
            self.integral.add(name)

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        return self.add("Constant", value=np.array(value, dtype))

    def printed_tensor(self, text: str) -> str:
        """Adds a constant such as "tensor([0.5000, 2.0000], dtype=torch.float64)"."""
        numbers = re.sub(r"(,\s*\w+=[^,]*)*\)$", "", text.removeprefix("tensor("))
        as_json = re.sub(r"\.(?!\d)", ".0", numbers).lower().replace("inf", "Infinity")
        try:
            values = np.array(json.loads(as_json))
        except (ValueError, RecursionError) as error:  # A long tensor is printed with dots in it.
            raise UnsupportedError from error
        require(values.dtype.kind in "bif")
        if re.search(r"\.\d{4}(?![\de])", numbers):
            smallest = np.abs(values[values != 0]).min(initial=1)
            self.rounding = max(self.rounding, float(_PRINTED_STEP / 2 / smallest))
        return self.constant(values, np.float32 if values.dtype.kind == "f" else values.dtype.type)


class LoggedCall:
    """One logged operation, whose arguments come in the order of its schema."""

    def __init__(self, writer: Writer, node: LoggedNode) -> None:
        self.writer, self.node = writer, node
        self.add, self.constant = writer.add, writer.constant
        self.kind = node.op.removeprefix("aten::").removesuffix("_")

    def argument(self, position: int) -> LoggedNode:
        require(position < len(self.node.inputs) and self.node.inputs[position] in self.writer.nodes)
        return self.writer.nodes[self.node.inputs[position]]

    def __getitem__(self, position: int) -> str:
        """Returns the name of an argument as a tensor."""
        return self.argument(position).name

    def has(self, position: int) -> bool:
        if position >= len(self.node.inputs):
            return False
        return self.argument(position).op != "prim::Constant" or self.argument(position).printed is not None

    def items(self, position: int) -> "LoggedCall":
        """Returns a list as a call whose arguments are its items."""
        require(self.argument(position).op == "prim::ListConstruct")
        return LoggedCall(self.writer, self.argument(position))

    def number(self, position: int) -> float:
        argument = self.argument(position)
        require(argument.op == "prim::Constant" and is_number(argument.printed or ""))
        return float(argument.printed or "")

    def integer(self, position: int) -> int:
        argument = self.argument(position)
        require(argument.op == "prim::Constant" and re.fullmatch(r"-?\d{1,19}", argument.printed or ""))
        return min(max(int(argument.printed or ""), -(2**62)), 2**62)

    def integers(self, position: int) -> list[int]:
        if self.argument(position).op != "prim::ListConstruct":
            return [self.integer(position)]
        items = self.items(position)
        return [items.integer(i) for i in range(len(items.node.inputs))]

    def like(self, position: int, model: str) -> str:
        """Returns an argument in the type of another tensor, since ONNX promotes no types."""
        return self.add("CastLike", self[position], model)


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?(inf|\d+(\.\d*)?(e[-+]?\d+)?)", text))
