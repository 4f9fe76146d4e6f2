"""What a report calls the results of a loop."""

from __future__ import annotations

from costmodel.ir.graphs import walk
from costmodel.ir.values import Instruction
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.site import Cause, RefusalError, Root, Store
from costmodel.vectorize.reduction.kinds import REDUCTION_OF


def name_roots(draft: Draft) -> None:
    """A variable is named by the instruction that gives its next value."""
    site, graph, cycle, exits = draft.site, draft.graph, draft.cycle, draft.sorted_exits()
    kinds = {variable: each.kind(graph, variable) for each in site.recurrences for variable in each.variables}
    found = site.roots
    for phi in cycle.header.phis:
        update = cycle.updates(phi)[0]
        if variables := graph.carried(draft.nodes[phi]):
            found.append(Root(update if isinstance(update, Instruction) else phi, kinds[variables.pop()]))
    found += (Root(_stored(cell.store), kinds[cell.variable]) for cell in draft.cells.values())
    tests = [each.branch.operands[0] for each, _ in exits.early[:1]]
    found += (Root(test, "search") for test in tests if isinstance(test, Instruction))
    stores = (each for each in cycle.instructions if each.opcode == "store")
    in_arrays = [
        each
        for each in stores
        if each.operands[1].name not in draft.cells and not graph.is_invariant(draft.node(each.operands[1]))
    ]
    found += (
        Root(_stored(each), "array")
        for each, store in zip(in_arrays, site.memory.stores, strict=False)
        if _accumulates(store)
    )
    if not found:
        raise RefusalError(Cause.NO_REDUCTION, "it carries no reduction")


def _stored(store: Instruction) -> Instruction:
    return store.operands[0] if isinstance(store.operands[0], Instruction) else store


def _accumulates(store: Store) -> bool:
    """Whether it joins something that changes to what its address holds, as `s[j] += x[j]` does."""
    loads = [each for each in walk([store.value]) if each.op == "load"]
    joined = store.value
    while joined.op in ("trunc", "fptrunc"):
        joined = joined.arguments[0]
    is_operator = joined.op in (*REDUCTION_OF, "sub", "fsub", "fmuladd", "fma", "select")
    return is_operator and len(loads) > 1 and any(each.arguments[0] is store.address for each in loads)
