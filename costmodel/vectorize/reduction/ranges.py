"""The values that an integer can take, from those of its operands."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from costmodel.vectorize.reduction.kinds import MIN_MAX


class Range(NamedTuple):
    """The least and greatest value, read as signed."""

    low: int
    high: int

    @staticmethod
    def of_all(ranges: Iterable[Range]) -> Range:
        lows, highs = zip(*ranges, strict=True)
        return Range(min(lows), max(highs))

    @staticmethod
    def full(bits: int) -> Range:
        half = 1 << max(bits - 1, 0)
        return Range(-half, half - 1)

    @property
    def signed_bits(self) -> int:
        return 1 + max(max(self.high, 0).bit_length(), max(-self.low - 1, 0).bit_length())

    @property
    def bits(self) -> int:
        """Enough to hold it, if it is sign-extended when it may be negative and zero-extended otherwise."""
        return self.signed_bits if self.low < 0 else self.high.bit_length()


def result_range(op: str, bits: int, operands: Sequence[Range], operand_bits: int) -> Range:
    """Of an opcode or intrinsic whose result has `bits` bits and whose first operand has `operand_bits`."""
    found = _unwrapped(op, operands, operand_bits) if operands else None
    return found if found and found.signed_bits <= bits else Range.full(bits)


def _unwrapped(op: str, ranges: Sequence[Range], bits: int) -> Range | None:
    (low, high), (other_low, other_high) = ranges[0], ranges[-1]
    by = other_low if len(ranges) == 2 and other_low == other_high and 0 <= other_low < bits else None
    if op in ("sext", "trunc", "freeze"):
        return ranges[0] if op != "freeze" else None  # A frozen poison may be anything.
    if op == "zext" or (op == "lshr" and by is not None):
        low, high = (low, high) if low >= 0 else (0, (1 << bits) - 1)
        return Range(low >> (by or 0), high >> (by or 0))
    if op in ("shl", "ashr") and by is not None:
        return Range(low << by, high << by) if op == "shl" else Range(low >> by, high >> by)
    if op == "add":
        return Range(low + other_low, high + other_high)
    if op == "sub":
        return Range(low - other_high, high - other_low)
    if op == "mul":
        products = [one * other for one in ranges[0] for other in ranges[1]]
        return Range(min(products), max(products))
    if op == "and" and max(low, other_low) >= 0:
        return Range(0, min(each.high for each in ranges if each.low >= 0))
    if op in ("and", "or", "xor"):
        both = Range.of_all(ranges)
        return Range.full(both.bits) if both.low < 0 else Range(0, (1 << both.bits) - 1)
    if op == "abs":
        return Range(0, max(-low, high))
    if op in ("ctpop", "ctlz", "cttz"):
        return Range(0, bits)
    if op in ("lshr", "udiv") and low >= 0:
        return Range(0, high)
    if op == "urem" and other_low > 0:
        return Range(0, other_high - 1)
    if op in ("smin", "smax") or (op in MIN_MAX and min(low, other_low) >= 0):
        pick = min if op.endswith("min") else max
        return Range(pick(low, other_low), pick(high, other_high))
    if op == "umin" and max(low, other_low) >= 0:
        return Range(0, min(each.high for each in ranges if each.low >= 0))
    return Range.of_all(ranges[-2:]) if op == "select" or op in MIN_MAX else None
