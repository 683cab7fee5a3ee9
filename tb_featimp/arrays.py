"""The array type that every layer passes around."""

import math
from typing import Any, SupportsFloat, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def finite_or_none(value: SupportsFloat) -> float | None:
    """Results hold None, never NaN or an infinity, so that they are valid JSON."""
    number = float(value)
    return number if math.isfinite(number) else None
