"""Read users' IR: LLVM parses and verifies it in a child process, and we read what it prints."""

from __future__ import annotations

import re

from costmodel import files
from costmodel.errors import InputError
from costmodel.ir.locations import written_line
from costmodel.ir.parser import LineError, parse_normalised
from costmodel.ir.values import Module
from costmodel.llvm.api import normalise
from costmodel.llvm.child import LlvmError

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def read_module(path: files.PathLike) -> Module:
    """A `.ll` or `.bc` file, or standard input for `-`."""
    return parse_module(files.read_bytes(path), files.display_name(path))


def parse_module(source: str | bytes, name: str = "<string>") -> Module:
    """Textual IR or bitcode. `name` stands for it in messages."""
    data = source.encode(errors="surrogateescape") if isinstance(source, str) else source
    text = "" if data.startswith(_BITCODE_MAGIC) else _escaped_text(data, name)
    try:
        printed = normalise(text or data)
    except LlvmError as error:
        raise _explain(str(error), text, name) from None
    try:
        module = parse_normalised(printed, name)
    except LineError as error:
        error.module.source = text
        raise InputError(error.message, name, written_line(error.module, error.index)) from None
    module.source = text
    return module


def _escaped_text(data: bytes, name: str) -> str:
    """ASCII that means the same to LLVM. Decoding instead would change the length of `c"..."` strings."""
    data = files.to_utf8(data, name)
    if not data.strip():
        raise InputError("the file is empty; expected LLVM IR", name)
    if not data.isascii():
        data = re.sub(rb"[\x80-\xff]", lambda byte: b"\\%02X" % byte[0][0], data)
    return data.decode("ascii")


def _explain(said: str, text: str, name: str) -> InputError:
    if found := re.search(r"<string>:(\d+):\d+: error: (.*)", said):
        return InputError(found[2], name, int(found[1]))
    cause, *culprits = (line.strip() for line in said.strip().split("\n"))
    if cause.startswith("LLVM bitcode parsing error"):
        return InputError(f"cannot read the bitcode: {' '.join(culprits)}", name)
    if not culprits:
        return InputError(cause, name)
    lines = (number for number, line in enumerate(text.split("\n"), 1) if line.strip().startswith(culprits[0]))
    return InputError(f"invalid IR: {cause} ({culprits[0][:200]})", name, next(lines, None))
