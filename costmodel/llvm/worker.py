"""The child process: limits itself, then answers jobs until its parent closes the pipe."""

from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import resource
import select
import signal
import sys
import threading
import time
from typing import BinaryIO

from costmodel import limits


def _confine() -> None:
    for which, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, limits.BACKEND_BYTES)):
        with contextlib.suppress(ValueError, OSError):  # A lower limit is already in force.
            resource.setrlimit(which, (most, most))


def _end_with_parent() -> None:
    """A parent that is killed outright cannot stop us, and LLVM would work on until its time is up."""

    def watch() -> None:
        hangup = select.poll()
        hangup.register(0, select.POLLHUP)
        hangup.poll()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def serve() -> None:
    _confine()
    _end_with_parent()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever LLVM prints must not land in the answers.
    with contextlib.suppress(Exception):  # The first job then meets the same error, and reports it.
        importlib.import_module("costmodel.llvm.core_jobs")
    while True:
        try:
            job, arguments, seconds, is_risky = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            return
        if not is_risky:
            _answer(job, arguments, seconds, answers)
        elif (copy := os.fork()) == 0:  # A copy of this process is far cheaper to lose than this one.
            _end_with_parent()
            _answer(job, arguments, seconds, answers)
            os._exit(0)
        elif status := os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1]):
            pickle.dump((None, status, time.process_time()), answers)
            answers.flush()


def _answer(job: str, arguments: tuple[object, ...], seconds: float, answers: BinaryIO) -> None:
    module, function = job.split(":")
    signal.setitimer(signal.ITIMER_PROF, seconds)  # The default action kills, even inside native code.
    try:
        answer = True, getattr(importlib.import_module(f"costmodel.llvm.{module}"), function)(*arguments)
    except Exception as error:
        answer = False, str(error) or type(error).__name__
    signal.setitimer(signal.ITIMER_PROF, 0)
    pickle.dump((*answer, time.process_time()), answers)
    answers.flush()
