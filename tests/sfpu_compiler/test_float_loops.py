"""Loops on floats, whose trips overlap and whose tests must let a NaN go on."""

import numpy as np
import pytest

from costmodel.sfpu.compiler import Options
from tools.bench.sfpu_compiler import SPELLINGS, cycles
from tools.referees.sfpu import on_host, on_simulator

NAMES = [f"mandelbrot_{each}" for each in "break return return_last while counts_down structs".split()]
EDGES = [0, -0.0, 2, -2, np.inf, -np.inf, np.nan, -np.nan, 3e38, 1e19, np.nextafter(np.float32(2), 3)]


@pytest.mark.parametrize("name", NAMES)
def test_spellings_of_mandelbrot_are_within_a_quarter_of_the_best(from_c, target, name):
    module = from_c((SPELLINGS / "tuned.c").read_text(), "-fno-unroll-loops")
    assert cycles(module.symbols[name], target, 64)[0] <= 10


def test_they_agree_with_the_host_on_every_kind_of_float(from_c, target):
    module = from_c((SPELLINGS / "tuned.c").read_text(), "-fno-unroll-loops", "-ffp-contract=off")
    edges = np.array(np.meshgrid(EDGES, EDGES), np.float32).reshape(2, -1)
    points = np.random.default_rng(0).uniform(-2, 1, (2, 200)).astype(np.float32)
    words = np.hstack([edges, points]).view(np.uint32)
    for function, expected in on_host(module, {module.symbols[name]: words for name in NAMES}).items():
        assert np.array_equal(on_simulator(function, target, words, Options(effort=40)), expected), function.name


@pytest.mark.parametrize("limit", ["0x1p-96f", "0x1p-95f", "4.f", "0x1.fffffep127f", "__builtin_inff()"])
def test_a_magnitude_is_compared_exactly(from_c, target, limit):
    loop = (
        "int n = 0; for (int i = 0; i < 3; i++) {{ if (__builtin_fabsf(x) {} LIMIT) break; x = y; n += 5; }} return n;"
    )
    source = "".join(f"int f{n}(float x, float y) {{ {loop.format(order)} }}" for n, order in enumerate((">", ">=")))
    module = from_c(source, "-fno-unroll-loops", f"-DLIMIT={limit}")
    near = np.add.outer([0, 31 << 23, 32 << 23, 0x4080_0000, 0x7F80_0000, 2**31 - 2], range(-2, 3)).ravel()
    words = np.array([np.r_[near, near ^ 1 << 31], np.r_[near[::-1], near]]).astype(np.uint32)
    for function, expected in on_host(module, dict.fromkeys(module.functions, words)).items():
        assert np.array_equal(on_simulator(function, target, words, Options(effort=0)), expected)
