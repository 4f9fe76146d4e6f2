"""What becomes of branches and loops, and that the lanes still get the host's answers."""

import math
from pathlib import Path

import numpy as np
import pytest

from costmodel.errors import InputError
from costmodel.ir.reader import read_module
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler import Options, compile_function
from costmodel.sfpu.count import count
from tools.referees.sfpu import on_host, on_simulator, random_words

EXAMPLES = Path(__file__).parents[2] / "examples" / "sfpu"


def checked(module, target, words=None, **options):
    """The count of the module's first function, once it has been run against the host."""
    function, settings = module.functions[0], Options(effort=0, **options)
    words = random_words(0, len(function.arguments)) if words is None else words
    assert (
        on_simulator(function, target, words, settings).tolist()
        == on_host(module, {function: words})[function].tolist()
    )
    return count(compile_function(function, target, settings).program, Chip(target))


def test_gcd_at_the_hand_written_eight_cycles(target):
    function, options = read_module(EXAMPLES / "gcd.ll").functions[0], Options(max_trips=31)
    words = random_words(5, 2, 2048)
    words[words == 2**31] = 6
    words[:, :3] = [[2147483645, 3, 2**31 - 1], [3, 2147483645, 1]]
    expected = [math.gcd(*pair) for pair in words.view(np.int32).T.tolist()]
    assert on_simulator(function, target, words, options)[0].tolist() == expected
    (loop,) = count(compile_function(function, target, options).program, Chip(target)).loops
    assert (loop.trips, loop.cycles) == (31, 8)


def test_mandelbrot_at_eight_cycles(target):
    module = read_module(EXAMPLES / "mandelbrot.ll")
    function = module.functions[0]
    words = np.random.default_rng(0).uniform(-2, 1.2, (2, 4096)).astype(np.float32).view(np.uint32)
    found, expected = on_simulator(function, target, words), on_host(module, {function: words})[function]
    assert (found != expected).mean() < 0.002  # Points on the edge, where the rounding of a multiply-add tells.
    (loop,) = count(compile_function(function, target).program, Chip(target)).loops
    assert (loop.trips, loop.cycles) == (64, 8)


@pytest.mark.parametrize(
    ("loop", "trips"),
    [
        ("for (int i = 0; i < 40 && x != 1; i++) x = x & 1 ? 3 * x + 1 : x / 2;", [40]),  # One merged test.
        ("for (unsigned bit = 1u << 30; bit; bit >>= 1) if (x >= (y | bit)) y |= bit;", [31]),
        ("for (int i = 0; i < 50; i++) if (i < 20) x += y; else y ^= x << 1;", [20, 30]),
        ("for (int i = 0; i < 61; i++) if (i % 3 == 0) x += y; else y ^= x << 1;", [20]),
        ("for (int i = 0; i < 5; i++) for (int j = 0; j < i; j++) x += y ^ x >> 3;", [2, 3, 4]),
        ("for (int i = 0; i < 9; i++) for (int j = 0; j < 7; j++) { x += y >> j; if (x < y) return i; }", [9, 7]),
        ("for (unsigned n = 6; n != 1; n = n & 1 ? 3 * n + 1 : n / 2) x = x * 5 + y;", [8]),
        ("for (int i = 1; i < 20; i++) x = (x ^ y) + 1000 / i;", []),
        ("for (long i = 0; i < 33; i++) x = (x ^ y) + (x >> 5);", [33]),
        ("for (float t = 0; t < 3; t += 0.125f) x = (x ^ y) + (int)(t * 16);", [24]),
    ],
)
def test_the_driving_core_runs_counted_loops(from_c, target, loop, trips):
    module = from_c(f"unsigned f(unsigned x, unsigned y) {{ {loop} return x + y; }}", "-fno-unroll-loops")
    assert [each.trips for each in checked(module, target).loops] == trips


def test_a_billion_trips_are_solved_not_stepped(from_c, target):
    source = "int f(int x, int y) { for (int i = 0; i < 1000000000; i++) { x += y; y ^= x; } return x; }"
    program = compile_function(from_c(source, "-fno-unroll-loops").functions[0], target).program
    assert [(loop.trips, loop.cycles) for loop in count(program, Chip(target)).loops] == [(10**9, 2)]


@pytest.mark.parametrize("n", [0, 1, 7, 8, 23])
def test_a_given_argument_decides_branches_for_nothing(from_c, target, n):
    """clang unrolls this loop, and adds another for the remainder."""
    module = from_c(
        "unsigned f(unsigned x, int n, unsigned y) { if (n > 7) x = ~x; for (int i = 0; i < n; i++) x += x << 2 ^ y;"
        " return x; }"
    )
    words = random_words(0, 3)
    words[1] = n
    checked(module, target, words, arguments={"n": n})
    program = compile_function(module.functions[0], target, Options({"n": n})).program
    assert "SFPSETCC" not in repr(program) and "SFPENCC" not in repr(program)


