"""What the range analysis is told of the SFPU's own operations, and of the shapes in a binary GCD.

Ranges decide which instructions suffice: a subtraction is a compare if it cannot overflow, and SFPSWAP is a minimum
and a maximum unless both operands can be negative. They never rest on the branches that led to a node, so a node may
be moved to any block. The exception is `natural`, which only a loop's phi may use.
"""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.analysis.idioms import distance
from costmodel.analysis.ranges import ZERO_IS_POISON, Range, Ranges
from costmodel.ir.graphs import postorder
from costmodel.ir.meaning import MIN_MAX
from costmodel.ir.values import Instruction, Value

FULL = Range.full(32)
NATURAL = Range(0, FULL.high)
CONDITIONS = frozenset("icmp fcmp negative nonzero not both either differ".split())

_BY_MODE = {
    ("SFPEXEXP", 0): Range(-127, 128),
    ("SFPEXEXP", 1): Range(0, 255),
    ("SFPEXMAN", 0): Range(1 << 23, (1 << 24) - 1),
    ("SFPEXMAN", 1): Range(0, (1 << 23) - 1),
    ("SFPLZ", 0): Range(0, 32),
    ("SFPLZ", 4): Range(1, 32),
    ("SFPMUL24", 0): Range(0, (1 << 23) - 1),
    ("SFPMUL24", 1): Range(0, (1 << 23) - 1),
    ("SFPSTOCHRND", 2): Range(0, 255),
    ("SFPSTOCHRND", 6): Range(0, 65535),
}
_KEEP_THE_SIGN = ("fptosi", "sitofp", "SFPSETEXP", "SFPSETMAN", "SFPDIVP2", "SFPCAST", "SFPSTOCHRND")


class WordRanges(Ranges):
    trusts_flags = True

    def is_gap(self, node: Value) -> bool:
        """Whether it is the larger of two natural numbers less the smaller."""
        return node.op == "sub" and bool(distance(node)) and all(self.of(each).low >= 0 for each in node.arguments)

    def inputs(self, node: Value) -> Sequence[Value]:
        return node.arguments

    def compute(self, node: Value) -> Range:
        if not isinstance(node, Instruction) or not node.operands:
            return super().compute(node)
        op, first = node.op, node.operands[0]
        low, high = self.of(first)
        if op == "negative":
            return Range(int(high < 0), int(low < 0))
        if op in CONDITIONS:
            return Range(int(op == "nonzero" and not low <= 0 <= high), 1)
        if node.details.indices and (found := _BY_MODE.get((op, node.details.indices[0]))):
            return found
        if op == "natural":
            return Range(max(low, 0), max(high, 0))
        if op == "uitofp" or (op in _KEEP_THE_SIGN and low >= 0):
            return NATURAL
        if op in ("fadd", "fmul", "fmuladd", "fma"):  # That holds for the NaNs that the chips make, too.
            is_square = op != "fadd" and first is node.operands[1]
            return NATURAL if all(self.of(each).low >= 0 for each in node.operands[2 * is_square :]) else FULL
        if op == "lshr" and low >= 0 and _is_odd(node):
            return Range(1, max(high, 1))
        if _strips_zeros(node) and low < 0 and first.op == "sub" and all(map(_is_odd, first.arguments)):
            return NATURAL
        return super().compute(node)


def rests_on_promises(node: Value) -> bool:
    """Whether its range may hold only as long as nothing that it comes from is poison."""
    return any(each.flags or each.op in ("phi", "fptosi") for each in postorder([node]))


def _strips_zeros(node: Value) -> bool:
    return node.op == "lshr" and node.arguments[1].op == "cttz" and node.arguments[1].arguments == node.arguments[:1]


def _is_odd(node: Value, depth: int = 4) -> bool:
    if node.op in MIN_MAX:
        return depth > 0 and all(_is_odd(each, depth - 1) for each in node.arguments)
    return _strips_zeros(node) and ZERO_IS_POISON in node.arguments[1].flags
