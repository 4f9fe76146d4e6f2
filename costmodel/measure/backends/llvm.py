"""LLVM's code generators, timed by llvm-mca."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import count

from costmodel.errors import InputError, excerpt
from costmodel.ir.locations import error_at
from costmodel.ir.metadata import module_flag
from costmodel.ir.values import Function, Module
from costmodel.llvm import api, child
from costmodel.llvm.machine import architecture, in_system_of
from costmodel.llvm.tools import MAJOR_VERSION, chosen_tool, find_tool
from costmodel.measure.backends.keeping import FAKE_USE_SINCE, kept_by_stores, trusted, without_kept_stores
from costmodel.measure.backends.mca import Mca, SchedulingModel
from costmodel.measure.backends.protocol import Cycles, Failure
from costmodel.measure.backends.rates import Rates
from costmodel.measure.backends.timed import TimedModel
from costmodel.measure.backends.timing import time_code, time_trips
from costmodel.measure.catalogue import llvm_rows
from costmodel.measure.counting import Compiled, MachineLoop, split_functions
from costmodel.measure.host.syntax import syntax_of
from costmodel.measure.probes import Recipe, llvm_recipe
from costmodel.measure.probes.recipe import Context
from costmodel.measure.waves import busy_trip
from costmodel.tables.measured import MeasuredCore
from costmodel.tables.operations import Operation
from costmodel.tables.target import Target
from costmodel.tti.core import core_of
from costmodel.tti.lookup import Types

_scheduling_model = cache(SchedulingModel)


class LlvmBackend:
    refuses_often = False

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    def model(self) -> str:
        return self.target.llvm.cycles_cpu or self.target.llvm.cpu or "generic"

    def problems(self) -> list[tuple[str, InputError]]:
        try:
            api.check_machine(self.target.llvm.machine)
        except child.LlvmError as error:
            return [("llvm", InputError(f"{error}; `llc -mtriple=TRIPLE -mcpu=help` lists what LLVM knows"))]
        return []

    def stale_causes(self, owner: Target) -> list[tuple[str, str]]:
        if not self.target.measured:
            return [("llvm", "nothing has been measured for this target")]
        stamp, now = self.target.measured[0].stamp, self.target.settings
        stale = self.target.stale_settings(stamp)
        return [("llvm", f"the rows were measured with the {key} {stamp[key]!r}, not {now[key]!r}") for key in stale]

    def compile_module(
        self, module: Module, functions: Sequence[Function], *, own_cpus: bool, blocks: bool
    ) -> list[Compiled]:
        return _compile_module(module, self.target, functions, own_cpus, blocks)

    def compile_batch(self, text: str, count: int, seconds: int | None, risky: bool) -> list[Compiled | Failure]:
        llvm = self.target.llvm
        names = [("_" if "apple" in llvm.triple else "") + f"f{number}" for number in range(count)]

        def emitted(text: str, *, built_in: bool = False) -> list[Compiled | Failure]:
            assembly = api.assembly(text, llvm.machine, seconds=seconds, risky=risky, built_in=built_in)
            found = split_functions(without_kept_stores(assembly), llvm.not_work, set(names))
            return [found.get(name) or Failure("no code was emitted") for name in names]

        llc = chosen_tool("llc")
        if llc is None or llc.major >= FAKE_USE_SINCE or "@llvm.fake.use" not in text:
            return emitted(text)
        stored = kept_by_stores(text)
        return trusted(text, emitted(stored), emitted(stored, built_in=True), emitted(text, built_in=True))

    def _mca(self) -> SchedulingModel:
        if (tool := find_tool("llvm-mca")) is None:
            raise InputError(f"measuring cycles needs llvm-mca; install LLVM {MAJOR_VERSION}'s, or give --llvm-bin")
        rates = Rates.of(self.target.spec.gpu)
        llvm, width = self.target.llvm, self.target.spec.core.issue_width
        return _scheduling_model(Mca(tool, llvm.triple, self.model, llvm.features, rates, width))

    def _optional_mca(self) -> SchedulingModel | None:
        with suppress(InputError):
            return self._mca()
        return None

    @cached_property
    def timed_model(self) -> TimedModel | None:
        triple, processor = self.target.llvm.triple, self.target.timed
        syntax = syntax_of(triple)
        return TimedModel(processor, syntax, triple, self._optional_mca()) if processor and syntax else None

    def cycles(self, codes: Sequence[Compiled]) -> list[Cycles | Failure]:
        return time_code(self.timed_model or self._mca(), codes)

    def model_cycles(self, codes: Sequence[Compiled]) -> list[Cycles | Failure] | None:
        """By LLVM's scheduling model even if the target was timed; None without llvm-mca."""
        return time_code(mca, codes) if (mca := self._optional_mca()) else None

    def trip_cycles(self, loops: Sequence[MachineLoop]) -> list[float | None]:
        trips = time_trips(self.timed_model or self._mca(), loops)
        if not self.target.spec.gpu:
            return trips
        # llvm-mca runs one wave. While that waits, the SIMD runs the others, until its busiest unit is full.
        issued = self.cycles([Compiled("", loop.instructions, loop.work, "") for loop in loops])
        return [
            busy_trip(loop, alone or 0.0, busy.throughput, self.target) if isinstance(busy, Cycles) else None
            for loop, alone, busy in zip(loops, trips, issued, strict=True)
        ]

    def core(self) -> MeasuredCore | None:
        if not self.timed_model:
            return self._mca().core()
        mca = self._optional_mca()  # The window is not timed.
        return self.timed_model.core(mca.core().window if mca else core_of(self.target).window)

    def catalogue(self) -> list[str]:
        return llvm_rows(self.target)

    def recipe(self, context: Context, operation: Operation, types: Types) -> Recipe:
        return llvm_recipe(context, operation, types)


