"""The one exception that bad input raises."""

from __future__ import annotations

from collections.abc import Iterable


class InputError(Exception):
    """Input that we cannot use. Prints as `FILE:LINE: error: what, and what to do`."""

    def __init__(self, message: str, path: object = None, line: int | None = None) -> None:
        super().__init__(message, path, line)
        self.message = message
        self.path = None if path is None else str(path)
        self.line = line

    def __str__(self) -> str:
        place = self.path or "costmodel"
        if self.path and self.line:
            place += f":{self.line}"
        return f"{place}: error: {self.message}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """`; did you mean 'x'?` for the closest known word in any letter case, or nothing if none is close.

    Of the closest few, one that starts with what was typed wins: `ad` is `add`, not `and`.
    """
    from difflib import get_close_matches

    typed, spellings = word[:200].lower(), {each.lower(): each for each in sorted(known)}
    close = get_close_matches(typed, spellings, n=3)
    completions = [each for each in close if each.startswith(typed)]
    return f"; did you mean {spellings[(completions or close)[0]]!r}?" if close else ""


def excerpt(text: str, length: int = 80) -> str:
    """Users' text, quoted and cut to fit in a message."""
    return repr(text if len(text) <= length else text[: length - 3] + "...")
