"""Finding and running an installed LLVM's programs (`opt`, `llvm-mca`, `clang`), which add optional features."""

from __future__ import annotations

import os
import re
import resource
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple, Protocol

from costmodel import limits
from costmodel.errors import InputError

MAJOR_VERSION = 22
"""The LLVM inside llvmlite, which the shipped tables describe."""

FOLDER_VARIABLE = "COSTMODEL_LLVM_BIN"
"""Names the folder to look in. `--llvm-bin` sets it."""

_OLDEST = {"clang": 0, "llvm-mca": 21}
"""The programs that a build of `llc` and `opt` may lack, each with the first release that can do what we ask."""

mishaps: list[str] = []
"""Why programs have been stopped from outside, or by a limit. What was worked out without them must not be cached."""

STOPS = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP, -signal.SIGXCPU, -signal.SIGXFSZ)
"""The exit statuses of those from outside."""


class Tool(NamedTuple):
    path: str
    version: str

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def is_ours(self) -> bool:
        """Whether it has the major version that our tables describe."""
        return self.major == MAJOR_VERSION

    def __str__(self) -> str:
        name = f"{os.path.basename(self.path)} (LLVM {self.version}"
        return name + (")" if self.is_ours else f", not the LLVM {MAJOR_VERSION} of our tables)")

    def run(
        self, *arguments: str, stdin: str = "", seconds: float | None = None, environment: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run it with captured output; the caller looks at the exit status."""
        pipe, seconds = subprocess.PIPE, seconds or limits.TOOL_SECONDS
        streams: dict[str, Any] = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "errors": "surrogateescape"}
        with running([self.path, *arguments], encoding="utf-8", env=environment, **streams) as process:
            try:
                out, err = process.communicate(stdin, seconds)
            except subprocess.TimeoutExpired:
                mishaps.append(f"{self} did not finish within the limit of {seconds:g} s")
                raise InputError(mishaps[-1]) from None
        if process.returncode in STOPS or (process.returncode and "out of memory" in err):
            mishaps.append(f"{self} was stopped")
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def ask(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """`run`, for a question that many commands ask, and whose answer depends on nothing but the program."""
        question = self.path, arguments, stdin
        if _memories and (known := _memories[-1].load(question)) is not None:
            return subprocess.CompletedProcess(arguments, 0, known, "")
        done = self.run(*arguments, stdin=stdin)
        if _memories and not done.returncode:
            _memories[-1].store(question, done.stdout)
        return done


class Memory(Protocol):
    def load(self, question: object) -> str | None: ...

    def store(self, question: object, answer: str) -> None: ...


_memories: list[Memory] = []


@contextmanager
def remembering(memory: Memory) -> Iterator[None]:
    """Within the block, the answers of `Tool.ask` are kept there."""
    _memories.append(memory)
    try:
        yield
    finally:
        _memories.pop()


_elsewhere = [0.0]


def processor_time() -> float:
    """Of this process, of all that it has waited for, and of what others have done for it."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages) + _elsewhere[0]


def count_time(seconds: float) -> None:
    """They were spent for us by a process that goes on running."""
    _elsewhere[0] += seconds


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


class Build(NamedTuple):
    """The two programs of an LLVM that decide and make code."""

    opt: Tool
    llc: Tool


_in_use: dict[str, Tool] = {}


@contextmanager
def using(build: Build) -> Iterator[None]:
    """Within the block, in every thread, this build optimizes and generates code."""
    _in_use.update(build._asdict())
    try:
        yield
    finally:
        _in_use.clear()


def find_build(folder: str = "") -> Build:
    """In that folder, or else where `find_tool` looks."""
    opt, llc = (_find(name, folder) if folder else find_tool(name) for name in Build._fields)
    if opt is None or llc is None:
        missing = "llc" if opt else "opt"
        if folder := folder or os.environ.get(FOLDER_VARIABLE, ""):
            raise InputError(f"there is no {missing} here that runs; name the bin folder of an LLVM build", folder)
        raise InputError(f"this needs LLVM's {missing}; install LLVM {MAJOR_VERSION}'s, or give --llvm-bin")
    return Build(opt, llc)


def chosen_tool(name: str) -> Tool | None:
    """That of the build which the user named. Such an `llc` or `opt` does the work of the LLVM that we carry."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return _in_use.get(name) or (_find(name, folder) if folder else None)


def find_tool(name: str) -> Tool | None:
    """`name` with or without a version suffix: of our major version if there is one, else the newest.

    Once a folder is named, `PATH` only supplies a build with a clang or an llvm-mca, where it has none of use.
    """
    chosen = chosen_tool(name)
    if chosen and chosen.major >= _OLDEST.get(name, 0):
        return chosen
    if os.environ.get(FOLDER_VARIABLE) and not (name in _OLDEST and chosen_tool("llc")):
        return chosen
    return _find(name, os.environ.get("PATH", "")) or chosen


@cache
def _find(name: str, folders: str) -> Tool | None:
    suffixes = [f"-{MAJOR_VERSION}", "", *(f"-{major}" for major in range(40, 10, -1))]
    found = []
    for suffix in suffixes:
        if (path := shutil.which(name + suffix, path=folders)) and (tool := _identify(path)):
            if tool.is_ours:
                return tool
            found.append(tool)
    return max(found, key=lambda tool: tool.major, default=None)


def _identify(path: str) -> Tool | None:
    try:
        banner = Tool(path, "").ask("--version").stdout
    except OSError:
        return None
    version = re.search(r"version (\d+\.\d+\.\d+)", banner)
    return Tool(path, version[1]) if version else None
