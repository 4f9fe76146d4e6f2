"""What the forms look like, and what they may never do."""

import re

import pytest

from costmodel.ir.addresses import Addresses
from costmodel.ir.layout import layout_of
from costmodel.ir.reader import parse_module
from costmodel.vectorize.slp.find import find_sites
from slp.execution import differing
from slp.writing import chain, decide, emit

SUM = "%new = add nsw i32 %old, %x"
COUNT = "%c# = icmp eq i32 %x, %y; %z# = zext i1 %c# to i32; %new = add nuw nsw i32 %old, %z#"


def shapes(text, target="x86-64-v3"):
    (decision,) = decide(text, target)
    return {variant.shape for variant in decision.variants}


@pytest.mark.parametrize(
    ("between", "moves"),
    [
        ("store i32 0, ptr %out", False),
        ("store i32 0, ptr %a", False),
        ("call void @unknown()", False),
        ("fence seq_cst", False),
        ("store volatile i32 0, ptr %own", False),
        ("store i32 0, ptr %own", True),
        ("%far# = getelementptr i32, ptr %a, i64 100; store i32 0, ptr %far#", True),
        ("call void @reads()", True),
    ],
)
def test_loads_move_only_past_what_cannot_write_them(between, moves):
    text = chain(f"{SUM}; {between}", prefix="declare void @unknown()\ndeclare void @reads() memory(read)")
    assert ("load <" in emit(text, "reduce")) == moves
    assert any("may write them" in reason for reason in decide(text)[0].reasons) != moves


def test_a_vector_load_stays_before_a_store_that_follows_its_scalars():
    text = chain(SUM).replace("%r7 = add", "store i32 0, ptr %out\n%r7 = add")
    vector = emit(text, "reduce")
    assert vector.index("load <") < vector.index("store i32") < vector.index("call i32 @llvm.vector.reduce")
    assert not differing([text, vector], "i32", aliases={2: 0})


@pytest.mark.parametrize("kind", ["volatile", "atomic"])
def test_volatile_and_atomic_loads_are_not_touched(kind):
    text = chain(SUM, load=f"load {kind}")
    text = re.sub(r"(load atomic .*)", r"\1 unordered, align 4", text)
    vector = emit(text, "reduce")
    assert vector.count(f"load {kind} i32") == 8
    assert "load <" not in vector
    assert "volatile and atomic loads stay as they are" in decide(text)[0].reasons


@pytest.mark.parametrize(("stride", "lanes"), [(1, 7), (2, 8), (3, 5), (-1, 12), (-2, 4)])
def test_no_variant_loads_beyond_the_scalars(stride, lanes):
    (decision,) = decide(chain(SUM, stride=stride, lanes=lanes))
    low, high = sorted((0, 4 * stride * (lanes - 1)))
    for variant in decision.variants:
        function = variant.function
        layout = layout_of(function.module)
        for load in (each for each in function.instructions() if each.opcode == "load"):
            offset = Addresses(layout).of(load.operands[0]).offset
            assert low <= offset <= high + 4 - layout.store_size(load.type), variant.text


def test_strided_loads_only_where_the_target_has_them():
    text = chain(SUM, stride=5)
    assert any("strided" in shape for shape in shapes(text, "riscv64-v"))
    assert not any("strided" in shape for shape in shapes(text))


def test_a_stride_that_is_known_only_at_run_time():
    step = "%i# = mul nsw i32 %n, #; %p# = getelementptr i32, ptr %a, i32 %i#; %v# = load i32, ptr %p#; "
    text = chain(step + "%new = xor i32 %old, %v#").replace("{\n", "{\n%n = and i32 %start, 7\n", 1)
    vector = emit(text, "reduce", "riscv64-v")
    scalar = emit(vector, "scalar", "riscv64-v")
    assert ("strided.load" in vector, "load i32" in vector, " x i32>" in scalar) == (True, False, False)
    assert not differing([text, vector, scalar], "i32")


def test_a_function_that_may_not_use_vector_registers_stays_scalar():
    (decision,) = decide(chain(COUNT).replace(") {", ") noimplicitfloat {"))
    assert (list(decision.forms), decision.reasons) == (["scalar"], ["the function is marked noimplicitfloat"])


def test_a_repeated_factor_is_a_splat():
    assert "2 of <8 x i32>" in shapes(chain("%m# = mul i32 %old, %start; %new = mul i32 %m#, %x", start="1"))


def test_arguments_are_inserted_in_their_own_order():
    body = "%l = xor i32 %d, %b\n%m = xor i32 %c, %l\n%r = xor i32 %m, %a\nret i32 %r"
    vector = emit(f"define i32 @f(i32 %a, i32 %b, i32 %c, i32 %d) {{\n{body}\n}}", "reduce")
    assert re.findall(r"insertelement .* i32 %(\w), i64", vector) == ["a", "b", "c", "d"]


