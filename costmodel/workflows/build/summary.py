"""`cc --summary`: what the compilations of a build gained and cost, and the loops that could gain next."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from costmodel.errors import InputError
from costmodel.ir.demangling import demangled
from costmodel.llvm.clang import Stage
from costmodel.tables.selection import TargetRequest
from costmodel.tti.info import info_of
from costmodel.vectorize.loop.decide import LeftAlone, LoopDecision, LoopPlans
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.site import Cause
from costmodel.workflows.build.records import Compilation, compilations_below
from costmodel.workflows.inputs import load_units
from costmodel.workflows.project import input_of
from costmodel.workflows.survey import survey

_PROMISE = "if its arrays can be read whole, add --whole-arrays"
_REASSOCIATE = "if the order of its floats does not matter, put `#pragma clang fp reassociate(on)` in its body"
_NAME_IT = "if it is hot, name its function in --only FILE, and cc will try it"
_DECLINED = "`costmodel loop --verify --trip-count N` shows whether it gains at its usual length"
_NEXT_STEPS = {
    Cause.ALIASING: "if its arrays cannot overlap, mark them `restrict`, or keep the result in a local variable",
    Cause.CALL: "let the callee be inlined, or move the call out of the loop",
    Cause.UNBOUNDED: "give it a count that is known before it starts",
}


class LeftLoop(NamedTuple):
    place: str
    function: str
    gain: float | None
    """By the tables, where the next step can be priced."""
    reason: str
    next_step: str


class Summary(NamedTuple):
    compilations: list[Compilation]
    left: list[LeftLoop]
    """The most promising first."""


def summarize(folder: str, progress: Callable[[int, int], object], warn: Callable[[str], None]) -> Summary:
    """A build has no line numbers without -g, so the files that have loops are read again."""
    if not os.path.isdir(folder):
        raise InputError("there is no such folder; name that of a build, or of its sources", folder)
    if not (compilations := compilations_below(folder)):
        advice = "it needs clang 22 and -O2 or -O3, and COSTMODEL_CC_LOG says why a command was passed on"
        raise InputError(f"`costmodel cc` has compiled nothing here; {advice}", folder)
    inputs = {
        each.path: input_of(each.command, each.folder, each.path) for each in compilations if each.record.has_loops
    }
    improved = {(each.path, name) for each in compilations for name, *_ in each.record.gains}
    untried = {(each.path, demangled(name)) for each in compilations for name in each.record.untried}
    left: dict[str, LeftLoop] = {}
    for done, (path, outcome) in enumerate(zip(inputs, survey(_left_loops, list(inputs.values())), strict=True), 1):
        progress(done, len(inputs))
        if isinstance(outcome.result, InputError):
            warn(f"cannot list the loops of {outcome.path}: {outcome.result.message}")
            continue
        for loop in outcome.result:
            if loop.next_step == _DECLINED and (path, loop.function) in untried:
                left[loop.place] = loop._replace(reason="it is a small part of its function", next_step=_NAME_IT)
            elif loop.next_step != _DECLINED or (path, loop.function) not in improved:
                left[loop.place] = loop
    steps = [_NAME_IT, _PROMISE, _DECLINED, _REASSOCIATE, *_NEXT_STEPS.values()]
    return Summary(
        compilations, sorted(left.values(), key=lambda e: (-(e.gain or 0), steps.index(e.next_step), e.place))
    )


def _left_loops(path: str, flags: Sequence[str], _: Callable[[str], None]) -> list[LeftLoop]:
    units = load_units(path, TargetRequest(), clang_flags=flags, stage=Stage.LOOPS)
    return [each for unit in units for each in _advice(plan_loops(info_of(unit.target), unit.functions, advice=True))]


def _advice(plans: LoopPlans) -> Iterator[LeftLoop]:
    loops: list[LoopDecision | LeftAlone] = [*plans.loops, *plans.left_alone]
    for loop in (each for each in loops if each.source):
        assert loop.source
        place, hope = (
            (f"{loop.source.file}:{loop.source.line}", demangled(loop.function.name)),
            plans.promised.get(loop.header),
        )
        if isinstance(loop, LoopDecision) and loop.is_rewritten:
            yield LeftLoop(*place, loop.speedup, "in its whole function, it was not measured to gain", _DECLINED)
        elif hope and hope.is_rewritten:
            yield LeftLoop(*place, hope.speedup, "a plan would read more than the source does", _PROMISE)
        elif isinstance(loop, LeftAlone) and loop.cause in _NEXT_STEPS:
            yield LeftLoop(*place, None, loop.reason, _NEXT_STEPS[loop.cause])
        elif isinstance(loop, LoopDecision) and any(each.is_ordered for each in loop.site.reductions):
            yield LeftLoop(*place, None, "its floats must be taken in order", _REASSOCIATE)