def _compile_module(
    module: Module, target: Target, functions: Sequence[Function], own_cpus: bool, blocks: bool
) -> list[Compiled]:
    text = module.text
    machine = in_system_of(target.llvm.machine, module.triple, module_flag(module, "target-abi"))
    symbols = _symbols(module, machine.triple)
    wanted = set(functions)
    emitted: dict[str, Compiled] = {}

    def compile_part(part: range | None) -> None:
        """If the back end refuses, halve the module: either a wanted function is to blame, or the rest can be had."""
        try:
            assembly = api.assembly(text, machine, own_cpus=own_cpus, only=part, verbose=blocks)
            emitted.update(split_functions(assembly, target.llvm.not_work, starts))
        except child.LlvmError as error:
            cause = f"for {target.name}: {': '.join(line.strip() for line in str(error).splitlines()[:2])}"
            if module.triple and architecture(module.triple) != architecture(machine.triple):
                cause += f"; the IR is for {architecture(module.triple)}, so start from its source"
            part = range(len(module.functions)) if part is None else part
            # Only the back end's own failures ("LLVM stopped", "llc stopped", a crash) can be traced to a function.
            if isinstance(error, child.LlvmLimitError) or not str(error).startswith(("LLVM ", "llc ")) or not part:
                raise InputError(f"cannot compile {cause}", module.path) from None
            if len(part) == 1:
                culprit = module.functions[part[0]]
                raise error_at(culprit, f"cannot compile {excerpt(culprit.name)} {cause}") from None
            for half in (part[: len(part) // 2], part[len(part) // 2 :]):
                if any(module.functions[position] in wanted for position in half):
                    compile_part(half)

    starts = {symbol for spellings in symbols.values() for symbol in spellings}
    compile_part(None)
    return [
        _of_function(found, function)
        for function in module.functions
        if function in wanted
        and (found := next((emitted[each] for each in symbols[function] if each in emitted), None))
    ]


def _of_function(code: Compiled, function: Function) -> Compiled:
    """With the IR's own names. The back end was given each block's position as its name."""
    numbered = ((block, re.match(r"b(\d+)\.", block.source)) for block in code.blocks)
    blocks = (block._replace(source=function.blocks[int(at[1])].name if at else "") for block, at in numbered)
    return replace(code, name=function.name, blocks=tuple(blocks))


def _symbols(module: Module, triple: str) -> dict[Function, list[str]]:
    """How the assembly may spell each function, the likeliest first. Mach-O adds an underscore."""
    unnamed = count(1)
    prefixes = (
        ("_", "l_", "L_", "") if "-m:o" in module.data_layout or "apple" in triple + module.triple else ("", ".L")
    )
    names = {
        function: f"__unnamed_{next(unnamed)}" if function.symbol[1:].isdigit() else function.name
        for function in module.functions
    }
    return {
        function: [name[1:]] if name[0] == "\x01" else [prefix + name for prefix in prefixes]
        for function, name in names.items()
    }
