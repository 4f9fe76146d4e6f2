"""Prices of small functions, beside the code that the back end makes of them."""

import pytest

from costmodel.ir.reader import parse_module
from costmodel.ir.spelling import parse_type
from costmodel.measure.codegen import compile_module
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tti.idioms import hiding_idioms
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function
from costmodel.tti.shuffles import classify_shuffle

DOT = """define i32 @f(ptr %p, ptr %q) nounwind {
  %a = load <16 x i8>, ptr %p, align 1
  %b = load <16 x i8>, ptr %q, align 1
  %x = sext <16 x i8> %a to <16 x i32>
  %y = sext <16 x i8> %b to <16 x i32>
  %product = mul nsw <16 x i32> %x, %y
  %sum = call i32 @llvm.vector.reduce.add(<16 x i32> %product)
  ret i32 %sum
}"""
PACKED = """define i32 @f(ptr addrspace(1) %p, ptr addrspace(1) %q) nounwind {
  %a = load <8 x ELEMENT>, ptr addrspace(1) %p, align 8
  %b = load <8 x ELEMENT>, ptr addrspace(1) %q, align 8
  %mask = icmp eq <8 x ELEMENT> %a, %b
  %bits = bitcast <8 x i1> %mask to i8
  %count = call i8 @llvm.ctpop.i8(i8 %bits)
  %wide = zext i8 %count to i32
  ret i32 %wide
}"""
FOLDED = """define i32 @f(i32 %x, ptr %p) nounwind {
  %a = load i32, ptr %p, align 4
  %sum = add i32 %a, %x
  store i32 %sum, ptr %p, align 4
  ret i32 %sum
}"""
ABSOLUTE_DIFFERENCE = """define <4 x i32> @f(<4 x i32> %a, <4 x i32> %b) nounwind {
  %more = icmp ugt <4 x i32> %a, %b
  %up = sub <4 x i32> %a, %b
  %down = sub <4 x i32> %b, %a
  %difference = select <4 x i1> %more, <4 x i32> %FIRST, <4 x i32> %SECOND
  ret <4 x i32> %difference
}"""


def priced(text, target, kind=CostKind.CODE_SIZE):
    return price_function(TargetTransformInfo(load_target(target)), parse_module(text).functions[0], kind)


def real(text, target):
    return compile_module(parse_module(text), load_target(target))[0].instructions


def costs(price):
    return {each.instruction.name: each.cost.value for each in price.instructions}


def table(tmp_path, parent, entry):
    (tmp_path / "mine.yaml").write_text(f"format: 1\nextends: {parent}\ncosts:\n  - {entry}\n")
    return tmp_path / "mine.yaml"


@pytest.mark.parametrize("target", ["x86", "aarch64", "neoverse-n2", "riscv", "mve", "pwr10"])
def test_a_dot_product_costs_what_it_compiles_to(target):
    price = priced(DOT, target)
    assert price.total.value == real(DOT, target)
    assert sum(costs(price).values()) == pytest.approx(price.total.value)


def test_absorbed_instructions_cost_nothing_more():
    assert costs(priced(DOT, "mve")) == {"%a": 1, "%b": 1, "%x": 0, "%y": 0, "%product": 0, "%sum": 1, "": 0}


def test_a_value_with_another_use_is_not_absorbed():
    kept = DOT.replace("  ret", "  store <16 x i32> %product, ptr %p\n  ret")
    assert costs(priced(kept, "mve"))["%product"] > 0


@pytest.mark.parametrize("target", ["x86", "aarch64", "riscv", "mve"])
@pytest.mark.parametrize("element", ["i8", "i16", "i32", "i64"])
def test_packing_costs_what_the_width_of_its_compare_makes_it_cost(target, element):
    text = PACKED.replace("ELEMENT", element).replace(" addrspace(1)", "")
    assert priced(text, target).total.value == pytest.approx(real(text, target), abs=1)


def test_the_amdgpu_rule_prices_the_packed_count():
    found = costs(priced(PACKED.replace("ELEMENT", "i32"), "gfx1201"))
    assert (found["%mask"], found["%bits"], found["%count"], found["%wide"]) == (8, 0, 32, 0)


