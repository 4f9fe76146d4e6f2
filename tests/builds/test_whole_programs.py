"""A program that is built through `cc` does what it does with plain clang, and its object says what clang's says."""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from costmodel.ir.globals import variable_of
from costmodel.ir.reader import parse_module
from costmodel.llvm.driver import jobs_of
from costmodel.llvm.pausing import Resumption, pause_flags, paused_module
from costmodel.llvm.tools import Tool
from tools.bench.programs import generated

X86 = "--target=x86_64-linux-gnu -march=x86-64-v3"
COUNT = (
    "long NAME(const unsigned char *p, long n) { long s = 0; for (long i = 0; i < n; i++) s += p[i] == 7; return s; }\n"
)


@pytest.mark.parametrize(
    ("name", "printed"), [("wrong_field", "3\n"), ("global_alignment", ""), ("dead_argument", ""), ("dead_store", "")]
)
def test_what_llvm_proved_between_functions_still_holds(build, result_of, name, printed):
    assert " cycles\n" in build(f"{X86} -O2 -c {name}.c")
    assert result_of(f"{name}.o") == (0, printed)


def test_generated_programs(build, tmp_path):
    results = [generated(seed, tmp_path) for seed in range(10, 18)]
    assert set(results) == {"changed", "unchanged"}


@pytest.mark.parametrize("flags", ["-O2 -g", "-O3 -march=x86-64-v3 -fPIC"])
def test_an_unedited_module_gives_clangs_object(llvm_tool, plain, tmp_path, flags):
    (tmp_path / "a.c").write_text("#define STB_RECT_PACK_IMPLEMENTATION\n#include <stb/stb_rect_pack.h>\n")
    if not Path("/usr/include/stb").exists():
        pytest.skip("needs Debian's libstb-dev")
    plain("clang", f"{flags} -c {tmp_path}/a.c -o {tmp_path}/plain.o -fdebug-compilation-dir=.")
    words = [*flags.split(), "-c", f"{tmp_path}/a.c", "-o", f"{tmp_path}/paused.o", "-fdebug-compilation-dir=."]
    [job], _ = jobs_of(llvm_tool("clang"), words, str(tmp_path))
    job.program.run("-cc1", *pause_flags(f"{tmp_path}/module"), *job.arguments[1:])
    rest = Resumption(job, Tool(job.beside("opt"), job.program.version))
    resumed = rest.compiled(paused_module(f"{tmp_path}/module"), str(tmp_path))
    assert [(tmp_path / "plain.o").read_bytes()] == [(tmp_path / "paused.o").read_bytes()] == resumed


def test_functions_that_are_not_edited_keep_clangs_code(build, plain, tmp_path):
    (tmp_path / "a.c").write_text(
        "#define STB_RECT_PACK_IMPLEMENTATION\n#include <stb/stb_rect_pack.h>\n" + COUNT.replace("NAME", "last")
    )
    assert "improved 1 of" in build(f"{X86} -O2 -ffunction-sections -c a.c -o ours.o")
    plain("clang", f"{X86} -O2 -ffunction-sections -c a.c -o own.o")
    own, ours = (
        plain("llvm-objdump", f"-d {each}").split("Disassembly of section")[1:] for each in ("own.o", "ours.o")
    )
    assert [old.split()[0] for old, new in zip(own, ours, strict=True) if old != new] == [".text.last:"]


def test_fast_contraction_reaches_the_back_end(build, result_of):
    assert "improved 1 of" in build(f"{X86} -O3 -g -ffp-contract=fast -c contract.c -o ours.o")
    assert result_of("ours.o") == (0, "-0x1p-60\n")  # clang's back end fuses even what a pragma keeps apart.


def test_one_piece_of_assembly_in_several_functions(build, tmp_path):
    barriers = "".join(f'void f{n}(int *p) {{ asm volatile("":::"memory"); *p = {n}; }}\n' for n in range(3))
    callers = "void g(int *p) { f2(p); f0(p); }\n"
    (tmp_path / "a.c").write_text("void f0(int *), f2(int *);\n" + callers + barriers + COUNT.replace("NAME", "last"))
    assert "improved 1 of" in build(f"{X86} -O2 -c a.c")


