"""Accumulators for sums of integers, where most of a plan's gain comes from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from costmodel.analysis.ranges import Range
from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.constants import integer
from costmodel.ir.types import I8, I32, VectorType, int_type
from costmodel.ir.values import Constant, Details, Value
from costmodel.tables.partial_sums import SIGNS
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.accumulators.base import Accumulator, State, Variables
from costmodel.vectorize.loop.accumulators.widening import (
    Pairs,
    Widening,
    parts,
    total_bits,
    widen,
    widenings,
    with_constants,
)
from costmodel.vectorize.loop.graph import FALSE, Graph, is_true
from costmodel.vectorize.loop.recurrences import BitCount, Term
from costmodel.vectorize.loop.site import InfeasibleError, LoopSite
from costmodel.vectorize.loop.writing.lanes import Lanes, VectorStep

_LEAST_CAPACITY = 6


class Sum(Accumulator):
    """Of terms with one factor. A lane of its state grows by `growth` a step."""

    def __init__(self, site: LoopSite, variable: Value, terms: Sequence[Term]) -> None:
        self.variable, self._terms, self._site = variable, terms, site
        self.factor = terms[0].factor
        self._bits = variable.type.bits
        self.growth = _growth([site.graph.range(term.value) for term in terms])

    def _limit(self, bits: int, *, signed: bool = False, saturates: bool = False) -> None:
        """Lanes as wide as the variable may wrap, as it does."""
        self.lane_bits = bits
        if bits < self._bits or saturates:
            low, high = self.growth
            room = (1 << bits - (signed or low < 0)) - 1
            self.capacity = room // max(high, -low, 1)

    def merge(self, build: Builder, first: State, second: State) -> State:
        return [build.binary("add", *pair) for pair in zip(first, second, strict=True)]

    def _summed(self, lanes: Lanes, state: State) -> tuple[Value, Range]:
        """The state as one value, and what its lanes can hold."""
        steps = min(filter(None, (self.capacity, lanes.most_steps)), default=1)
        total = reduce(lambda left, right: lanes.build.binary("add", left, right), state)
        return total, Range(self.growth.low * steps, self.growth.high * steps)

    def folded(self, lanes: Lanes, state: State, bits: int) -> Value:
        """The state in lanes of at least `bits` bits. If those are more than the variable's, the sum must not wrap."""
        total, values = self._summed(lanes, state)
        total = widen(lanes, total, values, bits)
        ty, most = total.type, values.high * lanes.shape.lanes
        is_small = lanes.most_steps and values.low >= 0 and most.bit_length() < bits == ty.scalar.bits // 2
        if is_small and isinstance(ty, VectorType) and not ty.scalable:  # The upper halves are lanes of zero.
            return lanes.build.cast("bitcast", total, VectorType(int_type(bits), 2 * ty.lanes))
        return total

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        build, (total, values) = lanes.build, self._summed(lanes, state)
        total = lanes.reduce("add", widen(lanes, total, values, total_bits(values, total.type, self._bits)))
        total = build.resize(total, self.variable.type, signed=values.low < 0)
        if self.factor:
            total = build.binary("mul", total, build.freeze(lanes.scalars.invariant(self.factor)))
        return {self.variable: build.binary("add", before[self.variable], total)}

    def _term(self, step: VectorStep, term: Term, bits: int) -> Value:
        graph, guard = (
            self._site.graph,
            term.guard if step.is_zero_off(term.value) else step.guard(term.guard, keeps=True),
        )
        return step.vector(
            self._site.narrower.exact(graph.build.select(guard, term.value, constants.zero(term.value.type)), bits)
        )


def _growth(ranges: Sequence[Range]) -> Range:
    return Range(sum(min(each.low, 0) for each in ranges), sum(max(each.high, 0) for each in ranges))


def is_count(term: Term) -> bool:
    return term.value.number == 1


