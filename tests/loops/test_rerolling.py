"""Rows that are rolled up again, and loops that are fused, give the results of the IR that they came from."""

from random import Random

from costmodel.ir.editing import verified
from costmodel.vectorize.loop.columns import across_columns
from costmodel.vectorize.loop.fusion import find_rows
from costmodel.vectorize.loop.rerolling import rerolled
from tools.referees.nests import compiled, printed_by, random_columns, random_rows

WHOLE = ("-mllvm", "-unroll-runtime=0", "-mllvm", "-unroll-allow-partial=0")


def test_rerolled_rows(llvm_tool, tmp_path, seed=1):
    clang, draw = llvm_tool("clang"), Random(seed)
    module = compiled(clang, {f"f{number}": random_rows(draw) for number in range(40)}, "-fno-strict-aliasing", *WHOLE)
    text, changed = rerolled(module, module.functions)
    assert len(changed) >= 4
    rewritten = verified(text, module)
    assert printed_by(clang, tmp_path, rewritten, changed) == printed_by(clang, tmp_path, module.text, changed)


def test_fused_loops(llvm_tool, tmp_path, seed=1):
    clang, draw = llvm_tool("clang"), Random(seed)
    module = compiled(clang, {f"f{number}": random_columns(draw) for number in range(30)}, *WHOLE)
    changed = [each for each in module.functions if find_rows(each)]
    assert len(changed) >= 3
    rewritten = verified(across_columns(module, [(each, 128) for each in changed]), module)
    names = [each.name for each in changed]
    assert printed_by(clang, tmp_path, rewritten, names) == printed_by(clang, tmp_path, module.text, names)
