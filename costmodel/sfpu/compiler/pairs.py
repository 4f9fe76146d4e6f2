"""Say in one way what a loop does with the smaller of two natural numbers and the gap between them.

SFPSWAP and SFPIADD give both, and test the gap, in three cycles. Source has many other ways to say it: two arms that
mirror each other, `abs(a - b)`, or `a != b` a trip before the subtraction.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from costmodel.sfpu.compiler.algebra import MAX, Node
from costmodel.sfpu.compiler.graph import EFFECTS, Block, Edge, Graph, postorder
from costmodel.sfpu.compiler.ranges import is_gap

_MOST_PHIS = 6
_MOST_NODES = 500


def sort_pairs(graph: Graph) -> None:
    headers = [block for block in graph.blocks if block.is_header and 1 < len(block.phis) <= _MOST_PHIS]
    if not headers or len(graph.prune()) > _MOST_NODES:
        return
    for header in headers:
        _recount_zeros(graph, header)
        any(_carry_sorted(graph, header, *pair) for pair in combinations(range(len(header.phis)), 2))
    graph.substitute({}, partial(_as_gap, graph, _minimums(graph)))
    gaps = {frozenset(node.operands[1].operands): node for node in graph.prune() if is_gap(node)}

    def tested_by_gap(node: Node) -> Node:
        gap = gaps.get(frozenset(node.operands)) if node.op == "eq" else None
        return graph.make("not", graph.make("nonzero", gap)) if gap else node

    graph.substitute({}, tested_by_gap)


def _gap(graph: Graph, a: Node, b: Node) -> Node:
    return graph.make("sub", graph.make("smax", a, b), graph.make("smin", a, b))


def _minimums(graph: Graph) -> set[frozenset[Node]]:
    minimums = (node for node in graph.prune() if node.op in ("smin", "umin"))
    return {frozenset(node.operands) for node in minimums if all(each.low >= 0 for each in node.operands)}


def _as_gap(graph: Graph, sorted_anyway: set[frozenset[Node]], node: Node) -> Node:
    if node.op == "abs" and node.operands[0].op == "sub" and frozenset(node.operands[0].operands) in sorted_anyway:
        return _gap(graph, *node.operands[0].operands)
    return node


def _recount_zeros(graph: Graph, header: Block) -> None:
    """A phi that is always another's count of trailing zeros need not be carried."""

    def counts(count: Node, word: Node) -> bool:
        return count.op == "cttz" and count.operands[0] in (word, *word.operands[: word.op == "abs"])

    columns = dict(zip(header.phis, zip(*(edge.values for edge in header.incoming), strict=True), strict=True))
    for count, values in columns.items():
        for word, words in columns.items():
            if all(map(counts, values, words)):
                graph.origin = count.name
                graph.substitute({count: graph.make("cttz", word, detail=min(each.detail for each in values))})
                graph.prune()
                return


def _fork(join: Block) -> tuple[Block, list[Edge]] | None:
    """If the block ends an `if` whose arms only compute values: its start, and the join's edges, `then` first."""
    if join.is_header or len(join.incoming) != 2:
        return None
    starts = {}
    for edge in join.incoming:
        arm = edge.source
        is_arm = len(arm.edges) == len(arm.incoming) == 1 and not arm.effects
        starts[arm.incoming[0] if is_arm else edge] = edge
    fork = next(iter(starts)).source
    return (fork, [starts[edge] for edge in fork.edges]) if fork.condition and set(starts) == set(fork.edges) else None


