"""Rows for scalar operations, their idioms, and the links of reduction chains."""

from __future__ import annotations

from costmodel.ir.ops import FLOAT_INTRINSICS, FLOAT_LINKS, INTEGER_INTRINSICS, INTEGER_REDUCTIONS
from costmodel.ir.types import DOUBLE, FLOAT, HALF, I1, I32, I64, int_type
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
    without_nans,
)

_LOADS = ("load", "load.adjacent")
_I128 = int_type(128)


def scalar_rows() -> Rows:
    yield from _operations()
    yield from _operand_idioms()
    yield from _arithmetic_chains()
    yield from _compare_chains()
    yield from _short_floats()


def _operations() -> Rows:
    integers, floats = (*INTEGERS, _I128), (HALF, *FLOATS)
    yield from each([*INTEGER_OPERATORS, *INTEGER_INTRINSICS, *compares("_", "_", every=True)], integers)
    yield from each([*FLOAT_OPERATORS, *FLOAT_INTRINSICS, *compares("_", "_", floats=True, every=True)], floats)
    yield from each(("and", "or", "xor", "xor(_,const)"), [I1])
    memory = [f"{access}{how}" for access in ("load", "store") for how in ("", ".adjacent", ".unaligned")]
    yield from each([*memory, "select", "const", "const.zero"], integers, floats)
    yield from each(["const.large"], integers[1:], FLOATS)
    yield from each(without_nans(compares("_", "_", floats=True)), FLOATS)
    yield from each(("sabd", "uabd"), INTEGERS)
    yield from ((name, (source, result)) for name, source, result in conversions())
    yield from each(EXTENSIONS, [(I1, ty) for ty in INTEGERS], [(I64, _I128)])
    yield from each(["trunc"], [(ty, I1) for ty in INTEGERS], [(_I128, I64)])
    yield from (("fpext", (HALF, FLOAT)), ("fptrunc", (FLOAT, HALF)))
    yield from each(["bitcast"], [(I32, FLOAT), (FLOAT, I32), (I64, DOUBLE), (DOUBLE, I64)])


def _short_floats() -> Rows:
    """Where they are computed in float, each link of a chain also rounds."""
    tests = without_nans(compares("_", "_", floats=True))
    yield from each([*FLOAT_LINKS, "fsub", "fneg", "fabs", "fmuladd", "load", "store", "select", *tests], [BFLOAT])
    yield from (("fpext", (BFLOAT, FLOAT)), ("fptrunc", (FLOAT, BFLOAT)))
    yield from each((f"chain.{link}({term})" for link in FLOAT_LINKS for term in ("_", *_LOADS)), SHORT_FLOATS)
    for load in _LOADS:
        yield from each([f"chain.fadd.contract(fmul({load},{load}))"], SHORT_FLOATS)
        terms = (f"fpext({load})", f"fmul(fpext({load}),fpext({load}))")
        widened = (terms[0], f"chain.fadd({terms[0]})", f"chain.fadd.contract({terms[1]})")
        yield from each(widened, [(ty, FLOAT) for ty in SHORT_FLOATS])


def _extended_feeds(load: str) -> list[str]:
    pairs = ("X(L),X(L)", "X(L),_", "X(L),const", "X,X")
    return [pair.replace("X", extension).replace("L", load) for extension in EXTENSIONS for pair in pairs]


