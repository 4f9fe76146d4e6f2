"""One worklist solver for forward and backward problems whose facts are the bits of an integer, joined by union."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle, CycleNest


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
                    if nest.is_reachable(neighbour):
                        before = met[neighbour.index]
                        met[neighbour.index] = before | result if before else result
                        work.add(neighbour)
    return Solution(met, results) if forward else Solution(results, met)


def members(bits: int) -> Iterator[int]:
    """The numbers of the bits that are set, least first."""
    if bits.bit_count() < 24:
        found = []
        while bits:
            found.append(bits.bit_length() - 1)
            bits ^= 1 << found[-1]
        return reversed(found)
    return _ones(bin(bits)[:1:-1])


def _ones(digits: str) -> Iterator[int]:
    at = -1
    while (at := digits.find("1", at + 1)) >= 0:
        yield at
