"""Which kind of shuffle a mask is, and what an irregular one costs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from costmodel.ir.types import Type, VectorType
from costmodel.ir.values import Instruction
from costmodel.tti.cost import FREE, Cost
from costmodel.tti.derivation import Prices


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


def cost_by_registers(shuffle: Instruction, prices: Prices) -> Cost | None:
    """The price of a shuffle whose vectors take several registers; None for one that a row prices better.

    Each register of the result costs one shuffle fewer than the registers that it draws on, and nothing if it is a
    copy of one.
    """
    source, mask = shuffle.operands[0].type, shuffle.details.indices
    if not isinstance(source, VectorType) or source.scalable:
        return None
    legal = prices.legalizer.legalize(source.with_lanes(max(len(mask), source.lanes)))
    if "split" not in legal.actions or legal.type.scalar != source.scalar:
        return None
    lanes = legal.type.lanes
    padding = -source.lanes % lanes  # The second source starts in a register of its own.
    indices = [index + padding * (index >= source.lanes) for index in mask]
    cost = FREE
    for start in range(0, len(indices), lanes):
        wanted = [(position, index) for position, index in enumerate(indices[start : start + lanes]) if index >= 0]
        registers = len({index // lanes for _, index in wanted})
        in_place = all(index % lanes == position for position, index in wanted)
        if registers > 1:
            cost += (registers - 1) * prices.of("shuffle.select" if in_place else "shuffle.permute2", legal.type)
        elif not in_place:
            cost += prices.of("shuffle.permute", legal.type)
    return replace(cost, steps=tuple(dict.fromkeys(cost.steps))).because(f"register by register, as {legal.type}")
