"""Every command gives the same verdict, and none writes what it has not measured to be faster."""

import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import costmodel
from costmodel.analysis import typical
from costmodel.analysis.forwarding import conflicts_of
from costmodel.analysis.workloads import program_of
from costmodel.workflows.judge.versions import calls_at

INPUTS = Path(__file__).parents[1] / "data" / "verdicts"
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _tools(llvm_tool):
    llvm_tool("clang"), llvm_tool("llvm-mca")


def test_loop_and_optimize_agree_whichever_way_the_range_is_given(cli):
    path = INPUTS / "x86_count_in_range.c"
    priced = {e["function"]: e["speedup"] for e in cli("loop", path, "-t", "znver3", "--format", "json").json["loops"]}
    functions = cli("optimize", path, "-t", "znver3", "--format", "json").json["functions"]
    assert {each["name"]: each["before"] / each["after"] for each in functions} == pytest.approx(priced, rel=0.2)
    assert (len(priced), min(priced.values()) > 4) == (3, True)


ONE_LOOP = {
    "search": ("char", "FOR if (a[i] == k) return i; return n;"),
    "search_for_either": ("char", "FOR if (a[i] < 3 || a[i] > k) return i; return n;"),
    "place_of_maximum": ("unsigned", "long s = 0; FOR if (a[i] > a[s]) s = i; return s;"),
    "place_of_minimum": ("int", "long s = -1; FOR if (a[i] < k) k = a[i], s = i; return s;"),
    "place_of_float": ("float", "long s = 0; FOR if (a[i] > a[s]) s = i; return s;"),
    "last_of_two": ("short", "int s = -1; FOR if (a[i] == k || a[i] == 45) s = i; return s;"),
    "last_unequal": ("float", "int s = -1; FOR if (a[i] != k) s = i; return s;"),
    "last_value": ("int", "int s = k; FOR if (a[i] != k) s = b[i]; return s;"),
    "products": ("unsigned", "long s = 0; FOR s += a[i] * b[i]; return s;"),
}


def test_the_tables_give_the_gain_of_the_compiled_code_and_emit_gives_the_same_cycles(cli, tmp_path):
    """Each needs a rule of its own about the back end, or about how often a block runs."""
    functions = (f"long {name}({ty} *a, {ty} *b, {ty} k, long n) {{ {body} }}" for name, (ty, body) in ONE_LOOP.items())
    (path := tmp_path / "a.c").write_text("\n".join(["#define FOR for (long i = 0; i < n; i++)", *functions]))
    options = path, "-t", "x86-64-v3", "--format", "json"
    compiled = {each["name"]: each["before"] / each["after"] for each in cli("optimize", *options).json["functions"]}
    loops = cli("loop", *options, "--emit", tmp_path / "out.ll").json["loops"]
    priced = {e["function"]: e["plans"]["llvm"]["cycles"] / e["plans"][e["choice"]]["cycles"] for e in loops}
    assert priced == pytest.approx(compiled, rel=0.2)
    assert {each["function"]: each["speedup"] for each in loops} == pytest.approx(compiled, rel=0.05)
    assert min(compiled.values()) > 1.15


def test_the_baseline_is_clangs_own_code(cli, llvm_tool, tmp_path, monkeypatch):
    """With the uses of this switch's blocks in another order, LLVM blends, and takes 1.6 times as long."""
    body = "unsigned s = 0; for (long i = 0; i < n; i++) if (a[i] == 46) s++; else if (a[i] == 47) s--; return s;"
    (path := tmp_path / "a.c").write_text(f"unsigned f(unsigned short *a, long n) {{ {body} }}")
    clang = [llvm_tool("clang"), "--target=x86_64-linux-gnu", "-O3", "-march=x86-64-v3", path]
    module = costmodel.parse_module(subprocess.check_output([*clang, "-S", "-emit-llvm", "-o-"], text=True))
    real = calls_at(module, ["f"], costmodel.load_target("x86-64-v3"), 1000)["f"].cycles.total
    [optimized] = cli("optimize", path, "-t", "x86-64-v3", "--format", "json").json["functions"]
    monkeypatch.setenv("COSTMODEL_CC_LOG", str(log := tmp_path / "log"))
    subprocess.run([sys.executable, "-m", "costmodel", "cc", *clang, "-c", "-o", tmp_path / "a.o"], check=True)
    logged = float(re.search(r"f: ([\d.]+) to", log.read_text())[1])
    assert [optimized["before"], logged] == pytest.approx([real, real], rel=0.02)


def test_a_loop_over_the_bits_of_a_word_is_a_population_count(cli, tmp_path):
    cli("loop", INPUTS / "x86_count_bits.c", "-t", "znver3", "--emit", tmp_path / "out.ll")
    [function] = costmodel.read_module(tmp_path / "out.ll").functions
    assert [each.op for each in function.instructions() if each.op in ("ctpop", "shl", "lshr")][:1] == ["ctpop"]


