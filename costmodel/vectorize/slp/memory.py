"""Whether loads may be delayed to the last of them. In doubt, an instruction writes whatever a load reads."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

from costmodel.analysis.aliasing import Extent, may_write
from costmodel.analysis.forwarding import RecentStores
from costmodel.ir.addresses import Addresses
from costmodel.ir.meaning import ELEMENTWISE_INTRINSICS
from costmodel.ir.types import Type
from costmodel.ir.values import CALLS, Block, Instruction
from costmodel.vectorize.slp.graph import Access

_LONGEST_WAIT = 4096
_MOST_WRITERS = 128
"""With more than this between the loads, we give up, so that the time stays linear."""


class Memory:
    """The instructions of one block that write memory or order accesses to it."""

    def __init__(self, block: Block, addresses: Addresses) -> None:
        self._block, self._module = block, block.function.module
        self._addresses = addresses
        self.layout, self._recent = addresses.layout, RecentStores(addresses)
        self._writers = [instruction for instruction in block.instructions if may_write(instruction)]
        self._indices = [writer.index for writer in self._writers]

    def is_quiet(self, first: Instruction, last: Instruction) -> bool:
        """Whether nothing at all is written between the two."""
        return bisect_left(self._indices, first.index) == bisect_left(self._indices, last.index)

    def obstacle(self, accesses: Sequence[Access], size: int) -> Instruction | None:
        """An instruction among the loads, each of `size` bytes from one base, that may write what they read."""
        places = [access.anchor.index for access in accesses]
        first, last = bisect_left(self._indices, min(places)), bisect_left(self._indices, max(places))
        if last - first > _MOST_WRITERS:
            return self._writers[first]
        return next((each for each in self._writers[first:last] if self._is_in_the_way(each, accesses, size)), None)

    def recent_store(self, accesses: Sequence[Access], size: int) -> Instruction | None:
        """One that a vector of these loads would wait for, as in a recursive filter."""
        low, high = min(each.offset for each in accesses), max(each.offset for each in accesses) + size
        return next(iter(self._recent.blocking(accesses[0].anchor, low, high)), None)

    def can_merge(self, stores: Sequence[Access], element: Type) -> bool:
        """Whether stores of one array may all wait for the last: nothing between them may touch what they write."""
        own, size = {store.anchor for store in stores}, self.layout.store_size(element)
        first, last = min(store.index for store in own), max(store.index for store in own)
        if last - first > _LONGEST_WAIT or self.layout.size(element) != size:
            return False
        between = (each for each in self._block.instructions[first:last] if each not in own)
        others = (each for each in between if each.opcode in ("load", *CALLS) or may_write(each))
        return not any(
            self._is_in_the_way(each, stores, size) for each in others if each.op not in ELEMENTWISE_INTRINSICS
        )

    def _is_in_the_way(self, other: Instruction, accesses: Sequence[Access], size: int) -> bool:
        """Of those accesses that come before it."""
        if other.opcode not in ("load", "store") or not other.is_simple:
            return True
        theirs, earlier = (
            Extent.of(other, self._addresses),
            (each for each in accesses if each.anchor.index < other.index),
        )
        extents = (Extent(each.base, each.stream, each.offset, each.offset + size) for each in earlier)
        return any(theirs.may_overlap(each, self._module) for each in extents)
