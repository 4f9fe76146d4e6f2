"""Control flow, calls and frames: whole functions against llc, and what must hold of any price."""

import io
import subprocess
from functools import cache

import pytest

from costmodel.ir.parser import parse_normalised
from costmodel.ir.reader import parse_module
from costmodel.measure.counting import split_functions
from costmodel.measure.opt import machine_flags
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function

TARGETS = {"x86-64-v3": "-march=x86-64-v3", "aarch64": "-mcpu=generic", "riscv64-v": "-march=rv64gcv"}

SOURCE = """
int get(int); void put(int, int); void use(void *); void act0(void), act1(void), act2(void), act3(void), act4(void);
struct big { long word[4]; };
int counter; extern int far; _Thread_local int own;
int forward(int a) { return get(a); }
int after(int a) { return get(a) + 1; }
int keeps_one(int a, int b) { return get(a) + b; }
int keeps_four(int a, int b, int c, int d, int e) { return ((get(a) ^ b) * c - d) | e; }
long spills(long *p) {
  long a = p[0], b = p[3], c = p[6], d = p[9], e = p[12], f = p[15], g = p[18], h = p[21], i = p[24], j = p[27];
  long k = p[30], l = p[33], m = p[36], n = p[39], o = p[42], q = p[45], x = get(1);
  return (((((((((((((((x ^ a) * b) ^ c) * d) ^ e) * f) ^ g) * h) ^ i) * j) ^ k) * l) ^ m) * n) ^ o) * q;
}
void constants(void) { put(1, 2); put(3, 4); put(5, 6); }
void slot(void) { char buffer[64]; use(buffer); use(buffer + 8); }
int globals(void) { return counter + far + own; }
void copy(struct big *to, struct big *from) { *to = *from; }
void copy_many(char *to, char *from) { __builtin_memcpy(to, from, 4000); act0(); act1(); }
void both(int a, int b, int c, int d) { if (a < b && c < d) act0(); }
long checked(long a, long b) { long r; if (__builtin_add_overflow(a, b, &r)) __builtin_trap(); return r; }
void choose(int x) {
  switch (x) { case 1: act0(); break; case 2: act1(); break; case 3: act2(); break; case 4: act3(); break;
               case 5: act4(); }
}
int length(int *p) { int n = 0; while (*p) { n += *p; p += 3; } return n; }
int variadic(int n, ...) { __builtin_va_list a; __builtin_va_start(a, n); use(&a); __builtin_va_end(a); return n; }
"""


def output(command, text):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@cache
def info(name):
    return TargetTransformInfo(load_target(name))


@cache
def compiled(clang, llc, name):
    llvm = info(name).target.llvm
    flags = [f"--target={llvm.triple}", TARGETS[name], "-O2", "-fno-vectorize", "-fno-slp-vectorize"]
    text = output([clang, *flags, "-S", "-emit-llvm", "-xc", "-", "-o-"], SOURCE)
    assembly = output([llc, "-O3", *machine_flags(llvm.machine), "-asm-verbose=0"], text)
    return parse_normalised(text), split_functions(assembly, llvm.not_work)


def size(text, target="x86-64-v3"):
    return price_function(info(str(target)), parse_module(text).functions[0], CostKind.CODE_SIZE)


@pytest.mark.parametrize("name", TARGETS)
def test_each_function_is_within_a_quarter_or_two_instructions_of_llc(llvm_tool, name):
    module, codes = compiled(llvm_tool("clang"), llvm_tool("llc"), name)
    prices = [price_function(info(name), function, CostKind.CODE_SIZE) for function in module.functions]
    pairs = {price.name: (price.total.value, codes[price.name].instructions) for price in prices}
    assert {key: (ours, real) for key, (ours, real) in pairs.items() if abs(ours - real) > max(2, real / 4)} == {}
    assert not any(price.unknown_intrinsics for price in prices)


@pytest.mark.parametrize("kind", CostKind)
@pytest.mark.parametrize("name", ["aarch64", "gfx1201"])
def test_a_total_is_the_sum_of_its_instructions(llvm_tool, name, kind):
    for function in compiled(llvm_tool("clang"), llvm_tool("llc"), "aarch64")[0].functions:
        price = price_function(info(name), function, kind)
        assert all(each.cost.value >= -1e-9 for each in price.instructions)
        assert price.total.value == pytest.approx(sum(each.cost.value for each in price.instructions))


@pytest.mark.parametrize("name", TARGETS)
def test_a_small_leaf_costs_what_query_says(name):
    price = size("define i64 @f(i64 %a, i64 %b) {\n %r = mul i64 %b, %a\n ret i64 %r\n}", name)
    assert [each.cost.value for each in price.instructions] == [
        info(name).cost("mul", "i64", kind="code-size").value,
        0,
    ]


EDITED = """
declare void @g(i32)
define void @f(i32 %a, i32 %b, ptr %p) {
entry:
  switch i32 %a, label %one [i32 1, label %two  i32 7, label %end]
one:
  call void @g(i32 %b)
  br label %end
two:
  call void @llvm.memset.p0.i64(ptr align 8 %p, i8 0, i64 16, i1 false)
  br label %end
end:
  call void @g(i32 %a)
  ret void
}
"""


