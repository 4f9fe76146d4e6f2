"""Random control flow for testing the analyses: graphs, and AMDGPU kernels in SSA form over them."""

import random
from dataclasses import dataclass

HEADER = """target triple = "amdgcn-amd-amdhsa"
declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.readfirstlane.i32(i32)
"""
ARGUMENTS = ["%a", "%b", "%c"]


def reachable(graph, start=0, without=None):
    """The nodes that paths from `start` reach if they avoid `without`."""
    found = [] if start == without else [start]
    for node in found:
        found += (target for target in dict.fromkeys(graph[node]) if target != without and target not in found)
    return set(found)


def dominator_sets(graph):
    """By the definition: a dominates b if b cannot be reached without a."""
    nodes = reachable(graph)
    cut_off = {node: nodes - reachable(graph, without=node) for node in nodes}
    return {node: {other for other in nodes if node in cut_off[other]} for node in nodes}


def is_reducible(graph):
    """Whether nothing cyclic remains without the edges that go to a dominator."""
    dominators = dominator_sets(graph)
    forward = {node: set(graph[node]) - dominators[node] for node in dominators}
    while sinks := {node for node, targets in forward.items() if not targets}:
        forward = {node: targets - sinks for node, targets in forward.items() if node not in sinks}
    return not forward


def random_graph(rng, size, *, reducible):
    """Successor lists, with several exits, switches and endless loops. Node 0 reaches all and has no predecessor."""
    while True:
        graph = [[] for _ in range(size)]
        for node in range(1, size):
            graph[rng.choice([n for n in range(max(0, node - 3), node) if len(graph[n]) < 2])].append(node)
        for node in range(size - 1):
            for chance in (0.85, 0.35, 0.05)[len(graph[node]) :]:
                if rng.random() < chance:
                    graph[node].append(rng.randint(node + 1, min(size - 1, node + rng.choice((2, 4, size)))))
        dominators = dominator_sets(graph)
        for node in range(1, size):
            if rng.random() < (0.3, 0.35, 0.04, 0)[len(graph[node])]:
                graph[node].append(rng.choice(sorted(dominators[node] - {0}) if reducible else range(1, node + 1)))
            rng.shuffle(graph[node])
        if is_reducible(graph) == reducible:
            return graph


def terminator(targets, condition="%flag", selector="%a"):
    labels = [f"label %b{target}" for target in targets]
    if len(labels) > 2:
        cases = "".join(f"    i32 {case}, {label}\n" for case, label in enumerate(labels[1:]))
        return f"switch i32 {selector}, {labels[0]} [\n{cases}  ]"
    return f"br i1 {condition}, {', '.join(labels)}" if labels[1:] else f"br {labels[0]}" if labels else "ret void"


def function_text(header, bodies):
    blocks = (f"b{node}:\n" + "".join(f"  {line}\n" for line in body) for node, body in enumerate(bodies))
    return f"define {header} {{\n{''.join(blocks)}}}\n"


def skeleton(graph, bodies=None):
    """A function with this control flow, whose block n is %bn and starts with the lines `bodies[n]`."""
    lines = [[*(bodies or {}).get(node, ()), terminator(targets)] for node, targets in enumerate(graph)]
    return function_text("void @f(i1 %flag, i32 %a)", lines)


@dataclass
class _Kernel:
    rng: random.Random
    lane_share: float

    def pick(self, values):
        """Mostly a recent value, so that chains form."""
        draw = self.rng.random()
        if draw < 0.2:
            return str(self.rng.randrange(8))
        return self.rng.choice(values[-4:] if draw < 0.6 else values)

    def pick_or_lane(self, values, share):
        return "%lane" if self.rng.random() < share * self.lane_share else self.pick(values)

    def body(self, node, targets, values):
        """Adds the block's values to `values`."""
        rng, lines = self.rng, []
        for number in range(rng.randint(1, 3)):
            name, left = f"%v{node}.{number}", self.pick_or_lane(values, 0.15)
            if rng.random() < 0.04:
                lines.append(f"{name} = call i32 @llvm.amdgcn.readfirstlane.i32(i32 {left})")
            else:
                lines.append(f"{name} = {rng.choice(('add', 'add', 'xor', 'mul'))} i32 {left}, {self.pick(values)}")
            values.append(name)
        if len(targets) > 1:
            lines.append(f"%m{node} = add i32 {rng.choice(values[-3:])}, {self.pick_or_lane(values, 1)}")
            lines.append(f"%s{node} = urem i32 %m{node}, {rng.choice((3, 5))}")
        if len(targets) == 2:
            lines.append(f"%t{node} = icmp ult i32 %s{node}, 2")
        return [*lines, terminator(targets, f"%t{node}", f"%s{node}")]


def random_kernel(seed, *, reducible, name="f", sizes=(4, 24)):
    """One kernel's text, to follow HEADER. Its arguments are uniform, and %lane is its one source of divergence."""
    rng = random.Random(seed)
    graph = random_graph(rng, rng.randint(*sizes), reducible=reducible)
    kernel, dominators = _Kernel(rng, rng.choice((0.1, 0.2, 0.4))), dominator_sets(graph)
    edges = [
        [source for source, targets in enumerate(graph) for t in targets if t == node] for node in range(len(graph))
    ]
    available, phis, bodies = {}, {}, {}
    for node in sorted(dominators, key=lambda node: len(dominators[node])):
        above = max(dominators[node] - {node}, key=lambda node: len(dominators[node]), default=None)
        phis[node] = [
            f"%p{node}.{n}" for n in range(rng.randint(1, 2) if edges[node][1:] else node and rng.random() < 0.2)
        ]
        available[node] = [*available.get(above, ARGUMENTS), *phis[node]]
        bodies[node] = kernel.body(node, graph[node], available[node])
    for node, names in phis.items():
        for phi in names:
            incoming = {source: kernel.pick(available[source]) for source in edges[node]}
            listed = ", ".join(f"[ {incoming[source]}, %b{source} ]" for source in edges[node])
            bodies[node].insert(0, f"{phi} = phi i32 {listed}")
    bodies[0].insert(0, "%lane = call i32 @llvm.amdgcn.workitem.id.x()")
    parameters = ", ".join(f"i32 {argument}" for argument in ARGUMENTS)
    return function_text(f"amdgpu_kernel void @{name}({parameters})", [bodies[node] for node in range(len(graph))])
