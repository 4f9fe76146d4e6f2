"""Run jobs in a child process, so that an abort, a hang or a leak inside LLVM is an ordinary error.

A job is a function in one of this package's `*_jobs` modules, named as `"module:function"` so that the
parent never imports llvmlite. Children are reused from job to job and end with their parent.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from typing import Any

from costmodel import limits

_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from costmodel.llvm.worker import serve; serve()"
_JOBS_PER_CHILD = 400  # LLVM never gives some memory back.


class LlvmError(Exception):
    """LLVM refused a job, died on it, or ran out of time. The message says which."""


class _Child:
    def __init__(self) -> None:
        self.jobs = 0
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop()
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )

    def ask(self, job: str, arguments: tuple[object, ...], seconds: int) -> tuple[bool, Any]:
        assert self.process.stdin and self.process.stdout
        self.jobs += 1
        self.log.seek(0)
        self.log.truncate()
        try:
            pickle.dump((job, arguments, seconds), self.process.stdin)
            self.process.stdin.flush()
            answer: tuple[bool, Any] = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise LlvmError(self._cause_of_death(seconds)) from None
        return answer

    def _cause_of_death(self, seconds: int) -> str:
        status = self.process.wait()
        if status == -signal.SIGALRM:
            return f"LLVM did not finish within the limit of {seconds} s"
        self.log.seek(0)
        said = self.log.read(2**16).decode(errors="replace")
        if re.search("out of memory|bad_alloc|MemoryError", said):
            return f"LLVM went over the memory limit of {limits.BACKEND_BYTES // 2**30} GiB"
        if found := re.search(r"Assertion `(.*)' failed", said):
            return f"LLVM stopped on its assertion {found[1][:200]}"
        if found := re.search(r"(?:LLVM ERROR|error): (.*)|(.*)\nUNREACHABLE executed", said):
            return f"LLVM stopped: {(found[1] or found[2] or 'unreachable code')[:200]}"
        how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        last_words = said.strip().rpartition("\n")[2][:200]
        return f"LLVM crashed ({how})" + (f": {last_words}" if last_words else "")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for stream in (self.process.stdin, self.process.stdout, self.log):
            with contextlib.suppress(OSError):
                if stream:
                    stream.close()


_idle: list[_Child] = []
_busy: set[_Child] = set()


def run(job: str, *arguments: object, seconds: int | None = None) -> Any:
    """The job's result; `LlvmError` if it raised or died. Threads that call this each get their own child."""
    try:
        child = _idle.pop()
    except IndexError:
        child = _Child()
    _busy.add(child)
    try:
        succeeded, result = child.ask(job, arguments, seconds or limits.BACKEND_SECONDS)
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
        raise LlvmError(result)
    return result


@atexit.register
def stop_children() -> None:
    """End every child now. A job under way in another thread raises `LlvmError`."""
    for child in list(_busy):
        child.process.kill()
    while _idle:
        _idle.pop().stop()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


os.register_at_fork(after_in_child=_idle.clear)
os.register_at_fork(after_in_child=_busy.clear)
