"""The cycles of a trip and the spills of a block, against llvm-mca and llc."""

import re
import subprocess
from itertools import product
from pathlib import Path

import pytest

from costmodel import InputError, load_target, parse_module, price_function, time_function
from costmodel.tables.loading import SHIPPED
from costmodel.tti.info import info_of
from tools.bench.trips import samples
from tools.referees.pragma_loops import LoopKernel

FAULTS = Path(__file__).parent.parent / "data" / "faults"


def loop(accumulators, ty="<8 x float>", step="fadd fast {ty} {sum}, {x}"):
    """A reduction as the loop vectorizer interleaves it: all the loads, and then all the updates."""
    each, lanes = range(accumulators), int(re.search(r"\d+", ty)[0])
    element = ty.split()[-1][:-1]
    lines = ["define void @f(ptr %p, i64 %n, ptr %out) {", "entry:", "br label %body", "body:"]
    lines += ["%i = phi i64 [0, %entry], [%next, %body]"]
    lines += [f"%sum{k} = phi {ty} [zeroinitializer, %entry], [%new{k}, %body]" for k in each]
    lines += [f"%at = getelementptr {element}, ptr %p, i64 %i"]
    for k in each:
        lines += [f"%at{k} = getelementptr {ty}, ptr %at, i64 {k}", f"%x{k} = load {ty}, ptr %at{k}, align 4"]
    lines += [f"%new{k} = " + step.format(ty=ty, sum=f"%sum{k}", x=f"%x{k}") for k in each]
    lines += [f"%next = add i64 %i, {lanes * accumulators}", "%done = icmp eq i64 %next, %n"]
    lines += ["br i1 %done, label %exit, label %body", "exit:"]
    return "\n".join([*lines, *(f"store volatile {ty} %new{k}, ptr %out" for k in each), "ret void", "}"])


def timing(text, target="x86", **options):
    return time_function(info_of(load_target(target)), parse_module(text).functions[0], **options)


def both(cli, path, target, *flags):
    return [
        cli(command, path, "-t", target, "--format", "json", *more).json["functions"]
        for command, more in (("price", flags), ("measure", ()))
    ]


FMA = "call {ty} @llvm.fmuladd({ty} {x}, {ty} {x}, {ty} {sum})"


@pytest.mark.parametrize("target", ["x86", "neoverse-n2", "riscv", "pwr10", "aarch64", "apple-m1"])
@pytest.mark.parametrize("text", [loop(1, "<4 x float>"), loop(4, "<4 x float>"), loop(1, "<4 x float>", FMA)])
def test_a_trip_takes_what_llvm_mca_says(cli, tmp_path, llvm_tool, target, text):
    llvm_tool("llvm-mca")
    (tmp_path / "f.ll").write_text(text)
    (priced,), (measured,) = both(cli, tmp_path / "f.ll", target)
    ((ours,), (real,)) = priced["loops"], measured["loops"]
    assert ours["header"] == real["header"] == "%body"
    assert ours["cycles"] == pytest.approx(real["cycles"], rel=0.35)


def widened_dot(copies, narrow, *, side_by_side):
    """Each copy's steps, written one copy after the other or one step after the other."""
    wide = narrow.rpartition(" ")[0] + " i64>"
    read = f"%pA# = getelementptr {narrow}, ptr %A, i64 #\n%xA# = load {narrow}, ptr %pA#\n"
    steps = [f"{read}%A# = sext {narrow} %xA# to {wide}".replace("A", array) for array in "ab"]
    steps += [f"%m# = mul nsw {wide} %a#, %b#", f"%new# = add {wide} %m#, %sum#"]
    each = list(map(str, range(copies)))
    pairs = product(steps, each) if side_by_side else ((step, k) for k in each for step in steps)
    lines = ["define void @f(ptr %p, ptr %q, i64 %n, ptr %out) {", "entry:", "br label %body", "body:"]
    lines += ["%i = phi i64 [0, %entry], [%next, %body]"]
    lines += [f"%sum{k} = phi {wide} [zeroinitializer, %entry], [%new{k}, %body]" for k in each]
    lines += ["%a = getelementptr i8, ptr %p, i64 %i", "%b = getelementptr i8, ptr %q, i64 %i"]
    lines += [step.replace("#", k) for step, k in pairs]
    lines += [f"%next = add i64 %i, {16 * copies}", "%done = icmp eq i64 %next, %n"]
    lines += ["br i1 %done, label %exit, label %body", "exit:"]
    return "\n".join([*lines, *(f"store volatile {wide} %new{k}, ptr %out" for k in each), "ret void", "}"])


