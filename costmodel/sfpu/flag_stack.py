"""How deep a program drives the flag stack."""

from typing import NamedTuple

from costmodel.sfpu.isa import pushes
from costmodel.sfpu.pipeline import sweep
from costmodel.sfpu.program import STACK_ENTRIES, Instruction, Item, Note, Path


class StackUse(NamedTuple):
    """The first overflow or underflow, which are undefined, and the most entries held at once up to there."""

    depth: int
    fault: Note | None


def stack_use(body: tuple[Item, ...], start: int = 0) -> StackUse:
    """For code that finds `start` entries on the stack."""
    deepest, fault = start, None

    def step(_: Path, each: Instruction, depth: int) -> int:
        nonlocal deepest, fault
        if fault:
            return depth
        if depth + pushes(each) > STACK_ENTRIES:
            fault = Note(each.line, f"{each.name} overflows the flag stack, which has {STACK_ENTRIES} entries")
        elif not depth and (pushes(each) < 0 or (each.name == "SFPPUSHC" and each.mode and each.role != "template")):
            fault = Note(each.line, f"{each.name} underflows the flag stack, which is empty here")
        deepest = max(deepest, depth + pushes(each))
        return depth + pushes(each)

    sweep(body, start, step)
    return StackUse(deepest, fault)
