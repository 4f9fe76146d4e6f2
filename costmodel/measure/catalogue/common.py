"""The types and feeds that the catalogue's families are made of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from costmodel.ir.ops import FLOAT_PREDICATES, INTEGER_PREDICATES, ORDINARY_FLOAT_PREDICATES
from costmodel.ir.types import DOUBLE, FLOAT, HALF, I8, I16, I32, I64, FloatType, Type

Rows = Iterator[tuple[str, tuple[Type, ...]]]

INTEGERS = (I8, I16, I32, I64)
FLOATS = (FLOAT, DOUBLE)
BFLOAT = FloatType("bfloat")
SHORT_FLOATS = (HALF, BFLOAT)
WIDENINGS = ((I8, I16), (I8, I32), (I16, I32), (I8, I64), (I16, I64), (I32, I64))
EXTENSIONS = ("zext", "sext")

INTEGER_OPERATORS = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split()
FLOAT_OPERATORS = "fadd fsub fmul fdiv frem fneg".split()


def each(operations: Iterable[str], *type_lists: Iterable[Type | tuple[Type, ...]]) -> Rows:
    """Every operation with every type, or tuple of types."""
    types = [item if isinstance(item, tuple) else (item,) for listed in type_lists for item in listed]
    return ((operation, listed) for operation in operations for listed in types)


def compares(left: str, right: str, *, floats: bool = False, every: bool = False) -> list[str]:
    """The compares of two feeds that IR has in its canonical form, without those that only swap the operands."""
    predicates = list(INTEGER_PREDICATES if not floats else FLOAT_PREDICATES if every else ORDINARY_FLOAT_PREDICATES)
    if left == right and not every:
        predicates = [predicate for predicate in predicates if predicate[-2:] not in ("gt", "ge")]
    if right.startswith("const") and not floats:
        predicates = [predicate for predicate in predicates if predicate[-2:] not in ("le", "ge")]
    return [f"{'f' if floats else 'i'}cmp.{predicate}({left},{right})" for predicate in predicates]


def squares(load: str) -> list[str]:
    """Terms of a sum of squares, or of squared differences, whose operands are extended."""
    terms = ("X", "X(L)", "sub(X(L),X(L))")
    return [f"square({term})".replace("X", name).replace("L", load) for name in EXTENSIONS for term in terms]


def without_nans(tests: list[str]) -> list[str]:
    """Each compare, and each of floats again with the `nnan` flag."""
    return tests + [test.replace("(", ".nnan(", 1) for test in tests if test.startswith("fcmp")]


def conversions() -> Iterator[tuple[str, Type, Type]]:
    for narrow, wide in WIDENINGS:
        yield from (("zext", narrow, wide), ("sext", narrow, wide), ("trunc", wide, narrow))
    yield from (("fpext", FLOAT, DOUBLE), ("fptrunc", DOUBLE, FLOAT))
    for integer in INTEGERS:
        for real in FLOATS:
            yield from ((name, integer, real) for name in ("sitofp", "uitofp"))
            yield from ((name, real, integer) for name in ("fptosi", "fptoui"))
