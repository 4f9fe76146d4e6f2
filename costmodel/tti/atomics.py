"""The price of an atomic operation on a GPU.

Its row is named `atomicrmw.OPERATION`, then `.local` for shared memory or `.coarse` for memory that no other device
sees, and then `.wave` if all lanes name one address. There the back end first combines the lanes' values, in a loop.
"""

from __future__ import annotations

from collections.abc import Container

from costmodel.ir.metadata import attachments
from costmodel.ir.types import I32, PointerType
from costmodel.ir.values import Block, Instruction, Value
from costmodel.tables.kinds import CostKind
from costmodel.tti.cost import Cost
from costmodel.tti.info import TargetTransformInfo

COARSE_METADATA = ("!amdgpu.no.fine.grained.memory", "!amdgpu.no.remote.memory")


def has_one_lane(block: Block, divergent: Container[Value]) -> bool:
    """Whether it probably runs in one lane of a wave, as under `if (lane == 0)`."""
    seen = set()
    while len(block.predecessors) == 1 and block not in seen:
        seen.add(block)
        branch = block.predecessors[0].terminator
        if (
            branch.opcode == "br"
            and branch.operands
            and _elects(branch.operands[0], branch.blocks[0] is block, divergent)
        ):
            return True
        block = branch.block
    return False


def _elects(condition: Value, holds: bool, divergent: Container[Value]) -> bool:
    if not isinstance(condition, Instruction):
        return False
    if condition.opcode in ("and" if holds else "or", "select"):
        return any(_elects(each, holds, divergent) for each in condition.operands)
    is_equal = condition.opcode == "icmp" and condition.predicate == ("eq" if holds else "ne")
    return is_equal and condition.operands[1] not in divergent and _is_lane_number(condition.operands[0], divergent)


def _is_lane_number(value: Value, divergent: Container[Value]) -> bool:
    """Whether it differs between lanes through their ids alone, and not through what they loaded."""
    if not isinstance(value, Instruction) or value not in divergent or value.opcode in ("load", "phi"):
        return False
    if value.opcode == "call":
        return ".id." in value.intrinsic or ".mbcnt." in value.intrinsic
    return all(each not in divergent or _is_lane_number(each, divergent) for each in value.operands)


def atomic_cost(
    atomic: Instruction, tti: TargetTransformInfo, kind: CostKind, divergent: Container[Value]
) -> tuple[str, Cost] | None:
    """The row's name, and the price. None if the table has no such row."""
    (pointer, value), gpu = atomic.operands, tti.target.spec.gpu
    if gpu is None or not isinstance(pointer.type, PointerType):
        return None
    is_local = pointer.type.address_space == gpu.local_address_space
    memory = ".local" if is_local else ".coarse" * (COARSE_METADATA[0][1:] in attachments(atomic))
    is_combined = pointer not in divergent and pointer.type.address_space != 0
    name = f"atomicrmw.{atomic.predicate}{memory}{'.wave' * is_combined}"
    is_one_trip = kind is not CostKind.CODE_SIZE and has_one_lane(atomic.block, divergent)
    prices = tti.prices(kind, uniform=is_combined and (is_one_trip or value not in divergent))
    if not prices.tables.has_row(name, (value.type,)):
        return None
    cost = prices.of(name, value.type)
    if atomic.details.ordering != "monotonic" and not is_local and not cost.hand_written:
        ordered, relaxed = (tti.prices(kind).of(each, I32) for each in ("atomicrmw", "atomicrmw.add"))
        cost += (ordered + -1 * relaxed).because("its ordering")
    return name, cost
