"""Minimum bit widths: the narrowest lanes in which an operation on integers gives the same result.

Sums, products and logic need only the low bits of their operands. Compares, minima, absolute values and right shifts
need whole values, so they are narrowed only as far as the ranges of their operands allow.
"""

from __future__ import annotations

from typing import NamedTuple

from costmodel.analysis.ranges import Range
from costmodel.ir.meaning import MIN_MAX

WHOLE_VALUES = (*MIN_MAX, "abs", "lshr", "ashr")


def lane_bits(bits: int) -> int:
    """The smallest whole-byte power of two that is at least `bits`."""
    return max(8, 1 << max(bits - 1, 0).bit_length())


class Narrowed(NamedTuple):
    op: str
    """The operation or predicate to use. It is empty if the operand is the result."""
    bits: int
    is_signed: bool
    """How to extend the result."""


def on_whole_values(op: str, values: Range, least: int, natural: int) -> Narrowed:
    """One of `WHOLE_VALUES`, `ctpop` or a predicate, on `values` of `natural` bits, in lanes of `least` or more.

    A shift's amount is not among the values. The caller must see that it is less than the new width.
    """
    bits = min(lane_bits(max(values.bits, least)), natural)
    if values.low < 0:  # Two of them would see the copies of the sign that narrowing drops.
        return Narrowed(op, natural if op in ("lshr", "ctpop") else bits, op in (*MIN_MAX, "ashr"))
    # The top bit may be set now, but is no sign.
    return Narrowed("u" + op[1:] if op[0] == "s" else {"abs": "", "ashr": "lshr"}.get(op, op), bits, False)