class LaneSums(Sum):
    """Each lane adds its own terms. If it is narrower than the variable, it is flushed before it can overflow."""

    def __init__(self, site: LoopSite, variable: Value, terms: Sequence[Term], bits: int) -> None:
        super().__init__(site, variable, terms)
        self._limit(bits)
        self.kind = "narrow" if bits < self._bits else "wide"
        self.method = f"{bits}-bit {'counters' if is_count(terms[0]) else 'sums'}"
        self.names = ("counts" if is_count(terms[0]) else "sums",)

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [constants.zero(lanes.of(int_type(self.lane_bits)))]

    def add(self, step: VectorStep, state: State) -> State:
        build, (total,) = step.build, state
        for term in self._terms:
            if is_count(term):  # A compare gives -1 in each lane that it holds for.
                mask = step.narrowed(step.guard(term.guard, keeps=True))
                total = build.binary("sub", total, build.cast("sext", mask, total.type))
            else:
                total = build.binary("add", total, self._term(step, term, self.lane_bits))
        return [step.keep(total, state[0])]


class InLoop(Sum):
    """Each step is reduced at once, into a scalar."""

    kind, method = "in-loop", "reductions in the loop"

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [constants.zero(self.variable.type)]

    def add(self, step: VectorStep, state: State) -> State:
        build, (total,) = step.build, state
        for term in self._terms:
            values = _growth([self._site.graph.range(term.value)])
            bits = max(min(32, self._bits), total_bits(values, step.lanes.shape, self._bits))
            vector = self._product(step, term, bits) or self._term(step, term, bits)
            if bits == self._bits:
                total = step.reduce("add", total, vector)
            else:
                part = step.reduce("add", constants.zero(int_type(bits)), vector)
                total = build.binary("add", total, build.resize(part, total.type, signed=values.low < 0))
        return [total]

    def _product(self, step: VectorStep, term: Term, bits: int) -> Value | None:
        """A product as back ends match it, of two extensions that nothing else uses."""
        narrower, pair = self._site.narrower, next(_factors(self._site.graph, term.value), None)
        guard = term.guard if step.is_zero_off(term.value) else step.guard(term.guard, keeps=True)
        if pair is None or not is_true(guard) or bits > term.value.type.bits or narrower.width(*pair) >= bits:
            return None
        ty, factors = step.lanes.of(int_type(bits)), []
        for each in pair:
            extension = Details("sext" if narrower.is_signed(each) else "zext", ty)
            factors.append(step.build.add(extension, [step.vector(narrower.exact(each, narrower.width(each)))]))
        return step.build.binary("mul", factors[0], factors[pair[0] is not pair[1]])


class Packed(InLoop):
    """A count, as the population count of each mask."""

    kind, method = "packed", "population counts of masks"
    most_copies = 2  # LLVM's SLP would pack four scalar counts into a vector, at twice the cost.

    def add(self, step: VectorStep, state: State) -> State:
        build, lanes, (total,) = step.build, step.lanes, state
        for term in self._terms:
            mask = step.narrowed(step.guard(term.guard))
            if lanes.shape.scalable:
                count = lanes.reduce("add", build.resize(mask, total.type if self._bits >= 32 else I32))
            else:
                count = build.intrinsic("ctpop", lanes.bits(mask).type, [lanes.bits(mask)])
            total = build.binary("add", total, build.resize(count, total.type))
        return [total]


class Population(Accumulator):
    """A count of a word's bits. It takes no steps: its state is the number of trips, which is at least one."""

    kind, method = "packed", "population counts"

    def __init__(self, bits: BitCount) -> None:
        self._bits = bits

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        raise InfeasibleError

    def add(self, step: VectorStep, state: State) -> State:
        raise InfeasibleError

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        build, variable, word = lanes.build, self._bits.variable, lanes.scalars.invariant(self._bits.word)
        spare = build.binary("sub", integer(word.type, word.type.bits), build.resize(state[0], word.type))
        word = build.binary("shl", build.binary("lshr", word, lanes.scalars.invariant(self._bits.first)), spare)
        count = build.resize(build.intrinsic("ctpop", word.type, [word]), variable.type)
        return {variable: build.binary("add", before[variable], count)}


