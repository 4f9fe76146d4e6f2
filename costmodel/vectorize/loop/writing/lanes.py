"""A site's nodes as vectors: `Lanes` is one width of a plan, and a `VectorStep` is one vector's worth of trips."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from costmodel.analysis.evolution import Stride
from costmodel.ir import constants
from costmodel.ir.constants import integer
from costmodel.ir.meaning import WITH_IMMEDIATE, identity
from costmodel.ir.types import I1, I8, I32, VOID, PointerType, Type, VectorType, int_type
from costmodel.ir.values import Block, Constant, Instruction, Value
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.graph import TRUE, is_true
from costmodel.vectorize.loop.site import InfeasibleError, LoopSite, Store, When
from costmodel.vectorize.loop.tails import Tail
from costmodel.vectorize.loop.writing.flow import Label
from costmodel.vectorize.loop.writing.scalars import Scalars, masked_load, masked_store, writing_in
from costmodel.vectorize.reduction.kinds import REDUCTION_OF

_MOST_GATHERED, _MOST_GATHERED_IN_ALL = 16, 64
"""Scalar loads for one vector, and for one step. With more, a plan takes long to build and never gains."""


def reads_whole_rows(site: LoopSite, shape: VectorType, tail: Tail) -> bool:
    """Whether a plan's only step reads whole vectors from the site's `short_rows`, and then masks them."""
    is_one_step = not shape.scalable and site.trips.most is not None and site.trips.most <= shape.lanes
    return bool(site.memory.short_rows) and tail is Tail.MASKED and is_one_step


class Lanes:
    def __init__(self, scalars: Scalars, abilities: Abilities, shape: VectorType, tail: Tail) -> None:
        self.scalars, self.abilities, self.shape = scalars, abilities, shape
        self.build, self.site, self.graph = scalars.build, scalars.site, scalars.site.graph
        self.index_type = self.site.count.type
        self.home = self.build.block
        """The block before its loops."""
        self.count: Value = integer(self.index_type, shape.lanes)
        if shape.scalable:
            self.count = self.build.binary("mul", self.build.intrinsic("vscale", self.index_type, []), self.count)
        self.has_partial_sums = True
        """Whether a final reduction may go through them."""
        slow = abilities.tti.target.spec.types.slow_ones_bits
        self.slow_ones_bits = slow if slow <= abilities.register_bits else 0
        self.has_dear_bits = not shape.scalable and self.abilities.has_dear_bits
        self.short_rows = self.site.memory.short_rows if reads_whole_rows(self.site, shape, tail) else {}
        self.most_steps = None if self.site.trips.most is None else -(-self.site.trips.most // shape.lanes)
        self.fills_one = False
        """Whether the trips that are left fill one vector, but never two."""
        self.has_scalar_trips = bool(self.site.memory.paged or self.site.tests(When.SETTLED))
        """Whether other code may have run some trips when its loops begin."""
        self.expected: dict[Value, int] = {}
        """How tests of data usually go, for a price."""
        self.likely: dict[Value, int] = {}
        """The same for those that seldom go the other way."""
        self.halfway: list[Block] = []
        """The blocks of its loops that end, on average, after half of their trips."""
        self.latches: list[Instruction] = []
        """The branches that close its loops."""
        steps = [each.factor for each in self.site.memory.strides.values() if each and not each.value]
        is_free = not (shape.scalable or tail.is_predicated or any(each.is_ordered for each in self.site.reductions))
        self.is_reversed = is_free and sum(step < 0 for step in steps) > sum(step > 0 for step in steps)
        """Whether the first trip is in the last lane, as it lies in memory when a loop counts down."""

    def of(self, element: Type) -> VectorType:
        return self.shape.with_scalar(element)

    def splat(self, scalar: Value, shape: VectorType | None = None) -> Value:
        """Of a value that is known before the loops."""
        with writing_in(self.build, self.home):
            return self.build.splat(scalar, shape or self.shape)

    def constant(self, value: Constant) -> Value:
        """In each lane. The back end must not see all ones where its way to make them has a false dependence."""
        if value.number != -1 or value.type == I1 or not 0 < self.slow_ones_bits <= self.of(value.type).bits:
            return self.build.splat(value, self.shape)
        with writing_in(self.build, self.home):  # To write a part of a register would be one too.
            ones = self.build.hidden(integer(self.index_type, -1))
            return self.splat(self.build.resize(ones, value.type, signed=True))

    def vector(self, invariants: Sequence[Value]) -> Value:
        """With one of these nodes in each lane."""
        scalars = list(map(self.scalars.invariant, invariants))
        with writing_in(self.build, self.home):
            return self.build.vector(scalars)

    def open_loop(self, name: str, values: Sequence[Value]) -> list[Instruction]:
        """Go on writing in the header of a new loop, whose phis start with `values`."""
        build, before = self.build, self.build.block
        header = build.new_block(name)
        build.jump(header)
        build.block = header
        return [build.phi(value.type, (value, before)) for value in values]

    def close_loop(self, phis: Sequence[Instruction], values: Sequence[Value], again: Value) -> None:
        """Go round with `values` while `again` holds, and go on writing after the loop."""
        build, after = self.build, Label(self.build, "end")
        for phi, value in zip(phis, values, strict=True):
            build.connect(phi, value, build.block)
        self.latches.append(after.jump_unless_again(again, phis[0].block, []))
        after.land()

    def offsets(self, element: Type) -> Value:
        """For each lane, how many trips after the step's first it stands for."""
        if self.shape.scalable:
            with writing_in(self.build, self.home):
                wide = element if element.bits >= 8 else I8
                return self.build.resize(self.build.intrinsic("stepvector", self.of(wide), []), element)
        return constants.vector([integer(element, trip) for trip in self.trips])

    @property
    def trips(self) -> range:
        return range(self.shape.lanes)[:: -1 if self.is_reversed else 1]

    def reduce(self, op: str, vector: Value, flags: frozenset[str] = frozenset(), start: Value | None = None) -> Value:
        """`start` is for a sum or product of floats."""
        ty, arguments = vector.type, [vector]
        if not isinstance(ty, VectorType):
            return vector
        if ty.scalar == I1 and op != "xor" and not ty.scalable:  # As InstCombine spells it.
            return self.build.compare(*(("ne", self.bits(vector), 0) if op == "or" else ("eq", self.bits(vector), -1)))
        if op not in REDUCTION_OF:
            if ty.scalable:
                raise InfeasibleError
            half = ty.lanes // 2
            if not half:
                return self.build.extract(vector, 0)
            halves = [self.build.shuffle(vector, range(start, start + half)) for start in (0, half)]
            return self.reduce(op, self.build.intrinsic(op, halves[0].type, halves))
        if op in ("fadd", "fmul"):
            arguments.insert(0, start or identity(op, ty.scalar))
        result = self.build.intrinsic(f"vector.reduce.{REDUCTION_OF[op]}", ty.scalar, arguments, [ty], flags=flags)
        # LLVM 22's VectorCombine aborts on a sum of two such reductions. Back ends with lengths merge it into them.
        is_hidden = op == "add" and ty.scalable and not self.abilities.has_lengths
        return self.build.freeze(result) if is_hidden else result

    def is_any(self, mask: Value) -> Value:
        """Where its bits are dear, the mask's register is read as a few words."""
        build, wide = self.build, self.of(int_type(max(8, min(self.site.element_bits))))
        words = self.shape.lanes * wide.scalar.bits // 64
        if not self.has_dear_bits or words < 2 or words & words - 1:
            return self.reduce("or", mask)
        vector = build.cast("bitcast", build.cast("sext", mask, wide), VectorType(int_type(64), words))
        return build.compare("ne", self.reduce("or", vector), 0)

    def bits(self, mask: Value) -> Value:
        return self.build.cast("bitcast", mask, int_type(mask.type.lanes))

    def first_trip(self, bits: Value, *, last: bool = False) -> Value:
        """How many trips after its step's first the first or the last set lane is, from a mask or from its `bits`."""
        build = self.build
        if self.shape.scalable:
            name = "experimental.cttz.elts"
            return build.intrinsic(name, self.index_type, [bits, TRUE], [self.index_type, bits.type])
        from_top = (self.is_reversed != self.graph.layout.big_endian) != last
        zeros = build.resize(build.intrinsic("ctlz" if from_top else "cttz", bits.type, [bits, TRUE]), self.index_type)
        return build.binary("sub", integer(self.index_type, self.shape.lanes - 1), zeros) if last else zeros


