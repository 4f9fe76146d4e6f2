"""Divergence against LLVM's analysis, and against running the lanes."""

import pytest

from costmodel.analysis import joins
from costmodel.analysis.cfg import control_flow
from costmodel.analysis.divergence import analyze_divergence
from costmodel.ir.reader import parse_module
from costmodel.tables.loading import load_target
from tools.bench.divergence import (
    KERNELS,
    agreement,
    compare,
    compile_opencl,
    llvm_divergent,
    random_module,
    seen_to_differ,
)
from tools.referees.random_functions import HEADER
from tools.referees.random_opencl import random_source

GPU = load_target("gfx900")


def divergent(function, target=GPU):
    return {value.name for value in analyze_divergence(function, target).values}


@pytest.fixture(scope="module")
def modules():
    return {reducible: random_module(range(100), reducible=reducible) for reducible in (True, False)}


@pytest.mark.parametrize(("reducible", "least"), [(True, 0.995), (False, 0.95)])
def test_agrees_with_llvm_on_random_control_flow(modules, reducible, least, llvm_tool):
    llvm_tool("opt")
    counts = compare(modules[reducible], "gfx900")[reducible]
    assert counts["functions"] == 100 and 0.2 < counts["divergent"] / counts["values"] < 0.8
    assert agreement(counts) >= least


@pytest.mark.parametrize(("cpu", "level"), [("gfx900", 0), ("gfx900", 2), ("gfx1201", 2)])
def test_agrees_with_llvm_on_opencl(cpu, level, llvm_tool):
    llvm_tool("opt"), llvm_tool("clang")
    counts = compare(compile_opencl(KERNELS.read_text() + random_source(range(3)), cpu, level), cpu)
    assert counts[True]["divergent"] > 200
    assert agreement(counts[True]) == agreement(counts[False]) == 1


@pytest.mark.parametrize("reducible", [True, False])
def test_nothing_uniform_differs_in_lock_step(modules, reducible):
    seen = 0
    for function in modules[reducible].functions:
        differing = seen_to_differ(function, runs=1)
        assert differing <= divergent(function), function.name
        seen += len(differing)
    assert seen > 700


@pytest.mark.parametrize("reducible", [True, False])
def test_shortcuts_change_nothing(modules, reducible, monkeypatch):
    results = []
    for steps in (0, 3, 10**9):
        monkeypatch.setattr(joins, "LONG_WALK", steps)
        results.append([divergent(function) for function in modules[reducible].functions])
    assert results[0] == results[1] == results[2]


def test_every_chain_ends_at_a_source(modules):
    kinds = set()
    for function in modules[False].functions[:40]:
        divergence = analyze_divergence(function, GPU)
        for value in divergence.values:
            steps = list(divergence.chain(value))
            assert steps[-1][0].name == "%lane"
            assert all(cause.origin in at.operands for at, cause in steps if cause.kind == "data")
            kinds |= {cause.kind for _, cause in steps}
    assert kinds == {"source", "data", "sync", "temporal", "irreducible"}


# In each, %wrong differs between lanes that run it together, and LLVM 22 calls it uniform.
LLVM_MISSES = {
    "a divergent branch in the header, with the exit behind a uniform one": """
  br label %header
header:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %next = add i32 %i, 1
  %waiting = icmp ult i32 %i, %lane
  br i1 %waiting, label %latch, label %leaving
leaving:
  %never = icmp ult i32 %a, 0
  br i1 %never, label %latch, label %exit
latch:
  br label %header
exit:
  %wrong = add i32 %i, 0
  ret void""",
    "a phi of constants in an exit that is reached by two edges": """
  br label %header
header:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, 3
  br i1 %more, label %latch, label %exit
latch:
  %waiting = icmp ult i32 %i, %lane
  br i1 %waiting, label %header, label %exit
exit:
  %wrong = phi i32 [ 1, %header ], [ 2, %latch ]
  ret void""",
    "an exit from two loops straight into the header of a third": """
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %next = add i32 %i, 1
  br label %inner
inner:
  %waiting = icmp ult i32 %i, %lane
  br i1 %waiting, label %inner.latch, label %third
inner.latch:
  %never = icmp ult i32 %a, 0
  br i1 %never, label %inner, label %latch
latch:
  br label %outer
third:
  %wrong = add i32 %i, 0
  %again = icmp ult i32 %a, 0
  br i1 %again, label %third, label %exit
exit:
  ret void""",
}


def kernel_of(body):
    start = "define amdgpu_kernel void @f(i32 %a) {\nentry:\n  %lane = call i32 @llvm.amdgcn.workitem.id.x()"
    return parse_module(f"{HEADER}{start}{body}\n}}")


@pytest.mark.parametrize("case", LLVM_MISSES)
def test_running_the_lanes_shows_llvm_wrong(case, llvm_tool):
    llvm_tool("opt")
    module = kernel_of(LLVM_MISSES[case])
    differing = seen_to_differ(module.functions[0], runs=1, drift=False)
    assert "%wrong" in differing - llvm_divergent(module, "gfx900")["f"]
    assert differing == divergent(module.functions[0])


