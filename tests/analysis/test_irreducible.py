"""Where we and LLVM 22 disagree on irreducible cycles, running the lanes under every choice of header decides."""

import pytest

from bench_divergence import llvm_divergent, seen_to_differ
from costmodel.analysis.divergence import analyze_divergence
from costmodel.ir.reader import parse_module
from costmodel.tables.loading import load_target
from random_functions import HEADER, function_text, terminator

UNIFORM, DIVERGENT = "%a", "%lane"


def verdicts(blocks):
    """What differs, what we call divergent and what LLVM does. A block is (lines, successors, what it branches on)."""
    bodies = []
    for node, (lines, targets, source) in enumerate(blocks):
        test = [f"%m{node} = add i32 {source}, 0", f"%s{node} = urem i32 %m{node}, 5"]
        test.append(f"%t{node} = icmp ult i32 %s{node}, 2")
        bodies.append([*lines, *(test if source else ()), terminator(targets, f"%t{node}")])
    bodies[0].insert(0, "%lane = call i32 @llvm.amdgcn.workitem.id.x()")
    module = parse_module(HEADER + function_text("amdgpu_kernel void @f(i32 %a)", bodies))
    [function] = module.functions
    ours = {value.name for value in analyze_divergence(function, load_target("gfx900")).values}
    return seen_to_differ(function, runs=40), ours, llvm_divergent(module, "gfx900")["f"]


@pytest.fixture(autouse=True)
def needs_opt(llvm_tool):
    llvm_tool("opt")


def test_a_natural_loop_whose_header_may_head_the_whole_cycle():
    """If %b1 is the header, lanes that went round by %b2 meet those that stayed, and leave for %b3 apart."""
    differing, ours, llvm = verdicts(
        [
            ([], [1, 2], UNIFORM),
            (["%edge = phi i32 [ 0, %b0 ], [ 1, %b1 ], [ 2, %b2 ]"], [2, 1], DIVERGENT),
            (["%inside = add i32 %a, 0"], [3, 1], UNIFORM),
            (["%after = xor i32 %inside, 1"], [], None),
        ]
    )
    assert {"%edge", "%after"} <= differing == ours
    assert ours - llvm == {"%edge"} and llvm <= ours


def test_a_natural_loop_whose_header_never_does():
    """%b1 dominates %b3, so lanes leave the outer cycle together. LLVM stops before its labels reach that exit."""
    differing, ours, llvm = verdicts(
        [
            ([], [1, 2], UNIFORM),
            ([], [3], None),
            (["%inside = add i32 %a, 0"], [4, 1], UNIFORM),
            (["%edge = phi i32 [ 0, %b1 ], [ 1, %b3 ]"], [2, 3], DIVERGENT),
            (["%after = xor i32 %inside, 1"], [], None),
        ]
    )
    assert differing == ours
    assert llvm - ours == {"%after"} and ours <= llvm


def test_an_exit_into_another_cycle():
    """LLVM compares depths to find the cycle that %b4 leaves for %b5, and so blames the inner one, not the outer."""
    differing, ours, llvm = verdicts(
        [
            ([], [1, 3], UNIFORM),
            (["%inner = add i32 %a, 0"], [2, 4], UNIFORM),
            (["%between = xor i32 %inner, 1"], [3], None),
            ([], [6, 4], UNIFORM),
            (["%last = add i32 %a, 0"], [5, 1], DIVERGENT),
            (["%after = xor i32 %last, 1"], [5, 6], UNIFORM),
            ([], [], None),
        ]
    )
    assert differing == ours and "%after" in ours
    assert llvm - ours == {"%between"}
