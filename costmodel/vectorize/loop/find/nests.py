"""Sums that go on through an outer loop, so that their vectors need to be reduced only once, after it.

In `for (y...) { t = 0; for (x...) t += ...; s += t * scale[y]; }` the step from `t` to `s` is linear, so it can be
applied to each lane of `t`'s vector. The scalar `t` then stays at its start, and adds nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.ranges import Range
from costmodel.ir.graphs import walk
from costmodel.ir.types import FloatType, IntType
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.find.classifying import fast_math
from costmodel.vectorize.loop.find.lifting import entry_value
from costmodel.vectorize.loop.recurrences import Reduction
from costmodel.vectorize.loop.site import LoopSite

_FREE_FLOATS = frozenset({"reassoc", "nnan", "ninf", "nsz"})
_TO_FLOATS = ("sitofp", "uitofp")
_EXACT_BITS = {"float": 24, "double": 53}


@dataclass(eq=False)
class OuterSum:
    update: Instruction
    """The next value of the outer loop's phi."""
    steps: list[Instruction] = field(default_factory=list)
    """Those between the inner sums and `update`, operands first."""
    variables: dict[Value, Value] = field(default_factory=dict)
    """The inner loop's results that it takes, each with its variable."""
    bits: int = 0
    """Of the integer lanes in which the steps are done."""


def outer_sums(site: LoopSite) -> list[OuterSum]:
    outer, flow = site.cycle.parent, control_flow(site.function)
    if outer is None or site.results is None or site.may_wrap or not outer.reducible or len(outer.latches) != 1:
        return []
    [latch] = outer.latches
    is_plain = (
        outer.own_exiting == [latch]
        and latch.terminator.opcode == "br"
        and all(c.stays_in(outer) for c in outer.children)
    )
    if not is_plain or not flow.dominates(site.cycle.header, latch):
        return []
    sums = {
        each.variable: each
        for each in site.reductions
        if each.op == "add" and not each.columns and not any(t.factor for t in each.terms)
    }
    taken = [*site.results.values(), *(store.value for store in (*site.memory.kept, *site.memory.last))]
    results = {
        value: sums[node]
        for value, node in site.results.items()
        if node in sums and node.type.bits > 1 and sum(node in site.graph.needs(each) for each in taken) == 1
    }
    found = (_Reader(site, outer, phi, results).read() for phi in outer.header.phis)
    return [each for each in found if each]


class _Reader:
    def __init__(
        self, site: LoopSite, outer: Cycle, phi: Instruction, results: Mapping[Instruction, Reduction]
    ) -> None:
        self._site, self._outer, self._phi, self._results = site, outer, phi, results
        self._update = outer.updates(phi)[0]
        self._inner = {site.resumed[each]: each for each in site.cycle.header.phis}
        self._dependent: set[Value] = {phi, *results}
        for each in (each for each in outer.instructions if each.block not in site.cycle):
            if not self._dependent.isdisjoint(each.operands) and each not in outer.header.phis:
                self._dependent.add(each)
        self._uses_of_phi = 0

    def read(self) -> OuterSum | None:
        if not isinstance(self._update, Instruction) or self._update not in self._dependent:
            return None
        found = OuterSum(self._update)
        is_sum = self._linear(self._update, found, is_top=True) and self._uses_of_phi == 1 == len(self._phi.users)
        return found if is_sum and found.variables else None

    def _users(self, value: Instruction) -> list[Instruction]:
        """Without those that may use the update: the phi, and the code after the outer loop."""
        others = [each for each in value.users if value not in self._results or each.block not in self._site.cycle]
        return (
            [each for each in others if each is not self._phi and each.block in self._outer]
            if value is self._update
            else others
        )

    def _linear(self, value: Value, found: OuterSum, *, is_top: bool) -> bool:
        """At the top, only additions lie between `value` and the update."""
        if value is self._phi:
            self._uses_of_phi += 1
            return is_top
        if value not in self._dependent or not isinstance(value, Instruction):
            return True
        if len(self._users(value)) != (value is not self._update):
            return False
        if isinstance(value.type, IntType):
            found.bits = max(found.bits, value.type.bits)
        elif not (isinstance(value.type, FloatType) and (value.op in _TO_FLOATS or fast_math(value) >= _FREE_FLOATS)):
            return False
        if value in self._results:
            variable = found.variables[value] = self._results[value].variable
            start = entry_value(self._inner[variable], self._site.cycle) if variable in self._inner else value
            return start is not value and (
                start not in self._dependent or (start is self._phi and self._linear(start, found, is_top=is_top))
            )
        op, operands = value.op, value.arguments
        tops = {"add": [is_top] * 2, "fadd": [is_top] * 2, "sub": [is_top, False], "fmuladd": [False, False, is_top]}
        factors = operands[op == "shl" : 2] if op in ("mul", "fmul", "fmuladd", "shl") else []
        if factors and not any(map(self._is_factor, factors)):
            return False
        if op in ("zext", "sext", *_TO_FLOATS) and not self._is_exact(value):
            return False
        if op not in (*tops, "mul", "fmul", "shl", "zext", "sext", *_TO_FLOATS):
            return False
        own = zip(operands, tops.get(op, [False] * 2), strict=False)
        is_linear = all(self._linear(each, found, is_top=top) for each, top in own)
        found.steps.append(value)
        return is_linear

    def _is_factor(self, value: Value) -> bool:
        """Whether it is whole on each row. The result of another inner loop may be carried too."""
        outer, others = self._outer, [each for each in self._outer.children if each is not self._site.cycle]
        sources = walk([value], lambda each: not outer.defines(each) or each in outer.header.phis)
        return value not in self._dependent and not any(other.defines(each) for each in sources for other in others)

    def _is_exact(self, cast: Instruction) -> bool:
        """Whether no sum of some of the terms under it wraps, or rounds."""
        values, bits = self._range(cast.operands[0]), cast.operands[0].type.bits
        if values is None or (cast.opcode in ("zext", "uitofp") and values.low < 0):
            return False
        most = min(bits, _EXACT_BITS.get(cast.type.text, 0)) if cast.opcode in _TO_FLOATS else bits
        return (values.bits if cast.opcode == "zext" else values.signed_bits) <= most

    def _range(self, value: Value) -> Range | None:
        if isinstance(value, Instruction) and value in self._results:
            reduction, graph, trips = self._results[value], self._site.graph, self._site.count.number
            if trips is None or graph.starts[reduction.variable].number != 0:
                return None
            terms = [graph.range(term.value) for term in reduction.terms]
            return Range(
                trips * sum(min(0, each.low) for each in terms), trips * sum(max(0, each.high) for each in terms)
            )
        if isinstance(value, Instruction) and value.opcode == "add" and value in self._dependent:
            first, second = map(self._range, value.operands)
            return first and second and Range(first.low + second.low, first.high + second.high)
        return None
