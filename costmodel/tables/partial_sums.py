"""Instructions that add neighbouring lanes into fewer, wider ones, such as `psadbw`, `udot` and `vmsumubm`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from costmodel.errors import InputError, excerpt
from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.spelling import parse_type
from costmodel.ir.types import I1, IntType, Type, VectorType, int_type
from costmodel.ir.values import Value
from costmodel.tables.records import described

PORTABLE = "vector.partial.reduce.add"
GROUPS = (2, 4, 8)
SIGNS = {
    "zext": (False,),
    "sext": (True,),
    "umul": (False, False),
    "smul": (True, True),
    "usmul": (False, True),
    "uabd": (False, False),
}
"""For each thing that can be summed, whether each of its inputs is signed."""

PARTIAL_SUMS = tuple(f"partial{group}.{term}" for group in GROUPS for term in SIGNS)
"""Their names as operations: `partial4.umul <16 x i8>` adds four products of bytes to each lane of a `<4 x i32>`."""

_CALL = re.compile(r"([\w.]+)\(([\w ,]*)\)")
_OPERANDS = ("a", "b", "sum", "false")


@dataclass(frozen=True)
class PartialSum:
    of: Literal["zext", "sext", "umul", "smul", "usmul", "uabd"] = described(
        "what is added: the lanes of a, extended; their products with those of b; or their absolute differences"
    )
    type: str = described("the vector type of a and b")
    group: int = described("how many neighbours go into one lane of the sum, which is as many times as wide")
    call: str = described(
        "the intrinsic, as in `ppc.altivec.vmsumubm(a, b, sum)`; without `sum`, an add follows. By default, LLVM's own",
        "",
    )
    in_word: bool = described("whether the intrinsic takes each vector as one integer", False)
    saturates: bool = described("whether a lane's sum is clamped, and does not wrap", False)
    needs: tuple[str, ...] = described("features, one of which a function must have to call the intrinsic", ())
    c: str = described("the same in C, after the header that declares it: `immintrin.h _mm_sad_epu8(a, b)`", "")

    def __post_init__(self) -> None:
        ty = parse_type(self.type)
        if self.group not in GROUPS or not isinstance(ty.scalar, IntType) or ty.lanes % self.group:
            raise InputError("a partial sum takes a vector of integers, in groups of 2, 4 or 8 that fill it")
        if self.call and not (_CALL.fullmatch(self.call) and set(self.operands) <= set(_OPERANDS)):
            raise InputError(f"{excerpt(self.call)} is not a call; write it like `x86.sse2.psad.bw(a, b)`")

    @property
    def name(self) -> str:
        return f"partial{self.group}.{self.of}"

    @cached_property
    def source(self) -> VectorType:
        ty = parse_type(self.type)
        assert isinstance(ty, VectorType)
        return ty

    @cached_property
    def result(self) -> Type:
        """A scalar, if all the lanes are one group."""
        ty, element = self.source, int_type(self.source.scalar.bits * self.group)
        return element if ty.lanes == self.group else ty.with_lanes(ty.lanes // self.group).with_scalar(element)

    @cached_property
    def intrinsic(self) -> str:
        return self.call.partition("(")[0] or PORTABLE

    @cached_property
    def operands(self) -> list[str]:
        return [word.strip() for word in self.call.partition("(")[2].rstrip(")").split(",")] if self.call else ["sum"]

    def apply(self, build: Builder, total: Value, inputs: Sequence[Value]) -> Value:
        """`total`, with the terms of `inputs` added."""
        if not self.call:
            wide = [
                build.resize(each, self.result.scalar, signed=signed)
                for each, signed in zip(inputs, SIGNS[self.of], strict=True)
            ]
            term = build.binary("mul", wide[0], wide[1]) if wide[1:] else wide[0]
            return build.intrinsic(PORTABLE, self.result, [total, term], [self.result, term.type])
        if self.in_word:
            inputs = [build.cast("bitcast", each, int_type(each.type.bits)) for each in inputs]
        named = {"sum": total, "false": constants.zero(I1), **dict(zip("ab", inputs, strict=False))}
        called = build.intrinsic(self.intrinsic, self.result, [named[word] for word in self.operands], ())
        return called if "sum" in self.operands else build.binary("add", total, called)
