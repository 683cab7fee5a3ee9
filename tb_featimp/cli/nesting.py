"""Puts the members of a group under it in a ranked table."""

from collections.abc import Iterator, Mapping, Sequence

_INDENT = "  "


def nested(
    sizes: Mapping[str, float], groups: Mapping[str, Sequence[str]]
) -> Iterator[tuple[int | None, str, str]]:
    """Yields the rank, name and label of each feature and group, largest first. A member has no rank."""
    members = {name for own in groups.values() for name in own}
    ranked = sorted(sizes, key=lambda name: -sizes[name])
    for rank, name in enumerate((name for name in ranked if name not in members), 1):
        yield rank, name, name
        if name in groups:
            yield from ((None, own, _INDENT + own) for own in ranked if own in groups[name])
