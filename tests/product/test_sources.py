"""C, C++ and OpenCL as input, and many files at once."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from costmodel.workflows.project import Input
from costmodel.workflows.survey import survey

ROOT = Path(__file__).parents[2]
PAIRS = ROOT / "examples/count_pairs.c"
CASES = ROOT / "tests/data/cases"


@pytest.fixture
def clang(llvm_tool):
    return llvm_tool("clang")


def instructions(outcome):
    """The text of each instruction, for each target."""
    assert outcome.status == 0, outcome.err
    listed = outcome.json if isinstance(outcome.json, list) else [outcome.json]
    return {
        each["target"]: "\n".join(item["text"] for function in each["functions"] for item in function["instructions"])
        for each in listed
    }


def test_each_target_decides_its_own_module_and_names_the_source_line(cli, clang):
    outcome = cli("slp", PAIRS, "-t", "gfx1201,x86,sfpu", "--format", "json")
    sites = {each["target"]: each["reductions"][0] for each in outcome.json}
    assert {name: site["choice"] for name, site in sites.items()} == {
        "gfx1201": "scalar",
        "x86-64-v3": "packed",
        "wormhole": "scalar",
    }
    for site in sites.values():
        assert site["written"]["form"] == "scalar" and site["source"].endswith("count_pairs.c:7:11")
    assert cli("slp", PAIRS, "-t", "gfx1201,x86").out.count("count of 8") == 1
    assert "needs one target" in cli("slp", PAIRS, "-t", "gfx1201,x86", "--emit", "-").err


def test_a_source_keeps_its_path_when_named_from_a_neighbouring_folder(cli, clang, tmp_path, monkeypatch):
    source = shutil.copy(PAIRS, tmp_path)
    (tmp_path / "build").mkdir()
    monkeypatch.chdir(tmp_path / "build")
    assert cli("slp", source, "-t", "x86", "--format", "json").json["reductions"][0]["source"] == f"{source}:7:11"


@pytest.mark.parametrize("name", ["gfx_pair_count", "mve_long_mac", "p10_byte_dot", "rvv_tag_match", "n2_byte_dot"])
def test_a_case_compiles_from_c_to_what_llc_counted(cli, clang, name):
    case = next(case for case in json.loads((CASES / "index.json").read_text()) if case["name"] == name)
    outcome = cli("measure", CASES / f"{name}.c", "-t", case["target"], "--format", "json")
    assert outcome.json["functions"][0]["instructions"] == case["instructions"]["scalar"]


@pytest.mark.parametrize(
    ("name", "headers", "prefix"),
    [
        ("a.c", "assert.h inttypes.h limits.h math.h stdbool.h stdint.h stdio.h stdlib.h string.h", ""),
        ("a.cpp", "cassert cmath cstddef cstdint cstdio cstdlib cstring", "std::"),
    ],
)
def test_the_c_library_without_a_sysroot(cli, clang, saved, name, headers, prefix):
    body = "int f(void *p, float x) { @uint32_t n; @memcpy(&n, p, 4); return (float)@fabs(x) > n ? sizeof(long) : 0; }"
    path = saved(name, "".join(f"#include <{each}>\n" for each in headers.split()) + body.replace("@", prefix))
    outcome = cli("price", path, "-t", "mve,gfx900,sfpu", "--format", "json")
    for target, text in instructions(outcome).items():
        assert "llvm.fabs.f32" in text and "memcpy" not in text
        assert f"i32 {8 if target == 'gfx900' else 4}, i32 0" in text
    assert "headers" not in outcome.err


def test_other_headers_come_from_this_machine_with_a_warning(cli, clang, saved):
    outcome = cli("measure", saved("a.c", "#include <errno.h>\nint f(void) { return EDOM; }"), "-t", "mve")
    assert outcome.status == 0 and "needs this machine's headers" in outcome.err
    path = saved("b.c", '\n#include "absent.h"\n')
    assert cli("measure", path, "-t", "mve").err.startswith(f"{path}:2: error: clang: 'absent.h' file not found; add")


def test_a_c_library_that_the_flags_name_is_used_where_ours_is_not_enough(cli, clang, saved, tmp_path):
    (tmp_path / "libc").mkdir()
    (tmp_path / "libc/stdlib.h").write_text("typedef struct { long quot, rem; } ldiv_t;\n")
    path = saved("a.c", "#include <stdlib.h>\nint f(void) { return sizeof(ldiv_t); }")
    outcome = cli("price", path, "-t", "mve", "--format", "json", "--", "-idirafter", tmp_path / "libc")
    assert instructions(outcome)["cortex-m55"].startswith("ret i32 8") and "headers" not in outcome.err


def test_flags_after_two_dashes(cli, clang):
    def text(*flags):
        return instructions(cli("price", PAIRS, "-t", "x86", "--format", "json", "--", *flags))["x86-64-v3"]

    assert "alloca" in text("-O0") and "<8 x i32>" in text("-fslp-vectorize")
    assert "<8 x" not in text("-O3") and "!dbg" not in text("-g0")
    assert "error: clang: unknown argument" in cli("price", PAIRS, "-t", "x86", "--", "-fnope").err
    assert "both before and after" in cli("price", PAIRS, "-t", "x86", "--", "--target=aarch64").err
    assert cli("price", "-t", "x86", "--", PAIRS).status == 0


def test_the_target_when_none_is_given(cli, clang, saved):
    outcome = cli("price", PAIRS, "--format", "json")
    assert f"compiling for {outcome.json['target']}" in outcome.err
    flags = "--target=aarch64-linux-gnu", "-mcpu=neoverse-n2"
    assert cli("price", PAIRS, "--format", "json", "--", *flags).json["target"] == "neoverse-n2"


def test_opencl_built_ins_are_no_opaque_calls(cli, clang, saved):
    kernel = """kernel void top(global int *out, global const int4 *in) {
      int4 v = clamp(in[get_global_id(0)], 0, 9);
      if (get_group_id(0)) barrier(CLK_LOCAL_MEM_FENCE);
      out[get_local_id(0)] = max(max(v.x, v.y), max(v.z, v.w));
    }"""
    path = saved("top.cl", kernel)
    assert "@_Z" not in instructions(cli("price", path, "--format", "json"))["gfx1201"]
    divergence = cli("analyze", "divergence", path, "--function", "top", "--format", "json").json["functions"][0]
    assert divergence["divergent_values"] and not divergence["divergent_branches"]


def test_utf_16_source_keeps_its_name_lines_and_neighbours(cli, clang, saved):
    saved("near.h", "#define N 8\n")
    path = saved("wide.c", ('#include "near.h"\n' + PAIRS.read_text().replace("< 8", "< N")).encode("utf-16"))
    (site,) = cli("slp", path, "-t", "x86", "--format", "json").json["reductions"]
    assert site["lanes"] == 8 and site["source"].endswith("wide.c:8:11")


def test_what_goes_wrong_with_source(cli, clang, saved, tmp_path):
    assert "compiling it needs clang" in cli("price", PAIRS, "-t", "x86", "--llvm-bin", tmp_path).err
    path = saved("bad.c", "int f(void) {\n  return 1 +;\n}\n")
    assert cli("price", path, "-t", "x86").err == f"{path}:2: error: clang: expected expression\n"
    assert "drops unused static" in cli("price", saved("s.c", "static int f(void) { return 1; }"), "-t", "x86").err


def test_code_from_a_header_is_placed_at_its_call(cli, clang, saved):
    saved("sum.h", "static int sum(int *a) { return a[0] + a[1] + a[2] + a[3]; }")
    path = saved(
        "user.c", '#include "sum.h"\nstatic int inner(int *a) { return sum(a); }\nint f(int *a) { return inner(a); }'
    )
    assert cli("slp", path, "-t", "x86", "--format", "json").json["reductions"][0]["source"].endswith("user.c:2:35")


def test_unoptimized_code_gets_a_hint_and_source_is_never_overwritten(cli, clang, saved):
    assert "add -O2" in cli("slp", PAIRS, "-t", "x86", "--", "-O0").err
    outcome = cli("slp", PAIRS, "-t", "x86", "-O2", "--", "-O0")
    assert "count of 8" in outcome.out and not outcome.err
    path = saved("pairs.c", PAIRS.read_text())
    assert cli("slp", path, "--emit", path).status == 2 and path.read_text() == PAIRS.read_text()


def test_the_sfpu_compiler_takes_source(cli, clang, saved):
    path = saved("lane.c", "float f(float a, float b) { return a * b + SUMMAND; }")
    assert "sfpmad" in cli("sfpu", "compile", path, "-o", "-", "--", "-DSUMMAND=b").out.lower()


def test_a_table_diff_takes_source(cli, clang):
    assert "count_pairs" in cli("targets", "diff", "gfx1201", "x86", PAIRS, "--only", "add i32").out


@pytest.fixture
def folder(tmp_path, saved):
    for name in ("x86_pair_match", "x86_count_tabs"):
        shutil.copy(CASES / f"{name}.ll", saved(f"tree/{name[4]}/{name}.ll", ""))
    saved("tree/d.ll", "nonsense"), saved("tree/notes.txt", "nonsense"), saved("tree/.git/hidden.ll", "nonsense")
    return tmp_path / "tree"


@pytest.mark.parametrize("command", ["slp", "price"])
def test_one_bad_file_does_not_stop_the_rest(cli, folder, command):
    outcome = cli(command, folder, "-t", "x86", "--format", "json")
    assert (outcome.status, outcome.err) == (2, f"{folder}/d.ll:1: error: expected top-level entity\n")
    paths = [str(folder / "c/x86_count_tabs.ll"), str(folder / "p/x86_pair_match.ll")]
    assert outcome.json == [{"file": path} | cli(command, path, "-t", "x86", "--format", "json").json for path in paths]


@pytest.mark.parametrize("command", ["slp", "price"])
def test_the_summary_ranks_the_wider_reduction_first(cli, folder, command):
    narrow, wide = folder / "p/x86_pair_match.ll", folder / "c/x86_count_tabs.ll"
    outcome = cli(command, narrow, "-t", "x86", wide, "--summary", "--format", "markdown")
    rows = [line for line in outcome.out.replace("\\", "").split("\n") if line.startswith("|")][2:]
    assert outcome.status == 0 and ["x86_count_tabs" in row for row in rows] == [True, False]
    assert "first 1 of 2" in cli(command, narrow, wide, "-t", "x86", "--summary", "--top", "1").out


def test_checks_and_refusals_across_files(cli, folder, tmp_path):
    outcome = cli("slp", folder / "c", folder / "p", "-t", "x86", "--check")
    assert (outcome.status, outcome.err.count(" costs ")) == (1, 2)
    assert "needs one file" in cli("slp", folder, "--emit", tmp_path / "out.ll").err
    assert cli("slp", folder, "-t", "nope").err.count("unknown target") == 1
    (empty := tmp_path / "empty").mkdir()
    assert "holds no .ll" in cli("slp", empty).err


def fragile(path, flags, warn):
    if path == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    warn(path)
    return 1 / len(path.removeprefix("bug"))


def test_a_bug_or_a_killed_worker_loses_one_file():
    outcomes = list(survey(fragile, list(map(Input, ["a", "killed", "bug", "four"]))))
    assert [each.result for each in outcomes[::3]] == [1, 0.25] and outcomes[3].warnings == ("four",)
    assert "was killed" in str(outcomes[1].result) and "ZeroDivisionError" in str(outcomes[2].result)
