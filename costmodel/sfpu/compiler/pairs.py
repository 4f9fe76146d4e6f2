"""Recognise the subtract-and-swap step of a binary GCD: `a, b = min(a, b), max(a, b) - min(a, b)`, of natural numbers.

SFPSWAP and SFPIADD give both, and test the gap, in three cycles. Source has many other ways to say it: two arms that
mirror each other, `abs(a - b)`, or `a != b` a trip before the subtraction.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from itertools import combinations

from costmodel.analysis.combining import are_crossed, name_of
from costmodel.ir.meaning import MIN_MAX
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.graph import Block, Edge, Graph
from costmodel.sfpu.compiler.mirror import merge_mirrored
from costmodel.sfpu.compiler.ranges import NATURAL
from costmodel.sfpu.compiler.signs import assume_signs

_MOST_PHIS = 6
_MOST_NODES = 500


def sort_pairs(graph: Graph) -> None:
    headers = [block for block in graph.blocks if block.is_header and 1 < len(block.phis) <= _MOST_PHIS]
    if not headers or len(graph.prune()) > _MOST_NODES:
        return
    graph.substitute({}, graph.remade)
    merge_mirrored(graph)
    _drop_idle_selects(graph)
    for header in headers:
        _drop_derived(graph, header)
        any(_uncross(graph, header, *pair) for pair in combinations(range(len(header.phis)), 2))
    graph.narrow()
    for header in headers:
        assume_signs(graph, header)
    graph.substitute({}, graph.remade)
    graph.substitute({}, partial(_as_gap, graph, _minimums(graph)))
    _test_by_gaps(graph)
    for header in headers:
        any(_carry_sorted(graph, header, *pair) for pair in combinations(range(len(header.phis)), 2))
    _test_by_gaps(graph)


def _gap(graph: Graph, a: Value, b: Value) -> Value:
    return graph.make("sub", graph.make("smax", a, b), graph.make("smin", a, b))


def _minimums(graph: Graph) -> set[frozenset[Value]]:
    minimums = (node for node in graph.prune() if node.op == "smin")
    return {frozenset(node.arguments) for node in minimums if all(map(graph.is_natural, node.arguments))}


def _as_gap(graph: Graph, sorted_anyway: set[frozenset[Value]], node: Value) -> Value:
    if node.op == "abs" and node.arguments[0].op == "sub" and frozenset(node.arguments[0].arguments) in sorted_anyway:
        return _gap(graph, *node.arguments[0].arguments)
    return _gap(graph, *node.arguments[0].arguments) if graph.is_gap(node) else node


def _test_by_gaps(graph: Graph) -> None:
    gaps = {frozenset(node.arguments[1].arguments): node for node in graph.prune() if graph.is_gap(node)}

    def tested_by_gap(node: Value) -> Value:
        if node.predicate == "slt" and node.arguments[0].number == 0 and graph.is_gap(node.arguments[1]):
            return graph.make("nonzero", node.arguments[1])
        gap = gaps.get(frozenset(node.arguments)) if node.predicate == "eq" else None
        return graph.make("not", graph.make("nonzero", gap)) if gap else node

    graph.substitute({}, tested_by_gap)


def _drop_derived(graph: Graph, header: Block) -> None:
    """A phi that is always a count of another's trailing zeros, or an end of two others, need not be carried."""

    def is_of(node: Value, words: tuple[Value, ...]) -> bool:
        if node.op == "cttz":  # A number and its negation end alike.
            return len(words) == 1 and node.arguments[0] in (words[0], *words[0].arguments[: words[0].op == "abs"])
        return node.op in MIN_MAX and set(node.arguments) == set(words)

    for phi in header.phis:
        first, later = graph.inputs(phi)
        others = combinations([each for each in header.phis if each is not phi], len(later.arguments))
        for sources in others if later.arguments and first.op[1:] == later.op[1:] else ():
            firsts, laters = zip(*map(graph.inputs, sources), strict=True)
            is_alike = first.op == later.op or all(map(graph.is_natural, firsts))
            if is_alike and is_of(first, firsts) and is_of(later, laters):
                graph.origin = phi.name
                graph.substitute({phi: graph.make(later.op, *sources, flags=first.flags & later.flags)})
                graph.prune()
                return


def _where_equal(graph: Graph, a: Value, b: Value) -> Iterator[Edge]:
    """The edges on which either is as good as the other: they are equal, or no lane should be there."""
    equal = graph.make("eq", a, b)
    for block in graph.blocks:
        if block.condition in (equal, graph.make("not", equal)):
            yield block.edges[block.condition is not equal]
        elif block.is_latch and block.loop and block.loop.ends_empty and len(block.edges[1].target.incoming) == 1:
            way_on = block.edges[1].target
            yield from way_on.edges if len(way_on.edges) == 1 and way_on.loop is not block.loop else ()


def _drop_idle_selects(graph: Graph) -> None:
    """A select between two values that are equal on its edge."""
    selects = [node for node in graph.prune() if node.op == "select"]
    for first, second in combinations(selects, 2):
        if are_crossed(first, second):
            older = graph.in_order(first.arguments[1:])[0]
            for edge in _where_equal(graph, *first.arguments[1:]):
                edge.values = [older if value in (first, second) else value for value in edge.values]


def _is_used_only_by(graph: Graph, nodes: Collection[Value], users: Collection[Value]) -> bool:
    others = (node for node in graph.live() if node not in users)
    roots = (root for block in graph.blocks for root in block.roots())
    return not any(used in nodes for used in (*roots, *(each for node in others for each in graph.inputs(node))))


def _uncross(graph: Graph, header: Block, first: int, second: int) -> bool:
    """If nothing tells two phis apart, it does not matter which of them gets which value."""
    entry, back = header.incoming
    pair, before = {header.phis[first], header.phis[second]}, (list(entry.values), list(back.values))
    if not are_crossed(back.values[first], back.values[second]):
        return False
    for edge in entry, back:
        if are_crossed(edge.values[first], edge.values[second]):
            edge.values[first], edge.values[second] = graph.in_order(edge.values[first].arguments[1:])
    symmetric = {node for node in graph.live() if name_of(node) in graph.commutative and set(node.arguments) == pair}
    if _is_used_only_by(graph, pair, symmetric):
        return True
    entry.values, back.values = before
    return False


def _carry_sorted(graph: Graph, header: Block, first: int, second: int) -> bool:
    """If only the smaller of two phis and their gap are used, carry those."""
    a, b = header.phis[first], header.phis[second]
    if not graph.is_natural(a) or not graph.is_natural(b):
        return False
    low, high, gap = graph.make("smin", a, b), graph.make("smax", a, b), _gap(graph, a, b)
    if not (graph.is_gap(gap) and gap in graph.live()):
        return False
    if not (_is_used_only_by(graph, (a, b), (low, high)) and _is_used_only_by(graph, (high,), (gap,))):
        return False
    entry, back = header.incoming
    following = back.values[first], back.values[second]
    for edge in _where_equal(graph, *following):
        edge.values = [graph.make("smin", *following) if value in following else value for value in edge.values]
    carried = {}
    for position, node in (first, low), (second, gap):
        graph.origin = header.phis[position].name
        header.phis[position] = carried[node] = graph.phi(header, NATURAL)
    for edge in entry, back:
        ends = edge.values[first], edge.values[second]
        edge.values[first], edge.values[second] = graph.make("smin", *ends), _gap(graph, *ends)
    graph.substitute(carried)
    graph.prune()
    return True
