"""The price of any operation on any type: stated by the table, or derived from prices that are.

The order is entries, measured rows, legalization (promote, widen, split), scalarization.
"""

from __future__ import annotations

from functools import cache

from costmodel.ir.ops import FLOAT_INTRINSICS, Family, op
from costmodel.ir.types import FLOAT, I1, I8, I32, FloatType, IntType, Type, VectorType, int_type, is_scalable
from costmodel.ir.values import CASTS
from costmodel.tables.kinds import CostKind
from costmodel.tables.operations import Operation, is_compare, own_types, parse_operation, typed_operands
from costmodel.tables.partial_sums import SIGNS
from costmodel.tti.cost import FREE, Cost, Step
from costmodel.tti.legalization import Legalizer, next_power_of_two
from costmodel.tti.lookup import Tables, Types, describe, generalisations


def _with_lanes(types: Types, lanes: int) -> Types:
    return tuple(ty.with_lanes(lanes) if isinstance(ty, VectorType) else ty for ty in types)


class Prices:
    """The prices of one cost kind, for uniform or for divergent values, in a loop or outside one."""

    def __init__(self, tables: Tables, legalizer: Legalizer, kind: CostKind, uniform: bool, loop: bool) -> None:
        self.tables = tables
        self.legalizer = legalizer
        self.kind = kind
        self.uniform, self.loop = uniform, loop
        self._known: dict[tuple[str, Types], Cost] = {}
        self._intrinsics: dict[tuple[str, Types], Cost | None] = {}
        self.stated = cache(self._stated)

    def of(self, operation: str, *types: Type) -> Cost:
        key = operation, types
        if (cost := self._known.get(key)) is None:
            cost = self._known[key] = self._idiom_or_parts(*key) if "(" in operation else self._one(*key)
        return cost

    def _stated(self, operation: str, types: Types) -> Cost | None:
        if entry := self.tables.entry(operation, types, self.kind, self.uniform):
            return entry
        rows = (self.tables.row(name, types, self.kind, self.uniform, self.loop) for name in generalisations(operation))
        return next(filter(None, rows), None)

    def intrinsic(self, name: str, types: Types) -> Cost | None:
        """One that is no operation of its own: as stated, or else by a scalar row. None if the table has neither."""
        key = name, types
        if key not in self._intrinsics:
            found = self.stated(name, types)
            if not found and types and isinstance(ty := types[0], VectorType) and ty.lanes > 2:
                narrower = (ty.with_lanes(1 << power) for power in range((ty.lanes - 1).bit_length() - 1, 0, -1))
                if part := next((each for each in narrower if self.stated(name, (each,))), None):
                    times = -(-ty.lanes // part.lanes)
                    found = (times * (self.stated(name, (part,)) or FREE)).because(f"{ty} is split: {times} x")
            if not found and types and not is_scalable(ty := types[0]):
                others = (self.stated(name, (each,)) for each in (ty.scalar, I32, int_type(64), FLOAT))
                if other := next(filter(None, others), None):
                    found = (ty.lanes * other).because(f"{describe(name, types)} has no row: {ty.lanes} x")
            self._intrinsics[key] = found
        return self._intrinsics[key]

    def measured_idiom(self, operation: str, types: Types) -> Cost | None:
        """An idiom's row, or that of a nearby type. None if its parts have to be priced apart."""
        if found := self.tables.row(operation, types, self.kind, self.uniform, self.loop):
            return found
        idiom, last = parse_operation(operation), types[-1] if types else FLOAT
        is_from_compare = isinstance(last, IntType) and len(types) > 1 and idiom.has_compare
        if is_from_compare and last != I32 and self.legalizer.legalize(last).parts == 1:
            word = self.measured_idiom(operation, (*types[:-1], I32))
            return word and word.because(f"{last} takes one register, as i32 does")
        is_count = isinstance(last, VectorType) and len(types) == 2 and _is_count(idiom)
        if is_count and last.scalar.bits in (16, 64):
            nearest = last.with_scalar(int_type(last.scalar.bits // 2))
            if narrower := self.tables.row(operation, (types[0], nearest), self.kind, self.uniform):
                return narrower.because(f"a count in {last} is priced as one in {nearest}")
        if isinstance(last, VectorType) and last.lanes >= 4 and last.lanes == next_power_of_two(last.lanes):
            halves, root = _with_lanes(types, last.lanes // 2), op(idiom.name)
            is_plain = len(types) == 1 and root.family is Family.ARITHMETIC
            is_split = is_plain and (self.legalizer.legalize(last).parts or 0) > 1
            may_halve = (self.loop or last.lanes >= 16 or is_split) and not root.one_part
            if may_halve and (half := self.measured_idiom(operation, halves)):
                join = self.of(root.link, last.scalar) if root.family is Family.REDUCE else FREE
                return (2 * half + join).because(f"{last} is split in two")
        return None

    def _idiom_or_parts(self, text: str, types: Types) -> Cost:
        if entry := self.tables.entry(text, types, self.kind, self.uniform):
            return entry
        parts = self._parts(parse_operation(text), types).because(f"{describe(text, types)}: the sum of its parts")
        return parts if parts.hand_written else self.measured_idiom(text, types) or parts

    def _parts(self, operation: Operation, types: Types) -> Cost:
        cost = self.of(operation.name, *own_types(operation, types))
        for operand, below in typed_operands(operation, types):
            if operand.name != "_" and op(operand.name).family not in (Family.LEAF, Family.CONSTANT):
                cost += self.of(str(operand), *below)
        return cost

    def _one(self, name: str, types: Types) -> Cost:
        widest = self.legalizer.section.widest_scalar
        if widest and (wide := next((ty.scalar for ty in types if ty.scalar.bits > widest), None)):
            return Cost(None, (Step(f"{self.tables.target.name} has no values as wide as {wide}"),))
        if entry := self.tables.entry(name, types, self.kind, self.uniform):
            return entry
        if scalable := next((ty for ty in types if is_scalable(ty)), None):  # noqa: SIM102
            if self.legalizer.legalize(scalable).parts is None:
                return Cost(None, (Step(f"{self.tables.target.name} has no register for {scalable}"),))
        if name == "noop" or op(name).family is Family.LEAF:
            return Cost(0.0, (Step("needs no code of its own"),))
        if name == "load.strided" and not self.legalizer.section.strided_loads:
            return Cost(None, (Step(f"{self.tables.target.name} has no strided load"),))
        if stated := self.stated(name, types):
            return stated
        if not types:
            return _assumed(name, types)
        if composed := self._composed(name, types[0]):
            return composed
        if (plain := tuple(map(self.legalizer.without_pointers, types))) != types:
            return self.of(name, *plain).because("a pointer is priced as an integer")
        if name in CASTS and len(types) == 2 and (cast := self._cast(name, *types)):
            return cast
        if any(ty in self.legalizer.opaque for ty in types):
            if op(name).family is Family.ADDRESS:
                return self.of(name, I32)
            if name in ("const.zero", "argument", "select"):
                return self.of("copy", *types).because(f"{describe(name, types)} fills the whole register")
            return Cost(None, (Step(f"{describe(name, types)}: this register has no lanes to work on"),))
        return self._vector(name, types) if isinstance(types[0], VectorType) else self._scalar(name, types)

    def _composed(self, name: str, ty: Type) -> Cost | None:
        """Operations that, without a row, are best priced as what they are made of."""
        if name in ("sabd", "uabd") and not isinstance(ty, VectorType):
            parts = self.of(f"icmp.{name[0]}gt", ty) + 2 * self.of("sub", ty) + self.of("select", ty)
            return parts.because("a compare, two subtractions and a select")
        if name == "fpick" and not self._has_vector_rows(name, (ty,)):
            return (self.of("fcmp.ogt", ty) + self.of("select", ty)).because("a compare and a select")
        if not isinstance(ty, VectorType):
            return None
        if not self._has_vector_rows(name, (ty,)):
            if name == "lane.mask":
                counts = ty.with_scalar(I32)
                return (self.of("splat", counts) + self.of("add", counts) + self.of("icmp.ult", counts)).because(
                    "each lane's index is compared"
                )
            if name == "stepvector":
                return self.of("const.vector" if not ty.scalable else "const", ty)
            if name == "cttz.elts":
                return (self.of("reduce.or", ty) + self.of("cttz", I32)).because("the mask is packed and scanned")
        if op(name).family is Family.PARTIAL_SUM:
            return self._partial_sum(name, ty)
        if op(name).family is Family.REDUCE and (
            loaded := self.tables.row(f"{name}(load)", (ty,), self.kind, self.uniform)
        ):
            half = self.of(name, ty.with_lanes(next_power_of_two(ty.lanes) // 2))
            if ty.lanes != next_power_of_two(ty.lanes) and not half.hand_written:
                return max(half, (loaded + -1 * self.of("load", ty)).because("that of a loaded vector, less its load"))
        if stride := op(name).stride:
            cost = (stride - 1) * self.of("shuffle.permute2", ty)
            if op(name).family is Family.LOAD:
                cost += stride * self.of("masked.load" if op(name).masked else "load", ty)
            rounded = ty.with_lanes(next_power_of_two(ty.lanes))
            return self.stated(name, (rounded,)) or cost.because(f"{stride} vectors are merged into one")
        return None

    def _partial_sum(self, name: str, ty: VectorType) -> Cost:
        group, term = op(name).partial
        for lanes in (ty.lanes // 2, ty.lanes // 4, ty.lanes * 2):
            if lanes and (stated := self.stated(name, (ty.with_lanes(lanes),))):
                return (max(1, ty.lanes // lanes) * stated).because(f"{ty} is priced by {lanes} lanes")
        wide = ty.with_scalar(int_type(ty.scalar.bits * group))
        cost = len(SIGNS[term]) * self.of("sext" if SIGNS[term][-1] else "zext", ty, wide) + self.of("add", wide)
        return (cost + self.of("mul", wide) if "mul" in term else cost).because("extended, and added part by part")

    def _cast(self, name: str, source: Type, result: Type) -> Cost | None:
        """Casts that move no bits, or that are really another cast."""
        if name in ("ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast", "zext", "sext", "trunc"):
            if source.bits == result.bits:
                return Cost(0.0, (Step(f"{describe(name, (source, result))} moves no bits"),))
            if name not in ("zext", "sext", "trunc"):
                return self.of("zext" if source.bits < result.bits else "trunc", source, result)
        if name != "bitcast":
            return None
        if isinstance(source, VectorType) and source.scalar == I1:
            return None if source.lanes > 64 else self._lane_by_lane("extractelement", source, "or", I32)
        if isinstance(result, VectorType) and result.scalar == I1:
            return self._lane_by_lane("insertelement", result, "lshr", I32)
        if isinstance(source, VectorType) == isinstance(result, VectorType):
            return Cost(0.0, (Step(f"{describe(name, (source, result))} stays in its registers"),))
        vector, move = (source, "extractelement") if isinstance(source, VectorType) else (result, "insertelement")
        words = max(1, vector.bits // 64)
        return (words * self.of(move, VectorType(int_type(64), 2))).because(f"{words} word(s) change registers")

    def _lane_by_lane(self, move: str, vector: Type, link: str, word: Type) -> Cost:
        return (vector.lanes * (self.of(move, vector) + self.of(link, word))).because(f"{vector.lanes} lanes, each")

    def _scalar(self, name: str, types: Types) -> Cost:
        for position, ty in enumerate(types):
            if (wider := _promoted(ty)) is not None:
                promoted = (*types[:position], wider, *types[position + 1 :])
                return self.of(name, *promoted).because(f"{ty} is promoted to {wider}")
        widest = max(types, key=lambda ty: ty.bits)
        if isinstance(widest, IntType) and widest.bits > 32 and name not in ("udiv", "sdiv", "urem", "srem"):
            half = int_type(widest.bits // 2)
            times = 4 if name == "mul" else 2
            cost = self.of(name, *(half if ty == widest else ty for ty in types))
            return (times * cost).because(f"{widest} is expanded: {times} x")
        if name in FLOAT_INTRINSICS or widest.bits > 64 or name == "frem":
            return self.of("call").because(f"{describe(name, types)} has no row, and is priced as a library call")
        narrow = next((ty for ty in types if isinstance(ty, IntType) and ty.bits < 32), None)
        if narrow is not None:
            return self.of(name, *(I32 if ty == narrow else ty for ty in types)).because(f"{narrow} is promoted to i32")
        return _assumed(name, types)

    def _vector(self, name: str, types: Types) -> Cost:
        vector = types[0]
        assert isinstance(vector, VectorType)
        lanes = vector.lanes
        if lanes == 1 and not vector.scalable:
            return self._scalarized(name, types)
        if not self._has_vector_rows(name, types):
            for position, ty in enumerate(types):
                wider = _promoted(ty.scalar)
                promoted = (*types[:position], ty.with_scalar(wider or ty), *types[position + 1 :])
                if wider and self._has_vector_rows(name, promoted):
                    return self.of(name, *promoted).because(f"{ty} is promoted to {promoted[position]}")
            return self._scalarized(name, types)
        if lanes != (rounded := next_power_of_two(lanes)):
            widened = self.of(name, *_with_lanes(types, rounded))
            legal = self.legalizer.legalize(vector)
            if not op(name).one_part and legal.parts and legal.parts > 1 and "latency" not in self.kind:
                needed = -(-lanes // legal.type.lanes) if "split" in legal.actions else lanes
                whole = self.legalizer.legalize(vector.with_lanes(rounded)).parts or 1
                widened *= min(1.0, needed / whole if "split" in legal.actions else lanes / rounded)
            return widened.because(
                f"{vector} is widened to {rounded} lanes, of which only whole registers in use count"
            )
        if not any(self.stated(name, _with_lanes(types, 1 << power)) for power in range(lanes.bit_length() - 1)):
            return self.of(name, *_with_lanes(types, lanes * 2)).because(f"{vector} is widened")
        return self._split(name, types, vector)

    def _has_vector_rows(self, name: str, types: Types) -> bool:
        return any(self.stated(name, _with_lanes(types, lanes)) for lanes in (2, 4, 8, 16))

    def _split(self, name: str, types: Types, vector: VectorType) -> Cost:
        halves = _with_lanes(types, vector.lanes // 2)
        half = self.of(name, *halves)
        if op(name).one_part:
            return half.because(f"{vector} is split, and one half does the work")
        if op(name).family is Family.REDUCE and not op(name).ordered and vector.scalar != I1:
            return (half + self.of(op(name).link, *halves)).because(f"{vector} is split, and its halves are joined")
        if name in ("shuffle.permute", "shuffle.permute2"):
            # A half of the result may draw on any part of the sources.
            gathers = 2 if name == "shuffle.permute" else 4
            split = (gathers * self.of("shuffle.permute2", *halves)).because(f"{vector} is split: {gathers} x")
            return split if vector.scalable else min(split, self._scalarized(name, types))
        return (half.in_turn(2) if op(name).ordered else 2 * half).because(f"{vector} is split: 2 x")

    def overhead(self, vector: Type, inserts: float, extracts: float) -> Cost:
        """Moving lanes into and out of `vector`, the given number of times each."""
        cost = FREE
        for move, times in (("insertelement", inserts), ("extractelement", extracts)):
            if times:
                cost += (times * self.of(move, vector)).because(f"{times:g} x {move}")
        return cost

    def _scalarized(self, name: str, types: Types) -> Cost:
        vector, lanes, own = types[0], types[0].lanes, op(name)
        if is_scalable(vector):
            if own.masked or own.family in (Family.SHUFFLE, Family.ADDRESS, Family.CAST):  # Every such unit has these.
                fixed = tuple(VectorType(ty.scalar, ty.lanes) for ty in types)
                return self.of(name, *fixed).because(f"{describe(name, types)} is priced at its least width")
            if self.tables.has_row("add", (VectorType(I32, 4, scalable=True),)):
                return Cost(None, (Step(f"{describe(name, types)} has no vector form, and cannot be scalarized"),))
            return _assumed(name, types)
        if own.family is Family.LANE:
            return Cost(0.0, (Step(f"the lanes of {vector} are separate registers"),))
        if op(name).one_part and op(name).family in (Family.ADDRESS, Family.CONSTANT):
            return self.of(name, vector.scalar)
        moves = lanes if lanes > 1 else 0
        if own.family in (Family.SHUFFLE, Family.SPLAT):
            return self.overhead(vector, moves, 0 if name == "splat" else moves).because(f"{vector} is scalarized")
        if op(name).family is Family.REDUCE:
            links = lanes - (not op(name).ordered)
            cost = self.of(op(name).link, vector.scalar).in_turn(links).because(f"{links} x") + self.overhead(
                vector, 0, moves
            )
            return cost.because(f"{vector} is scalarized")
        access = {Family.LOAD: "load", Family.STORE: "store"}.get(own.family)
        one = self.of(access or name, *(ty.scalar for ty in types))
        if own.masked:
            one += self.of("br") + self.of("extractelement", vector.with_scalar(I1))
        result = types[-1].with_scalar(I1) if is_compare(name) else types[-1]
        cost = (lanes * one).because(f"{lanes} x") + self.overhead(result, 0 if access == "store" else moves, 0)
        cost += self.overhead(vector, 0, moves * (1 if access == "store" else op(name).arity))
        return cost.because(f"{vector} is scalarized")


def _is_count(idiom: Operation) -> bool:
    """Whether it sums an extended compare."""
    terms = [each for each in idiom.operands if idiom.name == "reduce.add" and op(each.name).widens]
    return any(op(test.name).family is Family.COMPARE for term in terms for test in term.operands)


def _promoted(ty: Type) -> Type | None:
    """The usual scalar that an unusual one is computed in."""
    if isinstance(ty, FloatType) and ty.bits < 32:
        return FLOAT
    if isinstance(ty, IntType) and ty.bits != max(8, next_power_of_two(ty.bits)):
        return I8 if ty.bits < 8 else int_type(next_power_of_two(ty.bits))
    return None


def _assumed(name: str, types: Types) -> Cost:
    return Cost(1.0, (Step(f"no entry or row for {describe(name, types)}: assumed to be one instruction"),), latency=1)
