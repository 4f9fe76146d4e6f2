import subprocess
from pathlib import Path

import pytest

from slp.writing import chain

ROOT = Path(__file__).parents[2]
PAIRS = ROOT / "examples" / "count_pairs.ll"
SIZE = ("--cost-kind", "code-size")


def only(outcome):
    (reduction,) = outcome.json["reductions"]
    return reduction


@pytest.fixture
def packed(cli, tmp_path):
    path = tmp_path / "packed.ll"
    assert cli("slp", PAIRS, "-t", "x86", "--force", "packed", "--emit", path).status == 0
    return path


@pytest.mark.parametrize("kind", ["throughput", "code-size"])
def test_eight_equal_pairs_stay_scalar_only_on_the_gpu(cli, kind):
    outcome = cli("slp", PAIRS, "-t", "gfx1201,x86,aarch64,riscv", "--cost-kind", kind, "--format", "json")
    assert [each["reductions"][0]["choice"] for each in outcome.json] == ["scalar", "packed", "packed", "packed"]


def test_json_has_the_promised_fields(cli):
    outcome = cli("slp", PAIRS, "-t", "x86", "--format", "json")
    assert (outcome.json["target"], outcome.json["cost_kind"]) == ("x86-64-v3", "throughput")
    reduction = only(outcome)
    assert [reduction[key] for key in ("function", "root", "kind", "lanes")] == ["count_pairs", "%add.7", "count", 8]
    assert list(reduction["forms"]) == ["scalar", "packed", "reduce"]
    assert all(form["cost"] > 0 and form["measured"] is None for form in reduction["forms"].values())
    assert PAIRS.read_text().split("\n")[reduction["line"] - 1].startswith("  %add.7 =")


def test_verify_gives_the_published_counts(cli):
    case = ROOT / "tests/data/cases/gfx_pair_count.ll"
    reduction = only(cli("slp", case, *SIZE, "--verify", "--format", "json"))
    assert [reduction["forms"][form]["measured"] for form in ("scalar", "packed")] == [20, 39]
    assert reduction["llvm"] == {"without_slp": 20, "with_slp": 39}


def test_a_low_price_for_the_i1_reduction_packs_it(cli, tmp_path):
    table = tmp_path / "cheap.yaml"
    table.write_text(
        "format: 1\nextends: gfx1201\ncosts:\n  - {op: reduce.add, type: <n x i1>, cost: 1, source: test}\n"
    )
    assert only(cli("slp", PAIRS, "-t", table, *SIZE, "--format", "json"))["choice"] == "packed"


def test_a_form_that_instcombine_undoes_needs_no_cleanup(cli, llvm_tool, tmp_path):
    options = ("slp", PAIRS, "-t", "pwr10", *SIZE, "--format", "json", "--emit", tmp_path / "out.ll")
    assert only(cli(*options))["choice"] != "reduce"
    reduction = only(cli(*options, "--no-cleanup"))
    assert (reduction["choice"], reduction["forms"]["reduce"]["survives_cleanup"]) == ("reduce", False)
    command = [llvm_tool("opt"), "-S", "-passes=instcombine", tmp_path / "out.ll"]
    assert "@llvm.ctpop" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_check_fails_until_the_site_is_rewritten(cli, packed, tmp_path):
    failed = cli("slp", packed, "-t", "gfx1201", "--check", "--emit", tmp_path / "fixed.ll")
    assert failed.status == 1
    assert "Harmful" in failed.out
    assert "as packed on gfx1201" in failed.err
    assert cli("slp", tmp_path / "fixed.ll", "-t", "gfx1201", "--check").status == 0
    assert cli("slp", packed, "-t", "x86", "--check").status == 0
    assert cli("slp", PAIRS, "-t", "x86", "--check").status == 1


def test_harmful_sites_come_first(cli, packed):
    head, define, rest = packed.read_text().partition("define ")
    packed.write_text(head + chain("%new = add i32 %old, %x") + define + rest)
    reductions = cli("slp", packed, "-t", "gfx1201", "--format", "json").json["reductions"]
    assert [(each["function"], each["harmful"]) for each in reductions] == [("count_pairs", True), ("f", False)]


