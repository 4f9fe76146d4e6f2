"""Trip counts that no formula gives, as of `for (s = 128; s; s >>= 1)`, found by running the loop on what is known.

Only the instructions that decide the exits run. A branch on an unknown value goes both ways, and an inner loop
comes out at all of its exits, so the count is never too low.
"""

from __future__ import annotations

from typing import NamedTuple

from costmodel.analysis.constants import Constants, inputs
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.interpreter import Interpreter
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


class Stepper(Interpreter):
    """For a natural loop whose inner loops are natural too, and have no exit that leaves it."""

    def __init__(self, cycle: Cycle, constants: Constants) -> None:
        super().__init__()
        self._cycle, self._constants = cycle, constants

    def number(self, value: Value) -> int | None:
        number = self.values.get(self._constants.resolve(value))
        return self._constants.of(value) if number is None else number

    def _slice(self) -> dict[Block, list[Instruction]]:
        """In each block, what the exits depend on. A phi depends on the branches before it."""
        cycle, found = self._cycle, set[Instruction]()
        work: list[Value] = [block.terminator for block in cycle.own_exiting]
        for value in map(self._constants.resolve, work):
            if isinstance(value, Instruction) and value not in found and cycle.nest.innermost(value.block) is cycle:
                found.add(value)
                work += value.operands if value.opcode in ("phi", "br", "switch") else inputs(value)
                if value.opcode == "phi" and value.block is not cycle.header:
                    work += (source.terminator for source in value.blocks)
        blocks = (*cycle.own_blocks, *(child.header for child in cycle.children))
        steps = {block: list[Instruction]() for block in sorted(blocks, key=lambda b: cycle.nest.position[b.index])}
        for instruction in sorted(found, key=lambda instruction: instruction.index):
            steps[instruction.block].append(instruction)
        return steps

    def run(self, *, exact_only: bool) -> Bound | None:
        cycle, steps, exiting = self._cycle, self._slice(), list[Block]()
        phis, inner = [each for each in steps[cycle.header] if each.opcode == "phi"], set(cycle.children)
        sliced = (each for own in steps.values() for each in own if each.type.bits == 1 or each.opcode == "switch")
        tests = [each if each.name else each.operands[0] for each in sliced]
        tests += (block.terminator.operands[0] for block in cycle.own_exiting)
        sources = {block for block in cycle.header.predecessors if block not in cycle}
        for back_edges in range(MOST_STEPS):
            before, self.values = self.values, self.merged(phis, sources)
            sources, leaving = self.trip(cycle, steps, inner)
            exiting += leaving
            if not sources and leaving:
                return Bound(back_edges, exiting[-1], len(exiting) == 1, exiting.count(exiting[-1]) == 1)
            is_blind = all(self.number(each) is None for each in tests)
            if not sources or (exact_only and exiting) or self.values == before or is_blind:
                break
        return None
