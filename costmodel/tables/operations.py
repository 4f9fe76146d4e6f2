"""The names of operations and idioms, as tables, `query` and `targets set` spell them.

An operation is a word: `add`, `icmp.slt`, `reduce.add`. An idiom is a tree of them that a back end compiles
as one, written from the result down: `add(zext(icmp.slt(load,const)))`. An operand that is left out or
written `_` is any value in a register.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple, Self

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.ops import CONSTANTS, OPS, Family, op
from costmodel.ir.types import I1, Type
from costmodel.ir.values import CASTS

FAMILIES = {"icmp": "icmp.slt", "fcmp": "fcmp.olt", "shuffle": "shuffle.permute"}
"""In a table these stand for every member; in a query, for the one named here."""

COMMUTATIVE = frozenset(name for name, each in OPS.items() if each.commutative)

_OTHER_INTRINSIC = re.compile(r"llvm(\.[a-z0-9_]+)+")
_DEEPEST = 8


class Operation(NamedTuple):
    name: str
    operands: tuple[Operation, ...] = ()

    def __str__(self) -> str:
        return _spelled(self) if self.operands else self.name

    @property
    def size(self) -> int:
        """How many operations it names."""
        return (self.name != "_") + sum(operand.size for operand in self.operands)

    @property
    def has_compare(self) -> bool:
        return op(self.name).family is Family.COMPARE or any(operand.has_compare for operand in self.operands)

    @classmethod
    def of(cls, name: str, *operands: Operation) -> Self:
        """In canonical form: where the order is free, constants last and `_` before them; no `_` at the end."""
        ordered = list(operands)
        if name in COMMUTATIVE:
            ordered.sort(key=_operand_order)
        while ordered and ordered[-1].name == "_":
            ordered.pop()
        return cls(name, tuple(ordered))


ANY = Operation("_")


@lru_cache(maxsize=8192)
def _spelled(idiom: Operation) -> str:
    return f"{idiom.name}({','.join(map(str, idiom.operands))})"


@lru_cache(maxsize=8192)
def _operand_order(operand: Operation) -> tuple[bool, bool, bool, bool, str]:
    name = operand.name
    return name in CONSTANTS, name == "_", name == "shared", name in ("splat", "invariant"), str(operand)


def canonical_name(word: str) -> str:
    """An operation's own name, also for the spellings that IR suggests: `llvm.vector.reduce.add`, `icmp slt`."""
    if word in OPS:
        return word
    name = re.sub(r"\s+", ".", word.strip().lower())
    short = name.removeprefix("llvm.").removeprefix("vector.")
    short = {"gep": "getelementptr", "shufflevector": "shuffle", "shuffle.splat": "shuffle.broadcast"}.get(short, short)
    if name == "llvm.trunc":
        return "ftrunc"
    if short in OPS or short in FAMILIES or short == "_":
        return short
    if _OTHER_INTRINSIC.fullmatch(name):
        return name
    hint = did_you_mean(short, [*OPS, *FAMILIES]) or "; `costmodel query --list` names them all"
    raise InputError(f"unknown operation {excerpt(word.strip())}{hint}")


@lru_cache(maxsize=8192)
def parse_operation(text: str) -> Operation:
    words = [word.strip() for word in re.split(r"([(),])", text) if word.strip()][::-1]

    def malformed() -> InputError:
        return InputError(f"{excerpt(text)} is not an operation; write it like `add` or `add(mul(load,const))`")

    def read(depth: int) -> Operation:
        if not words or words[-1] in "()," or depth > _DEEPEST:
            raise malformed()
        name = canonical_name(words.pop())
        operands: list[Operation] = []
        if words and words[-1] == "(":
            while words and words.pop() in ("(" if not operands else ","):
                operands.append(read(depth + 1))
                if words and words[-1] == ")":
                    words.pop()
                    break
            else:
                raise malformed()
        if name in FAMILIES and (depth or operands):
            raise InputError(f"inside an idiom, say which {name}: {FAMILIES[name]}, for example")
        if len(operands) > op(name).arity:
            raise InputError(f"in {excerpt(text)}, {name} takes at most {op(name).arity} operand(s)")
        return Operation.of(name, *operands)

    operation = read(0)
    if words or operation == ANY:
        raise malformed()
    return operation


def is_compare(name: str) -> bool:
    """Also of `mask`, which stands for any."""
    return name == "mask" or op(name).family is Family.COMPARE


def is_mask(operation: Operation) -> bool:
    """Whether it yields i1, or a vector of i1, from a compare."""
    return is_compare(operation.name) or (op(operation.name).logic and any(map(is_mask, operation.operands)))


def type_count(operation: Operation) -> int:
    """How many types name one use of it: the innermost, then one for each step that changes the type.

    A compare counts as the type that it compares, so `zext(icmp.eq)` has two: `i8 i32`, for example.
    """
    below = max(map(type_count, operation.operands), default=1)
    if operation.name == "select":
        return 2 if operation.operands and is_mask(operation.operands[0]) else below
    return below + (operation.name in CASTS)


def typed_operands(operation: Operation, types: tuple[Type, ...]) -> list[tuple[Operation, tuple[Type, ...]]]:
    """Every operand, `_` included, with the types that name it."""
    name = operation.name
    operands = operation.operands + (ANY,) * (op(name).arity - len(operation.operands))
    below = types[:-1] if name in CASTS else types
    if name in ("splat", "gather"):
        below = tuple(ty.scalar for ty in types)
    typed = [(operand, below[-type_count(operand) :]) for operand in operands]
    if name == "select":
        typed[0] = operands[0], types[:-1] if is_mask(operands[0]) else (types[-1].with_scalar(I1),)
    elif is_mask(operation) and not is_compare(name):
        typed = [(each, own if is_mask(each) else (types[-1].with_scalar(I1),)) for each, own in typed]
    return typed


def own_types(operation: Operation, types: tuple[Type, ...]) -> tuple[Type, ...]:
    """The types that would name the outermost step of an idiom if it stood alone."""
    name = operation.name
    if name == "select" or is_compare(name) or not operation.operands:
        return types[-2:] if name in CASTS else types[-1:]
    operand, below = typed_operands(operation, types)[0]
    source = below[-1]
    if is_mask(operand):
        source = source.with_scalar(I1)
    elif op(operand.name).family is Family.REDUCE or operand.name.startswith("extractelement"):
        source = source.scalar
    if name in CASTS:
        return source, types[-1]
    return types[-1:] if name in ("splat", "gather") else (source,)
