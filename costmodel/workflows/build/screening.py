"""Which functions and loops are worth a trial. It needs no tables, so a file without any costs little."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.ir.values import CALLS, Function
from costmodel.vectorize.loop.columns import nests_across
from costmodel.vectorize.loop.find import find_site
from costmodel.vectorize.loop.graph import is_false
from costmodel.vectorize.loop.promotion import sums_in_memory
from costmodel.vectorize.loop.site import LoopSite, RefusalError
from costmodel.vectorize.reduction.verdict import CLEAR_GAIN
from costmodel.vectorize.slp.carried import find_accumulators
from costmodel.vectorize.slp.find import find_sites
from costmodel.vectorize.slp.forms import population_count
from costmodel.vectorize.slp.unrolling import fixed_loops
from costmodel.workflows.build.glance import Outline

_FEWEST_TERMS = 4
_MANY_GATHERS = 8
_WORK_OF_A_FLOAT_SUM = 12
"""So many instructions run in the time of one addition. In a shorter loop, a sum that keeps its order sets the pace."""
_KEPT_AS_THEY_ARE = ("optnone", "optsize", "minsize", "noimplicitfloat", "naked", "presplitcoroutine")


def may_change(function: Function) -> bool:
    return function.attributes.keys().isdisjoint(_KEPT_AS_THEY_ARE) and "available_externally" not in function.keywords


def has_forms_to_try(function: Function) -> bool:
    """Most files have a few chains of unrelated tests or terms, which never pay for a trial. One over an array may."""
    if not may_change(function):
        return False
    if sums_in_memory(function)[0]:
        return True
    if not {each.cycle for each in find_accumulators(function)}.isdisjoint(fixed_loops(function, usual=True)):
        return True
    nest, shares = control_flow(function).nest, Counter[Cycle | None]()
    for site in find_sites(function, lambda _: False, pieces=True)[0]:
        if population_count(site) or site.like_neighbours >= _FEWEST_TERMS:
            shares[nest.innermost(site.root.block)] += len(site.scope.owned(site.steps))
    # Even if they cost nothing, they must be enough of their loop or function for a clear gain.
    sizes = {each: sum(len(block.instructions) for block in (each or function).blocks) for each in shares}
    return any(share / sizes[each] >= 1 - 1 / CLEAR_GAIN for each, share in shares.items())


def has_columns_to_try(function: Function) -> bool:
    return may_change(function) and bool(nests_across(function))


def has_work_for_vectors(function: Function) -> bool:
    """Whether newer instructions might speed up a loop of it, with or without a plan of ours."""
    for cycle in control_flow(function).nest.inner_cycles if may_change(function) else ():
        body = [each for block in cycle.blocks for each in block.instructions]
        has_calls = any(each.opcode in CALLS and not each.intrinsic for each in body)
        if not has_calls and any(each.opcode in ("load", "store") for each in body):
            return True
    return False


def loops_to_plan(function: Function, whole_arrays: bool) -> list[Cycle]:
    return [site.cycle for site in _sites_to_plan(function, whole_arrays)]


def _sites_to_plan(function: Function, whole_arrays: bool) -> Iterator[LoopSite]:
    for cycle in control_flow(function).nest.inner_cycles if may_change(function) else ():
        with suppress(RefusalError):
            if _is_worth_planning(site := find_site(cycle, whole_arrays=whole_arrays)):
                yield site


def _is_worth_planning(site: LoopSite) -> bool:
    """It must walk along an array. Over the rows of a block, a plan would gather each element, and is slow to price."""
    if not site.recurrences and is_false(site.stop):
        return False  # It only updates an array in place, which LLVM's vectorizer does well.
    ordered = sum(each.is_ordered for each in site.reductions)
    if sum(len(block.instructions) for block in site.cycle.blocks) < ordered * _WORK_OF_A_FLOAT_SUM:
        return False
    strides = site.memory.strides.values()
    gathers = sum(stride is None or stride.value is not None for stride in strides)
    is_dense = site.memory.groups or any(each and not each.value and abs(each.factor) <= 8 for each in strides)
    return site.is_closed or bool(is_dense and gathers < _MANY_GATHERS)


def looked_into(function: Function, outline: Outline, whole_arrays: bool, any_loop: bool) -> Outline:
    """The outline, with the sizes of only those parts that we could improve."""
    if any_loop and has_work_for_vectors(function):
        return outline
    sizes = Counter[bool]()
    for site in _sites_to_plan(function, whole_arrays):
        sizes[is_false(site.stop)] += sum(len(block.instructions) for block in site.cycle.blocks)
    if has_columns_to_try(function) or has_forms_to_try(function):
        sizes[True] = max(1, outline.reducing)
    return outline._replace(reducing=sizes[True], searching=sizes[False])
