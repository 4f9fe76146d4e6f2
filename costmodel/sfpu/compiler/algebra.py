"""Nodes, what their operations compute, and the identities that hold for every input.

A condition is a word that is 0 or 1. Its logic (`not`, `both`, `either`, `differ`) is kept apart from that of other
words, because it may end up in the lane flags. A float is its encoding.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from costmodel.ir import constants, meaning
from costmodel.ir.types import I32, Type
from costmodel.ir.values import Value
from costmodel.sfpu.words import EXPONENT, WORD, float_bits

MIN, MAX = -(2**31), 2**31 - 1
INFINITY = EXPONENT
ONE = 0x3F80_0000

# Bits of `Node.detail`, for the promises that the IR's flags make.
NO_SIGNED_WRAP = 1
NO_UNSIGNED_WRAP = 2
EDGE_IS_POISON = 1  # The abs of the least integer, or the cttz of zero.
SAME_SIGN = 1
MUST_FUSE = 1
NO_NANS, NO_INFINITIES, APPROXIMATE = 1, 2, 4

LOGIC = {"both": "and", "either": "or", "differ": "xor"}
COMMUTATIVE = meaning.COMMUTATIVE | {*LOGIC, "eq", "feq"}


@dataclass(slots=True, eq=False, repr=False)
class Node(Value):
    """Read as a signed integer, its value is from `low` to `high`. `detail` is a constant's value, or flags."""

    op: str = field()
    operands: tuple[Node, ...]
    detail: int
    serial: int
    name: str
    low: int
    high: int
    type: Type = I32

    @property
    def arguments(self) -> tuple[Node, ...]:
        return self.operands

    @property
    def is_const(self) -> bool:
        return self.op == "const"

    @property
    def value(self) -> int | None:
        return self.detail if self.op == "const" else None

    @property
    def number(self) -> int | None:
        return self.value


class Make(Protocol):
    def __call__(self, op: str, *operands: Node | int, detail: int = 0) -> Node: ...


def signed(value: int, bits: int = 32) -> int:
    return constants.signed(value, bits)