Inputs = tuple[Value, ...]


class Partial(Sum):
    """Neighbouring lanes are added into fewer, wider ones. Each register's worth of lanes has a state of its own."""

    kind, takes_length = "partial", False

    def __init__(
        self,
        site: LoopSite,
        variable: Value,
        terms: Sequence[Term],
        widening: Widening,
        inputs: Sequence[Inputs],
        shape: VectorType,
    ) -> None:
        super().__init__(site, variable, terms)
        self.widening, self._inputs = widening, inputs
        self._parts = shape.lanes // widening.source.lanes
        low, high = _growth([_term_range(site.graph, widening, each) for each in inputs])
        self.growth = Range(low * widening.group * self._parts, high * widening.group * self._parts)
        bits, signed = widening.result.scalar.bits, widening.saturates and any(SIGNS[widening.of])
        self._limit(bits, signed=signed, saturates=widening.saturates)
        what = {"uabd": "differences", "zext": "lanes", "sext": "lanes"}.get(widening.of, "products")
        self.method = (
            f"sums of {widening.group} neighbouring {'lanes' if isinstance(inputs[0][-1], Constant) else what}"
        )

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [constants.zero(self.widening.result)] * self._parts

    def add(self, step: VectorStep, state: State) -> State:
        build, graph, source = step.build, self._site.graph, self.widening.source
        for term, inputs in zip(self._terms, self._inputs, strict=True):
            guard, vectors = step.guard(term.guard), []
            first = next((each for each in inputs if not isinstance(each, Constant)), inputs[0])
            for each in inputs:
                is_zeroed = each is first or self.widening.of == "uabd"
                node = (
                    graph.build.select(guard, each, constants.zero(each.type))
                    if is_zeroed and each.number != 0
                    else each
                )
                vector = step.vector(self._site.narrower.exact(node, source.scalar.bits))
                if not (is_zeroed or is_true(guard)):  # Zero times poison is poison.
                    vector = build.freeze(vector)
                is_constant = (number := vector.number) is not None
                vectors.append(
                    [integer(source, number or 0)] * self._parts if is_constant else parts(build, vector, source.lanes)
                )
            state = [self.widening.apply(build, total, own) for total, *own in zip(state, *vectors, strict=True)]
        return state


def _term_range(graph: Graph, widening: Widening, inputs: Inputs) -> Range:
    ranges = list(map(graph.range, inputs))
    if widening.of == "uabd":
        return Range(0, max(each.high for each in ranges))
    found = Range.times(*ranges) if ranges[1:] else ranges[0]
    return Range(0, found.high) if inputs[1:] and inputs[0] is inputs[1] else found


def _factors(graph: Graph, value: Value) -> Iterator[tuple[Value, Value]]:
    """Pairs of signed numbers whose product is `value`, in as many bits as that has."""
    product = graph.unwrapped(value)
    is_unsigned = product.op == "zext"
    product = product.arguments[0] if is_unsigned else product
    if product.op != "mul":
        return
    left, right = product.arguments
    exact = graph.range(left).times(graph.range(right))
    exact = Range(0, exact.high) if left is right else exact
    cannot_wrap = exact.fits(product.type.bits, signed=not is_unsigned) or (not is_unsigned and "nsw" in product.flags)
    if cannot_wrap or (product.type.bits >= value.type.bits and not is_unsigned):
        yield from ((left, right), (right, left))
        distance = graph.build.intrinsic("abs", left.type, [left, FALSE])
        if left is right and graph.absolute_difference(distance):
            yield distance, distance


