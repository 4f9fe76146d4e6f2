"""Check a decision against real code: compile each form, and see what LLVM's own SLP makes of the function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from costmodel.errors import InputError
from costmodel.ir.values import Module
from costmodel.llvm.clang import Stage, at_o3
from costmodel.llvm.passes import Pipeline
from costmodel.measure.codegen import Failure, compile_each, compile_module
from costmodel.measure.cycles import measure_cycles
from costmodel.measure.waves import over_lanes
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.vectorize.slp.decide import Decision
from costmodel.workflows.inputs import Unit
from costmodel.workflows.pipeline import optimized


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


def measure_forms(
    target: Target, texts: Sequence[str], warn: Callable[[str], None], wave_lanes: Mapping[str, int] | None = None
) -> dict[str, Measurement]:
    """By the text of each site's function.

    A form with `wave_lanes` is timed for a whole wave. Without llvm-mca, each of its instructions is a cycle.
    """
    results, codes = {}, {}
    for text, code in zip(texts, compile_each(texts, target), strict=True):
        if isinstance(code, Failure):
            results[text] = Measurement(None, failure=code.reason)
            continue
        codes[text] = over_lanes(code, wave_lanes[text]) if wave_lanes else code
        results[text] = Measurement(
            code.instructions, len(codes[text].work) if wave_lanes else None, assembly=code.assembly
        )
    try:
        for text, timing in zip(codes, measure_cycles(target, list(codes.values())) if codes else (), strict=True):
            if not isinstance(timing, Failure):
                results[text] = replace(results[text], cycles=timing.throughput, latency=timing.latency)
    except InputError as error:
        warn(f"cycles are not measured: {error.message}" + "; counting an instruction as a cycle" * bool(wave_lanes))
    return results


def after_llvm(unit: Unit, *, slp: bool) -> Module:
    """After `-O3`, with or without its SLP: by clang itself for a source file."""
    if unit.clang_flags is not None:
        return unit.compiled_again(Stage.COMPLETE, *at_o3(unit.module.path, slp=slp))
    pipeline = Pipeline(3, ("loop-vectorize", *["slp-vectorizer"] * slp))
    return optimized(unit.module, unit.target, pipeline=pipeline, own_cpus=False)


def run_llvm_slp(unit: Unit, warn: Callable[[str], None]) -> dict[str, LlvmResult]:
    """By function name, from clang itself for a source file. One that `-O3` inlines and deletes is left out."""
    target, counts = unit.target, []
    for slp in (False, True):
        try:
            codes = compile_module(after_llvm(unit, slp=slp), target, own_cpus=not unit.is_target_given)
            counts.append({code.name: code.instructions for code in codes})
        except InputError as error:
            warn(f"LLVM's own SLP is not shown for {target.name}: {error.message}")
            return {}
    return {name: LlvmResult(count, counts[1][name]) for name, count in counts[0].items() if name in counts[1]}


def with_measurements(decision: Decision, measured: Mapping[str, Measurement], kind: CostKind) -> Decision:
    """Decided by the real code. Instructions stand in where the cycles of some form could not be measured."""
    real = {variant: measured[variant.text] for variant in (decision.written, *decision.forms.values())}
    if any(each.of(kind) is None and not each.failure for each in real.values()):
        kind = CostKind.CODE_SIZE
    return replace(decision, real={variant: each.of(kind) for variant, each in real.items()})


def has_native_source(unit: Unit) -> bool:
    """Whether clang compiled it, for the target's own architecture."""
    return unit.clang_flags is not None and unit.target.is_for(unit.module.triple)


def clang_baseline(unit: Unit) -> Callable[[], Module] | None:
    """For a source file, what makes the code that a rewrite has to beat."""
    return partial(unit.compiled_again, Stage.COMPLETE, *at_o3(unit.module.path)) if has_native_source(unit) else None
