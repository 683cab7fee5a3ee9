"""Records a fitted scikit-learn transformer before the model."""

import copy
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tb_featimp.arrays import Array
from tb_featimp.data.binding.inputs import Binding
from tb_featimp.data.tables import read_table
from tb_featimp.errors import UnreadableError, UsageError
from tb_featimp.importers.onnx.recorded import Preprocessor, Recording, bare_description
from tb_featimp.network.graph import Network
from tb_featimp.phrases import listed
from tb_featimp.training.recording.rows import InputRows, batch_of

_WAY_OUT = "Give record the rows as the model takes them, without preprocess=."


@dataclass(frozen=True)
class Preprocessing:
    stored: Preprocessor
    raw: Any
    """The raw rows."""
    prepared: InputRows

    @classmethod
    def of(cls, transformer: Any, raw: Any, names: Sequence[str] | None) -> "Preprocessing":
        if not (hasattr(transformer, "transform") and hasattr(transformer, "get_params")):
            raise UsageError(f"preprocess must be a fitted scikit-learn transformer. {_WAY_OUT}")
        try:
            matrix = transformer.transform(raw)
            pickled = pickle.dumps(_without_paths(transformer))
        except Exception as error:  # A transformer may hold the user's own code, which may raise anything.
            raise UsageError(f"preprocess cannot be applied to these rows and stored: {error}") from error
        columns = list(map(str, getattr(raw, "columns", ()) if names is None else names))
        if columns and not len(set(columns)) == len(columns) == raw.shape[1]:
            raise UsageError(f"The rows have {raw.shape[1]:,} columns, but {len(set(columns)):,} names.")
        if names is not None and list(getattr(transformer, "feature_names_in_", columns)) != columns:
            raise UsageError("preprocess was fitted on named columns, so leave feature_names out.")
        stored = Preprocessor(pickled, columns or None)
        try:
            unknown = {column.unknown_step for column in stored.preparation().columns}
        except UnreadableError as error:
            raise UsageError(f"preprocess cannot be recorded, since {error}. {_WAY_OUT}") from error
        if steps := sorted(filter(None, unknown)):
            raise UsageError(f"{listed(steps, str)} cannot be repeated without scikit-learn. {_WAY_OUT}")
        dense = matrix.toarray() if hasattr(matrix, "toarray") else getattr(matrix, "values", matrix)
        return cls(stored, raw, batch_of(dense))

    def feeds(self, recording: Recording, network: Network, batch: InputRows) -> dict[int, Array]:
        """Returns the raw rows behind some prepared ones, as the values of the network's `Input` nodes."""
        chosen, names = self.raw.take(batch.origins, axis=0), self.stored.columns
        if names:
            columns = (
                chosen.iloc[:, i] if hasattr(chosen, "iloc") else chosen[:, i] for i in range(len(names))
            )
            chosen = dict(zip(names, columns, strict=True))
        table = read_table(chosen)
        return Binding(bare_description(network, recording.shapes), table, None).read(table.sample)[0]


def _without_paths(transformer: Any) -> Any:
    """Returns the transformer without the folders that a pipeline may name to cache in."""
    caches = {name: None for name in transformer.get_params() if name.rpartition("__")[2] == "memory"}
    return copy.deepcopy(transformer).set_params(**caches) if caches else transformer
