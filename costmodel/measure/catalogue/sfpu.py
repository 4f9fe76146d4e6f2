"""Which of the catalogue's rows the SFPU has."""

from __future__ import annotations

from collections.abc import Iterable

from costmodel.ir.types import FLOAT, I8, I16, IntType, Type, VectorType
from costmodel.measure.catalogue.common import Rows
from costmodel.measure.probes.sfpu import has_probe
from costmodel.tables.operations import Operation, parse_operation

_REFUSED = "frem sin cos exp exp2 log log2 log10 pow".split()
_ACROSS = ("reduce.", "packed.", "bitcast", "zext(", "sext(")


def _is_refused(operation: Operation) -> bool:
    return operation.name in _REFUSED or any(map(_is_refused, operation.operands))


def sfpu_rows(rows: Iterable[tuple[str, tuple[Type, ...]]]) -> Rows:
    """A vector's elements are separate registers, so only what joins them, or an idiom on masks, needs a row."""
    for text, types in rows:
        fit = all(ty.scalar == FLOAT or (isinstance(ty.scalar, IntType) and ty.scalar.bits <= 32) for ty in types)
        joins = text.startswith(_ACROSS) and all(ty.lanes <= (16 if "(" in text else 32) for ty in types)
        if fit and (joins or not any(isinstance(ty, VectorType) for ty in types)):
            operation = parse_operation(text)
            if has_probe(operation) and not _is_refused(operation):
                yield text, types
                # Priced in parts, a count in i16 would leave out the turning of each test into a bit.
                if text.startswith("reduce.add(zext(") and "cmp." in text and types[-1].scalar == I8:
                    yield text, (*types[:-1], types[-1].with_scalar(I16))
