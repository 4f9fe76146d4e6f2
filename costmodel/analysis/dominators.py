"""Dominators of any graph whose nodes are 0, 1, 2, ..., by Lengauer and Tarjan's algorithm, without recursion."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

Edges = Sequence[Sequence[int]]
"""For each node, the nodes that it leads to."""

NOWHERE = -1


def reverse(successors: Edges) -> list[list[int]]:
    predecessors: list[list[int]] = [[] for _ in successors]
    for node, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(node)
    return predecessors


class Search(NamedTuple):
    """A depth-first search. `number` (into `preorder`) and `parent` are NOWHERE for a node that it did not reach."""

    preorder: list[int]
    postorder: list[int]
    number: list[int]
    parent: list[int]


def depth_first(successors: Edges, root: int) -> Search:
    """Takes a node's last successor first, as LLVM does when it picks the header of an irreducible cycle."""
    search = Search([], [], [NOWHERE] * len(successors), [NOWHERE] * len(successors))
    preorder, postorder, number, parent = search
    stack = [root]
    while stack:
        node = stack.pop()
        if node < 0:
            postorder.append(~node)
        elif number[node] == NOWHERE:
            number[node] = len(preorder)
            preorder.append(node)
            stack.append(~node)
            for target in successors[node]:
                if number[target] == NOWHERE:
                    parent[target] = node
                    stack.append(target)
    return search


def immediate_dominators(successors: Edges, root: int) -> list[int]:
    """For each node, the last other node on every path from `root`; NOWHERE for the root and the unreachable."""
    preorder, _, number, parent = depth_first(successors, root)
    predecessors = reverse(successors)
    size = len(preorder)  # Below, a node goes by its preorder number.
    semi, best, dominator, ancestor = list(range(size)), list(range(size)), [0] * size, [NOWHERE] * size
    waiting: list[list[int]] = [[] for _ in preorder]

    def lowest_above(node: int) -> int:
        """Of the finished nodes from `node` upwards, the one with the least semidominator."""
        path, at = [], node
        while ancestor[at] != NOWHERE and ancestor[ancestor[at]] != NOWHERE:
            path.append(at)
            at = ancestor[at]
        for at in reversed(path):
            above = ancestor[at]
            if semi[best[above]] < semi[best[at]]:
                best[at] = best[above]
            ancestor[at] = ancestor[above]
        return best[node]

    for node in range(size - 1, 0, -1):
        for predecessor in predecessors[preorder[node]]:
            source = number[predecessor]
            if source != NOWHERE:
                semi[node] = min(semi[node], source if source < node else semi[lowest_above(source)])
        waiting[semi[node]].append(node)
        above = ancestor[node] = number[parent[preorder[node]]]
        while waiting[above]:
            other = waiting[above].pop()
            lowest = lowest_above(other)
            dominator[other] = lowest if semi[lowest] < semi[other] else above
    result = [NOWHERE] * len(successors)
    for node in range(1, size):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
        result[preorder[node]] = preorder[dominator[node]]
    return result


def immediate_post_dominators(successors: Edges, ends: Sequence[int]) -> list[int]:
    """For each node, the first other node on every path to one of `ends`; NOWHERE if the paths share none."""
    beyond = len(successors)
    found = immediate_dominators([*reverse(successors), ends], beyond)
    return [NOWHERE if node == beyond else node for node in found[:beyond]]


class DominatorTree:
    """The nodes that `node` dominates are `preorder[start[node] : end[node]]`."""

    def __init__(self, successors: Edges, root: int = 0) -> None:
        self.parent = immediate_dominators(successors, root)
        self.children = reverse([() if above == NOWHERE else (above,) for above in self.parent])
        self.preorder, _, self.start, _ = depth_first(self.children, root)
        self.end = [start + 1 for start in self.start]
        self.level = [0] * len(successors)
        for node in self.preorder[1:]:
            self.level[node] = self.level[self.parent[node]] + 1
        for node in reversed(self.preorder[1:]):
            above = self.parent[node]
            self.end[above] = max(self.end[above], self.end[node])

    def dominates(self, first: int, second: int) -> bool:
        """A node dominates itself. One that is unreachable neither dominates nor is dominated."""
        return 0 <= self.start[first] <= self.start[second] < self.end[first]
