"""Forms keep the very bits: partial flags, NaN payloads, signed zeros, filler lanes, and the newer forms."""

import itertools
import random
import re
import struct
from pathlib import Path

import pytest

from costmodel.ir.reader import parse_module
from costmodel.llvm.api import execute
from costmodel.llvm.clang import Stage, compile_source
from costmodel.vectorize.slp.rewrite import splice
from slp.execution import differing
from slp.writing import chain, decide, tti

FAULTS = Path(__file__).parents[1] / "data" / "faults"
ZERO, MINUS_ZERO, INFINITY, NAN, SIGNALLING = 0, 0x80000000, 0x7F800000, 0x7FC12345, 0x7F800001
FLOATS = {"ty": "float", "element": "float"}


def bits(value):
    return struct.unpack("I", struct.pack("f", value))[0]


def all_forms(text, target="x86-64-v3"):
    """The text with each variant of each site."""
    decisions = decide(text, target)
    module = decisions[0].site.root.block.function.module
    return {each.shape + each.form: splice(module, [(d.site, each)]) for d in decisions for each in d.variants[1:]}


def results(texts, rows):
    """The bits that each text's `@f` returns for each row of words. Its `%start` is the row's last word."""
    parts = []
    for number, text in enumerate(texts):
        function = parse_module(text).functions[0]
        arguments = ", ".join("ptr %p" if str(each.type) == "ptr" else "float %s" for each in function.arguments)
        body = re.search(r"(?ms)^define .*?^}", text)[0].replace("@f(", f"@f{number}(")
        parts.append(f"""{body}
            define void @run{number}(ptr %p) {{
              %last = getelementptr float, ptr %p, i64 {len(rows[0]) - 1}
              %s = load float, ptr %last
              %r = call {function.return_type} @f{number}({arguments})
              store {function.return_type} %r, ptr %p
              ret void
            }}""")
    calls = [(f"run{number}", struct.pack(f"{len(row)}I", *row)) for number in range(len(texts)) for row in rows]
    words = [struct.unpack_from("I", data)[0] for data in execute("\n".join(parts), calls)]
    return [words[at : at + len(rows)] for at in range(0, len(words), len(rows))]


@pytest.fixture
def compiled(llvm_tool, tmp_path):
    """C as bare IR."""
    llvm_tool("clang")

    def ir(code):
        (tmp_path / "f.c").write_text(code)
        text = compile_source(tmp_path / "f.c", tti("x86-64-v3").target.llvm.machine, ["-O3"], print, Stage.STRAIGHT)
        return re.sub(r",? ![\w.]+ !\d+| #\d+", "", re.search(r"(?ms)^define .*?^}", text)[0])

    return ir


def test_a_minimum_passes_over_the_nan_that_its_select_drops():
    forms = all_forms((FAULTS / "select_nnan.ll").read_text())
    rows = [[bits(3), bits(1), bits(2), NAN], [bits(3), SIGNALLING, bits(1), INFINITY], [bits(1), NAN, NAN, NAN]]
    assert results(list(forms.values()), rows) == [[bits(1)] * 3] * len(forms)


@pytest.mark.parametrize("on_compare", ["", "nnan", "ninf", "nsz", "fast"])
@pytest.mark.parametrize("on_select", ["nnan nsz", "nnan ninf nsz", "fast"])
def test_a_reduction_assumes_only_what_the_compare_did(on_compare, on_select):
    step = f"%c# = fcmp {on_compare} ogt float %x, %old; %new = select {on_select} i1 %c#, float %x, float %old"
    (decision,) = decide(chain(step, **FLOATS))
    for variant in decision.variants[1:]:
        calls = [each for each in variant.function.instructions() if each.intrinsic]
        assert on_compare == "fast" or not any({"fast", "ninf"} & each.flags for each in calls)
        assert ("0xFFF0000000000000" in variant.text) == (on_compare not in ("nnan", "fast"))


def test_a_filler_lane_keeps_its_bits(compiled):
    text = compiled((FAULTS / "padded_bits.c").read_text())
    forms = all_forms(text)
    assert any("fmul <4 x float>" in each for each in forms.values())
    expected = (bits(2) + bits(3) + SIGNALLING + bits(4)) % 2**32
    assert results([text, *forms.values()], [[bits(1), bits(1), SIGNALLING, bits(1)]]) == [[expected]] * (
        1 + len(forms)
    )


def test_arithmetic_needs_no_blend_for_a_filler_lane(compiled):
    code = (
        "float f(float *p) {\n#pragma clang fp reassociate(on) contract(off)\nreturn p[0]*2 + p[1]*3 + p[2] + p[3]*5;}"
    )
    assert "shufflevector" not in decide(compiled(code))[0].forms["reduce"].text


@pytest.mark.parametrize(
    "sum_",
    [
        "a[0]-a[1]-a[2]-a[3]-a[4]-a[5]-a[6]-a[7]-a[8]",
        "a[0]-a[1]-a[2]-a[3]-a[4]+a[5]+a[6]+a[7]+a[8]",
        "a[0]+a[5]+a[6]+a[7]+a[8]-(a[1]+a[2]+a[3]+a[4])",
        "a[0]-(-0.f)+a[1]+a[2]+a[3]+a[4]",
    ],
)
def test_a_zero_keeps_its_sign_without_nsz(compiled, sum_):
    text = compiled(f"float f(const float *a) {{\n#pragma clang fp reassociate(on)\nreturn {sum_}; }}")
    rows = [[MINUS_ZERO, bits(1), bits(-1), ZERO, ZERO, *[zero] * 4] for zero in (ZERO, MINUS_ZERO)]
    rows += [[first, *[one] * 4, *[other] * 4] for first, one, other in itertools.product((ZERO, MINUS_ZERO), repeat=3)]
    expected, *others = results([text, *all_forms(text).values()], rows)
    assert others == [expected] * len(others)


