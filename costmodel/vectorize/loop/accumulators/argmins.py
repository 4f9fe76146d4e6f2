"""Accumulators that find one trip: that of a minimum or maximum, or the last match.

Only the trip's number is kept. What the loop takes from that trip is computed again, once, at the end.
"""

from __future__ import annotations

from collections.abc import Iterator

from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.constants import integer
from costmodel.ir.types import FloatType, IntType, VectorType, int_type
from costmodel.ir.values import Constant, Value
from costmodel.vectorize.loop.accumulators.base import Accumulator, State, Variables
from costmodel.vectorize.loop.accumulators.lanewise import condition_options
from costmodel.vectorize.loop.graph import FALSE, TRUE
from costmodel.vectorize.loop.recurrences import Argmin, Term
from costmodel.vectorize.loop.site import LoopSite
from costmodel.vectorize.loop.writing.flow import Label
from costmodel.vectorize.loop.writing.lanes import Lanes, VectorStep

_CHUNK = 128
"""Vectors, few enough to be in the first-level cache for their second look."""
_WITHOUT_NANS = frozenset({"nnan"})


class _Contest(Accumulator):
    def __init__(self, argmin: Argmin) -> None:
        self._argmin, order = argmin, argmin.order
        self._is_float = bool(argmin.key and isinstance(argmin.key.type, FloatType))
        end = "min" if order[1:2] == "l" else "max"
        self._op = end + "num" if self._is_float else order[:1] + end
        self.names, self.is_signed = ("best",), order[:1] == "s"

    def _contest(self, step: VectorStep, best: Value) -> tuple[Value, Value]:
        """The lanes whose key wins, and their best keys afterwards."""
        build, argmin = step.build, self._argmin
        assert argmin.key
        guard, key = step.narrowed(step.guard(argmin.guard, may_repeat=step.may_repeat)), step.narrowed(argmin.key)
        wins = build.compare(argmin.order, key, best)
        if guard.number == 1 and not self._is_float:
            return wins, build.binary(self._op, key, best)
        wins = build.select(guard, wins, constants.zero(wins.type))
        return wins, build.select(wins, key, best)

    def _guard(self, step: VectorStep) -> Value:
        return step.build.freeze(step.narrowed(step.guard(self._argmin.guard, may_repeat=step.may_repeat)))

    def _taken(self, lanes: Lanes, is_found: Value, trip: Value, before: Variables) -> Variables:
        """`trip` must be one of the loop's, even if nothing is found."""
        if lanes.site.memory.paged:  # There, only the first is sure to be read whole.
            trip = lanes.build.select(is_found, trip, integer(trip.type, 0))
        evaluate = lanes.scalars.at(trip, {lanes.graph.live: is_found})
        return {
            each: lanes.build.select(is_found, evaluate(value), before[each])
            for each, value in self._argmin.values.items()
        }


class BestFloats(_Contest):
    """A minimum or maximum by compares alone, where no tie between 0.0 and -0.0 can decide it."""

    def __init__(self, argmin: Argmin) -> None:
        super().__init__(argmin)
        [self._best] = argmin.values
        self.lane_bits, self.method = self._best.type.bits, f"{self._best.type.bits}-bit lanes"

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [lanes.build.splat(variables[self._best], lanes.shape)]

    def add(self, step: VectorStep, state: State) -> State:
        return [self._contest(step, state[0])[1]]

    def merge(self, build: Builder, first: State, second: State) -> State:
        wins = build.compare(self._argmin.order, first[0], second[0])
        return [build.select(wins, first[0], second[0])]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        return {self._best: lanes.reduce(self._op, state[0], _WITHOUT_NANS)}


