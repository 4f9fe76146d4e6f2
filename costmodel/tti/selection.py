"""Instruction selection with measured tiles: name each instruction, and cover the expressions with idioms.

An idiom absorbs only what nothing else uses. The exception is a vector extension that all its users do for nothing,
such as AArch64's `uaddl` and `usubl`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.divergence import analyze_divergence
from costmodel.ir.addresses import Addresses
from costmodel.ir.layout import layout_of
from costmodel.ir.ops import DEINTERLEAVES, OPS, Family, op
from costmodel.ir.types import I1, IntType, Type, VectorType, int_type
from costmodel.ir.values import Argument, Block, Constant, Function, Instruction, Value
from costmodel.tables.kinds import CostKind
from costmodel.tables.operations import is_compare
from costmodel.tti.atomics import atomic_cost
from costmodel.tti.combines import is_folded, merged_sums, needs_inverting
from costmodel.tti.control import control_node, flags_saving, is_sunk, split_condition, switch_cost, tests_mask
from costmodel.tti.cost import FREE, Cost, Step, total
from costmodel.tti.counters import counting_costs, is_invariant, tail_masks
from costmodel.tti.derivation import Prices
from costmodel.tti.extensions import NARROW, implied_extensions
from costmodel.tti.idioms import OPAQUE, SHARED, Automaton, Match, Path, State, Tile, automaton_for
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.memory import address_cost, adjacent_accesses, lane_offset_cost
from costmodel.tti.nodes import NODE_OF, DagNode, constant_name, is_private, picked_float
from costmodel.tti.overheads import Overheads
from costmodel.tti.partial_sums import partial_sum_node
from costmodel.tti.records import record_cost
from costmodel.tti.shuffles import cost_by_words, irregular_cost

_COVERED = Cost(0.0, (Step("part of the operation that uses it"),))
_NO_CODE = Cost(0.0, (Step("needs no code of its own"),))
_IRREGULAR = ("shuffle.permute", "shuffle.permute2", "shuffle.select")
_INSERTING = ("shuffle.concat", "shuffle.permute2", "shuffle.select")
_NARROW = frozenset(ty.text for ty in NARROW)
_LINKS = frozenset(each.link for each in OPS.values() if each.link and each.family is Family.ARITHMETIC)


class InstructionPrice(NamedTuple):
    instruction: Instruction
    cost: Cost
    operation: str
    """The operation or idiom that it was priced as, or as part of."""


_price: Callable[[tuple[Instruction, Cost, str]], InstructionPrice] = partial(tuple.__new__, InstructionPrice)
"""Twice as quick as the constructor, which is written in Python."""


class Selection:
    """What each instruction of a function becomes, and what that costs."""

    def __init__(
        self, tti: TargetTransformInfo, function: Function, kind: CostKind, live: Mapping[str, int] | None = None
    ) -> None:
        self.tti, self.function, self.kind, self.live = tti, function, kind, live
        divergent = self.divergent = (
            analyze_divergence(function, tti.target).causes if tti.target.spec.divergence else None
        )
        self.addresses = Addresses(layout_of(function.module))
        # Only throughput is paid again on every trip; what is hoisted out of a loop still has a size.
        innermost = control_flow(function).nest.inner_cycles
        loops = innermost if kind is CostKind.THROUGHPUT else []
        self.loop_of = {block: loop for loop in loops for block in loop.blocks}
        searching = [block for block in function.blocks if loops and divergent is None and tests_mask(block.terminator)]
        self.steady = {*self.loop_of, *searching}
        """The blocks that are priced as trips: those of loops, and a search's single steps around them."""
        automaton_of = self.automaton_of = _automata(tti, kind, divergent, self.steady)
        self.overheads = Overheads(tti, function, tti.prices(kind), lambda each: automaton_of(each).prices)
        self.stack = self.overheads.stack_arguments
        self.sunk: set[Instruction] = set()
        """The compares and extensions that each user repeats."""
        self.nodes: dict[Value, DagNode] = {}
        self.states: dict[Value, State] = {}
        self.leaves: dict[Instruction, list[tuple[int, Value, State]]] = {}
        """The constants and stack arguments among each node's operands."""
        self.prices: dict[Instruction, InstructionPrice] = {}
        self.tiles: dict[Instruction, Tile] = {}
        """By the instruction that gives each one's result."""
        self.absorbed: set[Instruction] = set()
        """The other instructions of the tiles."""
        self.borne: dict[Instruction, list[Cost]] = {}
        """What an instruction costs outside any tile."""
        self.fetched: dict[Instruction, list[Cost]] = {}
        """And what it costs to put its constants and stack arguments into registers."""
        self.sees_through: set[Instruction] = set()
        """Those with an operand that may stand for another."""
        self.made: set[object] = set()
        self.broken_chains: set[Value] = set()
        self.compared: dict[Value, Type] = {}
        """For each vector mask in a loop, integers as wide as the values that were compared."""
        self.passed: dict[Value, Value] = {}
        """Selects that are no instruction, each with the operand that it stands for."""
        merges = tti.target.spec.types.merges_sums
        for loop in innermost:
            self._fold_tail(loop)
        for loop in loops:
            for instruction, name, cost in counting_costs(loop, self.automaton_of(loop.header.terminator).prices):
                self._settle(instruction, name, cost)
                if instruction.opcode != "add" and instruction.name and not cost.value:
                    self.overheads.fold(instruction)
        reduced = [each for block in function.blocks for each in self._merge_sums(block)] if merges else []
        for block in reversed(function.blocks):
            self._name(block)
        for block in function.blocks:
            self._label(block)
        for block in reversed(function.blocks):
            self._cover(block)
        for mask, ty in self.compared.items():
            if mask in self.tiles and needs_inverting(mask, self.nodes[mask], ty, tti.prices(CostKind.CODE_SIZE)):
                self._add(mask, automaton_of(mask).prices.of("xor", ty).because("the opposite compare is inverted"))
        for branch in (block.terminator for block in searching):
            self._add(branch, flags_saving(automaton_of(branch).prices))
        for add, reduction in reduced:
            self._add(add, reduction.because("the one reduction that is left of this sum"))
        for instruction, cost in self.overheads.costs(divergent, live):
            if cost.value != 0:
                self._add(instruction, cost)

    def total(self) -> Cost:
        others = [cost for costs in (self.fetched, self.borne) for listed in costs.values() for cost in listed]
        by_id, times = {id(cost): cost for cost in others}, Counter(map(id, others))
        costs = [(tile.cost, count) for tile, count in Counter(self.tiles.values()).items()]
        return total(costs + [(cost, times[key]) for key, cost in by_id.items()])

    def members(self, root: Instruction) -> dict[Value, Path]:
        """The instructions of the tile at `root`, each with its place in the idiom."""
        found: dict[Value, Path] = {}
        pending: list[tuple[Value, Match, Path]] = [(root, self.tiles[root].match, ())]
        for value, match, path in pending:
            if isinstance(value, Instruction) and match.name != "shared":
                found[value] = path
                operands = self.nodes[value].operands
                pending += ((self._behind(operands[at]), part, (*path, at)) for at, part in match.absorbed)
        return found

    def operands(self, member: Value) -> Sequence[Value]:
        """All that a node reads, its addresses and masks too."""
        assert isinstance(member, Instruction)
        covers = self.nodes[member].covers
        if not covers and member not in self.sees_through:
            return member.operands
        read = (each for part in (member, *covers) for each in part.operands if each not in covers)
        return list(map(self._behind, read))

    def _settle(self, instruction: Instruction, operation: str, cost: Cost) -> None:
        self.prices[instruction] = _price((instruction, cost, operation))
        if cost.value != 0:
            self.borne[instruction] = [cost]

    def _add(self, instruction: Instruction, more: Cost) -> None:
        """`more` may be a saving, but takes no price below zero."""
        _, cost, operation = self.prices[instruction]
        if more.value is not None and cost.value is not None and cost.value + more.value < 0:
            more *= cost.value / -more.value
        self.borne.setdefault(instruction, []).append(more)
        cost = self.overheads.charges.plus(FREE if cost is _NO_CODE else cost, more)
        self.prices[instruction] = _price((instruction, cost, operation))

    def _fold_tail(self, loop: Cycle) -> None:
        prices, sizes = (self.tti.prices(kind, loop=True) for kind in (self.kind, CostKind.CODE_SIZE))
        for mask, cost in tail_masks(loop, prices, sizes).items():
            self._settle(mask, "trip.masked", cost)
            for user in mask.users:
                if user.opcode == "select" and user.operands[0] is mask and user.block in loop:
                    self._settle(user, "trip.masked", _COVERED)
                    self.passed[user] = user.operands[1]
                elif user.intrinsic == "masked.load":
                    self.nodes[user] = DagNode("load", (user.type,))
                elif user.intrinsic == "masked.store":
                    self.nodes[user] = DagNode("store", (user.operands[0].type,), user.operands[:1])

    def _merge_sums(self, block: Block) -> Iterable[tuple[Instruction, Cost]]:
        """Name the sums of reductions as vector adds. Each outermost one is returned with its reduction's price."""
        outermost: dict[Value, tuple[Instruction, Cost]] = {}
        for add, node in merged_sums(block):
            reduction = self.automaton_of(add).prices.of("reduce.add", *node.types)
            if not reduction.hand_written:
                self.nodes[add], outermost[add] = node, (add, reduction)
                for operand in node.operands:
                    outermost.pop(operand, None)
                for covered in node.covers:
                    self._settle(covered, "reduce.add", _COVERED)
        return outermost.values()

    def _name(self, block: Block) -> None:
        """Find each instruction's node, users first. What can be part of no idiom is priced here and now."""
        nodes, prices, overheads = self.nodes, self.prices, self.overheads
        accesses, declared = [], self.tti.target.spec.partial_sums
        self._split_condition(block.instructions[-1])
        for instruction in reversed(block.instructions):
            if instruction in prices or instruction in nodes:
                continue
            opcode = instruction.opcode
            if opcode == "getelementptr":
                self._name_address(instruction)
                continue
            if opcode == "switch":
                word = overheads.tti.target.spec.types.pointer_bits
                self._settle(instruction, opcode, switch_cost(instruction, overheads.charges_of(instruction), word))
                continue
            if opcode == "atomicrmw" and (
                atomic := atomic_cost(instruction, self.tti, self.kind, self.divergent or ())
            ):
                self._settle(instruction, *atomic)
                continue
            if (opcode == "shufflevector" or instruction.details.intrinsic in DEINTERLEAVES) and (
                found := self._record_cost(instruction)
            ):
                self._settle(*found)
                for user in found[0].users:
                    self._settle(user, found[1], _COVERED)
                continue
            may_sum = opcode == "call" or (opcode == "add" and declared)
            node = partial_sum_node(instruction, declared) if may_sum else None
            node = node or NODE_OF.get(opcode, control_node)(instruction)
            if opcode == node.name == "select" and block in self.loop_of:
                node = self._picked(instruction) or node
            name = node.name
            if not name:
                self._settle(instruction, opcode, _NO_CODE)
            elif name == "zext" and self._is_loaded_wide(instruction):
                self._settle(instruction, "zext(load)", _COVERED)
            elif name in _INSERTING and (words := cost_by_words(instruction, self.automaton_of(instruction).prices)):
                self._settle(instruction, "gather(load)", words[0])
                for covered in words[1]:
                    self._settle(covered, "gather(load)", _COVERED)
            elif name in _IRREGULAR and (moves := irregular_cost(instruction, self.automaton_of(instruction).prices)):
                self._settle(instruction, name, moves)
            elif name == "call" or name not in OPS:
                own = overheads.call(instruction, name)
                self._settle(instruction, name if own else "call", own or _NO_CODE)
            else:
                nodes[instruction] = node
                for covered in node.covers:
                    if covered not in prices:
                        nodes.pop(covered, None)
                        self._settle(covered, name, _COVERED)
                if name in ("load", "store"):
                    accesses.append(instruction)
                elif opcode in ("icmp", "fcmp") and is_sunk(instruction):
                    self.sunk.add(instruction)
                    overheads.fold(instruction)
                elif (
                    name in ("zext", "sext")
                    and instruction.type.lanes > 1
                    and is_folded(instruction, self.automaton_of(instruction).sizes)
                ):
                    self.sunk.add(instruction)
        if len(accesses) > 1:
            for access in adjacent_accesses(accesses, self.addresses):
                node = nodes[access]
                nodes[access] = DagNode(node.name + ".adjacent", node.types, node.operands)

    def _picked(self, select: Instruction) -> DagNode | None:
        """Unless one of its parts has a hand-written price."""
        node, prices = picked_float(select), self.automaton_of(select).prices
        parts = ("select", f"fcmp.{select.operands[0].predicate}") if node else ()
        return None if any(prices.of(each, select.type).hand_written for each in parts) else node

    def _record_cost(self, user: Instruction) -> tuple[Instruction, str, Cost] | None:
        """Outside a loop, one field alone has a row of its own, `load.strideN`."""
        if user.block in self.loop_of:
            return record_cost(user, self.automaton_of(user).prices)
        is_shared = isinstance(load := user.operands[0], Instruction) and len(load.users) > 1
        return record_cost(user, self.tti.prices(self.kind, loop=True)) if is_shared else None

    def _is_loaded_wide(self, extension: Instruction) -> bool:
        """A scalar load that has other uses too still clears the rest of its register, where that is free."""
        load = extension.operands[0]
        if not isinstance(load, Instruction) or load.opcode != "load" or len(load.users) == 1 or load.type.lanes > 1:
            return False
        if any(user.opcode == "icmp" and not isinstance(user.operands[1], Constant) for user in load.users):
            return False  # As in DAGCombiner's ExtendUsesToFormExtLoad.
        sizes = self.automaton_of(extension).sizes
        both = sizes.of("zext(load)", load.type, extension.type)
        return not both.hand_written and both.value == sizes.of("load", load.type).value

    def _name_address(self, gep: Instruction) -> None:
        asked = gep, self.overheads.charges_of(gep), self.addresses.layout
        has_uniform_base = (
            self.divergent is not None and gep in self.divergent and gep.operands[0] not in self.divergent
        )
        name, cost, folds, shift = (has_uniform_base and lane_offset_cost(*asked)) or address_cost(*asked)
        self._settle(gep, name, cost)
        if folds:
            self.overheads.fold(gep)
        if shift and shift not in self.prices:
            self._settle(shift, name, _COVERED)

    def _split_condition(self, branch: Instruction) -> None:
        if (
            branch.opcode == "br"
            and branch.operands
            and branch not in self.prices
            and (parts := split_condition(branch))
        ):
            prices = self.automaton_of(branch).prices
            if not (prices.of("and", I1).hand_written or prices.of("or", I1).hand_written):
                self.nodes.update(parts.items())
                # SelectionDAGBuilder may join conditions again, but not where one way is hot, as at a loop's exit.
                loop = self.loop_of.get(branch.block) if self.divergent is None else None
                if loop is None or all(each in loop for each in branch.blocks):
                    self.overheads.second_conditions += (each for each in parts if each is not branch)

    def _behind(self, value: Value) -> Value:
        if isinstance(value, Instruction) and len(value.users) == 1:
            return value.operands[0] if value.opcode == "freeze" else self.passed.get(value, value)
        return value

    def _label(self, block: Block) -> None:
        """Give each node its state, operands first."""
        nodes, states, loop = self.nodes, self.states, self.loop_of.get(block)
        is_steady = block in self.steady
        sunk, automaton, is_mixed = self.sunk, self.automaton_of(block.terminator), self.divergent is not None
        for instruction in block.instructions:
            if (node := nodes.get(instruction)) is None:
                continue
            if is_mixed:
                automaton = self.automaton_of(instruction)
            operands = []
            for index, value in enumerate(node.operands):
                if isinstance(value, Instruction) and value.opcode in ("freeze", "select"):
                    value = self._behind(value)
                    self.sees_through.add(instruction)
                if isinstance(value, Instruction):
                    if value in sunk and self.automaton_of(value) is automaton:
                        state = states.get(value, SHARED)
                    elif (len(value.users) > 1 and not is_private(value, instruction, node)) or instruction in sunk:
                        state = SHARED
                    elif value.block is block and (not is_mixed or self.automaton_of(value) is automaton):
                        state = states.get(value, OPAQUE)
                    else:
                        state = OPAQUE
                    if is_steady and isinstance(value.type, VectorType):
                        # The idioms of a compare and its extension were measured outside loops, with their constants.
                        state = OPAQUE if node.name == "sext" and value in self.compared else state
                        state = self._in_loop(state, value, loop, automaton)
                else:
                    state = self._leaf(index, value, instruction, node, automaton)
                operands.append(state)
            name = node.name
            if is_steady and isinstance(instruction.type, VectorType) and instruction.type.scalar == I1:
                self._note_mask(instruction, node)
                name = _compare_name(instruction, node, automaton.prices)
            if name in _LINKS and node.types[0].lanes == 1 and self._is_link(instruction, node):
                if node.types[0] == I1 and not all(map(self._is_condition, node.operands)):
                    self.broken_chains.add(instruction)  # Conditions chain only if all come straight from compares.
                else:
                    name = "chain." + name
            states[instruction] = automaton.state(name, node.types, operands)

    def _in_loop(self, state: State, vector: Instruction, loop: Cycle | None, automaton: Automaton) -> State:
        if vector in self.compared:
            return automaton.also(state, "mask", (self.compared[vector],))
        if loop and (node := self.nodes.get(vector)) and node.name == "splat" and is_invariant(node.operands[0], loop):
            return automaton.also(OPAQUE, "invariant")
        return state

    def _note_mask(self, mask: Instruction, node: DagNode) -> None:
        if is_compare(node.name):
            ty = self.tti.legalizer.without_pointers(node.types[0])
            self.compared[mask] = ty.with_scalar(int_type(ty.scalar.bits))
        elif op(node.name).logic or node.name == "freeze":
            operands = map(self._behind, node.operands or mask.operands)
            sources = [self.compared[each] for each in operands if each in self.compared]
            self.compared.update({mask: min(sources, key=lambda ty: ty.bits)} if sources else {})

    def _is_condition(self, value: Value) -> bool:
        value = self._behind(value)
        node = self.nodes.get(value)
        return bool(node and value not in self.broken_chains and (is_compare(node.name) or op(node.name).logic))

    def _is_link(self, instruction: Instruction, node: DagNode) -> bool:
        """Whether it feeds, or is fed by, the same operation and nothing else."""
        for value in node.operands:
            if (before := self.nodes.get(value)) and before.name == node.name:
                assert isinstance(value, Instruction)
                if is_private(value, instruction, node):
                    return True
        user = instruction.users[-1] if instruction.users else instruction
        after = self.nodes.get(user)
        return bool(
            after and after.name == node.name and user is not instruction and is_private(instruction, user, after)
        )

    def _leaf(self, index: int, value: Value, user: Instruction, node: DagNode, automaton: Automaton) -> State:
        """The state of an operand that is no instruction. One that takes making is noted in `leaves`."""
        if isinstance(value, Argument):
            private = is_private(value, user, node)
            if value not in self.stack:
                return OPAQUE if private else SHARED
            state = automaton.state(self.stack[value], (value.type,))
            self.leaves.setdefault(user, []).append((index, value, state))
            return state if private else SHARED
        if not isinstance(value, Constant):
            return OPAQUE
        if not (name := "const.zero" if value.name == "null" else constant_name(value)):
            return OPAQUE
        state = automaton.state(name, (value.type,))
        self.leaves.setdefault(user, []).append((index, value, state))
        return OPAQUE if name == "const.vector" and automaton.prices.loop else state  # It is loaded ahead of the loop.

    def _cover(self, block: Block) -> None:
        """Lay a tile on each node that no user has absorbed, users first."""
        prices, states, tiles = self.prices, self.states, self.tiles
        for instruction in reversed(block.instructions):
            if instruction not in prices:
                tile = states[instruction].tile
                assert tile
                tiles[instruction] = tile
                self._place(instruction, tile, tile.match, ())

    def _place(self, instruction: Instruction, tile: Tile, match: Match, path: Path) -> None:
        cost = tile.shares[path]
        for index, operand in match.absorbed:
            if operand.name == "shared":
                continue
            value = self.nodes[instruction].operands[index]
            value = self._behind(value) if instruction in self.sees_through else value
            if isinstance(value, Instruction):
                self.absorbed.add(value)
                self._place(value, tile, operand, (*path, index))
            elif share := tile.shares[*path, index].value:
                cost = replace(cost, value=None if cost.value is None else cost.value + share)
        if instruction in self.leaves:
            absorbed = dict(match.absorbed) if match.absorbed else ()
            for index, value, state in self.leaves[instruction]:
                if index not in absorbed:
                    cost = self.overheads.charges.plus(cost, self._making(instruction, value, state, match))
        if instruction in self.prices:  # Another user has repeated it.
            cost = self.overheads.charges.plus(self.prices[instruction].cost, cost)
        if instruction.operands and instruction.operands[0].type.text in _NARROW:
            prices = self.automaton_of(instruction).prices
            for key, extension in implied_extensions(instruction, self.nodes[instruction], prices, self.stack):
                if key not in self.made and (instruction.opcode == "ret" or not match.hand_written):
                    self.made.add(key)
                    self.borne.setdefault(instruction, []).append(extension)
                    cost += extension
        self.prices[instruction] = _price((instruction, cost, tile.name))

    def _making(self, bearer: Instruction, value: Value, state: State, user: Match) -> Cost:
        """What it costs to get a constant or a stack argument into a register; nothing if it is there already."""
        key = value.typed if isinstance(value, Constant) else value
        if key in self.made or (user.hand_written and isinstance(value, Constant)):
            return FREE
        assert state.tile
        if not (isinstance(value.type, IntType) and isinstance(value, Constant) and state.tile.name != "const.large"):
            self.made.add(key)  # A small integer is made again wherever it is needed.
        self.fetched.setdefault(bearer, []).append(state.tile.cost)
        return _fetching(state.tile, value.typed if len(value.typed) < 40 else "a constant")


