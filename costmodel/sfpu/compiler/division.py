"""Division, remainders, square roots and `ldexp`, none of which the chip has, as nodes that it has.

The integer ones and `ldexp` are exact. The float ones refine an estimate by Newton's method, and end within one unit
in the last place; the multiply-add is no true FMA, so they cannot round correctly every time.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from costmodel.ir.meaning import DIVISIONS, as_float, as_word
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import INFINITY, MAX, MIN, NAN, ONE, Make, immediate, is_const, on_chip
from costmodel.sfpu.compiler.graph import Graph
from costmodel.sfpu.words import WORD

_BIAS, _TOP = 127, 255
# The quadratic that is nearest to 1/m for m from 1 to 2, by relative error. That is 1/99.
_RECIPROCAL = 32 / 99, -48 / 33, 70 / 33
_INVERSE_ROOT = 0x5F37_59DF
"""Less half a float's bits, this is its inverse square root to 3.5%."""
_SHORTFALL = 1 - 2.0**-21
"""More than all the roundings in an estimate of a quotient, which is therefore never too large."""
_ONE_STEP = 2**19


def _exponent(make: Make, a: Value) -> Value:
    """With its bias."""
    return make("and", immediate(a) >> 23, _TOP) if is_const(a) else on_chip(make, "SFPEXEXP", 1, a)


def _with_exponent(make: Make, a: Value, exponent: int) -> Value:
    if is_const(a):
        return make("or", make("and", a, ~INFINITY), exponent << 23)
    return on_chip(make, "SFPSETEXP", 1, a, imm=exponent)


def _is_normal(make: Make, exponent: Value) -> Value:
    return make("both", make("nonzero", exponent), make("slt", exponent, _TOP))


def _inverse(make: Make, negated: Value) -> Value:
    """1/m from -m, for m from 1 to 2."""
    square, linear, constant = _RECIPROCAL
    y = make("fma", make("fma", negated, as_word(square), as_word(-linear)), negated, as_word(constant))
    for _ in range(2):
        y = make("fma", make("fma", negated, y, ONE), y, y)
    return y


def scaled_inverse(make: Make, b: Value, factor: float) -> Value:
    """factor/|b|, unless b is a NaN. The complement of b's exponent is the float 2/2^e: infinite for 0, and back."""
    inverse = _inverse(make, _with_exponent(make, make("or", b, MIN), _BIAS))
    return make("fmul", make("fmul", inverse, as_word(factor / 2)), make("and", make("xor", b, -1), INFINITY))


def _rescaled(make: Make, a: Value, exponent: Value) -> Value:
    """A normal number with another biased exponent, or a zero or an infinity if there is no such exponent."""
    edge = make("copysign", make("select", make("slt", 0, exponent), INFINITY, 0), a)
    fits = make("both", make("slt", 0, exponent), make("slt", exponent, _TOP))
    return make("select", fits, on_chip(make, "SFPSETEXP", 0, a, exponent), edge)


def _fdiv(make: Make, a: Value, b: Value) -> Value:
    if is_const(b) and 2.0**-64 < abs(divisor := as_float(immediate(b))) < 2.0**64:
        # The inverse in two parts of one sign, so that an infinity stays one.
        high = as_word(1 / divisor) - (abs(as_float(as_word(1 / divisor))) > abs(1 / divisor))
        low = as_word(1 / divisor - as_float(high))
        return make("fma", a, high, make("fmul", a, low)) if low & MAX else make("fmul", a, high)
    if is_const(a) and immediate(a) & MAX == ONE:
        size = scaled_inverse(make, b, 1)
    else:
        top, bottom = _with_exponent(make, make("and", a, MAX), _BIAS), _with_exponent(make, make("or", b, MIN), _BIAS)
        inverse = _inverse(make, bottom)
        estimate = make("fmul", top, inverse)
        quotient = make("fma", make("fma", estimate, bottom, top), inverse, estimate)
        exponents = _exponent(make, a), _exponent(make, b)
        usual = _rescaled(make, quotient, make("add", _exponent(make, quotient), make("sub", *exponents)))
        special = make("fmul", a, make("and", make("xor", b, -1), INFINITY))
        size = make("select", make("both", *(_is_normal(make, each) for each in exponents)), usual, special)
    return make("select", make("oeq", b, b), make("copysign", size, make("xor", b, a)), b)


