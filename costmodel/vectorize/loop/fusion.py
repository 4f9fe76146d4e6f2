"""Loop fusion, for a nest whose short outer loop clang has unrolled: eight loops in a row, each over one column.

As one loop they have their sums side by side, and LLVM's SLP vectorizer puts those into one vector.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from costmodel.analysis.aliasing import Extent, differ_in_type
from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.trips import trip_formula
from costmodel.ir.addresses import Addresses
from costmodel.ir.editing import Editor
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import ELEMENTWISE_INTRINSICS
from costmodel.ir.values import PURE_OPCODES, Function, Instruction, Value
from costmodel.vectorize.loop.find.screening import screen
from costmodel.vectorize.loop.site import RefusalError
from costmodel.vectorize.reduction.hints import VECTORIZED, mark_loop, planned_node

_FEWEST_LOOPS, _MOST_LOOPS = 4, 64
_READING = PURE_OPCODES | ELEMENTWISE_INTRINSICS | {"load", "br"}


class Row(NamedTuple):
    """Loops of one block each that make the same number of trips, and the code between them."""

    loops: list[Cycle]
    early: list[Instruction]
    """What can run before them all."""
    late: list[Instruction]
    """The stores, and what needs a loop's result."""


def _spelling(value: Value) -> Hashable:
    """Equal for two formulas that are alike."""
    is_formula = isinstance(value, Instruction) and not value.text
    return (value.op, value.predicate, value.type, *map(_spelling, value.arguments)) if is_formula else value.typed


def _trips(cycle: Cycle) -> Hashable:
    """None unless it is one block that only reads."""
    try:
        screen(cycle)
    except RefusalError:
        return None
    is_plain = all(each.op in _READING or each.op == "phi" for each in cycle.header.instructions)
    is_plain &= all(each.is_simple for each in cycle.header.instructions) and len(cycle.header.predecessors) == 2
    formula = trip_formula(cycle) if is_plain and len(cycle.blocks) == 1 else None
    return formula and _spelling(formula)


def _may_collide(store: Instruction, load: Instruction, addresses: Addresses) -> bool:
    one, other = Extent.of(store, addresses), Extent.of(load, addresses)
    is_typed_apart = one.stream != other.stream and differ_in_type(store, load)
    return one.may_overlap(other, store.block.function.module) and not is_typed_apart


def _grown(row: Row, trips: dict[Cycle, Hashable], addresses: Addresses) -> Row | None:
    """With the loop that comes next, if that can run beside the others."""
    [between], first = row.loops[-1].exits, row.loops[0]
    following = first.nest.innermost(between.successors[0]) if len(between.successors) == 1 else None
    if not following or following in row.loops or trips.get(following) != trips[first] or between.predecessors[1:]:
        return None
    if not all(each.is_simple and (each.op in _READING or each.op == "store") for each in between.instructions):
        return None
    results: set[Value] = {*row.late, *(each for loop in row.loops for each in loop.header.instructions)}
    early, late = list(row.early), list(row.late)
    for each in (*between.instructions[:-1], *following.header.instructions):
        stores = (store for store in late if store.opcode == "store" and each.opcode == "load")
        is_late = each.opcode == "store" or not results.isdisjoint(each.operands)
        is_late |= any(_may_collide(store, each, addresses) for store in stores)
        if each.block is between:
            (late if is_late else early).append(each)
            results.update([each] * is_late)
        elif is_late:
            return None
    return Row([*row.loops, following], early, late)


def find_rows(function: Function) -> list[Row]:
    inner = control_flow(function).nest.inner_cycles
    trips = {each: found for each in inner if len(inner) >= _FEWEST_LOOPS and (found := _trips(each))}
    addresses, rows = Addresses(layout_of(function.module)), list[Row]()
    for cycle in sorted(trips, key=lambda each: each.start):
        if not any(cycle in each.loops for each in rows):
            row = Row([cycle], [], [])
            while len(row.loops) < _MOST_LOOPS and (longer := _grown(row, trips, addresses)):
                row = longer
            rows.append(row)
    return [each for each in rows if len(each.loops) >= _FEWEST_LOOPS]


def fuse(editor: Editor, row: Row) -> None:
    first, edit = row.loops[0], editor.function(row.loops[0].header.function)
    mark_loop(editor, first, planned_node(editor, first, VECTORIZED))
    fused, *others = (edit.own(each.header) for each in row.loops)
    before = edit.split_predecessors(fused, [each for each in fused.predecessors if each is not fused], "%fused")
    [end] = (each for each in others[-1].successors if each is not others[-1])
    after = edit.split_edge(others[-1], end, "%fused.end")
    edit.move(list(map(edit.own, row.early)), before.terminator)
    edit.move(list(map(edit.own, row.late)), after.terminator)
    for block in others:
        for phi in (phis := block.phis):
            edit.set_incoming(phi, [(value, fused if at is block else before) for value, at in phi.incoming])
        edit.move(phis, fused.instructions[0])
        edit.move(block.instructions[:-1], fused.terminator)
    edit.set_blocks(fused.terminator, [each if each is fused else after for each in fused.terminator.blocks])
    edit.erase_blocks([*others, *(edit.own(each.exits[0]) for each in row.loops[:-1])])
