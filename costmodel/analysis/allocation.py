"""An estimate of register allocation: which values outlive a call, which registers are saved, which values spill.

Where a block is over-full as written, each value is made just before its first use;
where it still is, the values with the fewest uses for their length spill, as in LLVM's greedy allocator. In a loop of
one block only loads are put off, since llc seldom undoes the interleaving of a vector loop.

Live ranges are found by walking up from each use (Brandner et al., "Computing Liveness Sets for SSA-Form Programs").
A value that meets a block that is far over-full is given up as spilled, so time and memory stay linear.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.registers import Demand, RegisterFile
from costmodel.errors import InputError, did_you_mean
from costmodel.ir.values import Block, Function, Instruction, Local, Value

Folded = Mapping[Value, Sequence[Value]]
"""Values that take no register because their users compute them, each with the values that this keeps live."""

_LOOP_WEIGHT = 8
"""A use in a loop counts for this many outside it."""

_FEWEST = 3
"""Registers that the surroundings never keep for themselves: one instruction's operands."""

_OVERFULL = 64
"""A block is given up on when this many more values than all the registers are live into it."""


@dataclass
class Allocation:
    live_in: list[list[Value]]
    """By block index; without a block's own phis."""
    across_calls: set[Value] = field(default_factory=set)
    spilled: dict[Local, float] = field(default_factory=dict)
    """Each with the share of its registers that live in memory."""
    saved: list[int] = field(default_factory=list)
    """For each class, how many callee-saved registers are used."""


def allocate(
    function: Function,
    registers: RegisterFile,
    calls: Collection[Instruction],
    folded: Folded,
    divergent: Container[Value] | None = None,
    live: Mapping[str, int] | None = None,
) -> Allocation:
    """`live` says how many registers of each class the function's surroundings keep for themselves."""
    room = [each.count for each in registers.classes]
    for name, count in (live or {}).items():
        if name not in registers.names:
            raise InputError(f"the target has no register class {name!r}{did_you_mean(name, registers.names)}")
        home = registers.names.index(name)
        room[home] = max(min(_FEWEST, room[home]), room[home] - count)
    return _Allocator(function, registers, calls, folded, divergent).run(room)


def peak_loads(
    function: Function,
    registers: RegisterFile,
    folded: Folded,
    divergent: Container[Value],
    order: Callable[[Block], Sequence[Instruction]],
) -> list[tuple[int, Instruction | None]]:
    """For each class, the most registers in use and where, with each block's instructions in that `order`."""
    allocator = _Allocator(function, registers, (), folded, divergent)
    peaks: list[tuple[int, Instruction | None]] = [(0, None)] * len(registers.classes)
    for block in control_flow(function).nest.order:
        for instruction in allocator.up(block, order(block)):
            for home, load in enumerate(allocator.load):
                if load > peaks[home][0]:
                    peaks[home] = load, instruction
    return peaks


