"""Run a kernel of `random_functions` for a whole wave, and see which values differ between lanes.

It shares no code with the analyses. Lanes run a block together when they have passed the header of every cycle
around it equally often, which is LLVM's maximal convergence. So each lane runs alone, and its values are filed by block
and iteration counts. `readfirstlane` needs the others, so the lanes advance in step, the one furthest behind first.

Which entry of an irreducible cycle is its header depends on a depth-first search, and a uniform value must be the
same in all lanes whichever it is. So each wave draws a search of its own.

With `drift`, each `add` also adds a hash of the time, as if it read a clock. That is as uniform as its operands, and
it exposes every value that lanes carry out of different iterations.
"""

import operator

from costmodel.ir.values import Constant
from tools.referees.random_functions import reachable

_OPERATORS = {"add": operator.add, "xor": operator.xor, "mul": operator.mul, "urem": operator.mod, "icmp": operator.lt}


def _random_preorder(graph, rng):
    found, stack = [], [0]
    while stack:
        if (node := stack.pop()) not in found:
            found.append(node)
            stack += rng.sample(graph[node], len(graph[node]))
    return found


class Wave:
    def __init__(self, function, rng, *, drift):
        self.function, self.drift = function, drift
        graph = [[target.index for target in block.successors] for block in function.blocks]
        self.rank = {}
        """Each cycle's blocks stand together, the header first, and only an edge to a header goes back."""
        self.headers = {}
        """The headers of the cycles around each block, outermost first."""
        self._arrange(graph, _random_preorder(graph, rng), [])

    def _arrange(self, graph, nodes, headers):
        """Ranks `nodes`, which are in preorder, by their strongly connected parts."""
        inside = [[target for target in targets if target in nodes] for targets in graph]
        reach = {node: reachable(inside, node) for node in nodes}
        for node in sorted(nodes, key=lambda node: -len(reach[node])):
            if node not in self.rank:
                rest = [other for other in nodes if other != node and other in reach[node] and node in reach[other]]
                self.rank[node] = len(self.rank)
                self.headers[node] = [*headers, node] if rest or node in graph[node] else headers
                if rest:
                    self._arrange(graph, rest, self.headers[node])

    def _moment(self, lane):
        """Sorts lanes by progress: through each cycle around the block by its iteration, then by the block."""
        node = lane["block"].index
        return [*((self.rank[h], lane["iterations"][h]) for h in self.headers[node]), (self.rank[node], 0)]

    def differing(self, arguments, lanes=8, steps=120):
        """The names of the values that were seen to differ between lanes that ran them together."""
        given = dict(zip(self.function.arguments, arguments, strict=True))
        start = {"block": self.function.blocks[0], "from": None}
        running = [{**start, "id": n, "values": dict(given), "iterations": {}} for n in range(lanes)]
        found = set()
        for step in range(steps):
            if not running:
                break
            moments = [self._moment(lane) for lane in running]
            now = min(moments)
            active = [lane for lane, moment in zip(running, moments, strict=True) if moment == now]
            found |= self._run_block(active, pow(step, 5, 1009) * self.drift)  # Irregular, or lanes loop for ever.
            running = [lane for lane in running if lane["block"]]
        return found

    def _run_block(self, active, time):
        block, found = active[0]["block"], set()
        on_entry = [dict(lane["values"]) for lane in active]
        for instruction in block.instructions[:-1]:
            results = [_evaluate(instruction, lane, old, active[0]) for lane, old in zip(active, on_entry, strict=True)]
            for lane, result in zip(active, results, strict=True):
                lane["values"][instruction] = result + time * (instruction.opcode == "add")
            if len(set(results)) > 1:
                found.add(instruction.name)
        for lane in active:
            target = _next_block(block.terminator, lane["values"])
            if target:
                before = lane["iterations"]
                lane["iterations"] = {h: before.get(h, 0) + (h == target.index) for h in self.headers[target.index]}
            lane["from"], lane["block"] = block, target
        return found


def _read(value, values):
    return value.value if isinstance(value, Constant) else values[value]


def _evaluate(instruction, lane, on_entry, first_lane):
    if instruction.opcode == "phi":
        return _read(instruction.operands[instruction.blocks.index(lane["from"])], on_entry)
    if instruction.intrinsic == "amdgcn.workitem.id.x":
        return lane["id"]
    if instruction.intrinsic == "amdgcn.readfirstlane":
        return _read(instruction.operands[0], first_lane["values"])
    return _OPERATORS[instruction.opcode](*(_read(value, lane["values"]) for value in instruction.operands)) % 2**32


def _next_block(terminator, values):
    if len(terminator.blocks) < 2:
        return terminator.blocks[0] if terminator.blocks else None
    chosen, *cases = (_read(value, values) for value in terminator.operands)
    if terminator.opcode == "br":
        return terminator.blocks[0 if chosen else 1]
    return terminator.blocks[cases.index(chosen) + 1 if chosen in cases else 0]
