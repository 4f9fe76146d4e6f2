"""The expression graph that analyses and vectorizers work on: instructions that belong to no block.

The constructors fold what InstCombine is sure to fold, so that code is priced as it will be compiled. An operand may be
any value. A `Builder` has the same constructors, and puts their instructions into a function.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from costmodel.ir import constants
from costmodel.ir.constants import integer, poison
from costmodel.ir.meaning import COMMUTATIVE, fold, simplified
from costmodel.ir.types import I1, I8, I64, PTR, VOID, FloatType, Type, VectorType, short_name
from costmodel.ir.values import (
    BINARY_OPERATORS,
    CASTS,
    PURE_OPCODES,
    Block,
    Constant,
    Details,
    Global,
    Instruction,
    Local,
    Value,
)

Flags = frozenset[str]
NO_FLAGS: Flags = frozenset()

UNSPELLED = "#"
"""Starts the names of values that are never printed. No name in IR does, so none is taken for an input."""
NO_BLOCK: Any = None
_TAIL = frozenset({"tail", "musttail", "notail"})


class Expressions:
    """Equal expressions are one node."""

    def __init__(self, prefix: str = UNSPELLED) -> None:
        self.block: Block = NO_BLOCK
        self._prefix = f"%{prefix}"
        self._count = 0
        self._known: dict[tuple[object, ...], Instruction] = {}

    def add(self, details: Details, operands: Sequence[Value], blocks: tuple[Block, ...] = ()) -> Instruction:
        """Any instruction, which equals no other."""
        name = "" if details.type is VOID or details.type == VOID else f"{self._prefix}.{self._count}"
        self._count += 1
        made = Instruction(name, details, "", self.block, 0, 0)
        made.operands, made.blocks = list(operands), blocks
        return made

    def pure(self, details: Details, operands: Sequence[Value]) -> Instruction:
        """An instruction that depends on its operands alone, or the equal one that there is already."""
        key = (
            self.block,
            details.opcode,
            details.type.text,
            details.flags,
            details.predicate,
            details.indices,
            details.element_type,
            *[operand if isinstance(operand, Local) else (operand.type.text, operand.name) for operand in operands],
        )
        if (known := self._known.get(key)) is None:
            known = self._known[key] = self.add(details, operands)
        return known

    def operation(self, op: str, *operands: Value, flags: Flags = NO_FLAGS) -> Instruction:
        """An opcode or an intrinsic whose result has the type of its first operand, as it stands."""
        if op in PURE_OPCODES:
            return self.pure(Details(op, operands[0].type, flags), operands)
        return self.intrinsic(op, operands[0].type, operands, flags=flags)

    def binary(self, op: str, left: Value, right: Value | int, flags: Flags = NO_FLAGS) -> Value:
        """An operator, or an intrinsic such as `umin`."""
        ty = left.type
        if isinstance(right, int):
            right = integer(ty, right)
        if left.number is not None and op in COMMUTATIVE:
            left, right = right, left
        if (found := simplified(op, (left, right), ty.scalar.bits)) is not None:
            return integer(ty, found) if isinstance(found, int) else found
        if op in ("mul", "udiv") and (by := right.number or 0) > 0 and by.bit_count() == 1:
            return self.binary("shl" if op == "mul" else "lshr", left, by.bit_length() - 1, flags - {"nsw"})
        return self.operation(op, left, right, flags=flags)

    def compare(self, predicate: str, left: Value, right: Value | int, *, flags: Flags = NO_FLAGS) -> Value:
        """An `icmp`, or of floats an `fcmp`."""
        ty = left.type.with_scalar(I1)
        if isinstance(right, int):
            right = integer(left.type, right)
        if isinstance(left.type.scalar, FloatType):
            return self.pure(Details("fcmp", ty, flags, predicate), (left, right))
        if isinstance(found := simplified(predicate, (left, right), left.type.scalar.bits), int):
            return integer(ty, found)
        return self.pure(Details("icmp", ty, flags, predicate), (left, right))

    def cast(self, opcode: str, value: Value, ty: Type, flags: Flags = NO_FLAGS) -> Value:
        if value.type == ty:
            return value
        if value.number is not None and opcode in ("zext", "sext", "trunc"):
            return integer(ty, fold(opcode, [value.number], value.type.scalar.bits, ty.scalar.bits) or 0)
        if isinstance(value, Instruction) and value.opcode == opcode == "bitcast":
            return self.cast(opcode, value.operands[0], ty)
        return self.pure(Details(opcode, ty, flags), (value,))

    def resize(self, value: Value, element: Type, *, signed: bool = False) -> Value:
        """An integer or a vector of them, extended or truncated to `element`."""
        ty, inner = value.type.with_scalar(element), value.op
        if ty == value.type:
            return value
        if isinstance(value, Constant) and value.is_undefined:  # It may be anything, so it may be zero.
            return integer(ty, 0)
        narrows = element.bits < value.type.scalar.bits
        if inner == "zext" or (inner == "sext" and signed) or (narrows and inner in ("sext", "trunc")):
            return self.resize(value.arguments[0], element, signed=inner == "sext")
        return self.cast("trunc" if narrows else "sext" if signed else "zext", value, ty)

    def select(self, condition: Value, chosen: Value, otherwise: Value, flags: Flags = NO_FLAGS) -> Value:
        if isinstance(found := simplified("select", (condition, chosen, otherwise), 0), Value):
            return found
        return self.pure(Details("select", chosen.type, flags), (condition, chosen, otherwise))

    def distance(self, one: Value, other: Value, *, signed: bool) -> Value:
        """Their absolute difference, as back ends know it."""
        larger, smaller = (self.binary("su"[not signed] + end, one, other) for end in ("max", "min"))
        return self.binary("sub", larger, smaller)

    def freeze(self, value: Value) -> Value:
        is_frozen = value.op == "freeze" or (isinstance(value, Constant) and value.value is not None)
        return value if is_frozen else self.operation("freeze", value)

    def invert(self, mask: Value) -> Value:
        """The logical not of an i1 or a vector of them."""
        if isinstance(mask, Instruction) and mask.opcode == "xor" and mask.operands[1].number == 1:
            return mask.operands[0]
        return self.binary("xor", mask, -1)

    def intrinsic(
        self,
        name: str,
        result: Type,
        arguments: Sequence[Value],
        overloads: Iterable[Type] | None = None,
        *,
        flags: Flags = NO_FLAGS,
        attributes: tuple[tuple[str, ...], ...] = (),
    ) -> Instruction:
        """A call of `llvm.NAME`. `overloads` are the types in its name: by default, the result's.

        `attributes` has a tuple for each argument. A call that takes a pointer is never shared with an equal one.
        """
        touches_memory = result == VOID or any(not each.type.scalar.bits for each in arguments)
        call = self.call_of(name, result, arguments, overloads, flags=flags, attributes=attributes)
        return (self.add if touches_memory else self.pure)(*call)

    @staticmethod
    def call_of(
        name: str,
        result: Type,
        arguments: Sequence[Value],
        overloads: Iterable[Type] | None = None,
        *,
        flags: Flags = NO_FLAGS,
        attributes: tuple[tuple[str, ...], ...] = (),
    ) -> tuple[Details, tuple[Value, ...]]:
        """What `intrinsic` gives to `add` or `pure`."""
        callee = ".".join(["llvm", name, *map(short_name, (result,) if overloads is None else overloads)])
        details = Details("call", result, flags, callee=callee, intrinsic=name, argument_count=len(arguments))
        details.argument_attributes = attributes or ((),) * len(arguments)
        return details, (*arguments, Global(PTR, "@" + callee))

    def repeat(self, model: Instruction, operands: Sequence[Value], flags: Flags | None = None) -> Value:
        """`model`'s operation on other operands, which may be vectors where its own are scalars.

        It must depend on its operands alone. For an intrinsic, they are its arguments.
        """
        opcode, flags = model.opcode, model.flags if flags is None else flags
        shape = next((each.type for each in operands if isinstance(each.type, VectorType)), None)
        ty = shape.with_scalar(model.type) if shape and not isinstance(model.type, VectorType) else model.type
        if opcode in BINARY_OPERATORS:
            return self.binary(opcode, operands[0], operands[1], flags)
        if opcode in CASTS:
            return self.cast(opcode, operands[0], ty, flags)
        if opcode == "icmp":
            return self.compare(model.predicate, operands[0], operands[1])
        if opcode == "select":
            return self.select(operands[0], operands[1], operands[2], flags)
        if opcode == "call":
            overloads = [ty, *[each.type for each in operands[:1] if each.type != ty]]
            return self.intrinsic(model.intrinsic, ty, operands, overloads, flags=flags - _TAIL)
        return self.pure(replace(model.details, type=ty, flags=flags), operands)

    def extract(self, vector: Value, lane: Value | int) -> Value:
        index = integer(I64, lane) if isinstance(lane, int) else lane
        return self.pure(Details("extractelement", vector.type.scalar), (vector, index))

    def insert(self, vector: Value, scalar: Value, lane: int) -> Value:
        return self.pure(Details("insertelement", vector.type), (vector, scalar, integer(I64, lane)))

    def vector(self, lanes: Sequence[Value]) -> Value:
        """The scalars, inserted into the constants among them."""
        vector: Value = constants.vector([each if isinstance(each, Constant) else poison(each.type) for each in lanes])
        for index, each in enumerate(lanes):
            vector = vector if isinstance(each, Constant) else self.insert(vector, each, index)
        return vector

    def shuffle(self, first: Value, mask: Iterable[int], second: Value | None = None) -> Value:
        """Of fixed vectors. A lane of -1 is poison."""
        lanes = tuple(mask)
        if lanes == tuple(range(first.type.lanes)):
            return first
        if isinstance(first, Constant) and first.elements and second is None and min(lanes) >= 0:
            return constants.vector([first.elements[lane] for lane in lanes])
        details = Details("shufflevector", VectorType(first.type.scalar, len(lanes)), indices=lanes)
        return self.pure(details, (first, second or poison(first.type)))

    def splat(self, scalar: Value, shape: VectorType) -> Value:
        """`scalar` in each lane of a vector as long as `shape`."""
        ty = shape.with_scalar(scalar.type)
        if isinstance(scalar, Constant):
            return constants.splat(ty, scalar)
        details = Details("shufflevector", ty, indices=(0,) * ty.lanes)
        return self.pure(details, (self.insert(poison(ty), scalar, 0), poison(ty)))

    def offset(self, pointer: Value, index: Value | int, element: Type = I8, flags: Flags = NO_FLAGS) -> Value:
        """The address `index` elements past `pointer`."""
        if isinstance(index, int):
            index = integer(I64, index)
        if index.number == 0 and not isinstance(index.type, VectorType):
            return pointer
        ty = index.type.with_scalar(pointer.type.scalar) if isinstance(index.type, VectorType) else pointer.type
        return self.pure(Details("getelementptr", ty, flags, element_type=element), (pointer, index))
