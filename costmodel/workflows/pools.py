"""Pools of processes that end with their parent, and work that is already in memory shared among them."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_inherited: list[Callable[[int], Any]] = []


@contextlib.contextmanager
def pool_of(size: int, start_method: str | None = None) -> Iterator[ProcessPoolExecutor]:
    """One whose processes end with the block, even in the middle of their work."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(size, multiprocessing.get_context(start_method), _start_worker)
    try:
        yield pool
    except BaseException:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        raise
    finally:
        pool.shutdown()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # The parent decides what Ctrl-C means.

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


def forked_map(
    work: Callable[[Item], Result],
    shares: Sequence[Item],
    processes: int,
    progress: Callable[[int, int], object] = lambda *_: None,
) -> list[Result]:
    """`work` of each share. Only the results must pickle. If the processes fail, this one does it all."""
    sys.stdout.flush()
    _inherited[:] = [lambda at: work(shares[at])]
    with contextlib.suppress(BrokenProcessPool, BlockingIOError), pool_of(processes, "fork") as pool:
        # `pool.map` cancels the rest after an error, and Python 3.11 then prints a traceback as the pool ends.
        results = []
        for future in [pool.submit(_do_share, at) for at in range(len(shares))]:
            results.append(future.result())
            progress(len(results), len(shares))
        return results
    return list(map(work, shares))


def _do_share(at: int) -> Any:
    return _inherited[0](at)
