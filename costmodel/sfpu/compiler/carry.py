"""Carry a value round a loop negated, where the loop has the negation anyway and has a use for it.

SFPIADD overwrites what it subtracts, so the gap between a pair is computed as `smaller - larger`, which also tests it,
and then made positive. The lowest set bit of `a` is `a & -a`. If the next trip wants that of the gap, the phi had
better hold `-a`: one SFPABS then gives both.
"""

from __future__ import annotations

from costmodel.sfpu.compiler.algebra import MAX, Node
from costmodel.sfpu.compiler.graph import Graph
from costmodel.sfpu.compiler.ranges import is_gap


def carry_negations(graph: Graph) -> None:
    counted = {node.operands[0] for node in graph.prune() if node.op == "cttz"}
    replaced: dict[Node, Node] = {}
    for block in graph.blocks:
        for position, phi in enumerate(block.phis if block.is_header else ()):
            entry, back = (edge.values for edge in block.incoming)
            if phi in counted and phi.low >= 0 and is_gap(back[position]):
                graph.origin = phi.name
                entry[position] = graph.make("sub", 0, entry[position])
                back[position] = graph.make("sub", *back[position].operands[::-1])
                block.phis[position] = negated = graph.unique("phi")
                graph.homes[negated] = block
                negated.low, negated.high = -MAX, 0
                replaced[phi] = graph.make("abs", negated)
    if replaced:
        graph.substitute(replaced)
