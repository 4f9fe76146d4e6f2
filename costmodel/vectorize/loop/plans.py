"""What a plan is: a width, an interleave count, an accumulator for each part of the loop, and a tail."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from costmodel.ir.types import VectorType

if TYPE_CHECKING:
    from costmodel.vectorize.loop.accumulators.base import Accumulator

SCALAR, LLVM = "scalar", "llvm"
ACCUMULATORS = ("wide", "narrow", "packed", "partial", "in-loop")


class Tail(StrEnum):
    """What runs the trips that do not fill a vector."""

    SCALAR = "scalar"
    NARROWER = "narrower"
    """A loop of shorter vectors, and then the source's."""
    OVERLAP = "overlap"
    """One more vector, which ends where the data ends. Its lanes that were seen before are masked."""
    MASKED = "masked"
    LENGTH = "length"
    """One more vector, under an explicit vector length."""

    @property
    def is_predicated(self) -> bool:
        return self in (Tail.MASKED, Tail.LENGTH)


class InfeasibleError(Exception):
    """This plan cannot be built for this loop."""


class Width(NamedTuple):
    shape: VectorType
    """A mask with as many lanes."""
    accumulators: tuple[Accumulator, ...]


@dataclass(frozen=True)
class Plan:
    width: Width
    interleave: int
    tail: Tail
    short: Width | None = None
    """For a narrower tail; or, before an overlapping one, for a loop too short for `width`."""
    is_carried: bool = False
    """Whether its sums stay in vectors until the outer loop ends."""
    least: int = 0
    """A count below which the source's loop is quicker, and so is run."""

    @property
    def accumulator(self) -> str:
        return "+".join(dict.fromkeys(each.kind for each in self.width.accumulators)) or "none"

    @property
    def name(self) -> str:
        """Such as `narrow-32x4-overlap`, or `wide-nx4x2-masked` with scalable vectors."""
        shape = self.width.shape
        lanes = f"{'nx' * shape.scalable}{shape.lanes}x{self.interleave}"
        return f"{self.accumulator}-{lanes}-{self.tail}{'-carried' * self.is_carried}"
