"""What a program does to the lane flags, whatever its data: which lines disable lanes, and how deep the stack gets."""

from typing import NamedTuple

from costmodel.sfpu.isa import pushes, sets_flags
from costmodel.sfpu.pipeline import sweep
from costmodel.sfpu.program import STACK_ENTRIES, Instruction, Item, Note, Path


class Flags(NamedTuple):
    """The lines that disabled lanes and that turned predication off, or 0; and each push's, with what it saved."""

    narrowed: int = 0
    off: int = 0
    stack: "tuple[tuple[int, Flags], ...]" = ()

    def after(self, each: Instruction, line: int) -> "Flags":
        if pushes(each) > 0:
            return self._replace(stack=(*self.stack[:STACK_ENTRIES], (line, self._replace(stack=()))))
        if pushes(each) < 0:
            return self.stack[-1][1]._replace(stack=self.stack[:-1]) if self.stack else self
        if each.name == "SFPENCC" and sets_flags(each):
            is_off = not each.unsigned(1) if each.mode & 2 else bool(self.off) != bool(each.mode & 1)
            return Flags(line * bool(each.mode & 8 and each.unsigned(2) < 2), is_off * (self.off or line), self.stack)
        return self._replace(narrowed=self.narrowed or line) if sets_flags(each) else self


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
