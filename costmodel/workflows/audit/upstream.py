"""A finding as tests in the style of llvm/test, which need only `opt`, `llc` and FileCheck.

They pin what LLVM does today, so a patch shows as their diff.
"""

from __future__ import annotations

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from costmodel import files
from costmodel.errors import InputError
from costmodel.ir.grafting import isolated
from costmodel.llvm.tools import MAJOR_VERSION, find_tool
from costmodel.measure.calibration import recipe_for
from costmodel.measure.counting import Compiled, split_functions
from costmodel.measure.opt import SLP, find_opt, machine_flags, renamed
from costmodel.measure.single import single_operation
from costmodel.tables.target import Target
from costmodel.workflows.audit.evidence import Evidence
from costmodel.workflows.audit.loops import PIPELINE, LoopAudit

_DEFINITION = re.compile(r"(?ms)^define [^@\n]*@([\w.]+)\(.*?\{\n(.*?)^}")
_DECLARATION = re.compile(r"(?m)^(?:declare |@).*\n?")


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
        if kernel := decision.kernel if decision else tree and tree.kernel:
            yield self._decision(kernel.text(self.target.llvm.address_space), tree.cost if tree else None)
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
        forms = (evidence.tree.scalar, evidence.tree.vector) if evidence.tree else ()
        return {"operation": probe} | {f"form_{each.form}": each.text for each in forms}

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
        text = re.sub(r"\n{3,}", "\n\n", isolated(loop.module, [loop.function]))
        stubs = r"(?m)^(?:; Function Attrs.*\n)?define weak (?:dso_local )?([^@\n]*@\w+)\(.*\{\n  unreachable\n}\n"
        text = re.sub(stubs, lambda stub: stub[0] if text.count(stub[1].rpartition(" ")[2] + "(") > 1 else "", text)
        unused = r"(?m)^(?:; Function Attrs.*\n)?declare [^@\n]*(@[\w.]+\().*\n"
        text = re.sub(unused, lambda line: line[0] if text.count(line[1]) > 1 else "", text)
        body = re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^(; ModuleID|source_filename).*\n", "", text))
        return LlvmTest(
            "vectorize", f"Transforms/LoopVectorize/{self.folder}", "\n".join([*runs, "", *checks, "", body])
        )

    def assembly(self, functions: Mapping[str, str]) -> dict[str, Compiled]:
        output = self._output("llc", ["-O3", "-asm-verbose=0"], _module(functions))
        found = split_functions(output, self.target.llvm.not_work, {f"_{name}" for name in functions})
        return {symbol.removeprefix("_"): code for symbol, code in found.items()}

    def _output(self, tool: str, arguments: Sequence[str], module: str) -> str:
        done = (self.llc if tool == "llc" else self.opt.tool).run(*self.flags, *arguments, stdin=module)
        if done.returncode:
            raise InputError(f"{tool} refuses a test for {self.target.name}: {done.stderr.strip()[:200]}")
        return done.stdout or done.stderr

    def _run_line(self, tool: str, arguments: Sequence[str], prefix: str, *, errors: bool = False) -> str:
        command = shlex.join([*self.flags, *arguments])
        chosen = f" --check-prefix={prefix}" * (prefix != "CHECK")
        return f"; RUN: {tool} < %s {command}{' 2>&1' * errors} | FileCheck %s{chosen}"

    def _prices(self, functions: Mapping[str, str]) -> LlvmTest:
        arguments = ["-passes=print<cost-model>", "-cost-kind=all", "-disable-output"]
        parts = self._output("opt", arguments, _module(functions)).split("Printing analysis ")[1:]
        checks = {
            name: [f"; CHECK-LABEL: '{name}'", *(f"; CHECK-NEXT:  {_plain(line)}" for line in part.splitlines()[1:])]
            for name, part in zip(functions, parts, strict=True)
        }
        text = _module(functions, checks, [self._run_line("opt", arguments, "CHECK", errors=True)])
        return LlvmTest("cost", f"Analysis/CostModel/{self.folder}", text)

    def _decision(self, kernel: str, cost: int | None) -> LlvmTest:
        """A threshold shifts every tree's cost, so the second run shows what the flipping price would give."""
        functions, runs, checks = {"kernel": kernel}, [], []
        shifted: dict[str, list[str]] = (
            {} if cost is None else {"FLIPPED": [f"-slp-threshold={-cost if cost < 0 else -cost - 1}"]}
        )
        for prefix, options in ({"CHECK": list[str]()} | shifted).items():
            arguments = [f"-passes={SLP}", *options, "-S"]
            runs.append(self._run_line("opt", arguments, prefix))
            (_, body), *_ = _DEFINITION.findall(self._output("opt", arguments, _module(functions)))
            lines = (re.sub(r" +; preds.*", "", line) for line in body.splitlines() if line)
            checks += [
                f"; {prefix}-LABEL: @kernel(",
                *(f"; {prefix}-NEXT:  {line}" for line in _captured(list(lines))),
                ";",
            ]
        return LlvmTest(
            "slp", f"Transforms/SLPVectorizer/{self.folder}", _module(functions, {"kernel": checks[:-1]}, runs)
        )

    def _code(self, functions: Mapping[str, str]) -> LlvmTest:
        checks = {
            name: [f"; CHECK-LABEL: {name}:", *(f"; CHECK:  {_plain(line)}" for line in code.assembly.split("\n"))]
            for name, code in self.assembly(functions).items()
        }
        text = _module(functions, checks, [self._run_line("llc", ["-O3"], "CHECK")])
        return LlvmTest("codegen", f"CodeGen/{self.folder}", text)


def _symbol(key: str) -> str:
    return re.sub(r"\W+", "_", key)


def _plain(line: str) -> str:
    """As a pattern that matches just itself."""
    return re.sub(r"\[\[|\{\{", lambda found: "{{" + re.escape(found[0]) + "}}", line)


def _captured(lines: Sequence[str]) -> Iterator[str]:
    """With a FileCheck variable for each value, as LLVM's update scripts write them."""
    variables: dict[str, str] = {}

    def variable(found: re.Match[str]) -> str:
        if found[0] in variables:
            return f"[[{variables[found[0]]}]]"
        name = re.sub(r"\W", "_", found[1]).upper()
        name = f"TMP{name}" if name[0].isdigit() else name
        variables[found[0]] = name + "_" * sum(each.rstrip("_") == name for each in variables.values())
        return f"[[{variables[found[0]]}:%[-a-zA-Z0-9_.$]+]]"

    for line in lines:
        # FileCheck cannot use a variable on the line that defines it, in every version.
        fresh = Counter(each for each in re.findall(r"%[-\w.$]+", line) if each not in variables)
        line = re.sub(r"%[-\w.$]+", lambda found: "{{%.*}}" if fresh[found[0]] > 1 else found[0], _plain(line))  # noqa: B023
        yield re.sub(r"(?<!\{\{)%([-\w.$]+)", variable, line)


def _module(
    functions: Mapping[str, str], checks: Mapping[str, Sequence[str]] | None = None, runs: Sequence[str] = ()
) -> str:
    declarations = dict.fromkeys(line.strip() for text in functions.values() for line in _DECLARATION.findall(text))
    bodies = []
    for name, text in functions.items():
        head, _, rest = renamed(_DECLARATION.sub("", text), name).strip().partition("\n")
        bodies.append("\n".join([head, *([*checks[name], ";"] if checks else ()), rest]))
    return "\n\n".join(filter(None, ["\n".join(runs), "\n".join(declarations), *bodies])) + "\n"
