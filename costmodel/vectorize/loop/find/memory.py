"""What vector code must check before it reorders reads and writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import NamedTuple

from costmodel.analysis.aliasing import are_apart
from costmodel.analysis.evolution import Stride
from costmodel.analysis.spans import are_disjoint
from costmodel.analysis.trips import plus
from costmodel.ir.addresses import Addresses
from costmodel.ir.constants import integer
from costmodel.ir.expressions import Expressions
from costmodel.ir.graphs import walk
from costmodel.ir.types import Type, int_type
from costmodel.ir.values import Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.graph import Graph, may_trap
from costmodel.vectorize.loop.site import Cause, RefusalError, When

_MOST_CHECKS = 16


class Access(NamedTuple):
    address: Value
    size: int
    stride: Stride | None
    position: int
    is_store: bool


def stride_bytes(build: Expressions, stride: Stride, ty: Type) -> Value:
    factor = integer(ty, stride.factor)
    value = stride.value
    return build.binary("mul", build.resize(value, ty, signed=True), factor) if value else factor


def check_dependences(draft: Draft) -> None:
    site, graph, size = draft.site, draft.graph, draft.graph.layout.size
    stores, reach = (*site.memory.stores, *site.memory.kept, *draft.last_stores), site.count
    if draft.last_stores and site.results is None:  # The source's last trips would read what is not yet stored.
        if not all(test.is_exact for _, test in draft.sorted_exits().counted):
            raise RefusalError(Cause.ALIASING, "it stores to one address on every trip, and its count is not exact")
        reach = plus(graph.build, reach, 2)
    if not stores:
        return
    places = [(load.arguments[0], load, at, False) for load, at in draft.loads]
    places += ((each.address, each.value, each.position, True) for each in stores)
    accesses = [
        Access(at, size(value.type), draft.stride(at), order, is_store) for at, value, order, is_store in places
    ]
    found = Dependences(graph, accesses, reach, rereads=bool(site.argmins))
    site.memory.is_repeatable &= found.is_repeatable
    for test in found.tests:
        draft.require(test)
    for distance, stride in found.distances:  # A step of the plan must not span accesses that may collide.
        spanned = graph.build.binary("mul", graph.build.binary("add", graph.span, 1), stride)
        draft.require(graph.build.compare("uge", distance, graph.build.resize(spanned, distance.type)))
    written = [*((each.address, each.position) for each in site.memory.stores), *draft.first_stores.items()]
    checks = [site.count, *site.tests(When.GATE, When.CHECK)]
    _refuse_stale_checks(graph, draft.loads, written, checks, site.tests(When.GATE))


def _object(graph: Graph, address: Value) -> Value | None:
    while address.op == "getelementptr" or address in graph.counters:
        address = graph.starts.get(address) or address.arguments[0]
    if address.op or address in graph.starts:
        return None
    return Addresses(graph.layout).of(graph.outside.get(address, address)).base


def _are_apart(graph: Graph, first: Value, second: Value) -> bool:
    one, other = _object(graph, first), _object(graph, second)
    return bool(one and other and are_apart(graph.function.module, one, other))


def _refuse_stale_checks(
    graph: Graph,
    loads: Sequence[tuple[Value, int]],
    stores: Sequence[tuple[Value, int]],
    checks: Sequence[Value],
    gates: Sequence[Value],
) -> None:
    """The `checks` run before the first trip, so a load in them may miss what that trip stores ahead of it.

    They then fail, but must get that far: such a value may not decide what else is loaded, or divided.
    `loads` and the addresses `stores` have their positions.
    """
    stale = {
        graph.at_start(load)
        for load, position in loads
        if any(at < position and not _are_apart(graph, address, load.arguments[0]) for address, at in stores)
    }
    passed: set[Value] = set()
    for tests in (*([gate] for gate in gates), checks):
        nodes = walk(tests)
        risky = (each for each in nodes if each not in passed and (each.op == "load" or may_trap(each)))
        if any(not stale.isdisjoint([*passed, *walk(each.arguments)]) for each in risky):
            raise RefusalError(
                Cause.ALIASING, "its run-time checks would rely on a value that its first trip may store"
            )
        passed.update(nodes)


class Dependences:
    """Vector code makes all of a step's loads, and then its stores, one after the other."""

    def __init__(self, graph: Graph, accesses: Sequence[Access], count: Value, *, rereads: bool) -> None:
        """With `rereads`, something is loaded again after the loop, so no store may touch what is loaded."""
        self._graph, self._count, self._rereads = graph, count, rereads
        self._pairs: dict[frozenset[Hashable], None] = {}
        self._groups: dict[Hashable, dict[int, Access]] = defaultdict(dict)
        """Accesses at constant distances share one check, as `sums[0]` to `sums[3]` do. By offset, the longest."""
        self.distances: list[tuple[Value, int]] = []
        self.is_repeatable = True
        self._addresses = addresses = Addresses(graph.layout)
        for first, second in combinations(sorted(accesses, key=lambda each: each.position), 2):
            if (first.is_store or second.is_store) and not _are_apart(graph, first.address, second.address):
                one, other = (addresses.of(graph.outside.get(each.address, each.address)) for each in (first, second))
                self._order(first, second, other.offset - one.offset if one.stream == other.stream else None)
        if len(self._pairs) + len(self.distances) > _MOST_CHECKS:
            raise RefusalError(
                Cause.ALIASING, "it needs too many run-time checks that its arrays do not overlap; mark them restrict"
            )
        self.tests = [
            are_disjoint(graph.build, *(self._reach(key) for key in self._groups if key in pair))
            for pair in self._pairs
        ]

    def _group(self, access: Access) -> Hashable:
        where = self._addresses.of(self._graph.outside.get(access.address, access.address))
        group = self._groups[key := (where.stream, access.stride)]
        group[where.offset] = max(access, group.get(where.offset, access), key=lambda each: each.size)
        return key

    def _order(self, first: Access, second: Access, gap: int | None) -> None:
        """`gap` is the bytes from the first to the second, if those are known."""
        if first.stride is None or second.stride is None:
            raise RefusalError(Cause.ALIASING, "it stores, and computes an address from data, so they may collide")
        if first.address.type != second.address.type:
            raise RefusalError(Cause.ALIASING, "its arrays lie in two address spaces, and may overlap")
        step = first.stride.factor if first.stride == second.stride and not first.stride.value else None
        if gap is not None and step is not None:
            apart = gap % abs(step) if step else gap
            is_between = first.size <= apart <= abs(step) - second.size
            if is_between if step else (gap >= first.size or gap <= -second.size):
                return
        in_step = step and first.size == second.size <= abs(step) and not self._rereads
        if not step or not in_step:
            if gap is not None:
                raise RefusalError(Cause.ALIASING, "it reads what it stores")
            self._pairs[frozenset([self._group(first), self._group(second)])] = None
            return
        self.is_repeatable = False
        build = self._graph.build
        ahead = build.binary("mul", self._difference(first, second, gap), 1 if step > 0 else -1)
        if first.is_store and not second.is_store:  # The load is moved before the store, so it must not come after.
            self.distances.append((build.binary("sub", integer(ahead.type, first.size - 1), ahead), abs(step)))
        else:  # A later trip's first access is moved before this trip's second.
            self.distances.append((build.binary("sub", ahead, 1), abs(step)))
        if 0 <= (self.distances[-1][0].number or 0) < 3 * abs(step) and gap is not None:
            raise RefusalError(Cause.RECURRENCE, "it reads what it has just stored")

    def _difference(self, first: Access, second: Access, gap: int | None) -> Value:
        one, other = self._first_byte(first), self._first_byte(second)
        return integer(one.type, gap) if gap is not None else self._graph.build.binary("sub", other, one)

    def _first_byte(self, access: Access) -> Value:
        graph = self._graph
        return graph.build.cast(
            "ptrtoint", graph.at_start(access.address), int_type(graph.layout.bits(access.address.type))
        )

    def _reach(self, key: Hashable) -> tuple[Value, Value]:
        group = self._groups[key]
        highest = max(group, key=lambda offset: offset + group[offset].size)
        return self._span(group[min(group)])[0], self._span(group[highest])[1]

    def _span(self, access: Access) -> tuple[Value, Value]:
        assert access.stride
        build, first = self._graph.build, self._first_byte(access)
        trips = build.resize(build.binary("sub", self._count, 1), first.type)
        last = build.binary("add", first, build.binary("mul", trips, stride_bytes(build, access.stride, first.type)))
        if access.stride.value:
            first, last = (build.intrinsic(end, first.type, [first, last]) for end in ("umin", "umax"))
        elif access.stride.factor < 0:
            first, last = last, first
        return first, build.binary("add", last, access.size)
