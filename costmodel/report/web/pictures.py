"""The blocks that only a web page shows. Like all blocks, they hold plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Point(NamedTuple):
    x: float
    y: float
    label: str


class Series(NamedTuple):
    name: str
    """Empty for rings, which are measurements and share one entry in the legend."""
    colour: str
    """A form's or a model's name, which the style sheet knows."""
    points: Sequence[Point]
    mark: Literal["line", "dot", "ring"] = "dot"


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    agreement: bool = False
    """Whether y should equal x. Both axes are then the same and logarithmic, with the diagonal drawn."""
    is_logarithmic: bool = False


class Charts(NamedTuple):
    charts: Sequence[Chart]


class Bar(NamedTuple):
    """Bars with the same unit share a scale across the cards of a row."""

    unit: str
    value: float | None
    is_measured: bool


class Card(NamedTuple):
    """One form of a reduction."""

    title: str
    colour: str
    badge: str
    note: str
    bars: Sequence[Bar]
    assembly: str
    ir: str


class Cards(NamedTuple):
    """Side by side, under a summary that folds them away."""

    summary: str
    detail: str
    cards: Sequence[Card]
    is_open: bool = True


Picture = Charts | Cards
