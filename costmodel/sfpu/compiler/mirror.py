"""Do once what the two sides of `a < b` do in mirror image.

Where `a < b`, `a` is the minimum and `b` the maximum, and elsewhere it is the other way round. Put that way, the two
sides of a select or of an `if` often compute the same. Or they give the same two values to a pair of variables, but
crossed, which makes no difference to a later minimum, maximum or test of equality.
"""

from __future__ import annotations

from functools import partial

from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import is_const
from costmodel.sfpu.compiler.graph import Block, Edge, Graph

Sides = tuple[Value, Value]


def merge_mirrored(graph: Graph) -> None:
    for join in list(graph.blocks):
        if fork := _fork(join):
            _merge_arms(graph, join, *fork)
    graph.substitute({}, partial(_merged_select, graph))


def _in_order(graph: Graph, condition: Value, choices: list[Sides]) -> list[Sides] | None:
    """Each choice's two sides in terms of the minimum and the maximum, if the condition compares two variables."""
    is_opposite = condition.op == "not"
    compare = condition.arguments[0] if is_opposite else condition
    if compare.predicate not in ("slt", "ult") or any(map(is_const, compare.arguments)):
        return None
    a, b = compare.arguments
    low, high = (graph.make(compare.predicate[0] + end, a, b) for end in ("min", "max"))
    orders = [{low: low, high: high, a: low, b: high}, {low: low, high: high, a: high, b: low}]
    if is_opposite:
        orders.reverse()
    return [(graph.given(orders[0], chosen), graph.given(orders[1], otherwise)) for chosen, otherwise in choices]


def _merged_select(graph: Graph, node: Value) -> Value:
    if node.op != "select":
        return node
    condition, chosen, otherwise = node.arguments
    sides = _in_order(graph, condition, [(chosen, otherwise)])
    return sides[0][0] if sides and sides[0][0] is sides[0][1] else node


def _fork(join: Block) -> tuple[Block, Edge, Edge] | None:
    """If the block ends an `if` whose arms only compute values: its start, and the join's edges, `then` first."""
    if join.is_header or len(join.incoming) != 2:
        return None
    starts = {}
    for edge in join.incoming:
        arm = edge.source
        is_arm = len(arm.edges) == len(arm.incoming) == 1 and not (arm.effects or arm.phis)
        starts[arm.incoming[0] if is_arm else edge] = edge
    fork = next(iter(starts)).source
    if not fork.condition or set(starts) != set(fork.edges) or fork.loop is not join.loop:
        return None
    return fork, starts[fork.edges[0]], starts[fork.edges[1]]


def _merge_arms(graph: Graph, join: Block, fork: Block, then: Edge, otherwise: Edge) -> None:
    assert fork.condition
    sides = _in_order(graph, fork.condition, list(zip(then.values, otherwise.values, strict=True)))
    if not sides or any((second, first) not in sides for first, second in sides):
        return
    selects = {}
    for phi, choice in zip(join.phis, sides, strict=True):
        graph.origin = phi.name
        selects[phi] = graph.make("select", fork.condition, *choice)
    graph.remove({then.source, otherwise.source} - {fork})
    edge = Edge(fork, join)
    fork.condition, fork.edges, join.incoming, join.phis = None, [edge], [edge], []
    graph.substitute(selects, graph.remade)
