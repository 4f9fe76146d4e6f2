"""Select idioms: rewrite the graph until each node is one that the chip has an instruction for.

A rule gives an equal node built on the same operands, whose ranges it may consult, or None if the node will do as it
is. What a rule builds is rewritten in its turn. `opcodes` lists the operations that remain.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from costmodel.analysis.ranges import ZERO_IS_POISON
from costmodel.ir.graphs import postorder
from costmodel.ir.meaning import MIN_MAX, as_word
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import (
    ADD_IMMEDIATE,
    MAX,
    MIN,
    ONE,
    immediate,
    is_const,
    is_negation,
    on_chip,
)
from costmodel.sfpu.compiler.conditions import NEGATIVE, Conditions
from costmodel.sfpu.compiler.division import EXPANSIONS, expanded
from costmodel.sfpu.compiler.functions import FUNCTIONS, Functions
from costmodel.sfpu.compiler.graph import Block, Graph, Test
from costmodel.sfpu.compiler.products import product
from costmodel.sfpu.compiler.ranges import CONDITIONS
from costmodel.sfpu.words import EXPONENT, MANTISSA

# The immediates of `sort`: which word, if it is negative, shows that SFPSWAP has the pair backwards.
SIGNED_ORDER, UNSIGNED_ORDER = 1, 2
# Those of `mad`, which are its modes on Blackhole.
NEGATED_PRODUCT, NEGATED_ADDEND = 1, 2
# Mode bits of SFPSHFT.
_BY_IMMEDIATE, _ARITHMETIC, _FROM_VC = 1, 2, 4

_SMALL = range(-2048, 2048)
_TWO = as_word(2.0)


def select_idioms(graph: Graph, functions: Functions, *, keeps_minus_zero: bool = True) -> None:
    """SFPI's product adds +0, and so never gives -0."""
    _Selection(graph, functions, keeps_minus_zero).run()


