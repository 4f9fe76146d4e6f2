"""`--emit` loses nothing: no comment, no file of the user's, no byte of the output."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from costmodel.ir.reader import read_module
from slp.writing import chain

SUM = chain("%new = add i32 %old, %x")
COMMAND = [sys.executable, "-m", "costmodel", "slp", "-t", "x86"]


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.ll").write_text(SUM)
    return tmp_path / "in.ll"


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_comments_and_line_endings_stay(cli, source, ending):
    text = SUM.replace("define", '@s = constant [2 x i8] c";x" ; beside a global\n; CHECK-LABEL: @f\ndefine')
    text = text.replace("  %r3 =", "  ; of a deleted line\n  %r3 =").replace("%r6, %x7", "%r6, %x7 ; the root")
    text = "; RUN: opt %s | FileCheck %s\n; caf\xe9" + text.replace("  ret", "; CHECK: ret\n  ret") + "; the end\n"
    source.write_bytes(text.encode("latin-1").replace(b"\n", ending))
    assert cli("slp", source, "-t", "x86", "--emit", source).status == 0
    lines = source.read_bytes().decode("latin-1").split(ending.decode())
    assert not any("\r" in line or "\n" in line for line in lines)
    assert (lines[:2], lines[-2:]) == (["; RUN: opt %s | FileCheck %s", "; caf\xe9"], ["; the end", ""])
    assert lines[lines.index("; CHECK-LABEL: @f") + 1].startswith("define i32 @f(")
    assert lines[lines.index("; CHECK: ret") + 1] == "  ret i32 %r7"
    assert lines[lines.index("  ; of a deleted line") + 1].endswith("%start ; the root")
    assert '@s = constant [2 x i8] c";x" ; beside a global' in lines
    assert "vector.reduce.add" in read_module(source).text


def test_a_bc_gets_bitcode(cli, source):
    out = source.with_suffix(".bc")
    assert cli("slp", source, "-t", "x86", "--emit", out).status == 0
    assert out.read_bytes().startswith(b"BC\xc0\xde")
    assert "vector.reduce.add" in read_module(out).text


@pytest.mark.parametrize("name", ["a.c", "a.h", "a.HPP", "t.yaml"])
@pytest.mark.parametrize("linked", [False, True])
def test_sources_headers_and_target_files_are_not_replaced(cli, source, name, linked):
    precious, link = source.with_name(name), source.with_name("link.ll")
    precious.write_text("mine")
    link.symlink_to(precious)
    outcome = cli("slp", source, "-t", "x86", "--emit", link if linked else precious)
    assert (outcome.status, "will not replace" in outcome.err, precious.read_text()) == (2, True, "mine")


def test_the_target_in_use_is_not_replaced_under_another_name(cli, source):
    table, other = source.with_name("t.yaml"), source.with_name("other.ll")
    table.write_text("format: 1\nextends: x86-64-v3\n")
    other.hardlink_to(table)
    assert "will not replace a target file" in cli("slp", source, "-t", table, "--emit", other).err


def test_an_empty_name_is_refused(cli, source):
    assert "needs a file name" in cli("slp", source, "-t", "x86", "--emit", "").err


def test_ir_for_one_machine_gets_no_instruction_of_another(cli, source):
    source.write_text('target triple = "x86_64-unknown-linux-gnu"\n' + chain("%new = add i32 %old, %x", stride=20))
    outcome = cli("slp", source, "-t", "riscv", "--force", "reduce", "--emit", "-")
    assert (outcome.status, outcome.out, "the IR is for x86_64" in outcome.err) == (2, "", True)


def test_dev_stdout_is_a_stream(source):
    log = source.with_name("log")
    log.write_text("; earlier\n")
    with log.open("a") as out:
        subprocess.run([*COMMAND, source, "--emit", "/dev/stdout"], stdout=out, check=True)
    assert log.read_text().startswith("; earlier\n")
    assert "vector.reduce.add" in read_module(log).text


def test_a_short_write_is_an_error_without_buffering(source):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    with source.with_name("out").open("w") as out:
        options = {"env": os.environ | {"PYTHONUNBUFFERED": "1"}, "preexec_fn": limit, "stderr": subprocess.PIPE}
        done = subprocess.run([*COMMAND, source, "--emit", "-"], stdout=out, **options)
    assert (done.returncode, b"cannot write" in done.stderr) == (2, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_clang_running(tmp_path, number):
    clang, pid = tmp_path / "clang", tmp_path / "pid"
    script = (
        f'[ "$1" = --version ] && echo version 22.1.0 && exit\nsleep 60 & echo $! > {pid}.new; mv {pid}.new {pid}; wait'
    )
    clang.write_text(f"#!/bin/sh\n{script}\n")
    clang.chmod(0o755)
    (tmp_path / "a.c").write_text("int x;")

    def wait_for(condition):
        return any(condition() or time.sleep(0.05) for _ in range(400))

    def has_ended():
        try:
            return " Z " in Path("/proc", pid.read_text().strip(), "stat").read_text()
        except OSError:
            return True

    command = [*COMMAND, tmp_path / "a.c", "--llvm-bin", tmp_path]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        assert wait_for(pid.exists)
        process.send_signal(number)
        assert wait_for(has_ended)


def test_another_llvm_gets_a_warning(cli, source, monkeypatch):
    monkeypatch.setattr("costmodel.workflows.inputs.llvm_version", lambda: "20.1.8")
    assert "llvmlite has LLVM 20.1.8, but the tables describe LLVM 22" in cli("slp", source, "-t", "x86").err
