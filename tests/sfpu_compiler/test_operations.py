"""Each operation, on every pair of edge values, against the host."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from costmodel.ir.ops import FLOAT_PREDICATES, INTEGER_PREDICATES
from costmodel.ir.reader import parse_module
from tools.referees.sfpu import EDGES, on_host, on_simulator, random_words

NORMAL = [
    0.0,
    1.0,
    1.0000001,
    0.5,
    0.49999997,
    1.5,
    2.5,
    3.9999998,
    4.0,
    4.0000005,
    8388607.5,
    16777216.0,
    1e9,
    3e-10,
    1e15,
]
TINY = "0x3810000000000000"
SPECIAL = [0x7F80_0000, 0x7FC0_0000, 0x7F80_0001, 0x7F7F_FFFF, 0x0080_0000, 0x0080_0001, 1]


def both_signs(words):
    return [int(word) | sign for word in words for sign in (0, 1 << 31)]


FINITE = both_signs(np.array(NORMAL, np.float32).view(np.uint32))
QUIET = FINITE + both_signs(SPECIAL[:2])
FLOATS = FINITE + both_signs(SPECIAL)


def function(ty, body, result=None):
    """`body` computes %r from %a and %b; `;` parts its lines, and T stands for the type."""
    lines = body.replace("T", ty).replace("; ", "\n")
    return f"define {result or ty} @NAME({ty} %a, {ty} %b) {{\n{lines}\nret {result or ty} %r\n}}\n"


def call(name, arguments="T %a, T %b"):
    return f"%r = call T @llvm.{name}({arguments})"


def integer_cases(ty):
    bits = int(ty[1:])
    for op in "add sub mul and or xor".split():
        yield function(ty, f"%r = {op} T %a, %b")
    for op in ("shl", "lshr", "ashr"):
        yield function(ty, f"%n = and T %b, {(1 << bits.bit_length() - 1) - 1}; %r = {op} T %a, %n")
        yield from (function(ty, f"%r = {op} T %a, {count}") for count in {bits // 2, bits - 1})
    for name in "smin smax umin umax sadd.sat ssub.sat uadd.sat usub.sat".split():
        yield function(ty, call(name))
    for name in ("abs", "ctlz", "cttz"):
        yield function(ty, call(name, "T %a, i1 false"))
    for name in ("ctpop", "bitreverse", *["bswap"] * (bits % 16 == 0)):
        yield function(ty, call(name, "T %a"))
    for name, rest in product(("fshl", "fshr"), ("T %b, T 1", *["T %b, T %b", "T %a, T %b"] * (bits != 24))):
        yield function(ty, call(name, f"T %a, {rest}"))
    for name in ("sadd", "uadd", "ssub", "usub", "smul", "umul"):
        body = f"%p = call {{T, i1}} @llvm.{name}.with.overflow(T %a, T %b); %r = extractvalue {{T, i1}} %p, 1"
        yield function(ty, body, "i1")
    yield function(ty, "%r = call i32 @llvm.scmp(T %a, T %b)", "i32")
    yield from (function(ty, f"%r = icmp {predicate} T %a, %b", "i1") for predicate in INTEGER_PREDICATES)
    yield from (function(ty, f"%r = {op} T %a to float", "float") for op in ("sitofp", "uitofp"))
    if bits < 32:
        yield from (function(ty, f"%r = {op} T %a to i32", "i32") for op in ("sext", "zext"))


def with_what_is_known():
    """Constants and known signs change the instructions that are chosen."""
    known = ["and T %V, 2147483647", "or T %V, -2147483648", "ashr T %V, 1", "add T %V, 0"]
    for first, second in product(known, repeat=2):
        start = f"%x = {first.replace('V', 'a')}; %y = {second.replace('V', 'b')}; "
        for sign in "su":
            yield function("i32", f"{start}%r = icmp {sign}lt T %x, %y", "i1")
            ends = [call(sign + end, "T %x, T %y").replace("%r", f"%{end}") for end in ("min", "max")]
            yield function("i32", f"{start}{'; '.join(ends)}; %r = sub T %max, %min")
    for number in (0, 1, -1, 2048, -2049, 2**31 - 1, -(2**31)):
        for predicate in ("eq", "slt", "sgt", "ult", "ugt"):
            yield function("i32", f"%c = icmp {predicate} T %a, {number}; %r = select i1 %c, T %b, T 77")
    yield from (function("i32", f"%r = mul T %a, {n}") for n in (3, 7, -5, 1000, -(2**31), 0x5BD1E995, -1640531535))
    for mask in (1, 7, 255, 2047, 4095, 65535, 2**23 - 1):
        yield function("i32", f"%x = and T %a, {mask}; %y = and T %b, {mask}; %r = mul T %x, %y")
        yield function("i32", f"%x = and T %a, {mask}; {call('ctpop', 'T %x')}")


def float_compares():
    for predicate in (*FLOAT_PREDICATES, "true"):
        yield function("float", f"%r = fcmp {predicate} T %a, %b", "i1")
    for predicate, limit in product(
        ("olt", "ole", "ogt", "oge", "oeq", "ult"), ("0.0", "4.0", "-1.5", "0x7FF0000000000000")
    ):
        yield function("float", f"%r = fcmp {predicate} T %a, {limit}", "i1")
        yield function("float", f"%x = call T @llvm.fabs(T %a); %r = fcmp {predicate} T %x, {limit}", "i1")
        yield function(
            "float", f"%x = call T @llvm.fabs(T %a); %c = fcmp {predicate} T %x, {limit}; %r = xor i1 %c, true", "i1"
        )
    for predicate, limit in product(("olt", "ole", "ogt", "oge"), ("1.0", "-4.0", TINY, "0x47EFFFFFE0000000")):
        yield function("float", f"%r = fcmp {predicate} T %a, {limit}", "i1")
    for mask in (3, 264, 516, 96, 144, 60):
        yield function("float", f"%r = call i1 @llvm.is.fpclass(T %a, i32 {mask})", "i1")
    yield from (function("float", body) for body in ("%r = fneg T %a", call("fabs", "T %a"), call("copysign")))


def fast_compares():
    """The two zeros stay equal."""
    for predicate, other in product(("oeq", "une", "olt", "ole", "ugt", "oge"), ("%b", "0.0", "-1.5")):
        yield function("float", f"%r = fcmp fast {predicate} T %a, {other}", "i1")


def float_arithmetic():
    for op in ("fadd", "fsub", "fmul"):
        for operands in ("%a, %b", "%a, 2.5", "%a, 0.0", "1.0, %a", "0x3FB99999A0000000, %a"):
            yield function("float", f"%r = {op} T {operands}")
    for name in "floor ceil trunc round rint".split():
        yield function("float", call(name, "T %a"))
    yield from (function("float", call(name)) for name in ("minnum", "maxnum", "minimum", "maximum"))
    yield function("float", "%p = fmul T %a, %a; %r = fsub T %p, %b")  # It must not be contracted.


def to_integers():
    yield function("float", "%r = fptosi T %a to i32", "i32")
    yield function("float", "%x = call T @llvm.fabs(T %a); %y = fmul T %x, 4.0; %r = fptoui T %y to i32", "i32")


def vector_cases():
    for ty in ("<3 x i32>", "<8 x i8>", "<12 x i32>"):
        lanes, element = ty.strip("<>").split(" x ")
        mask = f"<{lanes} x i1>"
        for kind in ("add", "xor", "smin", "umax"):
            yield function(ty, f"%x = sub T %a, %b; %r = call {element} @llvm.vector.reduce.{kind}(T %x)", element)
        for kind in ("and", "or", "xor"):
            yield function(ty, f"%c = icmp ne T %a, %b; %r = call i1 @llvm.vector.reduce.{kind}({mask} %c)", "i1")
        packed = (
            f"%c = icmp slt T %a, %b; %m = bitcast {mask} %c to i{lanes}; %r = call i{lanes} @llvm.ctpop(i{lanes} %m)"
        )
        yield function(ty, packed, f"i{lanes}")
        yield function(ty, f"%c = icmp ult T %a, %b; %r = select {mask} %c, T %b, T %a")
        reverse = ", ".join(f"i32 {2 * lane + 1}" for lane in reversed(range(int(lanes))))
        yield function(ty, f"%r = shufflevector T %a, T %b, <{lanes} x i32> <{reverse}>")
        index = f"%e = extractelement T %b, i64 1; %i = and {element} %e, 1; "
        yield function(ty, f"{index}%r = extractelement T %a, {element} %i", element)
        yield function(ty, f"{index}%r = insertelement T %a, {element} 5, {element} %i")
    yield function("<4 x i8>", "%r = bitcast T %a to <2 x i16>", "<2 x i16>")
    yield function("i32", "%r = bitcast T %a to <4 x i8>", "<4 x i8>")


def pairs(words):
    return np.array(list(product(words, repeat=2)), np.uint32).T


FAMILIES = {
    **{ty: (lambda ty=ty: integer_cases(ty), EDGES) for ty in ("i32", "i24", "i16", "i8", "i1")},
    "known": (with_what_is_known, EDGES),
    "float compares": (float_compares, FLOATS),
    "fast compares": (fast_compares, FINITE),
    "float arithmetic": (float_arithmetic, QUIET),
    "to integers": (to_integers, [word for word in FINITE if word & 0x7FFF_FFFF < 0x4E80_0000]),
    "vectors": (vector_cases, None),
}


@cache
def refereed(family):
    cases, words = FAMILIES[family]
    module = parse_module("".join(text.replace("NAME", f"f{n}") for n, text in enumerate(cases())))
    inputs = {
        each: pairs(words) if words else random_words(1, 2 * each.arguments[0].type.lanes) for each in module.functions
    }
    return inputs, on_host(module, inputs)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_edge(family, target):
    inputs, expected = refereed(family)
    for function, words in inputs.items():
        found, wanted = on_simulator(function, target, words), expected[function]
        wrong = found != wanted
        if family == "float arithmetic":  # A NaN's bits are the chip's own, and so may be the sign of a zero.
            found, wanted = found.view(np.float32), wanted.view(np.float32)
            wrong = (found != wanted) & ~(np.isnan(found) & np.isnan(wanted))
        lane = wrong.any(axis=0).argmax()
        text = [instruction.text for instruction in function.instructions()]
        assert not wrong.any(), (text, [hex(word) for word in words[:, lane]], found[:, lane], wanted[:, lane])


@pytest.mark.parametrize("flags", ["contract", "fast"])
def test_a_contracted_sum_is_within_an_ulp_of_its_larger_term(target, flags):
    bodies = [f"%p = fmul {flags} T %a, %a; %r = fsub {flags} T {order}" for order in ("%p, %b", "%b, %p")]
    bodies.append(call("fmuladd", "T %a, T %a, T %b"))
    a, b = np.random.default_rng(3).uniform(-2, 2, (2, 512)).astype(np.float32)
    square = a.astype(np.float64) ** 2
    for body, exact in zip(bodies, (square - b, b - square, square + b), strict=True):
        compiled = parse_module(function("float", body)).functions[0]
        found = on_simulator(compiled, target, np.array([a, b]).view(np.uint32)).view(np.float32)[0]
        assert (abs(found - exact) <= np.spacing(np.maximum(square, abs(exact)).astype(np.float32))).all()
        assert (found != exact.astype(np.float32)).mean() < 0.25
