"""Loop-invariant instructions: those that give the same result in every iteration.

There is no alias analysis, so a load is invariant only in a loop that writes no memory besides stack variables.
Invariant does not mean safe to hoist: a division or a load may trap where the loop would not have run it.
"""

from __future__ import annotations

from bisect import bisect_left

from costmodel.analysis.aliasing import may_write
from costmodel.analysis.cycles import Cycle, CycleNest
from costmodel.analysis.ssa import SsaView
from costmodel.ir.metadata import attachments
from costmodel.ir.values import PURE_OPCODES, Instruction, Value

_PURE = PURE_OPCODES | {"shufflevector", "extractelement", "insertelement", "extractvalue", "insertvalue"}


def writes_memory(instruction: Instruction) -> bool:
    return may_write(instruction) and not instruction.intrinsic.startswith("lifetime.")


def _depth(cycle: Cycle | None) -> int:
    return cycle.depth if cycle else 0


class Invariants:
    def __init__(self, nest: CycleNest, view: SsaView) -> None:
        self._nest, self._view = nest, view
        self._varies_in: dict[Value, Cycle | None] = {}
        """For an instruction that may be invariant, the innermost cycle around it in which it changes."""
        self._writer: dict[Cycle | None, Cycle | None] = {None: None}
        """The innermost cycle, from each one outwards, that writes memory."""
        self._stored_at: dict[Instruction, list[int]] = {}
        writes = set()
        for position, block in enumerate(nest.order):
            if cycle := nest.innermost(block):
                for instruction in block.instructions:
                    if variable := view.stack.stores.get(instruction):
                        self._stored_at.setdefault(variable, []).append(position)
                    elif writes_memory(instruction):
                        writes.add(cycle)
        for cycle in reversed(nest.cycles):
            if cycle in writes and cycle.parent:
                writes.add(cycle.parent)
        for cycle in nest.cycles:
            self._writer[cycle] = cycle if cycle in writes else self._writer[cycle.parent]
        self._around: list[Cycle] = []
        """The cycles around the block in hand, outermost first."""
        for block in nest.order:
            if cycle := nest.innermost(block):
                self._around[cycle.depth - 1 :] = [cycle]
                for instruction in block.instructions:
                    self._classify(instruction, cycle)

    def is_invariant(self, value: Value, cycle: Cycle) -> bool:
        changing = self._home(value)
        return changing is None or changing.header not in cycle

    def of(self, cycle: Cycle) -> dict[Instruction, int]:
        """The invariant instructions of the cycle's own blocks, each with how many loops it is invariant in."""
        return {
            instruction: loops
            for block in cycle.own_blocks
            for instruction in block.instructions
            if (loops := cycle.depth - _depth(self._varies_in.get(instruction, cycle)))
        }

    def _home(self, value: Value) -> Cycle | None:
        """The innermost cycle around `value` in which it changes."""
        if not isinstance(value, Instruction):
            return None
        return self._varies_in.get(value, self._nest.innermost(value.block))

    def _changes_in(self, value: Value, cycle: Cycle) -> Cycle | None:
        """The innermost cycle, from `cycle` outwards, in which `value` changes."""
        home = self._home(value)
        if home is None or cycle.header in home:
            return home
        shared = bisect_left(self._around, True, key=lambda outer: home.header not in outer)
        return self._around[shared - 1] if shared else None

    def _classify(self, instruction: Instruction, cycle: Cycle) -> None:
        stack, opcode = self._view.stack, instruction.opcode
        inputs, least = instruction.operands, None
        if instruction in stack.loads:
            inputs = [self._view.resolve(instruction)]
        elif variable := stack.stores.get(instruction):
            if not self._is_only_definition(variable, cycle):
                return
            least = cycle.parent
        elif opcode == "load" and instruction.is_simple:
            least = None if "invariant.load" in attachments(instruction) else self._writer[cycle]
        elif opcode == "call" and instruction.name:
            attributes = instruction.block.function.module.call_attributes(instruction)
            has_effects = instruction.operands[-1].name.startswith("asm sideeffect ")
            if attributes.get("memory") != "none" or "convergent" in attributes or has_effects:
                return
        elif opcode not in _PURE:
            return
        self._varies_in[instruction] = max([least, *(self._changes_in(each, cycle) for each in inputs)], key=_depth)

    def _is_only_definition(self, variable: Instruction, cycle: Cycle) -> bool:
        """Whether the loop stores `variable` once, and no value of it from before that store is read."""
        positions = self._stored_at[variable]
        stores = bisect_left(positions, cycle.end) - bisect_left(positions, cycle.start)
        return stores == 1 and variable not in self._view.added_phis.get(cycle.header, ())
