"""The compiler's first form: an expression graph of one lane's words, and the blocks that choose between them.

But for effects, nodes belong to no block until `place` puts them in one, and equal nodes are one object. An edge
carries the values for its target's phis. Blocks are numbered so that only a latch's back edge goes to a lower number.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from costmodel.analysis.combining import details_of
from costmodel.analysis.ranges import Range
from costmodel.errors import InputError
from costmodel.ir.graphs import postorder
from costmodel.ir.values import Instruction, Value
from costmodel.sfpu.compiler.algebra import Algebra
from costmodel.sfpu.compiler.ranges import FULL

Words = tuple[Value, ...]
"""Those of one IR value."""

EFFECTS = frozenset(("load", "store", "push", "get", "set", "now", "keep", "result"))
"""Operations that stay in their block, in order. The first three have an instruction word as their immediate: a load
from Dst, a store to it, and any instruction as it stands. `get` and `set` read and write the register of that number.
`now` is its operand, computed by then."""
READS = frozenset(("load", "get"))
"""These may change places with one another."""


class Test(NamedTuple):
    """A lane stays enabled if `word` passes. `mode` is SFPSETCC's."""

    mode: int
    word: Value


@dataclass(eq=False)
class Loop:
    """Runs `trips` times, whatever the lanes do. The latch's edges are the back edge and the way on."""

    trips: int
    parent: Loop | None
    name: str
    ends_empty: bool = False
    """Every lane is meant to have left it by its last trip. One that has not gets a wrong result in any case."""

    @property
    def depth(self) -> int:
        return 1 + (self.parent.depth if self.parent else 0)


@dataclass(eq=False)
class Edge:
    source: Block
    target: Block
    values: list[Value] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Block:
    """Of two edges, lanes take the first where `condition` holds; once idioms are selected, where all `tests` pass."""

    index: int
    name: str
    loop: Loop | None
    is_header: bool = False
    is_latch: bool = False
    phis: list[Value] = field(default_factory=list)
    nodes: list[Value] = field(default_factory=list)
    effects: list[Value] = field(default_factory=list)
    """Nodes that must be computed here, in this order, whether or not anything uses them."""
    condition: Value | None = None
    tests: list[Test] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    incoming: list[Edge] = field(default_factory=list)
    dominator: Block | None = None

    @property
    def depth(self) -> int:
        return self.loop.depth if self.loop else 0

    def roots(self) -> list[Value]:
        """What it needs computed, besides the values on its edges."""
        return [*self.effects, *filter(None, [self.condition]), *(test.word for test in self.tests)]

    def needed(self) -> list[Value]:
        return [*self.roots(), *(value for edge in self.edges for value in edge.values)]


class Graph(Algebra):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self.homes: dict[Value, Block] = {}
        """The block of each phi, and of each constant that must be loaded where it is written."""
        self.refusals: dict[Value, InputError] = {}
        """For the nodes that lanes cannot compute. It matters only if something needs them in the end."""
        self.has_wide_loop = False
        """Whether a `.rept` works on wide numbers that would be constants if it were written out."""

    def unique(self, op: str, *operands: Value, imm: int = 0) -> Value:
        """A node that equals no other."""
        return self.add(details_of(op, self.type, immediates=(imm,)), operands)

    def like(self, node: Value, operands: list[Value]) -> Value:
        if isinstance(node, Instruction) and node.op in EFFECTS and operands != node.operands:
            return self.add(node.details, operands)
        return super().like(node, operands)

    def remade(self, node: Value) -> Value:
        return node if node.op in EFFECTS else super().remade(node)

    def new_block(self, name: str, loop: Loop | None) -> Block:
        self.blocks.append(Block(len(self.blocks), name, loop))
        return self.blocks[-1]

    def remove(self, blocks: Collection[Block]) -> None:
        self.blocks = [block for block in self.blocks if block not in blocks]
        for index, block in enumerate(self.blocks):
            block.index = index

    def leaf(self, op: str, known: Range = FULL, imm: int = 0) -> Value:
        self.ranges.assume(node := self.unique(op, imm=imm), known)
        return node

    def phi(self, block: Block, known: Range = FULL) -> Value:
        """For the caller to put among the block's."""
        self.homes[phi := self.leaf("phi", known)] = block
        return phi

    def inputs(self, node: Value) -> Sequence[Value]:
        """A node's operands; for a phi, its value on each edge."""
        if node.op != "phi":
            return node.arguments
        block = self.homes[node]
        position = block.phis.index(node)
        return [edge.values[position] for edge in block.incoming]

    def needed(self) -> list[Value]:
        """What the blocks and their edges use."""
        return [node for block in self.blocks for node in block.needed()]

    def substitute(self, replaced: dict[Value, Value], rule: Callable[[Value], Value] = lambda node: node) -> None:
        """Put nodes in place of others everywhere. `rule` may change each of the rest, once it has its new operands."""
        for node in postorder(self.needed()):
            if node not in replaced:
                self.origin = node.name
                replaced[node] = rule(self.like(node, [replaced[each] for each in node.arguments]))
        for block in self.blocks:
            block.effects = [replaced[node] for node in block.effects]
            block.condition = block.condition and replaced[block.condition]
            for edge in block.edges:
                edge.values = [replaced[node] for node in edge.values]

    def live(self) -> set[Value]:
        return set(postorder((root for block in self.blocks for root in block.roots()), self.inputs))

    def narrow(self) -> None:
        """Find the ranges of phis, and so of all else."""
        phis = [node for node in self.prune() if node.op == "phi"]
        phis.sort(key=lambda phi: self.homes[phi].index)
        carried = {phi for phi in phis if self.homes[phi].is_header}
        self.ranges.solve({phi: self.inputs(phi) for phi in phis}, carried)

    def prune(self) -> list[Value]:
        """Drop the phis that nothing needs. Gives the nodes that remain, each after its operands."""
        live = self.live()
        for block in self.blocks:
            for edge in block.incoming:
                edge.values = [value for phi, value in zip(block.phis, edge.values, strict=True) if phi in live]
            block.phis = [phi for phi in block.phis if phi in live]
        return self.in_order(live)
