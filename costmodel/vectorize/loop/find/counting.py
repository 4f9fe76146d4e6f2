"""How many trips vector code runs, and what the code after the loop gets from it."""

from __future__ import annotations

from costmodel.analysis.trips import plus
from costmodel.ir.constants import integer
from costmodel.ir.graphs import walk
from costmodel.ir.values import Constant, Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.find.exits import never_wraps, smaller, trips_before_wrapping
from costmodel.vectorize.loop.find.reading import most_reads
from costmodel.vectorize.loop.graph import is_false, is_true
from costmodel.vectorize.loop.site import Cause, RefusalError, When

_LONGEST_WINDOW = 16


def find_exits(draft: Draft) -> None:
    """The trip's graph is final by now."""
    site, graph, exits = draft.site, draft.graph, draft.sorted_exits()
    site.nodes, site.updates, site.memory.stores = draft.nodes, draft.updates, draft.stores
    site.stop = graph.either(*(test for _, test in exits.early))
    site.exits = [(each.branch.block, each.target, graph.both(each.guard, each.taken)) for each in draft.exits]
    for _, test in exits.invariant:
        draft.require(test, When.GATE)
    if draft.divides and exits.early and not draft.objection:
        reason = "it divides and leaves early, and a trip past the exit could trap"
        draft.objection = RefusalError(Cause.OPERATION, reason)


def count_trips(draft: Draft) -> None:
    site, graph, build, exits = draft.site, draft.graph, draft.graph.build, draft.sorted_exits()
    trips, count = site.trips, exits.passes(draft.loads)
    ends_trip = all([each.branch.block] == draft.cycle.latches for each, _ in exits.counted)
    for value, node in draft.nodes.items():
        if value.op == "icmp" and not exits.counting.isdisjoint((node, graph.negate(node))):
            trips.tests[value] = node in exits.counting
    unwrapped = dict.fromkeys([*draft.unwrapped, *(each for _, test in exits.counted for each in test.assumed)])
    trips.is_endless = not exits.counted
    trips.is_countable = not draft.shifted_bits and any(
        test.is_exact or test.predicate == "ne" or isinstance(test.low, Constant) or isinstance(test.high, Constant)
        for _, test in exits.counted
    )
    if exits.is_plain and ends_trip and len(draft.exits) == 1 and not draft.reads_on:
        _find_results(draft)
    is_search = bool(
        exits.counted and exits.early and not (site.recurrences or site.memory.stores or draft.last_stores)
    )
    trips.repeats_last = is_search and ends_trip and not (draft.reads_on or trips.rolled > 1)
    if site.results is not None or trips.repeats_last:
        count = plus(build, count, 1)
    elif draft.reads_on and not ends_trip:
        count = build.select(build.compare("eq", count, 0), count, build.binary("sub", count, 1))
    if trips.is_endless:
        count = build.binary("udiv", count, trips.rolled)
        for each in unwrapped:
            count = smaller(graph, count, build.resize(trips_before_wrapping(graph, each), count.type))
        unwrapped = unwrapped if trips.rolled > 1 or draft.has_lead else {}
    trips.others += int(
        site.results is None and (ends_trip or draft.reads_on) and not (trips.is_endless or trips.repeats_last)
    )
    trips.count = build.binary("mul", count, trips.rolled)
    known, reads = graph.range(trips.count), most_reads(draft)
    if exits.early or exits.invariant:  # Those may leave before the array ends.
        reads = None
    trips.most = min([known.high] * (known.low >= 0) + [each * trips.rolled for each in [reads] if each], default=None)
    trips.is_window = reads is not None and reads == trips.most and reads <= _LONGEST_WINDOW
    passes = trips.count if site.results is None and not trips.repeats_last else plus(build, trips.count, -1)
    checks = [never_wraps(graph, each, passes) for each in unwrapped]
    if draft.has_lead:  # The first record reaches back to the peeled trip's load, which must be its neighbour.
        checks += (never_wraps(graph, each._replace(step=-each.step), integer(passes.type, 1)) for each in unwrapped)
    for test in checks:
        draft.require(test)
    site.is_plain &= all(map(is_true, checks))


def _find_results(draft: Draft) -> None:
    """What the code after the loop needs, if that follows from the variables' final values."""
    site, graph, cycle = draft.site, draft.graph, draft.cycle
    finals = {update: graph.variable(graph.starts[variable]) for variable, update in draft.updates.items()}
    back = dict(zip(finals.values(), draft.updates, strict=False))

    def final(node: Value) -> Value | None:
        node = graph.substitute(node, finals)
        is_stale = site.memory.stores and any(each.op == "load" for each in walk([node]))
        return None if is_stale or graph.carried(node) - back.keys() else graph.substitute(node, back)

    results = {each: final(draft.nodes[each]) for each in cycle.results}
    values = [final(store.value) for store in draft.last_stores]
    if len(finals) == len(draft.updates) and all(results.values()) and all(values):
        site.results = {each: node for each, node in results.items() if node}
        stored = zip(draft.last_stores, values, strict=True)
        site.memory.last = [store._replace(value=value) for store, value in stored if value]


def refuse_idle(draft: Draft) -> None:
    if any(is_false(each.test) for each in draft.site.guards) or draft.site.count.number == 0:
        raise RefusalError(Cause.UNBOUNDED, "it has no trips that vector code could run")
