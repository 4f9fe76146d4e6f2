"""Files as users bring them: the same answer however they were saved, or a message that names the cause."""

import gzip
import io
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from costmodel import files, limits
from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.ir.reader import parse_module

ROOT = Path(__file__).parents[2]
PAIRS = "; Zählt Paare\n" + (ROOT / "examples/count_pairs.ll").read_text()
ADD = "define i32 @f(i32 %a, i32 %b) {\n  %r = add i32 %a, %b\n  ret i32 %r\n}\n"
DEBUG_FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'


def counts(outcome):
    assert outcome.status == 0, outcome.err
    return [function["instructions"] for function in outcome.json["functions"]]


@pytest.mark.parametrize(
    "data",
    [
        *(PAIRS.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1")),
        PAIRS.replace("\n", "\r\n"),
        PAIRS.replace("\n", "\r"),
        PAIRS.replace("\n", "\r\n").encode("utf-16"),
        PAIRS.replace("icmp", "\x1b[1;31micmp\x1b[0m"),
        PAIRS.rstrip(),
    ],
    ids=range(11),
)
def test_however_it_was_saved(cli, saved, data):
    assert counts(cli("measure", saved("pairs.ll", data), "-t", "gfx1201", "--format", "json")) == [20]


def test_bitcode_whatever_its_name_and_standard_input(cli, saved, llvm_tool, monkeypatch):
    bitcode = subprocess.check_output([llvm_tool("llvm-as"), "-o", "-"], input=PAIRS.encode())
    assert counts(cli("measure", saved("pairs.txt", bitcode), "-t", "gfx1201", "--format", "json")) == [20]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(bitcode)))
    assert counts(cli("measure", "-", "-t", "gfx1201", "--format", "json")) == [20]
    assert "the bitcode is damaged or cut short" in cli("price", saved("cut.bc", bitcode[:500]), "-t", "x86").err


