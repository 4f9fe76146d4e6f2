"""Reading target files: names, inheritance, YAML as people save it, and files that must be refused."""

import os
import subprocess
import sys

import pytest

from costmodel.errors import InputError
from costmodel.tables.loading import SEARCH_PATH_VARIABLE, all_targets, is_shipped, load_target
from costmodel.tables.records import as_data

PLAIN = """\
format: 1
extends: gfx1201
# Größe
llvm: {features: "+dpp,-xnack"}
costs:
  - {op: reduce.add, type: <8 x i1>, cost: 4, source: geprüft}
  - {op: zext, type: [<n x i1>, <n x i32>], code-size: 2 * lanes, uniform: false}
"""


def meaning(path):
    return as_data(load_target(path).spec) | {"extends": None}


def refusal(name):
    with pytest.raises(InputError) as raised:
        load_target(name)
    return str(raised.value)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("GFX1201", "gfx1201"),
        ("x86", "x86-64-v3"),
        (" RISCV ", "riscv64-v"),
        ("riscv64+v", "riscv64-v"),
        ("thumbv8.1m.main+mve", "cortex-m55"),
        ("MVE", "cortex-m55"),
    ],
)
def test_names_and_aliases_in_any_case(name, target):
    assert load_target(name).name == target


def test_an_unknown_name_gets_a_suggestion():
    assert "unknown target 'gfx1210'; did you mean 'gfx1201'?" in refusal("gfx1210")


def test_all_leaves_out_variants_and_sorts_numbers_as_numbers():
    names = [target.name for target in all_targets()]
    assert "gfx1201-true16" not in names
    assert names.index("gfx900") < names.index("gfx1030") < names.index("gfx1201")


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("utf-16-be"),
        PLAIN.encode("utf-32"),
        PLAIN.encode("latin-1"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace("\n", "  \n\n"),
        PLAIN.rstrip(),
        f"%YAML 1.2\n---\n{PLAIN}...\n",
        f"{PLAIN}---\n",
        PLAIN.replace(": 1", ': "1"').replace(": 4", ": '4'"),
        PLAIN.replace("format: 1", "format: 1.0"),
        PLAIN.replace("<8 x i1>", "V8I1").replace("<n x i1>", "<Nxi1>").replace("<n x i32>", "vni32"),
        PLAIN.replace("gfx1201", "GFX1201").replace("reduce.add", "llvm.vector.reduce.add"),
        PLAIN.replace("false", "No").replace(",-xnack", ", -xnack"),
        PLAIN.replace("{op: reduce.add, type: <8 x i1>,", "{<<: {op: reduce.add, cost: 9}, type: [<8 x i1>],"),
        PLAIN + "aliases:\nregisters: NULL\n",
    ],
    ids=range(18),
)
def test_every_way_to_save_a_file_means_the_same(write, saved):
    assert meaning(write("saved.yaml", saved)) == meaning(write("plain.yaml", PLAIN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": error: the file is empty"),
        ("- a\n", ":1: error: not a target file"),
        ("extends: x86\n", ":1: error: the format is not given"),
        ("format: 2\n", ":1: error: unknown format '2'"),
        ("format: 0x2\n", ":1: error: unknown format '0x2'"),
        ("format: 1\ncost: []\n", ":2: error: unknown key 'cost'; did you mean 'costs'?"),
        ("format: 1\ncosts: []\ncosts: []\n", ":3: error: duplicate key 'costs', first on line 2"),
        ("format: 1\nllvm:\n\tcpu: x\n", "not tabs"),
        ("```yaml\nformat: 1\n```\n", ":1: error: not valid YAML: remove the Markdown fence"),
        ("format:\xa01\nextends: x86\n", ":1: error: not valid YAML: replace the no-break space"),
        ("format: 1\n---\nformat: 1\n", ":3: error: a second YAML document"),
        ("format: 1\nextends: nope.yaml\n", ":2: error: cannot extend 'nope.yaml'"),
        ("format: 1\nextends: bad.yaml\n", ":2: error: `extends` goes in a cycle: bad.yaml -> bad.yaml"),
        ('format: 1\nextends: "a\\0.yaml"\n', ":2: error: a value holds a NUL"),
        ("format: 1\nllvm: {cpu: z15}\n", ":2: error: missing key 'triple'"),
        ("format: 1\nllvm: {triple: a, features: avx}\n", ":2: error: the feature 'avx' needs a + or -"),
        ("format: 1\ntypes: {pointer-bits: -1}\n", ":2: error: 'pointer-bits' must be a whole number"),
        ("format: 1\ntypes: {scalars: [v4i32]}\n", ":2: error: <4 x i32> is not one scalar type"),
        ("format: 1\ncosts:\n- {op: add}\n", ":3: error: the entry for add has no price"),
        ("format: 1\ncosts:\n- {op: add, cost: -1}\n", ":3: error: the cost '-1' is negative"),
        ("format: 1\ncosts:\n- {op: add, cost: 1e300}\n", "write `invalid`"),
        ("format: 1\ncosts:\n- {op: add, cost: 1,5}\n", "write decimals with a point"),
        ("format: 1\ncosts:\n- {op: add, cost: max(1, n)}\n", "put quotes round a value that has a comma"),
        ("format: 1\ncosts:\n- {op: add, type: <0 x i8>, cost: 1}\n", ":3: error: "),
        ("format: 1\ncosts:\n- *nowhere\n", ":3: error: "),
        ("format: 1\ncosts: &self [*self]\n", ":2: error: the alias *self has no anchor that ends before it"),
        ("format: 1\nllvm: {<<: 3}\n", ":2: error: `<<` takes a mapping"),
        ("format: 1\n\0", ":2: error: NUL byte"),
        ("format: 1\ncosts: " + "[" * 500, "nested deeper"),
    ],
    ids=range(29),
)
def test_a_bad_file_is_refused_with_its_place_and_cause(write, text, message):
    found = refusal(write("bad.yaml", text))
    assert "bad.yaml" in found
    assert message in found


