"""LLVM's -O3 on a module that we have rewritten, or want to compare with."""

from __future__ import annotations

import re
from collections.abc import Sequence

from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Function, Module
from costmodel.llvm import child
from costmodel.llvm.machine import architecture, in_system_of
from costmodel.tables.target import Target
from costmodel.vectorize.slp.unrolling import fixed_loops, marked_for_unrolling


def is_native(module: Module, target: Target) -> bool:
    return bool(module.triple) and architecture(module.triple) == architecture(target.llvm.triple)


def run_o3(
    module: Module,
    target: Target,
    text: str | None = None,
    *,
    slp: bool = True,
    loops: bool = True,
    own_cpus: bool = True,
) -> Module:
    """Of `module`, or of `text`, a rewrite of it. Without `loops`, they are neither vectorized nor unrolled.

    With `own_cpus`, IR for the target's architecture keeps its triple and the CPUs that its functions name.
    """
    text = module.text if text is None else text
    abi = re.search(r'!"target-abi", !"(\w+)"', text)
    machine = in_system_of(target.llvm.machine, module.triple, abi[1] if abi else "")
    try:
        retargeted = not (own_cpus and is_native(module, target))
        return parse_normalised(
            child.run("pipeline_jobs:optimized", text, machine, retargeted, slp, loops), module.path
        )
    except child.LlvmError as error:
        raise InputError(f"cannot run -O3: {error}", module.path) from None


def straightened(module: Module, target: Target, functions: Sequence[Function], *, usual: bool = False) -> Module:
    """With the `fixed_loops` of these functions unrolled; `module` itself if they have none."""
    cycles = [cycle for function in functions for cycle in fixed_loops(function, usual=usual)]
    return run_o3(module, target, marked_for_unrolling(module, cycles), slp=False, loops=False) if cycles else module