class _Trip:
    """Every value, given which of the header's two phis is the smaller."""

    def __init__(
        self, graph: Graph, header: Block, smaller: Node, larger: Node, parts: tuple[Node, Node, Node]
    ) -> None:
        self.graph, self.header, (self.low, self.gap, self.high) = graph, header, parts
        self.values = {smaller: self.low, larger: self.high}
        self.is_strict = False
        """Whether it holds only if the two differ."""
        self.forks = {block: fork for block in graph.blocks if (fork := _fork(block))}
        self.decided: set[Block] = set()
        for node in postorder(graph.needed(), self._inputs):
            if node not in self.values:
                graph.origin = node.name
                self.values[node] = self._value(node)

    def _inputs(self, node: Node) -> list[Node]:
        if node.op == "phi" and (fork := self.forks.get(self.graph.homes[node])):
            return [*fork[0].roots(), *self.graph.inputs(node)]
        return list(node.operands)

    def _value(self, node: Node) -> Node:
        operands = tuple(self.values[each] for each in node.operands)
        if node.op == "phi" and (fork := self.forks.get(join := self.graph.homes[node])):
            assert fork[0].condition
            if (condition := self.values[fork[0].condition]).is_const:
                self.decided |= {fork[0], join}
                return self.values[fork[1][not condition.detail].values[join.phis.index(node)]]
        if operands == node.operands or node.op in EFFECTS:
            return node
        if set(operands) == {self.low, self.high}:
            if node.op in ("smin", "umin", "smax", "umax"):
                return self.low if node.op.endswith("min") else self.high
            if node.op in ("slt", "ult"):
                self.is_strict |= operands[0] is self.low
                return self.graph.const(operands[0] is self.low)
            if node.op == "sub":
                return self.gap if operands[0] is self.high else self.graph.make("sub", 0, self.gap)
        if node.op == "abs" and operands[0] is self.graph.make("sub", 0, self.gap):
            return self.gap
        return self.graph.make(node.op, *operands, detail=node.detail)

    def passed(self, edge: Edge) -> list[Node]:
        """Where the pair's next values are known to be equal, or no lane should go, each is as good as the smaller."""
        values = [self.values[each] for each in edge.values]
        pair, source, loop = self.next_pair(), edge.source, self.header.loop
        assert loop
        if source.condition and len(pair) == 2:
            equal = self.graph.make("eq", *pair)
            is_same = self.values[source.condition] is (
                equal if edge is source.edges[0] else self.graph.make("not", equal)
            )
        else:
            is_way_on = source.loop is not loop and [each.source for each in source.incoming] == [self.latch]
            is_same = is_way_on and loop.ends_empty
        return [
            self.graph.make("smin", *pair) if is_same and each in pair and len(pair) == 2 else each for each in values
        ]

    @property
    def latch(self) -> Block:
        return self.header.incoming[1].source

    def next_pair(self) -> set[Node]:
        carried = zip(self.header.phis, self.header.incoming[1].values, strict=True)
        return {self.values[value] for phi, value in carried if self.values.get(phi) in (self.low, self.high)}

    def outcomes(self) -> Iterator[Node]:
        """All that the rest of the function sees, but for the pair's next values."""
        for block in self.graph.blocks:
            yield from (self.values[operand] for effect in block.effects for operand in effect.operands)
            if block.condition and not (block in self.decided and self.values[block.condition].is_const):
                yield self.values[block.condition]
            for edge in block.edges:
                for phi, value in zip(edge.target.phis, self.passed(edge), strict=True):
                    if self.values.get(phi, phi) is phi:
                        yield value


def _carry_sorted(graph: Graph, header: Block, first: int, second: int) -> bool:
    """If the order of two phis makes no difference, and only the smaller and the gap are used, carry those."""
    entry, back = header.incoming
    a, b = header.phis[first], header.phis[second]
    if min(entry.values[first].low, entry.values[second].low) < 0:
        return False
    parts = low, gap, high = graph.unique("phi"), graph.unique("phi"), graph.unique("phi")
    for part in parts:
        part.low, part.high, part.name = 0, MAX, (a if part is low else b).name
        graph.homes[part] = header
    trips = _Trip(graph, header, a, b, parts), _Trip(graph, header, b, a, parts)
    trip, other = sorted(trips, key=lambda each: each.is_strict)
    pair, outcomes = trip.next_pair(), list(trip.outcomes())
    if trip.is_strict or len(pair) != 2 or (pair, outcomes) != (other.next_pair(), list(other.outcomes())):
        return False
    used = set(postorder([*pair, *outcomes], lambda node: node.operands))
    if high in used or gap not in used or any(each.low < 0 for each in pair):
        return False
    passed = {edge: trip.passed(edge) for block in graph.blocks for edge in block.edges}
    for block in graph.blocks:
        block.effects = [graph.like(each, tuple(map(trip.values.__getitem__, each.operands))) for each in block.effects]
        block.condition = block.condition and trip.values[block.condition]
    for edge, values in passed.items():
        edge.values = values
    header.phis[first], header.phis[second] = low, gap
    for edge in entry, back:
        ends = edge.values[first], edge.values[second]
        edge.values[first], edge.values[second] = graph.make("smin", *ends), _gap(graph, *ends)
    graph.prune()
    return True
