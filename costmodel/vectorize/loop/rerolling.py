"""Loop rerolling: turn the unrolled rows of a reduction back into an inner loop.

clang unrolls `for (x = 0; x < 16; x++) sum += a[x]` long before its vectorizers run. That leaves a loop over rows,

    %sum.1 = add i32 %sum, %a0   ...   %sum.16 = add i32 %sum.15, %a15

whose terms are one expression of loads at even steps. As an inner loop, it can get a plan that carries its vectors
from row to row.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

from costmodel.analysis.aliasing import may_write
from costmodel.analysis.cfg import control_flow
from costmodel.ir.addresses import Addresses
from costmodel.ir.bodies import Copies, FunctionEditor
from costmodel.ir.constants import integer
from costmodel.ir.editing import Editor
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import COMMUTATIVE, DIVISIONS, ELEMENTWISE_INTRINSICS, MIN_MAX
from costmodel.ir.types import I1, I8, I64, VectorType
from costmodel.ir.values import PURE_OPCODES, Block, Details, Function, Instruction, Module, Value
from costmodel.vectorize.reduction.kinds import is_ordered

_FEWEST_TERMS, _DEEPEST = 8, 16
_ASSOCIATIVE = ("add", "and", "or", "xor", "fadd", *MIN_MAX)
_REPEATED = (PURE_OPCODES | ELEMENTWISE_INTRINSICS) - {"getelementptr", *DIVISIONS}
_UNSEEN = _REPEATED | {"load", "getelementptr"}


class _Term(NamedTuple):
    shape: int
    """Equal for two terms that differ only in the offsets of their loads."""
    loads: tuple[tuple[Instruction, int], ...]
    """Each with its offset."""
    instructions: tuple[Instruction, ...]
    """Operands first."""


class _Row(NamedTuple):
    """One reduction's share of a trip."""

    phi: Instruction
    update: Instruction
    first: _Term
    value: Value
    """Of the first term."""
    strides: dict[Instruction, int]
    """For each load of that, the bytes to the next term's."""
    aligns: dict[Instruction, int]
    length: int


def rerolled(module: Module, functions: Iterable[Function]) -> tuple[str, list[str]]:
    """The module, and the functions that had such rows. There is no text if none had."""
    editor, changed = Editor(module), dict[str, None]()
    for function in functions:
        for cycle in control_flow(function).nest.inner_cycles:
            if not cycle.blocks[1:] and (rows := _rows(cycle.header)):
                _roll(editor.function(function), cycle.header, rows)
                changed[function.name] = None
    return editor.text() if changed else "", list(changed)


def _rows(block: Block) -> list[_Row]:
    """None unless all have one length, and nothing in the block writes memory."""
    if block.terminator.opcode != "br" or any(may_write(each) for each in block.instructions):
        return []
    shapes = _Shapes(block)
    rows = [row for phi in block.phis if (row := _row(phi, shapes))]
    return rows if len({each.length for each in rows}) == 1 else []


def _row(phi: Instruction, shapes: _Shapes) -> _Row | None:
    block = phi.block
    update = next(value for value, source in phi.incoming if source is block)
    if not isinstance(update, Instruction) or update.block is not block or isinstance(phi.type, VectorType):
        return None
    if len(phi.users) > 1 or any(user.block is block and user is not phi for user in update.users):
        return None
    values, pending = list[Value](), list[Value]([update])
    while pending:
        value = pending.pop()
        if isinstance(value, Instruction) and _joins(value, update) and (value is update or len(value.users) == 1):
            pending += value.arguments
        else:
            values.append(value)
    if phi not in values or len(values) <= _FEWEST_TERMS:
        return None
    terms = [(term, value) for value in values if value is not phi and (term := shapes.of(value)) and term.loads]
    if len(terms) != len(values) - 1 or len({term.shape for term, _ in terms}) > 1:
        return None
    terms.sort(key=lambda pair: pair[0].loads[0][1])
    first, strides, aligns = terms[0][0], dict[Instruction, int](), dict[Instruction, int]()
    for at, (load, start) in enumerate(first.loads):
        stride = strides.setdefault(load, terms[1][0].loads[at][1] - start)
        aligns[load] = min(
            [aligns.get(load, load.details.align), *(term.loads[at][0].details.align for term, _ in terms)]
        )
        if any(term.loads[at][1] != start + number * stride for number, (term, _) in enumerate(terms)):
            return None
    return _Row(phi, update, first, terms[0][1], strides, aligns, len(terms))


