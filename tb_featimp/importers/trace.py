"""What a tracer is given, and what it returns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.importers.saved import SavedMetadata
from tb_featimp.network.description import Doubt, Slot, Variable
from tb_featimp.network.graph import Network
from tb_featimp.results.report import Role

MISSING_VOCABULARY = "a lookup with no vocabulary"
"""The name of the opaque node that stands for one, until a mapping file supplies the words."""


@dataclass(frozen=True)
class Sources:
    """Everything that may record a model's structure. What was logged comes likeliest first."""

    reader: Reader
    logged_graphs: Callable[[], Iterable[bytes]] = tuple
    """Serialized GraphDefs from event files. Any of them may be of another model."""
    logged_configs: Callable[[], Iterable[bytes]] = tuple
    """Keras configs from event files, as JSON. Any of them may be of another model."""
    dataset: str | None = None
    """The user's choice among a graph's input pipelines."""

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {key: info.shape for key, info in self.reader.tensors.items()}

    @cached_property
    def saved(self) -> SavedMetadata:
        return SavedMetadata(self.reader)


@dataclass(frozen=True)
class Fact:
    """What a record says about one variable. What is left unset is worked out from its name and use."""

    role: Role | None = None
    slot: Slot | None = None
    """Implies the role "optimizer"."""
    counts_updates: bool = False
    names: tuple[str, ...] = ()
    """What training code calls it, where that differs from its key."""
    explanation: str | None = None
    """A whole sentence, for a variable that is neither a slot nor used by the network."""


@dataclass(frozen=True, eq=False)
class Trace:
    network: Network | None
    """None where the record tells about variables but not how they are joined; `notes` then says why."""
    source: str
    """A sentence on where the names and rows come from."""
    notes: tuple[str, ...] = ()
    cannot_run: str | None = None
    """Why rows of data must not be run through `network`."""
    facts: Mapping[str, Fact] = field(default_factory=dict)
    """By the checkpoint's keys."""
    trained: tuple[str, ...] = ()
    """The trainable weights in the order in which a Keras optimizer numbers its slots."""
    optimizer: Mapping[str, Any] | None = None
    """The serialized Keras optimizer: its `class_name` and `config`."""
    doubts: tuple[Doubt, ...] = ()
    """What limits the trust of estimates through `network`."""
    variables: Mapping[str, Variable] | None = None
    """All of them, from a format that needs no `facts` to tell their roles."""
    hints: Hints | None = None
    """What helps to infer a network, should none be recorded."""
    has_preprocessing: bool = False
    """True where `network` begins with a recorded preprocessor."""


Tracer: TypeAlias = Callable[[Sources], Trace | None]
"""Returns None where it finds no record of its kind. A `FeatimpError` that it raises becomes a note."""
