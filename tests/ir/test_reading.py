"""Our objects against LLVM's own, for all that clang and rustc emit."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from costmodel.ir.addresses import Addresses
from costmodel.ir.grammar import _GRAMMAR
from costmodel.ir.layout import DataLayout, layout_of
from costmodel.ir.locations import source_location, written_line
from costmodel.ir.reader import parse_module, read_module
from costmodel.ir.spelling import parse_type
from costmodel.ir.values import CALLS, Constant, Local

SOURCES = Path(__file__).parents[1] / "data/languages"
BUILDS = [
    "rare.ll",
    "features.c -O0 -g --target=x86_64-linux-gnu",
    "features.c -O2 -g -ffast-math -fno-discard-value-names --target=aarch64-linux-gnu",
    "exceptions.cpp -O2 --target=x86_64-linux-gnu",
    "exceptions.cpp -O1 -g --target=x86_64-pc-windows-msvc",
    "exceptions.cpp -O0 --target=i686-pc-windows-msvc",
    "exceptions.cpp -O1 --target=arm64e-apple-macos",
    "library.rs -g",
    "library.rs -O",
]


@pytest.fixture(scope="module")
def build(llvm_tool):
    @cache
    def module(recipe):
        name, *flags = recipe.split()
        if name.endswith(".ll"):
            return read_module(SOURCES / name)
        if name.endswith(".rs"):
            command = [shutil.which("rustc") or pytest.skip("needs rustc"), "--crate-type=lib", "--emit=llvm-ir=-"]
        else:
            command = [llvm_tool("clang"), "-ffreestanding", "-S", "-emit-llvm", "-o-"]
        return parse_module(subprocess.check_output([*command, *flags, SOURCES / name]))

    return module


def spelled(ty):
    """llvmlite prints a named structure with its body."""
    return str(ty).partition(" = type ")[0]


def in_llvm_order(instruction):
    """Operands and successors, as LLVM stores them."""
    operands, blocks = instruction.operands, list(instruction.blocks)
    match instruction.opcode:
        case "phi":
            return operands
        case "br":
            return operands + blocks[::-1]
        case "switch":
            return operands[:1] + blocks
        case "catchpad" | "cleanuppad":
            return operands[1:] + operands[:1]
        case "catchswitch" if "unwind label" in instruction.text:
            return operands + blocks[-1:] + blocks[:-1]
        case "callbr" | "invoke":
            return operands[:-1] + blocks + operands[-1:]
    return operands + blocks


def same_constant(ours, theirs):
    kind = theirs.value_kind.name
    if str(ours.type) != spelled(theirs.type):
        return False
    if kind == "constant_int" and ours.type.lanes == 1:
        return theirs.get_constant_value() == ours.value % 2**ours.type.bits
    if kind == "constant_fp" and str(ours.type) in ("half", "bfloat", "float", "double"):
        return repr(theirs.get_constant_value()) == repr(ours.value)
    if kind in ("function", "global_variable", "global_alias"):
        return ours.name in str(theirs).partition("{\n")[0]
    return kind == "metadata_as_value" or str(theirs).replace(" ", "").endswith(ours.name.replace(" ", ""))


@pytest.mark.parametrize("recipe", BUILDS)
def test_opcodes_types_and_operands_are_llvms(build, recipe):
    module = build(recipe)
    context = llvm.create_context()
    referee = llvm.parse_assembly(module.text, context)
    definitions = [function for function in referee.functions if not function.is_declaration]
    for function, theirs in zip(module.functions, definitions, strict=True):
        assert function.name == theirs.name
        twins = dict(zip(function.arguments, theirs.arguments, strict=True))
        for block, their_block in zip(function.blocks, theirs.blocks, strict=True):
            twins |= dict(zip([block, *block.instructions], [their_block, *their_block.instructions], strict=True))
        for value in (*function.arguments, *function.instructions()):
            assert str(value.type) == spelled(twins[value].type), value
        for instruction in function.instructions():
            twin = twins[instruction]
            assert instruction.opcode == twin.opcode
            operands = list(twin.operands)
            if instruction.opcode == "alloca" and not instruction.operands:
                assert str(operands.pop()) == "i32 1"
            assert len(operands) == len(in_llvm_order(instruction)), instruction
            for ours, operand in zip(in_llvm_order(instruction), operands, strict=True):
                same = same_constant(ours, operand) if isinstance(ours, Constant) else twins[ours] == operand
                assert same, (instruction, ours)
                assert not isinstance(ours, Local) or instruction in ours.users
            if instruction.opcode == "phi":
                assert [twins[block] for block in instruction.blocks] == list(twin.incoming_blocks)


def test_the_samples_hold_every_instruction(build):
    seen = {each.opcode for recipe in BUILDS for f in build(recipe).functions for each in f.instructions()}
    assert seen == set(_GRAMMAR)


def test_what_only_the_text_says(build):
    module = build("rare.ll")
    found = {(f.name[:3], each.name): each for f in module.functions for each in f.instructions()}
    assert found["sca", "%all"].details.indices == (0, 0, 0, 0)
    assert found["sca", "%each"].flags == {"inbounds", "nuw"}
    assert (found["sca", "%less"].predicate, found["sca", "%less"].operands[1].value) == ("ult", -3)
    assert found["quo", '%"1"'].flags == {"nuw", "nsw"}
    assert [case.value for case in module.functions[1].blocks[1].terminator.operands[1:]] == [-1, 3]
    assert found["flo", "%2"].flags == {"reassoc", "nsz"}
    atomic = found["flo", "%9"]
    assert (atomic.predicate, atomic.details.ordering, atomic.details.align) == ("fmax", "monotonic", 2)
    assert found["flo", "%10"].details.ordering == "acq_rel"
    assert found["agg", "%1"].details.indices == (1, 0)
    assert str(found["agg", "%slot"].details.element_type) == "%0"
    assert (found["agg", "%wide"].intrinsic, len(found["agg", "%wide"].arguments)) == ("smax", 2)
    invoke = module.symbols["aggregates"].blocks[0].terminator
    assert invoke.opcode in CALLS and [each.name for each in invoke.arguments] == ["%list", "%n"]


@pytest.mark.parametrize(
    "triple", ["x86_64-linux", "i686-linux", "aarch64-linux", "thumbv7-none-eabi", "amdgcn-amd-amdhsa", "s390x-linux"]
)
def test_sizes_and_offsets_are_llvms(triple):
    members = "i1 i24 i64 i65 i128 half double x86_fp80 fp128 ptr p3 p7 v3i8 v8i1 v17i1 v3f32 v5i64 v2p3 v32i32"
    members = [str(parse_type(each)) for each in members.split()] + ["[3 x i24]", "{}", "<{ i8, i32 }>", "[0 x i64]"]
    types = "".join(f"@g{at} = external global {{ i8, {member}, i8 }}\n" for at, member in enumerate(members))
    module = parse_module(f'target triple = "{triple}"\n{types}')
    ours, theirs = DataLayout(module.data_layout), llvm.create_target_data(module.data_layout)
    context = llvm.create_context()
    referee = llvm.parse_assembly(module.text, context)
    for variable in referee.global_variables:
        their_type = variable.global_value_type
        ty = parse_type(str(their_type))
        assert ours.size(ty) == theirs.get_abi_size(their_type), ty
        assert [ours.field_offset(ty, at) for at in (1, 2)] == [
            theirs.get_element_offset(their_type, at) for at in (1, 2)
        ]


def test_addresses_are_those_that_llvm_folds(llvm_tool):
    paths = ["i64 3", "i64 0, i32 1, i64 2", "i32 -2, i32 2, i64 4, i32 1", "i64 1, i32 2, i8 -1", "i1 true"]
    text = 'target triple = "x86_64-linux"\n%s = type { i8, [3 x i16], [5 x { i8, double }] }\n' + "".join(
        f"define ptr @f{at}(ptr %p) {{\n  %q = getelementptr %s, ptr %p, {path}\n  ret ptr %q\n}}\n"
        for at, path in enumerate(paths)
    )
    folded = subprocess.check_output([llvm_tool("opt"), "-S", "-passes=instcombine"], input=text, text=True)
    module = parse_module(text)
    ours = [Addresses(layout_of(module)).of(next(f.instructions())).offset for f in module.functions]
    assert ours == [int(offset) for offset in re.findall(r"getelementptr i8, ptr %p, i64 (-?\d+)", folded)]


def test_places_in_the_users_file_and_in_the_source(build):
    module = build("rare.ll")
    lines = (SOURCES / "rare.ll").read_text().split("\n")
    for function in module.functions:
        for instruction in function.instructions():
            assert instruction.opcode in lines[written_line(module, instruction.line) - 1], instruction
    division = next(each for each in build(BUILDS[1]).symbols["bits"].instructions() if each.opcode == "udiv")
    file, line, column = source_location(division)
    assert file.endswith("features.c")
    assert (SOURCES / "features.c").read_text().split("\n")[line - 1][column - 1 :].startswith("/ b")
