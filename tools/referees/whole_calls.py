"""Run loop kernels, on the host or under qemu: for their results, their time, or llvm-mca's cycles of a whole call.

For cycles, qemu lists each address that a call executes, and llvm-mca is given that stream of instructions once.
"""

from __future__ import annotations

import hashlib
import platform
import re
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.llvm.clang import Stage, stage_flags
from costmodel.llvm.machine import architecture
from costmodel.measure.cycles import cycles_model
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.loop.decide import LoopDecision, LoopPlans
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.rewrite import rewrite_loops
from tools.referees.llvm import clang_flags, referee
from tools.referees.loop_kernels import PRELUDE, REASSOCIATE, LoopKernel, module_source

CPUS = ("x86-64-v3", "aarch64", "neoverse-n2", "riscv64-v", "pwr10")
EMULATED = (*CPUS, "cortex-m55")

_EMULATORS = {
    "x86_64": ("qemu-x86_64", "max"),
    "aarch64": ("qemu-aarch64", "max,sve128=on"),
    "riscv64": ("qemu-riscv64", "rv64,v=true,vlen=128,vext_spec=v1.0"),
    "powerpc64le": ("qemu-ppc64le", "power10"),
}
_BOARD = "qemu-system-arm -M mps3-an547 -display none -serial null -monitor none -chardev stdio,id=out"
_SEMIHOSTING = "-semihosting-config enable=on,chardev=out"
_WIDER = {"sve128=on": "sve512=on", "vlen=128": "vlen=256"}
_LONGEST = 70_000
_TARGET_ADDRESS = re.compile(r"(0x[0-9a-f]+|\.[-+]\d+)( <.*>)?$")
_FLAGS = (
    "-fno-math-errno",
    "-fno-builtin-strlen",
    "-fno-builtin-wcslen",
    "-fno-strict-aliasing",
    "-fno-stack-protector",
    "-w",
)


def _run(*command: object, stdin: str | None = None) -> str:
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{command[0]} failed: {done.stderr[-1500:] or done.returncode}")
    return done.stdout


def clang(target: Target, *arguments: object, stdin: str | None = None, launcher: Sequence[object] = ()) -> str:
    return _run(*launcher, referee("clang").path, *clang_flags(target), *_FLAGS, *arguments, stdin=stdin)


@dataclass
class Planned:
    target: Target
    kernels: Sequence[LoopKernel]
    plans: LoopPlans

    @property
    def text(self) -> str:
        module = next(each.function.module for each in (*self.plans.loops, *self.plans.left_alone))
        return rewrite_loops(module, self.plans)

    def decisions(self, number: int) -> list[LoopDecision]:
        return [each for each in self.plans.loops if each.function.name == f"kernel{number}"]


def rolled_ir(target: Target, source: str, language: str = "c") -> str:
    flags = stage_flags(referee("clang"), Stage.LOOPS)
    return clang(
        target,
        "-O3",
        *flags,
        "-fno-discard-value-names",
        "-S",
        "-emit-llvm",
        "-x",
        language,
        "-",
        "-o",
        "-",
        stdin=source,
    )


def planned(target: Target, kernels: Sequence[LoopKernel], **settings: object) -> Planned:
    module = parse_module(rolled_ir(target, module_source(kernels)))
    plans = plan_loops(TargetTransformInfo(target), module, **settings)  # type: ignore[arg-type]
    if errors := [each.error for each in plans.left_alone if each.error]:
        raise errors[0]
    return Planned(target, kernels, plans)


def _table(kernels: Sequence[LoopKernel], lengths: Sequence[Sequence[int]]) -> str:
    lines, rows = [PRELUDE], []
    for number, (kernel, own) in enumerate(zip(kernels, lengths, strict=True)):
        element, result = kernel.element, kernel.result
        for name in (f"r{number}", f"kernel{number}"):
            lines.append(
                f"{result} {name}(void *, void *, {element}, size_t);\n"
                f"static u64 call_{name}(void *a, void *b, const void *k, size_t n) {{\n"
                f"  union {{ u64 bits; {result} value; }} r = {{0}};\n"
                f"  r.value = {name}(a, b, *(const {element} *)k, n);\n"
                f"  return r.value != r.value ? 1 : r.bits;\n}}"
            )
        facts = [
            int(element[1:]) // 8,
            int((kernel.other or element)[1:]) // 8,
            element[0] == "f",
            kernel.span,
            kernel.stores,
        ]
        facts += [-1 if kernel.quiet_k is None else kernel.quiet_k, REASSOCIATE not in kernel.body, kernel.ends]
        listed = ", ".join(map(str, (*own, 0)))
        row = ", ".join(str(int(each)) for each in facts)
        rows.append(f"{{{{call_r{number}, call_kernel{number}}}, {row}, (const unsigned[]){{{listed}}}}},")
    return "\n".join([*lines, "static const struct kernel kernels[] = {", *rows, "};"])


