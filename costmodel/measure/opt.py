"""What an installed `opt` does with many small functions, and what it says they cost.

A function is text that stands alone, as `measure.codegen.compile_each` takes it. One run of `opt` serves them all.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from costmodel.llvm.dialects import respelled
from costmodel.llvm.machine import Machine
from costmodel.llvm.machine import machine_flags as machine_flags
from costmodel.llvm.tools import MAJOR_VERSION, Tool, find_tool
from costmodel.measure.codegen import joined, renamed
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target

T = TypeVar("T")
Item = TypeVar("Item")

CLEANUP = "instcombine<no-verify-fixpoint>"
SLP = f"slp-vectorizer,{CLEANUP}"
FORCED = "-slp-threshold=-1000"

_DEFINITION = re.compile(r'(?ms)^define [^@\n]*@"?([^("]+)"?\(.*?^}')
_GROUP = re.compile(r"(?m)^attributes (#\d+) = \{ (.*) \}")
_OF_THE_MACHINE = re.compile(r' ?"(target-cpu|target-features|amdgpu-no-[\w-]+)"(="[^"]*")?')
_FIELD = re.compile(r"(?m)^(?:  - )?(\w+): +'?(.*?)'?$")
_COST = re.compile(r"(?m)^Cost Model: (?:Found an estimated cost of (-?\d+)|Invalid cost) for instruction: +(.*)")


class LlvmCost(NamedTuple):
    instruction: str
    cost: int | None


def total_cost(costs: Sequence[LlvmCost]) -> int | None:
    """Without the return, which is not work; None if any is invalid."""
    work = [each.cost for each in costs if not each.instruction.startswith("ret ")]
    return None if None in work else sum(cost or 0 for cost in work)


def standalone_functions(module: str) -> dict[str, str]:
    """By name, each as `@f`, with its attributes written inline and without metadata or a CPU of its own."""
    groups = {number: _OF_THE_MACHINE.sub("", text).strip() for number, text in _GROUP.findall(module)}
    functions = {}
    for found in _DEFINITION.finditer(module):
        text = re.sub(r", ![\w.]+ !\d+|(?<=:) +; preds.*", "", found[0])
        text = re.sub(r"(?<= )#\d+", lambda group: groups.get(group[0], ""), text)
        functions[found[1]] = renamed(text, "f") + "\n"
    return functions


def in_halves(items: Sequence[Item], attempt: Callable[[Sequence[Item]], Sequence[T] | None]) -> list[T | None]:
    """`attempt`'s answer for each item. A batch that fails is halved until only the culprits get None."""
    if (answers := attempt(items) if items else []) is not None:
        return list(answers)
    half = len(items) // 2
    return in_halves(items[:half], attempt) + in_halves(items[half:], attempt) if half else [None]


@dataclass(frozen=True)
class Opt:
    """An answer is None for a function that `opt` refuses or dies on."""

    tool: Tool
    machine: Machine

    def _run(self, module: str, *options: str) -> subprocess.CompletedProcess[str]:
        return self.tool.run(*machine_flags(self.machine), *options, stdin=respelled(module, self.tool.major))

    def transform(self, functions: Sequence[str], passes: str, *options: str) -> list[str | None]:
        def attempt(batch: Sequence[str]) -> list[str] | None:
            done = self._run(joined(batch), f"-passes={passes}", *options, "-S")
            found = {} if done.returncode else standalone_functions(done.stdout)
            return [found[f"f{number}"] for number in range(len(batch))] if len(found) == len(batch) else None

        return in_halves(functions, attempt)

    def remarks(self, module: str, passes: str, of_pass: str, *options: str) -> tuple[str, list[dict[str, str]]]:
        """The module afterwards, which is empty if `opt` failed, and the fields of each remark that `of_pass` made."""
        with tempfile.NamedTemporaryFile("r", suffix=".yaml", errors="replace") as record:
            asked = [f"-passes={passes}", f"-pass-remarks-output={record.name}", f"-pass-remarks-filter={of_pass}"]
            done = self._run(module, *asked, *options, "-S")
            found = [dict(_FIELD.findall(each)) for each in record.read().split("--- !")[1:]]
        return ("" if done.returncode else done.stdout), found

    def costs(self, functions: Sequence[str], kind: CostKind) -> list[list[LlvmCost] | None]:
        """Each instruction's, by `print<cost-model>`."""

        def attempt(batch: Sequence[str]) -> list[list[LlvmCost]] | None:
            options = ["-passes=print<cost-model>", f"-cost-kind={kind}", "-disable-output"]
            done = self._run(joined(batch), *options)
            parts = (done.stdout + done.stderr).split("Printing analysis ")[1:]
            if done.returncode or len(parts) != len(batch):
                return None
            return [
                [LlvmCost(text, int(cost) if cost else None) for cost, text in _COST.findall(part)] for part in parts
            ]

        return in_halves(functions, attempt)


def find_opt(target: Target, warn: Callable[[str], None] = lambda _: None) -> Opt | None:
    """None if there is no `opt`; also, with a warning, if it is too old for our IR or for the target's CPU."""
    if target.spec.llvm is None or (tool := find_tool("opt")) is None:
        return None
    trial = "define void @f(ptr %p) {\n  ret void\n}"
    done = tool.run(*machine_flags(target.llvm.machine), f"-passes={SLP}", "-disable-output", stdin=trial)
    if done.returncode or re.search("not a recognized|unrecognized architecture", done.stderr):
        warn(f"{tool} is not used, since it refuses our IR or a target; install LLVM {MAJOR_VERSION}'s")
        return None
    return Opt(tool, target.llvm.machine)
