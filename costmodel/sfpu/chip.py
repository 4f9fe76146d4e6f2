"""A target's SFPU timing, as questions about one instruction or a pair of them."""

import re
from collections.abc import Mapping
from typing import TypeVar

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.sfpu import isa
from costmodel.sfpu.program import Instruction
from costmodel.tables.nodes import Location
from costmodel.tables.sfpu import InstructionTiming
from costmodel.tables.target import Target

T = TypeVar("T")

# An instruction's name, and one of its modes or None for all of them.
_Key = tuple[str, int | None]

_ONE_CYCLE = InstructionTiming()
_NO_OPERATIONS = ("SFPNOP", "NOP")


class Chip:
    """The SFPU of a target: `Chip(load_target("wormhole"))`."""

    def __init__(self, target: Target) -> None:
        section = target.spec.sfpu
        if section is None:
            raise InputError(f"the target {target.name} has no SFPU; use -t wormhole or -t blackhole")
        self.target = target
        self.name = target.name
        self.architecture: str = section.architecture
        self.clock_hz = section.clock_ghz * 1e9
        self._timing = {_key(text, timing.location): timing for text, timing in section.timing.items()}
        self._barred = {_key(text, section.location): True for text in section.barred}
        self._seen = {_key(text, section.location): fields for text, fields in section.interlock_sees.items()}

    def timing(self, instruction: Instruction) -> InstructionTiming:
        return _look_up(self._timing, instruction) or _ONE_CYCLE

    def cycles(self, instruction: Instruction) -> int:
        """How long the instruction keeps others from issuing: 2 for SFPSWAP, 1 for SFPMAD."""
        timing = self.timing(instruction)
        return timing.latency if timing.stalls == "all" else 1

    def waits(self, earlier: Instruction, later: Instruction) -> bool:
        """Whether the chip itself holds `later` back until `earlier` has delivered."""
        stalls = self.timing(earlier).stalls
        if stalls == "all":
            return later.name not in _NO_OPERATIONS and isa.OPERATIONS[later.name].vector
        if stalls == "none":
            return False
        fields = _look_up(self._seen, later)
        seen = isa.reads(later) if fields is None else {isa.register_at(later, field) for field in fields}
        return not isa.writes(earlier).isdisjoint(seen)

    def hazard(self, earlier: Instruction, later: Instruction) -> str | None:
        """What `later` does wrong if it issues before `earlier` has delivered. None if it waits, or may."""
        timing = self.timing(earlier)
        if timing.latency == 1 or self.waits(earlier, later):
            return None
        if stale := isa.writes(earlier) & isa.reads(later):
            unseen = " (the interlock misses this read)" if timing.stalls == "readers" else ""
            return f"reads {_registers(stale)}{unseen}"
        if clobbered := isa.writes(later).intersection(timing.protects):
            return f"writes {_registers(clobbered)}"
        return "issues" if timing.bars and _look_up(self._barred, later) else None

    def gap(self, earlier: Instruction, later: Instruction) -> int:
        """The instructions, SFPNOPs or others, that must come between the two."""
        return self.timing(earlier).latency - 1 if self.hazard(earlier, later) else 0


def _registers(registers: frozenset[int]) -> str:
    return ", ".join(f"L{register}" for register in sorted(registers))


def _look_up(table: Mapping[_Key, T], instruction: Instruction) -> T | None:
    return table.get((instruction.name, instruction.mode), table.get((instruction.name, None)))


def _key(text: str, location: Location | None) -> _Key:
    match = re.fullmatch(r"(\w+)(?: +mode +(\d\d?))?", text)
    if match and match[1].upper() in isa.OPERATIONS:
        return match[1].upper(), int(match[2]) if match[2] else None
    hint = did_you_mean(text, map(str.lower, isa.OPERATIONS)) or "; write it like SFPMAD or SFPSHFT2 mode 3"
    message = f"{excerpt(text)} is not an SFPU instruction{hint}"
    raise location.error(message) if location else InputError(message)