class _Allocator:
    def __init__(
        self,
        function: Function,
        registers: RegisterFile,
        calls: Collection[Instruction],
        folded: Folded,
        divergent: Container[Value] | None,
    ) -> None:
        self.function, self.classes, self.calls, self.folded = function, registers.classes, calls, folded
        self.allocation = Allocation([[] for _ in function.blocks])
        self.on_edges: list[list[Value]] = [[] for _ in function.blocks]
        """What the phis of each block's successors read from it."""
        self.sources: dict[Value, list[Block]] = {}
        for phi in (phi for block in function.blocks for phi in block.phis):
            for operand, source in phi.incoming:
                self.on_edges[source.index].append(operand)
                self.sources.setdefault(operand, []).append(source)
        self.most = _OVERFULL + sum(each.count for each in self.classes)
        self.demands: dict[Value, Demand] = {}
        demands, spilled, demand = self.demands, self.allocation.spilled, registers.demand
        groups: list[Sequence[Local]] = [function.arguments, *(block.instructions for block in function.blocks)]
        for origin, values in zip([function.blocks[0], *function.blocks], groups, strict=True):
            for value in values:
                if not (users := value.users) or value in folded:
                    continue
                first = users[0]
                is_local = len(users) == 1 and first.block is origin and first.opcode != "phi" and first not in folded
                is_local = is_local or not self._spread(value, origin)
                if value not in spilled:
                    in_parts = is_local and isinstance(value, Instruction) and value.opcode != "phi"
                    demands[value] = demand(value.type, divergent is None or value in divergent, in_parts)
        self.whole = dict(self.demands)
        self.worths: dict[Value, float] = {}
        self.kept = [0] * len(self.classes)
        self.live: set[Value] = set()
        self.load: list[int] = []

    def _spread(self, value: Local, origin: Block) -> bool:
        """Enter a value in the blocks that it is live into. False if it never leaves its own."""
        pending, users, passed = list(self.sources.get(value, ())), list(value.users), set()
        for user in users:
            if user in self.folded:
                if value in self.folded[user] and user not in passed:
                    passed.add(user)
                    users += user.users
            elif user.block is not origin and user.opcode != "phi":
                pending.append(user.block)
        live_in, most = self.allocation.live_in, self.most
        for block in pending:
            live = live_in[block.index]
            if block is origin or (live and live[-1] is value):
                continue
            if len(live) > most:
                self.allocation.spilled[value] = 1.0
                break
            live.append(value)
            pending += block.predecessors
        return bool(pending)

    def run(self, room: list[int]) -> Allocation:
        nest, peaks = control_flow(self.function).nest, [0] * len(room)
        # The innermost loops choose first.
        for block in sorted(nest.order, key=self._depth, reverse=True) if nest.cycles else nest.order:
            if not self._fits(block, room, peaks):
                for instruction in self.up(block, made_late(block, is_loop=block in block.successors)):
                    for home, most in enumerate(room):
                        if self.load[home] > most:
                            self._spill(home, most, instruction)
                        peaks[home] = max(peaks[home], min(self.load[home], most))
        used = zip(self.kept, peaks, self.classes, strict=True)
        self.allocation.saved = [max(kept, peak - each.count + each.saved) for kept, peak, each in used]
        return self.allocation

    def up(self, block: Block, order: Sequence[Instruction], peaks: Sequence[int] = ()) -> Iterator[Instruction]:
        live_in, demands = self.allocation.live_in, self.demands
        out = set(self.on_edges[block.index]).union(*[live_in[each.index] for each in block.successors])
        live = self.live = out & demands.keys()
        load = self.load = [0] * len(self.classes)
        for value in live:
            for home, count in demands[value]:
                load[home] += count
        return walk_up(order, live, load, demands, self.folded, self.calls, self._keep_across_call, peaks)

    def _fits(self, block: Block, room: list[int], peaks: list[int]) -> bool:
        """Whether it does as it is written."""
        for _ in self.up(block, block.instructions, peaks):
            for home, load in enumerate(self.load):
                if load > peaks[home]:
                    if load > room[home]:
                        return False
                    peaks[home] = load
        return True

    def _keep_across_call(self) -> None:
        for home, each in enumerate(self.classes):
            if self.load[home] > each.saved:
                self._spill(home, each.saved, None)
            self.kept[home] = max(self.kept[home], self.load[home])
        self.allocation.across_calls |= self.live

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
        needed = {each for operand in user.operands for each in self.folded.get(operand, (operand,))} if user else set()
        candidates = [
            each for each in self.live - needed if isinstance(each, Local) and home in dict(self.demands[each])
        ]
        for value in sorted(candidates, key=lambda each: (self._worth(each), each.name)):
            if self.load[home] <= room:
                return
            held = dict(self.demands.get(value, ())).get(home, 0)
            self._evict(_sharing_slot(value), home, max(0, held - (self.load[home] - room)))

    def _evict(self, values: Iterable[Local], home: int, left: int) -> None:
        """Leave each with `left` registers of the class."""
        for value in values:
            before = dict(self.demands.get(value, ()))
            if (held := before.get(home, 0)) > left:
                self.demands[value] = tuple((each, count) for each, count in (before | {home: left}).items() if count)
                self.allocation.spilled[value] = 1 - left / dict(self.whole[value])[home]
                self.load[home] -= (held - left) * (value in self.live)
                if not self.demands[value]:  # To pass over all such values again and again would be quadratic.
                    self.live.discard(value)
                    del self.demands[value]


def walk_up(
    order: Sequence[Instruction],
    live: set[Value],
    load: list[int],
    demands: Mapping[Value, Demand],
    folded: Folded,
    calls: Container[Instruction] = (),
    at_call: Callable[[], None] = lambda: None,
    peaks: Sequence[int] = (),
) -> Iterator[Instruction]:
    """Each instruction, last first, with `live` and each class's `load` made what they are just before it.

    `at_call` runs when just the values that outlive one of `calls` are live. Given `peaks`, only the last instruction
    and those at which a class grows beyond its peak are told.
    """
    is_told = True
    for instruction in reversed(order):
        if instruction.opcode == "phi":
            return
        if instruction in live:
            live.remove(instruction)
            for home, count in demands.get(instruction, ()):
                load[home] -= count
        elif instruction in folded:
            continue
        if instruction in calls:
            at_call()
        for operand in instruction.operands:
            if operand in live:
                continue
            for value in (operand,) if operand in demands else folded.get(operand, ()):
                if value not in live and value in demands:
                    live.add(value)
                    for home, count in demands[value]:
                        load[home] += count
                        is_told = is_told or load[home] > peaks[home]
        if is_told:
            yield instruction
            is_told = not peaks


def _sharing_slot(value: Local) -> list[Local]:
    """A phi and the value that updates it in its own block are one variable, and spill together."""
    if not isinstance(value, Instruction):
        return [value]
    related = value.operands if value.opcode == "phi" else [user for user in value.users if user.opcode == "phi"]
    return [value, *(each for each in related if isinstance(each, Instruction) and each.block is value.block)]


def made_late(block: Block, *, is_loop: bool = False) -> list[Instruction]:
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
        elif is_loop and instruction.opcode != "load":
            place(instruction)
        elif any(user.block is block and user.opcode != "phi" and user.name for user in instruction.users):
            waiting[instruction] = instruction
            loads += [instruction] if instruction.opcode == "load" else []
        else:
            place(instruction)
    return order
