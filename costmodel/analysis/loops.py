"""Loops: their nesting, induction variables, constant trip counts and invariant instructions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from costmodel.analysis.cfg import ControlFlow, control_flow
from costmodel.analysis.constants import Constants
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import induction, mask_bits
from costmodel.analysis.invariants import Invariants, writes_memory
from costmodel.analysis.ssa import SsaView
from costmodel.analysis.stepping import Bound, Stepper
from costmodel.analysis.trips import Induction, constant_passes, trip_formula
from costmodel.ir.graphs import closure
from costmodel.ir.layout import layout_of
from costmodel.ir.values import Block, Function, Instruction, Value

MOST_RUNS = 2**128
"""Where a weight saturates."""

_PADS = ("landingpad", "cleanuppad", "catchswitch")


class Recurrence(NamedTuple):
    """A phi of a loop's header that is no induction variable."""

    phi: Instruction
    chain: list[Instruction]
    """What lies on the way from the phi round to itself. Empty if it only holds a value of the trip before."""


@dataclass(frozen=True)
class Loop:
    """An irreducible cycle is listed too, with no induction variables and no bound."""

    cycle: Cycle
    inductions: list[Induction]
    bound: Bound | None
    invariants: dict[Instruction, int]
    """Those outside its inner loops, each with how many loops, from this one outwards, it is invariant in."""
    tests_first: bool
    """Whether the last pass only tests and leaves, as in a `while`, so that the header runs once more than the body."""

    @cached_property
    def trip_formula(self) -> Value | None:
        """`trips` in terms of values from outside the loop, where it is no constant."""
        return trip_formula(self.cycle) if self.trips is None else None

    @cached_property
    def recurrences(self) -> list[Recurrence]:
        counters, phis = {each.phi for each in self.inductions}, self.cycle.header.phis if self.cycle.reducible else []
        return [Recurrence(phi, _chain(phi, self.cycle)) for phi in phis if phi not in counters]

    @property
    def max_trips(self) -> int | None:
        """How often the body runs at most."""
        return self.bound.back_edges + (not self.tests_first) if self.bound else None

    @property
    def trips(self) -> int | None:
        """How often the body runs each time that the loop is entered, if that is a constant."""
        return self.max_trips if self.bound and self.bound.exact else None

    @cached_property
    def usual_trips(self) -> int | None:
        """`trips`, if no exception leaves the loop and no check in it aborts the program."""
        if self.bound is None or self.bound.exact:
            return self.trips
        cycle, exiting = self.cycle, self.bound.exiting
        is_usual = self.bound.decided and all(
            all(source is exiting or source not in cycle for source in block.predecessors)
            if block in exiting.successors
            else _is_failure(block, cycle)
            for block in cycle.exits
        )
        return self.max_trips if is_usual else None


def _chain(phi: Instruction, cycle: Cycle) -> list[Instruction]:
    """Within one trip, so that it does not pass through the header's other phis."""

    def is_in_trip(each: Instruction) -> bool:
        return each.block in cycle and not (each.opcode == "phi" and each.block is cycle.header)

    reached = closure([phi], lambda each: filter(is_in_trip, each.users)).keys() - {phi}
    chain = closure([phi], lambda each: reached.intersection(each.operands))
    return sorted(chain.keys() - {phi}, key=lambda each: (cycle.nest.position[each.block.index], each.index))


def _is_failure(block: Block, cycle: Cycle) -> bool:
    """Whether an exit handles an exception, or is the loop's own way to a call that does not return."""
    if any(instruction.opcode in _PADS for instruction in block.instructions):
        return True
    last = block.terminator.blocks[0] if block.terminator.opcode == "invoke" else block
    return last.terminator.opcode == "unreachable" and all(source in cycle for source in block.predecessors)


