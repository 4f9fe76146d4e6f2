"""How deep a program drives the flag stack, found without going through its repeats."""

from dataclasses import dataclass

from costmodel.sfpu.isa import pushes
from costmodel.sfpu.program import STACK_ENTRIES, Instruction, Node, Note


@dataclass(frozen=True)
class StackUse:
    """The most entries held at once, and the first overflow or underflow, which are undefined."""

    depth: int
    fault: Note | None


@dataclass(frozen=True)
class _Swing:
    """Depths relative to the start of some code: at its end, and the extremes on the way."""

    net: int = 0
    lowest: int = 0
    highest: int = 0

    def fits(self, depth: int) -> bool:
        return depth + self.lowest >= 0 and depth + self.highest <= STACK_ENTRIES


def _swing(body: tuple[Node, ...]) -> _Swing:
    net = lowest = highest = 0
    for node in body:
        if isinstance(node, Instruction):
            change = pushes(node)
            changes_top = node.name == "SFPPUSHC" and not change and node.role != "template"
            step = _Swing(change, -1 if changes_top else change, change)
        elif node.passes:
            trip = _swing(node.body)
            drift = trip.net * (node.passes - 1)
            step = _Swing(drift + trip.net, trip.lowest + min(drift, 0), trip.highest + max(drift, 0))
        else:
            continue
        lowest, highest = min(lowest, net + step.lowest), max(highest, net + step.highest)
        net += step.net
    return _Swing(net, lowest, highest)


def _first_fault(body: tuple[Node, ...], depth: int) -> Note | None:
    for node in body:
        swing = _swing((node,))
        if swing.fits(depth):
            depth += swing.net
        elif not isinstance(node, Instruction):
            trip = _swing(node.body)
            while trip.fits(depth):  # The stack is shallow, so a drifting loop soon leaves it.
                depth += trip.net
            return _first_fault(node.body, depth)
        elif swing.net > 0:
            return Note(node.line, f"{node.name} overflows the flag stack, which has {STACK_ENTRIES} entries")
        else:
            return Note(node.line, f"{node.name} underflows the flag stack, which is empty here")
    return None


def stack_use(body: tuple[Node, ...], depth: int = 0) -> StackUse:
    """For code that starts with `depth` entries on the stack."""
    return StackUse(depth + _swing(body).highest, _first_fault(body, depth))
