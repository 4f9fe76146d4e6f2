"""From narrow lanes to fewer, wider ones: by the target's partial sums, or by plain shifts and masks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from costmodel.analysis.ranges import Range
from costmodel.analysis.widths import lane_bits
from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.types import Type, VectorType, int_type
from costmodel.ir.values import Value
from costmodel.tables.partial_sums import SIGNS, PartialSum
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.writing.lanes import Lanes

MOST_VSCALE = 1024


@dataclass(frozen=True)
class Pairs:
    """A partial sum that any target has: each pair of lanes is one wider lane, whose halves are added."""

    of: str
    source: VectorType
    group = 2
    saturates = False

    @property
    def result(self) -> VectorType:
        return VectorType(int_type(2 * self.source.scalar.bits), self.source.lanes // 2)

    def apply(self, build: Builder, total: Value, inputs: Sequence[Value]) -> Value:
        bits, pairs = self.source.scalar.bits, build.cast("bitcast", build.freeze(inputs[0]), self.result)
        if self.of == "sext":
            halves = build.binary("ashr", build.binary("shl", pairs, bits), bits), build.binary("ashr", pairs, bits)
        else:
            halves = build.binary("and", pairs, (1 << bits) - 1), build.binary("lshr", pairs, bits)
        return build.binary("add", total, build.binary("add", *halves))


Widening = PartialSum | Pairs


def widenings(abilities: Abilities, shape: VectorType) -> list[Widening]:
    """Of each kind, the widest whose vector divides `shape`."""
    widest: dict[tuple[str, Type], Widening] = {}
    for each in sorted(abilities.partial_sums, key=lambda each: each.source.lanes):
        source = each.source
        fits = source.lanes == shape.lanes if shape.scalable else source.lanes <= shape.lanes
        if fits and source.scalable == shape.scalable and source.bits <= abilities.register_bits:
            widest[each.name, source.scalar] = each
    found = list(widest.values())
    if not shape.scalable and shape.lanes >= 4:
        lacking = ((of, int_type(bits)) for of in ("zext", "sext") for bits in (8, 16, 32))
        found += (Pairs(of, shape.with_scalar(ty)) for of, ty in lacking if (f"partial2.{of}", ty) not in widest)
    return found


def with_constants(widening: Widening, values: Range) -> Iterator[tuple[int | None, ...]]:
    """The ways in which it sums plain `values`: its inputs, with None for those values and a number for the other."""
    signs, bits = SIGNS[widening.of], widening.source.scalar.bits
    for at, signed in enumerate(signs):
        if values.fits(bits, signed=signed):
            yield tuple(None if place == at else int(widening.of != "uabd") for place in range(len(signs)))


def parts(build: Builder, vector: Value, lanes: int) -> list[Value]:
    if vector.type.lanes == lanes:
        return [vector]
    return [build.shuffle(vector, range(start, start + lanes)) for start in range(0, vector.type.lanes, lanes)]


def total_bits(values: Range, ty: Type, most: int) -> int:
    """The lanes that hold the sum of a vector of `values`, or `most` if those are fewer."""
    count = ty.lanes * (MOST_VSCALE if isinstance(ty, VectorType) and ty.scalable else 1)
    return min(most, lane_bits(Range(values.low * count, values.high * count).bits))


def widen(lanes: Lanes, vector: Value, values: Range, bits: int, then: str = "reduce.add") -> Value:
    """A vector with the same sum, in lanes of at least `bits` bits, by the way that is cheapest with `then`."""
    build, ty = lanes.build, vector.type
    if ty.scalar.bits >= bits:
        return vector
    if not lanes.has_partial_sums or (found := _cheapest(lanes.abilities, ty, values, bits, then)[1]) is None:
        return build.resize(vector, int_type(bits), signed=values.low < 0)
    widening, inputs = found
    total: Value = constants.zero(widening.result)
    for part in parts(build, vector, widening.source.lanes):
        total = widening.apply(
            build, total, [part if each is None else constants.integer(part.type, each) for each in inputs]
        )
    times = ty.lanes // total.type.lanes
    return widen(lanes, total, Range(values.low * times, values.high * times), bits, then)


def _cheapest(
    abilities: Abilities, ty: Type, values: Range, bits: int, then: str
) -> tuple[float, tuple[Widening, tuple[int | None, ...]] | None]:
    if not isinstance(ty, VectorType):
        return 0.0, None
    if ty.scalar.bits >= bits:
        return abilities.cost(then, ty), None
    extension, wide = "sext" if values.low < 0 else "zext", ty.with_scalar(int_type(bits))
    best = (
        abilities.cost(f"{then}({extension})", ty, wide)
        if then != "add"
        else abilities.cost(extension, ty, wide) + abilities.cost(then, wide)
    )
    found = None
    for each in widenings(abilities, ty):
        times = ty.lanes // each.result.lanes
        summed = Range(values.low * times, values.high * times)
        is_signed = values.low < 0 or (each.saturates and any(SIGNS[each.of]))
        if each.source.scalar == ty.scalar and summed.fits(each.result.scalar.bits, signed=is_signed):
            own = (
                3 * abilities.cost("add", each.result)
                if isinstance(each, Pairs)
                else abilities.cost(each.name, each.source)
            )
            cost = own * ty.lanes / each.source.lanes + _cheapest(abilities, each.result, summed, bits, then)[0]
            if cost < best and (inputs := next(with_constants(each, values), None)):
                best, found = cost, (each, inputs)
    return best, found
