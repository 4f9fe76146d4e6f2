"""Reaching definitions: a definition reaches a point if some path from it gets there without passing another.

    out(B) = gen(B) | (in(B) - kill(B))        in(B) = the union of out(P) over B's predecessors

An SSA value is its own only definition, so nothing kills it. A stack variable is defined by each store to it, and
by its `alloca`, which leaves it uninitialized. Arguments reach the entry block.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.dataflow import BitSet, solve
from costmodel.analysis.liveness import analyze_liveness
from costmodel.analysis.variables import StackVariables, find_variables
from costmodel.ir.values import Block, Function, Instruction, Local


class BlockDefinitions(NamedTuple):
    gen: BitSet[Local]
    kill: BitSet[Local]
    reach_in: BitSet[Local]
    reach_out: BitSet[Local]


@dataclass(frozen=True)
class Reaching:
    variables: StackVariables
    blocks: dict[Block, BlockDefinitions]
    """The reachable blocks. Those of stack variables come first, and each kind is in the order of the text."""
    loads: dict[Instruction, BitSet[Local]]
    """For each reachable load of a stack variable, the definitions that it may read."""


def analyze_reaching(function: Function, *, live_only: bool = False) -> Reaching:
    """With `live_only`, the sets hold only definitions of what is live there, and `kill` only what comes in."""
    stack, nest = find_variables(function), control_flow(function).nest
    blocks = [block for block in function.blocks if nest.is_reachable(block)]
    casts = stack.addresses.difference(stack.variables)
    liveness = analyze_liveness(function, stack) if live_only else None
    defines: dict[Local, Local] = {argument: argument for argument in function.arguments}
    for block in blocks:
        for instruction in block.instructions:
            matters = liveness is None or instruction in liveness.number or instruction in stack.addresses
            if instruction in stack.stores or (matters and instruction.name and instruction not in casts):
                defines[instruction] = stack.stores.get(instruction, instruction)
    definitions = sorted(defines, key=lambda definition: defines[definition] not in stack.variables)
    number = {definition: index for index, definition in enumerate(definitions)}
    of_variable: dict[Local, int] = dict.fromkeys(stack.variables, 0)
    for definition, variable in defines.items():
        if variable in of_variable:
            of_variable[variable] |= 1 << number[definition]

    gen, kill, seed = ([0] * len(function.blocks) for _ in range(3))
    seed[0] = 0 if live_only else sum(1 << number[argument] for argument in function.arguments)
    for block in blocks:
        last = {defines[each]: number[each] for each in block.instructions if each in defines}
        gen[block.index] = sum(1 << index for index in last.values())
        for variable, index in last.items():
            if variable in of_variable:
                kill[block.index] |= of_variable[variable] ^ (1 << index)
    # An SSA value reaches wherever it is live, so with `live_only` it need not be carried round every cycle.
    carried = sum(of_variable.values()) if live_only else -1
    ins, outs = solve(nest, [bits & carried for bits in gen], kill, seed, forward=True)

    loads: dict[Instruction, BitSet[Local]] = {}
    for block in blocks:
        latest: dict[Local, Local] = {}
        for instruction in block.instructions:
            if read := stack.loads.get(instruction):
                bits = 1 << number[latest[read]] if read in latest else ins[block.index] & of_variable[read]
                loads[instruction] = BitSet(bits, definitions)
            elif instruction in defines:
                latest[defines[instruction]] = instruction

    if liveness:
        live = wanted = values = 0  # Neighbouring sets differ little, so the last two follow the changes in `live`.
        for block in nest.order:
            for sets, now in ((ins, liveness.bits.ins[block.index]), (outs, liveness.bits.outs[block.index])):
                for value in BitSet(live ^ now, liveness.tracked):
                    if value in of_variable:
                        wanted ^= of_variable[value]
                    else:
                        values ^= 1 << number[value]
                sets[block.index], live = sets[block.index] & wanted | values, now
            gen[block.index] &= outs[block.index]
            kill[block.index] &= ins[block.index]
    found = {
        b: BlockDefinitions(*(BitSet(sets[b.index], definitions) for sets in (gen, kill, ins, outs))) for b in blocks
    }
    return Reaching(stack, found, loads)
