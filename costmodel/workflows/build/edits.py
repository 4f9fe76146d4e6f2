"""What may be done to a function before the vectorizers, as plain data, and doing it.

An edit is first tried on a copy of its function. Only the edit is kept: it is then made again in the real module.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.ir.editing import Editor, verified
from costmodel.ir.locations import source_location
from costmodel.ir.parser import parse_normalised
from costmodel.ir.reader import read_bodies
from costmodel.ir.values import Function, Module
from costmodel.llvm.passes import Pipeline
from costmodel.llvm.tools import Memory
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import info_of
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.columns import across_columns, nests_across
from costmodel.vectorize.loop.planner import rebuilt
from costmodel.vectorize.loop.plans import Recipe
from costmodel.vectorize.loop.promotion import promoted
from costmodel.vectorize.loop.rerolling import rerolled
from costmodel.vectorize.loop.rewrite import splice_built
from costmodel.vectorize.loop.site import loop_location
from costmodel.workflows.inputs import Unit
from costmodel.workflows.pipeline import optimized, straightened
from costmodel.workflows.reductions import Settings, decide_unit, valid_rewrite


@dataclass(frozen=True)
class Options:
    trip_count: int | None = None
    whole_arrays: bool = False
    warn: Callable[[str], None] = lambda _: None
    memory: Memory | None = None
    """Of the verdicts on loops."""
    most_lines: float = math.inf
    """Of a function's IR after all of clang's passes. A longer one is not compiled, and so not changed."""


class Edit(NamedTuple):
    plans: Sequence[tuple[int, Recipe | None]]
    """By the position of each loop's header. A loop without a recipe is kept scalar."""
    has_forms: bool
    """Whether short loops of a fixed length are unrolled, and every straight-line reduction gets its best form."""
    keeps_scalar: bool
    """Whether LLVM's vectorizers are kept off the function."""
    has_columns: bool = False
    """Whether its nests are vectorized across their outer loops."""


class Change(NamedTuple):
    """What became of one reduction."""

    kind: str
    choice: str
    """A loop's plan, or a site's form."""
    is_loop: bool
    source: str | None


def functions_of(module: Module, names: Collection[str]) -> list[Function]:
    return list(read_bodies(module.symbols[name] for name in names))


def prepared(module: Module, names: Collection[str], target: Target) -> Module:
    """With the functions' sums promoted from memory to registers. Edits are found in this module, and made in it."""
    text, changed = promoted(module, functions_of(module, names))
    return optimized(module, target, text, Pipeline(0, ("ssa",), functions=tuple(changed))) if changed else module


def with_rows_rolled(module: Module, names: Collection[str]) -> Module:
    """Plans are for the loops of this module."""
    text, changed = rerolled(module, functions_of(module, names))
    return parse_normalised(verified(text, module), module.path, bodies=False) if changed else module


def edited(
    module: Module, edits: Mapping[str, Edit], target: Target, options: Options
) -> tuple[Module, dict[str, list[Change]]]:
    """The `prepared` module with these edits, and what became of each function's straight-line reductions."""
    tti, choices = info_of(target), []
    module = with_rows_rolled(module, [name for name, edit in edits.items() if edit.plans or edit.has_columns])
    for function in functions_of(module, edits):
        for position, recipe in edits[function.name].plans:
            cycle = control_flow(function).nest.innermost(function.blocks[position])
            assert cycle
            choices.append(rebuilt(tti, cycle, recipe, whole_arrays=options.whole_arrays))
    if choices:
        module = parse_normalised(verified(splice_built(module, choices), module), module.path, bodies=False)
    changes: dict[str, list[Change]] = {name: [] for name in edits}
    if nests := functions_of(module, [name for name, edit in edits.items() if edit.has_columns]):
        for function in nests:
            places = map(loop_location, nests_across(function))
            changes[function.name] += (Change("columns", "outer loop", True, each and str(each)) for each in places)
        text = across_columns(module, [(each, Abilities(tti, each).register_bits) for each in nests])
        module = parse_normalised(verified(text, module), module.path, bodies=False)
    with_forms = [name for name, edit in edits.items() if edit.has_forms]
    module = straightened(module, target, functions_of(module, with_forms), usual=True)
    decisions = []
    for function in functions_of(module, with_forms):
        # The vectors in a function with planned loops are the planner's.
        edit = edits[function.name]
        settings = Settings(CostKind.THROUGHPUT, pieces=True, scalar_only=bool(edit.plans), warn=options.warn)
        for decision in decide_unit(Unit(target, module, [function]), settings)[0]:
            is_kept = edit.keeps_scalar and decision.choice == "scalar"
            if is_kept or (decision.is_rewritten and not edit.keeps_scalar):
                site, place = decision.site, source_location(decision.site.root)
                change = Change(f"{site.kind} of {site.lanes}", decision.choice, False, place and str(place))
                changes[function.name].append(change)
                decisions.append(decision)
    if any(each.is_rewritten for each in decisions):
        module = parse_normalised(valid_rewrite(module, decisions, options.warn), module.path, bodies=False)
    if scalar := [name for name, edit in edits.items() if edit.keeps_scalar]:
        editor = Editor(module)
        for name in scalar:
            editor.add_attributes(module.symbols[name], {"noimplicitfloat": None})
        module = parse_normalised(editor.verified(), module.path, bodies=False)
    return module, changes
