"""Register pressure: how many registers of each class live values need at once, and which values spill.

One walk up each block serves two questions. `register_pressure` takes the instructions as they are written, and
reports the peaks. `allocate` estimates what a back end makes of them: where a block is over-full, each value is made
just before its first use; and where it still is, the values with the fewest uses for their length spill, as in LLVM's
greedy allocator. Constants and stack addresses take no register.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.dataflow import BitSet
from costmodel.analysis.divergence import Divergence, analyze_divergence
from costmodel.analysis.liveness import Liveness, analyze_liveness
from costmodel.analysis.registers import Demand, RegisterFile, register_file
from costmodel.errors import InputError, did_you_mean
from costmodel.ir.values import Block, Function, Instruction, Local, Value
from costmodel.tables.target import Target

Folded = Mapping[Value, Sequence[Value]]
"""Values that take no register because their users compute them, each with the values that this keeps live."""

_LOOP_WEIGHT = 8
"""A use in a loop counts for this many outside it."""

_FEWEST = 3
"""Registers that the surroundings never keep for themselves: one instruction's operands."""


@dataclass(frozen=True)
class Pressure:
    register_class: str
    peak: int
    available: int
    at: Instruction | None
    """The peak is reached just before this instruction; None if the class is not used."""

    @property
    def spills(self) -> bool:
        return self.peak > self.available


@dataclass
class Allocation:
    liveness: Liveness
    across_calls: set[Value] = field(default_factory=set)
    spilled: dict[Local, float] = field(default_factory=dict)
    """Each with the share of its registers that live in memory."""
    saved: list[int] = field(default_factory=list)
    """For each class, how many callee-saved registers are used."""


def register_pressure(function: Function, target: Target, divergence: Divergence | None = None) -> dict[str, Pressure]:
    """For each of the target's register classes, by name. `divergence` saves analysing the function again."""
    registers = register_file(function, target)
    walk = _as_written(function, registers, divergence or analyze_divergence(function, target))
    peaks: list[tuple[int, Instruction | None]] = [(0, None)] * len(registers.classes)
    for block in control_flow(function).nest.order:
        for instruction in walk.up(block, block.instructions):
            for home, load in enumerate(walk.load):
                if load > peaks[home][0]:
                    peaks[home] = load, instruction
    found = zip(registers.names, registers.classes, peaks, strict=True)
    return {name: Pressure(name, peak, each.count, at) for name, each, (peak, at) in found}


def registers_across(
    places: Collection[Instruction], target: Target, divergence: Divergence
) -> dict[Instruction, dict[str, int]]:
    """For some instructions of one function, the registers of each class that other values hold just after them."""
    function = next(iter(places)).block.function
    registers = register_file(function, target)
    walk, found = _as_written(function, registers, divergence), {}
    for block in {place.block for place in places}:
        for following in walk.up(block, block.instructions):
            if following.index and (place := block.instructions[following.index - 1]) in places:
                found[place] = dict(zip(registers.names, walk.load, strict=True))
                for home, count in walk.demands.get(place, ()):
                    found[place][registers.names[home]] -= count
    return found


def _as_written(function: Function, registers: RegisterFile, divergence: Divergence) -> _Walk:
    causes = divergence.causes
    values: list[Local] = [*function.arguments, *(each for each in function.instructions() if each.opcode != "alloca")]
    demands: dict[Value, Demand] = {each: registers.demand(each.type, each in causes) for each in values if each.users}
    return _Walk(function, registers, demands, {}, analyze_liveness(function))