def _joins(step: Instruction, update: Instruction) -> bool:
    is_alike = step.op == update.op and step.block is update.block and (step.op != "fadd" or step.flags == update.flags)
    return is_alike and step.op in _ASSOCIATIVE and not is_ordered(step.op, step.flags)


class _Shapes:
    def __init__(self, block: Block) -> None:
        self._block, self._addresses = block, Addresses(layout_of(block.function.module))
        self._known: dict[Value, _Term | None] = {}
        self._numbers: dict[Hashable, int] = {}

    def _number(self, *shape: Hashable) -> int:
        return self._numbers.setdefault(shape, len(self._numbers))

    def of(self, value: Value, depth: int = 0) -> _Term | None:
        if value not in self._known:
            self._known[value] = self._find(value, depth) if depth < _DEEPEST else None
        return self._known[value]

    def _find(self, value: Value, depth: int) -> _Term | None:
        if not isinstance(value, Instruction) or value.block is not self._block or value.opcode == "phi":
            return _Term(self._number(value.typed), (), ())
        if value.opcode == "load" and not isinstance(value.type, VectorType):
            address = self._addresses.of(value.operands[0])
            return _Term(self._number(value.type, address.stream), ((value, address.offset),), (value,))
        parts = [self.of(each, depth + 1) for each in value.arguments] if value.op in _REPEATED else [None]
        if len(known := [each for each in parts if each]) < len(parts) or sum(len(each.loads) for each in known) > 32:
            return None
        if value.op in COMMUTATIVE:
            known.sort(key=lambda each: (each.shape, [offset for _, offset in each.loads]))
        promises = value.flags - {"tail"}, value.details.attributes
        shape = self._number(value.op, value.type, value.predicate, promises, *(each.shape for each in known))
        instructions = dict.fromkeys([*(each for part in known for each in part.instructions), value])
        return _Term(shape, tuple(each for part in known for each in part.loads), tuple(instructions))


def _roll(edit: FunctionEditor, block: Block, rows: list[_Row]) -> None:
    """The block goes on to the new loop, and that to a new latch."""
    header, end, unwrapped = edit.own(block), edit.own(block.terminator), frozenset({"nuw", "nsw"})
    latch = edit.split_block(end, "%row.end")
    body = edit.split_block(header.terminator, "%row")
    edit.locate([header.terminator, body.terminator], end)

    def add(name: str, details: Details, *operands: Value) -> Instruction:
        return edit.add(details, operands, body.terminator, f"%row.{name}")

    index = edit.add_phi(body, "%row.index", [(integer(I64, 0), header)])
    shared: dict[int, Copies] = {}
    for row in rows:
        total = edit.add_phi(body, "%row.total", [(edit.own(row.phi), header)])
        stride, *others = set(row.strides.values())
        copies = {} if others else shared.setdefault(stride, {})
        for each in (each for each in row.first.instructions if edit.own(each) not in copies):
            if each in row.strides:
                pointer = edit.own(each.operands[0])
                offset = add("offset", Details("mul", I64), index, integer(I64, row.strides[each]))
                address = add("at", Details("getelementptr", pointer.type, element_type=I8), pointer, offset)
                copies[edit.own(each)] = add("item", replace(each.details, align=row.aligns[each]), address)
            else:
                edit.clone([edit.own(each)], copies, body.terminator)
        # What was promised of the whole result need not hold on the way there.
        step = replace(row.update.details, flags=row.update.flags - unwrapped - {"disjoint"}, attributes=())
        step = replace(step, argument_attributes=((),) * step.argument_count)
        joined = add("next", step, total, copies[edit.own(row.value)], *row.update.operands[2:])
        edit.replace_uses(edit.own(row.update), joined)
        edit.set_incoming(total, [*total.incoming, (joined, body)])
    following = add("step", Details("add", I64, unwrapped), index, integer(I64, 1))
    edit.set_incoming(index, [*index.incoming, (following, body)])
    is_done = add("done", Details("icmp", I1, predicate="eq"), following, integer(I64, rows[0].length))
    edit.branch(body, [latch, body], is_done)
    edit.erase_unused([edit.own(row.update) for row in rows], lambda each: each.block is header and each.op in _UNSEEN)
