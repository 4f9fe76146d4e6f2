"""What a plan is: a width, an interleave count, an accumulator for each part of the loop, and a tail."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from costmodel.ir.types import VectorType
from costmodel.vectorize.loop.accumulators.base import Accumulator
from costmodel.vectorize.loop.tails import Tail

SCALAR, LLVM = "scalar", "llvm"
ACCUMULATORS = ("wide", "narrow", "packed", "partial", "in-loop")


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
    is_woven: bool = False
    """Whether its interleaved steps take turns, one instruction each. That hides latency, and needs more registers."""

    @property
    def accumulator(self) -> str:
        return "+".join(dict.fromkeys(each.kind for each in self.width.accumulators)) or "none"

    @property
    def name(self) -> str:
        """Such as `narrow-32x4-overlap`, or `wide-nx4x2-masked` with scalable vectors."""
        shape = self.width.shape
        lanes = f"{'nx' * shape.scalable}{shape.lanes}x{self.interleave}"
        return f"{self.accumulator}-{lanes}-{self.tail}{'-carried' * self.is_carried}"