def allocate(
    function: Function,
    registers: RegisterFile,
    calls: Collection[Instruction],
    folded: Folded,
    divergent: Container[Value] | None = None,
    live: Mapping[str, int] | None = None,
) -> Allocation:
    """`live` says how many registers of each class the function's surroundings keep for themselves."""
    liveness = analyze_liveness(function, folded=folded)
    crossing, demand = liveness.number, registers.demand
    demands: dict[Value, Demand] = {}
    groups: list[Sequence[Local]] = [function.arguments, *(block.instructions for block in function.blocks)]
    for values in groups:
        for each in values:
            if each.users and each not in folded:
                in_parts = each not in crossing and isinstance(each, Instruction) and each.opcode != "phi"
                demands[each] = demand(each.type, divergent is None or each in divergent, in_parts)
    room = [each.count for each in registers.classes]
    for name, count in (live or {}).items():
        if name not in registers.names:
            raise InputError(f"the target has no register class {name!r}{did_you_mean(name, registers.names)}")
        home = registers.names.index(name)
        room[home] = max(min(_FEWEST, room[home]), room[home] - count)
    return _Allocator(function, registers, demands, folded, liveness).run(calls, room)


class _Walk:
    def __init__(
        self,
        function: Function,
        registers: RegisterFile,
        demands: dict[Value, Demand],
        folded: Folded,
        liveness: Liveness,
    ) -> None:
        self.function, self.classes = function, registers.classes
        self.demands, self.folded, self.liveness = demands, folded, liveness
        self.alike: dict[Demand, int] = {}
        """The bits of the values that cross blocks, by what each takes."""
        for value, number in liveness.number.items():
            if demand := demands.get(value):
                self.alike[demand] = self.alike.get(demand, 0) | 1 << number
        self.load: list[int] = []
        """The registers in use, by class."""
        self.live: set[Value] = set()
        self.passing = 0
        """The bits of the live values that the block never mentions. They are not listed in `live`."""

    def up(self, block: Block, order: Sequence[Instruction]) -> Iterator[Instruction]:
        """Each instruction, last first, with `load` and `live` as they are just before it."""
        demands, folded, liveness = self.demands, self.folded, self.liveness
        out = liveness.bits.outs[block.index]
        load = self.load = [0] * len(self.classes)
        for demand, values in self.alike.items():
            if many := (out & values).bit_count():
                for home, count in demand:
                    load[home] += count * many
        mentioned = out & liveness.mentioned[block.index]
        self.passing = out ^ mentioned
        live = self.live = set(BitSet(mentioned, liveness.tracked))
        for instruction in reversed(order):
            if instruction.opcode == "phi":
                return
            if instruction in live:
                live.remove(instruction)
                for home, count in demands.get(instruction, ()):
                    load[home] -= count
            elif instruction in folded:
                continue
            self.at_result(instruction)
            for operand in instruction.operands:
                for value in (operand,) if operand in demands else folded.get(operand, ()):
                    if value not in live and value in demands:
                        live.add(value)
                        for home, count in demands[value]:
                            load[home] += count
            yield instruction

    def at_result(self, instruction: Instruction) -> None:
        """Called when just the values that outlive `instruction` are live."""


