"""Rows that are measured inside a loop: what a trip pays once constants are hoisted, and its recurrences."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import product

from costmodel.ir.ops import RECORD_SIZES
from costmodel.ir.types import DOUBLE, FLOAT, HALF, I8, I16, I32, I64, Type, VectorType, int_type
from costmodel.measure.catalogue.common import (
    EXTENSIONS,
    FLOATS,
    INTEGERS,
    SHORT_FLOATS,
    WIDENINGS,
    Rows,
    compares,
    conversions,
    each,
)
from costmodel.measure.probes.partial_sums import known_partial_sums
from costmodel.tables.spec import TargetSpec

_LINKS = "add sub mul and or xor smin smax umin umax".split()
_FLOAT_LINKS = "fadd fsub fmul minnum maxnum minnum.nnan maxnum.nnan minimum maximum".split()
_PRODUCTS = ("mul", "mul(load,load)", "mul(load,invariant)", "mul(_,invariant)", "square")
_FLOAT_PRODUCTS = ("fmul", "fmul(load,load)", "fmul(load,invariant)", "fmul(_,invariant)")
_WIDENED = (
    *"X X(load) mul(X,X) mul(X(load),X(load)) square(X) square(X(load)) mul(X(load),invariant)".split(),
    *"square(sub(X(load),X(load))) abs(sub(X(load),X(load)))".split(),
)
_FROM_MASKS = (
    *"zext(mask) sext(mask) add(zext(mask)) add(sext(mask)) sub(_,sext(mask)) or(zext(mask)) xor(zext(mask))".split(),
    *"and(zext(mask)) select(mask) select(mask,_,const.zero) add(select(mask,_,const.zero))".split(),
)


def loop_rows(spec: TargetSpec) -> Rows:
    yield from each(("trip", "trip.stream"), [I32])
    yield from each(("add(mul)", "add(mul(load,load))"), (I32, I64))
    if not spec.divergence:  # A select on two flags may be two in a row, and a recurrence then waits for both.
        yield from each(("select", "select(and)", "select(or)"), INTEGERS)
        tests = (f"fcmp.{order}(_,{right})" for order in ("oeq", "une") for right in ("_", "const", "const.zero"))
        yield from each((f"select({test})" for test in tests), product(FLOATS, (I32, I64)))
    yield from each(("fmuladd", "fma", "fadd.contract(fmul)", "fadd.contract(fmul(load,load))"), FLOATS)
    yield from ((known.name, (known.source,)) for known in known_partial_sums(spec))
    for scalable, widths in ((False, spec.types.vector_bits), (True, spec.types.scalable_bits)):
        if (widest := max(widths, default=0)) >= 64:
            yield "trip.masked", (VectorType(I32, 4, scalable),)
            yield from each(("trip", "trip.stream"), (VectorType(I32, lanes, scalable) for lanes in (4, 8, 16, 32)))
            yield from _vector_rows(scalable, widest)
    if spec.divergence:  # A lane's vectors are its scalars side by side, so a few lanes stand for any number.
        terms = (f"add({term.replace('X', name)})" for name in EXTENSIONS for term in _WIDENED)
        yield from each((*terms, "add(zext(ctpop))"), map(_four_lanes, WIDENINGS))
        yield from each(["add(zext(mask))"], map(_four_lanes, product(INTEGERS, INTEGERS)))
        yield from each(("and(lshr(_,const),const)", *(f"add({term})" for term in _PRODUCTS)), _four_lanes(INTEGERS))
        yield from each((f"fadd.contract({term})" for term in _FLOAT_PRODUCTS), _four_lanes(FLOATS))
    elif spec.types.vector_bits:  # Short vectors may have no offset in their addressing mode.
        yield from each(["address.offset"], _shapes(False, 64, (*INTEGERS, *FLOATS)))


def _four_lanes(elements: Iterable[Type]) -> tuple[VectorType, ...]:
    return tuple(VectorType(element, 4) for element in elements)


def _shapes(scalable: bool, most_bits: int, chains: Iterable[Type | tuple[Type, ...]]) -> list[tuple[Type, ...]]:
    """Each element, or chain of elements, at every width from 64 bits up."""
    return [
        tuple(VectorType(element, lanes, scalable) for element in elements)
        for elements in (each if isinstance(each, tuple) else (each,) for each in chains)
        for lanes in (2, 4, 8, 16, 32, 64, 128)
        if 32 <= lanes * max(element.bits for element in elements) <= most_bits
    ]


def _vector_rows(scalable: bool, register: int) -> Rows:
    """Wider vectors are priced by splitting them."""
    same, mixed = (
        partial(_shapes, scalable, register),
        partial(_shapes, scalable, max(register, min(1024, 4 * register))),
    )
    integers, floats = same(INTEGERS), same(FLOATS)
    yield from each((*_LINKS, *"shl lshr ashr abs ctpop sabd uabd square add(sabd) add(uabd)".split()), integers)
    yield from each((f"{name}(_,const)" for name in (*_LINKS, "shl", "lshr", "ashr")), integers)
    yield from each((f"{name}(_,invariant)" for name in _LINKS), integers)
    yield from each((f"{name}(load,load)" for name in ("and", "or", "xor")), integers)
    yield from each(
        (
            "add(abs)",
            "add(abs(sub))",
            "add(abs(sub(load,load)))",
            "or(and)",
            "or(and(load,load))",
            "add(lshr(_,const))",
        ),
        integers,
    )
    yield from each((f"add({term})" for term in _PRODUCTS), integers)
    yield from each(
        (*_FLOAT_LINKS, "fabs", "fneg", "fma", "fmuladd", "fadd.contract(fabs)", "fadd.contract(fmul(shared,shared))"),
        floats,
    )
    yield from each((f"fadd.contract({term})" for term in _FLOAT_PRODUCTS), floats)
    yield from each(("reduce.fadd.ordered", "fpick"), floats)
    for right in ("_", "invariant", "const", "const.zero"):
        orders = "eq ne slt sgt ult ugt sle sge ule uge".split()[: 6 if "const" in right else 10]
        yield from each((f"icmp.{order}(_,{right})" for order in orders), integers)
        orders = [name + flag for name in "oeq une olt ogt ole oge".split() for flag in ("", ".nnan")]
        yield from each((f"fcmp.{order}(_,{right})" for order in orders), floats if right != "const" else ())
    yield from each(
        (f"{name}({feeds})" for name in ("and", "or", "xor") for feeds in ("mask", "mask,mask")), mixed(INTEGERS)
    )
    if not scalable:
        yield from each((f"{name}(mask)" for name in ("packed.any", "packed.all", "reduce.add")), integers)
        yield from each((f"and({test})" for test in compares("load", "invariant")), integers)
    yield from each(["add(zext(ctpop))"], mixed(pair for pair in WIDENINGS if pair[0].bits < 32))
    yield from each(_FROM_MASKS, mixed(product(INTEGERS, INTEGERS)))
    yield from each(("select(mask)", "select(mask,_,const.zero)"), mixed(product((I32, I64), FLOATS)))
    for name, source, result in conversions():
        if name[0] in "zst" or source.bits >= 32 <= result.bits:
            yield from each([name], mixed([(source, result)]))
    yield from each(("fadd.contract(fpext)", "fadd.contract(fpext(load))"), mixed([(FLOAT, DOUBLE)]))
    widened = mixed((ty, FLOAT) for ty in SHORT_FLOATS[: 1 if scalable else 2])
    yield from each(("fadd.contract(fpext(load))", "fadd.contract(fmul(fpext(load),fpext(load)))"), widened)
    yield from each(("fadd", "fmuladd", "fadd.contract(fmul)", "minnum.nnan", "maxnum.nnan"), same([HALF]))
    fields = (f"load.{name}{size}" for name in ("field", "fields") for size in RECORD_SIZES)
    yield from each(fields, _shapes(scalable, min(register, 128 if scalable else 512), (*INTEGERS, *FLOATS)))
    doubled = [(ty, int_type(2 * ty.bits)) for ty in (I8, I16, I32)]
    twice = mixed([(I8, I16, I32), (I16, I32, I64)])
    for name in EXTENSIONS:
        terms = [term.replace("X", name) for term in _WIDENED]
        yield from each([f"{name}(load)", *(f"add({term})" for term in terms)], mixed(WIDENINGS))
        yield from each([f"trunc(abs(sub({name}(load),{name}(load))))"], mixed([(I8, I32, I8), (I16, I32, I16)]))
        yield from each([f"add(zext(abs(sub({name}(load),{name}(load)))))"], twice)
        yield from each([f"add({name}(mul({name}(load),{name}(load))))"], twice)
        summed = terms[:6]
        yield from each((f"add(reduce.add({term}))" for term in summed), mixed(WIDENINGS))
    yield from each(("add(zext(uabd))", "add(zext(sabd))"), mixed(doubled))
    yield from each(
        ("add(reduce.add)", *(f"add(reduce.add({term}))" for term in ("mul", "square", "load", "mul(load,load)"))),
        integers,
    )
