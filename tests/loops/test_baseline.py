"""The plan `llvm` is what clang -O3 makes of the source, and our plans survive clang -O3."""

import re

import pytest

from costmodel import load_target
from costmodel.analysis.workloads import Workload
from costmodel.tti.timing import time_function
from costmodel.workflows.judge.subjects import Subject
from costmodel.workflows.judge.versions import versions_of
from costmodel.workflows.pipeline import optimized as o3
from tools.referees.loop_kernels import LoopKernel, module_source
from tools.referees.whole_calls import call_cycles, clang, planned, traces, wrong_results

pytestmark = pytest.mark.usefixtures("emulators")

EACH = "for (size_t i = 0; i < n; i++)"
COUNT = LoopKernel("", "u32", "u16", f"u32 s = 0; {EACH} s += a[i] != b[i]; return s;")
PAIRS = "u32 s = 0, t = 0; for ({}) s += a[i] * a[i], t += a[i + 1]; return s ^ t;"


def optimized(work, language, text):
    return clang(work.target, "-O3", "-S", "-emit-llvm", "-fno-slp-vectorize", "-x", language, "-", "-o-", stdin=text)


@pytest.mark.parametrize(
    "body",
    [
        PAIRS.format("size_t i = 0; i + 2 <= n; i += 2"),
        PAIRS.format("int i = 0; i + 2 <= (int)n; i += 2"),
        PAIRS.format("size_t i = 0; i + 1 < n; i += 2"),
        "u32 s = 0; for (const u32 *e = a + n; a + 2 <= e; a += 2) s += a[0] * a[1]; return s;",
    ],
)
def test_llvms_plan_is_vectorized_where_clang_vectorizes_the_source(x86, body):
    work = planned(x86, [LoopKernel("", "u32", "u32", body)], advice=True)
    is_vectorized = "x i32>" in optimized(work, "c", module_source(work.kernels))
    [decision] = work.plans.loops
    assert ("vector.body" in decision.plans["llvm"].text) == is_vectorized
    assert is_vectorized or decision.pragma is None


def test_llvms_loop_that_leaves_at_a_nan_is_priced_without_one(x86):
    body = f"f32 m = k; {EACH} m = __builtin_fmaxf(m, a[i]); return m;"
    work = planned(x86, [LoopKernel("", "f32", "f32", body)])
    [[(theirs, _)]] = call_cycles(work, [1000])
    assert work.plans.loops[0].plans["llvm"].cycles(1000) == pytest.approx(theirs, rel=0.4)


@pytest.mark.parametrize("target", ["x86-64-v3", "riscv64-v"])
def test_records_with_unused_fields_are_still_loaded_whole_after_o3(target):
    grey = "s += (77 * a[4 * i] + 150 * a[4 * i + 1] + 29 * a[4 * i + 2]) >> 8;"
    heads = (EACH, "for (size_t i = n; i-- > 0;)")
    kernels = [LoopKernel("", "u32", "u8", f"u32 s = 0; {head} {grey} return s;", span=4) for head in heads]
    work = planned(load_target(target), kernels)
    for decision in work.plans.loops:
        decision.choice = next(name for name in [*decision.plans][2:] if "-nx" not in name)
    loaded = {int(each) for each in re.findall(r"= load <(\d+) x i8>", optimized(work, "ir", work.text))}
    assert loaded and all(lanes % 4 == 0 for lanes in loaded)
    assert wrong_results(work) == {}


def test_a_set_of_characters_in_a_constants_bits_takes_byte_lanes(x86):
    words = "int gap = a[i] == ' ' || a[i] == '\\n' || a[i] == '\\t'; s += !gap && !inside; inside = !gap;"
    digits = "s += a[i] == 1 || a[i] == 3 || a[i] == 7 || a[i] == 20;"
    bodies = (f"size_t s = 0; int inside = 0; {EACH} {{ {step} }} return s;" for step in (words, digits))
    work = planned(x86, [LoopKernel("", "size_t", "u8", body) for body in bodies])
    assert [each.chosen.width for each in work.plans.loops] == [32, 32]
    assert wrong_results(work) == {}


def test_a_counter_that_follows_another_needs_no_peeling():
    step = "b[i] = a[i] >> 1; b[i + 1] = a[i + 1] >> 1; s += a[i] + a[i + 1];"
    body = f"u32 s = 0; for (size_t i = 0; i + 2 <= n; i += 2) {{ {step} }} return s;"
    work = planned(load_target("aarch64"), [LoopKernel("", "u32", "u8", body, stores=True)], force="partial")
    assert work.plans.loops[0].is_rewritten
    assert wrong_results(work) == {}


def test_a_folded_tail_becomes_mves_predicated_loop():
    kernel = LoopKernel("", "u32", "u16", f"u32 s = 0; {EACH} s += a[i] >> 5; return s;")
    work = planned(load_target("cortex-m55"), [kernel], force="in-loop-8x1-masked")
    assert work.plans.loops[0].is_rewritten
    assert "letp" in clang(work.target, "-O3", "-S", "-x", "ir", "-", "-o-", stdin=work.text)