@pytest.mark.parametrize(
    ("narrow", "side_by_side"), [("<4 x i32>", True), ("<4 x i32>", False), ("<8 x i16>", True), ("<8 x i16>", False)]
)
def test_order_matters_to_a_small_window_and_to_few_registers(cli, tmp_path, llvm_tool, narrow, side_by_side):
    llvm_tool("llvm-mca")
    (tmp_path / "f.ll").write_text(widened_dot(4, narrow, side_by_side=side_by_side))
    (priced,), (measured,) = both(cli, tmp_path / "f.ll", "pwr10")
    assert priced["loops"][0]["cycles"] == pytest.approx(measured["loops"][0]["cycles"], rel=0.25)


@pytest.mark.parametrize(
    ("target", "kernel"),
    [
        pytest.param("cortex-m55", LoopKernel("max", "i32", "i32", 0, 0), id="a hardware loop has no branch"),
        pytest.param("cortex-m55", LoopKernel("sum", "i16", "i32", 0, 0), id="one mask is free"),
        pytest.param("cortex-m55", LoopKernel("ssd", "i8", "i32", 8, 4), id="several are not"),
        pytest.param("aarch64", LoopKernel("dot", "f32", "f32", 4, 4), id="results come in order"),
        pytest.param("aarch64", LoopKernel("count_in", "f32", "u32", 4, 4), id="a fast compare without a select"),
        pytest.param("x86-64-v3", LoopKernel("masked", "i32", "i32", 8, 4), id="logic on integers has all its ports"),
        pytest.param("x86-64-v3", LoopKernel("popcount", "u8", "u32", 8, 4), id="bits are counted after widening"),
        pytest.param("gfx1201", LoopKernel("sum", "u16", "u32", 0, 0), id="each lane counts its own trips"),
        pytest.param("gfx1201", LoopKernel("scaled", "u64", "u64", 0, 0), id="a product is made in every trip"),
        pytest.param("gfx1201", LoopKernel("max", "u8", "u8", 0, 0), id="bytes are packed between trips"),
        pytest.param("gfx1201", LoopKernel("all", "i32", "u32", 8, 2), id="every lane of a mask is merged"),
    ],
)
def test_clangs_loops_take_what_llvm_mca_says(llvm_tool, target, kernel):
    for name in ("clang", "llc", "llvm-mca"):
        llvm_tool(name)
    (sample,) = samples(load_target(target), [kernel], None)
    assert sample.is_close(sample.timing.cycles)


def test_a_busy_gpu_does_not_wait_for_the_loads_in_a_chain(cli, tmp_path, llvm_tool):
    llvm_tool("llvm-mca")
    (tmp_path / "f.ll").write_text("""define i32 @f(ptr addrspace(1) %a, ptr addrspace(1) %b, i64 inreg %n) {
    entry: br label %body
    body:
      %i = phi i64 [0, %entry], [%next, %body]
      %sum = phi i32 [0, %entry], [%new, %body]
      %p = getelementptr i32, ptr addrspace(1) %a, i64 %i
      %q = getelementptr i32, ptr addrspace(1) %b, i64 %i
      %x = load i32, ptr addrspace(1) %p
      %y = load i32, ptr addrspace(1) %q
      %half = xor i32 %x, %sum
      %new = xor i32 %half, %y
      %next = add i64 %i, 1
      %done = icmp eq i64 %next, %n
      br i1 %done, label %exit, label %body
    exit: ret i32 %new }""")
    (priced,), (measured,) = both(cli, tmp_path / "f.ll", "gfx1201")
    # The table gives each address its own 64-bit sum, where llc steps two scalar pointers.
    assert priced["loops"][0]["cycles"] == pytest.approx(measured["loops"][0]["cycles"], rel=0.35)


