"""How far each address moves in a trip, and a version of the loop for strides that are known only at run time."""

from __future__ import annotations

from collections.abc import Iterator

from costmodel.analysis.evolution import Evolution, Evolutions, Stride
from costmodel.ir.constants import integer
from costmodel.ir.graphs import walk
from costmodel.ir.meaning import EXTENSIONS
from costmodel.ir.types import IntType
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.find.grids import is_on_gpu
from costmodel.vectorize.loop.find.groups import groups_of
from costmodel.vectorize.loop.graph import Graph, is_true
from costmodel.vectorize.loop.site import When


def assume_unit_strides(draft: Draft) -> None:
    """Array libraries walk `p + i * step`, and `step` is mostly the size of an element. A guard checks that."""
    if is_on_gpu(draft):  # There it is neighbouring lanes that read neighbouring elements.
        return
    graph, has_strided_loads = draft.graph, draft.abilities and draft.abilities.has_strided_loads
    for position in range(len(draft.loads) + len(draft.stores)):
        accesses = [*((load.arguments[0], load) for load, _ in draft.loads), *(each[:2] for each in draft.stores)]
        address, size = accesses[position][0], graph.layout.size(accesses[position][1].type)
        for step in _steps(graph, address):
            # Where one load takes any stride, only a stride in bytes is likely enough to be the unit.
            numbers = [each for each in dict.fromkeys((1, size)) if each > 1 or not has_strided_loads]
            number = next((each for each in numbers if _stride_with(graph, address, step, each) == Stride(size)), None)
            if number and not _bounds_a_loop(draft, step):
                draft.require(graph.build.freeze(graph.build.compare("eq", step, number)), When.FIRST)
                draft.site.assumed[graph.outside[step]], draft.site.is_plain = number, False
                graph.counters |= _counters_with(graph, step, number)
                draft.replace({step: integer(step.type, number)})
                break


def _steps(graph: Graph, address: Value) -> Iterator[Value]:
    """The values from outside that it may step by."""
    for node in walk([address], graph.is_invariant):
        factors = (
            node.arguments
            if node.op == "mul"
            else [graph.counters[node].stride.value]
            if node in graph.counters
            else ()
        )
        for factor in filter(None, factors):
            inner = factor.arguments[0] if factor.op in EXTENSIONS else factor
            if inner in graph.outside and isinstance(inner.type, IntType) and inner.type.bits >= 8:
                yield inner


def _counters_with(graph: Graph, step: Value, number: int) -> dict[Value, Evolution]:
    changed = {}
    for counter, evolution in graph.counters.items():
        factor, value = evolution.stride
        if value and (known := graph.substitute(value, {step: integer(step.type, number)}).number):
            changed[counter] = evolution._replace(stride=Stride(factor * known))
    return changed


def _stride_with(graph: Graph, address: Value, step: Value, number: int) -> Stride | None:
    evolutions = Evolutions(graph.counters | _counters_with(graph, step, number), graph.layout, graph.is_invariant)
    found = evolutions.of(graph.substitute(address, {step: integer(step.type, number)}))
    return found and found.stride


def _bounds_a_loop(draft: Draft, step: Value) -> bool:
    """Whether it is the width of a matrix, whose column the loop walks down."""

    def plain(value: Value) -> Value:
        return plain(value.arguments[0]) if value.op in EXTENSIONS else value

    cycles = [draft.cycle, *filter(None, [draft.cycle.parent])]
    tests = (block.terminator.operands[0] for cycle in cycles for block in cycle.own_exiting)
    bounds = (plain(each) for test in tests if isinstance(test, Instruction) for each in test.operands)
    return plain(draft.graph.outside[step]) in bounds


def find_strides(draft: Draft) -> None:
    """Those of the accesses that vector code makes, and the interleave groups among its loads."""
    graph, memory = draft.graph, draft.site.memory
    memory.strides = {store.address: draft.stride(store.address) for store in memory.stores}
    loads = draft.site.loads
    for address, guard in (each.arguments for each in loads):
        stride = memory.strides[address] = draft.stride(address)
        memory.has_guarded_loads |= not is_true(guard) and stride is not None and stride.factor != 0
    for group in groups_of(graph, loads, memory.strides):
        needs_lead = bool(group.gap) and group.step > 0
        draft.wants_lead |= needs_lead
        is_bounded = draft.guarded.isdisjoint(load.arguments[0] for load in group.members)
        if not group.gap or (is_bounded and (draft.has_lead or not needs_lead)):
            memory.groups |= group.members
            draft.reads_on |= bool(group.gap) and not needs_lead
