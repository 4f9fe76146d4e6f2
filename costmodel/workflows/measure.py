"""Real code for a file's functions, on one target or many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from costmodel.measure.codegen import Failure, compile_module, compile_or_refuse
from costmodel.measure.counting import Compiled
from costmodel.workflows.inputs import Unit


class Refused(NamedTuple):
    name: str
    reason: str


def measure_units(units: Sequence[Unit], *, own_cpus: bool = False) -> list[tuple[str, list[Compiled | Refused]]]:
    """By target. Among several, a function that an SFPU cannot run is listed with the reason, and is no error."""
    results: list[tuple[str, list[Compiled | Refused]]] = []
    for unit in units:
        codes: list[Compiled | Refused] = []
        if unit.target.spec.sfpu and len(units) > 1:
            for function in unit.functions:
                code = compile_or_refuse(function, unit.target)
                codes.append(Refused(function.name, code.reason) if isinstance(code, Failure) else code)
        else:
            codes += compile_module(unit.module, unit.target, unit.functions, own_cpus=own_cpus)
        results.append((unit.target.name, codes))
    return results
