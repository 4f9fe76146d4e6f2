"""The nest of cycles, as LLVM's CycleInfo defines it.

A cycle is a maximal strongly connected region. Its header is the block that a depth-first search enters first,
and its children are the cycles of what remains without the header. It is reducible, a natural loop, if the header
is its only entry. The method is Havlak's, with Ramalingam's change that keeps it almost linear
("Identifying loops in almost linear time").
"""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from costmodel.analysis.dominators import NOWHERE, Edges, Search, depth_first
from costmodel.ir.values import Block, Function, Instruction, Value


@dataclass(slots=True, eq=False, repr=False)
class Cycle:
    header: Block
    nest: CycleNest
    parent: Cycle | None = None
    children: list[Cycle] = field(default_factory=list)
    own_blocks: list[Block] = field(default_factory=list)
    """Those in none of its children, the header first."""
    depth: int = 1
    reducible: bool = True
    start: int = 0
    end: int = 0
    """Its blocks are `nest.order[start:end]`."""

    def __contains__(self, block: Block) -> bool:
        return self.start <= self.nest.position[block.index] < self.end

    @property
    def blocks(self) -> list[Block]:
        return self.nest.order[self.start : self.end]

    @property
    def instructions(self) -> list[Instruction]:
        return [each for block in self.blocks for each in block.instructions]

    @property
    def results(self) -> list[Instruction]:
        """Its values that are used outside it."""
        return [each for each in self.instructions if any(user.block not in self for user in each.users)]

    def defines(self, value: Value) -> bool:
        return isinstance(value, Instruction) and value.block in self

    def updates(self, phi: Instruction) -> list[Value]:
        """What a phi of its header takes from its latches."""
        return [value for value, block in phi.incoming if block in self]

    def entering(self, phi: Instruction) -> Value | None:
        """What such a phi starts with; None if that depends on the way in."""
        starts = {value.name: value for value, at in phi.incoming if at not in self and self.nest.is_reachable(at)}
        return starts.popitem()[1] if len(starts) == 1 else None

    @property
    def latches(self) -> list[Block]:
        return [block for block in self.header.predecessors if block in self]

    @property
    def entries(self) -> list[Block]:
        """The blocks that control can come to from outside."""
        if self.reducible:
            return [self.header]
        reachable = self.nest.is_reachable
        return [b for b in self.blocks if any(p not in self and reachable(p) for p in b.predecessors)]

    @property
    def exits(self) -> list[Block]:
        """The blocks outside that follow a block inside."""
        return self.nest.exits(self)

    @property
    def own_exiting(self) -> list[Block]:
        """Those of `own_blocks` that have a successor outside."""
        return [block for block in self.own_blocks if any(target not in self for target in block.successors)]

    def stays_in(self, outer: Cycle) -> bool:
        """Whether all its exits are in `outer`. This takes constant time, where all exits together are quadratic."""
        first, last = self.nest.target_spans[self]
        return outer.start <= first and last < outer.end

    def __repr__(self) -> str:
        return f"<Cycle {self.header.name}>"