def analyze_loops(function: Function) -> list[Loop]:
    """A loop comes before those inside it."""
    flow = control_flow(function)
    if not flow.nest.cycles:
        return []
    view = SsaView(function)
    invariants = Invariants(flow.nest, view)
    constants = Constants(flow.nest, view)
    loops = []
    for cycle in reversed(flow.nest.cycles):  # Inner ones first, so that their exits are reused.
        found, bound = [], None
        if cycle.reducible:
            found = _inductions(cycle, view, constants, invariants)
            bound = _bound_by_formula(flow, cycle, constants, found)
            if not (bound and bound.exact) and all(c.reducible and c.stays_in(cycle) for c in cycle.children):
                bound = Stepper(cycle, constants).run(exact_only=bound is not None) or bound
        tests_first = bound is not None and _tests_first(flow, view, cycle, bound.exiting)
        loops.append(Loop(cycle, found, bound, invariants.of(cycle), tests_first))
    return loops[::-1]


def _inductions(cycle: Cycle, view: SsaView, constants: Constants, invariants: Invariants) -> list[Induction]:
    """Each takes the same step on every way round."""
    layout, resolve, found = layout_of(cycle.header.function.module), constants.resolve, []
    is_invariant = partial(invariants.is_invariant, cycle=cycle)
    for phi in (*cycle.header.phis, *view.added_phis.get(cycle.header, {}).values()):
        updates = list(map(resolve, cycle.updates(phi)))
        bits = max(mask_bits(each) or layout.bits(phi.type) for each in updates)
        steps = [step for each in updates if (step := induction(phi, each, layout, is_invariant, resolve, bits))]
        if len(steps) == len(updates) and len({each.stride for each in steps}) == 1:
            start, weakest = cycle.entering(phi), min(steps, key=lambda each: each.no_signed_wrap)
            found.append(Induction(phi, start and resolve(start), weakest, bits))
    return found


def _tests_first(flow: ControlFlow, view: SsaView, cycle: Cycle, exiting: Block) -> bool:
    """The test is the header, or reaches from it to the phi of an `a && b`. It writes no memory, and a body follows."""
    header = cycle.header
    tests_phi = any(phi in exiting.terminator.operands for phi in exiting.phis)
    short_circuits = tests_phi and flow.immediate_dominator(exiting) is header
    if header in exiting.successors or not (exiting is header or short_circuits):
        return False
    if any(writes_memory(each) and each not in view.stack.stores for each in header.instructions):
        return False
    return bool(cycle.children) or any(len(block.instructions) > 1 for block in cycle.own_blocks[1:])


def _bound_by_formula(flow: ControlFlow, cycle: Cycle, constants: Constants, found: list[Induction]) -> Bound | None:
    """From the exits that every iteration tests."""
    exact = all(child.stays_in(cycle) for child in cycle.children)
    latches = sorted(cycle.latches, key=lambda latch: flow.dominators.start[latch.index])
    counts: dict[Block, int] = {}
    for block in cycle.own_exiting:
        always_tested = flow.dominates(block, latches[0]) and flow.dominates(block, latches[-1])
        if always_tested and (count := constant_passes(block.terminator, cycle, found, constants.resolve)) is not None:
            counts[block] = count
        else:
            exact = False
    first = min(counts, key=counts.__getitem__, default=None)
    return Bound(counts[first], first, exact) if first else None


def block_weights(function: Function, loops: list[Loop]) -> dict[Block, int]:
    """How often each reachable block runs in one call, if both sides of every branch do.

    A loop without `usual_trips` counts once.
    """
    flow = control_flow(function)
    weights = dict.fromkeys(flow.nest.order, 1)
    for loop in loops:
        entered = weights[loop.cycle.header]
        for block in (*loop.cycle.own_blocks, *(child.header for child in loop.cycle.children)):
            weights[block] = entered
            if loop.bound and loop.usual_trips is not None:  # The last iteration gets only as far as the exit.
                is_before_exit = block is loop.bound.exiting or not flow.dominates(loop.bound.exiting, block)
                weights[block] = min(entered * (loop.bound.back_edges + is_before_exit), MOST_RUNS)
    return weights
