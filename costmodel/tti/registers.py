"""An estimate of register allocation: which values outlive a call, which registers are saved, which values spill.

Liveness is found by walking up from each use (Brandner et al., "Computing Liveness Sets for SSA-Form Programs").
Unlike `analysis.liveness`, the walk gives a value up as spilled once it meets a block that is far over-full, so the
time stays linear. Where more values are live than registers can hold, those with the fewest uses for their
length spill, as in LLVM's greedy allocator.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from costmodel.analysis.cfg import phis
from costmodel.ir.types import FloatType, IntType, PointerType, Type, VectorType
from costmodel.ir.values import Block, Function, Instruction, Local, Value
from costmodel.tables.spec import RegisterClass
from costmodel.tti.info import TargetTransformInfo

_OVERFULL = 2
"""A block is given up on when this many times all the registers are live into it."""


class RegisterClasses:
    def __init__(self, tti: TargetTransformInfo) -> None:
        self._tti = tti
        self.classes: list[RegisterClass] = list(tti.target.spec.registers.values())
        self._homes: dict[str, int | None] = {}

    def home(self, ty: Type) -> int | None:
        """The index of the class that holds a type; None for aggregates, and for opaque registers."""
        if ty.text not in self._homes:
            holds = "vector" if isinstance(ty, VectorType) else "fp" if isinstance(ty, FloatType) else "int"
            is_plain = isinstance(ty.scalar, IntType | FloatType | PointerType) and not self._tti.is_opaque(ty)
            found = (index for index, each in enumerate(self.classes) if is_plain and holds in each.holds)
            self._homes[ty.text] = next(found, None)
        return self._homes[ty.text]

    def places(self, values: Iterable[Value]) -> list[tuple[int | None, int, bool]]:
        """Where each argument is passed: its class, its position in the class, and whether that is on the stack."""
        taken = [0] * len(self.classes)
        places: list[tuple[int | None, int, bool]] = []
        for value in values:
            home = self.home(value.type)
            if home is None or (available := self.classes[home].arguments) is None:
                places.append((home, len(places), False))
                continue
            position = taken[home]
            taken[home] += max(1, -(-value.type.bits // self.classes[home].bits))
            places.append((home, position, taken[home] > available and not isinstance(value.type, VectorType)))
        return places


register_classes = lru_cache(maxsize=64)(RegisterClasses)


@dataclass
class Allocation:
    live_in: list[set[Value]]
    """By block index; without a block's own phis."""
    across_calls: set[Value] = field(default_factory=set)
    spilled: dict[Local, None] = field(default_factory=dict)
    saved: list[int] = field(default_factory=list)
    """For each class, how many callee-saved registers are used."""


def allocate(
    function: Function,
    registers: RegisterClasses,
    calls: Collection[Instruction],
    folded: Mapping[Value, list[Value]],
) -> Allocation:
    """`folded` values take no register, but keep the listed ones live."""
    homes: dict[Value, int] = {}
    groups: list[Sequence[Local]] = [function.arguments, *(block.instructions for block in function.blocks)]
    for values in groups:
        for local in values:
            if local.users and local not in folded and (home := registers.home(local.type)) is not None:
                homes[local] = home
    allocation = Allocation([set() for _ in function.blocks])
    live_out, lengths = _live_ranges(function, homes, folded, allocation, registers)
    classes = registers.classes
    counts, peaks, kept = [each.count for each in classes], [0] * len(classes), [0] * len(classes)

    def spill(live: set[Value], room: int) -> None:
        def worth(value: Value) -> tuple[float, str]:
            assert isinstance(value, Local)
            return len(value.users) / lengths.get(value, 0.5), value.name

        for value in sorted(live, key=worth)[: len(live) - room]:
            assert isinstance(value, Local)
            allocation.spilled[value] = None
            live.remove(value)
            members[homes.pop(value)].remove(value)

    members: list[set[Value]] = [set() for _ in classes]
    for value, index in homes.items():
        members[index].add(value)
    for block in function.blocks:
        lives = [live_out[block.index] & each for each in members]
        for instruction in reversed(block.instructions):
            if instruction.opcode == "phi":
                break
            if instruction in homes:
                lives[homes[instruction]].discard(instruction)
            elif instruction in folded:
                continue
            if instruction in calls:
                for home, live in enumerate(lives):
                    if len(live) > classes[home].saved:
                        spill(live, classes[home].saved)
                    kept[home] = max(kept[home], len(live))
                    allocation.across_calls |= live
            for operand in instruction.operands:
                for value in (operand,) if operand in homes else folded.get(operand, ()):
                    if (home := homes.get(value)) is not None:
                        live = lives[home]
                        live.add(value)
                        if len(live) > peaks[home]:
                            if len(live) > counts[home]:
                                spill(live, counts[home])
                            peaks[home] = len(live)
    allocation.saved = [max(kept[home], peaks[home] - each.count + each.saved) for home, each in enumerate(classes)]
    return allocation


def _live_ranges(
    function: Function,
    homes: dict[Value, int],
    folded: Mapping[Value, list[Value]],
    allocation: Allocation,
    registers: RegisterClasses,
) -> tuple[list[set[Value]], dict[Value, int]]:
    """Fills in `live_in`. Returns each block's live-out set, and through how many blocks each value lives."""
    live_in, most = allocation.live_in, _OVERFULL * sum(each.count for each in registers.classes)
    live_out: list[set[Value]] = [set() for _ in function.blocks]
    lengths: dict[Value, int] = {}
    entry = function.blocks[0]
    edges: dict[Instruction, dict[Value, list[Block]]] = {}
    for phi in (phi for block in function.blocks for phi in phis(block)):
        sources = edges[phi] = {}
        for operand, source in zip(phi.operands, phi.blocks, strict=True):
            sources.setdefault(operand, []).append(source)
    for value in list(homes) if len(function.blocks) > 1 else ():
        assert isinstance(value, Local)
        origin = value.block if isinstance(value, Instruction) else entry
        only = value.users[0]
        if len(value.users) == 1 and only.block is origin and only.opcode != "phi" and only not in folded:
            continue
        pending = []
        users, passed = list(value.users), set()
        for user in users:
            if user.opcode == "phi":
                for source in edges[user].pop(value, ()):
                    live_out[source.index].add(value)
                    pending.append(source)
            elif user in folded:
                if value in folded[user] and user not in passed:
                    passed.add(user)
                    users += user.users
            elif user.block is not origin:
                pending.append(user.block)
        for block in pending:
            live = live_in[block.index]
            if block is origin or value in live:
                continue
            if len(live) > most:
                allocation.spilled[value] = None
                del homes[value]
                break
            live.add(value)
            pending += block.predecessors
        if pending:
            lengths[value] = len(pending)
    for block in function.blocks:
        for successor in block.successors:
            live_out[block.index] |= live_in[successor.index]
    return live_out, lengths
