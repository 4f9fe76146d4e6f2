"""The cycles of a block, and of a loop's trip.

Work takes at least as long as its busiest port, and as the core takes to issue it. A trip also takes as long as its
slowest recurrence. An in-order core stalls on each operand that is late; an out-of-order one looks ahead, as far as
its window reaches. Both sides of a branch are taken to run. A GPU runs other waves while one waits, so there only
lost occupancy makes waits count.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.loops import analyze_loops, block_weights
from costmodel.analysis.occupancy import among_waves, vector_class, waves_with
from costmodel.analysis.pressure import register_pressure
from costmodel.analysis.sources import wave_lanes
from costmodel.ir.types import I32
from costmodel.ir.values import Block, Function, Instruction, Value
from costmodel.tables.kinds import CostKind
from costmodel.tables.measured import DISPATCH
from costmodel.tti.branching import with_branches
from costmodel.tti.core import ISSUE, Core, core_of
from costmodel.tti.cost import Cost, total
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pieces import Piece, Work, in_steps, work_of
from costmodel.tti.schedule import RETIRING, Chain, Task, Timeline, in_order, longest_chain, recurrence, through_window
from costmodel.tti.selection import Selection

RECURRENCE = "recurrence"


@dataclass(frozen=True)
class BlockTiming:
    cycles: float
    """What the block adds to a run in which the core overlaps it with its neighbours. Infinite if it is invalid."""
    bound: str
    """A port, or `issue`."""
    busy: float
    """Its cycles without the stalls of an in-order core."""
    issue: float
    """Those that it takes to issue."""
    tasks: list[Task]

    @property
    def latency(self) -> float:
        """Its longest chain of dependences."""
        timeline = Timeline()
        timeline.issue(0.0, self.tasks)
        return timeline.waiting


@dataclass(frozen=True)
class LoopTiming:
    header: Block
    cycles: float
    """Of a trip in the steady state. Infinite if the target cannot run it."""
    bound: str
    """A port, `recurrence` or `issue`."""
    ports: dict[str, float]
    """The cycles for which a trip keeps each resource busy, the busiest first."""
    recurrence: Chain
    """The slowest that passes from trip to trip."""
    chain: Chain
    """The longest within one trip."""
    stalls: float
    """Of `cycles`, those in which an in-order core, or one whose window is full, waits for `chain` and its like."""


class FunctionTiming:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    @property
    def unknown_intrinsics(self) -> list[str]:
        """Those that have no row, and are priced as calls."""
        return list(self._selection.overheads.unknown)

    @cached_property
    def blocks(self) -> dict[Block, BlockTiming]:
        """What is the same on every trip of a loop is paid by the block that enters it."""
        core, timings = core_of(self._selection.tti.target), {}
        for block, work in _work_by_block(self._selection).items():
            ports, stalled = _issue(work, core)
            stalled = _exposed(self._selection, stalled, max(ports.values()))
            cycles = max(stalled, *ports.values())
            tasks = [Task((result,), cost.latency, inputs) for result, cost, inputs in work]
            timings[block] = BlockTiming(
                cycles, _named(ports, stalled), max([0.0, *ports.values()]), ports[ISSUE], tasks
            )
        return timings

    @cached_property
    def loops(self) -> list[LoopTiming]:
        """The innermost ones, in the order of the text."""
        return time_loops(self._selection)


def time_function(
    tti: TargetTransformInfo, function: Function, *, live: Mapping[str, int] | None = None
) -> FunctionTiming:
    """From the target's tables alone. `live` is as for `price_function`."""
    return FunctionTiming(Selection(tti, function, CostKind.THROUGHPUT, live))


def time_loops(selection: Selection) -> list[LoopTiming]:
    innermost = control_flow(selection.function).nest.inner_cycles
    if innermost and selection.kind is not CostKind.THROUGHPUT:
        selection = Selection(selection.tti, selection.function, CostKind.THROUGHPUT, selection.live)
    return [_trip(selection, cycle) for cycle in innermost]


@lru_cache(maxsize=16)
def _loop_work(selection: Selection, loop: Cycle) -> Work:
    work = work_of(selection, loop.blocks, loop)
    return work._replace(pieces=with_branches(work.pieces, _updates(loop), selection.tti))


def _updates(loop: Cycle) -> list[tuple[Instruction, Value]]:
    """Each phi, with its next value."""
    arriving = ((phi, *each) for phi in loop.header.phis for each in zip(phi.operands, phi.blocks, strict=True))
    return [(phi, value) for phi, value, source in arriving if source in loop]


