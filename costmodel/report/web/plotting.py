"""Where a chart's ticks and points lie in its SVG."""

from __future__ import annotations

import math
from dataclasses import dataclass

from costmodel.report.web.pictures import Chart

WIDTH, LEFT, RIGHT, TOP = 420, 54, 398, 10


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    """From zero to the largest value or beyond."""
    start: float
    end: float
    is_logarithmic: bool = False

    def at(self, value: float) -> float:
        """The logarithm is of one more than the value, since a price may be zero."""
        stretch = math.log1p if self.is_logarithmic else float
        return round(self.start + (self.end - self.start) * stretch(max(value, 0)) / stretch(self.ticks[-1]), 1)


def _even_ticks(largest: float, steps: list[float]) -> list[float]:
    """At most eight intervals, of the smallest step that allows it."""
    step = next(step for step in steps if largest <= 8 * step)
    return [step * count for count in range(max(1, math.ceil(largest / step)) + 1)]


def axes(chart: Chart) -> tuple[Axis, Axis]:
    points = [point for series in chart.series for point in series.points]
    x, y = max(point.x for point in points), max(point.y for point in points)
    decades = [10.0**power for power in range(len(str(int(max(x, y)))) + 1)]
    if chart.agreement:
        marks = [first * decade for decade in decades for first in ((1, 2, 5) if max(x, y) <= 200 else (1, 3))]
        ticks = [0, *marks[: next(at for at, mark in enumerate(marks) if mark >= max(x, y)) + 1]]
        return Axis(ticks, LEFT, RIGHT, True), Axis(ticks, 330, TOP, True)
    if chart.is_logarithmic:
        across, up = ([0, *decades[: next(at for at, mark in enumerate(decades) if mark >= end) + 1]] for end in (x, y))
        return Axis(across, LEFT, RIGHT, True), Axis(up, 240, TOP, True)
    lanes = _even_ticks(x, [2.0**power for power in range(int(x).bit_length() + 1)])
    costs = _even_ticks(y, [0.25, 0.5, *(first * decade for decade in decades for first in (1, 2, 5))])
    return Axis(lanes, LEFT, RIGHT), Axis(costs, 240, TOP)