def test_counts_of_masks_stay_scalar_after_o3():
    kernel = LoopKernel("", "size_t", "f32", f"size_t s = 0; {EACH} s += a[i] <= k; return s;")
    work = planned(load_target("x86-64-v4"), [kernel], force="packed")
    assembly = clang(work.target, "-O3", "-S", "-x", "ir", "-", "-o-", stdin=work.text)
    assert "popcnt" in assembly and "vpinsr" not in assembly


def test_an_input_that_a_plan_declines_costs_what_llvms_code_does_and_more(x86):
    [decision] = planned(x86, [COUNT]).plans.loops
    guarded = decision.pricer.of_plan(decision.chosen.plan.behind(48))
    assert guarded.cycles(37) > decision.plans["llvm"].cycles(37) > decision.chosen.cycles(37)
    assert not guarded.plan.shorter


def test_a_short_array_passes_no_more_branches_than_in_clangs_code(x86):
    lengths = (1, 3, 4, 7, 8, 12, 16)
    calls = traces(planned(x86, [COUNT]), lengths)
    branches = [sum(line.startswith("j") for line in call) for call in calls]
    assert all(ours <= clangs for clangs, ours in zip(branches[::2], branches[1::2], strict=True))


def test_llvm_does_not_mask_the_few_trips_that_a_plan_declines(x86):
    work = planned(x86, [LoopKernel("", "size_t", "f32", f"size_t s = 0; {EACH} s += a[i] < k; return s;")])
    assert work.plans.loops[0].is_rewritten
    assert "maskmov" not in clang(x86, "-O3", "-S", "-x", "ir", "-", "-o-", stdin=work.text)


def test_a_last_vector_overlaps_the_first_also_where_each_is_reduced_at_once():
    kernel = LoopKernel("", "u32", "u32", f"u32 s = 0; {EACH} s += __builtin_popcount(a[i]); return s;")
    [decision] = planned(load_target("znver5"), [kernel], force="in-loop-8x1-overlap").plans.loops
    plan = decision.chosen
    [tail] = (block for block, runs in plan.runs(13)[0].items() if runs and not plan.runs(8)[0][block])
    timing = time_function(decision.pricer.abilities.tti, plan.function)
    first, last = timing.loops[0].chain.cycles, timing.blocks[tail].latency
    assert max(first, last) <= plan.cycles(13) < 0.75 * (first + last)


@pytest.mark.parametrize(
    ("result", "element", "body"),
    [
        pytest.param("u32", "u16", "s += a[i] != b[i];", id="the opposite compare is inverted"),
        pytest.param("u32", "u16", "s += (a[i] & 0xc0) != 0x80 ? a[i] : 0;", id="a select of zero is an and"),
        pytest.param("size_t", "i32", "if (a[i] > a[s]) s = i;", id="a slow select becomes a branch"),
        pytest.param("i16", "i16", "if (a[i] == b[i]) s = b[i];", id="a select waits for no copy"),
    ],
)
def test_the_tables_gain_is_that_of_the_compiled_code(x86, result, element, body):
    work = planned(x86, [LoopKernel("", result, element, f"{result} s = 0; {EACH} {body} return s;")])
    [decision], module = work.plans.loops, work.plans.loops[0].function.module
    versions = versions_of([o3(module, x86), o3(module, x86, work.text)], ["kernel0"], x86)
    before, after = (Subject.of(decision.function, [decision]).cycles(each["kernel0"]) for each in versions)
    assert decision.cycles("llvm") == pytest.approx(before, rel=0.25)
    assert decision.speedup == pytest.approx(before / after, rel=0.3)


@pytest.mark.parametrize(
    ("target", "body", "waiting"),
    [
        ("znver5", "u8 s = k; {} s = a[i] < s ? a[i] : s; return s;", r"vpternlogd\s+\$255"),
        ("x86-64-v3", "u32 s = 0; {} s += a[i] != k; return s;", r"mov[bw]\s+\$"),
    ],
)
def test_no_instruction_waits_for_the_last_value_of_its_register(target, body, waiting):
    work = planned(load_target(target), [LoopKernel("", "u32", "u8", body.format(EACH))])
    assert work.plans.loops[0].is_rewritten
    assert not re.search(waiting, clang(work.target, "-O3", "-S", "-x", "ir", "-", "-o-", stdin=work.text))


def test_the_judge_counts_each_trip_of_a_remainder_with_two_entries(x86):
    """qemu's trace has the instructions that clang's code executes."""
    work = planned(x86, [COUNT])
    module = work.plans.loops[0].function.module
    [versions] = versions_of([o3(module, x86)], ["kernel0"], x86)
    executed = len(traces(work, [3])[0])
    assert versions["kernel0"].call(Workload(3)).instructions == pytest.approx(executed, abs=4)
