"""Jobs that optimize. They run in the child process."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import llvmlite.binding as llvm

from costmodel.llvm.core_jobs import parse, retarget, target_machine
from costmodel.llvm.machine import Machine
from costmodel.llvm.passes import PASSES, Pipeline

_PLAIN = Machine("riscv32-unknown-elf", features="+m,+f")
"""Passes need some machine to ask. This one, with no vectors and no quirks, stands in where there is none."""

_ATTRIBUTE = re.compile(r'(?:"[^"]*"|\([^)]*\)|\S)+')


def optimize(text: str, pipeline: Pipeline, machine: Machine | None) -> str:
    module, tuning = _load(_unlocked(text, "inline" in pipeline.passes), machine)
    options = llvm.create_pipeline_tuning_options(speed_level=pipeline.level or 2)
    options.slp_vectorization = "slp-vectorizer" in pipeline.passes
    options.loop_vectorization = options.loop_interleaving = "loop-vectorize" in pipeline.passes
    builder = llvm.create_pass_builder(tuning, options)
    for name in pipeline.passes:
        if name == "inline":
            for function in module.functions:
                if not function.is_declaration:
                    function.add_function_attribute("alwaysinline")
        manager = llvm.create_new_module_pass_manager()
        for step in PASSES[name].steps:
            getattr(manager, f"add_{step}_pass")()
        manager.run(module, builder)
    if pipeline.level:
        builder.getModulePassManager().run(module, builder)
    return re.sub(r'"was-(target-cpu|target-features|tune-cpu|target-abi)"', r'"\1"', str(module))


def _unlocked(text: str, inlining: bool) -> str:
    """Without `optnone` and the `noinline` that clang -O0 adds with it; when `inlining`, without any `noinline`."""

    def group(found: re.Match[str]) -> str:
        words = _ATTRIBUTE.findall(found[2])
        if inlining or "optnone" in words:
            words = [word for word in words if word not in ("optnone", "noinline")]
        return (
            f"{found[1]}{{ {' '.join(words)} }}" if words else ""
        )  # An empty group does not parse; a missing one does.

    return re.sub(r"(?m)^(attributes #\d+ = )\{ (.*) \}$", group, text)


def _load(text: str, machine: Machine | None) -> tuple[Any, Any]:
    """The module and the machine to tune for. IR that is not valid for `machine` is optimized as it stands."""
    if machine:
        with contextlib.suppress(RuntimeError):
            return retarget(text, machine), target_machine(machine)
    module = parse(text)
    try:
        return module, target_machine(Machine(module.triple) if module.triple else _PLAIN)
    except RuntimeError:
        return module, target_machine(_PLAIN)
