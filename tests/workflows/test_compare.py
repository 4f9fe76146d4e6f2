"""`costmodel compare`, against execution, llc and opt."""

import math
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from costmodel.ir.reader import parse_module
from costmodel.ir.spelling import parse_type
from costmodel.llvm import api
from costmodel.vectorize.slp.find import find_sites
from costmodel.workflows.compare.kernels import FLOAT_KINDS, INTEGER_KINDS, KINDS, OPERANDS, make_kernel
from costmodel.workflows.compare.run import parse_lanes

DOCS = Path(__file__).parents[2] / "docs" / "audit.md"

MEANINGS = {
    "count": lambda a, b: sum(map(int.__lt__, a, b)),
    "any": lambda a, b: any(map(int.__lt__, a, b)),
    "all": lambda a, b: all(map(int.__lt__, a, b)),
    "parity": lambda a, b: sum(map(int.__lt__, a, b)) % 2,
    "add": lambda a, b: sum(a),
    "mul": lambda a, b: math.prod(a),
    "smin": lambda a, b: min(a),
    "umax": lambda a, b: max(x % 256 for x in a),
    "dot": lambda a, b: sum(x * y for x, y in zip(a, b, strict=True)),
    "absdiff": lambda a, b: sum(abs(x - y) for x, y in zip(a, b, strict=True)),
}


@pytest.mark.parametrize("kind", MEANINGS)
def test_a_kernel_computes_what_its_kind_says(kind):
    kernel, rng = make_kernel(kind, parse_type("v3i8")), random.Random(1)
    wide = kernel.accumulator
    second = ", ptr %b" * ("ptr %b" in kernel.text())
    driver = f"""define void @run(ptr %a) {{
      %b = getelementptr i8, ptr %a, i32 3
      %r = call {wide} @{kernel.name}(ptr %a{second})
      %w = zext {wide} %r to i64
      store i64 %w, ptr %a
      ret void
    }}"""
    inputs = [[rng.randint(-128, 127) for _ in range(6)] for _ in range(40)]
    outputs = api.execute(kernel.text() + driver, [("run", struct.pack("6b2x", *each)) for each in inputs])
    expected = [MEANINGS[kind](each[:3], each[3:]) % 2**wide.bits for each in inputs]
    assert [int.from_bytes(each, "little") for each in outputs] == expected


@pytest.mark.parametrize("operands", OPERANDS)
def test_every_kind_is_found_with_every_shape_of_operands(operands):
    for ty, unfit in (("v8i8", FLOAT_KINDS), ("v8f32", INTEGER_KINDS)):
        kernels = [make_kernel(kind, parse_type(ty), operands=operands) for kind in KINDS if kind not in unfit]
        for function in parse_module("\n".join(kernel.text() for kernel in kernels)).functions:
            sites, _ = find_sites(function, lambda _: False)
            assert [(site.root.name, site.lanes) for site in sites] == [("%result", 8)], function.name


def test_json_is_slps_for_the_printed_kernel(cli, tmp_path):
    request = ["count", "v8i16", "-t", "aarch64"]
    (tmp_path / "k.ll").write_text(cli("compare", *request, "--print-ir").out)
    (theirs,) = cli("slp", tmp_path / "k.ll", "-t", "aarch64", "--format", "json").json["reductions"]
    data = cli("compare", *request, "--format", "json").json
    assert (data["target"], data["cost_kind"]) == ("aarch64", "throughput")
    assert theirs.items() <= data["reductions"][0].items()
    assert [form["measured"] for form in theirs["forms"].values()] == [None] * 3


def test_the_scalar_count_is_llcs(cli, llvm_tool):
    request = ["compare", "dot", "v8i8", "-t", "aarch64"]
    llc = [llvm_tool("llc"), "-O3", "-mcpu=generic"]
    assembly = subprocess.run(llc, input=cli(*request, "--print-ir").out, capture_output=True, text=True).stdout
    count = len(re.findall(r"(?m)^\t(?!ret)[a-z]", assembly))
    (site,) = cli(*request, "--asm", "--format", "json").json["reductions"]
    assert (site["forms"]["scalar"]["measured"], site["per_element"]["scalar"]) == (count, count / 8)
    assert "madd" in site["assembly"]["scalar"]


