"""The price of a function: of each instruction, in all, and as it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from costmodel.ir.values import Function
from costmodel.tables.kinds import CostKind
from costmodel.tti.cost import Cost
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.opaque import Remark
from costmodel.tti.selection import InstructionPrice, Selection
from costmodel.tti.timing import LoopTiming, estimate, time_loops


@dataclass(frozen=True)
class FunctionPrice:
    name: str
    instructions: list[InstructionPrice]
    total: Cost
    """The sum of the instructions' costs."""
    unknown_intrinsics: tuple[str, ...] = ()
    """Those that the table lacks, and that were priced as calls."""
    remarks: tuple[Remark, ...] = ()
    """Wasteful uses of the target's opaque register types."""
    selection: Selection | None = field(default=None, repr=False, compare=False)

    @cached_property
    def estimate(self) -> float | None:
        """What decisions go by. For throughput, each block's busiest resource, as often as the block runs."""
        return estimate(self.selection, self.total, lambda: self.loops) if self.selection else self.total.bottleneck

    @cached_property
    def loops(self) -> list[LoopTiming]:
        """A steady trip of each innermost loop. It is in cycles, whatever the cost kind."""
        return time_loops(self.selection) if self.selection else []


def price_function(
    tti: TargetTransformInfo,
    function: Function,
    kind: CostKind = CostKind.THROUGHPUT,
    *,
    live: Mapping[str, int] | None = None,
) -> FunctionPrice:
    """Price every instruction, from the target's tables alone.

    `live` says how many registers of each class the code around the function keeps for itself.
    """
    selection = Selection(tti, function, CostKind(kind), live)
    prices, overheads = selection.prices, selection.overheads
    instructions = [prices[instruction] for block in function.blocks for instruction in block.instructions]
    unknown, remarks = tuple(reversed(overheads.unknown)), tuple(overheads.remarks)
    return FunctionPrice(function.name, instructions, selection.total(), unknown, remarks, selection)
