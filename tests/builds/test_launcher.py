"""`cc` among a build's other tools: what it passes on, what it says, and what it remembers."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from costmodel.llvm.pausing import Resumption
from costmodel.vectorize.loop import planner
from costmodel.workflows.build import cache, choices, improvement, objects
from costmodel.workflows.build.profiles import is_wanted, wanted_functions
from tools.referees.running import on_x86_64

COUNT = (
    "long NAME(const unsigned char *p, long n) { long s = 0; for (long i = 0; i < n; i++) s += p[i] == 7; return s; }\n"
)
MAIN = 'long f(const unsigned char *, long); int main(void) { return f((const unsigned char *)"\\7a\\7", 3) != 2; }\n'
LAUNCHER = os.path.join(sysconfig.get_path("scripts"), "costmodel-cc")


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.fixture(autouse=True)
def sources(tmp_path):
    (tmp_path / "a.c").write_text(COUNT.replace("NAME", "f"))
    (tmp_path / "main.c").write_text(MAIN)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-c", "not at -O2"),
        ("-c -O3 -Os", "not at -O2"),
        ("-O3 -E -o out", "makes no code"),
        ("-c -O3 -fsanitize=undefined", "-fsanitize"),
        ("-c -O3 --coverage", "coverage"),
        ("-c -O3 -fno-vectorize", "vectorizer off"),
        ("-c -O3 -emit-llvm", "machine code"),
        ("-c -O3 -MJ entry.json", "-MJ"),
        ("-S -O3 -o -", "stream"),
    ],
)
def test_what_is_left_to_the_compiler(cc, llvm_tool, flags, reason):
    done = cc(llvm_tool("clang"), *flags.split(), "a.c")
    assert (done.returncode, done.stderr, reason in done.log) == (0, "", True)


def test_a_command_that_is_passed_on_imports_next_to_nothing(cc):
    imported = cc("true", "a.o", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "build.launcher" in imported
    assert not {"argparse", "typing", "subprocess", "dataclasses"}.intersection(imported.split())


def test_compiling_and_linking_in_one_step(cc, llvm_tool, tmp_path):
    done = cc(llvm_tool("clang"), "-O2", "a.c", "main.c", "-o", "program", "-Wl,-z,now", "-g")
    assert (done.returncode, done.stderr, "a.c: improved 1" in done.log) == (0, "", True)
    assert subprocess.run(on_x86_64(tmp_path / "program")).returncode == 0
    assert sorted(os.listdir(tmp_path)) == ["a.c", "cache", "log", "main.c", "program"]


@pytest.mark.parametrize(
    "flags", ["main.c -o program", "-c bad.c main.c", "bad.c main.c", "-c main.c -Wl,-z,now", "-c no.c"]
)
def test_failures_and_warnings_read_as_the_drivers(cc, llvm_tool, tmp_path, flags):
    (tmp_path / "bad.c").write_text("int x = ;")
    command, found = [llvm_tool("clang"), "-O2", *flags.split()], []
    for run in (lambda: subprocess.run(command, cwd=tmp_path, capture_output=True, text=True), lambda: cc(*command)):
        for stale in ("bad.o", "program"):
            (tmp_path / stale).touch()
        done = run()
        lines = [line for line in done.stderr.splitlines() if "main-" not in line]  # It names a temporary file.
        found.append((done.returncode, lines, {each.name for each in tmp_path.iterdir()} - {"cache", "log"}))
        (tmp_path / "main.o").unlink(missing_ok=True)
    assert found[0] == found[1]
    assert found[0][1]


@pytest.mark.parametrize(
    ("compiler", "flag", "advice"), [("gcc", "-g", "--suggest"), ("clang-22", "-flto", "-fno-lto")]
)
def test_it_says_once_that_nothing_will_be_improved(cc, tmp_path, compiler, flag, advice):
    shutil.copy(tmp_path / "a.c", tmp_path / "conftest.c")
    said = [cc(tool(compiler), "-O2", flag, "-c", name).stderr for name in ("conftest.c", "main.c", "a.c", "a.c")]
    assert [advice in each if each else None for each in said] == [None, None, True, None]


def test_a_clang_of_another_version_is_left_alone(cc, tmp_path):
    (tmp_path / "clang").write_text("#!/bin/sh\necho 'clang version 17.0.6' >&2\necho ran \"$@\"\n")
    (tmp_path / "clang").chmod(0o755)
    done = cc("./clang", "-O3", "-c", "a.c")
    assert (done.stdout, "clang is not clang 22" in done.stderr) == ("ran -O3 -c a.c\n", True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--dispach x clang", "did you mean '--dispatch'"),
        ("--only", "needs a value"),
        ("--whole-arrays", "name the compiler"),
        ("--only nowhere clang-22 -O2 -c a.c", "nowhere: error: cannot read"),
        (
            "--dispatch x86-64-v9 clang-22 --target=x86_64-linux-gnu -O2 -c a.c",
            "'x86-64-v9', which clang does not know",
        ),
        ("-t nonesuch clang-22 -O2 -c a.c", "unknown target"),
    ],
)
def test_mistakes_in_its_own_options(cc, llvm_tool, words, cause):
    llvm_tool("clang")
    done = cc(*words.split())
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)


PERF = """# Samples: 4K of event 'cycles:u'
# Overhead  Command  Shared Object      Symbol
    61.20%  program  program            [.] dsp::total<short>
    30.00%    29.10%  program  program  [.] hot.constprop.0                -      -
            |
            ---main
     8.80%  program  [kernel.kallsyms]  [k] cold
