"""A block as the core sees it: one piece of work for each idiom or lone instruction, and what each waits for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle
from costmodel.ir.ops import Family, op
from costmodel.ir.types import PointerType
from costmodel.ir.values import Block, Instruction, Value
from costmodel.tti.cost import FREE, Cost, total
from costmodel.tti.derivation import Prices
from costmodel.tti.idioms import Path, Tile
from costmodel.tti.selection import Selection

_IMPURE = frozenset({"phi", "load", "alloca", "atomicrmw", "cmpxchg", "invoke", "callbr", "va_arg", "landingpad"})


class Piece(NamedTuple):
    result: Instruction
    cost: Cost
    inputs: list[tuple[Value, float]]
    """Each with the cycles from its arrival to the result."""


class Work(NamedTuple):
    pieces: list[Piece]
    """In the order of the text."""
    hoisted: list[Piece]
    """Of a loop: constants, first values and what else is the same on every trip, and so is done ahead of it."""


def work_of(selection: Selection, blocks: Iterable[Block], loop: Cycle | None = None) -> Work:
    work = Work([], [])
    tiles, borne, fetched, absorbed = selection.tiles, selection.borne, selection.fetched, selection.absorbed
    invariant: set[Value] = set()
    for block in blocks:
        for instruction in block.instructions:
            found, costs = work.pieces, borne.get(instruction, [])
            if loop is None:
                costs = costs + fetched[instruction] if instruction in fetched else costs
            else:
                if instruction in fetched:
                    work.hoisted.append(Piece(instruction, _sum(fetched[instruction]), []))
                if _is_hoisted(instruction, loop, invariant):
                    found = work.hoisted
            if instruction in absorbed:
                found += [Piece(instruction, _sum(costs), [])] if costs else []
            elif tile := tiles.get(instruction):
                found.append(_tile_piece(selection, instruction, tile, costs))
            else:
                cost = _sum(costs)
                if selection.prices[instruction].operation == "trip.stream" and costs:
                    cost = replace(cost, latency=0.0)  # The pointer is stepped after it is used.
                inputs = [(each, cost.carried or cost.latency) for each in instruction.operands]
                found.append(Piece(instruction, cost, inputs))
    return work


def _is_hoisted(instruction: Instruction, loop: Cycle, invariant: set[Value]) -> bool:
    opcode = instruction.opcode
    if opcode == "phi":
        return instruction.block is loop.header
    if opcode in _IMPURE or not instruction.name:
        return False
    for each in instruction.operands:
        if isinstance(each, Instruction) and each.block in loop and each not in invariant:
            return False
    if opcode == "call" and (
        not instruction.intrinsic or any(isinstance(each.type.scalar, PointerType) for each in instruction.arguments)
    ):
        return False
    invariant.add(instruction)
    return True


def _sum(costs: list[Cost]) -> Cost:
    return FREE if not costs else costs[0] if len(costs) == 1 else total((each, 1) for each in costs)


@lru_cache(maxsize=8192)
def _latencies(tile: Tile, prices: Prices) -> dict[Path, float]:
    """From the operands of each part of an idiom to its result: the parts on the way, but no more than the whole."""
    found: dict[Path, float] = {}
    root = op(tile.match.operation.name)
    is_link = bool(root.link) and root.family is Family.ARITHMETIC  # Its row is what one more link adds to a chain.
    most = math.inf if is_link else tile.cost.latency
    for path, part in tile.match.walk():
        own = prices.of(part.name, *part.own_types).latency if part.own_types else 0.0
        found[path] = min(most, own + found[path[:-1]] if path else tile.cost.latency if is_link else own)
    longest = max(found.values())
    return {path: most if cycles == longest and not is_link else cycles for path, cycles in found.items()}


def _tile_piece(selection: Selection, root: Instruction, tile: Tile, more: list[Cost]) -> Piece:
    own, node = tile.cost, selection.nodes[root]
    # Spills and constants take ports, but are fetched ahead of their use.
    cost = replace(_sum([own, *more]), latency=own.latency) if more else own
    if not tile.match.absorbed and own.carried in (None, own.latency):
        return Piece(root, cost, [(each, own.latency) for each in selection.operands(root)])
    latencies = _latencies(tile, selection.automaton_of(root).prices)
    if (longest := max(latencies.values())) > cost.latency:
        cost = replace(cost, latency=longest)
    members: dict[Value, Path] = selection.members(root) if tile.match.absorbed else {root: ()}
    inputs = {
        operand: latencies[path]
        for member, path in members.items()
        for operand in selection.operands(member)
        if operand not in members
    }
    if own.carried is not None:
        properties, described = op(node.name), dict(tile.match.absorbed)
        late = [
            each
            for at, each in enumerate(node.operands)
            if at not in described and properties.accumulator in (None, at)
        ]
        for operand in root.operands[:1] if properties.ordered else late:
            if operand in inputs:
                inputs[operand] = own.carried
    return Piece(root, cost, list(inputs.items()))


def in_steps(selection: Selection, pieces: Sequence[Piece]) -> list[Piece]:
    """With each idiom taken apart again, so that its work stands where its instructions do in the text."""
    steps = []
    for piece in pieces:
        tile = selection.tiles.get(piece.result)
        members = selection.members(piece.result) if tile and tile.match.absorbed else {}
        if not tile or len(members) < 2:
            steps.append(piece)
            continue
        prices, whole = selection.automaton_of(piece.result).prices, dict(piece.inputs)
        latencies, shares = _latencies(tile, prices), _shares(tile, prices, frozenset(members.values()))
        for member, path in members.items():
            assert isinstance(member, Instruction)
            after = latencies[path[:-1]] if path else 0.0
            own = max(0.0, latencies[path] - after)
            inputs = [(each, whole[each] - after if each in whole else own) for each in selection.operands(member)]
            cost = shares[path] if path else total([(piece.cost, 1), *((each, -1) for each in shares.values())])
            steps.append(Piece(member, replace(cost, latency=own), inputs))
    place = {block: at for at, block in enumerate(dict.fromkeys(piece.result.block for piece in pieces))}
    return sorted(steps, key=lambda step: (place.get(step.result.block, -1), step.result.index))


@lru_cache(maxsize=8192)
def _shares(tile: Tile, prices: Prices, members: frozenset[Path]) -> dict[Path, Cost]:
    """Of each member but the root. A resource is shared as the members would use it alone."""
    alone = {
        path: dict(prices.of(part.name, *part.own_types).pressure)
        for path, part in tile.match.walk()
        if path in members
    }
    shares = {}
    for path, own in alone.items():
        pressure = tuple(
            (resource, busy * own[resource] / sum(each.get(resource, 0.0) for each in alone.values()))
            for resource, busy in tile.cost.pressure
            if own.get(resource, 0.0) > 0
        )
        cycles = max((busy for _, busy in pressure), default=0.0)
        shares[path] = Cost(cycles, (), pressure, cycles)
    del shares[()]
    return shares
