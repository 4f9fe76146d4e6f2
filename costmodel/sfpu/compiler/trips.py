"""Plan a loop as the driving core will run it: a list of `.rept`s and of single trips.

A uniform branch costs nothing, so trips that decide it differently get different code: a `.rept` for each stretch, or
one over a pattern that recurs. Only where that would make too much code is a counter tested in the lanes.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.divergence import Divergence
from costmodel.ir.graphs import postorder
from costmodel.ir.types import I1
from costmodel.ir.values import Instruction, Value
from costmodel.sfpu.compiler.counters import Counters, Known, Stretch

STEP_LIMIT = 10_000
"""Trips of a loop whose counter does not simply add a constant."""
UNROLL_LIMIT = 4_000
"""IR instructions that one loop may be written out to."""
_LONGEST_PATTERN = 16


@dataclass(frozen=True)
class Run:
    """`times` rounds of one trip for each of `phases`, which hold what is decided in that trip."""

    times: int
    phases: tuple[Known, ...]
    first: Known = field(default_factory=dict)
    last: Known = field(default_factory=dict)
    leaves_at_latch: bool = False
    """The loop's last trip is among these, and the lanes that remain after it take the latch's exit."""
    is_cut: bool = False
    """One more trip after --max-trips, in which lanes take whichever branch leads out."""
    is_counted: bool = False
    """The loop has an end of its own, and owes it not to --max-trips."""
    is_wide: bool = False
    """The loop's decisions rest on numbers of over 32 bits, and it may be short enough to write out."""


def plan_trips(
    cycle: Cycle, known: Known, divergence: Divergence, max_trips: int | None, peeled: int = 0
) -> list[Run] | None:
    """None if no counter ends the loop and `max_trips` is not given. The first `peeled` of those are written out."""
    counters = Counters(cycle, known)
    size = sum(len(block.instructions) for block in cycle.blocks)
    exits = [b.terminator for b in cycle.blocks if any(target not in cycle for target in b.successors)]
    sources = _sources(exits, cycle)
    has_joined_tests = any(
        isinstance(each, Instruction) and each.opcode == "phi" and each.type == I1 for each in sources
    )
    can_end = has_joined_tests or not sources.isdisjoint(counters.deciders)
    stretches, ends = counters.trace(STEP_LIMIT if can_end else min(max_trips or 1, STEP_LIMIT))
    at_latch = _latch_exits(cycle)
    if not ends:
        if max_trips is None:
            return None
        stretches = _first_trips(stretches, max_trips)
    elif at_latch and len(stretches) > 1:
        stretches = _with_last_trip_joined(stretches, _only_for_the_latch(cycle, counters.deciders))
    if sum(each.trips for each in stretches) * size <= UNROLL_LIMIT and _has_undecided(counters, divergence):
        runs = [Run(1, (each.decided,)) for each in stretches for _ in range(each.trips)]
    else:
        runs = _runs(stretches, UNROLL_LIMIT // size, at_latch)
    if not ends and len(runs) == 1 and runs[0].times > 2 * peeled > 0 and not (runs[0].first or runs[0].last):
        runs = [*[replace(runs[0], times=1)] * peeled, replace(runs[0], times=runs[0].times - peeled)]
    is_short = sum(each.trips for each in stretches) * len(cycle.header.instructions) <= UNROLL_LIMIT
    runs = [replace(run, is_counted=ends, is_wide=counters.outgrows_a_word and is_short) for run in runs]
    runs[-1] = replace(runs[-1], leaves_at_latch=at_latch)
    return runs if ends or at_latch else [*runs, Run(1, ({},), is_cut=True)]


def _latch_exits(cycle: Cycle) -> bool:
    latch, *others = cycle.latches
    return not others and latch.terminator.opcode == "br" and any(target not in cycle for target in latch.successors)


def _sources(instructions: Iterable[Instruction], cycle: Cycle) -> set[Value]:
    """All in the loop that they are computed from."""

    def inputs(value: Value) -> list[Value]:
        operands = value.operands if isinstance(value, Instruction) else ()
        return [each for each in operands if isinstance(each, Instruction) and each.block in cycle]

    return set(postorder((each for user in instructions for each in inputs(user)), inputs))


def _has_undecided(counters: Counters, divergence: Divergence) -> bool:
    """Whether a uniform test rests on a counter and on more: an inner loop's bound, for one."""
    static = set(counters.static)
    tests = [
        each
        for each in counters.body
        if each.opcode in ("icmp", "fcmp") and each not in static and not divergence.is_divergent(each)
    ]
    return not _sources(tests, counters.cycle).isdisjoint(counters.starts)


def _only_for_the_latch(cycle: Cycle, deciders: Iterable[Value]) -> set[Value]:
    """The deciders that do nothing but help to decide the latch's branch."""
    private: set[Value] = {cycle.latches[0].terminator}
    for block in reversed(cycle.blocks):
        for each in reversed(block.instructions):
            if each.type == I1 and each.opcode != "phi" and private.issuperset(each.users):
                private.add(each)
    return private.intersection(deciders)


def _with_last_trip_joined(stretches: list[Stretch], private: set[Value]) -> list[Stretch]:
    """The last trip may as well ask to go on, since the `.rept` ends there."""
    *earlier, before, last = stretches
    decided = {**last.decided, **{each: value for each, value in before.decided.items() if each in private}}
    if decided == before.decided:
        return [*earlier, Stretch(before.trips + 1, decided, before.first, last.last)]
    return [*earlier, before, last._replace(decided=decided)]


def _first_trips(stretches: list[Stretch], trips: int) -> list[Stretch]:
    kept: list[Stretch] = []
    for each in stretches:
        if each.trips >= trips:
            return [*kept, each._replace(trips=trips, last={})]
        kept.append(each)
        trips -= each.trips
    return [*kept, Stretch(trips, {}, {}, {})]


def _runs(stretches: list[Stretch], most_bodies: int, at_latch: bool) -> list[Run]:
    if len(stretches) > 4 and (pattern := _pattern(stretches, most_bodies // 2)):
        return pattern
    runs = [Run(each.trips, (each.decided,), each.first, each.last) for each in stretches]
    if len(runs) <= max(most_bodies, 2):
        return runs
    rolled = runs if at_latch else runs[:-1]
    common = _agreed([run.phases[0] for run in rolled])
    return [Run(sum(run.times for run in rolled), (common,), runs[0].first, rolled[-1].last), *runs[len(rolled) :]]


def _agreed(decisions: list[Known]) -> Known:
    first: Mapping[Value, int] = decisions[0]
    return {value: n for value, n in first.items() if all(other.get(value) == n for other in decisions)}


def _pattern(stretches: list[Stretch], longest: int) -> list[Run] | None:
    """A `.rept` of a few trips that recur, then what is left over."""
    if sum(each.trips for each in stretches) > STEP_LIMIT:
        return None
    trips = [each.decided for each in stretches for _ in range(each.trips)]
    for period in range(2, min(longest, _LONGEST_PATTERN, len(trips) // 2) + 1):
        if trips[period:-1] == trips[: -period - 1]:
            rounds = (len(trips) - (trips[-1] != trips[-1 - period])) // period
            runs = [Run(rounds, tuple(trips[:period])), *(Run(1, (each,)) for each in trips[rounds * period :])]
            return [*runs[:-1], replace(runs[-1], last=stretches[-1].last)]
    return None
