"""The predicates of `icmp` and `fcmp`."""

from __future__ import annotations

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_OF_FLOATS = {"ord": "uno", "uno": "ord", "true": "false", "false": "true"}


def mirrored(predicate: str) -> str:
    """The predicate that gives the same answer once the operands are swapped."""
    return predicate[:-2] + _MIRRORED.get(predicate[-2:], predicate[-2:])


def opposite(predicate: str, *, floats: bool = False) -> str:
    """The predicate that gives the other answer."""
    if not floats:
        return predicate[:-2] + _OPPOSITE[predicate[-2:]]
    return _OF_FLOATS.get(predicate) or ("u" if predicate[0] == "o" else "o") + _OPPOSITE[predicate[1:]]
