"""Single prices, against llc's code for the same operation and against the rules of the design."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from costmodel.errors import InputError
from costmodel.ir.ops import OPS
from costmodel.ir.spelling import parse_type
from costmodel.measure.counting import split_functions
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tables.operations import parse_operation, type_count
from costmodel.tti.cost import Cost
from costmodel.tti.info import TargetTransformInfo

SIZE = CostKind.CODE_SIZE
AMDGPU = ["gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1100-fake16", "gfx1201", "gfx1201-fake16"]
INFOS = {}


def info(name):
    if name not in INFOS:
        INFOS[name] = TargetTransformInfo(load_target(name))
    return INFOS[name]


def edited(tmp_path, parent, *entries):
    path = tmp_path / "mine.yaml"
    path.write_text(f"format: 1\nextends: {parent}\ncosts:\n" + "".join(f"  - {entry}\n" for entry in entries))
    return TargetTransformInfo(load_target(path))


@pytest.mark.parametrize("target", AMDGPU)
@pytest.mark.parametrize("kind", [CostKind.THROUGHPUT, SIZE])
def test_amdgpu_counts_cost_four_an_element(target, kind):
    def count(ty):
        return info(target).arithmetic_reduction_cost("add", ty, kind=kind)

    assert [count(f"v{lanes}i1").value for lanes in (2, 7, 8, 64)] == [8, 28, 32, 256]
    assert not count("v1i1").hand_written
    assert count("v1i1").value < 4
    assert count("nxv8i1").value is None


@pytest.mark.parametrize(
    ("target", "opcode", "ty"),
    [
        ("aarch64", "add", "<4 x i32>"),
        ("aarch64", "add", "<16 x i32>"),
        ("aarch64", "mul", "<8 x i16>"),
        ("aarch64", "sdiv", "i64"),
        ("aarch64", "add", "i128"),
        ("x86-64-v3", "mul", "<4 x i64>"),
        ("x86-64-v3", "fdiv", "<16 x float>"),
        ("x86-64-v4", "mul", "<4 x i64>"),
        ("gfx1201", "add", "<8 x i32>"),
        ("gfx1201", "add", "<8 x i16>"),
        ("gfx1201", "add", "<3 x i32>"),
        ("gfx1201", "udiv", "i32"),
        ("pwr10", "sub", "<8 x i32>"),
        ("neoverse-n2", "add", "<vscale x 8 x i32>"),
    ],
)
def test_arithmetic_is_what_llc_emits(llvm_tool, target, opcode, ty):
    llvm = info(target).target.llvm
    text = f"define {ty} @f({ty} %a, {ty} %b) nounwind {{\n  %r = {opcode} {ty} %a, %b\n  ret {ty} %r\n}}"
    command = [llvm_tool("llc"), "-O3", f"-mtriple={llvm.triple}", f"-mcpu={llvm.cpu}"]
    assembly = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    real = split_functions(assembly, llvm.not_work)["f"].instructions
    assert info(target).arithmetic_cost(opcode, ty, kind=SIZE).value == real


@pytest.mark.parametrize(
    ("target", "ty", "parts", "legal"),
    [
        ("aarch64", "v8i32", 2, "v4i32"),
        ("aarch64", "v4i8", 1, "v4i16"),
        ("aarch64", "v3i32", 1, "v4i32"),
        ("aarch64", "i8", 1, "i32"),
        ("x86", "v4i8", 1, "v16i8"),
        ("x86", "i256", 4, "i64"),
        ("mve", "i64", 2, "i32"),
        ("gfx1201", "v8i1", 8, "i1"),
        ("gfx1201", "v8i16", 4, "v2i16"),
        ("neoverse-n2", "nxv8i32", 2, "nxv4i32"),
    ],
)
def test_legalization(target, ty, parts, legal):
    assert info(target).legalize(ty)[:2] == (parts, parse_type(legal))


def test_register_widths():
    widths = [info(name).register_bit_width(vector=True) for name in ("x86-64-v2", "x86-64-v3", "x86-64-v4")]
    assert widths == [128, 256, 512]
    assert info("mve").register_bit_width() == 32
    assert info("aarch64").register_bit_width(scalable=True) == 0


def test_a_fused_reduction_costs_less_than_its_parts():
    mve = info("mve")  # VADDV and VMLAV do the extension and the product themselves.
    assert mve.extended_reduction_cost("add", "i32", "v16i8", kind=SIZE).value == 1
    assert mve.mul_acc_reduction_cost("i32", "v16i8", signed=True, kind=SIZE).value == 1
    assert mve.cast_cost("zext", "v16i8", "v16i32", kind=SIZE).value > 1


def test_every_method_asks_for_its_own_operation(tmp_path):
    names = ["fneg", "icmp.ult", "select", "load.unaligned", "address.indexed", "shuffle.reverse", "br", "ctpop"]
    names += ["extractelement.first", "reduce.fadd.ordered", "reduce.smax", "call", "argument", "insertelement"]
    tti = edited(tmp_path, "x86", *(f"{{op: {name}, cost: {100 + at}}}" for at, name in enumerate(names)))
    answers = [
        tti.arithmetic_cost("fneg", "float"),
        tti.cmp_sel_cost("icmp", "v4i32", "ult"),
        tti.cmp_sel_cost("select", "v4i32"),
        tti.memory_cost("load", "v4i32", 1),
        tti.address_cost("i32", indexed=True),
        tti.shuffle_cost("reverse", "v4f32"),
        tti.control_flow_cost("br"),
        tti.intrinsic_cost("llvm.ctpop", "i32"),
        tti.vector_instr_cost("extractelement", "v4i32", 0),
        tti.arithmetic_reduction_cost("fadd", "v4f32", ordered=True),
        tti.min_max_reduction_cost("smax", "v4i32"),
        tti.call_cost("void", []),
    ]
    assert [answer.value for answer in answers] == list(range(100, 112))
    assert tti.call_cost("void", ["i32", "ptr"]).value == 111 + 2 * 112
    assert tti.scalarization_overhead("v4i32", extract=False, demanded=[0, 2]).value == 2 * 113


def test_lookup_order(tmp_path):
    tti = edited(
        tmp_path,
        "gfx1201",
        "{op: mul, type: <n x i32>, code-size: 10 * lanes}",
        "{op: mul, type: v4i32, code-size: 7}",
        "{op: reduce.add, type: <n x i1>, code-size: lanes}",
    )
    assert tti.cost("mul", "v4i32", kind=SIZE).value == 7  # An exact type, before a pattern.
    assert tti.cost("mul", "v2i32", kind=SIZE).value == 20
    assert tti.cost("reduce.add", "v8i1", kind=SIZE).value == 8  # A file, before the one that it extends.
    assert tti.cost("reduce.add", "v8i1").value == 32  # Each cost kind by itself.
    assert not tti.cost("mul", "v4i32").hand_written
    (step,) = tti.cost("mul", "v4i32", kind=SIZE).steps
    assert step.location == (str(tmp_path / "mine.yaml"), 5)


def test_an_edit_reaches_the_types_that_split_into_it(tmp_path):
    tti = edited(tmp_path, "aarch64", "{op: add, type: v4i32, cost: 9}")
    assert tti.cost("add", "v16i32").value == 36


def test_a_measured_price_names_its_line():
    (step,) = info("x86").cost("mul", "v8i32").steps
    with open(step.location.path) as rows:
        assert rows.readlines()[step.location.line - 1].startswith('"mul v8i32":')


def test_without_measured_cycles_counts_stand_in(tmp_path):
    (tmp_path / "rows.json").write_text('{"format": 1, "rows": {\n"mul i32": [3]\n}}')
    (tmp_path / "mine.yaml").write_text("format: 1\nmeasured: rows.json\n")
    tti = TargetTransformInfo(load_target(tmp_path / "mine.yaml"))
    for kind in (CostKind.THROUGHPUT, CostKind.LATENCY, CostKind.SIZE_LATENCY):
        cost = tti.cost("mul", "i32", kind=kind)
        assert cost.value == 3
        assert "falls back to the instruction count" in cost.explain()[0]


def test_a_formula_that_fails_names_its_line(tmp_path):
    tti = edited(tmp_path, "x86", "{op: add, type: <n x i32>, cost: 8 / (lanes - 4)}")
    with pytest.raises(InputError, match=r"mine\.yaml:4: error: .*division by zero"):
        tti.cost("add", "v4i32")


def test_invalid_spreads_and_sorts_last():
    invalid, dear = Cost(None), Cost(1e9)
    assert (invalid + dear).value is None
    assert (2 * invalid).value is None
    assert sorted([invalid, dear]) == [dear, invalid]


def test_measured_work_overlaps_and_hand_written_work_does_not():
    add, load = Cost(1, (), (("alu", 1),), 1), Cost(2, (), (("memory", 2),), 2)
    assert (add + load).value == 3
    assert (add + load).bottleneck == 2
    assert (3 * add + load + Cost(5)).bottleneck == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reduce.ad", "i32"], "did you mean 'reduce.a"),
        (["add"], "add takes one type, but got 0"),
        (["zext", "i8"], "two types, from and to"),
        (["zext", "i32", "i8"], "the result must be wider"),
        (["zext", "v4i8", "v8i32"], "lanes differ"),
        (["fadd", "i32"], "works on floating-point numbers"),
        (["reduce.add", "i32"], "works on a vector"),
        (["add", "<0 x i32>"], "1 to 4096 lanes"),
        (["add", "int"], "is not a type"),
        (["add(mul", "i32"], "is not an operation"),
    ],
)
def test_a_query_that_ir_could_not_say_is_refused(cli, arguments, message):
    outcome = cli("query", *arguments, "-t", "x86")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_json_is_an_object_or_a_list(cli):
    one = cli("query", "reduce.add", "<8 x i1>", "-t", "gfx1201", "--format", "json").json
    assert one == {"target": "gfx1201", "cost_kind": "throughput", "cost": 32}
    many = cli("query", "add", "nxv4i32", "-t", "x86,riscv", "--cost-kind", "code-size", "--format", "json").json
    assert [(each["target"], each["cost"]) for each in many] == [("x86-64-v3", None), ("riscv64-v", 1)]


def test_query_does_not_load_llvm():
    script = (
        "import sys; from costmodel.cli.main import main; main(['query', 'add', 'i32', '-t', 'x86']);"
        "print(sorted({'llvmlite', 'numpy', 'subprocess'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("\n[]\n")


SCALARS = st.sampled_from("i1 i3 i8 i16 i24 i32 i64 i128 i200 half bfloat float double fp128 ptr".split())
SHAPES = st.sampled_from(
    ["{}", *(f"<{n} x {{}}>" for n in (1, 2, 3, 8, 11, 64, 100, 4096, "vscale x 1", "vscale x 64"))]
)


@settings(max_examples=3000)
@given(
    st.sampled_from(["gfx1201", "x86", "riscv", "mve", "neoverse-n2"]),
    st.sampled_from(sorted(OPS)),
    SHAPES,
    SCALARS,
    SCALARS,
)
def test_every_operation_on_every_type_is_priced_or_refused(target, name, shape, first, second):
    types = [shape.format(first), shape.format(second)][: type_count(parse_operation(name))]
    try:
        cost = info(target).cost(name, *types)
    except InputError:
        return
    assert cost.steps
    if cost.value is None:  # Invalid is never a stand-in for a missing row.
        assert "vscale" in shape or name == "load.strided"
    else:
        assert cost.value >= 0
