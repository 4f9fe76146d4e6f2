"""From a user's file to the functions that each target is to work on."""

from __future__ import annotations

from dataclasses import dataclass

from costmodel import files
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.reader import read_module
from costmodel.ir.values import Function, Module
from costmodel.tables.selection import TargetRequest
from costmodel.tables.target import Target


@dataclass(frozen=True)
class Unit:
    target: Target
    module: Module
    functions: list[Function]


def select_functions(module: Module, name: str | None) -> list[Function]:
    if name is None:
        return module.functions
    defined = {function.name: function for function in module.functions}
    if found := defined.get(name) or defined.get(name.removeprefix("@")):
        return [found]
    raise InputError(f"no function {excerpt(name)} is defined here{did_you_mean(name, defined)}", module.path)


def load_units(path: files.PathLike, request: TargetRequest, *, function: str | None = None) -> list[Unit]:
    module = read_module(path)
    assigned = request.assign(module, select_functions(module, function))
    return [Unit(target, module, functions) for target, functions in assigned]
