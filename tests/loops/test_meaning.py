"""Hand-written IR on which a plan must hold back, since LangRef allows inputs that C seldom gives."""

import struct

import pytest

from costmodel import TargetTransformInfo, parse_module, plan_loops
from costmodel.ir.graphs import walk
from costmodel.llvm import api
from costmodel.vectorize.loop.rewrite import rewrite_loops
from tools.referees.whole_calls import clang


def loop(ty, start, body, exit_test="%done = icmp eq i64 %next, 100", names="loop"):
    """Reduces the 100 elements at byte 64 of its argument, and stores the result at its start."""
    return f"""define void @f(ptr %data) {{
entry:
  %first = load {ty}, ptr %data
  %a = getelementptr i8, ptr %data, i64 64
  br label %{names}
{names}:
  %i = phi i64 [ 0, %entry ], [ %next, %{names} ]
  %s = phi {ty} [ {start}, %entry ], [ %new, %{names} ]
  %at = getelementptr inbounds {ty}, ptr %a, i64 %i
  %x = load {ty}, ptr %at
  {body}
  %next = add nuw i64 %i, 1
  {exit_test}
  br i1 %done, label %exit, label %{names}
exit:
  store {ty} %new, ptr %data
  ret void
}}"""


def results(x86, text, first, elements, then=str, **options):
    """The source's, and that of each of our plans."""
    module, data = parse_module(text), first.ljust(64, b"\0") + elements
    [decision] = plan_loops(TargetTransformInfo(x86), module, **options).loops
    found = []
    for name in ("llvm", *list(decision.plans)[2:]):
        decision.choice = name
        [after] = api.execute(then(rewrite_loops(module, [decision])), [("f", data)])
        found.append(after[: len(first)])
    assert found[1:]
    return found


def test_a_selects_nnan_does_not_cover_the_arm_that_it_drops(x86):
    body = "%less = fcmp olt float %x, %s\n  %new = select nnan nsz i1 %less, float %x, float %s"
    elements = struct.pack("100f", *[3, 1, 2, float("nan")] * 25)
    assert set(results(x86, loop("float", "%first", body), struct.pack("f", 9), elements)) == {struct.pack("f", 1)}


def test_a_start_that_no_trip_changes_keeps_its_bits(x86):
    body = (
        "%c = fcmp ogt float %x, 5.0\n  %sum = fadd reassoc float %s, %x\n  %new = select i1 %c, float %sum, float %s"
    )
    signalling = bytes.fromhex("0100807f")
    assert set(results(x86, loop("float", "%first", body), signalling, bytes(400))) == {signalling}


@pytest.mark.parametrize(("order", "expected"), [("ogt", -0.0), ("oge", 0.0)])
def test_a_tie_of_zeros_is_broken_as_in_the_source(x86, order, expected):
    body = f"%c = fcmp {order} float %x, %s\n  %new = select i1 %c, float %x, float %s"
    elements = struct.pack("100f", *[-1] * 7, -0.0, *[0.0] * 92)
    assert set(results(x86, loop("float", "-5.0", body), bytes(4), elements)) == {struct.pack("f", expected)}


