"""Prices of whole modules, as plain data. A large module's functions are shared among the cores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from costmodel.ir.reader import read_bodies
from costmodel.ir.values import Function
from costmodel.llvm.child import core_count
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.opaque import Remark, global_remarks
from costmodel.tti.pricing import price_function
from costmodel.tti.schedule import Chain
from costmodel.tti.timing import LoopTiming
from costmodel.workflows.forking import forked_map

_LINES_FOR_A_CORE = 4000
"""Fewer are priced sooner than another process warms up."""

Links = list[tuple[str, float]]


class Detail(NamedTuple):
    """What is wanted besides each instruction's price. Each takes time."""

    derivations: bool = False
    estimates: bool = True
    loops: tuple[CostKind, ...] = tuple(CostKind)
    """The cost kinds beside which loops are timed."""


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
    instructions: list[tuple[str, float | None, str, list[str]]]
    """The text, the cost, the operation and the derivation."""
    loops: list[PricedLoop]
    unknown_intrinsics: tuple[str, ...]
    remarks: tuple[Remark, ...]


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

    done = [each for share in forked_map(work, _shares(functions) if fork else [functions]) for each in share]
    of_globals = tuple(global_remarks(functions[0].module, tti.legalizer.opaque)) if functions else ()
    prices = []
    for position, kind in enumerate(kinds):
        priced = [each[position] for each in done]
        remarks = tuple(remark for each in priced for remark in each.remarks)
        prices.append(ModulePrice(tti.target, kind, priced, of_globals + remarks))
    return prices


def _shares(functions: Sequence[Function]) -> list[Sequence[Function]]:
    """Runs of about as many lines each."""
    if len(functions) < 2:
        return [functions]
    first, span = functions[0].line, functions[-1].line - functions[0].line
    count = max(1, min(core_count(), span // _LINES_FOR_A_CORE))
    places = range(len(functions))
    cuts = [min(places, key=lambda at: abs(functions[at].line - first - span * n / count)) for n in range(count)]
    return [functions[start:end] for start, end in pairwise([*cuts, len(functions)]) if start < end]


def _priced(tti: TargetTransformInfo, function: Function, kind: CostKind, detail: Detail) -> PricedFunction:
    price, unexplained = price_function(tti, function, kind), list[str]()
    return PricedFunction(
        price.name,
        price.total.value,
        price.estimate if detail.estimates else None,
        len(function.blocks) > 1,
        [
            (instruction.text, cost.value, operation, cost.explain() if detail.derivations else unexplained)
            for instruction, cost, operation in price.instructions
        ],
        [_loop(each, detail) for each in price.loops] if kind in detail.loops else [],
        price.unknown_intrinsics,
        price.remarks,
    )


def _loop(loop: LoopTiming, detail: Detail) -> PricedLoop:
    def plain(chain: Chain) -> tuple[float, Links]:
        return chain.cycles, [(link.name or link.opcode, cycles) for link, cycles in chain.links]

    if not math.isfinite(loop.cycles):
        return PricedLoop(loop.header.name, None, loop.bound, {}, 0.0, {})
    chains = {"recurrence": plain(loop.recurrence), "chain": plain(loop.chain)} if detail.derivations else {}
    return PricedLoop(loop.header.name, loop.cycles, loop.bound, loop.ports, loop.stalls, chains)
