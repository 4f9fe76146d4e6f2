"""The combiner's rules and ranges, against plain evaluation on every pair of four-bit numbers."""

import itertools
import random

from costmodel.analysis.combining import Combiner, details_of, name_of
from costmodel.analysis.ranges import Range, Ranges
from costmodel.ir.constants import signed
from costmodel.ir.graphs import postorder
from costmodel.ir.meaning import MIN_MAX, fold
from costmodel.ir.types import int_type

I4 = int_type(4)
NAMES = ("add", "sub", "sub", "and", "or", "xor", "shl", "lshr", "ashr", "eq", "slt", "ult", "abs", *MIN_MAX)


def leaf(graph, known):
    graph.ranges.assume(node := graph.add(details_of("phi", I4), ()), known)
    return node


def evaluated(node, inputs):
    if node in inputs or node.number is not None:
        return inputs.get(node, node.number) % 16
    return fold(name_of(node), [evaluated(each, inputs) for each in node.arguments], 4)


def test_a_combined_node_equals_its_operation_and_lies_in_its_range():
    rng, changed = random.Random(0), 0
    for _ in range(150):
        graph = Combiner(I4, Ranges())
        spans = [Range(*sorted(rng.randrange(-8, 8) for _ in "ab")) for _ in "xy"]
        nodes = [leaf(graph, span) for span in spans]
        numbers = itertools.product(*(range(low, high + 1) for low, high in spans))
        cases = [dict(zip(nodes, each, strict=True)) for each in numbers]
        for name in rng.choices(NAMES, k=8):
            constant = graph.const(rng.choice((1, 2) if "sh" in name else (0, 0, 1, 3, 7, -8, -1)))
            operands = [rng.choice(nodes[-3:]), constant if "sh" in name else rng.choice([constant, *nodes])]
            operands = operands[:1] if name == "abs" else operands[:: 1 if "sh" in name else rng.choice((1, -1))]
            nodes.append(node := graph.make(name, *operands))
            changed += name_of(node) != name
            for inputs in cases:
                expected = fold(name, [evaluated(each, inputs) for each in operands], 4)
                assert evaluated(node, inputs) == expected, [name_of(each) for each in postorder([node])]
                assert graph.range(node).low <= signed(expected, 4) <= graph.range(node).high
    assert changed > 300


def test_a_loops_phi_is_widened_until_it_holds_every_value():
    graph = Combiner(I4, Ranges())
    halved, counted = leaf(graph, Range.full(4)), leaf(graph, Range.full(4))
    phis = {
        halved: [graph.const(6), graph.make("lshr", halved, 1)],
        counted: [graph.const(0), graph.make("add", counted, 1)],
    }
    graph.ranges.solve(phis, phis)
    assert (graph.range(halved), graph.range(counted)) == ((0, 6), (-8, 7))
