"""Rows for vector operations, reductions, and their idioms."""

from __future__ import annotations

import re
from collections.abc import Iterable

from costmodel.ir.ops import (
    FLOAT_INTRINSICS,
    FLOAT_REDUCTIONS,
    INTEGER_INTRINSICS,
    INTEGER_REDUCTIONS,
    ONE_SOURCE_SHUFFLES,
    STRIDES,
    TWO_SOURCE_SHUFFLES,
)
from costmodel.ir.types import DOUBLE, FLOAT, HALF, I1, I8, I16, I32, I64, Type, VectorType, int_type
from costmodel.measure.catalogue.common import (
    BFLOAT,
    EXTENSIONS,
    FLOAT_OPERATORS,
    FLOATS,
    INTEGER_OPERATORS,
    INTEGERS,
    SHORT_FLOATS,
    WIDENINGS,
    Rows,
    compares,
    conversions,
    each,
    squares,
)
from costmodel.tables.spec import TypesSection

_POWERS = (2, 4, 8, 16, 32, 64)
_USUAL = (4, 8, 16, 32)
_LIBRARY_CALLS = ("sin", "cos", "exp", "exp2", "log", "log2", "log10", "pow", "frem")
_PACKED = ("reduce.add", "packed.any", "packed.all", "packed.parity")
_MOVES = re.compile(r"splat|shuffle|(gather|(insert|extract)element(\.first)?)$")
_NUMBERS = (*INTEGERS, *FLOATS)


def _vectors(elements: Iterable[Type], lanes: Iterable[int], most_bits: int = 2048) -> list[VectorType]:
    counts = list(lanes)
    return [VectorType(element, count) for element in elements for count in counts if count * element.bits <= most_bits]


def _widened(pairs: Iterable[tuple[Type, ...]], lanes: Iterable[int], most_bits: int = 2048) -> list[tuple[Type, ...]]:
    counts = list(lanes)
    return [
        tuple(VectorType(element, count) for element in elements)
        for elements in pairs
        for count in counts
        if count * max(element.bits for element in elements) <= most_bits
    ]


def vector_rows(section: TypesSection) -> Rows:
    """Wider vectors than these are priced by splitting them."""
    register = max([128, *section.vector_bits])
    yield from _element_wise(
        _vectors(INTEGERS, (*_POWERS, 128), register), _vectors((HALF, *FLOATS), _POWERS, register)
    )
    yield from _casts(min(2048, 4 * register))
    moves = _moves(min(2048, 4 * register))
    if max(section.vector_bits, default=0) <= 32:  # Wider lanes are registers of their own, and never need moving.
        moves = ((name, types) for name, types in moves if types[-1].scalar.bits < 32 or not _MOVES.match(name))
    yield from moves
    yield from _operand_idioms(min(2048, 8 * register))
    yield from _reductions()
    yield from _mask_reductions()
    yield from _short_floats(register)
    if section.strided_loads:
        yield from each(["load.strided"], _vectors(_NUMBERS, _POWERS[:-1]))
    if section.scalable_bits:
        yield from _scalable(section.scalable_bits, section.strided_loads)


def _element_wise(integers: list[VectorType], floats: list[VectorType]) -> Rows:
    on_integers = [name for name in [*INTEGER_OPERATORS, *INTEGER_INTRINSICS] if not name.endswith("overflow")]
    on_floats = [name for name in [*FLOAT_OPERATORS, *FLOAT_INTRINSICS] if name not in _LIBRARY_CALLS]
    yield from each(
        [*on_integers, *compares("_", "_", every=True), "select", "add(mul)", "abs(sub)", "sabd", "uabd"], integers
    )
    yield from each([*on_floats, *compares("_", "_", floats=True, every=True), "select", "fadd.contract(fmul)"], floats)
    yield from each((f"{name}(_,const)" for name in INTEGER_OPERATORS), integers)
    yield from each((f"{name}(_,splat)" for name in [*INTEGER_REDUCTIONS, "sub"]), integers)
    yield from each(["fadd(_,splat)", "fsub(_,splat)", "fmul(_,splat)", "fabs(fsub)"], floats)