def test_bitcode_with_a_flipped_bit_is_read_or_refused():
    whole, refused = (ROOT / "tests/data/languages/llvm14.bc").read_bytes(), 0
    for position in range(40, len(whole), 97):
        try:
            parse_module(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("name", ["llvm14.ll", "llvm14.bc"])
def test_llvm_14_with_typed_pointers(name):
    module = parse_module((ROOT / "tests/data/languages" / name).read_bytes())
    texts = [each.text for each in module.symbols["second"].instructions()]
    assert texts[1:3] == ["%bytes = bitcast ptr %field to ptr", "%byte = load i8, ptr %bytes, align 1"]


def test_bytes_in_strings_keep_their_length():
    assert 'c"caf\\E9"' in parse_module(b'@s = constant [4 x i8] c"caf\xe9"').text


def test_a_triple_newer_than_our_llvm_names_the_cpu(cli, saved):
    outcome = cli(
        "measure", saved("new.ll", f'target triple = "amdgpu12.01-unknown-amdhsa"\n{ADD}'), "--format", "json"
    )
    assert (outcome.json["target"], counts(outcome), outcome.err) == ("gfx1201", [1], "")


def test_broken_debug_info_is_dropped(cli, saved):
    text = ADD.replace("%a, %b\n", "%a, %b, !dbg !1\n") + DEBUG_FLAG + "!1 = !{}\n"
    assert counts(cli("measure", saved("debug.ll", text), "-t", "aarch64", "--format", "json")) == [1]


def returning(value):
    return f"\ndefine {value.split()[0]} @f() {{\n  ret {value}\n}}\n"


REFUSED = [
    ("", ": error: the file is empty"),
    (ADD + "\0" + ADD, ":5: error: NUL byte"),
    ("é".encode("utf-16") + b"\x00", ": error: the file is broken UTF-16"),
    (gzip.compress(ADD.encode()), ": error: expected LLVM IR, but this file is compressed"),
    (b"\x7fELF\2\1\1\0", ": error: expected LLVM IR, but this file is machine code"),
    ("#include <stdio.h>\n", ":1: error: expected top-level entity; this looks like C"),
    ("\t.text\n", ":1: error: expected top-level entity; this looks like assembly"),
    (f"```llvm\n{ADD}```", ":1: error: expected top-level entity; remove the Markdown fences"),
    (ADD.replace("add ", "add\xa0"), "a character outside quotes is not ASCII"),
    (ADD[:-2], "the file seems to be cut short"),
    (ADD.replace("%r\n", "%r, !dbg !7\n"), ":3: error: use of undefined metadata '!7'; pass the whole module"),
    (returning("float f0x3F800000"), ":3: error: expected value token; `f0x3F800000` is syntax newer than our LLVM"),
    (returning("float +inf"), "`+inf` is syntax newer"),
    (returning("b8 0"), "`b8` is syntax newer"),
    (returning("float 0.1"), "only an LLVM newer than our 22 rounds a decimal"),
    (ADD.replace(") {", ") brandnew {") + '!0 = !{!"clang version 24.0.0"}', "the file is from LLVM 24"),
    (returning("i64 and (i64 1, i64 3)"), ":3: error: and constexprs are no longer supported; LLVM 22 reads this only"),
    (ADD.replace("%a, %b\n", "%a, %r\n") + DEBUG_FLAG, ":2: error: invalid IR: Only PHI nodes may reference"),
    (returning("i8388608 0"), ":2: error: 'i8388608': integers have 1 to 4096 bits"),
    (ADD.replace("i32", "<4097 x i1>"), ":1: error: <4097 x i1>: vectors have 1 to 4096 lanes"),
    ("@g = global <1000000000 x i32> splat (i32 1)", ":1: error: a vector of 1000000000 lanes is over the limit"),
    (returning("i64 " + "add (i64 " * 10_000 + "1" + ", i64 1)" * 10_000), ":3: error: a type or constant is nested"),
    (f"declare void @f({'[1 x ' * 101}i8{']' * 101})", "nested deeper than the limit of 100"),
    ("".join(f"%t{n} = type {{%t{n + 1}}}\n" for n in range(200)) + "%t200 = type {}\ndeclare void @f(%t0)", "nested"),
]


@pytest.mark.parametrize(("data", "message"), REFUSED, ids=[message[-30:] for _, message in REFUSED])
def test_a_refusal_names_the_place_and_the_cause(cli, saved, data, message):
    path = saved("bad.ll", data)
    outcome = cli("price", path, "-t", "x86")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert outcome.err.startswith(str(path)) and message in outcome.err


@pytest.mark.parametrize("command", ["price", "slp", "analyze liveness"])
def test_types_that_double_at_each_level_and_rare_instructions_get_an_answer(cli, saved, command):
    types = "%t0 = type {i8}\n" + "".join(f"%t{n + 1} = type {{%t{n}, %t{n}}}\n" for n in range(24))
    doubling = saved("doubling.ll", types + "define %t24 @f(%t24 %a) {\n  ret %t24 %a\n}\n")
    for path in (doubling, ROOT / "tests/data/languages/rare.ll"):
        assert cli(*command.split(), path, "-t", "x86,gfx1201").status == 0


def test_a_wide_vector_in_a_comment_or_string_is_only_text():
    assert parse_module(f'; <99999 x i8>\n@s = constant [12 x i8] c"<99999 x i8>"\n{ADD}').functions


@pytest.mark.parametrize("line", ["%a alloca i32", "%less = icmp void @f(ptr %\ufffdp) {"])
def test_lines_that_llvm_never_prints(line):
    with pytest.raises(InputError):
        parse_normalised(f"define void @f(ptr %p) {{\n  {line}\n  ret void\n}}\n")


def test_paths_that_are_no_ir_file(cli, saved, tmp_path):
    assert "this is a folder" in cli("measure", tmp_path, "-t", "x86").err
    assert "No such file" in cli("measure", tmp_path / "absent.ll", "-t", "x86").err
    assert "defines no function" in cli("measure", saved("comment.ll", "; nothing\n"), "-t", "x86").err
    os.truncate(huge := saved("huge.ll", ""), limits.FILE_BYTES + 1)
    assert "over the limit of 256 MiB" in cli("measure", huge, "-t", "x86").err


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "the file is empty"), ('{"L0": 1,}', "comma"), ("// x\n{}", "no comments"), ("```\n{}", "Markdown fence")],
)
def test_register_files_that_are_not_json(cli, saved, text, cause):
    assert cause in cli("sfpu", "run", ROOT / "examples/sfpu/gcd.sfpu", "--registers", saved("in.json", text)).err


def test_an_output_that_cannot_be_written(cli, saved, tmp_path):
    for out, cause in ((tmp_path / "absent/out.ll", "its folder does not exist"), (tmp_path, "Is a directory")):
        outcome = cli("slp", saved("pairs.ll", PAIRS), "-t", "x86", "--emit", out)
        assert (outcome.status, outcome.err) == (2, f"{out}: error: cannot write the file: {cause}\n")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
@pytest.mark.parametrize(
    "command",
    [
        "slp {pairs} -t x86 --emit {folder}/old.ll",
        "targets set {folder}/my.yaml add i32 7",
        "targets calibrate {folder}/my.yaml --only 'add i32' --no-cycles",
    ],
)
def test_an_interrupted_write_leaves_the_old_files_whole(cli, saved, tmp_path, monkeypatch, command, failure):
    def interrupt(descriptor):
        raise failure

    saved("old.ll", ADD), saved("my.yaml", "format: 1\nextends: x86\n")
    assert cli("targets", "calibrate", tmp_path / "my.yaml", "--only", "sub i32", "--no-cycles").status == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    monkeypatch.setattr(os, "fsync", interrupt)
    words = [word.format(pairs=ROOT / "examples/count_pairs.ll", folder=tmp_path) for word in shlex.split(command)]
    assert cli(*words).status == (2 if isinstance(failure, OSError) else 130)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_writing_keeps_links_and_permissions(saved, tmp_path):
    real, link = saved("real.ll", "old"), tmp_path / "link.ll"
    real.chmod(0o640)
    link.symlink_to(real)
    files.write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)
