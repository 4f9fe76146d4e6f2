"""`costmodel audit`: known mispricings, planted ones, drift, and reproducers under lit."""

import json
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from costmodel.tables.loading import load_target
from lit_files import prefix_problems

SMALL = ["--types", "i32", "--lanes", "8", "--kinds", "count,add,any", "--loops", "none"]


def finding(data, model, subject):
    (found,) = [each for each in data["findings"] if (each["model"], each["subject"]) == (model, subject)]
    return found


def write_target(folder, text):
    (folder / "mine.yaml").write_text("format: 1\n" + text)
    return folder / "mine.yaml"


def lit(*paths):
    return subprocess.run([Path(sysconfig.get_path("scripts"), "lit"), "-v", *paths], capture_output=True, text=True)


def test_llvm_packs_counts_harmfully_on_gfx1201(cli, llvm_tool, tmp_path):
    llvm_tool("opt")
    options = ["--cost-kind", "code-size", "--top", "3", "--reproducers", tmp_path, "--format", "json"]
    data = cli("audit", "-t", "gfx1201", *SMALL, *options).json
    packing = finding(data, "llvm", "reduce.add <8 x i1>")
    (wrong,) = packing["wrong_decisions"]
    # 39 is llc's count for tests/data/cases/gfx_pair_count.ll, and 22 is opt's cost.
    assert (wrong["chosen"]["form"], wrong["chosen"]["real"], wrong["better"]["form"]) == ("packed", 39, "scalar")
    assert packing["price"] == 22
    assert {each["operation"]: each["price"] for each in data["deviations"]}["reduce.add <8 x i1>"] == 32
    assert data["drift"] == []

    test = Path(packing["reproducer"])
    assert prefix_problems(test.read_text()) == []
    broken = tmp_path / "broken.ll"
    broken.write_text(test.read_text().replace('"instructions": 39', '"instructions": 3'))
    said = lit(test, broken).stdout
    assert sorted(re.findall(r"(?m)^(PASS|FAIL): .* :: (\S+)", said)) == [("FAIL", "broken.ll"), ("PASS", test.name)]


def test_without_any_llvm_tool_the_harmful_packing_is_still_found(cli, tmp_path):
    outcome = cli("audit", "-t", "gfx1201", *SMALL, "--llvm-bin", tmp_path, "--format", "json")
    assert "so code size is audited" in outcome.err
    assert outcome.json["cost_kind"] == "code-size"
    harmful = [
        each for found in outcome.json["findings"] if found["model"] == "llvm" for each in found["wrong_decisions"]
    ]
    assert ("count <8 x i32>", "packed") in [(each["kernel"], each["chosen"]["form"]) for each in harmful]


def test_llvm_charges_394_on_mve(cli, llvm_tool, tmp_path):
    llvm_tool("opt")
    report = cli("audit", "-t", "mve", *SMALL, "--reproducers", tmp_path).out
    assert re.search(r"LLVM +reduce.add <8 x i1> +394 ", report)
    done = lit(*tmp_path.glob("*llvm-reduce.add-v8i1.ll"))
    assert done.returncode == 0, done.stdout


def test_a_planted_price_is_blamed_for_the_decisions_that_it_spoils(cli, tmp_path):
    entries = "".join(f"\n  - {{op: '{op}', cost: 90}}" for op in ("reduce.add", "reduce.add(load)"))
    mine = write_target(tmp_path, "extends: aarch64\ncosts:" + entries.replace("cost:", "type: <n x i32>, cost:"))
    options = ["--cost-kind", "code-size", "--reproducers", tmp_path / "a b", "--format", "json"]
    outcome = cli("audit", "-t", mine, *SMALL, *options)
    planted = finding(outcome.json, "ours", "reduce.add <8 x i32>")
    assert (outcome.status, planted["price"], planted["declared"]) == (0, 90, True)
    assert [each["kernel"] for each in planted["wrong_decisions"]] == ["add <8 x i32>"]
    done = lit(planted["reproducer"])
    assert done.returncode == 0, done.stdout


def test_a_hand_written_price_is_a_deviation_and_not_drift(cli, tmp_path):
    mine = write_target(tmp_path, "extends: x86\ncosts: [{op: add, type: v4i32, cost: 7}]")
    outcome = cli("audit", "-t", mine, "--check", "--only", "^add v4", "--cost-kind", "code-size", "--format", "json")
    assert (outcome.status, outcome.json["drift"]) == (0, [])
    assert [(e["operation"], e["price"], e["real"]) for e in outcome.json["deviations"]] == [("add <4 x i32>", 7, 1)]


@pytest.mark.parametrize(("field", "column"), [(0, "instructions"), (1, "throughput"), (2, "latency")])
def test_a_changed_row_is_drift(cli, llvm_tool, tmp_path, field, column):
    llvm_tool("llvm-mca")
    lines = Path(load_target("x86").layers[0].measured_path).read_text().split("\n")
    (index,) = [number for number, line in enumerate(lines) if line.startswith('"add v4i32":')]
    row = json.loads(lines[index].partition(":")[2].rstrip(","))
    row[field] += 3
    lines[index] = f'"add v4i32":{json.dumps(row)},'
    (tmp_path / "rows.json").write_text("\n".join(lines))
    mine = write_target(tmp_path, "extends: x86\nmeasured: rows.json")
    outcome = cli("audit", "-t", mine, "--check", "--only", "^add v4", "--format", "json")
    (drift,) = outcome.json["drift"]
    assert (outcome.status, drift["row"], drift["column"]) == (1, "add v4i32", column)
    assert drift["stored"] - drift["now"] == pytest.approx(3)
    assert drift["location"].endswith(f"rows.json:{index + 1}")


