"""`targets check` and the JSON Schema."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from costmodel.tables.loading import SHIPPED
from costmodel.tables.schema import target_schema
from costmodel.workflows.tables.check import check_target

SHIPPED_FILES = sorted(Path(SHIPPED).rglob("*.yaml"))


def errors(write, *entries):
    path = write(
        "my.yaml", "format: 1\nextends: families/x86\ncosts:\n" + "".join(f"- {{{entry}}}\n" for entry in entries)
    )
    return [error.message for error in check_target(path).errors]


def test_every_problem_is_reported_in_one_run(write, cli):
    write(
        "my.yaml",
        """
        format: 1
        extends: families/x86
        descripton: mine
        llvm: {cpu: zen9}
        costs:
          - {op: add, type: v4i33x, cost: 1}
          - {op: add, type: i32, cost: -2}
          - {op: mul, type: i32, cost: 1, cost: 2}
          - {op: reduce.addd, cost: 4 * lane}
          - {op: reduce.add, type: i32, cost: 1}
        aliases: [pwr10]
        variant-of: x86-64-v9
        """,
    )
    outcome = cli("targets", "check", "my.yaml", "--format", "json")
    expected = [
        (3, "did you mean 'description'"),
        (4, "'zen9' is not a recognized processor"),
        (6, "not a type"),
        (7, "negative"),
        (8, "duplicate key 'cost'"),
        (9, "did you mean 'reduce.add'"),
        (9, "did you mean 'lanes'"),
        (10, "write it like '<8 x i32>'"),
        (11, "already a name"),
        (12, "unknown target"),
    ]
    assert outcome.status == 1
    for error, (line, words) in zip(outcome.json["errors"], expected, strict=True):
        assert (error["file"], error["line"]) == ("my.yaml", line)
        assert words in error["message"]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["op: fadd, type: <n x int>, cost: 1"], "works on floating-point"),
        (["op: reduce.add, type: v4f32, cost: 1"], "works on integers"),
        (["op: add, type: [i32, i64], cost: 1"], "write an entry for each type"),
        (["op: zext, type: [i32, i8], cost: 1"], "must be wider"),
        (["op: zext, type: [v4i8, v8i32], cost: 1"], "numbers of lanes differ"),
        (["op: add, type: v8i8, when: lanes > 8, cost: 1"], "holds for none"),
        (["op: add, type: vni8, when: lanes > 8 and lanes < 4, cost: 1"], "holds for none"),
        (["op: add, type: vni8, when: bits == 16, cost: 1"], "holds for none"),
        (["op: add, type: vni8, cost: 1 / (lanes - 4)", "op: sub, cost: 1"], "negative with lanes = 1"),
        (["op: add, type: vni8, cost: 2 ** lanes"], "over the limit"),
        (
            ["op: add, type: v4i8, cost: 1", "op: add, type: <4 x i8>, latency: 2"],
            "line 4 always answers first; remove",
        ),
        (["op: add, cost: 1", "op: add, type: vni8, when: n > 2, cost: 2"], "move this one above it"),
        (["op: br, type: i1, cost: 1"], "takes no type"),
        (["op: add, type: v4i8, when: parts > 1, cost: 1"], "holds for none"),
    ],
)
def test_rules_that_cannot_work(write, entries, message):
    (found,) = errors(write, *entries)
    assert message in found


@pytest.mark.parametrize(
    "entries",
    [
        ["op: add, cost: 1", "op: add, type: i8, cost: 2"],
        ["op: add, type: i8, latency: 1", "op: add, type: i8, cost: 2"],
        ["op: add, type: i8, uniform: true, cost: 1", "op: add, type: i8, cost: 2"],
        ["op: add, type: vni8, when: lanes > 4, cost: lanes - 4", "op: add, type: vni8, cost: 2"],
        ["op: add, type: vni8, when: lanes * 3 == 111, cost: 1", "op: add, type: int, when: bits == 24, cost: 1"],
        ["op: add, type: vni32, when: parts > 2, cost: 1"],
        ["op: icmp, type: int, cost: 1", "op: icmp.eq, type: int, cost: 2"],
        ["op: icmp.eq, type: ptr, cost: 1", "op: bitcast, type: [v8i1, i8], cost: 1"],
        ["op: 'add(zext(fcmp.olt))', type: [float, i32], cost: 1"],
    ],
)
def test_near_misses_are_sound(write, entries):
    assert errors(write, *entries) == []


def test_a_cycle_names_its_files(write, cli):
    write("a.yaml", "format: 1\nextends: b.yaml")
    write("b.yaml", "format: 1\n\nextends: a")
    outcome = cli("targets", "check", "a.yaml")
    assert outcome.status == 1
    assert "b.yaml:3: error: `extends` goes in a cycle: a.yaml -> b.yaml -> a.yaml" in outcome.out


def test_rows_of_another_cpu_are_a_warning_and_a_missing_file_is_bad_usage(write, cli):
    write("my.yaml", "format: 1\nextends: x86\nllvm: {cpu: znver3}")
    outcome = cli("targets", "check", "my.yaml")
    assert outcome.status == 0
    assert "my.yaml:3: warning: the rows were measured with the cpu 'x86-64-v3', not 'znver3'" in outcome.out
    assert cli("targets", "check", "none.yaml").status == 2


def test_the_shipped_targets_are_sound(cli):
    outcome = cli("targets", "check", "--format", "json")
    assert [problem for check in outcome.json for problem in check["errors"] + check["warnings"]] == []
    assert len(outcome.json) >= 15


def test_the_published_schema_is_current(cli):
    published = Path(SHIPPED, "target.schema.json").read_text()
    assert published == cli("targets", "schema").out, "run: costmodel targets schema > targets/target.schema.json"
    jsonschema.Draft7Validator.check_schema(json.loads(published))


@pytest.mark.parametrize("path", SHIPPED_FILES, ids=lambda path: path.stem)
def test_the_schema_accepts_the_shipped_files(path):
    jsonschema.Draft7Validator(target_schema()).validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "{format: 2}",
        "{format: 1, cost: []}",
        "{format: 1, costs: [{cost: 1}]}",
        "{format: 1, costs: [{op: add, cost: -1}]}",
        "{format: 1, types: {narrow-vectors: split}}",
        "{format: 1, registers: {a: {count: many}}}",
    ],
)
def test_the_schema_refuses_what_the_loader_does(write, text):
    assert not jsonschema.Draft7Validator(target_schema()).is_valid(yaml.safe_load(text))
    assert check_target(write("my.yaml", text)).errors


def test_an_sfpu_section_is_checked(write):
    path = write(
        "my.yaml",
        """
        format: 1
        extends: wormhole
        sfpu:
          timing:
            SFPMADD: {latency: 3}
            SFPSHFT2 mode 9: {latency: 3}
            sfpmad: {latency: 3}
            SFPIADD: {latency: 2, protects: [99]}
          barred: [SFPMOVE]
        divergence: {source-opcodes: [lod]}
        """,
    )
    expected = [
        (3, "in `barred`, 'SFPMOVE' is not an SFPU instruction; did you mean 'SFPMOV'"),
        (5, "did you mean 'SFPMAD'"),
        (6, "no mode 9"),
        (7, "as 'SFPMAD'; spell it so"),
        (8, "no register 99"),
        (10, "did you mean 'load'"),
    ]
    for error, (line, part) in zip(check_target(path).errors, expected, strict=True):
        assert error.line == line and part in error.message


@pytest.mark.parametrize(("edit", "warnings"), [("timing: {SFPMAD: {latency: 3}}", 1), ("clock-ghz: 2", 0)])
def test_rows_of_another_sfpu_timing_are_stale(write, edit, warnings):
    check = check_target(write("my.yaml", f"format: 1\nextends: wormhole\nsfpu:\n  {edit}\n"))
    assert (check.errors, len(check.warnings)) == ([], warnings)


@pytest.mark.parametrize("parent", ["gfx12o1", "my.yaml"])
def test_a_bad_extends_hides_no_other_problem(write, parent):
    text = f"format: 1\nextends: {parent}\nllvm: {{cpu: x}}\nfoo: 1\ncosts:\n- {{op: ad, cost: 1}}\n"
    found = check_target(write("my.yaml", text)).errors
    assert [error.line for error in found] == [2, 4, 6]
    assert found[-1].message.endswith("did you mean 'add'?")


def test_misnamed_intrinsics(write, cli):
    assert "write llvm.ctpop" in errors(write, "op: llvm.ctpop.i32, cost: 1")[0]
    assert not errors(write, "op: llvm.ctpopp, cost: 1", "op: llvm.amdgcn.readlane, cost: 1")
    (doubt,) = (each for each in check_target("my.yaml").warnings if "intrinsic" in each.message)
    assert doubt.line == 4 and "did you mean 'ctpop'" in doubt.message
    assert "has no intrinsic 'llvm.foo'" in cli("targets", "set", "my.yaml", "llvm.foo", "i32", "2").err
