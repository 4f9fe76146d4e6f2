"""Compute each integer in the narrowest lanes that hold it. C widens everything to `int`, which quarters a vector.

Nothing is made narrower than the data that it comes from, since truncating lanes is work too.

This rewrites one scalar graph into another, before any vector width is chosen. `slp.bundles` cannot do that: it picks
one element for a whole bundle of different scalars, while it builds their vector. The two share `analysis.widths`.
"""

from __future__ import annotations

from costmodel.analysis.ranges import Range
from costmodel.analysis.widths import WHOLE_VALUES, lane_bits, on_whole_values
from costmodel.ir import constants
from costmodel.ir.meaning import LOW_BITS_FROM_LOW_BITS, MIN_MAX
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import I1, IntType, int_type
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.graph import FALSE, Graph


class Narrower:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._build = graph, graph.build
        self._known: dict[tuple[Value, int], Value] = {}
        self._floors: dict[Value, int] = {}

    def data_bits(self, node: Value) -> int:
        """The widest lanes that it is computed from."""
        if node not in self._floors:
            op, operands = node.op, node.arguments
            if self._graph.is_invariant(node) or not op:
                bits = 8
            elif op == "load" or not isinstance(node.type, IntType):
                bits = self._graph.layout.bits(node.type)
            elif op == "icmp" and operands[0].type != I1:
                bits = self._graph.layout.bits((self.same(node).arguments or operands)[0].type)
                bits = bits if bits > 1 else self.data_bits(self.same(node))
            else:
                bits = max(map(self.data_bits, operands))
            self._floors[node] = bits
        return self._floors[node]

    def width(self, *nodes: Value) -> int:
        """The lanes in which each of `nodes` is exact, if all are extended alike."""
        needed = max(Range.of_all(map(self._graph.range, nodes)).bits, *map(self.data_bits, nodes))
        return min(lane_bits(needed), max(node.type.bits for node in nodes))

    def is_signed(self, *nodes: Value) -> bool:
        return any(self._graph.range(node).low < 0 for node in nodes)

    def exact(self, node: Value, bits: int) -> Value:
        """The signed number `node` in `bits` bits, which may be more or fewer than its own."""
        own = min(bits, node.type.bits)
        return self._build.resize(self.low(node, own), int_type(bits), signed=self.is_signed(node))

    def same(self, node: Value) -> Value:
        """A node of any type, with narrower work inside."""
        return self.low(node, node.type.bits)

    def low(self, node: Value, bits: int) -> Value:
        """The low `bits` of `node`."""
        if (node, bits) not in self._known:
            if isinstance(node, Instruction) and node.opcode != "load" and not self._graph.is_invariant(node):
                is_number = isinstance(node.type, IntType) and node.type != I1
                found = self._low(node, bits) if is_number else self._other(node)
            else:
                found = node
            self._known[node, bits] = self._build.resize(found, int_type(bits)) if bits < found.type.bits else found
        return self._known[node, bits]

    def _other(self, node: Instruction) -> Value:
        operands = node.arguments
        if node.opcode == "icmp" and isinstance(operands[0].type, IntType) and operands[0].type != I1:
            return self._compare(node.predicate, operands[0], operands[1])
        return self._build.repeat(node, list(map(self.same, operands)))

    def _low(self, node: Instruction, bits: int) -> Value:
        """Perhaps more than the low `bits`."""
        build, op, operands, ty = self._build, node.op, node.arguments, int_type(bits)
        if op in ("zext", "sext", "trunc"):
            source = operands[0]
            if op == "zext" and self.is_signed(source) and source.type.bits < bits:
                return build.resize(self.same(source), ty)
            return self.exact(source, bits) if source.type != I1 else build.cast(op, self.same(source), ty)
        if found := self._by_whole_values(node):
            return build.resize(found[0], ty, signed=found[1])
        if (own := self.width(node)) < bits:
            return build.resize(self.low(node, own), ty, signed=self.is_signed(node))
        flags = node.flags if bits == node.type.bits else frozenset()
        if op in LOW_BITS_FROM_LOW_BITS:
            return build.binary(op, self.low(operands[0], bits), self.low(operands[1], bits), flags)
        if op == "shl" and (by := operands[1].number) is not None and by >= 0:
            return build.binary(op, self.low(operands[0], bits), by, flags) if by < bits else constants.zero(ty)
        if op == "select":
            return build.select(self.same(operands[0]), self.low(operands[1], bits), self.low(operands[2], bits))
        return self._other(node)

    def _by_whole_values(self, node: Instruction) -> tuple[Value, bool] | None:
        """An operation that needs all of its operands, in lanes that hold them; and how to extend its result."""
        build, op, operands = self._build, node.op, node.arguments
        if pair := self._graph.absolute_difference(node):
            one, other = (self.exact(each, self.width(*pair)) for each in pair)
            return build.distance(one, other, signed=self.is_signed(*pair)), False
        if op not in (*WHOLE_VALUES, "ctpop"):
            return None
        whole = operands if op in MIN_MAX else operands[:1]
        values = Range.of_all(map(self._graph.range, whole))
        op, bits, signed = on_whole_values(op, values, self.width(*whole), node.type.bits)
        narrow = [self.low(each, bits) for each in whole]
        if op in ("lshr", "ashr"):
            by = operands[1].number
            return (build.binary(op, narrow[0], by), signed) if by is not None and 0 <= by < bits else None
        return build.intrinsic(op, narrow[0].type, narrow + [FALSE] * (op == "abs")) if op else narrow[0], signed

    def _compare(self, predicate: str, left: Value, right: Value) -> Value:
        build, graph = self._build, self._graph
        if graph.is_invariant(left):
            predicate, left, right = mirrored(predicate), right, left
        bit = left.arguments[0] if left.op in ("zext", "sext") else left
        if predicate in ("eq", "ne") and right.number == 0 and bit.type == I1:
            return self.same(bit if predicate == "ne" else graph.negate(bit))
        bits, signed = self.width(left, right), self.is_signed(left, right)
        fits = None
        if graph.is_invariant(right) and self.width(left) < bits:
            bits, signed = self.width(left), self.is_signed(left)
            fits = build.compare("eq", right, build.resize(self.low(right, bits), right.type, signed=signed))
        is_narrowed = bits < left.type.bits and not signed
        narrow = build.compare(
            predicate.replace("s", "u") if is_narrowed else predicate, *self._pair(left, right, bits)
        )
        if fits is None:
            return narrow
        # An invariant beyond the narrow type compares alike with every number in it, unless the signs differ in kind.
        if predicate in ("eq", "ne"):
            return (
                build.binary("and", narrow, fits)
                if predicate == "eq"
                else build.binary("or", narrow, build.invert(fits))
            )
        if signed and predicate[0] == "u":
            return build.compare(predicate, self.same(left), right)
        beyond = graph.both(build.invert(fits), build.compare(predicate, constants.zero(right.type), right))
        return build.binary("or", build.binary("and", narrow, fits), beyond)

    def _pair(self, left: Value, right: Value, bits: int) -> tuple[Value, Value]:
        return self.low(left, bits), self.low(right, bits)
