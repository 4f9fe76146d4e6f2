"""POWER10's matrix accumulators, against llc."""

import re
import subprocess
from pathlib import Path

import pytest

from costmodel.ir.reader import parse_module, read_module
from costmodel.measure.counting import split_functions
from costmodel.tables.loading import load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function

EXAMPLE = Path(__file__).parents[2] / "examples" / "accumulate.ll"
TARGET = load_target("pwr10")
TTI = TargetTransformInfo(TARGET)
CLANG = ["--target=powerpc64le-unknown-linux-gnu", "-mcpu=pwr10", "-O2", "-S", "-emit-llvm", "-xc", "-", "-o-"]

STRAIGHT = """
typedef __vector unsigned char vec;
void copy(__vector_quad *o, __vector_quad *i) { o[1] = i[2]; }
void copy_pair(__vector_pair *o, __vector_pair *i) { *o = *i; }
void zero(__vector_quad *o) { __builtin_mma_xxsetaccz(o); }
void update(__vector_quad *o, vec a, vec b) { __builtin_mma_xvi8ger4pp(o, a, b); }
void masked(__vector_quad *o, vec a, vec b) { __builtin_mma_pmxvbf16ger2(o, a, b, 3, 2, 1); }
void round_trip(vec *out, vec *a, __vector_pair *p) {
  __vector_quad sum; __vector_pair pair;
  __builtin_mma_assemble_acc(&sum, a[0], a[1], a[2], a[3]);
  __builtin_vsx_assemble_pair(&pair, a[4], a[5]);
  __builtin_mma_xvf64gerpp(&sum, pair, a[6]);
  __builtin_mma_pmxvf64gerpp(&sum, *p, a[7], 1, 1);
  __builtin_mma_disassemble_acc(out, &sum);
  __builtin_vsx_disassemble_pair(out + 8, p + 1);
}
void fork(__vector_quad *o, __vector_quad *i, vec a, vec b) {
  __vector_quad x = *i;
  __builtin_mma_xvf32gerpp(&x, a, b);
  __vector_quad y = x;
  __builtin_mma_xvf32gerpp(&x, a, b);
  __builtin_mma_xvf32gernp(&y, a, b);
  o[0] = x; o[1] = y;
}
"""


def output(command, text):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def compiled(llvm_tool, module):
    return split_functions(output([llvm_tool("llc"), "-O3", "-asm-verbose=0"], module.text), TARGET.llvm.not_work)


def test_straight_code_is_priced_as_llc_compiles_it(llvm_tool):
    module = parse_module(output([llvm_tool("clang"), *CLANG], STRAIGHT))
    prices = [price_function(TTI, function, "code-size") for function in module.functions]
    real = {name: code.instructions for name, code in compiled(llvm_tool, module).items()}
    assert {price.name: price.total.value for price in prices} == real
    assert not any(price.unknown_intrinsics or price.remarks for price in prices)


def test_updating_through_a_pointer_adds_what_it_adds_to_llcs_loop(llvm_tool):
    module = read_module(EXAMPLE)
    codes, real, priced = compiled(llvm_tool, module), [], []
    for function in module.functions:
        loop = re.search(r"(?s)(\.LBB\w+):\n([^:]*bdnz \1)", codes[function.name].assembly)
        real.append(len(loop[2].splitlines()))
        prices = price_function(TTI, function, "code-size").instructions
        priced.append(sum(each.cost.value for each in prices if each.instruction.block.name == "%for.body"))
    assert real[1] - real[0] == priced[1] - priced[0] == 10


def test_only_the_loop_that_copies_is_warned_of_with_its_line(cli):
    done = cli("price", EXAMPLE, "--format", "json", "--cost-kind", "code-size")
    (warning,) = done.json["warnings"]
    assert warning["function"] == "through_pointer"
    assert EXAMPLE.read_text().split("\n")[warning["line"] - 1].lstrip().startswith("store <512 x i1>")
    assert done.err.count(f"{EXAMPLE}:{warning['line']}: the accumulator is copied inside a loop") == 1


MISUSED = """%tile = type { i32, [2 x <512 x i1>] }
@plain = global <256 x i1> zeroinitializer
@nested = global %tile zeroinitializer
@text = constant [10 x i8] c"<512 x i1>"
define <512 x i1> @by_value(<512 x i1> %sum, <256 x i1> %pair, ptr %fine) {
  ret <512 x i1> %sum
}
"""


def test_parameters_results_and_globals_are_warned_of(cli, tmp_path):
    path = tmp_path / "misused.ll"
    path.write_text(MISUSED)
    found = [
        (each["line"], each["message"].split(" the ")[0])
        for each in cli("price", path, "-t", "pwr10", "--format", "json").json["warnings"]
    ]
    assert found == [
        (2, "the global plain holds"),
        (3, "the global nested holds"),
        (5, "the parameter %sum of by_value has"),
        (5, "the parameter %pair of by_value has"),
        (5, "the return value of by_value has"),
    ]
    assert cli("price", path, "-t", "x86", "--format", "json").json["warnings"] == []


@pytest.mark.parametrize("operation", ["reduce.add", "xor", "extractelement", "packed.any"])
@pytest.mark.parametrize("ty", ["v512i1", "v256i1"])
def test_these_registers_have_no_lanes(operation, ty):
    assert TTI.cost(operation, ty).value is None
