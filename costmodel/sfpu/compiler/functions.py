"""`expf`, `logf`, `tanhf` and reciprocals, each by the cheapest way that keeps within an allowed relative error.

The polynomials are minimax fits, with the highest power first, and each stands beside its own relative error.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from functools import reduce

from costmodel.ir.expressions import Flags
from costmodel.ir.meaning import as_word
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import GREATER_AS_MASK, INFINITY, MAX, MIN, NAN, ONE, is_const, on_chip
from costmodel.sfpu.compiler.division import expanded, scaled_inverse
from costmodel.sfpu.compiler.graph import Graph
from costmodel.sfpu.words import MANTISSA

FUNCTIONS = ("exp", "log", "tanh", "fdiv")

# 2^(m - 1), for m from 1 to 2.
_POWERS = {
    1.8e-3: (0.337189363, -0.0167422142, 0.681277532),
    1.1e-4: (0.0780245102, -0.00800632806, 0.477772632, 0.452134409),
}
# (e^r - 1 - r) / r^2, for r up to half of ln 2 either way.
_EXPONENTIALS = {
    6e-4: (0.167005815, 0.503682267),
    0: (0.00138825215, 0.00836651414, 0.0416671997, 0.166665437, 0.499999982),
}
# (ln(1 + f) - f) / f^2, where 1 + f is within a factor of the root of 2 from 1.
_LOGARITHMS = {
    5e-4: (-0.225118172, 0.350792008, -0.501838058),
    9e-6: (-0.142160678, 0.219281225, -0.253879696, 0.332740302, -0.499917405),
    0: (0.0873485365, -0.143075351, 0.149179759, -0.165705066, 0.199620718, -0.250017553, 0.333339502, -0.499999916),
}
# The slope and intercept of tanh up to 0.5, 1, 1.5, 2 and 3, and beyond.
_TANH_PIECES = (1, 0), (0.6103, 0.1657), (0.2897, 0.4787), (0.1182, 0.7312), (0.03114, 0.9053), (0, 1)
_TABLE_ERROR, _ESTIMATE_ERROR, _ONE_STEP_ERROR = 0.083, 0.0057, 3.3e-5
_LN2_HIGH = 0.693359375
"""It has so few bits that its product with an exponent is exact."""
_WHOLE = 1.5 * 2**23
"""Added to a float, this rounds it to an integer, which is then in the sum's low bits."""


