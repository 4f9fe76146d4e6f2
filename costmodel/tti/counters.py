"""A counted loop's own work, as LoopStrengthReduce and the back end leave it.

The counter, its test and the branch together are one `trip`. Each array that the counter indexes is one
`trip.stream`, whether the target steps a pointer or scales an index; further accesses to it are at an offset.
Where a folded tail is nearly free, as with SVE's and MVE's predicates, its mask is one `trip.masked`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from costmodel.analysis.cycles import Cycle
from costmodel.ir.types import I1, I32, Type, VectorType, is_scalable
from costmodel.ir.values import Constant, Instruction, Value
from costmodel.tti.cost import Cost, Step
from costmodel.tti.derivation import Prices
from costmodel.tti.legalization import next_power_of_two
from costmodel.tti.memory import only_accessed
from costmodel.tti.nodes import made_by

_COUNTED = Cost(0.0, (Step("part of counting the trips"),))
_LANE_MASK = "get.active.lane.mask"
_PREDICATED = 2
"""The most instructions that folding a tail adds to a trip, on a target that predicates them all."""

_REPLACED = ("add", "icmp.eq", "br", "getelementptr", "address.indexed")


def is_invariant(value: Value, loop: Cycle) -> bool:
    return not isinstance(value, Instruction) or value.block not in loop


def tail_masks(loop: Cycle, prices: Prices, sizes: Prices) -> dict[Instruction, Cost]:
    """The masks of a folded tail, each with its price, if the loads and selects under them cost nothing more."""
    found: dict[Instruction, Cost] = {}
    masks = [each for block in loop.blocks for each in block.instructions if each.details.intrinsic == _LANE_MASK]
    for mask in masks:
        kind = (VectorType(I32, 4, is_scalable(mask.type)),)
        size, cost = sizes.stated("trip.masked", kind), prices.stated("trip.masked", kind)
        if not (cost and size and (size.value or 0) <= _PREDICATED):
            continue
        # A mask that takes no instruction at all is the loop's own count of elements, and there is only one.
        if size.value or (len(masks) == 1 and _fits_one_register(loop, prices)):
            found[mask] = replace(cost, latency=0.0)
            found |= {user: _COUNTED for user in mask.users if user.opcode == "phi" and user.block is loop.header}
    return found


def _fits_one_register(loop: Cycle, prices: Prices) -> bool:
    """Whether each vector does, but for those that a widening reduction never makes."""
    return all(
        each.opcode in ("zext", "sext", "mul", "select") or prices.legalizer.legalize(each.type).parts == 1
        for block in loop.blocks
        for each in block.instructions
        if isinstance(each.type, VectorType) and each.type.scalar != I1
    )


def counting_costs(loop: Cycle, prices: Prices) -> Iterator[tuple[Instruction, str, Cost]]:
    """Each instruction that is part of it, with its operation and its price."""
    if not prices.stated("trip", (I32,)) or any(prices.tables.has_entries(name) for name in _REPLACED[2:]):
        return
    for phi in loop.header.phis:
        steps = [value for value, source in zip(phi.operands, phi.blocks, strict=True) if source in loop]
        step = steps[0] if len(steps) == 1 else None
        if isinstance(step, Instruction) and step.opcode == "add" and not isinstance(step.type, VectorType):  # noqa: SIM102
            if [each for each in step.operands if not is_invariant(each, loop)] == [phi]:  # noqa: SIM102
                if not any(prices.of(name, step.type).hand_written for name in _REPLACED[:2]):
                    yield from _of_counter(phi, step, loop, prices)


def _of_counter(
    phi: Instruction, step: Instruction, loop: Cycle, prices: Prices
) -> Iterator[tuple[Instruction, str, Cost]]:
    arrays: dict[object, None] = {}
    kind: Type = I32
    others = []
    for user in dict.fromkeys([*phi.users, *step.users]):
        if user in (phi, step) or user.block not in loop or user.intrinsic == _LANE_MASK:
            continue
        scaling, addresses = _addresses(user, loop)
        if not addresses:
            others.append(user)
        yield from ((each, "trip.stream", _COUNTED) for each in scaling)
        for address, accessed in addresses:
            if isinstance(accessed, VectorType):
                kind = _share_of(address, accessed, prices)
            if (array := address.operands[0].name) in arrays:
                yield address, "address.offset", prices.of("address.offset", accessed)
            else:
                arrays[array] = None
                yield address, "trip.stream", prices.stated("trip.stream", (kind,)) or prices.of("trip.stream", I32)
            for further in address.users:  # A distance that is fixed, but not known, is an index.
                if further.opcode == "getelementptr" and not isinstance(further.operands[-1], Constant):
                    yield further, "address.offset", prices.of("address.offset", accessed)
    test = made_by(others[0], "icmp") if len(others) == 1 else None
    if test and test.users[0].opcode == "br" and any(is_invariant(each, loop) for each in test.operands):
        cost = prices.stated("trip", (kind,)) or prices.of("trip", I32)
        if phi in test.operands and any(each.block not in loop for each in step.users):
            cost += replace(prices.of("copy", step.type), latency=0.0).because("both counts are needed at once")
        yield step, "trip", cost
        yield from ((each, "trip", _COUNTED) for each in (test, test.users[0]))


def _share_of(address: Instruction, accessed: VectorType, prices: Prices) -> VectorType:
    """What names the rows for an array: four lanes for each register of it that a trip reads, up to eight."""
    registers = len(address.users) * (prices.legalizer.legalize(accessed).parts or 1)
    return VectorType(I32, 4 * min(8, next_power_of_two(registers)), accessed.scalable)


def _addresses(
    user: Instruction, loop: Cycle, depth: int = 3
) -> tuple[list[Instruction], list[tuple[Instruction, Type]]]:
    """If `user` only leads to accesses of arrays: the arithmetic on the way, and each address with what it holds."""
    if sum(not is_invariant(each, loop) for each in user.operands) == 1:
        if user.opcode == "getelementptr" and is_invariant(user.operands[0], loop):
            accessed = only_accessed(user, lambda index: is_invariant(index, loop))
            return [], [(user, accessed)] if accessed else []
        is_linear = user.opcode in ("add", "shl", "mul") or "disjoint" in user.flags
        if is_linear and depth and user.users:
            found = [_addresses(each, loop, depth - 1) for each in user.users]
            if all(addresses for _, addresses in found):
                return [user, *(each for part, _ in found for each in part)], [
                    each for _, part in found for each in part
                ]
    return [], []
