"""Exit tests that count: how many trips pass one, as a number or as a formula of values from before the loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import Counters, Evolution, Evolutions, Unwrapped, mask_bits, split
from costmodel.analysis.ranges import Range
from costmodel.analysis.wrapping import first_iteration
from costmodel.ir import constants
from costmodel.ir.addresses import constant_offset
from costmodel.ir.expressions import Expressions
from costmodel.ir.layout import DataLayout, layout_of
from costmodel.ir.meaning import EXTENSIONS
from costmodel.ir.predicates import mirrored, opposite
from costmodel.ir.types import PointerType, Type, int_type
from costmodel.ir.values import Global, Instruction, Value


class CountedTest(NamedTuple):
    """The loop goes on while `low PREDICATE high`, and each trip takes `step` off the gap between them."""

    low: Value
    predicate: str
    """`ne`, or less-than in one of its four forms."""
    high: Value
    step: int
    is_exact: bool
    """Otherwise the counter may wrap or step over its limit, and the loop then runs for longer than `passes` says."""
    assumed: tuple[Unwrapped, ...]

    def passes(self, build: Expressions, ty: Type, at_start: Callable[[Value], Value], layout: DataLayout) -> Value:
        """How often the test lets the loop go on, as a `ty`. `at_start` gives a value in the first trip."""
        low, high = at_start(self.low), at_start(self.high)
        if isinstance(low.type, PointerType):
            gap = _distance(build, low, high, int_type(layout.bits(low.type)), layout)
        else:
            gap = build.binary("sub", high, low)
        count = build.resize(gap, ty)
        if self.predicate == "ne":
            return build.binary("udiv", count, self.step)
        if self.predicate.endswith("le"):
            count = build.binary("add", build.binary("udiv", count, self.step), 1)
        elif self.step > 1:
            count = build.binary("add", build.binary("udiv", build.binary("sub", count, 1), self.step), 1)
        return build.select(build.compare(self.predicate, low, high), count, constants.zero(ty))


def _distance(build: Expressions, low: Value, high: Value, ty: Type, layout: DataLayout) -> Value:
    (low_base, low_offset), (high_base, high_offset) = (constant_offset(each, layout) for each in (low, high))
    if low_base is high_base or low_base.name == high_base.name:
        return constants.integer(ty, high_offset - low_offset)
    return build.binary("sub", build.cast("ptrtoint", high, ty), build.cast("ptrtoint", low, ty))


def counted_test(test: Value, leaves_if: bool, evolutions: Evolutions) -> CountedTest | None:
    """`test`, if it compares values that come nearer by a constant."""
    if not isinstance(test, Instruction) or test.opcode != "icmp":
        return None
    (low, high), predicate = test.operands, opposite(test.predicate) if leaves_if else test.predicate
    first, second = evolutions.of(low), evolutions.of(high)
    if not first or not second or first.stride.value or second.stride.value or predicate == "eq":
        return None
    bits = low.type.bits or 64
    step = constants.signed(first.stride.factor - second.stride.factor, bits)
    if predicate[1] == "g" or (predicate == "ne" and step < 0):
        low, high, predicate, step = high, low, mirrored(predicate), -step
    if step <= 0:
        return None
    nsw, nuw = first.no_signed_wrap and second.no_signed_wrap, first.no_unsigned_wrap and second.no_unsigned_wrap
    holds = {"s": nsw, "u": nuw, "n": nsw or nuw}[predicate[0]]
    if first.stride.factor and second.stride.factor and predicate != "ne" and not holds:
        return None
    # What is assumed is checked only up to the limit. A counter that steps over that may wrap, and meet it later.
    assumed = first.assumed + second.assumed
    is_exact = (holds and not (assumed and predicate == "ne")) or (step == 1 and not predicate.endswith("le"))
    return CountedTest(low, predicate, high, step, is_exact, assumed)


class Induction(NamedTuple):
    phi: Instruction
    """For a stack variable, the phi that SSA construction would add."""
    start: Value | None
    """None if it depends on the edge into the loop."""
    evolution: Evolution
    bits: int
    """The width at which it wraps: its type's, unless every step is masked."""

    @property
    def step(self) -> int | str:
        """A number (of bytes, for a pointer), or a text such as `4 * %stride`."""
        stride = self.evolution.stride
        return str(stride) if stride.value else constants.signed(stride.factor, self.bits)


