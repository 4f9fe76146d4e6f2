"""The multiply-add unit, with its lookup tables and approximations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from costmodel.sfpu.isa.definition import EVERY_REGISTER, define
from costmodel.sfpu.program import ALL_REGISTERS, GENERAL_REGISTERS, ONE, ZERO, Instruction
from costmodel.sfpu.words import EXPONENT, MAGNITUDE, MANTISSA, SIGN, NotModelled, float_bits

if TYPE_CHECKING:
    from costmodel.sfpu.machine import Lanes, Machine

# Mode bits by which each lane's L7 names the register.
INDIRECT_VA = 4
INDIRECT_VD = 8


def _with_l7(sources: str) -> Callable[[Instruction], str]:
    return lambda i: f"{sources} L7" if i.mode & INDIRECT_VD else sources


def _three_sources(i: Instruction) -> str:
    return f"vb vc {EVERY_REGISTER}" if i.mode & INDIRECT_VA else _with_l7("va vb vc")(i)


def _destination(i: Instruction) -> str:
    return EVERY_REGISTER if i.mode & INDIRECT_VD else "vd"


def _first_factor(m: Machine, i: Instruction) -> Lanes:
    factor = m[i.va]
    if i.mode & INDIRECT_VA:
        for register in ALL_REGISTERS:
            factor = m.select(m[7] & 15 == register, m[register], factor)
    return factor


def _deliver(m: Machine, i: Instruction, result: Lanes) -> None:
    if not i.mode & INDIRECT_VD:
        m.write(i.vd, result)
        return
    chosen = m[7] & 15
    for register in GENERAL_REGISTERS:
        m.write(register, m.select(chosen == register, result, m[register]))


def _negated(value: Lanes, negate: int) -> Lanes:
    return value ^ SIGN if negate else value


def _multiply_add(m: Machine, i: Instruction) -> None:
    """VA * VB + VC. Bit 1 negates the product, bit 2 the addend."""
    factor = _negated(_first_factor(m, i), i.mode & 1)
    _deliver(m, i, m.multiply_add(factor, m[i.vb], _negated(m[i.vc], i.mode & 2)))


THREE_SOURCES = "va vb vc vd mode"
THREE_SOURCES_ASSEMBLY = ("vd va vb vc mode", "vd va vb vc")

# Three opcodes for one operation: by convention SFPADD has L10 as a factor, and SFPMUL has L9 as its addend.
for _name, _forms in {"SFPMAD": (), "SFPADD": ("vd vb vc mode",), "SFPMUL": ("vd va vb mode",)}.items():
    define(
        _name,
        modes=(0, 4, 8, 12),
        blackhole_modes=range(16),
        macro=THREE_SOURCES,
        assembly=THREE_SOURCES_ASSEMBLY,
        compiler=_forms,
        reads=_three_sources,
        writes=_destination,
    )(_multiply_add)


def _with_immediate(m: Machine, i: Instruction) -> None:
    """VD plus, or times, a BF16 immediate. Bit 2 negates VD first."""
    constant, value = m.splat(i.unsigned(16) << 16), _negated(m[i.vd], i.mode & 2)
    factor, addend = (m[ONE], value) if i.name == "SFPADDI" else (value, m[ZERO])
    _deliver(m, i, m.multiply_add(constant, factor, addend))


for _name in ("SFPADDI", "SFPMULI"):
    define(
        _name,
        modes=(0, 8),
        blackhole_modes=(2, 10),
        macro="imm vd mode",
        assembly=("vd imm mode", "vd imm"),
        reads=_with_l7("vd"),
        writes=_destination,
        immediate_bits=16,
    )(_with_immediate)


@define(
    "SFPMUL24",
    modes=(),
    blackhole_modes=(mode for mode in range(16) if not mode & 2),
    macro=THREE_SOURCES,
    assembly=THREE_SOURCES_ASSEMBLY,
    compiler=("vd va vb mode",),
    reads=_three_sources,
    writes=_destination,
)
def _multiply_integers(m: Machine, i: Instruction) -> None:
    """The low 23 bits of a 23 by 23 bit product, or with bit 1 the high 23."""
    if m[i.vc].any():
        raise NotModelled("has no guaranteed result unless VC is zero; use L9")
    product = (_first_factor(m, i) & MANTISSA).astype("uint64") * (m[i.vb] & MANTISSA)
    _deliver(m, i, (product >> 23 if i.mode & 1 else product & MANTISSA).astype("uint32"))


def _piece(m: Machine, first_register: int) -> Lanes:
    """Of three registers, the one for the range that holds |L3|: below 1, below 2, or the rest."""
    x = m[3] & MAGNITUDE
    upper = m.select(x < float_bits(2), m[first_register + 1], m[first_register + 2])
    return m.select(x < float_bits(1), m[first_register], upper)


def _linear(m: Machine, i: Instruction, slope: Lanes, offset: Lanes) -> None:
    """slope * |L3| + offset. Bit 4 gives the result L3's sign."""
    result = m.multiply_add(slope, m[3] & MAGNITUDE, offset)
    _deliver(m, i, (result & MAGNITUDE) | (m[3] & SIGN) if i.mode & 4 else result)


