"""What is known about scalar nodes: the values they can take, which bits of a word they are, and their shape."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from costmodel.analysis.idioms import sign_bit
from costmodel.analysis.ranges import Range, Ranges
from costmodel.ir.constants import integer
from costmodel.ir.graphs import evaluate
from costmodel.ir.meaning import COMMUTATIVE, RIGHT_IDENTITY
from costmodel.ir.metadata import attached
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import I1, IntType
from costmodel.ir.values import Argument, Instruction, Value
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.graph import (
    access_of,
    make,
)

WITH_IDENTITY = {op: RIGHT_IDENTITY[op] for op in ("add", "or", "xor", "shl", "lshr", "ashr", "mul", "and")}
"""A lane that lacks one of these operations can pretend to have it, with this constant."""


class Field(NamedTuple):
    """`width` bits of `word`, from bit `shift` up, extended."""

    word: Value
    shift: int
    width: int
    signed: bool = False

    @property
    def is_element(self) -> bool:
        """Whether it is a lane of the word, once that is cast to a vector."""
        bits = self.word.type.bits
        return self.width in (8, 16, 32) and self.width < bits and not (self.shift % self.width or bits % self.width)


class Shape(NamedTuple):
    number: int
    """Equal for nodes that do like operations on the same arrays."""
    position: tuple[int, ...]
    """Orders the nodes of one shape: the offset of the first load, the lane of an extract. Empty without either."""
    arguments: int = 0
    """Rises with the place of the arguments that it uses: their registers may already lie in the order of lanes."""


def constant_operand(node: Value) -> int | None:
    """The second operand, if it is an integer constant."""
    return node.arguments[1].number if len(node.arguments) == 2 else None


def counted_bit(node: Value) -> Value | None:
    """The i1 of which `node` is the zero extension."""
    if node.type == I1:
        return node
    if value := sign_bit(node):
        if value.op == "xor" and constant_operand(value) == -1:
            return make.compare("sgt", *value.arguments)
        return make.compare("slt", value, integer(value.type, 0))
    return node.arguments[0] if node.op == "zext" and node.arguments[0].type == I1 else None


class Facts:
    def __init__(self) -> None:
        ranges = Ranges(_stated_range)
        self.range, self.distance = ranges.of, ranges.distance
        self._fields: dict[Value, Field] = {}
        self._shapes: dict[Value, Shape] = {}
        self._numbers: dict[Hashable, int] = {}

    def field(self, node: Value) -> Field:
        return evaluate(node, self._fields, self._field)

    def shape(self, node: Value) -> Shape:
        return evaluate(node, self._shapes, self._shape)

    def _field(self, node: Value) -> Field:
        whole = Field(node, 0, node.type.bits)
        if not (isinstance(node.type, IntType) and node.arguments and isinstance(node.arguments[0].type, IntType)):
            return whole
        op, source, by = node.op, node.arguments[0], constant_operand(node)
        word, shift, width, signed = inner = self._fields[source]
        is_full = width == source.type.bits
        if op in ("lshr", "ashr") and by == 0:
            return inner
        if op == "trunc":
            return inner if width < node.type.bits else Field(word, shift, node.type.bits)
        if op == "zext" and not signed:
            return inner
        if op == "sext":
            return Field(word, shift, width, signed or is_full)
        if op == "and" and by is not None and by > 0 and not by & by + 1 and (by.bit_length() <= width or not signed):
            return Field(word, shift, min(width, by.bit_length()))
        if op == "ashr" and by and source.op == "shl" and (up := constant_operand(source)) and 0 < up <= by < width:
            word, shift, width, _ = self._fields[source.arguments[0]]
            is_full = width == source.type.bits
            return Field(word, shift + by - up, width - by, True) if is_full else whole
        if by and 0 < by < width and (op == "ashr" or (op == "lshr" and not signed)):
            return Field(word, shift + by, width - by, op == "ashr" and (signed or is_full))
        return whole

    def _shape(self, node: Value) -> Shape:
        operands = [self._shapes[operand] for operand in node.arguments]
        key: Hashable = (node.op, node.type)
        position: tuple[int, ...] = ()
        if access := access_of(node):
            key, position = (key, access.stream), (access.offset, sum(scale for _, scale in access.indices))
        elif node.op == "extractelement":
            key, position = (key, node.arguments[0]), (node.arguments[1].number or 0,)
        elif isinstance(node.type, IntType) and (field := self.field(node)).is_element:
            word = self._shapes[field.word]
            key, position = (node.type, field.width, word.number), (*word.position, field.shift // 8)
        elif node.op in WITH_IDENTITY and constant_operand(node) is not None:
            return operands[0]
        elif node.op != "input":
            predicate = min(node.predicate, mirrored(node.predicate)) if node.op in graph.COMPARES else ""
            if is_commutative(node):
                operands.sort()
            elif predicate and predicate != node.predicate:
                operands.reverse()
            key = (key, predicate, *(operand.number for operand in operands))
            position = min((operand for operand in operands if operand.position), default=Shape(0, ())).position
        arguments = node.origin.index if isinstance(node.origin, Argument) else sum(each.arguments for each in operands)
        return Shape(
            self._numbers.setdefault(key, len(self._numbers)), position, 0 if position else min(arguments, 2**30)
        )


def _stated_range(load: Value) -> Range | None:
    """From `!range`, by which clang says that a `bool` is 0 or 1."""
    ends = attached(load.origin, "range").numbers if load.op == "load" and isinstance(load.origin, Instruction) else []
    return Range(ends[0], ends[1] - 1) if len(ends) == 2 and ends[0] < ends[1] else None


def is_commutative(node: Value) -> bool:
    return node.op in COMMUTATIVE or (node.op in graph.COMPARES and mirrored(node.predicate) == node.predicate)
