"""`costmodel loop`, as a user runs it."""

import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from costmodel.vectorize.loop.search import Search

QUOTES = Path(__file__).parents[2] / "examples" / "count_quotes.ll"
REPORTS = Path(__file__).parents[1] / "data" / "loops"


def only_loop(cli, *arguments):
    [loop] = cli("loop", *arguments, "--format", "json").json["loops"]
    return loop


def test_json(cli):
    data = cli("loop", QUOTES, "-t", "x86", "--trip-count", 1000, "--format", "json").json
    [loop] = data["loops"]
    assert (data["target"], data["trip_count"], data["left_alone"]) == ("x86-64-v3", 1000, [])
    assert (loop["function"], loop["header"]) == ("count_quotes", "%loop")
    assert loop["reductions"] == [{"root": "%hits.next", "kind": "count"}]
    assert list(loop["plans"])[:2] == ["scalar", "llvm"]
    for plan in loop["plans"].values():
        assert plan.keys() >= {"width", "interleave", "accumulator", "tail", "cycles", "bound", "measured"}
    assert loop["plans"][loop["choice"]]["cycles"] == min(plan["cycles"] for plan in loop["plans"].values())


def test_llvms_plan_is_the_one_that_opt_reports(cli, llvm_tool):
    command = [llvm_tool("opt"), "-O3", "-pass-remarks=loop-vectorize", "-disable-output", QUOTES]
    said = subprocess.run([*command, "-mtriple=x86_64", "-mcpu=x86-64-v3"], capture_output=True, text=True).stderr
    plan = only_loop(cli, QUOTES, "-t", "x86")["plans"]["llvm"]
    assert f"vectorization width: {plan['width']}, interleaved count: {plan['interleave']}" in said


def test_a_short_trip_count_gets_a_narrower_plan(cli):
    widths = [only_loop(cli, QUOTES, "-t", "x86", "--trip-count", trips) for trips in (12, 5000)]
    short, long = (loop["plans"][loop["choice"]]["width"] for loop in widths)
    assert short <= 12 < long


def test_editing_a_table_changes_the_answer(cli, tmp_path):
    table = tmp_path / "dear.yaml"
    table.write_text("format: 1\nextends: x86-64-v3\ncosts:\n  - {op: sub, type: <n x i8>, cost: 40}\n")
    usual, edited = (only_loop(cli, QUOTES, "-t", each) for each in ("x86", table))
    assert [loop["plans"][loop["choice"]]["accumulator"] for loop in (usual, edited)] == ["narrow", "packed"]


def test_what_was_emitted_passes_the_check_and_stays(cli, tmp_path):
    first, second = tmp_path / "first.ll", tmp_path / "second.ll"
    checked = cli("loop", QUOTES, "-t", "x86", "--check", "--emit", first)
    assert (checked.status, "count in count_quotes" in checked.err) == (1, True)
    again = cli("loop", first, "-t", "x86", "--check", "--emit", second)
    assert (again.status, "cycles a trip" in again.out) == (0, True)
    assert second.read_text() == first.read_text()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("wide-8x2-scalar", "<8 x i64>"), ("packed", "llvm.ctpop"), ("scalar", "llvm.loop.isvectorized")],
)
def test_force(cli, name, expected):
    assert expected in cli("loop", QUOTES, "-t", "x86", "--force", name, "--emit", "-").out


def test_a_plan_that_cannot_be_built_is_not_forced(cli):
    outcome = cli("loop", QUOTES, "-t", "x86", "--force", "narrow-nx16x1-length")
    assert (outcome.status, "has no plan narrow-nx16x1-length" in outcome.err) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--force", "narow"], "did you mean 'narrow'"),
        (["--trip-count", "0"], "not a whole number from 1"),
        (["--emit", "kernel.c"], "will not replace a source file"),
        (["-t", "riscv", "--emit", "-"], "needs one target"),
    ],
)
def test_bad_options(cli, arguments, message):
    outcome = cli("loop", QUOTES, "-t", "x86", *arguments)
    assert (outcome.status, message in outcome.err) == (2, True)


def test_a_bug_costs_one_loop(cli):
    with mock.patch.object(Search, "plans", side_effect=KeyError("lost")):
        outcome = cli("loop", QUOTES, "-t", "x86", "--format", "json")
    assert outcome.status == 0
    assert "in count_quotes" in outcome.err
    assert [each["cause"] for each in outcome.json["left_alone"]] == ["internal failure"]


def test_the_page_plots_each_plan_and_keeps_names_as_text(cli, tmp_path):
    hostile = tmp_path / "hostile.ll"
    hostile.write_text(QUOTES.read_text().replace("@count_quotes", '@"<script>"'))
    page = cli("loop", hostile, "-t", "x86", "--format", "html").out
    assert page.count("<polyline") >= 4
    assert "<script>" not in page


def test_verify_measures_every_plan(cli, llvm_tool):
    llvm_tool("llvm-mca")
    loop = only_loop(cli, QUOTES, "-t", "aarch64", "--trip-count", 1000, "--verify")
    for plan in loop["plans"].values():
        assert 0.5 < plan["measured"] / plan["cycles"] < 1.6


