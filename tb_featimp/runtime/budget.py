"""Says how many rows a question can afford.

Costs are counted and not timed, so that the same files always give the same answer.
"""

from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.runtime import backends
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner

_MULTIPLICATIONS = 4e10  # About a second on one core.
_VALUES = 1 << 24  # Computed in one run of all the rows: a wider network is slow whatever it does.
_FEWEST_ROWS, _FEWEST_WIDE_ROWS = 250, 32  # Below the first, an effect's error passes a twentieth of it.
_SPARE_VALUES = 1 << 26  # Some hundredths of a second.
_ASKED_VALUES = 1 << 29  # About a second, which someone who has asked will wait.
_OPAQUE_VALUES = 20_000  # What a row's way through a back end counts for, since its inside is not known.
_MOST_REPEATS = 4  # After that, nearly all of the error comes from the choice of rows.


def opaque_nodes(runner: Runner, rows: Rows) -> list[int]:
    """Returns the nodes that a back end must run to get from these rows to the targets."""
    needed = runner.network.upstream(runner.targets, stop_at=rows.values)
    return [i for i in needed if i in runner.network.opaque and i not in rows.values]


def affordable_rows(runner: Runner, rows: Rows, runs: int) -> int:
    """Returns how many of the rows an estimate can run so many times, each time with one feature changed.

    Raises `CannotRunError` where that needs a back end that is absent, refuses, or would take too long.
    """
    network, runs = runner.network, max(runs, 1)
    nodes, opaque = network.nodes, opaque_nodes(runner, rows)
    backends.check(network, opaque)
    layers = {i for i in network.upstream(runner.targets) if isinstance(nodes[i].op, ops.Linear)}
    # A change costs a first layer only a few of its kernel's rows.
    later = layers.intersection(network.downstream(j for i in layers for j in network.consumers[i]))
    products = sum(nodes[i].width * (nodes[nodes[i].inputs[0]].sizes() or (1,))[-1] for i in later)
    count = min(
        len(rows),
        max(_FEWEST_ROWS, int(_MULTIPLICATIONS / max(runs * products, 1))),
        max(_FEWEST_WIDE_ROWS, _VALUES // max(runner.row_values, 1)),
    )
    if not opaque:
        return count
    used = {i: backends.BACKENDS[network.opaque[i].framework] for i in opaque}
    share = sum(nodes[j].width / backend.values for i, backend in used.items() for j in (i, *nodes[i].inputs))
    sendable = int(1 / (runs * share))
    if sendable < min(count, _FEWEST_ROWS) or sum(runs / backend.calls for backend in used.values()) > 1:
        raise CannotRunError(
            "Running it for every feature would take too long here. Measuring on data does so."
        )
    return min(count, sendable)


def affordable_repeats(runner: Runner, rows: Rows, runs: int) -> int:
    """Returns how often a small model can repeat all those runs before anyone would notice."""
    if opaque_nodes(runner, rows):
        return 1
    return min(_MOST_REPEATS, max(1, _SPARE_VALUES // max(runs * len(rows) * runner.row_values, 1)))


def rows_for_question(
    runner: Runner, rows: Rows, runs: int, fewest: int, most: int, seconds: float = 1
) -> int:
    """Returns how many rows, within these bounds, can be run so many times in about so many seconds."""
    values = runner.row_values + _OPAQUE_VALUES * bool(opaque_nodes(runner, rows))
    return max(fewest, min(most, int(seconds * _ASKED_VALUES / max(runs * values, 1))))