def test_the_wide_closed_form_of_a_sum_is_the_driving_cores(from_c, target):
    module = from_c("unsigned f(unsigned x, int n) { for (int i = 0; i < n; i++) x += i; return x; }")
    words = random_words(0, 2)
    words[1] = 100_000
    assert "i33" in module.text and checked(module, target, words, arguments={"n": 100_000}).instructions <= 3


def test_the_closed_form_of_a_sum_in_the_lanes(from_c, target):
    module = from_c("unsigned f(unsigned x, unsigned n) { for (unsigned i = 0; i < n; i++) x += i; return x; }")
    assert "i33" in module.text and not checked(module, target).loops


@pytest.mark.parametrize(
    ("body", "trips"),
    [
        ("for (long long i = -70; i < 9000; i += 3) x = (x ^ x >> 3) + (i * i << 2); return x;", [3024]),
        ("long long i; for (i = 0; i < 300; i++) if ((x = x * 5 + 1) < 0x1000000) break; return i;", [300]),
        ("long long s = 0; for (int i = 0; i < 99; i++) x ^= x * 4 + s, s += 0x40000001; return x + (s >> 32);", [99]),
    ],
)
def test_lanes_keep_the_low_word_of_a_wide_counter(from_c, target, body, trips):
    module = from_c(f"unsigned f(unsigned x) {{ {body} }}", "-fno-unroll-loops")
    assert [each.trips for each in checked(module, target).loops] == trips


@pytest.mark.parametrize(
    "ending",
    ["return s >> 32;", "return s > 1000;", "switch (s) { case 1: return x + 1; case 33: x *= 3; case 1089: x ^= 9; }"],
)
def test_a_loop_carries_both_words_of_a_64_bit_integer(from_c, target, ending):
    loop = "unsigned long long s = 1; for (int i = 0; i < 20; i++, x >>= 1) if (x & 1) s *= 33;"
    module = from_c(f"unsigned f(unsigned x) {{ {loop} {ending} return x; }}", "-fno-unroll-loops")
    checked(module, target)


def test_a_64_bit_counter_is_solved_not_stepped(from_c, target):
    counter, trips = "long long i = -5; i < 6000000000; i += 3", len(range(-5, 6_000_000_000, 3))
    module = from_c(f"int f(int x, int y) {{ for ({counter}) {{ x += y; y ^= x; }} return x; }}", "-fno-unroll-loops")
    program = compile_function(module.functions[0], target).program
    assert [(loop.trips, loop.cycles) for loop in count(program, Chip(target)).loops] == [(trips, 2)]


@pytest.mark.parametrize(
    ("loop", "most_cycles"),
    [
        ("for (long long i = 4294967266; i != 4294967300; i += 2) x += i >> 5;", 3),  # The sum of 17 constants.
        ("for (long long i = 1LL << 40; i < (1LL << 40) + 6; i++) x += (long long)x * y >> (i & 31);", math.inf),
    ],
)
def test_a_loop_that_counts_beyond_a_word_is_written_out_if_that_is_better(from_c, target, loop, most_cycles):
    """Lanes could not do the second one's shift by a counter."""
    module = from_c(f"unsigned f(unsigned x, unsigned y) {{ {loop} return x; }}", "-fno-unroll-loops")
    counted = checked(module, target)
    assert "phi i64" in module.text and not counted.loops and counted.cycles <= most_cycles


def test_it_stays_a_loop_if_it_is_too_long_to_write_out(from_c, target):
    loop = "for (long long i = 1LL << 40; i < (1LL << 40) + 2000; i++) x += y, y ^= x;"
    module = from_c(f"unsigned f(unsigned x, unsigned y) {{ {loop} return x; }}", "-fno-unroll-loops")
    assert "phi i64" in module.text and [each.trips for each in checked(module, target).loops] == [2000]


@pytest.mark.parametrize("counter", ["(signed char)i > 20", "h > 0x70000000"])
def test_a_test_may_change_each_time_that_a_counter_wraps(from_c, target, counter):
    trips = 1300 if "char" in counter else 200
    loop = f"for (unsigned i = 0, h = 0; i < {trips}; i++, h += 0x9e3779b9) if ({counter}) x += y; else y ^= x << 1;"
    checked(from_c(f"unsigned f(unsigned x, unsigned y) {{ {loop} return x + y; }}", "-fno-unroll-loops"), target)


