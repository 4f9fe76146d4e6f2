"""Read users' IR: LLVM parses and verifies it in a child process, and we read what it prints."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from threading import Thread

from costmodel import files, limits
from costmodel.errors import InputError
from costmodel.ir import diagnosis
from costmodel.ir.locations import written_line
from costmodel.ir.parser import LineError, parse_normalised
from costmodel.ir.types import ArrayType, StructType, Type, members
from costmodel.ir.values import Function, Module
from costmodel.llvm.api import normalise
from costmodel.llvm.child import LlvmError

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def read_module(path: files.PathLike) -> Module:
    """A `.ll` or `.bc` file, or standard input for `-`."""
    return parse_module(files.read_bytes(path), files.display_name(path))


def parse_module(source: str | bytes, name: str = "<string>") -> Module:
    """Textual IR or bitcode. `name` stands for it in messages."""
    return parse_source(source, name, bodies=True)


def read_bodies(functions: Iterable[Function]) -> Iterator[Function]:
    """Each function, with its blocks."""
    for function in functions:
        if not function.blocks and function.module.read_body:
            try:
                function.module.read_body(function)
            except LineError as error:
                raise InputError(error.message, error.path, written_line(error.module, error.index)) from None
        yield function


def parse_source(source: str | bytes, name: str, *, bodies: bool) -> Module:
    """Without `bodies`, each is left for `read_bodies`."""
    data = source.encode(errors="surrogateescape") if isinstance(source, str) else source
    text, printed = _ahead.pop().result(data, name) if _ahead else _normalised(data, name)
    try:
        module = parse_normalised(printed, name, bodies=bodies)
    except LineError as error:
        error.module.source = text
        raise InputError(error.message, name, written_line(error.module, error.index)) from None
    _refuse_deep_structures(module)
    module.source, module.saved = text, data if text else b""
    return module


def _normalised(data: bytes, name: str) -> tuple[str, str]:
    """The text as written, which is empty for bitcode, and as LLVM prints it."""
    text = "" if data.startswith(_BITCODE_MAGIC) else _escaped_text(data, name)
    try:
        return text, normalise(text or data)
    except LlvmError as error:
        raise diagnosis.explain(str(error), text, name) from None


class _ReadAhead(Thread):
    def __init__(self, path: str) -> None:
        super().__init__(daemon=True)
        self._path, self._data = path, b""
        self._outcome: tuple[str, str] | InputError | None = None

    def run(self) -> None:
        try:
            self._data = files.read_bytes(self._path)
            self._outcome = _normalised(self._data, self._path)
        except InputError as error:
            self._outcome = error
        except MemoryError:
            pass  # It is met again, and reported, by whoever wants the file.

    def result(self, data: bytes, name: str) -> tuple[str, str]:
        self.join()
        if self._outcome is None or (data, name) != (self._data, self._path):
            return _normalised(data, name)
        if isinstance(self._outcome, InputError):
            raise self._outcome
        return self._outcome


_ahead: list[_ReadAhead] = []
os.register_at_fork(before=lambda: _ahead[0].join() if _ahead else None)


def read_ahead(path: str) -> None:
    """Have LLVM read a file of IR that will be the next one parsed, while this process does something else."""
    _ahead[:] = [_ReadAhead(path)]
    _ahead[0].start()


def _escaped_text(data: bytes, name: str) -> str:
    """ASCII that means the same to LLVM. Decoding instead would change the length of `c"..."` strings."""
    diagnosis.refuse_other_formats(data, name)
    data = files.to_utf8(data, name)
    if not data.strip():
        raise InputError("the file is empty; expected LLVM IR", name)
    if not data.isascii():
        data = re.sub(rb"[\x80-\xff]", lambda byte: b"\\%02X" % byte[0][0], data)
    text = data.decode("ascii")
    diagnosis.refuse_wide_vectors(text, name)
    return text


def _refuse_deep_structures(module: Module) -> None:
    """A line shows how deep a literal type is, but named ones can nest through any number of lines."""
    level: set[Type] = set(module.types.values())
    for _ in range(limits.NESTING + 1):
        level = {inner for ty in level for inner in members(ty) if isinstance(inner, ArrayType | StructType)}
    if level:
        raise InputError(f"named types are nested deeper than the limit of {limits.NESTING}", module.path)
