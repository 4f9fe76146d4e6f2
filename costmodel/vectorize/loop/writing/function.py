"""A whole plan as a function, whose arguments are named as the values that the loop takes from outside.

It ends in one or two blocks that return. One hands over to the source's loop, with a value for each of its phis. The
other has done all the trips, and gives the values that the code after the loop uses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.types import VOID
from costmodel.ir.values import Block, Function, Instruction, Value
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.accumulators.base import Accumulator, Variables
from costmodel.vectorize.loop.accumulators.sums import Sum
from costmodel.vectorize.loop.find.lifting import name_prefix
from costmodel.vectorize.loop.find.nests import OuterSum, outer_sums
from costmodel.vectorize.loop.graph import TRUE, is_false
from costmodel.vectorize.loop.plans import Plan, Width
from costmodel.vectorize.loop.site import InfeasibleError, LoopSite, Store, When
from costmodel.vectorize.loop.tails import Tail
from costmodel.vectorize.loop.writing.carrying import Carried, write_carried
from costmodel.vectorize.loop.writing.flow import Label
from costmodel.vectorize.loop.writing.lanes import Lanes
from costmodel.vectorize.loop.writing.leads import Leads
from costmodel.vectorize.loop.writing.scalars import Scalars
from costmodel.vectorize.loop.writing.stages import Stages

_LEAST_TRIPS_IN_PAGE = 8
"""Unless its vectors are aligned, a plan stops at each page's end, and its price leaves that out."""

TINY_COUNT = 16
"""A loop that LLVM knows to be shorter is not vectorized as usual, but with masks that cost more than its trips."""


class Ending(NamedTuple):
    block: Block
    values: dict[Instruction, Value]


@dataclass
class Built:
    function: Function
    count: Value
    resume: Ending | None = None
    done: Ending | None = None
    resumed_at: Value | None = None
    """How many trips vector code has run when the source's loop takes over."""
    latches: list[Instruction] = field(default_factory=list)
    """The branches that close its loops."""
    carried: Carried | None = None
    flush: int | None = None
    """How many trips of the main loop pass between flushes."""
    expected: dict[Value, int] = field(default_factory=dict)
    """How its run-time checks and early exits go, for a price."""
    likely: set[Value] = field(default_factory=set)
    """Those of these tests that seldom go the other way."""
    halfway: list[Block] = field(default_factory=list)
    """The blocks of its loops that end, on average, after half of their trips."""
    declines: list[Instruction] = field(default_factory=list)
    """The branches by which it hands over before any trip. LLVM's own code for the loop then runs."""
    declines_few: bool = False
    """Whether it declines only tiny counts. The source's loop is then kept scalar."""
    is_resumed: bool = False
    """Whether it may also hand over later."""


def takes_any_count(site: LoopSite, plan: Plan) -> bool:
    """Whether vector code can run fewer trips than fill a vector."""
    return plan.tail.is_predicated or site.memory.ignores_count


def check_tail(site: LoopSite, plan: Plan) -> None:
    tail, shape = plan.tail, plan.width.shape
    reads_range = any(stride and stride.factor and not stride.value for stride in site.memory.strides.values())
    if tail is Tail.OVERLAP and (shape.scalable or not site.memory.is_repeatable):
        raise InfeasibleError
    if tail.is_predicated and (site.may_trap or not reads_range):  # An array's size keeps the count from wrapping.
        raise InfeasibleError
    if tail is Tail.LENGTH and not all(each.takes_length for each in plan.width.accumulators):
        raise InfeasibleError
    if site.memory.paged and (plan.shorter or not (tail is Tail.OVERLAP or tail.is_predicated)):
        raise InfeasibleError
    span = shape.lanes * plan.interleave * max(site.memory.paged.values(), default=0)
    if span * (1 if tail is Tail.OVERLAP else _LEAST_TRIPS_IN_PAGE) > site.memory.page:
        raise InfeasibleError
    if plan.shorter and site.tests(When.SETTLED):
        raise InfeasibleError
    if tail.is_predicated and not all(each.takes_mask for each in plan.width.accumulators):
        raise InfeasibleError
    whole_trips = all(each.shape.lanes % site.trips.rolled == 0 for each in plan.widths)
    if not whole_trips and (tail in (Tail.SCALAR, Tail.NARROWER) or not is_false(site.stop)):
        raise InfeasibleError


