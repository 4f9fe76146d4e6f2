"""Single operations: our price and LLVM's beside a fresh measurement."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from costmodel.ir.ops import INTEGER_REDUCTIONS
from costmodel.ir.types import I1, FloatType, IntType, Type, VectorType, int_type
from costmodel.measure.codegen import Failure
from costmodel.measure.opt import Opt, total_cost
from costmodel.measure.single import single_operation
from costmodel.tables.kinds import CostKind
from costmodel.tables.measured import Row, parse_key, row_key
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.lookup import Types, describe

Who = Literal["ours", "llvm"]

_ON_INTEGERS = "add sub mul and or xor shl ashr udiv smin smax umin umax abs ctpop icmp.slt icmp.eq".split()
_ON_FLOATS = "fadd fsub fmul fdiv fabs sqrt minnum.nnan maxnum.nnan fcmp.olt".split()
_ON_VECTORS = "load store splat shuffle.reverse".split()
_FLOAT_REDUCTIONS = "fadd fmul fadd.ordered fmin.nnan fmax.nnan".split()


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
    texts = [single_operation(tti.target, *query) for query in measured]
    llvm = {
        each: [total_cost(costs) if costs else None for costs in opt.costs(texts, each)] if opt else [None] * len(texts)
        for each in {kind, CostKind.THROUGHPUT}
    }
    audits = []
    for (query, row), own, throughput in zip(measured.items(), llvm[kind], llvm[CostKind.THROUGHPUT], strict=True):
        cost = tti.cost(query.name, *query.types, kind=kind)
        audits.append(OperationAudit(query, kind, row, cost.bottleneck, own, throughput, cost.hand_written))
    return audits
