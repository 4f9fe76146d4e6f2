"""`optimize` for a module that another compiler in this process is about to give to -O3, as Numba does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from costmodel.errors import InputError
from costmodel.ir.demangling import demangled
from costmodel.ir.editing import Editor
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Module
from costmodel.llvm.machine import Machine
from costmodel.llvm.passes import Pipeline
from costmodel.tables.selection import shared_request
from costmodel.tti.info import info_of
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.site import Cause
from costmodel.workflows.build.contest import FunctionOutcome, contest, with_winners
from costmodel.workflows.build.edits import Options, functions_of
from costmodel.workflows.pipeline import optimized


def improve_embedded(text: str, names: Sequence[str], machine: Machine, explains: bool) -> tuple[str, list[str]]:
    """The module with the named functions edited, or nothing if none gains. If it `explains`, a line for each loop."""
    module = parse_normalised(text, bodies=False)
    editor, settings = Editor(module), {"target-cpu": machine.cpu, "target-features": machine.features}
    for function in module.functions:
        editor.add_attributes(function, {key: value for key, value in settings.items() if value})
    features = ",".join(each for each in machine.features.split(",") if each[:1] == "+")
    target = shared_request().for_machine(machine._replace(features=features))
    module = optimized(module, target, editor.text(), Pipeline(3, unrolls=False))

    def fail(message: str) -> None:
        raise InputError(message)

    options = Options(warn=fail)
    names = [name for name in dict.fromkeys(names) if name in module.symbols]
    names = [each.name for each in functions_of(module, names) if len(each.blocks) > 1]
    outcomes = contest(
        module, names, target, lambda own: optimized(module, target, own).text, options, complete=explains
    )
    lines = [line for each in outcomes if explains for line in _explained(module, each)]
    return with_winners(module, outcomes, options).text if any(each.edit for each in outcomes) else "", lines


def _explained(module: Module, outcome: FunctionOutcome) -> Iterator[str]:
    plans, sites = plan_loops(info_of(outcome.target), module.symbols[outcome.name]), outcome.sites
    found = [(e.source, f"left alone, since {e.reason}") for e in plans.left_alone if e.cause is not Cause.OUTER]
    for loop in plans.loops:
        change = next(
            (each for each in sites if each.is_loop and each.source == (loop.source and str(loop.source))), None
        )
        if change is None:
            found.append((loop.source, "left alone, since no plan is clearly faster than LLVM's own"))
        elif outcome.reason:
            found.append((loop.source, f"left alone: {change.choice} was tried, but {outcome.reason}"))
        else:
            found.append((loop.source, f"{change.kind} as {change.choice}"))
    callee = demangled(outcome.name).partition("[")[0].split("::_3clocals_3e")[0].rpartition("::")[2]
    for place, what in sorted(dict.fromkeys(found), key=lambda each: each[0].line if each[0] else 0):
        yield f"line {place.line}: {what}" if place else f"in {callee}: {what}"
    if outcome.edit:
        yield f"{outcome.gain:.1f} times as fast on {outcome.target.name}, for a call with loops of the usual length"
