"""Cut the code into stretches that `ordering` may reorder, with each test joined to the instruction that can do it.

A test only disables lanes, so an instruction may cross it either way unless those lanes still need the register that
it writes. Treating the test as a reader of all that they need says just that.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler.algebra import KEEP_FLAGS
from costmodel.sfpu.compiler.code import (
    BRANCH,
    CONST,
    END,
    JUMP,
    KEEP,
    LABEL,
    REPEAT,
    VERBATIM,
    Code,
    MachineOp,
    liveness,
)
from costmodel.sfpu.compiler.conditions import INVERTED, NONZERO
from costmodel.sfpu.compiler.constants import load_immediate
from costmodel.sfpu.compiler.ordering import DST, FLAGS, LOOK_AHEAD, Task, ordered, overlapped

_BARRIERS = ("SFPPOPC", "SFPENCC", "SFPCOMPC", "SFPCONFIG", VERBATIM, REPEAT, END)


def _tasks(steps: Sequence[MachineOp]) -> Iterator[Task]:
    for whole, after, leaving in zip(steps, *liveness(steps), strict=True):
        if whole.name not in (LABEL, JUMP, BRANCH, KEEP):
            for step in load_immediate(whole) if whole.name == CONST else [whole]:
                reads, writes = {*step.reads, *leaving}, set(step.writes)
                if step.name in ("SFPSETCC", "SFPPUSHC", "SFPSTORE"):
                    writes.add(FLAGS)
                if step.name in ("SFPLOAD", "SFPSTORE"):
                    (reads if step.name == "SFPLOAD" else writes).add(DST)
                if step.moves_counter:
                    writes.add(DST)
                yield Task(step, frozenset(reads), frozenset(writes), after)


def schedule(code: Code, chip: Chip, *, reorders: bool) -> Code:
    """The result has only instructions and repeats."""
    steps: list[MachineOp] = []
    stretch: list[Task] = []
    for task in _tasks(code.steps):
        if task.step.name not in _BARRIERS:
            stretch.append(task)
            continue
        stretch = _with_side_effects(stretch)
        if not reorders:
            steps += [each.step for each in (*stretch, task)]
        elif task.step.name == END and steps[-1].name == REPEAT:
            ahead, body = overlapped(stretch, chip, steps[-1].imm, task.needed_after)
            steps[-1:] = [*ahead, steps[-1], *body, task.step]
        else:
            steps += [*ordered(stretch, chip, False), task.step]
        stretch = []
    stretch = _with_side_effects(stretch)
    return code.with_steps(steps + (ordered(stretch, chip, False) if reorders else [each.step for each in stretch]))


def _setting_flags(producer: MachineOp, test: MachineOp) -> MachineOp | None:
    """The instruction that also does the test, if its opcode can."""
    inverts = 8 if test.mode & INVERTED else 0
    if test.mode & NONZERO:
        return None
    if producer.name == "SFPIADD" and producer.mode & KEEP_FLAGS:
        return producer._replace(mode=producer.mode ^ KEEP_FLAGS | inverts)
    return producer._replace(mode=2 | inverts) if producer.name == "SFPEXEXP" and not producer.mode else None


def _with_side_effects(tasks: list[Task]) -> list[Task]:
    result: list[Task] = []
    for task in tasks:
        result.append(task)
        if task.step.name == "SFPSETCC":
            recent = range(len(result) - 2, max(-1, len(result) - LOOK_AHEAD), -1)
            position = next((each for each in recent if task.step.vc in result[each].writes), None)
            if position is not None and (step := _setting_flags(result[position].step, task.step)):
                producer, between = result[position], result[position + 1 : -1]
                joined = Task(step, producer.reads | task.reads, producer.writes | task.writes)
                if not any(producer.precedes(other) for other in between):
                    result[position:] = [*between, joined]
                elif not any(other.precedes(task) for other in between):
                    result[position:] = [joined, *between]
    return result
