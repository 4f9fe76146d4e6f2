"""Liveness: a value is live at a point if some path from there reads it before writing it.

    in(B) = use(B) | (out(B) - def(B))        out(B) = for each successor S: in(S) | what S's phis read from B

A phi reads its operand on the incoming edge, so a block's `in` holds neither its phis nor their operands.
Arguments are live into the entry block, and so is a stack variable that may be read before it is written.
"""

from __future__ import annotations

from dataclasses import dataclass

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.dataflow import BitSet, Solution, solve
from costmodel.analysis.variables import StackVariables
from costmodel.ir.values import Block, Function, Local, Value


@dataclass(frozen=True)
class Liveness:
    """Sets are listed in the order of the text."""

    tracked: list[Local]
    """The values that are live at the edge of some block."""
    number: dict[Value, int]
    """Each one's index in `tracked`, which is its bit in `bits`."""
    bits: Solution
    _defs: list[dict[Local, None]]
    _uses: list[int]

    def defs(self, block: Block) -> list[Local]:
        return list(self._defs[block.index])

    def uses(self, block: Block) -> BitSet[Local]:
        """What the block reads before writing it."""
        return BitSet(self._uses[block.index], self.tracked)

    def live_in(self, block: Block) -> BitSet[Local]:
        return BitSet(self.bits.ins[block.index], self.tracked)

    def live_out(self, block: Block) -> BitSet[Local]:
        return BitSet(self.bits.outs[block.index], self.tracked)

    def is_live_in(self, value: Value, block: Block) -> bool:
        return value in self.number and bool(self.bits.ins[block.index] >> self.number[value] & 1)


def analyze_liveness(function: Function, variables: StackVariables | None = None, *, ssa: bool = True) -> Liveness:
    """Of the SSA values if `ssa`, and of the contents of `variables`, which a store writes and a load reads."""
    stack = variables or StackVariables()
    addresses, loads, stores = stack.addresses, stack.loads, stack.stores
    defs: list[dict[Local, None]] = []
    uses: list[set[Value]] = []
    on_edges: list[set[Value]] = [set() for _ in function.blocks]
    for block in function.blocks:
        written: dict[Local, None] = {}
        read: set[Value] = set()
        for instruction in block.instructions:
            if instruction.opcode == "phi":
                for value, source in instruction.incoming:
                    on_edges[source.index].add(value)
            else:
                for value in instruction.operands:
                    if value not in written and value not in addresses:
                        read.add(value)
            if instruction in stores:
                written[stores[instruction]] = None
            elif instruction in loads and loads[instruction] not in written:
                read.add(loads[instruction])
            if instruction.name and instruction not in addresses:
                written[instruction] = None
        defs.append(written)
        uses.append(read)
    crossing = set[Value]().union(*uses, *on_edges)
    everything: list[Local] = [*function.arguments, *function.instructions()] if ssa else [*stack.variables]
    tracked = [value for value in everything if value in crossing]
    number: dict[Value, int] = {value: index for index, value in enumerate(tracked)}
    gen, kill, seed = (
        [sum(1 << number[value] for value in values if value in number) for values in sets]
        for sets in (uses, defs, on_edges)
    )
    return Liveness(tracked, number, solve(control_flow(function).nest, gen, kill, seed, forward=False), defs, gen)
