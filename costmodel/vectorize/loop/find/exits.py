"""Sort a loop's exits into those that count its trips and those that depend on its data."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from costmodel.analysis.evolution import Evolutions, Unwrapped
from costmodel.analysis.trips import CountedTest, counted_test
from costmodel.ir.constants import integer
from costmodel.ir.graphs import walk
from costmodel.ir.types import int_type
from costmodel.ir.values import Details, Value
from costmodel.vectorize.loop.find.lifting import Exit
from costmodel.vectorize.loop.graph import Graph, is_true
from costmodel.vectorize.loop.site import Cause, RefusalError


class Exits:
    def __init__(self, graph: Graph, exits: Iterable[Exit], evolutions: Evolutions) -> None:
        self._graph = graph
        self.counted: list[tuple[Exit, CountedTest]] = []
        self.early: list[tuple[Exit, Value]] = []
        """Each with the test that takes it."""
        self.counting: set[Value] = set()
        """The counted tests' nodes."""
        self.invariant: list[tuple[Exit, Value]] = []
        """Each with a test that, if it lets the first trip go on, lets all."""
        for each in exits:
            tests = (
                graph.conjuncts(each.taken, False)
                if is_true(each.guard)
                else [graph.negate(graph.both(each.guard, each.taken))]
            )
            for stays in tests:
                if graph.is_invariant(stays):
                    self.invariant.append((each, stays))
                elif counted := counted_test(stays, False, evolutions):
                    self.counted.append((each, counted))
                    self.counting.add(stays)
                else:
                    self.early.append((each, graph.negate(stays)))

    @property
    def is_plain(self) -> bool:
        """Whether the loop always runs for just as long as one test says."""
        return len(self.counted) == 1 and self.counted[0][1].is_exact and not (self.early or self.invariant)

    def passes(self, loads: Iterable[tuple[Value, int]]) -> Value:
        """How many trips pass all the counting tests. Without any, more than an array holds, which is not folded."""
        graph, build = self._graph, self._graph.build
        ty = int_type(max([graph.layout.pointer_bits(), *(test.low.type.bits for _, test in self.counted)]))
        if not self.counted:
            if not any(each.op == "load" and not graph.is_invariant(each) for each in walk(t for _, t in self.early)):
                reason = "its trips cannot be counted: nothing nears a bound by a constant step"
                raise RefusalError(Cause.UNBOUNDED, reason)
            return build.pure(Details("freeze", ty), [integer(ty, 1 << ty.bits - 2)])
        counts = [test.passes(build, ty, graph.at_start, graph.layout) for _, test in self.counted]
        first_exit = min(each.position for each, _ in (*self.counted, *self.early, *self.invariant))
        needed = set(walk(counts))
        if any(load in needed and position > first_exit for load, position in loads):
            raise RefusalError(Cause.UNBOUNDED, "it loads its bound only after another exit")
        if not self.is_plain:  # A later test may be poison in a run that never gets to it.
            counts = [build.freeze(each) for each in counts]
        return reduce(lambda one, other: smaller(graph, one, other), counts)


def smaller(graph: Graph, one: Value, other: Value) -> Value:
    return graph.build.select(graph.build.compare("ult", one, other), one, other)


def trips_before_wrapping(graph: Graph, assumed: Unwrapped) -> Value:
    """For how many trips after the first an assumption holds."""
    build, ty = graph.build, int_type(assumed.bits)
    first = build.resize(graph.at_start(assumed.value), ty)
    least = -(1 << assumed.bits - 1) if assumed.is_signed else 0
    ends = (integer(ty, least - 1), first) if assumed.step > 0 else (first, integer(ty, least))
    return build.binary("udiv", build.binary("sub", *ends), abs(assumed.step))


def never_wraps(graph: Graph, assumed: Unwrapped, count: Value) -> Value:
    build, wide = graph.build, int_type(max(assumed.bits, count.type.bits))
    return build.compare("ule", build.resize(count, wide), build.resize(trips_before_wrapping(graph, assumed), wide))
