"""A reduction that was found, and the block that it lies in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass, field
from functools import cache, partial

from costmodel.ir.addresses import Addresses
from costmodel.ir.types import Type
from costmodel.ir.values import Block, Instruction, Value
from costmodel.vectorize.reduction.kinds import MASK_KINDS, REDUCTION_OF
from costmodel.vectorize.slp.facts import Facts, counted_bit
from costmodel.vectorize.slp.graph import (
    Access,
    byte_offset,
    uses,
)
from costmodel.vectorize.slp.lift import Lifter
from costmodel.vectorize.slp.links import Term
from costmodel.vectorize.slp.memory import Memory
from costmodel.vectorize.slp.spellings import distance_of
from costmodel.vectorize.slp.unpack import Unpacker

_OPERAND_DEPTH = 16


class Scope:
    """One block, and what is known about it. A `pinned` instruction is an input: no form computes it again."""

    def __init__(
        self, block: Block, addresses: Addresses, is_opaque: Callable[[Type], bool], pinned: Container[Value]
    ) -> None:
        lifter = Lifter(block, addresses, is_opaque, pinned)
        self.nodes, self.store = lifter.nodes, lifter.store
        self.memory = Memory(block, addresses)
        self.facts = Facts()
        self.distance_of = cache(partial(distance_of, facts=self.facts))
        self.unpacker = Unpacker(self.nodes, addresses.layout, self._access_of)
        self.results: set[Value] = set()
        """The results of reductions, which are inputs to any other."""
        modes = [mode.split(",") for name, mode in block.function.attributes.items() if name.startswith("denormal-fp")]
        self.flushes_alike = all(len(set(mode)) == 1 and mode[0] != "dynamic" for mode in modes)
        """Whether arithmetic treats a denormal operand as it does a denormal result."""
        self._addresses = addresses

    def _access_of(self, pointer: Value, like: Access) -> Access:
        """For one pointer out of a vector of them."""
        offset = 0
        if not pointer.origin and (added := byte_offset(pointer)) is not None:
            pointer, offset = pointer.arguments[0], added
        if pointer.origin is None:
            return like._replace(base=like.anchor, stream=pointer, offset=offset, indices=())
        address = self._addresses.of(pointer.origin)
        return like._replace(base=address.base, stream=address.stream, offset=address.offset + offset, indices=())

    def users(self, node: Value) -> list[Value | None]:
        """None stands for a user without a node: a store, or anything in another block."""
        return list(map(self.nodes.get, uses(node)))

    def owned(self, steps: Collection[Value]) -> set[Value]:
        """`steps`, and the instructions not far under them that nothing else uses."""
        inside = set(steps)
        other_uses: dict[Value, int] = {}
        level = list(dict.fromkeys(steps))
        for _ in range(_OPERAND_DEPTH):
            operands, level = [operand for node in level for operand in node.arguments], []
            for node in operands:
                if node in inside or node.op == "input" or node in self.results:
                    continue
                if isinstance(node.origin, Instruction):
                    other_uses[node] = other_uses.get(node, len(node.origin.users)) - 1
                    if not other_uses[node]:
                        inside.add(node)
                        level.append(node)
        return inside


@dataclass(eq=False)
class Site:
    """A reduction: its result is `start` and `terms`, joined by `op`."""

    scope: Scope
    root: Instruction
    op: str
    flags: frozenset[str]
    """The fast-math flags that all its steps have."""
    ordered: bool
    """Floating point without `reassoc`: `start`, then `terms`, from left to right."""
    logical: bool = False
    drops_nan: bool = False
    form: str = "scalar"
    """As it is written."""
    steps: list[Value] = field(default_factory=list)
    start: list[Term] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    obstacle: str = ""
    is_piece: bool = False
    """Whether it is one trip's share of a reduction that a loop carries."""

    @property
    def results(self) -> list[Value]:
        return [self.result]

    @property
    def replaced(self) -> list[Instruction]:
        """What another form stands in for, in the order of the text."""
        return [self.root]

    @property
    def result(self) -> Value:
        return self.scope.nodes[self.root]

    @property
    def kind(self) -> str:
        if self.op in MASK_KINDS and all(counted_bit(term.node) for term in self.terms):
            return MASK_KINDS[self.op]
        return REDUCTION_OF[self.op].removesuffix("imum")

    @property
    def may_use_vectors(self) -> bool:
        return "noimplicitfloat" not in self.root.block.function.attributes

    @property
    def lanes(self) -> int:
        return len(self.terms)

    @property
    def like_neighbours(self) -> int:
        """The most terms of one shape that lie at different places of an array."""
        shapes = {self.scope.facts.shape(term.node) for term in self.terms}
        return max(Counter(shape.number for shape in shapes if shape.position).values(), default=0)


@dataclass(frozen=True)
class Refusal:
    """A reduction for which no other form can be built."""

    root: Instruction
    kind: str
    lanes: int | None
    """None for a loop whose length is not known."""
    reason: str
    is_loop: bool = False