def _casts(most_bits: int) -> Rows:
    for name, source, result in conversions():
        yield from each([name], _widened([(source, result)], _POWERS[:-1], most_bits))
    yield from each(EXTENSIONS, _widened([(I1, ty) for ty in INTEGERS], _POWERS[:-1], most_bits))
    yield from each(["trunc"], _widened([(ty, I1) for ty in INTEGERS], _POWERS[:-1], most_bits))
    for mask in _vectors([I1], _POWERS):
        yield from each(["bitcast"], [(mask, int_type(mask.lanes)), (int_type(mask.lanes), mask)])
    for vector in _vectors(INTEGERS[:3], _POWERS, 64):
        yield from each(["bitcast"], [(vector, int_type(vector.bits)), (int_type(vector.bits), vector)])
        yield "bitcast(load)", (vector, int_type(vector.bits))
    for vector in _vectors(INTEGERS, _USUAL):
        bits = vector.with_scalar(I1), int_type(vector.lanes)
        yield from each(("bitcast(trunc)", "bitcast(trunc(load))"), [(vector, *bits)])
    tests = [*compares("_", "_"), "icmp.slt(_,const.zero)", "icmp.slt(load,const.zero)"]
    yield from each(
        (f"bitcast({test})" for test in tests), [(ty, int_type(ty.lanes)) for ty in _vectors(INTEGERS, _USUAL)]
    )
    yield from each(("lane.mask", "cttz.elts"), _vectors([I1], _POWERS[:-1]))
    yield from each(("and", "or", "xor", "extractelement", "insertelement", "gather"), _vectors([I1], _POWERS[:-1]))


