"""SFPLOADMACRO: the set-up that SFPCONFIG and templates give it, and the instructions that it schedules.

The unit has five sub-units. The driving core reaches one of them a cycle; SFPLOADMACRO also gives each of the other
four an instruction for a later cycle. A `Sequencer` is that state as a value, so the count can carry it through
repeats, and the count, the schedule and the simulator all follow one model: that of SFPLOADMACRO.md.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, TypeVar

from costmodel.sfpu import isa
from costmodel.sfpu.isa.encoding import decode_instruction
from costmodel.sfpu.isa.floating import INDIRECT_VD
from costmodel.sfpu.isa.moves import LANE_CONFIGURATION, NO_BACKDOOR
from costmodel.sfpu.program import BONUS, FIRST_TEMPLATE, Instruction, Item, executions

UNITS = LOAD, SIMPLE, MAD, ROUND, STORE = "Load", "Simple", "MAD", "Round", "Store"
TEMPLATES, FIRST_SEQUENCE, MISC = 4, 4, 8
"""SFPCONFIG's destinations: four templates, four sequences, and the word of other settings."""

_UNIT_OF = {
    **dict.fromkeys(("SFPLOAD", "SFPLOADI", "SFPLOADMACRO", "SFPNOP"), LOAD),
    **dict.fromkeys("SFPADD SFPADDI SFPLUT SFPLUTFP32 SFPMAD SFPMUL SFPMULI SFPMUL24".split(), MAD),
    **dict.fromkeys(("SFPSHFT2", "SFPSTOCHRND"), ROUND),
    "SFPSTORE": STORE,
}
_T = TypeVar("_T")
_NOP = Instruction("SFPNOP")
LONGEST_DELAY = 7
# Bits of a sub-unit's byte in a sequence, above its choice of instruction and its delay.
TO_BONUS, INTO_VB = 0x40, 0x80


def unit_of(instruction: Instruction) -> str | None:
    """None for what the vector unit does not run."""
    if instruction.role == "template" or not isa.OPERATIONS[instruction.name].vector:
        return None
    return _UNIT_OF.get(instruction.name, SIMPLE)


def configures(body: tuple[Item, ...]) -> bool:
    """Whether a `Sequencer` has anything to follow here."""
    return any(
        each.vd <= MISC or each.vd == LANE_CONFIGURATION
        if each.name == "SFPCONFIG"
        else each.name == "SFPLOADMACRO" or each.vd >= FIRST_TEMPLATE
        for each, _ in executions(body)
    )


class Work(NamedTuple):
    """An instruction on a sub-unit. Where it would read its VD, it reads `source`."""

    unit: str
    instruction: Instruction
    source: int
    line: int
    is_scheduled: bool = False
    vector: int = 0
    """Of Dst, for a scheduled store in the simulator."""
    age: int = 0
    """Slots since the instruction that it comes from was issued."""
    l7: int | None = None
    """What L7 holds as it runs, if that is known."""

    @property
    def reads(self) -> frozenset[int]:
        if self.instruction.name == "SFPSHFT2" and self.instruction.mode == 6:
            return frozenset([self.source if self.is_scheduled else self.instruction.unsigned(4)])
        return isa.reads(replace(self.instruction, vd=self.source))

    @property
    def writes(self) -> frozenset[int]:
        if self.instruction.vd == BONUS and self.unit == MAD:
            return frozenset([BONUS])
        if self.unit == MAD and self.instruction.mode & INDIRECT_VD and self.l7 is not None:
            return frozenset([self.l7 & 15])
        return isa.writes(self.instruction)


class Setup(NamedTuple):
    """None is what the listing has not set, or not from constants."""

    templates: tuple[Instruction | None, ...] = (None,) * 4
    sequences: tuple[int | None, ...] = (None,) * 4
    misc: int = 0
    lanes: int = 0
    l0: tuple[int | None, int | None] = None, None
    """Its high and low halves. SFPCONFIG takes a whole word from there."""
    l7: int | None = None

    def is_template(self, instruction: Instruction) -> bool:
        return instruction.vd >= FIRST_TEMPLATE and instruction.name != "SFPCONFIG" and not self.lanes & NO_BACKDOOR

    def after(self, instruction: Instruction, architecture: str) -> Setup:
        if self.is_template(instruction):
            stored = replace(instruction, role="")
            return self._replace(templates=_with(self.templates, instruction.vd - FIRST_TEMPLATE, stored))
        if instruction.name == "SFPCONFIG":
            return self._configured(instruction, architecture)
        if instruction.name == "SFPLOADI" and instruction.vd == 7:
            is_small = instruction.mode in (2, 4, 10) and isinstance(instruction.imm, int)
            return self._replace(l7=instruction.unsigned(4) if is_small else None)
        if self.l7 is not None and 7 in Work(unit_of(instruction) or "", instruction, 0, 0, l7=self.l7).writes:
            return self._replace(l7=None).after(instruction, architecture)
        if instruction.name == "SFPLOADI" and instruction.vd == 0 and isinstance(instruction.imm, int):
            half, (high, low) = instruction.unsigned(16), self.l0
            halves = {0: (half, 0), 2: (0, half), 4: (0xFFFF * (half >> 15), half), 8: (half, low), 10: (high, half)}
            return self._replace(l0=halves.get(instruction.mode, (None, None)))
        return self._replace(l0=(None, None)) if self.l0 != (None, None) and 0 in isa.writes(instruction) else self

    def _configured(self, instruction: Instruction, architecture: str) -> Setup:
        place, (high, low) = instruction.vd, self.l0
        word = None if high is None or low is None else high << 16 | low
        if instruction.mode & 1 and place >= FIRST_SEQUENCE:
            word = instruction.unsigned(16) if isinstance(instruction.imm, int) else None
        if place < FIRST_SEQUENCE:
            return self._replace(templates=_with(self.templates, place, _decoded(word, architecture)))
        if place < MISC:
            return self._replace(sequences=_with(self.sequences, place - FIRST_SEQUENCE, word))
        if word is None or place not in (MISC, LANE_CONFIGURATION):
            return self
        old = self.misc if place == MISC else self.lanes
        new = (word, old | word, old & word, old ^ word)[instruction.mode >> 1 & 3]
        return self._replace(misc=new & 0xFFF) if place == MISC else self._replace(lanes=new & 0x3FFFF)