def test_rows_inherited_by_another_cpu_have_drifted(cli, tmp_path):
    mine = write_target(tmp_path, "extends: x86-64-v3\nllvm: {cpu: x86-64-v2}")
    outcome = cli("audit", "-t", mine, "--check", "--only", "^add v8i32")
    assert outcome.status == 1
    assert re.search(r"add v8i32 +instructions +1 +2 ", outcome.out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no target"),
        (["-t", "x86", "--upstream"], "say where with --reproducers"),
        (["x.c", "-t", "x86", "--lanes", "4"], "takes no --lanes"),
        (["-t", "x86", "--kinds", "mean"], "unknown kind of reduction 'mean'"),
        (["-t", "x86", "--types", "v4i32"], "cannot sweep <4 x i32>"),
        (["-t", "x86", "--top", "0"], "1 or more"),
        (["-t", "x86", "--only", "add"], "goes with --check"),
        (["-t", "x86", "--check", "--lanes", "4"], "takes no --lanes"),
        (["-t", "x86", "--check", "--only", "add("], "not a regular expression"),
        (["-t", "x86", "--check", "--only", "nothing"], "no measured row"),
        (["-t", "x86", "--reproducers", __file__], "cannot make the folder"),
    ],
)
def test_a_bad_request_names_its_cause(cli, arguments, message):
    outcome = cli("audit", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_the_audit_decides_as_slp_does(cli):
    sweep = ["--kinds", "umin", "--types", "i8", "--lanes", "16", "--loops", "none", "--format", "json"]
    assert cli("audit", "-t", "x86", *sweep).json["decisions"]["ours"] == {"wrong": 0, "total": 1}


def test_evidence_for_upstream_needs_only_llvm_and_passes(cli, llvm_tool, tmp_path):
    llvm_tool("opt")
    sweep = ["--kinds", "mul", "--types", "i16", "--lanes", "8", "--top", "1", "--loops", "none"]
    said = cli("audit", "-t", "riscv", *sweep, "--reproducers", tmp_path, "--upstream").out
    assert "LLVM is asked about generic-rv64, and the cycles are those of sifive-p670" in said
    stem = tmp_path / "riscv64-v-throughput-llvm-reduce.mul-v8i16"
    tests = [Path(f"{stem}.{suffix}.ll") for suffix in ("cost", "slp", "codegen")]
    runs = [line for test in tests for line in test.read_text().splitlines() if "RUN:" in line]
    assert all(re.fullmatch(r"; RUN: (opt|llc) < %s [^|]*\| FileCheck %s[^|]*", line) for line in runs)
    done = lit(tmp_path)
    assert done.returncode == 0, done.stdout
    # opt puts the tree at 2 and the reduction at 16; under a threshold of -3, as under any cost to 13, it vectorizes.
    assert re.search(r"(?m)-slp-threshold=-3 .*FLIPPED(?s:.*)^; FLIPPED-NEXT: .*reduce.mul.v8i16", tests[1].read_text())
    report = Path(f"{stem}.md").read_text()
    for part in ("RISCVTTIImpl::getArithmeticReductionCost", "A cost of 4 would flip", "| spacemit-x60 |", "vmul.vv"):
        assert part in report


OWN = """
long product(const long *a) { long s = 1; for (int i = 0; i < 16; i++) s *= a[i]; return s; }
int dot(const char *a, const char *b, long n) { int s = 0; for (long i = 0; i < n; i++) s += a[i] * b[i]; return s; }
"""


def test_a_users_own_reductions_and_loops(cli, llvm_tool, tmp_path):
    llvm_tool("clang")
    (tmp_path / "own.c").write_text(OWN)
    options = ["--reproducers", tmp_path, "--upstream", "--top", "1", "--format", "json"]
    data = cli("audit", tmp_path / "own.c", "-t", "x86", *options).json
    multiply = finding(data, "llvm", "mul i64")
    assert "(product, " in multiply["wrong_decisions"][0]["kernel"]
    assert "{ ISD::MUL, MVT::i64, { " in Path(multiply["reproducer"]).read_text()
    (loop,) = data["loops"]
    assert (loop["subject"], loop["wrong"], loop["llvm"]["width"]) == ("dot", True, "8")
    assert (loop["best"]["width"], loop["best"]["interleave"]) in [("32", 1), ("16", 2)]  # These take the same cycles.
    done = lit(tmp_path)
    assert done.returncode == 0, done.stdout


def test_a_loops_pragmas_include_scalable_widths(cli, llvm_tool, tmp_path):
    llvm_tool("clang")
    source = "long f(const char *s, long n) { long c = 0; for (long i = 0; i < n; i++) c += s[i] == 10; return c; }"
    (tmp_path / "own.c").write_text(source)
    (loop,) = cli("audit", tmp_path / "own.c", "-t", "riscv", "--format", "json").json["loops"]
    assert (loop["wrong"], loop["llvm"]["width"], loop["best"]["width"]) == (True, "vscale x 2", "vscale x 8")


def test_the_sfpu_is_audited_against_its_own_compiler(cli, tmp_path):
    target = write_target(tmp_path, "extends: wormhole\ncosts: [{op: reduce.add, type: v8i32, cost: 500}]")
    data = cli("audit", "-t", target, *SMALL, "--format", "json").json
    assert data["decisions"]["ours"]["total"] == 3
    assert {each["operation"]: each["price"] for each in data["deviations"]}["reduce.add <8 x i32>"] == 500
    assert data["drift"] == []
