"""`analyze`: its input, and the analyses of a function, most of which can do without a target."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from costmodel import files
from costmodel.analysis.cfg import ControlFlow, control_flow
from costmodel.analysis.divergence import Divergence, analyze_divergence
from costmodel.analysis.liveness import Liveness, analyze_liveness
from costmodel.analysis.loops import Loop, analyze_loops
from costmodel.analysis.pressure import Pressure, register_pressure
from costmodel.analysis.reaching import Reaching, analyze_reaching
from costmodel.analysis.ssa import PhiPlacement, place_phis
from costmodel.analysis.variables import StackVariables, find_variables
from costmodel.errors import InputError
from costmodel.ir.reader import read_module
from costmodel.ir.values import Function
from costmodel.llvm.clang import language
from costmodel.llvm.passes import Pipeline
from costmodel.tables.selection import TargetRequest
from costmodel.tables.target import Target
from costmodel.workflows.inputs import (
    assign_units,
    load_units,
    optimize_module,
    optimize_units,
    select_functions,
    surviving,
)

TargetUse = Literal["required", "optional", "unused"]


@dataclass(frozen=True)
class Facts:
    """What can be known of a function. Each analysis runs when it is first asked for."""

    function: Function
    target: Target | None

    @cached_property
    def flow(self) -> ControlFlow:
        return control_flow(self.function)

    @cached_property
    def divergence(self) -> Divergence:
        return analyze_divergence(self.function, self.target) if self.target else Divergence(self.function)

    @cached_property
    def loops(self) -> list[Loop]:
        return analyze_loops(self.function)

    @cached_property
    def stack(self) -> StackVariables:
        return find_variables(self.function)

    @cached_property
    def liveness(self) -> Liveness:
        return analyze_liveness(self.function, self.stack)

    @cached_property
    def pressure(self) -> dict[str, Pressure]:
        return register_pressure(self.function, self.target, self.divergence) if self.target else {}

    @cached_property
    def phis(self) -> list[PhiPlacement]:
        return place_phis(self.function, self.stack)

    def reaching(self, *, live_only: bool) -> Reaching:
        return analyze_reaching(self.function, live_only=live_only)


@dataclass(frozen=True)
class Subject:
    target: Target | None
    functions: list[Function]

    def facts(self) -> Iterator[Facts]:
        return (Facts(function, self.target) for function in self.functions)


def load_subjects(
    path: files.PathLike,
    request: TargetRequest,
    use: TargetUse,
    function: str | None,
    pipeline: Pipeline,
    clang_flags: Sequence[str] = (),
) -> list[Subject]:
    """The target is None if the analysis can do without, none was asked for, and the module names none that we have."""
    if language(path):
        units = load_units(path, request, function=function, pipeline=pipeline, clang_flags=clang_flags)
        return [Subject(unit.target, unit.functions) for unit in units]
    module = read_module(path)
    functions = select_functions(module, function)
    try:
        units = assign_units(module, replace(request, warn=lambda _: None) if use == "unused" else request, function)
    except InputError:
        if use == "required" or request.names or request.triple or request.cpu:
            raise
        return [Subject(None, surviving(functions, optimize_module(module, pipeline), pipeline, request.warn))]
    return [Subject(unit.target, unit.functions) for unit in optimize_units(units, pipeline, request.warn)]
