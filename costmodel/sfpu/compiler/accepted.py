"""The types and instructions that lanes can have, and the errors for the rest."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.errors import InputError
from costmodel.ir.locations import error_at
from costmodel.ir.types import FLOAT, I32, VOID, ArrayType, IntType, PointerType, StructType, Type, is_scalable
from costmodel.ir.values import CALLS, Function, Instruction
from costmodel.sfpu.compiler.memory import builtin
from costmodel.sfpu.compiler.tables import table_of

_MEMORY = frozenset("alloca atomicrmw cmpxchg fence va_arg".split())
_LIBRARY = {"expf": "exp", "logf": "log", "tanhf": "tanh", "sqrtf": "sqrt"}
_HINTS = ("assume", "donothing", "sideeffect", "lifetime.", "dbg.", "experimental.noalias.", "pseudoprobe")


def is_wide(ty: Type) -> bool:
    return ty.bits > 32 and isinstance(ty, IntType)


def leaves(ty: Type) -> list[Type]:
    """The type of each word."""
    if isinstance(ty, StructType | ArrayType):
        return [leaf for member in members_of(ty) for leaf in leaves(member)]
    if is_wide(ty):
        return [I32] * -(-ty.bits // 32)
    return [] if ty == VOID else [ty.scalar] * ty.lanes


def members_of(ty: Type) -> Sequence[Type]:
    return ty.fields if isinstance(ty, StructType) else [ty.element] * ty.length if isinstance(ty, ArrayType) else ()


def is_bfloat(ty: Type) -> bool:
    """Such a value is its 16 bits, as an i16 is."""
    return ty.scalar.text == "bfloat"


def type_problem(ty: Type) -> str | None:
    if is_scalable(ty):
        return f"the SFPU has no scalable vectors such as {ty}"
    if isinstance(ty, StructType | ArrayType):
        return next(filter(None, map(type_problem, members_of(ty))), None)
    if (leaf := ty.scalar).bits > 32:
        return f"the SFPU has no {leaf.bits}-bit values ({leaf}); use 32-bit types"
    is_word = isinstance(leaf, IntType | PointerType) or leaf in (FLOAT, VOID) or is_bfloat(leaf)
    return None if is_word else f"the SFPU has no {leaf} values"


def refusal(instruction: Instruction, reason: str) -> InputError:
    callee = instruction.details.callee
    what = f"call to @{callee}" if callee else instruction.opcode
    return error_at(instruction, f"cannot compile {what}{f' ({instruction.name})' * bool(instruction.name)}: {reason}")


def is_ignored(instruction: Instruction) -> bool:
    """Hints to the optimizer, and the addressing of a constant table."""
    if instruction.opcode == "getelementptr":
        users = instruction.users
        return bool(users) and all(is_ignored(each) or table_of(each) for each in users)
    return instruction.intrinsic.startswith(_HINTS)


def library_function(instruction: Instruction) -> str:
    """`exp` for a call of C's `expf`, which stays a call where clang keeps `errno`."""
    return _LIBRARY.get(instruction.details.callee or "", "") if instruction.type == FLOAT else ""


def check_function(function: Function) -> None:
    """Refuse the stack and calls before anything else, since pointers and wide indices often follow from them."""
    for instruction in function.instructions():
        if instruction.opcode in _MEMORY:
            local = "compile with -O2, index local arrays by constants, and pass no local's address to a call"
            advice = local if instruction.opcode == "alloca" else "pass the values as arguments"
            raise refusal(instruction, f"the SFPU has no memory but Dst; {advice}")
        if instruction.opcode in CALLS and not (
            instruction.intrinsic or builtin(instruction) or library_function(instruction)
        ):
            raise refusal(instruction, "the SFPU has no calls; inline the function")
