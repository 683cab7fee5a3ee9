"""The bounds that query parameters are checked against."""

from typing import Annotated

from msgspec import Meta

from tb_featimp.limits import MAX_PAGE_ROWS, MAX_TENSOR_RANK

NonNegativeInt = Annotated[int, Meta(ge=0, lt=2**62)]
Axis = Annotated[int, Meta(ge=0, lt=MAX_TENSOR_RANK)]
PageSize = Annotated[int, Meta(ge=1, le=MAX_PAGE_ROWS)]
