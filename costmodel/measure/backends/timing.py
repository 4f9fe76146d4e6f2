"""Cycles of machine code, by llvm-mca's scheduling models.

Block reciprocal throughput is the time of the busiest resource, and each instruction adds its own cycles to each
resource. So llvm-mca is asked once about each distinct instruction, and the sums are made here. Code with
branches is timed as if every instruction ran once, in order.

On AMDGPU a simulation can report less: LLVM 22's in-order pipeline leaves out of its summary an instruction that
finishes while one of two micro-operations is being issued. These sums count every instruction.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from costmodel.measure.backends.mca import Question, SchedulingModel, Timing
from costmodel.measure.backends.operands import Flow, flow_reader
from costmodel.measure.backends.protocol import Cycles, Failure
from costmodel.measure.backends.timed import TimedModel
from costmodel.measure.counting import Compiled, MachineLoop
from costmodel.tti.schedule import Task

Model = SchedulingModel | TimedModel

_CALL_LATENCY = 100  # What llvm-mca assumes.
_GUESS = Timing((), latency=1, advance=0)
_LOCAL_LABEL = re.compile(r"(\.L[A-Za-z_]+)\d+(?:_\d+)?")
_VECTOR_TYPE = re.compile(r"vseti?vli .*?(e\d+, mf?\d)")
_PREDICATES = re.compile(r"(?:i|vps?)(t[te]{0,3})[ .\n]")


class _Timed(NamedTuple):
    timing: Timing
    flow: Flow
    guessed: str

    @property
    def task(self) -> Task:
        (_, latency, advance), (writes, reads, late_reads, _) = self.timing, self.flow
        inputs = [(each, latency) for each in reads] + [(each, latency - advance) for each in late_reads]
        return Task(writes, latency, inputs)


def time_code(model: Model, codes: Sequence[Compiled]) -> list[Cycles | Failure]:
    keys = [(code.work, None if code.before is None else _mode_after(code.before)) for code in codes]
    asked = {key: _questions(key[0], key[1] or "") for key in dict.fromkeys(keys)}
    # Instructions that change the mode go after those that are timed without one.
    distinct = sorted({*chain.from_iterable(asked.values())}, key=lambda q: (q[0], q[1].startswith("vset"), q[1]))
    timings = model.timings([Question(*question) for question in distinct])
    read_flow = cache(flow_reader(model.triple))
    steps = {question: _steps(question[1], each, read_flow) for question, each in zip(distinct, timings, strict=True)}
    timed = {
        key: _time([step for question in questions for step in steps[question]], model, key[1] is not None)
        for key, questions in asked.items()
    }
    return [timed[key] for key in keys]


def _mode_after(work: Sequence[str]) -> str:
    found = next(filter(None, map(_VECTOR_TYPE.match, reversed(work))), None)
    return f"vsetvli zero, zero, {found[1]}, ta, ma" if found else ""


def time_trips(model: Model, loops: Sequence[MachineLoop]) -> list[float | None]:
    """A loop is timed under the last vector type that was set before it.

    Timed instructions are not simulated: a trip lasts as long as its busiest unit, or its slowest recurrence.
    """
    if isinstance(model, TimedModel):
        timed = time_code(model, [Compiled("", 0, loop.work, "", before=loop.before) for loop in loops])
        return [round(max(each.throughput, each.carried), 2) if isinstance(each, Cycles) else None for each in timed]
    asked = [Question(_mode_after(loop.before), "\n".join(loop.work)) for loop in loops]
    distinct = list(dict.fromkeys(asked))
    cycles = dict(zip(distinct, model.steady_cycles(distinct), strict=True))
    return [cycles[question] for question in asked]


def _questions(work: Sequence[str], mode: str) -> list[tuple[str, str]]:
    """The fields of a `Question` for each instruction.

    A RISC-V vector instruction is timed under the last vector type set, and Arm's prefixes stay with what they govern.
    """
    questions = []
    lines = iter(work)
    for line in lines:
        if line[0] in "iv":
            if _VECTOR_TYPE.match(line):
                mode = _mode_after([line])
            elif block := _PREDICATES.match(line + "\n"):
                line = "\n".join([line, *(following for _, following in zip(block[1], lines, strict=False))])
        elif line.startswith("movprfx"):
            line += "\n" + next(lines, "")
        if ".L" in line:
            line = _LOCAL_LABEL.sub(r"\1", line)
        questions.append((mode if line[0] == "v" and not line.startswith("vset") else "", line))
    return questions


def _steps(text: str, timings: list[Timing], read_flow: Callable[[str], Flow]) -> list[_Timed]:
    lines = text.split("\n")
    if len(timings) == len(lines):
        return [_Timed(timing, read_flow(line), "") for timing, line in zip(timings, lines, strict=True)]
    if len(timings) > len(lines) == 1:  # A pseudo-instruction, whose parts run one after the other.
        usage = tuple(chain.from_iterable(timing.usage for timing in timings))
        return [_Timed(Timing(usage, sum(timing.latency for timing in timings), 0), read_flow(text), "")]
    return [_Timed(_GUESS, read_flow(line), line) for line in lines]


def _time(steps: Sequence[_Timed], model: Model, is_trip: bool) -> Cycles | Failure:
    guessed = tuple(step.guessed for step in steps if step.guessed)
    if steps and len(guessed) == len(steps):
        return Failure(f"llvm-mca knows none of its instructions, such as `{guessed[0]}`")
    busy: dict[str, float] = {}
    for usage, times in Counter(step.timing.usage for step in steps).items():
        for resource, cycles in usage:
            busy[resource] = busy.get(resource, 0) + cycles * times
    pressure = {resource: busy[resource] / model.units[resource] for resource in sorted(busy) if busy[resource]}
    carried = _critical_path([*steps] * 3) - _critical_path([*steps] * 2) if is_trip else 0
    latency, tasks = float(_critical_path(steps)), [step.task for step in steps]
    return Cycles(max(pressure.values(), default=0.0), pressure, latency, guessed, carried, tasks)


def _critical_path(steps: Sequence[_Timed]) -> float:
    """A call waits for all that comes before it, and all that follows waits for the call."""
    ready: dict[str, float] = {}
    earliest = longest = 0.0
    for (_, latency, advance), (writes, reads, late_reads, is_call), _ in steps:
        if is_call:
            earliest = longest = longest + _CALL_LATENCY
            continue
        start = earliest
        for register in reads:
            if (time := ready.get(register, 0)) > start:
                start = time
        for register in late_reads:
            if (time := ready.get(register, 0) - advance) > start:
                start = time
        end = start + latency
        for register in writes:
            ready[register] = end
        if end > longest:
            longest = end
    return longest
