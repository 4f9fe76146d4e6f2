"""Known bits and minimum widths, against every value that the operands can have."""

import operator
import random
from itertools import product

import pytest

from costmodel.analysis.known_bits import Bits, result_bits
from costmodel.analysis.ranges import Range
from costmodel.analysis.widths import on_whole_values


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def operations(bits):
    """On unsigned numbers. None is poison, or undefined."""

    def s(number):
        return signed(number, bits)

    return {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "and": operator.and_,
        "or": operator.or_,
        "xor": operator.xor,
        "shl": lambda a, b: a << b if b < bits else None,
        "lshr": lambda a, b: a >> b if b < bits else None,
        "ashr": lambda a, b: s(a) >> b if b < bits else None,
        "udiv": lambda a, b: a // b if b else None,
        "urem": lambda a, b: a % b if b else None,
        "srem": lambda a, b: abs(s(a)) % abs(s(b)) * (-1 if s(a) < 0 else 1) if b else None,
        "umin": min,
        "smax": lambda a, b: max(s(a), s(b)),
        "abs": lambda a, _: abs(s(a)),
        "ctpop": lambda a, _: a.bit_count(),
        "eq": operator.eq,
        "ult": operator.lt,
        "ugt": operator.gt,
        "umax": max,
        "sgt": lambda a, b: s(a) > s(b),
    }


COMPARES = ("eq", "ult", "ugt", "sgt")


@pytest.mark.parametrize("name", [each for each in operations(4) if each not in ("abs", "ctpop")])
def test_every_result_has_the_bits_that_are_known(name):
    chance, width, compute = random.Random(name), 1 if name in COMPARES else 4, operations(4)[name]
    for _ in range(300):
        masks = [(chance.getrandbits(4), chance.getrandbits(4) * chance.getrandbits(1)) for _ in range(2)]
        operands = [Bits(number & ~unknown, number | unknown) for number, unknown in masks]
        least, most = result_bits(name, operands, 4, width)
        for pair in product(*([n for n in range(16) if n & ~each.unknown == each.least] for each in operands)):
            if (result := compute(*pair)) is not None:
                assert result & least == least and result % (1 << width) | most == most, (operands, pair)


@pytest.mark.parametrize("values", [Range(0, 255), Range(-128, 127), Range(-1, 200)])
@pytest.mark.parametrize("name", ["umin", "smax", "abs", "ctpop", "lshr", "ashr", "ult", "sgt"])
def test_narrow_lanes_give_the_wide_result(name, values):
    op, bits, is_signed = on_whole_values(name, values, 1, 32)
    assert bits < 32 or (values.low < 0 and name in ("ctpop", "lshr"))
    wide, narrow = operations(32)[name], operations(bits)[op] if op else lambda a, _: a
    for a, b in product(range(values.low, values.high + 1), (0, 3) if name.endswith("shr") else values):
        result = narrow(a % (1 << bits), b % (1 << bits)) % (1 << bits)
        assert (signed(result, bits) if is_signed else result) % 2**32 == wide(a % 2**32, b % 2**32) % 2**32
