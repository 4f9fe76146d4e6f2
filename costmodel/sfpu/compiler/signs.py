"""Find the values that enter a loop as natural numbers, though their ranges do not show it.

Suppose that one is negative. If a branch on the way to the loop then turns the lane away, it is not. If the lane then
stays negative and takes no exit, the loop never ends for it: it has no result, and no `--max-trips` would give it one.
"""

from __future__ import annotations

from collections.abc import Iterator

from costmodel.analysis.ranges import Range
from costmodel.ir.graphs import postorder
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import MIN
from costmodel.sfpu.compiler.graph import Block, Edge, Graph, Loop
from costmodel.sfpu.compiler.ranges import CONDITIONS, NATURAL

_NEGATIVE = Range(MIN, -1)


def assume_signs(graph: Graph, header: Block) -> None:
    entry = header.incoming[0]
    guarded = {word: graph.leaf("argument", NATURAL) for word in _kept_natural(graph, entry)}
    for position, phi in enumerate(header.phis):
        value = entry.values[position]
        if _is_unsure(graph, value) and (
            graph.is_natural(graph.given(guarded, value)) or _traps(graph, header, position)
        ):
            graph.origin = phi.name
            entry.values[position] = graph.make("natural", value)
            graph.narrow()


def _is_unsure(graph: Graph, word: Value) -> bool:
    return graph.range(word).low < 0 <= graph.range(word).high


def _is_shut(graph: Graph, edge: Edge, negative: Value) -> bool:
    """Whether no lane takes the edge in which that word is negative."""
    condition = edge.source.condition
    if not condition:
        return False
    return graph.given({negative: graph.leaf("argument", _NEGATIVE)}, condition).number == (
        edge is not edge.source.edges[0]
    )


def _kept_natural(graph: Graph, edge: Edge) -> Iterator[Value]:
    """The words that the branches before this edge, back to the last join, let through only if they are natural."""
    while True:
        tested = postorder(
            filter(None, [edge.source.condition]), lambda node: node.arguments if node.op in CONDITIONS else ()
        )
        yield from (word for word in tested if _is_unsure(graph, word) and _is_shut(graph, edge, word))
        if len(edge.source.incoming) != 1:
            return
        edge = edge.source.incoming[0]


def _is_inside(block: Block, loop: Loop) -> bool:
    around = block.loop
    while around and around is not loop:
        around = around.parent
    return around is loop


def _traps(graph: Graph, header: Block, position: int) -> bool:
    """Whether a lane never leaves the loop once this phi is negative."""
    loop, phi, back = header.loop, header.phis[position], header.incoming[1]
    assert loop
    blocks = [block for block in graph.blocks if _is_inside(block, loop)]
    if not loop.ends_empty or any(block.effects for block in blocks):
        return False
    exits = [edge for block in blocks if block is not back.source for edge in block.edges if edge.target not in blocks]
    stays_negative = graph.range(graph.given({phi: graph.leaf("argument", _NEGATIVE)}, back.values[position])).high < 0
    return stays_negative and bool(exits) and all(_is_shut(graph, edge, phi) for edge in exits)
