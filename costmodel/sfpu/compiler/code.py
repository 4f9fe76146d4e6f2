"""The compiler's second form: a row of instructions on virtual registers, with the path that each lane takes.

Every write is predicated, so a lane's registers change just as if it ran alone and jumped over what it sits out. Labels
and jumps, which emit nothing, spell out those jumps. Liveness and allocation are then those of a scalar machine.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from costmodel.sfpu import isa
from costmodel.sfpu.program import ALL_REGISTERS, GENERAL_REGISTERS, Instruction

FIRST_VIRTUAL = len(ALL_REGISTERS)

# Steps that are no instructions. CONST is one or two SFPLOADIs; KEEP only reads; REPEAT's `imm` is its trips.
LABEL, JUMP, BRANCH, REPEAT, END, CONST, KEEP = "label", "jump", "branch", "rept", "endr", "const", "keep"
_PLACES = {CONST: ("", "vd"), KEEP: ("vc", "")}


@cache
def _places(name: str, mode: int) -> tuple[Sequence[str], Sequence[str]]:
    if name not in isa.OPERATIONS:
        reads, writes = _PLACES.get(name, ("", ""))
        return reads.split(), writes.split()
    if name == "SFPCONFIG":
        return [] if mode else ["vc"], []
    example = Instruction(name, mode=mode)
    return isa.read_places(example), isa.written_places(example)


class Step(NamedTuple):
    """`exits` are the labels at which lanes that leave here go on, and `holds` a register that they keep meanwhile."""

    name: str
    vd: int = 0
    va: int = 0
    vb: int = 0
    vc: int = 0
    imm: int = 0
    mode: int = 0
    exits: tuple[int, ...] = ()
    holds: tuple[int, ...] = ()
    comment: str = ""

    @property
    def reads(self) -> list[int]:
        """Without the constant registers."""
        return [r for place in _places(self.name, self.mode)[0] if is_variable(r := getattr(self, place))]

    @property
    def writes(self) -> list[int]:
        return [getattr(self, place) for place in _places(self.name, self.mode)[1]]

    @property
    def is_copy(self) -> bool:
        return self.name == "SFPMOV" and not self.mode

    def renamed(self, names: Mapping[int, int]) -> Step:
        reads, writes = _places(self.name, self.mode)
        changes = {place: names[r] for place in (*reads, *writes) if (r := getattr(self, place)) in names}
        held = tuple(names.get(register, register) for register in self.holds)
        return self._replace(holds=held, **changes) if changes or held else self  # type: ignore[arg-type]

    def instruction(self) -> Instruction:
        vc = 0 if self.name == "SFPCONFIG" else self.vc
        return Instruction(self.name, self.vd, self.va, self.vb, vc, self.imm, self.mode, comment=self.comment)


def is_variable(register: int) -> bool:
    return register in GENERAL_REGISTERS or register >= FIRST_VIRTUAL


def copy(to: int, source: int, comment: str = "") -> Step:
    return Step("SFPMOV", vd=to, vc=source, comment=comment)


@dataclass(frozen=True)
class Code:
    steps: list[Step]
    names: list[str]
    """For each register, the IR value that it is part of."""
    spilled: tuple[str, ...] = ()
    spill_vectors: int = 0

    def fresh(self, name: str) -> int:
        self.names.append(name)
        return len(self.names) - 1

    def with_steps(self, steps: list[Step]) -> Code:
        return replace(self, steps=steps)


def weights(steps: Sequence[Step]) -> Iterator[tuple[Step, int]]:
    """Each step with how often it runs."""
    times = [1]
    for step in steps:
        if step.name == REPEAT:
            times.append(times[-1] * step.imm)
        yield step, times[-1]
        if step.name == END:
            times.pop()


class Liveness(NamedTuple):
    after: list[frozenset[int]]
    """For each step, what the lanes that go straight on still need."""
    leaving: list[frozenset[int]]
    """What the lanes that leave there need."""


def liveness(steps: Sequence[Step]) -> Liveness:
    nothing: frozenset[int] = frozenset()
    at_label: dict[int, frozenset[int]] = {}
    after, leaving = [nothing] * len(steps), [nothing] * len(steps)
    headers = {label for step in steps if step.name == END for label in step.exits}
    effects = [(step, step.reads, step.writes) for step in steps]
    changed = True
    while changed:
        changed, live = False, nothing
        for position in range(len(steps) - 1, -1, -1):
            step, reads, writes = effects[position]
            after[position] = live = nothing if step.name == JUMP else live
            if step.exits:
                leaving[position] = nothing.union(step.holds, *(at_label.get(label, ()) for label in step.exits))
                live |= leaving[position]
            if writes or reads:
                live = live.difference(writes).union(reads)
            elif step.name == LABEL and at_label.get(step.imm) != live:
                at_label[step.imm] = live
                changed |= step.imm in headers
    return Liveness(after, leaving)
