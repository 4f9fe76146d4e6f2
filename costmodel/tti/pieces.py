"""A block as the core sees it: one piece of work for each idiom or lone instruction, and what each waits for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle
from costmodel.ir.values import Block, Instruction, Value
from costmodel.tti.cost import FREE, Cost, total
from costmodel.tti.derivation import Prices
from costmodel.tti.idioms import Path, Tile
from costmodel.tti.selection import Selection


class Piece(NamedTuple):
    result: Instruction
    cost: Cost
    inputs: list[tuple[Value, float]]
    """Each with the cycles from its arrival to the result."""
    last: float
    """The latency of its last machine instruction."""


@lru_cache(maxsize=8192)
def _latencies(tile: Tile, prices: Prices) -> dict[Path, float]:
    """From the operands of each part of an idiom to its result: the parts on the way, but no more than the whole."""
    found: dict[Path, float] = {}
    for path, part in tile.match.walk():
        own = prices.of(part.name, *part.own_types).latency if part.own_types else 0.0
        found[path] = min(tile.cost.latency, own + (found[path[:-1]] if path else 0.0))
    longest = max(found.values())
    return {path: tile.cost.latency if cycles == longest else cycles for path, cycles in found.items()}


def pieces(selection: Selection, blocks: Iterable[Block], loop: Cycle | None = None) -> list[Piece]:
    """In the order of the text. In a `loop`, what is the same on every trip is left out, as it is made beforehand."""
    found = []
    tiles, borne = selection.tiles, selection.borne
    absorbed = selection.absorbed
    invariant: set[Value] = set()
    for block in blocks:
        for instruction in block.instructions:
            if loop is not None and _is_pure(instruction):
                for each in instruction.operands:
                    if isinstance(each, Instruction) and each.block in loop and each not in invariant:
                        break
                else:
                    invariant.add(instruction)
                    continue
            costs = borne.get(instruction, [])
            if loop is None and instruction in selection.fetched:
                costs = costs + selection.fetched[instruction]
            if instruction in absorbed:
                found += [Piece(instruction, _sum(costs), [], 0.0)] if costs else []
            elif tile := tiles.get(instruction):
                found.append(_tile_piece(selection, instruction, tile, costs))
            else:
                cost = replace(_sum(costs), latency=0.0) if instruction.opcode == "phi" and costs else _sum(costs)
                inputs = [(each, cost.latency) for each in instruction.operands]
                found.append(Piece(instruction, cost, inputs, cost.latency))
    return found


def _is_pure(instruction: Instruction) -> bool:
    if instruction.opcode == "call":
        return bool(instruction.intrinsic and instruction.name) and all(
            each.type.scalar.text[:3] != "ptr" for each in instruction.arguments
        )
    return bool(instruction.name) and instruction.opcode not in _IMPURE


_IMPURE = frozenset({"phi", "load", "alloca", "atomicrmw", "cmpxchg", "invoke", "callbr", "va_arg", "landingpad"})


def _sum(costs: list[Cost]) -> Cost:
    return FREE if not costs else costs[0] if len(costs) == 1 else total((each, 1) for each in costs)


def _tile_piece(selection: Selection, root: Instruction, tile: Tile, more: list[Cost]) -> Piece:
    # Spills and constants take ports, but are fetched ahead of their use.
    cost = replace(_sum([tile.cost, *more]), latency=tile.cost.latency) if more else tile.cost
    if not tile.match.absorbed:
        return Piece(root, cost, [(each, cost.latency) for each in root.operands], cost.latency)
    latencies = _latencies(tile, selection.automaton_of(root).prices)
    members = selection.members(root)
    inputs = [
        (operand, latencies[path])
        for member, path in members.items()
        for operand in selection.operands(member)
        if operand not in members
    ]
    return Piece(root, cost, inputs, latencies[()])
