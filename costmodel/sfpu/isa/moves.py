"""Moves between registers and across lanes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from costmodel.sfpu.isa.definition import EVERY_REGISTER, define
from costmodel.sfpu.isa.floating import rebias_half
from costmodel.sfpu.program import GENERAL_REGISTERS, LANES, ROW_LANES, ZERO, Instruction
from costmodel.sfpu.words import PRESETS, SIGN, WORMHOLE, NotModelled

if TYPE_CHECKING:
    from costmodel.sfpu.machine import Machine, Mask

LANE_CONFIGURATION = 15
# Its bits that we model: no templates by VD, SFPSWAP that moves indices too, and SFPSWAP the other way round.
NO_BACKDOOR, DEST_INDEX, REVERSED_SWAP = 2, 4, 256

_COLUMN = [lane % ROW_LANES for lane in range(LANES)]
_LEFT_NEIGHBOUR = [lane - column + (column - 1) % ROW_LANES for lane, column in enumerate(_COLUMN)]
_ROW_BELOW = [(lane + ROW_LANES) % LANES for lane in range(LANES)]


def _nothing(m: Machine, i: Instruction) -> None:
    """Take up one issue slot."""


for _name in ("SFPNOP", "NOP"):
    define(_name, macro="", assembly=("",), reads="", writes="", vector=_name == "SFPNOP")(_nothing)


# How long it waits depends on the core's other units, so it counts as its one slot.
define("STALLWAIT", macro="option imm", assembly=("option imm",), reads="", writes="", immediate_bits=16, vector=False)(
    _nothing
)


@define("SFPMOV", modes=(0, 1, 2, 8), reads=lambda i: "" if i.mode == 8 else "vc")
def _move(m: Machine, i: Instruction) -> None:
    """Mode 1 flips the sign bit, and mode 2 writes every lane whatever its flag."""
    if i.mode == 8:
        raise NotModelled("in mode 8 reads the configuration or the random generator, which we do not model")
    m.write(i.vd, m[i.vc] ^ SIGN if i.mode == 1 else m[i.vc], every_lane=i.mode == 2)


@define(
    "SFPLOADI",
    modes=(0, 1, 2, 4, 8, 10),
    macro="vd mode imm",
    assembly=("vd imm mode",),
    reads=lambda i: "vd" if i.mode & 8 else "",
    immediate_bits=16,
)
def _load_immediate(m: Machine, i: Instruction) -> None:
    """Mode 0: BF16; 1: FP16; 2: unsigned; 4: signed; 8: the high half only; 10: the low half only."""
    half = i.unsigned(16)
    if i.mode == 1:
        value = rebias_half(m.splat(half))
    elif i.mode & 8:
        value = (m[i.vd] & 0xFFFF) | half << 16 if i.mode == 8 else (m[i.vd] & 0xFFFF_0000) | half
    else:
        value = m.splat({0: half << 16, 2: half, 4: i.signed(16)}[i.mode])
    m.write(i.vd, value)


@define(
    "SFPCONFIG",
    modes=range(16),
    macro="imm vd mode",
    assembly=("vd imm mode", "vd mode"),
    reads=lambda i: "" if i.mode & 1 and i.vd > 3 else "L0",
    writes=lambda i: "vd" if i.vd in PRESETS else "",
    immediate_bits=16,
)
def _configure(m: Machine, i: Instruction) -> None:
    """Repeat L0's first row down one of L11 to L14, or with bit 1 load its preset.

    The first row's flags mask all four rows. With bit 8 the immediate's even bits mask the columns too.
    Destinations below 9 prepare SFPLOADMACRO, and 15 configures the lanes: `macros` follows those.
    """
    if i.vd in PRESETS:
        value = m.splat(PRESETS[i.vd]) if i.mode & 1 else m[0][:, _COLUMN]
        chosen = m.enabled[:, _COLUMN]
        if i.mode & 8:
            chosen = chosen & (m.splat(i.unsigned(16)) >> 2 * (m.lane % ROW_LANES) & 1 > 0)
        m.registers[i.vd] = m.select(chosen, value, m[i.vd])


# The rows, as a bit each, in which each mode of SFPSWAP leaves the minimum in VD. Modes above 9 act as 9
# on today's chips, and Tenstorrent's kernels count on that.
_ROWS_WITH_MINIMUM = {1: 15, 2: 3, 3: 5, 4: 9, 5: 1, 6: 2, 7: 4, 8: 8, 9: 0}


def out_of_order(m: Machine, mode: int, vd: int, vc: int) -> Mask:
    """SFPSWAP's first cycle: the lanes in which it will exchange the two."""
    if not mode:
        return m.everywhere(True)
    wants_minimum = _ROWS_WITH_MINIMUM.get(mode, 0) >> m.lane // ROW_LANES & 1 > 0
    exchanged: Mask = m.is_smaller(m[vc], m[vd]) == (wants_minimum != bool(m.lane_configuration & REVERSED_SWAP))
    return exchanged


