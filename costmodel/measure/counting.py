"""Split assembly into functions, and count the instructions that are work."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

_FUNCTION_TYPE = re.compile(r"\s*\.type\s+(.+),\s*[@%]function")
_END = re.compile(r"[.$]L?func_end\d+:|\s*end_function")
_COMMENT_STARTS = ("#", ";", "//", "@", "!")


@dataclass(frozen=True)
class Compiled:
    """The real code of one function."""

    name: str
    instructions: int
    """Without returns, waits and padding; a dual issue is two."""
    work: tuple[str, ...]
    """The lines that were counted."""
    assembly: str
    """Every label and instruction."""


@cache
def _matcher(not_work: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern names a mnemonic, or a whole instruction; `*` is any text."""
    choices = "|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in not_work)
    return re.compile(f"(?:{choices or '(?!)'})(?: |$)")


def _unquoted(symbol: str) -> str:
    if not symbol.startswith('"'):
        return symbol
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], symbol[1:-1])


def split_functions(assembly: str, not_work: tuple[str, ...]) -> dict[str, Compiled]:
    """By symbol."""
    is_not_work = _matcher(not_work).match
    functions = {}
    symbol: str | None = None
    shown: list[str] = []
    work: list[str] = []
    for line in assembly.split("\n"):
        if symbol is None:
            if declared := _FUNCTION_TYPE.match(line):
                symbol, shown, work = _unquoted(declared[1]), [], []
            continue
        text = " ".join(line.split())
        if _END.match(line):
            count = sum(1 + instruction.count(" :: ") for instruction in work)
            functions[symbol] = Compiled(symbol, count, tuple(work), "\n".join(shown))
            symbol = None
        elif text.endswith(":"):
            if re.match(r"[.$]L?BB", text):
                shown.append(text)
        elif text and line[0].isspace() and not text.startswith((".", *_COMMENT_STARTS)):
            shown.append("  " + text)
            if not is_not_work(text):
                work.append(text)
    return functions
