"""The IR of one vector step and what surrounds it, in pieces that C can put into loops of its own."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeGuard, cast

from costmodel.ir.builder import Builder
from costmodel.ir.expressions import UNSPELLED
from costmodel.ir.types import VOID
from costmodel.ir.values import Instruction, Value
from costmodel.tables.partial_sums import PartialSum
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.accumulators.affine import Weighted
from costmodel.vectorize.loop.accumulators.argmins import Rescan
from costmodel.vectorize.loop.accumulators.base import Accumulator
from costmodel.vectorize.loop.accumulators.sums import Partial
from costmodel.vectorize.loop.c.syntax import (
    UnwritableError,
)
from costmodel.vectorize.loop.c.vectors import CALL
from costmodel.vectorize.loop.graph import is_false, is_true
from costmodel.vectorize.loop.plans import Width
from costmodel.vectorize.loop.site import LoopSite
from costmodel.vectorize.loop.tails import Tail
from costmodel.vectorize.loop.writing.lanes import Lanes, VectorStep
from costmodel.vectorize.loop.writing.scalars import Scalars
from costmodel.vectorize.loop.writing.stages import Stages


@dataclass(frozen=True)
class _InC:
    """A partial sum whose IR is one call, which stands for its function in C."""

    declared: PartialSum
    number: int

    def __getattr__(self, name: str) -> object:
        return getattr(self.declared, name)

    def apply(self, build: Builder, total: Value, inputs: Sequence[Value]) -> Value:
        return build.intrinsic(f"{CALL}{self.number}", total.type, [total, *inputs], ())


class _StepInC(VectorStep):
    """Its loads are arguments, which the C declares."""

    def __init__(self, lanes: Lanes, index: Value) -> None:
        super().__init__(lanes, index)
        self.loads: dict[Value, Instruction] = {}

    def _load(self, load: Instruction) -> Value:
        if not is_true(load.operands[1]):
            raise UnwritableError("a load on some trips only")
        member, lanes, stride = (
            self._site.memory.groups.get(load),
            self.lanes,
            self._site.memory.strides[load.operands[0]],
        )
        direction = self._direction(load.operands[0], load.type)
        if not (direction or (member and stride and stride.factor > 0)):
            raise UnwritableError("a gather")
        fields = 1 if direction or not stride else stride.factor // self._graph.layout.size(load.type)
        ty = lanes.of(load.type).with_lanes(lanes.shape.lanes * fields)
        leaders = (each for each in self._site.memory.groups if member and each.arguments[0] is member.address)
        leader = next((each for each in leaders if each.type == load.type), load)
        whole = next((value for value, own in self.loads.items() if own is leader), None) or self.build.argument(
            ty, "%piece"
        )
        self.loads[whole] = cast(Instruction, leader)
        if member and not direction:
            return self.build.shuffle(whole, (trip * fields + member.field for trip in lanes.trips))
        return self._ordered(whole, direction)


def _for_c(accumulator: Accumulator, sums: list[PartialSum], abilities: Abilities) -> Accumulator:
    if isinstance(accumulator, Rescan):
        raise UnwritableError("a second look at the data")

    def can_say(each: object) -> TypeGuard[PartialSum]:
        return isinstance(each, PartialSum) and bool(each.c) and abilities.has_any(each.needs)

    def in_c(declared: PartialSum) -> PartialSum:
        sums.append(declared)
        return cast(PartialSum, _InC(declared, len(sums) - 1))

    changed = copy.copy(accumulator)
    if isinstance(changed, Weighted):
        changed.products = [in_c(each) for each in changed.products if can_say(each)]
    elif isinstance(changed, Partial) and isinstance(changed.widening, PartialSum):
        if not can_say(changed.widening):
            raise UnwritableError("a partial sum that has no function in C")
        changed.widening = in_c(changed.widening)
    return changed


class Pieces:
    """What changes from step to step is an argument: the index, the variables, the states and the loaded vectors."""

    def __init__(self, site: LoopSite, width: Width, interleave: int, abilities: Abilities) -> None:
        self.sums: list[PartialSum] = []
        self.accumulators = accumulators = [_for_c(each, self.sums, abilities) for each in width.accumulators]
        build = Builder("plan", like=site.function, prefix=UNSPELLED)
        lanes = Lanes(Scalars(build, site, lambda _: False), abilities, width.shape, Tail.SCALAR)
        lanes.has_partial_sums, lanes.slow_ones_bits = False, 0

        def like(values: Sequence[Value]) -> list[Value]:
            return [build.argument(each.type, "%piece") for each in values]

        self.origin, self.trip = like([site.count] * 2)
        self.variables = dict(zip(site.variables, like(site.variables), strict=True))
        self.starts = [each.start(lanes, self.variables, self.origin) for each in accumulators]
        self.states, self.others = list(map(like, self.starts)), list(map(like, self.starts))
        step = _StepInC(lanes, self.trip)
        self.loads = step.loads
        self.stop = None if is_false(site.stop) else lanes.reduce("or", step.narrowed(site.stop))
        self.added = [each.add(step, state) for each, state in zip(accumulators, self.states, strict=True)]
        pairs = zip(accumulators, self.states, self.others, strict=True)
        self.merged = [[] if each.is_shared or interleave == 1 else each.merge(build, *own) for each, *own in pairs]
        self.stages = Stages(lanes, accumulators, self.origin)
        self.results = self.stages.finish([[state] for state in self.states], self.variables)
        for value in chain(filter(None, [self.stop]), self.results.values(), *self.starts, *self.added, *self.merged):
            build.intrinsic("fake.use", VOID, [value], ())
        build.ret()
        inputs = {node.name: node for node in site.graph.outside}
        arguments = (each for each in build.finish().arguments if each.name != "%piece")
        self.inputs: dict[Value, Value] = {each: inputs[each.name] for each in arguments if each.name in inputs}
        """The graph's input that each of the other arguments stands for."""
