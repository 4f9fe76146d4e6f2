"""Reports as terminal text, Markdown and JSON."""

from __future__ import annotations

import json
import re
import textwrap

from costmodel.report.document import Cell, Code, Heading, Marked, Plain, Report, Table, Text, number

WIDTH = 100

_COLOURS = {"good": "32", "bad": "31", "note": "33", "heading": "1"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_HARMLESS = b"\t\n" + bytes(range(0x20, 0x7F))
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?!\d)")
_NUMERIC = re.compile(r"[-+]?[\d.,]+%?\*?|invalid|-|")


def render(report: Report, output_format: str, *, colour: bool = False) -> str:
    if output_format == "json":
        return json.dumps(report.data) + "\n"
    blocks = [block for block in report.blocks if isinstance(block, Plain)]
    if output_format == "markdown":
        return "\n\n".join(map(_markdown, blocks)) + "\n"
    parts = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        tight = following is None or (isinstance(block, Heading) and not isinstance(following, Heading))
        parts += [_text(block, colour), "\n" if tight else "\n\n"]
    return "".join(parts)


def cell_text(cell: Cell) -> str:
    if isinstance(cell, Marked):
        return cell.text
    return "" if cell is None else number(cell) if isinstance(cell, float) else str(cell)


def printable(text: str) -> str:
    """Users' text cannot steer the terminal."""
    if text.isascii() and not text.encode().translate(None, _HARMLESS):  # Far quicker on a long text.
        return text
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def numeric_columns(table: Table) -> list[bool]:
    return [
        all(_NUMERIC.fullmatch(cell_text(row[column])) for row in table.rows) for column in range(len(table.headers))
    ]


def _painted(text: str, tone: str, colour: bool) -> str:
    if not (colour and tone):
        return text
    return "\n".join(f"\x1b[{_COLOURS[tone]}m{line}\x1b[0m" for line in text.split("\n"))


def _wrapped(text: str, width: int, *, break_words: bool) -> str:
    lines = printable(text).split("\n")
    options = {"break_long_words": break_words, "break_on_hyphens": False}
    return "\n".join(line if len(line) <= width else textwrap.fill(line, width, **options) for line in lines)  # type: ignore[arg-type]


def _text(block: Plain, colour: bool) -> str:
    if isinstance(block, Heading):
        heading = _painted(_wrapped(block.text, WIDTH, break_words=False), "heading", colour)
        return heading if block.level else f"{heading}\n{'=' * min(len(block.text), WIDTH)}"
    if isinstance(block, Text):
        return _painted(_wrapped(block.text, WIDTH, break_words=False), block.tone, colour)
    return printable(block.text.rstrip("\n")) if isinstance(block, Code) else _text_table(block, colour)


def _text_table(table: Table, colour: bool) -> str:
    """The widest columns wrap until the table fits."""
    from tabulate import tabulate

    rows = [table.headers, *table.rows]
    columns = range(len(table.headers))
    widths = [max(len(line) for row in rows for line in printable(cell_text(row[at])).split("\n")) for at in columns]
    padding = 2  # Between columns; tabulate also keeps a column this much wider than its header.
    headers = [max(map(len, header.split("\n"))) for header in table.headers]

    def total() -> int:
        return sum(
            max(width, min(header, width) + padding) + padding for width, header in zip(widths, headers, strict=True)
        )

    widths = [min(width, WIDTH) for width in widths]
    while total() - padding > WIDTH and max(widths) > 8:
        widths[widths.index(max(widths))] -= 1
    cells = [
        [
            _painted(_wrapped(cell_text(cell), width, break_words=True), getattr(cell, "tone", ""), colour)
            for cell, width in zip(row, widths, strict=True)
        ]
        for row in rows
    ]
    alignment = ["right" if numeric else "left" for numeric in numeric_columns(table)] if table.rows else None
    text = tabulate(cells[1:], cells[0], disable_numparse=True, colalign=alignment, preserve_whitespace=True)
    return "\n".join(line.rstrip() for line in text.split("\n"))


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text).replace("\n", " "))


def _markdown(block: Plain) -> str:
    if isinstance(block, Heading):
        return f"{'#' * (block.level + 1)} {_escaped(block.text)}"
    if isinstance(block, Text):
        return _escaped(block.text)
    if isinstance(block, Code):
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", block.text)), default=0))
        return f"{fence}{block.language}\n{printable(block.text.rstrip())}\n{fence}"
    rule = ["---:" if numeric else "---" for numeric in numeric_columns(block)]
    headers, *rows = ([_escaped(cell_text(cell)) for cell in row] for row in [block.headers, *block.rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [headers, rule, *rows])
