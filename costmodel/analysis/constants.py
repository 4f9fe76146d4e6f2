"""Integer arithmetic on known operands. Numbers are unsigned, and None stands for one that is not known."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from costmodel.analysis.cycles import CycleNest
from costmodel.analysis.ssa import SsaView
from costmodel.ir.types import IntType
from costmodel.ir.values import BINARY_OPERATORS, Constant, Instruction, Value

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **{name: getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "min": min,
    "max": max,
    "div": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "rem": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    "shl": operator.lshift,
    "shr": operator.rshift,
}
_SIGNED = {"sdiv", "srem", "ashr", "smin", "smax", "slt", "sle", "sgt", "sge", "sadd", "ssub", "smul"}
_OPCODES = BINARY_OPERATORS | {"icmp", "select", "sext", "zext", "trunc", "freeze"}
_INTRINSICS = {"smin", "smax", "umin", "umax", "expect"}


def signed(number: int, bits: int) -> int:
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def checked_arithmetic(value: Value) -> Instruction | None:
    """The call, if `value` takes the result or the flag out of one such as `llvm.sadd.with.overflow`."""
    call = value.operands[0] if isinstance(value, Instruction) and value.opcode == "extractvalue" else None
    return call if isinstance(call, Instruction) and call.intrinsic.endswith(".with.overflow") else None


def inputs(instruction: Instruction) -> Sequence[Value]:
    """The values whose numbers `fold` takes; none if it cannot fold `instruction`."""
    if not isinstance(instruction.type, IntType):
        return ()
    if instruction.opcode in _OPCODES or instruction.intrinsic in _INTRINSICS:
        return instruction.arguments
    return call.arguments if (call := checked_arithmetic(instruction)) else ()


def fold(instruction: Instruction, numbers: Sequence[int | None]) -> int | None:
    """Arithmetic wraps whatever its flags say. A division by zero or a shift beyond the width has no number."""
    name, ones = instruction.intrinsic or instruction.predicate or instruction.opcode, (1 << instruction.type.bits) - 1
    if name == "select":
        condition, first, second = numbers
        return first if condition or first == second else None if condition is None else second
    if (name == "and" and 0 in numbers) or (name == "or" and ones in numbers):
        return 0 if name == "and" else ones
    known = [number for number in numbers if number is not None]
    if len(known) < len(numbers):
        return None
    call = checked_arithmetic(instruction)
    bits = (call or instruction).operands[0].type.bits
    if len(known) == 1 or name == "expect":
        return (signed(known[0], bits) if name == "sext" else known[0]) & ones
    name, (left, right) = call.intrinsic[:4] if call else name, known
    operation = name if name in _ARITHMETIC else name[1:]
    if (operation in ("div", "rem") and not right) or (operation in ("shl", "shr") and right >= bits):
        return None
    if name in _SIGNED:
        left, right = signed(left, bits), signed(right, bits)
    result = _ARITHMETIC[operation](left, right)
    if call and instruction.details.indices[0]:
        return int(result != (signed(result, bits) if name in _SIGNED else result % (1 << bits)))
    return result & ones


class Constants:
    """What is constant in a function. Unoptimized code leaves arithmetic on constant variables unfolded."""

    def __init__(self, nest: CycleNest, view: SsaView) -> None:
        self._view = view
        self._folded: dict[Value, int | None] = {}
        for block in nest.order:
            for instruction in block.instructions:
                if operands := inputs(instruction):
                    self._folded[instruction] = fold(instruction, [*map(self.of, operands)])

    def of(self, value: Value) -> int | None:
        value = self._view.resolve(value)
        if isinstance(value, Constant) and isinstance(value.type, IntType) and isinstance(value.value, int):
            return value.value % (1 << value.type.bits)
        return self._folded.get(value)
