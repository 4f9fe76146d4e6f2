"""Choose each loop's plan. A loop is left to LLVM unless one of ours is expected to beat it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from costmodel.analysis.cycles import Cycle
from costmodel.ir.locations import SourceLocation
from costmodel.ir.values import Block, Function
from costmodel.tables.target import Target
from costmodel.tti.timing import RECURRENCE
from costmodel.vectorize.loop.plans import LLVM, SCALAR
from costmodel.vectorize.loop.pragmas import Pragma
from costmodel.vectorize.loop.pricing import PricedPlan, Pricer
from costmodel.vectorize.loop.search import Search
from costmodel.vectorize.loop.site import Cause, LoopSite, Root, loop_location
from costmodel.vectorize.reduction import verdict
from costmodel.vectorize.reduction.verdict import USUAL_TRIPS, Lengths, mean_cycles


@dataclass(eq=False)
class LoopDecision:
    site: LoopSite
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
    is_forced: bool = False
    measured: dict[str, float | None] = field(default_factory=dict)
    """The cycles of the plans that were compiled, for `--verify` or `--emit`; None for one that failed."""
    veto: str = ""
    """Why it is left to LLVM although a plan is priced lower."""

    def vetoed(self, reason: str) -> LoopDecision:
        return replace(self, best=LLVM, choice=LLVM, veto=reason)

    def confirmed(self, before: float | None, after: float | None) -> LoopDecision:
        """With the cycles of its compiled function, if that has no other loop."""
        is_alone = len(self.site.cycle.nest.cycles) == 1
        return replace(self, measured=self.measured | {LLVM: before, self.choice: after}) if is_alone else self

    def for_short_loops(self, trips: int, *, may_switch: bool) -> LoopDecision:
        """With a plan that does better under so many trips: another, or the chosen one behind a test of the count."""
        ours = (each for each in self.plans.values() if each.plan)
        winners = [each for each in ours if not self.pricer.shortfall(each, self.plans[LLVM], self.lengths)]
        other = min([self.chosen, *winners], key=lambda each: each.run(max(1, trips // 2)).busy)
        if may_switch and (other.tail != self.chosen.tail or other.width != self.chosen.width):
            return replace(self, best=other.name, choice=other.name)
        plan = self.chosen.plan
        guarded = plan and self.pricer.of_plan(plan.behind(self.site.count_for(trips)))
        return replace(self, plans=self.plans | {self.choice: guarded}) if guarded else self

    def cycles(self, name: str) -> float:
        """Of a plan at `trip_count`, by what decided."""
        return self.measured.get(name) or self.plans[name].cycles(self.trip_count)

    @property
    def target(self) -> Target:
        return self.pricer.abilities.tti.target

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

    def beats(self, other: PricedPlan) -> bool:
        """Whether its choice is faster than another plan for the same loop."""
        return not self.pricer.shortfall(self.chosen, other, self.lengths)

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
        return self.cycles(LLVM) / max(self.cycles(self.choice), 0.01)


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


def lengths_for(site: LoopSite, trip_count: int | None) -> tuple[int, Lengths]:
    if site.trips.is_window and (most := site.most_trips) and not (site.constant_trips or trip_count):
        return most, (((most + 1) // 2, 0.2), (most, 0.8))
    known, is_nested = site.constant_trips or trip_count, bool(site.cycle.parent)
    return verdict.lengths_for(known, site.most_trips, is_nested=is_nested, unrolled=site.trips.rolled)


def decide(pricer: Pricer, ours: list[PricedPlan], llvm: PricedPlan, trip_count: int | None) -> LoopDecision:
    trips, lengths = lengths_for(pricer.site, trip_count)
    winners = [each for each in ours if not pricer.shortfall(each, llvm, lengths)][:1]
    if llvm.width > 1 and llvm.timed.loops and not pricer.shortfall(pricer.scalar, llvm, lengths):
        winners.append(pricer.scalar)
    if any(each.is_ordered for each in pricer.site.reductions) and llvm.bound(trips) == RECURRENCE:
        winners = []  # Every plan has the same chain of floats, so a lower price is an error in the table.
    best = min(winners, key=lambda each: mean_cycles(each.cycles, lengths), default=llvm).name
    plans = {SCALAR: pricer.scalar, LLVM: llvm} | {each.name: each for each in ours}
    return LoopDecision(pricer.site, plans, best, best, trips, lengths, pricer)


def force_plan(decision: LoopDecision, search: Search, name: str) -> None:
    if name not in decision.plans and (forced := search.forced(name)):
        decision.plans[name := forced.name] = forced
    if name in decision.plans:
        decision.choice, decision.is_forced = name, True


def best_pragma(decision: LoopDecision, pragmas: list[Pragma]) -> Pragma | None:
    def shape(plan: PricedPlan) -> tuple[int, bool, int]:
        return plan.width, plan.layout.is_scalable, plan.interleave

    llvm, lengths = decision.plans[LLVM], decision.lengths
    # One that asks for LLVM's own choice changes only the tail, which gains at some lengths and loses at others.
    others = (each for each in pragmas if shape(each.plan) != shape(llvm))
    faster = (each for each in others if not decision.pricer.shortfall(each.plan, llvm, lengths))
    return min(faster, key=lambda each: mean_cycles(each.plan.cycles, lengths), default=None)