class Functions:
    """`tolerances` has the error that any operation may have, and that which fast-math allows."""

    def __init__(self, graph: Graph, is_blackhole: bool, tolerances: tuple[float, float]) -> None:
        self.graph, self.make, self.is_blackhole, self.tolerances = graph, graph.make, is_blackhole, tolerances

    def expanded(self, node: Value, *operands: Value) -> Value:
        make, allowed, a = self.make, self.tolerances["afn" in node.flags], operands[-1]
        if node.op != "fdiv":
            result: Value = getattr(self, "_" + node.op)(a, allowed, node.flags)
        elif not self.is_blackhole or is_const(a) or not ("afn" in node.flags or operands[0].number == ONE):
            return expanded(self.graph, node, *operands)
        elif "afn" in node.flags:
            result = self._inverse(a, allowed, is_finite="ninf" in node.flags)
            result = result if operands[0].number == ONE else make("fmul", operands[0], result)
        else:  # The complement of the exponent is the float 2/2^e: infinite for 0, and 0 for an infinity or a NaN.
            inverse = self._inverse(
                on_chip(make, "SFPSETEXP", 1, a, imm=128), min(allowed, _ONE_STEP_ERROR), is_finite=True
            )
            nan = 0 if "nnan" in node.flags else on_chip(make, "SFPGT", GREATER_AS_MASK, INFINITY, make("and", a, MAX))
            return make("fma", inverse, make("and", make("xor", a, -1), INFINITY), make("xor", nan, MIN))
        return result if "nnan" in node.flags or node.op == "log" else make("select", make("oeq", a, a), result, a)

    def _polynomial(self, fits: Mapping[float, Sequence[float]], allowed: float, x: Value) -> Value:
        first, *rest = map(as_word, next(fit for error, fit in fits.items() if error <= allowed))
        return reduce(lambda total, term: self.make("fma", total, x, term), rest, self.graph.const(first))

    def _end(self, end: str, a: Value, limit: float) -> Value:
        return self.make(end, self.make("sort", a, as_word(limit)))

    def _inverse(self, a: Value, allowed: float, *, is_finite: bool) -> Value:
        """SFPARECIP's y is 1/a times 1 - e, so 1/a is y (1 + e + e^2 + ...). Where y is 0 or infinite, e is a NaN."""
        make, y = self.make, on_chip(self.make, "SFPARECIP", 0, a)
        if allowed >= _ESTIMATE_ERROR:
            return y
        # One step alone falls short, so it aims higher: the least normal number must not turn into zero.
        e = make("fma", make("xor", a, MIN), y, as_word(1 + _ONE_STEP_ERROR * (allowed >= _ONE_STEP_ERROR)))
        series = e if allowed >= _ONE_STEP_ERROR else make("fma", make("fma", e, e, e), e, e)
        return make("fma", series if is_finite else self._end("low", series, 1), y, y)

    def _reduced(self, a: Value, allowed: float) -> tuple[Value, Value]:
        """e^r - 1, and n in a float's exponent field, where `a` is n ln 2 + r."""
        make = self.make
        whole = make("fma", a, as_word(1 / math.log(2)), as_word(_WHOLE))
        n = make("fadd", whole, as_word(-_WHOLE))
        for part in (math.log(2),) if allowed >= _ONE_STEP_ERROR else (_LN2_HIGH, math.log(2) - _LN2_HIGH):
            a = make("fma", n, as_word(-part), a)
        return make("fma", self._polynomial(_EXPONENTIALS, allowed, a), make("fmul", a, a), a), make("shl", whole, 23)

    def _exp(self, a: Value, allowed: float, flags: Flags) -> Value:
        make = self.make
        if allowed >= min(_POWERS):
            # From 512 up, the mantissa is a / ln 2 + 127 in fixed point: an exponent, and the fraction's 14 bits.
            fixed = make("fma", a, as_word(1 / math.log(2)), as_word(512 + 127))
            bits = make("shl", self._end("low", self._end("high", fixed, 512), 512 + 255), 9)
            mantissa = self._polynomial(_POWERS, allowed, on_chip(make, "SFPSETEXP", 1, bits, imm=127))
            return make("fmul", mantissa, on_chip(make, "SFPSETMAN", 1, bits))
        less_one, exponent = self._reduced(self._end("low", self._end("high", a, -87.5), 89), 0)
        # Just outside the range of floats the sum is a NaN or a denormal. The minimum and the product mend those.
        return make("fmul", self._end("low", make("add", make("fadd", less_one, ONE), exponent), math.inf), ONE)

    def _log(self, a: Value, allowed: float, flags: Flags) -> Value:
        make, root = self.make, as_word(math.sqrt(0.5))
        shifted = make("add", a, ONE - root)
        f = make("fadd", make("add", make("and", shifted, MANTISSA), root), ONE | MIN)
        n = make("fadd", on_chip(make, "SFPCAST", 0, on_chip(make, "SFPEXEXP", 1, shifted)), as_word(-127))
        near = make("fma", self._polynomial(_LOGARITHMS, allowed, f), make("fmul", f, f), f)
        result = make("fma", n, as_word(math.log(2)), near)
        if flags >= {"nnan", "ninf"}:
            return result
        exponent = on_chip(make, "SFPEXEXP", 1, a)
        result = make("select", make("negative", a), NAN, make("select", make("slt", exponent, 255), result, a))
        return make("select", make("nonzero", exponent), result, INFINITY | MIN)

    def _tanh(self, a: Value, allowed: float, flags: Flags) -> Value:
        """t / (t + 2), where t is e^2a - 1."""
        make = self.make
        size = self._end("low", make("and", a, MAX), 10)
        if allowed >= _TABLE_ERROR:
            halves = [
                struct.unpack("<H", struct.pack("<e", n or math.inf))[0]
                for ns in zip(*_TANH_PIECES, strict=True)
                for n in ns
            ]
            pairs = [high << 16 | low for low, high in zip(halves[::2], halves[1::2], strict=True)]
            return make("copysign", on_chip(make, "SFPLUTFP32", 2, *pairs[:3], size, *pairs[3:]), a)
        less_one, exponent = self._reduced(make("fadd", size, size), allowed)
        power = make("add", exponent, ONE)
        t = make("fma", power, less_one, make("fadd", power, ONE | MIN))
        divisor = make("fadd", t, as_word(2))
        if self.is_blackhole:
            inverse = self._inverse(divisor, min(allowed, _ONE_STEP_ERROR), is_finite=True)
        else:
            inverse = scaled_inverse(make, divisor, 1)
        result = make("fmul", t, inverse)
        if allowed < 2 * _ONE_STEP_ERROR:  # What the quotient leaves over, without the rounding of the divisor.
            rest = make("fma", make("xor", result, MIN), t, make("fma", result, as_word(-2), t))
            result = make("fma", rest, inverse, result)
        return make("copysign", result, a)