def test_verify_measures_a_search_that_has_no_count(cli, llvm_tool, tmp_path):
    llvm_tool("llvm-mca"), llvm_tool("clang")
    (tmp_path / "f.c").write_text("long f(const short *p) { long i = 0; while (p[i] > 9) i++; return i; }")
    loop = only_loop(cli, tmp_path / "f.c", "-t", "x86", "--verify")
    assert loop["choice"] != "llvm"
    assert all(0.5 < plan["measured"] / plan["cycles"] < 2 for plan in loop["plans"].values())


def test_without_pages_the_report_says_what_whole_arrays_would_buy(cli, llvm_tool):
    llvm_tool("clang")
    [left] = cli("loop", REPORTS / "x86_trim_padding.c", "-t", "cortex-m55", "--format", "json").json["left_alone"]
    assert "--whole-arrays" in left["reason"]
    assert left["with_whole_arrays"]["speedup"] > 2
    assert left["source"].endswith("x86_trim_padding.c:5:3")


def test_a_strict_float_sum_gets_no_pragma_and_stays_in_order(cli, llvm_tool):
    llvm_tool("clang")
    loop = only_loop(cli, REPORTS / "rvv_rain_above.c", "-t", "riscv", "--force", "in-loop")
    assert (loop["pragma"], loop["plans"][loop["choice"]]["accumulator"]) == (None, "in-loop")


def test_no_pragma_asks_for_what_llvm_does_anyway(cli, llvm_tool):
    llvm_tool("clang")
    loop = only_loop(cli, REPORTS / "n2_mixed_dot.c", "-t", "neoverse-n2")
    assert "vectorize_width({width}) interleave_count({interleave})".format(**loop["plans"]["llvm"]) not in str(loop)


def test_suggest_shows_c_or_says_why_not(cli, llvm_tool, tmp_path):
    llvm_tool("clang")
    shown = only_loop(cli, REPORTS / "x86_total_ink.c", "-t", "x86", "--suggest")["suggestion"]
    assert "_mm256_sad_epu8" in shown["c"]
    assert shown["cycles"] < shown["original"] / 2
    source = tmp_path / "stores.c"
    source.write_text("long f(char *a, char *b, long n) { long s = 0; while (n--) s += (*b++ = *a++) > 3; return s; }")
    assert "a loop that stores" in only_loop(cli, source, "-t", "x86", "--suggest")["suggestion"]["reason"]


@pytest.mark.parametrize(
    ("name", "instructions", "size", "wanted"),
    [
        ("count_quotes", 9, 1, "vpcmpeqb"),
        ("all_within", 7, 4, "vpmaxsd"),
        ("total_ink", 7, 1, "vpsadbw"),
        ("trim_padding", 6, 1, "vpxor|vpcmpeqb"),
        ("peak_to_trough", 24, 2, "vpminsw"),
    ],
)
def test_public_reports_reach_what_is_known_to_be_possible(cli, llvm_tool, tmp_path, name, instructions, size, wanted):
    """`instructions` are for 32 bytes, after clang -O3."""
    out = tmp_path / "out.ll"
    loop = cli("loop", REPORTS / f"x86_{name}.c", "-t", "x86", "--whole-arrays", "--emit", out, "--format", "json")
    [loop] = loop.json["loops"]
    [code] = cli("measure", compiled(llvm_tool, out), "-t", "x86", "--format", "json").json["functions"]
    plan = loop["plans"][loop["choice"]]
    body = next(each for each in code["loops"] if each["header"].endswith(".body"))
    assert body["instructions"] / (plan["width"] * plan["interleave"] * size / 32) <= instructions
    assembly = subprocess.run([llvm_tool("clang"), "-O3", "-S", "-o-", out], capture_output=True, text=True).stdout
    assert re.search(wanted, assembly)


def compiled(llvm_tool, path):
    out = path.with_name("compiled.ll")
    flags = ["-O3", "-fno-discard-value-names", "-S", "-emit-llvm"]
    subprocess.run([llvm_tool("clang"), *flags, path, "-o", out], check=True)
    return out


def test_llvm_is_matched_where_it_is_right(cli, llvm_tool):
    llvm_tool("clang")
    loop = only_loop(cli, REPORTS / "n2_mixed_dot.c", "-t", "neoverse-n2")
    assert loop["plans"]["llvm"]["accumulator"] == loop["plans"][loop["choice"]]["accumulator"] == "partial"


@pytest.mark.parametrize("flags", [("--format", "json"), ("--check", "--suggest"), ("--explain", "--verify")])
def test_several_processes_report_as_one_does(cli, tmp_path, monkeypatch, llvm_tool, flags):
    llvm_tool("clang"), llvm_tool("llvm-mca")
    bodies = ("s += a[i] == 3", "a[i] = 3", "s = next(s + a[i])", "if (a[i] == 7) return i")
    loop = "long f{}(char *restrict a, long n) {{ long s = 0; for (long i = 0; i < n; i++) {}; return s; }}\n"
    (tmp_path / "a.c").write_text("long next(long);\n" + "".join(loop.format(*each) for each in enumerate(bodies)))
    alone = cli("loop", tmp_path / "a.c", "-t", "x86", *flags)
    for name, value in {"_MANY_LOOPS": 2, "_LOOPS_OF_A_SHARE": 1, "core_count": lambda: 2}.items():
        monkeypatch.setattr(f"costmodel.workflows.loops.{name}", value)
    monkeypatch.delattr("costmodel.cli.loop.loop_report")
    assert cli("loop", tmp_path / "a.c", "-t", "x86", *flags) == alone