@pytest.mark.parametrize("operation", ["call", "frame", "jump", "switch", "argument", "copy", "save.odd", "memset"])
def test_an_edit_moves_the_price(tmp_path, operation):
    path = tmp_path / "edited.yaml"
    path.write_text(f"format: 1\nextends: x86-64-v3\ncosts:\n  - {{op: {operation}, cost: 100}}\n")
    assert size(EDITED, path).total.value >= size(EDITED).total.value + 90


def test_the_first_call_bears_the_frame_and_says_so():
    first, second = (each.cost for each in size(EDITED).instructions if each.instruction.details.callee == "g")
    assert "prologue and epilogue" in "".join(first.explain())
    assert "prologue and epilogue" not in "".join(second.explain())


def test_an_unknown_intrinsic_is_priced_as_a_call_without_a_frame():
    price = size("define void @f() {\n call void @llvm.x86.wbinvd()\n ret void\n}")
    assert price.unknown_intrinsics == ("llvm.x86.wbinvd",)
    assert price.total.value == info("x86-64-v3").cost("call", kind="code-size").value


@pytest.mark.parametrize("passed", ["i32", "[3 x i64]", "{ i8, [2 x <2 x i64>] }", "%named", "{ %named, i8 }"])
def test_an_argument_passed_by_value_is_copied(passed):
    call = f"call void @g(ptr byval({passed}) align 8 %p)"
    price = size(
        f"%named = type {{ i64, i64 }}\ndeclare void @g(ptr)\ndefine void @f(ptr %p) {{\n {call}\n ret void\n}}"
    )
    assert "copied to the stack" in "".join(price.instructions[0].cost.explain())


def test_thousands_of_values_live_through_thousands_of_blocks_spill():
    count = 2000
    lines = ["define void @f(ptr %p) {", "b0:"]
    lines += [f"  %v{n} = load volatile i64, ptr %p, align 8" for n in range(count)]
    for n in range(count):
        lines += [f"  br label %b{n + 1}", f"b{n + 1}:", f"  store volatile i64 %v{n}, ptr %p, align 8"]
    function = parse_normalised("\n".join([*lines, "  ret void", "}", ""])).functions[0]
    total = price_function(info("x86-64-v3"), function, CostKind.CODE_SIZE).total.value
    assert total == pytest.approx(4 * count, rel=0.02)  # A load, a spill, a reload and a store for nearly each.


def test_a_bad_signature_is_refused_with_its_place(cli, tmp_path):
    path = tmp_path / "bad.yaml"
    path.write_text('format: 1\nextends: aarch64\nintrinsics:\n  "i32 (i32": [scmp]\n')
    done = cli("query", "add", "i32", "-t", path)
    assert done.status == 2
    assert f"{path}:" in done.err
    assert "is not a signature" in done.err


def test_a_run_line_of_llvms_tests_can_be_pasted(cli, monkeypatch):
    text = b"define <4 x i32> @f(<4 x i32> %a) {\n  %r = add <4 x i32> %a, %a\n  ret <4 x i32> %r\n}"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
    flags = ["-passes=print<cost-model>", "-disable-output", "-S", "-intrinsic-cost-strategy=type-based-intrinsic-cost"]
    outcome = cli("price", "-mtriple=x86_64-unknown-linux-gnu", "-mcpu=x86-64-v3", "-cost-kind=code-size", *flags)
    assert "Found an estimated cost of 1 for instruction:   %r = add" in outcome.out


def test_a_run_lines_flags_for_a_back_end_are_passed_over_aloud(cli, tmp_path):
    (tmp_path / "f.ll").write_text("define void @f() { ret void }")
    line = [tmp_path / "f.ll", "-mtriple=riscv64", "-mattr=+v", "-riscv-v-vector-bits-min=128"]
    pasted = cli("price", *line, "-passes=print<cost-model>")
    assert "ret void" in pasted.out
    assert "-riscv-v-vector-bits-min=128 is ignored" in pasted.err
    assert "unrecognized argument" in cli("price", *line).err


def test_a_narrower_variant_has_the_features_of_its_cpu(cli, tmp_path):
    (tmp_path / "f.ll").write_text('define void @f() "min-legal-vector-width"="0" { ret void }')
    assert "measured without" not in cli("price", tmp_path / "f.ll", "-mtriple=x86_64--", "-mattr=+avx512bw").err


def test_a_module_that_is_shared_among_cores_is_priced_the_same(cli, tmp_path, monkeypatch):
    functions = (f"define i32 @f{n}(i32 %a) {{\n  %r = mul i32 %a, {n}\n  ret i32 %r\n}}" for n in range(40))
    (tmp_path / "m.ll").write_text("\n".join(functions))
    alone = cli("price", tmp_path / "m.ll", "-t", "x86", "--format", "json").json
    monkeypatch.setattr("costmodel.workflows.prices._LINES_FOR_A_CORE", 10)
    monkeypatch.setattr("costmodel.workflows.prices.core_count", lambda: 3)
    assert cli("price", tmp_path / "m.ll", "-t", "x86", "--format", "json").json == alone
