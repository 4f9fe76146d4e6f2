"""The input of `analyze`, most of whose analyses can do without a target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from costmodel import files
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


class Subject(NamedTuple):
    target: Target | None
    functions: list[Function]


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