class Partly(NamedTuple):
    """Of a step in the tail: how it is done, and for how many trips."""

    tail: Tail
    trips: Value
    end: Value
    is_folded: bool = False
    """Whether it is every step of a loop, so that `trips` is only a bound."""


class VectorStep:
    def __init__(
        self, lanes: Lanes, index: Value, copy: int = 0, partly: Partly | None = None, copies: int = 1
    ) -> None:
        """Its first trip is `copy` vectors after `index`. It is one of `copies` that are interleaved."""
        self.copies = copies
        self.may_repeat = not lanes.has_scalar_trips
        """Whether the trips that an overlapping step runs again are known to have been its accumulators' own."""
        self.lanes, self.partly, self._index, self._copy = lanes, partly, index, copy
        self.build, self._site, self._graph = lanes.build, lanes.site, lanes.graph
        self._vectors: dict[Value, Value] = {}
        self._records: dict[object, Value] = {}
        self._gathered = 0
        self.is_predicated = bool(partly and partly.tail.is_predicated)
        self.length = self.build.resize(partly.trips, I32) if partly and partly.tail is Tail.LENGTH else None

    @property
    def index(self) -> Value:
        return self.build.binary("add", self._index, self._later())

    @property
    def end(self) -> Value:
        """The trip after those of all the interleaved steps."""
        with writing_in(self.build, self.lanes.home):
            length = self.build.binary("mul", self.lanes.count, self.copies)
        return self.partly.end if self.partly else self.build.binary("add", self._index, length)

    def _later(self) -> Value:
        with writing_in(self.build, self.lanes.home):
            return self.build.binary("mul", self.lanes.count, self._copy)

    @cached_property
    def _live(self) -> Value:
        lanes, build, partly = self.lanes, self.build, self.partly
        if partly is None:
            return integer(lanes.shape, 1)
        if partly.tail is Tail.MASKED and (partly.is_folded or lanes.shape.scalable or lanes.abilities.keeps_masks):
            return build.intrinsic(
                "get.active.lane.mask", lanes.shape, [self._index, partly.end], [lanes.shape, lanes.index_type]
            )
        if self.length:
            return self.keep(integer(lanes.shape, 1), integer(lanes.shape, 0))
        element = int_type(min(32, max(map(self._site.narrower.data_bits, self._site.work))))
        # The new trips of an overlapping step are its last. They are counted from the end in the constant, since x86
        # would subtract from a narrow constant in a part of a register, and so wait for the rest of that register.
        places = lanes.offsets(element)
        if partly.tail is Tail.OVERLAP:
            places = constants.vector([integer(element, trip) for trip in lanes.trips[::-1]])
        order = "ult" if partly.tail is Tail.MASKED and lanes.shape.lanes >= 128 else "slt"
        return build.compare(order, places, build.splat(build.resize(partly.trips, element), lanes.shape))

    def guard(self, node: Value, *, may_repeat: bool = False, keeps: bool = False) -> Value:
        """The node `node`, and that the lane is a trip that no step has run.

        With `may_repeat`, one that has is as good. With `keeps`, the caller ignores the lanes past `length` itself.
        """
        is_plain = not self.partly or (may_repeat and not self.is_predicated) or (keeps and self.length)
        return node if is_plain else self._graph.both(self._graph.live, node)

    def is_zero_off(self, node: Value) -> bool:
        """Whether it is zero in the lanes that a masked step leaves out, since masked loads give zeros there."""
        if not (self.partly and self.partly.tail is Tail.MASKED) or self._graph.is_invariant(node):
            return False
        factors = (each for each in node.arguments if not self._graph.is_invariant(each))
        return node.op == "load" or (node.op in ("zext", "sext", "mul") and all(map(self.is_zero_off, factors)))

    def keep(self, new: Value, old: Value) -> Value:
        """`new`, but `old` in the lanes past an explicit vector length."""
        if not self.length:
            return new
        return self.build.intrinsic("vp.merge", new.type, [integer(self.lanes.shape, 1), new, old, self.length])

    def reduce(self, op: str, start: Value, vector: Value, flags: frozenset[str] = frozenset()) -> Value:
        """`start`, joined with the lanes within `length`."""
        if self.length:
            arguments = [start, vector, integer(self.lanes.shape, 1), self.length]
            return self.build.intrinsic(
                f"vp.reduce.{REDUCTION_OF[op]}", start.type, arguments, [vector.type], flags=flags
            )
        if op in ("fadd", "fmul"):
            return self.lanes.reduce(op, vector, flags, start)
        return self.build.binary(op, start, self.lanes.reduce(op, vector))

    def define(self, variable: Value, vector: Value) -> None:
        """Give a variable's running values, for the stores to use."""
        self._vectors[variable] = vector

    def narrowed(self, node: Value) -> Value:
        return self.vector(self._site.narrower.same(node))

    def vector(self, node: Value) -> Value:
        if (found := self._vectors.get(node)) is None:
            found = self._vectors[node] = self._vector(node)
        return found

    def _vector(self, node: Value) -> Value:
        graph, op, operands = self._graph, node.op, node.arguments
        if node is graph.live:
            return self._live
        if graph.is_invariant(node):
            return self.lanes.splat(self.lanes.scalars.invariant(node))
        if not isinstance(node, Instruction):
            return self._counter(node, node.type)
        if op == "trunc" and operands[0] in graph.counters:
            return self._counter(operands[0], node.type)
        if op == "trunc" and node.type == I1:  # Unlike other truncations, it is never free.
            return self.build.compare("ne", self.build.binary("and", self.vector(operands[0]), 1), 0)
        if op == "load":
            return self._load(node)
        keeps_constants = op in WITH_IMMEDIATE or op == "getelementptr"
        return self.build.repeat(
            node, [each if keeps_constants and isinstance(each, Constant) else self.vector(each) for each in operands]
        )

    def _counter(self, counter: Value, ty: Type) -> Value:
        lanes, build, is_pointer = self.lanes, self.build, isinstance(ty, PointerType)
        element, first = lanes.index_type if is_pointer else ty, lanes.scalars.counter(counter, self._index)
        with writing_in(build, lanes.home):
            later = build.resize(self._later(), element)
            trips = build.binary("add", lanes.offsets(element), lanes.splat(later))
            apart = build.binary("mul", trips, lanes.splat(lanes.scalars.stride(counter, element)))
        if is_pointer:
            return build.offset(first, apart)
        return build.binary("add", build.splat(build.resize(first, ty), lanes.shape), apart)

    def _address(self, address: Value, trip: int = 0, offset: int = 0) -> Value:
        """`offset` bytes past where `address` points, `trip` trips into the step."""
        build, scalars, stride = self.build, self.lanes.scalars, self._site.memory.strides[address] or Stride()
        base, step = scalars.base(address), scalars.stride(address, self.lanes.index_type)
        if not stride.value and stride.factor in (1, 2, 4, 8):
            first = build.offset(base, self._index, int_type(8 * stride.factor))
        else:
            first = build.offset(base, build.binary("mul", self._index, step))
        later = self._later()
        with writing_in(build, self.lanes.home):
            further = build.binary("add", build.binary("mul", build.binary("add", later, trip), step), offset)
        return build.offset(first, further)

    def _direction(self, address: Value, ty: Type) -> int:
        """1 or -1 if the step's accesses are one vector in memory, and else 0."""
        stride, size = self._site.memory.strides[address], self._graph.layout.size(ty)
        if stride is None or stride.value or abs(stride.factor) != size:
            return 0
        return 1 if stride.factor > 0 else 0 if self.lanes.shape.scalable or self.is_predicated else -1

    def _ordered(self, vector: Value, direction: int) -> Value:
        """From the order of the lanes to that of memory, or back."""
        is_alike = (direction < 0) == self.lanes.is_reversed
        return vector if is_alike else self.build.shuffle(vector, range(vector.type.lanes)[::-1])

    def _mask(self, guard: Value) -> Value | None:
        guard = self.guard(guard, may_repeat=True, keeps=True)
        return None if is_true(guard) else self.narrowed(guard)

    def _load(self, load: Instruction) -> Value:
        lanes, build, (address, guard) = self.lanes, self.build, load.operands
        ty, align, mask = lanes.of(load.type), load.details.align, self._mask(guard)
        stride, member = self._site.memory.strides[address], self._site.memory.groups.get(load)
        is_paged = self._site.memory.over_reads(address)
        if address in lanes.short_rows and mask and self._direction(address, load.type) > 0:
            return self._whole_row(ty, self._address(address), mask, align)
        if direction := self._direction(address, load.type):
            start = self._address(address, lanes.shape.lanes - 1 if direction < 0 else 0)
            if self.length:
                return self._by_length("vp.load", ty, [start], mask, align)
            whole = (
                masked_load(build, ty, start, self._ordered(mask, direction), align)
                if mask
                else build.load(ty, start, align, frozenset(["volatile"] * is_paged))
            )
            return self._ordered(whole, direction)
        if is_paged:
            raise InfeasibleError
        if member and stride and not (mask or self.length or ty.scalable):
            fields, key = abs(stride.factor) // self._graph.layout.size(load.type), (member.address, load.type)
            places = lanes.trips if stride.factor > 0 else [ty.lanes - 1 - trip for trip in lanes.trips]
            if key not in self._records:
                start = self._address(member.address, 0 if stride.factor > 0 else ty.lanes - 1, member.offset)
                self._records[key] = build.load(
                    ty.with_lanes(ty.lanes * fields), start, min(align, self._graph.layout.size(load.type))
                )
            return build.shuffle(self._records[key], (place * fields + member.field for place in places))
        if stride and lanes.abilities.has_strided_loads and not lanes.is_reversed:
            step = lanes.scalars.stride(address, lanes.index_type)
            return self._by_length("experimental.vp.strided.load", ty, [self._address(address), step], mask, align)
        if mask or self.length or ty.scalable:
            return masked_load(build, ty, self.narrowed(address), self._gather_mask(guard), align)
        self._gathered += ty.lanes
        if ty.lanes > _MOST_GATHERED or self._gathered > _MOST_GATHERED_IN_ALL:
            raise InfeasibleError
        gathered: Value = constants.poison(ty)
        for lane, trip in enumerate(lanes.trips):
            place = self._address(address, trip) if stride else self._scalar_address(address, trip)
            gathered = build.insert(gathered, build.load(load.type, place, align), lane)
        return gathered

    def _whole_row(self, ty: VectorType, start: Value, mask: Value, align: int) -> Value:
        """A masked load whose first lane is set. It reads a whole vector, unless that would leave the page."""
        build, page, loaded = self.build, self._site.memory.page, Label(self.build, "loaded")
        place = build.binary("and", build.cast("ptrtoint", start, I32), page - 1)
        fits, slowly = build.compare("ule", place, page - self._graph.layout.size(ty)), Label(build, "edge")
        self.lanes.likely[fits] = 1
        slowly.jump_if(fits, [], is_true=False)
        loaded.jump([build.load(ty, build.hidden(start), align, frozenset(["volatile"]))])
        slowly.land()
        loaded.jump([masked_load(build, ty, start, mask, align)])
        return build.select(mask, loaded.land()[0], constants.zero(ty))

    def _scalar_address(self, address: Value, trip: int) -> Value:
        lane, scanned = self.lanes.trips.index(trip), sorted(self._graph.carried(address), key=lambda each: each.name)
        running = {each: self.build.extract(self.vector(each), lane) for each in scanned}
        return self.lanes.scalars.at(self.build.binary("add", self.index, trip), running)(address)

    def _gather_mask(self, guard: Value) -> Value:
        return self.narrowed(self.guard(guard, may_repeat=True))

    def _by_length(self, name: str, result: Type, arguments: Sequence[Value], mask: Value | None, align: int) -> Value:
        length = self.length or self.build.resize(self.lanes.count, I32)
        attributes = tuple((f"align {align}",) * isinstance(each.type, PointerType) for each in arguments)
        overloads = [ty for ty in (result, *(each.type for each in arguments)) if ty != VOID]
        arguments = [*arguments, mask or integer(self.lanes.shape, 1), length]
        return self.build.intrinsic(name, result, arguments, overloads, attributes=(*attributes, (), ()))

    def prepare(self, store: Store) -> None:
        """Make the loads that `store` needs, which must all come before the step's first store."""
        self.narrowed(store.value)
        self._mask(store.guard)
        if not self._direction(store.address, store.value.type):
            self.narrowed(store.address)

    def store(self, store: Store) -> None:
        value, mask, build = self.narrowed(store.value), self._mask(store.guard), self.build
        if not (direction := self._direction(store.address, store.value.type)):
            if self.lanes.is_reversed:  # A scatter stores from its first lane to its last.
                raise InfeasibleError
            return masked_store(build, value, self.narrowed(store.address), self._gather_mask(store.guard), store.align)
        start = self._address(store.address, self.lanes.shape.lanes - 1 if direction < 0 else 0)
        if self.length:
            self._by_length("vp.store", VOID, [value, start], mask, store.align)
        elif mask:
            masked_store(build, self._ordered(value, direction), start, self._ordered(mask, direction), store.align)
        else:
            build.store(self._ordered(value, direction), start, store.align)
        return None
