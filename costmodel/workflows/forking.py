"""Share work that is already in memory among the cores, by forking."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections.abc import Callable, Sequence
from typing import BinaryIO, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def forked_map(work: Callable[[Sequence[Item]], Result], shares: Sequence[Sequence[Item]]) -> list[Result]:
    """`work` of each share, whose results must pickle. A share that fails elsewhere is done again here, and raises."""
    sys.stdout.flush()
    children = [_start(work, share) for share in shares[1:]]
    try:
        results = [work(share) for share in shares[:1]]
        for share, child in zip(shares[1:], children, strict=True):
            try:
                results.append(pickle.load(child[1]) if child else work(share))
            except (EOFError, pickle.UnpicklingError):
                results.append(work(share))
        return results
    finally:
        for process, answer in filter(None, children):
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)
            answer.close()


def _start(work: Callable[[Sequence[Item]], object], share: Sequence[Item]) -> tuple[int, BinaryIO] | None:
    """None if the system has no process to spare."""
    reading, writing = os.pipe()
    try:
        process = os.fork()
    except OSError:
        process = -1
    if process == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as answer:
                pickle.dump(work(share), answer)
        finally:
            os._exit(0)
    os.close(writing)
    if process < 0:
        os.close(reading)
        return None
    return process, open(reading, "rb")
