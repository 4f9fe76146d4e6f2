"""Sums that stay in vectors through an outer loop, where something else could see the scalar that they leave behind."""

import re

import pytest

from costmodel import TargetTransformInfo, parse_module, plan_loops, rewrite_loops
from costmodel.llvm import api

DATA = bytes(64) + bytes(range(1, 129))
CARRIED = "wide-8x1-scalar-carried"


def row(name, entry, term="add i32 %{0}.wide, 0", extra=""):
    """A loop whose `%name.sum` adds a term for each of the 32 bytes at `%row`. It ends in the block `name.end`."""
    return f"""br label %{name}
{name}:
  %{name}.i = phi i64 [ 0, %{entry} ], [ %{name}.next, %{name} ]
  %{name}.old = phi i32 [ 0, %{entry} ], [ %{name}.sum, %{name} ]
  %{name}.at = getelementptr inbounds i8, ptr %row, i64 %{name}.i
  %{name}.x = load i8, ptr %{name}.at
  %{name}.wide = zext i8 %{name}.x to i32
  %{name}.term = {term.format(name)}
  %{name}.sum = add i32 %{name}.old, %{name}.term
  {extra}
  %{name}.next = add nuw nsw i64 %{name}.i, 1
  %{name}.done = icmp eq i64 %{name}.next, 32
  br i1 %{name}.done, label %{name}.end, label %{name}
{name}.end:
  """


def nest(body, latch):
    """`body` makes `%new` of `%s`, for each of four rows."""
    return f"""define void @f(ptr %data) {{
entry:
  %a = getelementptr i8, ptr %data, i64 64
  %other = getelementptr i8, ptr %data, i64 4
  br label %outer
outer:
  %y = phi i64 [ 0, %entry ], [ %y.next, %{latch} ]
  %s = phi i32 [ 0, %entry ], [ %new, %{latch} ]
  %row = getelementptr inbounds [32 x i8], ptr %a, i64 %y
  {body}
  %y.next = add nuw nsw i64 %y, 1
  %done = icmp eq i64 %y.next, 4
  br i1 %done, label %exit, label %outer
exit:
  store i32 %new, ptr %data
  ret void
}}"""


def rewritten(x86, text):
    """With each loop's sums carried where they can be; and how many loops' are."""
    module = parse_module(text)
    plans = plan_loops(TargetTransformInfo(x86), module, force=CARRIED)
    assert plans.loops
    return rewrite_loops(module, plans), sum(each.choice == CARRIED for each in plans.loops)


T, BOTH = row("t", "outer"), row("t", "outer") + row("u", "t.end", "xor i32 %u.wide, 85")
NESTS = {
    "plain": (T + "%new = add i32 %s, %t.sum", 1),
    "the inner loop reads the outer sum": (
        "%early = add i32 %s, 3\n  " + row("t", "outer", "xor i32 %t.wide, %early") + "%new = add i32 %early, %t.sum",
        0,
    ),
    "another result comes from the inner sum": (
        row("t", "outer", extra="%half = lshr i32 %t.sum, 1")
        + "store i32 %half, ptr %other\n  %new = add i32 %s, %t.sum",
        0,
    ),
    "two loops add to one sum": (BOTH + "%both = add i32 %t.sum, %u.sum\n  %new = add i32 %s, %both", 2),
    "two loops' sums are multiplied": (BOTH + "%both = mul i32 %t.sum, %u.sum\n  %new = add i32 %s, %both", 0),
}


@pytest.mark.parametrize("name", NESTS)
def test_a_nest_keeps_its_result(x86, name):
    body, carried = NESTS[name]
    text = nest(body, "u.end" if "u.end" in body else "t.end")
    after, count = rewritten(x86, text)
    assert api.execute(after, [("f", DATA)]) == api.execute(text, [("f", DATA)])
    assert count == carried


def test_the_scalar_that_is_left_may_wrap(x86):
    """Without the row's sum, `0 - 100` would be poison."""
    after, count = rewritten(x86, nest(T + "%less = sub nuw i32 %t.sum, 100\n  %new = add nsw i32 %s, %less", "t.end"))
    assert count == 1
    assert re.findall(r"%(?:less|new) = (.*?) i32", after) == ["sub", "add"]


def test_a_loop_takes_an_extension_that_another_has_made(x86):
    """The extension's operand is no result of the first loop, and goes with it."""
    first = row("t", "outer", extra="%byte = trunc i32 %t.sum to i8\n  %key = zext i8 %byte to i32")
    text = nest(first + row("u", "t.end", "xor i32 %u.wide, %key") + "%new = add i32 %s, %u.sum", "u.end")
    module = parse_module(text)
    after = rewrite_loops(module, plan_loops(TargetTransformInfo(x86), module, force="wide-8x1-scalar"))
    assert api.execute(after, [("f", DATA)]) == api.execute(text, [("f", DATA)])
