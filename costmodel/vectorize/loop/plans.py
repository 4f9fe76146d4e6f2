"""What a plan is: a width, an interleave count, an accumulator for each part of the loop, and a tail."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from costmodel.ir.types import I1, VectorType
from costmodel.vectorize.loop.accumulators.base import Accumulator
from costmodel.vectorize.loop.tails import Tail

SCALAR, LLVM = "scalar", "llvm"
ACCUMULATORS = ("wide", "narrow", "packed", "partial", "in-loop")


Recipe = dict[str, Any]
"""A plan as JSON, from which it can be built again for the same loop."""


class Width(NamedTuple):
    shape: VectorType
    """A mask with as many lanes."""
    accumulators: tuple[Accumulator, ...]


@dataclass(frozen=True)
class Plan:
    width: Width
    interleave: int
    tail: Tail
    shorter: tuple[Width, ...] = ()
    """Ever narrower ones: for a narrower tail; or, with an overlapping one, for a loop too short for `width`."""
    is_carried: bool = False
    """Whether its sums stay in vectors until the outer loop ends."""
    least: int = 0
    """A count below which the source's loop is quicker, and so is run."""
    is_alternating: bool = False
    """Whether its interleaved steps take turns, one instruction each. That hides latency, and needs more registers."""

    @property
    def widths(self) -> tuple[Width, ...]:
        return self.width, *self.shorter

    def behind(self, least: int) -> Plan:
        """With a test that leaves counts below `least` to the source's loop, and without the widths for only those."""
        pairs = pairwise(self.widths)
        used = tuple(each for above, each in pairs if self.tail is not Tail.OVERLAP or above.shape.lanes > least)
        return replace(self, least=max(least, self.least), shorter=used)

    @property
    def recipe(self) -> Recipe:
        def plain(width: Width) -> object:
            return width.shape.lanes, width.shape.scalable, [each.rank for each in width.accumulators]

        return vars(self) | {"width": plain(self.width), "shorter": list(map(plain, self.shorter))}

    @classmethod
    def from_recipe(cls, recipe: Recipe, options: Callable[[VectorType], list[list[Accumulator]]]) -> Plan:
        def width(lanes: int, scalable: bool, ranks: list[int]) -> Width:
            shape = VectorType(I1, lanes, scalable)
            return Width(shape, tuple(own[rank] for own, rank in zip(options(shape), ranks, strict=True)))

        widths = {"width": width(*recipe["width"]), "shorter": tuple(width(*each) for each in recipe["shorter"])}
        return cls(**{**recipe, **widths, "tail": Tail(recipe["tail"])})

    @property
    def accumulator(self) -> str:
        return "+".join(dict.fromkeys(each.kind for each in self.width.accumulators)) or "none"

    @property
    def name(self) -> str:
        """Such as `narrow-32x4-overlap`, or `wide-nx4x2-masked` with scalable vectors."""
        shape = self.width.shape
        lanes = f"{'nx' * shape.scalable}{shape.lanes}x{self.interleave}"
        return f"{self.accumulator}-{lanes}-{self.tail}{'-carried' * self.is_carried}"
