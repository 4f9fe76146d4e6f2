"""What a function costs beyond its operations: calls, jumps, copies, global addresses and its frame.

Each such cost is borne by one instruction, so a function's total stays the sum of its instructions' costs.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from functools import lru_cache

from costmodel.analysis.allocation import Allocation, allocate
from costmodel.analysis.registers import register_file
from costmodel.ir.types import I32
from costmodel.ir.values import Constant, Function, Instruction, Value
from costmodel.tables.kinds import CostKind
from costmodel.tti import opaque
from costmodel.tti.calls import CallPricer, assembly_cost, intrinsic_cost, is_known_call, is_tail_call, stack_arguments
from costmodel.tti.charges import Charges, charges_for, global_name, is_slot, symbol_of
from costmodel.tti.control import jumps, phi_copies
from costmodel.tti.cost import FREE, Cost
from costmodel.tti.derivation import Prices
from costmodel.tti.frames import crowding_costs, frame_cost, register_costs, repeated_call_costs
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.structuring import callee_costs, structuring_costs

Borne = Iterator[tuple[Instruction, Cost]]


@lru_cache(maxsize=256)
def _second_condition(prices: Prices) -> Cost:
    """What a further condition costs beyond a branch of its own; less than nothing where compares chain."""
    further = prices.of("br.and") + -1 * prices.of("br(icmp.slt)", I32)
    return further.because("a further condition of one branch, less a branch of its own")


class Overheads:
    """Told of calls and folded values while the operations are named; `costs` then gives the rest."""

    def __init__(
        self, tti: TargetTransformInfo, function: Function, prices: Prices, prices_of: Callable[[Instruction], Prices]
    ) -> None:
        self.tti, self.function = tti, function
        self.charges = charges_for(prices)
        self._prices_of = prices_of
        self._registers = register_file(function, tti.target)
        self.stack_arguments = stack_arguments(function, self._registers)
        self.second_conditions: list[Instruction] = []
        self.unknown: dict[str, None] = {}
        self.remarks: list[opaque.Remark] = []
        self._calls: dict[Instruction, str] = {}
        """Last first, each with the name of the unknown intrinsic that it is, if any."""
        self._folded: set[Instruction] = set()

    def charges_of(self, instruction: Instruction) -> Charges:
        return charges_for(self._prices_of(instruction))

    def fold(self, instruction: Instruction) -> None:
        """Its users compute it themselves, from its operands."""
        self._folded.add(instruction)

    def call(self, call: Instruction, name: str) -> Cost | None:
        """The cost of an intrinsic or of inline assembly. None for a real call, which `costs` prices."""
        cost = assembly_cost(call) if name == "call" else intrinsic_cost(call, name, self.charges_of(call))
        if cost is None:
            is_unknown = name != "call" and not is_known_call(call.intrinsic)
            self._calls[call] = name if is_unknown else ""
            if is_unknown:
                self.unknown[name] = None
        return cost

    def costs(self, divergent: Container[Value] | None, live: Mapping[str, int] | None) -> Borne:
        function, charges = self.function, self.charges
        tails = {call for call, unknown in self._calls.items() if not unknown and is_tail_call(call, self._registers)}
        if divergent is not None and any(
            len(each.successors) > 1 and each.terminator in divergent for each in function.blocks
        ):
            tails = set()  # The lanes that took other paths have to be put back first.
        # An unknown intrinsic has a call's price, but is unlikely to need a frame.
        calls = {call: None for call, unknown in reversed(self._calls.items()) if call not in tails and not unknown}
        slots = [each for each in function.blocks[0].instructions if is_slot(each)]
        allocation = self._allocate(calls, slots, divergent, live)
        yield from self._call_costs(allocation, tails)
        frame = frame_cost(function, self._registers, allocation, charges, calls=bool(calls), slots=bool(slots))
        yield next(iter([*calls, *slots, *self._calls]), function.blocks[0].terminator), frame
        yield from repeated_call_costs(function, list(calls), charges)
        if divergent is not None:
            yield from structuring_costs(function, divergent, charges)
            yield from callee_costs(function, list(reversed(self._calls)), self._registers, charges)
        yield from register_costs(function, allocation, calls, self.stack_arguments, charges)
        yield from crowding_costs(function, self._registers, charges)
        for branch in jumps(function, has_frame=bool(frame.value), ended={call.block for call in tails}):
            if charges.prices.kind is not CostKind.THROUGHPUT or branch.block not in branch.blocks:  # Only on exit.
                yield branch, charges.of("another block falls through to its destination", "jump")
        for condition in self.second_conditions:
            yield condition, _second_condition(self._prices_of(condition))
        yield from self._operand_costs(allocation, has_calls=bool(calls))
        if self.tti.legalizer.opaque:
            yield from self._opaque_costs()

    def _allocate(
        self,
        calls: dict[Instruction, None],
        slots: list[Instruction],
        divergent: Container[Value] | None,
        live: Mapping[str, int] | None,
    ) -> Allocation:
        function, folded = self.function, self._folded
        is_straight = len(function.blocks) == 1 and not calls
        needs: dict[Value, list[Value]] = {
            each: [] for each in (*slots, *(self.stack_arguments if is_straight else ()))
        }
        for value in sorted(folded, key=lambda each: (each.block.index, each.index)):
            operands = [each for operand in value.operands for each in needs.get(operand, (operand,))]
            needs[value] = [each for each in operands if not isinstance(each, Constant)][:3]
        allocation = allocate(function, self._registers, calls, needs, divergent, live)
        if is_straight:  # The scheduler keeps to the scratch registers where it can.
            allocation.saved = [0] * len(allocation.saved)
        return allocation

    def _call_costs(self, allocation: Allocation, tails: set[Instruction]) -> Borne:
        if not self._calls:
            return
        pricer = CallPricer(self.function, self._registers, allocation, next(reversed(self._calls)))
        for call, unknown in self._calls.items():
            cost = pricer.cost(call, self.charges, tail=call in tails)
            yield call, cost.because(f"{unknown} is unknown, and priced as a call") if unknown else cost

    def _operand_costs(self, allocation: Allocation, *, has_calls: bool) -> Borne:
        """Phis' copies, addresses of globals, and constants that are returned."""
        module = self.function.module
        indexed = set()
        for block in self.function.blocks:
            reached = set()
            for instruction in block.instructions:
                opcode = instruction.opcode
                if opcode == "phi":
                    if (copies := phi_copies(instruction, allocation, self.charges_of(instruction))) is not FREE:
                        yield instruction, copies
                elif opcode in ("load", "store"):
                    stored, pointer = instruction.operands[0], instruction.operands[-1]
                    if isinstance(pointer, Constant) and (symbol := symbol_of(pointer)) and symbol.name not in reached:
                        reached.add(symbol.name)
                        name = global_name(symbol, module)
                        name = "address.global" if name == "global" else name
                        yield instruction, self.charges.of("the address of a global", name)
                    if opcode == "store" and stored.type.text[0] == "p" and (is_slot(stored) or symbol_of(stored)):
                        yield from self._making(instruction, "the address is made")
                elif opcode == "getelementptr" and isinstance(base := instruction.operands[0], Constant):
                    if (symbol := symbol_of(base)) and symbol.name not in indexed:  # It is made once, and kept.
                        indexed.add(symbol.name)
                        yield instruction, self.charges.of("the address of a global", "address.global.indexed")
                elif opcode == "ret" and has_calls and instruction.operands:
                    yield from self._making(instruction, "the result is made")

    def _making(self, user: Instruction, why: str) -> Borne:
        if made := self.charges.making(why, user.operands[0], self.function.module):
            yield user, made

    def _opaque_costs(self) -> Borne:
        function, names = self.function, self.tti.legalizer.opaque
        self.remarks += opaque.signature_remarks(function, names)
        texts = {ty.text for ty in names}
        if any(value.type.text in texts for value in (*function.arguments, *function.instructions())):
            copies = list(opaque.copies(function, names, self.charges))
            self.remarks += opaque.loop_remarks(function, names, self.charges, {each for each, _ in copies})
            yield from copies
