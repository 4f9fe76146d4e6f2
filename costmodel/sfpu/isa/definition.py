"""What the definition of an instruction consists of, and the table that collects the definitions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from costmodel.sfpu.program import Instruction
from costmodel.sfpu.words import BLACKHOLE, WORMHOLE

if TYPE_CHECKING:
    from costmodel.sfpu.machine import Machine

    Semantics = Callable[[Machine, Instruction], None]

REGISTER_FIELDS = ("vd", "va", "vb", "vc")
EVERY_REGISTER = "L0 L1 L2 L3 L4 L5 L6 L7"
WITH_IMMEDIATE = ("vd vc imm mode", "vd vc mode")

# Space-separated register fields ("vc") and fixed registers ("L3"), or a function that gives them.
Places = str | Callable[[Instruction], str]


@dataclass(frozen=True)
class Operation:
    """Everything about an instruction but its timing, which the target file holds.

    `macro` and each of `assembly` list the operands by `Instruction` field; `_` is one that we ignore.
    `compiler` has the forms of SFPI's compiler and `objdump`, where they are not ours.
    In `vb_modes` the operand in `imm`'s place is the register `vb`.
    """

    name: str
    execute: Semantics
    modes: Mapping[str, frozenset[int]]
    macro: tuple[str, ...]
    assembly: tuple[tuple[str, ...], ...]
    compiler: tuple[tuple[str, ...], ...]
    reads: Places
    writes: Places
    sets_flags: Callable[[Instruction], bool]
    pushes: Callable[[Instruction], int]
    immediate_bits: int
    vb_modes: Collection[int]
    vector: bool

    def fields(self, layout: tuple[str, ...], mode: int) -> tuple[str, ...]:
        """`layout` as it applies in `mode`."""
        return tuple("vb" if name == "imm" and mode in self.vb_modes else name for name in layout)


OPERATIONS: dict[str, Operation] = {}


def define(
    name: str,
    *,
    modes: Iterable[int] = (0,),
    blackhole_modes: Iterable[int] = (),
    macro: str = "imm vc vd mode",
    assembly: Iterable[str] = ("vd vc mode", "vd vc"),
    compiler: Iterable[str] = (),
    reads: Places = "vc",
    writes: Places = "vd",
    sets_flags: Callable[[Instruction], bool] = lambda _: False,
    pushes: Callable[[Instruction], int] = lambda _: 0,
    immediate_bits: int = 12,
    vb_modes: Collection[int] = (),
    vector: bool = True,
) -> Callable[[Semantics], Semantics]:
    """Define an instruction by decorating its semantics.

    Both chips have `modes`, and Blackhole adds `blackhole_modes`. `pushes` is the change in the flag stack's
    depth. `vector` is false for the few instructions that take an issue slot but not the vector unit.
    """
    shared = frozenset(modes)

    def register(execute: Semantics) -> Semantics:
        OPERATIONS[name] = Operation(
            name=name,
            execute=execute,
            modes={WORMHOLE: shared, BLACKHOLE: shared | frozenset(blackhole_modes)},
            macro=tuple(macro.split()),
            assembly=tuple(tuple(form.split()) for form in assembly),
            compiler=tuple(tuple(form.split()) for form in compiler),
            reads=reads,
            writes=writes,
            sets_flags=sets_flags,
            pushes=pushes,
            immediate_bits=immediate_bits,
            vb_modes=vb_modes,
            vector=vector,
        )
        return execute

    return register


def always(_: Instruction) -> bool:
    return True