def _link(folder: Path, work: Planned, mode: str, lengths: Sequence[Sequence[int]], code: bytes | None = None) -> Path:
    """The kernels' code lies in one stretch, after the driver's."""
    target, program = work.target, folder / "program"
    (folder / "kernels.h").write_text(_table(work.kernels, lengths))
    scalar = ("-O1", "-fno-vectorize", "-fno-slp-vectorize")
    driver = Path(__file__).with_name("loop_driver.c")
    clang(target, *scalar, "-ffreestanding", f"-D{mode}", "-I", folder, "-c", driver, "-o", folder / "driver.o")
    reference = module_source(work.kernels, "r")
    clang(
        target,
        *(scalar if mode == "CHECK" else ["-O3"]),
        "-falign-functions=64",
        "-c",
        "-xc",
        "-",
        "-o",
        folder / "r.o",
        stdin=reference,
    )
    if code is None:
        aligned = re.sub(r"(?m)^(define .*#\d+) ", r"\1 align 64 ", work.text)
        clang(target, "-O3", "-c", "-x", "ir", "-", "-o", folder / "f.o", stdin=aligned)
    else:
        (folder / "f.o").write_bytes(code)
    linker = shutil.which("ld.lld-22") or "ld.lld"
    layout = ["--image-base=0", "--section-start=.vectors=0", "-N"] if _is_bare(target) else []
    _run(linker, "-static", *layout, "-o", program, *(folder / name for name in ("driver.o", "r.o", "f.o")))
    return program


def is_host(target: Target) -> bool:
    return architecture(target.llvm.triple) == architecture(platform.machine())


def _is_bare(target: Target) -> bool:
    return "-none-" in target.llvm.triple


def _emulated(target: Target, program: Path, *options: object, wider: bool = False) -> list[str]:
    if _is_bare(target):
        return [*_BOARD.split(), *_SEMIHOSTING.split(), *map(str, options), "-kernel", str(program)]
    name, cpu = _EMULATORS[architecture(target.llvm.triple)]
    for narrow, wide in _WIDER.items() if wider else ():
        cpu = cpu.replace(narrow, wide)
    return [name, "-cpu", cpu, *map(str, options), str(program)]


def _around_flushes(work: Planned, number: int) -> list[int]:
    lengths = {66_001}
    for decision in work.decisions(number):
        plan, vscale = decision.chosen, decision.pricer.abilities.vscale
        step = plan.width * plan.interleave * (vscale if plan.layout.is_scalable else 1)
        if plan.built and plan.built.flush:
            chunk = plan.built.flush * step
            lengths |= {chunk - 1, chunk, chunk + 1, chunk + step - 1, chunk + step, 2 * chunk + step - 1}
    return sorted(each for each in lengths if 0 < each <= _LONGEST)


def wrong_results(work: Planned, *, wider: bool = False, code: bytes | None = None) -> dict[int, str]:
    """By a kernel's number, how it differs from the scalar loop. With `wider`, scalable vectors are longer.

    `code` is an object file to use in place of the plans.
    """
    with tempfile.TemporaryDirectory() as folder:
        program = _link(
            Path(folder), work, "CHECK", [_around_flushes(work, at) for at in range(len(work.kernels))], code
        )
        command = [str(program)] if is_host(work.target) else _emulated(work.target, program, wider=wider)
        done = subprocess.run(command, input="", capture_output=True, text=True, check=False, timeout=900, cwd=folder)
    rows = [line.split() for line in done.stdout.splitlines()]
    wrong = {
        int(row[0]): f"differs for {row[1]} elements of pattern {row[2]}, shift {row[3]}" for row in rows if row[1:]
    }
    if done.returncode or len(rows) != len(work.kernels):
        wrong[max(0, len(rows) - 1)] = f"stopped with status {done.returncode}"
    return wrong


