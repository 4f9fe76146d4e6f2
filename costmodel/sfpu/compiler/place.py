"""Give each node a block, and each block's nodes an order.

This is Click's global code motion. A node goes as late as its uses allow, so that it runs under their predicate and
holds a register briefly, and then up out of every loop that its operands allow. That hoists constants too.
"""

from __future__ import annotations

from costmodel.ir.graphs import postorder
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import immediate, is_const
from costmodel.sfpu.compiler.convention import REGISTERS
from costmodel.sfpu.compiler.graph import READS, Block, Graph


def _common_dominator(a: Block, b: Block) -> Block:
    while a is not b:
        if a.index < b.index:
            a, b = b, a
        assert a.dominator
        a = a.dominator
    return a


def place(graph: Graph, *, hoists_work: bool = True, hoists: bool = True) -> None:
    """Without `hoists_work`, only constants leave loops: they alone can always give their register back."""
    for block in graph.blocks[1:]:
        block.dominator = block.incoming[0].source
        for edge in block.incoming[1:]:
            if edge.source.index < block.index:
                block.dominator = _common_dominator(block.dominator, edge.source)
    nodes = graph.prune()
    earliest: dict[Value, int] = {}
    pinned = {node: block for block in graph.blocks for node in block.effects} | graph.homes
    for node in nodes:
        own = pinned[node].index if node in pinned else 0
        earliest[node] = max([own, *(earliest[each] for each in node.arguments)])
    homes: dict[Value, Block] = {}

    def use(node: Value, block: Block) -> None:
        homes[node] = _common_dominator(homes.get(node, block), block)

    for block in graph.blocks:
        for node in block.needed():
            use(node, block)
    for node in reversed(nodes):
        if node in pinned or (node.op == "argument" and immediate(node) < REGISTERS):
            homes[node] = pinned.get(node, graph.blocks[0])
        elif hoists and (hoists_work or not node.arguments):
            homes[node] = _hoisted(homes[node], earliest[node])
        for operand in node.arguments:
            use(operand, homes[node])
    members: dict[Block, list[Value]] = {block: [] for block in graph.blocks}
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


def effect_order(block: Block) -> dict[Value, list[Value]]:
    """What each effect must follow: the last write, and if it is a write itself, the reads since then."""
    after: dict[Value, list[Value]] = {}
    since: list[Value] = []
    for node in block.effects:
        if node.op in READS:
            after[node] = [each for each in since[:1] if each.op not in READS]
            since.append(node)
        elif node.op not in ("keep", "result"):
            after[node], since = since, [node]
    return after


def _ordered(block: Block, members: list[Value]) -> list[Value]:
    """Depth first, and of two operands first the one that needs more registers, as Sethi and Ullman have it."""
    need: dict[Value, int] = {}
    for node in members:
        needs = sorted((need[each] for each in node.arguments if each in need), reverse=True)
        need[node] = max([1, *(registers + held for held, registers in enumerate(needs))])
    height: dict[Value, int] = {}
    for node in members:
        height[node] = 1 + max((height.get(each, 0) for each in node.arguments), default=0)

    after = effect_order(block)

    def inputs(node: Value) -> list[Value]:
        operands = sorted((each for each in node.arguments if each in need), key=lambda n: (-height[n], -need[n]))
        earlier = after.get(node, [])
        return [*earlier[:1], *operands, *earlier[1:]] if earlier and earlier[0].op not in READS else operands + earlier

    used = {operand for node in members for operand in node.arguments}
    arguments = [node for node in members if node.op == "argument" and immediate(node) < REGISTERS]
    tested = [test.word for test in block.tests if test.word in need]
    last = [node for node in members if node not in used and node not in tested]
    last.sort(key=lambda node: (is_const(node), node not in after))
    order = postorder([*arguments, *last, *tested], inputs)
    # Results go to their registers only when no more are needed for the work.
    return sorted(order, key=lambda node: node.op == "result" and immediate(node) < REGISTERS)
