"""Selects that a back end turns into branches, since a loop's recurrence waits for their conditions.

The rule follows LLVM's `X86CmovConversion.cpp`. A branch is predicted, so nothing waits for it.
"""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.ir.types import I32, IntType, PointerType
from costmodel.ir.values import Instruction, Value
from costmodel.tables.kinds import CostKind
from costmodel.tti.cost import FREE
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pieces import Piece
from costmodel.tti.schedule import recurrence

_SELECTS = frozenset({"select", "smin", "smax", "umin", "umax"})
_MOST_GAINS = 4
"""In an unrolled loop the delays add up, so the later selects are converted even if each one gains less."""


def _is_convertible(value: Instruction) -> bool:
    is_wide = isinstance(value.type, PointerType) or (isinstance(value.type, IntType) and value.type.bits >= I32.bits)
    return is_wide and value.op in _SELECTS


def with_branches(
    trip: list[Piece], updates: Sequence[tuple[Instruction, Value]], tti: TargetTransformInfo
) -> list[Piece]:
    """The trip as it is compiled. Selects beside the recurrence go by the same branches."""
    gain = tti.target.spec.core.branching_gain
    if not (gain and (selects := {each.result for each in trip if _is_convertible(each.result)})):
        return trip
    carried = recurrence(trip, updates)
    deciding = selects.intersection(link for link, _ in carried.links)

    def untested(piece: Piece) -> Piece:
        arms = piece.result.operands[1:] if piece.result.opcode == "select" and piece.result in deciding else ()
        return piece._replace(inputs=[each for each in piece.inputs if each[0] in arms])

    rest = recurrence([untested(each) if each.result in selects else each for each in trip], updates)
    if not deciding or carried.cycles - rest.cycles < gain * min(len(deciding), _MOST_GAINS):
        return trip
    # A compare that is priced alone sets a register, which costs as much as its branch.
    made, branch = {each.result for each in trip}, tti.prices(CostKind.THROUGHPUT).of("br(icmp.slt)", I32)
    testing = {each for each in deciding if each.opcode != "select" or each.operands[0] not in made}
    return [
        Piece(each.result, branch if each.result in testing else FREE, []) if each.result in selects else each
        for each in trip
    ]
