"""Loops: their nesting, induction variables, constant trip counts and invariant instructions."""

from __future__ import annotations

from dataclasses import dataclass

from costmodel.analysis.cfg import ControlFlow, control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.inductions import Induction, Inductions
from costmodel.analysis.invariants import Invariants
from costmodel.analysis.ssa import SsaView
from costmodel.ir.layout import layout_of
from costmodel.ir.values import Block, Function, Instruction

MOST_RUNS = 2**128
"""Where a weight saturates."""


@dataclass(frozen=True)
class Bound:
    """An exit that every iteration tests, and that is taken after a constant number of back edges."""

    back_edges: int
    exiting: Block
    exact: bool
    """False if another exit may be taken sooner."""


@dataclass(frozen=True)
class Loop:
    """An irreducible cycle is listed too, with no induction variables and no bound."""

    cycle: Cycle
    inductions: list[Induction]
    bound: Bound | None
    invariants: dict[Instruction, int]
    """Those outside its inner loops, each with how many loops, from this one outwards, it is invariant in."""

    @property
    def max_trips(self) -> int | None:
        """How often the body runs at most. A header that only tests, as in a `while`, runs once more."""
        if self.bound is None:
            return None
        header = self.cycle.header
        return self.bound.back_edges + (self.bound.exiting is not header or header in header.successors)

    @property
    def trips(self) -> int | None:
        """How often the body runs each time that the loop is entered, if that is a constant."""
        return self.max_trips if self.bound and self.bound.exact else None


def analyze_loops(function: Function) -> list[Loop]:
    """A loop comes before those inside it."""
    flow = control_flow(function)
    if not flow.nest.cycles:
        return []
    view = SsaView(function)
    invariants = Invariants(flow.nest, view)
    inductions = Inductions(view, layout_of(function.module), invariants.is_invariant)
    loops = []
    for cycle in reversed(flow.nest.cycles):  # Inner ones first, so that their exits are reused.
        found = inductions.of(cycle) if cycle.reducible else []
        loops.append(Loop(cycle, found, _bound(flow, cycle, inductions, found), invariants.of(cycle)))
    return loops[::-1]


def _bound(flow: ControlFlow, cycle: Cycle, inductions: Inductions, found: list[Induction]) -> Bound | None:
    exact = all(block in cycle for child in cycle.children for block in child.exits)
    latches = sorted(cycle.latches, key=lambda latch: flow.dominators.start[latch.index])
    counts: dict[Block, int] = {}
    for block in cycle.own_blocks:
        if any(target not in cycle for target in block.successors):
            always_tested = flow.dominates(block, latches[0]) and flow.dominates(block, latches[-1])
            if always_tested and (count := inductions.leaves_after(block.terminator, cycle, found)) is not None:
                counts[block] = count
            else:
                exact = False
    first = min(counts, key=counts.__getitem__, default=None)
    return Bound(counts[first], first, exact) if first else None


def block_weights(function: Function, loops: list[Loop]) -> dict[Block, int]:
    """How often each reachable block runs in one call, if both sides of every branch do.

    A loop without a constant trip count counts once.
    """
    flow = control_flow(function)
    weights = dict.fromkeys(flow.nest.order, 1)
    for loop in loops:
        entered = weights[loop.cycle.header]
        for block in (*loop.cycle.own_blocks, *(child.header for child in loop.cycle.children)):
            weights[block] = entered
            if loop.bound and loop.bound.exact:  # The last iteration gets only as far as the exit.
                is_before_exit = block is loop.bound.exiting or not flow.dominates(loop.bound.exiting, block)
                weights[block] = min(entered * (loop.bound.back_edges + is_before_exit), MOST_RUNS)
    return weights
