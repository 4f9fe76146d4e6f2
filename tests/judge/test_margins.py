"""Each margin and guard of the verdict, with a case that only it decides."""

import pytest

from costmodel import TargetTransformInfo, decide_function, load_target, parse_module, read_module, rewrite_module
from costmodel.analysis.cfg import control_flow
from costmodel.analysis.workloads import Workload, program_of
from costmodel.measure.counting import Compiled, MachineBlock
from costmodel.vectorize.reduction.verdict import (
    NOT_CLEARLY_FASTER,
    SLOWER_SOMEWHERE,
    Cycles,
    Trial,
    clear_gain,
    lengths_for,
    shortfall,
    trials_at,
)
from costmodel.workflows.judge.machine_code import MachineTimer, machine_runs
from costmodel.workflows.judge.subjects import Subject
from costmodel.workflows.judge.versions import versions_of

LENGTHS = lengths_for(None, None, is_nested=False)[1]


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        ({}, ""),
        ({13: 12, 37: 34, 1000: 900, 9001: 8100}, NOT_CLEARLY_FASTER),
        ({13: 17}, ""),
        ({13: 19}, SLOWER_SOMEWHERE),
        ({37: 45}, ""),
        ({37: 47}, SLOWER_SOMEWHERE),
        ({1000: 1001, 13: 1, 37: 1}, SLOWER_SOMEWHERE),
        ({9001: 9100}, ""),
        ({9001: 9200}, SLOWER_SOMEWHERE),
        ({9001: float("inf")}, NOT_CLEARLY_FASTER),
    ],
)
def test_a_gain_must_be_clear_and_only_short_loops_may_lose_a_little(ours, verdict):
    assert shortfall(trials_at(Cycles, lambda trips: Cycles(ours.get(trips, trips / 4)), LENGTHS)) == verdict


def test_a_timed_table_needs_a_smaller_gain():
    trials = [Trial.of(110, 100)]
    assert not shortfall(trials, clear_gain(load_target("znver5")))
    assert shortfall(trials, clear_gain(load_target("znver4")))
    assert shortfall([Trial.of(104, 100)], clear_gain(load_target("znver5")))


def test_less_waiting_does_not_pay_for_more_work():
    assert shortfall([Trial(Cycles(10, 30), Cycles(11, 2))]) == SLOWER_SOMEWHERE


@pytest.mark.parametrize(
    ("trips", "waiting", "verdict"), [(1000, 0, ""), (1000, 20, "lost"), (9001, 1000, ""), (9001, 1500, "lost")]
)
def test_less_work_does_not_pay_for_more_waiting(trips, waiting, verdict):
    def ours(length):
        return Cycles(length - 10, waiting) if length == trips else Cycles(length / 4)

    assert shortfall(trials_at(Cycles, ours, LENGTHS)) == (verdict and SLOWER_SOMEWHERE)


@pytest.mark.parametrize(("most", "is_nested", "short"), [(None, True, 8), (12, False, 3)])
def test_rows_and_bounded_loops_are_judged_on_their_own_short_lengths(most, is_nested, short):
    def ours(trips):
        return Cycles(trips + 5 if trips == short else trips / 4)

    assert shortfall(trials_at(Cycles, ours, lengths_for(None, most, is_nested=is_nested)[1])) == SLOWER_SOMEWHERE
    assert shortfall(trials_at(Cycles, ours, LENGTHS)) == ""


def function(body, metadata=""):
    head = 'target triple = "x86_64-linux-gnu"\ndeclare void @work()\n'
    return parse_module(f"{head}define void @f(ptr %p, i64 %n) {{\nentry:\n{body}\nret void\n}}\n{metadata}")


def stores(count):
    return "store volatile i32 0, ptr %p\n" * count


def judged(before, after, **options):
    modules = [function(before), function(after)]
    old, new = versions_of(modules, ["f"], load_target("x86"))
    return Subject.of(modules[0].functions[0]).judge(old["f"], new["f"], **options)