def _work_by_block(selection: Selection) -> dict[Block, list[Piece]]:
    blocks, nest = selection.function.blocks, control_flow(selection.function).nest
    found = {block: [] if block in selection.loop_of else work_of(selection, [block]).pieces for block in blocks}
    for loop in nest.inner_cycles:
        pieces, hoisted = _loop_work(selection, loop)
        for piece in pieces:
            found[piece.result.block].append(piece)
        found[next((each for each in loop.header.predecessors if each not in loop), loop.header)] += hoisted
    return found


def _issue(work: Sequence[Piece], core: Core, *, overlaps: bool = False) -> tuple[dict[str, float], float]:
    """The busy cycles of each resource, the busiest first; and the cycles with an in-order core's stalls."""
    cost = total((piece.cost, 1) for piece in work if piece.cost.value != 0)
    ports = core.ports(cost) if cost.is_valid else {ISSUE: math.inf}
    ranked = sorted(ports.items(), key=lambda pair: (-round(pair[1], 2), pair[0] == ISSUE, len(pair[0]), pair[0]))
    return dict(ranked), in_order(work, core, overlaps=overlaps) if core.in_order else 0.0


def _named(ports: Mapping[str, float], stalled: float) -> str:
    busiest = next(iter(ports))
    return ISSUE if stalled > ports[busiest] + 0.01 else busiest


def _trip(selection: Selection, cycle: Cycle) -> LoopTiming:
    core = core_of(selection.tti.target)
    work, updates = _loop_work(selection, cycle).pieces, _updates(cycle)
    counting = selection.automaton_of(cycle.header.terminator).prices.stated("trip", (I32,))
    issued = in_steps(selection, work) if core.in_order and core.results_in_order else work
    ports, stalled = _issue(issued, core, overlaps=counting is not None and counting.value == 0)
    carried, chain, busy = recurrence(work, updates), longest_chain(work), next(iter(ports.values()))
    if core.window and not core.in_order:
        size = core.width * sum([each for piece in work for name, each in piece.cost.pressure if name == DISPATCH])
        # Little's law: a trip is in flight for its longest chain and its mean wait for the busiest port. The window
        # holds its first instruction until about the middle of the trip has retired.
        stalled = (chain.cycles + busy / 2 + RETIRING) * size / (core.window + size / 2)
        # With under two trips in the window, their order counts too.
        if 2 * size > core.window and stalled > max(busy, carried.cycles):
            stalled = through_window(in_steps(selection, work), updates, core)
    stalled, waiting = (_exposed(selection, each, busy) for each in (stalled, carried.cycles))
    cycles = max(busy, stalled, waiting)
    bound = RECURRENCE if waiting > max(busy, stalled) + 0.01 else _named(ports, stalled)
    return LoopTiming(cycle.header, cycles, bound, ports, carried, chain, cycles - max(busy, waiting))


def _exposed(selection: Selection, alone: float, busy: float) -> float:
    return among_waves(alone, busy, _waves(selection), selection.tti.target)


@lru_cache(maxsize=16)
def _waves(selection: Selection, *, with_own: bool = True) -> int:
    """How many share the core, given the registers of the code around the function, and its own. One on a CPU."""
    target, name = selection.tti.target, vector_class(selection.tti.target)
    if not (target.spec.gpu and name):
        return 1
    own = register_pressure(selection.function, target, live=selection.live)[name].peak if with_own else 0
    return waves_with(own + (selection.live or {}).get(name, 0), target, wave_lanes(selection.function, target))


def estimate(selection: Selection, whole: Cost, timed_loops: Callable[[], list[LoopTiming]]) -> float | None:
    """`whole`, the sum of the function's costs, with each block counted as often as it runs. Code is as big anyhow.

    For throughput, a block counts for its busiest resource, and an innermost loop for its cycles a trip.
    """
    function = selection.function
    if (
        selection.live is not None
        and selection.kind is CostKind.THROUGHPUT
        and whole.value
        and len(function.blocks) == 1
    ):
        whole *= _waves(selection, with_own=False) / _waves(selection)  # A form pays for the waves that it pushes out.
    is_straight = len(function.blocks) == 1 and not function.blocks[0].successors
    if is_straight or whole.value is None or selection.kind is CostKind.CODE_SIZE:
        return whole.bottleneck
    weights = block_weights(function, analyze_loops(function))
    if selection.kind is not CostKind.THROUGHPUT:
        prices = selection.prices
        return sum(runs * (prices[each].cost.value or 0.0) for b, runs in weights.items() for each in b.instructions)
    cycles = sum(weights[loop.header] * loop.cycles for loop in timed_loops())
    for block, work in _work_by_block(selection).items():
        if block not in selection.loop_of:
            cycles += weights.get(block, 0) * (total((each.cost, 1) for each in work).bottleneck or 0.0)
    return cycles
