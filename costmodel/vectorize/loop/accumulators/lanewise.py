"""Accumulators that join each lane to its own: minima and maxima, logic, products, floats, and conditions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce

from costmodel.analysis.widths import lane_bits
from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.meaning import FLOAT_MIN_MAX, IDEMPOTENT, MIN_MAX, identity
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import I1, FloatType, IntType, int_type
from costmodel.ir.values import Value
from costmodel.vectorize.loop.accumulators.base import Accumulator, State, Variables
from costmodel.vectorize.loop.graph import is_false, is_true
from costmodel.vectorize.loop.recurrences import Argmin, Reduction, Scan, Term
from costmodel.vectorize.loop.site import InfeasibleError, LoopSite
from costmodel.vectorize.loop.writing.lanes import Lanes, VectorStep

_MOST_IN_TURN = 16


class Integers(Accumulator):
    """Lanes of `bits` bits. Where those are fewer than the variable's, the result is extended at the end."""

    def __init__(self, site: LoopSite, reduction: Reduction, bits: int) -> None:
        self._reduction, self.lane_bits, self._ty = reduction, bits, int_type(bits)
        self._signed = site.narrower.is_signed(*(term.value for term in reduction.terms))
        self._op = reduction.op
        if bits < reduction.variable.type.bits:
            self.kind = "narrow"
            self._op = "u" + self._op[1:] if self._op in MIN_MAX and not self._signed else self._op
        self.method, self.is_signed = f"{bits}-bit lanes", self._op[0] == "s"
        self.names = ({"min": "minima", "max": "maxima", "ul": "products"}.get(self._op[1:], "bits"),)

    def is_sound(self, site: LoopSite) -> bool:
        """With no term at all, the result is the lanes' identity, extended. That must leave the start as it is."""
        if is_false(site.stop) and any(is_true(term.guard) for term in self._reduction.terms):
            return True
        number = identity(self._op, self._ty).number or 0
        number = number if self._signed else number % (1 << self.lane_bits)
        op, start = self._reduction.op, site.graph.range(site.start(self._reduction.variable))
        if number == identity(op, self._reduction.variable.type).number:
            return True
        return start.low >= number if op == "smax" else start.high <= number and (op == "smin" or start.low >= 0)

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [lanes.constant(identity(self._op, self._ty))]

    def add(self, step: VectorStep, state: State) -> State:
        graph, narrower, terms, (total,) = step.lanes.graph, step.lanes.site.narrower, [], state
        for term in self._reduction.terms:
            guard = narrower.same(
                step.guard(term.guard, may_repeat=self._op in IDEMPOTENT and step.may_repeat, keeps=True)
            )
            value = narrower.low(term.value, self.lane_bits)
            # Back ends predicate this form, and take up to four instructions to select a signed extreme.
            if (self.is_signed or step.is_predicated) and not is_true(guard):
                total = step.build.select(
                    step.vector(guard), step.build.binary(self._op, step.vector(value), total), total
                )
            else:
                terms.append(step.vector(graph.build.select(guard, value, identity(self._op, self._ty))))
        joined = reduce(lambda left, right: step.build.binary(self._op, left, right), [*terms, total])
        return [step.keep(joined, state[0])]

    def merge(self, build: Builder, first: State, second: State) -> State:
        return [build.binary(self._op, first[0], second[0])]

    def result(self, lanes: Lanes, state: State) -> Value:
        return lanes.build.resize(lanes.reduce(self._op, state[0]), self._reduction.variable.type, signed=self._signed)

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        variable = self._reduction.variable
        return {variable: lanes.build.binary(self._reduction.op, before[variable], self.result(lanes, state))}


class Saturating(Integers):
    """Unsigned sums that stop at their lanes' largest number, which is at least the reduction's cap."""

    def __init__(self, site: LoopSite, reduction: Reduction) -> None:
        widest = max(lane_bits((reduction.cap or 0).bit_length()), site.narrower.width(reduction.terms[0].value))
        super().__init__(
            site,
            reduction,
            min(widest, reduction.variable.type.bits) if reduction.cap else reduction.variable.type.bits,
        )
        self.method, self.names, self._signed = f"{self.lane_bits}-bit saturating sums", ("sums",), False

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        [(variable, total)], cap = super().finish(lanes, state, before).items(), self._reduction.cap
        return {variable: lanes.build.binary("umin", total, constants.integer(total.type, cap)) if cap else total}


