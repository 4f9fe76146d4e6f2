"""Vector loads that have to wait, since no single recent store holds all of their bytes.

A core forwards a store's value to a load that lies inside it. A load that spans several stores waits until those have
reached the cache. Recursive filters do this: `y[i]` is stored, and the next trip loads `y[i - 8 .. i]` as one vector.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import Counters
from costmodel.ir.addresses import Address, Addresses
from costmodel.ir.graphs import walk
from costmodel.ir.layout import layout_of
from costmodel.ir.types import PointerType, VectorType, is_scalable
from costmodel.ir.values import Block, Function, Instruction, Value

STALL_CYCLES = 12.0
"""About what a failed forward adds to a load, on current x86 and Arm cores alike."""

_RECENT_TRIPS, _RECENT_INSTRUCTIONS = 4, 64
_MOST_STORES = 128
_DERIVING = ("getelementptr", "phi", "select")


class Conflict(NamedTuple):
    """On one object, the loads that wait and the stores that they wait for."""

    loads: set[Instruction]
    stores: set[Instruction]

    def stalls(self, runs: Mapping[Block, float]) -> float:
        return min(sum(runs[each.block] for each in accesses) for accesses in self)


def conflicts_of(function: Function) -> list[Conflict]:
    found: dict[frozenset[str], Conflict] = {}
    recent = RecentStores(addresses := Addresses(layout_of(function.module)))
    for load in (each for each in function.instructions() if each.op in ("load", "masked.load")):
        if isinstance(load.type, VectorType) and not load.type.scalable:
            start = addresses.of(load.operands[0]).offset
            if stores := recent.blocking(load, start, start + addresses.layout.size(load.type)):
                conflict = found.setdefault(_objects(load.operands[0]), Conflict(set(), set()))
                conflict.loads.add(load)
                conflict.stores.update(stores)
    return list(found.values())


def _objects(pointer: Value) -> frozenset[str]:
    """The names of the pointers that it is derived from."""
    sources = walk([pointer], lambda each: each.op not in _DERIVING or not isinstance(each.type, PointerType))
    return frozenset(each.name for each in sources if each.op not in _DERIVING and isinstance(each.type, PointerType))


class _Store(NamedTuple):
    instruction: Instruction
    address: Address
    objects: frozenset[str]
    size: int
    stride: int
    """From one trip to the next; zero if it has none that is known."""


class RecentStores:
    """Of one function."""

    def __init__(self, addresses: Addresses) -> None:
        self._addresses, self._objects = addresses, cache(_objects)
        self._stores: dict[Cycle | Block, list[_Store]] = {}

    def _in(self, place: Cycle | Block) -> list[_Store]:
        """Those of a loop without its inner ones, or of a block outside all loops."""
        if place not in self._stores:
            blocks = place.own_blocks if isinstance(place, Cycle) else [place]
            counters = Counters(place) if isinstance(place, Cycle) and not place.latches[1:] else None
            stores = [each for block in blocks for each in block.instructions if each.opcode == "store"]
            self._stores[place] = found = []
            for store in stores[:_MOST_STORES]:
                value, pointer = store.operands
                moves = counters and counters.of(pointer)
                stride = moves.stride.factor if moves and not moves.stride.value else 0
                if not is_scalable(value.type):
                    size = self._addresses.layout.size(value.type)
                    found.append(_Store(store, self._addresses.of(pointer), _objects(pointer), size, stride))
        return self._stores[place]

    def blocking(self, load: Instruction, start: int, end: int) -> list[Instruction]:
        """Those that a vector would wait for, in the place of `load`. It has these offsets from the same address."""
        stream, found, loaded = self._addresses.of(load.operands[0]).stream, [], self._objects(load.operands[0])
        place: Cycle | Block | None = control_flow(load.block.function).nest.innermost(load.block) or load.block
        while place:
            for store, address, objects, size, stride in self._in(place):
                if address.stream != stream:  # Small steps along the same array are taken to be close.
                    waits = 0 < abs(stride) <= end - start > size and not objects.isdisjoint(loaded)
                else:
                    is_just_before = 0 < load.line - store.line <= _RECENT_INSTRUCTIONS
                    trips = range(not is_just_before, _RECENT_TRIPS + 1 if isinstance(place, Cycle) else 1)
                    firsts = (address.offset - trip * stride for trip in trips)
                    waits = any(start - size < at < end and not (at <= start and end <= at + size) for at in firsts)
                found += [store] * waits
            place = place.parent if isinstance(place, Cycle) else None
        return found
