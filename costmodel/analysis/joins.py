"""Where lanes that part at a branch can meet again, and which cycles they can leave in different iterations.

A *join* of a branch is a block that two of its edges reach by disjoint paths. Each edge gets a label, labels flow
forward, and a block that receives two is a join and starts a label of its own. Lanes wait for each other at the end
of an iteration, so a natural loop's back edges go to an extra node, its *tail*, from which the loop's exits follow.
An exit that gets one label from the tail and another from the body is taken in different iterations. See Rosemann,
Moll and Hack, "An abstract interpretation for SPMD divergence on reducible control flow graphs".
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from costmodel.analysis.cfg import ControlFlow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.dominators import NOWHERE, DominatorTree, immediate_post_dominators, reverse
from costmodel.analysis.frontiers import Frontiers
from costmodel.analysis.mintree import MinTree
from costmodel.ir.values import Block

LONG_WALK = 32
"""After this many steps for one branch, shortcuts pay for themselves."""


class Parting(NamedTuple):
    joins: list[Block]
    exits: list[tuple[Cycle, Block]]
    """A cycle around the branch, with an exit that lanes can reach in different iterations."""


class JoinFinder:
    """`settled(block)` and `left_apart(cycle)` say that nothing new can be learnt of it, so it may go unreported."""

    def __init__(
        self, flow: ControlFlow, settled: Callable[[Block], bool], left_apart: Callable[[Cycle], bool]
    ) -> None:
        self._flow, self._settled, self._left_apart = flow, settled, left_apart
        self._nest = nest = flow.nest
        # An irreducible cycle has no tail. Its header takes that place, and its edges lead back into the body.
        self._items: list[Block | Cycle] = []
        for item in nest.tour:
            if isinstance(item, Cycle):
                self._items.append(item if item.reducible else item.header)
            elif not ((cycle := nest.innermost(item)) and cycle.header is item and not cycle.reducible):
                self._items.append(item)
        self._node = {item: node for node, item in enumerate(self._items)}
        self._edges: list[list[int]] = [[] for _ in self._items]
        self._tangle: dict[Cycle | None, Cycle | None] = {None: None}
        """The outermost irreducible cycle around each cycle."""
        for cycle in nest.cycles:
            self._tangle[cycle] = self._tangle[cycle.parent] or (None if cycle.reducible else cycle)
        for node, item in enumerate(self._items):  # Inner cycles come first, so their exits are reused.
            if isinstance(item, Cycle):
                self._edges[node] = self._targets(item.header, item.exits)
            else:
                self._edges[node] = self._targets(item, item.successors)

    def _targets(self, source: Block, blocks: Iterable[Block]) -> list[int]:
        nodes = []
        for block in blocks:
            cycle = self._nest.innermost(block)
            is_back_edge = cycle and cycle.header is block and cycle.reducible and source in cycle
            nodes.append(self._node[cycle if cycle and is_back_edge else block])
        return nodes

    def _block(self, node: int) -> Block:
        item = self._items[node]
        return item.header if isinstance(item, Cycle) else item

    def _tangle_at(self, node: int) -> Cycle | None:
        return self._tangle[self._nest.innermost(self._block(node))]

    def _tail_after(self, node: int) -> int | None:
        """The tail of the natural loop that `node` enters, if it does."""
        item = self._items[node]
        cycle = None if isinstance(item, Cycle) else self._nest.innermost(item)
        return self._node[cycle] if cycle and cycle.header is item and cycle.reducible else None

    def after_branch(self, branch: Block) -> Parting:
        start = self._node[branch]
        return self._walk(branch, start, self._edges[start], self._nest.innermost(branch))

    def after_cycle(self, cycle: Cycle) -> Parting:
        """As if a whole cycle were one branch, from which lanes come out anywhere and at any time."""
        last = self._node[cycle if cycle.reducible else cycle.header]
        parting = self._walk(cycle.header, last, self._targets(cycle.header, cycle.exits), cycle.parent)
        parting.exits.extend((cycle, block) for block in cycle.exits)
        return parting

    def _walk(self, branch: Block, start: int, targets: list[int], around: Cycle | None) -> Parting:
        parting = Parting([], [])
        labels = {target: target for target in targets}
        pending, queued = sorted(labels), set(labels)
        tangle = self._tangle[around]
        steps, horizon = 0, len(self._items)
        while pending:
            node = heappop(pending)
            queued.remove(node)
            in_tangle = self._tangle_at(node)
            if node > horizon or not (pending or (tangle and in_tangle is tangle)):
                break  # A lone label meets no other, unless it can come round again.
            if node == start and self._tail_after(node) is None:
                continue
            item, label, following = self._items[node], labels[node], self._edges[node]
            if steps <= LONG_WALK < steps + 1 + len(following):
                horizon = self._horizon(start)
                if node > horizon:
                    break
            if steps > LONG_WALK and not in_tangle and isinstance(item, Block) and node in self._frontiers:
                following = [*self._frontiers[node]]
            elif (tail := self._tail_after(node)) is not None:
                following = [tail]
                if tangle and not self._may_enter(node, label != labels.get(tail, label), branch, parting):
                    continue
            steps += 1 + len(self._edges[node])
            for target in following:
                old = labels.get(target)
                if old == label:
                    continue
                labels[target] = label if old is None else target
                if old != target and target not in queued:
                    queued.add(target)
                    heappush(pending, target)
                if old is not None:
                    if isinstance(item, Cycle) and branch in item:
                        parting.exits.append((item, self._block(target)))
                    else:
                        parting.joins.append(self._block(target))
        if tangle:
            self._irreducible_exits(around, labels, parting)
        return parting

    def _may_enter(self, node: int, meets: bool, branch: Block, parting: Parting) -> bool:
        """Whether a label that has come round to the natural loop at `node` goes on, and perhaps `meets` another.

        If the loop holds the branch, lanes that left it come back while others are still in it. They meet only if
        another search could make its header that of the cycles around it, and then they leave those apart.
        """
        header = self._block(node)
        cycle = self._nest.innermost(header)
        if cycle is None or branch not in cycle:
            return True
        outer, dominator = cycle.parent, self._flow.immediate_dominator(header)
        while outer and dominator and dominator not in outer:  # Every search finds the dominator first.
            cycle, outer = outer, outer.parent
            if meets and not self._left_apart(cycle):
                parting.exits.extend((cycle, block) for block in cycle.exits)
        return cycle.header is not header

    def _irreducible_exits(self, cycle: Cycle | None, labels: dict[int, int], parting: Parting) -> None:
        """An exit is divergent if its label is not the header's."""
        while cycle and self._tangle[cycle]:
            if not cycle.reducible and self._node[cycle.header] in labels:
                label = labels[self._node[cycle.header]]
                exits = self._targets(cycle.header, cycle.exits)
                parting.exits.extend((cycle, self._block(node)) for node in exits if labels.get(node) != label)
            cycle = cycle.parent

    # Walking from every branch is quadratic. Two shortcuts avoid that without changing the result.

    @cached_property
    def _entered_edges(self) -> list[list[int]]:
        """With an edge from each header to its tail, so that no block of the body dominates a tail or an exit."""
        tails = map(self._tail_after, range(len(self._items)))
        return [edges if tail is None else [*edges, tail] for edges, tail in zip(self._edges, tails, strict=True)]

    @cached_property
    def _dominators(self) -> DominatorTree:
        return DominatorTree(self._entered_edges)

    @cached_property
    def _frontiers(self) -> dict[int, set[int]]:
        """All that a node dominates gets its label, so the label can jump to its frontier."""
        return Frontiers(self._entered_edges, self._dominators).small

    @cached_property
    def _funnels(self) -> list[int]:
        ends = [node for node, edges in enumerate(self._edges) if not edges]
        ends += (self._node[cycle.header] for cycle in self._nest.cycles if not cycle.parent and not cycle.exits)
        return immediate_post_dominators(self._edges, ends)

    @cached_property
    def _candidates(self) -> MinTree:
        """Each node where labels may meet, keyed by its dominator: only a branch from there on can join at it."""
        predecessors = reverse(self._entered_edges)
        keys = [NOWHERE if self._tangle_at(node) else above for node, above in enumerate(self._dominators.parent)]
        return MinTree(
            [key if len(sources) > 1 else len(keys) for key, sources in zip(keys, predecessors, strict=True)]
        )

    def _horizon(self, start: int) -> int:
        """The last node at which the walk from `start` can still find something new."""
        funnel = self._funnels[start]
        if self._tangle_at(start) or (funnel != NOWHERE and self._tangle_at(funnel)):
            return len(self._items)
        for node in self._candidates.at_most(start, start + 1, len(self._items) if funnel == NOWHERE else funnel + 1):
            item = self._items[node]
            if tangle := self._tangle_at(node):
                return self._node[tangle.header]
            if isinstance(item, Cycle):
                if not self._left_apart(item) or (len(item.latches) > 1 and not self._settled(item.header)):
                    return node
            elif not self._settled(item):
                return node
            self._candidates.remove(node)
        return NOWHERE
