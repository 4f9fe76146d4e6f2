"""Give each node a block, and each block's nodes an order.

This is Click's global code motion. A node goes as late as its uses allow, so that it runs under their predicate and
holds a register briefly, and then up out of every loop that its operands allow. That hoists constants too.
"""

from __future__ import annotations

from costmodel.sfpu.compiler.algebra import Node
from costmodel.sfpu.compiler.convention import REGISTERS
from costmodel.sfpu.compiler.graph import Block, Graph, postorder


def _common_dominator(a: Block, b: Block) -> Block:
    while a is not b:
        if a.index < b.index:
            a, b = b, a
        assert a.dominator
        a = a.dominator
    return a


def place(graph: Graph) -> None:
    for block in graph.blocks[1:]:
        block.dominator = block.incoming[0].source
        for edge in block.incoming[1:]:
            if edge.source.index < block.index:
                block.dominator = _common_dominator(block.dominator, edge.source)
    nodes = graph.prune()
    earliest: dict[Node, int] = {}
    for node in nodes:
        own = graph.homes[node].index if node.op == "phi" else 0
        earliest[node] = max([own, *(earliest[each] for each in node.operands)])
    homes: dict[Node, Block] = {}

    def use(node: Node, block: Block) -> None:
        homes[node] = _common_dominator(homes.get(node, block), block)

    for block in graph.blocks:
        for node in _needed(block):
            use(node, block)
    for node in reversed(nodes):
        if node.op == "phi" or (node.op == "argument" and node.detail < REGISTERS):
            homes[node] = graph.blocks[earliest[node]]
        elif node.op != "keep":
            homes[node] = _hoisted(homes[node], earliest[node])
        for operand in node.operands:
            use(operand, homes[node])
    members: dict[Block, list[Node]] = {block: [] for block in graph.blocks}
    for node in nodes:
        if node.op != "phi":
            members[homes[node]].append(node)
    for block in graph.blocks:
        block.nodes = _ordered(block, members[block])


def _hoisted(latest: Block, earliest: int) -> Block:
    """Of `latest` and its dominators back to the block of that number, the last that is in the fewest loops."""
    best = block = latest
    while best.loop and block.dominator and block.dominator.index >= earliest:
        block = block.dominator
        best = block if block.depth < best.depth else best
    return best


def _needed(block: Block) -> list[Node]:
    return [*block.roots(), *(value for edge in block.edges for value in edge.values)]


def _ordered(block: Block, members: list[Node]) -> list[Node]:
    """Depth first, and of two operands first the one that needs more registers, as Sethi and Ullman have it."""
    need: dict[Node, int] = {}
    for node in members:
        needs = sorted((need[each] for each in node.operands if each in need), reverse=True)
        need[node] = max([1, *(registers + held for held, registers in enumerate(needs))])
    height: dict[Node, int] = {}
    for node in members:
        height[node] = 1 + max((height.get(each, 0) for each in node.operands), default=0)

    def inputs(node: Node) -> list[Node]:
        return sorted((each for each in node.operands if each in need), key=lambda each: (-height[each], -need[each]))

    used = {operand for node in members for operand in node.operands}
    arguments = [node for node in members if node.op == "argument" and node.detail < REGISTERS]
    tested = [test.word for test in block.tests if test.word in need]
    last = [node for node in members if node not in used and node not in tested]
    last.sort(key=lambda node: node.is_const)
    order = postorder([*arguments, *last, *tested], inputs)
    # Results go to their registers only when no more are needed for the work.
    return sorted(order, key=lambda node: node.op == "result" and node.detail < REGISTERS)
