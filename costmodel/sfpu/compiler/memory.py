"""What a function does besides computing: its use of Dst, and the calls that our `sfpi.h` makes.

Each pointer argument stands for a stretch of Dst, with one vector for each element. Its value is a constant whose
high half numbers the argument, so addresses fold as any other arithmetic of the driving core does.
"""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.ir.types import VOID
from costmodel.ir.values import CALLS, Argument, Function, Instruction, Value
from costmodel.sfpu import isa
from costmodel.sfpu.compiler.algebra import immediate, is_const, is_negation, on_chip
from costmodel.sfpu.compiler.graph import Graph
from costmodel.sfpu.isa.dst import RAW
from costmodel.sfpu.isa.encoding import decode_instruction, encode
from costmodel.sfpu.program import DST_ROWS
from costmodel.sfpu.words import WORD

DST_VECTORS = DST_ROWS // 4 - 32
"""Of 32-bit data, less a tile, through which a caller may move the row counter. Vector n is at address 2n."""
ARRAY_VECTORS = 192
"""Shared among the pointer arguments. The rest is for spills."""

_PREFIX = "__sfpu_"
_STRETCH = 1 << 16


class Unsupported(Exception):
    """With the reason."""


def is_pointer(value: Value) -> bool:
    return value.type.text.startswith("ptr")


def builtin(instruction: Instruction) -> str:
    """`load` for a call of `__sfpu_load`; empty for any other instruction."""
    callee = instruction.details.callee if instruction.opcode in CALLS else ""
    return callee.removeprefix(_PREFIX) if callee and callee.startswith(_PREFIX) else ""


def must_be_known(value: Value, user: Instruction) -> bool:
    """Whether the driving core has to work it out: it is an address, or part of an instruction."""
    if user.opcode in ("load", "store"):
        return value is user.operands[-1]
    return builtin(user) not in ("", "fdiff", "sort", "here", "now") and value in user.operands[:1]


def arrays(function: Function) -> dict[Argument, range]:
    """The vectors of Dst that each pointer argument stands for."""
    pointers = [argument for argument in function.arguments if is_pointer(argument) and argument.users]
    size = ARRAY_VECTORS // max(len(pointers), 1)
    return {argument: range(size * n, size * (n + 1)) for n, argument in enumerate(pointers)}


def address_of(argument: Argument) -> int:
    return _STRETCH * (argument.index + 1)


class Memory:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.effects: list[Value] = []
        """For the caller to put in their block."""
        self._element_bytes: dict[Argument, int] = {}

    def effect(self, op: str, imm: int, *operands: Value) -> Value:
        self.effects.append(self.graph.unique(op, *operands, imm=imm))
        return self.effects[-1]

    def access(self, function: Function, address: Value, size: int, count: int, stored: Sequence[Value]) -> list[Value]:
        """Load `count` elements of `size` bytes, or store these."""
        if not is_const(address):
            raise Unsupported("all lanes share one address in Dst, so it must follow from constants and counters")
        number, offset = divmod(immediate(address), _STRETCH)
        array = next((pair for pair in arrays(function).items() if pair[0].index == number - 1), None)
        if array is None or offset // size + count > len(array[1]):
            raise Unsupported("it lies outside the stretch of Dst that its argument stands for")
        if offset % size or self._element_bytes.setdefault(array[0], size) != size:
            raise Unsupported(f"{array[0].name} is used with elements of several sizes, and each has a vector of Dst")
        name = "SFPSTORE" if stored else "SFPLOAD"
        words = [encode(name, [0, RAW, 0, 2 * array[1][offset // size + n]], isa.WORMHOLE) for n in range(count)]
        if stored:
            return [self.effect("store", word, value) for word, value in zip(words, stored, strict=True)]
        return [self.effect("load", word) for word in words]

    def call(self, instruction: Instruction, operands: Sequence[Value]) -> tuple[Value, ...]:
        name, make = builtin(instruction), self.graph.make
        if name == "here" and len(operands) == 1 and is_const(operands[0]):  # It is loaded where it is written.
            self.effects.append(self.graph.new_constant(immediate(operands[0])))
            return (self.effects[-1],)
        if name in ("here", "now") and len(operands) == 1:
            if (
                is_const(operands[0]) or operands[0].op == "get" or is_negation(operands[0])
            ):  # These take no instruction.
                return (operands[0],)
            held = self.effect("now", 0, *operands)
            return (operands[0] if operands[0].op in isa.OPERATIONS else held,)
        if name == "fdiff" and len(operands) == 2:
            return (make(name, *operands),)
        if name == "sort" and len(operands) == 3 and is_const(operands[0]):
            pair = make("sort", *self.graph.in_order(operands[1:]))
            return (make("high" if immediate(operands[0]) else "low", pair),)
        if not operands or not is_const(operands[0]):
            raise Unsupported("an address or an immediate must follow from constants, counters and given values")
        word, rest = immediate(operands[0]) & WORD, operands[1:]
        meant = decode_instruction(word, isa.BLACKHOLE)  # Only loads and stores are encoded otherwise on Wormhole.
        if name == "op" and meant and len(isa.read_places(meant)) == len(rest) > 0:
            return (on_chip(make, meant.name, meant.mode, *rest, imm=meant.unsigned(16), option=meant.option),)
        takes = {"load": 0, "get": 0, "push": 0, "store": 1, "set": 1}.get(name)
        if takes != len(rest) or (name in ("get", "set") and word > 15):
            raise Unsupported("it is no operation of the SFPU")
        return (self.effect(name, word, *rest),) * (instruction.type != VOID)
