"""Choose each loop's plan. A loop is left to LLVM unless one of ours is expected to beat it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from costmodel.analysis.cycles import Cycle
from costmodel.ir.locations import SourceLocation
from costmodel.ir.values import Block, Function
from costmodel.vectorize.loop.plans import LLVM, SCALAR
from costmodel.vectorize.loop.pragmas import Pragma
from costmodel.vectorize.loop.pricing import USUAL_TRIPS, PricedPlan, Pricer
from costmodel.vectorize.loop.search import Lengths, Search, mean_cycles
from costmodel.vectorize.loop.site import Cause, Root, Site, loop_location

ANY_LENGTH: Lengths = ((13, 0.1), (37, 0.2), (USUAL_TRIPS, 0.5), (9001, 0.2))
ANY_ROW: Lengths = ((8, 0.15), (16, 0.15), (37, 0.2), (USUAL_TRIPS, 0.5))
"""A loop inside another is often a row of a small block."""

_MARGIN = 0.93
"""The most that a plan may cost, as a share of LLVM's. Nearer than that, the prices cannot tell them apart."""
_SCHEDULING_MARGIN = 0.85
_SCALAR_MARGIN = 0.8
_RECORDS_MARGIN = 0.75
_MOST_LOSS = 1.5
"""At any one of the lengths."""


@dataclass(eq=False)
class LoopDecision:
    site: Site
    plans: dict[str, PricedPlan]
    """`scalar`, `llvm`, and then ours from the best on."""
    best: str
    choice: str
    """`best`, unless another was forced."""
    trip_count: int
    """The one that reports show: the loop's own, the one that was asked for, or 1,000."""
    lengths: Lengths
    pricer: Pricer
    pragma: Pragma | None = None
    """The best, if it gains on LLVM's own choice."""

    @property
    def function(self) -> Function:
        return self.site.function

    @property
    def header(self) -> Block:
        return self.site.cycle.header

    @property
    def source(self) -> SourceLocation | None:
        return loop_location(self.site.cycle)

    @property
    def reductions(self) -> list[Root]:
        return self.site.roots

    @property
    def chosen(self) -> PricedPlan:
        return self.plans[self.choice]

    @property
    def is_rewritten(self) -> bool:
        return self.choice != LLVM

    def curve(self, name: str) -> list[tuple[int, float]]:
        """A plan's cycles at trip counts that rise by about a third each, as far as the loop can have them."""
        most = self.site.most_trips or 10 * max(self.trip_count, USUAL_TRIPS)
        counts = {round(1.35**power) for power in range(int(math.log(min(most, 2**31), 1.35)) + 1)} | {self.trip_count}
        return [
            (trips, self.plans[name].cycles(trips))
            for trips in ([most] if self.site.constant_trips else sorted(counts))
        ]

    @property
    def speedup(self) -> float:
        """Of the choice over LLVM's plan, at `trip_count`."""
        return self.plans[LLVM].cycles(self.trip_count) / max(self.chosen.cycles(self.trip_count), 0.01)


@dataclass(frozen=True, eq=False)
class LeftAlone:
    cycle: Cycle
    cause: Cause
    reason: str
    error: Exception | None = None
    """What stopped its planning, if the cause is a failure."""

    @property
    def function(self) -> Function:
        return self.cycle.header.function

    @property
    def header(self) -> Block:
        return self.cycle.header

    @property
    def source(self) -> SourceLocation | None:
        return loop_location(self.cycle)


@dataclass
class LoopPlans:
    loops: list[LoopDecision] = field(default_factory=list)
    left_alone: list[LeftAlone] = field(default_factory=list)
    promised: dict[Block, LoopDecision] = field(default_factory=dict)
    """By header, for the loops that `whole_arrays` would change, what would be decided with it."""


def lengths_for(site: Site, trip_count: int | None) -> tuple[int, Lengths]:
    most = site.most_trips
    if known := site.constant_trips or (trip_count and min(trip_count, most or trip_count)):
        return known, ((known, 1.0),)
    lengths = ANY_ROW if site.cycle.parent else ANY_LENGTH
    if most and most < USUAL_TRIPS:
        return most, ((max(1, most // 4), 0.3), (max(1, most * 2 // 3), 0.4), (most, 0.3))
    return USUAL_TRIPS, tuple((min(trips, most or trips), weight) for trips, weight in lengths)


def beats(plan: PricedPlan, rival: PricedPlan, lengths: Lengths, margin: float) -> bool:
    longest = max(trips for trips, _ in lengths)
    return (
        mean_cycles(plan.cycles, lengths) <= margin * mean_cycles(rival.cycles, lengths)
        and all(plan.cycles(trips) <= _MOST_LOSS * rival.cycles(trips) for trips, _ in lengths)
        and all(plan.cycles(trips) <= rival.cycles(trips) for trips, _ in lengths if trips >= min(longest, USUAL_TRIPS))
    )


def _margin(site: Site, plan: PricedPlan, llvm: PricedPlan) -> float:
    """Prices are least certain for shuffles, for scheduling, and where LLVM unrolls a loop into its surroundings."""
    if site.windows:
        return _RECORDS_MARGIN
    has_same_lanes = plan.width <= llvm.width or (llvm.width > 1 and plan.layout.lane_bits == llvm.layout.lane_bits)
    is_alike = plan.accumulator == llvm.accumulator and has_same_lanes
    return _SCHEDULING_MARGIN if is_alike or not llvm.timed.loops else _MARGIN


def decide(pricer: Pricer, ours: list[PricedPlan], llvm: PricedPlan, trip_count: int | None) -> LoopDecision:
    trips, lengths = lengths_for(pricer.site, trip_count)
    winners = [each for each in ours if beats(each, llvm, lengths, _margin(pricer.site, each, llvm))]
    if llvm.width > 1 and llvm.timed.loops and beats(pricer.scalar, llvm, lengths, _SCALAR_MARGIN):
        winners = sorted([*winners[:1], pricer.scalar], key=lambda each: mean_cycles(each.cycles, lengths))
    best = winners[0].name if winners else LLVM
    plans = {SCALAR: pricer.scalar, LLVM: llvm} | {each.name: each for each in ours}
    return LoopDecision(pricer.site, plans, best, best, trips, lengths, pricer)


def force_plan(decision: LoopDecision, search: Search, name: str) -> None:
    if name not in decision.plans and (forced := search.forced(name)):
        decision.plans[name := forced.name] = forced
    if name in decision.plans:
        decision.choice = name


def best_pragma(decision: LoopDecision, pragmas: list[Pragma]) -> Pragma | None:
    def mean(pragma: Pragma) -> float:
        return mean_cycles(pragma.plan.cycles, decision.lengths)

    def shape(plan: PricedPlan) -> tuple[int, bool, int]:
        return plan.width, plan.layout.is_scalable, plan.interleave

    # One that asks for LLVM's own choice changes only the tail, which gains at some lengths and loses at others.
    best = min((each for each in pragmas if shape(each.plan) != shape(decision.plans[LLVM])), key=mean, default=None)
    return best if best and mean(best) <= _MARGIN * mean_cycles(decision.plans[LLVM].cycles, decision.lengths) else None
