"""Expression graphs. Existing instructions and new ones are both nodes, so one matcher and one builder serve both.

The constructors fold what InstCombine would fold, so that a form is priced as it will be compiled.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from costmodel.ir import constants
from costmodel.ir.expressions import NO_FLAGS
from costmodel.ir.meaning import EXTENSIONS
from costmodel.ir.predicates import opposite
from costmodel.ir.types import I1, I8, I64, IntType, Type, VectorType
from costmodel.ir.values import Constant, Instruction, Value

REDUCE = "vector.reduce."
STRIDED_LOAD = "experimental.vp.strided.load"
COMPARES = ("icmp", "fcmp")
DECIMAL_FLOATS = ("half", "bfloat", "float", "double")
"""The types whose constants may be written in decimal."""


class Access(NamedTuple):
    """Where and when a load reads."""

    base: Value
    stream: Hashable
    """Equal for two addresses that differ only in `offset`."""
    offset: int
    align: int
    anchor: Instruction
    """The existing load in whose place it reads memory."""
    attachments: tuple[str, ...] = ()
    indices: tuple[tuple[Hashable, int], ...] = ()
    """The variable part of the address, as in `Address.terms`."""


@dataclass(slots=True, eq=False, repr=False)
class Node(Value):
    op: str = field()
    """An opcode, an intrinsic without `llvm.`, `const`, or `input` for a value that we do not look into."""
    type: Type
    operands: tuple[Node, ...] = ()
    flags: frozenset[str] = NO_FLAGS
    predicate: str = ""
    number: int | None = None
    """Of an integer constant (or a vector of one), signed; the index of an insert or extract; a step in bytes."""
    mask: tuple[int, ...] = ()
    elements: tuple[Node, ...] = ()
    """Of a vector constant."""
    access: Access | None = None
    origin: Value | None = None
    """The value in the user's function that this node is; None for a new one."""
    constant: Constant | None = None
    stepped: Type | None = None
    """What a `getelementptr` steps over."""
    name: str = ""
    """A constant's spelling."""

    @property
    def arguments(self) -> tuple[Node, ...]:
        return self.operands

    @property
    def is_constant(self) -> bool:
        return self.op == "const"

    @property
    def has_one_use(self) -> bool:
        """Whether it is an existing instruction that is used once."""
        return isinstance(self.origin, Instruction) and len(self.origin.users) == 1

    @property
    def is_vector(self) -> bool:
        return isinstance(self.type, VectorType)


def literal(scalar: Constant) -> Node:
    number = constants.number_of(scalar)
    signed = None if number is None else constants.signed(number, scalar.type.bits)
    return Node("const", scalar.type, name=scalar.name, number=signed, constant=scalar)


def integer(ty: Type, value: int) -> Node:
    """`value`, wrapped to the type; for a vector type, in every lane."""
    scalar = literal(constants.integer(ty.scalar, value))
    return constant_vector([scalar] * ty.lanes) if isinstance(ty, VectorType) else scalar


def floating(ty: Type, value: float) -> Node:
    scalar = literal(constants.floating(ty.scalar, value))
    return constant_vector([scalar] * ty.lanes) if isinstance(ty, VectorType) else scalar


def poison(ty: Type) -> Node:
    return literal(constants.poison(ty))


def constant_vector(elements: Sequence[Node]) -> Node:
    vector = constants.vector([element.constant for element in elements if element.constant])
    number = None if vector.elements else elements[0].number
    return Node("const", vector.type, name=vector.name, number=number, elements=tuple(elements), constant=vector)


def operation(op: str, *operands: Node, flags: frozenset[str] = NO_FLAGS) -> Node:
    """An instruction or intrinsic whose result has the type of its first operand."""
    return Node(op, operands[0].type, operands, flags)


def lanewise(build: Callable[[Node, Node], Node], left: Node, right: Node) -> Node:
    """`build(left, right)`. If both are shuffled alike, InstCombine does the operation first, and shuffles once."""
    if left.op == right.op == "shufflevector" and left.mask == right.mask and left is not right:
        one, other = left.operands[0], right.operands[0]
        if one.type == other.type and max(left.mask) < one.type.lanes:
            return shuffle(build(one, other), left.mask)
    return build(left, right)


def compare(op: str, predicate: str, left: Node, right: Node, *, flags: frozenset[str] = NO_FLAGS) -> Node:
    return Node(op, left.type.with_scalar(I1), (left, right), flags, predicate)


def inverted(mask: Node) -> Node:
    """The logical not of an i1 or a vector of i1."""
    if mask.op == "xor" and mask.operands[1].number == -1:
        return mask.operands[0]
    if mask.op == "shufflevector" and mask.operands[0].op in COMPARES and max(mask.mask) < mask.operands[0].type.lanes:
        return shuffle(inverted(mask.operands[0]), mask.mask)
    if mask.op not in COMPARES or mask.predicate in ("ord", "uno", "true", "false"):
        return operation("xor", mask, integer(mask.type, -1))
    predicate, (left, right) = opposite(mask.predicate, floats=mask.op == "fcmp"), mask.operands
    is_loose = mask.op == "icmp" and predicate[1:] in ("le", "ge")
    if is_loose and (strict := _strict_bound(right, predicate[0] == "s", 1 if predicate[1] == "l" else -1)):
        predicate, right = predicate[:2] + "t", strict
    return compare(mask.op, predicate, left, right, flags=mask.flags - {"samesign"})


