"""A pointer as base + variable indices + constant offset, which tells how far apart two accesses lie."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from costmodel.ir.constants import signed
from costmodel.ir.layout import DataLayout, Strides
from costmodel.ir.types import ArrayType, StructType, Type, VectorType, is_scalable
from costmodel.ir.values import Constant, ConstantExpression, Instruction, Value

_INDEX_DEPTH = 40
_MOST_TERMS = 8


class Address(NamedTuple):
    base: Value
    stream: Hashable
    """Equal for two pointers that differ only in `offset`."""
    terms: tuple[tuple[Hashable, int], ...]
    """Each variable index with its scale in bytes."""
    offset: int


def accessed(access: Instruction) -> Value:
    """What a load or a store moves."""
    return access.operands[0] if access.opcode == "store" else access


def steps(gep: Instruction | ConstantExpression, layout: DataLayout) -> tuple[list[tuple[Value, int]], int] | None:
    """One `getelementptr`'s variable indices with their scales, and its constant offset.

    None if it steps over a scalable vector or yields a vector of pointers.
    """
    if not isinstance(gep, Instruction):
        found = _strides(gep, layout)
    elif gep.details in layout.strides:  # Instructions that share their details have the same constants.
        found = layout.strides[gep.details]
    else:
        found = layout.strides[gep.details] = _strides(gep, layout)
    return found and ([(gep.operands[position], scale) for position, scale in found[0]] if found[0] else [], found[1])


def _strides(gep: Instruction | ConstantExpression, layout: DataLayout) -> Strides | None:
    ty: Type | None = gep.details.element_type if isinstance(gep, Instruction) else gep.element_type
    if ty is None or is_scalable(ty) or isinstance(gep.type, VectorType):
        return None
    variables, offset = [], 0
    for position, index in enumerate(gep.operands[1:]):
        number = index.value if isinstance(index, Constant) and isinstance(index.value, int) else None
        number = number and signed(number, index.type.scalar.bits)  # `true` is -1.
        if position and isinstance(ty, StructType):
            offset += layout.field_offset(ty, number or 0)
            ty = ty.fields[number or 0]
            continue
        if position:
            ty = ty.element if isinstance(ty, ArrayType) else ty.scalar
        if number is None:
            variables.append((position + 1, layout.size(ty)))
        else:
            offset += number * layout.size(ty)
    return variables, offset


def _split_index(index: Value, scale: int, pointer_bits: int) -> tuple[Hashable, int, int]:
    """`index * scale` as `variable * new scale + offset`, looking through arithmetic that cannot wrap."""
    # An index narrower than the pointer is sign-extended.
    extension = "sext" if index.type.bits < pointer_bits else ""
    offset = 0
    for _ in range(_INDEX_DEPTH):
        if not isinstance(index, Instruction):
            break
        opcode, flags = index.opcode, index.flags
        if opcode in ("sext", "zext") and extension in ("", opcode):
            extension, index = opcode, index.operands[0]
            continue
        if opcode not in ("add", "or", "shl", "mul"):
            break
        constant = index.operands[1]
        if not isinstance(constant, Constant) or not isinstance(constant.value, int):
            break
        exact = not extension or ("nsw" if extension == "sext" else "nuw") in flags
        if not ("disjoint" in flags if opcode == "or" else exact) or (extension == "zext" and constant.value < 0):
            break
        if opcode in ("add", "or"):
            offset += constant.value * scale
        elif opcode == "mul":
            scale *= constant.value
        elif 0 <= constant.value < index.type.bits:
            scale <<= constant.value
        else:
            break
        index = index.operands[0]
    return (index, extension), scale, offset


class Addresses:
    """Decomposes the pointers of one function, each once."""

    def __init__(self, layout: DataLayout) -> None:
        self.layout = layout
        self._known: dict[Value, Address] = {}

    def of(self, pointer: Value) -> Address:
        chain: dict[Value, tuple[list[tuple[Value, int]], int]] = {}
        while pointer not in self._known:
            if (
                isinstance(pointer, Instruction | ConstantExpression)
                and pointer.opcode == "getelementptr"
                and pointer not in chain  # Unreachable code may define a pointer by itself.
                and (found := steps(pointer, self.layout))
            ):
                chain[pointer] = found
                pointer = pointer.operands[0]
            else:
                self._known[pointer] = _origin(pointer)
        address = self._known[pointer]
        for gep, (variables, offset) in reversed(chain.items()):
            address = self._known[gep] = self._advance(address, gep, variables, offset)
        return address

    def _advance(self, address: Address, gep: Value, variables: list[tuple[Value, int]], offset: int) -> Address:
        bits, offset = self.layout.bits(gep.type), address.offset + offset
        if not variables:
            return Address(address.base, address.stream, address.terms, signed(offset, bits))
        if len(address.terms) + len(variables) > _MOST_TERMS:
            return _origin(gep)
        terms = address.terms
        for index, scale in variables:
            variable, scale, extra = _split_index(index, scale, bits)
            terms += ((variable, scale),)
            offset += extra
        return Address(address.base, (_origin(address.base).stream, terms), terms, signed(offset, bits))


def _origin(pointer: Value) -> Address:
    return Address(pointer, pointer.name if isinstance(pointer, Constant) else pointer, (), 0)


def constant_offset(pointer: Value, layout: DataLayout) -> tuple[Value, int]:
    """`pointer` as another, and the constant number of bytes that `getelementptr`s add to that."""
    offset = 0
    for _ in range(_INDEX_DEPTH):
        if not (isinstance(pointer, Instruction | ConstantExpression) and pointer.opcode == "getelementptr"):
            break
        if not (found := steps(pointer, layout)) or found[0]:
            break
        pointer, offset = pointer.operands[0], offset + found[1]
    return pointer, offset
