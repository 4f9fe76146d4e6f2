"""Jobs that run LLVM's own SLP vectorizer. They run in the child process."""

from __future__ import annotations

import llvmlite.binding as llvm

from costmodel.llvm.core_jobs import retarget, target_machine
from costmodel.llvm.machine import Machine


def optimized(text: str, machine: Machine, slp: bool) -> str:
    """The module after `-O3` for `machine`. The loop vectorizer is off, so that only SLP makes vectors."""
    module = retarget(text, machine)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = slp
    tuning.loop_vectorization = False
    builder = llvm.create_pass_builder(target_machine(machine), tuning)
    builder.getModulePassManager().run(module, builder)
    return str(module)
