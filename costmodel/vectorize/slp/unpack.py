"""Vector code read as the scalar code that it stands for: each lane of a vector becomes a scalar node."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from costmodel.ir.constants import elements, integer, poison
from costmodel.ir.graphs import walk
from costmodel.ir.layout import DataLayout
from costmodel.ir.meaning import EXTENSIONS
from costmodel.ir.types import IntType, Type, VectorType, int_type
from costmodel.ir.values import CASTS, Constant, Instruction, Value
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.graph import (
    Access,
    access_of,
    is_vector,
    make,
    uses,
)

_MOST_SHARED = 2
"""A running sum that is reduced at every step would otherwise be taken apart to its start by each reduction."""


class Unpacker:
    """A vector that something else needs whole (a store, a phi, a call) stays, and its lanes are extracted."""

    def __init__(self, nodes: Mapping[Value, Value], layout: DataLayout, access_of: Callable[[Value, Access], Access]):
        self._nodes = nodes
        self._layout = layout
        self._access_of = access_of
        self._lanes: dict[Value, list[Value]] = {}
        self._taken_apart: set[Value] = set()
        self._shares: dict[Value, int] = {}
        """The most shared vectors on a way down from each one that was taken apart."""

    def lanes(self, vector: Value) -> list[Value]:
        for node in walk([vector], lambda each: each in self._lanes or not is_vector(each)):
            if is_vector(node) and node not in self._lanes:
                if lanes := self._split(node):
                    self._taken_apart.add(node)
                self._lanes[node] = lanes or [make.extract(node, at) for at in range(node.type.lanes)]
        return self._lanes[vector]

    def taken_apart(self, steps: Sequence[Value]) -> list[Value]:
        """The steps of a reduction, the casts under them, and the vectors whose lanes stand in for them."""
        own = set(steps)

        def is_replaced(node: Value) -> bool:
            return node in own or node in self._taken_apart or (node.op == "bitcast" and is_vector(node.arguments[0]))

        return list(filter(is_replaced, walk(steps, lambda node: not is_replaced(node))))

    def pieces(self, value: Value, element: Type) -> list[Value] | None:
        """A loaded or constant integer, or a vector that was cast to one, as the elements that memory would hold."""
        count = value.type.bits // element.bits
        if value.op == "freeze" and (inner := self.pieces(value.arguments[0], element)):
            return [make.freeze(piece) for piece in inner]
        if value.op == "bitcast" and value.arguments[0].type == VectorType(element, count):
            return self.lanes(value.arguments[0])
        if value.op == "load" and (access := access_of(value)):
            access = access._replace(attachments=())
            return [graph.load_at(element, value.arguments[0], access, at * element.bits // 8) for at in range(count)]
        if value.number is not None:
            return self._in_memory_order([integer(element, value.number >> at * element.bits) for at in range(count)])
        return None

    def _in_memory_order(self, lowest_first: list[Value]) -> list[Value]:
        return lowest_first[::-1] if self._layout.big_endian else lowest_first

    def _is_needed_whole(self, node: Value) -> bool:
        return any(user not in self._nodes or self._nodes[user].op == "input" for user in uses(node))

    def _split(self, node: Value) -> list[Value] | None:
        op, count = node.op, node.type.lanes
        if isinstance(node, Constant):
            return list(elements(node))
        if not isinstance(node, Instruction):
            return None
        if access := access_of(node):
            return self._loaded(node, access)
        columns = [self._lanes[each] if is_vector(each) else [each] * count for each in node.arguments]
        shares = self._shares[node] = _is_shared(node) + max(
            self._shares.get(each, 0) for each in (*node.arguments, node)
        )
        if op == "shufflevector":
            both = columns[0] + columns[1]
            return [both[at] if at >= 0 else poison(node.type.scalar) for at in node.details.indices]
        if op == "insertelement":
            return [node.arguments[1] if at == node.arguments[2].number else lane for at, lane in enumerate(columns[0])]
        if self._is_needed_whole(node) or shares > _MOST_SHARED:
            self._shares[node] = 0
            return None
        if op == "bitcast" and (node.arguments[0].type.lanes != count or not is_vector(node.arguments[0])):
            return self._fields(columns[0] if is_vector(node.arguments[0]) else node.arguments, node.type)
        return [self._scalar_copy(node, operands) for operands in zip(*columns, strict=True)]

    def _scalar_copy(self, node: Instruction, operands: tuple[Value, ...]) -> Value:
        op, element, stepped = node.op, node.type.scalar, node.details.element_type
        if op in EXTENSIONS:
            return make.resize(operands[0], element, signed=op == "sext")
        if op in CASTS:
            return make.cast(op, operands[0], element, node.flags)
        if stepped and len(operands) == 2 and isinstance(operands[1], Constant) and "inbounds" in node.flags:
            return graph.advance(operands[0], (operands[1].number or 0) * self._layout.size(stepped))
        if node.intrinsic:
            return make.operation(op, *operands, flags=node.flags)
        return make.add(replace(node.details, type=element), operands)

    def _fields(self, words: Sequence[Value], ty: Type) -> list[Value] | None:
        """The lanes of a vector that is cast from wider integers."""
        wide, element = words[0].type, ty.scalar
        if not isinstance(wide, IntType) or not isinstance(element, IntType) or wide.bits % element.bits:
            return None
        lanes = []
        for word in words:
            shifted = (make.binary("lshr", word, by) for by in range(0, wide.bits, element.bits))
            lanes += self._in_memory_order([make.resize(each, element) for each in shifted])
        return lanes

    def _loaded(self, load: Value, access: Access) -> list[Value] | None:
        element, count, operands = load.type.scalar, load.type.lanes, load.arguments
        step = self._layout.size(element)
        if self._layout.bits(element) != 8 * step:  # Such elements are packed in a vector, but not in an array.
            return None
        access = access._replace(attachments=())
        if load.op == "load":
            return [graph.load_at(element, operands[0], access, at * step) for at in range(count)]
        enabled = [lane.number for lane in self._lanes[operands[-2]]]
        if None in enabled:
            return None
        if load.op == graph.STRIDED_LOAD:
            is_whole = all(enabled) and operands[3].number == count
            return self._strided(load, access) if is_whole else None
        if load.op == "masked.load":
            if not enabled[0]:  # Its pointer may then lie outside the object.
                return None
            lanes = [graph.load_at(element, operands[0], access, at * step) for at in range(count)]
        else:
            lanes = [graph.load_at(element, each, self._access_of(each, access)) for each in self._lanes[operands[0]]]
        return [lane if on else off for lane, on, off in zip(lanes, enabled, self._lanes[operands[-1]], strict=True)]

    def _strided(self, load: Value, access: Access) -> list[Value]:
        element, count, (pointer, stride, *_) = load.type.scalar, load.type.lanes, load.arguments
        if isinstance(stride, Constant):
            return [graph.load_at(element, pointer, access, at * (stride.number or 0)) for at in range(count)]
        lanes = [graph.load_at(element, pointer, access)]
        for _ in range(1, count):
            pointer = make.offset(pointer, stride)
            lanes.append(graph.load_at(element, pointer, access._replace(stream=pointer)))
        return lanes

    def equal_pieces(self, left: Value, right: Value) -> list[tuple[Value, Value]] | None:
        """The element pairs of one wide equality, which is what InstCombine makes of "all lanes are equal".

        It shows by a cast from a vector, or by a load that is aligned only as its elements were.
        """
        for side in (left, right):
            side = side.arguments[0] if side.op == "freeze" else side
            if side.op == "bitcast" and is_vector(side.arguments[0]):
                element = side.arguments[0].type.scalar
            elif (
                (access := access_of(side))
                and access.align < self._layout.alignment(side.type)
                and side.type.bits <= 128
            ):
                element = int_type(8 * access.align)
            else:
                continue
            if isinstance(element, IntType) and element.bits in (8, 16, 32, 64) and side.type.bits % element.bits == 0:
                ones, others = self.pieces(left, element), self.pieces(right, element)
                if ones and others:
                    return list(zip(ones, others, strict=True))
        return None


def _is_shared(vector: Value) -> bool:
    """Whether several operations use it. A level of a tree of shuffles does not count."""
    users = set(uses(vector))
    return len(users) > 1 and not any(user.opcode in ("shufflevector", "extractelement") for user in users)
