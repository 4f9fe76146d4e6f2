import struct
from pathlib import Path

import pytest

from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.expressions import Expressions
from costmodel.ir.meaning import FLOAT_MIN_MAX, IDEMPOTENT, RIGHT_IDENTITY, fold
from costmodel.ir.ops import INTEGER_PREDICATES
from costmodel.ir.printer import print_function, print_instruction
from costmodel.ir.reader import parse_module, read_module
from costmodel.ir.types import FLOAT, I8, I32, I64, PTR, VectorType, int_type
from costmodel.ir.values import Argument
from costmodel.llvm import api

CASES = sorted((Path(__file__).parents[1] / "data" / "cases").rglob("*.ll"))


def summing_loop(shape):
    """Adds the 64 bytes at its argument, and stores the sum there."""
    build = Builder("sum")
    data, entry = build.argument(PTR, "%data"), build.block
    body, end = build.new_block("body"), build.new_block("end")
    build.jump(body)
    build.block = body
    index = build.phi(I64, (constants.zero(I64), entry))
    total = build.phi(shape.with_scalar(I32), (constants.zero(shape.with_scalar(I32)), entry))
    added = build.binary("add", total, build.resize(build.load(shape, build.offset(data, index), 1), I32))
    following = build.binary("add", index, shape.lanes)
    build.connect(index, following, body)
    build.connect(total, added, body)
    build.branch(build.compare("ult", following, 64), body, end)
    build.block = end
    build.binary("mul", following, 3)
    build.store(build.intrinsic("vector.reduce.add", I32, [added], [added.type]), data, 4)
    build.ret()
    return build.finish()


def test_a_built_loop_runs():
    [after] = api.execute(print_function(summing_loop(VectorType(I8, 16))), [("sum", bytes(range(100, 164)))])
    assert struct.unpack_from("<I", after)[0] == sum(range(100, 164))


@pytest.mark.parametrize("scalable", [False, True])
def test_the_builder_makes_what_the_parser_would(scalable):
    built = summing_loop(VectorType(I8, 16, scalable))
    [parsed] = parse_module(print_function(built)).functions

    def summary(function):
        return [
            (each.name, each.type, each.index, each.intrinsic, [user.name for user in each.users])
            for each in function.instructions()
        ] + [[other.name for other in block.predecessors] for block in function.blocks]

    assert summary(built) == summary(parsed)
    assert [print_instruction(each) for each in built.instructions()] == [each.text for each in parsed.instructions()]
    assert "mul" not in {each.opcode for each in built.instructions()}


def test_printing_gives_back_what_llvm_printed():
    checked = 0
    for path in CASES[:8]:
        for function in read_module(path).functions:
            for each in function.instructions():
                if each.opcode != "call":
                    assert print_instruction(each) == each.text.partition(", !")[0]
                    checked += 1
    assert checked > 200


@pytest.mark.parametrize("number", [-0.0, 0.5, 1e30, float("inf")])
def test_floats_are_spelled_as_llvm_spells_them(number):
    constant = constants.floating(FLOAT, struct.unpack("f", struct.pack("f", number))[0])
    assert f"ret float {constant.name}\n" in api.normalise(f"define float @f() {{\n ret float {constant.name}\n}}")


@pytest.mark.parametrize("op", sorted({*RIGHT_IDENTITY, *IDEMPOTENT, *INTEGER_PREDICATES} - {*FLOAT_MIN_MAX}))
def test_what_is_folded_away_gives_the_same_number_for_every_input(op):
    ty, build = int_type(3), Expressions()
    x = Argument(ty, "%x", 0, ())
    make = build.compare if op in INTEGER_PREDICATES else build.binary
    choices, folds = [x, *(constants.integer(ty, each) for each in range(8))], 0
    for left, right in [(x, each) for each in choices] + [(each, x) for each in choices]:
        if (found := make(op, left, right)).op:
            continue
        folds += 1
        for number in range(8):
            numbers = [number if each is x else each.number % 8 for each in (left, right, found)]
            assert fold(op, numbers[:2], 3) in (None, numbers[2]), (left, right, number)
    assert folds
