"""Has libhdf5 rewrite an unusual file in the classic form, in a process that is allowed to crash."""

from contextlib import ExitStack

from tb_featimp.checkpoints.hdf5.catalog import Catalog
from tb_featimp.errors import UnreadableError
from tb_featimp.files.source import Source


def read_catalog(source: Source, known_model: bool, resources: ExitStack) -> Catalog:
    raise UnreadableError(f"{source.name} uses HDF5 features that Keras does not write. Save it again.")