@pytest.mark.parametrize(("others", "is_written"), [(150, True), (1800, False)])
def test_a_large_function_need_only_confirm_the_gain_of_its_site(llvm_tool, others, is_written):
    """Two loads in place of 16 are 9% of the first function, and under 1% of the second."""
    llvm_tool("llvm-mca")
    lines = ["%s0 = load i32, ptr %p"]
    for n in range(1, 16):
        lines += [f"%p{n} = getelementptr i32, ptr %p, i64 {n}", f"%x{n} = load i32, ptr %p{n}"]
        lines += [f"%s{n} = add i32 %s{n - 1}, %x{n}"]
    lines += ["store i32 %s15, ptr %p", *(f"%y{n} = load volatile i32, ptr %p" for n in range(others))]
    module = function("\n".join(lines))
    [decision] = decide_function(TargetTransformInfo(load_target("x86")), module.functions[0])
    assert (decision.is_rewritten, "vector.reduce" in rewrite_module(module, [decision])) == (True, is_written)


def test_work_that_moves_into_a_callee_is_no_gain():
    assert judged(stores(40), stores(4)).shortfall == ""
    assert "more calls" in judged(stores(40), "call void @work()").shortfall


def test_work_that_moves_into_a_loop_of_unknown_length_is_no_gain():
    waiting = "br label %loop\nloop:\n%x = load volatile i1, ptr %p\nbr i1 %x, label %loop, label %done\ndone:"
    assert "unknown length" in judged(stores(40), waiting).shortfall


def test_without_llvm_mca_less_is_changed(llvm_tool, monkeypatch, tmp_path):
    llvm_tool("llvm-mca")
    assert judged(stores(52), stores(40)).shortfall == ""
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [judged(stores(52), stores(count)).shortfall for count in (40, 20)] == [NOT_CLEARLY_FASTER, ""]


