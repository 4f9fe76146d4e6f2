"""Loads from Dst, stores to it, and its row counter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from costmodel.sfpu.isa.definition import define
from costmodel.sfpu.isa.floating import rebias_half
from costmodel.sfpu.program import WIDE_DATA, ZERO, Instruction
from costmodel.sfpu.words import EXPONENT, MAGNITUDE, SIGN, WORMHOLE, NotModelled

if TYPE_CHECKING:
    from costmodel.sfpu.machine import Machine

DST_MACRO = "vd mode option imm"
DST_ASSEMBLY = ("vd imm mode", "vd imm mode option")

# Formats. 0 stands for whatever the core was configured with, which we take to be FP32.
_FP32 = (0, 3)
_FP16, _BF16, _RAW, _UINT16, _SIGN_MAGNITUDE = 1, 2, 4, 6, 12

# Dst keeps each kind of data with its bits in another order, so a run has to keep to one kind.
_KINDS = {
    **dict.fromkeys((*_FP32, _RAW, _SIGN_MAGNITUDE), WIDE_DATA),
    _FP16: "FP16",
    _BF16: "BF16",
    _UINT16: "16-bit integer",
}


def _vector(m: Machine, i: Instruction) -> int:
    if i.mode not in _KINDS:
        raise NotModelled(f"uses format {i.mode}; we model formats {', '.join(map(str, sorted(_KINDS)))}")
    return m.dst.access(i.unsigned(10), i.option, _KINDS[i.mode])


@define(
    "SFPLOAD",
    modes=range(16),
    macro=DST_MACRO,
    assembly=DST_ASSEMBLY,
    immediate_bits=14,
    reads=lambda i: "vd" if i.mode >= 14 else "",
)
def _load(m: Machine, i: Instruction) -> None:
    """Load the even columns of four rows of Dst, or the odd ones if the address has bit 2."""
    value = m.dst[_vector(m, i)]
    if i.mode == _SIGN_MAGNITUDE and m.architecture == WORMHOLE:
        value = m.select(value >= SIGN, -(value & MAGNITUDE), value)
    elif i.mode == _FP16:
        value = rebias_half(value) - m.select(value & 0x7C00 == 0, m.splat(112 << 23), m[ZERO])
    elif i.mode in (_BF16, _UINT16):
        value = value << 16 if i.mode == _BF16 else value & 0xFFFF
    m.write(i.vd, value)


@define("SFPSTORE", modes=range(16), macro=DST_MACRO, assembly=DST_ASSEMBLY, immediate_bits=14, reads="vd", writes="")
def _store(m: Machine, i: Instruction) -> None:
    """The inverse of SFPLOAD. Narrow floats are cut towards zero, and denormals flushed, but for Wormhole's FP32."""
    vector = _vector(m, i)
    value = m[i.vd]
    flushed = m.select(value & EXPONENT == 0, value & SIGN, value)
    if i.mode == _SIGN_MAGNITUDE and m.architecture == WORMHOLE:
        value = m.absolute(value) | (value & SIGN)
    elif i.mode in _FP32 and m.architecture != WORMHOLE:
        value = flushed
    elif i.mode == _FP16:
        half = ((value & MAGNITUDE) >> 13).clip(112 << 10, (144 << 10) - 1) - (112 << 10)
        value = m.select(half < 1 << 10, m[ZERO], half) | (value >> 31 << 15)
    elif i.mode in (_BF16, _UINT16):
        value = flushed >> 16 if i.mode == _BF16 else value & 0xFFFF
    m.dst[vector] = m.select(m.enabled, value, m.dst[vector])


@define(
    "INCRWC",
    modes=range(8),
    macro="mode imm _ _",
    assembly=("imm", "imm mode"),
    reads="",
    writes="",
    immediate_bits=4,
    vector=False,
)
def _advance_counter(m: Machine, i: Instruction) -> None:
    """Add to Dst's row counter, as `dst_reg++` adds 2. With bit 4, add to its saved copy and go there."""
    if i.mode & 4:
        m.dst.counter = m.dst.saved_counter = m.dst.saved_counter + i.unsigned(4)
    else:
        m.dst.counter += i.unsigned(4)


@define(
    "SETRWC",
    modes=range(16),
    macro="_ mode imm _ _ option",
    assembly=("imm mode option",),
    reads="",
    writes="",
    immediate_bits=4,
    vector=False,
)
def _set_counter(m: Machine, i: Instruction) -> None:
    """Set Dst's row counter and its saved copy, counting from the counter (bit 8) or the copy (bit 4)."""
    if i.option & 4 or i.mode & 8:
        base = m.dst.counter if i.mode & 8 else m.dst.saved_counter if i.mode & 4 else 0
        m.dst.counter = m.dst.saved_counter = base + i.unsigned(4)
