"""`loop --suggest`: a loop's plan as C, which is compiled and timed before it is shown."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from costmodel.errors import InputError
from costmodel.ir.grafting import isolated
from costmodel.ir.reader import parse_module
from costmodel.ir.values import Module
from costmodel.llvm.clang import Stage, compile_source
from costmodel.llvm.tools import MAJOR_VERSION, find_tool
from costmodel.tables.target import Target
from costmodel.vectorize.loop.c.function import CFunction, write_function
from costmodel.vectorize.loop.c.syntax import UnwritableError
from costmodel.vectorize.loop.decide import LoopDecision
from costmodel.vectorize.loop.graph import is_false
from costmodel.vectorize.loop.plans import Width
from costmodel.vectorize.loop.rival import module_text
from costmodel.vectorize.loop.search import Search
from costmodel.vectorize.loop.site import InfeasibleError
from costmodel.workflows.judge import speeds
from costmodel.workflows.pipeline import run_o3

_WIDTHS = 3
_WORTH_SHOWING = 0.92
"""The most cycles that it may take, as a share of the original's."""
_WORTH_LENGTH = 0.88
"""The same for a longer function, against a shorter one."""


class Suggestion(NamedTuple):
    function: CFunction | None
    cycles: float = 0.0
    original: float = 0.0
    """Both as clang -O3 compiles them, at the loop's trip count."""
    obstacle: str = ""


def suggest(decision: LoopDecision) -> Suggestion:
    if find_tool("clang") is None:
        raise InputError(f"--suggest compiles what it shows, so it needs clang; install clang-{MAJOR_VERSION}")
    target, obstacles = decision.pricer.abilities.tti.target, list[str]()
    best, originals = Suggestion(None), dict[bool, float | None]()
    for function in islice(_candidates(decision, obstacles), 2 * _WIDTHS):
        if function.is_whole not in originals:
            originals[function.is_whole] = _original(decision, target, is_whole=function.is_whole)
        try:
            cycles = _cycles(_compiled(function, target), function.name, target, decision.trip_count)
        except InputError as error:
            obstacles.append(f"its C does not compile ({error.message})")
            continue
        original = originals[function.is_whole]
        if (
            cycles
            and original
            and cycles <= (_WORTH_LENGTH * best.cycles if best.function else _WORTH_SHOWING * original)
        ):
            best = Suggestion(function, cycles, original)
        obstacles.insert(0, "as C, it compiles to code that is not clearly faster")
    return (
        best if best.function else Suggestion(None, obstacle=obstacles[0] if obstacles else "it needs scalable vectors")
    )


def _widths(decision: LoopDecision) -> Iterator[Width]:
    """The choice's own first. Portable C has no scalable vectors."""
    chosen = decision.chosen.plan
    others = Search(decision.pricer, decision.lengths).fixed_widths()
    own = [chosen.width] if chosen and not chosen.width.shape.scalable else []
    yield from own
    kinds = [[each.method for each in width.accumulators] for width in own]
    yield from (
        each for each in others if [one.method for one in each.accumulators] not in kinds or each.shape != own[0].shape
    )


def _candidates(decision: LoopDecision, obstacles: list[str]) -> Iterator[CFunction]:
    site = decision.site
    interleave = max(2, min(4, decision.chosen.interleave)) if is_false(site.stop) and not site.constant_trips else 1
    for width in _widths(decision):
        for count in dict.fromkeys((1, interleave)):
            try:
                yield write_function(site, width, count, decision.pricer.abilities)
            except UnwritableError as error:
                obstacles.append(f"the vector extensions of C have no short form for {error}")
                break
            except InfeasibleError:
                break


def _compiled(function: CFunction, target: Target) -> Module:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "suggestion.c")
        with open(path, "w", encoding="ascii") as file:
            file.write(function.text)
        return parse_module(compile_source(path, target.llvm.machine, ["-g0"], lambda _: None, Stage.COMPLETE))


def _cycles(module: Module, name: str, target: Target, trips: int) -> float | None:
    speed = speeds(module, [name], target, [trips]).get(name)
    return speed.cycles[0] if speed and speed.cycles else None


def _original(decision: LoopDecision, target: Target, *, is_whole: bool) -> float | None:
    module, name = decision.function.module, decision.function.name
    if is_whole:
        return _cycles(run_o3(module, target, isolated(module, [name])), name, target, decision.trip_count)
    alone = parse_module(module_text([decision.pricer.copy], decision.site, target))
    return _cycles(run_o3(alone, target), "loop0", target, decision.trip_count)