def _inputs(site: LoopSite, widening: Widening, term: Term) -> Inputs | None:
    """What `widening` must be given to add `term`."""
    graph, value, bits = site.graph, term.value, widening.source.scalar.bits
    pairs: list[Inputs] = []
    if widening.of.endswith("mul"):
        pairs += _factors(graph, value)
    elif widening.of == "uabd":
        inner = graph.unwrapped(value)
        inner = inner.arguments[0] if inner.op == "zext" else inner
        pairs += (
            filter(None, [graph.absolute_difference(inner)])
            if inner.type.bits >= bits + (graph.range(value).low < 0) or inner is value
            else []
        )
    for numbers in with_constants(widening, graph.range(value)):
        pairs.append(tuple(value if each is None else integer(I32, each) for each in numbers))
    for inputs in pairs:
        signs = zip(inputs, SIGNS[widening.of], strict=True)
        if all(
            graph.range(each).fits(bits, signed=signed) and site.narrower.data_bits(each) <= bits
            for each, signed in signs
        ):
            return inputs
    return None


def with_bias(site: LoopSite, abilities: Abilities, term: Term) -> list[Term]:
    """Where a target sums products only of unsigned with signed bytes, `a * b` is `(b + 128) * a - 128 * a`."""
    graph, build, ty = site.graph, site.graph.build, term.value.type
    kinds = {each.of for each in abilities.partial_sums if each.source.scalar == I8}
    if "usmul" not in kinds or "smul" in kinds or ty.bits < 32 or term.factor:
        return [term]
    for pair in _factors(graph, term.value):
        ranges = list(map(graph.range, pair))
        if all(each.low < 0 and each.fits(8, signed=True) for each in ranges):
            first, second = (site.narrower.exact(each, 8) for each in pair)
            plain, biased = build.resize(first, ty, signed=True), build.resize(build.binary("xor", second, -128), ty)
            return [Term(build.binary("mul", biased, plain), term.guard), Term(plain, term.guard, integer(ty, -128))]
    return [term]


def alike_terms(site: LoopSite, terms: Iterable[Term]) -> list[list[Term]]:
    """The terms in groups that can share an accumulator."""
    groups: dict[object, list[Term]] = {}
    for term in terms:
        factor = term.factor.typed if isinstance(term.factor, Constant) else term.factor
        key = factor, site.graph.unwrapped(term.value).op, site.graph.range(term.value)
        groups.setdefault(key, []).append(term)
    return list(groups.values())


def sum_options(
    site: LoopSite,
    abilities: Abilities,
    variable: Value,
    terms: list[Term],
    shape: VectorType,
    *,
    lanewise: bool = False,
) -> Iterator[Sum]:
    """With `lanewise`, only those that never add one lane to another."""
    narrower, bits = site.narrower, variable.type.bits
    counts = all(map(is_count, terms))
    least = max(narrower.data_bits(term.guard) if counts else narrower.width(term.value) for term in terms)
    sums = [LaneSums(site, variable, terms, each) for each in (8, 16, 32, 64) if least <= each < bits]
    found = list[Sum](each for each in sums if (each.capacity or 0) >= _LEAST_CAPACITY)[:1]
    if lanewise:
        yield from (*found, LaneSums(site, variable, terms, bits))
        return
    if counts and not is_true(terms[0].guard) and (shape.scalable or shape.lanes <= 64):
        found.append(Packed(site, variable, terms))
    for widening in () if counts else widenings(abilities, shape):
        inputs = [each for term in terms if (each := _inputs(site, widening, term))]
        is_useful = widening.source.scalar.bits < bits and not (
            isinstance(widening, Pairs) and widening.source.scalar.bits > least
        )
        if is_useful and len(inputs) == len(terms):
            partial = Partial(site, variable, terms, widening, inputs, shape)
            found += [partial] if partial.capacity is None or partial.capacity >= _LEAST_CAPACITY else []
    yield from found
    yield LaneSums(site, variable, terms, bits)
    if not counts:
        yield InLoop(site, variable, terms)
