"""The SFPU's instruction set, after Tenstorrent's ISA documentation.

Each instruction is one `@define` in a module here: its operands in both spellings, its modes on each chip,
the registers that it reads and writes, and what it computes. Mode bits are named by their value.
The semantics reach NumPy only through the `Machine` that they are given, so counting does not import it.
"""

from costmodel.sfpu.isa import dst, fields, floating, integer, moves, predication  # noqa: F401 (they fill OPERATIONS)
from costmodel.sfpu.isa.definition import OPERATIONS, REGISTER_FIELDS, Operation, Places
from costmodel.sfpu.program import ALL_REGISTERS, GENERAL_REGISTERS, Instruction
from costmodel.sfpu.words import BLACKHOLE, WORMHOLE

__all__ = ["BLACKHOLE", "OPERATIONS", "WORMHOLE", "Operation"]

# The values that `Instruction.option` can take: what it is, and the largest on each chip.
_OPTIONS = {
    "SFPLOAD": ("address mode", {WORMHOLE: 3, BLACKHOLE: 7}),
    "SFPSTORE": ("address mode", {WORMHOLE: 3, BLACKHOLE: 7}),
    "SFPLOADMACRO": ("address mode", {WORMHOLE: 3, BLACKHOLE: 7}),
    "SFPLUTFP32": ("Mod1Mirror", {WORMHOLE: 0, BLACKHOLE: 15}),
    "SETC16": ("register", {WORMHOLE: 255, BLACKHOLE: 255}),
    "STALLWAIT": ("mask", {WORMHOLE: 511, BLACKHOLE: 511}),
    "SFPSTOCHRND": ("rounding", {WORMHOLE: 1, BLACKHOLE: 2}),
    "SETRWC": ("mask", {WORMHOLE: 15, BLACKHOLE: 15}),
}
_ADDRESSED = ("SFPLOAD", "SFPSTORE", "SFPLOADMACRO")


def _places(places: Places, instruction: Instruction) -> list[str]:
    if instruction.role == "template":
        return []
    return (places if isinstance(places, str) else places(instruction)).split()


def read_places(instruction: Instruction) -> list[str]:
    """The fields (`"vc"`) and fixed registers (`"L3"`) that the instruction reads in its mode."""
    return _places(OPERATIONS[instruction.name].reads, instruction)


def written_places(instruction: Instruction) -> list[str]:
    """The fields and fixed registers that it may write. Disabled lanes keep their values."""
    return _places(OPERATIONS[instruction.name].writes, instruction)


def register_at(instruction: Instruction, place: str) -> int:
    """The number of the register that a place stands for."""
    return int(getattr(instruction, place) if place in REGISTER_FIELDS else place[1:])


def reads(instruction: Instruction) -> frozenset[int]:
    """Registers read, implicit ones and constants included."""
    return frozenset(register_at(instruction, place) for place in read_places(instruction))


def writes(instruction: Instruction) -> frozenset[int]:
    """Registers written. Only SFPCONFIG can write a constant register; other results aimed there are lost."""
    aimed = frozenset(register_at(instruction, place) for place in written_places(instruction))
    if instruction.name == "SFPCONFIG":
        return aimed
    return frozenset(r for r in aimed if r in GENERAL_REGISTERS or r not in ALL_REGISTERS)


def sets_flags(instruction: Instruction) -> bool:
    """Whether it can change which lanes are enabled."""
    return instruction.role != "template" and OPERATIONS[instruction.name].sets_flags(instruction)


def pushes(instruction: Instruction) -> int:
    """The change in the flag stack's depth."""
    return 0 if instruction.role == "template" else OPERATIONS[instruction.name].pushes(instruction)


def immediate_bits(name: str, architecture: str) -> int:
    """Blackhole takes a bit from the address for its wider address mode."""
    return OPERATIONS[name].immediate_bits - (name in _ADDRESSED and architecture == BLACKHOLE)


def immediate_problem(name: str, value: int, architecture: str) -> str | None:
    """Why `value` does not fit the instruction's immediate, signed or masked; None if it does."""
    limit = 1 << immediate_bits(name, architecture)
    if -limit // 2 <= value < limit:
        return None
    return f"immediate {value} is out of range for {name}; use {-limit // 2} to {limit - 1}"


def problem_with(instruction: Instruction, architecture: str) -> str | None:
    """Why the chip cannot execute the instruction, or we cannot model it; None if all is well."""
    name, mode = instruction.name, instruction.mode
    modes = OPERATIONS[name].modes
    if not modes[architecture]:
        return f"{architecture} has no {name}; it is new in {BLACKHOLE} (-t {BLACKHOLE})"
    for field in REGISTER_FIELDS:
        if (register := getattr(instruction, field)) not in ALL_REGISTERS:
            return f"there is no register L{register} ({field.upper()} of {name}); use L0 to L15"
    if name == "SFPLOADMACRO" and (instruction.macro not in range(4) or instruction.vd not in GENERAL_REGISTERS):
        return "SFPLOADMACRO takes a macro from 0 to 3 and a register from L0 to L7"
    if name == "SFPCONFIG" and instruction.vd in (9, 10):
        return f"SFPCONFIG has no destination {instruction.vd}; use 0 to 8, or 11 to 15"
    if mode not in modes[architecture]:
        elsewhere = f" ({BLACKHOLE} has)" if mode in modes[BLACKHOLE] else ""
        known = ", ".join(map(str, sorted(modes[architecture])))
        return f"{name} has no mode {mode} on {architecture}{elsewhere}; its modes are {known}"
    if name in _OPTIONS:
        meaning, largest = _OPTIONS[name]
        if not 0 <= instruction.option <= largest[architecture]:
            return f"{name} has no {meaning} {instruction.option} on {architecture}; use 0 to {largest[architecture]}"
    return immediate_problem(name, instruction.imm, architecture) if isinstance(instruction.imm, int) else None
