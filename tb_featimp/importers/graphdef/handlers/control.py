"""Operations that pass a value on, or choose a branch."""

from tb_featimp.importers.errors import CrossesRowsError
from tb_featimp.importers.graphdef.constants import scalar
from tb_featimp.importers.graphdef.graph import Operation
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.values import DEAD, GraphValue, Known

_COPIES = (
    *("Identity", "RefIdentity", "ReadVariableOp", "Snapshot", "StopGradient", "PreventGradient"),
    *("CheckNumerics", "CheckNumericsV2", "EnsureShape", "GuaranteeConst", "Print", "_Component"),
)


def copy(t: Interpreter, op: Operation, value: GraphValue, *_: GraphValue) -> Result:
    return value


def switch(t: Interpreter, op: Operation, value: GraphValue, condition: GraphValue) -> Result:
    if not isinstance(condition, Known):
        return [value, value]
    return [DEAD, value] if scalar(condition) else [value, DEAD]


def merge(t: Interpreter, op: Operation, *branches: GraphValue) -> Result:
    return _agreed([value for value in branches if value is not DEAD] or [DEAD])


def choose(
    t: Interpreter, op: Operation, condition: GraphValue, chosen: GraphValue, other: GraphValue
) -> Result:
    if isinstance(condition, Known):
        return chosen if scalar(condition) else other
    return _agreed([chosen, other])


def _agreed(branches: list[GraphValue]) -> GraphValue:
    """Returns the value that every branch gives. Only then does a condition on the whole batch do no harm."""
    if any(value != branches[0] for value in branches):
        raise CrossesRowsError
    return branches[0]


HANDLERS = (
    (_COPIES, copy),
    (["Switch", "RefSwitch"], switch),
    (["Merge"], merge),
    (["_Choose"], choose),
)
