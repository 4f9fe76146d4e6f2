"""Turn a loop's blocks into one expression for each value. Branches become selects, as in LLVM's if-conversion.

The expressions describe a trip that does not leave the loop. Each exit is noted with the condition that takes it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.dominators import immediate_dominators, immediate_post_dominators
from costmodel.ir.addresses import accessed
from costmodel.ir.meaning import ELEMENTWISE_INTRINSICS
from costmodel.ir.types import FloatType, IntType, PointerType, VectorType
from costmodel.ir.values import CALLS, PURE_OPCODES, Block, Function, Instruction, Value
from costmodel.vectorize.loop.find.guarded import without_promises
from costmodel.vectorize.loop.find.tables import looked_up, shifted_out
from costmodel.vectorize.loop.graph import FALSE, TRUE, Graph, is_true, may_trap
from costmodel.vectorize.loop.site import Cause, RefusalError, Store

_INTRINSICS = ELEMENTWISE_INTRINSICS | {"copysign", "trunc", "scmp", "ucmp", "fptosi.sat", "fptoui.sat"}
_HINTS = ("assume", "dbg.", "experimental.noalias.scope.decl", "prefetch", "pseudoprobe")


class Exit(NamedTuple):
    branch: Instruction
    target: Block
    guard: Value
    """Whether the trip gets to the branch."""
    taken: Value
    position: int


class Cell(NamedTuple):
    """An address outside the loop that it stores to, as `*total += x` does. Its contents are a variable."""

    variable: Value
    store: Instruction
    is_always_stored: bool
    is_always_used: bool


@lru_cache(maxsize=64)
def _free_stem(function: Function) -> str:
    names = [each.name for each in (*function.arguments, *function.instructions())]
    names += (block.name for block in function.blocks)
    taken = {found[1] for name in names if (found := re.match(r"%(loop_*)\d+\.", name))}
    return next(stem for length in count() if (stem := "loop" + "_" * length) not in taken)


def name_prefix(header: Block) -> str:
    """What the names in a loop's plan start with. None of the function's own does."""
    return f"{_free_stem(header.function)}{header.index}"


def entry_name(phi: Instruction) -> str:
    """The name that a rewrite gives to the value with which a loop of several entries is entered."""
    return f"%{name_prefix(phi.block)}.start{phi.index}"


def entry_value(phi: Instruction, cycle: Cycle) -> Value:
    entering = [value for value, block in phi.incoming if block not in cycle]
    return entering[0] if len({value.name for value in entering}) == 1 else Value(phi.type, entry_name(phi))


def is_hint(instruction: Instruction) -> bool:
    return instruction.intrinsic.startswith(_HINTS)


class Lifter:
    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle
        self.graph = graph = Graph(cycle.header.function)
        self.nodes: dict[Value, Value] = {
            phi: graph.variable(graph.input(entry_value(phi, cycle))) for phi in cycle.header.phis
        }
        self.exits: list[Exit] = []
        self.stores: list[Store] = []
        self.last_stores: list[Store] = []
        """Those to one address that is never read, of which only the last matters."""
        self.loads: list[tuple[Value, int]] = []
        """Each with its position among the trip's accesses and exits."""
        self.divides = False
        self.cells: dict[str, Cell] = {}
        self.first_stores: dict[Value, int] = {}
        """For the address of each cell, the position of a trip's first store to it."""
        self._contents: dict[str, Value] = {}
        self._edges: dict[Block, dict[Block, Value]] = defaultdict(dict)
        self._position = 0
        self._always_accessed: set[Value] = set()
        self._find_cells()
        guards: dict[Block, Value] = {}
        alike = _control_equivalents(cycle)
        for block in cycle.blocks:
            arrivals = self._edges[block].values()
            guard = guards[block] = guards[alike[block]] if block in alike else graph.either(*arrivals or [TRUE])
            for instruction in block.instructions[:-1]:
                if instruction not in self.nodes and not is_hint(instruction):
                    self._position += 1
                    self._lift(instruction, guard)
            self._branch(block.terminator, guard)
        self.updates = {self.nodes[phi]: self._merged(phi) for phi in cycle.header.phis}
        self.updates |= {cell.variable: self._contents[key] for key, cell in self.cells.items()}

    def node(self, value: Value) -> Value:
        return self.nodes.get(value) or self.graph.input(value)

    def _find_cells(self) -> None:
        for store in (each for each in self.cycle.instructions if each.opcode == "store"):
            value, pointer = store.operands
            if pointer.name not in self.cells and not self.cycle.defines(pointer):
                start = self.graph.load(value.type, self.graph.input(pointer), TRUE, store.details.align)
                variable = self._contents[pointer.name] = self.graph.variable(start)
                self.cells[pointer.name] = Cell(variable, store, False, False)

    def _lift(self, instruction: Instruction, guard: Value) -> None:
        opcode, graph = instruction.opcode, self.graph
        if opcode in CALLS and instruction.intrinsic not in _INTRINSICS:
            callee = instruction.details.callee
            raise RefusalError(Cause.CALL, f"it calls {callee}" if callee else "it makes an indirect call")
        if not instruction.is_simple:
            raise RefusalError(Cause.OPERATION, "it has a volatile or atomic access")
        for ty in (instruction.type, *(each.type for each in instruction.arguments)):
            if isinstance(ty, VectorType):
                raise RefusalError(Cause.VECTORIZED, "it is vectorized already")
            is_number = isinstance(ty, IntType) or (isinstance(ty, FloatType) and ty.bits <= 64)
            if not (is_number or isinstance(ty, PointerType) or ty.text == "void"):
                raise RefusalError(Cause.OPERATION, f"it works on {ty}, which no vector holds")
        if opcode == "phi":
            self.nodes[instruction] = self._merged(instruction)
        elif opcode in ("load", "store"):
            self._access(instruction, guard)
        elif opcode in PURE_OPCODES or opcode == "call":
            if may_trap(instruction):
                if not is_true(guard) or self.exits:
                    raise RefusalError(Cause.OPERATION, "it divides only on some trips, and another could trap")
                self.divides = True
            node = graph.build.repeat(instruction, list(map(self.node, instruction.arguments)))
            self.nodes[instruction] = shifted_out(graph, node) or node
        else:
            raise RefusalError(Cause.OPERATION, f"it has the instruction {opcode}, which has no vector form")

    def _access(self, access: Instruction, guard: Value) -> None:
        pointer, graph, is_store = access.operands[-1], self.graph, access.opcode == "store"
        ty = accessed(access).type
        if graph.layout.bits(ty) != 8 * graph.layout.size(ty):
            raise RefusalError(Cause.OPERATION, f"it accesses {ty}, which lies otherwise in a vector than in an array")
        align = min(access.details.align, graph.layout.size(ty))  # More may hold only on the trips that make it.
        if cell := self.cells.get(pointer.name):
            if ty != cell.variable.type:
                raise RefusalError(Cause.ALIASING, f"it accesses {pointer.name} as two types")
            always = is_true(guard) and not self.exits
            self.cells[pointer.name] = cell._replace(
                is_always_stored=cell.is_always_stored or (always and is_store),
                is_always_used=cell.is_always_used or always,
            )
            self.nodes[access] = old = self._contents[pointer.name]
            if is_store:
                self.first_stores.setdefault(graph.input(pointer), self._position)
                self._contents[pointer.name] = graph.build.select(guard, self.node(access.operands[0]), old)
        elif is_store:
            value = self.node(access.operands[0])
            self.stores.append(Store(self._address(pointer, guard), value, guard, align, self._position))
        elif entry := looked_up(graph, self.node(pointer), ty):
            self.nodes[access] = entry
        else:
            self.nodes[access] = graph.load(ty, self._address(pointer, guard), guard, align)
            self.loads.append((self.nodes[access], self._position))

    def _address(self, pointer: Value, guard: Value) -> Value:
        address = self.node(pointer)
        if is_true(guard):
            self._always_accessed.add(address)
        return address if address in self._always_accessed else without_promises(self.graph, address)

    def _branch(self, end: Instruction, guard: Value) -> None:
        graph = self.graph
        if end.opcode not in ("br", "switch"):
            cause = Cause.CALL if end.opcode in CALLS else Cause.CONTROL
            raise RefusalError(
                cause, f"it calls {end.details.callee}" if end.details.callee else f"it has an {end.opcode}"
            )
        tests: dict[Block, Value] = dict.fromkeys(end.blocks, TRUE)
        if end.opcode == "switch":
            cases = [graph.build.compare("eq", self.node(end.operands[0]), case) for case in end.operands[1:]]
            for target in tests:
                own = [
                    case
                    for case, block in zip(cases, end.blocks[1:], strict=True)
                    if (block is target) != (target is end.blocks[0])
                ]
                tests[target] = graph.either(*own) if target is not end.blocks[0] else graph.negate(graph.either(*own))
        elif len(tests) == 2:
            test = self.node(end.operands[0])
            tests = {end.blocks[0]: test, end.blocks[1]: graph.negate(test)}
        inside = [target for target in tests if target in self.cycle]
        for target, test in tests.items():
            if target in self.cycle:
                self._edges[target][end.block] = guard if len(inside) == 1 else graph.both(guard, test)
            elif target.instructions[0].opcode != "unreachable":
                self._position += 1
                self.exits.append(Exit(end, target, guard, test, self._position))

    def _merged(self, phi: Instruction) -> Value:
        """The value that comes by the most edges is the one left when no other is chosen."""
        edges, arrivals = self._edges[phi.block], defaultdict[Value, list[Value]](list)
        for value, block in phi.incoming:
            if block in edges:
                arrivals[self.node(value)].append(edges[block])
        *others, result = sorted(arrivals, key=lambda node: (len(arrivals[node]), node in self.graph.starts))
        for node in others:
            result = self.graph.build.select(self.graph.either(FALSE, *arrivals[node]), node, result)
        return result


def _control_equivalents(cycle: Cycle) -> dict[Block, Block]:
    """For a block, an earlier one that runs in just the same trips, of those that go round again."""
    blocks, end = cycle.blocks, len(cycle.blocks)
    edges = [[blocks.index(each) or end for each in block.successors if each in cycle] for block in blocks]
    above, below = immediate_dominators([*edges, []], 0), immediate_post_dominators([*edges, []], [end])
    return {blocks[at]: blocks[above[at]] for at in range(1, end) if below[above[at]] == at}
