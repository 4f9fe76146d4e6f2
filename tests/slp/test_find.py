import pytest

from costmodel.ir.reader import parse_module
from costmodel.vectorize.slp.find import find_sites
from slp.writing import chain, decide, emit, tti

TEST = "%c# = icmp slt i32 %x, %y; "
FLOATS = {"ty": "float", "element": "float"}
V8 = "%v = load <8 x i32>, ptr %a\n%c = icmp sgt <8 x i32> %v, splat (i32 3)\n"
BITS = V8 + "%m = bitcast <8 x i1> %c to i8\n"


def found(text, target="x86-64-v3"):
    sites, refusals = find_sites(parse_module(text).functions[0], tti(target).is_opaque)
    return [(site.kind, site.lanes, site.form) for site in sites], [refusal.reason for refusal in refusals]


def function(body, ty="i32"):
    return f"define {ty} @f(ptr %a, ptr %b, i32 %s) {{\n{body}\nret {ty} %r\n}}"


@pytest.mark.parametrize(
    ("kind", "step", "options"),
    [
        *((op, f"%new = {op} i32 %x, %old", {}) for op in ("add", "mul", "and", "or", "xor")),
        *((op, f"%new = call i32 @llvm.{op}(i32 %old, i32 %x)", {}) for op in ("smin", "smax", "umin", "umax")),
        ("smin", "%c# = icmp sgt i32 %x, %old; %new = select i1 %c#, i32 %old, i32 %x", {}),
        ("umax", "%c# = icmp uge i32 %x, %old; %new = select i1 %c#, i32 %x, i32 %old", {}),
        ("add", "%new = sub i32 %old, %x", {}),
        ("add", TEST + "%n# = add i32 %old, %x; %new = select i1 %c#, i32 %n#, i32 %old", {}),
        ("count", TEST + "%z# = zext i1 %c# to i32; %new = add i32 %old, %z#", {}),
        ("count", TEST + "%z# = sext i1 %c# to i32; %new = sub i32 %old, %z#", {}),
        ("count", TEST + "%z# = select i1 %c#, i32 0, i32 1; %new = add i32 %old, %z#", {}),
        ("count", TEST + "%n# = add i32 %old, 1; %new = select i1 %c#, i32 %n#, i32 %old", {}),
        ("count", "%z# = lshr i32 %x, 31; %new = add i32 %old, %z#", {}),
        ("any", TEST + "%new = or i1 %old, %c#", {"ty": "i1"}),
        ("any", TEST + "%new = select i1 %old, i1 true, i1 %c#", {"ty": "i1"}),
        ("all", TEST + "%new = select i1 %old, i1 %c#, i1 false", {"ty": "i1"}),
        ("parity", TEST + "%new = add i1 %old, %c#", {"ty": "i1"}),
        ("parity", TEST + "%z# = zext i1 %c# to i32; %new = xor i32 %old, %z#", {}),
        ("fadd", "%new = fadd float %old, %x", FLOATS),
        ("fadd", "%new = call fast float @llvm.fmuladd(float %x, float %y, float %old)", FLOATS),
        ("fmul", "%new = fmul reassoc float %x, %old", FLOATS),
        ("fmax", "%new = call float @llvm.maximum(float %old, float %x)", FLOATS),
        ("fmin", "%c# = fcmp olt float %x, %old; %new = select nnan nsz i1 %c#, float %x, float %old", FLOATS),
    ],
)
def test_each_spelling_is_found_without_its_start_value(kind, step, options):
    assert found(chain(step, **options)) == ([(kind, 8, "scalar")], [])


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("%c# = fcmp olt float %x, %old; %new = select i1 %c#, float %x, float %old", "without nnan and nsz"),
        ("%new = call float @llvm.fmuladd(float %x, float %y, float %old)", "lack reassoc"),
    ],
)
def test_floats_without_the_flags_are_refused_with_the_reason(step, reason):
    sites, (said,) = found(chain(step, **FLOATS))
    assert not sites
    assert reason in said


def test_a_strict_float_tree_is_refused():
    body = "%l = fadd float %a, %b\n%m = fadd float %c, %d\n%r = fadd float %l, %m\nret float %r"
    sites, (said,) = found(f"define float @f(float %a, float %b, float %c, float %d) {{\n{body}\n}}")
    assert not sites
    assert "tree" in said


def test_a_partial_sum_with_another_user_ends_a_reduction():
    assert found(chain("%new = add i32 %old, %x", after="store i32 %r3, ptr %out"))[0] == [("add", 4, "scalar")] * 2


def test_a_loop_phi_is_the_start_value():
    sums = "\n".join(f"%r{lane + 1} = add i32 %r{lane}, %x{lane}" for lane in range(4))
    text = f"""define i32 @f(i32 %x0, i32 %x1, i32 %x2, i32 %x3, i1 %again) {{
      br label %loop
    loop:
      %r0 = phi i32 [ 0, %0 ], [ %r4, %loop ]
      {sums}
      br i1 %again, label %loop, label %end
    end:
      ret i32 %r4
    }}"""
    assert found(text)[0] == [("add", 4, "scalar")]
    assert "reduce.add.v4i32" in emit(text, "reduce")


