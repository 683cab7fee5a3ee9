"""Reads pickles as data: nothing that a pickle names is imported or called.

Plain values, containers and NumPy arrays come back as themselves, and everything else as an `Instance`,
a `Global` or a `PersistentId`. A result may be cyclic or share parts, so go through it with `walk`, and
never print, compare or copy it whole.
"""

from tb_featimp.files.pickles.compression import HEAD_BYTES, may_be_pickle, read_file
from tb_featimp.files.pickles.parser import read_next
from tb_featimp.files.pickles.values import Global, Instance, KeyPath, OrderedItems, PersistentId, walk

__all__ = [
    "HEAD_BYTES",
    "Global",
    "Instance",
    "KeyPath",
    "OrderedItems",
    "PersistentId",
    "may_be_pickle",
    "read_file",
    "read_next",
    "walk",
]
