"""The SFPU's floating-point multiply-add, bit for bit, on arrays of encodings.

It rounds once, to nearest even, but is no IEEE FMA: the product is first cut to three bits beyond FP32, and
denormals count as zero. The rules are those of Miscellaneous/FMA in Tenstorrent's ISA documentation.
"""

import numpy as np
from numpy.typing import NDArray

from costmodel.sfpu.words import EXPONENT, MAGNITUDE, MANTISSA, SIGN, WORMHOLE

Words = NDArray[np.uint32]
Integers = NDArray[np.int32]

_HIDDEN_BIT = 1 << 23
_BIAS = 127
_FRACTION_BITS = 26
_INFINITE = 255
_CANONICAL_NAN = 0x7FC0_0000


def _unpack(value: Integers) -> tuple[Integers, Integers]:
    """The exponent, and the significand, which is zero for a denormal."""
    exponent = value >> 23 & 0xFF
    return exponent, ((value & MANTISSA) | _HIDDEN_BIT) * np.sign(exponent)


def _aligned(significand: Integers, distance: Integers, signs: Integers) -> Integers:
    """Shift right, then negate where `signs` is negative. Lost bits stick, unless nothing else is left."""
    distance = np.minimum(distance, 31)
    kept = significand >> distance
    kept |= np.sign(np.minimum(significand - (kept << distance), kept))
    signed: Integers = kept * (signs >> 31 | 1)
    return signed


def multiply_add(a: Words, b: Words, c: Words, architecture: str) -> Words:
    """a * b + c on arrays of one shape.

    With a zero addend or a power of two as a factor, the cut loses nothing that matters. So, away from
    overflow and denormals, the host's IEEE arithmetic gives the same bits several times faster.
    """
    wormhole = architecture == WORMHOLE
    one_rounding = not (_any_bit(c, MAGNITUDE) and _any_bit(a, MANTISSA) and _any_bit(b, MANTISSA))
    if not (one_rounding and _moderate(a) and _moderate(b) and _moderate(c)):
        return emulate(a, b, c, wormhole)
    result = a.view(np.float32) * b.view(np.float32) + c.view(np.float32)
    if wormhole:
        result += 0  # Turns -0 into +0.
    return result.view(np.uint32)


def _any_bit(words: Words, bits: int) -> bool:
    return bool(np.bitwise_or.reduce(words, axis=None) & bits)


def _moderate(words: Words) -> bool:
    """Whether each is zero, or so placed that no product or sum of such numbers overflows or is denormal."""
    magnitude = words & MAGNITUDE
    return bool(magnitude.max() < (_BIAS + 62) << 23 and (magnitude - 1).min() >= (_BIAS - 50) << 23)


def emulate(a: Words, b: Words, c: Words, wormhole: bool) -> Words:
    """Any multiply-add, in integer arithmetic.

    The sum is formed in int32, with 26 bits after the point, so converting it to float32 normalises and rounds
    it. Masks are multiplied in, not selected with `where`, which is several times slower on mixed lanes.
    """
    a_exponent, a_significand = _unpack(a.view(np.int32))
    b_exponent, b_significand = _unpack(b.view(np.int32))
    c_exponent, c_significand = _unpack(c.view(np.int32))
    product_signs = a ^ b

    product = (np.multiply(a_significand, b_significand, dtype=np.int64) >> 20).astype(np.int32)
    product |= np.sign(a_significand * b_significand & 0xFFFFF)
    product_exponent = a_exponent + b_exponent - _BIAS
    special = np.maximum(np.maximum(a_exponent, b_exponent), np.maximum(c_exponent, product_exponent))
    product &= ~(product_exponent >> 31)  # A product that underflows by itself counts as zero.
    product_exponent = np.minimum(product_exponent, _INFINITE) * np.sign(product)

    exponent = np.maximum(product_exponent, c_exponent)
    total = _aligned(product, exponent - product_exponent, product_signs.view(np.int32))
    total += _aligned(c_significand << 3, exponent - c_exponent, c.view(np.int32))
    magnitude = np.abs(total)
    if wormhole:
        magnitude &= ~(magnitude >> 27 & 2)  # A carry of two places loses a sticky bit.

    rounded = magnitude.astype(np.float32).view(np.int32)
    scale = exponent - (_BIAS + _FRACTION_BITS)
    result_exponent = ((rounded >> 23) + scale) * np.sign(magnitude)
    result: Words = ((rounded + (scale << 23)) * (result_exponent > 0)).view(np.uint32)
    if result_exponent.max() >= _INFINITE:
        result[result_exponent >= _INFINITE] = EXPONENT
    signs = total.view(np.uint32) & SIGN
    if wormhole:
        result |= signs * (result != 0)
    else:
        tiny = (result_exponent <= 1) & (magnitude != 0)
        if tiny.any():
            result[tiny] = _round_tiny(magnitude[tiny], exponent[tiny], result[tiny])
        result |= signs | (product_signs & c & SIGN) * (magnitude == 0)

    if special.max() >= _INFINITE:
        lanes = special >= _INFINITE
        result[lanes] = _not_finite(a[lanes], b[lanes], c[lanes], result[lanes], wormhole)
    return result


def _round_tiny(magnitude: Integers, exponent: Integers, result: Words) -> Words:
    """Blackhole rounds a denormal sum with one bit less, and keeps it only if the rounding carries."""
    fraction, bits = np.frexp(magnitude.astype(np.float64))
    denormal = exponent + bits - 1 - _FRACTION_BITS <= 0
    return np.where(denormal, (fraction >= 1 - 2.0**-24) * _HIDDEN_BIT, result).astype(np.uint32)


def _not_finite(a: Words, b: Words, c: Words, finite_result: Words, wormhole: bool) -> Words:
    """The result where an input is infinite or NaN, or the product overflows by itself."""
    larger = np.maximum(a & MAGNITUDE, b & MAGNITUDE)
    smaller = np.minimum(a & MAGNITUDE, b & MAGNITUDE)
    product_sign, c_sign = (a ^ b) & SIGN, c & SIGN
    c_infinite = c & MAGNITUDE == EXPONENT

    infinite_product = larger >= EXPONENT
    if wormhole:
        infinite_product |= (larger >> 23) + (smaller >> 23) >= _INFINITE + _BIAS
    invalid = (larger > EXPONENT) | ((larger == EXPONENT) & (smaller < _HIDDEN_BIT))
    invalid |= c_infinite & infinite_product & (product_sign != c_sign)

    # Wormhole's NaNs carry the mantissa that the arithmetic gave, with the lowest bit set.
    leaked = np.where(invalid, product_sign, c_sign) | EXPONENT | (finite_result & MANTISSA) | 1
    nan = leaked if wormhole else np.uint32(_CANONICAL_NAN)
    infinity = np.where(c_infinite, c, product_sign | EXPONENT)
    return np.where(invalid | (c & MAGNITUDE > EXPONENT), nan, infinity).astype(np.uint32)
