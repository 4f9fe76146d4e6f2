"""Known bits: which bits of an integer are sure to be 0 or 1, from those of its operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from costmodel.ir.meaning import FOLDED, LOW_BITS_FROM_LOW_BITS, fold
from costmodel.ir.types import IntType
from costmodel.ir.values import Value

_BIT_BY_BIT = ("and", "or", "zext", "sext", "trunc", "freeze")
"""Where more bits are set in an operand, no fewer are in the result."""


class Bits(NamedTuple):
    """An integer of which some bits are known. The others are 0 in `least` and 1 in `most`."""

    least: int
    most: int

    @staticmethod
    def of_leaf(value: Value) -> Bits:
        """All of a constant's, and none of any other's."""
        ones = (1 << value.type.bits) - 1
        return Bits(0, ones) if value.number is None else Bits(value.number & ones, value.number & ones)

    @property
    def number(self) -> int | None:
        return self.least if self.least == self.most else None

    @property
    def unknown(self) -> int:
        return self.least ^ self.most

    def either(self, other: Bits) -> Bits:
        return Bits(self.least & other.least, self.most | other.most)


def is_followed(value: Value) -> bool:
    """Whether `bits_of` can tell anything from its operands."""
    return value.op in FOLDED and isinstance(value.type, IntType) and isinstance(value.arguments[-1].type, IntType)


def bits_of(value: Value, operands: Sequence[Bits]) -> Bits:
    width = value.type.bits if value.op in ("abs", "ctlz", "cttz") else value.arguments[-1].type.bits
    return result_bits(value.predicate or value.op, operands, width, value.type.bits)


def moves_bits(op: str, amount: int | None) -> bool:
    """Whether it shifts or masks by a constant, as an unsigned division by a power of two does too."""
    return amount is not None and (
        op in ("shl", "lshr", "ashr") or (op in ("udiv", "urem") and amount.bit_count() == 1)
    )


def result_bits(name: str, operands: Sequence[Bits], width: int, result_width: int) -> Bits:
    """Of an operation or a compare on operands of `width` bits."""
    first, last, ones = operands[0], operands[-1], (1 << result_width) - 1
    if (number := fold(name, [each.number for each in operands], width, result_width)) is not None:
        return Bits(number, number)
    if name == "select":
        arms = operands[1:] if first.number is None else [operands[2 - first.number]]
        return arms[0].either(arms[-1])
    are_natural = (first.most | last.most) >> width - 1 == 0
    name = "urem" if name == "srem" and are_natural else "or" if name == "add" and not first.most & last.most else name
    if name in _BIT_BY_BIT or moves_bits(name, last.number):
        least, most = (fold(name, ends, width, result_width) for ends in zip(*operands, strict=True))
        return Bits(0, ones) if least is None or most is None else Bits(least, most)
    unknown = first.unknown | last.unknown
    if name in LOW_BITS_FROM_LOW_BITS:
        unknown = unknown if name == "xor" else -(unknown & -unknown) & ones  # A carry reaches all above.
        result = fold(name, [first.least, last.least], width) or 0
        return Bits(result & ~unknown, result | unknown)
    if name in ("eq", "ne") and (first.least ^ last.least) & ~unknown:
        return Bits(name == "ne", name == "ne")
    if name[1:] in ("lt", "le", "gt", "ge") and (name[0] == "u" or are_natural):
        answers = [fold(name, pair, width, 1) or 0 for pair in ((first.least, last.most), (first.most, last.least))]
        return Bits(min(answers), max(answers))
    return Bits(0, ones)
