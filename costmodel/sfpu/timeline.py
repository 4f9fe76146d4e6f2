"""A program's first cycles, each with what every sub-unit does in it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from costmodel.sfpu.chip import Chip
from costmodel.sfpu.formula import evaluate
from costmodel.sfpu.macros import Sequencer, Work
from costmodel.sfpu.program import Instruction, Node, Program, executions
from costmodel.sfpu.unit import State, drain, step


@dataclass(frozen=True)
class Slot:
    """`issued` is None in a stall, and after the last instruction."""

    cycle: int
    issued: Instruction | None
    work: tuple[Work, ...]
    has_hazard: bool


def in_order(body: tuple[Node, ...], indices: dict[str, int]) -> Iterator[Instruction]:
    """Each instruction as often as it runs, with its immediate worked out."""
    for node in body:
        if isinstance(node, Instruction):
            yield node if isinstance(node.imm, int) else replace(node, imm=evaluate(node.imm, indices))
        elif next(executions((node,)), None):
            for trip in range(node.passes):
                yield from in_order(node.body, {**indices, node.index: trip} if node.index else indices)


def timeline(program: Program, chip: Chip, most: int) -> list[Slot]:
    def cycles() -> Iterator[tuple[Instruction | None, tuple[Work, ...], bool]]:
        state = State(Sequencer(chip.architecture))
        for instruction in in_order(program.body, {}):
            state, _, _, hazards, (*stalls, last) = step(chip, state, instruction)
            yield from ((None, cycle.work, False) for cycle in stalls)
            yield instruction, last.work, bool(hazards)
        yield from ((None, cycle.work, False) for cycle in drain(chip, state)[0])

    return [Slot(number, *cycle) for number, cycle in enumerate(islice(cycles(), most))]