def _strict_bound(bound: Node, signed: bool, step: int) -> Node | None:
    """A constant moved by one, as `x <= 4` becomes `x < 5`; None if it is no constant or would wrap."""
    half = 1 << max(bound.type.scalar.bits - 1, 0)
    last = (half - 1 if step > 0 else -half) if signed else (-1 if step > 0 else 0)
    moved = []
    for element in bound.elements or (bound,):
        if not element.is_constant or element.number in (None, last):
            return None
        moved.append(integer(element.type, (element.number or 0) + step))
    return constant_vector(moved) if bound.is_vector else moved[0]


def cast(op: str, value: Node, ty: Type, flags: frozenset[str] = NO_FLAGS) -> Node:
    if op == "bitcast" and value.op == "bitcast":
        value = value.operands[0]
    return value if value.type == ty else Node(op, ty, (value,), flags)


def resize(value: Node, element: Type, *, signed: bool = False) -> Node:
    """An integer or a vector of them, extended or truncated to `element`."""
    have, ty = value.type.scalar.bits, value.type.with_scalar(element)
    if ty == value.type:
        return value
    if value.is_constant and value.number is not None:
        return integer(ty, value.number if signed else value.number % (1 << have))
    if value.is_constant and not value.is_vector:  # `undef` may be anything, so it may be zero.
        return integer(ty, 0)
    if element.bits < have:
        if value.op in (*EXTENSIONS, "trunc"):
            return resize(value.operands[0], element, signed=value.op == "sext")
        return Node("trunc", ty, (value,))
    if value.op == "zext" or (value.op == "sext" and signed):
        return Node(value.op, ty, value.operands)
    return Node("sext" if signed else "zext", ty, (value,))


def select(condition: Node, chosen: Node, otherwise: Node, *, flags: frozenset[str] = NO_FLAGS) -> Node:
    if isinstance(chosen.type.scalar, IntType) and chosen.is_constant and otherwise.is_constant:
        arms = chosen.number, otherwise.number
        if arms in ((1, 0), (-1, 0), (0, 1), (0, -1)) and condition.is_vector == chosen.is_vector:
            return resize(condition if arms[0] else inverted(condition), chosen.type.scalar, signed=-1 in arms)
    return Node("select", chosen.type, (condition, chosen, otherwise), flags)


def freeze(value: Node) -> Node:
    return value if value.op == "freeze" else operation("freeze", value)


def extract(vector: Node, index: int) -> Node:
    return Node("extractelement", vector.type.scalar, (vector,), number=index)


def gather(lanes: Sequence[Node]) -> Node:
    """A vector built by inserting scalars into the constants among them."""
    vector = constant_vector([lane if lane.is_constant else poison(lane.type) for lane in lanes])
    for index, lane in enumerate(lanes):
        if not lane.is_constant:
            vector = Node("insertelement", vector.type, (vector, lane), number=index)
    return vector


def shuffle(first: Node, mask: Iterable[int], second: Node | None = None) -> Node:
    lanes = tuple(mask)
    if lanes == tuple(range(first.type.lanes)):
        return first
    ty = VectorType(first.type.scalar, len(lanes))
    return Node("shufflevector", ty, (first, second or poison(first.type)), mask=lanes)


def part(vector: Node, start: int, lanes: int) -> Node:
    """Some neighbouring lanes, or one as a scalar."""
    return extract(vector, start) if lanes == 1 else shuffle(vector, range(start, start + lanes))


def blend(changed: Node, original: Node, is_changed: Sequence[bool]) -> Node:
    """`changed`, with the very bits of `original` in the lanes where it only multiplied by 1 or added -0."""
    lanes = len(is_changed)
    mask = tuple(at if keep else lanes + at for at, keep in enumerate(is_changed))
    return Node("shufflevector", changed.type, (changed, original), name="blend", mask=mask)


def for_arithmetic(vector: Node) -> Node:
    """Arithmetic cannot tell one NaN from another, so its operand needs no `blend`."""
    return vector.operands[0] if vector.name == "blend" else vector


def splat(scalar: Node, lanes: int) -> Node:
    if scalar.is_constant:
        return constant_vector([scalar] * lanes)
    return shuffle(gather([scalar, *[poison(scalar.type)] * (lanes - 1)]), [0] * lanes)


def advance(pointer: Node, offset: int) -> Node:
    """`offset` bytes further on, inside the same object."""
    if not offset:
        return pointer
    flags = frozenset({"inbounds", "nuw"} if offset > 0 else {"inbounds"})
    if pointer.op == "getelementptr" and pointer.stepped == I8 and pointer.operands[1].is_constant:
        # The outer step is known to stay inside the object, but the pointer it starts from may lie outside.
        flags &= pointer.flags
        pointer, offset = pointer.operands[0], offset + (pointer.operands[1].number or 0)
        flags -= {"nuw"} if offset < 0 else NO_FLAGS
    return Node("getelementptr", pointer.type, (pointer, integer(I64, offset)), flags, number=1, stepped=I8)


def load_at(ty: Type, pointer: Node, access: Access, offset: int = 0) -> Node:
    """A load from `offset` bytes past `pointer`, which `access` describes."""
    align = min(access.align, offset & -offset) if offset else access.align
    moved = access._replace(offset=access.offset + offset, align=align)
    return Node("load", ty, (advance(pointer, offset),), access=moved)


def common_flags(nodes: Iterable[Node]) -> frozenset[str]:
    return frozenset.intersection(*{node.flags for node in nodes})
