"""Hand-written IR on which a plan must hold back, since LangRef allows inputs that C seldom gives."""

import struct

import pytest

from costmodel import TargetTransformInfo, parse_module, plan_loops, rewrite_loops
from costmodel.llvm import api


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


def results(x86, text, first, elements, **options):
    """The source's, and that of each of our plans."""
    module, data = parse_module(text), first.ljust(64, b"\0") + elements
    [decision] = plan_loops(TargetTransformInfo(x86), module, **options).loops
    found = []
    for name in ("llvm", *list(decision.plans)[2:]):
        decision.choice = name
        [after] = api.execute(rewrite_loops(module, [decision]), [("f", data)])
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
