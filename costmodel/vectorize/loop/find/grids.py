"""Count the trips of a grid-stride loop, `for (i = id; i < n; i += size)`, whose step is known only at run time.

A guard checks that the step is positive and that `i` cannot wrap. The exit test then says no more than that a new
counter of the trips is below `(n - i - 1) / size + 1`, and is replaced by that.
"""

from __future__ import annotations

from costmodel.analysis.evolution import Evolution, Stride, mask_bits
from costmodel.ir.constants import integer
from costmodel.ir.graphs import walk
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import IntType, int_type
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.site import When


def is_on_gpu(draft: Draft) -> bool:
    return bool(draft.abilities and draft.abilities.tti.target.spec.gpu)


def count_grid_strides(draft: Draft) -> None:
    if is_on_gpu(draft):
        for variable in list(draft.updates):
            _narrow(draft, variable)
        for _, leaves in draft.sorted_exits().early:
            _count(draft, draft.graph.negate(leaves))


def _low_bits(node: Value) -> tuple[Value, int, bool] | None:
    """The value whose low bits it extends, their number, and whether it does so with their sign."""
    by = node.arguments[-1].number if node.arguments else None
    if bits := mask_bits(node):
        return node.arguments[0], bits, False
    if node.op == "ashr" and by and node.arguments[0].op == "shl" and node.arguments[0].arguments[1].number == by:
        return node.arguments[0].arguments[0], node.type.bits - by, True
    return None


def _narrow(draft: Draft, variable: Value) -> None:
    """An `int` that steps by a `size_t` is kept in 64 bits, and cut down at the top of each trip."""
    graph, build, update, phi = draft.graph, draft.graph.build, draft.updates[variable], draft.origins[variable]
    if update.op != "add" or not isinstance(phi, Instruction) or phi.opcode != "phi" or draft.is_cell(variable):
        return
    index, step = sorted(update.arguments, key=graph.is_invariant)
    cut = _low_bits(index)
    if not (cut and cut[0] is variable and cut[1] == 32 and graph.is_invariant(step) and len(phi.users) == 1):
        return
    if index.op == "ashr" and len(phi.users[0].users) > 1:
        return
    ty = int_type(cut[1])
    narrow, step = draft.variable(build.resize(graph.starts[variable], ty), variable), build.resize(step, ty)
    following = build.binary("add", narrow, step)
    graph.counters[narrow] = Evolution(Stride(1, step) if step.number is None else Stride(step.number))
    changes = dict.fromkeys((variable, index), build.resize(narrow, variable.type, signed=cut[2]))
    for node in walk(draft.nodes.values()):
        if node.op == "trunc" and node.type == ty and node.arguments[0] is update:
            changes[node] = following
        elif (again := _low_bits(node)) and again[0] is update and again[1] == ty.bits:
            changes[node] = build.resize(following, node.type, signed=again[2])
    draft.replace(changes)


def _count(draft: Draft, stays: Value) -> None:
    graph, build = draft.graph, draft.graph.build
    if stays.op != "icmp" or not isinstance(ty := stays.arguments[0].type, IntType):
        return
    (low, high), predicate = stays.arguments, stays.predicate
    if graph.is_invariant(low):
        low, high, predicate = high, low, mirrored(predicate)
    counter = next((each for each in (low, *low.arguments) if each in graph.counters), None)
    step = counter and graph.counters[counter].stride.value
    if not (counter and step and predicate[1:] == "lt" and graph.is_invariant(high)):
        return
    is_next = low.op == "add" and {*low.arguments} == {counter, step}
    if graph.counters[counter].stride != Stride(1, step) or step.type != ty or not (low is counter or is_next):
        return
    is_signed, start = predicate[0] == "s", graph.starts[counter]
    room = build.binary("sub", integer(ty, (1 << ty.bits - is_signed) - 1), step)
    tests = [build.compare("sgt", step, 0), *(build.compare(predicate[0] + "le", each, room) for each in (start, high))]
    draft.require(build.freeze(graph.both(*tests)), When.FIRST)
    draft.site.is_plain = False
    graph.counters[counter] = graph.counters[counter]._replace(no_signed_wrap=is_signed)
    first = build.binary("add", start, step) if is_next else start
    gap, divisor = build.binary("sub", build.binary("sub", high, first), 1), build.freeze(step)
    divisor = build.select(build.compare("eq", divisor, 0), integer(ty, 1), divisor)
    passes = build.binary("add", build.binary("udiv", gap, divisor), 1)
    passes = build.select(build.compare(predicate, first, high), passes, integer(ty, 0))
    trip = draft.variable(integer(ty, 0), counter)
    graph.counters[trip] = Evolution(Stride(1), no_unsigned_wrap=True)
    counted = build.compare("ult", trip, passes)
    draft.replace({stays: counted, graph.negate(stays): graph.negate(counted)})
