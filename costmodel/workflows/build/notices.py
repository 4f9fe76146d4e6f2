"""Tell the user, once for each build, that `cc` can improve nothing in it, and what to do about that."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from costmodel.workflows.build import cache
from costmodel.workflows.build.passing import SOURCES

_PROBE = r"conftest|CMake(Scratch|Tmp)|CompilerId|CMakeC\w*Compiler|meson-private|ztest\d|ffconf|\.conf_check"
"""In the paths of the programs that configure scripts try. Some of those take any output for a failure."""
_LOOP = rb"\b(for|while)\s*\((?!\s*0\s*\))"
_BUILD_FILES = ("Makefile", "GNUmakefile", "makefile", "CMakeCache.txt", "build.ninja")
_HOURS = 12


def notify(message: str, arguments: Sequence[str]) -> None:
    """Only about a command with a source file that has a loop, since no other could have gained."""
    sources = [word for word in arguments if word.endswith(SOURCES) and os.path.isfile(word)]
    if any(re.search(_PROBE, os.path.abspath(path)) for path in sources) or not any(map(_has_loop, sources)):
        return
    if _is_first(cache.key_of(message, _build_root())):
        print(f"costmodel cc: warning: nothing will be improved, since {message}", file=sys.stderr, flush=True)


def _has_loop(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return bool(re.search(_LOOP, file.read()))
    return False


def _build_root() -> str:
    """A recursive make runs its commands in many folders."""
    root = os.getcwd()
    while root != (parent := os.path.dirname(root)) and any(os.path.exists(f"{parent}/{n}") for n in _BUILD_FILES):
        root = parent
    return root


def _is_first(key: str) -> bool:
    """Of parallel commands, only one creates the mark. Without a cache there is no way to tell, and all stay silent."""
    mark = os.path.join(cache.folder(), key[0], f"{key}.said")
    with suppress(OSError):
        if os.stat(mark).st_mtime < time.time() - 3600 * _HOURS:
            os.unlink(mark)
    with suppress(OSError):
        os.makedirs(os.path.dirname(mark), exist_ok=True)
        os.close(os.open(mark, os.O_CREAT | os.O_EXCL, 0o666))
        return True
    return False