@pytest.mark.parametrize(
    ("level", "levels", "message"),
    [
        (lambda alias: f"[{', '.join([alias] * 9)}]", 40, "with its aliases expanded"),
        (lambda alias: f"{{<<: [{', '.join([alias] * 9)}]}}", 40, "with its aliases expanded"),
        (lambda alias: f"{{k: {alias}}}", 500, "nested deeper"),
    ],
)
def test_alias_bombs_are_refused(write, level, levels, message):
    lines = [f"a{at + 1}: &a{at + 1} {level(f'*a{at}')}" for at in range(levels)]
    assert message in refusal(write("bomb.yaml", "\n".join(["format: 1", "a0: &a0 {x: 1}", *lines])))


def test_sections_merge_by_key_and_identity_is_not_inherited(write):
    target = load_target(write("my.yaml", "format: 1\nextends: x86\nregisters: {vector: {count: 4}}\nllvm: {cpu: k8}"))
    vector = target.spec.registers["vector"]
    assert (vector.count, vector.bits, target.spec.registers["general"].count) == (4, 256, 15)
    assert (target.llvm.triple, target.llvm.cpu) == ("x86_64-unknown-linux-gnu", "k8")
    assert (target.spec.aliases, target.spec.similar_cpus, target.spec.measured) == ((), (), "")


def test_entries_go_by_file_and_then_exact_before_patterns(write):
    write("sub/base.yaml", "format: 1\ncosts: [{op: add, type: v4i32, cost: 3}]")
    costs = "costs: [{op: add, type: <n x int>, cost: 2}, {op: add, type: v8i32, cost: 1}]"
    target = load_target(write("sub/my.yaml", f"format: 1\nextends: base\n{costs}"))
    assert [str(entry.cost) for entry in target.entries] == ["1", "2", "3"]


def test_a_shipped_family_can_be_extended_from_anywhere(write):
    target = load_target(write("my.yaml", "format: 1\nextends: families/x86"))
    assert target.llvm.triple.startswith("x86_64")


def test_the_search_path_overrides_a_name_and_its_aliases_layer_by_layer(write, monkeypatch):
    paths = [write(f"{folder}/X86-64-v3.yml", "format: 1\nextends: x86-64-v3") for folder in ("mine", "team")]
    write("mine/._x.yaml", b"\0\5\26\7")
    monkeypatch.setenv(SEARCH_PATH_VARIABLE, os.pathsep.join(["missing", *(str(path.parent) for path in paths)]))
    for name in ("x86-64-v3", "x86"):
        layers = [layer.path for layer in load_target(name).layers]
        assert layers[:2] == list(map(str, paths))
        assert is_shipped(layers[2])
    assert [target.path for target in all_targets() if target.name.lower() == "x86-64-v3"] == [str(paths[0])]


def test_a_broken_file_on_the_search_path_does_not_hide_the_others(write, monkeypatch, cli):
    monkeypatch.setenv(SEARCH_PATH_VARIABLE, str(write("mine/broken.yaml", "{").parent))
    write("mine/fast.yaml", "format: 1\nextends: x86\naliases: quick")
    assert load_target("quick").name == "fast"
    listed = cli("targets", "list", "--format", "json")
    assert {"fast", "pwr10"} <= {target["name"] for target in listed.json}
    assert "broken.yaml" in listed.err


def test_missing_or_damaged_rows_name_the_remedy(write):
    path = write("my.yaml", "format: 1\nmeasured: rows.json")
    with pytest.raises(InputError, match=r"rows\.json: .*missing; run `costmodel targets calibrate`"):
        len(load_target(path).measured)
    write("rows.json", '{"format": 1,\n"rows": {')
    with pytest.raises(InputError, match=r"rows\.json:2: .*damaged"):
        len(load_target(path).measured)


def test_loading_imports_nothing_heavy():
    code = "import sys, costmodel.tables.selection as s; s.load_target('x86'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"llvmlite", "numpy", "tabulate", "tqdm", "subprocess", "difflib"} & set(loaded)