def test_many_sites_that_stay_do_not_bury_one_that_changes(cli, tmp_path):
    path = tmp_path / "many.ll"
    short = chain("%new = mul i64 %old, %x", ty="i64", element="i64", lanes=4, stride=9)
    path.write_text(
        "".join(short.replace("@f(", f"@quiet{number}(") for number in range(9)) + chain("%new = add i32 %old, %x")
    )
    text = cli("slp", path, "-t", "x86").out
    assert (text.count("Choice:"), text.startswith("f, %r7: add of 8")) == (1, True)
    assert ["9", "mul", "4", "scalar", "quiet0,", "%r3"] in map(str.split, text.splitlines())
    assert text.endswith("10 reductions, 1 to rewrite (0 harmful); 0 left alone.\n")
    assert cli("slp", path, "-t", "x86", "--explain").out.count("Choice:") == 10


@pytest.mark.parametrize("width", [0, 512])
def test_verify_counts_what_the_emitted_function_compiles_to(cli, tmp_path, width):
    source, emitted = tmp_path / "in.ll", tmp_path / "out.ll"
    text = chain("%m# = mul i32 %x, %y; %new = add i32 %old, %m#", lanes=32, start="0")
    source.write_text(text.replace(") {", f') "min-legal-vector-width"="{width}" {{'))
    options = ("-t", "x86-64-v4", "--format", "json")
    reduction = only(cli("slp", source, *options, "--verify", "--emit", emitted))
    (real,) = cli("measure", emitted, *options).json["functions"]
    assert (reduction["choice"], reduction["forms"]["reduce"]["measured"]) == ("reduce", real["instructions"])


def test_compare_says_where_a_target_without_memory_gets_its_operands(cli):
    assert "from arguments;" in cli("compare", "count", "v4i32", "-t", "sfpu").out
    assert "loads (arguments on wormhole);" in cli("compare", "count", "v4i32", "-t", "x86,sfpu").out


def test_emit_needs_one_target(cli, tmp_path):
    outcome = cli("slp", PAIRS, "-t", "x86,riscv", "--emit", tmp_path / "out.ll")
    assert (outcome.status, (tmp_path / "out.ll").exists()) == (2, False)
    assert "one target" in outcome.err


def test_explain_adds_up(cli):
    reduction = only(cli("slp", PAIRS, "-t", "gfx1201", *SIZE, "--explain", "--format", "json"))
    for form in reduction["forms"].values():
        assert sum(item["cost"] for item in form["items"]) == pytest.approx(form["cost"], abs=0.01)
    assert reduction["margin"] == pytest.approx(
        reduction["forms"]["packed"]["cost"] - reduction["forms"]["scalar"]["cost"]
    )


def test_a_form_that_needs_too_many_registers_is_flagged(cli, tmp_path):
    table, path = tmp_path / "few.yaml", tmp_path / "in.ll"
    table.write_text("format: 1\nextends: x86-64-v3\nregisters:\n  vector: {count: 1}\n")
    path.write_text(chain("%m# = mul i32 %x, %y; %new = add i32 %old, %m#"))
    assert "The reduce form may spill: 2 vector registers, of 1." in cli("slp", path, "-t", table).out
    assert "spill" not in cli("slp", path, "-t", "x86").out


@pytest.mark.parametrize(("flags", "force"), [(["-fno-slp-vectorize"], "packed"), ([], "scalar")])
def test_debug_info_and_metadata_survive(cli, llvm_tool, tmp_path, flags, force):
    source, emitted = tmp_path / "in.ll", tmp_path / "out.ll"
    clang = [llvm_tool("clang"), "--target=x86_64-linux-gnu", "-march=x86-64-v3", "-O3", "-g", "-S", "-emit-llvm"]
    subprocess.run([*clang, *flags, PAIRS.with_suffix(".c"), "-o", source], check=True)
    reduction = only(cli("slp", source, "--force", force, "--emit", emitted, "--format", "json"))
    assert "count_pairs.c:7:" in reduction["source"]
    checked = subprocess.run([llvm_tool("opt"), "-passes=verify", "-S", emitted], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    before, after = source.read_text(), emitted.read_text()
    assert ("ctpop" in after, "ctpop" in before) == (force == "packed", force == "scalar")
    for kept in ("#dbg_value", "!DILocalVariable", '"target-cpu"="x86-64-v3"', "!llvm.ident"):
        assert after.count(kept) == before.count(kept)
    assert all("!dbg" in line for line in after.split("\n") if line.startswith("  %"))
