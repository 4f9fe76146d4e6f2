"""The files of a project and their flags, from its `compile_commands.json`."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from costmodel import files
from costmodel.errors import InputError
from costmodel.llvm import clang

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc", "env")
_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-dumpbase", "-dumpdir")
_DROPPED = re.compile(
    r"-[cSE]$|-M|-Wp,-M|-o.|-g(?!cc)|-O[0g]$|-W(?!p,)|-pedantic|-+save-temps|--coverage|--$"
    r"|-f(lto|fat-lto|profile|test-coverage|sanitize|diagnostics|color|time-trace|stack-usage|plugin|\w+-prefix-map)"
)
"""What writes files, stops at warnings, instruments the code, or keeps it from being optimized."""
_OF_THE_MACHINE = re.compile(r"-m(?!llvm|s-)|--?target")
_CROSS_COMPILER = re.compile(r"(\w+-(?:\w+-)*\w+)-(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?$")
_DEEPEST_RESPONSE = 8


class Input(NamedTuple):
    path: str
    flags: tuple[str, ...] = ()
    """For clang, before the user's own."""


def is_project(path: str) -> bool:
    return path.lower().endswith(".json")


def read_project(path: str, *, own_machines: bool = True) -> list[Input]:
    """Its C, C++ and OpenCL files. Without `own_machines`, the flags that choose a processor are left out."""
    try:
        entries = json.loads(files.read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"this is no compilation database: {error.msg}", path, error.lineno) from None
    except (RecursionError, ValueError):
        entries = None
    if not isinstance(entries, list):
        raise InputError("this is no compilation database; expected a list of {directory, file, command}", path)
    inputs = []
    for number, entry in enumerate(entries, 1):
        try:
            folder = os.path.abspath(os.path.join(os.path.dirname(path), entry["directory"]))
            source = os.path.normpath(os.path.join(folder, entry["file"]))
            words = entry.get("arguments") or shlex.split(entry["command"] + "")
            if not isinstance(words, list) or "\0" in "".join([source, *words]):
                raise TypeError
            flags = _flags(words, folder, source, own_machines)
        except (KeyError, TypeError, ValueError, IndexError):
            raise InputError(
                f"entry {number} needs a directory, a file, and a command or its arguments", path
            ) from None
        if clang.language(source):
            is_below = source.startswith(os.getcwd() + os.sep)
            inputs.append(Input(os.path.relpath(source) if is_below else source, flags))
    if not inputs:
        raise InputError("this compilation database lists no C, C++ or OpenCL file", path)
    return inputs


def _flags(command: Sequence[str], folder: str, source: str, own_machines: bool) -> tuple[str, ...]:
    while os.path.basename(command[0]) in (*_LAUNCHERS, "costmodel"):
        command = command[2 if os.path.basename(command[0]) == "costmodel" else 1 :]
    cross = _CROSS_COMPILER.match(os.path.basename(command[0]))
    kept = [f"--target={cross[1]}"] if cross and own_machines else []
    words = _expanded(command[1:], folder, 0)
    for word in words:
        if word in _WITH_VALUE or (word in ("-target", "-arch") and not own_machines):
            next(words, None)
        elif word in ("-Xclang", "-mllvm"):
            kept += [word, next(words, "")]
        elif not (_DROPPED.match(word) or (not own_machines and _OF_THE_MACHINE.match(word))):
            kept += [word] * (os.path.normpath(os.path.join(folder, word)) != source)
    # Places are to be named from where the user stands, and not from the build folder.
    places = f"-fdebug-prefix-map={os.path.join(os.getcwd(), '')}="
    return (*kept, "-w", places, clang.WORKING_FOLDER + folder)


def _expanded(words: Sequence[str], folder: str, depth: int) -> Iterator[str]:
    for word in words:
        if (
            word.startswith("@")
            and depth < _DEEPEST_RESPONSE
            and os.path.isfile(name := os.path.join(folder, word[1:]))
        ):
            yield from _expanded(shlex.split(files.read_text(name)), folder, depth + 1)
        else:
            yield word
