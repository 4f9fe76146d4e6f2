"""Which functions are worth a second compilation. It needs no tables, so a file without any costs little."""

from __future__ import annotations

from functools import lru_cache

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.ir.values import Function
from costmodel.vectorize.loop.find import find_site
from costmodel.vectorize.loop.graph import is_false
from costmodel.vectorize.loop.site import RefusalError
from costmodel.vectorize.slp.carried import find_accumulators
from costmodel.vectorize.slp.find import find_sites
from costmodel.vectorize.slp.sites import Site
from costmodel.vectorize.slp.unrolling import fixed_loops

_FEWEST_TERMS = 4
_MANY_GATHERS = 8
_KEPT_AS_THEY_ARE = ("optnone", "optsize", "minsize", "noimplicitfloat", "naked", "presplitcoroutine")


@lru_cache(maxsize=4096)
def may_gain(function: Function) -> bool:
    if any(attribute in function.attributes for attribute in _KEPT_AS_THEY_ARE):
        return False
    if has_loop_to_plan(function):
        return True
    if not {each.cycle for each in find_accumulators(function)}.isdisjoint(fixed_loops(function, usual=True)):
        return True
    return any(map(_reads_an_array, find_sites(function, lambda _: False, pieces=True)[0]))


def _reads_an_array(site: Site) -> bool:
    """Most files have a few chains of unrelated tests or terms, which never pay for a second compilation."""
    return site.like_neighbours >= _FEWEST_TERMS


@lru_cache(maxsize=4096)
def has_loop_to_plan(function: Function) -> bool:
    return any(map(_is_worth_planning, control_flow(function).nest.cycles))


def _is_worth_planning(cycle: Cycle) -> bool:
    """It must walk along an array. Over the rows of a block, a plan would gather each element, and is slow to price."""
    try:
        site = find_site(cycle)
    except RefusalError:
        return False
    if not (site.reductions or site.selections) and is_false(site.stop):
        return False  # It only updates an array in place, which LLVM's vectorizer does well.
    gathers = sum(stride is None or stride.value is not None for stride in site.strides.values())
    return bool(site.strides) and gathers < _MANY_GATHERS
