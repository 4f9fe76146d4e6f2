"""How the cases of two hand-written entries for one operation relate."""

from __future__ import annotations

from itertools import product, zip_longest

from costmodel.ir.spelling import parse_type
from costmodel.tables.entries import ELEMENT_CLASSES, Entry, TypePattern

ANY_TYPE = TypePattern("any")


def overlaps(one: Entry, other: Entry) -> bool:
    """Whether some query may match both, whatever their `when`."""
    return (
        one.op == other.op
        and (None in (one.uniform, other.uniform) or one.uniform == other.uniform)
        and all(_meet(*pair) for pair in zip(one.type, other.type, strict=False))
    )


def includes(wide: Entry, narrow: Entry) -> bool:
    """Whether every query that matches `narrow` surely matches `wide`."""
    return (
        wide.op == narrow.op
        and wide.uniform in (None, narrow.uniform)
        and wide.when in (None, narrow.when)
        and all(_includes(*pair) for pair in zip_longest(wide.type, narrow.type, fillvalue=ANY_TYPE))
    )


class EntryIndex:
    """Entries in the order in which they were added, found by what they may include."""

    def __init__(self) -> None:
        self._entries: dict[tuple[object, ...], list[tuple[int, Entry]]] = {}
        self._count = 0

    def add(self, entry: Entry) -> None:
        types = [str(each) if each.is_exact else "" for each in entry.type]
        while types and not types[-1]:
            types.pop()
        self._entries.setdefault((str(entry.op), str(entry.when or ""), *types), []).append((self._count, entry))
        self._count += 1

    def including(self, entry: Entry) -> list[Entry]:
        """At least all for which `includes(each, entry)` holds."""
        spellings = [
            types
            for count in range(len(entry.type) + 1)
            for types in product(*({str(each), ""} for each in entry.type[:count]))
        ]
        keys = [(str(entry.op), when, *types) for when in {"", str(entry.when or "")} for types in spellings]
        return [each for _, each in sorted(pair for key in keys for pair in self._entries.get(key, ()))]


def _meet(one: TypePattern, other: TypePattern) -> bool:
    elements_meet = _element_includes(one, other) or _element_includes(other, one)
    return ANY_TYPE in (one, other) or (_shapes_meet(one, other) and elements_meet)


def _includes(wide: TypePattern, narrow: TypePattern) -> bool:
    if ANY_TYPE in (wide, narrow):
        return wide == ANY_TYPE
    return _shapes_meet(wide, narrow) and wide.lanes in (None, narrow.lanes) and _element_includes(wide, narrow)


def _shapes_meet(one: TypePattern, other: TypePattern) -> bool:
    lanes_meet = None in (one.lanes, other.lanes) or one.lanes == other.lanes
    return (one.vector, one.scalable) == (other.vector, other.scalable) and lanes_meet


def _element_includes(wide: TypePattern, narrow: TypePattern) -> bool:
    if wide.element not in ELEMENT_CLASSES:
        return wide.element == narrow.element
    narrower = ELEMENT_CLASSES.get(narrow.element) or type(parse_type(narrow.element))
    return issubclass(narrower, ELEMENT_CLASSES[wide.element])
