"""`loop --verify`: compile each plan through -O3, and time its code. What is measured then decides."""

from __future__ import annotations

import math

from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.llvm.tools import MAJOR_VERSION, find_tool
from costmodel.vectorize.loop.decide import LoopDecision, force_plan, lengths_for
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.plans import LLVM
from costmodel.vectorize.loop.rewrite import splice
from costmodel.vectorize.loop.rival import module_text
from costmodel.vectorize.loop.search import Search, mean_cycles
from costmodel.workflows.judge import speeds
from costmodel.workflows.pipeline import run_o3

_MARGIN = 0.98


def measure_plans(decision: LoopDecision, *, is_forced: bool) -> dict[str, float | None]:
    """Each plan's cycles at the decision's trip count, in a function that has only this loop."""
    if find_tool("llvm-mca") is None:
        raise InputError(f"--verify needs llvm-mca; install LLVM {MAJOR_VERSION}'s, or give --llvm-bin")
    sizes = sorted({decision.trip_count, *(trips for trips, _ in decision.lengths)})
    cycles = _cycles(decision, sizes)
    means = {name: mean_cycles(own.__getitem__, decision.lengths) for name, own in cycles.items()}
    if LLVM in means:
        wins = {name: mean for name, mean in means.items() if mean <= _MARGIN * means[LLVM]}
        wins = {name: mean for name, mean in wins.items() if decision.plans[name].plan or name == decision.best}
        decision.best = min(wins, key=lambda name: wins[name] * (_MARGIN if name == decision.best else 1), default=LLVM)
    if not is_forced or decision.choice not in cycles:
        decision.choice = decision.best if decision.best in cycles else LLVM
    return {name: cycles[name][decision.trip_count] if name in cycles else None for name in decision.plans}


def _cycles(decision: LoopDecision, sizes: list[int]) -> dict[str, dict[int, float]]:
    """The loop's copy is planned again, with arrays that are taken to be whole and apart, as a price takes them."""
    tti, found = decision.pricer.abilities.tti, {}
    module = parse_module(module_text([decision.pricer.copy], decision.site, tti.target, are_apart=True))
    trips = decision.trip_count if len(decision.lengths) == 1 else None
    again = plan_loops(tti, module, trip_count=trips, whole_arrays=not decision.site.has_guarded_loads).loops
    for name in decision.plans:
        for each in again:
            force_plan(each, Search(each.pricer, lengths_for(each.site, trips)[1]), name)
        if name != LLVM and [each.choice for each in again] != [name]:
            continue
        try:
            optimized = run_o3(module, tti.target, splice(module, again))
            speed = speeds(optimized, ["loop0"], tti.target, sizes).get("loop0")
        except InputError:
            continue
        if speed and len(speed.cycles) == len(sizes) and all(map(math.isfinite, speed.cycles)):
            found[name] = dict(zip(sizes, speed.cycles, strict=True))
    return found