Pairs = list[list[tuple[float, float]]]
"""For each kernel and length, clang's figure and ours."""


def host_times(work: Planned, lengths: Sequence[int]) -> Pairs:
    """Nanoseconds of thread time, the least of 15 turns each."""
    with tempfile.TemporaryDirectory() as folder:
        said = _run(_link(Path(folder), work, "TIME", [lengths] * len(work.kernels)))
    rows = ([int(word) / 1000 for word in line.split()[1:]] for line in said.splitlines())
    return [list(zip(row[::2], row[1::2], strict=True)) for row in rows]


def traces(work: Planned, lengths: Sequence[int]) -> list[list[str]]:
    """The instructions of each call: by kernel, then by length, clang's and then ours."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = _link(folder, work, "TRACE", [lengths] * len(work.kernels))
        llvm = work.target.llvm
        options = [f"--mcpu={llvm.cpu}", *[f"--mattr={llvm.features}"] * bool(llvm.features)]
        listing = _run(referee("llvm-objdump").path, "-d", "--no-show-raw-insn", *options, program)
        listing = re.sub(r"(#-?\d+) <.*>", r"\1", listing)
        entries = {int(at, 16) for at in re.findall(r"(?m)^([0-9a-f]+) <(?:r|kernel)\d+>:", listing)}
        callers = {int(at, 16) for at in re.findall(r"(?m)^([0-9a-f]+) <call_\w+>:", listing)}
        code = {
            int(at, 16): _TARGET_ADDRESS.sub(
                lambda found: ".Ltarget" if found[2] or found[1][0] == "." else found[0], text.strip()
            )
            for at, text in re.findall(r"(?m)^ *([0-9a-f]+):\s+(.*?)(?:\s+(?:# |//|@ ).*)?$", listing)
        }
        ranges = ",".join([*(f"{each:#x}+1" for each in callers), f"{min(entries):#x}..{max(code):#x}"])
        logging = ["-singlestep", "-d", "exec,nochain", "-dfilter", ranges, "-D", folder / "log"]
        _run(*_emulated(work.target, program, *logging), stdin="")
        calls: list[list[str]] = []
        for address in (int(at, 16) for at in re.findall(r"\[[0-9a-f]+/([0-9a-f]+)/", (folder / "log").read_text())):
            if address in callers:
                calls.append([])
            else:
                calls[-1].append(code[address])
    if len(calls) != 2 * len(lengths) * len(work.kernels):
        raise InputError("qemu's log does not have one call for each kernel and length")
    return calls


def stream_cycles(target: Target, streams: Sequence[Sequence[str]]) -> list[float]:
    llvm, texts = target.llvm, ["\n".join(each) for each in streams]
    keys = [hashlib.sha256(f"{target.name}\n{text}".encode()).hexdigest() for text in texts]
    with closing(sqlite3.connect(Path(tempfile.gettempdir(), "costmodel-calls.sqlite"), timeout=60)) as cache, cache:
        cache.execute("create table if not exists calls (key primary key, cycles)")
        known = dict(cache.execute("select * from calls"))
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            regions = "".join(f"# LLVM-MCA-BEGIN r{key}\n{text}\n# LLVM-MCA-END\n" for key, text in new.items())
            options = [
                f"-mtriple={llvm.triple}",
                f"-mcpu={cycles_model(target)}",
                f"-mattr={llvm.features}",
                "-iterations=1",
                *["-skip-unsupported-instructions=lack-sched"] * _is_bare(target),  # The hardware loop's own.
            ]
            said = _run(
                referee("llvm-mca").path, *options, "-all-views=0", "-summary-view", stdin=".Ltarget:\n" + regions
            )
            found = {
                key: int(cycles)
                for key, cycles in re.findall(r"Region - r(\w+)\s+Iter.*\s+Instr.*\s+Total Cycles: +(\d+)", said)
            }
            cache.executemany("insert or replace into calls values (?, ?)", found.items())
            known |= found
    return [known[key] for key in keys]


def call_cycles(work: Planned, lengths: Sequence[int]) -> Pairs:
    cycles = iter(stream_cycles(work.target, traces(work, lengths)))
    return [[(next(cycles), next(cycles)) for _ in lengths] for _ in work.kernels]
