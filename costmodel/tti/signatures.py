"""Whether the types of a query fit its operation."""

from __future__ import annotations

from costmodel.errors import InputError
from costmodel.ir.types import I1, FloatType, IntType, PointerType, Type, VectorType, is_scalable
from costmodel.ir.values import BINARY_OPERATORS, CASTS
from costmodel.tables.control import UNTYPED_CONTROL
from costmodel.tables.operations import (
    ARITY,
    FLOAT_INTRINSICS,
    FLOAT_REDUCTIONS,
    INTEGER_INTRINSICS,
    INTEGER_REDUCTIONS,
    Operation,
    own_types,
    type_count,
    typed_operands,
)

UNTYPED = frozenset("br jump switch phi ret unreachable call fence alloca getelementptr getelementptr.offset".split())
UNTYPED |= frozenset(UNTYPED_CONTROL)
"""Operations whose price does not depend on a type."""

_ON_VECTORS = (
    "partial",
    "reduce.",
    "packed.",
    "shuffle.",
    "extractelement",
    "insertelement",
    "splat",
    "gather",
    "masked.",
)
_CAST_CLASSES: dict[str, tuple[type, type]] = {
    **dict.fromkeys(("trunc", "zext", "sext"), (IntType, IntType)),
    **dict.fromkeys(("fptrunc", "fpext"), (FloatType, FloatType)),
    **dict.fromkeys(("fptoui", "fptosi"), (FloatType, IntType)),
    **dict.fromkeys(("uitofp", "sitofp"), (IntType, FloatType)),
    **dict.fromkeys(("ptrtoint", "ptrtoaddr"), (PointerType, IntType)),
    "inttoptr": (IntType, PointerType),
    "addrspacecast": (PointerType, PointerType),
}


def checked_types(operation: Operation, types: tuple[Type, ...]) -> tuple[Type, ...]:
    """The types to look up. Raises `InputError` if IR could not say the same."""
    if operation.name not in ARITY:
        return types
    if operation.name in UNTYPED and not operation.operands:
        return ()
    wanted = type_count(operation)
    if len(types) != wanted:
        names = {1: "one type", 2: "two types, from and to"}.get(wanted, f"{wanted} types, innermost first")
        raise InputError(f"{operation} takes {names}, but got {len(types)}")
    _check(operation, types)
    return types


def _check(operation: Operation, types: tuple[Type, ...]) -> None:
    name, own = operation.name, own_types(operation, types)
    if name in CASTS:
        _check_cast(name, *own)
    elif name in ARITY and name not in UNTYPED:
        _check_operand(name, own[0])
    for operand, below in typed_operands(operation, types) if operation.operands else ():
        _check(operand, below)


def _check_operand(name: str, ty: Type) -> None:
    if name.startswith((*_ON_VECTORS, "load.stride")) and not isinstance(ty, VectorType):
        raise InputError(f"{name} works on a vector, and {ty} is none; write it like '<8 x {ty}>'")
    plain = name.removeprefix("chain.").removesuffix(".contract")
    kind = plain.removeprefix("reduce.")
    allowed: tuple[type, ...]
    is_arithmetic = plain in BINARY_OPERATORS or plain == "fneg"
    if (
        kind in FLOAT_REDUCTIONS
        or plain in FLOAT_INTRINSICS
        or plain.startswith("fcmp.")
        or (is_arithmetic and plain[0] == "f")
    ):
        allowed, what = (FloatType,), "floating-point numbers"
    elif kind in INTEGER_REDUCTIONS or plain in INTEGER_INTRINSICS or is_arithmetic:
        allowed, what = (IntType,), "integers"
    elif plain.startswith("icmp."):
        allowed, what = (IntType, PointerType), "integers and pointers"
    else:
        allowed, what = (IntType, FloatType, PointerType), "numbers, pointers and vectors"
    if not isinstance(ty.scalar, allowed):
        raise InputError(f"{name} works on {what}, not on {ty}")
    if name.startswith("packed.") and ty.scalar != I1:
        raise InputError(f"{name} works on a vector of i1, not on {ty}")


def _check_cast(name: str, source: Type, result: Type) -> None:
    if name == "bitcast":
        problem = (
            "the widths differ" if source.bits != result.bits or is_scalable(source) != is_scalable(result) else ""
        )
    elif source.with_scalar(I1) != result.with_scalar(I1):
        problem = "the numbers of lanes differ"
    elif not all(map(isinstance, (source.scalar, result.scalar), _CAST_CLASSES[name])):
        problem = "it does not convert between such types"
    elif name.endswith("ext") and source.bits >= result.bits:
        problem = "the result must be wider"
    else:
        problem = "the result must be narrower" if name.endswith("trunc") and source.bits <= result.bits else ""
    if problem:
        raise InputError(f"cannot {name} {source} to {result}: {problem}")
