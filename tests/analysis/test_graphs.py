"""Dominators, cycles and frontiers against their definitions, on random graphs."""

import random
import re
import subprocess

import pytest

from costmodel.analysis import frontiers
from costmodel.analysis.cfg import ControlFlow
from costmodel.analysis.mintree import MinTree
from costmodel.ir.parser import parse_normalised
from tools.referees.random_functions import dominator_sets, is_reducible, random_graph, reachable, skeleton


def graphs(count):
    """Every third has an unreachable cycle that leads into the rest."""
    for seed in range(count):
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(4, 16), reducible=bool(seed % 2))
        yield graph + [[len(graph), rng.randrange(1, len(graph))]] * (seed % 3 == 0)


def flow_of(graph):
    return ControlFlow(parse_normalised(skeleton(graph)).functions[0])


def test_dominators():
    for graph in graphs(100):
        flow, expected = flow_of(graph), dominator_sets(graph)
        for block in flow.function.blocks:
            found = {other.index for other in flow.function.blocks if flow.dominates(other, block)}
            assert found == expected.get(block.index, set()), graph


def test_post_dominators():
    checked = 0
    for graph in graphs(150):
        nodes = reachable(graph)
        ends = {node for node in nodes if not graph[node]}
        if not all(ends & reachable(graph, node) for node in nodes):
            continue
        flow = flow_of(graph)
        for node in nodes:
            block, found = flow.function.blocks[node], set()
            while block := flow.immediate_post_dominator(block):
                found.add(block.index)
            assert found == {other for other in nodes - {node} if not ends & reachable(graph, node, other)}, graph
            checked += 1
    assert checked > 500


def test_paths_reconverge_inside_an_endless_loop():
    flow = flow_of([[1], [2, 3], [4], [4], [1], [5]])
    meetings = [flow.immediate_post_dominator(block) for block in flow.function.blocks]
    assert [block and block.index for block in meetings] == [1, 4, 4, 4, None, None]


def test_cycles_are_llvms(llvm_tool):
    cases = list(graphs(150))
    text = "".join(skeleton(graph).replace("@f", f"@f{number}") for number, graph in enumerate(cases))
    command = [llvm_tool("opt"), "-passes=print<cycles>", "-disable-output"]
    printed = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr
    for graph, part in zip(cases, printed.split("CycleInfo for function")[1:], strict=True):
        expected = {
            (int(depth), entries.split()[0], frozenset(entries.split()), frozenset(f"{entries} {rest}".split()))
            for depth, entries, rest in re.findall(r"depth=(\d+): entries\((.*)\)(.*)", part)
        }
        cycles = flow_of(graph).nest.cycles
        assert expected == {
            (c.depth, c.header.name[1:], *(frozenset(b.name[1:] for b in blocks) for blocks in (c.entries, c.blocks)))
            for c in cycles
        }
        assert all(cycle.reducible for cycle in cycles) == is_reducible(graph)
        for cycle in cycles:
            assert set(cycle.exits) == {t for block in cycle.blocks for t in block.successors} - set(cycle.blocks)


@pytest.mark.parametrize("small", [0, 1, 8])
def test_iterated_frontiers_whether_or_not_they_are_stored(small, monkeypatch):
    monkeypatch.setattr(frontiers, "SMALL", small)
    for graph in graphs(60):
        flow, above = flow_of(graph), dominator_sets(graph)
        for node in above:
            found, work = set(), [node]
            for at in work:
                frontier = {t for s in above if at in above[s] for t in graph[s] if at not in above[t] - {t}}
                work += frontier - found
                found |= frontier
            assert flow.frontiers.iterated([node]) == found, graph


def test_min_tree():
    rng = random.Random(0)
    for size in range(1, 40):
        keys = [rng.randrange(10) for _ in range(size)]
        tree = MinTree(keys)
        for _ in range(20):
            index, start, end, bound = rng.randrange(size), rng.randint(0, size), rng.randint(0, size), rng.randrange(9)
            keys[index] = rng.randrange(10)
            tree.put(index, keys[index])
            assert list(tree.at_most(bound, start, end)) == [i for i in range(start, end) if keys[i] <= bound][::-1]
