"""The price of a function's frame: prologue and epilogue, saved registers, spills, and moves out of a call's way."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from costmodel.analysis.allocation import Allocation, walk_up
from costmodel.analysis.cfg import control_flow
from costmodel.analysis.registers import Demand, RegisterFile
from costmodel.ir.types import DOUBLE, I32, IntType, VectorType, int_type
from costmodel.ir.values import Argument, Function, Instruction, Local, Value
from costmodel.tti.calls import is_kernel
from costmodel.tti.charges import Charges
from costmodel.tti.cost import FREE, Cost


def frame_cost(
    function: Function,
    registers: RegisterFile,
    allocation: Allocation,
    charges: Charges,
    *,
    calls: bool,
    slots: bool,
) -> Cost:
    """Prologue and epilogue together."""
    if is_kernel(function):
        return FREE
    cost = charges.of("the prologue and epilogue of a function that calls", "frame") if calls else FREE
    if slots or allocation.spilled:
        cost = charges.plus(cost, charges.of("the function's stack slots", "frame.locals" if calls else "frame.leaf"))
    keeps_pointer = function.attributes.get("frame-pointer", "none")
    has_pointer = keeps_pointer == "all" or (calls and keeps_pointer.startswith("non-leaf"))
    for each, count in zip(registers.classes, allocation.saved, strict=True):
        ty = int_type(each.bits) if "int" in each.holds else DOUBLE
        if "int" in each.holds and has_pointer:
            count += 1
            cost = charges.plus(cost, charges.of("the function's frame pointer", "copy", ty))
        # Without a call the stack need not stay aligned, so no register is cheaper than the next.
        odd = (count + 1) // 2 if calls else count / 2
        for name, times in (("save.odd", odd), ("save.even", count - odd)):
            if times > 0:
                cost = charges.plus(
                    cost, charges.of("the function saves and restores registers", name, ty, times=times)
                )
    return cost


def repeated_call_costs(
    function: Function, calls: list[Instruction], charges: Charges
) -> Iterator[tuple[Instruction, Cost]]:
    """Where every call gets hidden arguments, as on a GPU, a function that calls twice has to keep them."""
    cost = charges.of("the function keeps hidden arguments for a later call", "frame.repeat")
    may_pay = calls and cost.value and not is_kernel(function)
    if may_pay and (
        len(calls) > 1 or not calls[0].details.callee or control_flow(function).nest.innermost(calls[0].block)
    ):
        yield calls[0], cost


def crowding_costs(function: Function, registers: RegisterFile, charges: Charges) -> Iterator[tuple[Instruction, Cost]]:
    """In a loop, each integer vector beyond the registers that its instructions reach is copied out and back."""
    for home, reach in ((home, each.integer) for home, each in enumerate(registers.classes) if each.integer):
        for block in (each for each in function.blocks if each in each.successors):
            own = set(block.instructions)
            updates = {each for phi in block.phis for each in phi.operands if each in own}
            read = {value for each in own if each.opcode != "phi" for value in each.operands}
            demands: dict[Value, Demand] = {
                each: registers.demand(each.type)
                for each in read | updates
                if isinstance(each.type, VectorType) and isinstance(each.type.scalar, IntType)
                if not (isinstance(each, Instruction) and each.opcode == "load")  # It is put off until there is room.
            }
            live = {each for each in demands if each in updates or each not in own}
            load = [sum(dict(demands[each]).get(at, 0) for each in live) for at in range(len(registers.classes))]
            peak = max(load[home] for _ in walk_up(block.instructions, live, load, demands, {}))
            if peak > reach:
                why, whole = "a vector is out of reach", VectorType(I32, registers.classes[home].bits // 32)
                yield block.terminator, charges.of(why, "copy", whole, times=2 * (peak - reach))


def _bearer(value: Local) -> Instruction:
    """An argument's costs go to its first user that is no return."""
    if isinstance(value, Instruction):
        return value
    return next((user for user in value.users if user.opcode != "ret"), value.users[0])


def register_costs(
    function: Function,
    allocation: Allocation,
    calls: Collection[Instruction],
    on_stack: Collection[Argument],
    charges: Charges,
) -> Iterator[tuple[Instruction, Cost]]:
    """Spills, reloads and copies, each with the instruction that bears it."""
    spilled, across = allocation.spilled, allocation.across_calls
    for value, share in spilled.items():
        if isinstance(value, Instruction) and value.opcode == "phi":  # It is stored by what comes into it.
            is_stored = any(each in spilled for each in value.operands)
        else:
            is_stored = value in on_stack
        if not is_stored:
            yield _bearer(value), charges.of("a value is spilled", "store", value.type, times=share)
        reload = charges.of("a spilled value is reloaded", "load", value.type, times=share)
        for user in {user.block: user for user in value.users if user.opcode != "phi" or user not in spilled}.values():
            yield user, reload
    for value in (*function.arguments, *calls) if across else ():
        if value in across and value not in spilled and value not in on_stack:
            yield _bearer(value), charges.of("a value moves to a register that calls keep", "copy", value.type)
            for user in value.users:
                if user.opcode == "ret":
                    yield user, charges.of("the result is moved into place", "copy", value.type)
