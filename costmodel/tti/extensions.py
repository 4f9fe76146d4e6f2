"""Extensions that IR does not show: a narrow integer in a wide register has stale upper bits after arithmetic."""

from __future__ import annotations

from collections.abc import Container, Iterator

from costmodel.ir.ops import op
from costmodel.ir.types import I8, I16, I32, VectorType
from costmodel.ir.values import Argument, Instruction, Value
from costmodel.tti.cost import FREE, Cost
from costmodel.tti.derivation import Prices
from costmodel.tti.nodes import DagNode

NARROW = (I8, I16)

_ATTRIBUTES = {"signext": "sext", "zeroext": "zext"}


def _is_stale(value: Value, on_stack: Container[Value], depth: int = 2) -> bool:
    if isinstance(value, Argument):
        return value not in on_stack and _ATTRIBUTES.keys().isdisjoint(value.attributes)
    if not isinstance(value, Instruction):
        return False
    if value.opcode in ("and", "or", "xor"):
        return depth > 0 and any(_is_stale(operand, on_stack, depth - 1) for operand in value.operands)
    return value.opcode in ("add", "sub", "mul", "shl", "trunc") or value.intrinsic.startswith("vector.reduce.")


def implied_extensions(
    instruction: Instruction, node: DagNode, prices: Prices, on_stack: Container[Value]
) -> Iterator[tuple[tuple[Value, str], Cost]]:
    """Each operand that has to be extended before `instruction` reads its upper bits, with what that costs."""
    if instruction.opcode == "ret":
        keywords = instruction.block.function.keywords
        extension = next((_ATTRIBUTES[word] for word in keywords if word in _ATTRIBUTES), "")
        operands, promoted = instruction.operands, I8  # Where bytes are legal, the caller extends.
    else:
        extension = op(node.name).extends
        operands, promoted = list(node.operands), None
        arguments = [value for value in operands if isinstance(value, Argument) and _is_stale(value, on_stack)]
        if arguments and instruction.opcode == "icmp":
            operands.remove(arguments[0])  # An ABI that leaves arguments unextended has a compare that extends one.
    for value in operands if extension else ():
        is_promoted = value.type in NARROW and prices.legalizer.legalize(promoted or value.type).actions
        if is_promoted and _is_stale(value, on_stack):
            yield (value, extension), _extension_cost(value, extension, prices).because(f"to extend {value.typed}")


def _extension_cost(value: Value, extension: str, prices: Prices) -> Cost:
    if isinstance(value, Instruction) and value.intrinsic:  # The move out of the vector unit may extend for free.
        vector = VectorType(value.type, 128 // value.type.bits)
        alone = prices.of("reduce.add", vector)
        if not alone.hand_written and (both := prices.measured_idiom(f"{extension}(reduce.add)", (vector, I32))):
            return max(FREE, both + -1 * alone)
    return prices.of(extension, value.type, I32)
