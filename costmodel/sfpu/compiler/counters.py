"""What the driving core knows of a loop: which way its uniform conditions go in each trip, and when it ends.

A *counter* is a header phi that starts at a constant and is updated from counters and constants alone. A *decider*
is a condition, a switch's operand, an address in Dst, a quotient, a table's entry or the result of wide arithmetic that
is computed from those. Stepping through them finds the trip after which no lane can come back to the header, even where
the counter's test is merged with a divergent one.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import induction, split
from costmodel.analysis.interpreter import Interpreter
from costmodel.analysis.wrapping import first_iteration
from costmodel.errors import InputError
from costmodel.ir.constants import integer, signed
from costmodel.ir.graphs import postorder
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import DIVISIONS, LOW_BITS_FROM_LOW_BITS
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import I1, IntType
from costmodel.ir.values import Constant, Instruction, Value
from costmodel.sfpu.compiler.accepted import is_ignored, is_wide, leaves
from costmodel.sfpu.compiler.graph import Graph, Words
from costmodel.sfpu.compiler.instructions import Translator, number_of
from costmodel.sfpu.compiler.memory import must_be_known
from costmodel.sfpu.compiler.tables import table_of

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
        self._translator = Translator(Graph(), self._words)
        self.body = [
            instruction
            for block in cycle.blocks
            for instruction in block.instructions
            if (len(leaves(instruction.type)) == 1 or is_wide(instruction.type)) and not is_ignored(instruction)
        ]
        self.starts: Known = {phi: known[phi] for phi in cycle.header.phis if phi in known}
        self.invariants = {value: number for value, number in known.items() if value not in self.starts}
        self.static = self._find_static()
        self.deciders = self._find_deciders()
        self.outgrows_a_word = False
        """Whether, in the trips traced so far, a decider or a test has come from a number that needs over 32 bits."""
        self._compares: list[tuple[Value, int, str, int, Value]] = []

    def _updates(self, phi: Value) -> list[Value]:
        assert isinstance(phi, Instruction)
        return self.cycle.updates(phi)

    def _find_static(self) -> list[Instruction]:
        """The counters and all that is computed from them. Phis that turn out to be no counters are dropped."""
        while True:
            values = self._evaluate(self.body, self.starts)
            static: dict[Value, None] = dict.fromkeys([*self.invariants, *self.starts])
            for each in self.body:
                inputs = [table.position] if (table := table_of(each)) else each.arguments
                if values[each] is not None and all(isinstance(x, Constant) or x in static for x in inputs):
                    static[each] = None
            kept = {
                phi: start
                for phi, start in self.starts.items()
                if all(isinstance(value, Constant) or value in static for value in self._updates(phi))
            }
            if len(kept) == len(self.starts):
                return [each for each in self.body if each in static]
            self.starts = kept

    def _find_deciders(self) -> list[Value]:
        """Of what is static, that which the lanes' code uses and had better not compute."""
        static, deciders = set(self.static), list[Value]()
        beyond_lanes: set[Value] = set()
        for each in self.static:
            keeps_low_word = each.opcode in (*LOW_BITS_FROM_LOW_BITS, "shl", "select", "trunc", "phi")
            is_dear = each.opcode in (*DIVISIONS, "fdiv", "load") or (is_wide(each.type) and not keeps_low_word)
            if is_dear or not beyond_lanes.isdisjoint(each.operands):
                beyond_lanes.add(each)
            is_tested = each.type == I1 or any(u.opcode == "switch" or must_be_known(each, u) for u in each.users)
            if (is_tested or each in beyond_lanes) and not static.issuperset(each.users):
                deciders.append(each)
        return deciders

    def _words(self, value: Value) -> Words:
        if (number := self.values.get(value)) is None:
            return tuple(self._translator.graph.unique("argument") for _ in leaves(value.type))
        return self._translator.constant(number, value.type)

    def number(self, value: Value) -> int | None:
        """Signed, and of a float its encoding."""
        if isinstance(value, Constant):
            return number_of(self._translator.words(value, self.cycle.header.terminator), value.type)
        return self.values.get(value)

    def compute(self, instruction: Instruction) -> int | None:
        """As it will be lowered, so addresses in Dst, floats and the entries of tables are known too."""
        with suppress(InputError):  # It is refused when it is lowered.
            return number_of(self._translator.translate(instruction), instruction.type)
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
        """The step of each induction variable, if every decider compares one, plus a constant, with a constant."""
        layout, steps = layout_of(self.cycle.header.function.module), Known()

        def resolve(value: Value) -> Value:
            is_known = value in self.invariants and isinstance(value.type, IntType)
            return integer(value.type, self.invariants[value]) if is_known else value

        def terms(test: Value) -> Sequence[Value]:
            is_logic = test.type == I1 and test.op in ("and", "or", "xor", "select")
            return [each for each in test.arguments if resolve(each).number is None] if is_logic else ()

        for phi in self.starts:
            found = {induction(phi, update, layout, lambda _: False, resolve) for update in self._updates(phi)}
            if len(found) == 1 and (evolution := found.pop()) and isinstance(phi.type, IntType):
                steps[phi] = evolution.stride.factor
        for test in (each for each in postorder(self.deciders, terms) if not terms(each)):
            if test.op != "icmp":
                return None
            (counter, offset), (other, limit) = (split(each, layout, resolve=resolve) for each in test.arguments)
            predicate = test.predicate
            if counter is None:
                counter, offset, other, limit, predicate = other, limit, counter, offset, mirrored(predicate)
            if counter is None:
                continue
            if other or counter not in steps:
                return None
            self._compares.append((counter, offset.stride.factor, predicate, limit.stride.factor, test.arguments[0]))
        return steps

    def _alike(self, counters: Known, steps: Known) -> int | None:
        """How many trips from here on decide as this one does; None if all do."""
        changes = (
            first_iteration(counters[phi] + offset, steps[phi], predicate, limit, side.type.bits, outcome=way)
            for phi, offset, predicate, limit, side in self._compares
            for way in (True, False)
        )
        return min(filter(None, changes), default=None)

    def trace(self, limit: int) -> tuple[list[Stretch], bool]:
        """The loop's first trips, and whether the last of them ends it.

        At most `limit` are stepped through. If the counters change by constants, each step is a whole stretch.
        """
        stretches: list[Stretch] = []
        counters, steps = dict(self.starts), self._steps()
        comes_back: dict[tuple[int | None, ...], bool] = {}
        static, tests = set(self.static), (each for each in self.static if each.type == I1)
        sources = postorder([*self.deciders, *tests], lambda each: each.arguments if each in static else ())
        wide = [each for each in sources if is_wide(each.type)]
        for _ in range(limit if steps is None else max(limit, 4 * len(self._compares) + 2)):
            values, first, trips = self._evaluate(self.static, counters), counters, 1
            outcome = tuple(values[each] for each in self.deciders)
            decided = _constants(values, self.deciders)
            self.outgrows_a_word |= _outgrow_a_word(values, wide)
            if outcome not in comes_back:
                comes_back[outcome] = self._comes_back(counters)
            if steps is not None and comes_back[outcome]:
                if not (alike := self._alike(counters, steps)):
                    return [*stretches, Stretch(_FOR_EVER, decided, first, {})], False
                if (trips := alike) > 1:
                    counters = {phi: counters[phi] + step * (trips - 1) for phi, step in steps.items()}
                    values = self._evaluate(self.static, counters)
                    self.outgrows_a_word |= _outgrow_a_word(values, wide)
            if stretches and stretches[-1].decided == decided:
                before = stretches.pop()
                trips, first = trips + before.trips, before.first
            stretches.append(Stretch(trips, decided, first, _constants(values, self.static)))
            if not comes_back[outcome]:
                return stretches, True
            updates = {phi: {self.number(value) for value in self._updates(phi)} for phi in counters}
            counters = {phi: n for phi, found in updates.items() if len(found) == 1 for n in found if n is not None}
        return stretches, False


def _constants(values: Mapping[Value, int | None], wanted: Iterable[Value]) -> Known:
    return {each: number for each in wanted if (number := values[each]) is not None}


def _outgrow_a_word(values: Mapping[Value, int | None], wanted: Iterable[Value]) -> bool:
    return any(number != signed(number, 32) for number in filter(None, map(values.get, wanted)))
