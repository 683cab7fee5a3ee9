"""Tells a loss from other arithmetic on predictions and raw data, and names it as Keras does."""

from tb_featimp.importers.graphdef.flow import Flow
from tb_featimp.importers.graphdef.graph import Operation, Tensor

CROSS_ENTROPIES = {
    "SoftmaxCrossEntropyWithLogits": "categorical_crossentropy",
    "SparseSoftmaxCrossEntropyWithLogits": "sparse_categorical_crossentropy",
}
_RESCALINGS = ("Div", "Log", "Log1p", "Mul", "RealDiv", "Sqrt", "Sub")


def name_loss(flow: Flow, op: Operation, prediction: Tensor) -> tuple[bool, str | None]:
    """Says whether the operation starts a loss, and which. "crossentropy" leaves the kind to the link."""
    if op.type in CROSS_ENTROPIES:
        return True, CROSS_ENTROPIES[op.type]
    if op.type == "SquaredDifference":
        return True, "mean_squared_error"
    if op.type == "Sub":
        return True, _of_errors(flow, op)
    if op.type != "Mul":
        return False, None
    if prediction.origin.op.type in ("Log", "LogSoftmax"):
        return True, "crossentropy"
    for user in flow.users(op):
        if user.type == "Sub" and user.input(-1).op is op:
            minuend = user.input(0).origin.op.type
            is_positive_part = minuend in ("Select", "SelectV2", "Relu", "Maximum", "Softplus")
            return (
                True,
                "binary_crossentropy" if is_positive_part else "poisson" if minuend == "Exp" else None,
            )
    # The logistic loss with a weight on the positive class.
    is_weighted = any(
        user.type in ("Add", "AddV2") and "logistic_loss" in user.name for user in flow.users(op)
    )
    return is_weighted, "binary_crossentropy"


def rescales_labels(flow: Flow, loss: Operation) -> bool:
    """Says whether a regression's labels go through arithmetic on their way to the loss."""
    labels = [op for op in flow.sources(loss) if op not in flow.weighted]
    steps = {op.type for op in flow.before(labels) & flow.data}
    return loss.type in ("Sub", "SquaredDifference") and not steps.isdisjoint(_RESCALINGS)


def _of_errors(flow: Flow, errors: Operation) -> str | None:
    for user in flow.users(errors):
        is_product = user.type == "Mul" and len(set(user.inputs)) == 1
        if is_product or user.type in ("Square", "Pow", "L2Loss"):
            return "mean_squared_error"
        if user.type == "Abs":
            is_clipped = any(later.type in ("Minimum", "LessEqual") for later in flow.users(user))
            return "huber" if is_clipped else "mean_absolute_error"
    return None
