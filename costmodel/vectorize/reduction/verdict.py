"""The one verdict: whether a version of some code is faster than its baseline.

Whatever says "faster" asks `shortfall`, at the lengths of `lengths_for`. Reports give it the tables' cycles. Whatever
writes code gives it those of the compiled code, through `workflows.judge`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from costmodel.tables.target import Target

CLEAR_GAIN = 1.15
"""The least gain that counts. Tables and llvm-mca are each off by about this much in the median, so a smaller gain may
well be a loss."""

TIMED_GAIN = 1.05
"""The same for loops, if the table was timed on its processor. The wider margin would leave one loop in five over 10%
slower than its best plan."""

BLIND_GAIN = 1.5
"""The same for code that is written without llvm-mca, when the tables are the only check on themselves."""

ANY_GAIN = 1.01
"""The same for a whole function whose changed part has shown a clear gain already. Less is a tie."""

MOST_LOSS, SLACK = 1.15, 3.0
"""On a few elements, ours may keep the core busy for this multiple of the baseline's cycles, and this many more. That
pays for the test which sends short arrays to the source's loop. At the usual length, it may lose nothing."""

TIE = 1.02
"""On a longer array, ours may keep the core busy for this multiple. Two versions that are bound by the same loads
differ by less, whichever has the better tail."""

USUAL_TRIPS = 1000
"""The length that reports show, unless a loop has its own."""

EARLY_STOPS = (13, 37)
"""A search of a long array is also judged where it stops after this many elements."""

Lengths = Sequence[tuple[int, float]]
"""Trip counts, each with its weight."""

_ANY_LENGTH: Lengths = ((13, 0.1), (37, 0.2), (USUAL_TRIPS, 0.5), (9001, 0.2))
_ANY_ROW: Lengths = ((8, 0.15), (16, 0.15), (37, 0.2), (USUAL_TRIPS, 0.5))
"""A loop inside another is often a row of a small block."""

NOT_CLEARLY_FASTER, SLOWER_SOMEWHERE = "is not clearly faster", "is slower at some lengths"


class Cycles(NamedTuple):
    """Of one run of some code."""

    busy: float
    """Those that it adds to other work, or to more runs like it."""
    waiting: float = 0.0
    """Those that it takes besides, for a caller that needs its result at once."""

    @property
    def total(self) -> float:
        return self.busy + self.waiting


class Trial(NamedTuple):
    """Both versions on one input."""

    before: Cycles
    after: Cycles
    weight: float = 1.0
    """Its share in the mean. With none, the trial only guards against a loss."""
    is_usual: bool = True
    """Whether it is at the length that reports show."""
    is_longer: bool = False

    @classmethod
    def of(cls, before: float, after: float, weight: float = 1.0) -> Trial:
        return cls(Cycles(before), Cycles(after), weight)

    @property
    def is_loss(self) -> bool:
        if self.is_longer:
            return not (self.after.busy <= self.before.busy * TIE and self.after.total <= self.before.total * MOST_LOSS)
        if self.is_usual:
            return not (self.after.total <= self.before.total and self.after.busy <= self.before.busy)
        return not self.after.busy <= self.before.busy * MOST_LOSS + SLACK


def clear_gain(target: Target) -> float:
    """The least gain that counts for a loop."""
    return TIMED_GAIN if target.timed else CLEAR_GAIN


def lengths_for(known: int | None, most: int | None, *, is_nested: bool, unrolled: int = 1) -> tuple[int, Lengths]:
    """The trip count to show, and those that decide, for a loop that makes `known` trips or at `most` so many.

    The usual lengths are numbers of elements, so a loop that is `unrolled` makes fewer trips.
    """
    if known:
        return min(known, most or known), ((min(known, most or known), 1.0),)
    if most and most * unrolled < USUAL_TRIPS:
        return most, ((max(1, most // 4), 0.3), (max(1, most * 2 // 3), 0.3), (most, 0.4))
    lengths = ((math.ceil(count / unrolled), weight) for count, weight in (_ANY_ROW if is_nested else _ANY_LENGTH))
    return math.ceil(USUAL_TRIPS / unrolled), tuple((min(trips, most or trips), weight) for trips, weight in lengths)


def mean_cycles(cycles: Callable[[int], float], lengths: Lengths) -> float:
    """The weighted geometric mean."""
    return math.exp(sum(weight * math.log(max(cycles(trips), 0.01)) for trips, weight in lengths))


def trials_at(before: Callable[[int], Cycles], after: Callable[[int], Cycles], lengths: Lengths) -> list[Trial]:
    usual = max(lengths, key=lambda each: each[1])[0]
    return [Trial(before(trips), after(trips), weight, trips == usual, trips > usual) for trips, weight in lengths]


def mean_gain(trials: Iterable[Trial]) -> float:
    """The weighted geometric mean."""
    gains = ((max(each.before.total, 0.01) / max(each.after.total, 0.01), each.weight) for each in trials)
    return math.prod(gain**weight for gain, weight in gains if weight)


def shortfall(trials: Sequence[Trial], least_gain: float = CLEAR_GAIN) -> str:
    """Why the version is no better than its baseline, as the end of a sentence; empty if it is better."""
    if not mean_gain(trials) >= least_gain:
        return NOT_CLEARLY_FASTER
    return SLOWER_SOMEWHERE if any(each.is_loss for each in trials) else ""
