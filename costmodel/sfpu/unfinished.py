"""Find the loops that stop too soon.

The unit cannot branch on its lanes, so a loop whose lanes drop out one by one runs a fixed number of trips. A lane that
is still active at the end may well be done: often the test comes at the start of the next trip. So the program is run
again with that loop made longer, and only a lane whose result then differs is reported.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from costmodel.errors import InputError
from costmodel.sfpu import isa
from costmodel.sfpu.flag_stack import Flags
from costmodel.sfpu.machine import Machine, Mask
from costmodel.sfpu.program import COUNTED, Note, Program, Repeat, executions, rewritten

_MORE_TRIPS = 64
_RESULTS = re.compile(r"\bOut: L(\d)(?: to L(\d))?")


def drops_lanes(loop: Repeat, program: Program) -> bool:
    """Whether a trip tests lanes and leaves those that fail disabled."""
    flags = reduce(lambda before, run: before.after(run[0], line=1), executions(loop.body), Flags())
    remarks = [loop.comment, *program.text.split("\n")[loop.line - 1 : loop.line]]
    return bool(flags.narrowed) and not loop.unrolled and COUNTED not in "".join(remarks)


def unfinished(program: Program, loop: Repeat, finished: Machine, run: Callable[[Program], Machine]) -> Note | None:
    """For a loop that ended with lanes active. `run` starts afresh, as the run that left `finished` did."""
    lengthened = replace(loop, trips=loop.trips + _MORE_TRIPS)
    try:
        longer = run(replace(program, body=rewritten(program.body, lambda _, n: [lengthened if n is loop else n])))
    except InputError:  # More trips would run off Dst, or out of an immediate: the count is no mere bound.
        return None
    if not (lanes := np.argwhere(_differing(program, finished, longer))).size:
        return None
    which = f"lane {lanes[0][1]}" + (f" of run {lanes[0][0]}" if finished.shape[0] > 1 else "")
    which += f" and {len(lanes) - 1:,} more" * (len(lanes) > 1)
    return Note(
        loop.line, f"this loop ends after {loop.trips} trips with lanes still active; more would change {which}"
    )


def _differing(program: Program, one: Machine, other: Machine) -> Mask:
    """The result is what an `Out:` comment names; or else Dst, if the program stores; or else its last write."""
    instructions = [each for each, _ in executions(program.body)]
    if named := _RESULTS.search(program.text):
        pairs = [(one[n], other[n]) for n in range(int(named[1]), int(named[2] or named[1]) + 1)]
    elif any(each.name == "SFPSTORE" for each in instructions):
        pairs = [(one.dst[n], other.dst[n]) for n in range(one.dst.elements().shape[1] // one.shape[1])]
    else:
        last = next(filter(None, map(isa.writes, reversed(instructions))), frozenset([0]))
        return np.logical_and.reduce([one[n] != other[n] for n in last])  # type: ignore[no-any-return]
    return np.logical_or.reduce([a != b for a, b in pairs])  # type: ignore[no-any-return]
