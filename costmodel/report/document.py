"""A report: JSON data for programs, and blocks for people. Blocks hold plain text; each renderer escapes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from costmodel.report.web.pictures import Picture
from costmodel.tables.kinds import CostKind

Tone = Literal["", "good", "bad", "note"]


class Marked(NamedTuple):
    """A table cell that is coloured where colour is available."""

    text: str
    tone: Tone


Cell = str | int | float | None | Marked
"""Numbers are aligned to the right; None is an empty cell."""


class Heading(NamedTuple):
    text: str
    level: int = 1


class Text(NamedTuple):
    """A paragraph."""

    text: str
    tone: Tone = ""


class Code(NamedTuple):
    """Lines shown exactly as they are."""

    text: str
    language: str = ""


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def trimmed(self, kept: int = 0) -> Table:
        """Without the columns, after the first `kept`, that have nothing in any row."""
        shown = [at for at in range(len(self.headers)) if at < kept or any(row[at] for row in self.rows)]
        return Table([self.headers[at] for at in shown], [[row[at] for at in shown] for row in self.rows])


Plain = Heading | Text | Code | Table
Block = Plain | Picture


class Report(NamedTuple):
    data: object
    blocks: Sequence[Block]
    title: str = "Report"
    """Of a web page."""


class Section(NamedTuple):
    """Part of a report. Sections add up to the whole."""

    data: dict[str, object]
    blocks: Sequence[Block]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def unit_of(kind: CostKind) -> str:
    return "instructions" if kind is CostKind.CODE_SIZE else "cycles"


def number(value: float | None) -> str:
    """A price for people: at most two decimals, and `invalid` for None."""
    return "invalid" if value is None else f"{value + 0.0:.2f}".rstrip("0").rstrip(".")


def json_number(value: float | None) -> float | None:
    """A price for programs: whole numbers without a point, and no floating-point dust."""
    if value is None:
        return None
    rounded = round(value, 6)
    return int(rounded) if rounded == int(rounded) else rounded


def one_or_list(items: Sequence[object]) -> object:
    """JSON for one target and cost kind is an object; for several, a list of them."""
    return items[0] if len(items) == 1 else list(items)
