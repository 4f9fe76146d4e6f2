"""What the reports of all analyses share: a section for each function, under each target."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import accumulate

from costmodel.ir.values import Block as IrBlock
from costmodel.ir.values import Function, Instruction, Value
from costmodel.report.document import Block, Heading, Report, Section, Text, one_or_list
from costmodel.tables.target import Target
from costmodel.workflows.analyze import Subject

MOST_LISTED = 300_000
"""Some listings grow with the square of a function's size. With more members than this in all, they are cut short."""


Analysis = Callable[[Function, Target | None], Section]


def analysis_report(subjects: Sequence[Subject], section: Analysis) -> Report:
    data, blocks = [], list[Block]()
    for target, own in subjects:
        functions = []
        for function in own:
            report = section(function, target)
            functions.append({"name": function.name, **report.data})
            blocks += (Heading(function.symbol + (f" on {target.name}" if target else "")), *report.blocks)
        data.append({"target": target.name if target else None, "functions": functions})
    return Report(one_or_list(data), blocks or [Text("The module defines no function.")])


def too_many(sets: Iterable[Sized]) -> bool:
    """Stops counting at MOST_LISTED."""
    return any(count > MOST_LISTED for count in accumulate(map(len, sets)))


def names(items: Iterable[Value | IrBlock]) -> list[str]:
    return [item.name for item in items]


def name_of(item: Value | IrBlock | None) -> str | None:
    return item.name if item else None


def spaced(words: Iterable[str]) -> str:
    return " ".join(words) or "-"


def one_line(value: Value) -> str:
    """An instruction without its metadata and later lines, or an argument with its type."""
    if not isinstance(value, Instruction):
        return value.typed
    line, more, _ = value.text.partition("\n")
    return (line if '"' in line else line.partition(", !")[0]) + (" ..." if more else "")
