"""The cycles of compiled code by llvm-mca: each machine block's, times how often it runs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.typical import TypicalRun
from costmodel.ir.graphs import postorder
from costmodel.ir.values import Function
from costmodel.measure.codegen import Failure
from costmodel.measure.counting import Compiled, MachineBlock
from costmodel.measure.cycles import measure_cycles, trip_cycles
from costmodel.tables.target import Target
from costmodel.tti.core import core_of
from costmodel.vectorize.loop.cycles import BlockCycles, CallTimer

Work = tuple[str, ...]
_CALLS = ("call", "callq", "bl", "blr", "blx", "bctrl", "jalr", "s_swappc_b64")


class MachineTimer:
    """Times all the blocks and loops of some functions at once. They have the same `features`."""

    def __init__(self, target: Target, features: str, codes: Sequence[Compiled]) -> None:
        in_order = core_of(target).in_order
        llvm = replace(target.llvm, features=",".join(filter(None, (target.llvm.features, features))))
        target = replace(target, spec=replace(target.spec, llvm=llvm))
        # llvm-mca takes a call to last a hundred cycles, which would hide all else in its loop.
        loops = {loop.work: loop for code in codes for loop in code.loops if not _has_call(loop.work)}
        blocks = (block.work for code in codes for block in code.blocks if block.work)
        works = list(dict.fromkeys([*blocks, *filter(None, loops)]))
        self._blocks: dict[Work, BlockCycles] = {(): BlockCycles(0.0, 0.0, ())}
        unknown: dict[Work, int] = {}
        for work, each in zip(works, measure_cycles(target, [Compiled("", 0, own, "") for own in works]), strict=True):
            # An instruction that llvm-mca does not know takes a cycle of its own.
            unknown[work] = len(work) if isinstance(each, Failure) else len(each.guessed)
            busy = unknown[work] + (0.0 if isinstance(each, Failure) else each.throughput)
            latency, tasks = (0.0, ()) if isinstance(each, Failure) or _has_call(work) else (each.latency, each.tasks)
            self._blocks[work] = BlockCycles(busy, in_order * max(0.0, latency - 1 - busy), tasks)
        simulated = zip(loops, trip_cycles(target, list(loops.values())), strict=True)
        self._trips = {work: cycles + unknown[work] for work, cycles in simulated if cycles}
        for work in () if in_order else self._trips:
            self._trips[work] = _with_early_loads(self._trips[work], self._blocks[work])

    def of(self, code: Compiled) -> CallTimer[str]:
        """By the labels of its blocks."""
        blocks = {each.label: self._blocks[each.work] for each in _in_flow_order(code.blocks)}
        trips = []
        for loop in code.loops:
            apart = sum(blocks[each.label].busy for each in loop.blocks)
            trips.append(([each.label for each in loop.blocks], self._trips.get(loop.work, apart)))
        return CallTimer(blocks, trips)


def _with_early_loads(simulated: float, trip: BlockCycles) -> float:
    """A core starts a folded load at once. llvm-mca waits until the other operand's producer has started."""

    def recurrence(is_simulated: bool) -> float:
        timed: dict[Hashable, tuple[float, float]] = {}
        ends = []
        for _ in range(3):
            for results, latency, inputs in trip.tasks:
                known = [(*timed[each], delay) for each, delay in inputs if each in timed]
                done = max(
                    [latency, *(max(end + delay, is_simulated * start + latency) for start, end, delay in known)]
                )
                timed |= dict.fromkeys(results, (done - latency, done))
            ends.append(max((end for _, end in timed.values()), default=0.0))
        return ends[2] - ends[1]

    least = max(trip.busy, recurrence(False))
    return min(simulated, max(least, simulated - recurrence(True) + least))


def _in_flow_order(blocks: Sequence[MachineBlock]) -> list[MachineBlock]:
    """Each after those that lead to it, but for the way round a loop."""
    labelled = {block.label: block for block in blocks}
    order = postorder(labelled, lambda label: [each for each in labelled[label].successors if each in labelled])
    return [labelled[label] for label in order][::-1]


