"""One trip of a loop as an expression without branches.

The leaves are constants, *inputs* that stand for values from outside the loop, and *variables* that stand for what
passes from trip to trip. A variable that steps evenly is a *counter*. Equal expressions are one node. A load has a
second operand, its guard: the condition under which the source reads it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.evolution import Evolution
from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.constants import number_of
from costmodel.ir.layout import layout_of
from costmodel.ir.predicates import opposite
from costmodel.ir.types import I1, IntType, Type, int_type
from costmodel.ir.values import Argument, Constant, Details, Function, Instruction, Value
from costmodel.vectorize.reduction.ranges import Range, result_range

TRUE, FALSE = constants.integer(I1, 1), constants.integer(I1, 0)
UNSPELLED = "#"
"""Starts the names of values that are never printed. No name in IR does, so none is taken for an input."""
_NOTHING: frozenset[Value] = frozenset()


def op_of(node: Value) -> str:
    """Its intrinsic or opcode; empty for a leaf."""
    return node.details.intrinsic or node.opcode if isinstance(node, Instruction) else ""


def operands_of(node: Value) -> list[Value]:
    return node.arguments if isinstance(node, Instruction) else []


def flags_of(node: Value) -> frozenset[str]:
    return node.flags if isinstance(node, Instruction) else frozenset()


def predicate_of(node: Value) -> str:
    return node.predicate if isinstance(node, Instruction) else ""


def is_true(node: Value) -> bool:
    return isinstance(node, Constant) and node.value == 1


def is_false(node: Value) -> bool:
    return isinstance(node, Constant) and node.value == 0


def is_same(one: Value, other: Value) -> bool:
    return one is other or (isinstance(one, Constant) and one.typed == other.typed)


def may_trap(node: Value) -> bool:
    """Whether it is a division that some operands make undefined."""
    return op_of(node) in ("udiv", "sdiv", "urem", "srem") and number_of(operands_of(node)[1]) in (None, 0, -1)


def walk(roots: Iterable[Value]) -> list[Value]:
    """Every node under `roots`, once."""
    found = dict.fromkeys(roots)
    pending = list(found)
    while pending:
        fresh = [each for each in operands_of(pending.pop()) if each not in found]
        found.update(dict.fromkeys(fresh))
        pending += fresh
    return list(found)


class Graph:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.build = Builder("trip", like=function, prefix=UNSPELLED)
        self.layout = layout_of(function.module)
        self.outside: dict[Value, Value] = {}
        """The value that each input stands for."""
        self.starts: dict[Value, Value] = {}
        """Each variable's value in the first trip."""
        self.counters: dict[Value, Evolution] = {}
        self._inputs: dict[str, Value] = {}
        self._needs: dict[Value, frozenset[Value]] = {}
        self._ranges: dict[Value, Range] = {}
        self.live: Value = Argument(I1, "%live", 0, ())
        """Whether a lane stands for a trip at all. Whoever evaluates a node says."""
        self._needs[self.live] = frozenset([self.live])

    def input(self, value: Value) -> Value:
        """An extension is looked through, since it says how narrow the value is."""
        if isinstance(value, Constant):
            return value
        if op_of(value) in ("zext", "sext") and value.type.lanes == 1 and not self._may_be_replaced(value):
            return self.build.cast(op_of(value), self.input(operands_of(value)[0]), value.type)
        if value.name not in self._inputs:
            self._inputs[value.name] = node = Argument(value.type, value.name, 0, ())
            self.outside[node] = value
            if op_of(value) == "and" and (mask := number_of(operands_of(value)[1]) or -1) > 0:
                self._ranges[node] = Range(0, mask)
        return self._inputs[value.name]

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
            found = self._needs[node] = _NOTHING.union(*map(self.needs, operands_of(node)))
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
            return self.build.pure(replace(test.details, predicate=predicate), test.operands)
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
        op, operands = op_of(test), operands_of(test)
        if op == "xor" and is_true(operands[1]):
            return self.conjuncts(operands[0], not holds)
        if op == "select" and (is_false(operands[2]) if holds else is_true(operands[1])):
            operands = [operands[0], operands[1 if holds else 2]]
        elif op != ("and" if holds else "or"):
            test = test if holds else self.negate(test)
            return [] if is_true(test) else [test]
        return list(dict.fromkeys(part for each in operands for part in self.conjuncts(each, holds)))

    def range(self, node: Value) -> Range:
        if (found := self._ranges.get(node)) is None:
            found = self._ranges[node] = self._range(node)
        return found

    def _range(self, node: Value) -> Range:
        bits, operands = node.type.bits, operands_of(node)
        if (number := number_of(node)) is not None:
            return Range(*[constants.signed(number, bits)] * 2)
        if not operands or op_of(node) == "load" or not all(isinstance(each.type, IntType) for each in operands):
            return Range.full(bits)
        found = result_range(op_of(node), bits, list(map(self.range, operands)), operands[0].type.bits)
        if pair := self.absolute_difference(node):
            first, second = map(self.range, pair)
            largest = Range(0, max(first.high - second.low, second.high - first.low))
            return largest if largest.signed_bits <= bits else found
        if op_of(node) == "mul" and operands[0] is operands[1] and found != Range.full(bits):
            return Range(0, found.high)
        return found

    def unwrapped(self, node: Value) -> Value:
        """The innermost node that is the same signed number."""
        while op_of(node) in ("sext", "zext", "trunc"):
            inner = operands_of(node)[0]
            if self.range(inner) != self.range(node) or self.range(inner).signed_bits > node.type.bits:
                break
            node = inner
        return node

    def absolute_difference(self, node: Value) -> tuple[Value, Value] | None:
        """The two signed numbers whose distance `node` is, as far as its bits reach."""
        op, operands = op_of(node), operands_of(node)
        if op == "abs" and op_of(difference := self.unwrapped(operands[0])) == "sub":
            left, right = operands_of(difference)
            first, second = self.range(left), self.range(right)
            fits = Range(first.low - second.high, first.high - second.low).signed_bits <= difference.type.bits
            return (left, right) if fits or "nsw" in flags_of(difference) else None
        if op == "sub" and (op_of(operands[0]), op_of(operands[1])) in (("umax", "umin"), ("smax", "smin")):
            pair = operands_of(operands[0])
            if set(pair) == set(operands_of(operands[1])):
                return self._as_signed(pair[0], op_of(operands[0])), self._as_signed(pair[1], op_of(operands[0]))
        if op == "select" and op_of(operands[0]) == "icmp" and op_of(operands[1]) == op_of(operands[2]) == "sub":
            order, pair = predicate_of(operands[0]), operands_of(operands[1])
            if len(order) == 3 and pair == operands_of(operands[2])[::-1]:
                compared = operands_of(operands[0])[:: 1 if order[1] == "g" else -1]
                larger, smaller = (self._as_signed(each, order) for each in compared)
                if pair == [self.build.resize(each, node.type, signed=True) for each in (larger, smaller)]:
                    return larger, smaller
        return None

    def _as_signed(self, node: Value, order: str) -> Value:
        is_plain = order[0] == "s" or self.range(node).low >= 0
        return node if is_plain else self.build.resize(node, int_type(2 * node.type.bits))
