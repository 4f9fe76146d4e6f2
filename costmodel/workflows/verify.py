"""Check a decision against real code: compile each form, and see what LLVM's own SLP makes of the function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from costmodel.errors import InputError
from costmodel.ir.grafting import isolated
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Module
from costmodel.llvm.clang import Stage
from costmodel.measure.codegen import Failure, compile_each, compile_module
from costmodel.measure.counting import Compiled
from costmodel.measure.cycles import measure_cycles
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.vectorize.slp.decide import Decision
from costmodel.workflows.inputs import Unit
from costmodel.workflows.judge import priced_speeds, speeds, usual_sizes
from costmodel.workflows.pipeline import is_native, run_o3

LOSS = "rewritten, the function"
"""How each reason of `losses` starts."""

_NOISE = 0.01
_LONGER, _MUCH_FASTER = 1.05, 2 / 3
"""A function may grow by more than the first only if its cycles fall to the second."""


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


def run_llvm_slp(unit: Unit, warn: Callable[[str], None]) -> dict[str, LlvmResult]:
    """By function name, from clang itself for a source file. One that `-O3` inlines and deletes is left out."""
    target, counts = unit.target, []
    for slp in (False, True):
        try:
            if unit.clang_flags is None:
                module = run_o3(unit.module, target, slp=slp, own_cpus=False)
            else:
                module = unit.compiled_again(Stage.COMPLETE, "-O3", *["-fno-slp-vectorize"] * (not slp))
            codes = compile_module(module, target, own_cpus=not unit.is_target_given)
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
    decision = replace(decision, real={variant: each.of(kind) for variant, each in real.items()})
    was, now = (real[each].instructions or 0 for each in (decision.written, decision.chosen))
    is_trade = decision.choice == decision.site.form and now > was > 0 and not decision.force
    return decision.vetoed("the faster form is longer") if is_trade else decision


def has_native_source(unit: Unit) -> bool:
    """Whether clang compiled it, for the target's own architecture."""
    return unit.clang_flags is not None and unit.target.spec.llvm is not None and is_native(unit.module, unit.target)


def losses(
    unit: Unit, text: str, names: Collection[str], kind: CostKind, *, cleanup: bool, measured: bool
) -> dict[str, str]:
    """For each of these functions that is worse as a whole in `text`, a rewrite of the unit's module, what is worse.

    A form that wins alone can lose among its neighbours, or keep LLVM from a better one. So both versions are
    compiled as they are, and with `cleanup` also after `-O3`, where a source file's rival is what clang makes of it.
    Unless they are `measured`, only the versions after `-O3` are compared, by the tables.
    """
    module, target = unit.module, unit.target
    versions = [module, parse_normalised(text, module.path)]
    stages, sizes = {"": versions} if measured else {}, {name: usual_sizes(module.symbols[name]) for name in names}

    def optimized(version: Module) -> Module:
        if version is module and has_native_source(unit):
            return unit.compiled_again(Stage.COMPLETE, "-O3")
        return run_o3(version, target, isolated(version, names))

    if cleanup:
        with suppress(InputError):
            stages[" after -O3"] = list(map(optimized, versions))
    found: dict[str, str] = {}
    judge = speeds if measured else priced_speeds
    for when, modules in stages.items():
        old, new = (
            judge(each, [name for name in names if name not in found], target, sizes.__getitem__) for each in modules
        )
        for name, before in old.items():
            if (after := new.get(name)) is None:
                found[name] = f"{LOSS} does not compile{when}"
                continue
            by_cycles = kind is not CostKind.CODE_SIZE and after.is_comparable(before)
            was, now = (each.typical if by_cycles else each.instructions for each in (before, after))
            if after.instructions > before.instructions * _LONGER and now > was * _MUCH_FASTER:
                by_cycles, was, now = False, before.instructions, after.instructions
            if now > was * (1 + _NOISE):
                what = "cycles" if by_cycles else "instructions"
                found[name] = f"{LOSS} takes {round(now, 1):g} {what}{when}, against {round(was, 1):g}"
    return found