class Floats(Accumulator):
    """For sums and products that may be reordered, and for minima and maxima, whose lanes begin with the start."""

    def __init__(self, reduction: Reduction, *, by_compares: bool = False) -> None:
        """No lane of a `minnum` is ever a NaN, so a compare and a select can do its work."""
        self._reduction, ty = reduction, reduction.variable.type
        self._order = {"minnum": "olt", "maxnum": "ogt"}[reduction.op] if by_compares else ""
        self.lane_bits, self.method = ty.bits, f"{ty.bits}-bit lanes"

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        variable, op = self._reduction.variable, self._reduction.op
        return [
            lanes.build.splat(variables[variable] if op in FLOAT_MIN_MAX else identity(op, variable.type), lanes.shape)
        ]

    def _join(self, build: Builder, total: Value, value: Value) -> Value:
        if self._order:
            return build.select(build.compare(self._order, value, total), value, total)
        return build.binary(self._reduction.op, total, value, self._reduction.flags)

    def add(self, step: VectorStep, state: State) -> State:
        build, (total,), op, flags = step.build, state, self._reduction.op, self._reduction.flags
        for term in self._reduction.terms:
            guard = step.narrowed(step.guard(term.guard, may_repeat=op in IDEMPOTENT and step.may_repeat, keeps=True))
            value = step.narrowed(term.value)
            if term.factor:
                added = build.intrinsic("fmuladd", total.type, [value, step.narrowed(term.factor), total], flags=flags)
                total = build.select(guard, added, total)
            else:
                start = step.lanes.graph.starts[self._reduction.variable]
                neutral = step.vector(start if op in FLOAT_MIN_MAX else identity(op, start.type))
                neutral = total if op in FLOAT_MIN_MAX and step.lanes.has_scalar_trips else neutral  # It may be a NaN.
                total = self._join(build, total, build.select(guard, value, neutral))
        return [step.keep(total, state[0])]

    def merge(self, build: Builder, first: State, second: State) -> State:
        return [self._join(build, first[0], second[0])]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        variable, op, flags = self._reduction.variable, self._reduction.op, self._reduction.flags
        return {variable: lanes.reduce(op, state[0], flags | {"nnan"} if self._order else flags, before[variable])}


class Ordered(Accumulator):
    """A sum or product of floats in the source's order. Only its terms are computed in vectors."""

    kind, is_shared, method = "in-loop", True, "ordered reductions"

    def __init__(self, reduction: Reduction) -> None:
        self._reduction = reduction
        self._is_one_reduction = len(reduction.terms) == 1 and not reduction.terms[0].factor
        self.takes_length = self._is_one_reduction

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [variables[self._reduction.variable]]

    def add(self, step: VectorStep, state: State) -> State:
        build, (total,), op, flags = step.build, state, self._reduction.op, self._reduction.flags
        shape, parts = step.lanes.shape, []
        for value, guard, factor in self._reduction.terms:
            mask, vector = step.narrowed(step.guard(guard, keeps=self.takes_length)), step.narrowed(value)
            if not factor:
                vector = build.select(mask, vector, identity(op, vector.type))
            parts.append((vector, mask, factor and step.narrowed(factor)))
        if self._is_one_reduction:
            return [step.reduce(op, total, parts[0][0], flags)]
        if shape.scalable or shape.lanes * len(parts) > _MOST_IN_TURN * 4:
            raise InfeasibleError
        for lane in range(shape.lanes):
            for vector, mask, factors in parts:
                if factors:  # Rounding the product by itself would change the result.
                    arguments = [build.extract(vector, lane), build.extract(factors, lane), total]
                    added: Value = build.intrinsic("fmuladd", total.type, arguments, flags=flags)
                    total = added if mask.number == 1 else build.select(build.extract(mask, lane), added, total)
                else:
                    total = build.binary(op, total, build.extract(vector, lane), flags)
        return [total]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        return {self._reduction.variable: state[0]}