class _Selection:
    def __init__(self, graph: Graph, functions: Functions, keeps_minus_zero: bool) -> None:
        is_blackhole = functions.is_blackhole
        self.graph, self.make, self.is_blackhole = graph, graph.make, is_blackhole
        self.range, self.is_natural, self.is_gap = graph.range, graph.is_natural, graph.is_gap
        self.chip = partial(on_chip, graph.make)
        self.zero = graph.const(MIN * keeps_minus_zero)
        self.conditions = Conditions(graph, is_blackhole)
        self.nodes = graph.prune()
        self.uses = Counter(operand for node in self.nodes for operand in graph.inputs(node))
        self.rewritten: dict[Value, Value | None] = {}
        self.selected: dict[Value, Value] = {}
        self.rules: dict[str, Callable[..., Value | None]] = {
            **dict.fromkeys(CONDITIONS, lambda node, *_: self.conditions.word(node)),
            **dict.fromkeys(MIN_MAX, self._extreme),
            **dict.fromkeys(("shl", "lshr", "ashr"), self._shift),
            **{op: getattr(self, "_" + op) for op in "add sub or cttz ctpop select".split()},
            **{op: getattr(self, "_" + op) for op in "fadd fmul sitofp uitofp fptosi fptoui".split()},
            **{op: partial(expanded, graph) for op in EXPANSIONS},
            **dict.fromkeys(FUNCTIONS, functions.expanded),
            "and": lambda _, a, b: self.chip("SFPEXMAN", 1, a) if b.number == MANTISSA else None,
            "mul": lambda _, a, b: product(graph, a, b, is_blackhole),
            "fdiff": lambda _, a, b: self.make("fadd", a, self.make("xor", b, MIN)),
            **dict.fromkeys(("freeze", "natural"), lambda _, a: a),
            **dict.fromkeys(("fmuladd", "fma"), self._fmuladd),
        }

    def run(self) -> None:
        graph = self.graph
        for node in self.nodes:  # Operands first, so that a long chain of logic needs no deep recursion.
            if node.op in CONDITIONS:
                graph.origin = node.name
                self.conditions.reduce(node)
        for block in graph.blocks:
            if block.condition:
                if self._second_goes_first(block, block.condition):
                    block.edges.reverse()
                    block.condition = self.make("not", block.condition)
                tests = self.conditions.tests(block.condition, True)
                block.tests, block.condition = [Test(mode, self._selected(word)) for mode, word in tests], None
            block.effects = [self._selected(node) for node in block.effects]
            for edge in block.edges:
                edge.values = [self._selected(node) for node in edge.values]

    def _second_goes_first(self, block: Block, condition: Value) -> bool:
        """Lanes on the first edge stay enabled, so it should stay in the loop and lead to what comes next."""
        first, second = ((edge.target.loop is not block.loop, len(edge.target.incoming) > 1) for edge in block.edges)
        if first != second:
            return second < first
        if any(first):
            return block.edges[1].target.index < block.edges[0].target.index or (
                block.edges[1].target is block.edges[0].target and not self.conditions.is_direct(condition, True)
            )
        return not self.conditions.is_direct(condition, True)

    def _inputs(self, node: Value) -> Iterable[Value]:
        if node in self.selected:
            return ()
        self.graph.origin = node.name
        simpler = self.graph.remade(node)  # Ranges have narrowed since it was made.
        rule = self.rules.get(node.op)
        self.rewritten[node] = found = simpler if simpler is not node else rule and rule(node, *node.arguments)
        return [found] if found else node.arguments

    def _selected(self, root: Value) -> Value:
        for node in postorder([root], self._inputs):
            if node in self.selected:
                continue
            if found := self.rewritten[node]:
                self.selected[node] = self.selected[found]
            else:
                operands = [self.selected[each] for each in node.arguments]
                self.graph.origin = node.name
                self.selected[node] = self.graph.like(node, operands)
        return self.selected[root]

    def _add(self, node: Value, a: Value, b: Value) -> Value | None:
        for total, term in ((a, b), (b, a)):
            is_choice = term.op == "select" and any(arm.number == 0 for arm in term.arguments[1:])
            if self.uses[term] == 1 and is_choice:
                condition, *arms = term.arguments
                return self.make("select", condition, *(self.make("add", total, arm) for arm in arms))
            if self.uses[term] == 1 and term.op in CONDITIONS and len(self.conditions.tests(term, True)) > 1:
                return self.make("select", term, self.make("add", total, 1), total)
            if term.op == "sub" and term.arguments[0].number == 0 and not is_const(total):
                return self.make("sub", total, term.arguments[1])
        return self.chip("SFPIADD", ADD_IMMEDIATE, a, imm=b.number) if b.number and b.number in _SMALL else None

    def _or(self, node: Value, a: Value, b: Value) -> Value | None:
        """One word's exponent or mantissa, and the other's remaining bits."""
        for field, rest in ((a, b), (b, a)):
            if field.op == rest.op == "and" and is_const(rest.arguments[1]):
                mask, kept = field.arguments[1].number, immediate(rest.arguments[1])
                if mask in (EXPONENT, MANTISSA) and ~kept == mask:
                    name, mode = ("SFPSETEXP", 2) if mask == EXPONENT else ("SFPSETMAN", 0)
                    return self.chip(name, mode, rest.arguments[0], field.arguments[0])
        return None

    def _sub(self, node: Value, a: Value, b: Value) -> Value | None:
        """SFPIADD overwrites what it subtracts, and the smaller of a pair is usually the one that lives on."""
        return self.make("abs", self.make("sub", b, a)) if self.is_gap(node) else None

    def _shift(self, node: Value, a: Value, count: Value) -> Value:
        make, is_left, mode = self.make, node.op == "shl", _ARITHMETIC * (node.op == "ashr")
        if mode and not self.is_blackhole:
            if count.number == 31:
                return make("sub", 0, make("lshr", a, 31))
            return make("sub", make("lshr", make("xor", a, MIN), count), make("lshr", MIN, count))
        if count.number is not None:
            mode |= _BY_IMMEDIATE | _FROM_VC * self.is_blackhole
            return self.chip("SFPSHFT", mode, a, imm=(count.number & 31) * (1 if is_left else -1))
        count = count if is_left else self._negated(count)
        return self.chip("SFPSHFT", mode, count, a) if mode else self.chip("SFPSHFT2", 5, count, a)

    def _negated(self, count: Value) -> Value:
        """A count of trailing zeros is a difference, which is negated for nothing."""
        is_difference = count.op == "cttz" and self.uses[count] <= 1
        return self.make("sub", 0, self._cttz(count, count.arguments[0]) if is_difference else count)

    def _cttz(self, node: Value, a: Value) -> Value:
        make = self.make
        if ZERO_IS_POISON in node.flags or self.range(a).low > 0 or self.range(a).high < 0:
            if self.is_gap(a):
                return make("sub", 31, make("ctlz", make("and", a, make("sub", *a.arguments[::-1]))))
            if a.op == "abs" and self.range(a.arguments[0]).high <= 0:
                return make("sub", 31, make("ctlz", make("and", a, a.arguments[0])))
            return make("sub", 31, make("ctlz", make("xor", a, make("add", a, -1))))
        return make("sub", 32, make("ctlz", make("and", make("xor", a, -1), make("add", a, -1))))

    def _ctpop(self, node: Value, a: Value) -> Value:
        make, bits = self.make, self.range(a).high.bit_length() if self.is_natural(a) else 32
        keep = (1 << bits) - 1
        a = make("sub", a, make("and", make("lshr", a, 1), 0x5555_5555 & keep))
        if bits > 2:
            a = make("add", *(make("and", each, 0x3333_3333 & keep) for each in (a, make("lshr", a, 2))))
        if bits > 4:
            a = make("and", make("add", a, make("lshr", a, 4)), 0x0F0F_0F0F & (keep | 15 << (bits - 1) // 8 * 8))
        for distance in (8, 16):
            if bits > distance:
                a = make("add", a, make("lshr", a, distance))
        return make("and", a, 63) if bits > 8 else a

    def _extreme(self, node: Value, a: Value, b: Value) -> Value:
        order = UNSIGNED_ORDER if node.op[0] == "u" else 0 if self.is_natural(a) or self.is_natural(b) else SIGNED_ORDER
        return self.make("low" if node.op.endswith("min") else "high", self.make("sort", a, b, immediates=(order,)))

    def _select(self, node: Value, condition: Value, chosen: Value, otherwise: Value) -> Value:
        """One side is written first, and the other over it: best the one that is computed from the first.

        `where` has its tests' words, with their modes as immediates, then what it gives if all pass, and if not.
        """
        is_indicator = (chosen.number, otherwise.number) == (ONE, 0)
        if is_indicator and [test.mode for test in self.conditions.tests(condition, True)] == [NEGATIVE]:
            return self.chip("SFPCAST", 0, condition)
        outcome = self.conditions.is_direct(condition, True)
        if outcome and self.conditions.is_direct(condition, False):
            outcome = chosen not in otherwise.arguments and (chosen.op != "phi" or otherwise.op == "phi")
        tests = self.conditions.tests(condition, outcome)
        arms = (chosen, otherwise) if outcome else (otherwise, chosen)
        return self.make("where", *(test.word for test in tests), *arms, immediates=tuple(test.mode for test in tests))

    def _fadd(self, node: Value, a: Value, b: Value) -> Value:
        """Doubling rounds nothing, so a multiply-add can do it on the way."""
        for term, other in ((a, b), (b, a)):
            is_sum = term.op == "fadd" and term.arguments[0] is term.arguments[1]
            if self.uses[term] == 1 and (is_sum or (term.op == "fmul" and term.arguments[1].number == _TWO)):
                return self._multiply_add(self.graph.const(_TWO), term.arguments[0], other)
        return self._multiply_add(self.graph.const(ONE), a, b)

    def _opposite_product(self, a: Value, b: Value) -> Value | None:
        """`a * b` as the negation of a product that is there anyway."""
        products = (self.make("fmul", x.arguments[0], y) for x, y in ((a, b), (b, a)) if is_negation(x))
        return next((self.make("xor", each, MIN) for each in products if self.uses[each]), None)

    def _fmul(self, node: Value, a: Value, b: Value) -> Value:
        return self._opposite_product(a, b) or self._multiply_add(a, b, self.zero)

    def _fmuladd(self, node: Value, a: Value, b: Value, c: Value) -> Value:
        """Subtracting a product saves Wormhole the negation of a factor."""
        negated = None if self.is_blackhole or node.op == "fma" else self._opposite_product(a, b)
        return self.make("fadd", c, negated) if negated else self._multiply_add(a, b, c)

    def _multiply_add(self, a: Value, b: Value, c: Value) -> Value:
        """Blackhole negates for nothing. Wormhole can negate a constant factor, and has no -0 to add."""
        make, mode = self.make, 0
        factors = sorted((a, b), key=lambda each: not is_const(each))
        if factors[0].number == ONE and not self.is_blackhole and is_negation(c):
            factors[1], c = c, factors[1]
        for position, factor in enumerate(factors):
            if is_negation(factor) and (self.is_blackhole or is_const(factors[0])):
                factors[position] = factor.arguments[0]
                mode ^= NEGATED_PRODUCT
        if self.is_blackhole:
            if is_negation(c) or c.number == MIN:
                c, mode = make("xor", c, MIN), mode | NEGATED_ADDEND
            return make("mad", *factors, c, immediates=(mode,))
        return make("mad", make("xor", factors[0], MIN if mode else 0), factors[1], 0 if c.number == MIN else c)

    def _sitofp(self, node: Value, a: Value) -> Value:
        """SFPCAST takes a sign and a magnitude. 2^31 is none, but one less rounds to the same float."""
        make, size = self.make, self.make("abs", a)
        if self.is_natural(a):
            return self.chip("SFPCAST", 0, a)
        size = make("sub", size, make("lshr", size, 31)) if self.range(a).low == MIN else size
        return make("copysign", self.chip("SFPCAST", 0, size), a)

    def _uitofp(self, node: Value, a: Value) -> Value:
        make = self.make
        if self.is_natural(a):
            return self.chip("SFPCAST", 0, a)
        if self.uses[a] != 1:  # The other way overwrites it.
            halves = make("lshr", a, 16), make("and", a, 0xFFFF)
            return make("mad", as_word(65536.0), *(self.chip("SFPCAST", 0, each) for each in halves))
        # The low 23 bits are the mantissa of a float of 2^23, which the high ones, less one, make up for.
        scale = self.graph.const(as_word(2.0**23))
        high = make("mad", ONE, self.chip("SFPCAST", 0, make("lshr", a, 23)), ONE | MIN)
        return make("mad", scale, high, self.chip("SFPSETMAN", 0, scale, a))

    def _fptoui(self, node: Value, a: Value) -> Value:
        """A factor that is a power of two only changes the shift."""
        make, scale = self.make, 0
        if a.op == "fmul" and (factor := a.arguments[1].number or 0) in range(ONE, ONE + (32 << 23), 1 << 23):
            a, scale = a.arguments[0], factor - ONE >> 23
        exponent = self.chip("SFPEXEXP", 0, a)
        shifted = self.chip("SFPSHFT2", 5, make("add", exponent, scale - 23), self.chip("SFPEXMAN", 0, a))
        return make("select", make("negative", make("add", exponent, scale)), 0, shifted)

    def _fptosi(self, node: Value, a: Value) -> Value:
        size = self._fptoui(node, a.arguments[0] if a.op == "and" and a.arguments[1].number == MAX else a)
        return self.make("select", self.make("negative", a), self.make("sub", 0, size), size)
