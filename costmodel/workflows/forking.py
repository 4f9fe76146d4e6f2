"""Share work that is already in memory among the cores, by forking."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_SHARES = 256
"""Each has a byte for a ticket."""


def forked_map(work: Callable[[Item], Result], shares: Sequence[Item], processes: int | None = None) -> list[Result]:
    """`work` of each share, whose results must pickle. Whichever process is free takes the next.

    A share that fails anywhere is done again here, in its turn, and raises.
    """
    processes = len(shares) if processes is None else processes
    if processes < 2:
        return list(map(work, shares))
    sys.stdout.flush()
    tickets, writing = os.pipe()
    os.write(writing, bytes(range(len(shares))))
    os.close(writing)

    def take_turns() -> dict[int, Result]:
        done = {}
        with suppress(Exception):
            while ticket := os.read(tickets, 1):
                done[ticket[0]] = work(shares[ticket[0]])
        return done

    children = list(filter(None, (_start(take_turns) for _ in range(processes - 1))))
    try:
        results = take_turns()
        for _, answer in children:
            with suppress(EOFError, pickle.UnpicklingError):
                results |= pickle.load(answer)
    finally:
        os.close(tickets)
        for process, answer in children:
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)
            answer.close()
    return [results[at] if at in results else work(share) for at, share in enumerate(shares)]


def _start(work: Callable[[], object]) -> tuple[int, BinaryIO] | None:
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
                answer.write(pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writing)
    if process < 0:
        os.close(reading)
        return None
    return process, open(reading, "rb")
