"""Try other orders for the nodes of the hottest loops, and keep what the later passes make fastest.

Whether a copy coalesces and whether a gap can be filled both depend on the order, in ways that no rule of thumb
foresees. The search is a seeded walk that never goes uphill, so the same input gives the same listing.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Collection

from costmodel.ir.values import Value
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler.allocate import OutOfRegisters
from costmodel.sfpu.compiler.code import END, REPEAT, Code, weights
from costmodel.sfpu.compiler.graph import Block, Graph
from costmodel.sfpu.compiler.ordering import delays
from costmodel.sfpu.compiler.place import effect_order

_SMALL_FUNCTION = 40
"""Nodes. A larger function gets fewer tries, so that the search takes about as long."""
_TWO_WAYS = ("add", "and", "or", "xor", "sort")


def _cost(code: Code, chip: Chip) -> tuple[int, int]:
    """Cycles in all, and those in loops that only move values or wait."""
    cycles = waste = 0
    previous, firsts = None, []
    for position, (step, times) in enumerate(weights(code.steps)):
        if step.name == REPEAT:
            firsts.append(next(each for each in code.steps[position:] if each.name != REPEAT))
            continue
        lost = delays(chip, previous, firsts.pop() if step.name == END else step)
        if step.name != END:
            cycles += times * chip.cycles(step.instruction())
            previous = step
        cycles += times * lost
        is_traffic = step.name in ("SFPLOAD", "SFPSTORE", "SFPLOADI") and not step.is_effect
        waste += times * (times > 1) * (lost + step.is_copy + is_traffic)
    return cycles, waste


def _moved(block: Block, choice: random.Random) -> list[Value]:
    """One node elsewhere between its operands and its first user."""
    nodes = list(block.nodes)
    node = nodes.pop(choice.randrange(len(nodes)))
    after = effect_order(block)

    def needs(later: Value, earlier: Value) -> bool:
        return earlier in later.arguments or earlier in after.get(later, ())

    start = max((position + 1 for position, each in enumerate(nodes) if needs(node, each)), default=0)
    end = min((position for position, each in enumerate(nodes) if needs(each, node)), default=len(nodes))
    nodes.insert(choice.randint(start, end), node)
    return nodes


def _could_go_to(node: Value, block: Block) -> Block | None:
    """The block before a branch in the same trip, where it can fill a gap for nothing."""
    above = block.dominator
    is_free = node not in block.effects and {*block.nodes, *block.phis}.isdisjoint(node.arguments)
    return above if is_free and above and above.loop is block.loop else None


def search(graph: Graph, chip: Chip, finished: Callable[[Collection[Value]], Code], effort: int) -> frozenset[Value]:
    """Reorders the graph's blocks, and gives the nodes that should overwrite their other operand."""
    hot = [block for block in graph.blocks if block.loop for _ in block.nodes]
    tries = effort * _SMALL_FUNCTION // max(_SMALL_FUNCTION, sum(len(block.nodes) for block in graph.blocks))
    flipped: frozenset[Value] = frozenset()
    if not hot or tries < 2:
        return flipped
    choice = random.Random(0)
    best, waste = _cost(finished(flipped), chip)
    tries = min(tries, 20 * len(hot))
    for attempt in range(tries):
        if not waste:
            break
        block = choice.choice(hot)
        if not block.nodes:
            continue
        before, node = {each: each.nodes for each in (block, block.dominator) if each}, choice.choice(block.nodes)
        trial = flipped ^ {node} if node.op in _TWO_WAYS and choice.random() < 0.5 else flipped
        # Nothing moves a node back, so the orders within blocks are tried first.
        if 2 * attempt >= tries and (above := _could_go_to(node, block)) and choice.random() < 0.5:
            block.nodes, above.nodes = [each for each in block.nodes if each is not node], [*above.nodes, node]
            block = above
        for _ in range(choice.randint(trial == flipped, 3)):
            block.nodes = _moved(block, choice)
        if trial == flipped and all(each.nodes == nodes for each, nodes in before.items()):
            continue
        try:
            cost = _cost(finished(trial), chip)
        except OutOfRegisters:
            cost = best + 1, waste
        if cost[0] <= best:
            (best, waste), flipped = cost, trial
        else:
            for each, nodes in before.items():
                each.nodes = nodes
    return flipped