class Places(_Contest):
    """Each lane holds its best key and that key's place, counted from 1 since the accumulator started."""

    is_shared = is_contest = True

    def __init__(self, site: LoopSite, argmin: Argmin, shape: VectorType) -> None:
        super().__init__(argmin)
        data = argmin.key.type.bits if argmin.key else site.narrower.data_bits(argmin.guard)
        self.lane_bits, self.names = max(16, data), ("origin", "here", "places", "best")
        self._ty, self.method = int_type(self.lane_bits), f"{self.lane_bits}-bit places"
        if self.lane_bits < site.count.type.bits:
            self.kind, self.capacity = "narrow", (1 << self.lane_bits - 1) // shape.lanes - 1

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        best = self._argmin.best
        keys = [lanes.build.splat(variables[best], lanes.shape)] if best else []
        first = constants.vector([integer(self._ty, trip + 1) for trip in lanes.trips])
        return [index, first, constants.zero(lanes.of(self._ty)), *keys]

    def add(self, step: VectorStep, state: State) -> State:
        build, (origin, here, places, *keys) = step.build, state
        if step.partly:
            passed = build.resize(build.binary("add", build.binary("sub", step.index, origin), 1), self._ty)
            here = build.binary("add", build.splat(passed, step.lanes.shape), step.lanes.offsets(self._ty))
        wins, *keys = self._contest(step, keys[0]) if keys else (self._guard(step),)
        return [origin, build.binary("add", here, step.lanes.shape.lanes), build.select(wins, here, places), *keys]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        build, (origin, _, places, *keys) = lanes.build, state
        op, known = "umin" if self._argmin.order[-1:] == "t" else "umax", {}
        if keys and self._argmin.best:
            best = lanes.reduce(self._op, keys[0], _WITHOUT_NANS if self._is_float else frozenset())
            holds = build.compare("oeq" if self._is_float else "eq", keys[0], build.splat(best, lanes.shape))
            places = build.select(holds, places, integer(places.type, -1 if op == "umin" else 0))
            known = {} if self._is_float else {self._argmin.best: best}
        place = lanes.reduce(op, places)
        is_found, place = build.compare("ne", place, 0), build.resize(place, origin.type)
        trip = build.binary("add", origin, build.binary("sub", place, build.resize(is_found, origin.type)))
        return self._taken(lanes, is_found, trip, before) | known


class Rescan(_Contest):
    """The best key first, and its place afterwards, by a second look at the last chunk if that has changed it."""

    kind, is_contest, takes_length, takes_mask = "wide", True, False, False

    def __init__(self, site: LoopSite, argmin: Argmin) -> None:
        super().__init__(argmin)
        assert argmin.best
        self._best, self._is_last = argmin.best, argmin.order[-1] == "e"
        self._needs_place = not all(
            site.graph.is_invariant(v) for each, v in argmin.values.items() if each is not argmin.best
        )
        self.capacity = _CHUNK if self._needs_place else None
        self.lane_bits, self.method = self._best.type.bits, "extremes whose place is found afterwards"

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        """The best keys, and the trips from and up to which they were seen."""
        return [lanes.build.splat(variables[self._best], lanes.shape), index, index]

    def _better(self, build: Builder, key: Value, best: Value) -> Value:
        if self._is_float:
            return build.select(build.compare(self._argmin.order[:2] + "t", key, best), key, best)
        return build.binary(self._op, key, best)

    def add(self, step: VectorStep, state: State) -> State:
        assert self._argmin.key
        build, guard = step.build, step.narrowed(step.guard(self._argmin.guard, may_repeat=step.may_repeat))
        best = build.select(guard, self._better(build, step.narrowed(self._argmin.key), state[0]), state[0])
        return [best, state[1], step.end]

    def merge(self, build: Builder, first: State, second: State) -> State:
        return [self._better(build, first[0], second[0]), *second[1:]]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        build, (keys, origin, end), old = lanes.build, state, before[self._best]
        best = lanes.reduce(self._op, keys, _WITHOUT_NANS if self._is_float else frozenset())
        values = self._argmin.values
        has_changed = build.compare("one" if self._is_float else "ne", best, old)
        # Without a look, a tie may or may not have been met, and a zero may have either sign.
        is_unsure = has_changed if self._needs_place else FALSE
        for each, value in values.items() if self._is_last else ():
            if each is not self._best:
                is_set = not self._needs_place and isinstance(each.type, IntType)
                differs = build.compare("ne", before[each], lanes.scalars.invariant(value)) if is_set else TRUE
                is_unsure = build.binary(
                    "or", is_unsure, build.binary("and", build.invert(has_changed), build.freeze(differs))
                )
        if self._is_float:
            is_zero = build.compare("oeq", best, constants.zero(best.type))
            is_unsure = build.binary(
                "or", is_unsure, is_zero if self._is_last else build.binary("and", is_zero, has_changed)
            )
        done, is_unsure = Label(build, "placed"), build.binary("and", is_unsure, build.compare("ne", origin, end))
        if is_unsure.number is None:
            (lanes.expected if self._needs_place else lanes.likely)[is_unsure] = int(self._needs_place)
        known = [
            build.select(has_changed, best if each is self._best else lanes.scalars.invariant(value), before[each])
            if each is self._best or not self._needs_place
            else before[each]
            for each, value in values.items()
        ]
        if done.jump_if(is_unsure, known, is_true=False):
            done.jump(list(self._taken(lanes, *self._find(lanes, best, origin, end), before).values()))
        return dict(zip(values, done.land(), strict=True))

    def _find(self, lanes: Lanes, best: Value, origin: Value, end: Value) -> tuple[Value, Value]:
        """Whether a trip has that key, and the first or the last such. The last vector may overlap earlier ones."""
        key = self._argmin.key
        assert key
        build, wanted, width = lanes.build, lanes.build.splat(best, lanes.shape), lanes.count
        highest = build.binary("sub", end, width)
        lowest = build.intrinsic("umin", origin.type, [origin, highest])
        seen = build.resize(build.binary("sub", origin, lowest), int_type(lanes.shape.lanes))
        is_mirrored = lanes.is_reversed != lanes.graph.layout.big_endian
        fresh = build.binary("lshr" if is_mirrored else "shl", integer(seen.type, -1), seen)
        found, reach = Label(build, "found"), build.binary("sub", highest, lowest)

        def look(passed: Value) -> Value:
            step = VectorStep(
                lanes, build.binary("sub", highest, passed) if self._is_last else build.binary("add", lowest, passed)
            )
            holds = build.compare("oeq" if self._is_float else "eq", step.narrowed(key), wanted)
            bits = lanes.bits(build.freeze(build.select(self._guard(step), holds, constants.zero(holds.type))))
            if lanes.has_scalar_trips:  # Those before `origin` may not have been this contest's.
                bits = build.binary("and", bits, fresh)
            lanes.expected[is_found := build.compare("ne", bits, 0)] = 0
            found.jump_if(is_found, [step.index, bits])
            return bits

        [passed] = lanes.open_loop("look", [integer(origin.type, 0)])
        look(passed)
        lanes.halfway += passed.block, build.block
        lanes.close_loop(
            [passed], [following := build.binary("add", passed, width)], build.compare("ult", following, reach)
        )
        found.jump([lowest if self._is_last else highest, look(reach)])
        first, bits = found.land()
        is_found = build.compare("ne", bits, 0)
        return is_found, build.select(
            is_found, build.binary("add", first, lanes.first_trip(bits, last=self._is_last)), first
        )


