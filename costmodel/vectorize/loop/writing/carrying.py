"""Carry a plan's sums through its outer loop as vectors: what each row adds, and the reduction after the last."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.grammar import FAST_MATH_FLAGS
from costmodel.ir.types import FloatType, VectorType, int_type
from costmodel.ir.values import Block, Instruction, Value
from costmodel.vectorize.loop.accumulators.widening import parts
from costmodel.vectorize.loop.find.nests import OuterSum
from costmodel.vectorize.loop.site import InfeasibleError
from costmodel.vectorize.loop.writing.lanes import Lanes


class CarriedSum(NamedTuple):
    update: Instruction
    """The scalar that the code after the outer loop uses."""
    before: Value
    """An argument, which becomes a phi of the outer loop."""
    after: Value
    total: Value


class Carried(NamedTuple):
    row: Block
    """Its instructions belong at the end of the outer loop's trip."""
    end: Block
    """And these after the outer loop."""
    sums: list[CarriedSum]
    steps: list[Instruction]
    """The source's, which now lack what the vectors hold, and so may wrap where they did not."""


def _alike(build: Builder, vectors: Sequence[Value], bits: int, register_bits: int) -> list[Value]:
    """In one type, of at most a register."""
    types = {each.type for each in vectors}
    if not all(isinstance(ty, VectorType) and (not ty.scalable or len(types) == 1) for ty in types):
        raise InfeasibleError
    if isinstance(first := vectors[0].type, VectorType) and first.scalable:
        return [build.resize(each, int_type(bits)) for each in vectors]
    lanes = min(max(2, register_bits // bits), *(ty.lanes for ty in types))
    halved = (reduce(lambda one, other: build.binary("add", one, other), parts(build, each, lanes)) for each in vectors)
    return [build.resize(each, int_type(bits)) for each in halved]


def _added(build: Builder, op: str, first: Value | None, second: Value | None, flags: frozenset[str]) -> Value | None:
    if first is None or second is None:
        return first or second
    return build.binary(op, first, second, flags)


def row_vector(
    lanes: Lanes, outer: OuterSum, folded: Mapping[Value, list[Value]], scalar: Callable[[Value], Value]
) -> Value:
    """What one trip of the outer loop adds, lane by lane. `folded` has the vectors of each inner variable."""
    build = lanes.build
    owners = [(result, vector) for result, variable in outer.variables.items() for vector in folded[variable]]
    is_plain = all(each.opcode in ("add", "zext", "sext") for each in outer.steps)
    bits = max(outer.bits, min(vector.type.scalar.bits for _, vector in owners)) if is_plain else outer.bits
    vectors = _alike(build, [vector for _, vector in owners], bits, lanes.abilities.register_bits)
    known: dict[Value, Value | None] = {}
    for (result, _), vector in zip(owners, vectors, strict=True):
        known[result] = _added(build, "add", known.get(result), vector, frozenset())
    shape = vectors[0].type
    assert isinstance(shape, VectorType)
    for step in outer.steps:
        op, flags, own = step.op, step.flags & FAST_MATH_FLAGS, [known.get(each) for each in step.arguments]
        value: Value | None = own[0] or (own[1] if own[1:] else None)
        if op in ("mul", "fmul", "fmuladd", "shl") and value:
            other = build.freeze(scalar(step.operands[own[0] is not None]))
            other = other if isinstance(other.type, FloatType) else build.resize(other, shape.scalar)
            value = build.binary(op.removesuffix("add"), value, build.splat(other, shape), flags)
        elif op in ("sitofp", "uitofp") and value:  # No lane is near the sign bit.
            value = build.cast("sitofp", value, shape.with_scalar(step.type))
        elif op == "sub" and own[1]:
            value = build.binary(op, own[0] or constants.zero(shape), own[1])
        elif op in ("add", "fadd"):
            value = _added(build, op, own[0], own[1], flags)
        known[step] = _added(build, "fadd", value, own[2], flags) if op == "fmuladd" else value
    row = known[outer.update]
    assert row
    return row


def write_carried(lanes: Lanes, outers: Sequence[OuterSum], folded: Mapping[Value, list[Value]]) -> Carried:
    """The block in hand is left open, at the end of the last one."""
    build = lanes.build
    arguments: dict[str, Value] = {each.name: each for each in build.function.arguments}

    def scalar(value: Value) -> Value:
        if value.name[0] == "%" and value.name not in arguments:
            arguments[value.name] = build.argument(value.type, value.name)
        return arguments.get(value.name, value)

    def enter(name: str) -> Block:
        block = build.new_block(name)
        build.jump(block)
        build.block = block
        return block

    row, running = enter("row"), list[tuple[Value, Value]]()
    for number, outer in enumerate(outers):
        vector, flags = row_vector(lanes, outer, folded, scalar), outer.update.flags & FAST_MATH_FLAGS
        before = build.argument(vector.type, f"{row.name}.sum{number}")
        running.append((before, build.binary("fadd" if flags else "add", before, vector, flags)))
    end, sums = enter("total"), []
    for outer, (old, after) in zip(outers, running, strict=True):
        start, flags = scalar(outer.update), outer.update.flags & FAST_MATH_FLAGS
        total = (
            lanes.reduce("fadd", after, flags, start)
            if flags
            else build.binary("add", start, build.resize(lanes.reduce("add", after), start.type))
        )
        sums.append(CarriedSum(outer.update, old, after, total))
    return Carried(row, end, sums, [step for outer in outers for step in outer.steps])
