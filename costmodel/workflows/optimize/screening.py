"""Which functions are worth a second compilation. It needs no tables, so a file without any costs little."""

from __future__ import annotations

from functools import lru_cache

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.ir.values import Function
from costmodel.vectorize.loop.find import find_site
from costmodel.vectorize.loop.site import RefusalError
from costmodel.vectorize.slp.carried import find_accumulators
from costmodel.vectorize.slp.find import find_sites
from costmodel.vectorize.slp.unrolling import fixed_loops

_KEPT_AS_THEY_ARE = ("optnone", "optsize", "minsize", "noimplicitfloat", "naked", "presplitcoroutine")


@lru_cache(maxsize=4096)
def may_gain(function: Function) -> bool:
    if any(attribute in function.attributes for attribute in _KEPT_AS_THEY_ARE):
        return False
    if any(map(_can_be_planned, control_flow(function).nest.cycles)):
        return True
    if not {each.cycle for each in find_accumulators(function)}.isdisjoint(fixed_loops(function, usual=True)):
        return True
    return bool(find_sites(function, lambda _: False, pieces=True)[0])


def _can_be_planned(cycle: Cycle) -> bool:
    try:
        find_site(cycle)
    except RefusalError:
        return False
    return True
