"""`optimize` for a user's file, be it IR or source."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Module
from costmodel.llvm import child
from costmodel.llvm.clang import Stage
from costmodel.llvm.machine import architecture
from costmodel.tables.target import Target
from costmodel.workflows.inputs import Unit
from costmodel.workflows.optimize.run import Optimization, Rival, optimize_functions
from costmodel.workflows.pipeline import is_native, run_o3


def optimize_module(
    module: Module, target: Target, *, trip_count: int | None = None, warn: Callable[[str], None] = lambda _: None
) -> Optimization:
    """-O3 for `target`, with our version of each function in which that is faster. `module` should have its loops."""
    return optimize_units([Unit(target, module, module.functions)], trip_count, warn)


def optimize_units(units: Sequence[Unit], trip_count: int | None, warn: Callable[[str], None]) -> Optimization:
    """The units share one module. The rival of a source file is clang, and that of IR is LLVM's -O3."""
    first, module = units[0], units[0].module
    for target in (unit.target for unit in units):
        if target.spec.llvm is None:
            raise InputError(f"optimize needs a target with an LLVM back end, and {target.name} has none")
        if module.triple and not is_native(module, target):
            advice = (
                "give its own headers with `-- --sysroot=DIR`"
                if first.clang_flags is not None
                else "start from its source"
            )
            cause = f"the IR is for {architecture(module.triple)}, and cannot be optimized for {target.name}"
            raise InputError(f"{cause}; {advice}", module.path)
    if first.clang_flags is None:
        module = _for_target(module, units)
    base = module if first.clang_flags is not None else run_o3(module, first.target, slp=False, loops=False)

    def theirs() -> Module:
        return run_o3(module, first.target) if first.clang_flags is None else first.compiled_again(Stage.COMPLETE)

    defined = {each.name: each for each in base.functions}
    assigned = [
        (unit.target, [defined[each.name] for each in unit.functions if each.name in defined]) for unit in units
    ]
    rival = Rival(theirs, lambda text: run_o3(base, first.target, text))
    return optimize_functions(base, assigned, rival, trip_count=trip_count, complete=True, warn=warn)


def _for_target(module: Module, units: Sequence[Unit]) -> Module:
    """With a triple, and a CPU for each function that names none, so that `llc` needs no flags."""
    lines, machine = list(module.lines), units[0].target.llvm.machine
    settings = {"target-cpu": machine.cpu, "target-features": machine.features}
    for function in module.functions:
        if "target-cpu" not in function.attributes:
            named = "".join(f' "{k}"="{v}"' for k, v in settings.items() if v and k not in function.attributes)
            head = lines[function.line]
            found = re.search(r" #\d+", head) or re.search(r"\)( \w*unnamed_addr)?( addrspace\(\d+\))?(?=[^)]*$)", head)
            lines[function.line] = head[: found.end()] + named + head[found.end() :] if found else head
    try:
        job = "core_jobs:normalise" if module.triple else "pipeline_jobs:with_triple"
        text = child.run(job, "\n".join(lines), *[] if module.triple else [machine])
    except child.LlvmError as error:
        raise InputError(f"it is not valid IR for {units[0].target.name}: {error}", module.path) from None
    return parse_normalised(text, module.path)
