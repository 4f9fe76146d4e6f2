"""The loop of whole vectors in C, with its accumulators before it and their reduction after it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain

from costmodel.ir.types import I1, VectorType
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.accumulators.base import Accumulator
from costmodel.vectorize.loop.c.loops import LoopWriter
from costmodel.vectorize.loop.c.scalars import INT
from costmodel.vectorize.loop.c.step import Pieces
from costmodel.vectorize.loop.c.syntax import (
    PRIMARY,
    PRODUCT,
    SUM,
    UNARY,
    CType,
    Expression,
    UnwritableError,
    infix,
)
from costmodel.vectorize.loop.c.vectors import VectorWriter
from costmodel.vectorize.loop.plans import Width
from costmodel.vectorize.loop.site import When


class VectorLoop:
    """Interleaved states are an array, and the steps of a trip an inner loop that compilers unroll."""

    def __init__(self, loop: LoopWriter, width: Width, interleave: int, abilities: Abilities) -> None:
        self._loop, self._code, self._lanes, self._interleave = loop, loop.code, width.shape.lanes, interleave
        self._pieces = pieces = Pieces(loop.site, width, interleave, abilities)
        self._copies = [1 if each.is_shared else interleave for each in pieces.accumulators]
        self._names: list[list[Expression]] = []
        self._vectors = VectorWriter(loop.scalars, pieces.sums, loop.known.get)

    def write(self, count: Expression) -> None:
        loop, code, pieces, index = self._loop, self._code, self._pieces, self._loop.index
        loop.vectors, loop.stand_ins = self._vectors, pieces.inputs
        loop.known.update(
            {value: loop.known[each] for each, value in pieces.variables.items()} | {pieces.origin: index}
        )
        stride, chunk = self._lanes * self._interleave, pieces.stages.chunk(self._interleave)
        left = infix(count, "-", index, index.type)
        tests = [f"{(left if chunk or loop.site.tests(When.SETTLED) else count).text} >= {stride}"]
        tests += (loop.scalars.of(each).within(SUM) for each in loop.site.tests(When.GATE, When.CHECK))
        with code.block(f"{'while' if chunk else 'if'} ({' && '.join(tests)})"):
            parts = zip(pieces.accumulators, pieces.starts, self._copies, strict=True)
            self._names = [self._states(*each) for each in parts]
            if chunk:
                code.add(f"size_t steps = {left.within(PRODUCT)} / {stride};")
                code.add(f"if (steps > {chunk}) steps = {chunk}; // Any more could overflow a lane.")
            goes_on = "steps; steps--," if chunk else f"{left.text} >= {stride};"
            with code.block(f"for (; {goes_on} {index.text} += {stride})"):
                self._trip()
            self._finish()
            if pieces.stop and chunk:
                code.add("if (steps) break;")
        loop.vectors = None

    def _parts(self, first: int) -> AbstractContextManager[None]:
        head = f"for (int part = {first}; part < {self._interleave}; part++)"
        return self._code.block(head) if self._interleave > 1 else nullcontext()

    def _name(self, states: Sequence[Sequence[Value]], part: str) -> None:
        for state, names, copies in zip(states, self._names, self._copies, strict=True):
            for value, name in zip(state, names, strict=True):
                self._loop.known[value] = name._replace(text=f"{name.text}[{part}]") if copies > 1 else name

    def _trip(self) -> None:
        loop, pieces, first = self._loop, self._pieces, self._loop.index
        if self._interleave > 1:
            first = infix(first, "+", Expression(f"{self._lanes} * part", INT, PRODUCT), first.type)
        loop.known[pieces.trip] = first
        self._name(pieces.states, "part")
        with self._parts(0):
            for whole, load in pieces.loads.items():
                self._copy_in(whole, load, first, self._lanes)
            if pieces.stop:
                self._code.add(f"if ({loop.scalars.of(pieces.stop).text}) break;")
            self._assign([*chain(*pieces.states)], [*chain(*pieces.added)])

    def _finish(self) -> None:
        pieces = self._pieces
        self._name(pieces.states, "0")
        if any(pieces.merged):
            self._name(pieces.others, "part")
            merging = (state for state, merged in zip(pieces.states, pieces.merged, strict=True) if merged)
            with self._parts(1):
                self._assign([*chain(*merging)], [*chain(*pieces.merged)])
        self._vectors.names.clear()
        self._assign(list(pieces.variables.values()), list(pieces.results.values()))

    def _value(self, value: Value, ty: CType) -> Expression:
        return (
            self._vectors.full(value, ty)
            if isinstance(value.type, VectorType)
            else self._loop.scalars.converted(value, ty)
        )

    def _states(self, accumulator: Accumulator, start: Sequence[Value], copies: int) -> list[Expression]:
        names = [*accumulator.names, *accumulator.names[-1:] * len(start)]
        last = (at == len(start) - 1 and accumulator.is_signed for at in range(len(start)))
        return [self._state(*each, copies) for each in zip(start, names, last, strict=False)]

    def _state(self, start: Value, wanted: str, signed: bool, copies: int) -> Expression:
        if start.type.scalar == I1 and isinstance(start.type, VectorType):
            raise UnwritableError("a mask that is carried from step to step")
        value = self._value(start, ty := CType.of(start.type, signed=signed))
        text = value.text.removeprefix(f"({ty})") if ty.lanes > 1 and value.looseness == UNARY else value.text
        if copies > 1 and text not in ("0", "{0}"):
            text = ", ".join([self._code.declare("start", value).text] * copies)
        name = self._code.name(wanted)
        self._code.add(f"{ty} {name}[{copies}] = {{{text}}};" if copies > 1 else f"{ty} {name} = {text};")
        return Expression(name, ty)

    def _copy_in(self, whole: Value, load: Instruction, first: Expression, lanes: int) -> None:
        stride = self._loop.site.memory.strides[load.operands[0]]
        later = (lanes - 1) * stride.factor if stride and stride.factor < 0 else 0
        member = self._loop.site.memory.groups.get(load)
        found = self._loop.element(load, first, member.offset if member else later)
        if found is None or found[0].type.pointee is None:
            raise UnwritableError("a load that is not aligned with its array")
        ty = found[0].type.pointee._replace(lanes=CType.of(whole.type).lanes)
        name = self._code.name(f"next_{found[0].text}" if found[0].text.isidentifier() else "data")
        self._code.headers["string.h"] = None
        self._code.add(f"{ty} {name};")
        self._code.add(f"memcpy(&{name}, &{found[0].within(PRIMARY)}[{found[1].text}], sizeof {name});")
        self._loop.known[whole] = Expression(name, ty)

    def _assign(self, targets: Sequence[Value], values: Sequence[Value]) -> None:
        names = [self._loop.known[each] for each in targets]
        self._code.assign_all({name: self._value(value, name.type) for value, name in zip(values, names, strict=True)})
