"""Timed tables and `--host`. The clock differs from one machine to the next, so no test goes by its figures."""

import json
import platform
import re
from pathlib import Path

import pytest

from costmodel.measure.counting import Compiled, MachineBlock, MachineLoop
from costmodel.measure.cycles import measure_cycles, trip_cycles
from costmodel.tables.loading import load_target

EXAMPLES = Path(__file__).parents[2] / "examples"
HERE = {"x86_64": "x86-64", "aarch64": "aarch64", "arm64": "aarch64"}.get(platform.machine())
on_host = pytest.mark.skipif(not HERE, reason="only x86-64 and AArch64 can be timed")
ODD = """
declare void @abort()
define void @calls() {
  call void @abort()
  ret void
}
define i32 @crashes() {
  %x = load volatile i32, ptr null
  ret i32 %x
}
define i32 @sum(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %s = phi i32 [0, %entry], [%new, %loop]
  %at = getelementptr i8, ptr %a, i64 %i
  %x = load i8, ptr %at
  %bits = call range(i8 0, 9) i8 @llvm.ctpop.i8(i8 %x)
  %wide = zext i8 %bits to i32
  %new = add i32 %s, %wide
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %new
}
"""


@pytest.fixture
def edited(tmp_path):
    """The shipped timed table, with a multiply that takes 40 cycles on a unit of its own and an add that is unsure."""
    data = json.loads(Path(load_target("znver5").layers[0].measured_path).read_text())
    data["timed"]["instructions"]["vpmulld ymm, ymm, ymm"][1:] = [90, 0, 10**6, "uops:0.125 slow:40"]
    data["timed"]["unsure"] = ["vpaddw ymm, ymm, ymm"]
    del data["timed"]["instructions"]["vpaddw ymm, ymm, ymm"]
    (tmp_path / "rows.json").write_text(json.dumps(data | {"rows": {}}))
    (tmp_path / "my.yaml").write_text("format: 1\nextends: znver5\nmeasured: rows.json\n")
    return tmp_path / "my.yaml"


def test_rows_are_sums_of_timed_instructions_and_say_so(cli, llvm_tool, edited):
    llvm_tool("llvm-mca")
    assert cli("targets", "calibrate", edited, "--only", "mul v8i32", "--only", "add v16i16").status == 0
    said = cli("query", "mul", "v8i32", "-t", edited, "--explain").out
    assert "timed mul v8i32: 40, where LLVM's model has 0.5 (-99%)" in said
    assert "mul nsw <8 x i32>" in said and re.search(r"vpmulld ymm, ymm, ymm +40 +90", said)
    unsure = cli("query", "add", "v16i16", "-t", edited, "--explain").out
    assert "add v16i16: 0.25, by LLVM's model, since noise left its time unsure" in unsure
    assert cli("targets", "check", edited).status == 0


def test_a_timed_table_corrects_llvm_mca_which_answers_for_the_rest(llvm_tool, edited):
    llvm_tool("llvm-mca")
    target, work = load_target(edited), ("vpmulld %ymm0, %ymm1, %ymm1", "vaesenc %xmm2, %xmm3, %xmm4")
    (cycles,) = measure_cycles(target, [Compiled("", 2, work, "")])
    assert (cycles.throughput, cycles.guessed) == (40, ())
    assert trip_cycles(target, [MachineLoop((MachineBlock("", "", work, (), "", True),), ())]) == [90]


def test_an_audit_shows_where_the_scheduling_model_is_wrong(cli, llvm_tool, edited):
    llvm_tool("llvm-mca")
    sweep = ["--kinds", "add", "--types", "i32", "--lanes", "4", "--loops", "none", "--format", "json"]
    worst, second, *_ = cli("audit", "-t", edited, *sweep).json["scheduling"]
    assert [(each["figure"], each["model"], each["timed"]) for each in (worst, second)] == [
        ("throughput", 0.5, 40),
        ("latency", 3, 90),
    ]
    assert all(line.startswith("vpmulld %ymm") for line in worst["assembly"])


@on_host
def test_the_host_is_timed_without_any_llvm_program(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["targets", "host", tmp_path / "here.yaml", "--mcpu", load_target(HERE).llvm.cpu, "--only", "mul i64"]
    data = cli(*command, "--format", "json").json
    assert (data["rows"], sum(data["origins"].values())) == (1, 1)
    assert cli("targets", "check", tmp_path / "here.yaml").status == 0
    assert float(cli("query", "mul", "i64", "-t", tmp_path / "here.yaml").out) > 0
    assert "the file exists" in cli(*command).err


@on_host
def test_measure_runs_what_it_safely_can(cli, tmp_path):
    (tmp_path / "a.ll").write_text(ODD)
    outcome = cli("measure", tmp_path / "a.ll", "-t", HERE, "--host", "--format", "json")
    calls, crashes, summed = outcome.json["functions"]
    assert (calls["host_cycles"], crashes["host_cycles"]) == (None, None)
    assert "calls is not timed: it calls abort" in outcome.err and "it crashes" in outcome.err
    assert summed["host_cycles"] > 100  # No core takes ten of these elements in a cycle.
    assert summed["loops"][0]["host_cycles"] is not None


@on_host
def test_forms_and_plans_get_the_clocks_cycles(cli, tmp_path):
    (site,) = cli("slp", EXAMPLES / "count_pairs.ll", "-t", HERE, "--host", "--format", "json").json["reductions"]
    assert all(form["host_cycles"] > 0 for form in site["forms"].values())
    (tmp_path / "a.ll").write_text(ODD)
    assert "by the clock for 1,000" in cli("loop", tmp_path / "a.ll", "-t", HERE, "--host", "--format", "html").out


def test_code_for_another_architecture_is_refused(cli):
    outcome = cli("slp", EXAMPLES / "count_pairs.ll", "-t", "gfx1201", "--host")
    assert (outcome.status, "cannot run on this machine" in outcome.err) == (2, True)


@on_host
def test_every_plan_of_a_search_runs_to_its_end(cli, tmp_path):
    source = "int f(const char *a, const char *b) { while (*a && *a == *b) a++, b++; return *a - *b; }"
    (tmp_path / "a.c").write_text(source)
    (loop,) = cli("loop", tmp_path / "a.c", "-t", HERE, "--host", "--format", "json").json["loops"]
    assert len(loop["plans"]) > 2
    # These plans load 16 bytes at a time, 125 times in all. No core makes six such loads in a cycle.
    assert all(plan["host_cycles"] > 20 for plan in loop["plans"].values())
