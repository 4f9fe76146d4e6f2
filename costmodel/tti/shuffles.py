"""Which kind of shuffle a mask is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from costmodel.ir.types import Type, VectorType


def classify_shuffle(mask: Sequence[int], source: Type, second_is_undefined: bool) -> tuple[str, Type]:
    """The kind and the type that names it: the result's. The kind is empty if the shuffle moves nothing."""
    assert isinstance(source, VectorType)
    lanes, length = source.lanes, len(mask)
    result = source.with_lanes(length)
    if second_is_undefined:
        mask = [index if index < lanes else -1 for index in mask]
    used = [index for index in mask if index >= 0]
    if used and min(used) >= lanes:
        mask, used = [index - lanes if index >= 0 else -1 for index in mask], [index - lanes for index in used]

    def fits(pattern: Iterable[int]) -> bool:
        return all(index in (-1, wanted) for index, wanted in zip(mask, pattern, strict=False))

    if source.scalable:
        return ("broadcast" if used else ""), result
    if not used or (length == lanes and fits(range(length))):
        return "", result
    start = next(index - position for position, index in enumerate(mask) if index >= 0)
    consecutive = start >= 0 and fits(range(start, start + length))
    if max(used) < lanes:
        if consecutive and length != lanes:
            return ("extract.high" if start else "extract" if length < lanes else "widen"), result
        if len(set(used)) == 1 and len(used) > 1:
            return "broadcast", result
        if length == lanes and fits(range(lanes - 1, -1, -1)):
            return "reverse", result
        if consecutive and 2 * len(used) <= lanes:  # A step of a shuffle tree, which needs only half a vector.
            return "extract.high", source.with_lanes(max(2, len(used)))
        return "permute", source.with_lanes(max(length, lanes))
    if consecutive:
        return ("splice" if start else "concat"), result
    if length == lanes and all(index in (-1, position, position + lanes) for position, index in enumerate(mask)):
        return "select", result
    for odd in (0, 1):
        if length == lanes and fits(
            position - position % 2 + odd + lanes * (position % 2) for position in range(lanes)
        ):
            return "transpose", result
    return "permute2", source.with_lanes(max(length, lanes))
