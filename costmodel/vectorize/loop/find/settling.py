"""Give a site its recurrences, if need be under assumptions that hold once its first trips have run.

People write an extreme with more than a compare: `if (!seen || x > m)`, `if (x > m || isnan(x))`, or an `else if`
between a minimum and a maximum. Each is a plain one once `seen` is set, while no NaN comes, or once `low <= high`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from costmodel.ir.constants import integer
from costmodel.ir.graphs import walk
from costmodel.ir.meaning import FLOAT_MIN_MAX
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import I1, FloatType, IntType
from costmodel.ir.values import Constant, Value
from costmodel.vectorize.loop.find.classifying import classify
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.graph import FALSE, TRUE, Graph, is_false, is_true
from costmodel.vectorize.loop.recurrences import Argmin, Recurrence, Reduction, Scan, Settled
from costmodel.vectorize.loop.site import Cause, RefusalError, When

_OF_NATURALS: dict[tuple[str, int | None], bool] = {
    ("slt", 0): False,
    ("sgt", -1): True,
    ("eq", -1): False,
    ("ne", -1): True,
}
"""How a compare with a constant goes for a number that is not negative."""


@dataclass
class _Assumptions:
    graph: Graph
    updates: dict[Value, Value]
    """As they are under the assumptions."""
    settled: list[Value] = field(default_factory=list)
    stops: list[Value] = field(default_factory=list)
    flags: list[Recurrence] = field(default_factory=list)
    extremes: dict[Value, tuple[str, Value | None]] = field(default_factory=dict)
    """The variables that must turn out to be extremes: perhaps in which order, such as `sl`, and of which key."""
    companions: dict[Value, Value] = field(default_factory=dict)
    """For each variable that an `else` changes, the extreme whose test must decide that."""

    def substitute(self, changes: Mapping[Value, Value], only: list[Value]) -> None:
        self.updates |= {each: self.graph.substitute(self.updates[each], changes) for each in only}

    def users(self, variable: Value) -> list[Value]:
        return [each for each, update in self.updates.items() if variable in self.graph.needs(update)]

    def set_flags(self) -> None:
        """One that others depend on, and that keeps a constant once it has that."""
        graph = self.graph
        for flag, update in list(self.updates.items()):
            if isinstance(flag.type, IntType) and set(self.users(flag)) - {flag}:
                numbers = (integer(flag.type, each) for each in (1, 0))
                is_small = flag.type == I1 or any(
                    each.op == "icmp" and each.arguments[0] is flag for each in walk(self.updates.values())
                )
                kept = [each for each in numbers if graph.substitute(update, {flag: each}).number == each.number]
                if kept and is_small:
                    del self.updates[flag]
                    self.substitute({flag: kept[0]}, self.users(flag))
                    self.settled.append(graph.build.compare("eq", flag, kept[0]))
                    self.flags.append(Settled(flag))

    def set_places(self) -> None:
        """An index that is its own flag, as in `if (at < 0 || x > m)`. It is never negative again."""
        graph = self.graph
        for place in list(self.updates):
            tests = {
                each: integer(I1, _OF_NATURALS[each.predicate, each.arguments[1].number])
                for each in walk(self.updates.values())
                if each.op == "icmp" and each.arguments[0] is place
                if (each.predicate, each.arguments[1].number) in _OF_NATURALS
            }
            if tests and _stays_natural(graph, self.updates[place], place):
                self.substitute(tests, self.users(place))
                self.settled.append(graph.build.compare("sge", place, 0))

    def drop_nans(self, *, of_keys: bool) -> None:
        """No extreme is a NaN. With `of_keys`, nor is what it is compared with, or else vector code stops."""
        graph = self.graph
        for best in [each for each in self.updates if isinstance(each.type, FloatType)]:
            users, changes = self.users(best), dict[Value, Value]()
            for test in walk(self.updates[each] for each in users):
                if test.predicate in ("ord", "uno"):
                    rest = [each for each in test.arguments if each is not best and not _is_number(each)]
                    if of_keys and not any(map(graph.carried, rest)):
                        self.stops += (_nan_test(graph, "uno", each) for each in rest)
                        rest = []
                    if not rest or best in test.arguments:
                        changes[test] = (
                            _nan_test(graph, test.predicate, rest[0]) if rest else integer(I1, test.predicate == "ord")
                        )
            if changes:
                self.substitute(changes, users)
                self.settled.append(_nan_test(graph, "ord", best))
                self.extremes.setdefault(best, ("", None))

    def drop_else(self) -> None:
        """In `if (x < low) ... else if (x > high) ...`, the second test implies that the first fails."""
        graph = self.graph
        compares = [each for each in walk(self.updates.values()) if each.predicate[1:] in ("lt", "le", "gt", "ge")]
        for test in dict.fromkeys(each for compare in compares for each in (compare, graph.negate(compare))):
            (key, first), order, fails = test.arguments, test.predicate, graph.negate(test)
            if graph.carried(key):
                key, first, order = first, key, mirrored(order)
            if first not in self.updates or graph.carried(key) or (test.op == "fcmp" and order[0] != "o"):
                continue
            held = [v for v in self.users(first) if graph.substitute(self.updates[v], {test: TRUE, fails: FALSE}) is v]
            seconds = [v for v in held if any({*node.arguments} == {v, key} for node in walk([self.updates[v]]))]
            if len(seconds) == 1 and first not in held:
                self.substitute({test: FALSE, fails: TRUE}, held)
                apart = order[:2] + ("t" if order[2] == "e" else "e")
                self.settled.append(graph.build.compare(apart, first, seconds[0]))
                self.extremes |= {first: (order[:2], key), seconds[0]: (mirrored(order)[:2], key)}
                self.companions |= dict.fromkeys(held, seconds[0])

    def hold_for(self, found: list[Recurrence]) -> bool:
        extremes: dict[Value, tuple[str, Value | None]] = {}
        for each in found:
            if isinstance(each, Argmin) and each.best:
                extremes[each.best] = each.order[:2], each.key
            elif (
                isinstance(each, Reduction)
                and not each.terms[1:]
                and ("min" in each.op or "max" in each.op)
                and "imum" not in each.op
            ):
                sign = "o" if each.op in FLOAT_MIN_MAX else each.op[0]
                extremes[each.variable] = sign + ("l" if "min" in each.op else "g"), each.terms[0].value
        owners = {variable: each for each in found for variable in each.variables}
        return all(
            best in extremes and (not wanted[0] or extremes[best] == wanted) for best, wanted in self.extremes.items()
        ) and all(owners[each] is owners[best] for each, best in self.companions.items())


def _stays_natural(graph: Graph, node: Value, place: Value) -> bool:
    """Whether it is `place`, or a counter that is never negative."""
    if node.op == "select":
        return all(_stays_natural(graph, each, place) for each in node.arguments[1:])
    if node.op == "trunc" and "nsw" in node.flags:
        node = node.arguments[0]
    if (counter := graph.counters.get(node)) and not counter.stride.value:
        start = graph.range(graph.starts[node])
        is_far_from_wrap = node.type.bits >= 64 and counter.stride.factor == 1 and start.high < 1 << 62
        return counter.stride.factor > 0 and start.low >= 0 and (counter.no_signed_wrap or is_far_from_wrap)
    return node is place


def _is_number(value: Value) -> bool:
    return isinstance(value, Constant) and value.value is not None and not math.isnan(value.value)


def _nan_test(graph: Graph, predicate: str, value: Value) -> Value:
    return graph.build.compare(predicate, value, value)


def find_recurrences(draft: Draft) -> None:
    site, graph = draft.site, draft.graph
    try:
        site.recurrences = classify(graph, draft.updates, draft.name)
    except RefusalError:
        if not any(_settle(draft, of_keys) for of_keys in (False, True)):
            _refuse_short_circuit(draft)
            raise
    if draft.objection:
        raise draft.objection
    for each in site.reductions:
        if each.cap is not None:
            _require_at_start(draft, graph.build.compare("ule", site.start(each.variable), each.cap))
        _refuse_signed_distances(graph, each)


def _require_at_start(draft: Draft, test: Value) -> None:
    """It is a test of `LoopSite.start`."""
    draft.require(test, When.SETTLED if draft.graph.carried(test) else When.CHECK)


def _settle(draft: Draft, of_keys: bool) -> bool:
    site, graph, assumed = draft.site, draft.graph, _Assumptions(draft.graph, dict(draft.updates))
    assumed.set_flags()
    assumed.set_places()
    assumed.drop_nans(of_keys=of_keys)
    assumed.drop_else()
    try:
        found = classify(graph, assumed.updates, draft.name)
    except RefusalError:
        return False
    if draft.stores or not assumed.hold_for(found):
        return False
    site.recurrences, site.stop = found + assumed.flags, graph.either(site.stop, *assumed.stops)
    for test in assumed.settled:
        draft.require(test, When.SETTLED)
    return True


def _refuse_short_circuit(draft: Draft) -> None:
    """If all would be well but for loads that depend on a running value."""
    graph = draft.graph
    held = [
        load for load, _ in draft.loads if graph.carried(load.arguments[1]) and draft.evolutions.of(load.arguments[0])
    ]
    if held and not draft.whole_arrays:
        free = {load: graph.load(load.type, load.arguments[0], TRUE, 1) for load in held}
        classify(graph, {each: graph.substitute(node, free) for each, node in draft.updates.items()}, draft.name)
        raise RefusalError(Cause.READS_AHEAD, "whether it loads depends on its result so far, as with &&; write &")


def _refuse_signed_distances(graph: Graph, reduction: Reduction) -> None:
    """LLVM 22 selects `psadbw` for the reduction of a `sext` of byte distances, as it does for their `zext`."""
    for value, *_ in reduction.terms if reduction.op == "add" and reduction.variable.type.bits > 8 else ():
        values = graph.range(value)
        if values.low < 0 and values.bits == 8 and any(map(graph.absolute_difference, walk([value]))):
            raise RefusalError(Cause.OPERATION, "it sums distances of bytes as signed bytes, which LLVM may miscompile")


def find_scans(draft: Draft) -> None:
    """A store may use the running value of a reduction of integers. Nothing else may use any."""
    site, graph = draft.site, draft.graph
    _refuse_running(draft, "whether it goes on", [site.stop])
    _refuse_running(draft, "where it stores", [each.address for each in site.memory.stores])
    used = {each for store in site.memory.stores for node in (store.value, store.guard) for each in graph.carried(node)}
    for each in site.reductions:
        if (
            each.variable in used
            and isinstance(each.variable.type, IntType)
            and each.variable.type != I1
            and not each.cap
        ):
            scan = Scan(each, draft.variable(graph.starts[each.variable], each.variable))
            after = {draft.updates[each.variable]: scan.after}
            site.recurrences[site.recurrences.index(each)] = scan
            site.memory.stores = [
                store._replace(value=graph.substitute(store.value, after), guard=graph.substitute(store.guard, after))
                for store in site.memory.stores
            ]
            site.memory.is_repeatable = False
            used.remove(each.variable)
    _refuse_running(draft, "what it stores", list(used))


def _refuse_running(draft: Draft, what: str, nodes: list[Value]) -> None:
    if carried := sorted(draft.name(each) for node in nodes for each in draft.graph.carried(node)):
        raise RefusalError(Cause.RECURRENCE, f"{what} depends on the running value of {carried[0]}")


def leave_nans(draft: Draft) -> None:
    """The source's loop keeps the NaNs whose bits vector code would change, and those that restart a search."""
    site, graph = draft.site, draft.graph
    may_stay = [each.best for each in site.argmins if each.best]
    for each in site.argmins:
        if each.key and isinstance(each.key.type, FloatType) and each.order[0] == "u":  # `m = m < x ? m : x`
            each.order = "o" + each.order[1:]
            site.stop = graph.either(site.stop, graph.both(each.guard, _nan_test(graph, "uno", each.key)))
    for reduction in site.reductions:
        is_certain = is_false(site.stop) and any(is_true(term.guard) for term in reduction.terms)
        if not is_certain:  # Its flags then say nothing of its start.
            reduction.flags -= {"ninf"}
        if not is_certain or (reduction.op in ("minnum", "maxnum") and "nnan" not in reduction.flags):
            may_stay.append(reduction.variable)
    for variable in (each for each in may_stay if isinstance(each.type, FloatType)):
        start = site.start(variable)
        if isinstance(start, Constant) and not _is_number(start) and not draft.stores:  # `m = NAN; m = fmax(m, x)`
            draft.require(_nan_test(graph, "ord", variable), When.SETTLED)
        elif not _is_number(start):
            _require_at_start(draft, _nan_test(graph, "ord", start))