class LastMask(_Contest):
    """The last step with a match, and its mask, in two scalars."""

    kind, is_shared, method = "packed", True, "packed masks"

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [index, constants.zero(int_type(lanes.shape.lanes))]

    def add(self, step: VectorStep, state: State) -> State:
        bits = step.lanes.bits(self._guard(step))
        has_match = step.build.compare("ne", bits, 0)
        return [step.build.select(has_match, step.index, state[0]), step.build.select(has_match, bits, state[1])]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        build, (first, bits) = lanes.build, state
        is_found = build.compare("ne", bits, 0)
        trip = build.select(is_found, build.binary("add", first, lanes.first_trip(bits, last=True)), first)
        return self._taken(lanes, is_found, trip, before)


def _has_no_ties(site: LoopSite, argmin: Argmin) -> bool:
    """Whether a zero cannot win, or has only one sign."""
    if not (argmin.key and argmin.best) or len(argmin.values) > 1 or argmin.order[-1] != "t":
        return False
    start = site.start(argmin.best)
    number = start.value if isinstance(start, Constant) else None
    is_past_zero = number is not None and (number >= 0 if argmin.order[1] == "g" else number <= 0)
    return isinstance(start.type, FloatType) and (is_past_zero or argmin.key.op == "fabs")


def argmin_options(site: LoopSite, argmin: Argmin, shape: VectorType) -> Iterator[Accumulator]:
    if not argmin.key and all(map(site.graph.is_invariant, argmin.values.values())):
        yield from condition_options(site, argmin, "or", [Term(site.graph.build.freeze(argmin.guard))])
    elif _has_no_ties(site, argmin):
        yield BestFloats(argmin)
    elif not shape.scalable:
        yield Places(site, argmin, shape)
        if argmin.key and shape.lanes <= site.count.type.bits:
            yield Rescan(site, argmin)
        if not argmin.key and shape.lanes <= site.count.type.bits:
            yield LastMask(argmin)
