"""The bytes that an access reaches in a whole nest of loops, as code that can run when its function starts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial, reduce

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import Counters
from costmodel.analysis.trips import trip_formula
from costmodel.ir.builder import Builder
from costmodel.ir.constants import integer
from costmodel.ir.expressions import NO_FLAGS, Expressions
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import DIVISIONS
from costmodel.ir.types import I1, int_type
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Block, Function, Instruction, Value

_COMPUTED = BINARY_OPERATORS | CASTS | {"icmp", "select", "getelementptr", "smin", "smax", "umin", "umax"}


class UnknownSpanError(Exception):
    """An address or a trip count does not follow from the function's arguments."""


class Spans:
    """`build` gets the code, which cannot trap. Its results mean something only in a call that makes the access."""

    def __init__(self, function: Function, build: Builder, *, within: Cycle | None = None) -> None:
        """With `within`, they are for one run of that loop, and the code is to stand just before it."""
        self._within = within
        self._flow, self._build = control_flow(function), build
        self._word = int_type(layout_of(function.module).pointer_bits())
        self._loops: dict[Cycle, tuple[Counters, Value]] = {}
        self._early: dict[Value, Value] = {each: build.argument(each.type, each.name) for each in function.arguments}

    def early(self, value: Value) -> Value:
        """`value`, computed at the start."""
        if value in self._early or not isinstance(value, Instruction):
            return self._early.get(value, value)
        if self._within and value.text and value.block not in self._within:
            self._early[value] = self._build.argument(value.type, value.name)
        else:
            op = value.intrinsic or value.opcode
            if op not in _COMPUTED or (op in DIVISIONS and (value.operands[1].number or 0) <= 0):
                raise UnknownSpanError
            self._early[value] = self._build.repeat(value, list(map(self.early, value.arguments)), NO_FLAGS)
        return self._early[value]

    def _loop(self, cycle: Cycle) -> tuple[Counters, Value]:
        if cycle not in self._loops:
            if (trips := trip_formula(cycle)) is None:
                raise UnknownSpanError
            self._loops[cycle] = Counters(cycle), Expressions().binary("sub", trips, 1)
        return self._loops[cycle]

    def of(self, pointer: Value, size: int, block: Block) -> tuple[Value, Value]:
        """The first byte, and the one after the last. Every trip must make the access, so that no address wraps."""
        build, zero, cycle = self._build, integer(self._word, 0), self._flow.nest.innermost(block)
        below, above = list[Value](), list[Value]()
        while cycle and not (self._within and cycle is self._within.parent):
            loop, passes = self._loop(cycle)
            found = loop.of(pointer)
            if found is None or found.assumed or not self._flow.dominates(block, cycle.latches[0]):
                raise UnknownSpanError
            reach = build.binary("mul", build.resize(self.early(passes), self._word), found.stride.factor)
            if found.stride.value:
                reach = build.binary(
                    "mul", reach, build.resize(self.early(found.stride.value), self._word, signed=True)
                )
                below.append(build.intrinsic("smin", self._word, [reach, zero]))
                above.append(build.intrinsic("smax", self._word, [reach, zero]))
            else:
                (below if found.stride.factor < 0 else above).append(reach)
            pointer, cycle = loop.at_start(pointer), cycle.parent
        first = last = self.early(pointer)
        for each in below:
            first = build.offset(first, each)
        for each in (*above, integer(self._word, size)):
            last = build.offset(last, each)
        return first, last


def are_disjoint(build: Expressions, one: tuple[Value, Value], other: tuple[Value, Value]) -> Value:
    return build.binary("or", build.compare("ule", one[1], other[0]), build.compare("ule", other[1], one[0]))


def all_disjoint(build: Expressions, pairs: Iterable[Sequence[tuple[Value, Value]]]) -> Value:
    """The test of an array which goes unread may be poison, so each is frozen."""
    tests = dict.fromkeys(build.freeze(are_disjoint(build, *pair)) for pair in pairs)
    return reduce(partial(build.binary, "and"), tests or [integer(I1, 1)])
