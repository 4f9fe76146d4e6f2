"""Jobs that run -O3, with or without LLVM's own vectorizers. They run in the child process."""

from __future__ import annotations

import llvmlite.binding as llvm

from costmodel.llvm.core_jobs import parse, retarget, target_machine
from costmodel.llvm.machine import Machine, full_triple


def optimized(text: str, machine: Machine, retargeted: bool, slp: bool, loops: bool) -> str:
    """Without `loops`, none is vectorized, and only those are unrolled whose metadata asks for it."""
    module = retarget(text, machine) if retargeted else parse(text)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = slp
    tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = loops
    builder = llvm.create_pass_builder(target_machine(machine), tuning)
    builder.getModulePassManager().run(module, builder)
    return str(module)


def with_triple(text: str, machine: Machine) -> str:
    """A module that names no machine, as one for `machine`."""
    module = parse(text)
    module.triple, module.data_layout = full_triple(machine.triple), str(target_machine(machine).target_data)
    module.verify()
    return str(module)
