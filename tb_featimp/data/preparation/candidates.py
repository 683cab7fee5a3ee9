"""The ways in which saved preprocessors and names combine to fill a matrix of a given width."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from tb_featimp.importers.preprocessors.columns import Column, Preparation
from tb_featimp.importers.preprocessors.contents import Saved, words_in
from tb_featimp.importers.preprocessors.encoders import label_encoded
from tb_featimp.network import ops

_MOST_COMBINED = 12  # Pairs are tried among this many files.
_OF_ENCODERS = {"enc", "encode", "encoded", "encoder", "encoders", "encoding", "label", "lbl", "le"}


@dataclass(frozen=True)
class PreparationCandidate:
    preparation: Preparation
    files: tuple[Saved, ...]

    def content(self) -> object:
        """Returns what is equal for two candidates that give the same network."""
        return [column.content() for column in self.preparation.columns]


def candidates_for(width: int, saved: Sequence[Saved]) -> list[PreparationCandidate]:
    """Returns the whole preparations of that width or, failing those, what lists of names and parts give."""
    fitted = [PreparationCandidate(s.preparation, (s,)) for s in saved if s.preparation]
    names = [s for s in saved if s.names and not s.is_header]
    whole = [c for c in fitted if len(c.preparation.columns) == width]
    # An imputer that is saved beside a scaler goes before it, and is no rival.
    whole = [c for c in whole if not _only_imputes(c.preparation)] or whole
    found = [named for candidate in whole for named in _with_names(candidate, names)]
    found = found or [
        PreparationCandidate(Preparation.of(s.names), (s,))
        for s in names
        if s.names and len(s.names) == width
    ]
    found = found or [
        PreparationCandidate(_side_by_side(a.preparation, b.preparation), a.files + b.files)
        for a, b in permutations(fitted[:_MOST_COMBINED], 2)
        if len(a.preparation.columns) + len(b.preparation.columns) == width and _are_apart(a, b)
    ]
    return [each for candidate in found for each in completed(candidate, saved)]


def completed(candidate: PreparationCandidate, saved: Sequence[Saved]) -> list[PreparationCandidate]:
    """Puts before a candidate the steps that make some of its columns: scalers, then encoders, then imputers.

    Two that would make the same column are rivals, and each gives a result.
    """
    results = [candidate]
    others = [(s, s.preparation) for s in saved if s.preparation and s not in candidate.files]
    for stage in range(3):
        steps = [(file, step) for file, step in others if _stage(step) == stage]
        results = [each for result in results for each in _before(result, steps)]
        results = [_with_label_encoders(result, saved) for result in results] if stage == 1 else results
    return results


def encoder_for(name: str, saved: Sequence[Saved]) -> Saved | None:
    """Returns the one label encoder that is called after a column, as `le_gender.pkl` is after Gender."""
    stems = {"".join(words_in(name)), "".join(word for word in words_in(name) if word not in ("id", "input"))}
    named = [s for s in saved if s.classes and not stems.isdisjoint(filter(None, _stems(s)))]
    return named[0] if len({s.classes for s in named}) == 1 else None


def column_of(encoder: Saved) -> str:
    """Returns what a label encoder's own name says of its column."""
    own = [word for word in encoder.words if word not in _OF_ENCODERS]
    return encoder.own_name if own == encoder.words else "_".join(own)


def _stems(encoder: Saved) -> set[str]:
    own = words_in(column_of(encoder))
    return {"".join(encoder.words), "".join(own), "".join(word for word in own if word != "id")}


def _with_names(candidate: PreparationCandidate, lists: Sequence[Saved]) -> Iterator[PreparationCandidate]:
    preparation = candidate.preparation
    fitting = [s for s in lists if s.names and len(s.names) == len(preparation.sources)]
    if preparation.is_named or not fitting:
        yield candidate
        return
    yield from (
        PreparationCandidate(preparation.named(s.names or ()), (*candidate.files, s)) for s in fitting
    )


def _before(
    candidate: PreparationCandidate, steps: Sequence[tuple[Saved, Preparation]]
) -> list[PreparationCandidate]:
    preparation, fitting = candidate.preparation, []
    for file, step in steps[: 4 * _MOST_COMBINED]:
        if not step.is_named and _only_imputes(step) and len(step.sources) == len(preparation.sources):
            step = step.named([str(s) for s in preparation.sources]) if preparation.is_named else step
        if _may_precede(step, preparation) and preparation.after(step):
            fitting.append((file, step))
    for i, (_, step) in enumerate(fitting):
        made = {column.name for column in step.columns}
        for _, other in fitting[:i]:
            if made & {column.name for column in other.columns} and step != other:
                return [_then(candidate, [pair]) for pair in fitting]
    return [_then(candidate, fitting)]


def _then(
    candidate: PreparationCandidate, steps: Sequence[tuple[Saved, Preparation]]
) -> PreparationCandidate:
    for file, step in steps:
        if _may_precede(step, candidate.preparation) and (both := candidate.preparation.after(step)):
            candidate = PreparationCandidate(both, (*candidate.files, file))
    return candidate


def _may_precede(step: Preparation, later: Preparation) -> bool:
    """Returns whether one preparation can come before another.

    No column is scaled twice: a second scaler is another model's, or a part of the first.
    """
    scaled = {column.name for column in step.columns if column.is_scaled}
    return not any(column.source in scaled and column.is_scaled for column in later.columns)


def _with_label_encoders(candidate: PreparationCandidate, saved: Sequence[Saved]) -> PreparationCandidate:
    numbers = (c for c in candidate.preparation.columns if isinstance(c.source, str) and not c.categories)
    for column in numbers if any(s.classes for s in saved) else ():
        encoder = encoder_for(str(column.source), saved)
        if encoder and encoder.classes and _may_hold_codes(column, len(encoder.classes)):
            step = Preparation((str(column.source),), (label_encoded(str(column.source), encoder.classes),))
            candidate = _then(candidate, [(encoder, step)])
    return candidate


def _may_hold_codes(column: Column, count: int) -> bool:
    means = (step.operands[0] for step in column.steps[:1] if isinstance(step.op, ops.Standardize))
    return all(0 <= mean <= count - 1 for mean in means)


def _only_imputes(preparation: Preparation) -> bool:
    return not any(c.is_scaled or c.categories or c.unknown_step for c in preparation.columns)


def _stage(preparation: Preparation) -> int:
    return 2 if _only_imputes(preparation) else 1 if any(c.categories for c in preparation.columns) else 0


def _are_apart(a: PreparationCandidate, b: PreparationCandidate) -> bool:
    """Says whether these are a scaler and an encoder of different columns."""
    first, second = a.preparation, b.preparation
    are_named = first.is_named and second.is_named and set(first.sources).isdisjoint(second.sources)
    return are_named and {_stage(first), _stage(second)} == {0, 1}


def _side_by_side(left: Preparation, right: Preparation) -> Preparation:
    return replace(left, sources=left.sources + right.sources, columns=left.columns + right.columns)
