"""The cycles and the accuracy of the operations that the SFPU compiler expands into many instructions.

    python -m tools.bench.sfpu_arithmetic [--points N]

Exact operations are compared with the host, and the others with NumPy in double precision.
"""

import argparse

import numpy as np
from tabulate import tabulate

from costmodel.ir.reader import parse_module
from costmodel.sfpu.accuracy import ulps
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler import compile_function
from costmodel.sfpu.count import count
from costmodel.tables.loading import load_target
from tools.referees.sfpu import on_host, on_simulator, random_words

# Keeps the divisor from 0 and -1, by which the host would trap.
SAFE = "%n = add i32 %b, 1; %t = icmp ult i32 %n, 2; %d = select i1 %t, i32 1, i32 %b; "
EXACT = {
    **{f"{op} by a variable": ("i32", f"{SAFE}%r = {op} i32 %a, %d") for op in ("udiv", "urem", "sdiv", "srem")},
    **{f"{op} by {n}": ("i32", f"%r = {op} i32 %a, {n}") for op in ("udiv", "urem", "sdiv", "srem") for n in (8, 10)},
    "udiv by 4000000000": ("i32", "%r = udiv i32 %a, 4000000000"),
    "sdiv by -7": ("i32", "%r = sdiv i32 %a, -7"),
    "udiv of 16 bits": ("i16", "%d = or i16 %b, 1; %r = udiv i16 %a, %d"),
    "srem of 8 bits": ("i8", "%e = and i8 %b, -3; %d = or i8 %e, 1; %r = srem i8 %a, %d"),
    "ldexpf": ("float", "%n = bitcast float %b to i32; %r = call float @llvm.ldexp(float %a, i32 %n)"),
    "rounding to bf16": (
        "float",
        "%n = fptrunc float %a to bfloat; %r = fpext bfloat %n to float",
    ),
}
INEXACT = {
    "a / b": ("%r = fdiv float %a, %b", np.divide),
    "1 / a": ("%r = fdiv float 1.0, %a", lambda a, b: 1 / a),
    "a / 3": ("%r = fdiv float %a, 3.0", lambda a, b: a / 3),
    "sqrtf": ("%r = call float @llvm.sqrt(float %a)", lambda a, b: np.sqrt(a)),
}


def function(ty, body):
    lines = body.replace("; ", "\n")
    return parse_module(f"define {ty} @f({ty} %a, {ty} %b) {{\n{lines}\nret {ty} %r\n}}\n").functions[0]


def floats(seed, points):
    """Two rows of either sign, from 2^-60 to 2^60, so that no result is too small or too large."""
    random = np.random.default_rng(seed)
    sizes = random.integers(67 << 23, 187 << 23, (2, points), np.uint32)
    return sizes | random.integers(0, 2, (2, points), np.uint32) << 31


def worst_ulps(name, target, points):
    body, reference = INEXACT[name]
    words = floats(0, points)
    (found,) = on_simulator(function("float", body), target, words).view(np.float32)
    with np.errstate(invalid="ignore"):
        return ulps(found, reference(*words.view(np.float32).astype(float)), "fp32").max()


def wrong_results(name, target, points):
    compiled = function(*EXACT[name])
    words = floats(0, points) if compiled.return_type.text == "float" else random_words(0, 2, points)
    if name == "ldexpf":
        words[1] = np.random.default_rng(0).integers(-60, 60, points)
    elif compiled.return_type.text == "i32":  # Divisors of every length.
        words[1, ::2] >>= np.random.default_rng(0).integers(0, 32, len(words[1, ::2]), np.uint32)
    return np.count_nonzero(
        on_simulator(compiled, target, words) != on_host(compiled.module, {compiled: words})[compiled]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--points", type=int, default=1 << 20, metavar="N")
    points = parser.parse_args().points
    targets, rows = [load_target(name) for name in ("wormhole", "blackhole")], []
    for name in (*INEXACT, *EXACT):
        compiled = function(*EXACT[name]) if name in EXACT else function("float", INEXACT[name][0])
        rows.append([name])
        for target in targets:
            rows[-1] += [
                count(compile_function(compiled, target).program, Chip(target)).cycles,
                f"{wrong_results(name, target, points)} wrong"
                if name in EXACT
                else f"{worst_ulps(name, target, points):.2f} ULP",
            ]
    print(tabulate(rows, ["", "wormhole cycles", "at worst", "blackhole cycles", "at worst"], "pipe"))


if __name__ == "__main__":
    main()
