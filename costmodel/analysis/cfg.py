"""A function's control flow: its cycles, dominators and post-dominators, each computed when first asked for."""

from __future__ import annotations

from functools import cached_property

from costmodel.analysis.cycles import CycleNest
from costmodel.analysis.dominators import NOWHERE, DominatorTree, immediate_post_dominators
from costmodel.analysis.frontiers import Frontiers
from costmodel.ir.values import Block, Function


class ControlFlow:
    """The graph's nodes are `Block.index`. An unreachable block has no dominator and no post-dominator."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.successors = [[target.index for target in block.successors] for block in function.blocks]

    @cached_property
    def nest(self) -> CycleNest:
        return CycleNest(self.function, self.successors)

    @cached_property
    def dominators(self) -> DominatorTree:
        return DominatorTree(self.successors)

    @cached_property
    def frontiers(self) -> Frontiers:
        return Frontiers(self.successors, self.dominators)

    @cached_property
    def _post_dominators(self) -> list[int]:
        """A loop that never ends counts as leaving the function after its last block."""
        nest = self.nest
        ends = [block.index for block in nest.order if not block.successors]
        ends += [nest.order[cycle.end - 1].index for cycle in nest.cycles if not cycle.parent and not cycle.exits]
        edges = [self.successors[block.index] if nest.is_reachable(block) else [] for block in self.function.blocks]
        return immediate_post_dominators(edges, ends)

    def dominates(self, first: Block, second: Block) -> bool:
        """Whether every path from the entry to `second` passes `first`."""
        return self.dominators.dominates(first.index, second.index)

    def immediate_dominator(self, block: Block) -> Block | None:
        return self._block(self.dominators.parent[block.index])

    def immediate_post_dominator(self, block: Block) -> Block | None:
        """Where all paths from `block` meet again; None if they leave the function apart."""
        return self._block(self._post_dominators[block.index])

    def _block(self, node: int) -> Block | None:
        return None if node == NOWHERE else self.function.blocks[node]


def control_flow(function: Function) -> ControlFlow:
    """The same one every time and in every thread, since cycles compare by identity."""
    kept = function.analyses
    found: ControlFlow = kept.get(ControlFlow) or kept.setdefault(ControlFlow, ControlFlow(function))
    return found
