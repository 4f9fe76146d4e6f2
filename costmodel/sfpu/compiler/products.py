"""Integer multiplication: by shifts, by Blackhole's 23-bit multiplier, or through Wormhole's float unit."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

from costmodel.ir.meaning import as_word
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import immediate, is_const, on_chip
from costmodel.sfpu.compiler.graph import Graph
from costmodel.sfpu.words import WORD

_CHUNK = 11
_PRODUCT_BITS = 23


def _signed_digits(number: int) -> Iterator[tuple[int, int]]:
    """The fewest powers of two, each added or subtracted, that make up a word."""
    number &= WORD
    for position in range(32):
        if number >> position & 1:
            digit = -1 if number >> position & 3 == 3 and number >> position != 3 and position < 31 else 1
            number -= digit << position
            yield digit, position


def product(graph: Graph, a: Value, b: Value, is_blackhole: bool) -> Value:
    make = graph.make
    for flag, other in ((a, b), (b, a)):
        if graph.range(flag).fits(1, signed=False):
            return make("and", make("sub", 0, flag), other)
    digits = sorted(_signed_digits(immediate(b)), reverse=True) if is_const(b) else []
    is_small = graph.is_natural(a) and graph.range(a).times(graph.range(b)).fits(_PRODUCT_BITS, signed=False)
    if digits and len(digits) <= (1 if is_blackhole and is_small else 3 if is_blackhole or is_small else 8):
        total = graph.const(0)
        for digit, position in digits:
            total = make("add" if digit > 0 else "sub", total, make("shl", a, position))
        return total
    if not is_blackhole:
        return _in_floats(graph, a, b, is_small)
    multiply = partial(on_chip, make, "SFPMUL24")  # Its mode 1 gives the high bits, and its addend must be zero.
    if is_small:
        return multiply(0, a, b, 0)
    uppers = [(make("lshr", x, _PRODUCT_BITS), y) for x, y in ((a, b), (b, a))]
    terms = [multiply(1, a, b, 0), *(multiply(0, x, y, 0) for x, y in uppers if x.number != 0)]
    return make("add", make("shl", reduce(partial(make, "add"), terms), _PRODUCT_BITS), multiply(0, a, b, 0))


def _in_floats(graph: Graph, a: Value, b: Value, is_small: bool) -> Value:
    """Pieces of 11 bits multiply exactly, and adding 2^23 leaves each column's sum in the mantissa."""
    make, bias = graph.make, graph.const(as_word(2.0**_PRODUCT_BITS))
    pieces = [
        [x] if is_small else [make("and", make("lshr", x, _CHUNK * n), 2**_CHUNK - 1) for n in range(3)] for x in (a, b)
    ]
    total = graph.const(0)
    for column in reversed(range(len(pieces[0]))):
        sums = bias
        for x, y in zip(pieces[0], pieces[1][column::-1], strict=False):
            if 0 not in (x.number, y.number):
                sums = make("mad", make("uitofp", x), make("uitofp", y), sums)
        if sums is not bias:
            total = make(
                "add", total, make("shl", sums, _CHUNK * column) if column else on_chip(make, "SFPEXMAN", 1, sums)
            )
    return total
