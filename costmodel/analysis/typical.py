"""How often each block runs in one call, given the lengths that bound its loops.

The integers that branches depend on are computed, as an interpreter would. A loop is run twice, and the rest is
extrapolated. So a vector loop, its epilogue and its scalar tail each get their own share of the elements, and two
compilations of one function can be compared. A branch on data stays in its loop until the search's `Stop`. Any other
goes by its branch weights, or each way half the time. A typical call never takes a way of under 10%.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.constants import folded
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.interpreter import Interpreter, decided_successors
from costmodel.ir.addresses import steps
from costmodel.ir.builder import HIDING
from costmodel.ir.constants import signed
from costmodel.ir.graphs import closure, walk
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import FOLDED, fold
from costmodel.ir.metadata import attached
from costmodel.ir.types import IntType, PointerType, is_scalable
from costmodel.ir.values import Block, Function, Instruction, Value

_MOST_PAGES = 24
ARRAY_BITS = 24
"""Addresses that differ above these bits are in different arrays."""
_CHECKS = ("%vector.memcheck", "%vector.scevcheck", "%found.conflict", "%conflict.rdx", "%diff.check")
"""LLVM's tests for overlapping arrays and wrapping counters, which a typical call passes, by block or value."""

_COPIES = ("ptrtoint", "ptrtoaddr", "inttoptr", "extractelement", "copy")
_OTHERS = ("phi", "getelementptr", "vscale", "experimental.get.vector.length", "get.active.lane.mask")
_OF_MASKS = ("bitcast", "vector.reduce.or")
_COMPUTED = frozenset({*FOLDED, *_COPIES, *_OTHERS, *_OF_MASKS, "fcmp"})

Edge = tuple[Block, Block]
Counts = dict[Block | Cycle, float]


class Stop(NamedTuple):
    """Where a search finds what it looks for."""

    distance: int
    """In bytes from the first that is read. Versions of a loop differ in their trips, but not in this."""
    is_early: bool = True
    """Otherwise it ends only those loops that have no count."""


@dataclass(frozen=True)
class TypicalRun:
    runs: dict[Block, float]
    entries: dict[Cycle, float]
    guessed: int
    """How many loops have no bound that could be computed. Each is taken to make `size` trips."""
    values: dict[Value, int | None]
    """The last of each integer that was computed, unsigned."""
    steps: dict[Cycle, int]
    """Of each search, the bytes from one trip to the next."""


class Runner:
    """For many runs of one function, whose loops are reducible."""

    def __init__(
        self, function: Function, watched: Iterable[Value] = (), *, vscale: int = 1, searches: bool = False
    ) -> None:
        """The `watched` values are computed too. Only with `searches` can a run be given a `Stop`."""
        self.function, self.vscale = function, vscale
        self.nest, self.layout = control_flow(function).nest, layout_of(function.module)
        tests = (block.terminator.operands[0] for block in function.blocks if len(block.successors) > 1)
        exiting = ((block, cycle) for cycle in self.nest.cycles if searches for block in cycle.own_exiting)
        self.probes = {block: address for block, cycle in exiting if (address := _probe(block, cycle))}
        """For each block that can leave its loop on what it has loaded, the address of that."""
        self.before_searches = closure(self.probes, lambda block: block.predecessors)
        arrays = _arrays(self.probes.values())
        straight = (
            each for block in self.nest.order if arrays and block not in self.probes for each in block.instructions
        )
        reads = ((each, _vector_read(each)) for each in straight if each.op in _OF_MASKS)
        self.single_reads = {mask: read for mask, read in reads if read and arrays & _arrays(read.operands)}
        """For each mask of a search's vector outside its loops, the load."""
        addresses = (each.operands[0] for each in self.single_reads.values())
        self.used = needed = operand_slice([*watched, *tests, *self.probes.values(), *addresses])
        numbers = ((each, each.number) for each in needed)
        self.constants = {each: number % (1 << _bits(each)) for each, number in numbers if number is not None}
        self.needed = {block: [each for each in block.instructions if each in needed] for block in function.blocks}
        self.phis = {block: [each for each in own if each.opcode == "phi"] for block, own in self.needed.items()}
        self.steps = {
            block: [each for each in own if each.opcode != "phi" and _operation(each) in _COMPUTED]
            for block, own in self.needed.items()
        }
        self.steady: set[Value] = set(self.constants)
        """What is the same in every trip."""
        for each in (each for block in self.nest.order for each in self.steps[block]):
            if each.opcode == "fcmp" or self.steady.issuperset(each.arguments):
                self.steady.add(each)
        self._accumulated: dict[Cycle, list[Instruction]] = {}

    def accumulated(self, cycle: Cycle) -> list[Instruction]:
        """The integers that a loop makes of the lengths which it loads, such as their product.

        They do not grow evenly, so they cannot be extrapolated. After the loop, each is taken for a length of its own.
        """
        if cycle not in self._accumulated:
            own = [each for block in cycle.blocks for each in self.needed[block]]
            loaded: set[Value] = {each for each in own if each.opcode == "load"}
            loaded = _users_among(own, loaded) if loaded else loaded
            carried: set[Value] = {each for each in self.phis[cycle.header] if each in loaded}
            found = _users_among(own, carried) if carried else carried
            self._accumulated[cycle] = [e for e in own if e in found and isinstance(e.type, IntType) and _bits(e) > 8]
        return self._accumulated[cycle]

    def run(self, given: Mapping[Value, int], size: int = 1, stop: Stop | None = None) -> TypicalRun:
        run = _Run(self, given, size, stop)
        counts = run.walk(None)[0]
        runs = {block: counts.get(block, 0.0) for block in self.function.blocks}
        entries = {each: counts.get(each, 0.0) for each in self.nest.cycles}
        return TypicalRun(runs, entries, len(run.guessed), run.values, run.steps)