def _moves(most_bits: int) -> Rows:
    vectors = _vectors((*_NUMBERS, HALF), _POWERS, most_bits)
    yield from each(["load"], _vectors((*_NUMBERS, HALF), (*range(2, 33), 64), most_bits))
    yield from each(("load", "store"), _vectors([I8], [128], most_bits // 2))
    yield from each(("masked.load", "masked.store"), _vectors((I8, I16), (32, 64), most_bits // 4))
    yield from each(["store"], _vectors((*_NUMBERS, HALF), (*_POWERS, 3, 5, 6, 7, 12, 24), most_bits))
    yield from each(("load.unaligned", "store.unaligned", "address.offset", "address.indexed"), vectors)
    yield from each(("const", "const.zero", "const.vector", "splat", "splat(load)"), vectors)
    yield from each(
        (f"{move}element{lane}" for move in ("insert", "extract") for lane in ("", ".first", ".variable")), vectors
    )
    shuffled = [ty for ty in vectors if ty.bits <= most_bits // 2 and ty.lanes <= 32 and ty.scalar != HALF]
    yield from each((f"shuffle.{kind}" for kind in ONE_SOURCE_SHUFFLES + TWO_SOURCE_SHUFFLES), shuffled)
    yield from each(["shuffle.reverse(load)"], shuffled)
    yield from each(
        ("masked.load", "masked.store", "masked.gather", "masked.scatter"),
        _vectors(_NUMBERS, _POWERS[:4], most_bits // 2),
    )
    yield from each(["gather"], _vectors(INTEGERS, _POWERS[:-1]), _vectors(FLOATS, _POWERS[:3]))
    yield from each(("gather(load)", "gather(load.adjacent)"), _vectors(_NUMBERS, _POWERS[:-1]))
    yield from each((f"gather({name}(load))" for name in EXTENSIONS), _widened(WIDENINGS, _USUAL, most_bits))
    for stride in STRIDES:
        strided = _vectors(_NUMBERS, _USUAL, 4096 // stride)
        yield from each([f"load.stride{stride}", f"masked.stride{stride}"], strided)
        yield from each(
            [f"shuffle.stride{stride}"], _vectors([I1], _USUAL), _vectors(_NUMBERS, _USUAL[:3], 1024 // stride)
        )


def _extended_feeds() -> list[str]:
    pairs = ("X(load),X(load)", "X(load),splat", "X(load),const.vector", "X,X")
    return [pair.replace("X", extension) for extension in EXTENSIONS for pair in pairs]


_FEEDS = ("load,load", "load,splat", "load,const.vector", "splat,const.vector")


def _operand_idioms(most_bits: int) -> Rows:
    integers, widened = _vectors(INTEGERS, _USUAL, most_bits), _widened(WIDENINGS, _USUAL, most_bits)
    yield from each((f"{name}(load)" for name in EXTENSIONS), _widened(WIDENINGS, _POWERS[:-1], most_bits))
    yield from each(["fpext(load)"], _widened([(FLOAT, DOUBLE)], _POWERS[:-1], most_bits))
    yield from each((f"{name}({feeds})" for name in "add sub mul and or xor".split() for feeds in _FEEDS), integers)
    yield from each((f"{name}(load,load)" for name in "smin smax umin umax".split()), integers)
    yield from each((f"{name}({feeds})" for name in ("add", "sub", "mul") for feeds in _extended_feeds()), widened)
    yield from each((f"abs(sub({feeds}))" for feeds in _FEEDS[:2]), integers)
    pairs = [pair.replace("X", extension) for extension in EXTENSIONS for pair in ("X(load),X(load)", "X,X")]
    distances = [f"{name}(sub({pair}))" for name in ("abs", "square") for pair in pairs]
    yield from each((*distances, *(f"add({term})" for term in distances)), widened)
    yield from each(("add(abs)", "add(abs(sub))", "add(square)"), integers)
    yield from each((f"{name}({feeds})" for name in ("sabd", "uabd") for feeds in _FEEDS[:2]), integers)
    floats = _vectors(FLOATS, _POWERS[:-1], most_bits)
    yield from each((f"{name}({feeds})" for name in ("fadd", "fsub", "fmul") for feeds in _FEEDS), floats)


def _reductions() -> Rows:
    for kinds, elements in ((INTEGER_REDUCTIONS, INTEGERS), (FLOAT_REDUCTIONS, FLOATS)):
        yield from each((f"reduce.{kind}" for kind in kinds), _vectors(elements, (*range(2, 17), 24, 32, 64)))
        yield from each((f"reduce.{kind}(load)" for kind in kinds), _vectors(elements, range(2, 33)))
    yield from each((f"reduce.{kind}" for kind in FLOAT_REDUCTIONS), _vectors([HALF], _POWERS[:-1]))
    yield from each((f"reduce.{kind}" for kind in INTEGER_REDUCTIONS), _vectors([I1], _POWERS))
    yield from each(_PACKED, _vectors([I1], (*range(2, 33), 64)))
    widened = _widened(WIDENINGS, _USUAL)
    yield from each((f"reduce.{kind}({name}(load))" for kind in INTEGER_REDUCTIONS for name in EXTENSIONS), widened)
    yield from each((f"reduce.{kind}({name})" for kind in ("add", "mul") for name in EXTENSIONS), widened)
    yield from each((f"reduce.add({square})" for square in squares("load")), widened)
    yield from each(["reduce.add(square)"], _vectors(INTEGERS, _USUAL))
    for narrow in (I8, I16):
        whole_register = VectorType(narrow, 128 // narrow.bits)
        yield from each((f"{name}(reduce.add)" for name in EXTENSIONS), [(whole_register, I32)])
    for term in ("fpext", "fpext(load)"):
        yield from each((f"reduce.{kind}({term})" for kind in ("fadd", "fmul")), _widened([(FLOAT, DOUBLE)], _USUAL))
    for term in ("mul({})", "abs(sub({}))"):
        yield from each(
            (f"reduce.add({term.format(feeds)})" for feeds in (*_FEEDS[:3], "_,_")), _vectors(INTEGERS, _USUAL)
        )
        yield from each((f"reduce.add({term.format(feeds)})" for feeds in _extended_feeds()), widened)
        twice = _widened([(I8, I16, I32), (I8, I32, I64), (I16, I32, I64)], _USUAL)
        for name in EXTENSIONS:
            outer = name if term.startswith("mul") else "zext"
            pairs = (f"{name}(load),{name}(load)", f"{name},{name}")
            yield from each((f"reduce.add({outer}({term.format(pair)}))" for pair in pairs), twice)
    yield from each((f"reduce.fadd(fmul({feeds}))" for feeds in (*_FEEDS[:3], "_,_")), _vectors(FLOATS, _POWERS[:-1]))


def _short_floats(register: int) -> Rows:
    lanes = _POWERS[:-1]
    joins = ("fadd", "fsub", "fmul", "minnum.nnan", "maxnum.nnan", "fcmp.olt", "load", "store", "splat")
    yield from each((*joins, "extractelement", "insertelement"), _vectors([BFLOAT], lanes, register))
    yield from each((f"reduce.{kind}" for kind in FLOAT_REDUCTIONS), _vectors([BFLOAT], lanes))
    kinds = "fadd fmul fadd.ordered fmin.nnan fmax.nnan".split()
    yield from each((f"reduce.{kind}(load)" for kind in kinds), _vectors(SHORT_FLOATS, (*lanes, 3, 6, 12, 24)))
    yield from each(("reduce.fadd(fmul(load,load))", "fmul(load,load)"), _vectors(SHORT_FLOATS, lanes))
    terms = ("fpext", "fpext(load)", "fmul(fpext(load),fpext(load))")
    widened = _widened([(ty, FLOAT) for ty in SHORT_FLOATS], lanes)
    yield from each((*terms, *(f"reduce.fadd({term})" for term in terms)), widened)
    yield from each(["fptrunc"], [types[::-1] for types in widened])


def _mask_reductions() -> Rows:
    """What packing a mask costs depends on the width of the compare that made it."""
    for floats, elements in ((False, INTEGERS), (True, FLOATS)):
        for feeds in ("_,_", *_FEEDS):
            tests = compares(*feeds.split(","), floats=floats)
            lanes = _POWERS[:-1] if feeds in ("_,_", "load,load") else _USUAL
            yield from each((f"{sink}({test})" for sink in _PACKED for test in tests), _vectors(elements, lanes))
            if floats:  # InstCombine turns `all` into `not any` of the opposite compare.
                unordered = [test.replace("fcmp.o", "fcmp.u") for test in tests if test[6] in "lg"]
                yield from each((f"packed.any({test})" for test in unordered), _vectors(elements, lanes))
        tests = compares("_", "_", floats=floats)
        raw = (f"reduce.{kind}({test})" for kind in ("and", "or", "xor") for test in tests)
        yield from each(raw, _vectors(elements, _USUAL))
        counted_in = _widened(
            [(ty, to) for ty in elements for to in dict.fromkeys((I8, int_type(ty.bits), I32))], _USUAL
        )
        yield from each((f"reduce.add({name}({test}))" for name in EXTENSIONS for test in tests), counted_in)
        same_width = [(ty, int_type(ty.bits)) for ty in elements]
        yield from each((f"{name}({test})" for name in EXTENSIONS for test in tests), _widened(same_width, _USUAL, 512))


def _scalable(widths: tuple[int, ...], strided_loads: bool) -> Rows:
    def vectors(elements: Iterable[Type]) -> list[VectorType]:
        return [
            VectorType(element, lanes, scalable=True)
            for element in elements
            for lanes in (1, *_POWERS)
            if lanes * element.bits <= max(widths) and lanes * 64 >= min(max(widths), 8 * min(widths), 128)
        ]

    integers, floats = vectors(INTEGERS), vectors(FLOATS)
    yield from _element_wise(integers, floats)
    moves = (
        "load",
        "store",
        "splat",
        "const",
        "const.zero",
        "extractelement",
        "insertelement",
        "masked.load",
        "masked.store",
    )
    yield from each(moves, integers, floats)
    yield from each((f"reduce.{kind}" for kind in INTEGER_REDUCTIONS if kind != "mul"), integers)
    yield from each((f"reduce.{kind}" for kind in FLOAT_REDUCTIONS if not kind.startswith("fmul")), floats)
    yield from each(["stepvector"], integers)
    yield from each(["load.strided"] * strided_loads, integers, floats)
    masks = list(dict.fromkeys(ty.with_scalar(I1) for ty in integers))
    yield from each(("and", "or", "xor", "reduce.add", "reduce.and", "reduce.or", "reduce.xor"), masks)
    yield from each(("lane.mask", "cttz.elts"), masks)
    yield from each(EXTENSIONS, [(ty.with_scalar(I1), ty) for ty in integers])
    yield from each(["reduce.add(zext)"], [(mask, mask.with_scalar(ty)) for mask in masks for ty in INTEGERS])
    for tests, compared in ((compares("_", "_"), integers), (compares("_", "_", floats=True), floats)):
        whole = [ty for ty in compared if ty.bits >= min(max(widths), 64)]
        yield from each((f"reduce.{kind}({test})" for kind in ("and", "or") for test in tests), whole)
        counted = [(ty, ty.with_scalar(count)) for ty in whole for count in (I32, I64)]
        yield from each((f"reduce.add(zext({test}))" for test in tests), counted)
    for name, source, result in conversions():
        yield from each(
            [name],
            [
                (ty.with_scalar(source), ty.with_scalar(result))
                for ty in vectors([max(source, result, key=lambda ty: ty.bits)])
            ],
        )
