"""Prices of whole modules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.ir.values import Function
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.opaque import Remark, global_remarks
from costmodel.tti.pricing import FunctionPrice, price_function


@dataclass(frozen=True)
class ModulePrice:
    target: Target
    kind: CostKind
    functions: list[FunctionPrice]
    remarks: tuple[Remark, ...] = ()
    """Wasteful uses of the target's opaque register types, in the module's globals and in these functions."""

    @property
    def unknown_intrinsics(self) -> list[str]:
        return list(dict.fromkeys(name for function in self.functions for name in function.unknown_intrinsics))


def price_functions(target: Target, functions: Sequence[Function], kinds: Sequence[CostKind]) -> list[ModulePrice]:
    """One result for each cost kind."""
    tti = TargetTransformInfo(target)
    of_globals = tuple(global_remarks(functions[0].module, tti.legalizer.opaque)) if functions else ()
    prices = []
    for kind in kinds:
        priced = [price_function(tti, each, kind) for each in functions]
        remarks = tuple(remark for each in priced for remark in each.remarks)
        prices.append(ModulePrice(target, kind, priced, of_globals + remarks))
    return prices
