"""What straight-line code adds to the expression graph: where loads read, and how InstCombine leaves vector code.

Existing instructions and new ones are both nodes, so one matcher and one builder serve both.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from costmodel.ir.constants import elements, integer
from costmodel.ir.expressions import NO_BLOCK, NO_FLAGS, Expressions, Flags
from costmodel.ir.meaning import identity
from costmodel.ir.predicates import opposite
from costmodel.ir.types import I8, IntType, Type, VectorType
from costmodel.ir.values import Constant, Details, Instruction, Value

REDUCE = "vector.reduce."
STRIDED_LOAD = "experimental.vp.strided.load"
COMPARES = ("icmp", "fcmp")
DECIMAL_FLOATS = ("half", "bfloat", "float", "double")
"""The types whose constants may be written in decimal."""
BLEND = "%blend"
"""The name of a shuffle that puts back the very bits of the lanes which were only multiplied by 1, or had -0 added."""


class Access(NamedTuple):
    """Where and when a load reads."""

    base: Value
    stream: Hashable
    """Equal for two addresses that differ only in `offset`."""
    offset: int
    align: int
    anchor: Instruction
    """The existing load in whose place it reads memory."""
    attachments: tuple[tuple[str, str], ...] = ()
    indices: tuple[tuple[Hashable, int], ...] = ()
    """The variable part of the address, as in `Address.terms`."""


class Input(Value):
    """A value that we do not look into."""

    __slots__ = ("origin",)
    op = "input"

    def __init__(self, origin: Value) -> None:
        super().__init__(origin.type, "")
        self.origin = origin


class Traced(Instruction):
    """A node that stands for one of the user's instructions, or that accesses memory."""

    __slots__ = ("access", "origin")

    def __init__(
        self, details: Details, operands: Iterable[Value], access: Access | None, origin: Value | None = None
    ) -> None:
        super().__init__("", details, "", NO_BLOCK, 0, 0)
        self.operands, self.access, self.origin = list(operands), access, origin


def access_of(node: Value) -> Access | None:
    return node.access if isinstance(node, Traced) else None


def uses(node: Value) -> list[Instruction]:
    """Those of the existing instruction that it stands for."""
    return node.origin.users if isinstance(node.origin, Instruction) else []


def has_one_use(node: Value) -> bool:
    return len(uses(node)) == 1


def is_vector(node: Value) -> bool:
    return isinstance(node.type, VectorType)


class _Unshared(Expressions):
    """Each form has nodes of its own. Equal ones become one when it is built as a function."""

    def pure(self, details: Details, operands: Sequence[Value]) -> Instruction:
        return self.add(details, operands)

    def select(self, condition: Value, chosen: Value, otherwise: Value, flags: Flags = NO_FLAGS) -> Value:
        arms = chosen.number, otherwise.number
        if arms in ((1, 0), (-1, 0), (0, 1), (0, -1)) and is_vector(condition) == is_vector(chosen):
            return self.resize(condition if arms[0] else inverted(condition), chosen.type.scalar, signed=-1 in arms)
        return super().select(condition, chosen, otherwise, flags)

    def reduce(self, kind: str, *operands: Value, flags: Flags = NO_FLAGS) -> Value:
        ty = operands[-1].type
        return self.intrinsic(REDUCE + kind, ty.scalar, operands, [ty], flags=flags)


make = _Unshared()


def shuffled(node: Value) -> tuple[int, ...]:
    """The mask, if it is a shuffle of its first operand alone."""
    mask = node.details.indices if isinstance(node, Instruction) and node.opcode == "shufflevector" else ()
    return mask if mask and max(mask) < node.arguments[0].type.lanes else ()


def lanewise(build: Callable[[Value, Value], Value], left: Value, right: Value) -> Value:
    """`build(left, right)`. If both are shuffled alike, InstCombine does the operation first, and shuffles once."""
    if (mask := shuffled(left)) and mask == shuffled(right) and left is not right:
        one, other = left.arguments[0], right.arguments[0]
        if one.type == other.type:
            return make.shuffle(build(one, other), mask)
    return build(left, right)


def inverted(mask: Value) -> Value:
    """The logical not of an i1 or a vector of i1."""
    if (order := shuffled(mask)) and mask.arguments[0].op in COMPARES:
        return make.shuffle(inverted(mask.arguments[0]), order)
    if mask.op not in COMPARES or mask.predicate in ("ord", "uno", "true", "false"):
        return make.invert(mask)
    predicate, (left, right) = opposite(mask.predicate, floats=mask.op == "fcmp"), mask.arguments
    is_loose = mask.op == "icmp" and predicate[1:] in ("le", "ge")
    if is_loose and (strict := _strict_bound(right, predicate)):
        predicate, right = predicate[:2] + "t", strict
    return make.compare(predicate, left, right, flags=mask.flags - {"samesign"})


def _strict_bound(bound: Value, predicate: str) -> Value | None:
    """A constant moved by one, as `x <= 4` becomes `x < 5`; None if it is no constant or would wrap."""
    if not (isinstance(bound, Constant) and isinstance(ty := bound.type.scalar, IntType)):
        return None
    step, end = (1, "min") if predicate[1] == "l" else (-1, "max")
    if any(each.number in (None, identity(predicate[0] + end, ty).number) for each in elements(bound)):
        return None
    moved = [integer(ty, (each.number or 0) + step) for each in elements(bound)]
    return make.vector(moved) if is_vector(bound) else moved[0]


def for_arithmetic(vector: Value) -> Value:
    """Arithmetic cannot tell one NaN from another, so its operand needs no `BLEND`."""
    return vector.arguments[0] if vector.name == BLEND else vector


def byte_offset(pointer: Value) -> int | None:
    """The constant number of bytes that it adds to its first operand."""
    is_in_bytes = isinstance(pointer, Instruction) and pointer.details.element_type == I8
    return pointer.arguments[-1].number if is_in_bytes else None


def advance(pointer: Value, offset: int) -> Value:
    """`offset` bytes further on, inside the same object."""
    flags = frozenset({"inbounds", "nuw"} if offset > 0 else {"inbounds"})
    if offset and (before := byte_offset(pointer)) is not None:
        # The outer step is known to stay inside the object, but the pointer it starts from may lie outside.
        flags &= pointer.flags
        pointer, offset = pointer.arguments[0], offset + before
        flags -= {"nuw"} if offset < 0 else NO_FLAGS
    return make.offset(pointer, offset, I8, flags)


def load_at(ty: Type, pointer: Value, access: Access, offset: int = 0) -> Value:
    """A load from `offset` bytes past `pointer`, which `access` describes."""
    align = min(access.align, offset & -offset) if offset else access.align
    moved = access._replace(offset=access.offset + offset, align=align)
    return Traced(Details("load", ty, align=align), [advance(pointer, offset)], moved)


def vector_load(name: str, ty: Type, operands: Sequence[Value], access: Access) -> Value:
    """A call of a masked or strided load."""
    overloads = [ty, *(each.type for each in operands[: 2 if name == STRIDED_LOAD else 1])]
    attributes = ((f"align {access.align}",), *[()] * (len(operands) - 1))
    return Traced(*make.call_of(name, ty, operands, overloads, attributes=attributes), access)
