"""The instructions that set the lane flags and keep their stack."""

from __future__ import annotations

from typing import TYPE_CHECKING

from costmodel.sfpu.isa.definition import always, define
from costmodel.sfpu.program import STACK_ENTRIES, ZERO, Instruction
from costmodel.sfpu.words import SIGN, WORD, WORMHOLE

if TYPE_CHECKING:
    from costmodel.sfpu.machine import Machine, Mask

AS_THE_MACRO = "imm _ _ mode"
STACK_OPERANDS = ("", "mode", AS_THE_MACRO)

# What modes 1 to 12 of SFPPUSHC and SFPPOPC make of the flags that they change (a) and the others (b):
# bit 2a + b of the entry.
_TRUTH_TABLES = (0b1010, 0b0101, 0b1000, 0b1110, 0b0100, 0b1101, 0b0010, 0b1011, 0b0001, 0b0111, 0b0110, 0b1001)


def _combine(m: Machine, mode: int, changed: Mask, other: Mask) -> Mask:
    row = 2 * changed.astype("uint32") + other.astype("uint32")
    combined: Mask = m.splat(_TRUTH_TABLES[mode - 1]) >> row & 1 > 0
    return combined


@define(
    "SFPSETCC",
    modes=range(16),
    assembly=("vc imm mode", "vc mode"),
    reads=lambda i: "" if i.mode & 9 else "vc",
    writes="",
    sets_flags=always,
)
def _test(m: Machine, i: Instruction) -> None:
    """Test VC as an int32: mode 0 `< 0`, 2 `!= 0`, 4 `>= 0`, 6 `== 0`. Mode 1: the immediate; 8: false."""
    if not m.predicated or i.mode & 9:
        m.set_flags(m.everywhere(m.predicated and i.mode & 9 == 1 and bool(i.unsigned(1))))
        return
    test = m[i.vc] != 0 if i.mode & 2 else m[i.vc] >= SIGN
    m.set_flags(~test if i.mode & 4 else test)


@define(
    "SFPENCC",
    modes=(0, 1, 2, 8, 9, 10),
    assembly=(AS_THE_MACRO, ""),
    compiler=("imm mode",),
    reads="",
    writes="",
    sets_flags=always,
)
def _enable(m: Machine, i: Instruction) -> None:
    """Make every flag true, or with bit 8 the immediate's second bit.

    Bit 1 toggles predication, and bit 2 takes it from the immediate's first bit.
    """
    predicated = bool(i.unsigned(1)) if i.mode & 2 else m.predicated != bool(i.mode & 1)
    m.restore_flags(m.everywhere(i.unsigned(2) > 1 or not i.mode & 8), predicated)


@define("SFPCOMPC", assembly=STACK_OPERANDS, reads="", writes="", sets_flags=always)
def _otherwise(m: Machine, i: Instruction) -> None:
    """The `else`: the stack's top and not the flag. An empty stack counts as true."""
    top, top_predicated = m.stack[-1] if m.stack else (m.everywhere(True), True)
    m.restore_flags(top & ~m.flags if top_predicated and m.predicated else m.everywhere(False), m.predicated)


@define(
    "SFPPUSHC",
    blackhole_modes=range(16),
    assembly=STACK_OPERANDS,
    reads="",
    writes="",
    sets_flags=lambda i: i.mode == 13,
    pushes=lambda i: 0 if i.mode else 1,
)
def _push(m: Machine, i: Instruction) -> None:
    """Save the flags. The other modes change the top entry instead."""
    if i.mode == 0:
        m.stack.append((m.flags, m.predicated))
    elif i.mode <= 12:
        m.stack[-1] = _combine(m, i.mode, m.stack[-1][0], m.flags), m.predicated
    elif i.mode == 13:
        m.restore_flags(~m.flags, m.predicated)
        m.stack[-1] = m.flags, m.predicated
    else:
        m.stack[-1] = m.everywhere(i.mode == 14), True


@define(
    "SFPPOPC",
    modes=range(16),
    assembly=STACK_OPERANDS,
    reads="",
    writes="",
    sets_flags=always,
    pushes=lambda i: 0 if i.mode else -1,
)
def _pop(m: Machine, i: Instruction) -> None:
    """Restore the flags. The other modes combine them with the top entry, and leave it there."""
    if i.mode == 0:
        m.restore_flags(*m.stack.pop())
        return
    if m.architecture == WORMHOLE and len(m.stack) == STACK_ENTRIES:
        m.stack[0] = m.stack[-1]
    if i.mode <= 12:
        top, predicated = m.stack[-1] if m.stack else (m.everywhere(False), False)
        m.restore_flags(_combine(m, i.mode, m.flags, top), predicated)
    elif i.mode == 13:
        m.restore_flags(~m.flags, m.predicated)
    else:
        m.restore_flags(m.everywhere(i.mode == 14), True)


def _compare(m: Machine, i: Instruction) -> None:
    """VD > VC or VD <= VC, in sign-magnitude order.

    The answer goes to the flags (bit 1), to VD as -1 or 0 (bit 8), and into the stack's top (bit 2) by
    `and`, or with bit 4 by `or`.
    """
    greater = m.is_smaller(m[i.vc], m[i.vd])
    answer = greater if i.name == "SFPGT" else ~greater
    if i.mode & 8:
        m.write(i.vd, m.select(answer, m.splat(WORD), m[ZERO]))
    if i.mode & 1:
        m.set_flags(answer)
    if i.mode & 2 and m.stack:
        top, predicated = m.stack[-1]
        m.stack[-1] = top | answer if i.mode & 4 else top & answer, predicated


for _name in ("SFPGT", "SFPLE"):
    define(
        _name,
        modes=(),
        blackhole_modes=range(16),
        assembly=("vd vc mode",),
        compiler=("vd vc _ mode",),
        reads="vc vd",
        writes=lambda i: "vd" if i.mode & 8 else "",
        sets_flags=lambda i: bool(i.mode & 1),
    )(_compare)
