"""The signatures under which a target file lists intrinsics for calibration."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from costmodel.errors import InputError, excerpt
from costmodel.ir.tokens import Tokens
from costmodel.ir.types import VOID, StructType, Type
from costmodel.ir.values import Value


class Signature(NamedTuple):
    result: Type
    parameters: tuple[Value, ...]
    """One without a name takes any value; the others are constants."""

    @property
    def types(self) -> tuple[Type, ...]:
        return naming_types(self.result, [each.type for each in self.parameters])


def naming_types(result: Type, parameters: list[Type]) -> tuple[Type, ...]:
    """What names an intrinsic's row: its result's type, or else that of its first parameter, or else none."""
    return tuple(ty for ty in (result, *parameters) if ty != VOID and not isinstance(ty, StructType))[:1]


@cache
def parse_signature(text: str) -> Signature:
    """Such as `i1 (float, i32 519)`."""
    result, _, rest = text.partition(" (")
    try:
        head, tokens, parameters = Tokens(result), Tokens(rest), []
        returned = head.type()
        while not tokens.accept(")"):
            ty = tokens.type()
            parameters.append(Value(ty, "") if tokens.peek in (",", ")") else tokens.value(ty))
            tokens.accept(",")
        if head.peek or tokens.peek:
            raise tokens.error("the end")
    except InputError:
        raise InputError(f"{excerpt(text)} is not a signature; write it like `i1 (float, i32 519)`") from None
    return Signature(returned, tuple(parameters))