def _bits(value: Value) -> int:
    return value.type.scalar.bits or 64


def _operation(instruction: Instruction) -> str:
    return "copy" if instruction.opcode == "call" and instruction.operands[-1].name == HIDING else instruction.op


def is_computed(value: Value) -> bool:
    """Whether a run works it out. Any other value is an input."""
    return isinstance(value, Instruction) and _operation(value) in _COMPUTED


def _users_among(instructions: Sequence[Instruction], values: set[Value]) -> set[Value]:
    """The values, and those of the instructions that are computed from them."""
    within, pending = set(instructions), list(values)
    while pending:
        value = pending.pop()
        users = [each for each in getattr(value, "users", ()) if each in within and each not in values]
        values.update(users)
        pending += users
    return values


def _probe(block: Block, cycle: Cycle) -> Value | None:
    """The address of the first data that the block's branch depends on, among those that move with the loop."""
    pending = [each for each in block.terminator.operands[:1] if isinstance(each, Instruction)]
    if pending and pending[0].predicate in ("uno", "ord"):  # Typical data has no NaN.
        return None
    reads = []
    for value in pending:  # It grows meanwhile.
        if value.block in cycle and value.opcode != "phi":
            pointers = [each for each in value.arguments if isinstance(each.type, PointerType)]
            reads += [(value, pointers[0])] if pointers and not is_computed(value) else []
            pending += (each for each in value.arguments if isinstance(each, Instruction) and each not in pending)
    counters = {each for each in cycle.header.instructions if each.opcode == "phi"}
    moving = [(value, address) for value, address in reads if not counters.isdisjoint(operand_slice([address], cycle))]
    return min(moving, key=lambda pair: (pair[0].block.index, pair[0].index))[1] if moving else None


def _arrays(addresses: Iterable[Value]) -> set[Value]:
    return {each for each in operand_slice(addresses) if isinstance(each.type, PointerType) and not is_computed(each)}


def _vector_read(mask: Instruction) -> Instruction | None:
    """The first load of a vector under it, in its own block."""
    own = walk(
        [mask],
        lambda each: not isinstance(each, Instruction) or each.block is not mask.block or each.op in ("load", "phi"),
    )
    loads = (each for each in own if isinstance(each, Instruction) and each.op == "load")
    return next((each for each in loads if each.type.lanes > 1), None)


def _is_likely(edge: Edge) -> bool:
    weights = _weights(edge[0].terminator)
    return weights.get(edge[1], 0) > 0.9 * sum(weights.values())


