"""`targets set` and `unset`. PyYAML's own loader says what an edited file means."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from costmodel.errors import InputError
from costmodel.tables.editing import Selector, set_price, unset_price
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target

COMMENTED = """\
# Größe first.
format: 1
costs:   # ours
    # About add.
    - op: add
      type: 'v4i32'
      throughput: 2   # timed
      latency: 3  # guessed

    # About mul.
    -   {op: mul,   type: <n x i32>,   cost: 5}  # wide
description: last  # the end
"""
ADD, MUL, SUB = Selector("add", ["<4 x i32>"]), Selector("mul", ["vni32"]), Selector("sub", ["i8"])
LAYOUTS = [
    COMMENTED,
    "format: 1",
    "format: 1\ncosts:",
    "format: 1\ncosts:  # none yet\ndescription: x\n",
    "format: 1\ncosts: []  # none yet\n",
    "format: 1\ncosts: ~\n",
    "---\n  format: 1\n  description: |\n    two\n    lines\n# tail\n...\n",
    '{"format": 1}',
    '{"format": 1, "costs": []}',
    '{\n  "format": 1,\n  "costs": [\n    {\n      "cost": 1,\n      "op": "sub",\n      "type": "i8"\n    }\n  ]\n}\n',
    "format: 1\ncosts: [\n  {op: sub, type: i8, cost: 1},  # one\n  {op: add, type: v4i32, latency: 1,},  # two\n]\n",
    "format: 1\ncosts:\n- latency: 1 # one\n  throughput:\n    2\n  op: sub\n  type:\n  - i8\n  source: >\n    a - b\n",
    "format: 1\ncosts:\n  -\n    op: sub\n    # why\n    cost: 1\n    latency:\n    type: i8",
]


def test_an_update_changes_only_the_value(write):
    path = write("my.yaml", COMMENTED)
    set_price(path, MUL, "max(2, lanes)")
    set_price(path, ADD, "0.5", [CostKind.THROUGHPUT])
    expected = COMMENTED.replace("cost: 5", 'cost: "max(2, lanes)"').replace("throughput: 2", "throughput: 0.5")
    assert path.read_text() == expected


def test_setting_every_kind_replaces_the_named_ones(write):
    path = write("my.yaml", COMMENTED)
    set_price(path, ADD, "7")
    assert path.read_text() == COMMENTED.replace("throughput: 2", "cost: 7").replace("latency: 3  ", "")


def test_unset_undoes_set(write):
    path = write("my.yaml", COMMENTED)
    edit = set_price(path, SUB, "invalid", source="née: a # b")
    assert (edit.before, edit.after.location.line, edit.after.source) == (None, 12, "née: a # b")
    unset_price(path, SUB)
    assert path.read_text() == COMMENTED


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
@given(
    steps=st.lists(
        st.tuples(
            st.sampled_from([ADD, MUL, SUB]),
            st.sampled_from([None, None, "9", "2 * lanes"]),
            st.lists(st.sampled_from(CostKind), unique=True, max_size=2),
        ),
        min_size=3,
        max_size=6,
    )
)
def test_any_edits_in_any_layout_do_what_a_dictionary_would(write, layout, steps):
    def prices():
        entries = yaml.safe_load(path.read_text()).get("costs") or []
        assert len({entry["op"] for entry in entries}) == len(entries)
        found = {(each["op"], kind): each.get(kind) or each.get("cost") for each in entries for kind in CostKind}
        return {key: str(value) for key, value in found.items() if value}

    path = write("my.yaml", layout.encode())
    expected = prices()
    for selector, value, kinds in steps:
        keys = [(selector.operation, kind) for kind in kinds or CostKind]
        if value:
            set_price(path, selector, value, kinds)
            expected |= dict.fromkeys(keys, value)
        elif expected.keys() & keys:
            unset_price(path, selector, kinds)
            expected = {key: price for key, price in expected.items() if key not in keys}
        assert prices() == expected
    comments = [
        [line.partition("#")[2] for line in text.split("\n") if "#" in line] for text in (layout, path.read_text())
    ]
    assert comments[0] == comments[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
def test_the_encoding_and_line_ending_stay(write, encoding):
    path = write("my.yaml", COMMENTED.replace("\n", "\r\n").encode(encoding))
    set_price(path, MUL, "6")
    assert path.read_bytes() == COMMENTED.replace("cost: 5", "cost: 6").replace("\n", "\r\n").encode(encoding)


def test_a_narrower_rule_goes_before_a_wider_one_and_its_comment(write):
    path = write("my.yaml", COMMENTED)
    set_price(path, Selector("mul", ["vni32"], when="lanes > 8"), "1")
    set_price(path, Selector("mul", ["any"]), "9")
    assert [str(entry.cost) for entry in load_target(path).spec.costs[1:]] == ["1", "5", "9"]
    assert "when: lanes > 8, cost: 1}\n    # About mul." in path.read_text()


def test_the_only_conditional_entry_is_found_without_its_condition(write):
    path = write("my.yaml", "format: 1\ncosts: [{op: mul, type: vni32, when: lanes > 1, cost: 2}]")
    assert str(set_price(path, MUL, "3").after) == "mul <n x i32> when lanes > 1"
    assert unset_price(path, MUL).target.spec.costs == ()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["set", "add", "i32", "-1"], "negative"),
        (["set", "add", "i32", "4 * lane"], "did you mean 'lanes'"),
        (["set", "add", "vni32", "8 - lanes"], "negative with lanes = 9"),
        (["set", "addd", "i32", "1"], "did you mean 'add'"),
        (["set", "add", "i3x", "1"], "is not a type"),
        (["set", "fadd", "i32", "1"], "can never match"),
        (["set", "add", "v4i32", "1", "--when", "lanes > 4"], "can never match"),
        (["set", "add", "i32"], "required: VALUE"),
        (["unset", "add", "i32"], "no entry `add i32`; it has `add <4 x i32>`"),
        (["unset", "add", "v4i32", "--cost-kind", "code-size"], "has no code-size price"),
    ],
)
def test_a_bad_edit_writes_nothing(write, cli, arguments, message):
    path = write("my.yaml", COMMENTED)
    outcome = cli("targets", arguments[0], path, *arguments[1:])
    assert (outcome.status, path.read_text()) == (2, COMMENTED)
    assert message in outcome.err


@pytest.mark.parametrize(
    "costs",
    [
        "\n- {op: sub, type: i8, cost: &c 1}\n- {op: add, cost: *c}",
        "\n- {op: add, cost: &c 1}\n- {op: sub, type: i8, cost: *c}",
        "\n- &base {op: sub, type: i8, cost: 1}\n- {<<: *base, op: add}",
    ],
)
def test_an_edit_never_leaks_through_an_anchor(write, costs):
    path = write("my.yaml", text := f"format: 1\ncosts:{costs}")
    with pytest.raises(InputError, match="anchors"):
        set_price(path, SUB, "2")
    assert path.read_text() == text


def test_the_installed_tables_are_refused_by_name_path_and_link(write, cli, tmp_path):
    shipped = Path(load_target("gfx1201").path)
    before = shipped.read_bytes()
    (tmp_path / "link.yaml").symlink_to(shipped)
    for name in ("GFX1201", shipped, "link.yaml"):
        outcome = cli("targets", "set", name, "add", "i32", "1")
        assert outcome.status == 2
        assert "installed tables are never changed" in outcome.err
    assert cli("targets", "new", "link.yaml", "--extends", "x86", "--force").status == 2
    assert shipped.read_bytes() == before


def test_an_interrupted_edit_leaves_the_old_file_and_no_other(write, cli, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    path = write("my.yaml", COMMENTED)
    monkeypatch.setattr(os, "fsync", interrupt)
    assert cli("targets", "set", path, "sub", "i8", "1").status == 130
    assert (path.read_text(), os.listdir(tmp_path)) == (COMMENTED, ["my.yaml"])


def test_edits_at_the_same_time_all_arrive(write):
    path = write("my.yaml", "format: 1\n")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda bits: set_price(path, Selector("add", [f"i{bits}"]), "1"), range(1, 9)))
    assert len(load_target(path).entries) == 8
