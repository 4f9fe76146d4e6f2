"""Trip counts that no formula gives, as of `for (s = 128; s; s >>= 1)`, found by running the loop on what is known.

Only the instructions that decide the exits run. A branch on an unknown value goes both ways, and an inner loop
comes out at all of its exits, so the count is never too low.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from costmodel.analysis.constants import Constants, fold, inputs
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.ssa import SsaView
from costmodel.ir.values import Block, Instruction, Value

MOST_STEPS = 130
"""Enough to shift every bit out of the widest common integer."""


class Bound(NamedTuple):
    """The loop is left from `exiting` after a constant number of back edges."""

    back_edges: int
    exiting: Block
    exact: bool
    """False if it may be left sooner."""
    decided: bool = True
    """False if even `exiting` may leave sooner."""


class Stepper:
    """For a natural loop whose inner loops are natural too, and have no exit that leaves it."""

    def __init__(self, cycle: Cycle, view: SsaView, constants: Constants) -> None:
        self._cycle, self._view, self._constants = cycle, view, constants
        self._inner = {child.header: child for child in cycle.children}
        self._blocks = sorted((*cycle.own_blocks, *self._inner), key=lambda block: cycle.nest.position[block.index])
        self._known: dict[Value, int | None] = {}
        self._deciding = self._slice()

    def _slice(self) -> dict[Block, list[Instruction]]:
        """In each block, what the exits depend on. A phi depends on the branches before it, and comes first."""
        cycle, found = self._cycle, set[Instruction]()
        work: list[Value] = [block.terminator for block in cycle.own_exiting]
        for value in map(self._view.resolve, work):
            if isinstance(value, Instruction) and value not in found and cycle.nest.innermost(value.block) is cycle:
                found.add(value)
                work += value.operands if value.opcode in ("phi", "br", "switch") else inputs(value)
                if value.opcode == "phi" and value.block is not cycle.header:
                    work += (source.terminator for source in value.blocks)
        deciding: dict[Block, list[Instruction]] = {}
        for instruction in sorted(found, key=lambda instruction: instruction.index - (instruction.opcode == "phi")):
            deciding.setdefault(instruction.block, []).append(instruction)
        return deciding

    def run(self, *, exact_only: bool) -> Bound | None:
        cycle, exiting = self._cycle, list[Block]()
        sources = {block for block in cycle.header.predecessors if block not in cycle}
        for back_edges in range(MOST_STEPS):
            before, earlier = self._known, len(exiting)
            sources = self._iteration(sources, exiting)
            if not sources:
                if len(exiting) == earlier:
                    break
                return Bound(back_edges, exiting[-1], len(exiting) == 1, exiting.count(exiting[-1]) == 1)
            if (exact_only and exiting) or self._known == before or not any(map(self._is_decision, self._known)):
                break
        return None

    def _is_decision(self, value: Value) -> bool:
        return self._known[value] is not None and (value.type.bits == 1 or not value.name)

    def _iteration(self, sources: set[Block], exiting: list[Block]) -> set[Block]:
        """Enters the header from `sources`, adds to `exiting`, and returns the latches that may go round again."""
        cycle = self._cycle
        at_header = self._deciding.get(cycle.header, ())
        self._known = {phi: self._merged(phi, sources) for phi in at_header if phi.opcode == "phi"}
        arrivals: dict[Block, set[Block]] = {}
        for block in self._blocks:
            if block is not cycle.header and block not in arrivals:
                continue
            if inner := self._inner.get(block):
                edges = [(s, target) for target in inner.exits for s in target.predecessors if s in inner]
            else:
                edges = [(block, target) for target in self._run_block(block, arrivals.get(block, sources))]
            for source, target in edges:
                arrivals.setdefault(target, set()).add(source)
            if any(target not in cycle for _, target in edges):
                exiting.append(block)
        return arrivals.get(cycle.header, set())

    def _run_block(self, block: Block, sources: set[Block]) -> Iterable[Block]:
        """Returns the successors that may follow."""
        known, end = self._known, block.terminator
        for instruction in self._deciding.get(block, ()):
            if instruction.opcode == "phi":
                if block is not self._cycle.header:
                    known[instruction] = self._merged(instruction, sources)
            elif instruction.opcode in ("br", "switch") and instruction.operands:
                known[instruction] = self._number(instruction.operands[0])
            elif operands := inputs(instruction):
                known[instruction] = fold(instruction, [*map(self._number, operands)])
        if (chosen := known.get(end)) is None:
            return block.successors
        if end.opcode == "br":
            return [end.blocks[not chosen]]
        cases = zip(end.operands[1:], end.blocks[1:], strict=True)
        return [next((target for case, target in cases if self._number(case) == chosen), end.blocks[0])]

    def _merged(self, phi: Instruction, sources: set[Block]) -> int | None:
        numbers = {self._number(value) for value, at in zip(phi.operands, phi.blocks, strict=True) if at in sources}
        return numbers.pop() if len(numbers) == 1 else None

    def _number(self, value: Value) -> int | None:
        number = self._known.get(self._view.resolve(value))
        return self._constants.of(value) if number is None else number