def _operand_idioms() -> Rows:
    """What a constant or a load saves its user, and the usual pairs that fuse."""
    yield from each((f"{name}({load})" for name in EXTENSIONS for load in _LOADS), WIDENINGS)
    yield from each((f"{name}(_,{kind})" for name in INTEGER_OPERATORS for kind in ("const", "const.pow2")), INTEGERS)
    yield from each(
        (f"{name}(_,const.large)" for name in "add mul and or xor udiv sdiv urem srem".split()), INTEGERS[1:]
    )
    yield from each(("sub(const.zero)", "sub(const)", "store(const)", "store(const.zero)"), INTEGERS)
    yield from each((f"{name}(_,const)" for name in "smin smax umin umax".split()), INTEGERS)
    for name in "add sub mul and or xor smin smax umin umax".split():
        yield from each((f"{name}({feeds})" for feeds in ("load,load", "load,_", "_,load", "load,const")), INTEGERS)
        yield from each((f"{name}({feeds})" for feeds in ("shared,const", "load,shared")), INTEGERS)
        yield from each([f"{name}(shared,const.large)"], INTEGERS[1:])
    yield from each((f"{name}({feeds})" for name in ("sabd", "uabd") for feeds in ("load,load", "load,_")), INTEGERS)
    for name in ("add", "sub", "mul"):
        yield from each((f"{name}({feeds})" for feeds in _extended_feeds("load")), WIDENINGS)
    for name in ("fadd", "fsub", "fmul", "fdiv"):
        yield from each((f"{name}({feeds})" for feeds in ("load,load", "load,_", "_,load", "_,const")), FLOATS)
    for name in ("fadd", "fsub", "fmul", "minnum.nnan", "maxnum.nnan"):
        yield from each((f"{name}(_,{kind})" for kind in ("const", "const.large")), FLOATS)
    yield from each((f"fabs(fsub({feeds}))" for feeds in ("_,_", "load,load", "load,_")), FLOATS)
    yield from each(("fadd.contract(fmul)", "fsub.contract(fmul)", "fsub.contract(_,fmul)"), FLOATS)
    yield from each(("fmuladd(load,load)", "fmuladd(load)", "fmuladd(_,load)", "fmuladd(_,const)"), FLOATS)
    yield from each(("add(mul)", "sub(_,mul)", "add(shl(_,const))", "or(shl(_,const))", "abs(sub)"), INTEGERS)
    yield from each(("and(lshr(_,const),const)", "and(xor(_,const))"), INTEGERS)
    for feeds in (("_", "_"), ("_", "const"), ("_", "const.zero"), ("load", "load"), ("load", "_"), ("load", "const")):
        for floats, types in ((False, INTEGERS), (True, FLOATS)):
            tests = compares(*feeds, floats=floats)
            yield from each(without_nans(tests), types)
            yield from each((f"zext({test})" for test in tests), [(ty, I32) for ty in types])
            if feeds[0] == "_":
                yield from each(
                    (f"{link}({test})" for link in ("and", "or", "xor") for test in without_nans(tests)), types
                )
                yield from each((f"sext({test})" for test in tests), [(ty, I32) for ty in types])
                yield from each(
                    (f"select({test})" for test in tests), [(ty, to) for ty in types for to in (I32, I64, FLOAT)]
                )


def _arithmetic_chains() -> Rows:
    for link in INTEGER_REDUCTIONS:
        yield from each((f"chain.{link}({term})" for term in ("_", *_LOADS)), INTEGERS)
        yield from each((f"chain.{link}({name}({term}))" for name in EXTENSIONS for term in ("_", *_LOADS)), WIDENINGS)
    yield from each(("chain.and", "chain.or", "chain.xor"), [I1])
    yield from each((f"chain.{link}({term})" for link in FLOAT_LINKS for term in ("_", *_LOADS)), FLOATS)
    for load in _LOADS:
        plain = [pair.replace("L", load) for pair in ("L,L", "L,_", "L,const", "_,_", "_,const")]
        yield from each((f"chain.fadd.contract(fmul({feeds}))" for feeds in plain), FLOATS)
        yield from each((f"chain.fadd.contract(fabs(fsub({feeds})))" for feeds in plain), FLOATS)
        yield from each((f"chain.add({square})" for square in squares(load)), WIDENINGS)
        for term in ("mul({})", "abs(sub({}))"):
            yield from each((f"chain.add({term.format(feeds)})" for feeds in plain), INTEGERS)
            yield from each((f"chain.add({term.format(feeds)})" for feeds in _extended_feeds(load)), WIDENINGS)
        for link in ("add", "and", "or", "xor"):
            yield from each((f"chain.{link}({term}({load},{load}))" for term in ("add", "sub", "and", "xor")), INTEGERS)


def _compare_chains() -> Rows:
    feeds = [("_", "_"), ("_", "shared"), ("_", "const"), ("shared", "const"), ("shared", "const.large")]
    feeds += [(load, other) for load in _LOADS for other in (load, "shared", "const")]
    for pair in feeds:
        for floats, types in ((False, INTEGERS[pair[1] == "const.large" :]), (True, FLOATS)):
            tests = without_nans(compares(*pair, floats=floats))
            yield from each((f"chain.{link}({test})" for link in ("and", "or", "xor") for test in tests), types)
            yield from each((f"chain.add(zext({test}))" for test in tests), [(ty, I32) for ty in types])
            if pair[0] != "load":
                yield from each((f"chain.add(zext({test}))" for test in tests), [(ty, I64) for ty in types])
            if pair[0] == "load.adjacent":
                yield from each((f"chain.add(sext({test}))" for test in tests), [(ty, I32) for ty in types])
