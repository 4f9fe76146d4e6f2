"""LLVM's passes on a module that we have rewritten, or want to compare with."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.errors import InputError
from costmodel.ir.metadata import module_flag
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Function, Module
from costmodel.llvm.child import LlvmError
from costmodel.llvm.machine import in_system_of
from costmodel.llvm.passes import O3, Pipeline, run_pipeline
from costmodel.tables.target import Target
from costmodel.vectorize.slp.unrolling import fixed_loops, marked_for_unrolling


def optimized(
    module: Module, target: Target, text: str | None = None, pipeline: Pipeline = O3, *, own_cpus: bool = True
) -> Module:
    """`module`, or `text`, a rewrite of it, after `pipeline`.

    With `own_cpus`, IR for the target's architecture keeps its triple and the CPUs that its functions name.
    """
    text = module.text if text is None else text
    machine = in_system_of(target.llvm.machine, module.triple, module_flag(module, "target-abi"))
    try:
        done = run_pipeline(text, pipeline, machine, retargeted=not (own_cpus and target.is_for(module.triple)))
    except LlvmError as error:
        raise InputError(f"cannot run {pipeline}: {error}", module.path) from None
    return parse_normalised(done, module.path)


def straightened(module: Module, target: Target, functions: Sequence[Function], *, usual: bool = False) -> Module:
    """With the `fixed_loops` of these functions unrolled; `module` itself if they have none."""
    if not (cycles := [cycle for function in functions for cycle in fixed_loops(function, usual=usual)]):
        return module
    names = tuple(dict.fromkeys(cycle.header.function.name for cycle in cycles))
    return optimized(module, target, marked_for_unrolling(module, cycles), Pipeline(3, unrolls=False, functions=names))
