"""Compare two versions of a function by their real code: each machine block's cycles, times how often it runs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.typical import TypicalRun, typical_run
from costmodel.errors import InputError
from costmodel.ir.grafting import isolated
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import CALLS, Block, Function, Module
from costmodel.llvm.tools import find_tool
from costmodel.measure.codegen import Failure, compile_module
from costmodel.measure.counting import Compiled, MachineBlock
from costmodel.measure.cycles import measure_cycles, trip_cycles
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.cost import Cost, total
from costmodel.tti.info import TargetTransformInfo, info_of
from costmodel.tti.pricing import price_function

SIZES = (24, 100, 1024)
"""The lengths at which a loop without a fixed one is judged."""

Sizes = Sequence[int] | Callable[[str], Sequence[int]]
"""For all functions, or for each by name."""

_LIBRARY_CALLS = ("memcpy", "memmove", "memset")
_LEAST = 0.25
"""Cycles of the shortest function, so that ratios are finite."""


@dataclass(frozen=True)
class Speed:
    instructions: int
    cycles: tuple[float, ...]
    """Of a call at each size, without what it calls. Empty if its loops cannot be followed."""
    calls: Counter[str]
    """How often it calls each function, over all sizes."""
    guessed: int

    @property
    def typical(self) -> float:
        """The geometric mean over the sizes."""
        return math.exp(sum(map(math.log, self.cycles)) / len(self.cycles)) if self.cycles else math.nan

    def is_comparable(self, old: Speed) -> bool:
        """Not if work has moved into a callee, or into a loop whose length is a guess."""
        calls_no_more = all(times <= old.calls[name] * 1.01 for name, times in self.calls.items())
        return bool(self.cycles and old.cycles) and calls_no_more and self.guessed == old.guessed


def usual_sizes(function: Function) -> Sequence[int]:
    """`SIZES`, or a multiple if its loops count blocks of many elements, and would not run at all."""
    for scale in (1, 16, 256):
        run = typical_run(function, scale * SIZES[0])
        if run is None or not run.entries or any(run.entries.values()):
            return [scale * size for size in SIZES]
    return SIZES


def speeds(module: Module, names: Collection[str], target: Target, sizes: Sizes = SIZES) -> dict[str, Speed]:
    """Of the named functions, but for those that do not compile. Without llvm-mca, the cycles are the tables'."""
    if not (names := [name for name in names if name in module.symbols and module.symbols[name].blocks]):
        return {}
    own = parse_normalised(isolated(module, names), module.path)
    try:
        codes = compile_module(own, target, [own.symbols[name] for name in names], own_cpus=True, blocks=True)
    except InputError:
        halves = (names[: len(names) // 2], names[len(names) // 2 :]) if len(names) > 1 else ()
        return {name: speed for half in halves for name, speed in speeds(module, half, target, sizes).items()}
    if not find_tool("llvm-mca"):
        priced = priced_speeds(own, [code.name for code in codes], target, sizes)
        return {code.name: replace(priced[code.name], instructions=code.instructions) for code in codes}
    timer, found = _Measured(target, codes), {}
    for code in codes:
        function = own.symbols[code.name]
        found[code.name] = _speed(function, code.instructions, partial(timer.cycles, function, code), target, sizes)
    return found


def priced_speeds(module: Module, names: Collection[str], target: Target, sizes: Sizes = SIZES) -> dict[str, Speed]:
    """The same from the tables alone."""
    tti, found = info_of(target), {}
    for function in (each for each in module.functions if each.name in names):
        size = round(price_function(tti, function, CostKind.CODE_SIZE).estimate or 0)
        found[function.name] = _speed(function, size, _Priced(tti, function).cycles, target, sizes)
    return found


def _speed(
    function: Function, instructions: int, timer: Callable[[TypicalRun], float], target: Target, sizes: Sizes
) -> Speed:
    own = sizes(function.name) if callable(sizes) else sizes
    runs = [run for size in own if (run := typical_run(function, size, _vscale(target)))]
    cycles = tuple(max(timer(run), _LEAST) for run in runs)
    return Speed(instructions, cycles, _calls(function, runs), max([0, *(run.guessed for run in runs)]))


def _vscale(target: Target) -> int:
    types = target.spec.types
    widest = max(types.scalable_bits, default=0)
    return max(max(types.vector_bits, default=0) // widest, 1) if widest else 1


def _calls(function: Function, runs: Sequence[TypicalRun]) -> Counter[str]:
    calls: Counter[str] = Counter()
    for call in (each for each in function.instructions() if each.opcode in CALLS):
        is_short = call.intrinsic in _LIBRARY_CALLS and call.operands[2].name.isdigit()
        if not call.intrinsic or (call.intrinsic in _LIBRARY_CALLS and not is_short):
            calls[call.intrinsic or call.details.callee] += round(100 * sum(run.runs[call.block] for run in runs))
    return calls


class _Measured:
    def __init__(self, target: Target, codes: Sequence[Compiled]) -> None:
        works = list(dict.fromkeys(block.work for code in codes for block in code.blocks if block.work))
        timed = measure_cycles(target, [Compiled("", 0, work, "") for work in works])
        self._blocks: dict[tuple[str, ...], float] = {(): 0.0}
        for work, each in zip(works, timed, strict=True):
            self._blocks[work] = len(work) if isinstance(each, Failure) else each.throughput
        # llvm-mca takes a call to last a hundred cycles, which would hide all else in its loop.
        loops = {loop.work: loop for code in codes for loop in code.loops if not any(map(_is_call, loop.work))}
        self._trips = dict(zip(loops, trip_cycles(target, list(loops.values())), strict=True))

    def cycles(self, function: Function, code: Compiled, run: TypicalRun) -> float:
        """A loop's blocks share the cycles of its steady trip, which also waits for its recurrences."""
        slowdown = {}
        for loop in code.loops:
            apart = sum(self._blocks[block.work] for block in loop.blocks)
            if apart and (trip := self._trips.get(loop.work)):
                slowdown[loop.blocks[0].label] = trip / apart
        weights = _machine_runs(function, code.blocks, run)
        return sum(weights[each.label] * self._blocks[each.work] * slowdown.get(each.loop, 1) for each in code.blocks)


def _is_call(line: str) -> bool:
    return line.partition(" ")[0] in ("call", "callq", "bl", "blr", "blx", "bctrl", "jalr", "s_swappc_b64")


class _Priced:
    """As llvm-mca's: outside the innermost loops, a block counts for its busiest resource."""

    def __init__(self, tti: TargetTransformInfo, function: Function) -> None:
        price, nest = price_function(tti, function, CostKind.THROUGHPUT), control_flow(function).nest
        trips, costs = {loop.header: loop.cycles for loop in price.loops}, defaultdict[Block, list[Cost]](list)
        for item in price.instructions:
            if not ((cycle := nest.innermost(item.instruction.block)) and cycle.header in trips):
                costs[item.instruction.block].append(item.cost)
        self._blocks = trips | {at: total((each, 1) for each in own).bottleneck or 0.0 for at, own in costs.items()}

    def cycles(self, run: TypicalRun) -> float:
        return sum(each * run.runs[block] for block, each in self._blocks.items() if run.runs[block])


def _machine_runs(function: Function, blocks: Sequence[MachineBlock], run: TypicalRun) -> dict[str, float]:
    """A block runs as often as the one that it is named for, unless the back end has moved it out of a loop."""
    nest, named = control_flow(function).nest, {block.name: block for block in function.blocks}
    cycles: dict[str, Cycle | None] = {"": None}
    for block in (each for each in blocks if each.source and each.loop):
        own, known = nest.innermost(named[block.source]), cycles.setdefault(block.loop, None)
        cycles[block.loop] = own if own and (known is None or own.depth > known.depth) else known
    for header in (each for each in blocks if each.source and each.loop == each.label and not each.is_inner_header):
        # An outer loop also holds the preheaders of its inner ones, which are named for the blocks that they enter.
        cycles[header.loop] = nest.innermost(named[header.source]) or cycles[header.loop]
    weights: dict[str, float] = {}
    for block in (each for each in blocks if each.source):
        source, inside = named[block.source], cycles[block.loop]
        if inside and source not in inside:  # It was merged with a like end of the loop's own blocks.
            source = inside.header
        weights[block.label], cycle = run.runs[source], nest.innermost(source)
        while cycle and not (inside and inside.header in cycle):
            weights[block.label], cycle = run.entries[cycle], cycle.parent
    arriving = {blocks[0].label: 1.0} if blocks else {}
    for block in blocks:
        if block.label not in weights:  # The back end made it, as for an edge or a part of one instruction.
            before = arriving.get(block.label, 0.0)
            weights[block.label] = min(
                before, max((weights.get(each, before) for each in block.successors), default=before)
            )
        for label in block.successors:
            arriving[label] = max(arriving.get(label, 0.0), weights[block.label])
    return weights