@pytest.mark.parametrize("seed", range(6))
def test_flags_on_only_some_steps(seed):
    rng = random.Random(seed)
    text = chain("%new = fadd FLAGS float %old, %x", lanes=12, **FLOATS)
    for run in range(3):
        text = text.replace("FLAGS", rng.choice(["", "reassoc", "nsz", "reassoc nsz", "fast"][: 2 + run + run // 2]), 4)
    assert not differing([text, *all_forms(text).values()], "float", seed=seed, exact=True)


def loop(element, lanes, step):
    body = f"unsigned s = 0; for (int i = 0; i < {lanes}; i++) {step} return s;"
    return f"unsigned f({element} *a, {element} *b) {{ {body} }}"


@pytest.mark.parametrize(
    ("element", "code", "shape"),
    [
        ("i32", loop("int", 8, "if (a[i] > b[i]) s |= 1u << i;"), "<8 x i1> as bits"),
        ("i8", loop("signed char", 16, "s += (a[15 - i] < 0) << (i + 3);"), "<16 x i1> as bits"),
        ("i8", loop("unsigned char", 11, "s |= (a[i] & 1) << i;"), "<11 x i1> as bits"),
        ("i16", loop("short", 8, "s ^= (a[i] != b[i]) << (i + i / 4);"), "2 x <4 x i1> as bits"),
        ("i8", loop("unsigned char", 12, "s = s << 1 | (a[i] == b[i]);"), "<12 x i1> as bits"),
        ("i8", loop("unsigned char", 16, "s |= (a[i] >> 2 & 1) << i;"), "<16 x i1> as bits"),
        ("i32", loop("unsigned", 4, "s = s * a[i] + a[i] * b[i] * b[i + 1] * b[i + 2] * b[i + 3];"), "halved to 1"),
    ],
)
def test_masks_and_halves(compiled, element, code, shape):
    text = compiled(code)
    forms = all_forms(text)
    assert any(shape in name for name in forms), list(forms)
    assert not differing([text, *forms.values()], element)


@pytest.mark.parametrize("element", ["unsigned char", "signed char", "unsigned short"])
@pytest.mark.parametrize(
    "step",
    [
        "s += a[i] > b[i] ? a[i] - b[i] : b[i] - a[i];",
        "s += (a[i] > b[i] ? a[i] : b[i]) - (a[i] > b[i] ? b[i] : a[i]);",
        "{ int d = a[i] - b[i]; s += d < 0 ? -d : d; }",
    ],
)
def test_each_spelling_of_an_absolute_difference_has_the_full_width_form(compiled, element, step):
    text = compiled(loop(element, 8, step))
    forms = all_forms(text)
    assert any(re.search(r"abs.v8i32\(.*\n.*reduce.add.v8i32", each) for each in forms.values())
    assert not differing([text, *forms.values()], "i16" if "short" in element else "i8")


def matrix(element, rows, columns, index, qualifier="restrict"):
    row = f"{element} s = 0; for (int j = 0; j < {columns}; j++) s += m[{index}] * v[j]; out[i] = s;"
    head = f"int f({element} *m, {element} *v, {element} *{qualifier} out)"
    return f"#pragma clang fp contract(off)\n{head} {{ for (int i = 0; i < {rows}; i++) {{ {row} }} return 0; }}"


@pytest.mark.parametrize(
    ("element", "rows", "columns", "index"),
    [
        ("unsigned", 4, 4, "i * 4 + j"),
        ("unsigned", 4, 4, "j * 4 + i"),
        ("unsigned", 2, 8, "i * 8 + j"),
        ("unsigned", 8, 4, "i * 5 + j"),
        ("float", 4, 4, "i * 4 + j"),
    ],
)
def test_reductions_stored_side_by_side_are_one_site(compiled, element, rows, columns, index):
    text = compiled(matrix(element, rows, columns, index))
    (decision,) = decide(text)
    assert (len(decision.site.members), decision.choice) == (rows, "reduce")
    assert f"store <{rows} x " in decision.chosen.text or rows == 2
    assert not differing([text, *all_forms(text).values()], element.replace("unsigned", "i32"), exact=True)


def test_an_offset_wraps_as_addresses_do():
    store = f"%first = getelementptr i32, ptr %a, i64 {2**62}\n  store i32 77, ptr %first\n  %a3 ="
    text = chain("%new = add i32 %old, %x").replace("%a3 =", store)
    forms = all_forms(text)
    assert forms
    assert differing([text, *forms.values()], "i32") == []


def test_a_store_that_a_later_row_may_read_does_not_wait(compiled):
    text = compiled(matrix("unsigned", 4, 4, "i * 4 + j", qualifier=""))
    assert len(decide(text)) == 4
    assert not differing([text, *all_forms(text).values()], "i32", aliases={2: 1})
