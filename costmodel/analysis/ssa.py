"""SSA construction for stack variables: where each needs a phi, and which value each load reads.

A variable needs a phi where two paths from different definitions first meet, the entry counting as a definition.
Those blocks are the iterated dominance frontier of the stores (Cytron and others, 1991). The IR is left as it is.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.liveness import Liveness, analyze_liveness
from costmodel.analysis.variables import StackVariables, find_variables
from costmodel.ir.values import Block, Constant, Details, Function, Instruction, Value


@dataclass(frozen=True)
class PhiPlacement:
    variable: Instruction
    stored_in: list[Block]
    minimal: list[Block]
    """Where definitions meet."""
    pruned: list[Block]
    """Those of `minimal` into which the variable is live. A phi in any other would be dead."""


def _stores_by_variable(stack: StackVariables) -> dict[Instruction, set[int]]:
    blocks: dict[Instruction, set[int]] = {variable: set() for variable in stack.variables}
    for store, variable in stack.stores.items():
        blocks[variable].add(store.block.index)
    return blocks


def place_phis(function: Function, stack: StackVariables | None = None) -> list[PhiPlacement]:
    stack = stack or find_variables(function)
    frontiers, liveness = control_flow(function).frontiers, analyze_liveness(function, stack, ssa=False)
    placements = []
    for variable, nodes in _stores_by_variable(stack).items():
        stored_in, minimal = ([function.blocks[n] for n in sorted(each)] for each in (nodes, frontiers.iterated(nodes)))
        pruned = [block for block in minimal if liveness.is_live_in(variable, block)]
        placements.append(PhiPlacement(variable, stored_in, minimal, pruned))
    return placements


class SsaView:
    """A function as it would be with its stack variables in registers, so that `-O0` code needs no rules of its own."""

    def __init__(self, function: Function) -> None:
        self.stack = find_variables(function)
        self.added_phis: dict[Block, dict[Instruction, Instruction]] = {}
        """For each block, a phi for each variable that needs one there. It has the variable's name."""
        self._loaded: dict[Value, Value] = {}
        if self.stack.variables:
            self._add_phis(function)
            self._rename(function)

    def resolve(self, value: Value) -> Value:
        """What a load of a stack variable reads; any other value is itself."""
        return self._loaded.get(value, value)

    def _add_phis(self, function: Function) -> None:
        frontiers, liveness = control_flow(function).frontiers, analyze_liveness(function, self.stack, ssa=False)
        for variable, nodes in _stores_by_variable(self.stack).items():
            details = Details("phi", self.stack.variables[variable])
            for node in frontiers.iterated(nodes, partial(_is_live, liveness, variable)):
                block = function.blocks[node]
                phi = Instruction(variable.name, details, variable.text, block, 0, variable.line)
                self.added_phis.setdefault(block, {})[variable] = phi

    def _rename(self, function: Function) -> None:
        """Walk down the dominator tree with each variable's current value, undoing a block's stores on the way up."""
        stack, children = self.stack, control_flow(function).dominators.children
        current: dict[Instruction, Value] = {v: Constant(ty, "undef") for v, ty in stack.variables.items()}
        sources: dict[Block, list[Block]] = {block: [] for block in self.added_phis}
        work: list[int | dict[Instruction, Value]] = [0]
        while work:
            item = work.pop()
            if isinstance(item, dict):
                current |= item
                continue
            block = function.blocks[item]
            written: dict[Instruction, Value] = dict(self.added_phis.get(block, {}))
            for instruction in block.instructions:
                if variable := stack.loads.get(instruction):
                    self._loaded[instruction] = written.get(variable) or current[variable]
                elif variable := stack.stores.get(instruction):
                    written[variable] = self.resolve(instruction.operands[0])
            work += ({variable: current[variable] for variable in written}, *children[item])
            current |= written
            for successor in filter(sources.__contains__, block.successors):
                sources[successor].append(block)
                for variable, phi in self.added_phis[successor].items():
                    phi.operands.append(current[variable])
        for block, incoming in sources.items():
            for phi in self.added_phis[block].values():
                phi.blocks = tuple(incoming)


def _is_live(liveness: Liveness, variable: Instruction, node: int) -> bool:
    return liveness.is_live_in(variable, variable.block.function.blocks[node])
