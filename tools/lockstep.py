"""Run a reducible kernel of `random_functions` for a whole wave, and see which values differ between lanes.

It shares no code with the analyses. Lanes run a block together when they are in the same iteration of every loop
around it, which is LLVM's maximal convergence. So each lane runs alone, and its values are filed by block and
iteration counts. `readfirstlane` needs the others, so the lanes advance in step, the one furthest behind first.
"""

import operator
from graphlib import TopologicalSorter

from costmodel.ir.values import Constant
from random_functions import dominator_sets, reachable

_OPERATORS = {"add": operator.add, "xor": operator.xor, "mul": operator.mul, "urem": operator.mod, "icmp": operator.lt}


class Wave:
    def __init__(self, function):
        self.function = function
        graph = [[target.index for target in block.successors] for block in function.blocks]
        dominators = dominator_sets(graph)
        sources = [[node for node in dominators if target in graph[node]] for target in range(len(graph))]
        forward = {node: [s for s in sources[node] if node not in dominators[s]] for node in dominators}
        self.rank = {node: rank for rank, node in enumerate(TopologicalSorter(forward).static_order())}
        self.headers = {node: [] for node in dominators}
        """The headers of the natural loops around each block, outermost first."""
        for header in self.rank:
            if latches := [source for source in sources[header] if header in dominators[source]]:
                for node in {header}.union(*(reachable(sources, latch, without=header) for latch in latches)):
                    self.headers[node].append(header)

    def _moment(self, lane):
        """Sorts lanes by progress: through each loop around the block by its iteration, then by the block."""
        node = lane["block"].index
        return [*((self.rank[h], lane["iterations"][h]) for h in self.headers[node]), (self.rank[node], 0)]

    def differing(self, arguments, lanes=8, steps=120):
        """The names of the values that were seen to differ between lanes that ran them together."""
        given = dict(zip(self.function.arguments, arguments, strict=True))
        start = {"block": self.function.blocks[0], "from": None}
        running = [{**start, "id": n, "values": dict(given), "iterations": {}} for n in range(lanes)]
        found = set()
        for _ in range(steps):
            if not running:
                break
            moments = [self._moment(lane) for lane in running]
            now = min(moments)
            found |= self._run_block([lane for lane, moment in zip(running, moments, strict=True) if moment == now])
            running = [lane for lane in running if lane["block"]]
        return found

    def _run_block(self, active):
        block, found = active[0]["block"], set()
        on_entry = [dict(lane["values"]) for lane in active]
        for instruction in block.instructions[:-1]:
            results = [_evaluate(instruction, lane, old, active[0]) for lane, old in zip(active, on_entry, strict=True)]
            for lane, result in zip(active, results, strict=True):
                lane["values"][instruction] = result
            if len(set(results)) > 1:
                found.add(instruction.name)
        for lane in active:
            target = _next_block(block.terminator, lane["values"])
            if target and target.index in self.headers[target.index]:
                again = target.index in self.headers[block.index]
                lane["iterations"][target.index] = lane["iterations"][target.index] + 1 if again else 0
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
