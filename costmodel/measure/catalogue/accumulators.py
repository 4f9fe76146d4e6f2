"""Rows for the ways in which a vector loop adds a term to its accumulator."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from costmodel.ir.types import I8, I16, I32, I64, Type, VectorType
from costmodel.measure.catalogue.common import EXTENSIONS, INTEGERS, Rows, compares, each
from costmodel.tables.spec import TargetSpec

_DOUBLINGS = ((I8, I16), (I16, I32), (I32, I64))
_QUADRUPLINGS = ((I8, I32), (I16, I64))
_WIDENED_TERMS = ("X", "X(load)", "mul(X,X)", "mul(X(load),X(load))", "square(X)", "square(X(load))")


def accumulator_rows(spec: TargetSpec) -> Rows:
    section = spec.types
    for declared in spec.partial_sums:
        widths = section.scalable_bits if declared.source.scalable else section.vector_bits
        if declared.source.bits <= max(widths, default=0):
            yield declared.name, (declared.source,)
    for scalable, widths in ((False, section.vector_bits), (True, section.scalable_bits)):
        if (widest := max(widths, default=0)) < 64:
            continue
        vectors = partial(_vectors, scalable, widest)
        doubled = vectors(_DOUBLINGS)
        for name in EXTENSIONS:
            yield from each((f"add({term.replace('X', name)})" for term in _WIDENED_TERMS), doubled)
            yield from each((f"mul({name},{name})", f"square({name})"), doubled)
            summed = (f"reduce.add({name})", f"reduce.add(mul({name},{name}))")
            yield from each(summed, doubled, vectors(_QUADRUPLINGS))
        yield from each(("add(mul(sext,zext))", "mul(sext,zext)", "add(zext(uabd))", "add(zext(sabd))"), doubled)
        yield from each(["select(_,_,const.zero)"], vectors((ty,) for ty in INTEGERS))
        same = [types * 2 for types in vectors((ty,) for ty in INTEGERS)]
        yield from each(
            (term.format(test) for term in ("sext({})", "sub(_,sext({}))") for test in compares("_", "_")), same
        )


def _vectors(scalable: bool, widest: int, chains: Iterable[tuple[Type, ...]]) -> list[tuple[Type, ...]]:
    """From a 64-bit source to a result that fills two of the widest registers."""
    return [
        tuple(VectorType(element, lanes, scalable) for element in chain)
        for chain in chains
        for lanes in (2, 4, 8, 16, 32, 64, 128)
        if lanes * chain[0].bits >= 64 and lanes * chain[-1].bits <= widest * (1 + (len(chain) > 1))
    ]