@pytest.mark.parametrize(("name", "function"), [("nd_max_rejected", "peak"), ("x86_popcount_words", "members4")])
def test_optimize_keeps_what_is_faster(cli, name, function):
    data = cli("optimize", INPUTS / f"{name}.c", "-t", "znver3", "--function", function, "--format", "json").json
    assert [(each["kept"], each["before"] < 10**7) for each in data["functions"]] == [("ours", True)]


@pytest.mark.parametrize("target", ["neoverse-v2", "znver3"])
def test_eight_columns_are_counted_in_one_vector(cli, target):
    [found] = cli("optimize", INPUTS / "aarch64_column_counts.c", "-t", target, "--format", "json").json["functions"]
    assert (found["kept"], [each["kind"] for each in found["sites"]]) == ("ours", ["columns"])
    assert found["after"] < 2.5 * 80  # Each of its 80 rows waits for one add of vectors.


def test_no_plan_is_chosen_while_its_own_figure_says_slower(cli):
    [loop] = cli("loop", INPUTS / "pwr10_dot_i16.c", "-t", "pwr10", "--verify", "--format", "json").json["loops"]
    assert loop["speedup"] >= 1
    assert loop["plans"][loop["choice"]]["measured"] <= loop["plans"]["llvm"]["measured"]


@pytest.fixture
def wrong_table(tmp_path):
    def write(base, *entries):
        rows = "".join(f"  - {{op: '{op}', type: '{ty}', cost: {cost}, source: test}}\n" for op, ty, cost in entries)
        (tmp_path / "wrong.yaml").write_text(f"format: 1\nextends: {base}\ncosts:\n{rows}")
        return tmp_path / "wrong.yaml"

    return write


def test_slp_writes_nothing_that_only_a_wrong_table_likes(cli, wrong_table):
    table, path = wrong_table("gfx1201", ("add", "i32", 50)), EXAMPLES / "count_pairs.ll"
    assert cli("slp", path, "-t", table, "--format", "json").json["reductions"][0]["choice"] == "packed"
    assert "ctpop" not in cli("slp", path, "-t", table, "--emit", "-").out.partition("define")[2]
    assert "@llvm.ctpop" in cli("slp", path, "-t", table, "--emit", "-", "--force", "packed").out
    module, tti = costmodel.read_module(path), costmodel.TargetTransformInfo(costmodel.load_target(str(table)))
    written = [
        costmodel.rewrite_module(module, costmodel.decide_function(tti, module.functions[0], force=f))
        for f in (None, "packed")
    ]
    assert ["@llvm.ctpop" in each for each in written] == [False, True]


def test_loop_writes_nothing_that_only_a_wrong_table_likes(cli, wrong_table, tmp_path):
    table, path = wrong_table("x86-64-v3", ("add", "<8 x i32>", 50)), tmp_path / "sum.c"
    path.write_text("int f(const int *a, long n) { int s = 0; for (long i = 0; i < n; i++) s += a[i]; return s; }")
    [priced] = cli("loop", path, "-t", table, "--format", "json").json["loops"]
    [written] = cli("loop", path, "-t", table, "--format", "json", "--emit", tmp_path / "out.ll").json["loops"]
    assert (priced["choice"] != "llvm", written["choice"], "rewritten, the function" in written["reason"]) == (
        True,
        "llvm",
        True,
    )
    target = costmodel.load_target(str(table))
    module = costmodel.read_module(path, target, loops=True)
    plans = [
        costmodel.plan_loops(costmodel.TargetTransformInfo(target), module, force=f) for f in (None, priced["choice"])
    ]
    assert ["loop.planned" in costmodel.rewrite_loops(module, each) for each in plans] == [False, True]
    assert cli("optimize", path, "-t", table, "--format", "json").json["functions"][0]["kept"] == "clang"


def test_rust_is_an_input_and_a_gain_is_the_same_if_llvm_has_unrolled_the_loop(cli, tmp_path):
    rustc, path = shutil.which("rustc") or pytest.skip("needs rustc"), INPUTS / "x86_count_tabs.rs"
    flags = ["--crate-type=lib", "-Copt-level=3", "-Ctarget-cpu=znver3", "-Cno-vectorize-loops", "-Cno-vectorize-slp"]
    subprocess.run([rustc, *flags, "--emit=llvm-ir", path, "-o", tmp_path / "a.ll"], check=True)
    rolled, unrolled = (
        cli("loop", each, "-t", "znver3", "--format", "json").json["loops"][0] for each in (path, tmp_path / "a.ll")
    )
    assert (f"{path.name}:3:" in rolled["source"], rolled["speedup"] > 4) == (True, True)
    assert unrolled["speedup"] == pytest.approx(rolled["speedup"], rel=0.25)
    (tmp_path / "bad.rs").write_text("\nfn f() { x }")
    assert "bad.rs:2: error: rustc: cannot find value `x`" in cli("loop", tmp_path / "bad.rs", "-t", "x86").err


