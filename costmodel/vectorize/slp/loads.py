"""Scalar loads of one array as a vector.

No strategy reads outside the span from the lowest to the highest byte that the scalars read. Both ends are
reached from one base pointer, so all that lies between belongs to the same object.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise

from costmodel.ir.constants import integer, poison
from costmodel.ir.types import I1, I8, I32, I64, VectorType
from costmodel.ir.values import Local, Value
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.graph import (
    Access,
    Input,
    make,
)

STRATEGIES = ("inserted", "wide", "overlapping", "strided", "masked", "gathered")
"""The ways to load elements that have gaps between them."""

_WIDEST_GAP = 8
_LONGEST_SPAN = 256


def variable_stride(accesses: Sequence[Access], nodes: dict[Value, Value]) -> Value | None:
    """The distance in bytes from each load to the next, if that is always the same multiple of one variable."""
    if len({(access.base.name, access.offset) for access in accesses}) > 1:
        return None
    steps: set[frozenset[tuple[Hashable, int]]] = set()
    for access, following in pairwise(accesses):
        step: Counter[Hashable] = Counter()
        for sign, indices in ((-1, access.indices), (1, following.indices)):
            for variable, scale in indices:
                step[variable] += sign * scale
        steps.add(frozenset(pair for pair in step.items() if pair[1]))
    match [list(step) for step in steps]:
        case [[((Value() as index, extension), scale)]] if isinstance(index, Local):
            node = nodes.setdefault(index, Input(index))
            return make.binary("mul", make.resize(node, I64, signed=extension == "sext"), scale)
    return None


class LoadBundle:
    """Loads of one type and array, which may all be delayed to the last of them."""

    def __init__(self, lanes: Sequence[Value], accesses: Sequence[Access], size: int) -> None:
        lowest, first = min(zip(lanes, accesses, strict=True), key=lambda pair: pair[1].offset)
        self._lanes, self._accesses, self._size = lanes, accesses, size
        self._pointer = lowest.arguments[0]
        self._type = VectorType(lowest.type, len(lanes))
        self._bytes = [access.offset - first.offset for access in accesses]
        self._indices = [offset // size for offset in self._bytes]
        self._on_grid = not any(offset % size for offset in self._bytes)
        self._span = max(self._indices) + 1
        self.is_dense = self._on_grid and len(set(self._indices)) == self._span
        shared = [each for each in first.attachments if all(each in access.attachments for access in accesses)]
        self._access = first._replace(
            anchor=max((access.anchor for access in accesses), key=lambda load: load.index),
            attachments=tuple(shared) if self.is_dense else (),
        )

    def vector(self, strategy: str) -> Value | None:
        """None if the strategy does not apply; the lanes are then inserted one by one."""
        is_compact = self._on_grid and self._span <= min(_WIDEST_GAP * len(self._lanes), _LONGEST_SPAN)
        if self.is_dense or (strategy == "wide" and is_compact):
            return make.shuffle(self._load(self._span), self._indices)
        if strategy == "overlapping" and is_compact:
            return self._overlapping()
        if strategy == "masked" and is_compact:
            return self._masked()
        if strategy == "strided":
            return self._strided()
        return self._gathered() if strategy == "gathered" else None

    def _load(self, lanes: int, start: int = 0) -> Value:
        return graph.load_at(self._type.with_lanes(lanes), self._pointer, self._access, start * self._size)

    def _overlapping(self) -> Value:
        """A span such as 15 is no legal vector, but is covered by two of 8, one from each end."""
        half = 1 << (self._span - 1).bit_length() - 1
        start = self._span - half
        mask = [index if index < half else index - start + half for index in self._indices]
        return make.shuffle(self._load(half), mask, self._load(half, start))

    def _masked(self) -> Value:
        ty, wanted = self._type.with_lanes(1 << (self._span - 1).bit_length()), set(self._indices)
        enabled = make.vector([integer(I1, lane in wanted) for lane in range(ty.lanes)])
        load = graph.vector_load("masked.load", ty, (self._pointer, enabled, poison(ty)), self._access)
        return make.shuffle(load, self._indices)

    def _each_element(self) -> tuple[Value, Access]:
        """An all-true mask, and an access whose alignment holds for every lane."""
        align = min(access.align for access in self._accesses)
        return integer(self._type.with_scalar(I1), 1), self._access._replace(align=align)

    def _strided(self) -> Value | None:
        strides = {following - offset for offset, following in pairwise(self._bytes)}
        if len(strides) != 1:
            return None
        return self.with_stride(integer(I64, strides.pop()))

    def with_stride(self, stride: Value) -> Value:
        enabled, access = self._each_element()
        operands = self._lanes[0].arguments[0], stride, enabled, integer(I32, self._type.lanes)
        return graph.vector_load(graph.STRIDED_LOAD, self._type, operands, access._replace(attachments=()))

    def _gathered(self) -> Value | None:
        if max(self._bytes) >> 31:
            return None
        enabled, access = self._each_element()
        offsets = make.vector([integer(I32, offset) for offset in self._bytes])
        pointers = make.offset(self._pointer, offsets, I8, frozenset({"inbounds"}))
        return graph.vector_load("masked.gather", self._type, (pointers, enabled, poison(self._type)), access)
