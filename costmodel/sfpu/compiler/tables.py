"""Constant arrays, which need no memory: the user's coefficients, and those that LLVM makes of a switch or a CRC."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from costmodel.ir.addresses import steps
from costmodel.ir.globals import table_entries
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import as_word
from costmodel.ir.types import FLOAT, IntType
from costmodel.ir.values import Instruction, Value
from costmodel.sfpu.compiler.algebra import immediate, is_const
from costmodel.sfpu.compiler.graph import Graph


class Table(NamedTuple):
    """The load reads `words[position + offset]`."""

    position: Value
    offset: int
    words: tuple[int, ...]


def table_of(instruction: Instruction) -> Table | None:
    """If it loads an element of a constant array, at an address made in its own block, where the index is at hand."""
    return _table_of(instruction) if instruction.opcode == "load" else None


@lru_cache(maxsize=64)
def _table_of(load: Instruction) -> Table | None:
    base, module = load.operands[0], load.block.function.module
    layout, variables, distance = layout_of(module), list[tuple[Value, int]](), 0
    while isinstance(base, Instruction) and base.opcode == "getelementptr" and base.block is load.block:
        if (found := steps(base, layout)) is None:
            return None
        variables += found[0]
        base, distance = base.operands[0], distance + found[1]
    entries = table_entries(module, base, load.type)
    if not entries or len(variables) != 1:
        return None
    position, size = variables[0]
    is_word = load.type == FLOAT or (isinstance(load.type, IntType) and load.type.bits <= 32)
    if not is_word or size != layout.size(load.type) or distance % size:
        return None
    words = (as_word(each.value) if isinstance(each.value, float) else each.value or 0 for each in entries)
    return Table(position, distance // size, tuple(words))


def look_up(graph: Graph, position: Value, entries: Sequence[Value]) -> Value:
    """The commonest entry needs no test, since a position out of range gives poison."""
    make = graph.make
    if is_const(position):
        return entries[immediate(position) % len(entries)]
    ((common, times),) = Counter(entries).most_common(1)
    toggles = _toggles(entries)
    if toggles is not None and len(toggles) < len(entries) - times:
        found = entries[0]
        for bit, toggle in enumerate(toggles):
            found = make("select", make("nonzero", make("and", position, 1 << bit)), make("xor", found, toggle), found)
        return found
    found = common
    for number, entry in enumerate(entries):
        if entry is not common:
            found = make("select", make("eq", position, number), entry, found)
    return found


def _toggles(entries: Sequence[Value]) -> list[int] | None:
    """What each bit of the position flips in the entry, if that is the same whatever the other bits, as in a CRC."""
    if not all(is_const(each) for each in entries):
        return None
    changes = [immediate(each) ^ immediate(entries[0]) for each in entries]
    if any(change != changes[n & -n] ^ changes[n & n - 1] for n, change in enumerate(changes)):
        return None
    return [changes[1 << bit] for bit in range((len(entries) - 1).bit_length())]