def exchange(m: Machine, lanes: Mask, vd: int, vc: int, source: int) -> None:
    """Its second. `source` is read for VD. With DEST_INDEX, L4 to L7 move in step with L0 to L3."""
    moves = [(vd, source, vc), (vc, vc, source)]
    if m.lane_configuration & DEST_INDEX:
        d, c = 4 + vd % 4, 4 + vc % 4
        moves = [*(move for move in moves if move[0] < 4), (d, d, c), (c, c, d)]
    for register, value in [(to, m.select(lanes, m[other], m[own])) for to, own, other in moves]:
        m.write(register, value)


@define("SFPSWAP", modes=range(16), reads="vc vd", writes="vc vd")
def _swap(m: Machine, i: Instruction) -> None:
    """Exchange VC and VD (mode 0), or sort them in sign-magnitude order (mode 1: minimum in VD)."""
    exchange(m, out_of_order(m, i.mode, i.vd, i.vc), i.vd, i.vc, i.vd)


def _shuffle_sources(i: Instruction) -> str:
    if i.mode == 6:
        return f"L{i.unsigned(4)}"
    return ("L1 L2 L3", "L0 L1 L2 L3", "L1 L2 L3 vc", "vc", "vc", "vc vb")[i.mode]


@define(
    "SFPSHFT2",
    modes=range(7),
    assembly=("vd vc mode", "vd vc imm mode"),
    reads=_shuffle_sources,
    writes=lambda i: "L0 L1 L2 L3" if i.mode < 3 else "vd",
    vb_modes=range(6),
)
def _shuffle(m: Machine, i: Instruction) -> None:
    """Modes 0 to 2 move L1..L3 down a register and fill L3 with zero, L0's next row, or VC rotated.

    Mode 3 rotates each row of VC right by a lane, and mode 4 shifts it. Mode 5 shifts VB's bits by VC, and
    mode 6 by the immediate, whose low bits also name the register.
    """
    if i.mode == 5:
        result = m.shift(m[i.vb], m[i.vc])
    elif i.mode == 6:
        result = m.shift(m[i.unsigned(4)], m.splat(i.signed(12)))
    elif i.mode == 4:
        # Wormhole shifts in whatever its last rotation wrapped round.
        entering = m.last_rotated if m.architecture == WORMHOLE else m[ZERO]
        result = m.select(m.lane % ROW_LANES == 0, entering, m[i.vc][:, _LEFT_NEIGHBOUR])
    elif i.mode >= 2:
        result = m.last_rotated = m[i.vc][:, _LEFT_NEIGHBOUR]
    else:
        result = m.select(m.lane < LANES - ROW_LANES, m[0][:, _ROW_BELOW], m[ZERO]) if i.mode else m[ZERO]
    if i.mode >= 3:
        m.write(i.vd, result)
    else:
        for register, value in enumerate((m[1], m[2], m[3], result)):
            m.write(register, value)


@define("SFPTRANSP", assembly=("", "imm _ _ mode"), reads=EVERY_REGISTER, writes=EVERY_REGISTER)
def _transpose(m: Machine, i: Instruction) -> None:
    """Within L0..L3, and within L4..L7, row j of register k changes places with row k of register j."""
    before = m.registers[:]
    for register in GENERAL_REGISTERS:
        row = register % 4
        lanes = slice(row * ROW_LANES, (row + 1) * ROW_LANES)
        group = before[register - row :][:4]
        m.write(register, m.join_rows([source[:, lanes] for source in group]))
