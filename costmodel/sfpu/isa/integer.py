"""Integer arithmetic, logic and shifts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from costmodel.sfpu.isa.definition import WITH_IMMEDIATE, define
from costmodel.sfpu.program import BONUS, Instruction
from costmodel.sfpu.words import EXPONENT, MAGNITUDE, SIGN, WORD

if TYPE_CHECKING:
    from costmodel.sfpu.machine import Lanes, Machine, Mask

EVEN_MODES = range(0, 16, 2)
SECOND_SOURCE = ("vd vc", "vd vc mode", "vd vc imm mode")


def write_and_test(m: Machine, i: Instruction, result: Lanes, test: Mask | None) -> None:
    """Write the result, set the flags to `test` if any, then invert them on mode bit 8.

    A result aimed at a constant register is dropped together with its flags.
    """
    if 8 <= i.vd < BONUS:
        return
    m.write(i.vd, result)
    if i.mode & 8:
        m.set_flags(~(m.flags if test is None else test))
    elif test is not None:
        m.set_flags(test)


@define(
    "SFPIADD",
    modes=(mode for mode in range(16) if mode & 3 != 3),
    assembly=WITH_IMMEDIATE,
    reads=lambda i: "vc" if i.mode & 1 else "vc vd",
    sets_flags=lambda i: i.mode & 12 != 4,
)
def _add(m: Machine, i: Instruction) -> None:
    """VC + VD; bit 1: VC + immediate; bit 2: VC - VD. Flags become `result < 0` unless bit 4 is given."""
    if i.mode & 1:
        result = m[i.vc] + (i.signed(12) & WORD)
    elif i.mode & 2:
        result = m[i.vc] - m[i.vd]
    else:
        result = m[i.vc] + m[i.vd]
    write_and_test(m, i, result, None if i.mode & 4 else result >= SIGN)


@define("SFPLZ", modes=EVEN_MODES, sets_flags=lambda i: bool(i.mode & 10))
def _leading_zeros(m: Machine, i: Instruction) -> None:
    """Bit 2 sets the flags to `VC != 0`; bit 4 ignores the sign bit."""
    value = m[i.vc] & MAGNITUDE if i.mode & 4 else m[i.vc]
    write_and_test(m, i, m.leading_zeros(value), value != 0 if i.mode & 2 else None)


@define("SFPABS", modes=(0, 1))
def _absolute(m: Machine, i: Instruction) -> None:
    """Two's complement, or in mode 1 floating point, where a negative NaN stays as it is."""
    value = m[i.vc]
    if i.mode:
        m.write(i.vd, m.select(value > (SIGN | EXPONENT), value, value & MAGNITUDE))
    else:
        m.write(i.vd, m.absolute(value))


def _logic_sources(i: Instruction) -> str:
    return "vc vb" if i.mode else "vc vd"


def _logic(m: Machine, i: Instruction) -> None:
    first, second = m[i.vc], m[i.vb if i.mode else i.vd]
    m.write(i.vd, first & second if i.name == "SFPAND" else first | second)


for _name in "SFPAND", "SFPOR":
    define(
        _name,
        blackhole_modes=(1,),
        assembly=SECOND_SOURCE,
        compiler=("vd vb vc mode",),
        reads=_logic_sources,
        vb_modes=(1,),
    )(_logic)


@define("SFPXOR", assembly=("vd vc", "vd vc mode"), reads="vc vd")
def _xor(m: Machine, i: Instruction) -> None:
    m.write(i.vd, m[i.vc] ^ m[i.vd])


@define("SFPNOT", assembly=("vd vc", "vd vc mode"))
def _not(m: Machine, i: Instruction) -> None:
    m.write(i.vd, ~m[i.vc])


@define(
    "SFPSHFT",
    modes=(0, 1),
    blackhole_modes=(2, 3, 5, 7),
    assembly=WITH_IMMEDIATE,
    reads=lambda i: "vc" if i.mode & 4 else "vd" if i.mode & 1 else "vc vd",
)
def _shift(m: Machine, i: Instruction) -> None:
    """VD shifted left by VC, or right if that is negative.

    Bit 1: by the immediate; bit 2: arithmetically; bit 4: the value is VC's.
    """
    count = m.splat(i.signed(12)) if i.mode & 1 else m[i.vc]
    m.write(i.vd, m.shift(m[i.vc if i.mode & 4 else i.vd], count, arithmetic=bool(i.mode & 2)))
