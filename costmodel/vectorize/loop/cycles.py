"""The cycles of a whole loop at a trip count: how often each block runs, times what it takes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.typical import Runner, TypicalRun
from costmodel.ir.values import Block, Function, Value
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.schedule import Timeline
from costmodel.tti.timing import LoopTiming, time_function
from costmodel.vectorize.reduction.verdict import Cycles

NESTED = 0.25
"""The share of an inner loop's latency that nothing overlaps. The next trip of the outer loop starts while the last
one's result is still being reduced."""


class Timed:
    def __init__(
        self,
        tti: TargetTransformInfo,
        function: Function,
        exposure: float,
        vscale: int,
        watched: Iterable[Value] = (),
    ) -> None:
        """`exposure` is the share of its latency that the caller waits for."""
        timing, nest = time_function(tti, function), control_flow(function).nest
        self.loops = {each.header: each for each in timing.loops}
        self.unknown_intrinsics = timing.unknown_intrinsics
        self.runner, self._exposure = Runner(function, watched, vscale=vscale, goes_on=True), exposure
        self.blocks: dict[Block, float] = {header: each.cycles for header, each in self.loops.items()}
        """What each run adds. A loop's header stands for all of its blocks."""
        self._busy = dict(self.blocks)
        for block, each in timing.blocks.items():
            if not ((cycle := nest.innermost(block)) and cycle.header in self.loops):
                self.blocks[block], self._busy[block] = each.cycles, each.busy
        self._tasks = {block: timing.blocks[block].tasks for block in nest.order}
        self._waiting: dict[tuple[float, ...], float] = {}
        self.is_valid = all(map(math.isfinite, self.blocks.values()))

    def overlap(self) -> None:
        """Nothing waits for its results, and it is so short that the core runs several of it at once."""
        self.blocks, self._exposure = dict(self._busy), 0.0

    def replace_work(self, block: Block, cycles: float) -> None:
        """The block stands in for other work, which takes so many cycles and waits as long."""
        self.blocks[block], self._tasks[block] = max(0.25, self.blocks[block] - cycles), []

    def run(self, given: Mapping[Value, int], trips: int | None = None) -> TypicalRun | None:
        """None if a loop's bound cannot be computed, unless `trips` stands in for that."""
        run = self.runner.run(given, trips or 1)
        return None if run.guessed and not trips else run

    def wait(self, counts: Mapping[Block, float]) -> float:
        """For the result. A loop's trips overlap each other, so that is for one pass through the blocks that run."""
        shares = tuple(min(1.0, counts.get(block, 0.0)) for block in self._tasks)
        if shares not in self._waiting:
            timeline = Timeline()
            for (block, tasks), share in zip(self._tasks.items(), shares, strict=True):
                timeline.issue(self.blocks.get(block, 0.0) if share else 0.0, tasks if share else (), share)
            self._waiting[shares] = self._exposure * timeline.waiting
        return self._waiting[shares]

    def cycles(self, counts: Mapping[Block, float]) -> Cycles:
        own = [(block, runs, self.blocks[block]) for block, runs in counts.items() if runs and block in self.blocks]
        busy = sum(runs * min(cycles, self._busy[block]) for block, runs, cycles in own)
        return Cycles(busy, sum(runs * cycles for _, runs, cycles in own) - busy + self.wait(counts))

    def busiest(self, counts: Mapping[Block, float]) -> LoopTiming | None:
        return max(
            (each for each in self.loops.values() if counts[each.header]),
            key=lambda each: counts[each.header] * each.cycles,
            default=None,
        )