def test_private_names_may_be_numbered_otherwise(build, plain, tmp_path):
    """The two strings use up the suffix that `opt`, starting afresh, gives to the second table of the switch."""
    cases = "".join(f"case {n}: *p = {n * n * 37 % 101}; return {n * n * 53 % 97}; " for n in range(1, 9))
    tables = f"int pick(int k, int *p) {{ switch (k) {{ {cases} }} *p = 0; return 0; }}\n"
    strings = 'const char *one(void) { return "one"; } const char *two(void) { return "two"; }\n'
    (tmp_path / "a.c").write_text(strings + tables + COUNT.replace("NAME", "last"))
    assert "improved 1 of" in build(f"{X86} -O2 -c a.c -o ours.o")
    plain("clang", f"{X86} -O2 -c a.c -o own.o")
    own, ours = (plain("llvm-objdump", f"-t {each}") for each in ("own.o", "ours.o"))
    assert ("table.pick.1" in own, "table.pick.1" in ours) == (False, True)


@pytest.mark.parametrize("action", ["-S", "-c"])
def test_an_option_that_ir_does_not_carry_leaves_clangs_object(build, plain, tmp_path, action):
    flags = f"--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -O3 -mthread-model single {action} thread_model.c"
    assert "does not reach the back end" in build(f"{flags} -o ours")
    plain("clang", f"{flags} -o own")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "own").read_bytes()


def test_a_skipped_lane_does_not_flush_a_denormal(build, result_of):
    build(f"{X86} -O3 -fdenormal-fp-math=preserve-sign -c denormal.c")
    assert result_of("denormal.o denormal_main.c") == (0, "5\n")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("streaming", "--target=aarch64-linux-gnu -mcpu=apple-m4"),
        ("zve64x", "--target=riscv64-linux-gnu -march=rv64gc_zve64x"),
    ],
)
@pytest.mark.parametrize("accumulator", ["partial", "wide"])
def test_a_plan_uses_only_what_its_function_may(build, cli, plain, name, flags, accumulator):
    assert cli("loop", f"{name}.c", "--force", accumulator, "--emit", "o.ll", "--", *flags.split()).status == 0
    assert "ret" in plain("clang", f"-O3 {flags} -S o.ll -o -")


def test_code_is_timed_with_its_functions_features(build):
    """Without +fullfp16, llvm-mca would skip the compare and the select of halves, and miss their recurrence."""
    log = build("--target=aarch64-linux-gnu -mcpu=neoverse-n1 -O3 -S mca_features.c")
    assert float(re.search(r"amin: ([\d.]+) to", log)[1]) > 7000


def test_the_source_is_read_once(cc, llvm_tool, build, result_of):
    done = cc(
        llvm_tool("clang"), *X86.split(), "-O2", "-include", "/dev/stdin", "-c", "include_stdin.c", input="#define K 7"
    )
    assert ("improved 1" in done.log, result_of("include_stdin.o")) == (True, (0, ""))


def test_a_failed_write_leaves_clangs_object(cc, build, plain, llvm_tool, tmp_path):
    flags = f"{X86} -O2 -g -fno-temp-file -c no_temp_file.c -o"
    plain("clang", f"{flags} own.o")
    own = (tmp_path / "own.o").read_bytes()
    assert "improved 1" in build(f"{flags} ours.o")  # Now the cache has it, and only the last write is too large.
    limit = (tmp_path / "ours.o").stat().st_size - 1
    assert limit > len(own)

    def confine():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    before = set(os.listdir(tmp_path))
    done = cc(llvm_tool("clang"), *flags.split(), "ours.o", preexec_fn=confine)
    assert (done.returncode, (tmp_path / "ours.o").read_bytes() == own, set(os.listdir(tmp_path))) == (0, True, before)


