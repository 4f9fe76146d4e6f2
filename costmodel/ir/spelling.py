"""Types as people type them: `<8 x i1>`, `<8xi1>`, `v8i1`, `nxv4f32`, `f32`, `p1`."""

from __future__ import annotations

import re
from functools import lru_cache

from costmodel.errors import InputError, excerpt
from costmodel.ir.tokens import Tokens
from costmodel.ir.types import FLOAT_BY_SHORT_NAME, FloatType, IntType, PointerType, Type, VectorType

_SHORT_VECTOR = re.compile(r"(nx)?v(\d+)(\D\w*)")
_TIGHT_VECTOR = re.compile(r"<\s*(vscale\s*x\s*)?(\d+)\s*x\s*([^<>]*)>")
_SHORT_SCALAR = re.compile(r"\b(?:p(\d+)|b?f\d+|ppcf128)\b")


def _spell_out(short: re.Match[str]) -> str:
    if short[1]:
        return f"ptr addrspace({short[1]})"
    return str(FLOAT_BY_SHORT_NAME.get(short[0], short[0]))


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    """The type that `text` names, in LLVM's spelling or the short one, in any letter case."""
    spelled = text.strip().lower()
    if vector := _SHORT_VECTOR.fullmatch(spelled) or _TIGHT_VECTOR.fullmatch(spelled):
        spelled = f"<{'vscale x ' if vector[1] else ''}{vector[2]} x {vector[3]}>"
    tokens = Tokens(_SHORT_SCALAR.sub(_spell_out, spelled))
    try:
        ty = tokens.type()
        if tokens.peek or tokens.type_slots:
            raise tokens.error("the end")
        if isinstance(ty, VectorType) and not isinstance(ty.scalar, IntType | FloatType | PointerType):
            raise tokens.error("a vector of numbers or pointers")
    except InputError as error:
        if "limit" in error.message:
            raise
        raise InputError(f"{excerpt(text)} is not a type; write it like i32, float, '<8 x i1>' or v8i1") from None
    return ty
