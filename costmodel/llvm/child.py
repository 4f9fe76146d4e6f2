"""Run jobs in a child process, so that an abort, a hang or a leak inside LLVM is an ordinary error.

A job is a function in one of this package's `*_jobs` modules, named as `"module:function"` so that the
parent never imports llvmlite. Children are reused from job to job and end with their parent.
"""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from costmodel import limits
from costmodel.errors import InputError, excerpt
from costmodel.llvm.tools import STOPS, count_time, mishaps

T = TypeVar("T")
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from costmodel.llvm.worker import serve; serve()"
_JOBS_PER_CHILD = 400  # LLVM never gives some memory back.


class LlvmError(Exception):
    """LLVM refused a job, died on it, or ran out of time. The message says which."""


class LlvmLimitError(LlvmError):
    """The job ran out of time or memory, so trying it again would be slow."""


class _Child:
    def __init__(self) -> None:
        self.jobs, self.spent = 0, 0.0
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by stop()
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            process_group=0,  # Ctrl-C reaches only the parent, which decides what it means.
        )
        with contextlib.suppress(AttributeError, OSError):  # A thread that reads must win the GIL for each pipeful.
            fcntl.fcntl(self.process.stdout or 0, fcntl.F_SETPIPE_SZ, 2**20)

    def ask(self, job: str, arguments: tuple[object, ...], seconds: float, risky: bool) -> tuple[bool, Any]:
        assert self.process.stdin and self.process.stdout
        self.jobs += 1
        self.log.seek(0)
        self.log.truncate()
        try:
            pickle.dump((job, arguments, seconds, risky), self.process.stdin)
            self.process.stdin.flush()
            succeeded, result, spent = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._cause_of_death(self.process.wait(), seconds) from None
        self._count(spent)
        return (False, self._cause_of_death(result, seconds)) if succeeded is None else (succeeded, result)

    def _count(self, spent: float) -> None:
        count_time(spent - self.spent)
        self.spent = spent

    def _cause_of_death(self, status: int, seconds: float) -> LlvmError:
        error = self._diagnosis(status, seconds)
        if isinstance(error, LlvmLimitError) or status in STOPS:
            mishaps.append(str(error))
        return error

    def _diagnosis(self, status: int, seconds: float) -> LlvmError:
        if status == -signal.SIGPROF:
            remedy = f"set {limits.BACKEND_SECONDS_VARIABLE} to allow more"
            return LlvmLimitError(f"LLVM did not finish within the time limit of {seconds:g} s; {remedy}")
        self.log.seek(0)
        said = self.log.read(2**16).decode(errors="replace")
        if re.search("out of memory|bad_alloc|MemoryError", said):
            return LlvmLimitError(f"LLVM went over the memory limit of {limits.BACKEND_BYTES // 2**30} GiB")
        if found := re.search(r"'.*' is not a recognized processor", said):
            return LlvmError(f"LLVM stopped: {found[0][:200]}")
        if found := re.search(r"Assertion `(.*)' failed", said):
            return LlvmError(f"LLVM stopped on its assertion {found[1][:200]}")
        if found := re.search(r"(?:LLVM ERROR|error): (.*)|(.*)\nUNREACHABLE executed", said):
            return LlvmError(f"LLVM stopped: {(found[1] or found[2] or 'unreachable code')[:200]}")
        how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        last_words = said.strip().rpartition("\n")[2][:200]
        return LlvmError(f"LLVM crashed ({how})" + (f": {last_words}" if last_words else ""))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._count(0.0)  # The system now counts its time as ours.
        for stream in (self.process.stdin, self.process.stdout, self.log):
            with contextlib.suppress(OSError):
                if stream:
                    stream.close()


_idle: list[_Child] = []
_busy: set[_Child] = set()


def _time_allowed(arguments: tuple[object, ...], asked: float | None) -> float:
    if setting := os.environ.get(limits.BACKEND_SECONDS_VARIABLE):
        if not re.fullmatch(r"[0-9]{1,7}(\.[0-9]+)?", setting):
            raise InputError(f"{limits.BACKEND_SECONDS_VARIABLE} is {excerpt(setting)}; give a number of seconds")
        return float(setting)
    size = sum(len(argument) for argument in arguments if isinstance(argument, str | bytes))
    return asked or limits.BACKEND_SECONDS + limits.BACKEND_SECONDS_PER_MIB * size // 2**20


def start_early() -> None:
    """Have a child load LLVM while this process does something else."""
    if not _idle:
        _idle.append(_Child())


def run(job: str, *arguments: object, seconds: float | None = None, risky: bool = False) -> Any:
    """The job's result; `LlvmError` if it raised or died. Threads that call this each get their own child.

    A `risky` job, which is likely to kill LLVM, runs in a copy of the child.
    """
    seconds = _time_allowed(arguments, seconds)
    try:
        child = _idle.pop()
    except IndexError:
        child = _Child()
    _busy.add(child)
    try:
        succeeded, result = child.ask(job, arguments, seconds, risky)
    except BaseException:
        child.stop()
        raise
    finally:
        _busy.discard(child)
    if child.jobs < _JOBS_PER_CHILD:
        _idle.append(child)
    else:
        child.stop()
    if not succeeded:
        raise result if isinstance(result, LlvmError) else LlvmError(result)
    return result


@atexit.register
def stop_children() -> None:
    """End every child now. A job under way in another thread raises `LlvmError`."""
    for child in list(_busy):
        child.process.kill()
    stop_idle_children()


def stop_idle_children() -> None:
    while _idle:
        _idle.pop().stop()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """In order, for work that waits on other processes. An error or Ctrl-C does not wait for the rest."""
    from concurrent.futures import ThreadPoolExecutor  # Slow to import, and most commands never need it.

    pool = ThreadPoolExecutor(core_count())
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


os.register_at_fork(after_in_child=_idle.clear)
os.register_at_fork(after_in_child=_busy.clear)