def test_names_like_a_plans_own_do_not_collide(x86):
    text = loop("i8", "0", "%loop1.0 = lshr i8 %x, 1\n  %new = add i8 %s, %loop1.0", names="loop1.body")
    assert set(results(x86, text, b"\0", bytes(range(100)))) == {bytes([sum(x // 2 for x in range(100)) % 256])}


def test_a_division_is_not_made_past_an_exit(x86):
    test = "%end = icmp eq i64 %next, 100\n  %found = icmp eq i32 %x, 1\n  %done = or i1 %end, %found"
    module = parse_module(loop("i32", "0", "%q = udiv i32 1000, %x\n  %new = add i32 %s, %q", test))
    [left] = plan_loops(TargetTransformInfo(x86), module, whole_arrays=True).left_alone
    assert "could trap" in left.reason


def test_a_first_key_is_read_again_after_a_store_to_it(x86):
    """`if (a[i] < a[best]) best = i; *total += a[i];`, where `total` is `&a[0]` and `i` starts at 1."""
    text = """define void @f(ptr %a) {
entry:
  %offset = load i64, ptr %a
  %total = getelementptr i8, ptr %a, i64 %offset
  br label %loop
loop:
  %i = phi i64 [ 2, %entry ], [ %next, %loop ]
  %best = phi i64 [ 1, %entry ], [ %place, %loop ]
  %at = getelementptr inbounds i64, ptr %a, i64 %i
  %x = load i64, ptr %at
  %least = getelementptr inbounds i64, ptr %a, i64 %best
  %key = load i64, ptr %least
  %less = icmp slt i64 %x, %key
  %place = select i1 %less, i64 %i, i64 %best
  %old = load i64, ptr %total
  %new = add i64 %old, %x
  store i64 %new, ptr %total
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 108
  br i1 %done, label %exit, label %loop
exit:
  store i64 %place, ptr %a
  ret void
}"""
    first = struct.pack("8q", 8, 0, *[5] * 6)
    assert {each[:8] for each in results(x86, text, first, struct.pack("100q", *[5] * 100))} == {struct.pack("q", 4)}


GATED = """define void @f(ptr %data) {{
entry:
  %limit = load ptr, ptr %data
  %none = icmp eq ptr %limit, null
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %s = phi i8 [ 7, %entry ], [ %new, %body ]
  br i1 %none, label %exit, label %test
test:
  %most = load i64, ptr %limit
  %stop = icmp {test}
  br i1 %stop, label %exit, label %body
body:
  %at = getelementptr inbounds i8, ptr %data, i64 %i
  %x = load i8, ptr %at
  %new = add i8 %s, %x
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 100
  br i1 %done, label %exit, label %loop
exit:
  store i8 %s, ptr %data
  ret void
}}"""


def test_nothing_is_loaded_before_the_exit_that_guards_it(x86):
    assert set(results(x86, GATED.format(test="eq i64 %most, 0"), b"\0", bytes(100))) == {b"\7"}
    [left] = plan_loops(TargetTransformInfo(x86), parse_module(GATED.format(test="uge i64 %i, %most"))).left_alone
    assert "only after another exit" in left.reason


@pytest.mark.parametrize(("step", "factor"), [(2**64 - 1, 1), ((2**64 - 1) // 3, 3), (2**62 - 1, 1)])
def test_a_stride_wraps_as_addresses_do(x86, step, factor):
    """Each of these reads backwards from `a[98]`, and so meets what the first trips have stored."""
    body = f"""%wide = zext i64 %j to i128
  %further = add i128 %wide, {step}
  %j.next = trunc i128 %further to i64
  %index = mul i64 %j, {factor}
  %from = getelementptr i32, ptr %b, i64 %index
  %y = load i32, ptr %from
  %new = add i32 %s, %y
  store i32 1000, ptr %at"""
    text = loop("i32", "0", body).replace("  %at =", "  %j = phi i64 [ 0, %entry ], [ %j.next, %loop ]\n  %at =")
    text = text.replace("  br label", "  %b = getelementptr i32, ptr %a, i32 %first\n  br label")
    expected = struct.pack("i", sum(range(49, 99)) + 49 * 1000)
    assert set(results(x86, text, struct.pack("i", 98), struct.pack("100i", *range(100)))) == {expected}


def test_a_result_is_stored_into_uninitialized_memory(x86, llvm_tool):
    text = """define void @f(ptr %data) {
entry:
  %found = alloca i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %s = phi i8 [ 0, %entry ], [ %new, %latch ]
  %at = getelementptr inbounds i8, ptr %data, i64 %i
  %x = load i8, ptr %at
  %new = add i8 %s, %x
  %match = icmp eq i8 %x, 1
  br i1 %match, label %note, label %latch
note:
  store i64 %i, ptr %found
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 160
  br i1 %done, label %exit, label %loop
exit:
  %last = load i64, ptr %found
  store i64 %last, ptr %data
  ret void
}"""
    llvm_tool("clang")

    def optimized(module):
        return clang(x86, "-O3", "-S", "-emit-llvm", "-x", "ir", "-", "-o", "-", stdin=module)

    assert set(results(x86, text, b"\0", bytes([0, 0, 1] + [0] * 97), then=optimized)) == {bytes([66])}


def test_a_table_that_is_filled_from_outside_is_loaded(x86):
    body = "%entry.at = getelementptr i8, ptr @table, i8 %x\n  %y = load i8, ptr %entry.at\n  %new = add i8 %s, %y"
    for words, loads in (("", 1), ("externally_initialized ", 2)):
        text = f'@table = internal {words}constant [4 x i8] c"\\01\\00\\00\\00"\n' + loop("i8", "0", body)
        [decision] = plan_loops(TargetTransformInfo(x86), parse_module(text)).loops
        assert sum(each.op == "load" for each in walk(decision.site.work)) == loads


def test_a_scatters_places_are_loaded_before_any_store(x86):
    """`t = a[i]; a[i] = 0; seen[t] = 1; s ^= i;`"""
    body = """store i8 0, ptr %at
  %place = getelementptr i8, ptr @seen, i8 %x
  store i8 1, ptr %place
  %low = trunc i64 %i to i8
  %new = xor i8 %s, %low"""
    text = "@seen = global [8 x i8] zeroinitializer\n" + loop("i8", "0", body).replace("(ptr ", "(ptr noalias ")
    text = text.replace("store i8 %new, ptr %data", "%all = load i64, ptr @seen\n  store i64 %all, ptr %data")
    assert set(results(x86, text, bytes(8), bytes([5] + [2] * 99))) == {bytes([0, 0, 1, 0, 0, 1, 0, 0])}


CHAINED = """define void @f(ptr %data) {{
entry:
  %none = load i64, ptr %data
  %slot = getelementptr i8, ptr %data, i64 64
  %out = getelementptr i8, ptr %slot, i64 %none
  %valid = getelementptr i8, ptr %data, i64 8
  store ptr %data, ptr %valid
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %s = phi i64 [ 0, %entry ], [ %new, %loop ]
  %to = getelementptr inbounds ptr, ptr %out, i64 %i
  store ptr %valid, ptr %to
  {body}
  %at = getelementptr inbounds i64, ptr %a, i64 %i
  %x = load i64, ptr %at
  %new = xor i64 %s, %x
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, {count}
  br i1 %done, label %exit, label %loop
exit:
  store i64 %new, ptr %data
  ret void
}}"""
SAME = "%a = getelementptr i8, ptr %data, i64 0\n  "


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("%p = load ptr, ptr %slot\n  %a = load ptr, ptr %p", "100"),
        (SAME + "%p = load ptr, ptr %slot\n  %n = load i64, ptr %p", "%n"),
        (SAME + "%d = load i64, ptr %slot\n  %n = udiv i64 -1, %d", "%n"),
    ],
)
def test_no_check_relies_on_what_the_first_trip_may_store(x86, body, count):
    """`slot` holds zero until the first trip's store."""
    [left] = plan_loops(TargetTransformInfo(x86), parse_module(CHAINED.format(body=body, count=count))).left_alone
    assert "its first trip may store" in left.reason


def test_a_check_may_load_what_the_first_trip_stores(x86):
    text = CHAINED.format(body="%a = load ptr, ptr %slot", count=100)
    assert plan_loops(TargetTransformInfo(x86), parse_module(text)).loops


@pytest.mark.parametrize("cells", ["p", "pqr"])
def test_a_result_is_kept_in_globals(x86, cells):
    """Of three that get the same value, one keeps it for the others."""
    stores = "".join(f"  store i64 %i, ptr @{each}\n" for each in cells)
    copies = "".join(
        f"  %{each} = load i64, ptr @{each}\n  %to.{each} = getelementptr i64, ptr %data, i64 {at}\n"
        f"  store i64 %{each}, ptr %to.{each}\n"
        for at, each in enumerate(cells)
    )
    text = f"""@p = internal global i64 0
@q = internal global i64 0
@r = internal global i64 0
define void @f(ptr %data) {{
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %s = phi i8 [ 0, %entry ], [ %new, %latch ]
  %at = getelementptr inbounds i8, ptr %data, i64 %i
  %x = load i8, ptr %at
  %new = add i8 %s, %x
  %match = icmp eq i8 %x, 1
  br i1 %match, label %note, label %latch
note:
{stores}  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 160
  br i1 %done, label %exit, label %loop
exit:
{copies}  ret void
}}"""
    found = results(x86, text, bytes(8 * len(cells)), bytes([0, 0, 1] + [0] * 97))
    assert set(found) == {struct.pack("q", 66) * len(cells)}


def once_seen(ty, first, later):
    """It passes over elements that are 9. The first of the others sets `s` to `first`, and each `later` to %then."""
    is_taken = "fcmp une float %x, 9.0" if ty == "float" else f"icmp ne {ty} %x, 9"
    body = f"""%taken = {is_taken}
  {later}
  %either = select i1 %seen, {ty} %then, {ty} {first}
  %new = select i1 %taken, {ty} %either, {ty} %s
  %now = or i1 %seen, %taken"""
    return loop(ty, "zeroinitializer", body).replace(
        "  %at =", "  %seen = phi i1 [ false, %entry ], [ %now, %loop ]\n  %at ="
    )


@pytest.mark.parametrize(
    ("later", "elements", "expected"),
    [
        *(
            ("%more = fcmp ogt float %x, %s\n  %then = select i1 %more, float %x, float %s", elements, elements[7])
            for elements in ([-1] * 7 + [-0.0] + [0.0] * 92, [-1] * 7 + [0.0] + [-0.0] * 92)
        ),
        ("%then = call float @llvm.maxnum.f32(float %s, float %x)", [float("nan")] * 2 + [-3] * 98, -3),
    ],
)
def test_a_maximums_start_says_nothing_once_its_first_element_is_seen(x86, later, elements, expected):
    text = once_seen("float", "%x", later) + "\ndeclare float @llvm.maxnum.f32(float, float)"
    assert set(results(x86, text, bytes(4), struct.pack("100f", *elements))) == {struct.pack("f", expected)}


def test_nor_does_that_of_a_maximum_in_narrow_lanes(x86):
    text = once_seen("i32", "-5", "%then = call i32 @llvm.smax.i32(i32 %s, i32 %x)")
    text = text.replace("%x = load i32, ptr %at", "%byte = load i8, ptr %at\n  %x = zext i8 %byte to i32")
    text = text.replace("inbounds i32", "inbounds i8") + "\ndeclare i32 @llvm.smax.i32(i32, i32)"
    assert set(results(x86, text, bytes(4), bytes([1] + [9] * 99))) == {struct.pack("i", -5)}


def test_a_running_sum_may_be_the_index_of_a_table(x86):
    """`a[i] = table[(s += a[i]) % 2048]`"""
    body = """%new = add i16 %s, %x
  %low = and i16 %new, 2047
  %place = getelementptr i16, ptr @table, i16 %low
  %entry.of = load i16, ptr %place
  store i16 %entry.of, ptr %at"""
    table = f"@table = constant [2048 x i16] [{', '.join(f'i16 {3 * each}' for each in range(2048))}]\n"
    text = table + loop("i16", "0", body).replace("(ptr ", "(ptr noalias ")
    copy = "call void @llvm.memcpy.p0.p0.i64(ptr %data, ptr %a, i64 64, i1 false)"
    text = text.replace("store i16 %new, ptr %data", copy) + "\ndeclare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"
    expected = struct.pack("32h", *(3 * sum(range(end + 1)) for end in range(32)))
    assert set(results(x86, text, bytes(64), struct.pack("100h", *range(100)))) == {expected}


@pytest.mark.parametrize(("length", "left"), [(20, 0xFFF), (41, 0)])
def test_a_word_that_is_shifted_beside_a_counted_one_may_run_out_first(x86, length, left):
    """`for (; x; x >>= 1, y >>= 1) count += x & 1`"""
    text = """define void @f(ptr %data) {
entry:
  %second = getelementptr i8, ptr %data, i64 8
  %wide = load i64, ptr %data
  %narrow = load i32, ptr %second
  br label %loop
loop:
  %x = phi i64 [ %wide, %entry ], [ %x.next, %loop ]
  %y = phi i32 [ %narrow, %entry ], [ %y.next, %loop ]
  %count = phi i64 [ 0, %entry ], [ %new, %loop ]
  %bit = and i64 %x, 1
  %new = add i64 %count, %bit
  %x.next = lshr i64 %x, 1
  %y.next = lshr i32 %y, 1
  %done = icmp eq i64 %x.next, 0
  br i1 %done, label %exit, label %loop
exit:
  store i64 %new, ptr %data
  store i32 %y.next, ptr %second
  ret void
}"""
    first = struct.pack("QI", 1 << length - 1 | 5, 2**32 - 1)
    assert set(results(x86, text, first, b"")) == {struct.pack("QI", 3, left)}


SEARCH = """target triple = "x86_64-unknown-linux-gnu"
define void @f(ptr dereferenceable(64) %data) {{
entry:
  %n = load i64, ptr %data
  %is_short = icmp ult i64 %n, 8
  %beyond = getelementptr i8, ptr %data, i64 4200
  %page = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -4096)
  %key = getelementptr i8, ptr %page, i64 -4
  store i8 7, ptr %key
  %a = getelementptr i8, ptr %page, i64 -8
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  {body}
  %found = icmp eq i8 %x, 7
  br i1 %found, label %exit, label %latch
latch:
  %next = add nuw nsw i64 %i, {step}
  %goes_on = icmp ult i64 %next, %n
  br i1 %goes_on, label %loop, label %exit
exit:
  %result = phi i64 {results}
  store i64 %result, ptr %data
  ret void
}}
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)"""
"""It starts just before a page's end, where plans take scalar trips. `a[4]` is the key."""


def test_an_unrolled_search_may_start_at_an_odd_index(x86):
    """`for (i = 0; i < n; i += 2)` tests `a[i + 1]` and `a[i + 2]`. LLVM spells the first index `i | 1`."""
    body = """%odd = or disjoint i64 %i, 1
  %first = getelementptr inbounds i8, ptr %a, i64 %odd
  %y = load i8, ptr %first
  %at_once = icmp eq i8 %y, 7
  br i1 %at_once, label %exit, label %second
second:
  %even = add nuw nsw i64 %i, 2
  %at = getelementptr inbounds i8, ptr %a, i64 %even
  %x = load i8, ptr %at"""
    text = SEARCH.format(body=body, step=2, results="[ %odd, %loop ], [ %even, %second ], [ -1, %latch ]")
    assert set(results(x86, text, struct.pack("q", 200), bytes(4500))) == {struct.pack("q", 4)}


def test_a_search_is_read_by_pages_if_its_start_is_loaded_on_a_condition(x86):
    body = """br i1 %is_short, label %test, label %fetch
fetch:
  %loaded = load i64, ptr %data
  br label %test
test:
  %start = phi i64 [ 0, %loop ], [ %loaded, %fetch ]
  %row = getelementptr i8, ptr %a, i64 %start
  %at = getelementptr inbounds i8, ptr %row, i64 %i
  %x = load i8, ptr %at"""
    module = parse_module(SEARCH.format(body=body, step=1, results="[ %i, %test ], [ -1, %latch ]"))
    text = rewrite_loops(module, plan_loops(TargetTransformInfo(x86), module))
    assert "load volatile <" in text
    assert "load <" not in text


def test_two_flags_may_be_compared(x86):
    body = """%odd = trunc i8 %x to i1
  %large = icmp ugt i8 %x, 60
  %only = icmp ugt i1 %odd, %large
  %one = zext i1 %only to i8
  %new = add i8 %s, %one"""
    assert set(results(x86, loop("i8", "0", body), b"\0", bytes(range(100)))) == {bytes([30])}


@pytest.mark.parametrize("cast", ["zext", "sext"])
@pytest.mark.parametrize(("end", "trips"), [(120, 40), (122, 126), (121, 211)])
def test_a_narrow_counter_may_step_over_its_end_and_meet_it_after_wrapping(x86, cast, end, trips):
    """`for (char j = 0; j != end; j += 3)`, where `end` is an `int`."""
    test = f"%j.next = add i8 %j, 3\n  %wide = {cast} i8 %j.next to i32\n  %done = icmp eq i32 %wide, %first"
    text = loop("i32", "0", "%new = add i32 %s, %x", test)
    text = text.replace("  %at =", "  %j = phi i8 [ 0, %entry ], [ %j.next, %loop ]\n  %at =")
    found = results(x86, text, struct.pack("i", end), struct.pack("i", 1) * 256)
    assert set(found) == {struct.pack("i", trips)}
