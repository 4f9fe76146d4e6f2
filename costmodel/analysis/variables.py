"""Stack variables: the `alloca`s that are only ever loaded and stored whole, as `clang -O0` writes a C variable.

rustc declares each as so many bytes. Those count too, if they are always accessed as one type.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from costmodel.ir.addresses import accessed
from costmodel.ir.graphs import closure
from costmodel.ir.types import I8, VOID, ArrayType, Type
from costmodel.ir.values import Constant, Function, Instruction, Value


@dataclass(frozen=True)
class StackVariables:
    """A variable goes by its `alloca`."""

    variables: dict[Instruction, Type] = field(default_factory=dict)
    """Each with the type that it holds."""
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
        addresses = closure([alloca], lambda each: (user for user in each.users if user.opcode == "addrspacecast"))
        is_single = all(isinstance(count, Constant) and count.value == 1 for count in alloca.operands)
        uses = [(address, user) for address in addresses for user in address.users]
        held = alloca.details.element_type or VOID
        if isinstance(held, ArrayType) and held.element == I8:
            held = next((accessed(user).type for _, user in uses if user.opcode in ("load", "store")), held)
        if is_single and all(_is_whole_access(held, address, user) for address, user in uses):
            found.variables[alloca] = held
            found.addresses.update(addresses)
            found.loads.update((user, alloca) for _, user in uses if user.opcode == "load")
            found.stores.update((user, alloca) for _, user in uses if user.opcode == "store")
        else:
            found.in_memory.append(alloca)
    return found


def _is_whole_access(held: Type, address: Value, user: Instruction) -> bool:
    if user.opcode not in ("load", "store"):
        return user.opcode == "addrspacecast" or user.intrinsic.startswith("lifetime.")
    return accessed(user) is not address and accessed(user).type == held and "volatile" not in user.flags