"""


@pytest.mark.parametrize("text", [PERF, "\ufeff# wanted\r\nhot\r\n\r\n  dsp::total\r\n"])
def test_only_takes_a_list_or_a_profile(tmp_path, text):
    (tmp_path / "only").write_text(text)
    wanted = wanted_functions(str(tmp_path / "only"))
    assert [is_wanted(each, wanted) for each in ("hot", "_ZN3dsp5totalIsEElPKT_l", "cold", "main")] == [
        True,
        True,
        False,
        False,
    ]


def test_only_leaves_the_other_functions_alone(build, tmp_path):
    (tmp_path / "two.c").write_text(COUNT.replace("NAME", "hot") + COUNT.replace("NAME", "cold"))
    (tmp_path / "only").write_text(PERF)
    log = build("-O2 -c two.c", "--only", "only")
    assert ("hot: " in log, "cold" in log) == (True, False)


def test_a_small_search_among_many_branches_is_tried_only_when_named(build, cli, tmp_path):
    cases = "".join(f"case {n}: {{ void note{n}(void); note{n}(); }} break;" for n in range(30))
    (tmp_path / "b.c").write_text(
        f"long parse(const char *p, int n) {{ switch (n) {{ {cases} }}\n"
        "long i = 0; while (p[i] == ' ') i++; return i; }"
    )
    (tmp_path / "only").write_text("parse")
    assert "passed over parse" in build("-O2 -c b.c")
    assert "--only" in cli("cc", "--summary", "--format", "json").json["left"][0]["next_step"]
    assert "parse: " in build("-O2 -c b.c", "--only", "only")


def test_a_file_without_candidates_costs_one_run_of_clang(cc, llvm_tool, tmp_path):
    (tmp_path / "b.c").write_text("void scale(int *a, int *b, int n) { for (int i = 0; i < n; i++) a[i] = b[i] * 3; }")
    watch = "import sys; sys.addaudithook(lambda e, a: e == 'subprocess.Popen' and print('ran', a[0], file=sys.stderr))"
    (tmp_path / "sitecustomize.py").write_text(watch)
    said = cc(llvm_tool("clang"), "-O2", "-c", "b.c", env={"PYTHONPATH": ".", "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert sum(line.startswith("ran") and "clang" in line for line in said.splitlines()) == 1
    assert "ir.parser" not in said


def test_our_flags_are_not_recorded_when_the_environment_asks_for_the_command(build, tmp_path, monkeypatch):
    monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "#+-frecord-command-line")
    assert "improved 1" in build("-O2 -c a.c")
    data = (tmp_path / "a.o").read_bytes()
    assert (b"-O2 -c a.c" in data, b"ir-dump" in data) == (True, False)


def test_a_headers_function_is_tried_once(build, tmp_path, monkeypatch):
    (tmp_path / "count.h").write_text("static __attribute__((noinline)) " + COUNT.replace("NAME", "count"))
    for name, extra in (("one", ""), ("two", "struct s { int x; } *more; int get(void) { return more->x; }")):
        (tmp_path / f"{name}.c").write_text(
            f'{extra}\n#include "count.h"\nlong {name}(void *p, long n) {{ return count(p, n); }}'
        )
    assert "improved 1" in build("-O2 -g -c one.c")
    with monkeypatch.context() as patch:
        patch.delattr(choices, "contest")
        assert "improved 1" in build("-O2 -g -c two.c")
    remembered = (tmp_path / "two.o").read_bytes()
    shutil.rmtree(tmp_path / "cache")
    build("-O2 -g -c two.c")
    assert (tmp_path / "two.o").read_bytes() == remembered


def test_a_function_is_tried_once_under_any_name(build, tmp_path, monkeypatch):
    for name in ("one", "two"):
        (tmp_path / f"{name}.c").write_text(COUNT.replace("NAME", name))
    assert "one: " in build("-O2 -c one.c")
    monkeypatch.delattr(choices, "contest")
    assert re.search(r"two: [\d.]+ to", build("-O2 -c two.c"))


def test_an_inlined_loop_is_planned_once(build, tmp_path, monkeypatch):
    (tmp_path / "count.h").write_text("static inline " + COUNT.replace("NAME", "count"))
    callers = {
        "one": "long one(void *p, long n) { return count(p, n); }",
        "two": "struct { long n; void *p; } a, b; long two(int k) { return count(a.p, a.n) * k - count(b.p, b.n); }",
    }
    for name, text in callers.items():
        (tmp_path / f"{name}.c").write_text(f'#include "count.h"\n{text}')
    assert "improved 1" in build("-O2 -g -c one.c")
    with monkeypatch.context() as patch:
        patch.delattr(planner, "Search")
        assert "improved 1" in build("-O2 -g -c two.c")
    remembered = (tmp_path / "two.o").read_bytes()
    shutil.rmtree(tmp_path / "cache")
    build("-O2 -g -c two.c")
    assert (tmp_path / "two.o").read_bytes() == remembered


def test_an_edit_of_code_that_does_not_run_is_not_compiled(build, tmp_path, monkeypatch):
    body = "for (long i = 0; i < 40; i++) s += p[i] == 7; for (long i = 0; i < 9000; i++) s = next(s); return s;"
    (tmp_path / "b.c").write_text(f"long next(long); long mix(const char *p) {{ long s = 0; {body} }}")
    monkeypatch.setattr(Resumption, "optimized", lambda *_: pytest.fail("it was compiled"))
    assert "mix: clang's, since ours is not clearly faster" in build("-O2 -c b.c")


@pytest.mark.parametrize("word", ["tables/own/mine", "tables/own/mine.yaml", "mine"])
def test_an_edit_of_a_table_that_another_extends_is_noticed(build, tmp_path, monkeypatch, word):
    (tmp_path / "tables/own").mkdir(parents=True)
    (tmp_path / "tables/own/mine.yaml").write_text("format: 1\nextends: ../base.yaml\n")
    monkeypatch.setenv("COSTMODEL_TARGET_PATH", "tables/own" * (word == "mine"))
    found = []
    for parent in ("x86-64-v3", "x86-64"):
        (tmp_path / "tables/base.yaml").write_text(f"format: 1\nextends: {parent}\n")
        cache.installation.cache_clear()
        found.append(cache.installation(*objects._own_tables(word)))
    assert found[0] != found[1]


def test_what_is_decided_after_llvm_was_stopped_is_not_cached(cc, llvm_tool):
    assert "time limit" in cc(llvm_tool("clang"), "-O2", "-c", "a.c", env={"COSTMODEL_BACKEND_SECONDS": "0.001"}).log
    assert "improved 1" in cc(llvm_tool("clang"), "-O2", "-c", "a.c").log


def test_the_exit_status_is_clangs_under_any_parent(cc, llvm_tool, tmp_path):
    (tmp_path / "bad.c").write_text("int f(void) { return x; }")
    bad = cc(llvm_tool("clang"), "-O2", "-c", "bad.c", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    good = cc(llvm_tool("clang"), "-O2", "-c", "a.c", preexec_fn=lambda: os.close(2))
    assert (bad.returncode, good.returncode, "improved 1" in good.log) == (1, 0, True)


def test_a_huge_function_is_tried_only_when_named(build, tmp_path, monkeypatch):
    monkeypatch.setattr(improvement, "_MOST_LINES", 10)
    (tmp_path / "big.c").write_text(COUNT.replace("NAME", "big"))
    (tmp_path / "only").write_text("big\n")
    assert "too large to try" in build("-O2 -c big.c")
    assert "improved 1" in build("-O2 -c big.c", "--only", "only")


def test_the_cache_drops_what_has_gone_unused_longest(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "_SHARD_BYTES", 350_000)
    for age, key in enumerate(("aa", "ab", "ac", "ad")):
        cache.store("object", key, os.urandom(100_000))
        os.utime(tmp_path / "costmodel" / "a" / f"{key}.object", (age, age))
        cache.load("object", "aa")
    assert [bool(cache.load("object", key)) for key in ("aa", "ab", "ac", "ad")] == [True, False, True, True]


def test_the_summary_has_gains_costs_and_next_steps(build, cli, tmp_path):
    (tmp_path / "b.c").write_text("\n\nfloat total(float *a, int n) { float s = 0; while (n--) s += *a++; return s; }")
    assert cli("cc", "--summary").status == 2
    build("-O2 -c a.c b.c")
    data = cli("cc", "--summary", "--format", "json").json
    assert (data["files"], [each["function"] for each in data["gains"]], data["own_seconds"] > 0) == (2, ["f"], True)
    assert [(each["place"], "reassociate" in each["next_step"]) for each in data["left"]] == [("b.c:3", True)]


BUILDS = {
    "cmake": (
        {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(p a.c main.c)\n"},
        "CC=clang-22 cmake -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER_LAUNCHER=costmodel-cc"
        " && cmake --build out",
    ),
    "meson": (
        {"meson.build": "project('p', 'c')\nexecutable('p', 'a.c', 'main.c')\n"},
        'CC="costmodel-cc clang-22" meson setup out --buildtype release && meson compile -C out',
    ),
    "setuptools": (
        {"setup.py": "from setuptools import Extension, setup\nsetup(ext_modules=[Extension('p', ['a.c'])])\n"},
        f'CC="costmodel-cc clang-22" CFLAGS=-O2 {sys.executable} setup.py build_ext',
    ),
    "ccache": ({}, "export CCACHE_PREFIX=costmodel-cc; ccache clang-22 -O2 -c a.c && ccache clang-22 -O2 -c a.c"),
    "ccache after us": (
        {},
        "ccache clang-22 -O2 -c a.c && for n in 1 2; do costmodel cc ccache clang-22 -O2 -c a.c; done",
    ),
}


@pytest.mark.parametrize("name", BUILDS)
def test_build_systems(llvm_tool, tmp_path, name):
    """Each improves the file once. ccache answers the second time, and never with an object that is not ours."""
    llvm_tool("clang"), name == "setuptools" or tool(name.split()[0])
    contents, script = BUILDS[name]
    for file, text in contents.items():
        (tmp_path / file).write_text(text)
    own = {"PATH": f"{Path(LAUNCHER).parent}:{os.environ['PATH']}", "COSTMODEL_CC_LOG": str(tmp_path / "log")}
    done = subprocess.run(
        script,
        shell=True,
        cwd=tmp_path,
        env=os.environ | own | {"CCACHE_DIR": str(tmp_path / "c")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "costmodel cc:" in done.stderr) == (0, False), done.stderr
    assert (tmp_path / "log").read_text().count("a.c: improved 1 of 1") == 1
