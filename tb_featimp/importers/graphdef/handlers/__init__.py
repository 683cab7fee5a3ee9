"""What each type of TensorFlow operation means. Handlers of one type are tried in the order listed here."""

from tb_featimp.importers.graphdef.handlers import (
    arithmetic,
    control,
    folding,
    layers,
    products,
    shapes,
    sources,
    sparse,
    tables,
    training,
)
from tb_featimp.importers.graphdef.interpreter import Handler

HANDLERS: dict[str, list[Handler]] = {}
for _module in (sources, control, training, sparse, folding, tables, products, layers, arithmetic, shapes):
    for _types, _handler in _module.HANDLERS:
        for _type in _types:
            HANDLERS.setdefault(_type, []).append(_handler)