def _weights(branch: Instruction) -> dict[Block, int]:
    """Of its targets, by `__builtin_expect` or by a plan's own tests; empty unless they favour one clearly."""
    weights = attached(branch, "prof").numbers
    return dict(zip(branch.blocks, weights, strict=False)) if weights and max(weights) >= 2 * min(weights) else {}


def operand_slice(values: Iterable[Value], within: Cycle | None = None) -> dict[Value, None]:
    """They, and all that they are computed from. With a loop, it ends at what comes into that."""
    found = dict.fromkeys(values)
    pending = list(found)
    while pending:
        value = pending.pop()
        is_inside = isinstance(value, Instruction) and (within is None or value.block in within)
        if is_inside and is_computed(value) and value.op != "fcmp":
            new = dict.fromkeys(each for each in value.arguments if each not in found)
            found |= new
            pending += new
    return found


class _Run(Interpreter):
    def __init__(self, runner: Runner, given: Mapping[Value, int], size: int, stop: Stop | None) -> None:
        self.runner, self.given, self.size, self.stop = runner, given, size, stop
        self.steps: dict[Cycle, int] = {}
        self.origins: dict[int, int] = {}
        """The first address that was searched in each array."""
        self.nest, self.layout, self.vscale = runner.nest, runner.layout, runner.vscale
        self.values = {**runner.constants, **given}
        self.value = self.values.get
        self.has_found = False
        """Whether a search has come to the stop."""
        self.guessed: set[Cycle] = set()
        self.endless: set[Cycle] = set()
        """Those that `pages` has given up on. To try each again would take exponential time in a deep nest."""

    def number(self, value: Value) -> int | None:
        return self.values.get(value)

    def walk(
        self, cycle: Cycle | None, leaving: Edge | None = None, *, may_leave: bool = False
    ) -> tuple[Counts, dict[Edge, float]]:
        """One pass through the function, or one trip: what runs, and the edges taken.

        A trip takes no exit but `leaving`. If it `may_leave`, it also takes any whose test it can compute.
        """
        blocks = cycle.blocks if cycle else self.nest.order
        counts: Counts = {}
        edges: dict[Edge, float] = defaultdict(float)
        for block in blocks:
            inner = self.nest.innermost(block)
            if inner is not cycle and not (inner and inner.header is block and inner.parent is cycle):
                continue
            arrivals = {source: edges.get((source, block), 0.0) for source in block.predecessors}
            weight = 1.0 if block is blocks[0] else sum(arrivals.values())
            if not weight:
                continue
            if block is not blocks[0]:
                self.enter(block, max(arrivals, key=arrivals.__getitem__))
            if inner and inner is not cycle:
                inside, ways = self.loop(inner)
                counts |= {part: weight * runs for part, runs in inside.items()} | {inner: weight}
            else:
                counts[block] = weight
                for instruction in self.runner.steps[block]:
                    if instruction not in self.given:
                        self.values[instruction] = self.compute(instruction)
                is_decided = may_leave and block.successors[1:] and self.value(block.terminator.operands[0]) is not None
                within = None if is_decided else cycle
                ways = {leaving: 1.0} if leaving and leaving[0] is block else self.ways(block, within)
            for edge, share in ways.items():
                edges[edge] += weight * share
        return counts, edges

    def enter(self, block: Block, source: Block) -> None:
        self.values.update(self.merged(self.runner.phis[block], (source,)))

    def ways(self, block: Block, cycle: Cycle | None) -> dict[Edge, float]:
        branch = block.terminator
        targets = [each for each in block.successors if cycle is None or each in cycle]
        if len(targets) < 2:
            return {(block, target): 1.0 for target in targets}
        known = self.value(branch.operands[0]) if branch.opcode in ("br", "switch") else None
        if branch.opcode == "br" and (block.name.startswith(_CHECKS) or branch.operands[0].name.startswith(_CHECKS)):
            targets = [branch.blocks[1]]
        elif known is not None:
            targets = list(decided_successors(branch, known))
        elif branch.opcode == "invoke":
            targets = targets[:1]
        elif len(weights := _weights(branch)) == len(targets) and all(weights.values()):
            taken = {each: weights[each] for each in targets if _is_likely((block, each))} or weights
            return {(block, target): weight / sum(taken.values()) for target, weight in taken.items()}
        elif self.stop and cycle is None:  # The first steps of a search may stand before its loop.
            targets = [each for each in targets if each in self.runner.before_searches] or targets
        targets = [each for each in targets if each.terminator.opcode != "unreachable"] or targets
        return {(block, target): 1 / len(targets) for target in targets}

    def finds(self, cycle: Cycle, address: Value, first: Mapping[Instruction, int | None]) -> int | None:
        """How many trips pass before a search's loads cover the stop."""
        start, second = first.get(address) if isinstance(address, Instruction) else None, self.value(address)
        if start is None or second is None or start == second:
            return None
        step = self.steps[cycle] = abs(second - start)
        origin = self.origins.setdefault((start + (1 << ARRAY_BITS - 1)) >> ARRAY_BITS, start)
        return max(0, self.stop.distance - 1 - abs(start - origin)) // step if self.stop else None

    def pages(self, cycle: Cycle) -> tuple[Counts, dict[Edge, float]] | None:
        """The trips of a loop that a search inside it ends within a few, as one over an array's pages."""
        before, total = (dict(self.values), self.has_found), Counter[Block | Cycle]()
        has_search = any(block in cycle for block in self.runner.probes)
        for _ in range(_MOST_PAGES if has_search and cycle not in self.endless else 0):
            counts, edges = self.walk(cycle, may_leave=True)
            total.update(counts)
            if not any(edges.get((latch, cycle.header)) for latch in cycle.latches):
                return dict(total), {edge: share for edge, share in edges.items() if edge[1] not in cycle}
            if self.has_found:
                break
            self.enter(cycle.header, max(cycle.latches, key=lambda latch: edges.get((latch, cycle.header), 0.0)))
        else:
            self.endless.add(cycle)
        self.values.update(before[0])
        self.has_found = before[1]
        return None

    def loop(self, cycle: Cycle) -> tuple[Counts, dict[Edge, float]]:
        """All its trips, from the values that its phis enter with. What runs, and the edges that leave it."""
        own = [each for block in cycle.blocks for each in self.runner.needed[block]]
        had_found = self.has_found
        if self.stop and self.stop.is_early and cycle.children and (ended := self.pages(cycle)):
            return ended
        counts, edges = self.walk(cycle)
        if not any(edges.get((latch, cycle.header)) for latch in cycle.latches):  # A loop inside it has left it.
            return counts, {edge: share for edge, share in edges.items() if edge[1] not in cycle}
        has_found = self.has_found
        first = {each: self.values.get(each) for each in own if each not in self.runner.steady}
        self.enter(cycle.header, max(cycle.latches, key=lambda latch: edges.get((latch, cycle.header), 0.0)))
        guessed = set(self.guessed)
        later = self.walk(cycle)[0]
        self.has_found = has_found
        exits = [(block, target) for block in cycle.blocks for target in block.successors if target not in cycle]
        bounds = {
            (block, target): stays
            for block, target in exits
            if block.terminator.opcode == "br" and block in counts and block in cycle.own_blocks
            if (stays := self.stays(block.terminator.operands[0], block.terminator.blocks[0] is target, first))
            is not None
        }
        probes = ((edge, self.runner.probes.get(edge[0])) for edge in exits if edge[0] in cycle.own_blocks)
        found = {edge: n for edge, at in probes if at and (n := self.finds(cycle, at, first)) is not None}
        if had_found:  # The source's loop takes over at the stop.
            found = {edge: 0 for edge in exits if edge[0] in self.runner.probes}
        bounds |= {edge: 0 for edge in exits if edge not in bounds and _is_likely(edge)}
        if self.stop and (self.stop.is_early or not bounds):
            bounds = found | {edge: min(n, found.get(edge, n)) for edge, n in bounds.items()}
        if bounds:
            exits = [min(bounds, key=bounds.__getitem__)]
            self.has_found |= bool(self.stop and self.stop.is_early and found.get(exits[0]) == bounds[exits[0]])
        else:
            self.guessed.add(cycle)
        repeats = bounds[exits[0]] if bounds else self.size - 1
        self.guessed = guessed if bounds and not repeats else self.guessed  # The second trip was none.
        for value, start in first.items():
            second = self.values.get(value)
            is_known = start is not None and second is not None
            last = (start or 0) + repeats * ((second or 0) - (start or 0))
            self.values[value] = last % (1 << _bits(value)) if is_known and _bits(value) > 1 else None
        for value in self.runner.accumulated(cycle):
            if self.values.get(value) is not None:
                self.values[value] = self.size
        total = {part: counts.get(part, 0.0) + repeats * later.get(part, 0.0) for part in counts | later}
        if bounds and (cycle.children or exits[0][0] not in cycle.latches):  # The last trip may be shorter.
            last_trip, whole = self.walk(cycle, exits[0])[0], later if repeats else counts
            total = {
                part: total.get(part, 0.0) - whole.get(part, 0.0) + last_trip.get(part, 0.0)
                for part in total | last_trip
            }
        return total, dict.fromkeys(exits, 1 / max(len(exits), 1))

    def stays(self, test: Value, leaves_if: bool, first: dict[Instruction, int | None]) -> int | None:
        """How many times in a row a condition lets the loop go on."""
        if not isinstance(test, Instruction):
            return None
        if test in self.given:
            return 0 if bool(self.given[test]) == leaves_if else None
        op, operands = _operation(test), test.arguments
        if op in ("extractelement", "freeze") or (op == "xor" and operands[1].number == 1):
            return self.stays(operands[0], leaves_if != (op == "xor"), first)
        if op in ("or" if leaves_if else "and", "select"):
            return min((n for each in operands if (n := self.stays(each, leaves_if, first)) is not None), default=None)
        if op not in ("icmp", "get.active.lane.mask"):  # A loop of two trips may test a flag.
            answers = [first.get(test), self.value(test)]
            return answers.index(leaves_if) if leaves_if in answers else None
        seen = [
            first[each] if isinstance(each, Instruction) and each in first else self.value(each) for each in operands
        ]
        numbers = [each for each in (*seen, *map(self.value, operands)) if each is not None]
        if len(numbers) < 4:
            return None
        bits, holds = _bits(operands[0]), getattr(operator, (test.predicate or "ult")[-2:])
        gap = signed(numbers[0] - numbers[1], bits)
        step = signed(numbers[2] - numbers[3] - gap, bits)
        if holds(gap, 0) == leaves_if:
            return 0
        if not step or gap * step > 0:
            return None
        trips = -(gap // step)
        return trips if test.predicate in ("eq", "ne") or holds(gap + trips * step, 0) == leaves_if else trips + 1

    def compute(self, instruction: Instruction) -> int | None:
        op, values = _operation(instruction), list(map(self.value, instruction.arguments))
        if op in FOLDED:
            is_undecided = op == "select" and values[0] is None and _bits(instruction) > 1
            return None if is_undecided else folded(instruction, values)
        if op == "vscale":
            return self.vscale
        if op == "fcmp":  # Typical data has no NaN.
            return {"uno": 0, "ord": 1}.get(instruction.predicate)
        if op in _OF_MASKS:
            return (
                self.searched(instruction) if instruction in self.runner.single_reads else 0 if values[0] == 0 else None
            )
        first, *others = values
        if first is None:
            return None
        if op == "getelementptr":  # An unknown offset does not leave the array.
            if (found := steps(instruction, self.layout)) is None:
                return None
            first += found[1] + sum(signed(self.value(each) or 0, _bits(each)) * scale for each, scale in found[0])
        elif op == "get.active.lane.mask":
            return fold("ult", values, _bits(instruction.operands[0]))
        elif op == "experimental.get.vector.length":
            first = min(first, (others[0] or 0) * (self.vscale if others[1] else 1))
        return first % (1 << _bits(instruction))

    def searched(self, mask: Instruction) -> int | None:
        """Of a vector that a search tests outside its loops: whether the stop lies in it."""
        read = self.runner.single_reads.get(mask)
        start = self.value(read.operands[0]) if read else None
        if not read or start is None:
            return None
        origin = self.origins.setdefault((start + (1 << ARRAY_BITS - 1)) >> ARRAY_BITS, start)
        reach = abs(start - origin) + read.type.bits // 8 * (self.vscale if is_scalable(read.type) else 1)
        self.has_found |= bool(self.stop and self.stop.is_early and self.stop.distance <= reach)
        return int(self.has_found)
