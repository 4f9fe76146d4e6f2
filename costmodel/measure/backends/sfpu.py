"""The SFPU's code generator and timing model, where other targets have llc and llvm-mca."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Function, Module
from costmodel.llvm import api
from costmodel.measure.backends.protocol import Cycles, Failure
from costmodel.measure.catalogue import general_rows, keys_of
from costmodel.measure.catalogue.sfpu import sfpu_rows
from costmodel.measure.counting import Compiled, MachineLoop
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.measure.probes.sfpu import sfpu_recipe
from costmodel.sfpu.chip import Chip, section_problems
from costmodel.sfpu.compiler import Options, compile_function
from costmodel.sfpu.listing import format_instruction, format_listing
from costmodel.sfpu.nops import is_nop
from costmodel.sfpu.pipeline import InFlight, issue
from costmodel.sfpu.program import MINUS_ONE, executions
from costmodel.tables.measured import MeasuredCore
from costmodel.tables.operations import Operation
from costmodel.tables.records import as_data
from costmodel.tables.target import Target
from costmodel.tti.lookup import Types

_ANY_TRIPS = 2
"""The size of a loop's code does not depend on how often it runs."""


@dataclass(frozen=True, kw_only=True)
class SfpuCode(Compiled):
    """As on other targets, each instruction counts once, whatever repeats it is in."""

    busy: int
    """Cycles in which the unit issues the work or is blocked by it."""
    elapsed: int
    """Cycles until the last result can be read, with SFPNOPs and stalls."""


class SfpuBackend:
    refuses_often = True

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    def model(self) -> str:
        return self.target.settings["cpu"]

    def problems(self) -> list[tuple[str, InputError]]:
        assert self.target.spec.sfpu
        return [("sfpu", each) for each in section_problems(self.target.spec.sfpu)]

    def stale_causes(self, owner: Target) -> list[tuple[str, str]]:
        ours, theirs = (
            each.spec.sfpu and as_data(each.spec.sfpu) | {"clock-ghz": None} for each in (self.target, owner)
        )
        cause = "the `sfpu` commands use this timing, but `price`, `query` and `slp` use rows measured with another"
        return [("sfpu", cause)] if theirs and ours != theirs else []

    def compile_module(
        self, module: Module, functions: Sequence[Function], *, own_cpus: bool, blocks: bool
    ) -> list[Compiled]:
        return [_compile(function, self.target) for function in functions]

    def compile_batch(self, text: str, count: int, seconds: int | None, risky: bool) -> list[Compiled | Failure]:
        results: list[Compiled | Failure] = []
        for function in parse_normalised(api.normalise(text)).functions:
            try:
                results.append(_compile(function, self.target))
            except InputError as error:
                results.append(Failure(error.message))
        return results

    def cycles(self, codes: Sequence[Compiled]) -> list[Cycles | Failure]:
        """It issues one instruction at a time, in order, and its compiler has done the timing."""
        return [Cycles(c.busy, {"issue": c.busy}, c.elapsed) for c in codes if isinstance(c, SfpuCode)]

    def trip_cycles(self, loops: Sequence[MachineLoop]) -> list[float | None]:
        """Its loops are unrolled or replayed, and `sfpu count` times them."""
        return [None] * len(loops)

    def core(self) -> MeasuredCore | None:
        return None

    def catalogue(self) -> list[str]:
        return keys_of(sfpu_rows(list(general_rows(self.target))))

    def recipe(self, context: Context, operation: Operation, types: Types) -> Recipe:
        return sfpu_recipe(context, operation, types)


def _compile(function: Function, target: Target) -> SfpuCode:
    """SFPNOPs are padding, and putting -1.0 in L11 is part of starting the unit: neither is work."""
    chip, program = Chip(target), compile_function(function, target, Options(max_trips=_ANY_TRIPS)).program
    instructions = [each for each, _ in executions(program.body) if (each.name, each.vd) != ("SFPCONFIG", MINUS_ONE)]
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