def test_splits_of_twelve():
    assert {"<12 x i32>", "<8 x i32> + <4 x i32>", "<8 x i32> + 4 scalar", "3 of <4 x i32>"} <= shapes(
        chain(SUM, lanes=12)
    )


def test_a_sum_is_narrowed_as_far_as_it_fits_and_no_further():
    text = chain("%z# = zext i8 %x to i32; %new = add i32 %old, %z#", element="i8")
    assert "<8 x i16>" in shapes(text)
    assert not any("x i8>" in shape for shape in shapes(text))


def test_reassociation_drops_the_wrap_flags():
    assert not re.search("add n[su]w", emit(chain(SUM, lanes=9), "reduce"))


def test_floats_keep_their_order_unless_flags_free_it():
    strict, free = (
        chain(f"%new = fadd {flag} float %old, %x", ty="float", element="float") for flag in ("", "reassoc")
    )
    assert re.search(r"call float @llvm.vector.reduce.fadd.v\df32\(float %start", emit(strict, "reduce"))
    assert "call reassoc float @llvm.vector.reduce.fadd" in emit(free, "reduce")


@pytest.mark.parametrize(("step", "frozen"), [("select i1 %old, i1 true, i1 %c#", True), ("or i1 %old, %c#", False)])
def test_a_short_circuit_is_frozen(step, frozen):
    vector = emit(chain(f"%c# = icmp slt i32 %x, %y; %new = {step}", ty="i1"), "packed")
    assert ("freeze <8 x i1>" in vector) == frozen


@pytest.mark.parametrize("seen", ["%z0", "%t0"])
def test_a_freeze_that_others_see_is_not_done_again(seen):
    step = "%z# = freeze i32 %x; %t# = mul i32 %z#, %y; %new = add i32 %old, %t#"
    assert "freeze <8 x i32>" in emit(chain(step), "reduce")
    text = chain(step).replace("%r1 = add", f"store i32 {seen}, ptr %own\n%r1 = add")
    (decision,) = decide(text)
    assert all(re.search(r"@site\(.*%z0\b", variant.text) for variant in decision.variants)


def test_a_frozen_vector_that_others_see_is_not_unpacked():
    text = """define i32 @f(<4 x i32> %u, ptr %out) {
      %v = freeze <4 x i32> %u
      %first = extractelement <4 x i32> %v, i64 0
      store i32 %first, ptr %out
      %sum = call i32 @llvm.vector.reduce.add(<4 x i32> %v)
      ret i32 %sum
    }"""
    assert emit(text, "scalar").count("freeze") == 1


@pytest.mark.parametrize(
    ("step", "is_free"),
    [
        ("%c# = fcmp nnan nsz ogt float %old, %x; %new = select i1 %c#, float %old, float %x", False),
        ("%c# = fcmp nnan ogt float %old, %x; %new = select nsz i1 %c#, float %old, float %x", True),
        ("%new = call nnan float @llvm.maximumnum(float %old, float %x)", False),
        ("%new = call nnan nsz float @llvm.maximumnum(float %old, float %x)", True),
    ],
)
def test_a_maximum_is_reordered_only_if_the_sign_of_its_zero_is_free(step, is_free):
    function = parse_module(chain(step, ty="float", element="float")).functions[0]
    sites, refusals = find_sites(function, lambda _: False)
    assert [(each.kind, each.lanes) for each in (sites if is_free else refusals)] == [("fmax", 8)]


def test_a_scalar_with_other_users_is_paid_for():
    stores = "\n".join(f"store volatile i32 %z{lane}, ptr %out" for lane in range(8))
    (alone,), (shared,) = decide(chain(COUNT)), decide(chain(COUNT, after=stores))
    assert shared.forms["packed"].cost >= alone.forms["packed"].cost + 8


def test_a_later_user_can_take_an_extract():
    text = chain("%m# = mul i32 %x, %y; %new = add i32 %old, %m#", after="store i32 %m0, ptr %out")
    vector = emit(text, "reduce")
    assert re.search(r"(%\S+) = extractelement <8 x i32> \S+ i64 0\n(.*\n)*  store i32 \1,", vector)
    assert "load i32" not in vector
    assert not differing([text, vector], "i32")


def test_uniform_values_are_priced_on_the_scalar_unit():
    text = chain(COUNT).replace("ptr %a,", "ptr inreg %a,", 1)
    assert "@site(ptr inreg %a, ptr %b," in decide(text, "gfx1201")[0].written.text
    assert "inreg" not in decide(text)[0].written.text


def test_big_endian_fields_come_from_the_other_end():
    steps = "\n".join(
        f"%s{at} = lshr i64 %w, {8 * at}\n%t{at} = and i64 %s{at}, 255\n%r{at + 1} = add i64 %r{at}, %t{at}"
        for at in range(4)
    )
    text = f'target datalayout = "E"\ndefine i64 @f(i64 %w, i64 %r0) {{\n{steps}\nret i64 %r4\n}}'
    assert "<i32 7, i32 6, i32 5, i32 4>" in emit(text, "reduce")
