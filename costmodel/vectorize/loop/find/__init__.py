"""From a loop of the IR to a `LoopSite`, or to the reason why it cannot be planned."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from costmodel.analysis.cycles import Cycle
from costmodel.vectorize.loop.find import (
    bits,
    cells,
    counting,
    grids,
    indices,
    memory,
    naming,
    reading,
    rolling,
    settling,
    strides,
    variables,
)
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.find.screening import screen
from costmodel.vectorize.loop.site import Cause, LoopSite, RefusalError

if TYPE_CHECKING:  # A build that only screens its loops loads no tables.
    from costmodel.vectorize.loop.abilities import Abilities

STEPS: tuple[Callable[[Draft], None], ...] = (
    # These rewrite the trip's graph into the forms that the later steps know.
    variables.find_counters,
    indices.assume_natural_indices,
    grids.count_grid_strides,
    strides.assume_unit_strides,
    bits.count_shifts,
    variables.narrow_variables,
    variables.remember_keys,
    variables.look_back,
    cells.take_last_stores,
    cells.take_mirrors,
    cells.note_stores,
    reading.read_ahead,
    # These give the site its exits and recurrences.
    counting.find_exits,
    settling.find_recurrences,
    settling.find_scans,
    bits.find_bit_counts,
    naming.name_roots,
    settling.leave_nans,
    cells.keep_cells,
    rolling.roll_up,
    # These give it its accesses, its count and results, and the rest of its guards.
    strides.find_strides,
    reading.find_pages,
    counting.count_trips,
    reading.find_short_rows,
    indices.check_falling_indices,
    memory.check_dependences,
    counting.refuse_idle,
)
"""Each may raise `RefusalError`."""


def find_site(cycle: Cycle, *, whole_arrays: bool = False, abilities: Abilities | None = None) -> LoopSite:
    """Raises `RefusalError`. With `whole_arrays`, every array can be read for the loop's whole range.

    Without `abilities`, it goes by the module's triple, and expects no strided loads.
    """
    screen(cycle)
    try:
        draft = _completed(Draft(cycle, whole_arrays, abilities))
        if draft.wants_lead:
            with suppress(RefusalError):
                return _completed(Draft(cycle, whole_arrays, abilities, has_lead=True)).site
        return draft.site
    except RecursionError:
        raise RefusalError(Cause.CONTROL, "its expressions are nested too deeply") from None


def _completed(draft: Draft) -> Draft:
    for step in STEPS:
        step(draft)
    return draft
