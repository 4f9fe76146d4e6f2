"""The cycles of a call: how often each block runs, times what it takes. The blocks are IR's, or machine code's."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from costmodel.analysis.cfg import control_flow
from costmodel.ir.values import Block, Function
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.schedule import Task, Timeline
from costmodel.tti.timing import LoopTiming, time_function
from costmodel.vectorize.reduction.verdict import Cycles

NESTED = 0.25
"""The share of an inner loop's latency that nothing overlaps. The next trip of the outer loop starts while the last
one's result is still being reduced."""

Key = TypeVar("Key", bound=Hashable)


class BlockCycles(NamedTuple):
    """Of one run of a block."""

    busy: float
    stalls: float
    """Those that an in-order core spends on it besides."""
    tasks: Sequence[Task]


class CallTimer(Generic[Key]):
    def __init__(
        self, blocks: dict[Key, BlockCycles], trips: Iterable[tuple[Sequence[Key], float]], exposure: float = 1.0
    ) -> None:
        """Each of the `blocks` comes after those that lead to it. `exposure` is the share of its latency that counts.

        `trips` has the blocks of each innermost loop, and the cycles of a steady trip in which they all run. That also
        waits for its recurrences, so the blocks share it.
        """
        self.blocks, self._exposure = blocks, exposure
        for own, trip in trips:
            apart = sum(blocks[each].busy for each in own)
            for each in own:
                share = blocks[each].busy / apart if apart else 1 / len(own)
                blocks[each] = BlockCycles(trip * share, 0.0, blocks[each].tasks)
        self._waits: dict[tuple[float, ...], list[float]] = {}

    def waits(self, runs: Mapping[Key, float]) -> list[float]:
        """For the results, after each block. A loop's trips overlap each other, so each block counts once."""
        shares = tuple(min(1.0, runs[each]) for each in self.blocks)
        if shares not in self._waits:
            timeline, waits = Timeline(), self._waits.setdefault(shares, [])
            for (busy, stalls, tasks), share in zip(self.blocks.values(), shares, strict=True):
                timeline.issue(busy + stalls, tasks if share else (), share)
                waits.append(self._exposure * timeline.waiting)
        return self._waits[shares]

    def cycles(self, runs: Mapping[Key, float], passes: Mapping[Key, float] = {}) -> Cycles:
        """`passes` says how often an outer loop comes to a block. All but the last hide most of each other's waits."""
        busy = waiting = before = 0.0
        for (block, own), wait in zip(self.blocks.items(), self.waits(runs), strict=True):
            if count := runs[block]:
                busy += count * own.busy
                waiting += min(1.0, count) * own.stalls
                if (again := passes.get(block, 0.0) - 1) > 0:
                    waiting += NESTED * again * (own.stalls + max(0.0, wait - before))
            before = wait
        return Cycles(busy, waiting + before)


class Timed(CallTimer[Block]):
    """A function of IR, by the tables."""

    def __init__(self, tti: TargetTransformInfo, function: Function, exposure: float = 1.0) -> None:
        timing, nest = time_function(tti, function), control_flow(function).nest
        self.loops = {each.header: each for each in timing.loops}
        self.unknown_intrinsics = timing.unknown_intrinsics
        timed = ((block, timing.blocks[block]) for block in nest.order)
        blocks = {block: BlockCycles(each.busy, each.cycles - each.busy, each.tasks) for block, each in timed}
        trips = [(each.blocks, self.loops[each.header].cycles) for each in nest.inner_cycles]
        for own, _ in trips:  # A wave runs both sides of a branch, so there the header stands for the whole trip.
            for block in own:
                share = float(block is own[0]) if tti.target.spec.divergence else timing.blocks[block].issue
                blocks[block] = blocks[block]._replace(busy=share)
        self.is_valid = all(math.isfinite(each.cycles) for each in timing.blocks.values())
        super().__init__(blocks, trips, exposure)

    def overlap(self) -> None:
        """Nothing waits for its results, and it is so short that the core runs several of it at once."""
        self.blocks, self._exposure = {block: own._replace(stalls=0.0) for block, own in self.blocks.items()}, 0.0

    def replace_work(self, block: Block, cycles: float) -> None:
        """The block stands in for other work, which takes so many cycles and waits as long."""
        busy, stalls, _ = self.blocks[block]
        left = max(0.25, busy + stalls - cycles)
        self.blocks[block] = BlockCycles(min(busy, left), max(0.0, left - busy), ())

    def busiest(self, runs: Mapping[Block, float]) -> LoopTiming | None:
        return max(
            (each for each in self.loops.values() if runs[each.header]),
            key=lambda each: runs[each.header] * each.cycles,
            default=None,
        )
