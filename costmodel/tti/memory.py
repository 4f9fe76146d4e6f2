"""What the surroundings of a load or store do to its price: its address, and its neighbours."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from costmodel.ir.addresses import Addresses, steps
from costmodel.ir.types import Type, VectorType
from costmodel.ir.values import Instruction
from costmodel.tti.cost import FREE, Cost
from costmodel.tti.derivation import Prices


def accessed_type(access: Instruction) -> Type:
    return access.type if access.opcode == "load" else access.operands[0].type


def adjacent_accesses(accesses: Sequence[Instruction], addresses: Addresses) -> set[Instruction]:
    """The scalar loads and stores of one block that touch another of their kind, which a back end may merge."""
    streams: dict[Hashable, dict[int, Instruction]] = {}
    for access in accesses:
        ty = accessed_type(access)
        if access.is_simple and not isinstance(ty, VectorType):
            address = addresses.of(access.operands[-1])
            streams.setdefault((address.stream, access.opcode, ty), {})[address.offset] = access
    adjacent: set[Instruction] = set()
    for stream in streams.values():
        if len(stream) > 1:
            size = addresses.layout.store_size(accessed_type(next(iter(stream.values()))))
            adjacent.update(access for at, access in stream.items() if at + size in stream or at - size in stream)
    return adjacent


def _only_accessed(pointer: Instruction, depth: int = 2) -> Type | None:
    """The type loaded or stored through `pointer`, perhaps at an offset, if nothing else is done with it."""
    accessed = None
    for user in pointer.users:
        if user.opcode == "load" or (user.opcode == "store" and user.operands[0] is not pointer):
            accessed = accessed_type(user)
        elif user.opcode != "getelementptr" or not depth or (accessed := _only_accessed(user, depth - 1)) is None:
            return None
    return accessed


def address_cost(gep: Instruction, prices: Prices, addresses: Addresses) -> tuple[str, Cost]:
    """A `getelementptr` folds into the addressing mode of the accesses that use it, or else is arithmetic."""
    found = steps(gep, addresses.layout)
    if found is None:
        return "add", prices.of("add", gep.type)
    variables, offset = found
    if not variables and not offset:
        return "getelementptr", FREE
    accessed = _only_accessed(gep)
    if not variables:
        name, types = ("getelementptr.offset", ()) if accessed is None else ("address.offset", (accessed,))
        return name, prices.of(name, *types)
    cost = prices.of("getelementptr") if accessed is None else prices.of("address.indexed", accessed)
    for _ in variables[1:]:
        cost += prices.of("getelementptr")
    return "getelementptr" if accessed is None else "address.indexed", cost
