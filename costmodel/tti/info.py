"""The questions that a vectorizer asks of a target, in the vocabulary of LLVM's TargetTransformInfo."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from costmodel.errors import InputError
from costmodel.ir.ops import OPS, op
from costmodel.ir.spelling import parse_type
from costmodel.ir.types import VOID, Type, VectorType
from costmodel.tables.kinds import CostKind
from costmodel.tables.operations import FAMILIES, canonical_name, parse_operation
from costmodel.tables.target import Target
from costmodel.tti.cost import Cost
from costmodel.tti.derivation import Prices
from costmodel.tti.legalization import Legalized, Legalizer
from costmodel.tti.lookup import Tables
from costmodel.tti.signatures import checked_types

TypeLike = Type | str
"""A type, or its name: `"<8 x i1>"`, `"v8i1"`."""

_DEFAULT = CostKind.THROUGHPUT


def _type(ty: TypeLike) -> Type:
    return parse_type(ty) if isinstance(ty, str) else ty


class TargetTransformInfo:
    """Prices from one target's tables; nothing here generates code.

    Every query takes `kind`, and `uniform` for values that are the same in all lanes of a GPU's wave. It returns a
    `Cost`, and raises `InputError` for an unknown operation or types that do not fit it.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.legalizer = Legalizer(target.spec.types)
        self.tables = Tables(target, self.legalizer)
        self._prices: dict[tuple[CostKind, bool, bool], Prices] = {}

    def prices(self, kind: CostKind, uniform: bool = False, loop: bool = False) -> Prices:
        """Internal: unchecked, cached access for code that prices whole functions."""
        if (kind, uniform, loop) not in self._prices:
            self._prices[kind, uniform, loop] = Prices(self.tables, self.legalizer, CostKind(kind), uniform, loop)
        return self._prices[kind, uniform, loop]

    def cost(
        self, operation: str, *types: TypeLike, kind: CostKind = _DEFAULT, uniform: bool = False, in_loop: bool = False
    ) -> Cost:
        """Any operation or idiom by name: `cost("reduce.add", "<8 x i1>")`, `cost("zext", "v8i8", "v8i32")`.

        `in_loop` asks what each trip of a loop pays, where the table knows.
        """
        parsed = parse_operation(operation)
        parsed = parsed._replace(name=FAMILIES.get(parsed.name, parsed.name))
        checked = checked_types(parsed, tuple(map(_type, types)))
        prices = self.prices(kind, uniform, in_loop)
        if parsed.name not in OPS:
            unknown = f"{parsed} has no entry or row, and is priced as a call"
            return prices.intrinsic(str(parsed), checked) or self.call_cost(VOID, checked, kind=kind).because(unknown)
        return prices.of(str(parsed), *checked)

    def arithmetic_cost(self, opcode: str, ty: TypeLike, *, kind: CostKind = _DEFAULT, uniform: bool = False) -> Cost:
        """A unary or binary operator, such as `add` or `fneg`, on values in registers."""
        return self.cost(opcode, ty, kind=kind, uniform=uniform)

    def cmp_sel_cost(
        self, opcode: str, ty: TypeLike, predicate: str = "", *, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        """`icmp` or `fcmp` of two values of `ty`, or `select` between two."""
        return self.cost(f"{opcode}.{predicate}" if predicate else opcode, ty, kind=kind, uniform=uniform)

    def cast_cost(
        self, opcode: str, source: TypeLike, result: TypeLike, *, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        return self.cost(opcode, source, result, kind=kind, uniform=uniform)

    def memory_cost(
        self, opcode: str, ty: TypeLike, alignment: int = 0, *, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        """`load` or `store`. `alignment` is in bytes; 0 means that of an element."""
        unaligned = 0 < alignment * 8 < _type(ty).scalar.bits
        return self.cost(f"{opcode}.unaligned" if unaligned else opcode, ty, kind=kind, uniform=uniform)

    def address_cost(
        self, accessed: TypeLike, *, indexed: bool = False, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        """What a constant offset, or a variable index, adds to a load of `accessed`."""
        return self.cost("address.indexed" if indexed else "address.offset", accessed, kind=kind, uniform=uniform)

    def shuffle_cost(self, shuffle: str, ty: TypeLike, *, kind: CostKind = _DEFAULT, uniform: bool = False) -> Cost:
        """`shuffle` is broadcast, reverse, select, transpose, splice, permute, permute2, extract, concat, ..."""
        return self.cost(f"shuffle.{shuffle}", ty, kind=kind, uniform=uniform)

    def vector_instr_cost(
        self, opcode: str, ty: TypeLike, index: int | None = None, *, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        """`insertelement` or `extractelement` at a lane; None is a lane known only at run time."""
        suffix = ".variable" if index is None else "" if index else ".first"
        return self.cost(opcode + suffix, ty, kind=kind, uniform=uniform)

    def scalarization_overhead(
        self,
        ty: TypeLike,
        *,
        insert: bool = True,
        extract: bool = True,
        demanded: Sequence[int] | None = None,
        kind: CostKind = _DEFAULT,
        uniform: bool = False,
    ) -> Cost:
        """Inserting and extracting the `demanded` lanes, by default all. Invalid for a scalable vector."""
        vector = _type(ty)
        if not isinstance(vector, VectorType):
            raise InputError(f"only a vector is scalarized, and {vector} is none")
        if vector.scalable:
            return Cost(None).because(f"{vector} has no fixed number of lanes")
        lanes = vector.lanes if demanded is None else len(set(demanded))
        return self.prices(kind, uniform).overhead(vector, lanes * insert, lanes * extract)

    def control_flow_cost(self, opcode: str, *, kind: CostKind = _DEFAULT, uniform: bool = False) -> Cost:
        """`br` (conditional), `jump`, `switch`, `phi`, `ret` or `unreachable`."""
        return self.cost(opcode, kind=kind, uniform=uniform)

    def call_cost(self, result: TypeLike, arguments: Sequence[TypeLike], *, kind: CostKind = _DEFAULT) -> Cost:
        """The call and the passing of its arguments and result, without the callee's work."""
        prices = self.prices(kind)
        cost = prices.of("call")
        for ty in map(_type, [*arguments, result]):
            if ty != VOID:
                cost += prices.of("argument", ty)
        return cost

    def intrinsic_cost(self, name: str, ty: TypeLike, *, kind: CostKind = _DEFAULT, uniform: bool = False) -> Cost:
        """`name` is written like `ctpop` or `llvm.ctpop`. One that the table lacks is priced as a call."""
        return self.cost(canonical_name("llvm." + name.removeprefix("llvm.")), ty, kind=kind, uniform=uniform)

    def arithmetic_reduction_cost(
        self, opcode: str, ty: TypeLike, *, ordered: bool = False, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        """`add`, `mul`, `and`, `or`, `xor`, `fadd` or `fmul` over a vector; `ordered` forbids reassociation."""
        suffix = ".ordered" if ordered and opcode in ("fadd", "fmul") else ""
        return self.cost(f"reduce.{opcode}{suffix}", ty, kind=kind, uniform=uniform)

    def min_max_reduction_cost(
        self, intrinsic: str, ty: TypeLike, *, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        """`smin`, `smax`, `umin`, `umax`, `fmin`, `fmax`, `fminimum` or `fmaximum` over a vector."""
        return self.cost(f"reduce.{intrinsic}", ty, kind=kind, uniform=uniform)

    def extended_reduction_cost(
        self,
        opcode: str,
        result: TypeLike,
        ty: TypeLike,
        *,
        signed: bool = False,
        kind: CostKind = _DEFAULT,
        uniform: bool = False,
    ) -> Cost:
        """`reduce.OPCODE(ext(ty))`, whose result is the scalar `result`."""
        vector, extension = _type(ty), "fpext" if op(opcode).on == "fp" else "sext" if signed else "zext"
        if opcode == "add" and vector.scalar.bits == 1:
            return self.cost("reduce.add", vector, kind=kind, uniform=uniform)  # It becomes the packed count.
        wide = vector.with_scalar(_type(result))
        return self.cost(f"reduce.{opcode}({extension})", vector, wide, kind=kind, uniform=uniform)

    def mul_acc_reduction_cost(
        self, result: TypeLike, ty: TypeLike, *, signed: bool = False, kind: CostKind = _DEFAULT, uniform: bool = False
    ) -> Cost:
        """A dot product of two vectors of `ty`, extended to the scalar `result` if that is wider."""
        vector, extension = _type(ty), "sext" if signed else "zext"
        if vector.scalar == _type(result):
            return self.cost("reduce.add(mul)", vector, kind=kind, uniform=uniform)
        wide = vector.with_scalar(_type(result))
        return self.cost(f"reduce.add(mul({extension},{extension}))", vector, wide, kind=kind, uniform=uniform)

    def legalize(self, ty: TypeLike) -> Legalized:
        """How many registers of which type hold a value."""
        return self.legalizer.legalize(_type(ty))

    def register_bit_width(self, *, vector: bool = False, scalable: bool = False) -> int:
        """Of a scalar register, or of the widest legal vector; 0 if there is none."""
        types = self.target.spec.types
        if vector or scalable:
            return max(types.scalable_bits if scalable else types.vector_bits, default=0)
        classes = self.target.spec.registers.values()
        return next((each.bits for each in classes if "int" in each.holds), types.pointer_bits)

    def is_opaque(self, ty: TypeLike) -> bool:
        """Whether the type names a special register, whose lanes must be left alone."""
        return _type(ty) in self.legalizer.opaque

    def operations(self, *, in_loop: bool = False) -> list[str]:
        """Every operation's name, then the idioms and other intrinsics that this target has a price for."""
        priced = {name for rows in self.target.measured for names in rows.operations[: 1 + in_loop] for name in names}
        priced.update(str(entry.op) for entry in self.target.entries)
        return [*sorted(OPS), *sorted(priced - OPS.keys())]

    def knows(self, operation: str) -> bool:
        """False for an intrinsic that would be priced as a call for want of an entry or row."""
        name = parse_operation(operation).name
        return name in OPS or name in FAMILIES or name in self.operations()


info_of = lru_cache(maxsize=64)(TargetTransformInfo)
"""One for each target, so that what it has worked out serves every file."""
