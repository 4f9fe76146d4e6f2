"""The compiler's second form: a row of instructions on virtual registers, with the path that each lane takes.

Every write is predicated, so a lane's registers change just as if it ran alone and jumped over what it sits out. Labels
and jumps, which emit nothing, spell out those jumps. Liveness and allocation are then those of a scalar machine.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

from costmodel.sfpu import isa
from costmodel.sfpu.isa.definition import REGISTER_FIELDS
from costmodel.sfpu.program import ALL_REGISTERS, GENERAL_REGISTERS, STILL_ADDRESS_MODES, Instruction

FIRST_VIRTUAL = len(ALL_REGISTERS)

# Steps that are no instructions. CONST is one or two SFPLOADIs; KEEP only reads; REPEAT's `imm` is its trips.
LABEL, JUMP, BRANCH, REPEAT, END, CONST, KEEP = "label", "jump", "branch", "rept", "endr", "const", "keep"
VERBATIM = "verbatim"
"""An instruction that the source spells out, registers and all."""
SCALAR = 1 << 32
"""A CONST of this or more stands for the run-time scalar whose position among the arguments is the rest."""
_PLACES = {CONST: ("", "vd"), KEEP: ("vc", "")}


@cache
def _places(name: str, mode: int) -> tuple[Sequence[str], Sequence[str]]:
    if name not in isa.OPERATIONS:
        reads, writes = _PLACES.get(name, ("", ""))
        return reads.split(), writes.split()
    if name == "SFPCONFIG":
        return [] if mode else ["vc"], []
    example = Instruction(name, mode=mode)
    if name == "SFPLUTFP32":  # Where L7 names its destination, that is VD too.
        return [], ["vd"]
    return [place for place in isa.read_places(example) if place in REGISTER_FIELDS], isa.written_places(example)


class MachineOp(NamedTuple):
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
    option: int = 0
    is_effect: bool = False
    """Of a load or a store: it is the program's own, and no spill."""
    fixed_reads: tuple[int, ...] = ()
    """Registers that it reads without naming them."""
    verbatim: Instruction | None = None

    @property
    def reads(self) -> Sequence[int]:
        """Without the constant registers."""
        return _registers(self)[0]

    @property
    def writes(self) -> Sequence[int]:
        return _registers(self)[1]

    @property
    def moves_counter(self) -> bool:
        """Whether Dst's row counter may be elsewhere afterwards."""
        name, option = (self.verbatim.name, self.verbatim.option) if self.verbatim else (self.name, self.option)
        return name in ("INCRWC", "SETRWC", "SETC16") or (
            name.startswith(("SFPLOAD", "SFPSTORE")) and option not in STILL_ADDRESS_MODES
        )

    @property
    def is_copy(self) -> bool:
        return self.name == "SFPMOV" and not self.mode

    def renamed(self, names: Mapping[int, int]) -> MachineOp:
        reads, writes = _places(self.name, self.mode)
        changes = {place: names[r] for place in (*reads, *writes) if (r := getattr(self, place)) in names}
        held = tuple(names.get(register, register) for register in self.holds)
        return self._replace(holds=held, **changes) if changes or held else self  # type: ignore[arg-type]

    def instruction(self) -> Instruction:
        if self.verbatim:
            return self.verbatim
        vc = 0 if self.name == "SFPCONFIG" else self.vc
        return Instruction(
            self.name, self.vd, self.va, self.vb, vc, self.imm, self.mode, self.option, comment=self.comment
        )


@lru_cache(maxsize=16384)  # The search asks about the same steps again and again.
def _registers(step: MachineOp) -> tuple[Sequence[int], Sequence[int]]:
    reads, writes = ([getattr(step, place) for place in places] for places in _places(step.name, step.mode))
    written = isa.writes(step.verbatim) if step.verbatim else writes
    return (*filter(is_variable, reads), *step.fixed_reads), tuple(filter(is_variable, written))


def is_variable(register: int) -> bool:
    return register in GENERAL_REGISTERS or register >= FIRST_VIRTUAL


def copy(to: int, source: int, comment: str = "") -> MachineOp:
    return MachineOp("SFPMOV", vd=to, vc=source, comment=comment)


@dataclass(frozen=True)
class Code:
    steps: list[MachineOp]
    names: list[str]
    """For each register, the IR value that it is part of."""
    spilled: tuple[str, ...] = ()
    spill_vectors: int = 0

    def fresh(self, name: str) -> int:
        self.names.append(name)
        return len(self.names) - 1

    def with_steps(self, steps: list[MachineOp]) -> Code:
        return replace(self, steps=steps)


def weights(steps: Sequence[MachineOp]) -> Iterator[tuple[MachineOp, int]]:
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


def liveness(steps: Sequence[MachineOp]) -> Liveness:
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