@pytest.mark.parametrize(
    ("body", "width"),
    [
        ("unsigned long long s = 0; for (unsigned long long i = 0; i < x % 1024; i++) s += i; return s ^ s >> 32;", 65),
        ("unsigned __int128 s = 1; for (int i = 0; i < 20; i++, x >>= 1) if (x & 1) s = s * 33 + y; return s;", 128),
    ],
)
def test_clangs_integers_of_over_64_bits(from_c, target, body, width):
    module = from_c(f"unsigned f(unsigned x, unsigned y) {{ {body} }}", "-fno-unroll-loops")
    assert f"i{width}" in module.text and checked(module, target).instructions


def test_lanes_cannot_divide_64_bit_integers(from_c, target):
    module = from_c("int f(int x, int y) { return ((long long)x << 20) / y; }")
    with pytest.raises(InputError, match=r"sdiv.*no 64-bit values"):
        compile_function(module.functions[0], target)


def test_the_table_that_clang_makes_of_a_crc_costs_what_its_loop_would(from_c, target):
    module = from_c(
        "unsigned f(unsigned c) { for (int i = 0; i < 32; i++) c = c & 1 ? c >> 1 ^ 0xEDB88320 : c >> 1; return c; }"
    )
    assert "crctable" in module.text and checked(module, target).cycles <= 32 * 8


@pytest.mark.parametrize("flag", ["-funroll-loops", "-fno-unroll-loops"])
def test_a_counter_picks_constants_from_an_array_for_nothing(from_c, target, flag):
    table = f"static const unsigned c[120] = {{{', '.join(str(n * n % 1009) for n in range(120))}}};"
    loop = "for (int i = 0; i < 120; i++) x = (x ^ x >> 3) + (y ^ c[i]);"
    counted = checked(from_c(f"unsigned f(unsigned x, unsigned y) {{ {table} {loop} return x; }}", flag), target)
    assert counted.cycles <= 120 * 7


def test_a_long_array_is_memory(from_c, target):
    module = from_c(f"int f(int x) {{ static const int c[] = {{{str(list(range(1025)))[1:-1]}}}; return c[x]; }}")
    with pytest.raises(InputError, match="all lanes share one address"):
        compile_function(module.functions[0], target)


def test_a_divergent_exit_needs_max_trips(from_c, target):
    module = from_c("unsigned f(unsigned x, unsigned y) { while (x) { y = y * 3 + x; x >>= 1; } return y; }")
    with pytest.raises(InputError, match=r"only divergent exits.*--max-trips"):
        compile_function(module.functions[0], target)
    assert [loop.trips for loop in checked(module, target, max_trips=32).loops] == [32]


def test_branches_nested_deeper_than_the_flag_stack(from_c, target):
    body = "x ^= y;"
    for bit in range(12):
        body = f"if (y >> {bit} & 1) {{ x += {bit}; {body} x = x * 3 ^ y; }} else x -= y >> {bit};"
    module = from_c(f"unsigned f(unsigned x, unsigned y) {{ {body} return x; }}")
    words = random_words(0, 2)
    words[1, :13] = [2**12 - 2**bit for bit in range(13)]
    assert checked(module, target, words).flag_stack_depth <= 8


@pytest.mark.parametrize("ty", ["int", "char", "float"])
def test_a_switch_that_clang_has_made_a_table(from_c, target, ty):
    cases = " ".join(f"case {n}: return {value};" for n, value in enumerate((17, 3, 92, 34, -9, 3, 5, 0, 65, 11)))
    module = from_c(f"{ty} f(int x) {{ switch (x) {{ {cases} default: return 1; }} }}")
    assert "@switch.table" in module.text
    checked(module, target)


def test_spills_are_counted_or_refused(from_c, target):
    names = "abcdefghkl"
    mixing = " ".join(f"{a} += {b} ^ {b} >> 3;" for a, b in zip(names, names[1:] + "a", strict=True))
    module = from_c(
        f"int f({', '.join('int ' + n for n in names)}) {{ for (int i = 0; i < 50; i++) {{ {mixing} }} return a; }}",
        "-fwrapv",
    )
    assert checked(module, target).stores >= 50
    with pytest.raises(InputError, match=r"out of registers at %\S+: 1\d words are live.*%b\.addr"):
        compile_function(module.functions[0], target, Options(may_spill=False))


def test_the_driving_core_rounds_a_fused_sum_once(from_c, target):
    """The product is halfway between two floats, and only the tiny addend takes it to the upper one."""
    test = "__builtin_fmaf(t, 1 + 0x1p-12f, 0x1p-80f) > t * (1 + 0x1p-12f)"
    loop = f"for (float t = 1 + 0x1p-12f; t < 8; t *= 2) if ({test}) x = x * 3 + y; else y ^= x;"
    flags = "-fno-unroll-loops", "-fno-math-errno"
    checked(from_c(f"unsigned f(unsigned x, unsigned y) {{ {loop} return x + y; }}", *flags), target)
