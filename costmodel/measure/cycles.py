"""Cycles of real code. Each function raises `InputError` if there is no llvm-mca, or it has no model of the CPU."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.measure.backends import backend_for
from costmodel.measure.backends.protocol import Cycles as Cycles
from costmodel.measure.backends.protocol import Failure
from costmodel.measure.counting import Compiled, MachineLoop
from costmodel.tables.target import Target


def cycles_model(target: Target) -> str:
    """The CPU whose scheduling model times this target."""
    return backend_for(target).model


def measure_cycles(target: Target, codes: Sequence[Compiled]) -> list[Cycles | Failure]:
    """Time the work of each function, as if every instruction ran once."""
    return backend_for(target).cycles(codes)


def trip_cycles(target: Target, loops: Sequence[MachineLoop]) -> list[float | None]:
    """Of a trip in the steady state, by simulation, in which every instruction of the loop runs."""
    return backend_for(target).trip_cycles(loops)
