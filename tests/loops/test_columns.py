"""Nests that are vectorized across their outer loop give the source's results, however their arrays overlap."""

import pytest

from costmodel.analysis.cfg import control_flow
from costmodel.ir.editing import verified
from costmodel.vectorize.loop.columns import across_columns, nests_across
from tools.referees.nests import compiled, printed_by

NEST = "for (int j = 0; j < w; j++)"
ROWS = "for (int i = 0; i < h; i++)"
ACROSS = {
    "sums": f"u8 *a = from; u32 *out = to; {NEST} {{ u32 s = j; {ROWS} s += a[i * w + j]; out[j] = s; }}",
    "in_place": f"u32 *a = from, *out = to; {NEST} {ROWS} out[j] += a[i * w + j] >> 1;",
    "filter": f"float *x = from, *y = to; {NEST} {{ float s = 0; {ROWS} s += x[j + i] * x[99 - i]; y[j] = s; }}",
    "lags": f"short *x = from; u32 *r = to; {NEST} {{ u32 s = 0; {ROWS} s = s * 3 + x[i] * x[i - j]; r[-j] = s; }}",
    "places": f"int *a = from, *out = to; {NEST} {{ int m = 0, at = j, *p = a + j;"
    f" {ROWS} {{ if (*p > m) m = *p, at = i; p += w; }} out[j] = at; out[j + 37] = m; }}",
    "two_passes": f"u8 *a = from, *out = to; {NEST} {{ u8 s = 0, t = 0; {ROWS} s += a[i * 40 + j];"
    f" {ROWS} t += a[i * 40 + j] > s; out[j] = t; }}",
    "two_nests": f"u32 *a = from, *out = to; if (h < 1 || w < 1) return; {NEST} {{ u32 s = 0; {ROWS} s += a[i * w + j];"
    f" out[j] = s; }} {NEST} {{ u32 s = 1; {ROWS} s *= a[i * w + j]; out[j] ^= s; }}",
    "product": f"u32 *a = from, *c = to; for (int r = 0; r < h; r++) {NEST} {{ u32 s = 0;"
    f" {ROWS} s += a[r * h + i] * a[i * w + j]; c[r * w + j] = s; }}",
}
UNROLLED = {
    "typed": "short *x = from; int r[8]; for (int j = 0; j < 8; j++) { r[j] = w;"
    " for (int i = 0; i < 90; i++) r[j] += x[i * 8 + j] < x[j]; } __builtin_memcpy(to, r, sizeof r);",
}
LEFT = {
    "triangle": f"u32 *a = from, *out = to; {NEST} {{ u32 s = 0;"
    " for (int i = j; i < h; i++) s += a[i + j]; out[j] = s; }",
    "rows": f"u32 *a = from, *out = to; {NEST} {{ u32 s = 0; {ROWS} s += a[j * h + i]; out[j] = s; }}",
    "running": f"u32 *a = from, *out = to, s = 0; {NEST} {{ {ROWS} s += a[i * w + j]; out[j] = s; }}",
    "stops": f"u32 *a = from, *out = to; {NEST} {{ int i = 0; while (i < h && a[i * w + j] > 9) i++; out[j] = i; }}",
    "spreads": f"u32 *a = from, *out = to; {NEST} {{ u32 s = 0; {ROWS} out[i + j] = s += a[i * w + j]; }}",
    "may_overlap": "u8 *x = from, *r = to; for (int j = 0; j < 8; j++) { u8 s = 0;"
    " for (int i = 0; i < 99; i++) s += x[i * 8 + j]; r[j] = s; }",
}


@pytest.mark.parametrize(
    ("bodies", "flags"), [(ACROSS, ["-fno-unroll-loops"]), (UNROLLED, ["-mllvm", "-unroll-runtime=0"])]
)
def test_results_are_the_sources(llvm_tool, tmp_path, bodies, flags):
    clang = llvm_tool("clang")
    module = compiled(clang, bodies | LEFT, "-fno-strict-aliasing", "-mllvm", "-unroll-allow-partial=0", *flags)
    changed = {each.name for each in module.functions if each.blocks and nests_across(each)}
    assert changed >= bodies.keys() and changed & LEFT.keys() <= ({"may_overlap"} if bodies is ACROSS else set())
    functions = [module.symbols[name] for name in sorted(changed)]
    rewritten = verified(across_columns(module, [(each, 128) for each in functions]), module)
    assert printed_by(clang, tmp_path, rewritten, changed) == printed_by(clang, tmp_path, module.text, changed)


@pytest.mark.parametrize(("result", "is_fused"), [("int", True), ("unsigned short", False), ("char", False)])
def test_loops_are_fused_past_a_store_only_if_its_type_cannot_alias(llvm_tool, result, is_fused):
    body = f"""short *x = from; {result} *r = to;
    for (int j = 0; j < 8; j++) {{ int s = 0; for (int i = 0; i < 99; i++) s += x[i * 8 + j]; r[j] = s; }}"""
    unrolling = ["-mllvm", "-unroll-runtime=0", "-mllvm", "-unroll-allow-partial=0"]
    function = compiled(llvm_tool("clang"), {"f": body}, *unrolling).symbols["f"]
    assert len(control_flow(function).nest.cycles) == 8
    assert bool(nests_across(function)) == is_fused
