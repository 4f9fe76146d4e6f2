"""Ask LLVM to unroll short loops of a fixed length, so that their reductions become sites."""

from __future__ import annotations

from collections.abc import Iterable

from costmodel.analysis.aliasing import may_write
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.loops import analyze_loops
from costmodel.ir.editing import Editor
from costmodel.ir.values import Function, Module
from costmodel.vectorize.reduction.hints import loop_properties, mark_loop
from costmodel.vectorize.slp.carried import find_accumulators, innermost

_MOST_TERMS = 256
_MOST_INSTRUCTIONS = 6000
_USUAL_INSTRUCTIONS = 400
"""About what -O3 unrolls of its own accord."""


def fixed_loops(function: Function, *, usual: bool = False) -> list[Cycle]:
    """The loops that hold a whole reduction of a fixed length, and those inside them.

    With `usual`, also the pieces of longer reductions, and any loop that -O3 would unroll.
    """
    accumulators = find_accumulators(function)
    if not accumulators:
        return []
    terms: dict[Cycle, int] = {}
    sizes: dict[Cycle, int] = {}
    reducing = {each.cycle: len(each.steps) for each in innermost(accumulators) if not each.is_strict}
    for loop in reversed(analyze_loops(function)):
        cycle = loop.cycle
        if loop.trips and all(child in sizes for child in cycle.children) and not _is_directed(cycle):
            own = sum(len(block.instructions) for block in cycle.own_blocks)
            size = loop.trips * (own + sum(sizes[child] for child in cycle.children))
            many = loop.trips * (reducing.get(cycle, 0) + sum(terms[child] for child in cycle.children))
            is_worth_it = 0 < many <= _MOST_TERMS and size <= _MOST_INSTRUCTIONS
            if size <= _USUAL_INSTRUCTIONS or (is_worth_it and not _writes(cycle)):
                sizes[cycle], terms[cycle] = size, many
    if usual:
        return list(sizes)
    carried_on = {phi for each in accumulators if each.cycle not in sizes for phi in each.chain}
    whole = [each.cycle for each in accumulators if terms.get(each.cycle) and each.phi not in carried_on]
    return [cycle for cycle in sizes if any(cycle.header in outer for outer in whole)]


def _writes(cycle: Cycle) -> bool:
    return any(may_write(each) for each in cycle.instructions)


def _is_directed(cycle: Cycle) -> bool:
    """Whether a pragma, or the loop planner, has said how far to unroll it."""
    return not {"llvm.loop.unroll.disable", "llvm.loop.unroll.count"}.isdisjoint(loop_properties(cycle))


def marked_for_unrolling(module: Module, cycles: Iterable[Cycle]) -> str:
    editor = Editor(module)
    for cycle in cycles:
        mark_loop(editor, cycle, editor.loop_node('!{!"llvm.loop.unroll.full"}'))
    return editor.text()