@define(
    "SFPLUT",
    modes=(0, 4, 8, 12),
    macro="vd mode _",
    assembly=("vd mode",),
    reads=_with_l7("L0 L1 L2 L3"),
    writes=_destination,
)
def _table_of_bytes(m: Machine, i: Instruction) -> None:
    """A piecewise linear function of L3, with 8-bit coefficients in L0 to L2."""

    def widen(byte: Lanes) -> Lanes:
        value = (byte >> 7 << 31) | ((127 - (byte >> 4 & 7)) << 23) | ((byte & 15) << 19)
        return m.select(byte == 0xFF, m[ZERO], value)

    pair = _piece(m, 0)
    _linear(m, i, widen(pair >> 8 & 0xFF), widen(pair & 0xFF))


@define(
    "SFPLUTFP32",
    modes=(0, 2, 3, 4, 6, 7, 8, 10, 12, 14),
    macro="vd mode",
    assembly=("vd mode", "vd mode option"),
    reads=lambda i: _with_l7("L0 L1 L2 L3" if i.mode & 10 == 10 else "L0 L1 L2 L3 L4 L5 L6")(i),
    writes=_destination,
)
def _table_of_floats(m: Machine, i: Instruction) -> None:
    """The same with three FP32 pieces (mode 0), six FP16 pieces (2 and 3) or three FP16 pieces (10)."""

    def widen(half: Lanes) -> Lanes:
        return m.select(half & 0x7C00 == 0x7C00, half >> 15 << 31, rebias_half(half))

    slope, offset = _piece(m, 0), _piece(m, 4)
    if i.mode & 10 == 10:
        slope, offset = widen(slope >> 16), widen(slope & 0xFFFF)
    elif i.mode & 2:
        x = m[3] & MAGNITUDE
        high_half = x >= float_bits(0.5)
        for edge in (1, 1.5, 2, 4 if i.mode & 1 else 3):
            high_half ^= x >= float_bits(edge)
        slope, offset = (widen(m.select(high_half, pair >> 16, pair & 0xFFFF)) for pair in (slope, offset))
    _linear(m, i, slope, offset)


def rebias_half(half: Lanes) -> Lanes:
    """FP16 fields moved to FP32's places, with no case made for zeros or infinities."""
    widened: Lanes = (half >> 15 << 31) | (((half & 0x7FFF) << 13) + (112 << 23))
    return widened


# The top seven mantissa bits of 1/x at the middle of each of 128 intervals.
_RECIPROCALS = [round(128 * (256 / (128.5 + step) - 1)) << 16 for step in range(128)]
# e^x cut to BF16, for each BF16 x from 2^-6 up to 2.
_EXPONENTIALS = [
    float_bits(math.exp(math.ldexp(1 + step % 128 / 128, step // 128 - 6))) & 0xFFFF_0000 for step in range(896)
]


@define(
    "SFPARECIP",
    modes=(),
    blackhole_modes=(0, 1, 2),
    assembly=("vd vc mode", "vd vc imm mode"),
    reads=lambda i: "vc vb" if i.mode == 1 else "vc",
    vb_modes=(1,),
)
def _approximate(m: Machine, i: Instruction) -> None:
    """1/VC to seven bits. Mode 1: 1/|VC| where VB is negative, else VC. Mode 2: e^|VC| with VC's sign."""
    sign, x = m[i.vc] & SIGN, m[i.vc] & MAGNITUDE
    denormal = x < 1 << 23
    if i.mode == 2:
        table = [0x3F81_0000, *_EXPONENTIALS, float_bits(4)]
        result = m.look_up(table, (x >> 16).clip(0x3C7F, 0x4000) - 0x3C7F) | (x & 0xFFFF)
        m.write(i.vd, sign | m.select(denormal, m[ONE], result))
        return
    result = ((253 - (x >> 23)) << 23) | m.look_up(_RECIPROCALS, x >> 16 & 127)
    result = m.select(denormal, m.splat(EXPONENT), m.select(x < 253 << 23, result, m[ZERO]))
    m.write(i.vd, m.select(m[i.vb] >= SIGN, result, m[i.vc]) if i.mode else sign | result)
