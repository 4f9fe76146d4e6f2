"""Trip counts and block weights against running the loops."""

import math
import operator
import random
import re
import struct
import subprocess

import pytest

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.constants import Constants
from costmodel.analysis.loops import analyze_loops, block_weights
from costmodel.analysis.ssa import SsaView
from costmodel.analysis.wrapping import first_iteration
from costmodel.ir.reader import parse_module
from costmodel.llvm.api import execute
from costmodel.llvm.passes import Pipeline
from costmodel.workflows.inputs import optimize_module

PREDICATES = ["eq", "ne", *(sign + order for sign in "us" for order in ("lt", "le", "gt", "ge"))]


def test_first_iteration_by_stepping():
    rng = random.Random(0)
    for _ in range(4000):
        bits, predicate, outcome = rng.randint(1, 7), rng.choice(PREDICATES), rng.random() < 0.5
        start, step, limit = (rng.randrange(-(2**bits), 2**bits) for _ in range(3))
        half = 2 ** (bits - 1) * (predicate[0] == "s")
        bound, *values = ((n + half) % 2**bits - half for n in (limit, *(start + k * step for k in range(2**bits))))
        compare = getattr(operator, predicate[-2:])
        expected = next((k for k, value in enumerate(values) if compare(value, bound) == outcome), None)
        assert first_iteration(start, step, predicate, limit, bits, outcome=outcome) == expected


def test_a_wide_counter_is_not_stepped_through():
    assert first_iteration(0, 3, "ne", 1, 4096, outcome=False) == pow(3, -1, 2**4096)


def random_loop(rng):
    ty = rng.choice(["int", "unsigned", "long", "unsigned char", "signed char", "short"])
    low, high, step = rng.randint(0, 20), rng.randint(40, 110), rng.randint(1, 7)
    return rng.choice(
        [
            f"for ({ty} i = {low}; i < {high}; i += {step}) TICK;",
            f"for ({ty} i = {high}; {low + 8} <= i; i -= {step}) TICK;",
            f"{ty} n = {high}; for ({ty} i = 0; i != n - {low}; i++) TICK;",
            f"{ty} i = {low}; do TICK; while (++i <= {high});",
            f"{ty} i = {high}; while (i--) TICK;",
            f"for (unsigned char i = {low}; i != {high}; i += {2 * step + 1}) TICK;",
            f"for (int i = {low};; i++) {{ TICK; if (i + 2 > {high}) break; out[1] = i; }}",
            f"for (volatile int *p = out; p < out + {high}; p += {step}) TICK;",
            f"for (int i = 0; i < {step}; i++) for ({ty} j = {low}; j < {high}; j++) TICK;",
        ]
    )


def compile_and_run(loops, llvm_tool):
    """The -O0 module, with a function for each loop, and how often each ticks."""
    source = "".join(f"void f{n}(volatile int *out) {{ {loop} }}\n" for n, loop in enumerate(loops))
    command = [llvm_tool("clang"), "-DTICK=*out += 1", "-S", "-emit-llvm", "-xc", "-", "-o-"]
    module = parse_module(subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout)
    results = execute(module.text, [(function.name, bytes(8)) for function in module.functions])
    return module, [struct.unpack("ii", result)[0] for result in results]


UNUSUAL = [
    "for (int s = 128; s > 0; s >>= 1) TICK;",
    "for (unsigned long s = 1; s; s <<= 1) TICK;",
    "for (int s = -1000; s % 7 != -1; s /= 3) TICK;",
    "for (signed char s = 3; s > 0; s *= 3) TICK;",
    "for (int i = 0, j = 90; i < j; i++, j -= 2) TICK;",
    "for (int i = 0; i * i < 900; i++) TICK;",
    "for (int i = 0; i < 50 && i + 3 < 40; i++) TICK;",
    "for (int i = 0; !(i >= 900); i++) TICK;",
    "int n = 1 << 12, m = n / 3; for (int i = 0; i < m; i++) TICK;",
    "for (int i = 0;; i++) switch (i) { case 70: return; default: TICK; }",
    "_Bool go = 1; for (int i = 0; go; go = ++i < 60) TICK;",
    "int i = 0; while (i < 40) { TICK; if (((int *)out)[1]) out[1] = ++i; else i += 1; }",
    "for (int s = 64; s; s /= 2) for (int j = 0; j < 300; j++) TICK;",
    "int i = 0; while (1) { TICK; if (++i == 500) break; }",
]


@pytest.mark.parametrize("pipeline", [Pipeline(), Pipeline(0, ("ssa",)), Pipeline(2)], ids=str)
def test_weights_count_what_really_runs(pipeline, llvm_tool):
    rng = random.Random(0)
    loops = [*(random_loop(rng) for _ in range(45)), *UNUSUAL]
    module, counts = compile_and_run(loops, llvm_tool)
    for loop, function, count in zip(loops, optimize_module(module, pipeline).functions, counts, strict=True):
        found = analyze_loops(function)
        weights = block_weights(function, found)
        ticks = sum(weights[each.block] for each in function.instructions() if "load volatile" in each.text)
        assert ticks == count, loop
        if not pipeline.level and "case" not in loop:
            assert ticks == math.prod(each.trips for each in found), loop