class _Allocator(_Walk):
    def run(self, calls: Collection[Instruction], room: list[int]) -> Allocation:
        self.calls, self.allocation = calls, Allocation(self.liveness)
        self.kept, self.passed_calls = [0] * len(room), 0
        self.worths: dict[Value, float] = {}
        self.whole = dict(self.demands)
        nest = control_flow(self.function).nest
        peaks = [0] * len(room)
        # The innermost loops choose first.
        for block in sorted(nest.order, key=self._depth, reverse=True) if nest.cycles else nest.order:
            if not self._fits(block, room, peaks):
                for instruction in self.up(block, _made_late(block)):
                    for home, most in enumerate(room):
                        if self.load[home] > most:
                            self._spill(home, most, instruction)
                        peaks[home] = max(peaks[home], min(self.load[home], most))
        self.allocation.across_calls.update(BitSet(self.passed_calls, self.liveness.tracked))
        used = zip(self.kept, peaks, self.classes, strict=True)
        self.allocation.saved = [max(kept, peak - each.count + each.saved) for kept, peak, each in used]
        return self.allocation

    def _fits(self, block: Block, room: list[int], peaks: list[int]) -> bool:
        """Whether it does as it is written."""
        for _ in self.up(block, block.instructions):
            for home, load in enumerate(self.load):
                if load > peaks[home]:
                    if load > room[home]:
                        return False
                    peaks[home] = load
        return True

    def at_result(self, instruction: Instruction) -> None:
        if instruction in self.calls:
            for home, each in enumerate(self.classes):
                if self.load[home] > each.saved:
                    self._spill(home, each.saved, None)
                self.kept[home] = max(self.kept[home], self.load[home])
            self.allocation.across_calls |= self.live
            self.passed_calls |= self.passing

    def _depth(self, block: Block) -> int:
        cycle = control_flow(self.function).nest.innermost(block)
        return cycle.depth if cycle else 0

    def _worth(self, value: Local) -> float:
        """Its uses, for each block from its first to its last."""
        if value not in self.worths:
            blocks = [user.block for user in value.users]
            indices = [value.block.index if isinstance(value, Instruction) else 0, *(each.index for each in blocks)]
            uses = sum(_LOOP_WEIGHT ** min(self._depth(each), 3) for each in blocks)
            self.worths[value] = uses / (max(indices) - min(indices) + 0.5)
        return self.worths[value]

    def _spill(self, home: int, room: int, user: Instruction | None) -> None:
        """Until the class fits. `user` needs its own operands in registers."""
        in_class = 0
        for demand, values in self.alike.items():
            in_class |= values if home in dict(demand) else 0
        needed = {each for operand in user.operands for each in self.folded.get(operand, (operand,))} if user else ()
        candidates = [
            value
            for value in (*BitSet(self.passing & in_class, self.liveness.tracked), *self.live)
            if isinstance(value, Local) and value not in needed and home in dict(self.demands.get(value, ()))
        ]
        for value in sorted(candidates, key=lambda each: (self._worth(each), each.name)):
            if self.load[home] <= room:
                return
            held = dict(self.demands.get(value, ())).get(home, 0)
            self._evict(_sharing_slot(value), home, max(0, held - (self.load[home] - room)))

    def _evict(self, values: Iterable[Local], home: int, left: int) -> None:
        """Leave each with `left` registers of the class."""
        for value in values:
            before = self.demands.get(value, ())
            if (held := dict(before).get(home, 0)) <= left:
                continue
            after = tuple((each, count) for each, count in (dict(before) | {home: left}).items() if count)
            self.demands[value] = after
            self.allocation.spilled[value] = 1 - left / dict(self.whole[value])[home]
            bit = 1 << self.liveness.number[value] if value in self.liveness.number else 0
            if bit:
                self.alike[before] ^= bit
                self.alike[after] = self.alike.get(after, 0) | bit
            if value in self.live or self.passing & bit:
                self.load[home] -= held - left


def _sharing_slot(value: Local) -> list[Local]:
    """A phi and the value that updates it in its own block are one variable, and spill together."""
    if not isinstance(value, Instruction):
        return [value]
    related = value.operands if value.opcode == "phi" else [user for user in value.users if user.opcode == "phi"]
    return [value, *(each for each in related if isinstance(each, Instruction) and each.block is value.block)]


def _made_late(block: Block) -> list[Instruction]:
    """An order in which each value is made just before its first use. Nothing moves across a store or a call."""
    order: list[Instruction] = []
    waiting: dict[Value, Instruction] = {}

    def place(root: Instruction) -> None:
        stack = [(root, iter(root.operands))]
        while stack:
            if operand := next((each for each in stack[-1][1] if each in waiting), None):
                made = waiting.pop(operand)
                stack.append((made, iter(made.operands)))
            else:
                order.append(stack.pop()[0])

    loads: list[Instruction] = []
    for instruction in block.instructions:
        if instruction.opcode == "phi":
            order.append(instruction)
        elif not instruction.name or (instruction.opcode == "call" and not instruction.intrinsic):
            for earlier in (*instruction.operands, *loads):
                if earlier in waiting:
                    place(waiting.pop(earlier))
            order.append(instruction)
            loads.clear()
        elif any(user.block is block and user.opcode != "phi" and user.name for user in instruction.users):
            waiting[instruction] = instruction
            loads += [instruction] if instruction.opcode == "load" else []
        else:
            place(instruction)
    return order
