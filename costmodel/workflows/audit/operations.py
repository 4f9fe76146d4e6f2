"""Single operations: our price and LLVM's beside a fresh measurement."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from costmodel.ir.ops import INTEGER_REDUCTIONS, Family, op
from costmodel.ir.types import I1, FloatType, IntType, Type, VectorType, int_type, is_scalable
from costmodel.measure.codegen import Failure
from costmodel.measure.opt import Opt, total_cost
from costmodel.measure.single import single_operation
from costmodel.tables.kinds import CostKind
from costmodel.tables.measured import Row, parse_key, row_key
from costmodel.tables.operations import FAMILIES
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.lookup import Types, describe, generalisations
from costmodel.tti.nodes import DagNode

Who = Literal["ours", "llvm"]

_ON_INTEGERS = "add sub mul and or xor shl ashr udiv smin smax umin umax abs ctpop icmp.slt icmp.eq".split()
_ON_FLOATS = "fadd fsub fmul fdiv fabs sqrt minnum.nnan maxnum.nnan fcmp.olt".split()
_ON_VECTORS = "load store splat shuffle.reverse".split()
_FLOAT_REDUCTIONS = "fadd fmul fadd.ordered fmin.nnan fmax.nnan".split()
_AUDITED = {*_ON_INTEGERS, *_ON_FLOATS, *_ON_VECTORS, *"zext sext trunc bitcast lshr sdiv urem srem".split()}
_AUDITED |= {f"reduce.{kind}" for kind in (*INTEGER_REDUCTIONS, *_FLOAT_REDUCTIONS)}


class Query(NamedTuple):
    name: str
    types: Types

    @classmethod
    def of_key(cls, key: str) -> Query:
        return cls(*parse_key(key)[:2])

    @property
    def key(self) -> str:
        return row_key(self.name, self.types)

    def __str__(self) -> str:
        return describe(self.name, self.types)


def measured_price(row: Row, kind: CostKind) -> float:
    """As the tables would read it: without cycles, every kind is the instruction count."""
    if kind is CostKind.CODE_SIZE or row.throughput is None or row.latency is None:
        return row.code_size
    return {CostKind.THROUGHPUT: row.throughput, CostKind.LATENCY: row.latency}.get(
        kind, max(row.latency, row.code_size)
    )


def excess(price: float, low: float, high: float) -> float:
    """How far a price lies above a range, or, negated, below it."""
    return price - min(max(price, min(low, high)), max(low, high))


@dataclass(frozen=True)
class OperationAudit:
    query: Query
    kind: CostKind
    row: Row
    """Measured now."""
    ours: float | None
    llvm: int | None
    """None if there is no `opt`, or LLVM calls it invalid."""
    llvm_throughput: int | None
    """What LLVM's SLP goes by, whatever kind is audited."""
    declared: bool
    """Whether a hand-written entry is part of our price."""

    @property
    def real(self) -> float:
        return measured_price(self.row, self.kind)

    def price(self, who: Who, *, deciding: bool = False) -> float | None:
        return self.ours if who == "ours" else self.llvm_throughput if deciding else self.llvm

    def error(self, who: Who, *, deciding: bool = False) -> float:
        """Positive for a price that is too high. `deciding` asks about the price that decisions go by.

        LLVM's unit is neither quite a cycle nor an instruction, so anything between the two counts is no error.
        """
        if (price := self.price(who, deciding=deciding)) is None:
            return 0.0
        if who == "ours":
            return price - self.real
        return excess(
            price, self.row.code_size, measured_price(self.row, CostKind.THROUGHPUT if deciding else self.kind)
        )

    def factor(self, who: Who) -> float:
        """How many times too high or too low the price is; a price under one counts as one."""
        price = self.price(who) or 0.0
        low, high = sorted(max(1.0, each) for each in (price, price - self.error(who)))
        return high / low


def swept_operations(elements: Sequence[Type], widths: Sequence[int]) -> list[Query]:
    """What reductions are made of, and other common operations, for each element alone and at each width.

    Selects and extensions of masks are left out: alone, they have no price that a measurement could judge.
    """
    queries = []
    for element in elements:
        is_float = isinstance(element, FloatType)
        names = _ON_FLOATS if is_float else _ON_INTEGERS
        reductions = [f"reduce.{kind}" for kind in (_FLOAT_REDUCTIONS if is_float else INTEGER_REDUCTIONS)]
        queries += [Query(name, (element,)) for name in names]
        for lanes in widths:
            vector = VectorType(element, lanes)
            queries += [Query(name, (vector,)) for name in (*names, *_ON_VECTORS, *reductions)]
            queries += _casts(vector, elements)
    for mask in (VectorType(I1, lanes) for lanes in widths):
        queries += [Query(f"reduce.{kind}", (mask,)) for kind in ("add", "and", "or", "xor")]
        queries.append(Query("bitcast", (mask, int_type(mask.lanes))))
    return queries


def audited_as(node: DagNode) -> Query | None:
    """The operation that an audit can ask LLVM about, of which a node is a case; None if there is none."""
    fits = all(ty.scalar.bits in (1, 8, 16, 32, 64) and ty.lanes <= 64 and not is_scalable(ty) for ty in node.types)
    names = [*generalisations(node.name), FAMILIES.get(node.name.partition(".")[0], "")]
    name = next((each for each in names if each in _AUDITED), "")
    if not (name and fits and node.types):
        return None
    on_masks = any(ty.scalar == I1 for ty in node.types)
    is_packing = name == "bitcast" and node.types[0].scalar == I1 and node.types[0].lanes > 1
    is_known = op(name).family is Family.REDUCE or is_packing if on_masks else name != "bitcast"
    return Query(name, node.types) if is_known else None


def _casts(vector: VectorType, elements: Sequence[Type]) -> Iterator[Query]:
    for element in elements:
        if isinstance(element, IntType) and isinstance(vector.scalar, IntType) and element.bits < vector.scalar.bits:
            narrow = vector.with_scalar(element)
            yield from (
                Query("zext", (narrow, vector)),
                Query("sext", (narrow, vector)),
                Query("trunc", (vector, narrow)),
            )


def audit_operations(
    tti: TargetTransformInfo,
    queries: Iterable[Query],
    rows: Mapping[str, Row | Failure],
    kind: CostKind,
    opt: Opt | None,
) -> list[OperationAudit]:
    """Those whose probes compiled."""
    measured = {query: row for query in queries if isinstance(row := rows[query.key], Row)}
    texts = [single_operation(tti.target, *query) if opt else "" for query in measured]
    llvm = {
        each: [total_cost(costs) if costs else None for costs in opt.costs(texts, each)] if opt else [None] * len(texts)
        for each in {kind, CostKind.THROUGHPUT}
    }
    audits = []
    for (query, row), own, throughput in zip(measured.items(), llvm[kind], llvm[CostKind.THROUGHPUT], strict=True):
        cost = tti.cost(query.name, *query.types, kind=kind)
        audits.append(OperationAudit(query, kind, row, cost.bottleneck, own, throughput, cost.hand_written))
    return audits
