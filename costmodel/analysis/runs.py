"""How often each block runs in one call, when the values that control its loops are known.

Only the integers that decide branches are computed. Once two trips of a loop have changed them alike, the rest of
its trips are skipped, up to the last few. A branch on anything unknown takes the successor that comes first in the
nest's order: it stays in its loop, and passes the run-time checks before a vector loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.constants import fold, inputs, signed
from costmodel.ir.types import IntType
from costmodel.ir.values import Block, Constant, Function, Instruction, Value

_MOST_BLOCKS = 4000
_VECTOR_LENGTH = "experimental.get.vector.length"
_OWN_RULES = (_VECTOR_LENGTH, "usub.sat")


class Run(NamedTuple):
    counts: Counter[Block]
    numbers: dict[Value, int | None]
    """The last of each value that was computed, unsigned."""


class _Visit(NamedTuple):
    """The state at a loop's header."""

    phis: list[int | None]
    gaps: list[int]
    """For each test that kept the last trip in the loop, the difference between its operands."""
    counts: Counter[Block]


class Runner:
    def __init__(self, function: Function, watched: Iterable[Value] = (), *, vscale: int = 1) -> None:
        """The `watched` values are computed too."""
        self._function, self._vscale, self._nest = function, vscale, control_flow(function).nest
        pending = [*watched, *(each for block in function.blocks for each in _tested(block))]
        deciding: set[Value] = set()
        self._constants: dict[Value, int | None] = {}
        while pending:
            value = pending.pop()
            if isinstance(value, Constant) and isinstance(value.type, IntType) and isinstance(value.value, int):
                self._constants[value] = value.value % (1 << value.type.bits)
            elif isinstance(value, Instruction) and value not in deciding and isinstance(value.type, IntType):
                deciding.add(value)
                pending += _inputs(value)
        self._phis: dict[Block, list[Instruction]] = {}
        self._steps: dict[Block, list[tuple[Instruction, list[Value]]]] = {}
        for block in function.blocks:
            own = [each for each in block.instructions if each in deciding]
            self._phis[block] = [each for each in own if each.opcode == "phi"]
            self._steps[block] = [(each, _inputs(each)) for each in own if each.opcode != "phi"]

    def run(self, given: Mapping[Value, int]) -> Run | None:
        """None if it does not end, as when a loop's bound is not known."""
        numbers: dict[Value, int | None] = {**self._constants, **given}
        counts: Counter[Block] = Counter()
        visits: dict[Block, list[_Visit]] = {}
        gaps: dict[Block, list[int]] = {}
        block = previous = self._function.blocks[0]
        for _ in range(_MOST_BLOCKS):
            if phis := self._phis[block]:
                arrived = [numbers.get(phi.operands[phi.blocks.index(previous)]) for phi in phis]
                numbers.update(zip(phis, arrived, strict=True))
            cycle = self._nest.innermost(block)
            if cycle and cycle.header is block:
                history = visits[block] = visits.get(block, [])[-2:] if previous in cycle else []
                history.append(_Visit([numbers[phi] for phi in phis], gaps.get(block, []), counts.copy()))
                gaps[block] = []
                if len(history) == 3 and _skip(phis, history, numbers, counts):
                    history.clear()
            counts[block] += 1
            for instruction, operands in self._steps[block]:
                if instruction not in given:
                    numbers[instruction] = self._compute(instruction, [numbers.get(each) for each in operands])
            if not block.successors:
                return Run(counts, numbers)
            if cycle and any(target not in cycle for target in block.successors):
                gaps.setdefault(cycle.header, []).extend(_gaps(block.terminator.operands[0], numbers))
            previous, block = block, self._successor(block.terminator, numbers)
        return None

    def _compute(self, instruction: Instruction, operands: list[int | None]) -> int | None:
        name = instruction.intrinsic
        if name == "vscale":
            return self._vscale
        if name not in _OWN_RULES and instruction.opcode != "extractelement":
            return fold(instruction, operands) if operands else None
        first, second, *is_scalable = operands or (None, None)
        if first is None or second is None:
            return None
        if name == _VECTOR_LENGTH:
            return min(first, second * self._vscale if is_scalable[0] else second)
        return max(0, first - second) if name else int(first < second)

    def _successor(self, end: Instruction, numbers: Mapping[Value, int | None]) -> Block:
        chosen = numbers.get(end.operands[0]) if end.opcode in ("br", "switch") and end.operands else None
        if chosen is None:
            return min(end.blocks, key=lambda block: self._nest.position[block.index])
        if end.opcode == "br":
            return end.blocks[not chosen]
        cases = zip(end.operands[1:], end.blocks[1:], strict=True)
        return next((target for case, target in cases if numbers.get(case) == chosen), end.blocks[0])


def _tested(block: Block) -> list[Value]:
    return block.terminator.operands if block.terminator.opcode in ("br", "switch") else []


def _inputs(instruction: Instruction) -> list[Value]:
    if instruction.opcode == "phi" or instruction.intrinsic in _OWN_RULES:
        return instruction.arguments
    if instruction.opcode == "extractelement":  # A predicated loop goes on while its next mask's first lane is set.
        mask = instruction.operands[0]
        return mask.arguments if isinstance(mask, Instruction) and mask.intrinsic == "get.active.lane.mask" else []
    return list(inputs(instruction))


def _gaps(test: Value, numbers: Mapping[Value, int | None]) -> list[int]:
    if not isinstance(test, Instruction) or not (operands := _inputs(test)) or test.opcode == "phi":
        return []
    if test.opcode not in ("icmp", "extractelement"):
        return [gap for each in operands if each.type.bits == 1 for gap in _gaps(each, numbers)]
    left, right = numbers.get(operands[0]), numbers.get(operands[1])
    return [] if left is None or right is None else [signed(left - right, operands[0].type.bits)]


def _skip(
    phis: list[Instruction], history: list[_Visit], numbers: dict[Value, int | None], counts: Counter[Block]
) -> bool:
    """Go on to two trips before the first gap closes."""
    first, second, third = history
    if len(second.gaps) != len(third.gaps):
        return False
    closing = [
        -now // (now - then) for then, now in zip(second.gaps, third.gaps, strict=True) if (now - then) * now < 0
    ]
    if (trips := min(closing, default=0) - 2) <= 0:
        return False
    for phi, one, two, three in zip(phis, first.phis, second.phis, third.phis, strict=True):
        numbers[phi], size = None, 1 << phi.type.bits
        if one is not None and two is not None and three is not None and (three - 2 * two + one) % size == 0:
            numbers[phi] = (three + trips * (three - two)) % size
    for block, count in third.counts.items():
        counts[block] += trips * (count - second.counts[block])
    return True
