"""Prices of whole modules, as plain data. A large module's functions are shared among the cores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from costmodel.ir.reader import read_bodies
from costmodel.ir.values import Function
from costmodel.llvm.child import core_count
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.cost import Cost
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.opaque import Remark, global_remarks
from costmodel.tti.schedule import Chain
from costmodel.tti.selection import Selection
from costmodel.tti.timing import LoopTiming, estimate, time_loops

_MOST_SHARES = 64
_LINES_FOR_A_CORE = 4000
"""Fewer are priced sooner than another process warms up."""

Links = list[tuple[str, float]]


class Detail(NamedTuple):
    """What is wanted besides each instruction's price. Each takes time."""

    derivations: bool = False
    estimates: bool = True
    loops: tuple[CostKind, ...] = tuple(CostKind)
    """The cost kinds beside which loops are timed."""
    totals: bool = True
    """Estimates need them."""


class PricedLoop(NamedTuple):
    header: str
    cycles: float | None
    bound: str
    ports: dict[str, float]
    stalls: float
    chains: dict[str, tuple[float, Links]]
    """The `recurrence` and the longest `chain`, with what each link adds. Only with derivations."""


class PricedFunction(NamedTuple):
    name: str
    total: float | None
    estimate: float | None
    has_branches: bool
    texts: list[str]
    """Of its instructions. The next three lists run beside this one, which is quicker to send than rows."""
    costs: list[float | None]
    operations: list[str]
    derivations: list[list[str]]
    loops: list[PricedLoop]
    unknown_intrinsics: tuple[str, ...]
    remarks: tuple[Remark, ...]

    @property
    def instructions(self) -> Iterator[tuple[str, float | None, str, list[str]]]:
        return zip(self.texts, self.costs, self.operations, self.derivations, strict=True)


@dataclass(frozen=True)
class ModulePrice:
    target: Target
    kind: CostKind
    functions: list[PricedFunction]
    remarks: tuple[Remark, ...] = ()
    """Wasteful uses of the target's opaque register types, in the module's globals and in these functions."""

    @property
    def unknown_intrinsics(self) -> list[str]:
        return list(dict.fromkeys(name for function in self.functions for name in function.unknown_intrinsics))


def price_functions(
    tti: TargetTransformInfo, functions: Sequence[Function], kinds: Sequence[CostKind], detail: Detail, *, fork: bool
) -> list[ModulePrice]:
    """One result for each cost kind. The functions' bodies need not have been read."""

    def work(share: Sequence[Function]) -> list[list[PricedFunction]]:
        return [[_priced(tti, function, kind, detail) for kind in kinds] for function in read_bodies(share)]

    span = functions[-1].line - functions[0].line if functions and fork else 0
    processes = min(core_count(), span // _LINES_FOR_A_CORE)
    if processes > 1:
        from costmodel.workflows.pools import forked_map  # Slow to import, and small modules never need it.

        shares = _shares(functions)
        done = dict(zip(chain(*shares), chain(*forked_map(work, shares, processes)), strict=True))
    else:
        done = dict(zip(functions, work(functions), strict=True))
    of_globals = tuple(global_remarks(functions[0].module, tti.legalizer.opaque)) if functions else ()
    prices = []
    for position, kind in enumerate(kinds):
        priced = [done[each][position] for each in functions]
        remarks = tuple(remark for each in priced for remark in each.remarks)
        prices.append(ModulePrice(tti.target, kind, priced, of_globals + remarks))
    return prices


def _shares(functions: Sequence[Function]) -> list[list[Function]]:
    """The longest first, so that the cores finish together."""
    ends = [*(each.line for each in functions[1:]), *(len(each.module.lines) for each in functions[-1:])]
    ranked = [each for each, _ in sorted(zip(functions, ends, strict=True), key=lambda pair: pair[0].line - pair[1])]
    return [ranked[first::_MOST_SHARES] for first in range(min(_MOST_SHARES, len(ranked)))]


def _priced(tti: TargetTransformInfo, function: Function, kind: CostKind, detail: Detail) -> PricedFunction:
    selection = Selection(tti, function, kind)
    prices = [selection.prices[each] for block in function.blocks for each in block.instructions]
    whole = selection.total() if detail.totals else Cost(None)
    loops = cache(partial(time_loops, selection))
    return PricedFunction(
        function.name,
        whole.value,
        estimate(selection, whole, loops) if detail.estimates else None,
        len(function.blocks) > 1,
        [each[0].text for each in prices],
        [each[1].value for each in prices],
        [each[2] for each in prices],
        [each[1].explain() for each in prices] if detail.derivations else [[]] * len(prices),
        [_loop(each, detail) for each in loops()] if kind in detail.loops else [],
        tuple(reversed(selection.overheads.unknown)),
        tuple(selection.overheads.remarks),
    )


def _loop(loop: LoopTiming, detail: Detail) -> PricedLoop:
    def plain(path: Chain) -> tuple[float, Links]:
        return path.cycles, [(link.name or link.opcode, cycles) for link, cycles in path.links]

    if not math.isfinite(loop.cycles):
        return PricedLoop(loop.header.name, None, loop.bound, {}, 0.0, {})
    chains = {"recurrence": plain(loop.recurrence), "chain": plain(loop.chain)} if detail.derivations else {}
    return PricedLoop(loop.header.name, loop.cycles, loop.bound, loop.ports, loop.stalls, chains)
