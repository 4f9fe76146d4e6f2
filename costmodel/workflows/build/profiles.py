"""`cc --only`: the functions that are worth the time, from a list or from the text of `perf report`."""

from __future__ import annotations

import re
from collections.abc import Collection

from costmodel import files
from costmodel.errors import InputError

_SAMPLE = r"\s*[\d.,]+%.*?\[([.kguH])\] +(.*?)(?: {2,}.*)?"
_COPY = r"(\.(?:part|isra|constprop|cold|llvm|specialized|costmodel)\b[-\w.]*)+$|@.*"
"""What compilers and linkers add to the name of a function."""


def wanted_functions(path: str) -> set[str] | None:
    """None without a file. A list has a name on each line, as in the source or as the linker has it."""
    if not path:
        return None
    lines = [line for line in map(str.strip, files.read_text(path).split("\n")) if line and not line.startswith("#")]
    if samples := [found for line in lines if (found := re.fullmatch(_SAMPLE, line))]:
        lines = [found[2] for found in samples if found[1] == "."]
    if not lines:
        raise InputError("--only needs the names of functions, one on each line, or the text of `perf report`", path)
    return {re.sub(_COPY, "", line).replace(" ", "") for line in lines}


def is_wanted(name: str, wanted: Collection[str]) -> bool:
    name = re.sub(_COPY, "", name)
    if name in wanted or not name.startswith("_Z"):
        return name in wanted
    from costmodel.ir.demangling import spellings

    return any(each.replace(" ", "") in wanted for each in spellings(name))
