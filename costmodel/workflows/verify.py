"""Check a decision against real code: compile each form, and see what LLVM's own SLP makes of the function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Module
from costmodel.llvm import child
from costmodel.measure.codegen import Failure, compile_each, compile_module
from costmodel.measure.counting import Compiled
from costmodel.measure.cycles import measure_cycles
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target


@dataclass(frozen=True)
class Measurement:
    """Of one form, compiled alone."""

    instructions: int | None
    cycles: float | None = None
    """llvm-mca's reciprocal throughput, where llvm-mca is installed."""
    latency: float | None = None
    failure: str = ""
    assembly: str = ""

    def of(self, kind: CostKind) -> float | None:
        """The figure that a price of this kind stands for."""
        if kind is CostKind.SIZE_LATENCY:
            return None if self.latency is None else max(self.latency, self.instructions or 0)
        return {CostKind.CODE_SIZE: self.instructions, CostKind.THROUGHPUT: self.cycles}.get(kind, self.latency)


@dataclass(frozen=True)
class LlvmResult:
    """The instructions of a whole function after `-O3`."""

    without_slp: int
    with_slp: int


def measure_forms(target: Target, texts: Sequence[str], warn: Callable[[str], None]) -> dict[str, Measurement]:
    """By the text of each site's function."""
    compiled = dict(zip(texts, compile_each(texts, target), strict=True))
    results = {
        text: Measurement(None, failure=code.reason) for text, code in compiled.items() if isinstance(code, Failure)
    }
    codes = {text: code for text, code in compiled.items() if isinstance(code, Compiled)}
    results |= {text: Measurement(code.instructions, assembly=code.assembly) for text, code in codes.items()}
    try:
        timings = measure_cycles(target, list(codes.values())) if codes else []
    except InputError as error:
        warn(f"cycles are not measured: {error.message}")
        return results
    for (text, code), timing in zip(codes.items(), timings, strict=True):
        if not isinstance(timing, Failure):
            results[text] = Measurement(code.instructions, timing.throughput, timing.latency, assembly=code.assembly)
    return results


def run_llvm_slp(module: Module, target: Target, warn: Callable[[str], None]) -> dict[str, LlvmResult]:
    """By function name. One that `-O3` inlines everywhere and deletes is left out."""
    counts = []
    for slp in (False, True):
        try:
            text = child.run("slp_jobs:optimized", module.text, target.llvm.machine, slp)
            counts.append({code.name: code.instructions for code in compile_module(parse_normalised(text), target)})
        except (child.LlvmError, InputError) as error:
            warn(f"LLVM's own SLP is not shown for {target.name}: {getattr(error, 'message', error)}")
            return {}
    return {name: LlvmResult(count, counts[1][name]) for name, count in counts[0].items() if name in counts[1]}