def test_four_accumulators_hide_the_latency_of_a_float_sum():
    (one,), (four,) = timing(loop(1)).loops, timing(loop(4)).loops
    assert (one.cycles, one.bound) == (3, "recurrence")  # Haswell's vaddps, on its one port.
    assert (four.cycles, four.bound) == (4, "p1")
    assert [link.name for link, _ in one.recurrence.links] == ["%new0"]


def test_a_recurrence_through_two_phis_takes_half_its_length_a_trip():
    text = """define double @f(double %x, i1 %go) {
    entry: br label %body
    body:
      %a = phi double [%x, %entry], [%b, %body]
      %b = phi double [%x, %entry], [%c, %body]
      %c = fmul double %a, %x
      br i1 %go, label %body, label %exit
    exit: ret double %c }"""
    assert timing(text).loops[0].recurrence.cycles == 5 / 2


def test_constants_are_paid_ahead_of_the_loop():
    found = timing(loop(1, "<8 x i32>", "xor {ty} {x}, <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 9>"))
    assert found.loops[0].ports["p23"] == 0.5  # The one load of the data.
    assert next(iter(found.blocks.values())).cycles > 0


def test_spills_are_about_those_of_llc(llvm_tool):
    llc = [llvm_tool("llc"), "-O3", "-mtriple=x86_64", "-mcpu=x86-64-v3"]
    assembly = subprocess.run(llc, input=loop(24), capture_output=True, text=True, check=True).stdout
    real = assembly.partition("Inner Loop")[2].partition("jne")[0].count("Spill")
    price = price_function(info_of(load_target("x86")), parse_module(loop(24)).functions[0], "code-size")
    ours = sum("a value is spilled" in line for each in price.instructions for line in each.cost.explain())
    assert 8 <= real <= 11
    assert abs(ours - real) <= 2


def test_registers_that_the_surroundings_keep_make_a_single_block_spill():
    loads = "".join(f"%x{k} = load volatile <8 x i32>, ptr %p\n" for k in range(8))
    stores = "".join(f"store volatile <8 x i32> %x{k}, ptr %p\n" for k in range(8))
    tti, (function,) = (
        info_of(load_target("x86")),
        parse_module(f"define void @f(ptr %p) {{\n{loads}{stores}ret void }}").functions,
    )
    sizes = [price_function(tti, function, "code-size", live={"vector": kept}).estimate for kept in (0, 8, 10)]
    assert sizes[:2] == [16, 16]
    assert sizes[2] >= 16 + 2 * 2
    with pytest.raises(InputError, match="no register class 'vectors'"):
        price_function(tti, function, live={"vectors": 1})


def test_the_estimate_counts_a_loop_as_often_as_it_runs():
    (function,) = parse_module(loop(1).replace("%next, %n", "%next, 800")).functions
    tti = info_of(load_target("x86"))
    assert 300 <= price_function(tti, function).estimate <= 303
    assert price_function(tti, function, "code-size").estimate < 12


def test_the_target_file_says_whether_the_core_stalls(tmp_path):
    (tmp_path / "slow.yaml").write_text("format: 1\nextends: x86\ncore: {in-order: true}")
    (stalling,) = timing(loop(1), tmp_path / "slow.yaml").loops
    assert stalling.cycles >= 7 + 3 - 1  # The load, and then the add.
    assert stalling.bound == "issue"


def test_an_edited_price_moves_the_trip(tmp_path):
    (tmp_path / "my.yaml").write_text("format: 1\nextends: x86\ncosts: [{op: fadd, type: v8f32, latency: 20}]")
    assert timing(loop(1), tmp_path / "my.yaml").loops[0].cycles == 20


