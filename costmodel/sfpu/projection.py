"""Project a listing's cycles to seconds on a chip.

Only the time to issue the listing is counted. Moving tiles in and out, the driving core's misses in its cache and
starting the program are not, so this is a lower bound.
"""

from dataclasses import dataclass

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.count import Count
from costmodel.sfpu.program import LANES, TILE_ELEMENTS


@dataclass(frozen=True)
class Projection:
    """The work is cut into `shares` of whole rows or tiles, and the busiest core sets the time."""

    target: str
    elements: int
    cores: int
    elements_per_run: int
    cycles_per_run: int
    share_elements: int
    shares: int
    shares_on_busiest_core: int
    cycles: int
    clock_hz: float
    seconds: float


def _ceiling(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def project(
    counted: Count,
    chip: Chip,
    elements: int,
    cores: int = 1,
    *,
    elements_per_run: int | None = None,
    row_length: int | None = None,
) -> Projection:
    """Cores get whole rows of `row_length` elements, each padded to whole tiles; by default, whole tiles.

    Unless told, we take one run of the listing to finish as many elements as it stores, or else one vector.
    """
    per_run = elements_per_run or LANES * max(counted.stores, 1)
    share = row_length or max(TILE_ELEMENTS, per_run)
    shares = _ceiling(elements, share)
    busiest = _ceiling(shares, cores)
    runs_per_share = _ceiling(_ceiling(share, TILE_ELEMENTS) * TILE_ELEMENTS, per_run)
    cycles_per_run = counted.issue_cycles
    cycles = busiest * runs_per_share * cycles_per_run
    try:
        seconds = cycles / chip.clock_hz
    except OverflowError:
        raise InputError("the projected time is too long to state in seconds") from None
    return Projection(
        chip.name, elements, cores, per_run, cycles_per_run, share, shares, busiest, cycles, chip.clock_hz, seconds
    )
