"""The operators that reduce, and the operations that work lane by lane."""

from __future__ import annotations

import math

from costmodel.ir import constants
from costmodel.ir.types import Type
from costmodel.ir.values import Constant

MIN_MAX = ("smin", "smax", "umin", "umax")
FLOAT_MIN_MAX = ("minnum", "maxnum", "minimum", "maximum")

REDUCTION_OF = {
    **{op: op for op in ("add", "mul", "and", "or", "xor", *MIN_MAX, "fadd", "fmul")},
    **{"minnum": "fmin", "maxnum": "fmax", "minimum": "fminimum", "maximum": "fmaximum"},
}
"""For each scalar operator, the end of its `llvm.vector.reduce` intrinsic's name."""

MASK_KINDS = {"add": "count", "or": "any", "and": "all", "xor": "parity"}
"""What a reduction of conditions is called."""

ON_BITS = {"add": "xor", "mul": "and", "umin": "and", "smax": "and", "umax": "or", "smin": "or"}
"""What an operator is on i1."""

ELEMENTWISE_INTRINSICS = frozenset(
    {*MIN_MAX, *FLOAT_MIN_MAX, "abs", "ctpop", "ctlz", "cttz", "bswap", "bitreverse", "fshl", "fshr"}
    | {"sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "minimumnum", "maximumnum"}
    | {"fabs", "sqrt", "floor", "ceil", "rint", "nearbyint", "round", "roundeven", "copysign", "fma", "fmuladd"}
)
WITH_IMMEDIATE = ("abs", "ctlz", "cttz")
"""Their second argument is a scalar constant, even in a vector call."""

_FLOAT_IDENTITIES = {"fadd": -0.0, "fmul": 1.0, "minimum": math.inf, "maximum": -math.inf}
_FLOAT_IDENTITIES |= {"minnum": math.nan, "maxnum": math.nan}


def identity(op: str, ty: Type) -> Constant:
    """The constant that leaves the other operand of `op` as it is. `nnan` or `ninf` may make a float's poison."""
    if op in _FLOAT_IDENTITIES:
        return constants.floating(ty, _FLOAT_IDENTITIES[op])
    half = 1 << ty.scalar.bits - 1
    return constants.integer(ty, {"mul": 1, "and": -1, "umin": -1, "smin": half - 1, "smax": -half}.get(op, 0))
