"""Versions of a function, compiled, and what a call of each takes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from costmodel.analysis.forwarding import STALL_CYCLES, Conflict, conflicts_of
from costmodel.analysis.occupancy import among_waves, waves_with
from costmodel.analysis.sources import wave_lanes
from costmodel.analysis.typical import TypicalRun
from costmodel.analysis.workloads import Program, Workload, program_of
from costmodel.errors import InputError
from costmodel.ir.extraction import extracted
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import CALLS, Function, Module
from costmodel.measure.codegen import compile_module
from costmodel.measure.counting import Compiled
from costmodel.measure.waves import over_lanes, resources
from costmodel.tables.target import Target
from costmodel.tti.info import info_of
from costmodel.vectorize.loop.abilities import usual_vscale
from costmodel.vectorize.loop.cycles import CallTimer, Timed
from costmodel.vectorize.reduction.verdict import Cycles
from costmodel.workflows.judge.machine_code import MachineTimer, machine_passes, machine_runs

_LIBRARY_CALLS = ("memcpy", "memmove", "memset")
_LEAST = 0.25
"""Cycles of the shortest function, so that ratios are finite."""


class Call(NamedTuple):
    """One call of a function, without what it calls."""

    cycles: Cycles
    instructions: float
    callees: Counter[str]
    guessed: int
    """How many of its loops have a length that could only be guessed."""

    def is_comparable(self, old: Call) -> bool:
        """Not if work may have moved into a callee, or into a loop whose length is a guess."""
        return self.guessed == old.guessed and all(n <= old.callees[name] + 1 for name, n in self.callees.items())


@dataclass(eq=False)
class Version:
    function: Function
    code: Compiled
    target: Target
    timer: CallTimer[str] | None = None
    """Without llvm-mca there is none, and the tables give the cycles."""

    @cached_property
    def program(self) -> Program | None:
        return program_of(self.function, usual_vscale(self.target))

    @cached_property
    def _priced(self) -> Timed:
        return Timed(info_of(self.target), self.function)

    @cached_property
    def _conflicts(self) -> list[Conflict]:
        return [] if self.target.spec.divergence else conflicts_of(self.function)

    def call(self, workload: Workload) -> Call | None:
        """None if its loops cannot be followed."""
        if self.program is None:
            return None
        run = self.program.run(workload)
        weights = machine_runs(self.function, self.code.blocks, run)
        if self.timer:
            busy, waiting = self.timer.cycles(weights, machine_passes(self.function, self.code, run, weights))
        else:
            busy, waiting = self._priced.cycles(run.runs)
        busy += STALL_CYCLES * sum(each.stalls(run.runs) for each in self._conflicts)
        # Other waves run while this one waits, as many as its registers leave room for.
        if used := resources(self.code):
            waves = used.occupancy or waves_with(used.vgpr or 0, self.target)
            busy, waiting = among_waves(busy + waiting, busy, waves, self.target), 0.0
        executed = sum(weights[block.label] * len(block.work) for block in self.code.blocks)
        return Call(Cycles(max(busy, _LEAST), waiting), executed, _callees(self.function, run), run.guessed)


def versions_of(modules: Sequence[Module], names: Collection[str], target: Target) -> list[dict[str, Version]]:
    """For each optimized module, those of the named functions that it defines and that compile."""
    found = [_compiled(module, [f.name for f in module.functions if f.name in names], target) for module in modules]
    alike: dict[str, list[Version]] = defaultdict(list)
    for version in (each for own in found for each in own.values()):
        attributes = version.function.attributes if target.is_for(version.function.module.triple) else {}
        listed = attributes.get("target-features", "").split(",")
        alike[",".join(each for each in listed if each[:1] == "+")].append(version)
    for features, group in alike.items():
        with suppress(InputError):  # There is no llvm-mca, or it has no model of this processor.
            timer = MachineTimer(target, features, [each.code for each in group])
            for version in group:
                version.timer = timer.of(version.code)
    return found


def _compiled(module: Module, names: Sequence[str], target: Target) -> dict[str, Version]:
    if not names:
        return {}
    own = parse_normalised(extracted(module, names), module.path)
    try:
        codes = compile_module(own, target, own_cpus=True, blocks=True)
    except InputError:
        halves = (names[: len(names) // 2], names[len(names) // 2 :]) if len(names) > 1 else ()
        return {name: each for half in halves for name, each in _compiled(module, half, target).items()}
    codes = [over_lanes(code, wave_lanes(own.symbols[code.name], target)) for code in codes]
    return {code.name: Version(own.symbols[code.name], code, target) for code in codes}


def calls_at(module: Module, names: Collection[str], target: Target, size: int) -> dict[str, Call]:
    """A call of each function that compiles and can be followed, with every length at `size`."""
    versions = versions_of([module], names, target)[0]
    return {name: call for name, each in versions.items() if (call := each.call(Workload(size)))}


def _callees(function: Function, run: TypicalRun) -> Counter[str]:
    """In hundredths of a call."""
    calls: Counter[str] = Counter()
    for call in (each for each in function.instructions() if each.opcode in CALLS):
        is_short = call.intrinsic in _LIBRARY_CALLS and call.operands[2].name.isdigit()
        if (call.details.callee and not call.intrinsic) or (call.intrinsic in _LIBRARY_CALLS and not is_short):
            calls[call.intrinsic or call.details.callee] += round(100 * run.runs[call.block])
    return calls
