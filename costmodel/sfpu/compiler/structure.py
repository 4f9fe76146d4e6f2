"""Turn the control-flow graph into nested predication.

A test disables the lanes that fail it until the end of the enclosing scope, where they are enabled again, or with
SFPCOMPC exchanged for those that passed. A block is laid out, then what it dominates, in order. Where the enabled
lanes are bound for different blocks, each has noted its destination in a register, and a guard tests that. Properly
nested branches, `&&`, and loops with one way out need no guard.

If that would be deeper than the flag stack, the blocks of a loop are laid out in a row, each behind a guard.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from costmodel.sfpu.compiler.graph import Block, Edge, Graph, Loop

_DEEPEST = 5
"""Leaves room on the stack for a select, and for loops around."""


class Guard(NamedTuple):
    """Of the lanes on these edges, those bound for `target` stay enabled."""

    target: Block
    edges: tuple[Edge, ...]


class Scope(NamedTuple):
    body: tuple[Item, ...]
    otherwise: tuple[Item, ...] = ()
    """For the lanes that `body` has disabled."""


class Repeated(NamedTuple):
    loop: Loop
    body: tuple[Item, ...]
    narrows: bool
    """Whether a trip can disable lanes for the trips after it."""


Item = Block | Guard | Scope | Repeated


class _Part(NamedTuple):
    """Some code, with the edges that lanes are on at its end: those enabled, and those disabled."""

    items: tuple[Item, ...]
    enabled: tuple[Edge, ...]
    disabled: tuple[Edge, ...] = ()
    depth: int = 0
    ends_trip: bool = False


def _targets(edges: Iterable[Edge]) -> set[Block]:
    return {edge.target for edge in edges}


def _closed(part: _Part) -> _Part:
    return _Part((Scope(part.items),), part.enabled + part.disabled, (), part.depth + 1, part.ends_trip)


def _own(block: Block) -> _Part:
    if block.is_latch:
        return _Part((block,), (block.edges[1],), ends_trip=True)
    return _Part((block,), tuple(block.edges[:1]), tuple(block.edges[1:]))


def _guarded(arriving: tuple[Edge, ...], block: Block, region: _Part) -> _Part:
    others = tuple(edge for edge in arriving if edge.target is not block)
    guard = (Guard(block, arriving),) if others else ()
    return region._replace(items=guard + region.items, disabled=others + region.disabled)


def _followed(part: _Part, block: Block, region: _Part, later: set[Block]) -> _Part:
    """`part`, and then `region` for the lanes that are bound for its first block."""
    waiting = _targets(part.disabled)
    if waiting == {block} and block not in _targets(part.enabled) and not region.ends_trip:
        edges = part.enabled + region.enabled + region.disabled
        return _Part((Scope(part.items, region.items),), edges, (), max(part.depth, region.depth) + 1)
    if block in waiting:
        part = _closed(part)
    elif region.disabled and waiting & later and waiting.isdisjoint(_targets(region.enabled + region.disabled)):
        region = _closed(region)  # Then the lanes that wait are just those of an `else`.
    region = _guarded(part.enabled, block, region)
    disabled, depth = part.disabled + region.disabled, max(part.depth, region.depth)
    return _Part(part.items + region.items, region.enabled, disabled, depth, region.ends_trip)


def _in_a_row(members: list[tuple[Block, _Part]]) -> _Part:
    items: list[Item] = []
    pending: tuple[Edge, ...] = ()
    depth = 0
    for block, own in members[:-1]:
        part = _closed(_guarded(pending, block, own))
        items += part.items
        pending, depth = part.enabled, max(depth, part.depth)
    last = _guarded(pending, *members[-1])
    return last._replace(items=(*items, *last.items), depth=max(depth, last.depth))


def structure(graph: Graph) -> tuple[Item, ...]:
    """Seen from outside, a loop is one node that stands in its header's place."""
    children: defaultdict[Block | Loop, list[tuple[Block, _Part]]] = defaultdict(list)
    members: defaultdict[Loop | None, list[tuple[Block, _Part]]] = defaultdict(list)

    def region(node: Block | Loop, block: Block, part: _Part, level: Loop | None) -> _Part:
        members[level].append((block, part))
        direct = {edge.target for edge in part.enabled if len(edge.target.incoming) == 1}
        ordered = sorted(children[node], key=lambda child: (child[0] not in direct, child[0].index))
        later = {child for child, _ in ordered}
        for child, below in ordered:
            later.remove(child)
            part = _followed(part, child, below, later)
        return part

    def shallow(part: _Part, level: Loop | None) -> _Part:
        if part.depth <= _DEEPEST:
            return part
        return min(part, _in_a_row(members[level][::-1]), key=lambda each: each.depth)

    for block in reversed(graph.blocks):
        level = block.loop
        part = region(block, block, _own(block), level)
        if block.is_header and level:
            body = shallow(part, level)
            repeated = Repeated(level, body.items, bool(body.disabled))
            part = region(level, block, _Part((repeated,), body.enabled, body.disabled, body.depth), level.parent)
            level = level.parent
        if block.dominator:
            parent: Block | Loop = block.dominator
            around = block.dominator.loop
            while around is not level and around:
                parent, around = around, around.parent
            children[parent].append((block, part))
    return shallow(part, None).items