def _with(values: tuple[_T, ...], position: int, value: _T) -> tuple[_T, ...]:
    return (*values[:position], value, *values[position + 1 :])


def _decoded(word: int | None, architecture: str) -> Instruction | None:
    instruction = None if word is None else decode_instruction(word, architecture)
    return None if not instruction or isa.problem_with(instruction, architecture) else instruction


def _overridden(template: Instruction, unit: str, bits: int, load: Instruction, misc: int) -> tuple[Instruction, int]:
    """The template with the load's register put in, and what it reads in place of its VD."""
    vd = BONUS if bits & TO_BONUS else load.vd
    if unit == STORE:
        vd = template.vd if bits & INTO_VB and vd != BONUS else vd
        mode = load.mode if misc >> 4 + load.macro & 1 else misc & 15
        return Instruction("SFPSTORE", vd, imm=load.imm, mode=mode), vd
    if template.name in ("SFPADDI", "SFPMULI"):  # They read their VD through VC.
        return replace(template, vd=vd), template.vd if bits & INTO_VB else load.vd
    if bits & INTO_VB:
        return replace(template, vd=vd, vb=load.vd), load.vd
    names_its_source = template.name == "SFPSHFT2" and template.mode == 6
    return replace(template, vd=vd, vc=load.vd), template.unsigned(4) if names_its_source else template.vd


class Cycle(NamedTuple):
    """What the sub-units run in one cycle, scheduled work first, and what went wrong in scheduling more."""

    work: tuple[Work, ...] = ()
    faults: tuple[str, ...] = ()
    unknown: str = ""
    """The part of the set-up that an SFPLOADMACRO needed and did not find."""


class Sequencer(NamedTuple):
    architecture: str
    setup: Setup = Setup()
    pending: tuple[tuple[int, Work], ...] = ()
    """Each with its delay. At 0 it runs in the next cycle."""
    unsure: int = 0
    """For how many more cycles an SFPLOADMACRO whose set-up is unknown may have work pending."""

    @property
    def is_busy(self) -> bool:
        return bool(self.pending or self.unsure)

    @property
    def counts_instructions(self) -> bool:
        """Whether delays wait for vector instructions to issue, and not for cycles to pass."""
        return any(self.setup.misc >> 7 + UNITS.index(work.unit) & 1 for _, work in self.pending)

    def tick(self, issued: Instruction | None = None, vector: int = 0) -> tuple[Sequencer, Cycle]:
        """One cycle. If `issued` is an SFPLOADMACRO, `vector` is where its store will go."""
        is_vector = issued is not None and isa.OPERATIONS[issued.name].vector
        work = tuple(each._replace(l7=self.setup.l7) for delay, each in self.pending if not delay)
        waiting = self._replace(pending=tuple(pair for pair in self.pending if pair[0]))
        step = is_vector or not waiting.counts_instructions
        pending = tuple((delay - step, each) for delay, each in waiting.pending)
        later = self._replace(pending=pending, unsure=max(self.unsure - is_vector, 0))
        if issued is None or not is_vector:
            return later, Cycle(work)
        if not self.setup.is_template(issued) and (unit := unit_of(issued)):
            work += (Work(unit, issued, issued.vd, issued.line, l7=self.setup.l7),)
        later = later._replace(setup=self.setup.after(issued, self.architecture))
        return later._schedule(issued, vector, work) if issued.name == "SFPLOADMACRO" else (later, Cycle(work))

    def _schedule(self, load: Instruction, vector: int, work: tuple[Work, ...]) -> tuple[Sequencer, Cycle]:
        if (sequence := self.setup.sequences[load.macro]) is None:
            return self._replace(unsure=LONGEST_DELAY + 1), Cycle(work, unknown=f"sequence {load.macro}")
        pending, faults, unknown = list(self.pending), [], ""
        for position, unit in enumerate(UNITS[1:]):
            bits = sequence >> 8 * position & 0xFF
            choice, delay = bits & 7, bits >> 3 & 7
            for pair in [pair for pair in pending if (pair[0], pair[1].unit) == (delay, unit) and bits & 0x3F]:
                pending.remove(pair)
                if (lost := pair[1].instruction) != _NOP:
                    faults.append(f"displaces the {lost.name} that line {pair[1].line} scheduled for the same cycle")
            if not choice:
                continue
            template = (_NOP, _NOP, Instruction("SFPSTORE"), *self.setup.templates)[choice - 1]
            if template is None:
                unknown = f"template {choice - 4}"
            elif choice == 1 or (unit == STORE and unit_of(template) != STORE):
                faults.append(f"is undefined: sequence {load.macro} gives the {unit} sub-unit nothing that it can run")
            else:
                runs = unit_of(template) == unit
                instruction, source = _overridden(template, unit, bits, load, self.setup.misc) if runs else (_NOP, 0)
                scheduled = Work(unit, instruction, source, load.line, True, vector * (unit == STORE), age=delay + 1)
                pending.append((delay, scheduled))
        later = self._replace(pending=tuple(pending), unsure=LONGEST_DELAY + 1 if unknown else self.unsure)
        return later, Cycle(work, tuple(faults), unknown)
