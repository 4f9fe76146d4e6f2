"""The operators that reduce, and what their reductions are called."""

from costmodel.ir.meaning import MIN_MAX

REDUCTION_OF = {
    **{op: op for op in ("add", "mul", "and", "or", "xor", *MIN_MAX, "fadd", "fmul")},
    **{"minnum": "fmin", "maxnum": "fmax", "minimum": "fminimum", "maximum": "fmaximum"},
}
"""For each scalar operator, the end of its `llvm.vector.reduce` intrinsic's name."""
MASK_KINDS = {"add": "count", "or": "any", "and": "all", "xor": "parity"}
"""What a reduction of conditions is called."""


def is_ordered(op: str, flags: frozenset[str]) -> bool:
    """Whether the terms must be joined from left to right, as floats are without `reassoc`."""
    return op in ("fadd", "fmul") and flags.isdisjoint(("reassoc", "fast"))
