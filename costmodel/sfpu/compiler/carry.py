"""Carry round a loop what one trip has anyway, and the next would compute again."""

from __future__ import annotations

from costmodel.analysis.ranges import Range
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import MAX, MIN, is_negation
from costmodel.sfpu.compiler.graph import Graph


def carry_products(graph: Graph) -> None:
    """A product of phis, or its negation, where the trip before has multiplied their values."""
    products = [node for node in graph.prune() if node.op in ("mul", "fmul")]
    replaced: dict[Value, Value] = {}
    for node in products:
        negated = [node.op == "fmul" and is_negation(each) for each in node.arguments]
        factors = [each.arguments[0] if flag else each for each, flag in zip(node.arguments, negated, strict=True)]
        header, other = (graph.homes.get(each) for each in factors)
        if header and header is other and header.is_header:
            graph.origin = node.name
            firsts, laters = zip(*map(graph.inputs, factors), strict=True)
            if (later := graph.make(node.op, *laters)) in products and later is not node:
                header.phis.append(phi := graph.phi(header, graph.range(graph.make(node.op, *factors))))
                header.incoming[0].values.append(graph.make(node.op, *firsts))
                header.incoming[1].values.append(later)
                replaced[node] = graph.make("xor", phi, MIN * (sum(negated) % 2))
    if replaced:
        graph.substitute(replaced)


def carry_negations(graph: Graph) -> None:
    """A gap whose trailing zeros are counted.

    SFPIADD overwrites what it subtracts, so the gap between a pair is computed as `smaller - larger`, which also tests
    it, and then made positive. The lowest set bit of `a` is `a & -a`. If the next trip wants that of the gap, the phi
    had better hold `-a`: one SFPABS then gives both.
    """
    counted = {node.arguments[0] for node in graph.prune() if node.op == "cttz"}
    replaced: dict[Value, Value] = {}
    for block in graph.blocks:
        for position, phi in enumerate(block.phis if block.is_header else ()):
            entry, back = (edge.values for edge in block.incoming)
            if phi in counted and graph.is_natural(phi) and graph.is_gap(back[position]):
                graph.origin = phi.name
                entry[position] = graph.make("sub", 0, entry[position])
                back[position] = graph.make("sub", *back[position].arguments[::-1])
                block.phis[position] = negated = graph.phi(block, Range(-MAX, 0))
                replaced[phi] = graph.make("abs", negated)
    if replaced:
        graph.substitute(replaced)
