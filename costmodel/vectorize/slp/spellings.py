"""Terms that can be written in several ways, each read as what it means."""

from __future__ import annotations

from typing import NamedTuple

from costmodel.ir.types import I1, IntType
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.facts import Facts, constant_operand, counted_bit
from costmodel.vectorize.slp.graph import Node


class Flag(NamedTuple):
    """A term that is one bit of a mask."""

    bit: Node
    position: int


def flag_of(node: Node, facts: Facts) -> Flag | None:
    """`bit << position`, as a shift, a select, or a sign bit that is moved down."""
    op, by, bits = node.op, constant_operand(node), node.type.bits
    if op == "zext" and node.operands[0].type != I1:
        return flag_of(node.operands[0], facts)
    if op == "shl" and by is not None and by >= 0 and (inner := flag_of(node.operands[0], facts)):
        return Flag(inner.bit, inner.position + by) if inner.position + by < bits else None
    if op == "select" and all(arm.is_constant and arm.number is not None for arm in node.operands[1:]):
        chosen, otherwise = ((arm.number or 0) % (1 << bits) for arm in node.operands[1:])
        if (chosen | otherwise).bit_count() == 1 and chosen != otherwise:
            bit = node.operands[0] if chosen else graph.inverted(node.operands[0])
            return Flag(bit, (chosen | otherwise).bit_length() - 1)
    if op == "and" and by is not None and (by % (1 << bits)).bit_count() == 1:
        position, word = (by % (1 << bits)).bit_length() - 1, node.operands[0]
        down = constant_operand(word) if word.op == "lshr" else 0
        if down is not None and position + down == bits - 1:
            word = word.operands[0] if word.op == "lshr" else word
            return Flag(graph.compare("icmp", "slt", word, graph.integer(word.type, 0)), position)
    if counted := counted_bit(node):
        return Flag(counted, 0)
    if isinstance(node.type, IntType) and not node.is_constant and facts.range(node) == (0, 1):
        return Flag(Node("trunc", I1, (node,)), 0)
    return None


class Distance(NamedTuple):
    """The absolute difference of two integers, which fits their width if it is read as unsigned."""

    one: Node
    other: Node
    signed: bool


def distance_of(node: Node) -> Distance | None:
    """With the operands before any extension that they share."""
    found = _distance(node.operands[0] if node.op == "zext" else node) if isinstance(node.type, IntType) else None
    while found and (op := found.one.op) == found.other.op and (op == "zext" or (op == "sext" and found.signed)):
        one, other = found.one.operands[0], found.other.operands[0]
        if one.type != other.type or one.type == I1:
            break
        found = Distance(one, other, op == "sext")
    return found


def _distance(node: Node) -> Distance | None:
    op, operands = node.op, node.operands
    if op == "abs" and operands[0].op == "sub":
        one, other = operands[0].operands
        is_exact = "nsw" in operands[0].flags or (one.op == other.op and one.op in graph.EXTENSIONS)
        return Distance(one, other, True) if is_exact else None
    if op == "sub" and operands[0].op in ("smax", "umax") and operands[1].op == operands[0].op[0] + "min":
        larger, smaller = operands
        is_same = set(larger.operands) == set(smaller.operands)
        return Distance(larger.operands[0], larger.operands[1], larger.op == "smax") if is_same else None
    if op in ("or", "add", "xor", "umax") and operands[0].op == operands[1].op == "usub.sat":
        one, other = operands[0].operands
        return Distance(one, other, False) if operands[1].operands == (other, one) else None
    if op == "select" and operands[0].op == "icmp" and operands[0].text[1:] in ("gt", "ge", "lt", "le"):
        return _selected_distance(*operands)
    return None


def _selected_distance(test: Node, chosen: Node, otherwise: Node) -> Distance | None:
    """`a > b ? a - b : b - a`. The differences may be of extended operands, and one may negate the other."""
    signed = test.text[0] == "s"
    larger, smaller = test.operands if test.text[1] == "g" else test.operands[::-1]

    def is_copy(wide: Node, narrow: Node) -> bool:
        return wide is narrow or (wide.op == ("sext" if signed else "zext") and wide.operands[0] is narrow)

    def is_difference(node: Node, one: Node, other: Node, may_negate: bool = True) -> bool:
        if node.op == "sub" and node.operands[0].is_constant and node.operands[0].number == 0 and may_negate:
            return is_difference(node.operands[1], other, one, False)
        return node.op == "sub" and is_copy(node.operands[0], one) and is_copy(node.operands[1], other)

    if is_difference(chosen, larger, smaller) and is_difference(otherwise, smaller, larger):
        return Distance(larger, smaller, signed)
    return None
