"""C++ and Rust names as their authors wrote them."""

from __future__ import annotations

import re
from functools import lru_cache

_LONGEST = 4096
"""The demangler recurses, in native code."""

_RUST_HASH = re.compile(r"::h[0-9a-f]{16}( \(.*\))?$")
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}


@lru_cache(maxsize=4096)
def demangled(name: str) -> str:
    """`name` itself if it is not mangled."""
    if not name.startswith(("_Z", "_R", "?")) or len(name) > _LONGEST:
        return name
    from pycxxfilt import demangle

    try:
        text = demangle(name) or name
    except ValueError:
        return name
    if not _RUST_HASH.search(text):
        return text
    path = _RUST_HASH.sub("", text).replace("::_$", "::$").removeprefix("_" * text.startswith("_$")).replace("..", "::")
    return re.sub(
        r"\$(?:u([0-9a-f]{2})|(\w\w?))\$", lambda m: chr(int(m[1], 16)) if m[1] else _RUST_ESCAPES.get(m[2], m[0]), path
    )


def spellings(name: str) -> list[str]:
    """Each way to ask for a function, the most exact first: `_ZN1a1fIiEEvT_`, `void a::f<int>(int)`, ..., `f`."""
    full = demangled(name)
    if full == name:
        return [name]
    depth, start, end, plain = 0, 0, len(full), ""
    for at, letter in enumerate(full.replace("(anonymous namespace)", "_" * 21).replace("operator()", "_" * 10)):
        if letter == "(" and not depth:
            end = at
            break
        depth += (letter == "<") - (letter == ">")
        if letter == " " and not depth:  # The end of a template's result type.
            start, plain = at + 1, ""
        elif not depth and letter != ">":
            plain += full[at]
    return list(dict.fromkeys([name, full, full[start:], full[start:end], plain, plain.rpartition("::")[2]]))
