"""Order instructions to fill the multiply-add's gap, within a stretch of code or across a loop's trips."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import NamedTuple

from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler.code import MachineOp

# What steps read and write besides general registers.
FLAGS, DST = -1, -2
LOOK_AHEAD = 24
_MOST_EARLY = 4


class Task(NamedTuple):
    step: MachineOp
    reads: frozenset[int]
    writes: frozenset[int]
    needed_after: frozenset[int] = frozenset()

    def precedes(self, later: Task) -> bool:
        return bool(self.writes & (later.reads | later.writes) or self.reads & later.writes)


@lru_cache(maxsize=4096)
def _is_late(chip: Chip, name: str, mode: int) -> bool:
    instruction = MachineOp(name, mode=mode).instruction()
    return chip.timing(instruction).latency > chip.cycles(instruction)


@lru_cache(maxsize=4096)
def delays(chip: Chip, earlier: MachineOp | None, later: MachineOp) -> bool:
    if earlier is None or earlier.verbatim or not _is_late(chip, earlier.name, earlier.mode):
        return False
    first, second = earlier.instruction(), later.instruction()
    return chip.waits(first, second) or bool(chip.hazard(first, second))


def _gaps(steps: list[MachineOp], chip: Chip, is_whole_loop: bool) -> int:
    before = [steps[-1] if is_whole_loop else None, *steps] if steps else []
    return sum(delays(chip, earlier, later) for earlier, later in zip(before, steps, strict=False))


def overlapped(
    tasks: list[Task], chip: Chip, trips: int, needed: frozenset[int]
) -> tuple[list[MachineOp], list[MachineOp]]:
    """Steps to go ahead of a loop, and its body, in which the next trip's first steps fill the gaps of this one.

    Those run once more after the last trip, so they may write only registers that are not `needed` there.
    """
    best: tuple[list[MachineOp], list[MachineOp]] = [], ordered(tasks, chip, True)
    least = trips * _gaps(best[1], chip, True)
    if any(DST in task.reads | task.writes for task in tasks):
        return best
    early: list[Task] = []
    rest: list[Task] = []
    for position, task in enumerate(tasks[:LOOK_AHEAD]):
        if len(early) >= min(least, _MOST_EARLY):
            break
        if not task.writes.isdisjoint((FLAGS, *needed)) or any(other.precedes(task) for other in rest):
            rest.append(task)
            continue
        early.append(task)
        turned = [*rest, *tasks[position + 1 :], *early]
        body = ordered(turned, chip, True)
        if (lost := trips * _gaps(body, chip, True) + 2 * len(early)) < least:
            best, least = (ordered(early, chip, False), body), lost
    return best


def ordered(tasks: list[Task], chip: Chip, is_whole_loop: bool) -> list[MachineOp]:
    """The order as it stands, unless list scheduling finds one with fewer gaps."""
    gaps = partial(_gaps, chip=chip, is_whole_loop=is_whole_loop)
    best = [task.step for task in tasks]
    for _ in range(1 + is_whole_loop):
        if gaps(best):
            best = min(best, _listed(tasks, chip, best[-1] if is_whole_loop else None), key=gaps)
    return best


def _listed(tasks: list[Task], chip: Chip, previous: MachineOp | None) -> list[MachineOp]:
    """Of the instructions that could issue without a gap, the one with the longest path after it."""
    followers: list[set[int]] = [set() for _ in tasks]
    writer: dict[int, int] = {}
    readers: dict[int, list[int]] = {}
    for position, task in enumerate(tasks):
        for place in task.reads | task.writes:
            for earlier in (writer.get(place), *(readers.pop(place, ()) if place in task.writes else ())):
                if earlier is not None:
                    followers[earlier].add(position)
            if place in task.writes:
                writer[place] = position
            else:
                readers.setdefault(place, []).append(position)
    waiting, height = [0] * len(tasks), [0] * len(tasks)
    for position in reversed(range(len(tasks))):
        step = tasks[position].step
        height[position] = 1 + 2 * _is_late(chip, step.name, step.mode)
        height[position] += max((height[each] for each in followers[position]), default=0)
        for each in followers[position]:
            waiting[each] += 1
    ready = [position for position, count in enumerate(waiting) if not count]
    steps = []
    while ready:
        ready.sort(key=lambda position: (-height[position], position))
        chosen = next((each for each in ready if not delays(chip, previous, tasks[each].step)), ready[0])
        ready.remove(chosen)
        steps.append(previous := tasks[chosen].step)
        for each in followers[chosen]:
            waiting[each] -= 1
            if not waiting[each]:
                ready.append(each)
    return steps
