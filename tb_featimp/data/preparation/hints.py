"""What to tell someone whose features are still called `input[7]`."""

from collections.abc import Sequence

from tb_featimp.data.binding.columns import input_at
from tb_featimp.importers.preprocessors.contents import Saved
from tb_featimp.network.description import Description


def naming_hint(description: Description, saved: Sequence[Saved]) -> tuple[str, ...]:
    """Returns a note on how to supply names, if a matrix has none, with a table in the logdir that fits."""
    network = description.network
    inputs = [input_at(network, i) for i in network.inputs.values()] if network else []
    unnamed = [op for op in inputs if op.matrix and op.name.startswith(f"{op.matrix}[")]
    if len(unnamed) < 2:
        return ()
    note = (
        f"No file names the model's {len(unnamed):,} columns. Save their names beside it, as with "
        'json.dump(list(X.columns), open("columns.json", "w")), or the scaler or ColumnTransformer '
        "that was fitted on a data frame."
    )
    headers = (s for s in saved if s.is_header and s.names and len(s.names) - len(unnamed) in (0, 1))
    if table := next(headers, None):
        if len(table.names or ()) > len(unnamed):
            fit, use = ", with one more column for the label", "measure on it with --data and --label"
        else:
            fit, use = "", "give it to --features"
        note += f" The header of {table.path} would fit{fit}: if that is the model's order, {use}."
    return (note,)
