"""Which instructions write memory, and which pointers are known to name different objects."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

from costmodel.ir.addresses import Addresses, accessed
from costmodel.ir.metadata import attached, node_of
from costmodel.ir.values import CALLS, Argument, Global, Instruction, Module, Value

_WRITERS = frozenset({"store", "fence", "atomicrmw", "cmpxchg", "va_arg", "catchpad", "cleanuppad"})


def may_write(instruction: Instruction) -> bool:
    """Whether it writes memory that a load can see, or orders accesses to it."""
    if instruction.opcode not in CALLS:
        return instruction.opcode in _WRITERS or not instruction.is_simple
    effects = instruction.block.function.module.call_attributes(instruction).get("memory", "readwrite").split(", ")
    has_bundles = len(instruction.operands) > len(instruction.arguments) + 1 and instruction.intrinsic != "assume"
    return has_bundles or any("write" in each and not each.startswith("inaccessiblemem") for each in effects)


def are_apart(module: Module, one: Value, other: Value) -> bool:
    """Whether two base pointers are known to be different objects."""
    kinds = {_kind(module, one), _kind(module, other)}
    return one.name != other.name and "" not in kinds and (kinds == {"global"} or "local" in kinds)


class Extent(NamedTuple):
    """The bytes that an access touches, from `start` to before `end`, in the terms of an `Address`."""

    base: Value
    stream: Hashable
    start: int
    end: float

    @classmethod
    def of(cls, access: Instruction, addresses: Addresses) -> Extent:
        ty, (base, stream, _, start) = accessed(access).type, addresses.of(access.operands[-1])
        return cls(base, stream, start, math.inf if "vscale" in ty.text else start + addresses.layout.store_size(ty))

    def may_overlap(self, other: Extent, module: Module) -> bool:
        if self.stream == other.stream:
            return self.start < other.end and other.start < self.end
        return not are_apart(module, self.base, other.base)


def differ_in_type(one: Instruction, other: Instruction) -> bool:
    """Whether type-based alias analysis keeps two accesses apart, as it does a `float` and a `double`."""
    first, second = _types(one), _types(other)
    return bool(first and second) and first[-1] == second[-1] and first[0] not in second and second[0] not in first


def _types(access: Instruction) -> list[str]:
    """The scalar type of its `!tbaa` tag, and then each wider one up to the root; none for any other kind of tag."""
    module, tag = access.block.function.module, attached(access, "tbaa").operands
    types = [tag[1]] if len(tag) == 3 else []
    while types and (node := node_of(module, types[-1])).tag and node.operands[2:] == ("i64 0",):
        types.append(node.operands[1])
    return types if types and node.tag and len(node.operands) == 1 else []


def _kind(module: Module, base: Value) -> str:
    """`local` is an object that no other argument or global names."""
    if isinstance(base, Argument):
        return "local" if "noalias" in base.attributes else "argument"
    if isinstance(base, Global) and base.name in module.globals:
        return "global" if module.globals[base.name].is_object else ""
    return "local" if isinstance(base, Instruction) and base.opcode == "alloca" else ""
