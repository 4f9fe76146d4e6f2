"""What `cc` has worked out before, in files under `$XDG_CACHE_HOME/costmodel`.

An entry is named by a hash of all that it depends on, and appears in one step, so parallel builds need no lock. One
that is missing or damaged is worked out again. Those that have gone unused for longest make room for new ones.
"""

from __future__ import annotations

import os
import zlib
from _blake2 import blake2b  # `hashlib` would load OpenSSL, in every compilation.
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from costmodel import files

_SHARD_BYTES = 32 * 2**20
"""There are 16 shards."""
_BLOCK = 4096


def folder() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "costmodel")


def key_of(*parts: object) -> str:
    digest = blake2b(digest_size=20)
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode(errors="surrogateescape")
        digest.update(b"%d:" % len(data) + data)
    return digest.hexdigest()


@cache
def installation(*tools: str) -> str:
    """Changes whenever these programs do, or our code, its LLVM or any table that it can find."""
    package, llvmlite = os.path.dirname(files.__file__), find_spec("llvmlite")
    tables = [
        os.path.join(package, os.pardir, "targets"),
        *os.environ.get("COSTMODEL_TARGET_PATH", "").split(os.pathsep),
    ]
    paths = [path for each in (package, *filter(None, tables)) for path in _files_below(os.path.expanduser(each))]
    paths += filter(None, (*tools, llvmlite.origin if llvmlite else None))
    return stamp_of(paths)


def stamp_of(paths: Iterable[str]) -> str:
    """Changes whenever one of these files does, or goes."""
    stamps = []
    for path in sorted(paths):
        with suppress(OSError):
            stamps.append((path, (status := os.stat(path)).st_size, status.st_mtime_ns))
    return key_of(stamps)


def _files_below(top: str) -> Iterator[str]:
    """Those that hold code or tables."""
    for entry in os.scandir(top) if os.path.isdir(top) else ():
        if entry.name.endswith((".py", ".yaml", ".yml", ".json")):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
            yield from _files_below(entry.path)


def _path(kind: str, key: str) -> str:
    return os.path.join(folder(), key[0], f"{key}.{kind}")


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            name, _, data = zlib.decompress(file.read()).partition(b"\n")
    except (OSError, zlib.error):
        return None
    return data if name == os.path.basename(path).encode() else None


def load(kind: str, key: str) -> bytes | None:
    with suppress(OSError):
        os.utime(_path(kind, key))
    return _read(_path(kind, key))


def touch(kind: str, key: str) -> float:
    """When that was last done, or zero."""
    last = 0.0
    with suppress(OSError):
        last = os.stat(_path(kind, key)).st_mtime
    store(kind, key, b"")
    return last


def entries(kind: str) -> Iterator[bytes]:
    for parent, _, names in os.walk(folder()):
        yield from filter(None, (_read(os.path.join(parent, name)) for name in names if name.endswith(f".{kind}")))


def store(kind: str, key: str, data: bytes) -> None:
    """A cache that cannot be written is one that stays empty."""
    path = _path(kind, key)
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        files.replace_all({path: zlib.compress(b"%s\n%s" % (os.path.basename(path).encode(), data), 1)})
        if len(data) > 16 * _BLOCK or key[1] == "0":  # Small entries need not look at all the others every time.
            _trim(os.path.dirname(path))


class Answers(NamedTuple):
    """Of the tools of an `installation`."""

    tools: str

    def load(self, question: object) -> str | None:
        data = load("answer", key_of(self.tools, question))
        return None if data is None else data.decode(errors="surrogateescape")

    def store(self, question: object, answer: str) -> None:
        store("answer", key_of(self.tools, question), answer.encode(errors="surrogateescape"))


def _trim(shard: str) -> None:
    used = 0
    for entry in sorted(os.scandir(shard), key=lambda each: -each.stat().st_mtime_ns):
        used += entry.stat().st_size + _BLOCK
        if used > _SHARD_BYTES:
            os.unlink(entry.path)
