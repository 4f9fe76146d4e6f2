"""One trip of a loop as an expression without branches.

The leaves are constants, *inputs* that stand for values from outside the loop, and *variables* that stand for what
passes from trip to trip. A variable that steps evenly is a *counter*. Equal expressions are one node. A load has a
second operand, its guard: the condition under which the source reads it.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.evolution import Evolution
from costmodel.analysis.ranges import Range, Ranges
from costmodel.ir import constants
from costmodel.ir.expressions import Expressions
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import DIVISIONS
from costmodel.ir.predicates import opposite
from costmodel.ir.types import I1, Type, int_type
from costmodel.ir.values import Argument, Constant, Details, Function, Instruction, Value

TRUE, FALSE = constants.integer(I1, 1), constants.integer(I1, 0)
_NOTHING: frozenset[Value] = frozenset()


def is_true(node: Value) -> bool:
    return isinstance(node, Constant) and node.value == 1


def is_false(node: Value) -> bool:
    return isinstance(node, Constant) and node.value == 0


def may_trap(node: Value) -> bool:
    """Whether it is a division that some operands make undefined."""
    return node.op in DIVISIONS and node.arguments[1].number in (None, 0, -1)


class Graph:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.build = Expressions()
        self.layout = layout_of(function.module)
        self.outside: dict[Value, Value] = {}
        """The value that each input stands for."""
        self.starts: dict[Value, Value] = {}
        """Each variable's value in the first trip."""
        self.counters: dict[Value, Evolution] = {}
        self._inputs: dict[str, Value] = {}
        self._needs: dict[Value, frozenset[Value]] = {}
        self._before, self._ranges = Ranges(), Ranges(self._stated_range)
        self.range, self.unwrapped = self._ranges.of, self._ranges.unwrapped
        self.live: Value = Argument(I1, "%live", 0, ())
        """Whether a lane stands for a trip at all. Whoever evaluates a node says."""
        self._needs[self.live] = frozenset([self.live])
        self.span: Value = Argument(int_type(self.layout.pointer_bits()), "%span", 0, ())
        """How many trips a plan runs at once. Whoever writes the plan says."""

    def input(self, value: Value) -> Value:
        """An extension is looked through, since it says how narrow the value is."""
        if isinstance(value, Constant):
            return value
        if value.op in ("zext", "sext") and value.type.lanes == 1 and not self._may_be_replaced(value):
            return self.build.cast(value.op, self.input(value.arguments[0]), value.type)
        if value.name not in self._inputs:
            self._inputs[value.name] = node = Argument(value.type, value.name, 0, ())
            self.outside[node] = value
        return self._inputs[value.name]

    def _stated_range(self, node: Value) -> Range | None:
        """Of an input, from the code before the loop."""
        return self._before.of(self.outside[node]) if node in self.outside else None

    def _may_be_replaced(self, value: Value) -> bool:
        """Whether it lies in an innermost loop, of which a plan leaves only the values that are used outside."""
        cycle = control_flow(self.function).nest.innermost(value.block) if isinstance(value, Instruction) else None
        return cycle is not None and not cycle.children

    def variable(self, start: Value) -> Value:
        node = Argument(start.type, f"%variable.{len(self.starts)}", 0, ())
        self.starts[node], self._needs[node] = start, frozenset([node])
        return node

    def load(self, ty: Type, address: Value, guard: Value, align: int) -> Value:
        return self.build.pure(Details("load", ty, align=align), (address, guard))

    def needs(self, node: Value) -> frozenset[Value]:
        """The variables under it. Without any it is invariant, provided that no store changes what it loads."""
        if (found := self._needs.get(node)) is None:
            found = self._needs[node] = _NOTHING.union(*map(self.needs, node.arguments))
        return found

    def is_invariant(self, node: Value) -> bool:
        return not self.needs(node)

    def carried(self, node: Value) -> set[Value]:
        """The variables under it that are no counters."""
        return {each for each in self.needs(node) if each not in self.counters and each is not self.live}

    def substitute(self, node: Value, changes: Mapping[Value, Value]) -> Value:
        known = dict(changes)

        def visit(each: Value) -> Value:
            if each not in known and isinstance(each, Instruction):
                operands = [visit(operand) for operand in each.arguments]
                known[each] = each if operands == each.arguments else self.build.repeat(each, operands)
            return known.get(each, each)

        return visit(node)

    def at_start(self, node: Value) -> Value:
        return self.substitute(node, self.starts)

    def negate(self, test: Value) -> Value:
        if isinstance(test, Instruction) and test.opcode in ("icmp", "fcmp"):
            predicate = opposite(test.predicate, floats=test.opcode == "fcmp")
            return self.build.compare(predicate, test.operands[0], test.operands[1], flags=test.flags)
        return self.build.invert(test)

    def both(self, *tests: Value) -> Value:
        """As with `&&`, a later test may be poison where an earlier one fails."""
        if any(map(is_false, tests)):
            return FALSE
        needed = [each for each in dict.fromkeys(tests) if not is_true(each)] or [TRUE]
        return reduce(lambda first, second: self.build.select(first, second, FALSE), needed)

    def either(self, *tests: Value) -> Value:
        if any(map(is_true, tests)):
            return TRUE
        needed = [each for each in dict.fromkeys(tests) if not is_false(each)] or [FALSE]
        return reduce(lambda first, second: self.build.select(first, TRUE, second), needed)

    def conjuncts(self, test: Value, holds: bool = True) -> list[Value]:
        """Tests that are all true just where `test` is `holds`."""
        op, operands = test.op, test.arguments
        if op == "xor" and is_true(operands[1]):
            return self.conjuncts(operands[0], not holds)
        if op == "select" and (is_false(operands[2]) if holds else is_true(operands[1])):
            operands = [operands[0], operands[1 if holds else 2]]
        elif op != ("and" if holds else "or"):
            test = test if holds else self.negate(test)
            return [] if is_true(test) else [test]
        return list(dict.fromkeys(part for each in operands for part in self.conjuncts(each, holds)))

    def absolute_difference(self, node: Value) -> tuple[Value, Value] | None:
        """The two signed numbers whose distance `node` is, as far as its bits reach."""
        if (found := self._ranges.distance(node)) is None:
            return None
        one, other = (
            each
            if found.is_signed or self.range(each).low >= 0
            else self.build.resize(each, int_type(2 * each.type.bits))
            for each in found[:2]
        )
        return one, other
