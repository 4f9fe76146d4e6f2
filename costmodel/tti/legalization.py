"""Type legalization: which registers hold a value, by the `types` section of a target file."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from costmodel.ir.spelling import parse_type
from costmodel.ir.types import FLOAT, FloatType, IntType, PointerType, Type, VectorType, int_type
from costmodel.tables.spec import TypesSection


class Legalized(NamedTuple):
    """A value takes `parts` registers of `type`; `parts` is None if the target cannot hold it."""

    parts: int | None
    type: Type
    actions: tuple[str, ...] = ()
    """What led there, in order: promote, expand, soften, widen, split, scalarize."""


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


class Legalizer:
    def __init__(self, section: TypesSection) -> None:
        self.section = section
        self.scalars = [parse_type(str(pattern)) for pattern in section.scalars]
        self.elements = [parse_type(str(pattern)) for pattern in section.vector_elements]
        self.opaque = {parse_type(str(pattern)): name for name, pattern in section.opaque.items()}
        self.legalize = cache(self._legalize)

    def without_pointers(self, ty: Type) -> Type:
        """A pointer is priced as the integer of its width."""
        return ty.with_scalar(int_type(self.section.pointer_bits)) if isinstance(ty.scalar, PointerType) else ty

    def _legalize(self, ty: Type) -> Legalized:
        ty = self.without_pointers(ty)
        if ty in self.opaque:
            return Legalized(1, ty)
        return self._vector(ty) if isinstance(ty, VectorType) else self._scalar(ty)

    def _scalar(self, ty: Type) -> Legalized:
        widths = sorted(each.bits for each in self.scalars if isinstance(each, IntType))
        if ty in self.scalars or not widths or not ty.bits:
            return Legalized(1, ty)
        if isinstance(ty, FloatType):
            if ty.bits < FLOAT.bits and FLOAT in self.scalars:
                return Legalized(1, FLOAT, ("promote",))
            return _then("soften", self._scalar(int_type(ty.bits)))
        if ty.bits < widths[-1]:
            return Legalized(1, int_type(next(bits for bits in widths if bits > ty.bits)), ("promote",))
        return Legalized(-(-ty.bits // widths[-1]), int_type(widths[-1]), ("expand",))

    def _vector(self, ty: VectorType) -> Legalized:
        widths = self.section.vector_bits
        if ty.scalable:
            widths = self.section.scalable_bits
        wider = [each for each in self.elements if type(each) is type(ty.scalar) and each.bits > ty.scalar.bits]
        narrowest = min(wider, key=lambda each: each.bits, default=None)
        is_native = ty.scalar in self.elements
        # A register no wider than a word packs only the elements that it names.
        can_promote = narrowest is not None and max(widths, default=0) > 32
        if not widths or not (is_native or can_promote) or (ty.lanes == 1 and not ty.scalable):
            return Legalized(None, ty) if ty.scalable else _then("scalarize", self._scalar(ty.scalar), ty.lanes)
        if narrowest and not is_native:
            return _then("promote", self._vector(ty.with_scalar(narrowest)))
        if ty.lanes != next_power_of_two(ty.lanes):
            return _then("widen", self._vector(ty.with_lanes(next_power_of_two(ty.lanes))))
        if ty.bits > max(widths) and ty.lanes > 1:
            return _then("split", self._vector(ty.with_lanes(ty.lanes // 2)), 2)
        if ty.bits >= min(widths):
            return Legalized(1, ty)
        if narrowest and isinstance(narrowest, IntType) and self.section.narrow_vectors == "promote":
            return _then("promote", self._vector(ty.with_scalar(narrowest)))
        return Legalized(1, ty.with_lanes(min(widths) // ty.scalar.bits), ("widen",))


def _then(action: str, rest: Legalized, times: int = 1) -> Legalized:
    actions = rest.actions if rest.actions[:1] == (action,) else (action, *rest.actions)
    return Legalized(None if rest.parts is None else rest.parts * times, rest.type, actions)
