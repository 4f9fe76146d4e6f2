"""Prices of whole modules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.ir.values import Function
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import FunctionPrice, price_function


@dataclass(frozen=True)
class ModulePrice:
    target: Target
    kind: CostKind
    functions: list[FunctionPrice]

    @property
    def unknown_intrinsics(self) -> list[str]:
        return list(dict.fromkeys(name for function in self.functions for name in function.unknown_intrinsics))


def price_functions(target: Target, functions: Sequence[Function], kinds: Sequence[CostKind]) -> list[ModulePrice]:
    """One result for each cost kind."""
    tti = TargetTransformInfo(target)
    return [ModulePrice(target, kind, [price_function(tti, each, kind) for each in functions]) for kind in kinds]
