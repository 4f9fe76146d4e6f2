"""The SFPU's instruction set, after Tenstorrent's ISA documentation.

Each instruction is one `@define` in a module here: its operands in both spellings, its modes on each chip,
the registers that it reads and writes, and what it computes. Mode bits are named by their value.
The semantics reach NumPy only through the `Machine` that they are given, so counting does not import it.
"""

from costmodel.sfpu.isa import dst, floating, integer, moves, predication  # noqa: F401 (they fill OPERATIONS)
from costmodel.sfpu.isa.definition import OPERATIONS, REGISTER_FIELDS, Operation, Places
from costmodel.sfpu.program import ALL_REGISTERS, GENERAL_REGISTERS, Instruction
from costmodel.sfpu.words import BLACKHOLE, WORMHOLE

__all__ = [
    "BLACKHOLE",
    "OPERATIONS",
    "WORMHOLE",
    "Operation",
    "immediate_problem",
    "problem_with",
    "read_places",
    "reads",
    "register_at",
    "sets_flags",
    "writes",
    "written_places",
]

# The values that `Instruction.option` can take: what it is, and the largest on each chip.
_OPTIONS = {
    "SFPLOAD": ("address mode", {WORMHOLE: 3, BLACKHOLE: 7}),
    "SFPSTORE": ("address mode", {WORMHOLE: 3, BLACKHOLE: 7}),
    "SFPSTOCHRND": ("rounding", {WORMHOLE: 1, BLACKHOLE: 2}),
    "SETRWC": ("mask", {WORMHOLE: 15, BLACKHOLE: 15}),
}
_FIRST_TEMPLATE = 12


def _places(places: Places, instruction: Instruction) -> list[str]:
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
    return OPERATIONS[instruction.name].sets_flags(instruction)


def immediate_problem(name: str, value: int) -> str | None:
    """Why `value` does not fit the instruction's immediate, signed or masked; None if it does."""
    limit = 1 << OPERATIONS[name].immediate_bits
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
    if instruction.vd >= _FIRST_TEMPLATE and name != "SFPCONFIG":
        return (
            f"{name} with L{instruction.vd} as VD does not run: it stores a template for SFPLOADMACRO, "
            "which we do not model; SFPCONFIG writes L11 to L14"
        )
    if mode not in modes[architecture]:
        elsewhere = f" ({BLACKHOLE} has)" if mode in modes[BLACKHOLE] else ""
        known = ", ".join(map(str, sorted(modes[architecture])))
        return f"{name} has no mode {mode} on {architecture}{elsewhere}; its modes are {known}"
    if name in _OPTIONS:
        meaning, largest = _OPTIONS[name]
        if not 0 <= instruction.option <= largest[architecture]:
            return f"{name} has no {meaning} {instruction.option} on {architecture}; use 0 to {largest[architecture]}"
    return immediate_problem(name, instruction.imm) if isinstance(instruction.imm, int) else None
