"""Sizes and offsets, from a module's data layout string."""

from __future__ import annotations

import re
from functools import lru_cache

from costmodel.ir.types import ArrayType, IntType, PointerType, StructType, Type, VectorType
from costmodel.ir.values import Details, Module

Strides = tuple[list[tuple[int, int]], int]
"""Of a `getelementptr`: the position and scale of each variable operand, and the constant offset."""


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


class DataLayout:
    """All sizes and alignments are in bytes, unless a name says bits."""

    def __init__(self, text: str) -> None:
        parts = text.split("-")
        self.big_endian = "E" in parts
        self._pointers = {0: (64, 8)}
        # An empty layout belongs to IR without a target, where natural alignment is the better guess.
        self._alignments = {"i8": 1, "i16": 2, "i32": 4, "i64": 4 if text else 8}
        self.strides: dict[Details, Strides | None] = {}
        """Kept here by `addresses.steps`."""
        self._sizes: dict[str, int] = {}
        self._structs: dict[Type, tuple[list[int], int, int]] = {}
        for part in parts:
            if found := re.match(r"p(\d*):(\d+):(\d+)", part):
                self._pointers[int(found[1] or 0)] = int(found[2]), max(1, int(found[3]) // 8)
            elif found := re.match(r"([ifv]\d+):(\d+)", part):
                self._alignments[found[1]] = max(1, int(found[2]) // 8)

    def pointer_bits(self, address_space: int = 0) -> int:
        return self._pointers.get(address_space, self._pointers[0])[0]

    def bits(self, ty: Type) -> int:
        """The width of a number, a pointer, or a vector of them."""
        scalar = ty.scalar
        return ty.lanes * self.pointer_bits(scalar.address_space) if isinstance(scalar, PointerType) else ty.bits

    def store_size(self, ty: Type) -> int:
        """The bytes that a load or store touches."""
        return self.size(ty) if isinstance(ty, ArrayType | StructType) else -(-self.bits(ty) // 8)

    def size(self, ty: Type) -> int:
        """The distance between neighbours in an array."""
        if ty.text not in self._sizes:
            self._sizes[ty.text] = self._size(ty)
        return self._sizes[ty.text]

    def _size(self, ty: Type) -> int:
        if isinstance(ty, ArrayType):
            return ty.length * self.size(ty.element)
        if isinstance(ty, StructType):
            return self._struct(ty)[1]
        return _round_up(self.store_size(ty), self.alignment(ty))

    def alignment(self, ty: Type) -> int:
        if isinstance(ty, ArrayType):
            return self.alignment(ty.element)
        if isinstance(ty, StructType):
            return self._struct(ty)[2]
        if isinstance(ty, PointerType):
            return self._pointers.get(ty.address_space, self._pointers[0])[1]
        if isinstance(ty, IntType):
            widths = sorted(int(key[1:]) for key in self._alignments if key[0] == "i")
            return self._alignments[f"i{next((bits for bits in widths if bits >= ty.bits), widths[-1])}"]
        natural = 1 << max(0, self.store_size(ty) - 1).bit_length()
        return self._alignments.get(f"{'v' if isinstance(ty, VectorType) else 'f'}{self.bits(ty)}", natural)

    def field_offset(self, ty: StructType, index: int) -> int:
        return self._struct(ty)[0][index]

    def _struct(self, ty: StructType) -> tuple[list[int], int, int]:
        """Field offsets, size and alignment."""
        if ty not in self._structs:
            offsets, end, widest = [], 0, 1
            for member in ty.fields:
                alignment = 1 if ty.packed else self.alignment(member)
                offsets.append(_round_up(end, alignment))
                end, widest = offsets[-1] + self.size(member), max(widest, alignment)
            self._structs[ty] = offsets, _round_up(end, widest), widest
        return self._structs[ty]


@lru_cache(maxsize=8)
def layout_of(module: Module) -> DataLayout:
    return DataLayout(module.data_layout)
