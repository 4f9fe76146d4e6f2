"""A site's nodes as scalars of a plan: those that are invariant, and the others in one given trip."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.grammar import FAST_MATH_FLAGS
from costmodel.ir.types import I1, I8, I32, VOID, PointerType, Type, VectorType, int_type
from costmodel.ir.values import Block, Instruction, Value
from costmodel.vectorize.loop.find.memory import stride_bytes
from costmodel.vectorize.loop.site import LoopSite

_ONE_LANE = VectorType(I1, 1)


@contextmanager
def writing_in(build: Builder, block: Block) -> Iterator[None]:
    current, build.block = build.block, block
    try:
        yield
    finally:
        build.block = current


def masked_load(build: Builder, ty: Type, address: Value, mask: Value, align: int) -> Value:
    name = "masked.gather" if isinstance(address.type, VectorType) else "masked.load"
    rest = constants.zero(ty) if ty.bits else constants.poison(ty)
    return build.intrinsic(
        name, ty, [address, mask, rest], [ty, address.type], attributes=((f"align {align}",), (), ())
    )


def masked_store(build: Builder, value: Value, address: Value, mask: Value, align: int) -> None:
    name = "masked.scatter" if isinstance(address.type, VectorType) else "masked.store"
    attributes = ((), (f"align {align}",), ())
    build.intrinsic(name, VOID, [value, address, mask], [value.type, address.type], attributes=attributes)


class Scalars:
    """Integer flags are dropped, since a value may be computed here for a trip in which the source does not."""

    def __init__(self, build: Builder, site: LoopSite, is_uniform: Callable[[Value], bool]) -> None:
        self.build, self.site, self._graph, self._is_uniform = build, site, site.graph, is_uniform
        self.home = build.block
        """Where an invariant is computed when it is first needed. It dominates all that is yet to be written."""
        self._invariants: dict[Value, Value] = {}

    def invariant(self, node: Value) -> Value:
        if node not in self._invariants:
            value = node
            if outside := self._graph.outside.get(node):
                value = self.build.argument(node.type, node.name, ("inreg",) * self._is_uniform(outside))
                value = self._apart(value) if self.site.memory.paged and node.type in (I8, int_type(16)) else value
            elif isinstance(node, Instruction):
                operands = list(map(self.invariant, node.arguments))
                with writing_in(self.build, self.home):
                    value = self._compute(node, operands)
            self._invariants[node] = value
        return self._invariants[node]

    def _apart(self, key: Value) -> Value:
        """A copy of a search's narrow key. If a vector shares it, back ends do not widen the source's compare."""
        with writing_in(self.build, self.home):
            return self.build.resize(self.build.hidden(self.build.resize(key, I32)), key.type)

    def give(self, node: Value, value: Value) -> None:
        self._invariants[node] = value

    def base(self, address: Value) -> Value:
        """Where it points in the first trip. A vector that may leave the object must not be seen to lie in it."""
        start = self.invariant(self._graph.at_start(address))
        with writing_in(self.build, self.home):
            return self.build.hidden(start) if self.site.memory.over_reads(address) else start

    def at(self, index: Value, variables: Mapping[Value, Value]) -> Callable[[Value], Value]:
        """What evaluates a node in the trip `index`, in the block in hand."""
        known = dict(variables)

        def evaluate(node: Value) -> Value:
            if self._graph.is_invariant(node):
                return self.invariant(node)
            if node not in known and isinstance(node, Instruction):
                known[node] = self._compute(node, list(map(evaluate, node.arguments)))
            elif node not in known:
                known[node] = self.counter(node, index)
            return known[node]

        return evaluate

    def counter(self, counter: Value, index: Value) -> Value:
        build, start = self.build, self.invariant(self._graph.starts[counter])
        if counter in self.site.trips.coarse:
            index = build.binary("udiv", index, self.site.trips.rolled)
        if isinstance(counter.type, PointerType):
            return build.offset(start, build.binary("mul", index, self.stride(counter, index.type)))
        return build.binary(
            "add", start, build.binary("mul", build.resize(index, start.type), self.stride(counter, start.type))
        )

    def stride(self, node: Value, ty: Type) -> Value:
        """Of a counter or an address."""
        stride = self.site.memory.strides.get(node) or self._graph.counters[node].stride
        return self.invariant(stride_bytes(self._graph.build, stride, ty))

    def _compute(self, node: Instruction, operands: list[Value]) -> Value:
        build = self.build
        if node.opcode != "load":
            return build.repeat(node, operands, node.flags & FAST_MATH_FLAGS)
        address, guard = operands
        if guard.number == 1:
            return build.load(node.type, address, node.details.align)
        mask = build.splat(guard, _ONE_LANE)
        return build.extract(masked_load(build, _ONE_LANE.with_scalar(node.type), address, mask, node.details.align), 0)

    def store(self, value: Value, address: Value, guard: Value, align: int) -> None:
        build = self.build
        if guard.number == 1:
            build.store(value, address, align)
        else:
            masked_store(build, build.splat(value, _ONE_LANE), address, build.splat(guard, _ONE_LANE), align)
