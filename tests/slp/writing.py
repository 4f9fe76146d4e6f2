"""Short ways to write reductions for tests, and to ask about them."""

from functools import cache

from costmodel.ir.reader import parse_module
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.slp.decide import decide_function
from costmodel.vectorize.slp.rewrite import rewrite_module


@cache
def tti(name):
    return TargetTransformInfo(load_target(name))


def chain(step, *, ty="i32", element="i32", lanes=8, start="%start", stride=1, load="load", after="", prefix=""):
    """A function in which `step` makes `%new` from `%old` and each lane's `%x` and `%y`.

    A `#` in `step` is the lane's number; `prefix` stands before the function and `after` before its return.
    """
    lines, old = [], start
    for lane in range(lanes):
        for array, value in (("a", "x"), ("b", "y")):
            if f"%{value}" in step:
                lines.append(f"%{array}{lane} = getelementptr inbounds {element}, ptr %{array}, i64 {lane * stride}")
                lines.append(f"%{value}{lane} = {load} {element}, ptr %{array}{lane}")
        text = step.replace("%old", old).replace("%new", "%r#").replace("%x", "%x#").replace("%y", "%y#")
        lines += text.replace("#", str(lane)).split("; ")
        old = f"%r{lane}"
    body = "\n  ".join([*lines, after, f"ret {ty} {old}"])
    return f"{prefix}\ndefine {ty} @f(ptr %a, ptr %b, ptr %out, ptr noalias %own, {ty} %start) {{\n  {body}\n}}\n"


def decide(text, target="x86-64-v3", **options):
    return decide_function(tti(target), parse_module(text).functions[0], CostKind.CODE_SIZE, **options)


def emit(text, force, target="x86-64-v3"):
    decisions = decide(text, target, force=force)
    return rewrite_module(decisions[0].site.root.block.function.module, decisions)
