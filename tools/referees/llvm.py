"""What clang, opt, llc and llvm-mca say about many functions: one process a stage, with every answer cached."""

from __future__ import annotations

import hashlib
import json
import math
import re
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any

from costmodel.errors import InputError
from costmodel.llvm.machine import architecture
from costmodel.llvm.tools import MAJOR_VERSION, Tool, find_tool
from costmodel.measure.codegen import joined
from costmodel.measure.counting import Compiled, split_functions
from costmodel.measure.cycles import cycles_model, measure_cycles
from costmodel.measure.opt import (
    LlvmCost,
    Opt,
    in_halves,
    machine_flags,
    standalone_functions,
    total_cost,
)
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from tools.referees.kernels import Kernel

_BATCH = 400  # llvm-mca's time is quadratic in the number of regions.
_NO_VECTORIZERS = ["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-math-errno", "-fno-discard-value-names"]


def referee(name: str) -> Tool:
    tool = find_tool(name)
    if tool is None or not tool.is_ours:
        raise InputError(f"this benchmark needs {name} of LLVM {MAJOR_VERSION}")
    return tool


def clang_flags(target: Target) -> list[str]:
    llvm = target.llvm
    family = architecture(llvm.triple)
    flags = [f"--target={llvm.triple}", f"-{'march' if family == 'x86_64' else 'mcpu'}={llvm.cpu}"]
    for feature in filter(None, llvm.features.split(",")):
        flags += ["-Xclang", "-target-feature", "-Xclang", feature]
    extra = {"amdgcn": ["-nogpulib"], "riscv64": ["-march=rv64gcv"] * bool(llvm.features)}.get(family, [])
    if target.spec.types.preferred_bits:
        extra.append(f"-mprefer-vector-width={max(target.spec.types.vector_bits)}")
    space = f"__attribute__((address_space({llvm.address_space})))" if llvm.address_space else ""
    return [*flags, *extra, f"-DSPACE={space}"]


class Referees:
    """For one target. Functions are standalone text; an answer is None where the tool failed."""

    def __init__(self, target: Target, cache: str = ":memory:") -> None:
        self.target = target
        self._opt = Opt(referee("opt"), target.llvm.machine)
        self._cache = sqlite3.connect(cache, timeout=120)
        self._cache.execute("create table if not exists answers (question blob primary key, answer text)")

    def _cached(self, stage: object, texts: Sequence[str], ask: Callable[[Sequence[str]], Sequence[Any]]) -> list[Any]:
        context = repr((stage, self.target.llvm, self._opt.tool.version))
        keys = {text: hashlib.sha256((context + text).encode()).digest() for text in texts}
        known = {}
        for text, key in keys.items():
            if row := self._cache.execute("select answer from answers where question = ?", [key]).fetchone():
                known[text] = row[0]
        missing = [text for text in keys if text not in known]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            known.update(zip(batch, map(json.dumps, ask(batch)), strict=True))
            with self._cache:
                self._cache.executemany("replace into answers values (?, ?)", [(keys[t], known[t]) for t in batch])
        return [json.loads(known[text]) for text in texts]

    def scalar(self, kernels: Sequence[Kernel]) -> list[str]:
        """As `clang -O2` leaves them with the vectorizers off."""
        names = {kernel.text: kernel.name for kernel in kernels}
        functions = {}
        for fast_math in (False, True):
            flags = [*clang_flags(self.target), *_NO_VECTORIZERS, *["-ffast-math"] * fast_math]

            def ask(sources: Sequence[str], flags: list[str] = flags) -> list[str]:
                done = referee("clang").run(*flags, "-w", "-S", "-emit-llvm", "-xc", "-", "-o-", stdin="".join(sources))
                if done.returncode:
                    raise InputError(f"clang failed for {self.target.name}: {done.stderr[:500]}")
                found = standalone_functions(done.stdout)
                return [found[names[source]] for source in sources]

            sources = [kernel.text for kernel in kernels if kernel.fast_math == fast_math]
            functions.update(zip(sources, self._cached(flags, sources, ask), strict=True))
        return [functions[kernel.text] for kernel in kernels]

    def transformed(self, functions: Sequence[str], passes: str, *options: str) -> list[str | None]:
        return self._cached((passes, options), functions, lambda batch: self._opt.transform(batch, passes, *options))

    def llvm_prices(self, functions: Sequence[str], kind: CostKind) -> list[int | None]:
        answers = self._cached(("cost", str(kind)), functions, lambda batch: self._opt.costs(batch, kind))
        return [None if costs is None else total_cost([LlvmCost(*each) for each in costs]) for costs in answers]

    def compiled(self, functions: Sequence[str]) -> list[Compiled | None]:
        """By `llc -O3`."""
        llvm = self.target.llvm

        def attempt(batch: Sequence[str]) -> list[object] | None:
            done = referee("llc").run("-O3", *machine_flags(llvm.machine), "-asm-verbose=0", stdin=joined(batch))
            names = [f"{'_' * ('apple' in llvm.triple)}f{number}" for number in range(len(batch))]
            found = split_functions(done.stdout, llvm.not_work, names)
            return None if done.returncode else [astuple(found[name]) for name in names]

        answers = self._cached("llc", functions, lambda batch: in_halves(batch, attempt))
        return [each and Compiled("f", each[1], tuple(each[2]), each[3]) for each in answers]

    def block_throughputs(self, codes: Sequence[Compiled]) -> list[float | None]:
        """llvm-mca's Block RThroughput of each function's work, at the target's issue width if it has one.

        On AMDGPU its summary leaves instructions out, so the same figure is added up from its instruction tables.
        """
        if self.target.spec.divergence:
            return [getattr(each, "throughput", None) for each in measure_cycles(self.target, codes)]
        flags = machine_flags(self.target.llvm.machine._replace(cpu=cycles_model(self.target)))
        flags += ["--iterations=1", "--all-views=0", "--summary-view", "--skip-unsupported-instructions=lack-sched"]
        width = self.target.spec.core.issue_width or math.inf

        def attempt(batch: Sequence[str]) -> list[float] | None:
            regions = "".join(f"# LLVM-MCA-BEGIN\n{work}\n# LLVM-MCA-END\n" for work in batch)
            said = referee("llvm-mca").run(*flags, stdin=regions).stdout
            found = re.findall(r"(?s)Total uOps: +(\d+).*?Block RThroughput: ([\d.]+)", said)
            cycles = [max(int(uops) / width, float(block)) for uops, block in found]
            return cycles if len(cycles) == len(batch) else None

        works = ["\n".join(code.work) for code in codes if code.work]
        answers = iter(self._cached("mca", works, lambda batch: in_halves(batch, attempt)))
        return [next(answers) if code.work else 0.0 for code in codes]

    def real_costs(self, functions: Sequence[str], kind: CostKind) -> list[float | None]:
        """Instructions for code size, else Block RThroughput."""
        codes = self.compiled(functions)
        if kind is CostKind.CODE_SIZE:
            return [None if code is None else code.instructions for code in codes]
        cycles = iter(self.block_throughputs([code for code in codes if code]))
        return [next(cycles) if code else None for code in codes]
