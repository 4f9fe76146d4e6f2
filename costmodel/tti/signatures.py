"""Whether the types of a query fit its operation."""

from __future__ import annotations

from costmodel.errors import InputError
from costmodel.ir.ops import (
    OPS,
    Family,
)
from costmodel.ir.types import I1, FloatType, IntType, PointerType, Type, VectorType, is_scalable
from costmodel.ir.values import CASTS
from costmodel.tables.operations import Operation, own_types, type_count, typed_operands

_ELEMENTS: dict[str, tuple[tuple[type, ...], str]] = {
    "fp": ((FloatType,), "floating-point numbers"),
    "int": ((IntType,), "integers"),
    "int or pointer": ((IntType, PointerType), "integers and pointers"),
    "any": ((IntType, FloatType, PointerType), "numbers, pointers and vectors"),
}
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
    if operation.name not in OPS:
        return types
    if not OPS[operation.name].typed and not operation.operands:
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
    elif name in OPS and OPS[name].typed:
        _check_operand(name, own[0])
    for operand, below in typed_operands(operation, types) if operation.operands else ():
        _check(operand, below)


def _check_operand(name: str, ty: Type) -> None:
    if OPS[name].needs_vector and not isinstance(ty, VectorType):
        raise InputError(f"{name} works on a vector, and {ty} is none; write it like '<8 x {ty}>'")
    allowed, what = _ELEMENTS[OPS[name].on]
    if not isinstance(ty.scalar, allowed):
        raise InputError(f"{name} works on {what}, not on {ty}")
    if OPS[name].family is Family.REDUCE and OPS[name].on == "any" and ty.scalar != I1:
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
    elif OPS[name].widens and source.bits >= result.bits:
        problem = "the result must be wider"
    else:
        problem = "the result must be narrower" if OPS[name].widens is False and source.bits <= result.bits else ""
    if problem:
        raise InputError(f"cannot {name} {source} to {result}: {problem}")
