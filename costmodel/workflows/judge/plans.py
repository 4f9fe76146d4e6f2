"""`loop --verify`: compile each plan through -O3, and time its code. What is measured then decides."""

from __future__ import annotations

from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.ir.values import Module
from costmodel.llvm.tools import MAJOR_VERSION, find_tool
from costmodel.vectorize.loop.baseline import module_text
from costmodel.vectorize.loop.decide import LoopDecision, force_plan
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.plans import LLVM
from costmodel.vectorize.loop.rewrite import rewrite_loops
from costmodel.vectorize.loop.search import Search
from costmodel.workflows.judge.subjects import Subject
from costmodel.workflows.judge.versions import versions_of
from costmodel.workflows.pipeline import optimized


def alone(decision: LoopDecision) -> Subject:
    """The loop in a function of its own, with arrays that are taken to be whole and apart, as a price takes them."""
    text = module_text([decision.pricer.copy], decision.site, decision.target, are_apart=True)
    function = parse_module(text).functions[0]
    return Subject(function, Subject.of(function).loops, decision.trip_count, decision.lengths)


def measure_plans(decision: LoopDecision) -> None:
    if find_tool("llvm-mca") is None:
        raise InputError(f"--verify needs llvm-mca; install LLVM {MAJOR_VERSION}'s, or give --llvm-bin")
    subject = alone(decision)
    modules, name = compiled_plans(decision, subject.function.module), subject.function.name
    compiled = versions_of(list(modules.values()), [name], decision.target)
    versions = {plan: each.get(name) for plan, each in zip(modules, compiled, strict=True)}
    verdicts = {plan: subject.judge(versions.get(LLVM), each) for plan, each in versions.items() if plan != LLVM}
    wins = [plan for plan, each in verdicts.items() if not each.shortfall]
    decision.best = max(wins, key=lambda plan: (verdicts[plan].gain, plan == decision.best), default=LLVM)
    if not (decision.is_forced and versions.get(decision.choice)):
        decision.choice = decision.best
    decision.measured = {plan: subject.cycles(versions.get(plan)) for plan in decision.plans}


def compiled_plans(decision: LoopDecision, module: Module) -> dict[str, Module]:
    """The loop's copy is planned again, and then forced to each of its plans in turn."""
    tti, found = decision.pricer.abilities.tti, {}
    trips = decision.trip_count if len(decision.lengths) == 1 else None
    memory, copy = decision.site.memory, decision.pricer.copy
    if not decision.site.trips.is_countable:  # What keeps LLVM from vectorizing the copy would stop us too.
        copy = copy._replace(properties={})
    ours = parse_module(module_text([copy], decision.site, decision.target, are_apart=True))
    again = plan_loops(tti, ours, trip_count=trips, whole_arrays=not (memory.has_guarded_loads or memory.paged)).loops
    for name in decision.plans:
        for each in again:
            force_plan(each, Search(each.pricer, each.lengths), name)
        if name == LLVM or [each.choice for each in again] == [name]:
            try:
                found[name] = optimized(module, tti.target, None if name == LLVM else rewrite_loops(ours, again))
            except InputError:
                continue
    return found
