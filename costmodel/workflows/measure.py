"""Real code for a file's functions, on one target or many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from costmodel.errors import InputError
from costmodel.measure.codegen import Failure, compile_module, compile_or_refuse
from costmodel.measure.counting import Compiled
from costmodel.workflows.inputs import Unit


class Refused(NamedTuple):
    name: str
    reason: str


def measure_units(units: Sequence[Unit], *, own_cpus: bool = False) -> list[tuple[str, list[Compiled | Refused]]]:
    """By target. Among several, one that refuses is listed with the reason, and is no error unless all do."""
    results: list[tuple[str, list[Compiled | Refused]]] = []
    errors = []
    for unit in units:
        codes: list[Compiled | Refused] = []
        if unit.target.spec.sfpu and len(units) > 1:
            for function in unit.functions:
                code = compile_or_refuse(function, unit.target)
                codes.append(Refused(function.name, code.reason) if isinstance(code, Failure) else code)
        else:
            try:
                codes += compile_module(unit.module, unit.target, unit.functions, own_cpus=own_cpus)
            except InputError as error:
                errors.append(error)
                codes += (Refused(function.name, error.message) for function in unit.functions)
        results.append((unit.target.name, codes))
    if errors and all(isinstance(code, Refused) for _, codes in results for code in codes):
        raise errors[0]
    return results
