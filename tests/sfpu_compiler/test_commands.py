"""`sfpu compile`, and the SFPU as a target of the other commands."""

import json
from pathlib import Path

import pytest

from costmodel.measure.calibration import catalogue, measure_rows
from costmodel.sfpu.compiler import PASSES

EXAMPLES = Path(__file__).parents[2] / "examples"
SCALED = "define i32 @f(i32 inreg %k, i32 %x) {\n  %r = mul i32 %x, %k\n  ret i32 %r\n}\n"


@pytest.fixture
def ir(tmp_path):
    def write(text):
        (tmp_path / "f.ll").write_text(text)
        return tmp_path / "f.ll"

    return write


@pytest.mark.parametrize("style", [[], ["--macros"]])
def test_the_listing_counts_and_runs_as_reported(cli, tmp_path, style):
    listing, registers = tmp_path / "gcd.sfpu", tmp_path / "in.json"
    compiled = cli(
        "sfpu", "compile", EXAMPLES / "sfpu/gcd.ll", "--max-trips", 31, "-o", listing, "--format", "json", *style
    )
    registers.write_text(json.dumps({"L0": -48, "L1": 36}))
    ran = cli("sfpu", "run", listing, "--registers", registers, "--format", "json").json
    assert ran["registers"]["L0"] == [12] * 32
    for key in ("target", "instructions", "cycles", "loops", "hazards"):
        assert compiled.json[key] == ran[key]


@pytest.mark.parametrize("name", ["k", "%k", "0"])
def test_a_given_argument_takes_no_register(cli, ir, name):
    report = cli("sfpu", "compile", ir(SCALED), "--arg", f"{name}=0x10", "--format", "json").json
    assert (report["arguments"], report["result"], report["instructions"]) == ({"%x": ["L0"]}, ["L0"], 1)


def test_a_function_that_needs_no_instruction(cli, ir, tmp_path):
    listing = tmp_path / "same.sfpu"
    assert cli("sfpu", "compile", ir(SCALED), "--arg", "k=1", "-o", listing, "--format", "json").json["cycles"] == 0
    assert cli("sfpu", "count", listing, "--format", "json").json["cycles"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give its value with --arg k=VALUE"),
        (["--arg", "q=1"], "has no argument 'q'; it has %k, %x"),
        (["--arg", "k=1.5"], "cannot give '1.5' to i32 %k"),
        (["--arg", "k=4294967296"], "cannot give"),
        (["--arg", "k=1", "--arg", "0=2"], "gives %k twice"),
        (["--arg", "k=1", "--print-after", "alocate"], "did you mean 'allocate'"),
        (["--arg", "k=1", "-t", "x86"], "has no SFPU"),
        (["--arg", "k=1", "-t", "all", "-o", "-"], "takes one target"),
    ],
)
def test_bad_options(cli, ir, arguments, message):
    outcome = cli("sfpu", "compile", ir(SCALED), *arguments)
    assert outcome.status == 2 and message in outcome.err


def test_the_input_is_not_overwritten(cli, ir):
    path = ir(SCALED)
    assert cli("sfpu", "compile", path, "--arg", "k=2", "-o", path).status == 2
    assert path.read_text() == SCALED


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%q = getelementptr i32, ptr %p, i32 %x\n%r = load i32, ptr %q", "all lanes share one address"),
        ("%r = call i32 @g(i32 %x)", "call to @g (%r): the SFPU has no calls"),
        ("%w = sitofp i32 %x to double\n%r = fptosi double %w to i32", "sitofp (%w): the SFPU has no 64-bit values"),
        ("%w = frem float %y, 3.0\n%r = bitcast float %w to i32", "frem (%w): the SFPU has no"),
        (
            "%w = call float @llvm.sin(float %y)\n%r = bitcast float %w to i32",
            "@llvm.sin.f32 (%w): the SFPU has no such",
        ),
    ],
)
def test_refusals_name_the_operation_and_its_line(cli, ir, line, message):
    path = ir(f"declare i32 @g(i32)\n\ndefine i32 @f(i32 %x, float %y, ptr %p) {{\n{line}\nret i32 %r\n}}\n")
    outcome = cli("sfpu", "compile", path)
    assert outcome.status == 2 and message in outcome.err
    assert outcome.err.startswith(f"{path}:{4 + line.count('getelementptr')}: error: cannot compile")


def test_a_refusal_in_c_names_the_line_of_the_source(cli, llvm_tool, tmp_path):
    llvm_tool("clang")
    (path := tmp_path / "k.c").write_text(
        "float f(float a, float b) {\n  a += 5;\n  return __builtin_fmodf(a, b);\n}\n"
    )
    assert cli("sfpu", "compile", path).err.startswith(f"{path}:3: error: cannot compile frem")


def test_every_pass_can_be_printed(cli):
    outcome = cli("sfpu", "compile", EXAMPLES / "sfpu/gcd.ll", "--max-trips", 31, "--print-after", "all")
    dumps = dict(part.split("\n", 1) for part in outcome.err.split("; after ")[1:])
    assert list(dumps) == list(PASSES)
    assert "cttz" in dumps["lower"] and "cttz" not in dumps["idioms"] and "ctlz" in dumps["idioms"]
    assert "sfpswap v" in dumps["emit"] and "sfpswap L" in dumps["allocate"]


def test_the_shipped_rows_are_what_the_compiler_gives(target):
    keys, shipped = catalogue(target), target.measured[0]
    assert set(keys) == set(shipped)
    for key, row in measure_rows(target, keys[::41], cycles=True).items():
        assert row == shipped[key], f"{key}: run `costmodel targets calibrate {target.name}`"


@pytest.mark.parametrize(
    ("query", "size", "throughput", "latency"),
    [
        ("add i32", 1, 1, 1),
        ("fmuladd float", 1, 1, 2),
        ("load v8i32", 8, 8, 8),
        ("frem float", None, None, None),
        ("add i64", None, None, None),
        ("fadd v2f64", None, None, None),
        ("sin float", None, None, None),
    ],
)
def test_prices_agree_with_the_instruction_set(cli, target, query, size, throughput, latency):
    prices = cli("query", *query.split(), "-t", target.name, "--cost-kind", "all", "--format", "json").json
    costs = {each["cost_kind"]: each["cost"] for each in prices}
    assert (costs["code-size"], costs["throughput"], costs["latency"]) == (size, throughput, latency)


def test_verify_compiles_functions_that_load(cli):
    arguments = ["slp", EXAMPLES / "count_pairs.ll", "-t", "wormhole,blackhole", "--verify"]
    for report in cli(*arguments, "--format", "json").json:
        (reduction,) = report["reductions"]
        scalar = reduction["forms"]["scalar"]
        assert reduction["choice"] == "scalar" and scalar["measured"]


def test_compare_counts_real_code(cli, target):
    arguments = ["compare", "count", "<8 x i32>", "-t", target.name, "--cost-kind", "code-size", "--verify"]
    forms = cli(*arguments, "--format", "json").json["reductions"][0]["forms"]
    assert forms["scalar"]["measured"] < forms["packed"]["measured"]
    assert forms["scalar"]["cost"] == pytest.approx(forms["scalar"]["measured"], rel=0.1)


def test_measure_lists_a_refusal_among_other_targets(cli, ir):
    path = ir("define double @f(double %x) {\n%r = fadd double %x, %x\nret double %r\n}\n")
    x86, sfpu = cli("measure", path, "-t", "x86,sfpu", "--format", "json").json
    assert x86["functions"][0]["instructions"] and "no 64-bit" in sfpu["functions"][0]["failure"]
    assert cli("measure", path, "-t", "sfpu").status == 2