def _compare_name(compare: Instruction, node: DagNode, prices: Prices) -> str:
    """A compare's row is measured under a select. What a flag adds to it, other users do not pay."""
    plain = op(node.name).general
    if not plain or not is_compare(plain) or any(user.opcode == "select" for user in compare.users):
        return node.name
    return min(node.name, plain, key=lambda name: prices.of(name, *node.types))


@lru_cache(maxsize=4096)
def _fetching(tile: Tile, what: str) -> Cost:
    return tile.cost.because(f"to fetch {what}")


def _automata(
    tti: TargetTransformInfo, kind: CostKind, divergent: Container[Value] | None, in_loops: Collection[Block]
) -> Callable[[Instruction], Automaton]:
    """For each instruction, the automaton with its prices: a uniform one may run on another unit."""
    ordinary = automaton_for(tti, kind, False)
    steady = automaton_for(tti, kind, False, True) if in_loops else ordinary
    if divergent is None:
        return lambda instruction: steady if instruction.block in in_loops else ordinary
    is_divergent, uniform = divergent.__contains__, automaton_for(tti, kind, True)

    def choose(instruction: Instruction) -> Automaton:
        if not any(map(is_divergent, [instruction] if instruction.name else instruction.operands)):
            return uniform
        return steady if instruction.block in in_loops else ordinary

    return choose
