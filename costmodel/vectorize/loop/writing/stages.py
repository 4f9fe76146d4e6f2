"""The loops of one width: the interleaved one with its flushes, one of single steps, and a last partial step."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from costmodel.ir.constants import integer
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.accumulators.base import Accumulator, State, Variables
from costmodel.vectorize.loop.graph import is_false
from costmodel.vectorize.loop.site import InfeasibleError
from costmodel.vectorize.loop.tails import Tail
from costmodel.vectorize.loop.writing.flow import Label
from costmodel.vectorize.loop.writing.lanes import Lanes, Partly, VectorStep

States = list[list[State]]
"""For each accumulator, a state for each interleaved step, or one that they share."""


def _flat(states: States) -> list[Value]:
    return [value for copies in states for state in copies for value in state]


def _like(model: States, values: Sequence[Value]) -> States:
    rest = iter(values)
    return [[[next(rest) for _ in state] for state in copies] for copies in model]


def _alternate(instructions: list[Instruction], ends: Sequence[int]) -> None:
    """Let the stretches between `ends`, which store nothing, take turns. They end together."""
    turns: dict[Value, int] = {}
    for start, end in pairwise(ends):
        for turn, each in enumerate(instructions[start:end], start - end):
            turns[each] = max([turn, *(turns.get(operand, turn) for operand in each.operands)])
    instructions[ends[0] :] = sorted(instructions[ends[0] :], key=turns.__getitem__)


class Stages:
    def __init__(
        self,
        lanes: Lanes,
        accumulators: Sequence[Accumulator],
        count: Value,
        is_alternating: bool = False,
        found: Label | None = None,
    ) -> None:
        """`found` is where a loop without accumulators goes when it stops, with its index and variables."""
        self._lanes, self._accumulators, self._count, self._is_alternating = lanes, accumulators, count, is_alternating
        self._build, self._site = lanes.build, lanes.site
        self.stops = not is_false(self._site.stop)
        self._stopped, self._is_left = found or Label(self._build, "stopped"), found is not None
        self.flush: int | None = None

    def write(self, index: Value, variables: Variables, interleave: int, tail: Tail) -> tuple[Value, States, Variables]:
        """Unless the tail is predicated, at least one vector of trips must be left. Returns how far it got."""
        is_folded = tail is Tail.MASKED and interleave == 1 and self.chunk(1) is None and not self.stops
        is_folded &= not (self._lanes.has_scalar_trips or self._lanes.short_rows)
        is_sure = interleave == 1 and (is_folded or not tail.is_predicated) and not self._lanes.has_scalar_trips
        if tail.is_predicated and self._lanes.most_steps == 1 and not is_folded:
            states = self._start(variables, index, 1)
        elif self._lanes.fills_one:
            states = self._steps(index, self._start(variables, index, 1), variables, 1, self._stopped, is_folded=False)
            index = self._build.binary("add", index, self._lanes.count)
        else:
            index, states, variables = self.main(index, variables, interleave, is_sure=is_sure, is_folded=is_folded)
        if interleave > 1:
            index, states = self._single(index, states, variables)
        if (tail is Tail.OVERLAP or tail.is_predicated) and not is_folded:
            index, states = self._last(index, states, variables, tail)
        if self._stopped.is_used and not self._is_left:
            self._stopped.jump([index, *variables.values(), *_flat(states)])
            index, states, variables = self._unpacked(self._stopped.land(), variables, states)
        return index, states, variables

    def sample(self, index: Value, variables: Variables) -> States:
        index, states = self._loop(index, self._start(variables, index, 1), variables, self._count, 1, self._stopped)
        if self._stopped.is_used:
            self._stopped.jump([index, *variables.values(), *_flat(states)])
            states = self._unpacked(self._stopped.land(), variables, states)[1]
        return states

    def _unpacked(self, values: list[Value], variables: Variables, model: States) -> tuple[Value, States, Variables]:
        end = 1 + len(variables)
        return values[0], _like(model, values[end:]), dict(zip(variables, values[1:end], strict=True))

    def _start(self, variables: Variables, index: Value, copies: int) -> States:
        return [each.starts(self._lanes, variables, index, copies) for each in self._accumulators]

    def _merged(self, states: States) -> States:
        return [[each.merged(self._lanes, copies)] for each, copies in zip(self._accumulators, states, strict=True)]

    def finish(self, states: States, variables: Variables, skipped: Sequence[Accumulator] = ()) -> Variables:
        """Several sums may add to one variable, but each argmin starts from what its variables were."""
        after = dict(variables)
        for accumulator, [state] in zip(self._accumulators, states, strict=True):
            if accumulator not in skipped:
                after |= accumulator.finish(self._lanes, state, variables if accumulator.is_contest else after)
        return after

    def chunk(self, interleave: int) -> int | None:
        """How many interleaved trips may pass between flushes. The last chunk leaves room for the later stages."""
        capacity = min((each.capacity for each in self._accumulators if each.capacity is not None), default=None)
        if capacity is None or (self._lanes.most_steps or capacity + 1) <= capacity:
            return None
        if (trips := capacity // interleave - 1) < 1:
            raise InfeasibleError
        return min(trips, (1 << self._count.type.bits - 2) // (interleave * self._lanes.shape.lanes * 1024))

    def main(
        self, index: Value, variables: Variables, interleave: int, *, is_sure: bool, is_folded: bool = False
    ) -> tuple[Value, States, Variables]:
        build, count = self._build, self._count
        chunk = self.flush = self.chunk(interleave)
        stride = build.binary("mul", self._lanes.count, interleave)
        after, model = Label(build, "after"), self._start(variables, index, 1)
        is_short = build.compare("ult", build.binary("sub", count, index), stride)
        if is_sure or after.jump_if(is_short, [index, *variables.values(), *_flat(model)]):
            last = build.binary("sub", count, 1 if is_folded else stride)
            left = Label(build, "left") if interleave > 1 else self._stopped
            if chunk is None:
                states = self._start(variables, index, interleave)
                index, states = self._loop(index, states, variables, last, interleave, left, is_folded)
            else:
                index, states, variables = self._flushed(index, variables, last, interleave, chunk, left)
            if interleave > 1 and left.is_used:
                left.jump([index, *variables.values(), *_flat(states)])
                index, states, variables = self._unpacked(left.land(), variables, states)
            after.jump([count if is_folded else index, *variables.values(), *_flat(self._merged(states))])
        return self._unpacked(after.land(), variables, model)

    def _flushed(
        self, index: Value, variables: Variables, last: Value, interleave: int, chunk: int, left: Label
    ) -> tuple[Value, States, Variables]:
        build = self._build
        reach = build.binary("mul", self._lanes.count, interleave * (chunk - 1))
        index, *scalars = phis = self._lanes.open_loop("chunk", [index, *variables.values()])
        header, variables = build.block, dict(zip(variables, scalars, strict=True))
        states = self._start(variables, index, interleave)
        end = build.intrinsic("umin", index.type, [build.binary("add", index, reach), last])
        index, states = self._loop(index, states, variables, end, interleave, left)
        done = Label(build, "unflushed")
        done.jump_if(build.compare("ugt", index, last), [])
        for phi, value in zip(phis, [index, *self.finish(self._merged(states), variables).values()], strict=True):
            build.connect(phi, value, build.block)
        self._lanes.latches.append(build.jump(header))
        done.land()
        return index, states, variables

    def _loop(
        self,
        index: Value,
        states: States,
        variables: Variables,
        last: Value,
        interleave: int,
        left: Label,
        is_folded: bool = False,
    ) -> tuple[Value, States]:
        """It runs once, and again while its first trip is no later than `last`."""
        build, first, end = self._build, index.number, last.number
        stride = build.binary("mul", self._lanes.count, interleave)
        step = stride.number
        known = None if first is None or end is None or step is None else first + ((end - first) // step + 1) * step
        if known is not None and known == (first or 0) + (step or 0):
            return integer(index.type, known), self._steps(index, states, variables, interleave, left, is_folded)
        order = "ule"
        if is_folded and step:  # MVE's back end predicates a loop only if its count is spelled as LLVM's is.
            order, last = "ne", build.binary("and", build.binary("add", self._count, step - 1), -step)
        phis = self._lanes.open_loop("body", [index, *_flat(states)])
        updated = _flat(self._steps(phis[0], _like(states, phis[1:]), variables, interleave, left, is_folded))
        following = build.binary("add", phis[0], stride, frozenset(["nuw"]))
        self._lanes.close_loop(phis, [following, *updated], build.compare(order, following, last))
        return following if known is None else integer(index.type, known), _like(states, updated)

    def _single(self, index: Value, states: States, variables: Variables) -> tuple[Value, States]:
        build, after = self._build, Label(self._build, "rest")
        is_short = build.compare("ult", build.binary("sub", self._count, index), self._lanes.count)
        if after.jump_if(is_short, [index, *_flat(states)]):
            last = build.binary("sub", self._count, self._lanes.count)
            index, updated = self._loop(index, states, variables, last, 1, self._stopped)
            after.jump([index, *_flat(updated)])
        index, *values = after.land()
        return index, _like(states, values)

    def _last(self, index: Value, states: States, variables: Variables, tail: Tail) -> tuple[Value, States]:
        """A predicated step is harmless for no trips at all, but to skip it is quicker."""
        build, count, after = self._build, self._count, Label(self._build, "whole")
        rest = build.binary("sub", count, index)
        is_only = self._lanes.most_steps == 1 and index.number == 0 and self._site.results is not None
        if is_only or after.jump_if(build.compare("eq", index, count), _flat(states)):
            first = build.binary("sub", count, self._lanes.count) if tail is Tail.OVERLAP else index
            steps = [VectorStep(self._lanes, first, 0, Partly(tail, rest, count))]
            after.jump(_flat(self._run(steps, index, states, variables, self._stopped)))
        return count, _like(states, after.land())

    def _steps(
        self, index: Value, states: States, variables: Variables, interleave: int, left: Label, is_folded: bool
    ) -> States:
        partly = Partly(Tail.MASKED, self._count, self._count, is_folded=True) if is_folded else None
        return self._run(
            [VectorStep(self._lanes, index, copy, partly, interleave) for copy in range(interleave)],
            index,
            states,
            variables,
            left,
        )

    def _run(self, steps: list[VectorStep], index: Value, states: States, variables: Variables, left: Label) -> States:
        """`index` is the first trip that has not run."""
        if self.stops:
            self.test_stop(steps, [index, *variables.values(), *_flat(states)], left)
        states = [list(copies) for copies in states]
        block, ends = self._build.block, [len(self._build.block.instructions)]
        for number, step in enumerate(steps):
            for accumulator, copies in zip(self._accumulators, states, strict=True):
                at = number % len(copies)
                copies[at] = accumulator.add(step, copies[at])
            for store in self._site.memory.stores:
                step.prepare(store)
            ends.append(len(block.instructions))
        if self._is_alternating and steps[1:] and self._build.block is block:
            _alternate(block.instructions, ends)
        for step in steps:
            for store in self._site.memory.stores:
                step.store(store)
        return states

    def test_stop(self, steps: list[VectorStep], values: list[Value], left: Label) -> None:
        """Lanes past the exit may hold anything, even poison. A plain search goes straight to the trip that leaves."""
        build, lanes, site = self._build, self._lanes, self._site
        masks = [build.freeze(step.narrowed(step.guard(site.stop, may_repeat=True))) for step in steps]
        mask = reduce(lambda one, other: build.binary("or", one, other), masks)
        test = lanes.is_any(mask)
        lanes.expected[test] = 0
        if steps[1:] or self._accumulators or site.memory.stores or lanes.has_dear_bits:
            left.jump_if(test, values)
            return
        onward = Label(build, "onward")
        onward.jump_if(test, [], is_true=False)
        lane = lanes.first_trip(mask if lanes.shape.scalable else lanes.bits(mask))
        left.jump([build.binary("add", steps[0].index, lane), *values[1:]])
        onward.land()
