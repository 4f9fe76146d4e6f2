"""What the surroundings of a load or store do to its price: its address, and its neighbours."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from costmodel.ir.addresses import Addresses, steps
from costmodel.ir.layout import DataLayout
from costmodel.ir.ops import Family, op
from costmodel.ir.types import I32, Type, VectorType
from costmodel.ir.values import Constant, Instruction, Value
from costmodel.tti.charges import Charges
from costmodel.tti.cost import FREE, Cost
from costmodel.tti.nodes import made_by


def accessed_type(access: Instruction) -> Type:
    return access.type if access.opcode == "load" else access.operands[0].type


def adjacent_accesses(accesses: Sequence[Instruction], addresses: Addresses) -> set[Instruction]:
    """The scalar loads and stores of one block that touch another of their kind, which a back end may merge."""
    streams: dict[Hashable, dict[int, Instruction]] = {}
    for access in accesses:
        ty = accessed_type(access)
        is_gathered = len(access.users) == 1 and access.users[0].opcode == "insertelement"
        if access.is_simple and not isinstance(ty, VectorType) and not is_gathered:
            address = addresses.of(access.operands[-1])
            streams.setdefault((address.stream, access.opcode, ty.text), {})[address.offset] = access
    adjacent: set[Instruction] = set()
    for stream in streams.values():
        if len(stream) > 1:
            size = addresses.layout.store_size(accessed_type(next(iter(stream.values()))))
            adjacent.update(access for at, access in stream.items() if at + size in stream or at - size in stream)
    return adjacent


def only_accessed(
    pointer: Instruction, is_fixed: Callable[[Value], bool] = lambda index: isinstance(index, Constant), depth: int = 2
) -> Type | None:
    """The type loaded or stored through `pointer`, perhaps at a fixed offset, if nothing else is done with it."""
    accessed = None
    for user in pointer.users:
        if user.opcode == "load" or user.intrinsic in ("masked.load", "vp.load"):
            accessed = user.type
        elif (user.opcode == "store" or user.intrinsic in ("masked.store", "vp.store")) and user.operands[
            0
        ] is not pointer:
            accessed = user.operands[0].type
        elif (
            user.opcode != "getelementptr"
            or not depth
            or not all(map(is_fixed, user.operands[1:]))
            or (accessed := only_accessed(user, is_fixed, depth - 1)) is None
        ):
            return None
    return accessed


def _stepping(scale: int) -> str:
    """The operation that adds an index times `scale` to a pointer."""
    if scale & (scale - 1):
        return "getelementptr.scaled"
    return "getelementptr.bytes" if scale <= 1 else "getelementptr" if scale <= 8 else "getelementptr.wide"


class AddressPrice(NamedTuple):
    operation: str
    cost: Cost
    folds: bool
    """Whether it is part of its users' addressing mode, and so takes no register."""
    shift: Instruction | None = None
    """The `shl` or `zext` of its index, if that is part of it."""


def _is_counter(index: Value) -> bool:
    """Whether it is a phi to which each trip of a loop adds a constant."""
    if not isinstance(index, Instruction) or index.opcode != "phi":
        return False
    return any(
        isinstance(step, Instruction)
        and step.opcode == "add"
        and step.operands[0] is index
        and isinstance(step.operands[1], Constant)
        for step in index.operands
    )


def _scaling(index: Value, gep: Instruction) -> tuple[Instruction, int] | None:
    """The `shl` and its factor, if an index of bytes is shifted only to scale it."""
    shift = made_by(index, "shl")
    if shift and shift.block is gep.block and isinstance(by := shift.operands[1], Constant) and by.value in (1, 2, 3):
        return shift, 1 << int(by.value)
    return None


def lane_offset_cost(gep: Instruction, charges: Charges, layout: DataLayout) -> AddressPrice | None:
    """On a GPU, an access adds a lane's 32-bit offset to a uniform base. None unless the offset surely fits."""
    found, index = steps(gep, layout), gep.operands[-1]
    if not (found and len(found[0]) == 1 and isinstance(index, Instruction) and index.opcode == "zext"):
        return None
    narrow, scale = index.operands[0], found[0][0][1]
    is_bounded = isinstance(narrow, Instruction) and (
        narrow.opcode in ("and", "lshr", "urem") or bool(narrow.intrinsic)
    )
    if only_accessed(gep) is None or not (scale == 1 or narrow.type.bits < 32 or is_bounded):
        return None
    cost = FREE if scale == 1 else charges.of("a lane's offset is scaled", "shl(_,const)", I32)
    is_only_indexing = all(user.opcode == "getelementptr" for user in index.users)
    return AddressPrice("address.indexed", cost, scale == 1, index if is_only_indexing else None)


def address_cost(gep: Instruction, charges: Charges, layout: DataLayout) -> AddressPrice:
    """A `getelementptr` folds into the addressing mode of the accesses that use it, or else is arithmetic."""
    prices, found = charges.prices, steps(gep, layout)
    if found is None:
        offsets = [each.type for each in gep.operands[1:] if isinstance(each, Constant) and each.elements]
        made = (prices.of("const.vector", ty) for ty in offsets)
        return AddressPrice("add", sum(made, prices.of("add", gep.type)), False)
    variables, offset = found
    if not variables and not offset:
        return AddressPrice("getelementptr", FREE, True)
    accessed = only_accessed(gep)
    if not variables:
        if accessed is not None:
            return AddressPrice("address.offset", prices.of("address.offset", accessed), True)
        is_step = all(user.opcode in ("getelementptr", "load") for user in gep.users)  # It joins the next offset.
        name = "getelementptr.offset"
        return AddressPrice(name, FREE if is_step and gep.users else prices.of(name), is_step)
    (index, scale), shift = variables[-1], None
    if scale == 1 and (scaling := _scaling(index, gep)) and not prices.of("shl", index.type).hand_written:
        shift, scale = scaling
    name = _stepping(scale)
    if accessed is not None and name in ("getelementptr", "getelementptr.bytes"):
        if offset or any(user.opcode == "getelementptr" for user in gep.users):
            name = "address.displaced"
        elif scale == 1 or scale == layout.size(accessed.scalar):
            name = "address.bytes" if scale == 1 else "address.indexed"
    if isinstance(accessed, VectorType) and op(name).family is Family.ADDRESS:
        name = "address.indexed"
    cost = prices.of(name, accessed) if accessed is not None and op(name).family is Family.ADDRESS else prices.of(name)
    if (
        not shift
        and not cost.hand_written
        and _is_counter(index)
        and (step := prices.of("getelementptr.offset")) < cost
    ):
        name, cost = "getelementptr.offset", step  # LoopStrengthReduce steps the pointer itself.
    folds = cost.value == 0 and len(variables) == 1
    for _, scale in variables[:-1]:
        cost = charges.plus(cost, prices.of(_stepping(scale)))
    return AddressPrice(name, cost, folds, shift)