def test_an_edit_is_not_hidden_by_a_measured_idiom(tmp_path):
    mine = table(tmp_path, "mve", "{op: mul, type: v16i32, cost: 50}")
    assert costs(priced(DOT, mine))["%product"] == 50
    assert hiding_idioms(TargetTransformInfo(load_target(mine)), "mul", [parse_type("v16i32")]) == []


def test_a_hand_written_idiom_hides_its_parts_and_says_so(tmp_path):
    mine = table(tmp_path, "mve", '{op: "reduce.add(mul(sext,sext))", type: [v16i8, v16i32], cost: 7}')
    assert costs(priced(DOT, mine)) == {"%a": 1, "%b": 1, "%x": 0, "%y": 0, "%product": 0, "%sum": 7, "": 0}
    (idiom,) = hiding_idioms(TargetTransformInfo(load_target(mine)), "mul", [parse_type("v16i32")])
    assert idiom.startswith("reduce.add(mul(sext,sext))")


def test_a_load_folds_into_its_user_only_where_the_machine_can():
    assert priced(FOLDED, "x86").total.value == 2
    assert priced(FOLDED, "aarch64").total.value == real(FOLDED, "aarch64") == 3


def test_only_a_true_absolute_difference_is_one():
    genuine = ABSOLUTE_DIFFERENCE.replace("FIRST", "up").replace("SECOND", "down")
    negated = ABSOLUTE_DIFFERENCE.replace("FIRST", "down").replace("SECOND", "up")
    assert priced(genuine, "aarch64").total.value == real(genuine, "aarch64") == 1
    assert priced(negated, "aarch64").total.value > 1


@pytest.mark.parametrize(("target", "attribute"), [("aarch64", ""), ("riscv", "signext")])
def test_a_narrow_argument_is_extended_unless_the_caller_did(target, attribute):
    text = f"""define i64 @f(i8 {attribute} %a, i8 {attribute} %b) nounwind {{
      %less = icmp slt i8 %a, %b
      %wide = zext i1 %less to i64
      ret i64 %wide
    }}"""
    assert priced(text, target).total.value == real(text, target)


@pytest.mark.parametrize("attribute", ["", "inreg"])
def test_uniform_values_are_priced_for_the_scalar_unit(attribute):
    text = f"""define void @f(i64 {attribute} %a, i64 {attribute} %b) nounwind {{
      %product = mul i64 %a, %b
      call void (...) @llvm.fake.use(i64 %product)
      ret void
    }}"""
    assert priced(text, "gfx1201").total.value == real(text, "gfx1201")
    assert (real(text, "gfx1201") == 1) == bool(attribute)  # s_mul_u64


def test_an_unknown_intrinsic_is_a_call_and_is_reported_once(cli, tmp_path):
    path = tmp_path / "unknown.ll"
    path.write_text(
        "declare i32 @llvm.made.up(i32)\ndeclare i32 @plain(i32)\n"
        "define void @f(i32 %x) {\n  %a = call i32 @plain(i32 1)\n  %b = call i32 @llvm.made.up(i32 2)\n"
        "  %c = call i32 @llvm.made.up(i32 3)\n  %d = call i32 @plain(i32 4)\n  ret void\n}\n"
    )
    outcome = cli("price", path, "-t", "x86", "--format", "json")
    _, b, c, d, _ = (each["cost"] for each in outcome.json["functions"][0]["instructions"])
    assert b == c == d > 0
    assert outcome.err.count("llvm.made.up") == 1


@pytest.mark.parametrize(
    ("mask", "kind"),
    [
        ([0, 1, 2, 3], ""),
        ([4, 5, 6, 7], ""),
        ([2, 2, -1, 2], "broadcast"),
        ([3, 2, 1, 0], "reverse"),
        ([0, 5, 2, 7], "select"),
        ([1, 5, 3, 7], "transpose"),
        ([1, 2, 3, 4], "splice"),
        ([0, 1], "extract"),
        ([2, 3], "extract.high"),
        ([0, 1, 2, 3, -1, -1, -1, -1], "widen"),
        ([0, 1, 2, 3, 4, 5, 6, 7], "concat"),
        ([1, 0, 3, 2], "permute"),
        ([7, 0, 3, 2], "permute2"),
    ],
)
def test_shuffle_kinds(mask, kind):
    assert classify_shuffle(mask, parse_type("v4i32"), False)[0] == kind
