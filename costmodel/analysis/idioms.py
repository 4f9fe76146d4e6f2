"""Idioms: operations that IR spells with several instructions, or in several ways. Each matcher reads any `Value`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, NamedTuple, cast

from costmodel.ir.graphs import N
from costmodel.ir.meaning import EXTENSIONS
from costmodel.ir.types import I1, VectorType
from costmodel.ir.values import Value


def _operands(node: N) -> Sequence[N]:
    return cast("Sequence[N]", node.arguments)


def is_same(one: Value, other: Value) -> bool:
    """Equal constants need not be one object."""
    return one is other or (one.op == other.op == "" and "" != one.name == other.name)


def extreme(select: Value) -> str:
    """What a select of the two operands of its own compare keeps: `smin` or `umax`, and for floats `fmin` or `fmax`."""
    test, *arms = select.arguments
    if test.predicate[-2:] in ("lt", "le", "gt", "ge"):
        for is_straight, pair in ((True, arms), (False, arms[::-1])):
            if all(map(is_same, test.arguments, pair)):
                end = "min" if (test.predicate[-2] == "l") == is_straight else "max"
                return ("f" if test.op == "fcmp" else test.predicate[0]) + end
    return ""


def packed_mask(node: N) -> N | None:
    """The vector of i1 whose lanes are the bits of this integer."""
    mask = _operands(node)[0] if node.op == "bitcast" and not isinstance(node.type, VectorType) else None
    return mask if mask and isinstance(mask.type, VectorType) and mask.type.scalar == I1 else None


def sign_bit(node: N) -> N | None:
    """`x`, if `node` is InstCombine's spelling of `zext(x < 0)`."""
    if node.op in ("zext", "trunc") and node.arguments[0].op == "lshr":
        node = _operands(node)[0]
    return _operands(node)[0] if node.op == "lshr" and node.arguments[1].number == node.type.bits - 1 else None


class Distance(NamedTuple, Generic[N]):
    """The absolute difference of two integers, which fits their width if it is read as unsigned."""

    one: N
    other: N
    is_signed: bool


def distance(node: N) -> Distance[N] | None:
    """`abs(a - b)`, `max(a, b) - min(a, b)`, `a > b ? a - b : b - a`, or two saturating differences joined."""
    op, operands = node.op, _operands(node)
    if op == "abs" and operands[0].op == "sub":
        one, other = _operands(operands[0])
        is_exact = "nsw" in operands[0].flags or (one.op == other.op and one.op in EXTENSIONS)
        return Distance(one, other, True) if is_exact else None
    if op == "sub" and operands[0].op in ("smax", "umax") and operands[1].op == operands[0].op[0] + "min":
        one, other = _operands(operands[0])
        return Distance(one, other, operands[0].op == "smax") if {one, other} == set(operands[1].arguments) else None
    if op in ("or", "add", "xor", "umax") and operands[0].op == operands[1].op == "usub.sat":
        one, other = _operands(operands[0])
        return Distance(one, other, False) if tuple(operands[1].arguments) == (other, one) else None
    if op == "select" and operands[0].op == "icmp" and operands[0].predicate[1:] in ("gt", "ge", "lt", "le"):
        return _selected_distance(*operands)
    return None


def _selected_distance(test: N, chosen: N, otherwise: N) -> Distance[N] | None:
    """The differences may be of extended operands, and one may negate the other."""
    is_signed = test.predicate[0] == "s"
    larger, smaller = _operands(test)[:: 1 if test.predicate[1] == "g" else -1]

    def is_copy(wide: Value, narrow: Value) -> bool:
        if wide.op == narrow.op == "zext" or (wide.op == narrow.op == "sext" and is_signed):
            return wide.arguments[0] is narrow.arguments[0] and wide.type.bits >= narrow.type.bits
        return wide is narrow or (wide.op == ("sext" if is_signed else "zext") and wide.arguments[0] is narrow)

    def is_difference(node: Value, one: Value, other: Value, may_negate: bool = True) -> bool:
        if node.op == "sub" and node.arguments[0].number == 0 and may_negate:
            return is_difference(node.arguments[1], other, one, False)
        return node.op == "sub" and all(map(is_copy, node.arguments, (one, other)))

    is_distance = is_difference(chosen, larger, smaller) and is_difference(otherwise, smaller, larger)
    return Distance(larger, smaller, is_signed) if is_distance else None