class Columns(Accumulator):
    """Several accumulators of an unrolled loop in one vector, whose lanes belong to them in turn."""

    def __init__(self, each: Sequence[Accumulator]) -> None:
        """They are alike but for their variables, and keep their lanes apart."""
        self._each, first = each, each[0]
        self.kind, self.capacity, self.lane_bits, self.method = (
            first.kind,
            first.capacity,
            first.lane_bits,
            first.method,
        )

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return self._each[0].start(lanes, variables, index)

    def add(self, step: VectorStep, state: State) -> State:
        return self._each[0].add(step, state)

    def merge(self, build: Builder, first: State, second: State) -> State:
        return self._each[0].merge(build, first, second)

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        after: Variables = {}
        for column, each in enumerate(self._each):
            own = [lane for lane, trip in enumerate(lanes.trips) if trip % len(self._each) == column]
            after |= each.finish(lanes, [lanes.build.shuffle(state[0], own)], before)
        return after


class Prefixes(Accumulator):
    """A scan: each lane is joined with all before it, in as many steps as the lanes' number has bits."""

    is_shared, takes_length, method = True, False, "prefix sums"

    def __init__(self, scan: Scan) -> None:
        self._reduction, self._after, self.lane_bits = scan.reduction, scan.after, scan.after.type.bits

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [lanes.build.splat(variables[self._reduction.variable], lanes.shape)]

    def add(self, step: VectorStep, state: State) -> State:
        build, graph, op, (before,) = step.build, step.lanes.graph, self._reduction.op, state
        neutral, trips = identity(op, self._after.type), step.lanes.trips
        terms = (
            graph.build.select(step.guard(guard), graph.build.binary("mul", value, factor or 1), neutral)
            for value, guard, factor in self._reduction.terms
        )
        running = reduce(partial(build.binary, op), map(step.narrowed, terms))
        for half in (1 << power for power in range(len(trips).bit_length() - 1)):
            # Back ends select these two shuffles well, and the one that they amount to badly.
            lasts = build.shuffle(running, (trips.index(trip | half - 1) for trip in trips))
            mask = (trips.index(trip - half) if trip & half else len(trips) + at for at, trip in enumerate(trips))
            running = build.binary(op, running, build.shuffle(lasts, mask, identity(op, running.type)))
        step.define(self._after, after := build.binary(op, running, before))
        earlier = (trips.index(trip - 1) if trip else len(trips) for trip in trips)
        step.define(self._reduction.variable, build.shuffle(after, earlier, before))
        return [build.binary(op, before, build.shuffle(running, [trips.index(len(trips) - 1)] * len(trips)))]

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        return {self._reduction.variable: lanes.build.extract(state[0], 0)}


class Conditions(Accumulator):
    """Any, all or the parity of conditions: in masks, or, with `bits`, in lanes as wide as the compares."""

    names: tuple[str, ...] = ("flags",)
    is_signed = True

    def __init__(self, owner: Reduction | Argmin, op: str, terms: list[Term], bits: int = 1) -> None:
        self._owner, self._op, self._terms, self.lane_bits = owner, op, terms, bits
        self.kind, self.method = ("packed", "masks") if bits == 1 else ("narrow", f"{bits}-bit flags")
        self.takes_length = bits > 1 or op != "and"

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return [lanes.constant(identity(self._op, int_type(self.lane_bits)))]

    def add(self, step: VectorStep, state: State) -> State:
        graph, (total,), keeps = step.lanes.graph, state, self.lane_bits > 1
        for term in self._terms:
            guard = step.guard(term.guard, may_repeat=self._op != "xor" and step.may_repeat, keeps=keeps)
            test = graph.either(graph.negate(guard), term.value) if self._op == "and" else graph.both(guard, term.value)
            total = step.build.binary(self._op, total, step.build.cast("sext", step.narrowed(test), total.type))
        return [step.keep(total, state[0]) if keeps else total]

    def merge(self, build: Builder, first: State, second: State) -> State:
        return [build.binary(self._op, first[0], second[0])]

    def result(self, lanes: Lanes, state: State) -> Value:
        return lanes.reduce(self._op, lanes.build.compare("slt", state[0], 0) if self.lane_bits > 1 else state[0])

    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        build, owner, result = lanes.build, self._owner, self.result(lanes, state)
        if isinstance(owner, Reduction):
            return {
                owner.variable: build.binary(
                    owner.op, before[owner.variable], build.resize(result, owner.variable.type)
                )
            }
        return {
            each: build.select(result, lanes.scalars.invariant(value), before[each])
            for each, value in owner.values.items()
        }


