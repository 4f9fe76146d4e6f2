"""Plan all the loops of some functions. LLVM optimizes its copies of them meanwhile, in its own process."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.divergence import analyze_divergence
from costmodel.errors import InputError
from costmodel.ir.values import Function, Module, Value
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.accumulators.options import accumulator_options
from costmodel.vectorize.loop.baseline import optimize_copies
from costmodel.vectorize.loop.columns import columns_of
from costmodel.vectorize.loop.decide import LeftAlone, LoopPlans, best_pragma, decide, force_plan, lengths_for
from costmodel.vectorize.loop.find import find_site
from costmodel.vectorize.loop.plans import LLVM, Plan, Recipe
from costmodel.vectorize.loop.pragmas import Pragma, Request, requests_for
from costmodel.vectorize.loop.pricing import Pricer
from costmodel.vectorize.loop.search import Search
from costmodel.vectorize.loop.site import Cause, LoopSite, RefusalError
from costmodel.vectorize.loop.writing.function import Built, PlanWriter

_BATCH = 8


class _Job(NamedTuple):
    pricer: Pricer
    requests: list[Request]
    is_promised: bool
    """Whether it only shows what `whole_arrays` would gain."""


def plan_loops(
    tti: TargetTransformInfo,
    code: Module | Function | Iterable[Function],
    *,
    trip_count: int | None = None,
    whole_arrays: bool = False,
    force: str | None = None,
    advice: bool = False,
    only: Container[Cycle] | None = None,
    is_new: Callable[[Pricer], bool] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> LoopPlans:
    """Every loop of some functions of one module, in the order of the text.

    Without `trip_count` or a constant one, a plan has to be good for short loops and long ones. `whole_arrays` promises
    that every array can be read for its loop's whole range. `force` names a plan, or an accumulator, to choose wherever
    it can be built. With `advice`, it also finds the best pragma, and what `whole_arrays` would gain. With `only`,
    the other loops are passed over, and no plans are built for a loop on which none could win. Those are passed over
    too for which `is_new` is false.
    """
    if trip_count is not None and trip_count < 1:
        raise InputError(f"a trip count is at least 1, and {trip_count} is not")
    functions = code.functions if isinstance(code, Module) else [code] if isinstance(code, Function) else list(code)
    planner = _Planner(tti, trip_count, whole_arrays, force, advice, only is not None)
    jobs = [job for function in functions for job in planner.jobs(function, only)]
    jobs = [job for job in jobs if is_new is None or is_new(job.pricer)]
    batches = [jobs[start : start + _BATCH] for start in range(0, len(jobs), _BATCH)]
    pool = ThreadPoolExecutor(1)
    try:
        for number, optimized in enumerate([pool.submit(planner.baselines, batch) for batch in batches]):
            planner.settle(batches[number], optimized)
            if progress:
                progress(min(len(jobs), (number + 1) * _BATCH), len(jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return planner.found


def rebuilt(
    tti: TargetTransformInfo, cycle: Cycle, recipe: Recipe | None, *, whole_arrays: bool
) -> tuple[LoopSite, Built | None]:
    """The plan that was chosen for a loop like this one, without a search."""
    abilities = Abilities(tti, cycle.header.function)
    site = find_site(cycle, whole_arrays=whole_arrays, abilities=abilities)
    if recipe is None:
        return site, None
    plan = Plan.from_recipe(recipe, partial(accumulator_options, site, abilities))
    return site, PlanWriter(site, abilities, _uniformity(site.function, tti)).write(plan)


def _uniformity(function: Function, tti: TargetTransformInfo) -> Callable[[Value], bool]:
    divergent = analyze_divergence(function, tti.target).is_divergent if tti.target.spec.divergence else None
    return lambda value: divergent is not None and not divergent(value)


class _Planner:
    def __init__(
        self,
        tti: TargetTransformInfo,
        trip_count: int | None,
        whole_arrays: bool,
        force: str | None,
        advice: bool,
        is_brief: bool,
    ) -> None:
        self._tti, self._trip_count, self._whole_arrays = tti, trip_count, whole_arrays
        self._force, self._advice, self._is_brief = force, advice, is_brief
        self.found = LoopPlans()

    @contextmanager
    def _leaving_alone(self, cycle: Cycle, *, quietly: bool = False) -> Iterator[None]:
        """A refusal, or a bug of ours, costs only the loop that meets it."""
        try:
            yield
        except RefusalError as refusal:
            self.found.left_alone += [] if quietly else [LeftAlone(cycle, refusal.cause, refusal.reason)]
        except (InputError, MemoryError):
            raise
        except Exception as error:
            reason = f"a bug in costmodel stopped its planning ({type(error).__name__}: {error})"
            self.found.left_alone += [] if quietly else [LeftAlone(cycle, Cause.FAILURE, reason, error)]

    def jobs(self, function: Function, only: Container[Cycle] | None) -> list[_Job]:
        jobs: list[_Job] = []
        if not (cycles := [each for each in control_flow(function).nest.cycles if only is None or each in only]):
            return jobs
        target, abilities = self._tti.target, Abilities(self._tti, function)
        is_uniform = _uniformity(function, self._tti)

        def add(cycle: Cycle, whole_arrays: bool) -> None:
            if self._advice and columns_of(cycle):
                raise RefusalError(Cause.OUTER, "its trips can run side by side in a vector; cc and optimize try that")
            site = find_site(cycle, whole_arrays=whole_arrays, abilities=abilities)
            if not (target.spec.llvm and target.spec.types.vector_bits):
                raise RefusalError(Cause.TARGET, f"{target.name} has no vectors for a loop to use")
            if abilities.flushes_denormals and site.has_strict_floats:
                raise RefusalError(
                    Cause.TARGET, "the function flushes denormals, so a skipped lane could change a float"
                )
            pricer, is_promised = Pricer(site, abilities, is_uniform), whole_arrays != self._whole_arrays
            jobs.append(_Job(pricer, requests_for(pricer) if self._advice and not is_promised else [], is_promised))

        for cycle in sorted(cycles, key=lambda cycle: cycle.header.index):
            planned = len(jobs)
            with self._leaving_alone(cycle):
                add(cycle, self._whole_arrays)
            is_held_back = (
                jobs[-1].pricer.site.memory.has_guarded_loads
                if jobs[planned:]
                else self.found.left_alone[-1].cause is Cause.READS_AHEAD
            )
            if self._advice and is_held_back and not self._whole_arrays:
                with self._leaving_alone(cycle, quietly=True):
                    add(cycle, True)
        return jobs

    def baselines(self, batch: Sequence[_Job]) -> list[Function | None]:
        """For each job, LLVM's own plan, and then its plan under each pragma."""
        copies = [
            copy
            for pricer, requests, _ in batch
            for copy in (pricer.original, *(each.applied_to(pricer.original) for each in requests))
        ]
        return optimize_copies(copies, batch[0].pricer.site, self._tti.target)

    def settle(self, batch: Sequence[_Job], optimized: Future[list[Function | None]]) -> None:
        at = 0
        for pricer, requests, is_promised in batch:
            with self._leaving_alone(pricer.site.cycle, quietly=is_promised):
                search = Search(pricer, lengths_for(pricer.site, self._trip_count)[1])
                search.prepare()
                llvm, *asked = optimized.result()[at : at + 1 + len(requests)]
                pricer.baseline = pricer.of_llvm(llvm)
                ours = [] if (self._is_brief or is_promised) and search.is_hopeless else search.plans()
                decision = decide(pricer, ours, pricer.baseline, self._trip_count)
                pragmas = [
                    Pragma(each, pricer.of_function(LLVM, made))
                    for each, made in zip(requests, asked, strict=True)
                    if made
                ]
                decision.pragma = best_pragma(decision, [each for each in pragmas if each.plan.width > 1])
                if is_promised:
                    self.found.promised[decision.header] = decision
                else:
                    self.found.loops.append(decision)
                    if self._force:
                        force_plan(decision, search, self._force)
            at += 1 + len(requests)
