"""New constants, spelled as LLVM prints them. A vector type gets the number in every lane."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import lru_cache

from costmodel.ir.types import I1, FloatType, PointerType, Type, VectorType
from costmodel.ir.values import Constant

_ZEROS = ("0", "false", "0.000000e+00", "null")


def signed(number: int, bits: int) -> int:
    """`number`, wrapped to a signed integer of `bits` bits."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


@lru_cache(maxsize=4096)
def integer(ty: Type, number: int) -> Constant:
    if isinstance(ty, VectorType):
        return splat(ty, integer(ty.scalar, number))
    if ty == I1:
        return Constant(ty, "true" if number & 1 else "false", number & 1)
    number = signed(number, ty.bits)
    return Constant(ty, str(number), number)


def floating(ty: Type, number: float) -> Constant:
    """`number` must be exact in the type, which is no wider than a double."""
    if isinstance(ty, VectorType):
        return splat(ty, floating(ty.scalar, number))
    decimal = f"{number:e}"
    is_exact = decimal[-1].isdigit() and float(decimal) == number
    return Constant(ty, decimal if is_exact else "0x" + struct.pack(">d", number).hex().upper(), number)


def zero(ty: Type) -> Constant:
    return floating(ty, 0.0) if isinstance(ty.scalar, FloatType) else integer(ty, 0)


def poison(ty: Type) -> Constant:
    return Constant(ty, "poison")


def splat(ty: VectorType, element: Constant) -> Constant:
    if element.is_undefined:
        return Constant(ty, element.name)
    return Constant(ty, "zeroinitializer" if element.name in _ZEROS else f"splat ({element.typed})", element.value)


def vector(elements: Sequence[Constant]) -> Constant:
    ty = VectorType(elements[0].type, len(elements))
    if all(element.name == elements[0].name for element in elements):
        return splat(ty, elements[0])
    return Constant(ty, f"<{', '.join(element.typed for element in elements)}>", None, tuple(elements))


def elements(whole: Constant) -> Sequence[Constant]:
    """The lanes of a vector, however it is spelled."""
    scalar = whole.type.scalar
    if whole.name == "zeroinitializer":
        return [Constant(scalar, "null") if isinstance(scalar, PointerType) else zero(scalar)] * whole.type.lanes
    text = whole.name.removeprefix(f"splat ({scalar} ").removesuffix(")")
    return whole.elements or [Constant(scalar, text, whole.value)] * whole.type.lanes
