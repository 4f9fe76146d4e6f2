"""`costmodel analyze` on awkward functions."""

import shutil
import subprocess

import pytest

from costmodel.analysis.divergence import analyze_divergence
from costmodel.analysis.loops import analyze_loops
from costmodel.analysis.pressure import register_pressure
from costmodel.analysis.reaching import analyze_reaching
from costmodel.analysis.ssa import place_phis
from costmodel.cli.analyze import ANALYSES
from costmodel.ir.parser import parse_normalised
from costmodel.report.analysis import data as analysis_data
from costmodel.tables.loading import load_target
from tools.bench.analysis_scaling import SHAPES, kernel
from tools.referees.random_functions import skeleton

AWKWARD = r"""
declare i32 @may_throw()
declare i32 @personality(...)
define amdgpu_kernel void @"odd \22name\22"(i32 %n) personality ptr @personality {
entry:
  %x = alloca i32, addrspace(5)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  switch i32 %lane, label %"a\22]; b\5C" [ i32 0, label %join  i32 1, label %join ]
"a\22]; b\5C":
  store i32 1, ptr addrspace(5) %x
  br label %join
join:
  %picked = phi i32 [ 1, %entry ], [ 1, %entry ], [ 2, %"a\22]; b\5C" ], [ %self, %dead ]
  %same = phi i32 [ %n, %entry ], [ %n, %entry ], [ undef, %"a\22]; b\5C" ], [ %n, %dead ]
  %result = invoke i32 @may_throw() to label %forever unwind label %pad
forever:
  %i = phi i32 [ 0, %join ], [ %next, %forever ]
  %next = add i32 %i, 1
  %read = load i32, ptr addrspace(5) %x
  br label %forever
pad:
  %caught = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %caught
dead:
  %self = add i32 %self, 1
  %stale = load i32, ptr addrspace(5) %x
  store i32 %self, ptr addrspace(5) %x
  br i1 poison, label %dead, label %join
}
"""


@pytest.fixture
def awkward(tmp_path):
    path = tmp_path / "awkward.ll"
    path.write_text(AWKWARD)
    return path


def test_divergence_has_the_agreed_json(cli, awkward):
    assert cli("analyze", "divergence", awkward, "-t", "gfx1201", "--format", "json").json == {
        "target": "gfx1201",
        "functions": [
            {
                "name": 'odd "name"',
                "divergent_values": ["%lane", "%picked", "%result", "%read", "%stale"],
                "divergent_branches": ["%entry", "%join"],
                "reconvergence": {"%entry": "%join", "%join": None},
                "cycles_with_divergent_exits": [],
            }
        ],
    }


@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_analysis_and_format_takes_an_awkward_function(cli, awkward, analysis):
    for output in ("text", "markdown"):
        done = cli("analyze", analysis, awkward, "-t", "gfx900,x86", "--format", output)
        assert done.status == 0 and done.out.count("odd ") == 2
    results = cli("analyze", analysis, awkward, "-t", "gfx900,x86", "--format", "json").json
    assert [result["target"] for result in results] == ["gfx900", "x86-64-v3"]


def test_an_invoke_is_explained_as_a_value_and_as_a_branch(cli, awkward):
    [function] = cli("analyze", "divergence", awkward, "-t", "gfx900", "--explain", "--format", "json").json[
        "functions"
    ]
    assert [*function["explanations"]] == function["divergent_values"] + function["divergent_branches"]


def test_only_divergence_needs_a_target(cli, awkward):
    for analysis in ANALYSES:
        done = cli("analyze", analysis, awkward, "--format", "json")
        assert (done.status == 2 and "pass -t" in done.err) if analysis == "divergence" else done.json["target"] is None
    assert "unknown target" in cli("analyze", "loops", awkward, "-t", "nope").err


def test_an_unreachable_store_reaches_nothing(cli, awkward):
    [function] = cli("analyze", "reaching", awkward, "--format", "json").json["functions"]
    assert [(load["name"], load["definitions"]) for load in function["loads"]] == [("%read", ["%x=undef", "d1"])]


@pytest.mark.parametrize(("analysis", "first"), [("liveness", "%n"), ("reaching", "%x=undef")])
def test_sets_that_are_too_large_are_cut_and_say_so(cli, awkward, analysis, first, monkeypatch):
    def run(*options):
        return cli("analyze", analysis, awkward, "--format", "json", *options).json["functions"][0]

    whole = run()
    monkeypatch.setattr("costmodel.report.analysis.common.MOST_LISTED", 5)
    monkeypatch.setattr(analysis_data, "MOST_LISTED", 5)
    monkeypatch.setattr(analysis_data, "CUT_TO", 1)
    assert run()["truncated"] and not whole["truncated"] and run("--all") == whole
    assert run()["blocks"][0]["out"] == [first, "(+1 more)"]


def test_too_many_exits_are_listed_under_their_innermost_loop(cli, tmp_path, monkeypatch):
    path = tmp_path / "nest.ll"
    path.write_text(skeleton([[1], [2], [3, 5], [2, 4], [1, 6], [], []]))

    def exits(*options):
        [function] = cli("analyze", "loops", path, "--format", "json", *options).json["functions"]
        return [sorted(loop["exits"]) for loop in function["loops"]], function["truncated"]

    monkeypatch.setattr("costmodel.report.analysis.common.MOST_LISTED", 3)
    assert exits("--all") == ([["%b5", "%b6"], ["%b4", "%b5"]], False)
    assert exits() == ([["%b6"], ["%b4", "%b5"]], True)


def test_names_stay_text_in_graphviz(cli, awkward):
    graph = cli("analyze", "cfg", awkward, "-t", "gfx900", "--format", "dot").out
    assert r'f0_1 [label="%\"a\\22]; b\\\\\":\l' in graph
    assert "f0_0 -> f0_2 [style=dashed" in graph
    if shutil.which("dot"):
        plain = subprocess.run(["dot", "-Tplain"], input=graph, capture_output=True, text=True, check=True).stdout
        assert plain.count("\nnode ") == 6


@pytest.mark.parametrize("shape", ["nested ifs", "nested whiles"])
def test_depth_beyond_pythons_recursion_limit(shape):
    function, target = parse_normalised(kernel(SHAPES[shape](2400))).functions[0], load_target("gfx900")
    divergence = analyze_divergence(function, target)
    assert len(divergence.branches) == 960
    assert len(analyze_loops(function)) == 1200 * (shape == "nested whiles")
    assert all(analyze_reaching(function).loads.values())
    assert all(placement.minimal for placement in place_phis(function))
    assert 0 < register_pressure(function, target, divergence)["vgpr"].peak < 8
