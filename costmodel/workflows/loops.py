"""`costmodel loop`: the plans of a module's loops, with what a report needs besides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TYPE_CHECKING

from costmodel.analysis.cfg import control_flow
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.values import Block, Function
from costmodel.llvm.child import core_count
from costmodel.tables.target import Target
from costmodel.tti.info import info_of
from costmodel.tti.timing import LoopTiming, time_function
from costmodel.vectorize.loop.decide import LoopDecision, LoopPlans
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.plans import ACCUMULATORS, LLVM, SCALAR
from costmodel.vectorize.loop.search import PLAN_NAME
from costmodel.vectorize.loop.site import Cause
from costmodel.workflows.inputs import Unit

if TYPE_CHECKING:
    from costmodel.workflows.suggestions import Suggestion

_MANY_LOOPS, _LOOPS_OF_A_SHARE = 32, 8


@dataclass(frozen=True)
class LoopSettings:
    trip_count: int | None = None
    whole_arrays: bool = False
    force: str | None = None
    verify: bool = False
    suggest: bool = False
    writes: bool = False
    """Whether the plans are to be emitted, and so must be measured to make their functions faster."""
    warn: Callable[[str], None] = lambda _: None
    host: bool = False

    def __post_init__(self) -> None:
        known = (SCALAR, LLVM, *ACCUMULATORS)
        if self.force is not None and self.force not in known and not PLAN_NAME.fullmatch(self.force):
            hint = did_you_mean(self.force, known) or f"; use {', '.join(known)}, or a name such as narrow-32x4-overlap"
            raise InputError(f"unknown plan {excerpt(self.force)}{hint}")


@dataclass
class LoopReview:
    target: Target
    settings: LoopSettings
    plans: LoopPlans
    vectorized: dict[Block, LoopTiming] = field(default_factory=dict)
    """The trips of the loops that are vectorized already."""
    host: dict[LoopDecision, dict[str, dict[int, float]]] = field(default_factory=dict)
    """The cycles of each plan on this processor, by trip count."""
    suggestions: dict[LoopDecision, Suggestion] = field(default_factory=dict)

    def host_cycles(self, loop: LoopDecision, plan: str) -> float | None:
        return self.host.get(loop, {}).get(plan, {}).get(loop.trip_count)


def shares_of(unit: Unit) -> list[Unit]:
    """Its functions in runs of a few loops each, for several processes. Empty if one would be as quick."""
    counts = [len(control_flow(each).nest.inner_cycles) for each in unit.functions]
    if sum(counts) < _MANY_LOOPS or core_count() < 2:
        return []
    shares: dict[int, list[Function]] = {}
    for function, before in zip(unit.functions, accumulate(counts, initial=0), strict=False):
        shares.setdefault(before // _LOOPS_OF_A_SHARE, []).append(function)
    return [replace(unit, functions=each) for each in shares.values()] if len(shares) > 1 else []


def review_loops(
    unit: Unit, settings: LoopSettings, progress: Callable[[int, int], object] | None = None
) -> LoopReview:
    tti = info_of(unit.target)
    plans = plan_loops(
        tti,
        unit.functions,
        trip_count=settings.trip_count,
        whole_arrays=settings.whole_arrays,
        force=settings.force,
        advice=True,
        progress=progress,
    )
    review = LoopReview(unit.target, settings, plans)
    done: dict[Function, set[Block]] = {}
    for each in plans.left_alone:
        if each.cause is Cause.FAILURE:
            settings.warn(
                f"in {each.function.name}, the loop at {each.source or each.header.name} is left alone: {each.reason}"
            )
        elif each.cause in (Cause.VECTORIZED, Cause.PLANNED):
            done.setdefault(each.function, set()).add(each.header)
    shown = (loop.plans[name] for loop in plans.loops for name in (LLVM, loop.choice))
    unknown = [name for plan in shown for name in plan.timed.unknown_intrinsics]
    for function, headers in done.items():
        timing = time_function(tti, function)
        review.vectorized |= {each.header: each for each in timing.loops if each.header in headers}
        unknown += timing.unknown_intrinsics
    for name in dict.fromkeys(unknown):
        settings.warn(f"no price for the intrinsic {name}; the figures here take it for a call")
    if settings.force:
        _warn_of_unforced(review, settings.force)
    if settings.verify:
        from costmodel.workflows.judge.plans import measure_plans

        for decision in plans.loops:
            measure_plans(decision)
    if settings.writes:
        from costmodel.workflows.judge.rewrites import confirmed_loops
        from costmodel.workflows.verify import clang_baseline

        plans.loops = confirmed_loops(unit.module, plans.loops, clang_baseline(unit))
    if settings.host:
        from costmodel.measure.host.clock import host_machine
        from costmodel.workflows.host import time_plans

        host_machine(unit.target)
        review.host = {each: time_plans(each, settings.warn) for each in plans.loops}
    if settings.suggest:
        from costmodel.workflows.suggestions import suggest

        review.suggestions = {each: suggest(each) for each in plans.loops if each.chosen.plan}
    return review


def _warn_of_unforced(review: LoopReview, name: str) -> None:
    for each in review.plans.loops:
        if name not in (each.choice, each.chosen.accumulator):
            place = each.source or each.header.name
            review.settings.warn(
                f"in {each.function.name}, the loop at {place} has no plan {name}; it keeps {each.choice}"
            )
