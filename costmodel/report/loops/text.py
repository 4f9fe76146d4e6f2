"""`costmodel loop` for people."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from costmodel.ir.demangling import demangled
from costmodel.ir.locations import written_line
from costmodel.report.document import Block, Cell, Code, Heading, Marked, Report, Table, Text, number, one_or_list
from costmodel.report.loops.data import review_data
from costmodel.report.loops.reasons import left_alone_reason, promised_gain, why_it_wins
from costmodel.report.survey import Entry, Ranking
from costmodel.vectorize.loop.decide import LeftAlone, LoopDecision
from costmodel.vectorize.loop.plans import LLVM, SCALAR
from costmodel.vectorize.loop.pricing import PricedPlan
from costmodel.vectorize.loop.site import Cause
from costmodel.workflows.baseline import Finding
from costmodel.workflows.loops import LoopReview

if TYPE_CHECKING:
    from costmodel.workflows.suggestions import Suggestion

GAINS = Ranking("The largest gains", ("times as fast", "plan", "reduction", "function", "place"), "loops", False)

_SHOWN = 3
"""Of our plans, without --explain."""
_UNREMARKABLE = {Cause.NO_REDUCTION: "that carry no reduction", Cause.OUTER: "that have a loop inside"}


def place_of(loop: LoopDecision | LeftAlone) -> str:
    if source := loop.source:
        return f"{source.file}:{source.line}"
    module = loop.function.module
    line = written_line(module, loop.header.instructions[0].line)
    return f"{module.path}:{line}" if line else loop.header.name


def subject(loop: LoopDecision) -> str:
    kinds = Counter(kind for _, kind in loop.reductions)
    return ", ".join(kind if count == 1 else f"{count} x {kind}" for kind, count in kinds.items())


class Listing(NamedTuple):
    """Of some functions on one target. It is plain data, so another process can make it."""

    data: dict[str, Any]
    blocks: list[Block]
    left: list[tuple[Cause, list[Cell]]]
    """A row for each loop that is left alone."""

    @classmethod
    def of(cls, review: LoopReview, explain: bool) -> Listing:
        blocks = [block for loop in review.plans.loops for block in _loop(review, loop, explain)]
        left: list[tuple[Cause, list[Cell]]] = [
            (each.cause, [place_of(each), demangled(each.function.name), left_alone_reason(review, each)])
            for each in review.plans.left_alone
        ]
        return cls(review_data(review, explain=explain), blocks, left)

    @classmethod
    def joined(cls, parts: Sequence[Listing]) -> Listing:
        lists = {key: [each for part in parts for each in part.data[key]] for key in ("loops", "left_alone")}
        blocks, left = [e for part in parts for e in part.blocks], [e for part in parts for e in part.left]
        return cls(parts[0].data | lists, blocks, left)

    def report(self, explain: bool) -> Report:
        return Report(self.data, [*self.blocks, *_left_alone(self.left, explain)])


def loop_report(reviews: Sequence[LoopReview], *, explain: bool = False, emitted: str | None = None) -> Report:
    reports = [Listing.of(review, explain).report(explain) for review in reviews]
    is_brief = bool(reviews[1:]) and not (explain or reviews[0].settings.suggest)
    blocks = _across_targets(reviews) if is_brief else []
    for review, report in () if is_brief else zip(reviews, reports, strict=True):
        blocks += [*[Heading(f"On {review.target.name}", 0)] * bool(reviews[1:]), *report.blocks]
    loops = [loop for review in reviews for loop in review.plans.loops]
    if not any(review.plans.left_alone for review in reviews) and not loops:
        blocks.append(Text("No loops. `costmodel slp` looks for reductions in straight-line code."))
    if emitted:
        changed = sum(loop.is_rewritten for loop in loops)
        blocks.append(Text(f"Wrote {emitted}, with {changed} of {len(loops)} reduction loops rewritten."))
    return Report(one_or_list([each.data for each in reports]), blocks)


def _verdict(loop: LoopDecision) -> Text:
    if loop.choice != loop.best:
        return Text(f"{loop.choice} is forced; the best is {loop.best}. {why_it_wins(loop)}", "note")
    if loop.choice == LLVM:
        return Text(f"Left to LLVM. {why_it_wins(loop)}")
    return Text(f"{loop.choice} is {loop.speedup:.1f} times as fast as LLVM's plan. {why_it_wins(loop)}", "good")


def _cycles(cycles: float | None) -> str:
    if cycles is None or math.isinf(cycles):
        return "-" if cycles is None else "invalid"
    return f"{cycles:,.0f}" if cycles >= 10 else number(cycles)


def _real(review: LoopReview, loop: LoopDecision, *plans: str) -> list[Cell]:
    """Their cycles as compiled, and then by the clock; None for what was not asked for."""
    compiled = [_cycles(loop.measured.get(name)) if loop.measured else None for name in plans]
    return [*compiled, *(_cycles(review.host_cycles(loop, name)) if review.settings.host else None for name in plans)]


def _vector(plan: PricedPlan) -> str:
    return f"{'vscale x ' * plan.layout.is_scalable}{plan.width} x {plan.interleave}"


def _loop(review: LoopReview, loop: LoopDecision, explain: bool) -> list[Block]:
    trips = loop.trip_count
    others = [each for each, _ in loop.lengths if each == 37 != trips]
    headers = ["plan", "lanes x\nvectors", *(f"cycles\nfor {each:,}" for each in (*others, trips))]
    headers += ["compiled", "by the\nclock", "cycles an\nelement", "bound by"]
    rows: list[list[Cell]] = []
    for at, (name, plan) in enumerate(loop.plans.items()):
        if explain or at < 2 + _SHOWN or name in (loop.choice, loop.best):
            row: list[Cell] = [Marked(name, "good" if name == loop.choice else ""), _vector(plan)]
            row += [*(_cycles(plan.cycles(each)) for each in (*others, trips)), *_real(review, loop, name)]
            each = plan.cycles(trips) / (trips * loop.site.trips.rolled)
            rows.append([*row, f"{each:.3f}" if math.isfinite(each) else "invalid", plan.bound(trips)])
    blocks: list[Block] = [
        Heading(f"{place_of(loop)}: {subject(loop)} in {demangled(loop.function.name)}, on {review.target.name}"),
        Table(headers, rows).trimmed(),
        _verdict(loop),
    ]
    if loop.site.trips.rolled > 1:
        blocks.append(Text(f"The loop is unrolled {loop.site.trips.rolled} times, and our plans roll it up again."))
    if loop.pricer.is_divergent:
        blocks.append(
            Text("Lanes make different numbers of trips, so a wave runs each stage for as long as any lane does.")
        )
    if gain := promised_gain(review, loop):
        blocks.append(Text(f"It loads on some trips only; {gain}.", "note"))
    if suggestion := review.suggestions.get(loop):
        blocks += _suggestion(loop, suggestion)
    if loop.pragma:
        gain_of_pragma = loop.plans[LLVM].cycles(trips) / loop.pragma.plan.cycles(trips)
        blocks += [
            Text(f"If only a pragma can be added, this one is {gain_of_pragma:.1f} times as fast:"),
            Code(str(loop.pragma.request), "c"),
        ]
    return blocks + (_explanation(loop) if explain else [])


def _suggestion(loop: LoopDecision, suggestion: Suggestion) -> list[Block]:
    if suggestion.function is None:
        other = "" if loop.pragma else " No pragma gains either; `costmodel cc` can put the plan into a build."
        return [Text(f"This plan cannot be given as C: {suggestion.obstacle}.{other}", "note")]
    figures = (
        f"{_cycles(suggestion.cycles)} cycles for {loop.trip_count:,} trips, against {_cycles(suggestion.original)}"
    )
    return [Text(f"As C, compiled by clang -O3, it takes {figures}:"), Code(suggestion.function.text, "c")]


def _explanation(loop: LoopDecision) -> list[Block]:
    blocks: list[Block] = []
    if loop.lengths[1:]:
        weights: list[Cell] = ["weight", *(weight for _, weight in loop.lengths)]
        curves: list[list[Cell]] = [
            [name, *(_cycles(plan.cycles(n)) for n, _ in loop.lengths)] for name, plan in loop.plans.items()
        ]
        headers = ["trips", *(f"{trips:,}" for trips, _ in loop.lengths)]
        blocks += [
            Heading("Cycles at the lengths that decide, by their weighted geometric mean", 2),
            Table(headers, [weights, *curves]),
        ]
    for name in dict.fromkeys((LLVM, loop.choice)):
        plan = loop.plans[name]
        found = plan.runs(loop.trip_count)
        counts, rest = (found[0], found[1].total) if found else ({}, 0.0)
        rows: list[list[Cell]] = [
            [block.name, runs, own.busy + own.stalls, trip.bound if (trip := plan.timed.loops.get(block)) else ""]
            for block, own in plan.timed.blocks.items()
            if (runs := counts.get(block))
        ]
        rows += [["the source's loop", None, rest, ""]] if rest else []
        rows += [["the wait for the result", None, plan.timed.waits(counts)[-1], "latency"]] if counts else []
        blocks += [
            Heading(f"Blocks of {name}, for {loop.trip_count:,} trips", 2),
            Table(["block", "runs", "cycles each", "bound by"], rows),
        ]
    if loop.choice not in (LLVM, SCALAR):
        blocks += [Heading(f"IR of {loop.choice}", 2), Code(loop.chosen.text, "llvm")]
    return blocks


def _left_alone(left: Sequence[tuple[Cause, list[Cell]]], explain: bool) -> list[Block]:
    """Loops of no interest are only counted, unless there are no others."""
    is_brief = not explain and len(left) > 8
    rows = [row for cause, row in left if not (is_brief and cause in _UNREMARKABLE)]
    counted = Counter(cause for cause, _ in left if is_brief and cause in _UNREMARKABLE)
    more = " and ".join(f"{count} {_UNREMARKABLE[cause]}" for cause, count in counted.items())
    blocks: list[Block] = [Heading("Loops left alone")] * bool(left)
    blocks += [Table(["place", "function", "reason"], rows)] * bool(rows)
    return blocks + [Text(f"Not listed, but for --explain: {more}.")] * bool(more)


def _across_targets(reviews: Sequence[LoopReview]) -> list[Block]:
    """One table for each loop of the source, with a row for each target."""
    groups: dict[tuple[object, ...], list[tuple[LoopReview, LoopDecision]]] = {}
    for review in reviews:
        seen = Counter[tuple[str, str]]()
        for loop in review.plans.loops:
            seen[key := (loop.function.name, place_of(loop))] += 1
            groups.setdefault((*key, seen[key]), []).append((review, loop))
    blocks: list[Block] = []
    for (function, place, _), own in groups.items():
        headers = ["target", "best plan", "LLVM's\ncycles", "its\ncycles", "times\nas fast"]
        headers += ["LLVM's,\ncompiled", "its,\ncompiled", "LLVM's, by\nthe clock", "its, by\nthe clock"]
        rows: list[list[Cell]] = []
        for review, loop in own:
            pair = LLVM, loop.choice
            priced = (_cycles(loop.plans[name].cycles(loop.trip_count)) for name in pair)
            rows.append([review.target.name, loop.choice, *priced, f"{loop.speedup:.1f}", *_real(review, loop, *pair)])
        first = max((loop for _, loop in own), key=lambda loop: loop.speedup)
        title = f"{place}: {subject(first)} in {function}, for {first.trip_count:,} trips"
        blocks += [
            Heading(title),
            Table(headers, rows).trimmed(),
            Text(f"On {first.pricer.abilities.tti.target.name}: {why_it_wins(first)}"),
        ]
    left: dict[tuple[str, str, str], list[str]] = {}
    for review in reviews:
        for each in (each for each in review.plans.left_alone if each.cause not in _UNREMARKABLE or not groups):
            left.setdefault(
                (place_of(each), demangled(each.function.name), left_alone_reason(review, each)), []
            ).append(review.target.name)
    listed = [
        [*key, "all" if len(set(names)) == len(reviews) else ", ".join(dict.fromkeys(names))]
        for key, names in left.items()
    ]
    return blocks + (
        [Heading("Loops left alone"), Table(["place", "function", "reason", "targets"], listed)] if listed else []
    )


def gain_entries(reviews: Sequence[LoopReview]) -> list[Entry]:
    return [
        Entry(
            "cycles",
            review.target.name,
            round(loop.speedup, 2) * loop.is_rewritten,
            (loop.choice, subject(loop), demangled(loop.function.name), place_of(loop)),
        )
        for review in reviews
        for loop in review.plans.loops
    ]


def check_failures(reviews: Sequence[LoopReview]) -> list[Finding]:
    findings = []
    for review in reviews:
        for loop in (each for each in review.plans.loops if each.best != LLVM):
            ours, theirs = (_cycles(loop.cycles(name)) for name in (loop.best, LLVM))
            message = (
                f"{subject(loop)} in {demangled(loop.function.name)}: on {review.target.name}, {loop.best} takes "
                f"{ours} cycles for {loop.trip_count:,} trips, and LLVM's plan {theirs}"
            )
            what = f"loop of {subject(loop)} on {review.target.name}"
            finding = Finding.at(loop.header.instructions[0], "improvable-loop", message, what)
            source = loop.source
            findings.append(finding._replace(file=source.file, line=source.line, column=None) if source else finding)
    return findings