def as_float(word: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", word & WORD))[0])


def as_word(number: float) -> int:
    """Rounded to nearest, so perhaps to infinity."""
    try:
        return signed(float_bits(number))
    except OverflowError:
        return signed(INFINITY | (MIN if number < 0 else 0))


def _on_floats(function: Callable[..., float]) -> Callable[..., int]:
    return lambda *words: as_word(function(*map(as_float, words)))


def _float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _truncated(word: int) -> int:
    return int(as_float(word)) if math.isfinite(as_float(word)) else 0


# What the driving core works out besides IR's integer operations. Constants are signed.
_FOLDS: dict[str, Callable[..., int]] = {
    "not": operator.not_,
    "nonzero": bool,
    "negative": lambda a: a < 0,
    "natural": int,
    "fadd": _on_floats(operator.add),
    "fmul": _on_floats(operator.mul),
    "fdiv": _on_floats(_float_quotient),
    "fdiff": _on_floats(operator.sub),
    "sqrt": _on_floats(lambda a: math.sqrt(a) if a >= 0 else math.nan),
    "fmuladd": _on_floats(lambda a, b, c: a * b + c),
    "copysign": lambda a, b: a & MAX | b & MIN,
    "flt": lambda a, b: as_float(a) < as_float(b),
    "fle": lambda a, b: as_float(a) <= as_float(b),
    "feq": lambda a, b: as_float(a) == as_float(b),
    "sitofp": as_word,
    "uitofp": lambda a: as_word(a & WORD),
    "fptosi": _truncated,
    "fptoui": _truncated,
}
_REGROUPED = frozenset(("add", "and", "or", "xor"))


def simplified(make: Make, op: str, operands: tuple[Node, ...], detail: int) -> Node | int | None:
    """An equal and simpler node or constant, if there is one. Of two commutative operands a constant is last.

    To the general folder it adds the chip's own operations, and what ranges show.
    """
    if (op in _FOLDS or op in LOGIC or op in meaning.FOLDED) and all(each.is_const for each in operands):
        numbers = [each.detail for each in operands]
        if op in ("shl", "lshr", "ashr"):
            numbers[1] %= 32
        return int(_FOLDS[op](*numbers)) if op in _FOLDS else meaning.fold(LOGIC.get(op, op), numbers, 32) or 0
    if operands and (found := meaning.simplified(LOGIC.get(op, op), operands, 1 if op in LOGIC else 32)) is not None:
        return found
    if op == "select" and operands[0].op == "not":
        return make(op, operands[0].operands[0], operands[2], operands[1])
    if len(operands) == 1:
        return _unary(make, op, operands[0])
    if len(operands) != 2 or operands[0] is operands[1]:
        return None
    a, b = operands
    if op in COMMUTATIVE and are_crossed(a, b):
        return make(op, *a.operands[1:], detail=detail)
    if b.is_const and (simpler := _with_constant(make, op, a, b.detail, detail)) is not None:
        return simpler
    if op == "sub" and a.value == 0 and b.op == "sub":
        return make("sub", b.operands[1], b.operands[0])
    if op == "sub" and b.op == "sub" and b.operands[0].value == 0:
        return make("add", a, b.operands[1])
    return _by_ranges(make, op, a, b)


def is_negation(node: Node) -> bool:
    """Of a float."""
    return node.op == "xor" and node.operands[1].value == MIN


def are_crossed(a: Node, b: Node) -> bool:
    """Whether they are selects on one condition, each of which gives the value that the other drops."""
    return a.op == b.op == "select" and a.operands == (b.operands[0], b.operands[2], b.operands[1])


def _unary(make: Make, op: str, a: Node) -> Node | int | None:
    if op == "not" and a.op == "not":
        return a.operands[0]
    if op in ("abs", "natural") and a.low >= 0:
        return a
    if op == "negative" and (a.low >= 0 or a.high < 0):
        return a.high < 0
    if op == "nonzero" and (a.low > 0 or a.high < 0):
        return 1
    return None


def _with_constant(make: Make, op: str, a: Node, number: int, detail: int) -> Node | int | None:
    if op == "differ":
        return make("not", a)
    if op == "fdiff" and not number:
        return a
    if op == "shl" and a.op == "lshr" and a.operands[1].value == number and number in range(32):
        return make("and", a.operands[0], -1 << number)
    if op == "sub":
        return make("add", a, -number, detail=detail & NO_SIGNED_WRAP if number != MIN else 0)
    if op == "and" and number > 0 and not number & (number + 1) and a.low >= 0 and a.high <= number:
        return a
    if op in _REGROUPED and a.op == op and a.operands[1].is_const:
        return make(op, a.operands[0], make(op, a.operands[1], number))
    if op == "add" and a.op == "sub" and a.operands[0].is_const:
        return make("sub", a.operands[0].detail + number, a.operands[1])
    if op == "ashr" and a.op == "shl" and a.operands[1].value == number and 0 < number < 32:
        narrow, limit = a.operands[0], 1 << 31 - number
        return narrow if -limit <= narrow.low and narrow.high < limit else None
    return None


def _by_ranges(make: Make, op: str, a: Node, b: Node) -> Node | int | None:
    is_natural = a.low >= 0 and b.low >= 0
    if op in ("ult", "umin", "umax") and (is_natural or (a.high < 0 and b.high < 0)):
        return make("s" + op[1:], a, b)
    if op == "ashr" and a.low >= 0:
        return make("lshr", a, b)
    if op == "slt" and (a.high < b.low or a.low >= b.high):
        return a.high < b.low
    if op in ("eq", "smin", "smax") and (a.high < b.low or b.high < a.low):
        return 0 if op == "eq" else a if (a.high < b.low) == (op == "smin") else b
    return None