def random_statement(rng, depth=2):
    def term():
        return rng.choice(["i", "a", "b", "a", "b", "out[1]", *map(str, rng.sample(range(1, 9), 2))])

    test = f"({term()} {rng.choice('+^&*')} {term()}) % 16 {rng.choice(['==', '>'])} {rng.randint(8, 15)}"
    simple = [f"{rng.choice('ab')} = {term()} {rng.choice('+-*^|')} {term()};", f"if ({test}) break;"]
    if not depth:
        return rng.choice([*simple, "continue;", "a >>= 1;", "b += 3;"])
    first, second = (random_statement(rng, depth - 1) for _ in range(2))
    nested = [f"if ({test}) {{ {first} }} else {{ {second} }}", f"for (int j = 0; j < 2; j++) {{ {first} }}"]
    return rng.choice([*simple, *nested, f"switch (a & 3) {{ case 1: {first} case 2: {second} }}"])


@pytest.mark.parametrize("pipeline", [Pipeline(), Pipeline(0, ("ssa", "instcombine"))], ids=str)
def test_no_bound_is_wrong_in_random_loops(pipeline, llvm_tool):
    rng, start = random.Random(0), "unsigned i = 0, a = 77; unsigned char b = 3; for (;; i++) { *out += 1;"
    loops = [
        f"{start} if (i * i > 900) break; {' '.join(random_statement(rng) for _ in range(3))} }}" for _ in range(60)
    ]
    module, ticks = compile_and_run(loops, llvm_tool)
    exact = 0
    for text, function, count in zip(loops, optimize_module(module, pipeline).functions, ticks, strict=True):
        for loop in analyze_loops(function)[:1]:
            assert loop.trips in (None, count) and count <= loop.max_trips, text
            exact += loop.trips is not None
    assert exact > 20


def test_folding_agrees_with_llvm(llvm_tool):
    rng, bodies = random.Random(0), []
    for _ in range(600):
        a, b = (rng.choice([rng.randrange(-128, 128), rng.randrange(1, 8)]) for _ in range(2))
        checked = f"%c = call {{i8, i1}} @llvm.{rng.choice('su')}{rng.choice(['add', 'sub', 'mul'])}.with.overflow.i8"
        bodies += rng.choices(
            [
                f"%r = {rng.choice(['add', 'sub', 'mul', 'and', 'or', 'xor'])} i8 {a}, {b}",
                f"%r = {rng.choice(['udiv', 'sdiv', 'urem', 'srem', 'shl', 'lshr', 'ashr'])} i8 {a}, {b}",
                f"%c = icmp {rng.choice(PREDICATES)} i8 {a}, {b}\n %r = select i1 %c, i8 {a}, i8 5",
                f"%r = call i8 @llvm.{rng.choice('su')}{rng.choice(['min', 'max'])}.i8(i8 {a}, i8 {b})",
                f"%c = trunc i8 {a} to i3\n %r = {rng.choice('sz')}ext i3 %c to i8",
                f"{checked}(i8 {a}, i8 {b})\n %r = extractvalue {{i8, i1}} %c, 0",
                f"{checked}(i8 {a}, i8 {b})\n %o = extractvalue {{i8, i1}} %c, 1\n %r = zext i1 %o to i8",
            ]
        )
    module = parse_module("".join(f"define i8 @f{n}() {{\n{body}\nret i8 %r\n}}\n" for n, body in enumerate(bodies)))
    command = [llvm_tool("opt"), "-S", "-passes=instsimplify"]
    folded = subprocess.run(command, input=module.text, capture_output=True, text=True, check=True).stdout
    for body, function, answer in zip(bodies, module.functions, re.findall(r"ret i8 (\S+)", folded), strict=True):
        ours = Constants(control_flow(function).nest, SsaView(function)).of(function.blocks[0].instructions[-2])
        assert ours == (None if answer == "poison" else int(answer) % 256), body


def only_loop(body, start="0"):
    text = f"""
declare i1 @ask()
declare i32 @pure(i32) memory(none)
define void @f(i32 %n, ptr %p) personality ptr @ask {{
entry:
  br label %loop
loop:
  %i = phi i32 [ {start}, %entry ], [ %next, %latch ]
{body}
exit:
  ret void
}}"""
    [loop] = analyze_loops(parse_module(text).functions[0])
    return loop


def latch(step="add i32 %i, 1", test="ult i32 %next, 10"):
    return f"latch:\n %next = {step}\n %more = icmp {test}\n br i1 %more, label %loop, label %exit"


