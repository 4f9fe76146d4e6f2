"""Progress bars. They appear on a terminal, once the work has taken half a second."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm


def _bar(*, is_logged: bool = False, **settings: Any) -> tqdm[NoReturn]:
    from tqdm import tqdm

    if is_logged:
        return tqdm(mininterval=0.1 if sys.stderr.isatty() else 15, **settings)
    columns, rows = shutil.get_terminal_size()  # On a terminal that reports no size, tqdm would draw nothing.
    return tqdm(ncols=columns - 1, nrows=rows, delay=0.5, leave=False, disable=None, **settings)


@contextmanager
def progress_bar(name: str, unit: str, *, is_logged: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Tell it what is done, and the total. Long work `is_logged`: it shows its progress off a terminal too."""
    with ExitStack() as stack:
        # Not before there is progress, so that a refusal or a warning stands alone.
        bars: list[tqdm[NoReturn]] = []

        def advance(done: int, total: int) -> None:
            if not (sys.stderr.isatty() or is_logged):
                return  # tqdm would draw nothing, and is slow to import.
            bars[:] = bars or [stack.enter_context(_bar(desc=name, total=total, unit=f" {unit}", is_logged=is_logged))]
            bars[0].total = total
            bars[0].update(done - bars[0].n)

        yield advance


@contextmanager
def simulation_bar(instructions: int) -> Iterator[Callable[[int], object]]:
    """Tell it how many more instructions have run."""
    with _bar(total=instructions if instructions < 2**63 else None, unit=" instructions", unit_scale=True) as bar:
        yield bar.update
