"""Read the lanes of a bundle as one operation, undoing what InstCombine did to some lanes and not to others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from costmodel.ir.constants import floating, integer
from costmodel.ir.meaning import ELEMENTWISE_INTRINSICS
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import I1
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Constant, Value
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.facts import WITH_IDENTITY, Facts, constant_operand, is_commutative
from costmodel.vectorize.slp.graph import (
    is_vector,
    make,
)

_LANEWISE = BINARY_OPERATORS | CASTS | ELEMENTWISE_INTRINSICS | {*graph.COMPARES, "select", "fneg", "freeze"}
_FLOAT_IDENTITY = {"fadd": -0.0, "fmul": 1.0}


class Alike(NamedTuple):
    op: str
    predicate: str
    flags: frozenset[str]
    columns: list[tuple[Value, ...]]
    """For each operand, its value in every lane."""
    padded: tuple[bool, ...] = ()
    """If some floats only pretend to have the operation, which lanes those are."""


def as_one_operation(lanes: Sequence[Value], facts: Facts) -> Alike | None:
    given = lanes
    if len({lane.op for lane in lanes}) > 1:
        lanes = _with_one_opcode(lanes)
    if lanes[0].op in graph.COMPARES:
        lanes = _with_one_predicate(lanes)
    first = lanes[0]
    outlines = {(lane.op, lane.predicate, *(operand.type for operand in lane.arguments)) for lane in lanes}
    if len(outlines) > 1 or first.op not in _LANEWISE or any(is_vector(operand) for operand in first.arguments):
        return None
    rows = [lane.arguments for lane in lanes]
    if is_commutative(first) or first.op in ("fma", "fmuladd"):
        everywhere = set(rows[0]).intersection(*rows)

        def side(node: Value) -> tuple[object, ...]:
            return isinstance(node, Constant), node in everywhere, *facts.shape(node)

        rows = [(*sorted(row[:2], key=side), *row[2:]) for row in rows]
    padded = tuple(lane.op in _FLOAT_IDENTITY and lane is not old for lane, old in zip(lanes, given, strict=True))
    columns = list(zip(*rows, strict=True))
    return Alike(
        first.op,
        first.predicate,
        frozenset.intersection(*{lane.flags for lane in lanes}),
        columns,
        padded if any(padded) else (),
    )


def negated(node: Value) -> Value:
    """An integer's negation, as a product, so that it can share a bundle with other multiples."""
    factor = _as("mul", node)
    return make.operation("mul", factor.arguments[0], integer(node.type, -(factor.arguments[1].number or 0)))


def _with_one_opcode(lanes: Sequence[Value]) -> Sequence[Value]:
    opcodes = {lane.op for lane in lanes}
    if opcodes == {"zext", "sext"} and all(lane.op == "sext" or "nneg" in lane.flags for lane in lanes):
        return [make.cast("sext", lane.arguments[0], lane.type) for lane in lanes]
    if opcodes == {"add", "or"} and all(lane.op == "add" or "disjoint" in lane.flags for lane in lanes):
        return [make.operation("add", *lane.arguments) for lane in lanes]
    if like := next(
        (lane for lane in lanes if lane.op in _FLOAT_IDENTITY and isinstance(lane.arguments[1], Constant)), None
    ):
        return _padded_floats(lanes, like)
    peelable = Counter(lane.op for lane in lanes if lane.op in WITH_IDENTITY and constant_operand(lane) is not None)
    if not peelable or any(isinstance(lane, Constant) for lane in lanes):
        return lanes
    op = peelable.most_common(1)[0][0]
    op = (
        {"shl": "mul", "or": "add"}[op]
        if (op == "shl" and "mul" in opcodes) or (op == "or" and "add" in opcodes)
        else op
    )
    return [_as(op, lane) for lane in lanes]


def _padded_floats(lanes: Sequence[Value], like: Value) -> Sequence[Value]:
    """A bare `x` among `x + c` or `x * c`. It gets no flag that assumes anything about its value."""
    if like.type.text not in graph.DECIMAL_FLOATS or any(isinstance(lane, Constant) for lane in lanes):
        return lanes
    identity, flags = floating(like.type, _FLOAT_IDENTITY[like.op]), like.flags - {"fast", "nnan", "ninf", "nsz"}
    return [lane if lane.op == like.op else make.operation(like.op, lane, identity, flags=flags) for lane in lanes]


def _as(op: str, lane: Value) -> Value:
    """`lane` as `op` of something and a constant."""
    by = constant_operand(lane)
    if by is not None and lane.op == op:
        return lane
    operand, constant = lane, WITH_IDENTITY[op]
    if by is not None and op == "mul" and lane.op == "shl" and 0 <= by < lane.type.bits:
        operand, constant = lane.arguments[0], 1 << by
    elif by is not None and op == "add" and lane.op == "or" and "disjoint" in lane.flags:
        operand, constant = lane.arguments[0], by
    elif op == "mul" and lane.op == "sub" and isinstance(lane.arguments[0], Constant) and lane.arguments[0].number == 0:
        operand, constant = lane.arguments[1], -1
    return make.operation(op, operand, integer(lane.type, constant))


def _spellings(test: Value) -> dict[str, Value]:
    """The same compare under each predicate that can say it."""
    if test.op not in graph.COMPARES:
        return {}
    left, right = test.arguments
    found = {mirrored(test.predicate): make.compare(mirrored(test.predicate), right, left, flags=test.flags)}
    if (bound := constant_operand(test)) is not None and right.type != I1:
        top = (1 << right.type.bits - 1) - 1
        for equals in (
            (("ne", 0), ("ugt", 0)),
            (("eq", 0), ("ult", 1)),
            (("slt", 0), ("ugt", top)),
            (("sgt", -1), ("ult", -top - 1)),
            (("eq", top), ("sgt", top - 1)),
            (("ne", top), ("slt", top)),
            (("eq", -1), ("ugt", -2)),
            (("ne", -1), ("ult", -1)),
        ):
            if (test.predicate, bound) in equals:
                found |= {p: make.compare(p, left, integer(left.type, value)) for p, value in equals}
    return found | {test.predicate: test}


def _with_one_predicate(lanes: Sequence[Value]) -> Sequence[Value]:
    usual = Counter(lane.predicate for lane in lanes).most_common(1)[0][0]
    return [lane if lane.predicate == usual else _spellings(lane).get(usual, lane) for lane in lanes]
