"""A reduction across lanes, however it is written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from costmodel.analysis.idioms import extreme
from costmodel.analysis.ranges import Ranges
from costmodel.ir.locations import source_location
from costmodel.ir.types import I1, FloatType, IntType, Type
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.reduction.kinds import MASK_KINDS, REDUCTION_OF
from costmodel.vectorize.wave.lanes import Wave
from costmodel.vectorize.wave.moves import Writer

Form = Literal["ballot", "dpp", "permute", "intrinsic", "atomic", "shared-memory", "call"]

SELECTION = "selection"
"""The operator that keeps one of two values by any other test, as the place of a maximum does."""

_ON_CONDITIONS = {"umax": "or", "smax": "or", "umin": "and", "smin": "and"}
_SELECTED = {"fmin": "minnum", "fmax": "maxnum"}


class Refusal(NamedTuple):
    at: Instruction
    reason: str


@dataclass(frozen=True, eq=False)
class WaveSite:
    wave: Wave
    root: Instruction
    """What gives the total: the last step, the call, the atomic, or a tree's last store."""
    op: str
    """What joins two lanes' values."""
    type: Type
    lanes: int
    written_as: Form
    value: Value | None = None
    """Each lane's contribution."""
    body: tuple[Instruction, ...] = ()
    """The instructions from `value` to `root`, with the shuffles' indices, operands first."""
    place: Instruction | None = None
    """Where a form's code goes, if not before `root`."""
    cheaper: tuple[tuple[Instruction, Writer], ...] = ()
    """Shuffles for which a quicker move reads the same lanes."""
    obstacle: str = ""
    """Why the total of the active lanes, in any order, cannot take its place; empty if it can."""
    is_full: bool = False
    """Whether every lane of the wave is active."""

    @property
    def kind(self) -> str:
        """As `slp` names it."""
        link = _ON_CONDITIONS.get(self.op, self.op)
        return MASK_KINDS[link] if link in MASK_KINDS and self.is_of_conditions else REDUCTION_OF.get(self.op, self.op)

    @property
    def located(self) -> Instruction:
        """Its last instruction that has a place in the source. LLVM drops that of one which it moves."""
        return next(filter(source_location, reversed(self.body)), self.root)

    @property
    def is_of_conditions(self) -> bool:
        if self.type == I1:
            return True
        if self.value is None or not isinstance(self.value.type, IntType) or isinstance(self.type, FloatType):
            return False
        return self.value.type.bits == 1 or Ranges().of(self.value).fits(1, signed=False)


def link_of(instruction: Instruction) -> tuple[str, list[Value]] | None:
    """The operator and the operands of what could join two lanes' values."""
    if instruction.opcode == "select" and (name := extreme(instruction)):
        return _SELECTED.get(name, name), instruction.operands[1:]
    if instruction.opcode == "select":
        condition, then, otherwise = instruction.operands
        if instruction.type == I1 and (then.number == 1 or otherwise.number == 0):
            return ("or", [condition, otherwise]) if then.number == 1 else ("and", [condition, then])
        return SELECTION, [then, otherwise]
    if instruction.opcode == "phi":
        return (SELECTION, arms) if len(arms := list(dict.fromkeys(instruction.operands))) == 2 else None
    return (instruction.op, instruction.arguments) if instruction.op in REDUCTION_OF else None


def may_reorder(link: Instruction) -> bool:
    """Whether its result is the same in any order, or its flags say that the order does not matter."""
    if link.opcode == "phi" or (link.opcode == "select" and not extreme(link)):
        return False
    if not isinstance(link.type.scalar, FloatType) or "fast" in link.flags:
        return True
    if link.opcode == "select":
        return {"nnan", "nsz"} <= link.flags
    return link.opcode == "call" or {"reassoc", "nsz"} <= link.flags