def constant_passes(
    branch: Instruction, cycle: Cycle, inductions: list[Induction], resolve: Callable[[Value], Value]
) -> int | None:
    """How often `branch` stays in the loop before it first leaves, if that is a constant. Counters may wrap."""
    if branch.opcode != "br":
        return None
    test, leaves_if = resolve(branch.operands[0]), branch.blocks[0] not in cycle
    if test.op == "xor" and test.arguments[1].number:
        test, leaves_if = resolve(test.arguments[0]), not leaves_if
    if test.op != "icmp":
        return None
    left, right = map(resolve, test.arguments)
    order = opposite(test.predicate) if leaves_if else test.predicate
    ways = ((left, order, right), (right, mirrored(order), left))
    counts = (_passes(each, *way, resolve) for each in inductions for way in ways)
    return next((count for count in counts if count is not None), None)


def _passes(
    induction: Induction, counter: Value, order: str, limit: Value, resolve: Callable[[Value], Value]
) -> int | None:
    if induction.start is None or isinstance(induction.step, str):
        return None
    layout = layout_of(induction.phi.block.function.module)
    bits = layout.bits(counter.type)
    narrow = counter.arguments[0].type.bits if counter.op in EXTENSIONS else mask_bits(counter)
    first = induction.start.number
    if counter is induction.phi and induction.bits < bits and first is not None and not first >> induction.bits:
        narrow = induction.bits
    if narrow:  # Compare before the extension, which keeps the order of the numbers that it can produce.
        if limit.number is None or not Range(limit.number, limit.number).fits(narrow, signed=counter.op == "sext"):
            return None
        order, bits = order if counter.op == "sext" else order.replace("s", "u"), narrow
    bases, added = zip(
        *(split(each, layout, resolve=resolve, bits=bits) for each in (counter, induction.start, limit)), strict=True
    )
    offset, start, bound = (each.stride.factor for each in added)
    is_related = bases[1] is bases[2] or (isinstance(bases[1], Global) and bases[2] and bases[1].name == bases[2].name)
    if bases[0] is not induction.phi or bits > induction.bits or not is_related:
        return None
    if bases[1] and order not in ("eq", "ne"):  # As in `for (int i = a; i < a + 8; i++)`.
        never_wraps = order[0] == "s" and all(each.no_signed_wrap for each in (induction.evolution, *added))
        if not (never_wraps or isinstance(counter.type, PointerType)):  # An object does not wrap around.
            return None
        order, start, bound = "s" + order[1:], 0, bound - start
    return first_iteration(start + offset, induction.step, order, bound, bits, outcome=False)


def trip_formula(cycle: Cycle) -> Value | None:
    """How often the body runs, as an expression of values from outside the loop, if its latch's one test decides."""
    function, latches = cycle.header.function, cycle.latches
    if cycle.own_exiting != latches or latches[1:] or latches[0].terminator.opcode != "br" or not cycle.reducible:
        return None
    layout, build, branch = layout_of(function.module), Expressions(), latches[0].terminator
    counters = Counters(cycle)
    test = counted_test(branch.operands[0], branch.blocks[0] not in cycle, counters)
    if not test or not test.is_exact or test.assumed or not all(child.stays_in(cycle) for child in cycle.children):
        return None
    passes = test.passes(build, int_type(layout.bits(test.low.type)), counters.at_start, layout)
    return plus(build, passes, 1)


def plus(build: Expressions, value: Value, number: int) -> Value:
    """A count is often `n - 1 + 1`."""
    is_new = isinstance(value, Instruction) and not value.text
    if is_new and value.op in ("add", "sub") and (before := value.arguments[1].number) is not None:
        return build.binary("add", value.arguments[0], number + (before if value.op == "add" else -before))
    return build.binary("add", value, number)
