"""Put constants where they cost least.

`place` has hoisted them out of loops. Here those that the chip has in L8 to L10 are read from there, and the ones
that loops need most move to L11 to L14, which frees a general register each. SFPCONFIG fills those from L0.
"""

from __future__ import annotations

from collections import Counter

from costmodel.ir.constants import signed
from costmodel.sfpu.compiler.algebra import ONE
from costmodel.sfpu.compiler.code import CONST, FIRST_VIRTUAL, SCALAR, Code, MachineOp, copy, is_variable, weights
from costmodel.sfpu.program import MINUS_ONE, PROGRAMMABLE_REGISTERS, ZERO
from costmodel.sfpu.program import ONE as ONE_REGISTER
from costmodel.sfpu.words import PRESETS, WORD

_FIXED = {0x3F56594B: 8, 0: ZERO, ONE: ONE_REGISTER}


def load_immediate(step: MachineOp) -> list[MachineOp]:
    """The SFPLOADIs of a CONST."""
    word, load = step.imm & WORD, step._replace(name="SFPLOADI")
    if step.imm >= SCALAR:
        return [load._replace(mode=0), load._replace(mode=10)]
    if word < 1 << 16:
        return [load._replace(imm=word, mode=2)]
    if signed(word, 32) == signed(word, 16):
        return [load._replace(imm=signed(word, 16), mode=4)]
    high = load._replace(imm=word >> 16, mode=0)
    return [high, load._replace(imm=word & 0xFFFF, mode=10)] if word & 0xFFFF else [high]


def _limits(steps: list[MachineOp]) -> set[int]:
    """The copies that serve only as the VC of an SFPSWAP. A constant register would do, as it takes no result."""
    uses = Counter(register for step in steps for register in step.reads)
    return {step.vc for step in steps if step.name == "SFPSWAP" and uses[step.vc] == 1 and step.vc >= FIRST_VIRTUAL}


def settle_constants(code: Code, *, is_guest: bool = False) -> Code:
    """A guest is code among SFPI's: it finds -1.0 in L11, and L12 to L14 are not its to take."""
    written = Counter(register for step in code.steps for register in step.writes)
    values = {step.vd: step for step in code.steps if step.name == CONST and written[step.vd] == 1}
    limits = _limits(code.steps)

    def afresh(step: MachineOp) -> MachineOp:
        """Loading a constant is as quick as copying it."""
        is_quick = step.is_copy and step.vc in values and len(load_immediate(values[step.vc])) == 1
        return MachineOp(CONST, step.vd, imm=values[step.vc].imm, comment=step.comment) if is_quick else step

    steps = [step if step.vd in limits else afresh(step) for step in code.steps]
    reads, in_loops = Counter[int](), Counter[int]()
    for step, times in weights(steps):
        for register in step.reads:
            if register in values:
                reads[values[register].imm] += 1
                # A general register would do as well for any use but a limit's.
                in_loops[values[register].imm] += times * (times > 1) * (2 if step.vd in limits else 1)
    homes = dict(_FIXED)
    if (minus_one := signed(PRESETS[MINUS_ONE], 32)) in reads:
        homes[minus_one] = MINUS_ONE
    # L11 is left at -1.0, which code from Tenstorrent's compiler counts on.
    wanted = [
        value
        for value, times in in_loops.most_common()
        if times and value not in homes and value < SCALAR and not is_guest
    ]
    configured = dict(zip(wanted, PROGRAMMABLE_REGISTERS[1:], strict=False))
    homes |= configured
    names = {register: homes[step.imm] for register, step in values.items() if step.imm in homes}
    steps = [step.renamed(names) for step in steps if not (step.name == CONST and step.vd in names)]
    direct = {step.vd: step.vc for step in steps if step.is_copy and step.vd in limits and not is_variable(step.vc)}
    steps = [afresh(step).renamed(direct) for step in steps if not (step.is_copy and step.vd in direct)]
    needed = {register for step in steps for register in (*step.reads, *step.holds)}
    steps = [step for step in steps if step.name != CONST or step.vd in needed or step.vd not in values or step.vd < 8]
    set_up = [MachineOp("SFPCONFIG", MINUS_ONE, mode=1, comment="-1.0")] if minus_one in homes and not is_guest else []
    if configured:
        saved = code.fresh("L0")
        set_up.append(copy(saved, 0))
        for value, register in configured.items():
            set_up += [MachineOp(CONST, 0, imm=value), MachineOp("SFPCONFIG", register, vc=0)]
        set_up.append(copy(0, saved))
        if any(step.is_copy and step.vc == 0 for step in steps):  # The first argument may stay where it was put.
            steps = [step._replace(vc=saved) if step.is_copy and step.vc == 0 else step for step in steps]
            del set_up[-1]
        else:
            set_up = [step for step in set_up if not step.is_copy]
    return code.with_steps(set_up + steps)
