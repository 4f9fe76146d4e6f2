"""The operations that the SFPU adds to the expression graph, and the identities that hold for them.

Every node is a `Value` that holds a 32-bit word, and a float is its encoding. The logic of conditions (`not`, `both`,
`either`, `differ`) is kept apart from that of other words, because it may end up in the lane flags. A node that is
named like one of the chip's instructions is that instruction, with the operands of `isa.read_places`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from costmodel.analysis.combining import Combiner
from costmodel.ir import meaning
from costmodel.ir.expressions import Flags
from costmodel.ir.types import I32
from costmodel.ir.values import Instruction, Value
from costmodel.sfpu.compiler.ranges import WordRanges
from costmodel.sfpu.words import EXPONENT

Make = Callable[..., Value]

MIN, MAX = -(2**31), 2**31 - 1
INFINITY = EXPONENT
NAN = INFINITY | 1 << 22
ONE = 0x3F80_0000

# Modes of SFPIADD, and of SFPGT.
KEEP_FLAGS, ADD_IMMEDIATE, SUBTRACT = 4, 5, 6
GREATER_AS_MASK = 8

LOGIC = {"both": "and", "either": "or", "differ": "xor"}
_FOLDS: dict[str, Callable[..., int]] = {
    **meaning.ON_BINARY32,
    "not": operator.not_,
    "nonzero": bool,
    "negative": lambda a: a < 0,
    "natural": int,
    "fdiff": meaning.ON_BINARY32["fsub"],
}


def is_const(node: Value) -> bool:
    return node.number is not None


def immediates(node: Value) -> Sequence[int]:
    return node.details.indices if isinstance(node, Instruction) else [node.number or 0]


def immediate(node: Value) -> int:
    """A constant's value, or the number that another node holds, such as an argument's position."""
    return next(iter(immediates(node)), 0)


def is_negation(node: Value) -> bool:
    """Of a float."""
    return node.op == "xor" and node.arguments[1].number == MIN


def on_chip(make: Make, name: str, mode: int, *operands: Value | int, imm: int = 0, option: int = 0) -> Value:
    return make(name, *operands, immediates=(mode, imm, option))


class Algebra(Combiner):
    commutative = Combiner.commutative | set(LOGIC)

    def __init__(self) -> None:
        super().__init__(I32, ranges := WordRanges())
        self.is_gap = ranges.is_gap

    def simplified(self, name: str, operands: Sequence[Value], flags: Flags) -> Value | int | None:
        a, b = operands[0], operands[-1]
        if name in _FOLDS and all(map(is_const, operands)):
            return int(_FOLDS[name](*map(immediate, operands)))
        if name in LOGIC and (found := meaning.simplified(LOGIC[name], operands, 1)) is not None:
            return found
        if name == "select" and a.op == "not":
            return self.make(name, a.arguments[0], b, operands[1])
        if name == "not" and a.op == "not":
            return a.arguments[0]
        if name == "differ" and is_const(b):
            return self.make("not", a)
        if (name == "fdiff" and b.number == 0) or (name == "natural" and self.is_natural(a)):
            return a
        return super().simplified(name, operands, flags)