def test_without_llvm_mca_more_instructions_are_no_gain(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    division = "%x = load volatile double, ptr %p\n%y = call double @llvm.sqrt.f64(double %x)\nstore double %y, ptr %p"
    found = judged(division, "".join(f"%x{n} = load volatile i32, ptr %p\n" for n in range(6)))
    assert (found.before > 2 * found.after, found.shortfall) == (True, SLOWER_SOMEWHERE)


def test_an_instruction_that_llvm_mca_does_not_know_is_not_free(llvm_tool):
    llvm_tool("llvm-mca")
    work = ("udot v0.4s, v1.16b, v2.16b",) * 12
    code = Compiled("f", 12, work, "", (MachineBlock("entry", "%entry", work, (), "", False),))
    timers = [MachineTimer(load_target("neoverse-v2"), each, [code]) for each in ("-dotprod", "+dotprod")]
    assert [each.of(code).cycles({"entry": 1}).busy for each in timers] == [12, 3]


@pytest.mark.parametrize(("first", "cycles"), [("addl (%rdi), %eax", 4), ("movl (%rdi,%rax), %eax", 8)])
def test_a_folded_load_is_no_part_of_a_recurrence(llvm_tool, first, cycles):
    """An add takes a cycle, a load five, and the product three. llvm-mca's simulation gives the first loop six."""
    llvm_tool("llvm-mca")
    work = (first, "imull %ecx, %eax")
    code = Compiled("f", 2, work, "", (MachineBlock("loop", "", work, ("loop",), "loop", True),))
    assert MachineTimer(load_target("x86"), "", [code]).of(code).cycles({"loop": 1}).busy == pytest.approx(cycles)


def test_blocks_that_the_back_end_has_copied_share_their_runs():
    """Tail duplication has put a copy of `join` at the end of `then`, so `join` itself runs on the other trips only."""
    [source] = function("""br label %loop
    loop:
      %i = phi i64 [ 0, %entry ], [ %next, %join ]
      %x = load volatile i1, ptr %p
      br i1 %x, label %then, label %join
    then:
      br label %join
    join:
      %next = add i64 %i, 1
      %goes_on = icmp ult i64 %next, %n
      br i1 %goes_on, label %loop, label %done
    done:""").functions
    ways = {
        "entry": ("loop",),
        "loop": ("then", "join"),
        "then": ("loop", "done"),
        "join": ("loop", "done"),
        "done": (),
    }
    blocks = [MachineBlock(e, f"%{e}", (), to, "loop" * (len(to) > 1), e == "loop") for e, to in ways.items()]
    runs = machine_runs(source, blocks, program_of(source).run(Workload(100)))
    assert runs == {"entry": 1, "loop": 100, "then": 50, "join": 50, "done": 1}


@pytest.mark.parametrize(("weights", "runs"), [("i32 1, i32 127", 0), ("i32 1, i32 3", 0.25)])
def test_a_typical_call_passes_its_checks(weights, runs):
    body = "%x = load i1, ptr %p\nbr i1 %x, label %rare, label %done, !prof !0\nrare:\nbr label %done\ndone:"
    [source] = function(body, f'!0 = !{{!"branch_weights", {weights}}}').functions
    assert program_of(source).run(Workload(1)).runs[source.blocks[1]] == runs


def search(vector_start):
    """A search of bytes, 32 at a time after `vector_start` stores; or one at a time."""
    step, load = (32, "i256") if vector_start else (1, "i8")
    return f"""{stores(vector_start)}br label %loop
    loop:
      %i = phi i64 [ 0, %entry ], [ %next, %more ]
      %at = getelementptr i8, ptr %p, i64 %i
      %x = load {load}, ptr %at
      %found = icmp eq {load} %x, 0
      br i1 %found, label %done, label %more
    more:
      %next = add i64 %i, {step}
      %goes_on = icmp ult i64 %next, %n
      br i1 %goes_on, label %loop, label %done
    done:"""


def test_a_search_is_judged_where_it_stops_early_too(llvm_tool):
    llvm_tool("llvm-mca")
    modules = [function(search(start)) for start in (0, 1, 60)]
    old, cheap, dear = (each["f"] for each in versions_of(modules, ["f"], load_target("x86")))
    subject = Subject.of(modules[0].functions[0], trip_count=1000)
    assert [subject.judge(old, each).shortfall for each in (cheap, dear)] == ["", SLOWER_SOMEWHERE]


@pytest.mark.parametrize(
    ("parameters", "loop"),
    [
        ("long from, long to", "for (long i = from; i < to; i++) s += a[i];"),
        ("int from, int to", "for (int i = from; i > to; i -= 3) s += a[i];"),
        ("const int *end", "for (; a != end; a++) s += *a;"),
        ("struct range *r", "for (const int *p = r->first; p < r->last; p += 2) s += *p;"),
        ("int start, int length", "for (int i = start; i < start + length; i++) s += a[i];"),
        ("unsigned long bytes", "for (unsigned long i = 0; i < bytes / 64; i++) s += a[i];"),
        ("int w, int h, int stride", "for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) s += a[y * stride + x];"),
        ("int unused", "while (*a) s += *a++;"),
    ],
)
def test_a_loop_gets_its_own_trips(llvm_tool, tmp_path, parameters, loop):
    llvm_tool("clang")
    text = (
        f"struct range {{ int *first, *last; }}; long f(const int *a, {parameters}) {{ long s = 0; {loop} return s; }}"
    )
    (tmp_path / "a.c").write_text(text)
    [source] = read_module(tmp_path / "a.c", load_target("x86"), loops=True).functions
    program, [inner] = program_of(source), control_flow(source).nest.inner_cycles
    for trips in (13, 1000):
        run = program.run(program.workload([inner], trips))
        assert (run.runs[inner.header] / run.entries[inner], run.guessed) == (pytest.approx(trips, abs=1), 0)
        assert run.entries[inner] <= 8


def test_a_better_tail_may_not_slow_round_counts(cli, llvm_tool, tmp_path):
    """The main loops are alike. On a Zen 5, ours takes a third less time for 37 elements, and a sixth more for 256."""
    llvm_tool("clang"), llvm_tool("llvm-mca")
    body = "short m = -32768; for (int i = 0; i < n; i++) if (a[i] > m) m = a[i]; return m;"
    (tmp_path / "a.c").write_text(f"short f(short *a, int n) {{ {body} }}")
    command = ["loop", tmp_path / "a.c", "-t", "x86-64-v3", "--verify"]
    assert "Left to LLVM" in cli(*command).out
    assert "Left to LLVM" not in cli(*command, "--trip-count", "37").out
