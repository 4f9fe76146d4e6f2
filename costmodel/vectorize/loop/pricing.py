"""Plans with their cycles at any trip count: the source's loop, LLVM's, and ours."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

from costmodel.analysis.typical import Runner
from costmodel.ir.graphs import walk
from costmodel.ir.printer import print_function
from costmodel.ir.types import VectorType
from costmodel.ir.values import CASTS, Block, Function, Value
from costmodel.tti.timing import LoopTiming
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.baseline import Copy, Layout, before_unrolling, copy_loop, read_layout
from costmodel.vectorize.loop.cycles import NESTED, Timed
from costmodel.vectorize.loop.find.nests import outer_sums
from costmodel.vectorize.loop.plans import LLVM, SCALAR, Plan
from costmodel.vectorize.loop.site import InfeasibleError, LoopSite
from costmodel.vectorize.loop.writing.function import Built, PlanWriter
from costmodel.vectorize.reduction.verdict import USUAL_TRIPS, Cycles, Lengths, clear_gain, shortfall, trials_at

Runs = tuple[dict[Block, float], Cycles]
_NONE = Cycles(0.0)
_USUAL_ROWS = 8
_MANY = 1 << 20


@dataclass(eq=False)
class PricedPlan:
    name: str
    layout: Layout
    function: Function
    """The IR that was priced."""
    timed: Timed
    runs: Callable[[int], Runs | None]
    """For a trip count, how often each block runs, and the cycles that are left to the source's loop."""
    plan: Plan | None = None
    built: Built | None = None
    _cycles: dict[int, Cycles] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.runs = cache(self.runs)

    @property
    def width(self) -> int:
        """Its lanes; of scalable vectors, the least."""
        return self.layout.width

    @property
    def interleave(self) -> int:
        return self.layout.interleave

    @property
    def accumulator(self) -> str:
        return self.layout.accumulator

    @property
    def tail(self) -> str:
        return self.layout.tail

    @property
    def text(self) -> str:
        """Its IR, without the function's attributes."""
        return print_function(replace(self.function, attributes={}))

    def run(self, trips: int) -> Cycles:
        """The whole loop, with its set-up, final reduction and tail. Infinite if the target cannot run it."""
        if trips not in self._cycles:
            found = self.runs(trips) if self.timed.is_valid else None
            busy, waiting = self.timed.cycles(found[0]) if found else (math.inf, 0.0)
            rest = found[1] if found else _NONE
            self._cycles[trips] = Cycles(busy + rest.busy, waiting + rest.waiting)
        return self._cycles[trips]

    def cycles(self, trips: int) -> float:
        return self.run(trips).total

    def uses_vectors(self, trips: int) -> bool:
        counts = (self.runs(trips) or ({}, _NONE))[0]
        loads = (each for block, runs in counts.items() if runs for each in block.instructions if each.opcode == "load")
        return any(isinstance(each.type, VectorType) for each in loads)

    def main_loop(self, trips: int) -> LoopTiming | None:
        found = self.runs(trips)
        return self.timed.busiest(found[0]) if found else None

    def bound(self, trips: int) -> str:
        """What limits its busiest loop: a port, `recurrence` or `issue`. Without a loop, `latency`."""
        return loop.bound if (loop := self.main_loop(trips)) else "latency"