def _ldexp(make: Make, a: Value, power: Value) -> Value:
    exponent = _exponent(make, a)
    scaled = _rescaled(make, a, make("add", exponent, make("smin", power, 2 * _TOP)))
    return make("select", _is_normal(make, exponent), scaled, a)


def _sqrt(make: Make, a: Value) -> Value:
    """Of the number from 1 to 4 that differs from `a` by a power of four."""
    near = make("add", make("and", make("add", a, 1 << 23), (1 << 24) - 1), ONE)
    half = make("lshr", near, 1)
    inverse, minus_half = make("sub", _INVERSE_ROOT, half), make("fmul", near, as_word(-0.5))
    for _ in range(2):
        inverse = make("fmul", inverse, make("fma", make("fmul", minus_half, inverse), inverse, as_word(1.5)))
    root = make("fmul", near, inverse)
    residue = make("fma", make("xor", root, MIN), root, near)
    root = make("fma", residue, make("fmul", inverse, as_word(0.5)), root)
    usual = make("add", root, make("sub", make("lshr", a, 1), half))
    exponent = _exponent(make, a)
    number = make("select", make("negative", a), NAN, make("select", make("slt", exponent, _TOP), usual, a))
    return make("select", make("nonzero", exponent), number, make("and", a, MIN))


def _unsigned(graph: Graph, a: Value, b: Value) -> tuple[Value, Value]:
    """An estimate in floats gets 20 bits of the quotient. After two, it is right or one too small."""
    make = graph.make
    if is_const(b) and (immediate(b) & WORD).bit_count() == 1:
        return make("lshr", a, (immediate(b) & WORD).bit_length() - 1), make("and", a, immediate(b) - 1)
    if is_const(b):
        inverse: Value | int = as_word(_SHORTFALL / (immediate(b) & WORD or math.inf))
    else:
        inverse = scaled_inverse(make, make("uitofp", b), _SHORTFALL)
    largest = graph.range(a).read(32, signed=False).high // max(graph.range(b).low, 1)
    quotient, rest = graph.const(0), a
    for bound in (largest, 2**13) if largest >= _ONE_STEP else (largest,):
        part = make("fptoui", make("fmul", make("uitofp", rest), inverse))
        part = make("and", part, (1 << bound.bit_length()) - 1)  # It changes nothing, but narrows the product.
        quotient, rest = make("add", quotient, part), make("sub", rest, make("mul", part, b))
    # What is left is below twice the divisor, so their difference has a true sign unless the divisor's top bit is set.
    is_done = make("negative", make("sub", rest, b)) if graph.is_natural(b) else make("ult", rest, b)
    return make("select", is_done, quotient, make("add", quotient, 1)), make(
        "select", is_done, rest, make("sub", rest, b)
    )


def _signed(graph: Graph, a: Value, b: Value) -> tuple[Value, Value]:
    make = graph.make
    results = _unsigned(graph, make("abs", a), make("abs", b))
    quotient, rest = (
        make("select", make("negative", sign), make("sub", 0, size), size)
        for size, sign in zip(results, (make("xor", a, b), a), strict=True)
    )
    return quotient, rest


_OF_FLOATS: dict[str, Callable[..., Value]] = {"fdiv": _fdiv, "sqrt": _sqrt, "ldexp": _ldexp}
EXPANSIONS = (*_OF_FLOATS, *DIVISIONS)


def expanded(graph: Graph, node: Value, *operands: Value) -> Value:
    if node.op in _OF_FLOATS:
        return _OF_FLOATS[node.op](graph.make, *operands)
    return (_signed if node.op[0] == "s" else _unsigned)(graph, *operands)[node.op.endswith("rem")]