def test_first_steps_that_instcombine_narrowed_are_still_terms():
    text = chain("%z# = zext i32 %x to i64; %new = add i64 %old, %z#", ty="i64")
    narrowed = text.replace("%r0 = add i64 %start, %z0", "").replace(
        "%r1 = add i64 %r0, %z1", "%n = add nuw i32 %x0, %x1\n%r1 = zext i32 %n to i64"
    )
    assert found(narrowed)[0] == [("add", 8, "scalar")]
    assert found(narrowed.replace("add nuw", "add"))[0][0][1] < 8


@pytest.mark.parametrize(
    ("body", "ty", "site"),
    [
        (BITS + "%n = call i8 @llvm.ctpop(i8 %m)\n%r = zext i8 %n to i32", "i32", ("count", 8, "packed")),
        (BITS + "%n = call i8 @llvm.ctpop(i8 %m)\n%r = trunc i8 %n to i1", "i1", ("parity", 8, "packed")),
        (BITS + "%n = call i8 @llvm.ctpop(i8 %m)\n%r = and i8 %n, 1", "i8", ("parity", 8, "packed")),
        (BITS + "%r = icmp ne i8 %m, 0", "i1", ("any", 8, "packed")),
        (BITS + "%r = icmp eq i8 %m, 0", "i1", ("all", 8, "packed")),
        (BITS + "%r = icmp eq i8 %m, -1", "i1", ("all", 8, "packed")),
        (V8 + "%r = call i1 @llvm.vector.reduce.or(<8 x i1> %c)", "i1", ("any", 8, "reduce")),
        (V8 + "%n = call i32 @llvm.vector.reduce.add(<8 x i32> %v)\n%r = add i32 %n, %s", "i32", ("add", 8, "reduce")),
        (
            """%v = load <4 x i32>, ptr %a
            %four = call i32 @llvm.vector.reduce.add(<4 x i32> %v)
            %w = load <2 x i32>, ptr %b
            %low = insertelement <2 x i32> poison, i32 %four, i64 0
            %both = insertelement <2 x i32> %low, i32 %s, i64 1
            %two = add <2 x i32> %both, %w
            %left = extractelement <2 x i32> %two, i64 0
            %right = extractelement <2 x i32> %two, i64 1
            %r = add i32 %left, %right""",
            "i32",
            ("add", 6, "reduce"),
        ),
        (
            "%v = load i32, ptr %a, align 1\n%w = load i32, ptr %b, align 1\n%r = icmp eq i32 %v, %w",
            "i1",
            ("all", 4, "packed"),
        ),
        (
            """%v = load <4 x i32>, ptr %a
            %high = shufflevector <4 x i32> %v, <4 x i32> poison, <4 x i32> <i32 2, i32 3, i32 poison, i32 poison>
            %two = add <4 x i32> %v, %high
            %odd = shufflevector <4 x i32> %two, <4 x i32> poison, <4 x i32> <i32 1, i32 poison, i32 poison, i32 poison>
            %one = add <4 x i32> %two, %odd
            %r = extractelement <4 x i32> %one, i64 0""",
            "i32",
            ("add", 4, "reduce"),
        ),
    ],
)
def test_vectorized_sites_are_read_and_can_be_unpacked(body, ty, site):
    text = function(body.replace(V8.split("\n")[1], "") if body.count("%c") == 1 else body, ty)
    assert found(text)[0] == [site]
    scalar = emit(text, "scalar")
    assert " x i" not in scalar
    assert found(scalar)[0] == [(*site[:2], "scalar")]


@pytest.mark.parametrize(
    "body",
    [
        "%v = load i32, ptr %a\n%r = add i32 %v, %s",
        BITS + "%c2 = icmp eq i8 %m, 5\n%r = zext i1 %c2 to i32",
        V8 + "%w = add <8 x i32> %v, splat (i32 1)\n%r = extractelement <8 x i32> %w, i64 0",
        "%v = load i32, ptr %a\n%w = load i32, ptr %b\n%c = icmp eq i32 %v, %w\n%r = zext i1 %c to i32",
    ],
)
def test_near_misses_are_no_reductions(body):
    assert found(function(body)) == ([], [])


def test_scalable_vectors_and_opaque_registers_are_left_alone():
    def reduced(ty):
        return function(f"%v = load {ty}, ptr %a\n%r = call i1 @llvm.vector.reduce.or({ty} %v)", "i1")

    assert found(reduced("<vscale x 4 x i1>"), "riscv64-v") == ([], ["a scalable vector has no scalar chain"])
    assert found(reduced("<512 x i1>"), "pwr10")[0] == []
    assert found(reduced("<512 x i1>"))[0] == [("any", 512, "reduce")]


def test_unreachable_code_may_use_itself():
    sums = "\n".join(f"%r{lane} = add i32 %r{(lane + 1) % 6}, %s" for lane in range(6))
    assert len(decide(f"define i32 @f(i32 %s) {{\nret i32 0\ndead:\n{sums}\nret i32 %r0\n}}")) <= 1


def test_ten_thousand_terms_need_no_recursion():
    text = chain("%new = add i32 %old, %x", lanes=10_000)
    assert found(text)[0] == [("add", 10_000, "scalar")]


def test_a_long_chain_is_vectorized_and_read_back():
    text = chain("%new = add i32 %old, %x", lanes=1500)
    assert found(emit(text, "reduce"))[0] == [("add", 1500, "reduce")]
