"""The 28 reductions modelled on public reports. The right answers are instruction counts from llc."""

import json
import subprocess
from pathlib import Path

import pytest

from costmodel.measure.counting import split_functions
from costmodel.measure.opt import CLEANUP, machine_flags
from costmodel.tables.loading import load_target

FOLDER = Path(__file__).parents[1] / "data" / "cases"
CASES = json.loads((FOLDER / "index.json").read_text())

RIGHT_FORMS = {
    "scalar": "a64_delay_class gfx_any_over gfx_pair_count gfx_slot_rank gfx_slot_rank16 gfx_uniform_rank "
    "mve_count_hot p10_size_class rvv_reg_sum rvv_tag_match",
    "packed": "a64_all_ascii a64_stock_short rvv_count_late x86_count_tabs x86_odd_hits x86_pair_match",
    "reduce": "a64_energy_sum a64_two_moments mve_byte_sum mve_long_mac n2_byte_dot p10_byte_dot rvv_spaced_sum "
    "x86_word_bytes",
    "": "rvv_pair_scale",
    # Their forms are within one instruction of each other.
    "scalar packed": "a64_size_class x86_short_circuit",
    "scalar reduce": "gfx_tap_filter",
}
RIGHT = {name: forms.split() for forms, names in RIGHT_FORMS.items() for name in names.split()}

BETTER_THAN_LLVM = {"a64_two_moments": 14, "p10_byte_dot": 23, "x86_pair_match": 3, "x86_word_bytes": 4}
"""Where one of our forms is shorter than both the scalar code and LLVM's vector code."""


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_choice_is_right_and_compiles_to_the_best_known_count(case, cli, llvm_tool, tmp_path):
    name, emitted = case["name"], tmp_path / "out.ll"
    options = ["-t", case["target"], "--cost-kind", "code-size", "--format", "json", "--emit", emitted]
    choices = [reduction["choice"] for reduction in cli("slp", FOLDER / f"{name}.ll", *options).json["reductions"]]
    assert bool(choices) == bool(RIGHT[name])
    assert set(choices) <= set(RIGHT[name])

    llvm = load_target(case["target"]).llvm
    cleaned = subprocess.run([llvm_tool("opt"), f"-passes={CLEANUP}", emitted], capture_output=True, check=True)
    command = [llvm_tool("llc"), "-O3", *machine_flags(llvm.machine)]
    assembly = subprocess.run(command, input=cleaned.stdout, capture_output=True, check=True).stdout.decode()
    best = BETTER_THAN_LLVM.get(name, min(case["instructions"].values()))
    assert split_functions(assembly, llvm.not_work)[name].instructions <= max(best + 1, 1.1 * best)
