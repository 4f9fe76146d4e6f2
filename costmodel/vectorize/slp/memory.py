"""Whether loads may be delayed to the last of them. In doubt, an instruction writes whatever a load reads."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

from costmodel.ir.addresses import Addresses
from costmodel.ir.values import CALLS, Argument, Block, Global, Instruction, Value
from costmodel.vectorize.slp.graph import Access

_MOST_WRITERS = 128
"""With more than this between the loads, we give up, so that the time stays linear."""

_WRITERS = frozenset({"store", "fence", "atomicrmw", "cmpxchg", "va_arg", "catchpad", "cleanuppad"})


class Memory:
    """The instructions of one block that write memory or order accesses to it."""

    def __init__(self, block: Block, addresses: Addresses) -> None:
        self._module = block.function.module
        self._addresses = addresses
        self.layout = addresses.layout
        self._writers = [instruction for instruction in block.instructions if self._writes(instruction)]
        self._indices = [writer.index for writer in self._writers]

    def _writes(self, instruction: Instruction) -> bool:
        if instruction.opcode not in CALLS:
            return instruction.opcode in _WRITERS or not instruction.is_simple
        effects = self._module.call_attributes(instruction).get("memory", "readwrite").split(", ")
        has_bundles = len(instruction.operands) > len(instruction.arguments) + 1 and instruction.intrinsic != "assume"
        return has_bundles or any("write" in each and not each.startswith("inaccessiblemem") for each in effects)

    def is_quiet(self, first: Instruction, last: Instruction) -> bool:
        """Whether nothing at all is written between the two."""
        return bisect_left(self._indices, first.index) == bisect_left(self._indices, last.index)

    def obstacle(self, accesses: Sequence[Access], size: int) -> Instruction | None:
        """An instruction among the loads, each of `size` bytes from one base, that may write what they read."""
        places = [access.anchor.index for access in accesses]
        first, last = bisect_left(self._indices, min(places)), bisect_left(self._indices, max(places))
        if last - first > _MOST_WRITERS:
            return self._writers[first]
        return next((each for each in self._writers[first:last] if self._may_write(each, accesses, size)), None)

    def _may_write(self, writer: Instruction, accesses: Sequence[Access], size: int) -> bool:
        if writer.opcode != "store" or not writer.is_simple:
            return True
        address = self._addresses.of(writer.operands[1])
        if any(access.stream != address.stream for access in accesses):
            return not self._are_apart(address.base, accesses[0].base)
        stored = writer.operands[0].type
        end = float("inf") if "vscale" in str(stored) else address.offset + self.layout.store_size(stored)
        return any(
            access.anchor.index < writer.index and access.offset < end and address.offset < access.offset + size
            for access in accesses
        )

    def _are_apart(self, one: Value, other: Value) -> bool:
        """Whether two base pointers are known to be different objects."""
        kinds = {self._kind(one), self._kind(other)}
        return one.name != other.name and "" not in kinds and (kinds == {"global"} or "local" in kinds)

    def _kind(self, base: Value) -> str:
        """`local` is an object that no other argument or global names."""
        if isinstance(base, Argument):
            return "local" if "noalias" in base.attributes else "argument"
        if isinstance(base, Global) and base.name in self._module.globals:
            return "" if " alias " in self._module.lines[self._module.globals[base.name]] else "global"
        return "local" if isinstance(base, Instruction) and base.opcode == "alloca" else ""
