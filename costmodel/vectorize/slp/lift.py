"""A block's instructions as nodes. Whatever has an effect, or comes from another block, is an `input`."""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from dataclasses import replace

from costmodel.ir.addresses import Addresses, steps
from costmodel.ir.constants import integer
from costmodel.ir.expressions import NO_FLAGS
from costmodel.ir.grammar import FAST_MATH_FLAGS
from costmodel.ir.meaning import ELEMENTWISE_INTRINSICS
from costmodel.ir.metadata import attachments
from costmodel.ir.types import I8, I64, ArrayType, FloatType, IntType, PointerType, StructType, Type, is_scalable
from costmodel.ir.values import (
    PURE_OPCODES,
    Block,
    Constant,
    ConstantExpression,
    Details,
    Instruction,
    Value,
)
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.graph import (
    Access,
    Input,
    Traced,
)

MOST_LANES = 1024
"""Wider vectors are not taken apart."""

VECTOR_LOADS = (graph.STRIDED_LOAD, "masked.load", "masked.gather")
_PURE = PURE_OPCODES | {"shufflevector"}
_ABOUT_THE_VALUE = ("dbg", "range", "nonnull", "align", "dereferenceable", "dereferenceable_or_null", "nofpclass")


class Lifter:
    def __init__(
        self, block: Block, addresses: Addresses, is_opaque: Callable[[Type], bool], pinned: Container[Value]
    ) -> None:
        self._addresses = addresses
        self._is_opaque = is_opaque
        self._plain_types: dict[Type, bool] = {}
        self._details: dict[Details, Details] = {}
        self.nodes: dict[Value, Value] = {}
        for instruction in block.instructions:
            if instruction.name and instruction not in self.nodes:  # Unreachable code may use a value before it is set.
                node = None if instruction in pinned else self._instruction(instruction)
                self.nodes.setdefault(instruction, node or Input(instruction))

    def _is_plain(self, ty: Type) -> bool:
        if ty not in self._plain_types:
            is_number = isinstance(ty.scalar, IntType | FloatType | PointerType)
            fits = not is_scalable(ty) and ty.lanes <= MOST_LANES
            self._plain_types[ty] = is_number and fits and not self._is_opaque(ty)
        return self._plain_types[ty]

    def _operand(self, value: Value) -> Value:
        if value not in self.nodes:
            self.nodes[value] = value if _is_literal(value) else Input(value)
        return self.nodes[value]

    def _instruction(self, instruction: Instruction) -> Value | None:
        op, arguments = instruction.op, instruction.arguments
        if not self._is_plain(instruction.type) or not all(self._is_plain(argument.type) for argument in arguments):
            return None
        if instruction.intrinsic:
            is_known = op in ELEMENTWISE_INTRINSICS or op in VECTOR_LOADS or op.startswith(graph.REDUCE)
            is_known &= instruction.opcode == "call" and len(instruction.operands) == len(arguments) + 1
        elif op in ("extractelement", "insertelement"):
            is_known = arguments[-1].number in range(arguments[0].type.lanes)
        elif op == "getelementptr":
            return self._address(instruction)
        else:
            is_known = op in _PURE or (op == "load" and instruction.is_simple)
        if not is_known:
            return None
        if (details := instruction.details) not in self._details:
            self._details[details] = _plain(details)
        operands = [*map(self._operand, arguments), *instruction.operands[len(arguments) :]]
        access = self._access(instruction) if op == "load" or op in VECTOR_LOADS else None
        return Traced(self._details[details], operands, access, instruction)

    def _address(self, gep: Instruction) -> Value | None:
        """It is spelled without named types, which a site's own function would lack."""
        stepped, operands = gep.details.element_type, list(map(self._operand, gep.operands))
        if stepped is None or is_scalable(stepped):
            return None
        if stepped != I8 and (found := steps(gep, self._addresses.layout)) and not found[0]:
            stepped, operands = I8, [operands[0], integer(I64, found[1])]
        return Traced(Details(gep.opcode, gep.type, gep.flags, element_type=_spelled_out(stepped)), operands, None, gep)

    def store(self, store: Instruction) -> Value:
        """It is not among `nodes`: to whatever else it uses, a store is a user from outside."""
        access = self._access(store)._replace(attachments=())
        return Traced(store.details, map(self._operand, store.operands), access, store)

    def _access(self, load: Instruction) -> Access:
        address = self._addresses.of(load.operands[load.opcode == "store"])
        align = load.details.align
        if not align:
            stated = re.search(r"align ?(\d+)", " ".join(load.details.argument_attributes[0]))
            align = int(stated[1]) if stated else 1
        kept = tuple(each for each in attachments(load).items() if each[0] not in _ABOUT_THE_VALUE)
        return Access(address.base, address.stream, address.offset, align, load, kept, address.terms)


def _spelled_out(ty: Type) -> Type:
    if isinstance(ty, ArrayType):
        return ArrayType(_spelled_out(ty.element), ty.length)
    return StructType(tuple(map(_spelled_out, ty.fields)), ty.packed) if isinstance(ty, StructType) else ty


def _plain(details: Details) -> Details:
    """With each fast-math flag spelled out, and of a call's attributes only the alignments."""
    flags = details.flags - {"tail", "notail"} | (FAST_MATH_FLAGS if "fast" in details.flags else NO_FLAGS)
    aligns = tuple(tuple(each for each in own if each.startswith("align")) for own in details.argument_attributes)
    return replace(details, flags=flags, attributes=(), argument_attributes=aligns)


def _is_literal(value: Value) -> bool:
    """An address is none, since a site's own function has no globals."""
    if not isinstance(value, Constant) or isinstance(value, ConstantExpression) or "@" in value.name:
        return False
    is_spelled = not isinstance(value.type.scalar, FloatType) or value.type.scalar.text in graph.DECIMAL_FLOATS
    return is_spelled or value.name != "zeroinitializer"