def test_explain_shows_ports_and_chain(cli, tmp_path):
    (tmp_path / "f.ll").write_text(loop(1))
    out = cli("price", tmp_path / "f.ll", "-t", "x86", "--explain").out
    assert "Loop %body: 3 cycles a trip, bound by recurrence\n    ports: " in out
    assert "recurrence: 3, by %new0 (3)" in out


def test_a_table_from_before_loop_rows_still_works_and_says_what_it_lacks(cli, tmp_path, llvm_tool):
    llvm_tool("llvm-mca")
    lines = Path(SHIPPED, "measured", "x86-64-v3.json").read_text().splitlines(keepends=True)
    (tmp_path / "old.json").write_text("".join(each for each in lines if not each.startswith(('"core"', '"loop trip'))))
    (tmp_path / "old.yaml").write_text(
        Path(SHIPPED, "x86-64-v3.yaml").read_text().replace("measured/x86-64-v3", "old").replace("aliases: [x86]", "")
    )
    assert timing(loop(1), tmp_path / "old.yaml").loops[0].cycles == 3
    assert "a new calibration would add 11 rows, such as trip" in cli("targets", "check", tmp_path / "old.yaml").out
    assert "11 of them measured now" in cli("targets", "calibrate", "--missing", tmp_path / "old.yaml").out
    assert (tmp_path / "old.json").read_text() == "".join(lines)


def test_loop_warns_of_a_table_without_loop_rows(cli, tmp_path):
    lines = Path(SHIPPED, "measured", "x86-64-v3.json").read_text().splitlines(keepends=True)
    (tmp_path / "old.json").write_text("".join(each for each in lines if not each.startswith('"loop ')))
    (tmp_path / "old.yaml").write_text(Path(SHIPPED, "x86-64-v3.yaml").read_text().replace("measured/x86-64-v3", "old"))
    (tmp_path / "f.ll").write_text(loop(1))
    assert "old has no rows for loops" in cli("loop", tmp_path / "f.ll", "-t", tmp_path / "old.yaml").err
    assert not cli("loop", tmp_path / "f.ll", "-t", "x86").err


@pytest.mark.parametrize(
    ("name", "target"), [("n2_live_lanes.ll", "neoverse-n2"), ("no_row.ll", "x86"), ("rvv_rem.ll", "riscv")]
)
def test_rare_operations_cost_what_they_compile_to(cli, name, target):
    priced, measured = both(cli, FAULTS / name, target, "--cost-kind", "code-size")
    set_up = target == "riscv"  # The vsetvli, which a whole expression pays once.
    assert [each["total"] + set_up for each in priced] == [each["instructions"] for each in measured]


@pytest.mark.parametrize(
    ("name", "flags"),
    [("sad4x4.c", ["-march=x86-64-v3"]), ("mve_dot.c", ["--target=thumbv8.1m.main-none-eabihf", "-mcpu=cortex-m55"])],
)
def test_vectorized_code_is_priced_near_what_it_compiles_to(cli, tmp_path, llvm_tool, name, flags):
    command = [llvm_tool("clang"), "--target=x86_64-linux-gnu", *flags, "-O3", "-S", "-emit-llvm", FAULTS / name]
    subprocess.run([*command, "-o", tmp_path / "f.ll"], check=True)
    (priced,) = cli("price", tmp_path / "f.ll", "--cost-kind", "code-size", "--format", "json").json["functions"]
    (measured,) = cli("measure", tmp_path / "f.ll", "--format", "json").json["functions"]
    assert priced["total"] == pytest.approx(measured["instructions"], rel=0.25)


def test_an_intrinsic_keeps_a_word_that_only_looks_like_a_pointer(cli):
    assert "divergent: %r" in cli("analyze", "divergence", FAULTS / "interp.ll", "-t", "gfx900").out


def test_debug_info_that_kills_the_verifier_is_dropped(cli):
    assert "ret i32 0" in cli("price", FAULTS / "old_subrange.ll", "-t", "x86").out
