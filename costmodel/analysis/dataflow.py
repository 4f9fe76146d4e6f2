"""One worklist solver for forward and backward problems whose facts are the bits of an integer, joined by union."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from costmodel.analysis.cycles import Cycle, CycleNest

T = TypeVar("T")

_WINDOW = 512
_WINDOW_MASK = (1 << _WINDOW) - 1


class Solution(NamedTuple):
    """The facts at the top and the bottom of each block, by `Block.index`. An unreachable block has none."""

    ins: list[int]
    outs: list[int]


def solve(nest: CycleNest, gen: Sequence[int], kill: Sequence[int], seed: Sequence[int], *, forward: bool) -> Solution:
    """The least solution of `met = seed | neighbours' results` and `result = gen | (met & ~kill)` at each block.

    A cycle's header is visited both before and after its body, so one sweep carries a fact out of a whole nest of
    loops and the next carries it in, however deep the nest is.
    """
    schedule = [item.header if isinstance(item, Cycle) else item for item in nest.tour]
    if not forward:
        schedule.reverse()
    met, results = [0] * len(gen), [0] * len(gen)
    for block in nest.order:
        met[block.index] = seed[block.index]
    work = set(nest.order)
    while work:
        for block in schedule:
            if block not in work:
                continue
            work.remove(block)
            node = block.index
            facts = met[node]
            result = gen[node] | (facts ^ (facts & kill[node]))
            if result != results[node]:
                results[node] = result
                for neighbour in block.successors if forward else block.predecessors:
                    before = met[neighbour.index]
                    if nest.is_reachable(neighbour) and (after := before | result if before else result) != before:
                        met[neighbour.index] = after
                        work.add(neighbour)
    return Solution(met, results) if forward else Solution(results, met)


@dataclass(frozen=True, slots=True)
class BitSet(Generic[T]):
    """Some of `universe`, in its order. All the sets of a function can be too many to list, so this one is lazy."""

    bits: int
    universe: Sequence[T]

    def __repr__(self) -> str:
        return f"<BitSet of {len(self)}>"

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __iter__(self) -> Iterator[T]:
        rest, base = self.bits, 0
        while rest:  # A window at a time, since each operation on `rest` takes time for all its bits.
            window = rest & _WINDOW_MASK
            width = _WINDOW if window else (rest & -rest).bit_length() - 1
            while window:
                yield self.universe[base + (window & -window).bit_length() - 1]
                window &= window - 1
            rest, base = rest >> width, base + width