class Pricer:
    """For one site. On a GPU, `is_uniform` tells the values that all lanes of a wave share."""

    def __init__(self, site: LoopSite, abilities: Abilities, is_uniform: Callable[[Value], bool]) -> None:
        self.site, self.abilities, self._is_uniform = site, abilities, is_uniform
        self.exposure = NESTED if site.cycle.parent else 1.0
        is_gpu = bool(abilities.tti.target.spec.divergence)
        inputs = filter(None, map(site.graph.outside.get, walk([site.count])))
        self.is_divergent = is_gpu and not all(map(is_uniform, inputs))
        """Whether lanes make different numbers of trips. A wave then runs each stage for as long as any lane does."""
        self.copy: Copy = copy_loop(site, abilities.tti.target, is_uniform, is_gpu and not self.is_divergent)
        self.original = (None if is_gpu else before_unrolling(site, abilities.tti.target)) or self.copy
        """What LLVM's plans are made of."""
        self.scalar = self.of_function(SCALAR, self.copy.function)
        self.baseline = self.scalar
        """LLVM's plan, once that is known."""
        self._trip = max((each.cycles for each in self.scalar.timed.loops.values()), default=0.0)

    def shortfall(self, plan: PricedPlan, baseline: PricedPlan, lengths: Lengths) -> str:
        """Why a plan is no better than another; empty if it is better.

        For a loop that is unrolled already, LLVM's plan is one that it can no longer make. Ours must gain on that too,
        but on few trips it need only keep up with the loop as it stands.
        """
        trials = trials_at(baseline.run, plan.run, lengths)
        if baseline is self.baseline and self.original is not self.copy:
            pairs = zip(trials, trials_at(self.scalar.run, plan.run, lengths), strict=True)
            trials = [now if fair.is_loss and not fair.is_usual else fair for fair, now in pairs]
        return shortfall(trials, clear_gain(self.abilities.tti.target))

    def writer(self) -> PlanWriter:
        return PlanWriter(self.site, self.abilities, self._is_uniform)

    def _for_a_wave(self, runs: Callable[[int], Runs | None], step: int) -> Callable[[int], Runs | None]:
        def worst(trips: int) -> Runs | None:
            longest, uneven = runs(trips), runs(max(1, trips // step * step - 1))
            if not (longest and uneven):
                return None
            return {block: max(runs, uneven[0][block]) for block, runs in longest[0].items()}, max(
                longest[1], uneven[1]
            )

        return worst if self.is_divergent and step > 1 else runs

    def of_function(self, name: str, function: Function) -> PricedPlan:
        """Of a copy of the loop, as it is or after LLVM's passes."""
        timed = Timed(self.abilities.tti, function, self.exposure)
        runner = Runner(function, vscale=self.abilities.vscale)
        copy = self.copy if function is self.copy.function else self.original

        def runs(trips: int) -> Runs | None:
            run = runner.run(copy.given(function, trips), trips)
            return None if run.guessed and not self.site.trips.is_endless else (run.runs, _NONE)

        trips = self.site.constant_trips or _MANY
        counts = (runs(trips) or ({}, _NONE))[0]
        main = timed.busiest(counts) if counts else None
        elements = trips * copy.factor / counts[main.header] if main else 1.0
        layout = read_layout(function, main.header if main else None, elements, self.abilities.vscale)
        return PricedPlan(name, layout, function, timed, self._for_a_wave(runs, round(elements)))

    def of_llvm(self, optimized: Function | None) -> PricedPlan:
        """Where LLVM fails, or makes what cannot be followed, the source's loop stands in."""
        found = optimized and self.of_function(LLVM, optimized)
        if found and math.isfinite(found.cycles(self.site.constant_trips or USUAL_TRIPS)):
            return found
        return self.of_function(LLVM, self.copy.function)

    def _scalar_row(self) -> float:
        """The outer loop's own work on the inner sums, which the other plans leave to it and do not pay for."""
        steps = [each for outer in outer_sums(self.site) for each in outer.steps]
        typed = (([each.operands[0].type] * (each.opcode in CASTS) + [each.type], each.op) for each in steps)
        costs = [self.abilities.prices.of(name, *types) for types, name in typed]
        return sum((each.value or 0.0) / 2 for each in costs)

    def of_plan(self, plan: Plan) -> PricedPlan | None:
        try:
            built = self.writer().write(plan)
        except InfeasibleError:
            return None
        site, left_at = self.site, built.resumed_at
        timed = Timed(self.abilities.tti, built.function, self.exposure)
        runner = Runner(built.function, filter(None, [left_at]), vscale=self.abilities.vscale)
        if built.carried and site.trips.is_window:
            timed.overlap()
        if built.carried:
            timed.replace_work(built.carried.row, self._scalar_row())

        def runs(trips: int) -> Runs | None:
            count = {} if built.count.number is not None else {built.count: site.count_for(trips)}
            if (run := runner.run(built.expected | count)).guessed:
                return None
            for block in built.halfway:
                run.runs[block] /= 2
            if built.carried:
                run.runs[built.carried.end] /= _USUAL_ROWS
            if not (left_at and built.resume and run.runs[built.resume.block]):
                return run.runs, _NONE
            done = (left_at.number or run.values.get(left_at) or 0) // site.trips.rolled
            whole = self.scalar if built.declines_few else self.baseline
            return run.runs, Cycles(self._trip * max(1, trips - done)) if done else whole.run(trips)

        shape, accumulators = plan.width
        bits = max((each.lane_bits for each in accumulators), default=0)
        layout = Layout(shape.lanes, shape.scalable, plan.interleave, plan.accumulator, str(plan.tail), bits)
        runs_ = self._for_a_wave(runs, shape.lanes * plan.interleave)
        return PricedPlan(plan.name, layout, built.function, timed, runs_, plan, built) if timed.is_valid else None
