"""From a loop of the IR to a `Site`, or to the reason why it cannot be planned."""

from __future__ import annotations

from contextlib import suppress

from costmodel.analysis.cycles import Cycle
from costmodel.vectorize.loop.find.assembly import Assembler
from costmodel.vectorize.loop.find.screening import screen
from costmodel.vectorize.loop.site import Cause, RefusalError, Site


def find_site(cycle: Cycle, *, whole_arrays: bool = False) -> Site:
    """Raises `RefusalError`. With `whole_arrays`, every array can be read for the loop's whole range."""
    screen(cycle)
    try:
        assembler = Assembler(cycle, whole_arrays)
        site = assembler.site()
        if assembler.wants_lead:
            with suppress(RefusalError):
                return Assembler(cycle, whole_arrays, has_lead=True).site()
        return site
    except RecursionError:
        raise RefusalError(Cause.CONTROL, "its expressions are nested too deeply") from None