def documented_rows(heading):
    section = DOCS.read_text().partition(heading)[2].partition("\n#")[0]
    return [
        [cell.partition(" (")[0].strip(" `") for cell in line.split("|")[1:-1]]
        for line in re.findall(r"(?m)^\| `.*", section)
    ]


def verified(cli, kind, ty, targets, *options):
    data = cli("compare", kind, ty, "-t", ",".join(targets), "--asm", "--format", "json", *options).json
    return [each["reductions"] for each in data]


def test_the_documented_amdgpu_table_is_what_is_measured(cli):
    rows = documented_rows("### AMDGPU subtargets")
    assert len(rows) == 7
    for row, sites in zip(
        rows, verified(cli, "count", "i32", [row[0] for row in rows], "--lanes", "8,16"), strict=True
    ):
        whole = [site["forms"]["packed"]["measured"] for site in sites]
        eight, sixteen = (
            n - site["assembly"]["packed"].count("global_load") for n, site in zip(whole, sites, strict=True)
        )
        assert row[2:] == [str(whole[0]), str(eight), f"{eight / 8:.1f}", f"{sixteen / 16:.1f}"], row[0]


def test_the_documented_table_of_five_targets_is_what_is_measured(cli, llvm_tool):
    llvm_tool("opt")
    rows = documented_rows("### Five targets")
    assert len(rows) == 5
    names = [row[0] for row in rows]
    for row, (count,), (parity,) in zip(
        rows, *(verified(cli, k, "v8i32", names) for k in ("count", "parity")), strict=True
    ):
        figures = [count["llvm_costs"]["asked"], count["llvm_costs"]["emitted"]]
        figures += [parity["forms"]["reduce"]["measured"], count["forms"]["packed"]["measured"]]
        assert row[1:] == list(map(str, figures)), row[0]


def test_a_sweep_covers_every_width_and_names_where_the_form_changes(cli):
    data = cli("compare", "add", "i8", "--lanes", "2..16", "-t", "aarch64", "--format", "json").json
    choices = {site["lanes"]: site["choice"] for site in data["reductions"]}
    assert list(choices) == list(range(2, 17))
    assert (choices[2], choices[16]) == ("scalar", "reduce")
    assert choices == {n: run["form"] for run in data["runs"] for n in range(run["first"], run["last"] + 1)}


def test_lanes():
    assert parse_lanes("16, 2..4,4") == [2, 3, 4, 16]


def test_without_opt_llvms_columns_are_left_out(cli, tmp_path):
    outcome = cli("compare", "count", "v8i32", "-t", "x86", "--llvm-bin", tmp_path)
    assert outcome.status == 0
    assert "No usable opt was found" in outcome.out
    assert "asks" not in outcome.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cuont", "v8i32"], "did you mean 'count'"),
        (["count", "i32"], "add --lanes"),
        (["count", "nxv4i32"], "no fixed number of lanes"),
        (["count", "<8 x ptr>"], "cannot reduce elements of ptr"),
        (["count", "v1i32"], "give 2 to 256"),
        (["count", "{i32}", "--lanes", "4"], "cannot reduce elements"),
        (["fadd", "v8i32"], "fadd does not take i32"),
        (["mul", "v8i1"], "no mul reduction of i1"),
        (["count", "i32", "--lanes", "8..2"], "lowest first"),
        (["count", "i32", "--lanes", "2-8"], "2..64"),
        (["count", "v8f32", "--predicate", "slt"], "does not compare float"),
        (["add", "v8i32", "--accumulator", "i16"], "cannot accumulate in i16"),
        (["add", "v8i32", "--print-ir"], "needs one target"),
    ],
)
def test_a_bad_request_names_its_cause(cli, arguments, message):
    outcome = cli("compare", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
