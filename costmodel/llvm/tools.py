"""Finding and running an installed LLVM's programs (`opt`, `llvm-mca`, `clang`), which add optional features."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from costmodel import limits
from costmodel.errors import InputError

MAJOR_VERSION = 22
"""The LLVM inside llvmlite, which the shipped tables describe."""

FOLDER_VARIABLE = "COSTMODEL_LLVM_BIN"
"""Names the only folder to look in. `--llvm-bin` sets it."""


@dataclass(frozen=True)
class Tool:
    path: str
    version: str

    @property
    def is_ours(self) -> bool:
        """Whether it has the major version that our tables describe."""
        return self.version.partition(".")[0] == str(MAJOR_VERSION)

    def __str__(self) -> str:
        name = f"{os.path.basename(self.path)} (LLVM {self.version}"
        return name + (")" if self.is_ours else f", not the LLVM {MAJOR_VERSION} of our tables)")

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run it with captured output; the caller looks at the exit status."""
        pipe = subprocess.PIPE
        streams: dict[str, Any] = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "errors": "surrogateescape"}
        with running([self.path, *arguments], encoding="utf-8", **streams) as process:
            try:
                out, err = process.communicate(stdin, limits.TOOL_SECONDS)
            except subprocess.TimeoutExpired:
                raise InputError(f"{self} did not finish within the limit of {limits.TOOL_SECONDS} s") from None
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)


_lifelines: set[int] = set()
_GUARD = ("/bin/sh", "-c", "read line || kill -s KILL 0")


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """A program that ends with the block, or with this process however that dies, and takes its children along.

    It joins the process group of a guard, which waits on a pipe from us and kills the group when that closes.
    """
    watched, lifeline = os.pipe()
    _lifelines.add(lifeline)
    with subprocess.Popen(_GUARD, stdin=watched, stdout=subprocess.DEVNULL, process_group=0) as guard:
        os.close(watched)
        try:
            with subprocess.Popen(command, process_group=guard.pid, **options) as process:
                try:
                    yield process
                finally:
                    if process.poll() is None:
                        _cut(lifeline)
                    else:  # What it left running, such as a compiler cache's server, is meant to stay.
                        guard.kill()
        finally:
            _cut(lifeline)


def _cut(lifeline: int) -> None:
    with suppress(KeyError):
        _lifelines.remove(lifeline)
        os.close(lifeline)


def stop_tools() -> None:
    """End the programs that any thread is waiting for."""
    for lifeline in list(_lifelines):
        _cut(lifeline)


os.register_at_fork(after_in_child=stop_tools)  # A fork must not hold its parent's pipes open.


def find_tool(name: str) -> Tool | None:
    """`name` with or without a version suffix: of our major version if there is one, else the newest."""
    return _find(name, os.environ.get(FOLDER_VARIABLE) or os.environ.get("PATH", ""))


@cache
def _find(name: str, folders: str) -> Tool | None:
    suffixes = [f"-{MAJOR_VERSION}", "", *(f"-{major}" for major in range(40, 10, -1))]
    found = []
    for suffix in suffixes:
        if (path := shutil.which(name + suffix, path=folders)) and (tool := _identify(path)):
            if tool.is_ours:
                return tool
            found.append(tool)
    return max(found, key=lambda tool: int(tool.version.partition(".")[0]), default=None)


def _identify(path: str) -> Tool | None:
    try:
        banner = Tool(path, "").run("--version").stdout
    except OSError:
        return None
    version = re.search(r"version (\d+\.\d+\.\d+)", banner)
    return Tool(path, version[1]) if version else None
