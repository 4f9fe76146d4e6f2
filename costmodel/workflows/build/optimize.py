"""`optimize` for a user's file, be it IR or source."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from costmodel.errors import InputError
from costmodel.ir.editing import Editor
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Module
from costmodel.llvm import child
from costmodel.llvm.clang import Stage, language
from costmodel.llvm.driver import UnsuitableError, jobs_of
from costmodel.llvm.machine import architecture
from costmodel.llvm.passes import Pipeline
from costmodel.llvm.pausing import Resumption, with_use_orders, without_use_orders
from costmodel.llvm.tools import find_tool
from costmodel.tables.target import Target
from costmodel.workflows.build.contest import FunctionOutcome, Resume, contest, with_winners
from costmodel.workflows.build.edits import Options
from costmodel.workflows.inputs import Unit
from costmodel.workflows.pipeline import optimized


@dataclass(frozen=True)
class Optimization:
    functions: list[FunctionOutcome]
    """The largest gain first."""
    text: str
    """The finished module."""


def optimize_module(
    module: Module, target: Target, *, trip_count: int | None = None, warn: Callable[[str], None] = lambda _: None
) -> Optimization:
    """-O3 for `target`, with our version of each function in which that is faster. `module` should have its loops."""
    return optimize_units([Unit(target, module, module.functions)], Options(trip_count, warn=warn))


def source_stage(path: str) -> Stage:
    """How far clang is to take a source file. Its own pipeline can be resumed only by the `opt` of its release."""
    return (
        Stage.PAUSED
        if language(path) != "rust" and all((tool := find_tool(name)) and tool.is_ours for name in ("clang", "opt"))
        else Stage.LOOPS
    )


def optimize_units(units: Sequence[Unit], options: Options) -> Optimization:
    """The units share one module. A source file's is at `source_stage`. Any other is given all of -O3 again."""
    first, module = units[0], units[0].module
    for target in (unit.target for unit in units):
        if target.spec.llvm is None:
            raise InputError(f"optimize needs a target with an LLVM back end, and {target.name} has none")
        if module.triple and not target.is_for(module.triple):
            is_source = first.clang_flags is not None
            advice = "give its own headers with `-- --sysroot=DIR`" if is_source else "start from its source"
            cause = f"the IR is for {architecture(module.triple)}, and cannot be optimized for {target.name}"
            raise InputError(f"{cause}; {advice}", module.path)
    if module.paused:
        resume = _resumption(first)
        module = parse_normalised(without_use_orders(module.paused), module.path)
        module.paused = first.module.paused
    else:
        if first.clang_flags is None:
            module = optimized(_for_target(module, units), first.target, pipeline=Pipeline(3, unrolls=False))

        def resume(text: str) -> str:
            return optimized(module, first.target, text).text

    defined, outcomes = {each.name for each in module.functions}, list[FunctionOutcome]()
    for unit in units:
        names = [each.name for each in unit.functions if each.name in defined and _gets_code(module, each.name)]
        outcomes += contest(module, names, unit.target, resume, options, complete=True)
    changed = {module.symbols[each.name].symbol for each in outcomes if each.edit is not None}
    text = with_use_orders(with_winners(module, outcomes, options).text, first.module.paused, changed)
    return Optimization(sorted(outcomes, key=lambda each: -each.gain), resume(text))


def _gets_code(module: Module, name: str) -> bool:
    return "available_externally" not in module.symbols[name].keywords


def _resumption(unit: Unit) -> Resume:
    clang, opt = find_tool("clang"), find_tool("opt")
    assert clang and opt
    target = [f"--target={unit.module.triple}", *["-nogpulib"] * bool(unit.target.spec.divergence)]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            flags = [*target, "-O3", *(unit.clang_flags or ()), "-w", "-S", "-x", "ir", "-"]
            return Resumption(jobs_of(clang.path, flags, scratch)[0][0], opt).optimized
        except UnsuitableError as error:
            raise InputError(f"cannot resume clang's pipeline, since {error}", unit.module.path) from None


def _for_target(module: Module, units: Sequence[Unit]) -> Module:
    """With a triple, and a CPU for each function that names none, so that `llc` needs no flags."""
    editor, machine = Editor(module), units[0].target.llvm.machine
    settings = {"target-cpu": machine.cpu, "target-features": machine.features}
    for function in (each for each in module.functions if "target-cpu" not in each.attributes):
        editor.add_attributes(function, {k: v for k, v in settings.items() if v and k not in function.attributes})
    try:
        job = "core_jobs:normalise" if module.triple else "pass_jobs:with_triple"
        text = child.run(job, editor.text(), *[] if module.triple else [machine])
    except child.LlvmError as error:
        raise InputError(f"it is not valid IR for {units[0].target.name}: {error}", module.path) from None
    return parse_normalised(text, module.path)
