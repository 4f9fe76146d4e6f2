"""Write the placed graph's blocks and predication as steps on virtual registers.

A phi gets a copy on every edge and one more in its block. Coalescing removes all that it can. The copies for an edge
on which lanes are disabled come before the test.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import ADD_IMMEDIATE, SUBTRACT, immediate
from costmodel.sfpu.compiler.code import CONST, END, JUMP, KEEP, LABEL, REPEAT, Code, MachineOp, copy
from costmodel.sfpu.compiler.conditions import NEGATIVE
from costmodel.sfpu.compiler.convention import REGISTERS, Convention
from costmodel.sfpu.compiler.graph import Block, Edge, Graph
from costmodel.sfpu.compiler.opcodes import NodeEmitter, where_tests
from costmodel.sfpu.compiler.structure import Guard, Item, Repeated, Scope


def _flattened(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        if isinstance(item, Scope | Repeated):
            yield from _flattened(item.body + getattr(item, "otherwise", ()))


def emit(
    graph: Graph, layout: tuple[Item, ...], convention: Convention, blackhole: bool, flipped: Collection[Value]
) -> Code:
    """A node in `flipped` overwrites the other of its operands than it would."""
    emitter = _Emitter(graph, layout, convention, blackhole, flipped)
    emitter.items(layout)
    effects = [node for block in graph.blocks if not block.loop for node in block.effects]
    kept = {immediate(node) for node in effects if node.op in ("result", "set") and immediate(node) < REGISTERS}
    emitter.steps += [MachineOp(KEEP, vc=register) for register in sorted(kept)]
    return emitter.code


class _Emitter(NodeEmitter):
    def __init__(
        self,
        graph: Graph,
        layout: tuple[Item, ...],
        convention: Convention,
        blackhole: bool,
        flipped: Collection[Value],
    ) -> None:
        super().__init__(graph, convention, blackhole, flipped)
        items = list(_flattened(layout))
        self.order = {block: number for number, block in enumerate(each for each in items if isinstance(each, Block))}
        self.guarded = {edge for each in items if isinstance(each, Guard) for edge in each.edges}
        self.destination = self.code.fresh("a lane's destination")

    def items(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Block):
                self._block(item)
            elif isinstance(item, Guard):
                self._guard(item)
            elif isinstance(item, Scope):
                was_all = self._open()
                self.items(item.body)
                if item.otherwise:
                    self.steps.append(MachineOp("SFPCOMPC", comment="else"))
                    self.items(item.otherwise)
                self._close(was_all)
            else:
                self.all_enabled &= not item.narrows
                self.steps.append(MachineOp(REPEAT, imm=item.loop.trips, comment=item.loop.name))
                self.items(item.body)

    def _guard(self, guard: Guard) -> None:
        """Blocks are numbered as they are laid out, so no lane is bound for a lower number."""
        others = tuple(
            dict.fromkeys(self.order[edge.target] for edge in guard.edges if edge.target is not guard.target)
        )
        left, limit = self.code.fresh("a guard"), self.order[guard.target] + 1
        comment = f"lanes bound for {guard.target.name}"
        if limit < 2048:
            self.steps.append(
                MachineOp("SFPIADD", left, vc=self.destination, imm=-limit, mode=ADD_IMMEDIATE, comment=comment)
            )
        else:
            self.steps.append(MachineOp(CONST, left, imm=limit))
            self.steps.append(MachineOp("SFPIADD", left, vc=self.destination, mode=SUBTRACT, comment=comment))
        self.steps.append(MachineOp("SFPSETCC", vc=left, mode=NEGATIVE, exits=others, holds=(self.destination,)))
        self.all_enabled = False

    def _block(self, block: Block) -> None:
        self.block = block
        self.steps.append(MachineOp(LABEL, imm=self.order[block], comment=block.name))
        for phi in block.phis:
            self.steps.append(copy(self._define(phi), self.arriving[phi], phi.name))
        inside = [test.word for test in block.tests]
        inside += [operand for node in block.nodes if node.op == "where" for operand in node.arguments[:-1]]
        deferred = {node for node in inside if self._is_private(node) and self._is_used_here(node)}
        self.alike = {}
        for node in block.nodes:
            if node.op == "where":
                self.alike.setdefault(tuple(where_tests(node)), []).append(node)
        for node in block.nodes:
            if node not in deferred:
                self._compute(node)
        if block.is_latch:
            self._copies(block.edges[0])
            self.steps.append(MachineOp(END, exits=(self.order[block.edges[0].target],)))
        elif block.tests:
            self._compute(block.tests[0].word)  # Its temporaries are then free for the copies.
            self._tests(block.tests, self.order[block.edges[1].target], self._copies(block.edges[1]))
        if block.edges:
            edge = block.edges[block.is_latch]
            holds = self._copies(edge)
            self.steps.append(MachineOp(JUMP, exits=(self.order[edge.target],), holds=holds))

    def _is_used_here(self, node: Value) -> bool:
        return self.homes[node] is self.block

    def _copies(self, edge: Edge) -> tuple[int, ...]:
        """Gives what lanes on the edge hold besides their values."""
        for phi, value in zip(edge.target.phis, edge.values, strict=True):
            self.steps.append(copy(self.arriving[phi], self._read(value), phi.name))
        if edge not in self.guarded:
            return ()
        self.steps.append(
            MachineOp(CONST, self.destination, imm=self.order[edge.target], comment=f"to {edge.target.name}")
        )
        return (self.destination,)
