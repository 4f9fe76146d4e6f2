"""One plain sentence on why a plan wins, or why a loop is left alone."""

from __future__ import annotations

from costmodel.report.document import counted, number
from costmodel.tti.timing import RECURRENCE
from costmodel.vectorize.loop.decide import LeftAlone, LoopDecision
from costmodel.vectorize.loop.plans import LLVM, SCALAR
from costmodel.vectorize.loop.pricing import PricedPlan
from costmodel.workflows.loops import LoopReview

_VERBS = {"count": "counts", "add": "sums", "fadd": "sums"}
_TAILS = {
    "overlap": "one overlapping vector",
    "masked": "one masked vector",
    "length": "one shortened vector",
    "narrower": "a narrower loop",
}


def _elements(loop: LoopDecision, plan: PricedPlan) -> int:
    return plan.width * (loop.pricer.abilities.vscale if plan.layout.is_scalable else 1)


def why_it_wins(loop: LoopDecision) -> str:
    best, llvm = loop.plans[loop.best], loop.plans[LLVM]
    if loop.veto:
        return f"A plan is priced lower; but, {loop.veto}."
    if loop.best == LLVM:
        if any(each.is_ordered for each in loop.site.reductions):
            return "The floats must be taken in order, so no plan gains; -ffast-math would allow more."
        return "No plan is clearly faster than LLVM's own." if len(loop.plans) > 2 else "No vector plan can be built."
    if loop.best == SCALAR or best.plan is None:
        return "LLVM's vectors cost more than they save here, so the loop is faster as it is written."
    methods = " and ".join(dict.fromkeys(each.method for each in best.plan.width.accumulators)) or "vector compares"
    ours, theirs = _elements(loop, best), _elements(loop, llvm)
    if best.plan.is_carried:
        return f"LLVM reduces to a scalar after each run; {methods} stay in a vector until the outer loop ends."
    if llvm.width == 1:
        return f"LLVM leaves it scalar; {methods} take {ours} elements a vector."
    verb = _VERBS.get(loop.reductions[0].kind, "works")
    lanes = f"{llvm.layout.lane_bits}-bit lanes" if llvm.layout.lane_bits > 1 else "masks"
    if ours > theirs:
        return f"LLVM {verb} in {lanes}, {theirs} elements a vector; {methods} take {ours}."
    if best.accumulator != llvm.accumulator:
        return f"LLVM {verb} in {lanes}; {methods} need less work for each element."
    if best.interleave > llvm.interleave:
        gain = "hide its latency" if llvm.bound(loop.trip_count) == RECURRENCE else "share the loop's own work"
        return f"LLVM takes {counted(llvm.interleave, 'vector')} a trip; {best.interleave} {gain}."
    if best.tail != llvm.tail and best.tail in _TAILS:
        return f"The main loop is like LLVM's, but {_TAILS[best.tail]} finishes the last elements sooner."
    others = f"{counted(best.interleave, 'vector')} of {ours}"
    return f"LLVM takes {counted(llvm.interleave, 'vector')} of {theirs} a trip; {others} suit the loop better."


def promised_gain(review: LoopReview, loop: LoopDecision | LeftAlone) -> str:
    """What `--whole-arrays` would buy; empty if nothing."""
    if (hope := review.plans.promised.get(loop.header)) is None:
        return ""
    now = loop.chosen if isinstance(loop, LoopDecision) else hope.plans[LLVM]
    gain = now.cycles(hope.trip_count) / hope.chosen.cycles(hope.trip_count)
    return f"with --whole-arrays, {hope.choice} would be {gain:.1f} times as fast" if hope.beats(now) else ""


def left_alone_reason(review: LoopReview, loop: LeftAlone) -> str:
    if trip := review.vectorized.get(loop.header):
        return f"{loop.reason}: {number(trip.cycles)} cycles a trip, bound by {trip.bound}"
    return "; ".join(filter(None, [loop.reason, promised_gain(review, loop)]))
