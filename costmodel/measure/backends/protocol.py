"""What every back end does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from costmodel.errors import InputError
from costmodel.ir.values import Function, Module
from costmodel.measure.counting import Compiled, MachineLoop
from costmodel.measure.probes import Recipe
from costmodel.measure.probes.recipe import Context
from costmodel.tables.measured import MeasuredCore
from costmodel.tables.operations import Operation
from costmodel.tables.target import Target
from costmodel.tti.lookup import Types
from costmodel.tti.schedule import Task


@dataclass(frozen=True)
class Failure:
    """The back end refused a function, or died on it."""

    reason: str


@dataclass(frozen=True)
class Cycles:
    throughput: float
    """llvm-mca's Block RThroughput: the largest pressure."""
    pressure: dict[str, float]
    """For each resource in use, the cycles for which all its units are busy. It adds up over instructions."""
    latency: float
    """The critical path through registers, on a processor with units to spare."""
    guessed: tuple[str, ...] = ()
    """Instructions that llvm-mca does not know. Each takes no resource, as when it skips them, and one cycle."""
    carried: float = 0.0
    """Of a loop's trip: what each further one adds to the critical path."""
    tasks: Sequence[Task] = field(default=(), compare=False, repr=False)
    """Its instructions, whose results and inputs are registers."""


class Backend(Protocol):
    @property
    def model(self) -> str:
        """The processor whose timing `cycles` follows."""

    @property
    def refuses_often(self) -> bool:
        """Whether much that is ordinary elsewhere does not compile, so that each function is best tried alone."""

    def problems(self) -> list[tuple[str, InputError]]:
        """What it refuses in the target's settings, each with the top-level key that holds the setting."""

    def stale_causes(self, owner: Target) -> list[tuple[str, str]]:
        """Why the rows that the target has from `owner`, which may be itself, do not fit it; each with such a key."""

    def compile_module(
        self, module: Module, functions: Sequence[Function], *, own_cpus: bool, blocks: bool
    ) -> list[Compiled]: ...

    def compile_batch(self, text: str, count: int, seconds: int | None, risky: bool) -> list[Compiled | Failure]:
        """A module of the functions `f0`, `f1`, ... Raises `LlvmError` if one of them kills LLVM."""

    def cycles(self, codes: Sequence[Compiled]) -> list[Cycles | Failure]: ...

    def trip_cycles(self, loops: Sequence[MachineLoop]) -> list[float | None]: ...

    def core(self) -> MeasuredCore | None: ...

    def catalogue(self) -> list[str]:
        """The keys of the rows that calibration measures."""

    def recipe(self, context: Context, operation: Operation, types: Types) -> Recipe: ...
