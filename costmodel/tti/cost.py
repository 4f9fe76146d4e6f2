"""A price, with its derivation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from costmodel.tables.measured import Pressure
from costmodel.tables.nodes import Location


class Step(NamedTuple):
    """One line of a derivation. Deeper steps explain the one above them."""

    text: str
    location: Location | None = None
    depth: int = 0

    def __str__(self) -> str:
        return "  " * self.depth + self.text + (f"  [{self.location}]" if self.location else "")


@dataclass(frozen=True, slots=True)
class Cost:
    """Instructions or cycles, perhaps fractional. Costs add, and multiply by a number.

    `value` is None if the target cannot do the work at all. That spreads through sums, and sorts last.
    """

    value: float | None
    steps: tuple[Step, ...] = ()
    pressure: Pressure = ()
    """For throughput: what the measured part of the work asks of each execution resource."""
    measured_cycles: float = 0.0
    """The part of `value` that `pressure` accounts for."""
    hand_written: bool = False
    """Whether a hand-written entry contributed."""
    latency: float = 0.0
    """For throughput: the cycles until the result is ready. A sum runs in turn, and a multiple side by side."""
    carried: float | None = None
    """The same from the arrival of its accumulator, where that was measured."""

    @property
    def is_valid(self) -> bool:
        return self.value is not None

    @property
    def bottleneck(self) -> float | None:
        """`value`, with measured work overlapping across resources. Work without resources does not overlap."""
        if self.value is None or not self.pressure:
            return self.value
        return max(0.0, self.value - self.measured_cycles) + max(0.0, *(cycles for _, cycles in self.pressure))

    def __add__(self, other: Cost) -> Cost:
        return total([(self, 1), (other, 1)], self.steps + other.steps)

    def __mul__(self, times: float) -> Cost:
        return total([(self, times)], self.steps)

    __rmul__ = __mul__

    def __lt__(self, other: Cost) -> bool:
        return self.value is not None and (other.value is None or self.value < other.value)

    def because(self, text: str) -> Cost:
        """The same cost, with `text` as the first line of its derivation."""
        below = (Step(step.text, step.location, step.depth + 1) for step in self.steps)
        steps = (Step(text), *below)
        return Cost(
            self.value, steps, self.pressure, self.measured_cycles, self.hand_written, self.latency, self.carried
        )

    def in_turn(self, times: float) -> Cost:
        """A multiple whose copies each wait for the last."""
        return replace(times * self, latency=times * self.latency, carried=self.carried and times * self.carried)

    def explain(self) -> list[str]:
        return [str(step) for step in self.steps]


FREE = Cost(0.0)


def total(costs: Iterable[tuple[Cost, float]], steps: tuple[Step, ...] = ()) -> Cost:
    """The sum of each cost times its count, with `steps` for its derivation."""
    value = measured = latency = 0.0
    carried = None
    valid, hand_written = True, False
    pressure: dict[str, float] = {}
    for cost, times in costs:
        valid &= cost.value is not None
        hand_written |= cost.hand_written
        value += (cost.value or 0.0) * times
        measured += cost.measured_cycles * times
        latency += cost.latency * ((times > 0) - (times < 0))
        carried = cost.carried if carried is None and times > 0 else carried
        for resource, cycles in cost.pressure:
            pressure[resource] = pressure.get(resource, 0.0) + cycles * times
    return Cost(value if valid else None, steps, tuple(pressure.items()), measured, hand_written, latency, carried)