@pytest.mark.parametrize(
    ("end", "start", "steps", "trips"),
    [
        (latch(), "0", [1], 10),
        (latch(), "%n", [1], None),
        (latch(test="ult i32 %next, %n"), "0", [1], None),
        (latch("add i32 %n, %i"), "0", ["%n"], None),
        (latch("add i32 %half, %n").replace(":", ":\n %half = add i32 %i, %n"), "0", ["2 * %n"], None),
        (latch("sub i32 %n, %i"), "0", [], None),
        (latch("add i32 %i, %i"), "1", [], 4),
        (latch("add i32 %i, %i"), "0", [], None),
        (latch("add i32 %i, %i"), "%n", [], None),
        (latch("add nsw i32 %i, 3\n %end = add nsw i32 %n, 900", "slt i32 %next, %end"), "%n", [3], 300),
        (latch("add nsw i32 %i, 3\n %end = add i32 %n, 900", "slt i32 %next, %end"), "%n", [3], None),
        (latch("add i32 %i, 7\n %end = add nsw i32 %n, 900", "slt i32 %next, %end"), "%n", [7], None),
        (latch("add i32 %i, 2", "ne i32 %next, 7"), "0", [2], None),
        (latch("sub i32 %i, 1", "ne i32 %next, 0"), "0", [-1], 2**32),
    ],
)
def test_steps_and_trips(end, start, steps, trips):
    loop = only_loop(f"br label %latch\n{end}", start)
    assert ([induction.step for induction in loop.inductions], loop.trips) == (steps, trips)


def test_another_exit_leaves_only_an_upper_bound():
    loop = only_loop(f"%stop = call i1 @ask()\n br i1 %stop, label %exit, label %latch\n{latch()}")
    assert (loop.trips, loop.max_trips) == (None, 10)


def test_an_unknown_half_of_a_condition_leaves_only_an_upper_bound():
    test = "%low = icmp ult i32 %next, 10\n %more = icmp ult i32 %next, %n\n %both = select i1 %more, i1 %low, i1 false"
    loop = only_loop(
        f"br label %latch\nlatch:\n %next = add i32 %i, 1\n {test}\n br i1 %both, label %loop, label %exit"
    )
    assert (loop.trips, loop.usual_trips, loop.max_trips) == (None, None, 10)


@pytest.mark.parametrize(("limit", "trips"), [(100, 100), (100_000, None)])
def test_a_counter_as_rustc_writes_it(limit, trips):
    text = f"""
define void @f() {{
start:
  %i = alloca [4 x i8]
  store i32 0, ptr %i
  br label %test
test:
  %now = load i32, ptr %i
  %more = icmp slt i32 %now, {limit}
  br i1 %more, label %body, label %done
body:
  %sum = call {{i32, i1}} @llvm.sadd.with.overflow.i32(i32 %now, i32 1)
  %next = extractvalue {{i32, i1}} %sum, 0
  %overflows = extractvalue {{i32, i1}} %sum, 1
  br i1 %overflows, label %panic, label %latch
latch:
  store i32 %next, ptr %i
  br label %test
panic:
  unreachable
done:
  ret void
}}"""
    [loop] = analyze_loops(parse_module(text).functions[0])
    assert ([each.step for each in loop.inductions], loop.trips, loop.max_trips) == ([1], trips, limit)


@pytest.mark.parametrize(
    ("check", "runs"),
    [
        ("invoke i1 @ask() to label %latch unwind label %out\nout:\n %e = landingpad ptr cleanup\n ret void", 10),
        ("%ok = call i1 @ask()\n br i1 %ok, label %latch, label %out\nout:\n unreachable", 10),
        ("%ok = call i1 @ask()\n br i1 %ok, label %latch, label %out\nout:\n ret void", 1),
        ("%ok = call i1 @ask()\n br i1 %ok, label %latch, label %exit", 1),
    ],
)
def test_weights_suppose_that_nothing_throws_or_aborts(check, runs):
    loop = only_loop(f"{check}\n{latch()}")
    header = loop.cycle.header
    assert (loop.trips, block_weights(header.function, [loop])[header]) == (None, runs)


def test_an_exit_that_some_iterations_skip_bounds_nothing():
    loop = only_loop("""
  %next = add i32 %i, 1
  %skip = call i1 @ask()
  br i1 %skip, label %latch, label %test
test:
  %done = icmp eq i32 %i, 5
  br i1 %done, label %exit, label %latch
latch:
  br label %loop""")
    assert loop.max_trips is None


@pytest.mark.parametrize(
    ("writer", "expected"), [("", "%a %b %c %d"), ("store i32 %i, ptr %p", "%a %b"), ("call i1 @ask()", "%a %b")]
)
def test_a_load_is_invariant_only_if_nothing_writes(writer, expected):
    loop = only_loop(f"""
  %a = mul i32 %n, 3
  %b = call i32 @pure(i32 %a)
  %c = load i32, ptr %p
  %d = add i32 %c, %b
  %e = add i32 %d, %i
  {writer}
  br label %latch
{latch()}""")
    assert " ".join(each.name for each in loop.invariants) == expected
