"""Bring a loop's variables into forms that `classifying` knows, by rewriting its graph."""

from __future__ import annotations

from costmodel.analysis.evolution import Evolution, Stride, induction, mask_bits, split
from costmodel.ir.addresses import constant_offset
from costmodel.ir.graphs import walk
from costmodel.ir.types import I8, I64, PointerType, int_type
from costmodel.ir.values import Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.find.memory import stride_bytes
from costmodel.vectorize.loop.graph import Graph, is_true
from costmodel.vectorize.loop.narrowing import Narrower
from costmodel.vectorize.loop.site import Cause, RefusalError, When

_MOST_PEELED = 4


def find_counters(draft: Draft) -> None:
    """After this, `draft.updates` has only the other variables."""
    graph = draft.graph
    for variable, update in list(draft.updates.items()):
        if not draft.is_cell(variable) and (found := induction(variable, update, graph.layout, graph.is_invariant)):
            graph.counters[variable] = found
            del draft.updates[variable]
    for variable, update in list(draft.updates.items()):
        if update in graph.counters and not draft.is_cell(variable):
            _follow(draft, variable, update)


def _follow(draft: Draft, variable: Value, counter: Value) -> None:
    """Of `i + 4 <= n`, clang makes a counter of `i + 4`, and an `i` that is one step behind it from the start."""
    graph, evolution = draft.graph, draft.graph.counters[counter]
    (base, first), (other, second) = (
        split(graph.outside.get(start, start), graph.layout)
        for start in (graph.starts[variable], graph.starts[counter])
    )
    behind, ahead = first.stride.factor, second.stride.factor
    if (base and base.name) == (other and other.name) and evolution.stride == Stride(ahead - behind):
        is_safe = not base and min(behind, ahead) >= 0
        graph.counters[variable] = evolution if is_safe else Evolution(evolution.stride)
        del draft.updates[variable]


def narrow_variables(draft: Draft) -> None:
    """A flag in an `int`, or a sum that is cut to a byte on every trip, becomes a variable of the narrow type."""
    for variable in list(draft.updates):
        if not draft.is_cell(variable):
            _narrow(draft, variable)


def _narrow(draft: Draft, variable: Value) -> None:
    graph, update = draft.graph, draft.updates[variable]
    op, operands, signed = update.op, update.arguments, update.op == "sext"
    is_flag = op == "select" and variable.type.bits > 1 and graph.range(update) == (0, 1)
    if op not in ("zext", "sext") and not mask_bits(update) and not is_flag:
        return
    bits = mask_bits(update) or operands[0].type.bits
    if not graph.range(graph.starts[variable]).fits(bits, signed=signed) or variable not in graph.needs(update):
        return
    narrow = draft.variable(graph.build.resize(graph.starts[variable], int_type(bits)), variable)
    draft.updates[narrow] = update
    draft.replace({variable: graph.build.resize(narrow, variable.type, signed=signed)})
    widened = draft.updates[narrow]
    draft.updates[narrow] = narrowed = _low_bits(graph, widened if is_flag else widened.arguments[0], bits)
    draft.replace({widened: graph.build.resize(narrowed, variable.type, signed=signed)})


def remember_keys(draft: Draft) -> None:
    """In `if (a[i] < a[best]) best = i`, what `a[best]` loads becomes a variable."""
    for place in [] if draft.stores or draft.exits[1:] else list(draft.updates):
        _remember_key(draft, place)


def _remember_key(draft: Draft, place: Value) -> None:
    graph, update = draft.graph, draft.updates[place]
    if update.op != "select" or place not in update.arguments[1:]:
        return
    test, *arms = update.arguments
    taken = arms[arms[0] is place]
    loads = [each for each in walk([test]) if each.op == "load" and is_true(each.arguments[1])]
    reloaded = [each for each in loads if graph.needs(each) == {place}]
    if len(reloaded) != 1 or graph.carried(taken):
        return
    address = graph.substitute(reloaded[0].arguments[0], {place: taken})
    if (moving := draft.evolutions.of(address)) is None:
        return
    for fresh in loads:
        own = draft.evolutions.of(other := fresh.arguments[0])
        is_alike = own and own.stride == moving.stride and fresh.type == reloaded[0].type
        if own and is_alike and _first_address(graph, other) == _first_address(graph, address):
            best = draft.variable(graph.at_start(reloaded[0]), place)
            draft.unwrapped += (*moving.assumed, *own.assumed)
            chosen, otherwise = (best if each is place else fresh for each in arms)
            draft.updates[best] = graph.build.select(test, chosen, otherwise)
            draft.replace({reloaded[0]: best})
            if draft.cells:  # The first key lies outside what the other loads reach, and no store may change it.
                draft.loads.append((graph.starts[best], 0))
            return


def look_back(draft: Draft) -> None:
    """A variable that holds a value of the trip before is that value, computed again from earlier counters.

    That is wrong for the first trip, which is therefore peeled.
    """
    graph = draft.graph
    if draft.has_lead:
        _peel(draft)
    while late := [v for v, update in draft.updates.items() if not draft.is_cell(v) and not graph.carried(update)]:
        earlier = {counter: stepped(graph, counter, -1) for counter in graph.counters}
        _peel(draft)
        draft.replace({variable: graph.substitute(draft.updates[variable], earlier) for variable in late})


def _peel(draft: Draft) -> None:
    """Make the first trip part of every variable's start."""
    graph, trips = draft.graph, draft.site.trips
    if draft.stores or draft.cells:
        raise RefusalError(Cause.RECURRENCE, "it stores, and passes values on to later trips")
    if trips.others == _MOST_PEELED:
        raise RefusalError(Cause.RECURRENCE, f"it passes values on for over {_MOST_PEELED} trips")
    trips.others += 1
    for index in draft.falling:  # The graph holds only for trips in which it is not negative.
        draft.require(graph.build.freeze(graph.build.compare("sge", graph.at_start(index), 0)), When.FIRST)
    for each in draft.exits:
        draft.require(graph.at_start(graph.negate(graph.both(each.guard, each.taken))), When.FIRST)
    following = draft.updates | {counter: stepped(graph, counter, 1) for counter in graph.counters}
    graph.starts |= {variable: graph.at_start(update) for variable, update in following.items()}


def _first_address(graph: Graph, address: Value) -> object:
    return constant_offset(graph.at_start(address), graph.layout)


def _low_bits(graph: Graph, node: Value, bits: int) -> Value:
    if node.op == "trunc":
        node = node.arguments[0]
    return Narrower(graph).low(node, bits)


def stepped(graph: Graph, counter: Value, trips: int) -> Value:
    """A counter, so many trips later."""
    build, evolution = graph.build, graph.counters[counter]
    factor, value = stride = evolution.stride.times(trips)
    is_pointer = isinstance(counter.type, PointerType)
    amount = stride_bytes(build, stride, I64 if is_pointer else counter.type)
    if is_pointer:
        return build.offset(counter, amount, I8)
    flags = frozenset(["nsw"] * (evolution.no_signed_wrap and value is None))
    if value is None and evolution.no_unsigned_wrap:
        return build.binary("add" if factor > 0 else "sub", counter, abs(factor), flags | {"nuw"})
    return build.binary("add", counter, amount, flags)
