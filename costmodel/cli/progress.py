"""A progress bar for work that reports how much of it is done."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(name: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """It appears on a terminal, once the work has taken half a second. Tell it what is done, and the total."""
    from tqdm import tqdm

    columns, rows = shutil.get_terminal_size()  # On a terminal that reports no size, tqdm would draw nothing.
    with tqdm(desc=name, unit=f" {unit}", ncols=columns - 1, nrows=rows, delay=0.5, leave=False, disable=None) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance
