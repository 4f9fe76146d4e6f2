"""A finding as tests in the style of llvm/test, which need only `opt`, `llc` and FileCheck.

They pin what LLVM does today, so a patch shows as their diff.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from costmodel import files
from costmodel.errors import InputError
from costmodel.ir.extraction import extracted
from costmodel.ir.values import Function, plain_name
from costmodel.llvm.dialects import respelled
from costmodel.llvm.tools import MAJOR_VERSION, find_tool
from costmodel.measure.calibration import recipe_for
from costmodel.measure.codegen import joined
from costmodel.measure.counting import Compiled, split_functions
from costmodel.measure.opt import SLP, find_opt, machine_flags
from costmodel.measure.single import single_operation
from costmodel.tables.target import Target
from costmodel.workflows.audit.against import Changes, CodeChange
from costmodel.workflows.audit.checks import assembly_checks, cost_checks, ir_checks, note
from costmodel.workflows.audit.evidence import Evidence, threshold_for
from costmodel.workflows.audit.loops import PIPELINE, LoopAudit

_OPENING = re.compile(r'(?m)^define [^@\n]*(@(?:[-\w.$]+|"[^"]*"))\(.*')
_DEFINITION = re.compile(r"(?ms)^define .*?^}")


class LlvmTest(NamedTuple):
    suffix: str
    """Of its file's name."""
    folder: str
    """Where it belongs under llvm/test."""
    text: str


def write_tests(stem: str, tests: Iterable[LlvmTest]) -> dict[str, str]:
    """The name of each file, with the folder where it belongs."""
    written = {}
    for suffix, folder, text in tests:
        files.write_text(path := f"{stem}.{suffix}.ll", text)
        written[os.path.basename(path)] = folder
    return written


class UpstreamTests:
    def __init__(self, target: Target) -> None:
        opt, llc = find_opt(target), find_tool("llc")
        if opt is None or llc is None:
            raise InputError(f"tests for LLVM need its opt and llc; install LLVM {MAJOR_VERSION}'s, or give --llvm-bin")
        self.target, self.opt, self.llc = target, opt, llc
        self.flags = machine_flags(target.llvm.machine)
        self.folder = target.spec.upstream.folder if target.spec.upstream else ""

    def of_finding(self, evidence: Evidence) -> Iterator[LlvmTest]:
        """The price, the decision that follows from it, and the code."""
        operation, decision, tree = evidence.finding.operation, evidence.decision, evidence.tree
        if operation:
            name = operation.query.name
            asked = [each.query for each in evidence.by_width[0][1]] if evidence.by_width else [operation.query]
            yield self._prices({_symbol(each.key): single_operation(self.target, name, each.types) for each in asked})
        if tree:
            yield self._decision(tree.kernel.text(self.target.llvm.address_space), tree.cost)
        elif decision:
            yield self._decision(decision.kernel.text(self.target.llvm.address_space), None)
        yield self._code(self.compared(evidence))

    def compared(self, evidence: Evidence) -> dict[str, str]:
        """The functions whose code is the evidence, by name."""
        if decision := evidence.decision:
            return {
                f"chosen_{decision.chosen.form}": decision.chosen.text,
                f"better_{decision.better.form}": decision.better.text,
            }
        assert evidence.finding.operation
        (_, probe), *_ = recipe_for(self.target, evidence.finding.operation.query.key).terms
        return {"operation": probe}

    def of_loop(self, loop: LoopAudit) -> LlvmTest:
        """LLVM's choice, and that it can also make the better one."""
        assert loop.best
        remarks, checks = ["-pass-remarks=loop-vectorize", "-disable-output"], []
        runs = [self._run_line("opt", [f"-passes={PIPELINE}", *remarks], "CHECK", errors=True)]
        runs.append(self._run_line("opt", [f"-passes={PIPELINE}", *loop.best.flags, *remarks], "BEST", errors=True))
        for prefix, (width, count) in (("CHECK", loop.chosen), ("BEST", loop.best)):
            said = f"vectorized loop (vectorization width: {width}, interleaved count: {count})"
            checks.append(f"; {prefix}-NOT: vectorized loop" if width == "1" else f"; {prefix}: {said}")
        runs[0] += " --allow-empty" * (loop.chosen.width == "1")
        text = "\n".join([*runs, "", *checks, "", source_of(loop.module.symbols[loop.function])])
        return LlvmTest("vectorize", f"Transforms/LoopVectorize/{self.folder}", text)

    def assembly(self, functions: Mapping[str, str]) -> dict[str, Compiled]:
        output = self._output("llc", ["-O3", "-asm-verbose=0"], joined(functions))
        found = split_functions(output, self.target.llvm.not_work, {f"_{name}" for name in functions})
        return {symbol.removeprefix("_"): code for symbol, code in found.items()}

    def _output(self, tool: str, arguments: Sequence[str], module: str) -> str:
        done = (self.llc if tool == "llc" else self.opt.tool).run(
            *self.flags, *arguments, stdin=respelled(module, self.llc.major)
        )
        if done.returncode:
            raise InputError(f"{tool} refuses a test for {self.target.name}: {done.stderr.strip()[:200]}")
        return done.stdout or done.stderr

    def _run_line(self, tool: str, arguments: Sequence[str], prefix: str, *, errors: bool = False) -> str:
        command = shlex.join([*self.flags, *arguments])
        chosen = f" --check-prefix={prefix}" * (prefix != "CHECK")
        return f"; RUN: {tool} < %s {command}{' 2>&1' * errors} | FileCheck %s{chosen}"

    def _prices(self, functions: Mapping[str, str]) -> LlvmTest:
        arguments = ["-passes=print<cost-model>", *["-cost-kind=all"] * (self.opt.tool.major > 20), "-disable-output"]
        parts = self._output("opt", arguments, joined(functions)).split("Printing analysis ")[1:]
        checks = {name: cost_checks(name, part.splitlines()[1:]) for name, part in zip(functions, parts, strict=True)}
        head = [note("update_analyze_test_checks"), self._run_line("opt", arguments, "CHECK", errors=True)]
        return LlvmTest("cost", f"Analysis/CostModel/{self.folder}", _with_checks(head, joined(functions), checks))

    def _decision(self, kernel: str, cost: int | None) -> LlvmTest:
        """A threshold shifts every tree's cost, so the second run shows what the proposed price would give."""
        functions, head, checks = {"kernel": kernel}, [note("update_test_checks")], []
        arms: dict[str, list[str]] = {"CHECK": []} if cost is None else {"CHECK": [], "FLIPPED": [threshold_for(cost)]}
        for prefix, options in arms.items():
            arguments = [f"-passes={SLP}", *options, "-S"]
            head.append(self._run_line("opt", arguments, prefix))
            checks += ir_checks(prefix, _DEFINITION.findall(self._output("opt", arguments, joined(functions)))[0])
        return LlvmTest(
            "slp", f"Transforms/SLPVectorizer/{self.folder}", _with_checks(head, joined(functions), {"kernel": checks})
        )

    def _code(self, functions: Mapping[str, str]) -> LlvmTest:
        assembly = self._output("llc", ["-O3"], joined(functions))
        checks = {name: assembly_checks(name, assembly) for name in functions}
        head = [note("update_llc_test_checks"), self._run_line("llc", ["-O3"], "CHECK")]
        return LlvmTest("codegen", f"CodeGen/{self.folder}", _with_checks(head, joined(functions), checks))


def source_of(function: Function) -> str:
    """A module that has this function, and of the rest only what it needs. `opt` supplies the data layout."""
    return extracted(replace(function.module, data_layout=""), [function.name])


def regression_source(changes: Changes, change: CodeChange) -> str:
    """As both builds can read it."""
    return respelled(source_of(change.source), min(changes.before.opt.major, changes.after.opt.major))


def commands_of(changes: Changes, path: str) -> Iterator[str]:
    """For each build, the command that prints its code for a file."""
    flags = shlex.join(["-O3", *machine_flags(changes.target.llvm.machine)])
    for opt, llc in (changes.before, changes.after):
        yield f"{shlex.quote(opt.path)} {flags} {shlex.quote(path)} | {shlex.quote(llc.path)} {flags}"


def regression_test(changes: Changes, change: CodeChange) -> str:
    """It checks the earlier build's code, so it fails until that is back."""
    source, flags = regression_source(changes, change), ["-O3", *machine_flags(changes.target.llvm.machine)]
    optimized = changes.before.opt.run(*flags, "-S", stdin=source).stdout
    checks = assembly_checks(change.source.name, changes.before.llc.run(*flags, stdin=optimized).stdout)
    spelled = shlex.join(flags)
    head = [note("update_llc_test_checks"), f"; RUN: opt < %s {spelled} | llc {spelled} | FileCheck %s", ";"]
    head.append(f"; The checks are the code of LLVM {changes.before.llc.version}. To compare the two builds:")
    head += (f";   {command}" for command in commands_of(changes, "FILE"))
    return _with_checks(head, source, {change.source.name: checks})


def _symbol(key: str) -> str:
    return re.sub(r"\W+", "_", key)


def _with_checks(head: Sequence[str], module: str, checks: Mapping[str, Sequence[str]]) -> str:
    """Each function's checks follow its first line."""

    def checked(opening: re.Match[str]) -> str:
        return "\n".join([opening[0], *checks.get(plain_name(opening[1]), ())])

    return "\n".join([*head, "", _OPENING.sub(checked, module)])
