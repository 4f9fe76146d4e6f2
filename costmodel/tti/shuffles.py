"""Which kind of shuffle a mask is, and what an irregular one costs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from costmodel.ir.types import Type, VectorType, int_type
from costmodel.ir.values import Instruction, Value
from costmodel.tti.cost import FREE, Cost
from costmodel.tti.derivation import Prices
from costmodel.tti.legalization import next_power_of_two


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
        if consecutive and length < lanes and start % next_power_of_two(length):
            return "permute", source  # Its lanes do not start a part of a register.
        if consecutive and length != lanes:
            return ("extract.high" if start else "extract" if length < lanes else "widen"), result
        if len(set(used)) == 1 and len(used) > 1:
            return "broadcast", result
        if length == lanes and fits(range(lanes - 1, -1, -1)):
            return "reverse", result
        if consecutive and 2 * len(used) <= lanes:  # A step of a shuffle tree, which needs only half a vector.
            return "extract.high", source.with_lanes(max(2, len(used)))
        reach = max(*used, *(position for position, index in enumerate(mask) if index >= 0)) + 1
        return "permute", source.with_lanes(max(lanes, min(length, next_power_of_two(reach))))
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


def cost_by_words(shuffle: Instruction, prices: Prices) -> tuple[Cost, list[Instruction]] | None:
    """The price of a shuffle that puts short vectors into a longer one, which a back end does as lanes of words.

    With it come the instructions that are then part of it: the loads of the short vectors, and their widening.
    """
    mask, lanes = shuffle.details.indices, shuffle.operands[0].type.lanes
    cost, covered = FREE, []
    for side, operand in enumerate(shuffle.operands):
        taken = [(at, index - side * lanes) for at, index in enumerate(mask) if index >= 0 and index // lanes == side]
        widening = operand if _is_widening(operand) and isinstance(operand, Instruction) else None
        short = widening.operands[0] if widening else operand
        if not taken or (lanes == len(mask) and not widening and all(at == index for at, index in taken)):
            continue  # It is the vector that is inserted into.
        start, width = taken[0][0], short.type.lanes
        is_word = short.type.bits in (16, 32, 64) and short.type.scalar.bits >= 8 and not len(mask) % width
        if not is_word or start % width or taken != [(start + at, at) for at in range(width)] or len(mask) <= width:
            return None
        words = VectorType(int_type(short.type.bits), len(mask) // width)
        is_loaded = isinstance(short, Instruction) and short.opcode == "load" and len(short.users) == 1
        is_one_move = prices.legalizer.legalize(words.scalar).parts == 1 and prices.tables.has_row(
            "gather(load)", (words,)
        )
        if not (is_loaded and isinstance(short, Instruction) and is_one_move):
            return None
        cost += prices.of("gather(load)", words)
        covered += [short, *([widening] if widening else [])]
    return (cost, covered) if covered and not cost.hand_written else None


def _is_widening(value: Value) -> bool:
    if not isinstance(value, Instruction) or value.opcode != "shufflevector" or len(value.users) != 1:
        return False
    lanes, mask = value.operands[0].type.lanes, value.details.indices
    return len(mask) > lanes and mask == (*range(lanes), *[-1] * (len(mask) - lanes))


def irregular_cost(shuffle: Instruction, prices: Prices) -> Cost | None:
    """None if the row for its kind prices it better."""
    if by_registers := _cost_by_registers(shuffle, prices):
        return by_registers
    source, mask = shuffle.operands[0].type, shuffle.details.indices
    if not isinstance(source, VectorType) or not _is_two_runs(mask, source.lanes):
        return None
    whole = source.with_lanes(max(len(mask), source.lanes))
    general, slides = (prices.of(name, whole) for name in ("shuffle.permute2", "shuffle.splice"))
    in_place = all(index < 0 or index % source.lanes == position for position, index in enumerate(mask))
    return None if in_place or general.hand_written or general < slides else slides.because("two runs of lanes")


def _is_two_runs(mask: Sequence[int], lanes: int) -> bool:
    """Whether a run of one source's lanes is put into a run of the other's, or beside it."""
    moves = [(index // lanes, index - position) for position, index in enumerate(mask) if index >= 0]
    return len({side for side, _ in moves}) == len(set(moves)) == 2 and len(list(groupby(moves))) <= 3


def _cost_by_registers(shuffle: Instruction, prices: Prices) -> Cost | None:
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
