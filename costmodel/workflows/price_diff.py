"""What an optimization buys: each function's price before and after, weighted by how often its blocks run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.analysis.loops import Loop, analyze_loops, block_weights
from costmodel.errors import InputError
from costmodel.ir.graphs import postorder
from costmodel.ir.values import Block, Function
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.cost import Cost, total
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import FunctionPrice, price_function
from costmodel.workflows.inputs import Unit

_CEILING = 1e100  # Nested counts multiply, and must stay finite.


@dataclass(frozen=True)
class WeightedPrice:
    price: FunctionPrice
    weights: dict[Block, int]
    """See `analysis.loops.block_weights`."""
    loops: list[tuple[Loop, float | None]]
    """Each with the price of one iteration, without its inner loops and callees."""
    weighted: float | None
    """One call: each instruction times its block's weight, with the functions of the module that it calls.

    Counting callees lets inlining show its gain. A call back into a function under way counts as a call only.
    """


@dataclass(frozen=True)
class FunctionDiff:
    name: str
    before: WeightedPrice
    after: WeightedPrice | None
    """None if the function was removed."""


@dataclass(frozen=True)
class PriceDiff:
    target: Target
    kind: CostKind
    functions: list[FunctionDiff]


def diff_prices(unit: Unit, kinds: Sequence[CostKind]) -> list[PriceDiff]:
    """One result for each cost kind, for a unit that was optimized."""
    if unit.original is None:
        raise InputError("--diff compares before and after an optimization; add -O1, -O2, -O3 or --passes LIST")
    tti, results = TargetTransformInfo(unit.target), []
    for kind in kinds:
        before, after = (weighted_prices(tti, each.functions, kind) for each in (unit.original, unit))
        names = (function.name for function in unit.original.functions)
        results.append(PriceDiff(unit.target, kind, [FunctionDiff(n, before[n], after.get(n)) for n in names]))
    return results


def weighted_prices(
    tti: TargetTransformInfo, functions: Sequence[Function], kind: CostKind
) -> dict[str, WeightedPrice]:
    """By name, for `functions` and all that they call."""

    def callees(function: Function) -> list[Function]:
        named = (function.module.symbols.get(each.details.callee) for each in function.instructions())
        return [callee for callee in named if callee and callee.blocks]

    done: dict[str, WeightedPrice] = {}
    for function in postorder(functions, callees):
        done[function.name] = _weigh(function, price_function(tti, function, kind), done)
    return done


def _weigh(function: Function, price: FunctionPrice, callees: dict[str, WeightedPrice]) -> WeightedPrice:
    loops = analyze_loops(function)
    weights = block_weights(function, loops)
    by_block: dict[Block, list[tuple[Cost, float]]] = {block: [] for block in function.blocks}
    executed: list[tuple[Cost, float]] = []
    for instruction, cost, _ in price.instructions:
        by_block[instruction.block].append((cost, 1))
        if weight := weights.get(instruction.block):
            executed.append((cost, weight))
            if instruction.details.callee and (callee := callees.get(instruction.details.callee)):
                executed.append((Cost(callee.weighted), weight))
    iterations = [(loop, total(each for b in loop.cycle.own_blocks for each in by_block[b]).value) for loop in loops]
    weighted = total(executed).value
    return WeightedPrice(price, weights, iterations, weighted and min(weighted, _CEILING))
