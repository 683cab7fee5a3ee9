"""The operations of the neutral network."""

from tb_featimp.network.ops.arithmetic import (
    Affine,
    Apply,
    Cast,
    Combine,
    Contract,
    Impute,
    Reduce,
    Rescale,
    Select,
    Standardize,
)
from tb_featimp.network.ops.base import ABSENT, DType, Op, Shape, WeightSource, Word
from tb_featimp.network.ops.encodings import Codes, Embed, OneHot
from tb_featimp.network.ops.ids import Bucketize, Categorize, Cross, Hash, Lookup, ModPartition
from tb_featimp.network.ops.linear import Dense, Einsum, Linear
from tb_featimp.network.ops.lists import Fill, Ignore, Length, Places, Restrict, Split
from tb_featimp.network.ops.sources import Constant, Input, Marginal, Opaque, Parameter
from tb_featimp.network.ops.structure import Concat, Index, Reshape, Transpose

__all__ = [
    "ABSENT",
    "Affine",
    "Apply",
    "Bucketize",
    "Cast",
    "Categorize",
    "Codes",
    "Combine",
    "Concat",
    "Constant",
    "Contract",
    "Cross",
    "DType",
    "Dense",
    "Einsum",
    "Embed",
    "Fill",
    "Hash",
    "Ignore",
    "Impute",
    "Index",
    "Input",
    "Length",
    "Linear",
    "Lookup",
    "Marginal",
    "ModPartition",
    "OneHot",
    "Op",
    "Opaque",
    "Parameter",
    "Places",
    "Reduce",
    "Rescale",
    "Reshape",
    "Restrict",
    "Select",
    "Shape",
    "Split",
    "Standardize",
    "Transpose",
    "WeightSource",
    "Word",
]
