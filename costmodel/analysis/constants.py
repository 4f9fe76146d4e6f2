"""Integer arithmetic on known operands. Numbers are unsigned, and None stands for one that is not known."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.analysis.cycles import CycleNest
from costmodel.analysis.ssa import SsaView
from costmodel.ir.constants import integer
from costmodel.ir.meaning import FOLDED, fold, overflows
from costmodel.ir.types import IntType
from costmodel.ir.values import Instruction, Value


def checked_arithmetic(value: Value) -> Instruction | None:
    """The call, if `value` takes the result or the flag out of one such as `llvm.sadd.with.overflow`."""
    call = value.operands[0] if isinstance(value, Instruction) and value.opcode == "extractvalue" else None
    return call if isinstance(call, Instruction) and call.intrinsic.endswith(".with.overflow") else None


def inputs(instruction: Instruction) -> Sequence[Value]:
    """The values whose numbers `folded` takes; none if it cannot fold `instruction`."""
    if not isinstance(instruction.type, IntType):
        return ()
    if instruction.op in FOLDED:
        return instruction.arguments
    return call.arguments if (call := checked_arithmetic(instruction)) else ()


def folded(instruction: Instruction, numbers: Sequence[int | None]) -> int | None:
    """Its unsigned value, given those of its `inputs`."""
    if call := checked_arithmetic(instruction):
        (left, right), name, bits = numbers, call.intrinsic[:4], call.operands[0].type.bits
        if not instruction.details.indices[0]:
            return fold(name[1:], numbers, bits)
        return None if left is None or right is None else int(overflows(name, left, right, bits))
    bits = instruction.operands[instruction.opcode == "select"].type.scalar.bits or 64
    return fold(instruction.predicate or instruction.op, numbers, bits, instruction.type.scalar.bits)


class Constants:
    """What is constant in a function. Unoptimized code leaves arithmetic on constant variables unfolded."""

    def __init__(self, nest: CycleNest, view: SsaView) -> None:
        self._view = view
        self._folded: dict[Value, Value] = {}
        for each in (each for block in nest.order for each in block.instructions):
            if (operands := inputs(each)) and (number := folded(each, [*map(self.of, operands)])) is not None:
                self._folded[each] = integer(each.type, number)

    def resolve(self, value: Value) -> Value:
        """The constant that it is, or else as `SsaView.resolve`."""
        value = self._view.resolve(value)
        return self._folded.get(value, value)

    def of(self, value: Value) -> int | None:
        number = self.resolve(value).number if isinstance(value.type, IntType) else None
        return number and number % (1 << value.type.bits)
