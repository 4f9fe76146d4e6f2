"""Register pressure on a GPU, where the scheduler trades registers for latency.

LLVM's scheduler first finds the order that needs the fewest registers, which settles the occupancy. It then issues
loads as early as it can without losing a wave. So the estimate is the pressure with all loads early, cut off at the
registers that this occupancy leaves to a wave.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping
from functools import partial

from costmodel.analysis.allocation import Folded, made_late, peak_loads
from costmodel.analysis.occupancy import registers_for, vector_class, waves_with
from costmodel.analysis.registers import register_file
from costmodel.analysis.sources import wave_lanes
from costmodel.ir.graphs import closure
from costmodel.ir.types import DOUBLE, I1, PointerType, Type
from costmodel.ir.values import Block, Constant, Function, Instruction, Value
from costmodel.tables.target import Target

_TEMPORARIES = 1
"""What instruction selection needs besides the values, such as a register for a constant that is stored."""

_SHARED_IN_FLIGHT = 32
"""Shared memory answers soon, so llc asks for only about this many words ahead."""


def wave_peaks(
    function: Function, target: Target, divergent: Collection[Value], around: Mapping[str, int] | None
) -> list[tuple[int, Instruction | None]]:
    """For each class of registers, the most in use and where."""
    registers, lanes = register_file(function, target), wave_lanes(function, target)
    folded, in_vectors = folded_values(function, around is not None), _in_vector_registers(function, target, divergent)
    written, late, early = (
        peak_loads(function, registers, folded, in_vectors, order)
        for order in (lambda block: block.instructions, made_late, partial(_loads_early, shared=_shared(target)))
    )
    peaks = [min(pair, key=lambda peak: peak[0]) for pair in zip(written, late, strict=True)]
    if (name := vector_class(target)) and peaks[home := registers.names.index(name)][0]:
        least, others = peaks[home][0] + _TEMPORARIES, (around or {}).get(name, 0)
        waves = waves_with(least + others, target, lanes)
        room = min(registers_for(waves, target, lanes), registers.classes[home].count) - others
        peaks[home] = max(least, min(early[home][0] + _TEMPORARIES, room)), early[home][1]
    return peaks


def _shared(target: Target) -> Type | None:
    space = target.spec.gpu.local_address_space if target.spec.gpu else None
    return None if space is None else PointerType(space)


def folded_values(function: Function, is_part: bool) -> Folded:
    """A cast is no instruction, and a load or a store adds a constant to its address itself."""
    found: dict[Value, list[Value]] = {}
    for argument in function.arguments if is_part else ():
        if len(argument.users) == 1 and argument.users[0].opcode == "load":
            found[argument] = []  # In the whole function, it is such a sum.
    for each in function.instructions():
        is_offset = each.opcode == "getelementptr" and all(isinstance(index, Constant) for index in each.operands[1:])
        is_absorbed = is_offset and all(user.opcode in ("load", "store") for user in each.users)
        if is_absorbed or each.opcode in ("bitcast", "addrspacecast", "freeze", "alloca"):
            found[each] = [kept for own in each.operands[:1] for kept in found.get(own, [own]) if kept.number is None]
    return found


def _in_vector_registers(function: Function, target: Target, divergent: Collection[Value]) -> Container[Value]:
    """The scalar unit cannot read shared memory or work on doubles, and what follows from those stays where it is."""
    shared = _shared(target)
    sources = [
        each
        for each in function.instructions()
        if (each.opcode == "load" and each.operands[0].type == shared)
        or (each.type == DOUBLE and each.opcode not in ("load", "phi", "select", "bitcast"))
    ]
    reached = closure(sources, lambda each: () if each in divergent or each.type == I1 else each.users)
    return {*divergent, *(each for each in reached if each.type != I1)}


def _loads_early(block: Block, shared: Type | None) -> list[Instruction]:
    """Sorted by how many loads in a row each waits for. Nothing moves across a store or a call."""
    places: dict[Value, tuple[int, float]] = {}
    region = in_flight = 0
    for each in block.instructions:
        if each.opcode == "load" and each.operands[0].type == shared:
            if in_flight >= _SHARED_IN_FLIGHT:
                region, in_flight = region + 1, 0
            in_flight += max(32, each.type.bits) // 32
        if each.opcode == "phi":
            places[each] = -1, 0
        elif not each.name or not each.is_simple or (each.opcode == "call" and not each.intrinsic):
            places[each], region = (region, float("inf")), region + 1
        else:
            waits = (
                places[own][1] + (own.op == "load") for own in each.operands if places.get(own, (-1,))[0] == region
            )
            places[each] = region, max(waits, default=0)
    return sorted(block.instructions, key=places.__getitem__)