def test_a_histogram_is_priced_lane_by_lane_and_an_unknown_intrinsic_is_named(cli, llvm_tool, tmp_path):
    flags = ["--target=x86_64-linux-gnu", "-O3", "-march=znver5", "-mllvm", "-enable-histogram-loop-vectorization"]
    text = subprocess.check_output(
        [llvm_tool("clang"), *flags, "-S", "-emit-llvm", "-o-", INPUTS / "x86_histogram.c"], text=True
    )
    (tmp_path / "a.ll").write_text(text)
    known = cli("loop", tmp_path / "a.ll", "-t", "znver4", "--format", "json")
    assert (16 <= known.json["left_alone"][0]["cycles"] < 40, known.err) == (True, "")
    (tmp_path / "a.ll").write_text(text.replace("vector.histogram", "newer"))
    assert (
        "no price for the intrinsic llvm.experimental.newer.add" in cli("loop", tmp_path / "a.ll", "-t", "znver4").err
    )


@pytest.mark.parametrize(("first", "stalls"), [(-8, 1), (-10, 1), (-40, 0), (1, 0)])
def test_a_vector_waits_for_the_last_trips_stores(first, stalls):
    """By the clock, a recursive filter took 1.7 times as long with its sum in such a vector."""
    [function] = costmodel.parse_module(f"""
    define void @f(ptr %y, ptr %end) {{
    entry:
      br label %loop
    loop:
      %p = phi ptr [ %y, %entry ], [ %next, %loop ]
      %window = getelementptr i16, ptr %p, i64 {first}
      %v = load <8 x i16>, ptr %window
      %sum = call i16 @llvm.vector.reduce.add(<8 x i16> %v)
      store i16 %sum, ptr %p
      %next = getelementptr i16, ptr %p, i64 1
      %done = icmp eq ptr %next, %end
      br i1 %done, label %exit, label %loop
    exit:
      ret void
    }}""").functions
    target = costmodel.load_target("x86-64-v3")
    [call] = calls_at(function.module, ["f"], target, 1000).values()
    assert len(conflicts_of(function)) == stalls
    assert call.cycles.busy // call.instructions == stalls


def test_a_deep_nest_round_a_search_is_followed_in_few_trips(tmp_path, monkeypatch):
    heads = "".join(f"for (long i{n} = 0; i{n} < n; i{n}++) " for n in range(5))
    (tmp_path / "a.c").write_text(f"""void f(const char *a, long n, volatile long *out) {{
      {heads} {{ long j = 0; while (j < n && a[j * j] != 7) j++; *out = j; }} }}""")
    [function] = costmodel.read_module(tmp_path / "a.c", loops=True).functions
    trips, walk = [], typical._Run.walk
    monkeypatch.setattr(typical._Run, "walk", lambda *given, **named: trips.append(0) or walk(*given, **named))
    typical.Runner(function, searches=True).run({function.arguments[1]: 1000}, 1000, typical.Stop(13))
    assert len(trips) < 20_000  # At 24 trips for each level, there would be millions.


def test_a_c_string_is_followed_to_its_end(cli, tmp_path):
    """Over several pages, and although its first byte is read before the loop, as a length might be."""
    (tmp_path / "a.c").write_text("""
      unsigned hash(const unsigned char *s) { unsigned h = 5381; while (*s) h = h * 33 + *s++; return h; }
      int legal(const char *s) { for (char c = *s; c; c = *++s) if (c < 32 || c > 125) return 0; return 1; }
    """)
    functions = cli("optimize", tmp_path / "a.c", "-t", "x86-64-v3", "--format", "json").json["functions"]
    # A core loads at most two vectors of 32 bytes a cycle, and the scalar loops take a cycle or more for each byte.
    assert [1000 / 64 < each["after"] < 1000 / 2 for each in functions] == [True, True]


def test_a_plan_that_loses_only_on_short_arrays_goes_behind_a_test_of_the_count(cli, tmp_path):
    """The tables price its scalar loop twice as high as it compiles, so they set no such test themselves."""
    (tmp_path / "a.c").write_text("""void range(double *out, const double *a, unsigned long step, unsigned long n) {
      double low = a[0], high = a[0];
      for (unsigned long i = 0; i < n; i++) {
        double x = a[i * step];
        if (x < low) low = x;
        if (x > high) high = x;
        if (x != x) { low = high = x; break; }
      }
      out[0] = low, out[1] = high;
    }""")
    [function] = cli("optimize", tmp_path / "a.c", "-t", "x86-64-v3", "--format", "json").json["functions"]
    assert function["kept"] == "ours"


def test_the_work_of_reading_a_functions_searches_grows_slowly(tmp_path, monkeypatch):
    """Each search starts where the last one ended, as in a parser."""
    steps, is_computed = Counter(), typical.is_computed
    for count in (10, 40):
        searches = "".join(f"while (i < n && a[i] == {key}) i++; out[{key}] = i; " for key in range(count))
        body = f"long i = 0; while (i < n) {{ {searches} i++; }}"
        (tmp_path / "a.c").write_text(f"void f(const char *a, long n, long *out) {{ {body} }}")
        [function] = costmodel.read_module(tmp_path / "a.c", loops=True).functions
        monkeypatch.setattr(typical, "is_computed", lambda value, n=count: steps.update([n]) or is_computed(value))
        program_of(function)
    assert steps[40] < 20 * steps[10]  # With a slice for each test in each loop, it would be 64 times as many.