class PlanWriter:
    def __init__(self, site: LoopSite, abilities: Abilities, is_uniform: Callable[[Value], bool]) -> None:
        self._site, self._abilities = site, abilities
        self._build = build = Builder("plan", like=site.function, prefix=name_prefix(site.cycle.header))
        self._scalars = Scalars(build, site, is_uniform)
        self._source, self._resume, self._done = (Label(build, name) for name in ("source", "resume", "done"))
        self._zero = constants.zero(site.count.type)
        self._outer_sums: list[OuterSum] = []
        self._folded: dict[Value, list[Value]] = {}
        self._widths: list[Lanes] = []
        self._built = Built(build.function, self._zero)

    def write(self, plan: Plan) -> Built:
        """Raises `InfeasibleError`."""
        site, build, built = self._site, self._build, self._built
        check_tail(site, plan)
        self._outer_sums = outer_sums(site) if plan.is_carried else []
        self._enter(plan)
        variables = self._starts()
        if site.is_closed:
            stages = Stages(self._lanes(plan.width, plan.tail), plan.width.accumulators, built.count)
            self._leave(built.count, stages.finish([[[built.count]]] * len(variables), variables))
        else:
            self._widths_in_turn(plan, variables)
        if plan.is_carried and (self._source.is_used or self._resume.is_used or plan.shorter or not self._outer_sums):
            raise InfeasibleError
        self._end(list(variables))
        for lanes in self._widths:
            built.latches += lanes.latches
            built.halfway += lanes.halfway
            built.expected |= lanes.expected | lanes.likely
            built.likely.update(lanes.likely)
        built.is_resumed = self._resume.is_used
        build.finish()
        return built

    def write_sample(self, width: Width, tail: Tail) -> Function:
        """One loop of single steps and its final reduction, by which accumulators are compared."""
        site, build = self._site, self._build
        variables, count = self._starts(), build.argument(site.count.type, "%count")
        stages = Stages(self._lanes(width, tail), width.accumulators, count)
        for value in stages.finish(stages.sample(self._zero, variables), variables).values():
            self._keep(value)
        build.ret()
        return build.finish()

    def _starts(self) -> Variables:
        return {each: self._scalars.invariant(self._site.graph.starts[each]) for each in self._site.variables}

    def _lanes(self, width: Width, tail: Tail) -> Lanes:
        self._widths.append(Lanes(self._scalars, self._abilities, width.shape, tail))
        return self._widths[-1]

    def _require(self, test: Value, *, expected: bool = True) -> None:
        """Go on only if it holds. What is invariant may be computed from here on."""
        block = self._build.block
        if not self._source.jump_if(test, self._entering, is_true=False):
            raise InfeasibleError
        self._built.declines += block.instructions[-1:] if test.number is None else []
        if expected and test.number is None:
            self._built.expected[test] = 1
            self._built.likely.add(test)
        self._scalars.home = self._build.block

    def _enter(self, plan: Plan) -> None:
        site, build, invariant = self._site, self._build, self._scalars.invariant
        self._entering = [self._zero, *map(invariant, site.entering.values())]
        for test in site.tests(When.FIRST):
            self._require(invariant(test))
        count = self._built.count = invariant(site.count)
        if plan.least:
            self._require(build.compare("uge", count, plan.least), expected=False)
        shortest = plan.widths[-1].shape
        is_free = takes_any_count(site, plan)
        if site.memory.paged and not is_free:
            self._require(build.compare("ugt", count, shortest.lanes), expected=False)
        elif not (is_free or site.is_closed) and (shortest.scalable or shortest.lanes > plan.least):
            self._require(build.compare("uge", count, self._lanes(plan.widths[-1], plan.tail).count), expected=False)
        elif site.results is None and not plan.least:
            self._require(build.compare("ne", count, 0), expected=False)
        for test in site.tests(When.GATE):
            self._require(build.freeze(invariant(test)))
        span = build.binary("mul", self._lanes(plan.width, plan.tail).count, plan.interleave)
        self._scalars.give(site.graph.span, build.resize(span, site.graph.span.type))
        if tests := list(map(invariant, site.tests(When.CHECK))):
            self._require(build.freeze(reduce(lambda one, other: build.binary("and", one, other), tests)))
        is_tiny = max(plan.least, 0 if is_free else shortest.lanes) <= TINY_COUNT
        self._built.declines_few = is_tiny and not (shortest.scalable or self._built.likely)

    def _widths_in_turn(self, plan: Plan, variables: Variables) -> None:
        """Each leaves to the next the loops that are too short for it, and under a narrower tail its last trips."""
        build, count = self._build, self._built.count
        index: Value = self._zero
        above: Width | None = None
        for width in plan.widths[:-1]:
            shorter = Label(build, "short")
            is_short = build.compare("ult", build.binary("sub", count, index), self._lanes(width, plan.tail).count)
            if shorter.jump_if(is_short, [index, *variables.values()]):
                end, after = self._width(width, above, plan, index, variables)
                if plan.tail is Tail.OVERLAP or not is_false(self._site.stop):
                    self._leave(end, after)
                else:
                    rest = build.compare("ult", build.binary("sub", count, end), plan.widths[-1].shape.lanes)
                    if shorter.jump_if(rest, [end, *after.values()], is_true=False):
                        self._leave(end, after)
            if not shorter.is_used:
                return
            index, *values = shorter.land()
            variables, above = dict(zip(variables, values, strict=True)), width
        self._leave(*self._width(plan.widths[-1], above, plan, index, variables))

    def _width(
        self, width: Width, above: Width | None, plan: Plan, index: Value, variables: Variables
    ) -> tuple[Value, Variables]:
        """Fewer trips are left than fill the width `above` it."""
        lanes = self._last_lanes = self._lanes(width, plan.tail)
        interleave = 1 if above else plan.interleave
        if above and not above.shape.scalable:
            steps = above.shape.lanes // width.shape.lanes
            lanes.most_steps, lanes.fills_one = min(steps, lanes.most_steps or steps), steps == 2
        leads = Leads(lanes, self._built.count, self._resume)
        if self._site.tests(When.SETTLED):
            index, variables = leads.settle(variables)
        if self._site.memory.paged:
            return leads.by_pages(plan, index, variables)
        stages = Stages(
            lanes, width.accumulators, self._built.count, plan.is_alternating, None if variables else self._resume
        )
        index, states, variables = stages.write(index, variables, interleave, plan.tail)
        self._built.flush = self._built.flush if above else stages.flush
        if not plan.is_carried:
            return index, stages.finish(states, variables)
        bits = {variable: outer.bits for outer in self._outer_sums for variable in outer.variables.values()}
        carried: list[Accumulator] = []
        for each, [state] in zip(width.accumulators, states, strict=True):
            if isinstance(each, Sum) and each.variable in bits:
                self._folded.setdefault(each.variable, []).append(each.folded(lanes, state, bits[each.variable]))
                carried.append(each)
        return index, stages.finish(states, variables, carried)

    def _leave(self, index: Value, variables: Variables) -> None:
        count, values = self._built.count, list(variables.values())
        if self._site.results is not None:
            is_done = TRUE if index is count else self._build.compare("eq", index, count)
            if not self._done.jump_if(is_done, values):
                return
        if self._site.trips.repeats_last:
            last = self._build.binary("sub", count, 1)
            index = last if index is count else self._build.intrinsic("umin", index.type, [index, last])
        self._resume.jump([index, *values])

    def _stores(self, stores: Sequence[Store], evaluate: Callable[[Value], Value]) -> None:
        for store in stores:
            self._scalars.store(evaluate(store.value), evaluate(store.address), evaluate(store.guard), store.align)

    def _end(self, names: list[Value]) -> None:
        site, build, built = self._site, self._build, self._built
        if self._done.is_used and site.results is not None:
            variables = dict(zip(names, self._done.land(), strict=True))
            evaluate = self._scalars.at(build.binary("sub", built.count, site.trips.rolled), variables)
            results = {each: evaluate(node) for each, node in site.results.items()}
            self._stores([*site.memory.kept, *site.memory.last], evaluate)
            done = build.block
            if self._outer_sums:
                built.carried = write_carried(self._last_lanes, self._outer_sums, self._folded)
                for each in built.carried.sums:
                    self._keep(each.total)
            built.done = self._ending(results)._replace(block=done)
        if self._resume.is_used:
            index, *values = self._resume.land()
            evaluate = self._scalars.at(index, dict(zip(names, values, strict=True)))
            resumed = list(map(evaluate, site.resumed.values()))
            self._stores(site.memory.kept, evaluate)
            self._source.jump([index, *resumed])
        if self._source.is_used:
            built.resumed_at, *values = self._source.land()
            self._keep(built.resumed_at)
            built.resume = self._ending(dict(zip(site.resumed, values, strict=True)))

    def _keep(self, value: Value) -> None:
        if isinstance(value, Instruction):
            self._build.intrinsic("fake.use", VOID, [value], ())

    def _ending(self, values: dict[Instruction, Value]) -> Ending:
        for value in values.values():
            self._keep(value)
        self._build.ret()
        return Ending(self._build.block, values)
