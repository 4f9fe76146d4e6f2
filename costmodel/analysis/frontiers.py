"""Dominance frontiers: the nodes that follow one that `node` dominates, without being strictly dominated by it.

All frontiers together can be quadratic in the graph, so only small ones are stored. The others are read off the
edges that leave the node's subtree (Sreedhar and Gao, "A linear time algorithm for placing phi-nodes").
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property

from costmodel.analysis.dominators import DominatorTree, Edges
from costmodel.analysis.mintree import MinTree

SMALL = 8


class Frontiers:
    def __init__(self, successors: Edges, tree: DominatorTree) -> None:
        self._successors = successors
        self._tree = tree
        self.small: dict[int, set[int]] = {}
        """The frontier of each node that has, like all that it dominates, at most SMALL members."""
        for node in reversed(tree.preorder):
            children = tree.children[node]
            if all(child in self.small for child in children):
                reached = set(successors[node]).union(*(self.small[child] for child in children))
                frontier = {target for target in reached if tree.parent[target] != node}
                if len(frontier) <= SMALL:
                    self.small[node] = frontier

    @cached_property
    def _join_edges(self) -> tuple[list[int], list[int], MinTree]:
        """The edges that are not the tree's: their sources' preorder numbers, their targets, and those's levels."""
        tree = self._tree
        edges = [
            (number, target)
            for number, node in enumerate(tree.preorder)
            for target in self._successors[node]
            if tree.parent[target] != node
        ]
        targets = [target for _, target in edges]
        return [number for number, _ in edges], targets, MinTree([tree.level[target] for target in targets])

    def iterated(self, nodes: Iterable[int], wanted: Callable[[int], bool] | None = None) -> set[int]:
        """The frontier of `nodes`, and the frontier of that, and so on, as far as the nodes are `wanted`."""
        tree = self._tree
        work = [node for node in nodes if tree.start[node] >= 0]
        found: set[int] = set()
        followed: list[int] = []
        while work:
            node = work.pop()
            frontier = self.small.get(node)
            if frontier is None:
                sources, targets, levels = self._join_edges
                start, end = bisect_left(sources, tree.start[node]), bisect_left(sources, tree.end[node])
                frontier = set()
                for edge in levels.at_most(tree.level[node], start, end):
                    levels.remove(edge)
                    followed.append(edge)
                    frontier.add(targets[edge])
            new = [*filter(wanted or (lambda _: True), frontier - found)]
            work += new
            found.update(new)
        for edge in followed:
            _, targets, levels = self._join_edges
            levels.put(edge, tree.level[targets[edge]])
        return found
