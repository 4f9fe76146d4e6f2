"""Shapes that LLVM's own vectorizers write, against the instructions that its back end makes of them."""

import pytest

from costmodel.ir.reader import parse_module
from costmodel.measure.codegen import compile_module
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function


def function(*lines):
    return "\n".join(["define void @f(ptr %p, ptr %q) nounwind {", *lines, "ret void", "}"])


def load(name, ty, at):
    return f"%{name}.at = getelementptr i8, ptr %p, i64 {64 * at}\n%{name} = load {ty}, ptr %{name}.at"


def mask(lanes):
    return f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' if lane >= 0 else 'i32 poison' for lane in lanes)}>"


def sum_of_rows(*more):
    rows = [
        load(f"v{n}", "<4 x i32>", n) + f"\n%r{n} = call i32 @llvm.vector.reduce.add(<4 x i32> %v{n})" for n in range(4)
    ]
    sums = ["%s1 = add i32 %r0, %r1", "%s2 = add i32 %s1, %r2", "%s3 = add i32 %r3, %s2"]
    return function(*rows, *sums, "store i32 %s3, ptr %q", *more)


ROWS_KEPT_APART = sum_of_rows(*(f"store volatile i32 %r{n}, ptr %p" for n in range(4)))
BUTTERFLY = function(
    load("a", "<8 x i8>", 0),
    load("b", "<8 x i8>", 1),
    "%x = zext <8 x i8> %a to <8 x i16>",
    "%y = zext <8 x i8> %b to <8 x i16>",
    "%sum = add <8 x i16> %x, %y",
    "%difference = sub <8 x i16> %x, %y",
    "store <8 x i16> %sum, ptr %p",
    "store <8 x i16> %difference, ptr %q",
)
RECORDS = function(
    load("all", "<32 x i16>", 0),
    *(f"%f{n} = shufflevector <32 x i16> %all, <32 x i16> poison, {mask(range(n, 32, 4))}" for n in range(4)),
    "%low = mul <8 x i16> %f0, %f1",
    "%high = mul <8 x i16> %f2, %f3",
    "%both = xor <8 x i16> %low, %high",
    "store <8 x i16> %both, ptr %q",
)
ROW_INSERTED = function(
    load("long", "<32 x i16>", 0),
    load("row", "<8 x i16>", 1),
    f"%wide = shufflevector <8 x i16> %row, <8 x i16> poison, {mask([*range(8), *[-1] * 24])}",
    f"%new = shufflevector <32 x i16> %long, <32 x i16> %wide, {mask([*range(16), *range(32, 40), *range(24, 32)])}",
    "store <32 x i16> %new, ptr %q",
)
DISTANCES = function(
    load("a", "<16 x i8>", 0),
    load("b", "<16 x i8>", 1),
    "%x = zext <16 x i8> %a to <16 x i32>",
    "%y = zext <16 x i8> %b to <16 x i32>",
    "%difference = sub nsw <16 x i32> %x, %y",
    "%distance = call <16 x i32> @llvm.abs(<16 x i32> %difference, i1 true)",
    "store <16 x i32> %distance, ptr %q",
)
SHIFTS = function(
    load("v0", "<8 x i32>", 0),
    *(f"%v{n + 1} = {name} <8 x i32> %v{n}, splat (i32 {3 + n})" for n, name in enumerate(("ashr", "lshr"))),
    "store <8 x i32> %v2, ptr %q",
)
CASES = {
    "merged sums": (sum_of_rows(), "riscv64-v"),
    "sums that x86 does not merge": (sum_of_rows(), "x86-64-v3"),
    "shared extensions on AArch64": (BUTTERFLY, "aarch64"),
    "extensions that x86 does not fold": (BUTTERFLY, "x86-64-v3"),
    "records outside a loop": (RECORDS, "aarch64"),
    "widened distances": (DISTANCES, "aarch64"),
    "split shifts": (SHIFTS, "aarch64"),
}


def price(text, target):
    tti = TargetTransformInfo(load_target(target))
    return price_function(tti, parse_module(text).functions[0], CostKind.CODE_SIZE).total.value


@pytest.mark.parametrize(("text", "target"), CASES.values(), ids=CASES)
def test_the_price_is_near_the_real_count(text, target):
    real = compile_module(parse_module(text), load_target(target))[0].instructions
    assert price(text, target) == pytest.approx(real, rel=0.15, abs=1)


@pytest.mark.parametrize("text", [BUTTERFLY, ROW_INSERTED], ids=["shared extensions", "an inserted row"])
def test_on_riscv_only_the_set_up_of_the_vector_unit_is_left_out(text):
    code = compile_module(parse_module(text), load_target("riscv64-v"))[0]
    assert code.instructions - code.assembly.count("vset") <= price(text, "riscv64-v") <= code.instructions


def test_sums_with_other_uses_are_not_merged():
    code = compile_module(parse_module(ROWS_KEPT_APART), load_target("riscv64-v"))[0]
    assert code.assembly.count("vredsum") == 4
    assert price(ROWS_KEPT_APART, "riscv64-v") >= code.instructions


@pytest.mark.parametrize(
    ("text", "target", "entry"),
    [(sum_of_rows(), "riscv64-v", "op: reduce.add, type: v4i32"), (RECORDS, "aarch64", "op: shuffle.stride4")],
    ids=["sums", "records"],
)
def test_a_hand_written_price_is_paid_for_each_of_the_four(tmp_path, text, target, entry):
    prices = []
    for cost in (100, 101):
        path = tmp_path / f"mine{cost}.yaml"
        path.write_text(f"format: 1\nextends: {target}\ncosts:\n  - {{{entry}, cost: {cost}}}\n")
        prices.append(price(text, path))
    assert prices[1] - prices[0] == 4