def test_each_disagreement_on_reducible_flow_starts_at_one_of_llvms_misses(llvm_tool):
    llvm_tool("opt")
    module = random_module([17, 108, 508, 662, *range(1000, 1040)], reducible=True)
    theirs, explained = llvm_divergent(module, "gfx900"), 0
    for function in module.functions:
        divergence, nest, llvm = analyze_divergence(function, GPU), control_flow(function).nest, theirs[function.name]
        assert llvm <= divergent(function)
        for value in divergence.values:
            cause = divergence.causes[value]
            if value.name in llvm or cause.kind == "data":
                continue
            branch = cause.origin.block
            if branch.terminator.operands[0].name in llvm:
                cycles = [cycle for cycle in divergence.divergent_cycles if branch in cycle]
                in_header = branch is nest.innermost(branch).header
                exit_phi = value.opcode == "phi" and any(value.block in cycle.exits for cycle in cycles)
                into_loop = any((at := nest.innermost(b)) and at.header is b for c in cycles for b in c.exits)
                assert in_header or exit_phi or into_loop, (function.name, value.name)
                explained += 1
    assert explained >= 4


SOURCES = r"""
target triple = "amdgcn-amd-amdhsa"
declare i32 @external()
define amdgpu_kernel void @memory(ptr %flat, ptr addrspace(1) %global, ptr addrspace(3) %local, ptr addrspace(5) %own) {
  %a = load i32, ptr %flat
  %b = load i32, ptr addrspace(1) %global
  %c = load i32, ptr addrspace(3) %local
  %d = load i32, ptr addrspace(5) %own
  %e = atomicrmw add ptr addrspace(1) %global, i32 1 monotonic
  %f = cmpxchg ptr addrspace(1) %global, i32 1, i32 2 monotonic monotonic
  %g = load atomic i32, ptr addrspace(1) %global monotonic, align 4
  %h = call i32 @external()
  ret void
}
define void @plain(i32 %each, i32 inreg %all, ptr addrspace(5) byval(i32) %copy) { ret void }
define amdgpu_ps void @shader(i32 %each, i32 inreg %all) { ret void }
define amdgpu_gfx void @callable(i32 %each, ptr addrspace(5) byval(i32) %copy) { ret void }
define void @intrinsics(i32 %x, i1 %flag, ptr addrspace(8) inreg %buffer) {
  %a = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
  %b = call i32 @llvm.amdgcn.readlane.i32(i32 %x, i32 3)
  %c = call i64 @llvm.amdgcn.ballot.i64(i1 %flag)
  %d = call i64 @llvm.amdgcn.icmp.i64.i32(i32 %x, i32 0, i32 32)
  %e = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %f = call i32 @llvm.amdgcn.ds.swizzle(i32 %a, i32 100)
  %g = call i32 @llvm.amdgcn.update.dpp.i32(i32 %a, i32 %a, i32 1, i32 1, i32 1, i1 false)
  %h = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 1, ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  %i = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  %j = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 1.0, float 1.0, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %k = call i32 @llvm.ctpop.i32(i32 %a)
  %l = call i32 @llvm.ctpop.i32(i32 %x)
  %m = call { i1, i64 } @llvm.amdgcn.if.i64(i1 %flag)
  %n = extractvalue { i1, i64 } %m, 0
  %o = extractvalue { i1, i64 } %m, 1
  %p = call i64 @llvm.read_register.i64(metadata !{!"exec"})
  %q = call i32 @llvm.read_register.i32(metadata !{!"v1"})
  %r = call i64 @llvm.read_register.i64(metadata !{!"vcc"})
  %s = call i32 asm "", "={s4},v"(i32 %x)
  %t = call i32 asm "", "=&v"()
  ret void
}
define amdgpu_kernel void @wave64() #0 !reqd_work_group_size !{i32 32, i32 4, i32 1} {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %wave = lshr i32 %x, 5
  ret void
}
define void @alone(i32 %x) "amdgpu-flat-work-group-size"="1,1" { ret void }
attributes #0 = { "target-features"="+wavefrontsize64" }
"""  # noqa: E501


@pytest.mark.parametrize("cpu", ["gfx900", "gfx1201"])
def test_sources_are_llvms(cpu, llvm_tool):
    llvm_tool("opt")
    module = parse_module(SOURCES)
    assert {f.name: divergent(f, load_target(cpu)) for f in module.functions} == llvm_divergent(module, cpu)


def test_nothing_diverges_on_a_cpu():
    assert not any(divergent(function, load_target("x86")) for function in parse_module(SOURCES).functions)


def test_a_target_file_declares_its_own_sources(tmp_path):
    path = tmp_path / "lanes.yaml"
    path.write_text("format: 1\ndivergence: {source-address-spaces: 3, source-intrinsics: ctp*}\n")
    found = {function.name: divergent(function, load_target(path)) for function in parse_module(SOURCES).functions}
    assert found["shader"] == {"%each"}
    assert "%k" in found["intrinsics"] and "%e" not in found["intrinsics"]
