"""An LLVM-style cost model for vectorized reductions, checked against real code generation.

`__all__` is the API, and docs/api.md describes it. Everything else in the package is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from costmodel.analysis.cfg import control_flow
    from costmodel.analysis.divergence import analyze_divergence
    from costmodel.analysis.liveness import analyze_liveness
    from costmodel.analysis.loops import analyze_loops
    from costmodel.analysis.pressure import register_pressure
    from costmodel.analysis.reaching import analyze_reaching
    from costmodel.analysis.ssa import place_phis
    from costmodel.errors import InputError
    from costmodel.ir.reader import parse_module, read_module
    from costmodel.ir.spelling import parse_type
    from costmodel.ir.values import Block, Function, Instruction, Module
    from costmodel.measure.codegen import compile_module
    from costmodel.tables.kinds import CostKind
    from costmodel.tables.loading import all_targets, load_target
    from costmodel.tables.target import Target
    from costmodel.tti.cost import Cost
    from costmodel.tti.info import TargetTransformInfo
    from costmodel.tti.pricing import FunctionPrice, price_function
    from costmodel.vectorize.slp.decide import Decision, decide_function
    from costmodel.vectorize.slp.rewrite import rewrite_module
    from costmodel.workflows.listings import count_listing, run_listing

__version__ = "0.1.0"

__all__ = [
    "Block",
    "Cost",
    "CostKind",
    "Decision",
    "Function",
    "FunctionPrice",
    "InputError",
    "Instruction",
    "Module",
    "Target",
    "TargetTransformInfo",
    "all_targets",
    "analyze_divergence",
    "analyze_liveness",
    "analyze_loops",
    "analyze_reaching",
    "compile_module",
    "control_flow",
    "count_listing",
    "decide_function",
    "load_target",
    "parse_module",
    "parse_type",
    "place_phis",
    "price_function",
    "read_module",
    "register_pressure",
    "rewrite_module",
    "run_listing",
]

# Each name is imported when it is first used, so that a command pays only for what it needs.
_HOMES = {
    "analysis.cfg": ["control_flow"],
    "analysis.divergence": ["analyze_divergence"],
    "analysis.liveness": ["analyze_liveness"],
    "analysis.loops": ["analyze_loops"],
    "analysis.pressure": ["register_pressure"],
    "analysis.reaching": ["analyze_reaching"],
    "analysis.ssa": ["place_phis"],
    "errors": ["InputError"],
    "ir.reader": ["parse_module", "read_module"],
    "ir.spelling": ["parse_type"],
    "ir.values": ["Block", "Function", "Instruction", "Module"],
    "measure.codegen": ["compile_module"],
    "vectorize.slp.decide": ["Decision", "decide_function"],
    "vectorize.slp.rewrite": ["rewrite_module"],
    "tables.kinds": ["CostKind"],
    "tables.loading": ["all_targets", "load_target"],
    "tables.target": ["Target"],
    "tti.cost": ["Cost"],
    "tti.info": ["TargetTransformInfo"],
    "tti.pricing": ["FunctionPrice", "price_function"],
    "workflows.listings": ["count_listing", "run_listing"],
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"costmodel.{module}"), name)
    raise AttributeError(f"module 'costmodel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
