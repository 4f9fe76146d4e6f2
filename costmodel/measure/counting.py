"""Split assembly into functions, and count the instructions that are work."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cache

_FUNCTION_TYPE = re.compile(r"\s*\.type\s+(.+),\s*[@%]function")
_LABEL = re.compile(r"(\S.*):")
_BLOCK_LABEL = re.compile(r"([.$]L?|L)BB")
_END = re.compile(r"([.$]L?|L)func_end\d+:|\s*end_function")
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
    name = re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], symbol[1:-1])
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def split_functions(assembly: str, not_work: tuple[str, ...], symbols: Container[str] = ()) -> dict[str, Compiled]:
    """By symbol. Only ELF marks its functions; in Mach-O and COFF, one starts at each label among `symbols`."""
    is_not_work = _matcher(not_work).match
    bodies: dict[str, tuple[list[str], list[str]]] = {}
    body: tuple[list[str], list[str]] | None = None
    is_elf = re.search(r"(?m)^\s*\.type\s.*[@%]function", assembly) is not None
    for line in assembly.split("\n"):
        if is_elf:
            start = None if body else _FUNCTION_TYPE.match(line)
        else:
            label = _LABEL.fullmatch(line)
            start = label if label and (_unquoted(label[1]) in symbols or "OUTLINED_FUNCTION" in line) else None
        if start:
            body = bodies[_unquoted(start[1])] = [], []
        elif body is None or _END.match(line):
            body = None
        elif (text := " ".join(line.split())).endswith(":"):
            if _BLOCK_LABEL.match(text):
                body[0].append(text)
        elif text and line[0].isspace() and not text.startswith((".", *_COMMENT_STARTS)):
            body[0].append("  " + text)
            if not is_not_work(text):
                body[1].append(text)
    return {
        symbol: Compiled(symbol, sum(1 + each.count(" :: ") for each in work), tuple(work), "\n".join(shown))
        for symbol, (shown, work) in bodies.items()
    }
