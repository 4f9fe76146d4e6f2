"""Loops on the smaller of two numbers and their gap, and near misses in which the order of the two does matter."""

from itertools import product

import numpy as np
import pytest

from costmodel.sfpu.compiler import Options
from tools.bench.sfpu_compiler import OTHERS, cycles
from tools.referees.sfpu import on_host, on_simulator, random_words

STEPS = [
    "if (a > b) { a = (a - b) >> 1; } else { b = (b - a) >> 1; }",
    "if (a >= b) { a = (a - b) >> 1; } else { b = (b - a) >> 2; }",
    "if (a < b) { s += a; b = (b - a) >> 1; } else { s += b; a = (a - b) >> 1; }",
    "if (a < b) { s += 1; b = (b - a) >> 1; } else { a = (a - b) >> 1; }",
    "{ int d = __builtin_abs(a - b); b = a < b ? a : b; a = d >> 1; s ^= d; }",
    "{ int low = a < b ? a : b, high = a < b ? b : a; s += a; a = low; b = (high - low) >> 1; }",
]
LOOPS = ["while (a != b && a && b)", "for (int i = 0; i < 9; i++)", "for (int i = 0; i < 9 && a != b; i++)"]
RESULTS = ["a + s", "(a ^ b) + s"]


@pytest.mark.parametrize("name", [name for name in OTHERS if "GCD" in name and "numbers, with" not in name])
def test_spellings_of_the_gcd_are_as_fast_as_the_best(from_c, target, name):
    (function,) = from_c(OTHERS[name][1]).functions
    assert cycles(function, target, 32)[0] == 8
    words = random_words(3, 2)
    words[words == 1 << 31] = 6
    (found,) = on_simulator(function, target, words, Options(max_trips=32, effort=8))
    assert np.array_equal(found, np.gcd(*words.view(np.uint32 if "unsigned" in name else np.int32)))


def test_near_misses_agree_with_the_host(from_c, target):
    functions = (
        f"int f{n}(int a, int b) {{ int s = 0; a &= 0xFFFFF; b &= 0xFFFFF; {loop} {step} return {result}; }}\n"
        for n, (loop, step, result) in enumerate(product(LOOPS, STEPS, RESULTS))
    )
    module = from_c("".join(functions), "-fno-unroll-loops")
    words = random_words(4, 2)
    for function, expected in on_host(module, dict.fromkeys(module.functions, words)).items():
        found = on_simulator(function, target, words, Options(max_trips=42, effort=0))
        assert np.array_equal(found, expected), function.name
