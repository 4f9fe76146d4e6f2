"""Accumulators for `s = A * s + b`. After n trips, `s` is `A^n * s` plus each trip's `b` times `A^(trips left)`.

So each vector multiplies the state by a power of `A`, and each lane has a weight: the power for its distance from the
vector's end. For `h = h * 31 + a[i]` those are powers of 31, and for an Adler sum they are the distances themselves.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce

from costmodel.analysis.ranges import Range
from costmodel.analysis.widths import lane_bits
from costmodel.ir import constants
from costmodel.ir.constants import integer
from costmodel.ir.expressions import Expressions
from costmodel.ir.types import VectorType, int_type
from costmodel.ir.values import Constant, Value
from costmodel.tables.partial_sums import SIGNS
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.accumulators.base import Accumulator, State, Variables
from costmodel.vectorize.loop.accumulators.widening import parts, widen, widenings
from costmodel.vectorize.loop.graph import TRUE
from costmodel.vectorize.loop.recurrences import Affine, Matrix
from costmodel.vectorize.loop.site import LoopSite
from costmodel.vectorize.loop.writing.lanes import Lanes, VectorStep


def _dot(build: Expressions, left: Sequence[Value], right: Sequence[Value]) -> Value:
    return reduce(partial(build.binary, "add"), map(partial(build.binary, "mul"), left, right))


def _product(build: Expressions, left: Matrix, right: Matrix) -> Matrix:
    return tuple(tuple(_dot(build, row, column) for column in zip(*right, strict=True)) for row in left)


def _like(lanes: Lanes, scalar: Value, vector: Value) -> Value:
    """An invariant of the graph, in each lane of a vector like `vector`."""
    assert isinstance(vector.type, VectorType)
    return lanes.splat(lanes.scalars.invariant(scalar), vector.type)


class Horner(Accumulator):
    """Each lane is a state of its own, which takes every so many trips. The weights are applied once, at the end."""

    takes_length, takes_mask, method = False, False, "lanes times powers"

    def __init__(self, site: LoopSite, affine: Affine, shape: VectorType) -> None:
        self._site, self._affine, self._ty = site, affine, affine.state[0].type
        self._trips = shape.lanes // site.trips.rolled
        """The source's, in one vector."""
        self._state_type, self.lane_bits = shape.with_scalar(self._ty), self._ty.bits
        size = range(len(affine.state))
        self._powers = {
            0: tuple(tuple(integer(self._ty, row == column) for column in size) for row in size),
            1: affine.matrix,
        }

    def _power(self, exponent: int) -> Matrix:
        if exponent not in self._powers:
            top = 1 << (exponent - 1).bit_length() - 1
            self._powers[exponent] = _product(self._site.graph.build, self._power(top), self._power(exponent - top))
        return self._powers[exponent]

    def _weights(self, lanes: Lanes) -> list[Matrix]:
        """For each lane."""
        return [self._power(self._trips - 1 - trip // self._site.trips.rolled) for trip in lanes.trips]

    def _start_lane(self, lanes: Lanes) -> int:
        """One whose weight is one."""
        return lanes.trips.index(lanes.shape.lanes - 1)

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        zero, build = constants.zero(self._state_type), lanes.build
        return [build.insert(zero, variables[each], self._start_lane(lanes)) for each in self._affine.state]

    def starts(self, lanes: Lanes, variables: Variables, index: Value, copies: int) -> list[State]:
        zeros: State = [constants.zero(self._state_type)] * len(self._affine.state)
        return [*[zeros] * (copies - 1), self.start(lanes, variables, index)]

    def _advanced(self, lanes: Lanes, state: State, trips: int) -> State:
        return [_dot(lanes.build, state, [_like(lanes, each, state[0]) for each in row]) for row in self._power(trips)]

    def _advanced_by(self, lanes: Lanes, state: State, trips: Value) -> State:
        """Fewer than a vector's, by squaring."""
        build, invariant = lanes.build, lanes.scalars.invariant
        power = self._power(0)
        for bit in (1 << at for at in range(self._trips.bit_length() - 1)):
            is_set = build.compare("ne", build.binary("and", trips, bit * self._site.trips.rolled), 0)
            rows = zip(self._power(bit), self._power(0), strict=True)
            factor = tuple(tuple(map(partial(build.select, is_set), map(invariant, own), unit)) for own, unit in rows)
            power = _product(build, power, factor)
        return [_dot(build, state, [build.splat(each, self._state_type) for each in row]) for row in power]

    def _added(self, step: VectorStep, value: Value, factors: Matrix, row: int) -> Value:
        vector = step.narrowed(value)
        return step.build.binary("mul", vector, _like(step.lanes, factors[0][row], vector))

    def add(self, step: VectorStep, state: State) -> State:
        lanes, graph = step.lanes, self._site.graph
        if step.partly:
            state = self._advanced_by(lanes, state, step.partly.trips)
        else:
            state = self._advanced(lanes, state, self._trips * step.copies)
        values = [
            graph.build.select(step.guard(TRUE), value, integer(self._ty, 0)) for value, _ in self._affine.addends
        ]
        for row, total in enumerate(state):
            added = [
                self._added(step, value, each.factors, row)
                for value, each in zip(values, self._affine.addends, strict=True)
            ]
            state[row] = reduce(partial(step.build.binary, "add"), [*added, total])
        return state

    def merged(self, lanes: Lanes, copies: list[State]) -> State:
        later = (self._advanced(lanes, each, self._trips * at) for at, each in enumerate(reversed(copies)))
        return [reduce(partial(lanes.build.binary, "add"), column) for column in zip(*later, strict=True)]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        weights, size = self._weights(lanes), range(len(state))
        rows = ([lanes.vector([each[row][column] for each in weights]) for column in size] for row in size)
        return {
            variable: lanes.reduce("add", _dot(lanes.build, state, row))
            for variable, row in zip(self._affine.state, rows, strict=True)
        }


class Weighted(Horner):
    """Each vector's weighted sum goes into one register. Small weights on narrow data make that a dot product."""

    kind, method = "partial", "weighted sums"

    def __init__(self, site: LoopSite, affine: Affine, shape: VectorType, abilities: Abilities) -> None:
        super().__init__(site, affine, shape)
        self._state_type = VectorType(self._ty, min(shape.lanes, max(2, abilities.register_bits // self._ty.bits)))
        self.products = [each for each in widenings(abilities, shape) if each.of.endswith("mul")]
        """The partial sums that it may use."""

    def _start_lane(self, lanes: Lanes) -> int:
        return 0

    def _added(self, step: VectorStep, value: Value, factors: Matrix, row: int) -> Value:
        lanes, build, graph = step.lanes, step.build, self._site.graph
        pairs = zip(self._weights(lanes), lanes.trips, strict=True)
        weights = [_dot(graph.build, power[row], factors[trip % len(factors)]) for power, trip in pairs]
        numbers, values = Range.of_all(map(graph.range, weights)), graph.range(value)
        if numbers.low == numbers.high:  # The sum is multiplied, and not each lane.
            vector = self._folded(
                lanes, step.vector(self._site.narrower.exact(value, self._site.narrower.width(value))), values
            )
            return build.binary("mul", vector, numbers.low)
        products = values.times(numbers)
        if found := next(self._dot_products(step, value, weights, numbers), None):
            return self._folded(lanes, *found)
        ty = int_type(min(self._ty.bits, max(lane_bits(products.bits), self._site.narrower.width(value))))
        narrow = lanes.vector([graph.build.resize(each, ty) for each in weights])
        return self._folded(
            lanes, build.binary("mul", step.vector(self._site.narrower.exact(value, ty.bits)), narrow), products
        )

    def _dot_products(
        self, step: VectorStep, value: Value, weights: list[Value], numbers: Range
    ) -> Iterator[tuple[Value, Range]]:
        """By the target's partial sums, the narrowest first, each with what its lanes can hold."""
        build, graph, narrower = step.build, self._site.graph, self._site.narrower
        for each in sorted(self.products, key=lambda each: (each.source.scalar.bits, -each.group)):
            element, times = each.source.scalar, step.lanes.shape.lanes // each.result.lanes
            sums = graph.range(value).times(numbers).times(Range(times, times))
            for is_first in (True, False):
                own, other = SIGNS[each.of][:: 1 if is_first else -1]
                fits = graph.range(value).fits(element.bits, signed=own) and numbers.fits(element.bits, signed=other)
                if (
                    fits
                    and narrower.data_bits(value) <= element.bits
                    and sums.fits(each.result.scalar.bits, signed=True)
                ):
                    factors = step.lanes.vector([graph.build.resize(weight, element) for weight in weights])
                    vectors = [step.vector(narrower.exact(value, element.bits)), factors][:: 1 if is_first else -1]
                    total: Value = constants.zero(each.result)
                    for pair in zip(*(parts(build, vector, each.source.lanes) for vector in vectors), strict=True):
                        total = each.apply(build, total, pair)
                    yield total, sums

    def _folded(self, lanes: Lanes, vector: Value, values: Range) -> Value:
        """One of the state's type, with the same sum."""
        build, ty = lanes.build, self._state_type
        vector = widen(lanes, vector, values, self._ty.bits, "add")
        if (
            vector.type.bits == ty.bits
            and values.low >= 0
            and (values.high * lanes.shape.lanes).bit_length() < self._ty.bits
        ):
            return build.cast("bitcast", vector, ty)  # Any upper halves are lanes of zero.
        vector = build.resize(vector, self._ty)
        if (own := vector.type.lanes) < ty.lanes:
            return build.shuffle(vector, (min(lane, own) for lane in range(ty.lanes)), constants.zero(vector.type))
        return reduce(partial(build.binary, "add"), parts(build, vector, ty.lanes))

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        return {variable: lanes.reduce("add", each) for variable, each in zip(self._affine.state, state, strict=True)}


def affine_options(site: LoopSite, abilities: Abilities, affine: Affine, shape: VectorType) -> Iterator[Accumulator]:
    if not shape.scalable and shape.lanes % site.trips.rolled == 0:
        if site.trips.rolled == 1:
            yield Horner(site, affine, shape)
        if all(isinstance(each, Constant) for row in affine.matrix for each in row) or site.trips.rolled > 1:
            yield Weighted(site, affine, shape, abilities)
