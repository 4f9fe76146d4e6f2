"""A peephole optimizer that works as a graph is built, as LLVM's DAG combiner does.

To the folder of `ir.meaning` it adds the rules that make new nodes, and those that value ranges justify. Plain
`Expressions` leave these out, because a vectorizer has to price the operations that the user wrote.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from costmodel.analysis.ranges import Range, Ranges
from costmodel.ir.constants import signed
from costmodel.ir.expressions import NO_FLAGS, Expressions, Flags
from costmodel.ir.graphs import postorder
from costmodel.ir.meaning import COMMUTATIVE, FOLDED, simplified
from costmodel.ir.types import Type
from costmodel.ir.values import Block, Constant, Details, Instruction, Value

_COMPARES = dict.fromkeys(("eq", "slt", "ult"), "icmp") | dict.fromkeys(("oeq", "olt", "ole"), "fcmp")
"""The other predicates are these, mirrored or negated."""
_REGROUPED = frozenset(("add", "and", "or", "xor"))


@cache
def details_of(name: str, ty: Type, flags: Flags = NO_FLAGS, immediates: tuple[int, ...] = ()) -> Details:
    return Details(_COMPARES.get(name, name), ty, flags, name * (name in _COMPARES), indices=immediates)


def name_of(node: Value) -> str:
    """What `Combiner.make` calls its operation."""
    return node.predicate or node.op


def are_crossed(a: Value, b: Value) -> bool:
    """Whether they are selects on one condition, each of which gives the value that the other drops."""
    return a.op == b.op == "select" and a.arguments == [b.arguments[n] for n in (0, 2, 1)]


class Combiner(Expressions):
    """All its nodes have one integer type, as a machine's registers do. So a compare gives 0 or 1.

    Nodes are made by `make`. A back end's subclass adds operations of its own, and rules for them.
    """

    commutative = COMMUTATIVE | {"eq", "oeq"}

    def __init__(self, ty: Type, ranges: Ranges) -> None:
        super().__init__()
        self.type, self.ranges, self.range = ty, ranges, ranges.of
        self.origin = ""
        """The name that new nodes get: that of the IR value they help to compute."""
        self.serials: dict[Value, int] = {}
        """The order in which nodes were made, so each is after its operands."""
        self._constants: dict[int, Value] = {}

    def add(self, details: Details, operands: Sequence[Value], blocks: tuple[Block, ...] = ()) -> Instruction:
        made = super().add(details, operands, blocks)
        made.name, self.serials[made] = self.origin, len(self.serials)
        return made

    def new_constant(self, number: int) -> Value:
        """One that equals no other."""
        made = Constant(self.type, f"{number}.{len(self.serials)}", number)
        self.serials[made] = len(self.serials)
        return made

    def const(self, number: int) -> Value:
        if (number := signed(number, self.type.bits)) not in self._constants:
            self._constants[number] = self.new_constant(number)
        return self._constants[number]

    def in_order(self, nodes: Iterable[Value]) -> list[Value]:
        return sorted(nodes, key=self.serials.__getitem__)

    def is_natural(self, node: Value) -> bool:
        return self.range(node).low >= 0

    def make(
        self, name: str, *operands: Value | int, flags: Flags = NO_FLAGS, immediates: tuple[int, ...] = ()
    ) -> Value:
        """The simplest node for an operation or a predicate. An integer stands for a constant."""
        nodes = [self.const(each) if isinstance(each, int) else each for each in operands]
        if name in self.commutative:
            nodes.sort(key=lambda each: (each.number is not None, self.serials[each]))
        if (simpler := self.simplified(name, nodes, flags)) is not None:
            return self.const(simpler) if isinstance(simpler, int) else simpler
        low, high = self.range(node := self.pure(details_of(name, self.type, flags, immediates), nodes))
        return self.const(low) if low == high else node

    def like(self, node: Value, operands: list[Value]) -> Value:
        """The same operation on other operands, as it stands."""
        return (
            self.pure(node.details, operands) if isinstance(node, Instruction) and operands != node.operands else node
        )

    def remade(self, node: Value) -> Value:
        """The same, as simple as its operands and their ranges now allow."""
        if not isinstance(node, Instruction) or not node.operands:
            return node
        return self.make(name_of(node), *node.operands, flags=node.flags, immediates=node.details.indices)

    def given(self, values: Mapping[Value, Value], root: Value) -> Value:
        """What `root` comes to with these in place of some nodes."""
        found = dict(values)
        for node in postorder([root], lambda each: () if each in values else each.arguments):
            if node not in found:
                self.origin = node.name
                found[node] = self.remade(self.like(node, [found[each] for each in node.arguments]))
        return found[root]

    def simplified(self, name: str, operands: Sequence[Value], flags: Flags) -> Value | int | None:
        """An equal and simpler node or number, if there is one. Of two commutative operands a constant is last."""
        if (found := simplified(name, operands, self.type.bits)) is not None:
            return found
        a, b = operands[0], operands[-1]
        if name in FOLDED and all(each.number is not None for each in operands):
            return 0  # The folder leaves only poison, which may be anything.
        if name == "abs" and self.is_natural(a):
            return a
        if len(operands) != 2 or a is b:
            return None
        if name in self.commutative and are_crossed(a, b):
            return self.make(name, *a.arguments[1:], flags=flags)
        if b.number is not None and (simpler := self._with_constant(name, a, b.number, flags)):
            return simpler
        if name == b.op == "sub" and a.number == 0:
            return self.make("sub", b.arguments[1], b.arguments[0])
        if name == b.op == "sub" and b.arguments[0].number == 0:
            return self.make("add", a, b.arguments[1])
        return self._by_ranges(name, a, b)

    def _with_constant(self, name: str, a: Value, number: int, flags: Flags) -> Value | None:
        make, bits, inner = self.make, self.type.bits, a.arguments
        if name == "shl" and a.op == "lshr" and inner[1].number == number and number in range(bits):
            return make("and", inner[0], -1 << number)
        if name == "sub":
            return make("add", a, -number, flags=flags & {"nsw"} if number != Range.full(bits).low else NO_FLAGS)
        is_mask = name == "and" and number > 0 and not number & (number + 1)
        if is_mask and self.range(a).fits(number.bit_length(), signed=False):
            return a
        if name in _REGROUPED and a.op == name and inner[1].number is not None:
            return make(name, inner[0], make(name, inner[1], number))
        if name == "add" and a.op == "sub" and inner[0].number is not None:
            return make("sub", inner[0].number + number, inner[1])
        if name == "ashr" and a.op == "shl" and inner[1].number == number and 0 < number < bits:
            return inner[0] if self.range(inner[0]).fits(bits - number, signed=True) else None
        return None

    def _by_ranges(self, name: str, a: Value, b: Value) -> Value | int | None:
        x, y = self.range(a), self.range(b)
        if name in ("ult", "umin", "umax") and (min(x.low, y.low) >= 0 or max(x.high, y.high) < 0):
            return self.make("s" + name[1:], a, b)
        if name == "ashr" and x.low >= 0:
            return self.make("lshr", a, b)
        if name == "slt" and (x.high < y.low or x.low >= y.high):
            return x.high < y.low
        if name in ("eq", "smin", "smax") and (x.high < y.low or y.high < x.low):
            return 0 if name == "eq" else a if (x.high < y.low) == (name == "smin") else b
        return None