def test_a_module_interface_is_clangs_own(build, plain, tmp_path):
    flags = f"{X86} -std=c++20 -O3 -Wsign-compare -Werror -fmodule-output=mod.pcm -c bmi.cppm"
    plain("clang++", flags)
    own = (tmp_path / "mod.pcm").read_bytes()
    assert "improved 1" in build(flags, compiler="clang++")
    assert (tmp_path / "mod.pcm").read_bytes() == own


def test_debug_info_and_the_recorded_command_stay_clangs(build, plain):
    flags = f"{X86} -O3 -g -frecord-command-line -grecord-command-line -c static_local.c"

    def records():
        variable = plain("llvm-dwarfdump", "--name=calls --show-parents static_local.o")
        producer = [line for line in variable.splitlines() if "producer" in line]
        return plain("llvm-readelf", "-p .GCC.command.line static_local.o"), producer, '("count")' in variable

    plain("clang", flags)
    own = records()
    assert "improved 1" in build(flags)
    assert (records(), own[2], "-O3" in own[1][0]) == (own, True, True)


def test_split_debug_info_matches_its_object(build, plain, tmp_path):
    assert "improved 1" in build(f"{X86} -O2 -g -gsplit-dwarf -c static_local.c")
    marks = [plain("llvm-dwarfdump", f"static_local.{each}").partition("DWO_id = ")[2][:18] for each in ("o", "dwo")]
    assert marks[0] == marks[1] != ""


def test_one_command_gives_one_object(cc, llvm_tool, tmp_path):
    """Whatever the cache, the cores, the order of hashes, and the tools on the path."""
    (tmp_path / "a.c").write_text("".join(COUNT.replace("NAME", f"f{n}").replace("7", str(n)) for n in range(10)))
    (tmp_path / "bin").mkdir()
    for name in ("opt", "opt-22", "llvm-mca", "llvm-mca-22"):
        (tmp_path / "bin" / name).symlink_to(shutil.which("false"))
    command, objects = [llvm_tool("clang"), *X86.split(), "-O2", "-c", "a.c"], set()

    def one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    def damage():
        for path in (each for each in (tmp_path / "cache").rglob("*.*") if each.suffix != ".function"):
            path.write_bytes(path.read_bytes()[:-9])

    other = {"PATH": str(tmp_path / "bin"), "PYTHONHASHSEED": "5", "XDG_CACHE_HOME": os.devnull}
    for before, options in ((int, {}), (int, {}), (damage, {}), (int, {"env": other, "preexec_fn": one_core})):
        before()
        assert "improved 10 of 10" in cc(*command, **options).log
        objects.add((tmp_path / "a.o").read_bytes())
    assert len(objects) == 1


def test_a_missing_tool_is_named(cc, llvm_tool, tmp_path):
    real, copy = Path(llvm_tool("clang")).resolve(), tmp_path / "bin" / "clang"
    copy.parent.mkdir()
    shutil.copy(real, copy)
    (tmp_path / "a.c").write_text(COUNT.replace("NAME", "f"))
    done = cc(str(copy), "-O2", "-c", "a.c")
    assert (done.returncode, "there is no opt or llvm-mca beside" in done.stderr) == (0, True)
    assert subprocess.run([llvm_tool("llvm-nm"), tmp_path / "a.o"], capture_output=True, text=True).stdout.endswith(
        "T f\n"
    )


@pytest.mark.parametrize(("flag", "is_known"), [("-fsemantic-interposition", False), ("", True)])
def test_a_table_that_the_loader_may_replace_is_unknown(plain, tmp_path, flag, is_known):
    (tmp_path / "a.c").write_text("const char table[4] = {1, 2, 3, 4}; char at(int i) { return table[i]; }")
    module = parse_module(plain("clang", f"{X86} -O2 -fPIC {flag} -S -emit-llvm a.c -o -"))
    table = next(each for each in module.functions[0].instructions() if each.opcode == "getelementptr").operands[0]
    assert (variable_of(module, table) is not None) == is_known
