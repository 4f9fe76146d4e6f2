"""Variables that live in memory, as in `*total += x`. Vector code keeps them in registers, and stores them once."""

from __future__ import annotations

from costmodel.analysis.evolution import Stride
from costmodel.ir.constants import zero
from costmodel.ir.types import FloatType, int_type
from costmodel.ir.values import Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.find.reading import is_readable
from costmodel.vectorize.loop.graph import FALSE, TRUE, Graph
from costmodel.vectorize.loop.site import Cause, RefusalError, Store


def take_last_stores(draft: Draft) -> None:
    """Of the addresses that every trip overwrites and none reads."""
    graph = draft.graph
    for key, (variable, store, is_always_stored, _) in list(draft.cells.items()):
        uses = (*draft.updates.values(), *draft.nodes.values())
        is_read = any(variable in graph.needs(node) for node in uses if node is not variable)
        was_loaded = any(node is variable and value.name for value, node in draft.nodes.items())
        if is_always_stored and not (is_read or was_loaded):
            address = graph.input(store.operands[1])
            draft.last_stores.append(Store(address, draft.updates.pop(variable), TRUE, store.details.align))
            del draft.cells[key]


def take_mirrors(draft: Draft) -> None:
    """Of the addresses that get a variable's new value whenever it changes, as in `if (...) *count = ++found`."""
    graph, updates, kept = draft.graph, draft.updates, draft.site.memory.kept
    for key, (cell, store, _, _) in list(draft.cells.items()):
        others = [each for each in updates if each is not cell]
        if updates[cell].op != "select" or any(cell in graph.needs(updates[each]) for each in others):
            continue
        test, value, otherwise = updates[cell].arguments
        same = [each for each in others if updates[each] is graph.build.select(test, value, each)]
        if same and otherwise is cell and not (_is_loaded(draft, cell) or any(each.value is cell for each in kept)):
            is_stored = draft.variable(FALSE, cell)
            updates[is_stored] = graph.build.select(test, TRUE, is_stored)
            kept.append(Store(graph.input(store.operands[1]), same[0], is_stored, store.details.align))
            del draft.cells[key], updates[cell]


def note_stores(draft: Draft) -> None:
    """For a cell that may start uninitialized, as in `if (...) *at = i`, a flag that says whether it is stored."""
    for cell, _, is_always_stored, _ in draft.cells.values():
        if not is_always_stored and _overwrites(draft.graph, cell, draft.updates[cell]):
            draft.stored_flags[cell] = flag = draft.variable(FALSE, cell)
            draft.updates[flag] = _is_stored(draft.graph, cell, draft.updates[cell], flag)
            if not _is_loaded(draft, cell) and cell.type.bits:
                draft.graph.starts[cell] = zero(cell.type)  # Nothing sees it.


def _is_loaded(draft: Draft, cell: Value) -> bool:
    return any(cell in draft.graph.needs(node) for each, node in draft.nodes.items() if each.name)


def _overwrites(graph: Graph, cell: Value, update: Value) -> bool:
    """Whether it may give defined bits to a cell that had none."""
    if update.op == "select":
        test, *arms = update.arguments
        return cell not in graph.needs(test) and any(_overwrites(graph, cell, each) for each in arms)
    return cell not in graph.needs(update) or update.op in ("and", "or")


def _is_stored(graph: Graph, cell: Value, update: Value, before: Value) -> Value:
    if update.op == "select" and cell in graph.needs(update):
        test, *arms = update.arguments
        chosen, otherwise = (_is_stored(graph, cell, each, before) for each in arms)
        return graph.build.select(test, chosen, otherwise)
    return before if update is cell else TRUE


def keep_cells(draft: Draft) -> None:
    """One that the source may never store is stored only if its bits have changed."""
    graph, build = draft.graph, draft.graph.build
    for variable, store, is_always_stored, is_always_used in draft.cells.values():
        address, start = graph.input(store.operands[1]), graph.starts[variable]
        can_load = is_always_used or is_readable(graph, address, graph.layout.size(start.type), Stride(), 1)
        if start.op == "load" and not can_load:
            reason = f"it updates {draft.name(variable)} on some trips only; keep that in a local variable"
            raise RefusalError(Cause.ALIASING, reason)
        ty = int_type(start.type.bits) if isinstance(start.type, FloatType) else start.type
        differs = build.compare("ne", *(build.cast("bitcast", each, ty) for each in (variable, start)))
        changed = TRUE if is_always_stored else draft.stored_flags.get(variable) or build.freeze(differs)
        draft.site.memory.kept.append(Store(address, variable, changed, store.details.align))
