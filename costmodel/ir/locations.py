"""Where an instruction comes from: its line in the user's IR file, and its place in the source language."""

from __future__ import annotations

import re
from functools import lru_cache
from os.path import basename
from typing import NamedTuple

from costmodel.errors import InputError
from costmodel.ir.metadata import attachments, node_of
from costmodel.ir.values import Function, Instruction, Module, Value, plain_name

_DEFINE = re.compile(r'\s*define\b[^@]*(@(?:[-\w.$]+|"[^"]*"))')
# Lines of a body that start no instruction: labels, comments, debug records and continuations.
_NO_INSTRUCTION = re.compile(
    r'\s*($|;|#dbg_|[]{]|([-\w.$]+|"[^"]*"):|i\d+ |(to|cleanup|catch|filter)\b|(tail )?call void @llvm\.dbg\.)'
)


class SourceLocation(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def _code_lines(lines: list[str]) -> dict[str, list[int]]:
    """For each function, the index of its `define` and of each of its instructions."""
    functions: dict[str, list[int]] = {}
    current: list[int] | None = None
    for index, line in enumerate(lines):
        if define := _DEFINE.match(line):
            current = functions[define[1].replace('"', "")] = [index]
        elif line.lstrip().startswith("}"):
            current = None
        elif current is not None and not _NO_INSTRUCTION.match(line):
            current.append(index)
    return functions


@lru_cache(maxsize=4)
def _line_map(module: Module) -> dict[int, int]:
    written = _code_lines(module.source.split("\n"))
    mapping: dict[int, int] = {}
    for symbol, printed in _code_lines(module.lines).items():
        if original := written.get(symbol):
            same_layout = len(original) == len(printed)
            mapping.update(zip(printed, original if same_layout else original[:1] * len(printed), strict=True))
    return mapping


def written_line(module: Module, index: int) -> int | None:
    """The line of the user's file for an index into `module.lines`; the `define` if we cannot be exact."""
    found = _line_map(module).get(index)
    return None if found is None else found + 1


def place_of(instruction: Instruction) -> tuple[str, int | None, int | None]:
    """Its file, line and column: in the source, if it has debug info, and else in the user's IR."""
    module = instruction.block.function.module
    return source_location(instruction) or (module.path, written_line(module, instruction.line), None)


def file_and_line(instruction: Instruction) -> str:
    file, line, _ = place_of(instruction)
    return f"{file}:{line}" if line else file


def error_at(place: Instruction | Function, message: str) -> InputError:
    module = (place.block.function if isinstance(place, Instruction) else place).module
    line = written_line(module, place.line)
    if line is None and isinstance(place, Instruction) and (found := source_location(place)):
        line = found.line if basename(found.file) == basename(module.path) else None  # The user gave us the source.
    return InputError(message, module.path, line)


def source_location(instruction: Instruction, node: str = "") -> SourceLocation | None:
    """From debug info, if it has any. Code that was inlined from a header is placed at its call.

    `node` names another `DILocation` of the module than the instruction's own.
    """
    module, node = instruction.block.function.module, node or attachments(instruction).get("dbg", "")

    def field(node: str, name: str) -> str:
        return node_of(module, node).field(name)

    places: dict[str, SourceLocation] = {}
    while node and node not in places:
        filename = plain_name("@" + field(field(field(node, "scope"), "file"), "filename"))
        places[node] = SourceLocation(filename, int(field(node, "line") or 0), int(field(node, "column") or 0))
        node = field(node, "inlinedAt")
    calls = list(places.values())
    return next((place for place in calls if place.line and place.file == calls[-1].file), None)


def source_name(value: Value) -> str:
    """What the source calls it: by debug info, or else by the name that clang gave it, less clang's suffixes."""
    if isinstance(value, Instruction):
        module, record = value.block.function.module, f"#dbg_value({value.typed}, "
        lines = module.lines[value.line : value.block.terminator.line]
        for node in (line.partition(record)[2].partition(",")[0] for line in lines if record in line):
            if named := node_of(module, node).field("name"):
                return plain_name("@" + named)
    stem = re.fullmatch(r"[%@]([A-Za-z_]\w*)(\.(addr|sroa|i|lcssa|ph|promoted|pre)?\d*)*", value.name)
    return stem[1] if stem else value.name