def _in_irreducible_loops(blocks: Sequence[MachineBlock]) -> set[str]:
    """Tail merging gives a remainder loop a second entry, and the back end then no longer marks it as a loop."""
    order = _in_flow_order(blocks)
    unmarked = {block.label: at for at, block in enumerate(order) if block.loop != block.label}
    spans = ((unmarked[each], at) for at, block in enumerate(order) for each in block.successors if each in unmarked)
    return {block.label for first, last in spans for block in order[first : last + 1]}


def machine_passes(function: Function, code: Compiled, run: TypicalRun, runs: Mapping[str, float]) -> dict[str, float]:
    """How often each block `runs`; in an innermost loop, how often that is entered."""
    nest, named, passes = control_flow(function).nest, {block.name: block for block in function.blocks}, dict(runs)
    for loop in code.loops:
        cycle = nest.innermost(named[source]) if (source := loop.blocks[0].source) else None
        passes |= {each.label: run.entries[cycle] if cycle else 1.0 for each in loop.blocks}
    return passes


def _has_call(work: Work) -> bool:
    return any(line.partition(" ")[0] in _CALLS for line in work)


def machine_runs(function: Function, blocks: Sequence[MachineBlock], run: TypicalRun) -> dict[str, float]:
    """A block runs as often as the one that it is named for, unless the back end has moved it out of a loop."""
    nest, named = control_flow(function).nest, {block.name: block for block in function.blocks}
    cycles: dict[str, Cycle | None] = {"": None}
    for block in (each for each in blocks if each.source and each.loop):
        own, known = nest.innermost(named[block.source]), cycles.setdefault(block.loop, None)
        cycles[block.loop] = own if own and (known is None or own.depth > known.depth) else known
    for header in (each for each in blocks if each.source and each.loop == each.label and not each.is_inner_header):
        # An outer loop also holds the preheaders of its inner ones, which are named for the blocks that they enter.
        cycles[header.loop] = nest.innermost(named[header.source]) or cycles[header.loop]
    weights, repeated = dict[str, float](), _in_irreducible_loops(blocks)
    for block in (each for each in blocks if each.source):
        source, inside = named[block.source], cycles[block.loop]
        if inside and source not in inside:  # It was merged with a like end of the loop's own blocks.
            source = inside.header
        weights[block.label], cycle = run.runs[source], nest.innermost(source)
        while cycle and not ((inside and inside.header in cycle) or block.label in repeated):
            weights[block.label], cycle = run.entries[cycle], cycle.parent
    arriving = {blocks[0].label: 1.0} if blocks else {}
    for block in blocks:
        if block.label not in weights:  # The back end made it, as for an edge or a part of one instruction.
            before = min(arriving.get(block.label, 0.0), math.inf if block.loop or block.label in repeated else 1.0)
            weights[block.label] = min(
                before, max((weights.get(each, before) for each in block.successors), default=before)
            )
        for label in block.successors:
            arriving[label] = max(arriving.get(label, 0.0), weights[block.label])
    return weights | _within_trips(blocks, weights)


def _within_trips(blocks: Sequence[MachineBlock], named: Mapping[str, float]) -> dict[str, float]:
    """In an innermost loop, a block runs no more often than it is reached.

    Tail duplication gives several blocks one name, and so does a select that becomes a branch.
    """
    found = {each.label: named[each.label] for each in blocks if each.is_inner_header}
    loops = {each.label: each.loop for each in blocks if each.loop in found}
    for block in (each for each in _in_flow_order(blocks) if each.label in loops):
        runs = found[block.label] = min(named[block.label], found.get(block.label, math.inf))
        onward = sorted({each for each in block.successors if loops.get(each) == block.loop}, key=named.__getitem__)
        shares = [1 / len(onward) for _ in onward]
        if len(onward) == 2 and named[onward[0]] < named[onward[1]]:
            shares = [rarer := named[onward[0]] / named[onward[1]], 1 - rarer]
        for label, share in zip(onward, shares, strict=True):
            if label != block.loop:
                found[label] = found.get(label, 0.0) + runs * share
    return found