class CycleNest:
    """Unreachable blocks are in no cycle and have no place in `order`."""

    def __init__(self, function: Function, successors: Edges) -> None:
        self.cycles: list[Cycle] = []
        """A cycle comes before its children."""
        self.order: list[Block] = []
        """Each cycle's blocks stand together, and every edge goes forward unless it goes to a cycle's header."""
        self.tour: list[Block | Cycle] = []
        """`order`, with each cycle after its last block."""
        self.position = [NOWHERE] * len(successors)
        self._innermost: list[Cycle | None] = [None] * len(successors)
        self._exits: dict[Cycle, list[Block]] = {}
        search = depth_first(successors, 0)
        self._arrange(function.blocks, search, _enclosing_headers(successors, search))
        self._find_side_entries()

    def is_reachable(self, block: Block) -> bool:
        return self.position[block.index] != NOWHERE

    @property
    def inner_cycles(self) -> list[Cycle]:
        """Those with none inside them, in the order of the text."""
        return sorted((cycle for cycle in self.cycles if not cycle.children), key=lambda cycle: cycle.header.index)

    def innermost(self, block: Block) -> Cycle | None:
        return self._innermost[block.index]

    def exits(self, cycle: Cycle) -> list[Block]:
        if cycle not in self._exits:
            reached: dict[Block, None] = {}
            parts = [cycle]
            for part in parts:
                if part in self._exits:
                    reached |= dict.fromkeys(self._exits[part])
                else:
                    reached |= {target: None for block in part.own_blocks for target in block.successors}
                    parts += part.children
            self._exits[cycle] = [block for block in reached if block not in cycle]
        return self._exits[cycle]

    @cached_property
    def target_spans(self) -> dict[Cycle, tuple[int, int]]:
        """For each cycle, the first and the last position that its blocks lead to."""
        spans: dict[Cycle, tuple[int, int]] = {}
        for cycle in reversed(self.cycles):
            targets = [self.position[target.index] for block in cycle.own_blocks for target in block.successors]
            targets += (end for child in cycle.children for end in spans[child])
            spans[cycle] = min(targets), max(targets)
        return spans

    def _arrange(self, blocks: list[Block], search: Search, found: tuple[list[int], set[int]]) -> None:
        enclosing, headers = found
        members: dict[int, list[int]] = {header: [] for header in (NOWHERE, *headers)}
        for node in search.postorder:
            members[enclosing[node]].append(node)
        stack: list[int | Cycle] = [*members[NOWHERE]]
        current: Cycle | None = None
        while stack:
            item = stack.pop()
            if isinstance(item, Cycle):
                item.end, current = len(self.order), item.parent
                self.tour.append(item)
                continue
            block = blocks[item]
            if item in headers:
                current = Cycle(block, self, current, start=len(self.order))
                if current.parent:
                    current.parent.children.append(current)
                    current.depth = current.parent.depth + 1
                self.cycles.append(current)
                stack += (current, *members[item])
            if current:
                current.own_blocks.append(block)
            self._innermost[item], self.position[item] = current, len(self.order)
            self.order.append(block)
            self.tour.append(block)

    def _find_side_entries(self) -> None:
        """An edge from outside comes from earlier in `order`, so the earliest source of an edge tells."""
        position = self.position
        earliest: dict[Cycle, int] = {}

        def first_source(blocks: list[Block]) -> int:
            sources = (position[source.index] for block in blocks for source in block.predecessors)
            return min((source for source in sources if source != NOWHERE), default=len(position))

        for cycle in reversed(self.cycles):
            past_header = min([first_source(cycle.own_blocks[1:]), *(earliest[child] for child in cycle.children)])
            cycle.reducible = past_header >= cycle.start
            earliest[cycle] = min(past_header, first_source([cycle.header]))


def _enclosing_headers(successors: Edges, search: Search) -> tuple[list[int], set[int]]:
    """For each node, the header of the innermost cycle that holds it and that it does not head; and all headers."""
    latches, edges_below = _sort_edges(successors, search)
    enclosing = [NOWHERE] * len(successors)
    merged = list(range(len(successors)))
    sources: list[list[int]] = [[] for _ in successors]

    def outermost(node: int) -> int:
        while merged[node] != node:
            merged[node] = merged[merged[node]]
            node = merged[node]
        return node

    for header in reversed(search.preorder):
        for source, target in edges_below[header]:
            sources[outermost(target)].append(source)
        work = [*latches.get(header, ())]
        while work:
            node = outermost(work.pop())
            if node != header:
                enclosing[node] = merged[node] = header
                work += sources[node]
    return enclosing, set(latches)


def _sort_edges(successors: Edges, search: Search) -> tuple[dict[int, list[int]], list[list[tuple[int, int]]]]:
    """The sources of the back edges to each node; and each other edge under its ends' nearest common ancestor."""
    latches: dict[int, list[int]] = {}
    edges_below: list[list[tuple[int, int]]] = [[] for _ in successors]
    path: list[int] = []  # The preorder numbers from the root down to `node`.
    for number, node in enumerate(search.preorder):
        while path and search.preorder[path[-1]] != search.parent[node]:
            path.pop()
        path.append(number)
        for target in successors[node]:
            common = search.preorder[path[bisect_right(path, search.number[target]) - 1]]
            if common == target:
                latches.setdefault(target, []).append(node)
            else:
                edges_below[common].append((node, target))
    return latches, edges_below
