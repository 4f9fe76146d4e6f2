"""Value range analysis: the least and greatest value of an integer, from those of its operands.

A range says nothing of poison, so that of a `freeze` is full. It never rests on the branches that led to a value.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from costmodel.analysis.idioms import Distance, distance
from costmodel.ir.constants import signed
from costmodel.ir.graphs import N, evaluate
from costmodel.ir.meaning import FOLDED, MIN_MAX
from costmodel.ir.types import IntType
from costmodel.ir.values import Value

ZERO_IS_POISON = "is_zero_poison"
"""The immediate of a `cttz`, where a graph holds it as a flag. That of an `abs` is `nsw`."""
_WIDER_LOWS, _WIDER_HIGHS = (0, -1, -128, -32768), (0, 1, 255, 65535)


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

    def read(self, bits: int, *, signed: bool) -> Range:
        """The same values of `bits` bits, as signed or unsigned numbers."""
        return self if signed or self.low >= 0 else Range(0, (1 << bits) - 1)

    def times(self, other: Range) -> Range:
        return _arithmetic("mul", self, other)

    def fits(self, bits: int, *, signed: bool) -> bool:
        return self.signed_bits <= bits if signed else self.low >= 0 and self.bits <= bits

    @property
    def signed_bits(self) -> int:
        return 1 + max(max(self.high, 0).bit_length(), max(-self.low - 1, 0).bit_length())

    @property
    def bits(self) -> int:
        """Enough to hold it, if it is sign-extended when it may be negative and zero-extended otherwise."""
        return self.signed_bits if self.low < 0 else self.high.bit_length()


class Ranges:
    """Of the nodes of expression graphs, each computed once."""

    trusts_flags = False
    """Whether `nsw` and the like narrow a range. They must not where operations will be regrouped."""

    def __init__(self, stated: Callable[[Any], Range | None] = lambda _: None) -> None:
        """`stated` gives what else is known of a leaf, or of a load."""
        self._stated = stated
        self._known: dict[Value, Range] = {}
        self._assumed: dict[Value, Range] = {}

    def of(self, node: Value) -> Range:
        return self._known.get(node) or evaluate(node, self._known, self.compute, self.inputs)

    def assume(self, leaf: Value, known: Range) -> None:
        self._known[leaf] = self._assumed[leaf] = known

    def inputs(self, node: Value) -> Sequence[Value]:
        is_known = node.op in FOLDED and all(isinstance(each.type, IntType) for each in node.arguments)
        return node.arguments if is_known else ()

    def compute(self, node: Value) -> Range:
        op, bits, operands = node.op, node.type.bits, self.inputs(node)
        if not operands:
            if node.number is not None:
                return Range(*[signed(node.number, node.type.scalar.bits)] * 2)
            return self._stated(node) or Range.full(bits)
        ranges, flags = [self._known[each] for each in operands], node.flags if self.trusts_flags else ()
        found = result_range(op, bits, ranges, operands[0].type.bits, nsw="nsw" in flags)
        if pair := self.distance(node):
            first, second = (self.of(each).read(each.type.bits, signed=pair.is_signed) for each in pair[:2])
            if (largest := Range(0, max(first.high - second.low, second.high - first.low))).signed_bits <= bits:
                return largest
        if op == "sub" and "nuw" in flags and ranges[0].low >= 0:
            return Range(0, ranges[0].high)
        is_square = op == "mul" and operands[0] is operands[1]
        if (is_square and found != Range.full(bits)) or ("nsw" in flags and (is_square or (pair and pair.is_signed))):
            return Range(0, found.high)
        return Range(0, bits - 1) if ZERO_IS_POISON in flags else found

    def solve(self, phis: Mapping[Value, Sequence[Value]], carried: Collection[Value]) -> None:
        """Find the ranges of phis from their values. But for the later values of loops' phis, they are in order.

        A `carried` one starts with the range of its first value, and is widened until it holds the later ones.
        """
        widened: dict[Value, Range] = {}
        while True:
            self._known = dict(self._assumed)
            for phi, values in phis.items():
                self.assume(
                    phi, widened.get(phi) or Range.of_all(map(self.of, values[: 1 if phi in carried else None]))
                )
            before, widened = {phi: self.of(phi) for phi in carried}, {}
            for phi, (low, high) in before.items():
                later, full = Range.of_all(map(self.of, phis[phi])), Range.full(phi.type.bits)
                widened[phi] = Range(
                    low if low <= later.low else max(n for n in (*_WIDER_LOWS, full.low) if n <= later.low),
                    high if high >= later.high else min(n for n in (*_WIDER_HIGHS, full.high) if n >= later.high),
                )
            if widened == before:
                return

    def unwrapped(self, node: N) -> N:
        """The innermost node that is the same signed number."""
        while node.op in ("sext", "zext", "trunc"):
            inner: Any = node.arguments[0]
            if self.of(inner) != self.of(node) or self.of(inner).signed_bits > node.type.bits:
                break
            node = inner
        return node

    def distance(self, node: N) -> Distance[N] | None:
        """As `idioms.distance`, and also `abs(a - b)` where ranges show that the difference cannot wrap."""
        if node.op == "abs" and (difference := self.unwrapped(node.arguments[0])).op == "sub":
            left, right = cast("Sequence[N]", difference.arguments)
            exact = _arithmetic("sub", self.of(left), self.of(right))
            fits = exact.signed_bits <= difference.type.bits or "nsw" in difference.flags
            return Distance(left, right, True) if fits else None
        return distance(node)


def result_range(op: str, bits: int, operands: Sequence[Range], operand_bits: int, *, nsw: bool = False) -> Range:
    """Of an opcode or intrinsic whose result has `bits` bits and whose first operand has `operand_bits`.

    With `nsw`, a result that does not fit is poison.
    """
    full, found = Range.full(bits), _unwrapped(op, operands, operand_bits)
    if found and nsw and found.low <= full.high and found.high >= full.low:
        return Range(max(found.low, full.low), min(found.high, full.high))
    return found if found and found.signed_bits <= bits else full


def _hull(numbers: Iterable[int]) -> Range:
    low, *_, high = sorted(numbers)
    return Range(low, high)


def _arithmetic(op: str, a: Range, b: Range) -> Range:
    if op == "mul":
        return _hull(one * other for one in a for other in b)
    return Range(a.low + b.low, a.high + b.high) if op == "add" else Range(a.low - b.high, a.high - b.low)


def _unwrapped(op: str, ranges: Sequence[Range], bits: int) -> Range | None:
    a, b = ranges[0], ranges[-1]
    naturals = [each.high for each in ranges if each.low >= 0]
    if op in ("sext", "trunc", "zext"):
        return a.read(bits, signed=op != "zext")
    if op in ("shl", "lshr", "ashr"):
        counts = b if b.low >= 0 and b.high < bits else (0, bits - 1)
        numbers = a.read(bits, signed=op != "lshr")
        return _hull(each << by if op == "shl" else each >> by for each in numbers for by in counts)
    if op in ("add", "sub", "mul"):
        return _arithmetic(op, a, b)
    if op in ("and", "umin") and naturals and (op == "and" or not naturals[1:]):
        return Range(0, min(naturals))
    if op in ("and", "or", "xor"):
        both = Range.of_all(ranges)
        return Range.full(both.bits) if both.low < 0 else Range(0, (1 << both.bits) - 1)
    if op == "abs":
        return Range(0, max(-a.low, a.high))
    if op in ("ctpop", "ctlz", "cttz"):
        return Range(0, bits)
    if op == "urem" and b.low >= 0:
        return Range(0, max(b.high - 1, 0))
    if op == "udiv" or (op == "sdiv" and naturals[1:]):
        return Range(0, a.read(bits, signed=False).high // max(b.low, 1))
    if op == "srem" and naturals[1:]:
        return Range(0, min(naturals))
    if op in ("smin", "smax") or (op in MIN_MAX and naturals[1:]):
        pick = min if op.endswith("min") else max
        return Range(pick(a.low, b.low), pick(a.high, b.high))
    return Range.of_all(ranges[-2:]) if op == "select" or op in MIN_MAX else None
