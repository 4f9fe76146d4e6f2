"""The plan that a build chooses for each loop. Loops with the same fingerprint are planned once, in any file."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle
from costmodel.llvm.tools import mishaps
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.loop.decide import LoopDecision, lengths_for
from costmodel.vectorize.loop.fingerprints import fingerprint
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.plans import LLVM, Recipe
from costmodel.vectorize.loop.pricing import Pricer
from costmodel.vectorize.loop.site import LoopSite
from costmodel.vectorize.reduction.verdict import Lengths
from costmodel.workflows.build.edits import Options


class LoopChoice(NamedTuple):
    site: LoopSite
    trip_count: int
    lengths: Lengths
    name: str
    recipe: Recipe | None
    """A loop without one is kept scalar."""


def _verdict(decision: LoopDecision) -> tuple[str, Recipe | None]:
    return decision.choice, decision.chosen.plan.recipe if decision.chosen.plan else None


class LoopChooser:
    def __init__(self, tti: TargetTransformInfo, options: Options) -> None:
        self._tti, self._options = tti, options
        self._decisions: dict[Cycle, LoopDecision] = {}
        self._known: dict[object, tuple[str, Recipe | None] | None] = {}
        self._met: dict[Cycle, tuple[LoopSite, object]] = {}

    def choices(self, cycles: Sequence[Cycle]) -> list[LoopChoice]:
        """Of those that gain by a plan."""
        for decision in self._planned(cycles):
            key = self._met[decision.site.cycle][1]
            self._known[key] = _verdict(decision)
            if self._options.memory and isinstance(key, str) and not mishaps:
                self._options.memory.store(key, json.dumps(self._known[key]))
        found = ((site, self._known[key]) for site, key in self._met.values())
        trip_count = self._options.trip_count
        return [LoopChoice(site, *lengths_for(site, trip_count), *own) for site, own in found if own and own[0] != LLVM]

    def for_short_loops(self, choice: LoopChoice, trips: int, *, may_switch: bool) -> LoopChoice:
        """This needs all the loop's plans, which the cache does not keep."""
        if (cycle := choice.site.cycle) not in self._decisions:
            self._planned([cycle], anew=True)
        name, recipe = _verdict(self._decisions[cycle].for_short_loops(trips, may_switch=may_switch))
        return choice._replace(name=name, recipe=recipe)

    def _planned(self, cycles: Sequence[Cycle], *, anew: bool = False) -> list[LoopDecision]:
        options, functions = self._options, list(dict.fromkeys(each.header.function for each in cycles))
        plans = plan_loops(
            self._tti,
            functions,
            trip_count=options.trip_count,
            whole_arrays=options.whole_arrays,
            only=cycles,
            is_new=None if anew else self._is_new,
        )
        for failure in (each for each in plans.left_alone if each.error):
            options.warn(f"left a loop in {failure.function.name} alone: {failure.reason}")
        self._decisions |= {each.site.cycle: each for each in plans.loops}
        return plans.loops

    def _is_new(self, pricer: Pricer) -> bool:
        text, memory = fingerprint(pricer), self._options.memory
        key = f"{text} {self._options.trip_count}" if text else pricer.site
        self._met[pricer.site.cycle] = pricer.site, key
        if key in self._known:
            return False
        saved = memory.load(key) if memory and text else None
        self._known[key] = json.loads(saved) if saved else None
        return saved is None
