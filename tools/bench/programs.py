"""Whether whole programs do the same when they are built through `costmodel cc` as with plain clang.

generated  seeded programs from tools/referees/programs.py, each under one of several sets of flags
gcc        the self-checking programs of GCC's gcc.dg/vect, from Debian's source package
resumed    every file of two real projects: with no edit, the resumed object must have clang's code and data

python -m tools.bench.programs generated --seeds 1000:3000
python -m tools.bench.programs generated --seeds 1000:1100 --checkout OTHER   # through another version's `cc`
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from unittest import mock

from costmodel.llvm.driver import OUTPUTS, jobs_of
from costmodel.llvm.pausing import Resumption, pause_flags, paused_module
from costmodel.llvm.tools import Tool
from costmodel.workflows.build.launcher import launch
from costmodel.workflows.build.passing import LOG_VARIABLE
from tools.referees.libraries import CACHE, run, unpack
from tools.referees.llvm import referee
from tools.referees.programs import program
from tools.referees.running import on_x86_64

FLAGS = (
    "-O2",
    "-O2 -march=x86-64-v3",
    "-O3 -march=x86-64-v3 -g -fPIC",
    "-O3 -march=x86-64-v2 -fno-pie -ffunction-sections",
    "-O2 -march=x86-64-v3 -x c++ -fvisibility=hidden",
)


def outcome(source: Path, flags: Sequence[str], folder: Path, options: Sequence[str] = (), checkout: str = "") -> str:
    """`unchanged`, `changed`, `failed` for an error of ours that left clang's object, `differs`, or `unusable`."""
    clang, log = referee("clang").path, folder / "log"
    command = [clang, "--target=x86_64-linux-gnu", *flags, "-w", "-c", str(source), "-o"]
    if subprocess.run([*command, folder / "plain.o"], capture_output=True).returncode:
        return "unusable"
    log.write_text("")
    with mock.patch.dict(os.environ, {LOG_VARIABLE: str(log)}):
        words = [*options, *command, str(folder / "ours.o")]
        if checkout:
            subprocess.run([sys.executable, "-m", "costmodel", "cc", *words], cwd=checkout, check=True)
        else:
            assert launch(words) == 0  # In this process, which saves the imports.
    if any(word in log.read_text() for word in ("kept clang's object", " alone: ")):
        print(log.read_text(), end="")
        return "failed"
    if (folder / "plain.o").read_bytes() == (folder / "ours.o").read_bytes():
        return "unchanged"
    plain, ours = (_behaviour(folder / name) for name in ("plain.o", "ours.o"))
    return "unusable" if plain is None or plain[0] else "changed" if ours == plain else "differs"


def _behaviour(code: Path) -> tuple[int, bytes] | None:
    link = [referee("clang").path, "-fuse-ld=lld", "-no-pie", code, "-lm", "-o", code.with_suffix("")]
    if subprocess.run(link, capture_output=True).returncode:
        return None
    done = subprocess.run(on_x86_64(code.with_suffix("")), capture_output=True, timeout=60)
    return done.returncode, done.stdout


def generated(seed: int, folder: Path, options: Sequence[str] = (), checkout: str = "") -> str:
    (folder / "program.c").write_text(program(seed))
    return outcome(folder / "program.c", FLAGS[seed % len(FLAGS)].split(), folder, options, checkout)


def _gcc_tests() -> list[Path]:
    folder = CACHE / "gcc-vect"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            top = unpack("gcc-12", Path(scratch))
            run("tar", "xf", next(top.glob("gcc-*.tar.*")), "--wildcards", "*/testsuite/gcc.dg/vect/*", folder=top)
            next(top.glob("*/gcc/testsuite/gcc.dg/vect")).rename(folder)
    return [path for path in sorted(folder.glob("*.c")) if b"main" in path.read_bytes()]


def _tally(results: Iterable[tuple[object, str]]) -> int:
    counts: Counter[str] = Counter()
    for name, result in results:
        counts[result] += 1
        if result in ("differs", "failed"):
            print(f"{name}: {result}", flush=True)
    usable = counts.total() - counts["unusable"]
    print(
        f"{usable} programs, {counts['changed'] + counts['differs']} changed, {counts['differs']} with another result, "
        f"{counts['failed']} failures of ours; {counts['unusable']} more do not build or pass with plain clang"
    )
    return int(bool(counts["differs"]))


def _resumed(package: str, flags: str, scratch: Path) -> None:
    top, clang, counts = unpack(package, scratch), referee("clang").path, Counter[bool]()
    settings = [f"-DCMAKE_C_COMPILER={clang}", f"-DCMAKE_CXX_COMPILER={clang.replace('clang', 'clang++')}"]
    settings += [f"-DCMAKE_{each}_FLAGS={flags}" for each in ("C", "CXX")]
    run("cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *settings, folder=top)
    for entry in json.loads((top / "build/compile_commands.json").read_text()):
        with tempfile.TemporaryDirectory() as folder:
            compiler, *arguments = entry["command"].replace('\\"', '"').split()
            [job], _ = jobs_of(compiler, [*arguments, "-w", "-o", f"{folder}/x.o"], folder)
            run(job.program.path, "-cc1", *pause_flags(f"{folder}/paused"), *job.arguments[1:], folder=top / "build")
            originals = [Path(path).read_bytes() for flag in OUTPUTS if (path := job.value_of(flag))]
            rest = Resumption(job, Tool(job.beside("opt"), job.program.version))
            counts[is_same := rest.reproduces(paused_module(f"{folder}/paused"), originals, folder)] += 1
            print(f"{entry['file']} differs\n" * (not is_same), end="")
    print(f"{package} with {flags}: {counts[True]} of {counts.total()} resumed objects are clang's")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("generated", "gcc", "resumed"))
    parser.add_argument("--seeds", default="1000:3000", help="FIRST:END; those below 1000 are for tuning")
    parser.add_argument("--options", default="", help="for cc, such as --options=--dispatch=x86-64-v3")
    parser.add_argument("--checkout", default="", help="use the cc of this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, own = Path(scratch), options.options.split()
        os.environ["XDG_CACHE_HOME"] = scratch
        if options.part == "generated":
            seeds = range(*map(int, options.seeds.split(":")))
            return _tally((seed, generated(seed, folder, own, options.checkout)) for seed in seeds)
        if options.part == "gcc":
            flags = ["-O2", "-march=x86-64-v3", "-std=gnu89"]
            return _tally((path.name, outcome(path, flags, folder, own, options.checkout)) for path in _gcc_tests())
        for package, flags in (("libwebp", "-O2 -g"), ("woff2", "-O3 -march=x86-64-v3 -fPIC")):
            (folder / package).mkdir()
            _resumed(package, flags, folder / package)
    return 0


if __name__ == "__main__":
    sys.exit(main())
