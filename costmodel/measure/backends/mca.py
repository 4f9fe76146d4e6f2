"""Ask llvm-mca what its scheduling model says of single instructions.

`--instruction-tables=full` prints each instruction's micro-operations, latency and resources without simulating.
It leaves out what it cannot parse or has no data for, and expands pseudo-instructions, so a no-op is written
between the questions to tell their answers apart.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from ctypes import c_int32
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from costmodel.errors import InputError
from costmodel.llvm.tools import MAJOR_VERSION, Tool
from costmodel.measure.backends.rates import Rates
from costmodel.tables.measured import DISPATCH, MeasuredCore

_NO_OPS = ("nop", "s_nop 0")
_RESOURCE = re.compile(r"(?m)^\[\d+\] +- (\w+):(\d+) *(.*)")
_ROW = re.compile(r"(?m)^ *(\d+) +(\d+) +[-\d.]+ +[*U ]*?(\d+) +(?:(\S+) +)?(\w+) +\S")
_REGION = re.compile(r"Code Region - (\d+)\s+Iterations:.*\s+Instructions:.*\s+Total Cycles: +(\d+)")
_TRIPS, _MOST_COPIES, _LONG_TRIP = (4, 16), 10, 120
"""A short loop is written out a few times, so that it too fills the core's window within the first trips."""
_USE = re.compile(r"(\w+)(?:\[(?:\d+,)?(\d+)\])?")
# AMDGPU's models dispatch one instruction a cycle, and only one that `Rates` slows holds one of these for longer.
_NEVER_BUSIEST = frozenset({"HWBranch", "HWExport", "HWLGKM", "HWRC", "HWSALU", "HWVALU", "HWTransVALU", "HWVMEM"})


class Timing(NamedTuple):
    """One machine instruction."""

    usage: tuple[tuple[str, float], ...]
    """Cycles on each resource."""
    latency: float
    advance: float
    """How many cycles late a forwarded operand may arrive; negative if it must come early."""


class Question(NamedTuple):
    mode: str
    """An instruction that must come earlier, because it sets the state that these are timed in; or empty."""
    lines: str
    """One instruction, or a few that do not assemble apart."""


class _Resource(NamedTuple):
    short_name: str
    units: int
    members: frozenset[str]
    """The resources in a group; for any other, itself."""


@dataclass(frozen=True)
class Mca:
    """llvm-mca, set to one processor."""

    tool: Tool
    triple: str
    cpu: str
    features: str
    rates: Rates
    issue_width: int = 0
    """If given, it replaces the model's dispatch width."""

    def run(self, *options: str, stdin: str, is_common: bool = False) -> tuple[str, str]:
        """Its output, which is empty if it failed, and its messages."""
        machine = [f"-mtriple={self.triple}", f"-mcpu={self.cpu}", f"-mattr={self.features}"]
        run = self.tool.ask if is_common else self.tool.run
        done = run(*machine, "--skip-unsupported-instructions=any", *options, stdin=stdin)
        return ("" if done.returncode else done.stdout), done.stderr


