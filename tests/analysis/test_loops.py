"""Trip counts and block weights against running the loops."""

import operator
import random
import struct
import subprocess

import pytest

from costmodel.analysis.loops import analyze_loops, block_weights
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


@pytest.mark.parametrize("pipeline", [Pipeline(), Pipeline(0, ("ssa",)), Pipeline(2)], ids=str)
def test_weights_count_what_really_runs(pipeline, llvm_tool):
    rng = random.Random(0)
    loops = [random_loop(rng) for _ in range(45)]
    source = "".join(f"void f{n}(volatile int *out) {{ {loop} }}\n" for n, loop in enumerate(loops))
    command = [llvm_tool("clang"), "-DTICK=*out += 1", "-S", "-emit-llvm", "-xc", "-", "-o-"]
    module = parse_module(subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout)
    results = execute(module.text, [(function.name, bytes(8)) for function in module.functions])
    for loop, function, result in zip(loops, optimize_module(module, pipeline).functions, results, strict=True):
        weights = block_weights(function, analyze_loops(function))
        ticks = sum(weights[each.block] for each in function.instructions() if "load volatile" in each.text)
        assert ticks == struct.unpack("ii", result)[0], loop


def only_loop(body, start="0"):
    text = f"""
declare i1 @ask()
declare i32 @pure(i32) memory(none)
define void @f(i32 %n, ptr %p) {{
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
        (latch("sub i32 %n, %i"), "0", [], None),
        (latch("add i32 %i, %i"), "1", [], None),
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
