"""Reading files as people save them, and writing files whole or not at all."""

from __future__ import annotations

import json
import os
import re
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress

from costmodel import limits
from costmodel.errors import InputError

PathLike = str | os.PathLike[str]

_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}
"""For the surrogate of each byte, its letter."""


def display_name(path: PathLike) -> str:
    return "<stdin>" if path == "-" else os.fspath(path)


def read_bytes(path: PathLike, limit: int = limits.FILE_BYTES) -> bytes:
    """The contents of a file, or of standard input for `-`."""
    try:
        if path == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed; name a file")
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with open(path, "rb") as file:
                if (size := os.fstat(file.fileno()).st_size) > limit:
                    raise _too_large(path, limit)
                data = file.read() if size else file.read(limit + 1)  # A device or a pipe has no size, and may not end.
    except IsADirectoryError:
        raise InputError("this is a folder; name a file", path) from None
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", display_name(path)) from None
    if len(data) > limit:
        raise _too_large(path, limit)
    return data


def _too_large(path: PathLike, limit: int) -> InputError:
    return InputError(f"the file is over the limit of {limit / 2**20:g} MiB; split it", display_name(path))


def _decoded(data: bytes, name: str) -> tuple[str, str]:
    """The text and its encoding, which is UTF-8, UTF-16 or UTF-32. A byte that is not UTF-8 becomes a surrogate."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogateescape"), encoding
    except UnicodeError:
        raise InputError(f"the file is broken {encoding.upper()}; save it as UTF-8", name) from None


def to_utf8(data: bytes, name: str) -> bytes:
    """Text without its byte order mark, UTF-16, carriage returns or a terminal's colours. Other bytes stay."""
    data = _decoded(data, name)[0].encode(errors="surrogateescape")
    if b"\x1b[" in data:
        data = re.sub(rb"\x1b\[[0-9;]*[mK]", b"", data)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (position := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, position) + 1
        raise InputError("NUL byte: the file is damaged, or is not text", name, line)
    return data


def read_text(path: PathLike, limit: int = limits.FILE_BYTES) -> str:
    """A text file in UTF-8, UTF-16, UTF-32 or Latin-1, with any line ending."""
    text = to_utf8(read_bytes(path, limit), display_name(path)).decode(errors="surrogateescape")
    return text if text.isascii() else text.translate(_LATIN_1)


def line_ending(data: bytes, name: str) -> str:
    """That of the first line."""
    found = re.search(r"\r\n?|\n", _decoded(data, name)[0])
    return found[0] if found else "\n"


def is_standard_output(path: PathLike) -> bool:
    return _descriptor(path) == 1


def _descriptor(path: PathLike) -> int | None:
    """The open stream that a name such as `/dev/stdout` stands for. The file behind it must not be replaced."""
    name = os.fspath(path)
    for _ in range(8):
        if found := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,6})", name):
            return int(found[1])
        if name in _STREAMS or not os.path.islink(name):
            break
        name = os.path.abspath(os.path.join(os.path.dirname(name), os.readlink(name)))
    return _STREAMS.get(name)


def write_bytes(path: PathLike, data: bytes) -> None:
    """Replace `path` in one step, so that an interruption leaves the old file whole. `-` is standard output."""
    descriptor = _descriptor(path)
    if descriptor == 1:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        if descriptor is not None:
            with open(descriptor, "wb", closefd=False) as file:
                file.write(data)
            return
        mode = os.stat(path).st_mode if os.path.exists(path) else None
        if mode is None or stat.S_ISREG(mode):
            replace_all({path: data}, durable=True)
        else:  # A device or a pipe must not be renamed over; a folder raises here.
            with open(path, "wb") as file:
                file.write(data)
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise InputError(f"cannot write the file: {cause}", path) from None


def replace_all(contents: Mapping[PathLike, bytes], *, durable: bool = False) -> None:
    """Each file in one step, and none until all are written. What is `durable` also outlasts a loss of power."""
    written: dict[str, str] = {}
    try:
        for path, data in ((os.path.realpath(name), data) for name, data in contents.items()):
            if (is_there := os.path.exists(path)) and not os.access(path, os.W_OK):
                raise PermissionError(13, "Permission denied")
            written[path] = os.path.join(os.path.dirname(path), f".costmodel-{os.urandom(6).hex()}.tmp")
            with open(written[path], "xb") as file:
                file.write(data)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            if is_there:
                os.chmod(written[path], stat.S_IMODE(os.stat(path).st_mode))
        for path, temporary in written.items():
            os.replace(temporary, path)
    finally:
        for temporary in filter(os.path.exists, written.values()):
            os.unlink(temporary)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="surrogateescape"))


def write_text_like(path: PathLike, text: str, model: PathLike) -> None:
    """In the encoding, byte order mark and line ending of the file `model`, if it is one and they can hold `text`."""
    if path != "-" and model != "-" and os.path.isfile(model):
        old, encoding = _decoded(data := read_bytes(model), os.fspath(model))
        encoding = encoding if old == old.translate(_LATIN_1) else "latin-1"
        with suppress(UnicodeEncodeError):
            return write_bytes(path, text.replace("\n", line_ending(data, os.fspath(model))).encode(encoding))
    return write_text(path, text)
