"""The SFPU's code generator and timing model, where other targets have llc and llvm-mca."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from costmodel.ir.values import Function
from costmodel.measure.counting import Compiled
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler import Options, compile_function
from costmodel.sfpu.listing import format_instruction, format_listing
from costmodel.sfpu.nops import is_nop
from costmodel.sfpu.pipeline import InFlight, issue
from costmodel.sfpu.program import MINUS_ONE, Instruction, Node
from costmodel.tables.target import Target

_ANY_TRIPS = 2
"""The size of a loop's code does not depend on how often it runs."""


@dataclass(frozen=True, kw_only=True)
class SfpuCode(Compiled):
    """As on other targets, each instruction counts once, whatever repeats it is in."""

    busy: int
    """Cycles in which the unit issues the work or is blocked by it."""
    elapsed: int
    """Cycles until the last result can be read, with SFPNOPs and stalls."""


def _written(body: tuple[Node, ...]) -> Iterator[Instruction]:
    for node in body:
        yield from [node] if isinstance(node, Instruction) else _written(node.body)


def compile_for_sfpu(function: Function, target: Target) -> SfpuCode:
    """SFPNOPs are padding, and putting -1.0 in L11 is part of starting the unit: neither is work."""
    chip, program = Chip(target), compile_function(function, target, Options(max_trips=_ANY_TRIPS)).program
    instructions = [each for each in _written(program.body) if (each.name, each.vd) != ("SFPCONFIG", MINUS_ONE)]
    work = [each for each in instructions if not is_nop(each)]
    in_flight: tuple[InFlight, ...] = ()
    elapsed = 0
    for instruction in instructions:
        cycles, _, _, in_flight = issue(chip, in_flight, instruction)
        elapsed += cycles
    elapsed += max((each.remaining for each in in_flight if chip.cycles(each.instruction) == 1), default=0)
    return SfpuCode(
        function.name,
        len(work),
        tuple(map(format_instruction, work)),
        format_listing(program).rstrip(),
        busy=sum(map(chip.cycles, work)),
        elapsed=elapsed,
    )
