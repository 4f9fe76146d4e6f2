"""Put plans into a module's text. Every line that no plan has to change stays as it is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from costmodel.ir.values import Function, Module
from costmodel.vectorize.loop.decide import LoopDecision, LoopPlans
from costmodel.vectorize.loop.splicing import FunctionEditor, LoopMetadata
from costmodel.vectorize.reduction.editing import verified


def rewrite_loops(module: Module, decisions: LoopPlans | Iterable[LoopDecision]) -> str:
    """The module with each loop's chosen plan, verified and printed by LLVM."""
    return verified(splice(module, decisions.loops if isinstance(decisions, LoopPlans) else decisions), module)


def splice(module: Module, decisions: Iterable[LoopDecision]) -> str:
    """The same, not yet verified."""
    by_function: dict[Function, list[LoopDecision]] = defaultdict(list)
    for decision in decisions:
        if decision.is_rewritten:
            by_function[decision.function].append(decision)
    metadata, lines, at = LoopMetadata(module), list[str](), 0
    for function in sorted(by_function, key=lambda each: each.line):
        end = module.lines.index("}", function.blocks[-1].terminator.line)
        lines += [
            *module.lines[at : function.line + 1],
            *FunctionEditor(function, by_function[function], metadata).lines(end),
        ]
        at = end
    return "\n".join([*lines, *module.lines[at:], *metadata.lines, ""])
