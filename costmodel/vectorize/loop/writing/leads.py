"""The stages of a plan that cannot simply start with vectors: scalar trips first, and arrays read page by page.

A vector may read past the end of an array if it stays inside a page that the source reads too. So the trips are cut
into segments that end where any array's page does, and each segment is run like a whole loop. Such a load is undefined
in IR, so it is volatile, and its address is hidden from all passes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from costmodel.ir.constants import integer
from costmodel.ir.types import I1
from costmodel.ir.values import Value
from costmodel.vectorize.loop.accumulators.base import Variables
from costmodel.vectorize.loop.graph import TRUE
from costmodel.vectorize.loop.plans import Plan
from costmodel.vectorize.loop.site import When
from costmodel.vectorize.loop.tails import Tail
from costmodel.vectorize.loop.writing.flow import Label
from costmodel.vectorize.loop.writing.lanes import Lanes, VectorStep
from costmodel.vectorize.loop.writing.stages import Stages

_LEAST_LEAD = 32
"""Scalar trips before accumulators start. A string that ends just after them pays for those in vain, and with so many
that is a small share of its time. The verdict judges a plan there, at 37 elements."""
_USUAL_ROOM = 1 << 24
"""A price leaves out the work at the ends of pages."""


class Leads:
    def __init__(self, lanes: Lanes, count: Value, resume: Label) -> None:
        """`resume` takes the trip at which the source's loop goes on, and the variables before it."""
        self._lanes, self._count, self._resume = lanes, count, resume
        self._build, self._site, self._scalars = lanes.build, lanes.site, lanes.scalars
        self._zero = integer(count.type, 0)

    def _probe(self, index: Value, variables: Variables) -> Callable[[Value], Value]:
        """Hand over unless the source would finish this trip. Nothing is loaded that it would not load."""
        evaluate = self._scalars.at(index, variables)
        for stays in self._site.graph.conjuncts(self._site.stop, False):
            test = self._build.freeze(evaluate(stays))
            self._lanes.expected[test] = 1
            self._resume.jump_if(test, [index, *variables.values()], is_true=False)
        return evaluate

    def _scalar_trips(
        self, index: Value, variables: Variables, goes_on: Callable[[Value, Variables], Value]
    ) -> tuple[Value, Variables]:
        """One, and more while `goes_on` holds of the next."""
        phis = self._lanes.open_loop("lead", [index, *variables.values()])
        evaluate = self._probe(phis[0], dict(zip(variables, phis[1:], strict=True)))
        index = self._build.binary("add", phis[0], 1)
        variables = {each: evaluate(self._site.updates[each]) for each in variables}
        self._lanes.close_loop(phis, [index, *variables.values()], goes_on(index, variables))
        return index, variables

    def settle(self, variables: Variables) -> tuple[Value, Variables]:
        """Scalar trips until the site's `SETTLED` guards hold. Some trips are left."""
        build, ready = self._build, Label(self._build, "settled")
        tests = self._site.tests(When.SETTLED)

        def is_settled(own: Variables) -> Value:
            return build.freeze(self._scalars.at(self._zero, own)(self._site.graph.both(*tests)))

        def goes_on(index: Value, own: Variables) -> Value:
            self._lanes.likely[test := is_settled(own)] = 1
            self._resume.jump_if(
                build.compare("eq", build.binary("add", index, 1), self._count), [index, *own.values()]
            )
            return build.invert(test)

        at_once = is_settled(variables)
        self._lanes.expected |= {at_once: 1} if at_once.number is None else {}
        if ready.jump_if(at_once, [self._zero, *variables.values()]):
            self._resume.jump_if(build.compare("eq", self._count, 1), [self._zero, *variables.values()])
            index, after = self._scalar_trips(self._zero, variables, goes_on)
            ready.jump([index, *after.values()])
        return _unpacked(ready.land(), variables)

    def _place(self, address: Value, index: Value) -> Value:
        """`address` in the trip `index`, as a number."""
        build, ty = self._build, self._count.type
        first = build.cast("ptrtoint", self._scalars.invariant(self._site.graph.at_start(address)), ty)
        return build.binary("add", first, build.binary("mul", index, self._scalars.stride(address, ty)))

    def _is_forward(self, address: Value) -> bool:
        return (self._scalars.stride(address, self._count.type).number or 0) > 0

    def _room(self, index: Value) -> Value:
        """How many trips from `index` on read only the pages that this one does. An element may lie in two."""
        build, rooms = self._build, list[Value]()
        for address, size in self._site.memory.paged.items():
            place = self._place(address, index)
            edge = build.binary("sub", integer(place.type, -size), place) if self._is_forward(address) else place
            rooms.append(build.binary("udiv", build.binary("and", edge, self._site.memory.page - 1), size))
        room = build.binary("add", reduce(lambda a, b: build.intrinsic("umin", a.type, [a, b]), rooms), 1)
        self._lanes.expected[room] = _USUAL_ROOM
        return room

    def _aligned(self, index: Value, vectors: int = 1) -> Value:
        """The last trip up to `index` at which so many vectors of the first array are aligned as one."""
        build, (address, size) = self._build, next(iter(self._site.memory.paged.items()))
        place = self._place(address, index)
        passed = place if self._is_forward(address) else build.binary("sub", integer(place.type, -size), place)
        extra = build.binary("and", build.binary("udiv", passed, size), vectors * self._lanes.shape.lanes - 1)
        self._lanes.expected[extra] = self._lanes.shape.lanes // 2
        return build.binary("sub", index, extra)

    def _first_vector(self, plan: Plan, index: Value, variables: Variables) -> tuple[Value, Variables]:
        """Most searches end soon, so they first try one vector. Accumulators cost more, and start with scalar trips.

        A search's gates have probed its first trip.
        """
        build, lanes, count = self._build, self._lanes, self._count
        ready, slowly, ended = (Label(build, name) for name in ("begun", "slowly", "ended"))
        is_search, ignores_count = not variables, self._site.memory.ignores_count
        if is_search:
            slowly.jump_if(build.compare("ult", self._room(index), lanes.count), [])
            if plan.tail.is_predicated and not ignores_count:
                slowly.jump_if(build.compare("ule", count, lanes.count), [])
            Stages(lanes, (), count).test_stop([VectorStep(lanes, index)], [index], ended)
            if ignores_count:
                ended.jump_if(build.compare("ule", count, lanes.count), [count])
            ready.jump([lanes.count])
            [found] = ended.land()
            self._resume.jump([build.intrinsic("umin", found.type, [found, self._last()]) if ignores_count else found])
            slowly.land()
        if not (is_search and plan.tail.is_predicated):
            least = integer(index.type, max(lanes.shape.lanes, 0 if is_search else _LEAST_LEAD))
            length = build.intrinsic("umin", index.type, [least, count])
            index, variables = self._scalar_trips(index, variables, lambda at, _: build.compare("ult", at, length))
            self._resume.jump_if(build.compare("eq", index, count), [self._last(), *variables.values()])
        ready.jump([index, *variables.values()])
        return _unpacked(ready.land(), variables)

    def _last(self) -> Value:
        """The last trip at which the source's loop can go on."""
        return self._build.binary("sub", self._count, int(self._site.trips.repeats_last))

    def _by_alignment(self, plan: Plan, index: Value) -> None:
        """A search of one array needs no segments, since aligned vectors never cross a page's end.

        Interleaved ones must be aligned together, which takes a step back. So some single ones come first.
        """
        build, lanes, rest = self._build, self._lanes, Label(self._build, "rest")
        stages, width = Stages(lanes, (), self._count, plan.is_alternating, self._resume), lanes.shape.lanes
        is_short = build.compare("ult", self._count, 2 * plan.interleave * width)
        if rest.jump_if(is_short if plan.interleave > 1 else TRUE, [index]):
            for _ in range(plan.interleave - 1):
                stages.test_stop([VectorStep(lanes, index)], [index], self._resume)
                index = build.binary("add", index, width)
            rest.jump([stages.main(self._aligned(index, plan.interleave), {}, plan.interleave, is_sure=True)[0]])
        stages.write(rest.land()[0], {}, 1, plan.tail)

    def by_pages(self, plan: Plan, index: Value, variables: Variables) -> tuple[Value, Variables]:
        """All the trips from `index` on. They must fill more than a vector, unless `takes_any_count`."""
        build, lanes = self._build, self._lanes
        index, variables = self._first_vector(plan, index, variables)
        if self._site.memory.is_aligned and plan.tail is Tail.OVERLAP and not variables:
            self._by_alignment(plan, self._aligned(index))
            return self._count, variables
        phis = lanes.open_loop("page", [index, *variables.values()])
        index, variables = _unpacked(phis, variables)
        if self._site.memory.needs_probe:
            self._probe(index, variables)
        end = build.intrinsic("umin", index.type, [build.binary("add", index, self._room(index)), self._count])
        start = self._aligned(index) if plan.tail is Tail.OVERLAP and not variables else index
        stages = Stages(lanes, plan.width.accumulators, end, plan.is_alternating, None if variables else self._resume)
        index, states, variables = stages.write(start, variables, plan.interleave, plan.tail)
        variables = stages.finish(states, variables)
        self._resume.jump_if(
            build.compare("ne", index, end) if variables else integer(I1, 0), [index, *variables.values()]
        )
        lanes.close_loop(phis, [end, *variables.values()], build.compare("ne", end, self._count))
        return self._count, variables


def _unpacked(values: Sequence[Value], variables: Variables) -> tuple[Value, Variables]:
    return values[0], dict(zip(variables, values[1:], strict=True))
