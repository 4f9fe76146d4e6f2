"""Two loops share a fingerprint only if the planner, asked about each, gives the same plans at the same prices."""

from collections import defaultdict

from costmodel.llvm.clang import Stage
from costmodel.tables.selection import TargetRequest
from costmodel.tti.info import info_of
from costmodel.vectorize.loop.fingerprints import fingerprint
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.workflows.inputs import load_units

SOURCE = """
typedef unsigned char u8;
#define LOOP(name, type, step) static inline __attribute__((always_inline)) \\
  long name(const type *p, long n, int k) { long s = 0; for (long i = 0; i < n; i++) step; return s; }
LOOP(scaled, u8, s += p[i] * (p[i] ^ k))
LOOP(other_constant, u8, s += p[i] * (p[i] ^ k ^ 3))
LOOP(other_type, short, s += p[i] * (p[i] ^ k))
struct text { int k; long n; u8 *p; } kept;
long tell(long);
long alike_plain(u8 *p, long n, int k) { return scaled(p, n, k); }
long alike_from_memory(void) { return tell(scaled(kept.p, kept.n, kept.k) * 3); }
long small_key(u8 *p, long n, int k) { return scaled(p, n, k & 15); }
long few_trips(u8 *p, long n, int k) { return scaled(p, n & 63, k); }
long nested(u8 **p, long n, int k) { for (int y = 0; y < k; y++) tell(scaled(p[y], n, k)); return 0; }
long constant(u8 *p, long n, int k) { return other_constant(p, n, k); }
long type(short *p, long n, int k) { return other_type(p, n, k); }
__attribute__((target("avx512bw"))) long features(u8 *p, long n, int k) { return scaled(p, n, k); }
"""


def test_only_loops_that_are_planned_alike_share_one(llvm_tool, tmp_path):
    llvm_tool("clang")
    (tmp_path / "a.c").write_text(SOURCE)
    [unit] = load_units(str(tmp_path / "a.c"), TargetRequest("x86-64-v3"), stage=Stage.LOOPS)
    groups = defaultdict(dict)
    for loop in plan_loops(info_of(unit.target), unit.functions).loops:
        plans = {name: (each.plan and each.plan.recipe, each.cycles(100)) for name, each in loop.plans.items()}
        groups[fingerprint(loop.pricer)][loop.function.name] = loop.choice, plans
    [shared] = (each for each in groups.values() if len(each) > 1)
    assert (len(groups), list(shared)) == (7, ["alike_plain", "alike_from_memory"])
    assert shared["alike_plain"] == shared["alike_from_memory"]
