"""`--passes`, `-O` and `price --diff`."""

import struct
from pathlib import Path

import pytest

from costmodel.analysis.loops import analyze_loops
from costmodel.ir.reader import parse_module, parse_source, read_module
from costmodel.llvm.api import execute
from costmodel.llvm.passes import PASSES, Pipeline
from costmodel.tables.loading import load_target
from costmodel.workflows.inputs import optimize_module, select_functions

HOIST = Path(__file__).parents[2] / "examples" / "hoist.ll"

# As clang -O0 would write: t = 0; for (i = 0; i < 4; i++) t += eighth(p[i]); p[0] = t;
UNOPTIMIZED = """
define i32 @eighth(i32 %x) noinline optnone {
  %six = add i32 2, 4
  %eight = add i32 %six, 2
  %unused = mul i32 %x, %x
  %part = udiv i32 %x, %eight
  ret i32 %part
}
define void @sum(ptr %p) noinline nounwind optnone "note"="keep optnone here" {
entry:
  %t = alloca i32
  %i = alloca i32
  store i32 0, ptr %t
  store i32 0, ptr %i
  br label %test
test:
  %at = load i32, ptr %i
  %more = icmp slt i32 %at, 4
  br i1 %more, label %body, label %done
body:
  %slot = getelementptr i32, ptr %p, i32 %at
  %x = load i32, ptr %slot
  %part = call i32 @eighth(i32 %x)
  %old = load i32, ptr %t
  %new = add i32 %old, %part
  store i32 %new, ptr %t
  %next = add i32 %at, 1
  store i32 %next, ptr %i
  br label %test
done:
  %result = load i32, ptr %t
  store i32 %result, ptr %p
  ret void
}
"""


def optimized(*passes, level=0, text=UNOPTIMIZED, target="x86"):
    return optimize_module(parse_module(text), Pipeline(level, passes), load_target(target))


@pytest.mark.parametrize(
    ("passes", "gone"),
    [
        (["ssa"], "alloca"),
        (["inline"], "call i32"),
        (["dce"], "%unused"),
        (["constprop"], "%eight ="),
        (["strength-reduce"], "udiv"),
        (["mem2reg", "unroll"], "br "),
    ],
)
def test_each_pass_does_its_job_and_keeps_the_result(passes, gone):
    text = optimized(*passes).text
    assert gone in UNOPTIMIZED and gone not in text
    assert '"keep optnone here"' in text
    [result] = execute(text, [("sum", struct.pack("4i", 8, 16, 24, 39))])
    assert struct.unpack("4i", result)[0] == 10


def test_every_pass_runs():
    assert optimized(*PASSES, level=1).symbols["sum"].blocks


def test_a_pass_does_only_its_own_job():
    module = optimized("ssa")
    assert "call i32" in module.text and analyze_loops(module.symbols["sum"])[0].trips == 4


def test_vectorizers_run_only_when_named():
    text = HOIST.read_text()
    assert " x float>" not in optimized(level=3, text=text).text
    assert "<8 x float>" in optimized("loop-vectorize", level=2, text=text).text


def test_noinline_is_kept_unless_it_came_with_optnone():
    assert "call i32" not in optimized(level=2).text
    assert "call i32" in optimized(level=2, text=UNOPTIMIZED.replace("noinline optnone", "noinline")).text


@pytest.mark.parametrize("target", ["gfx900", "cortex-m55", "wormhole"])
def test_another_targets_ir_is_optimized_as_it_stands(target):
    for module in (read_module(HOIST), parse_module(UNOPTIMIZED)):
        assert "alloca" not in optimize_module(module, Pipeline(2), load_target(target)).text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--passes", "unrol"], "did you mean 'unroll'"),
        (["--passes", "licm"], "-O1 and up"),
        (["--passes", "slp-vectorizer"], "add -O2"),
        (["-O4"], "invalid choice"),
        (["--diff"], "add -O1"),
    ],
)
def test_bad_requests_say_what_to_do(cli, options, message):
    done = cli("price", HOIST, *options)
    assert done.status == 2 and message in done.err


def test_warns_of_a_pass_that_needs_ssa_first(cli):
    assert "ssa,unroll" in cli("analyze", "loops", HOIST, "--passes", "unroll").err
    assert not cli("analyze", "loops", HOIST, "--passes", "ssa", "--passes", "unroll").err


def diff(cli, path, *options):
    result = cli("price", path, "--diff", "--format", "json", *options).json
    return {function["name"]: function for function in result["functions"]}


def test_hoisting_shows_its_gain(cli, tmp_path):
    """Nothing but the division moves, so the plain sum stays, and the weighted one drops by 999 divisions."""
    path = tmp_path / "loop.ll"
    path.write_text("""
define void @f(ptr %p, float %a, float %b) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %ratio = fdiv float %a, %b
  store volatile float %ratio, ptr %p
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 1000
  br i1 %done, label %exit, label %loop, !llvm.loop !0
exit:
  ret void
}
!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}""")
    function = diff(cli, path, "-O1", "-t", "x86")["f"]
    before, after = function["before"], function["after"]
    old, new = (next(each for each in side["instructions"] if "fdiv" in each["text"]) for side in (before, after))
    assert (old["runs"], new["runs"]) == (1000, 1) and old["cost"] > 0
    assert after["total"] == pytest.approx(before["total"])
    assert before["weighted"] - after["weighted"] == pytest.approx(999 * old["cost"], rel=1e-3)


def test_a_callee_counts_in_its_caller_so_inlining_shows_its_gain(cli):
    functions = diff(cli, HOIST, "--passes", "inline,ssa")
    before = functions["scale"]["before"]
    own = sum(each["cost"] * each["runs"] for each in before["instructions"])
    assert before["weighted"] == pytest.approx(own + 1000 * functions["square"]["before"]["weighted"], rel=1e-3)
    assert functions["square"]["after"] is None and functions["scale"]["after"]["weighted"] < before["weighted"]


def test_recursion_is_counted_once(cli, tmp_path):
    path = tmp_path / "recursive.ll"
    path.write_text("define void @f() {\n call void @f()\n ret void\n}")
    before = diff(cli, path, "--passes", "inline", "-t", "x86")["f"]["before"]
    assert before["weighted"] == before["total"] > 0


def test_the_sfpu_compiler_takes_passes_too(cli, tmp_path):
    path = tmp_path / "helper.ll"
    path.write_text("""
define internal i32 @twice(i32 %x) {
  %sum = add i32 %x, %x
  ret i32 %sum
}
define i32 @f(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %read = load i32, ptr %slot
  %result = call i32 @twice(i32 %read)
  ret i32 %result
}""")
    assert cli("sfpu", "compile", path, "--function", "f").status == 2
    assert cli("sfpu", "compile", path, "--passes", "ssa,inline", "--format", "json").json["instructions"] == 1


@pytest.mark.parametrize("bodies", [True, False])
def test_a_kernels_twin_is_selected_only_where_a_selected_function_calls_it(bodies):
    def defined(name, callee=None):
        call = f"call void @__clang_ocl_kern_imp_{callee}()" if callee else ""
        return f"define void @{name} {{\n{call}\nret void\n}}\n"

    twins = [defined(f"__clang_ocl_kern_imp_{name}()", callee) for name, callee in ("ab", ("b", None), ("c", None))]
    module = parse_source("".join([defined("a()", "a"), defined("c()"), *twins]), "<string>", bodies=bodies)
    names = [each.name.removeprefix("__clang_ocl_kern_") for each in select_functions(module, None)]
    assert names == ["a", "c", "imp_a", "imp_b"]
