"""Conditions as what the SFPU can test: whether a word is negative, and whether it is zero.

Successive tests `and` together in the flags, so a short conjunction costs no register. Any other logic is done on
words, in their sign bits.
"""

from __future__ import annotations

from typing import NamedTuple

from costmodel.ir.expressions import Flags
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import (
    ADD_IMMEDIATE,
    GREATER_AS_MASK,
    INFINITY,
    MAX,
    MIN,
    immediate,
    is_const,
    on_chip,
)
from costmodel.sfpu.compiler.graph import Graph, Test
from costmodel.sfpu.compiler.ranges import rests_on_promises
from costmodel.sfpu.words import WORD

# SFPSETCC's modes. `INVERTED` turns either into its opposite.
NEGATIVE, NONZERO, INVERTED = 0, 2, 4
_LONGEST_CONJUNCTION = 4
_FAR_FROM_DENORMAL = 32 << 23
"""No float differs from one this large by so little that the chip would flush it."""


class _Reduced(NamedTuple):
    """A condition as one test, and as the tests that show it true and that show it false."""

    single: Test
    true: tuple[Test, ...]
    false: tuple[Test, ...]


def _opposite(test: Test) -> Test:
    return Test(test.mode ^ INVERTED, test.word)


class Conditions:
    def __init__(self, graph: Graph, is_blackhole: bool) -> None:
        self.graph, self.make, self.is_blackhole = graph, graph.make, is_blackhole
        self.range, self.is_natural = graph.range, graph.is_natural
        self._reduced: dict[Value, _Reduced] = {}

    def tests(self, condition: Value, outcome: bool) -> tuple[Test, ...]:
        """All of them pass just where the condition has this outcome."""
        reduced = self.reduce(condition)
        return reduced.true if outcome else reduced.false

    def is_direct(self, condition: Value, outcome: bool) -> bool:
        """Whether testing for this outcome needs no logic on words."""
        return len(self.tests(condition, outcome)) >= len(self.tests(condition, not outcome))

    def word(self, condition: Value) -> Value:
        """0 or 1."""
        make, (single, true, false) = self.make, self.reduce(condition)
        if len(true) > 2 or len(false) > 2:
            return make("select", condition, 1, 0)
        if single.mode & NONZERO and self.range(single.word).fits(1, signed=False):
            return make("xor", single.word, int(single.mode != NONZERO))
        if single.mode == NONZERO | INVERTED:
            return make("lshr", make("ctlz", single.word), 5)
        return make("lshr", self._sign_word(single, NEGATIVE), 31)

    def _sign_word(self, test: Test, mode: int) -> Value:
        """A word that passes a test of its sign in `mode` where `test` passes."""
        make, word, same = self.make, test.word, test.mode & INVERTED == mode
        if not test.mode & NONZERO:
            return word if same else make("xor", word, MIN)
        if self.is_natural(word):
            return make("sub", 0, word) if same else make("add", word, -1)
        return make("add", make("ctlz", word), -32) if same else make("shl", make("ctlz", word), 26)

    def reduce(self, condition: Value) -> _Reduced:
        if condition not in self._reduced:
            self._reduced[condition] = self._reduce(condition)
        return self._reduced[condition]

    def _reduce(self, node: Value) -> _Reduced:
        node = self.graph.remade(node)
        if node.op == "not":
            single, true, false = self.reduce(node.arguments[0])
            return _Reduced(_opposite(single), false, true)
        if node.op in ("both", "either", "differ"):
            return self._logic(node.op, *map(self.reduce, node.arguments))
        if node.predicate:
            return self.reduce(getattr(self, "_" + node.predicate)(*node.arguments, node.flags))
        if node.op == "negative" and node.arguments[0].op == "fdiff":
            a, b = node.arguments[0].arguments
            if self.is_natural(a) and _FAR_FROM_DENORMAL <= (b.number or 0) < INFINITY:
                return self.reduce(self.make("slt", a, b))
        test = Test(NEGATIVE if node.op == "negative" else NONZERO, node)
        if node.op in ("negative", "nonzero"):
            test = Test(test.mode, node.arguments[0])
        mask = test.word.arguments[1].number if test.word.op == "and" else None
        if test.mode == NONZERO and mask and (mask & WORD).bit_count() == 1:
            test = Test(NEGATIVE, self.make("shl", test.word.arguments[0], 32 - (mask & WORD).bit_length()))
        if test.mode == NONZERO and self.graph.is_gap(test.word):
            test = Test(NEGATIVE, self.make("sub", *test.word.arguments[::-1]))
        return _Reduced(test, (test,), (_opposite(test),))

    def _logic(self, op: str, a: _Reduced, b: _Reduced) -> _Reduced:
        single = self._combined(op, a.single, b.single)
        true, false = (single,), (_opposite(single),)
        if op == "both" and len(a.true + b.true) <= _LONGEST_CONJUNCTION:
            return _Reduced(single, a.true + b.true, false)
        if op == "either" and len(a.false + b.false) <= _LONGEST_CONJUNCTION:
            return _Reduced(single, true, a.false + b.false)
        return _Reduced(single, true, false)

    def _combined(self, op: str, a: Test, b: Test) -> Test:
        if a.mode == b.mode == {"either": NONZERO, "both": NONZERO | INVERTED}.get(op):
            # One side may be poison where the other settles the outcome, and then the joined word is out of its range.
            joined = self.make("or", a.word, b.word)
            is_trusted = not (self.is_natural(joined) and rests_on_promises(joined))
            return Test(a.mode, joined if is_trusted else self.make("freeze", joined))
        if op == "differ":
            words = (self._sign_word(each, each.mode & INVERTED) for each in (a, b))
            return Test((a.mode ^ b.mode) & INVERTED, self.make("xor", *words))
        mode = (b if a.mode & NONZERO else a).mode & INVERTED
        word_op = "and" if (op == "both") == (mode == NEGATIVE) else "or"
        return Test(mode, self.make(word_op, self._sign_word(a, mode), self._sign_word(b, mode)))

    def _eq(self, a: Value, b: Value, flags: Flags) -> Value:
        make = self.make
        is_immediate = is_const(b) and abs(immediate(b)) < 2048
        return make("not", make("nonzero", make("sub" if is_immediate else "xor", a, b)))

    def _slt(self, a: Value, b: Value, flags: Flags) -> Value:
        if a.number is not None and a.number < MAX:
            return self.make("not", self.make("slt", b, a.number + 1, flags=flags))
        return self._less(a, b, flags, is_signed=True)

    def _ult(self, a: Value, b: Value, flags: Flags) -> Value:
        if a.number == -1 or b.number == 0:
            return self.graph.const(0)
        if a.number is not None:
            return self.make("not", self.make("ult", b, a.number + 1, flags=flags))
        return self.make("eq", a, 0) if b.number == 1 else self._less(a, b, flags, is_signed=False)

    def _less(self, a: Value, b: Value, flags: Flags, *, is_signed: bool) -> Value:
        """`a - b` is negative, unless their signs differ. If one sign is known, a test of the other settles that."""
        make, (a_low, a_high), (b_low, b_high) = self.make, self.range(a), self.range(b)
        below = make("negative", make("sub", a, b))
        if "samesign" in flags or (is_signed and a_low - b_high >= MIN and a_high - b_low <= MAX):
            return below
        if not (a_high < 0 or b_high < 0 or a_low >= 0 or b_low >= 0):
            return self._borrow(a, b, is_signed=is_signed)
        unsure = make("negative", a) if b_high < 0 or b_low >= 0 else make("not", make("negative", b))
        is_either = (b_low >= 0 or a_high < 0) == is_signed
        return make("either" if is_either else "both", unsure if is_signed else make("not", unsure), below)

    def _borrow(self, a: Value, b: Value, *, is_signed: bool) -> Value:
        """Half of `a - b` cannot overflow, and is `(a ^ b) / 2 - (~a & b)`. Flipped sign bits order as unsigned."""
        make = self.make
        different, is_flipped = make("xor", a, b), is_signed and not self.is_blackhole
        half = make("ashr" if is_signed and self.is_blackhole else "lshr", different, 1)
        return make("negative", make("sub", half, make("and", different, make("xor", b, MIN if is_flipped else 0))))

    def _size(self, a: Value) -> Value:
        return self.make("and", a, MAX)

    def _is_number(self, size: Value, flags: Flags) -> Value | int:
        return 1 if "nnan" in flags else self.make("not", self.make("negative", self.make("sub", INFINITY, size)))

    def _oeq(self, a: Value, b: Value, flags: Flags) -> Value:
        make = self.make
        if is_const(b):
            size = immediate(b) & MAX
            return (
                self.graph.const(0) if size > INFINITY else make("eq", a if size else self._size(a), b if size else 0)
            )
        same = make("eq", a, b)
        if a is not b:
            same = make("either", same, make("eq", self._size(make("or", a, b)), 0))
        return make("both", same, self._is_number(self._size(a), flags))

    def _olt(self, a: Value, b: Value, flags: Flags, *, or_equal: bool = False) -> Value:
        """Exact, as a subtraction would not be: the chip flushes small differences, and infinities give NaN."""
        make = self.make
        if is_const(a):
            return self._beside_constant(b, immediate(a), flags, above=True, or_equal=or_equal)
        if is_const(b):
            return self._beside_constant(a, immediate(b), flags, above=False, or_equal=or_equal)
        sizes = self._size(a), self._size(b)
        largest = make("smax", *sizes)
        first, second = (b, a) if or_equal else (a, b)
        if self.is_natural(a) and self.is_natural(b):
            less = make("slt", first, second)
        else:
            either_size = self._size(make("or", a, b)) if "nnan" in flags else largest
            less = make("both", self._sorts_before(first, second), make("nonzero", either_size))
        return make("both", make("not", less) if or_equal else less, self._is_number(largest, flags))

    def _ole(self, a: Value, b: Value, flags: Flags) -> Value:
        return self._olt(a, b, flags, or_equal=True)

    def _sorts_before(self, a: Value, b: Value) -> Value:
        make = self.make
        if self.is_blackhole:
            return make("negative", on_chip(make, "SFPGT", GREATER_AS_MASK, a, b))
        return make("nonzero", make("xor", make("low", make("sort", a, b)), b))

    def _beside_constant(self, a: Value, limit: int, flags: Flags, *, above: bool, or_equal: bool) -> Value:
        """With a limit of zero or more, floats order as signed integers do, but for -0 and NaN."""
        make, size = self.make, limit & MAX
        if size > INFINITY:
            return self.graph.const(0)
        needs_nan_test = "nnan" not in flags and (not self.is_natural(a) or (above and limit > 0))
        if self.is_blackhole and needs_nan_test and _FAR_FROM_DENORMAL <= size < INFINITY - 1:
            return self._by_difference(a, limit, above=above, or_equal=or_equal)
        if not (size or or_equal or "nnan" in flags) and not self.is_natural(a):
            # Less one, the numbers on one side of zero keep their sign, and a second sum leaves out the NaNs.
            less = on_chip(make, "SFPIADD", ADD_IMMEDIATE, a, imm=-1)
            on_side = make("not", make("negative", less)) if above else make("negative", less)
            return make("both", on_side, make("negative", make("add", less, -INFINITY if above else MIN - INFINITY)))
        if limit < 0 if size else above == or_equal:
            if self.is_natural(a):
                return make("both", int(above), self._is_number(a, flags))
            a, above = make("xor", a, MIN), not above
        if above:
            holds = make("both", make("slt", size - or_equal, a), self._is_number(a, flags))
            if self.is_natural(a) and holds.op == "both":
                within = self._above(a, size + (not or_equal))
                self._reduced[holds] = _Reduced(within, self.tests(holds, True), (_opposite(within),))
            return holds
        is_number = 1 if self.is_natural(a) else self._is_number(self._size(a), flags)
        return make("both", make("slt", a, size + or_equal), is_number)

    def _by_difference(self, a: Value, limit: int, *, above: bool, or_equal: bool) -> Value:
        """Blackhole's NaNs are positive, as is the difference of equals, so a difference's sign is a strict compare."""
        make = self.make
        if or_equal:
            limit += 1 if above == (limit < 0) else -1
        larger, smaller = (a, limit) if above else (limit, a)
        return make("negative", make("fadd", smaller, make("xor", larger, MIN)))

    def _above(self, a: Value, first: int) -> Test:
        """One test that a float without a sign is from `first` to infinity. A sum turns the NaNs round past 2^31."""
        make, turn = self.make, MAX - INFINITY
        if _FAR_FROM_DENORMAL <= first < INFINITY:  # What is less than `first` is negative, and stays so.
            return Test(NEGATIVE | INVERTED, make("add", make("fadd", a, first | MIN), turn))
        turned = self._size(make("add", a, turn))
        return Test(NEGATIVE | INVERTED, make("sub", turned, first + turn))
