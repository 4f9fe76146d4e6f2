"""Reports as terminal text, Markdown and JSON."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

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
    if len(text := printable(text)) <= width:
        return text
    lines = text.split("\n")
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
    rows = [table.headers, *table.rows]
    texts = [[printable(cell_text(cell)) for cell in row] for row in rows]
    widths = [min(_width(*column), WIDTH) for column in zip(*texts, strict=True)]
    padding = 2  # Between columns. A column is also this much wider than its header.
    headers = list(map(_width, table.headers))

    def total() -> int:
        return sum(
            max(width, min(header, width) + padding) + padding for width, header in zip(widths, headers, strict=True)
        )

    while total() - padding > WIDTH and max(widths) > 8:
        widths[widths.index(max(widths))] -= 1
    texts = [
        [_wrapped(text, width, break_words=True) for text, width in zip(row, widths, strict=True)] for row in texts
    ]
    widths = [max(_width(header) + padding, _width(*cells)) for header, *cells in zip(*texts, strict=True)]
    are_numeric = numeric_columns(table) if table.rows else [False] * len(widths)

    def lines(row: Sequence[Cell], cells: Sequence[str]) -> Iterator[str]:
        for parts in zip_longest(*(text.split("\n") for text in cells), fillvalue=""):
            shown = []
            for cell, part, width, is_numeric in zip(row, parts, widths, are_numeric, strict=True):
                painted, rest = (
                    _painted(part, getattr(cell, "tone", ""), colour and bool(part)),
                    " " * (width - len(part)),
                )
                shown.append(rest + painted if is_numeric else painted + rest)
            yield (" " * padding).join(shown).rstrip()

    head, *body = map(lines, rows, texts)
    return "\n".join(chain(head, [(" " * padding).join("-" * width for width in widths)], *body))


def _width(*texts: str) -> int:
    return max(map(len, "\n".join(texts).split("\n")))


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
