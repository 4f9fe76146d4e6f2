"""What is known of each lane of a wave: the bits of a value there, and whether the lane can reach a block.

A shuffle's index and a test such as `id % 32 == 0` are functions of the lane's number, so they are evaluated for each
lane in turn. A set of lanes is an integer with a bit for each.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from math import prod

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.divergence import analyze_divergence
from costmodel.analysis.known_bits import Bits, bits_of, is_followed, result_bits
from costmodel.analysis.sources import required_group_size, wave_lanes
from costmodel.ir.graphs import closure
from costmodel.ir.types import IntType
from costmodel.ir.values import Block, Function, Instruction, Value
from costmodel.tables.gpu import GpuSection
from costmodel.tables.target import Target
from costmodel.tti.calls import is_kernel

_DEEPEST = 16
_ID_BITS = 10
"""A work-group has at most 1024 work-items."""


def members(lanes: int) -> Iterator[int]:
    return (lane for lane in range(lanes.bit_length()) if lanes >> lane & 1)


class Wave:
    """One function's. With `trusts_ids`, the low bits of the work-item's x are taken to be the lane's number."""

    def __init__(self, function: Function, target: Target, *, trusts_ids: bool = False) -> None:
        self.function, self.target = function, target
        self.gpu = target.spec.gpu or GpuSection()
        self.size = wave_lanes(function, target)
        self.everyone = (1 << self.size) - 1
        self._ids = target.spec.divergence.work_item_ids if target.spec.divergence else ()
        self._trusts_ids = trusts_ids or self._rows_are_whole()
        self._values: dict[Value, Sequence[Bits]] = {}
        self._reaching: dict[Block, int] = {}

    def _rows_are_whole(self) -> bool:
        """Lanes are numbered along x first. A kernel that never asks for y or z has groups of one row."""
        if group := required_group_size(self.function):
            return group[0] % self.size == 0 or group[1:] == (1, 1)
        calls = [each for each in self.function.instructions() if each.opcode == "call"]
        unasked = {f"amdgpu-no-workitem-id-{axis}" for axis in "yz"} <= self.function.attributes.keys()
        is_flat = unasked or all(each.intrinsic and each.intrinsic not in self._ids[1:] for each in calls)
        return is_kernel(self.function) and is_flat

    def bits(self, value: Value, depth: int = 0) -> Sequence[Bits]:
        """For each lane."""
        if value not in self._values:
            self._values[value] = self._evaluate(value, depth)
        return self._values[value]

    def _evaluate(self, value: Value, depth: int) -> Sequence[Bits]:
        lanes, leaf = range(self.size), [Bits.of_leaf(value)] * self.size
        if not isinstance(value.type, IntType) or depth > _DEEPEST:
            return leaf
        if value.op == "amdgcn.wavefrontsize":
            return [Bits(self.size, self.size)] * self.size
        if value.op in self._ids[:1] and self._trusts_ids:
            return [Bits(lane, lane | (1 << _ID_BITS) - self.size) for lane in lanes]
        if value.op.startswith("amdgcn.mbcnt.") and value.arguments[0].number == -1:
            counts = [min(lane, 32) if value.op.endswith("lo") else max(lane - 32, 0) for lane in lanes]
            starts = self.bits(value.arguments[1], depth + 1)
            return [result_bits("add", [Bits(n, n), start], 32, 32) for n, start in zip(counts, starts, strict=True)]
        if value.op == "phi":
            self._values[value] = leaf  # For what it depends on in a loop.
            arms = zip(*(self.bits(each, depth + 1) for each in value.arguments), strict=True)
            return [reduce(Bits.either, each) for each in arms]
        if not is_followed(value):
            return leaf
        columns = list(zip(*(self.bits(each, depth + 1) for each in value.arguments), strict=True))
        results = {operands: bits_of(value, operands) for operands in set(columns)}
        return [results[operands] for operands in columns]

    def where(self, condition: Value, holds: bool) -> int:
        """The lanes in which the condition may have that value."""
        return sum(1 << lane for lane, bits in enumerate(self.bits(condition)) if bits.number != (not holds))

    def reaching(self, block: Block) -> int:
        """The lanes that may run it."""
        flow, path = control_flow(self.function), []
        at: Block | None = block
        while at and at not in self._reaching:
            path.append(at)
            at = flow.immediate_dominator(at)
        lanes = self._reaching[at] if at else self.everyone
        for each in reversed(path):
            if len(each.predecessors) == 1:
                lanes &= self.taking(each.predecessors[0].terminator, each)
            self._reaching[each] = lanes
        return lanes

    def taking(self, branch: Instruction, target: Block) -> int:
        is_choice = branch.opcode == "br" and len(set(branch.blocks)) == 2
        return self.where(branch.operands[0], branch.blocks[0] is target) if is_choice else self.everyone

    @cached_property
    def divergent(self) -> frozenset[Value]:
        return frozenset(analyze_divergence(self.function, self.target).causes)

    @cached_property
    def _parted(self) -> set[Block]:
        """The blocks between a divergent branch and the one where its paths meet."""
        flow, parted = control_flow(self.function), set()
        for block in flow.nest.order:
            if len(block.successors) > 1 and block.terminator in self.divergent and block not in parted:
                parted |= _before(flow.immediate_post_dominator(block), block.successors)
        return parted

    def active_sets(self, block: Block) -> list[int] | None:
        """Each set of lanes with which the block can run; None if it can be any. A group's last wave may be short."""
        if not is_kernel(self.function) or block in self._parted:
            return None
        group, attributes = required_group_size(self.function), self.function.attributes
        if group and prod(group) % self.size == 0 and attributes.get("uniform-work-group-size") != "false":
            return [self.everyone]
        return [self.everyone >> missing for missing in range(self.size)]


def _before(end: Block | None, starts: Sequence[Block]) -> set[Block]:
    reached = closure(starts, lambda each: () if each is end else each.successors)
    return {each for each in reached if each is not end}
