"""Stack variables: the `alloca`s that are only ever loaded and stored whole, as `clang -O0` writes a C variable."""

from __future__ import annotations

from dataclasses import dataclass, field

from costmodel.ir.values import Constant, Function, Instruction, Value


@dataclass(frozen=True)
class StackVariables:
    """A variable goes by its `alloca`."""

    variables: list[Instruction] = field(default_factory=list)
    in_memory: list[Instruction] = field(default_factory=list)
    """The other `alloca`s: arrays, volatile ones, and those whose address is taken. Their contents are not tracked."""
    loads: dict[Instruction, Instruction] = field(default_factory=dict)
    stores: dict[Instruction, Instruction] = field(default_factory=dict)
    """Each load and each store, with its variable."""
    addresses: set[Value] = field(default_factory=set)
    """The variables, and their casts to another address space."""


def find_variables(function: Function) -> StackVariables:
    found = StackVariables()
    for alloca in function.instructions():
        if alloca.opcode != "alloca":
            continue
        addresses = [alloca]
        for address in addresses:
            addresses += (user for user in address.users if user.opcode == "addrspacecast")
        is_single = all(isinstance(count, Constant) and count.value == 1 for count in alloca.operands)
        uses = [(address, user) for address in addresses for user in address.users]
        if is_single and all(_is_whole_access(alloca, address, user) for address, user in uses):
            found.variables.append(alloca)
            found.addresses.update(addresses)
            found.loads.update((user, alloca) for _, user in uses if user.opcode == "load")
            found.stores.update((user, alloca) for _, user in uses if user.opcode == "store")
        else:
            found.in_memory.append(alloca)
    return found


def _is_whole_access(alloca: Instruction, address: Value, user: Instruction) -> bool:
    if user.opcode not in ("load", "store"):
        return user.opcode == "addrspacecast" or user.intrinsic.startswith("lifetime.")
    data = user if user.opcode == "load" else user.operands[0]
    return data is not address and data.type == alloca.details.element_type and "volatile" not in user.flags
