"""What a kernel owes to the code around it, by tt-metal's conventions.

It may count on nothing in L0 to L7 and L12 to L14 but what its init function put there. It must leave -1.0 in L11,
predication on, every lane enabled and the flag stack empty, and keep to its half of the replay buffer.
"""

from collections.abc import Iterator
from dataclasses import replace

from costmodel.sfpu import isa
from costmodel.sfpu.flag_stack import Flags
from costmodel.sfpu.isa.floating import INDIRECT_VA
from costmodel.sfpu.macros import MAD, Sequencer, Setup, configures, unit_of
from costmodel.sfpu.pipeline import sweep
from costmodel.sfpu.program import (
    GENERAL_REGISTERS,
    MINUS_ONE,
    OWN_REPLAY_ENTRIES,
    PROGRAMMABLE_REGISTERS,
    Instruction,
    Note,
    Path,
    Program,
    executions,
)
from costmodel.sfpu.words import PRESETS

_PREDICATION = "this turns predication off, and later kernels' tests need it on; end with TTI_SFPENCC(3, 0, 0, 10)"
_LANES = "the lanes that this disables are still off at the end, so the next kernel skips them; end with an SFPENCC"


def left_behind(program: Program, architecture: str) -> Iterator[Note]:
    def step(_: Path, each: Instruction, state: tuple[Sequencer | None, Flags]) -> tuple[Sequencer | None, Flags]:
        sequencer, flags = state
        if not sequencer:
            return None, flags.after(each, each.line)
        sequencer, cycle = sequencer.tick(each)
        for work in cycle.work:
            flags = flags.after(work.instruction, work.line)
        return sequencer, flags

    sequencer, flags = sweep(
        program.body, (Sequencer(architecture) if configures(program.body) else None, Flags()), step
    )
    for _, work in sorted(sequencer.pending if sequencer else (), key=lambda pair: pair[0]):
        flags = flags.after(work.instruction, work.line)
    if flags.off or flags.narrowed:
        yield Note(flags.off or flags.narrowed, _PREDICATION if flags.off else _LANES)
    if flags.stack:
        yield Note(flags.stack[0][0], "the flag stack is left pushed, and later calls overflow it; add an SFPPOPC")
    if line := _clobbers_minus_one(program, architecture):
        remedy = "restore it with TTI_SFPCONFIG(0, 11, 1)"
        yield Note(line, f"L11 is overwritten, and later kernels and SFPI's code take it for -1.0; {remedy}")
    for line, last in dict(program.recordings).items():
        if last >= OWN_REPLAY_ENTRIES:
            whose = f"those from {OWN_REPLAY_ENTRIES} on are the matrix unit's, which must then record its own again"
            yield Note(line, f"this records up to entry {last} of the replay buffer, and {whose}")


def _clobbers_minus_one(program: Program, architecture: str) -> int:
    line, setup = 0, Setup()
    for each, _ in executions(program.body):
        if each.name == "SFPCONFIG" and each.vd == MINUS_ONE:
            is_minus_one = each.mode & 1 or setup.l0 == divmod(PRESETS[MINUS_ONE], 1 << 16)
            line = (line if each.mode & 8 else 0) if is_minus_one else each.line
        setup = setup.after(each, architecture)
    return line


def unset_reads(program: Program) -> dict[int, Note]:
    """By register, the first read of each that nothing has written. A compiler sees to L0 to L7 in SFPI C++."""
    unset, found = {*PROGRAMMABLE_REGISTERS[1:], *(() if program.estimated else GENERAL_REGISTERS)}, dict[int, Note]()
    for each, _ in executions(program.body):
        if each.name == "SFPTRANSP":  # It mixes four registers, whatever they hold.
            unset -= {r for r in GENERAL_REGISTERS if not unset.issuperset(range(r & 4, (r & 4) + 4))}
            continue
        if unit_of(each) == MAD and each.mode & INDIRECT_VA and "LUT" not in each.name:
            each = replace(each, va=7, mode=each.mode ^ INDIRECT_VA)
        for register in () if each.name.startswith("SFPLOAD") else unset & isa.reads(each):
            advice = "if its init function does, name that first: --function INIT --function KERNEL"
            found.setdefault(register, Note(each.line, f"L{register} is read, but nothing has written it; {advice}"))
        unset -= isa.writes(each)
    return found
