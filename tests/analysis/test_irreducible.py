"""Where we and LLVM 22 disagree on irreducible cycles, running the lanes under every choice of header decides."""

import pytest

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.divergence import analyze_divergence
from costmodel.ir.reader import parse_module
from costmodel.tables.loading import load_target
from tools.bench.divergence import llvm_divergent, random_module, seen_to_differ
from tools.referees.random_functions import HEADER, function_text, terminator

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


def blamed_by_llvm(function, divergence):
    """The cycles that LLVM takes to be left apart for either of those two reasons."""
    nest = control_flow(function).nest
    for branch in divergence.branches:
        around = [cycle for cycle in nest.cycles if branch in cycle]
        for cycle in around:
            has_inner_loop = around[-1].reducible and not cycle.reducible
            into_another = any((other := nest.innermost(block)) and other not in around for block in cycle.exits)
            if has_inner_loop or into_another:
                yield cycle


def test_what_only_llvm_calls_divergent_starts_there_and_never_differs():
    module = random_module([2518, 2858, 3134], reducible=False)
    theirs = llvm_divergent(module, "gfx900")
    for function in module.functions:
        divergence = analyze_divergence(function, load_target("gfx900"))
        extra = theirs[function.name] - {value.name for value in divergence.values}
        carried_out = {
            user.name
            for cycle in blamed_by_llvm(function, divergence)
            for value in function.instructions()
            for user in value.users
            if value.block in cycle and user.block not in cycle
        }
        assert extra & carried_out and not extra & seen_to_differ(function, runs=15), function.name


@pytest.mark.parametrize(("seed", "phi"), [(100112, "%p2.0"), (100206, "%p1.0"), (100926, "%p5.0")])
def test_a_natural_loop_with_one_latch_has_no_join_at_its_header(seed, phi):
    """Lanes in one iteration all came by the same edge. LLVM errs with an irreducible cycle in or around it."""
    module = random_module([seed], reducible=False)
    [function] = module.functions
    [value] = (each for each in function.instructions() if each.name == phi)
    loop = control_flow(function).nest.innermost(value.block)
    assert loop.reducible and loop.header is value.block and len(loop.latches) == 1
    assert phi in llvm_divergent(module, "gfx900")[function.name] - seen_to_differ(function, runs=10)
    assert not analyze_divergence(function, load_target("gfx900")).is_divergent(value)
