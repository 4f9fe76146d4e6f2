"""Run two builds of a library's functions on this machine, on made-up arguments, to compare results and times."""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from costmodel.errors import InputError
from costmodel.ir.types import FloatType, IntType, PointerType
from costmodel.ir.values import Function
from tools.referees.libraries import run
from tools.referees.llvm import referee

_RESULTS = {"void": "v", "i1": "b", "i8": "h", "i16": "h", "i32": "i", "i64": "l", "float": "f", "double": "d"}
_MOST_ARGUMENTS = 14
_ADOPT_ORPHANS = 36
"""PR_SET_CHILD_SUBREAPER."""


class Outcome(NamedTuple):
    verdict: str
    """`same`; `close`, in the rounding of floats that may be reassociated; `differs`; or `unknown`, if it crashes."""
    before: float = 0.0
    after: float = 0.0
    """Nanoseconds for a call."""


def on_x86_64(program: Path) -> list[object]:
    """The command that runs a program for x86-64-v3, whichever processor this machine has."""
    has_all = {"avx2", "bmi2", "fma"}.issubset(Path("/proc/cpuinfo").read_text().split())
    return [program] if has_all else ["qemu-x86_64", "-cpu", "max", program]


def timed(command: Sequence[str], **options: Any) -> tuple[float, float]:
    """Seconds by the wall clock, and of all its processes' CPU time. Those that outlive it are waited for too."""
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    others = _children()
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, **options)
    wall = time.perf_counter() - start
    while orphans := _children() - others:
        os.waitpid(orphans.pop(), 0)
    return wall, sum(os.times()[2:4]) - used


def _children() -> set[int]:
    return {int(each) for path in Path("/proc/self/task").glob("*/children") for each in path.read_text().split()}


def shared_library(code: Path, *flags: str) -> Path:
    """From IR or an object file. What it takes from the library's other files is zeros, and faults if it is called."""
    clang, library = referee("clang").path, code.with_suffix(".so")
    link = [clang, "-O3", "-w", "-fPIC", "-shared", "-Wl,-Bsymbolic", "-Xclang", "-disable-llvm-passes", *flags, code]
    done = subprocess.run([*map(str, link), "-lm", "-Wl,-z,defs", "-o", library], capture_output=True, text=True)
    if done.returncode:
        missing = sorted(set(re.findall(r"undefined (?:reference to `|symbol: )([^'\n]+)", done.stderr)))
        stubs = code.with_suffix(".stubs.c")
        listed = run("nm", "--undefined-only", "--format=just-symbols", _object(link, code), folder=code.parent).split()
        wanted = [name for name in listed if name in missing or name.startswith("_Z")]
        stubs.write_text("".join(f'char s{at}[1 << 18] __asm__("{name}");\n' for at, name in enumerate(wanted)))
        run(*link, stubs, "-lm", "-o", library, folder=code.parent)
    return library


def _object(link: Sequence[object], code: Path) -> Path:
    if code.suffix != ".o":
        run(*link, "-c", "-o", code.with_suffix(".o"), folder=code.parent)
    return code.with_suffix(".o")


def compared(
    before: Path, after: Path, functions: Sequence[Function], length: Callable[[str], int], *, with_times: bool = False
) -> dict[str, Outcome]:
    """`before` and `after` are shared libraries. Every integer argument is the `length` of the function's name."""
    runner = before.with_name("runner")
    if not runner.exists():
        run(referee("clang").path, "-O2", Path(__file__).with_name("runner.c"), "-o", runner, folder=before.parent)
    calls = [
        f"{each.name} {kinds} {length(each.name)} {_fill(each)}\n" for each in functions if (kinds := _kinds(each))
    ]
    done = subprocess.run(
        [runner, before, after, *["timed"] * with_times], input="".join(calls), capture_output=True, text=True
    )
    if done.returncode:
        raise InputError(f"the runner failed: {done.stderr[:300]}")
    answers = {
        name: Outcome(verdict, *map(float, times)) for name, verdict, *times in map(str.split, done.stdout.splitlines())
    }
    return {each.name: answers.get(each.name, Outcome("unknown")) for each in functions}


def _kinds(function: Function) -> str:
    types = [each.type for each in function.arguments if not isinstance(each.type, FloatType)]
    result = _RESULTS.get(str(function.return_type))
    if not result or len(types) > _MOST_ARGUMENTS or not all(isinstance(ty, IntType | PointerType) for ty in types):
        return ""
    return result + "".join("p" if isinstance(ty, PointerType) else "i" for ty in types)


def _fill(function: Function) -> str:
    """Reassociated floats must add up exactly, and signed arithmetic in FLAC and Xvid must not overflow."""
    if function.name == "coeff8_energy_c":
        return "h"
    if function.name.startswith("FLAC__fixed"):
        return "s"
    if not any({"fast", "reassoc"} & each.flags for each in function.instructions()):
        return "b"
    loaded = {str(each.type.scalar) for each in function.instructions() if each.opcode == "load"}
    return "f" if "float" in loaded else "d" if "double" in loaded else "r"
