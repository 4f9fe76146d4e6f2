"""Build the vector whose lanes are given scalars, by following their operands for as long as those are alike.

A bundle of integers can be asked for in a narrower element, which then holds each lane's low bits. The element
must suit all the lanes, so it is chosen here and not scalar by scalar, as `loop.narrowing` does. It may also be
narrower than the data, since the search prices the tree both with and without narrowing.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial

from costmodel.analysis.ranges import Range
from costmodel.analysis.widths import WHOLE_VALUES, lane_bits, on_whole_values
from costmodel.ir.constants import integer
from costmodel.ir.expressions import NO_FLAGS
from costmodel.ir.meaning import DIVISIONS, EXTENSIONS, LOW_BITS_FROM_LOW_BITS, MIN_MAX, WITH_IMMEDIATE
from costmodel.ir.types import I1, IntType, Type, VectorType, int_type
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Constant, Value
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.alike import Alike, as_one_operation
from costmodel.vectorize.slp.graph import (
    access_of,
    make,
)
from costmodel.vectorize.slp.loads import LoadBundle, variable_stride
from costmodel.vectorize.slp.sites import Scope

Lanes = tuple[Value, ...]

_DEEPEST = 12
_LOW_BITS_ONLY = (*LOW_BITS_FROM_LOW_BITS, "freeze")
_FLOAT_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fma", "fmuladd", "fcmp")


def element_for(bits: int, natural: Type) -> Type:
    """The smallest whole-byte, power-of-two integer of at least `bits`, if that is narrower than `natural`."""
    return int_type(lane_bits(bits)) if lane_bits(bits) < natural.bits else natural


class Bundler:
    def __init__(self, scope: Scope, loads: str, *, narrow: bool, shallow: bool, own: Sequence[Value] = ()) -> None:
        """`loads` is one of `loads.STRATEGIES`. If `shallow`, terms stay scalar and are inserted into a vector.

        The result of another reduction is an input, unless it is among `own`.
        """
        self._own = tuple(own)
        self._scope, self._facts = scope, scope.facts
        self._loads, self._narrow, self._shallow = loads, narrow, shallow
        self._built: dict[tuple[Lanes, Type], Value] = {}
        self._whole: dict[tuple[Lanes, Type], Value] = {}
        """Where narrowing stopped short of the element that was asked for, the vector before its truncation."""
        self.covered: set[Value] = set()
        """The scalars whose work the vectors do."""
        self.places: dict[Value, tuple[Value, int]] = {}
        """For a scalar that a vector holds unchanged, the vector and the lane."""
        self.traits: set[str] = set()
        """`inserted` if scalars were inserted, and the load strategy if it was used."""
        self.has_gaps = False
        """Whether some vector's elements lie in one array, but not side by side."""
        self.widest_join = 0
        """The bits of the longest vector that rows were joined into."""
        self.notes: dict[str, None] = {}
        """Why lanes had to be inserted."""
        self.elements: set[Type] = set()

    def extended(self, lanes: Sequence[Value], element: Type) -> Value:
        """The lanes in `element`. If narrowing is on, they are computed in the least width that holds them."""
        if not (self._narrow and isinstance(element, IntType)):
            return self.vector(lanes, element)
        values = self.range(lanes)
        least = element_for(values.bits, element)
        vector = self.vector(lanes, least)
        vector = self._whole.get((tuple(lanes), least), vector)
        return make.resize(vector, element, signed=values.low < 0)

    def range(self, lanes: Sequence[Value]) -> Range:
        return Range.of_all(map(self._facts.range, lanes))

    def vector(self, lanes: Sequence[Value], element: Type | None = None, depth: int = 0) -> Value:
        bundle, element = tuple(lanes), element or lanes[0].type
        if (bundle, element) not in self._built:
            vector = self._built[bundle, element] = self._build(bundle, element, depth)
            self.elements.add(element)
            if element == lanes[0].type:
                self.places |= {lane: (vector, at) for at, lane in enumerate(lanes)}
        return self._built[bundle, element]

    def _build(self, lanes: Lanes, element: Type, depth: int) -> Value:
        first = lanes[0]
        if all(isinstance(lane, Constant) for lane in lanes):
            return make.vector([make.resize(lane, element) for lane in lanes])
        if all(lane is first for lane in lanes):
            return make.splat(make.resize(first, element), VectorType(element, len(lanes)))
        is_extension = first.op in EXTENSIONS
        is_ours = self._scope.results.isdisjoint(lanes) or lanes == self._own
        if depth < _DEEPEST and (is_extension or not self._shallow) and is_ours:
            vector = self._extracted(lanes) or self._loaded(lanes) or self._fields(lanes, element, depth)
            vector = vector or self._distances(lanes, element, depth + 1)
            if not vector and (alike := as_one_operation(lanes, self._facts)):
                vector = self._operation(alike, first.type, element, depth + 1)
                if alike.op in WHOLE_VALUES:
                    self._whole[lanes, element] = vector
            if vector:
                self.covered.update(lanes)
                return make.resize(vector, element)
            self._explain(lanes)
        self.traits.add("inserted")
        return make.vector([make.resize(lane, element) for lane in lanes])

    def _explain(self, lanes: Lanes) -> None:
        opcodes = sorted({lane.op for lane in lanes} - {""})
        if any(lane.op == "input" and getattr(lane.origin, "is_simple", True) is False for lane in lanes):
            self.notes["volatile and atomic loads stay as they are"] = None
        elif opcodes == ["input"]:
            self.notes["operands that arrive as scalars are inserted one by one"] = None
        elif opcodes != ["load"]:
            self.notes[f"lanes that differ ({', '.join(opcodes[:4])}) are inserted one by one"] = None

    def _extracted(self, lanes: Lanes) -> Value | None:
        if any(lane.op != "extractelement" for lane in lanes):
            return None
        sources = list(dict.fromkeys(lane.arguments[0] for lane in lanes))
        if len(sources) > 2 or sources[0].type != sources[-1].type:
            return None
        width = sources[0].type.lanes
        mask = [sources.index(lane.arguments[0]) * width + (lane.arguments[1].number or 0) for lane in lanes]
        return make.shuffle(sources[0], mask, sources[1] if len(sources) == 2 else None)

    def _loaded(self, lanes: Lanes) -> Value | None:
        accesses = list(filter(None, map(access_of, lanes)))
        memory, ty = self._scope.memory, lanes[0].type
        size = memory.layout.size(ty)
        if len(accesses) < len(lanes) or memory.layout.bits(ty) != 8 * size:
            return None
        is_scattered = len({access.stream for access in accesses}) > 1
        stride = variable_stride(accesses, self._scope.nodes) if is_scattered else None
        self.has_gaps |= stride is not None
        if is_scattered and not (stride and self._loads == "strided"):
            reason = "loads that are no constant distance apart are inserted one by one"
        elif writer := memory.obstacle(accesses, size):
            reason = f"the loads cannot move past `{writer.text.partition(', !')[0][:70]}`, which may write them"
        elif not is_scattered and (writer := memory.recent_store(accesses, size)):
            reason = f"a vector load would wait for the recent `{writer.text.partition(', !')[0][:70]}`"
        elif stride:
            self.traits.add(self._loads)
            return LoadBundle(lanes, accesses, size).with_stride(stride)
        else:
            bundle = LoadBundle(lanes, accesses, size)
            self.has_gaps |= not bundle.is_dense
            if vector := bundle.vector(self._loads):
                self.traits |= set() if bundle.is_dense else {self._loads}
                return vector
            reason = ""
        rows = self._rows(lanes)
        if reason and not rows:
            self.notes[reason] = None
        return rows

    def _rows(self, lanes: Lanes) -> Value | None:
        """Runs of neighbouring loads, such as the rows of a block, each loaded whole and then joined."""
        half = len(lanes) // 2
        one, other = access_of(lanes[0]), access_of(lanes[1])
        if half < 2 or len(lanes) % 2 or not (one and other) or one.stream != other.stream:
            return None
        if abs(other.offset - one.offset) != self._scope.memory.layout.size(lanes[0].type):
            return None
        low = self._loaded(lanes[:half])
        high = low and self._loaded(lanes[half:])
        if not (low and high):
            return None
        self.widest_join = max(self.widest_join, 2 * low.type.bits)
        return make.shuffle(low, range(len(lanes)), high)

    def _fields(self, lanes: Lanes, element: Type, depth: int) -> Value | None:
        """The bytes or halves of a few wide integers: a cast, whatever shifts and masks took them out."""
        if not isinstance(element, IntType):
            return None
        first = self._facts.field(lanes[0])
        if not first.is_element:
            return None
        fields = [self._facts.field(lane) for lane in lanes]
        words = list(dict.fromkeys(field.word for field in fields))
        if len(words) > len(lanes) // 2 or len({word.type for word in words}) > 1 or words[0].type.bits > 512:
            return None
        if any(not field.is_element or (field.width, field.signed) != first[2:] for field in fields):
            return None
        ty = VectorType(int_type(first.width), words[0].type.bits // first.width)
        indices = [field.shift // field.width for field in fields]
        if self._scope.memory.layout.big_endian:
            indices = [ty.lanes - 1 - index for index in indices]
        mask = [words.index(field.word) * ty.lanes + index for field, index in zip(fields, indices, strict=True)]
        whole = self.vector(words, None, depth + 1) if len(words) > 1 else words[0]
        self.elements.add(ty.scalar)
        vector = make.cast("bitcast", whole, ty.with_lanes(ty.lanes * len(words)))
        return make.resize(make.shuffle(vector, mask), element, signed=first.signed)

    def _operation(self, alike: Alike, natural: Type, element: Type, depth: int) -> Value:
        """The result's element is `element` or wider."""
        op, columns = alike.op, alike.columns
        source = columns[0][0].type
        if op in (*EXTENSIONS, "trunc"):
            # InstCombine has narrowed a scalar's arithmetic already; what is left under a trunc needs its width.
            is_narrower = element.bits < source.bits and (op != "trunc" or self._narrow)
            inner = self.vector(columns[0], element if is_narrower else source, depth)
            return make.resize(inner, element, signed=op == "sext")
        if op in CASTS:
            inner = self.vector(columns[0], source, depth)
            return make.cast(op, inner, inner.type.with_scalar(natural), alike.flags)
        if op == "icmp" and self._narrow and isinstance(source, IntType):
            return self._on_whole_values(alike, source, int_type(1), depth)
        if element == natural:
            return self._apply(alike, [self.vector(column, None, depth) for column in _vector_columns(alike)])
        alike = alike._replace(flags=NO_FLAGS)
        if op == "select":
            chosen, otherwise = (self.vector(column, element, depth) for column in columns[1:])
            return make.select(self.vector(columns[0], None, depth), chosen, otherwise)
        if op in _LOW_BITS_ONLY or (op == "shl" and _shift_fits(columns[1], element)):
            return self._apply(alike, [self.vector(column, element, depth) for column in columns])
        if op in WHOLE_VALUES:
            return self._on_whole_values(alike, natural, element, depth)
        return self._apply(alike, [self.vector(column, None, depth) for column in _vector_columns(alike)])

    def _on_whole_values(self, alike: Alike, natural: Type, least: Type, depth: int) -> Value:
        columns, is_shift = _vector_columns(alike), alike.op in ("lshr", "ashr")
        values = self.range([lane for column in columns[: 2 - is_shift] for lane in column])
        op, bits, _ = on_whole_values(alike.predicate or alike.op, values, least.bits, natural.bits)
        element = int_type(bits) if not is_shift or _shift_fits(columns[1], int_type(bits)) else natural
        if not op:
            return self.vector(columns[0], element, depth)
        if element != natural:
            alike = alike._replace(predicate=op) if alike.predicate else alike._replace(op=op)
            alike = alike._replace(flags=NO_FLAGS, columns=[*columns, *[(integer(I1, 0),)] * (op == "abs")])
        return self._apply(alike, [self.vector(column, element, depth) for column in columns])

    def _distances(self, lanes: Lanes, element: Type, depth: int) -> Value | None:
        """Absolute differences in the two spellings that back ends know: at the full width, or at the operands' own."""
        found = list(itertools.takewhile(bool, map(self._scope.distance_of, lanes))) if not self._shallow else []
        distances = [each[0] for each in found if each]
        if len(distances) < len(lanes) or len({(each.one.type, each.is_signed) for each in distances}) > 1:
            return None
        columns, signed = list(zip(*(each[:2] for each in distances), strict=True)), distances[0].is_signed
        source = columns[0][0].type
        if element.bits < source.bits:
            # `abs(a - b)` may need a bit more than its operands have, but `max - min` does not.
            low, high = values = self.range(columns[0] + columns[1])
            if not values.bits <= element.bits <= (high - low).bit_length() or (low < 0 and not signed):
                return None
            source, signed = element, low < 0
        elif element == source and lanes[0].op == "abs" and lanes[0].type == source:
            return None
        if element != source and lanes[0].op == "zext" and lanes[0].arguments[0].type == source and source.bits >= 32:
            return None  # InstCombine would narrow the wide spelling back to this one.
        self.covered.update(*(each[1] for each in found if each))
        operands = [self.vector(column, source, depth) for column in columns]
        if element == source:
            return make.distance(*operands, signed=signed)
        wide = [make.resize(operand, element, signed=signed) for operand in operands]
        return make.operation("abs", make.operation("sub", *wide, flags=frozenset({"nsw"})), integer(I1, 1))

    def _apply(self, alike: Alike, operands: list[Value]) -> Value:
        op, first = alike.op, operands[0]
        if alike.padded:
            changed = self._apply(alike._replace(padded=()), operands)
            blended = make.shuffle(
                changed, (at + len(alike.padded) * each for at, each in enumerate(alike.padded)), first
            )
            blended.name = graph.BLEND if self._scope.flushes_alike else blended.name
            return blended
        if op in _FLOAT_ARITHMETIC:
            operands = list(map(graph.for_arithmetic, operands))
        if op in graph.COMPARES:
            return graph.lanewise(partial(make.compare, alike.predicate, flags=alike.flags), *operands)
        if op in (*BINARY_OPERATORS, *MIN_MAX) and op not in DIVISIONS:
            return graph.lanewise(partial(make.operation, op, flags=alike.flags), *operands)
        if op == "select":
            return make.select(first, operands[1], operands[2], flags=alike.flags)
        if op in WITH_IMMEDIATE:
            operands.append(integer(int_type(1), all(lane.number for lane in alike.columns[1])))
        return make.operation(op, *operands, flags=alike.flags)


def _vector_columns(alike: Alike) -> list[Lanes]:
    return alike.columns[:1] if alike.op in WITH_IMMEDIATE else alike.columns


def _shift_fits(amounts: Lanes, element: Type) -> bool:
    return all(
        isinstance(each, Constant) and each.number is not None and 0 <= each.number < element.bits for each in amounts
    )
