"""Inputs on which some loops of a function make a wanted number of trips.

In `for (i = from; i < to; i++)`, the trips grow with `to` and shrink with `from`. So `from` becomes 0, and `to` is
scaled until a run of the function shows the wanted count. Every other loop makes a few trips. The inputs are named by
where they come from, so that any compilation of the same function can be given the same ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.typical import ARRAY_BITS, Runner, Stop, TypicalRun, is_computed, operand_slice
from costmodel.ir.addresses import Addresses, steps
from costmodel.ir.graphs import closure
from costmodel.ir.layout import layout_of
from costmodel.ir.types import IntType, PointerType
from costmodel.ir.values import Argument, Function, Instruction, Value

_DEEPEST = 8
_FEW = 8
"""The trips of a loop that is not asked about, such as one over the rows of an image."""
_ATTEMPTS = 5
_RANGES = 1 << ARRAY_BITS
"""Where the pointers that bound loops point. Every other array lies apart, and so passes any test for overlap."""


@dataclass(frozen=True)
class Workload:
    size: int
    """The value of any length that `inputs` lacks, and the trips of a loop whose bound cannot be computed."""
    inputs: Mapping[Hashable, int] = field(default_factory=dict)
    stop: Stop | None = None
    """Where searches end."""


class Program:
    """A function whose loops can be followed, ready for many runs."""

    def __init__(self, function: Function, vscale: int = 1) -> None:
        self._runner = runner = Runner(function, vscale=vscale, searches=True)
        self._addresses = Addresses(layout_of(function.module))
        bounds = {cycle: operand_slice(_exit_tests(cycle)) for cycle in runner.nest.cycles}
        # What a loop walks over is no length, even if it ends the loop.
        data = {value for cycle, own in bounds.items() for value in own if _is_walked(value, cycle)}
        data |= set(_first_elements(bounds, _computed_from(data)))
        values = (*function.arguments, *function.instructions())
        inputs = (each for each in values if each in runner.used and _is_input(each))
        self._inputs = {each: self._source(each) for each in inputs if each not in data or _is_pointer(each)}
        tests = {each for own in bounds.values() for each in own if each.op in ("icmp", "fcmp")}
        # Nor is a search's key, or it might equal the first element.
        matches = {each for each in tests & _computed_from(data) if each.predicate in ("eq", "ne")}
        keys = operand_slice(matches).keys() - operand_slice(tests - matches).keys()
        self._lengths = {value for own in bounds.values() for value in own if value in self._inputs} - keys

    @cached_property
    def _signs(self) -> dict[Cycle, dict[Value, set[int]]]:
        return {cycle: _signs(cycle) for cycle in self._runner.nest.cycles}

    def _source(self, value: Value, depth: int = 0) -> Hashable:
        """An argument by its place, a load by its base and offset, and a call by its callee."""
        if isinstance(value, Argument):
            return value.index
        if not isinstance(value, Instruction):
            return value.name
        if value.opcode == "load" and depth < _DEEPEST:
            address = self._addresses.of(value.operands[0])
            return self._source(address.base, depth + 1), None if address.terms else address.offset
        return value.details.callee

    def run(self, workload: Workload) -> TypicalRun:
        given, arrays = dict[Value, int](), dict[Hashable, int]()
        for value, source in self._inputs.items():
            number = workload.inputs.get(source)
            if _is_pointer(value):
                given[value] = number or arrays.setdefault(source, (2 + len(arrays) % 120) << ARRAY_BITS)
            elif number is not None or value in self._lengths:
                given[value] = min(workload.size if number is None else number, (1 << value.type.bits - 1) - 1)
        return self._runner.run(given, workload.size, workload.stop)

    def workload(
        self, loops: Sequence[Cycle], trips: int, stop: int = 0, assumed: Mapping[Value, int] = {}
    ) -> Workload:
        """With a `stop`, a search among these loops ends after so many of its trips. Some inputs may be `assumed`."""
        inputs = {self._source(value): number for value, number in assumed.items() if _is_input(value)}
        others = [each for each in self._runner.nest.cycles if each not in loops]
        scaled: list[tuple[Cycle, dict[Hashable, int]]] = []
        for cycle in (*loops, *others):
            ends: dict[Hashable, int] = {}
            for value, signs in self._signs[cycle].items():
                if value in self._inputs and (source := self._inputs[value]) not in inputs:
                    start = _RANGES * _is_pointer(value)
                    inputs[source] = start + (0 if signs == {-1} or (start and len(signs) > 1) else _FEW)
                    ends |= {source: start} if signs == {1} else {}
            scaled += [(cycle, ends)] * bool(ends)
        for cycle, ends in scaled:
            if cycle in loops or any(ends.values()):
                inputs = self._scaled(Workload(trips, inputs), cycle, ends, trips if cycle in loops else _FEW)
        found = Workload(trips, inputs)
        run = self.run(found) if self.searches.intersection(loops) else None
        if not (run and (step := max(run.steps.get(each, 0) for each in loops))):
            return found
        return replace(found, stop=Stop((stop or trips) * step, is_early=bool(stop or run.guessed)))

    @cached_property
    def searches(self) -> set[Cycle]:
        """The loops that can end on what they load."""
        return {cycle for block in self._runner.probes if (cycle := self._runner.nest.innermost(block))}

    def _scaled(self, start: Workload, cycle: Cycle, ends: Mapping[Hashable, int], wanted: int) -> dict[Hashable, int]:
        """The inputs, with the least value for `ends` that comes nearest to the `wanted` trips."""
        tried: dict[int, float] = {}
        size, power = wanted, 1.0
        while len(tried) < _ATTEMPTS and size not in tried and 0 < size < _RANGES:
            run = self.run(replace(start, inputs={**start.inputs, **{key: at + size for key, at in ends.items()}}))
            trips = tried[size] = run.runs[cycle.header] / run.entries[cycle] if run.entries[cycle] else 0.0
            power = 0.5 if trips > size * size / 2 > 8 else power  # As for `width * height`.
            size = round(size * (wanted / trips) ** power) if trips > 1 or trips == wanted else size * 16
        size = min(tried, key=lambda each: (abs(tried[each] - wanted), each), default=wanted)
        return {**start.inputs, **{key: at + size for key, at in ends.items()}}


def program_of(function: Function, vscale: int = 1) -> Program | None:
    """None if its loops are irreducible or very deep."""
    cycles = control_flow(function).nest.cycles
    return None if any(not each.reducible or each.depth > _DEEPEST for each in cycles) else Program(function, vscale)


def _is_input(value: Value) -> bool:
    is_number = _is_pointer(value) or (isinstance(value.type, IntType) and value.type.bits > 1)
    return is_number and not is_computed(value)


def _is_pointer(value: Value) -> bool:
    return isinstance(value.type, PointerType)


def _exit_tests(cycle: Cycle) -> Iterator[Value]:
    return (test for block in cycle.own_exiting for test in block.terminator.operands[:1])


def _is_walked(value: Value, cycle: Cycle) -> bool:
    """Whether it is an input that differs from one trip of its innermost loop, `cycle`, to the next."""
    if not (isinstance(value, Instruction) and _is_input(value) and cycle.nest.innermost(value.block) is cycle):
        return False
    return value.opcode != "load" or any(_is_counter(each, cycle) for each in operand_slice(value.operands, cycle))


def _computed_from(values: Iterable[Value]) -> set[Value]:
    """All whose `operand_slice` has one of them."""
    return set(
        closure(values, lambda each: (e for e in getattr(each, "users", ()) if is_computed(e) and e.op != "fcmp"))
    )


def _first_elements(cycles: Iterable[Cycle], of_data: Set[Value]) -> Iterator[Value]:
    """Of rotated loops, which read each element a trip ahead, the loads before them."""
    starts = (
        cycle.entering(phi)
        for cycle in cycles
        for phi in cycle.header.phis
        if not of_data.isdisjoint(cycle.updates(phi)) and phi not in operand_slice(cycle.updates(phi), cycle)
    )
    return (each for each in operand_slice(filter(None, starts)) if each.op == "load")


def _is_counter(value: Value, cycle: Cycle) -> bool:
    return isinstance(value, Instruction) and value.opcode == "phi" and value.block is cycle.header


def _signs(cycle: Cycle) -> dict[Value, set[int]]:
    """For each value that its exit tests depend on: 1 if a larger one means more trips, and -1 if fewer."""
    found: dict[Value, set[int]] = defaultdict(set)
    for test in operand_slice(_exit_tests(cycle)):
        if isinstance(test, Instruction) and test.opcode == "icmp" and test.block in cycle:
            gap = list(_terms([(test.operands[0], 1), (test.operands[1], -1)], cycle))
            drift = sum(sign * _direction(value, cycle) for value, sign in gap if _is_counter(value, cycle))
            for value, sign in gap if drift else ():
                found[value].add(-sign if drift > 0 else sign)
    return found


def _terms(pending: list[tuple[Value, int]], cycle: Cycle) -> Iterator[tuple[Value, int]]:
    """All that some values are computed from, each with the sign of its effect. A counter stands for its start."""
    seen = set(pending)
    for value, sign in pending:  # It grows meanwhile.
        yield value, sign
        if isinstance(value, Instruction) and is_computed(value) and value.opcode not in ("icmp", "fcmp"):
            operands = [(each, sign) for each in value.arguments]
            if _is_counter(value, cycle):
                operands = [pair for pair, block in zip(operands, value.blocks, strict=True) if block not in cycle]
            elif value.opcode in ("sub", "udiv", "sdiv", "lshr", "ashr") or value.intrinsic == "usub.sat":
                operands[1] = value.operands[1], -sign
            elif value.opcode in ("xor", "mul") and (value.operands[1].number or 0) < 0:
                operands[0] = value.operands[0], -sign
            pending += (pair for pair in operands if pair not in seen)
            seen.update(operands)


def _direction(counter: Value, cycle: Cycle) -> int:
    """-1 if it counts down, 0 if it holds data, else 1."""
    assert isinstance(counter, Instruction)
    update = next(each for each, block in zip(counter.operands, counter.blocks, strict=True) if block in cycle)
    if not isinstance(update, Instruction):
        return 1
    if update.opcode == "load":
        return 0
    if update.opcode == "getelementptr":
        found = steps(update, layout_of(update.block.function.module))
        return -1 if found and found[1] < 0 else 1
    is_negative = update.opcode == "add" and (update.operands[1].number or 0) < 0
    return -1 if is_negative or update.opcode in ("sub", "lshr", "ashr", "udiv", "sdiv") else 1
