"""Partial sums in IR, however a target spells them, each named as one operation with the add that takes its result."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.ir.types import IntType, Type
from costmodel.ir.values import Instruction, Value
from costmodel.tables.partial_sums import GROUPS, PORTABLE, SIGNS, PartialSum
from costmodel.tti.nodes import DagNode

_TERM_OF = {signs: term for term, signs in SIGNS.items() if term != "uabd"} | {(True, False): "usmul"}


def partial_sum_node(instruction: Instruction, declared: Sequence[PartialSum]) -> DagNode | None:
    """Its one operand is the running sum."""
    if instruction.intrinsic == PORTABLE:
        return _portable(instruction)
    if instruction.opcode == "add":
        for total, call in (instruction.operands, instruction.operands[::-1]):
            if isinstance(call, Instruction) and call.intrinsic and len(call.users) == 1:
                found = _declared(call, declared)
                if found and "sum" not in found.operands:
                    return DagNode(found.name, (found.source,), (total,), (call,))
    elif instruction.intrinsic and (found := _declared(instruction, declared)):
        total = instruction.operands[found.operands.index("sum") if "sum" in found.operands else -1]
        return DagNode(found.name, (found.source,), (total,), _casts_to_words(instruction))
    return None


def _declared(call: Instruction, declared: Sequence[PartialSum]) -> PartialSum | None:
    name = call.intrinsic
    return next((each for each in declared if each.intrinsic == name and each.result == call.type), None)


def _casts_to_words(call: Instruction) -> tuple[Instruction, ...]:
    return tuple(each for each in call.operands if isinstance(each, Instruction) and each.opcode == "bitcast")


def _portable(call: Instruction) -> DagNode | None:
    total, term = call.arguments
    group, covers = term.type.lanes // total.type.lanes, []
    factors: Sequence[Value] = [term]
    if isinstance(term, Instruction) and term.opcode == "mul":
        factors, covers = term.operands, [term]
    extended = [each for each in factors if isinstance(each, Instruction) and each.opcode in ("zext", "sext")]
    if group not in GROUPS or not extended or not isinstance(term.type.scalar, IntType):
        return None
    if any(each not in extended and each.number is None for each in factors):
        return None
    source: Type = extended[0].operands[0].type
    if source.scalar.bits == 1:
        source = source.with_scalar(IntType(term.type.scalar.bits // group))
    elif source.scalar.bits * group != term.type.scalar.bits:
        return None
    else:
        covers += extended
    signs = [each.opcode == "sext" for each in extended]
    if len(signs) == 1 and (len(factors) == 2 or group > 2):  # The other factor is a constant: without one, 1.
        signs *= 2
    name = _TERM_OF[tuple(signs)]
    return DagNode(f"partial{group}.{name}", (source,), (total,), tuple(covers))
