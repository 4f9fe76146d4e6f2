"""What the driving core knows of a loop: which way its uniform conditions go in each trip, and when it ends.

A *counter* is a header phi that starts at a constant and is updated from counters and constants alone. A *decider*
is a condition, a switch's operand, an address in Dst, a quotient, a table's entry or the result of wide arithmetic that
is computed from those. Stepping through them finds the trip after which no lane can come back to the header, even where
the counter's test is merged with a divergent one.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeGuard

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.interpreter import Interpreter
from costmodel.analysis.wrapping import first_iteration
from costmodel.errors import InputError
from costmodel.ir.graphs import postorder
from costmodel.ir.types import I1
from costmodel.ir.values import Constant, Instruction, Value
from costmodel.sfpu.compiler.accepted import is_ignored, leaves
from costmodel.sfpu.compiler.algebra import Node, signed
from costmodel.sfpu.compiler.graph import Graph
from costmodel.sfpu.compiler.instructions import Translator
from costmodel.sfpu.compiler.memory import must_be_known
from costmodel.sfpu.compiler.scalars import DIVISIONS
from costmodel.sfpu.compiler.shuffles import Words
from costmodel.sfpu.compiler.tables import table_of
from costmodel.sfpu.compiler.wide import keeps_low_word
from costmodel.sfpu.words import WORD

Known = dict[Value, int]

_FOR_EVER = 2**63


class Stretch(NamedTuple):
    """Neighbouring trips that decide alike, with what is known of the first of them and of the last."""

    trips: int
    decided: Known
    first: Known
    last: Known


class Counters(Interpreter):
    """`known` holds the constants on entry: the loop's invariants, and the first values of its phis."""

    def __init__(self, cycle: Cycle, known: Mapping[Value, int]) -> None:
        super().__init__()
        self.cycle = cycle
        self.graph = Graph()
        self._translator = Translator(self.graph, self._node)
        self.body = [
            instruction
            for block in cycle.blocks
            for instruction in block.instructions
            if len(leaves(instruction.type)) == 1 and not is_ignored(instruction)
        ]
        self.starts: Known = {phi: known[phi] for phi in cycle.header.phis if phi in known}
        self.invariants = {value: number for value, number in known.items() if value not in self.starts}
        self.static = self._find_static()
        self.deciders = self._find_deciders()
        self._compares: list[tuple[Value, int, str, int]] = []

    def _updates(self, phi: Value) -> list[Value]:
        assert isinstance(phi, Instruction)
        return [value for value, source in zip(phi.operands, phi.blocks, strict=True) if source in self.cycle]

    def _find_static(self) -> list[Instruction]:
        """The counters and all that is computed from them. Phis that turn out to be no counters are dropped."""
        while True:
            values = self._evaluate(self.body, self.starts)
            static: dict[Value, None] = dict.fromkeys([*self.invariants, *self.starts])
            for each in self.body:
                inputs = [table.position] if (table := table_of(each)) else each.arguments
                if _is_word(values[each]) and all(isinstance(x, Constant) or x in static for x in inputs):
                    static[each] = None
            kept = {
                phi: start
                for phi, start in self.starts.items()
                if all(isinstance(value, Constant) or value in static for value in self._updates(phi))
            }
            if len(kept) == len(self.starts):
                return [each for each in self.body if each in static]
            self.starts = kept

    def _find_deciders(self) -> list[Instruction]:
        """Of what is static, that which the lanes' code uses and had better not compute."""
        static, deciders = set(self.static), []
        beyond_lanes: set[Value] = set()
        for each in self.static:
            is_wide = each.type.bits > 32 and each.opcode != "phi" and not keeps_low_word(each)
            if each.opcode in (*DIVISIONS, "load") or is_wide or not beyond_lanes.isdisjoint(each.operands):
                beyond_lanes.add(each)
            is_tested = each.type == I1 or any(u.opcode == "switch" or must_be_known(each, u) for u in each.users)
            if (is_tested or each in beyond_lanes) and not static.issuperset(each.users):
                deciders.append(each)
        return deciders

    def _node(self, value: Value) -> Words:
        number = self.values.get(value)
        if number is None or len(leaves(value.type)) != 1:
            return tuple(self.graph.unique("argument") for _ in leaves(value.type))
        return (self._translator.integer(number, self.cycle.header.terminator),)

    def number(self, value: Value) -> int | None:
        """Signed, and of a float its encoding."""
        if isinstance(value, Constant):
            return self._translator.words(value, self.cycle.header.terminator)[0].value
        return self.values.get(value)

    def compute(self, instruction: Instruction) -> int | None:
        with suppress(InputError):  # It is refused when it is lowered.
            node = self._translator.translate(instruction)[0]
            return node.detail if node.op in ("const", "wide") else None
        return None

    def _evaluate(self, instructions: Sequence[Instruction], counters: Known) -> Mapping[Value, int | None]:
        """Part of one trip, whichever way its branches go."""
        self.values = {**self.invariants, **counters}
        for each in instructions:
            if each.opcode != "phi":
                self.values[each] = self.compute(each)
            elif each.block is not self.cycle.header:
                self.values |= self.merged([each], each.blocks)
            self.values.setdefault(each, None)
        return self.values

    def _comes_back(self, counters: Known) -> bool:
        before, self.values, scalars = self.values, {**self.invariants, **counters}, set(self.body)
        steps = {block: [each for each in block.instructions if each in scalars] for block in self.cycle.blocks}
        latches, self.values = self.trip(self.cycle, steps)[0], before
        return bool(latches)

    def _steps(self) -> Known | None:
        """What each counter changes by, if every decider compares one of them, plus a constant, with a constant."""
        graph = self.graph
        symbols = {phi: graph.unique("argument") for phi in self.starts}
        values: dict[Value, Node] = {**{v: graph.const(n) for v, n in self.invariants.items()}, **symbols}
        translator = Translator(graph, lambda value: (values.setdefault(value, graph.unique("argument")),))
        for each in self.static:
            if each.opcode in ("add", "sub", "icmp", "and", "or", "xor", "select"):
                values[each] = translator.translate(each)[0]
        steps: Known = {}
        for phi, symbol in symbols.items():
            updates = {
                _linear(translator.words(value, self.cycle.header.terminator)[0]) for value in self._updates(phi)
            }
            if len(updates) == 1 and (update := updates.pop())[0] is symbol:
                steps[phi] = update[1]
        stepped = {symbols[phi]: phi for phi in steps}
        if any(each not in values or each.type != I1 for each in self.deciders):
            return None
        logic = ("not", "both", "either", "differ")
        for node in postorder((values[each] for each in self.deciders), lambda n: n.operands * (n.op in logic)):
            if node.op in ("eq", "slt", "ult") and any(each.is_const for each in node.operands):
                mirrored = node.operands[0].is_const
                (symbol, offset), limit = _linear(node.operands[mirrored]), node.operands[not mirrored].detail
                if symbol not in stepped:
                    return None
                self._compares.append((stepped[symbol], offset, node.op.replace("l", "g" if mirrored else "l"), limit))
            elif node.op not in (*logic, "const"):
                return None
        return steps

    def _alike(self, counters: Mapping[Value, int], steps: Mapping[Value, int]) -> int | None:
        """How many trips from here on decide as this one does; None if all do."""
        changes = []
        for phi, offset, predicate, limit in self._compares:
            start = (counters[phi] + offset) & WORD
            times = [first_iteration(start, steps[phi], predicate, limit, 32, outcome=way) for way in (True, False)]
            changes += [time for time in times if time]
        return min(changes, default=None)

    def trace(self, limit: int) -> tuple[list[Stretch], bool]:
        """The loop's first trips, and whether the last of them ends it.

        At most `limit` are stepped through. Counters that change by a constant are solved instead.
        """
        stretches: list[Stretch] = []
        counters, steps = dict(self.starts), self._steps()
        comes_back: dict[tuple[int | None, ...], bool] = {}
        for _ in range(limit if steps is None else 4 * len(self._compares) + 2):
            values, first, trips = self._evaluate(self.static, counters), counters, 1
            outcome = tuple(values[each] if _is_word(values[each]) else None for each in self.deciders)
            decided = _constants(values, self.deciders)
            if outcome not in comes_back:
                comes_back[outcome] = self._comes_back(counters)
            if steps is not None and comes_back[outcome]:
                if not (alike := self._alike(counters, steps)):
                    return [*stretches, Stretch(_FOR_EVER, decided, first, {})], False
                if (trips := alike) > 1:
                    counters = {phi: counters[phi] + step * (trips - 1) for phi, step in steps.items()}
                    values = self._evaluate(self.static, counters)
            if stretches and stretches[-1].decided == decided:
                before = stretches.pop()
                trips, first = trips + before.trips, before.first
            stretches.append(Stretch(trips, decided, first, _constants(values, self.static)))
            if not comes_back[outcome]:
                return stretches, True
            updates = {phi: {self.number(value) for value in self._updates(phi)} for phi in counters}
            counters = {phi: n for phi, found in updates.items() if len(found) == 1 for n in found if _is_word(n)}
        return stretches, False


def _is_word(number: int | None) -> TypeGuard[int]:
    return number is not None and number == signed(number)


def _constants(values: Mapping[Value, int | None], wanted: Iterable[Value]) -> Known:
    return {each: number for each in wanted if _is_word(number := values[each])}


def _linear(node: Node) -> tuple[Node, int]:
    if node.op == "add" and node.operands[1].is_const:
        return node.operands[0], node.operands[1].detail
    return node, 0
