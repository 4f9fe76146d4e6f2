"""Loops on the smaller of two numbers and their gap, and near misses in which the order of the two does matter."""

import re
from itertools import product

import numpy as np
import pytest

from costmodel.sfpu.compiler import Options
from tools.bench.sfpu_compiler import SPELLINGS, cycles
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


@pytest.fixture(scope="module")
def tuned(from_c):
    return from_c((SPELLINGS / "tuned.c").read_text(), "-fno-unroll-loops").symbols


@pytest.mark.parametrize(("kind", "name"), re.findall(r"(\w+) (gcd_\w+)", (SPELLINGS / "tuned.c").read_text()))
def test_spellings_of_the_gcd_are_as_fast_as_the_best(tuned, target, kind, name):
    if name != "gcd_three_ways":  # It strips the zeros of both numbers on every trip.
        assert cycles(tuned[name], target, 32)[0] == 8
    words = random_words(3, 2)
    words[words == 1 << 31] = 6
    words[:, :2] = [[2**32 - 3, 2**31 - 3], [3, 3]]
    if re.search("no_abs|guarded|positive", name):
        words = np.maximum(words & 0x7FFF_FFFF, 1)
    (found,) = on_simulator(tuned[name], target, words, Options(max_trips=33, effort=8))
    assert np.array_equal(found, np.gcd(*words.view(np.uint32 if kind == "unsigned" else np.int32)))


@pytest.mark.parametrize("name", ["gcd_no_abs", "gcd_no_abs_two_arms", "gcd_guarded"])
def test_negative_numbers_for_which_the_loop_ends_keep_their_result(tuned, target, name):
    words = np.array([(-3, -3), (-12, -6), (-1, -(2**31)), (0, -5), (-7, 0), (-40, -5)], np.int32).T.view(np.uint32)
    function = tuned[name]
    expected = on_host(function.module, {function: words})[function]
    assert np.array_equal(on_simulator(function, target, words, Options(max_trips=32, effort=0)), expected)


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


@pytest.mark.parametrize("kind", ["int", "unsigned"])
def test_near_misses_on_numbers_of_either_sign_agree_with_the_host(from_c, target, kind):
    """Here a negative number does leave the loop, or gets past the branch before it."""
    guards = ["", "if (a < 0 || b < 1) return 7;", "if (a < -1) return 7;", "if (a < 0 && b < 0) return 7;"]
    loops = ["for (int i = 0; i < 9; i++)", "for (unsigned n = b & 255; n && a != b; n >>= 1)"]
    steps = [
        *STEPS[:4],
        "if (a > b) a -= b; else b -= a;",
        "{ T t = a < b ? b - a : a - b; a = a < b ? a : b; b = t; }",
    ]
    functions = (
        f"int f{n}(T a, T b) {{ int s = 0; a >>= CUT; b >>= CUT; {guard} {loop} {step} return {RESULTS[n % 2]}; }}\n"
        for n, (step, loop, guard) in enumerate(product(steps, loops, guards))
        if n % 3 == 0
    )
    module = from_c("".join(functions), "-fno-unroll-loops", f"-DT={kind}", f"-DCUT={12 * (kind == 'int')}")
    words = random_words(5, 2)
    for function, expected in on_host(module, dict.fromkeys(module.functions, words)).items():
        found = on_simulator(function, target, words, Options(max_trips=9, effort=0))
        assert np.array_equal(found, expected), function.name
