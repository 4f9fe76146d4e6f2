"""The shipped rows are what calibration gives."""

import random

import pytest

from costmodel.measure.calibration import calibrate, catalogue, measure_rows
from costmodel.measure.codegen import Failure
from costmodel.measure.counting import Compiled
from costmodel.measure.cycles import measure_cycles
from costmodel.tables.loading import all_targets, load_target
from costmodel.tables.measured import MeasuredRows, Row

LLVM_TARGETS = [target for target in all_targets(variants=True) if target.spec.llvm]


@pytest.mark.parametrize("target", LLVM_TARGETS, ids=lambda target: target.name)
def test_a_sample_of_shipped_rows_recalibrates_the_same(target):
    shipped = target.measured[0]
    keys = random.Random(target.name).sample(sorted(shipped), 40)
    assert measure_rows(target, keys, cycles=False) == {key: Row(shipped[key].code_size) for key in keys}
    assert (shipped.stamp["cpu"], shipped.stamp["features"]) == (target.llvm.cpu, target.llvm.features)


@pytest.mark.parametrize("target", LLVM_TARGETS, ids=lambda target: target.name)
def test_a_sample_of_shipped_cycles_recalibrates_the_same(target, llvm_tool):
    llvm_tool("llvm-mca")
    shipped = target.measured[0]
    keys = random.Random(target.name).sample(sorted(shipped), 15)
    assert measure_rows(target, keys, cycles=True) == {key: shipped[key] for key in keys}
    assert all(shipped[key].throughput is not None for key in keys)


def test_the_shipped_rows_are_those_of_the_catalogue():
    target = load_target("x86-64-v3")
    assert {*target.measured[0], *target.measured[0].unmeasured} == set(catalogue(target))


def test_a_probe_that_kills_the_back_end_loses_only_its_row():
    rows = measure_rows(load_target("gfx1201"), ["add i32", "sin f64", "mul v2i16"], cycles=False)
    assert isinstance(rows.pop("sin f64"), Failure)
    assert rows == {"add i32": Row(1), "mul v2i16": Row(1)}


def test_the_same_rows_give_the_same_bytes(tmp_path):
    (tmp_path / "mine.yaml").write_text("format: 1\nextends: aarch64\n")
    target, seen = load_target(tmp_path / "mine.yaml"), []
    for name in ("a.json", "b.json"):
        settings = {"only": lambda key: key.startswith("reduce.add v"), "progress": lambda *both: seen.append(both)}
        calibrate(target, tmp_path / name, cycles=False, **settings)
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert MeasuredRows(str(tmp_path / "a.json"))["reduce.add v4i32"] == Row(2)  # addv and fmov
    assert seen[-1][0] == seen[-1][1]


def test_an_operand_that_must_come_early_stays_on_the_chain(llvm_tool):
    """On Zen, a general register reaches the vector unit a cycle late."""
    llvm_tool("llvm-mca")
    key = "shuffle.concat v16i8"
    assert measure_rows(load_target("znver3"), [key], cycles=True)[key].latency == 3


def test_a_skipped_instruction_leaves_the_vector_types_of_others_alone(llvm_tool):
    llvm_tool("llvm-mca")
    target = load_target("riscv64-v")
    small, large = (("vsetvli zero, zero, e32, " + group + ", ta, ma", "vadd.vi v8, v8, 1") for group in ("mf2", "m8"))
    codes = [Compiled("", 0, work, "") for work in (small, large, ("unimp", "ebreak", "fence rw, rw"))]
    assert measure_cycles(target, codes)[:2] == measure_cycles(target, codes[:2])