class Extreme(Conditions):
    """`all(x <= k)` as `max(x) <= k`, which needs no compare in the loop."""

    def __init__(self, site: LoopSite, owner: Reduction | Argmin, op: str, test: tuple[str, Value, Value]) -> None:
        self._order, value, self._bound = test
        end = "max" if (self._order[1] == "g") == (op == "or") else "min"
        self._inner = Integers(site, Reduction(value, self._order[0] + end, [Term(value)]), site.narrower.width(value))
        super().__init__(owner, op, [], self._inner.lane_bits)
        self.method = f"{self.lane_bits}-bit {end}ima"
        self.names, self.is_signed = self._inner.names, self._inner.is_signed

    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State:
        return self._inner.start(lanes, variables, index)

    def add(self, step: VectorStep, state: State) -> State:
        return self._inner.add(step, state)

    def merge(self, build: Builder, first: State, second: State) -> State:
        return self._inner.merge(build, first, second)

    def result(self, lanes: Lanes, state: State) -> Value:
        return lanes.build.compare(self._order, self._inner.result(lanes, state), lanes.scalars.invariant(self._bound))


def _bounded(site: LoopSite, op: str, terms: list[Term]) -> tuple[str, Value, Value] | None:
    """The one term as an ordered compare of a value with an invariant."""
    graph, test = site.graph, terms[0].value
    is_frozen = test.op == "freeze"
    test = test.arguments[0] if is_frozen else test
    if terms[1:] or not is_true(terms[0].guard) or not is_false(site.stop) or op == "xor" or test.op != "icmp":
        return None
    order, (value, bound) = test.predicate, test.arguments
    if graph.is_invariant(value):
        order, value, bound = mirrored(order), bound, value
    if order == ("ne" if op == "or" else "eq") and bound.number == 0:
        order = "ugt" if op == "or" else "ule"
    if len(order) != 3 or not graph.is_invariant(bound) or not isinstance(value.type, IntType) or value.type == I1:
        return None
    if is_frozen and value.op in ("zext", "sext"):
        value = graph.build.cast(value.op, graph.build.freeze(value.arguments[0]), value.type)
    elif is_frozen:
        value = graph.build.freeze(value)
    return order, value, graph.build.freeze(bound) if is_frozen else bound


def condition_options(site: LoopSite, owner: Reduction | Argmin, op: str, terms: list[Term]) -> Iterator[Accumulator]:
    if test := _bounded(site, op, terms):
        yield Extreme(site, owner, op, test)
    yield Conditions(owner, op, terms, max(site.narrower.data_bits(node) for term in terms for node in term[:2]))
    yield Conditions(owner, op, terms)


def lanewise_options(site: LoopSite, reduction: Reduction) -> Iterator[Accumulator]:
    """For anything but a sum of integers."""
    ty, terms, op = reduction.variable.type, reduction.terms, reduction.op
    if isinstance(ty, FloatType):
        yield Ordered(reduction) if reduction.is_ordered else Floats(reduction)
        if op in ("minnum", "maxnum") and "nnan" not in reduction.flags:
            yield Floats(reduction, by_compares=True)
        return
    if op == "uadd.sat":
        yield Saturating(site, reduction)
        return
    bits = [term._replace(value=_bit(term.value)) for term in terms if _bit(term.value).type == I1]
    start = site.graph.range(site.start(reduction.variable))
    is_certain = is_false(site.stop) and any(is_true(term.guard) for term in terms)
    is_flag = ty == I1 or op in ("or", "xor") or (op == "and" and (is_certain or (start.low >= 0 and start.high <= 1)))
    if is_flag and len(bits) == len(terms):
        yield from condition_options(site, reduction, op, bits)
        return
    width = ty.bits if op == "mul" else site.narrower.width(*(term.value for term in terms))
    narrow = Integers(site, reduction, width)
    yield narrow if narrow.is_sound(site) else Integers(site, reduction, ty.bits)


def _bit(value: Value) -> Value:
    if value.number == 1:
        return constants.integer(I1, 1)
    return value.arguments[0] if value.op == "zext" else value