class SchedulingModel:
    def __init__(self, mca: Mca) -> None:
        self.mca, self.triple = mca, mca.triple
        self._no_op, width = self._find_no_op()
        table = self._tables(self._no_op)
        no_op_row = _ROW.search(table)
        if not no_op_row:
            raise InputError(f"{mca.tool} prints no instruction tables; install LLVM {MAJOR_VERSION}'s llvm-mca")
        self._no_op_opcode = no_op_row[5]
        found = _RESOURCE.findall(table)
        short_names = _short_names([name for name, _, _ in found])
        self._resources = {
            name: _Resource(short_name, int(units), frozenset(members.split(", ") if members else [name]))
            for (name, units, members), short_name in zip(found, short_names, strict=True)
        }
        self.units = {DISPATCH: mca.issue_width or width} | {
            each.short_name: each.units for each in self._resources.values()
        }
        """How many units each resource has."""
        self._timing = cache(self._read_row)

    def core(self) -> MeasuredCore:
        statistics = self.mca.run("--iterations=1", "--all-views=0", "--retire-stats", stdin=self._no_op)[0]
        window = re.search(r"Total ROB Entries: +(\d+)", statistics)
        resources = self._resources.values()
        groups = {
            group.short_name: [each.short_name for each in resources if each.members < group.members]
            for group in resources
        }
        within = {name: members for name, members in groups.items() if members}
        return MeasuredCore(int(window[1]) if window else 0, self.units, within)

    def _find_no_op(self) -> tuple[str, int]:
        """The target's no-op, and the dispatch width."""
        complaints = []
        for no_op in _NO_OPS:
            summary, said = self.mca.run(
                "--iterations=1", "--all-views=0", "--summary-view", stdin=no_op, is_common=True
            )
            if width := re.search(r"Dispatch Width: +(\d+)", summary):
                return no_op, int(width[1])
            complaints.append(said.strip().partition("\n")[0])
        if not self.mca.tool.is_ours:
            raise InputError(f"{self.mca.tool} cannot time this code; install LLVM {MAJOR_VERSION}'s llvm-mca")
        raise InputError(
            f"{self.mca.tool} cannot time code for the CPU {self.mca.cpu!r} ({complaints[0]}); "
            "set `cycles-cpu` in the target's `llvm` section to a CPU that has a scheduling model"
        )

    def _tables(self, text: str) -> str:
        options = "--instruction-tables=full", "--resource-pressure=0"
        return self.mca.run(*options, stdin=text, is_common=text == self._no_op)[0]

    def timings(self, questions: Sequence[Question]) -> list[list[Timing]]:
        """The machine instructions of each question; none if llvm-mca does not know it.

        Questions with the same mode should stand together: llvm-mca's time grows with each change of mode.
        """
        answers = self._ask(questions)
        if all(answers) or not any(question.mode for question in questions):
            return answers
        # For each instruction that llvm-mca skips, its tables show every later change of mode one line late.
        known = iter(self._ask([question for question, answer in zip(questions, answers, strict=True) if answer]))
        return [next(known) if answer else [] for answer in answers]

    def _ask(self, questions: Sequence[Question]) -> list[list[Timing]]:
        lines, mode, wanted = [], "", []
        for question in questions:
            if question.mode != mode:
                mode = question.mode
                lines += [mode, self._no_op]
                wanted.append(False)
            lines += [question.lines, self._no_op]
            wanted.append(True)
        answers: list[list[Timing]] = [[]]
        for *row, opcode in _ROW.findall(self._tables("\n".join(lines) + "\n")):
            if opcode == self._no_op_opcode:
                answers.append([])
            else:
                answers[-1].append(self._timing(*row, self.mca.rates.stated_cycles(opcode)))
        if len(answers) == len(wanted) + 1:
            return [answer for answer, keep in zip(answers, wanted, strict=False) if keep]
        if len(questions) <= 1:
            return [[] for _ in questions]
        half = len(questions) // 2
        return self._ask(questions[:half]) + self._ask(questions[half:])

    def steady_cycles(self, loops: Sequence[Question]) -> list[float | None]:
        """By simulation: what further trips add to the first few. None for code that llvm-mca cannot run."""
        copies = [min(_MOST_COPIES, math.ceil(_LONG_TRIP / (1 + lines.count("\n")))) for _, lines in loops]
        text = "".join(
            f"{mode}\n# LLVM-MCA-BEGIN {number}\n" + f"{lines}\n" * copies[number] + "# LLVM-MCA-END\n"
            for number, (mode, lines) in enumerate(loops)
        )
        totals: list[dict[int, int]] = []
        for trips in _TRIPS if loops else ():
            summary = self.mca.run(f"--iterations={trips}", "--all-views=0", "--summary-view", stdin=text)[0]
            totals.append({int(number): int(cycles) for number, cycles in _REGION.findall(summary)})
            if not summary and len(loops) > 1:
                return self.steady_cycles(loops[: len(loops) // 2]) + self.steady_cycles(loops[len(loops) // 2 :])
        return [
            round((totals[1][at] - totals[0][at]) / (_TRIPS[1] - _TRIPS[0]) / copies[at], 2)
            if all(at in each for each in totals)
            else None
            for at in range(len(loops))
        ]

    def _read_row(
        self, micro_operations: str, latency: str, bypass_latency: str, uses: str, stated: int | None
    ) -> Timing:
        """A group's printed cycles include those of its members. llvm-mca takes these off, smallest first."""
        cycles = {name: int(held or 1) for name, held in _USE.findall(uses) if name in self._resources}
        order = sorted(cycles, key=lambda name: len(self._resources[name].members))
        # AMDGPU's models count a second result, such as a carry, as a second micro-operation. It is issued once.
        usage = [(DISPATCH, 1 if self.mca.rates.units else int(micro_operations))]
        for position, name in enumerate(order):
            resource = self._resources[name]
            if cycles[name] > 0:
                for larger in order[position + 1 :]:
                    if resource.members <= self._resources[larger].members:
                        cycles[larger] -= cycles[name]
                if resource.short_name in self.mca.rates.units and cycles[name] == 1:
                    usage.append((resource.short_name, stated or self.mca.rates.cycles(int(latency))))
                elif name not in _NEVER_BUSIEST or resource.short_name in self.mca.rates.units:
                    usage.append((resource.short_name, cycles[name]))
        if stated:
            return Timing(tuple(usage), self.mca.rates.depth + stated, 0)
        # Both are printed unsigned. A model gives a negative latency to what it cannot time, as Apple's does to a
        # trap, or to what overlaps its neighbours, as Cortex-M85's does to a loop's end. Nothing waits for those.
        signed, bypass = (c_int32(int(each)).value for each in (latency, bypass_latency))
        return Timing(tuple(usage), max(signed, 0), signed - bypass)


def _short_names(names: Sequence[str]) -> list[str]:
    """Without the processor's name: `HWPort015` is `p015`, and `CortexA510UnitVALU` is `VALU`."""
    prefix = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, zip(*names, strict=False)))
    short = [name.removeprefix(prefix).replace("Port", "p") for name in names]
    short = ["p" + name if name[:1].isdigit() else name for name in short]
    return short if all(short) and len({*short, DISPATCH}) > len(names) else list(names)
