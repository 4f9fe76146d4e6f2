"""Count a program's instructions and cycles, and find its hazards. Repeats are multiplied out, not run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from costmodel.sfpu import isa
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.flag_stack import stack_use
from costmodel.sfpu.nops import Path, needless_nops
from costmodel.sfpu.pipeline import InFlight, issue, repeat
from costmodel.sfpu.program import (
    GENERAL_REGISTERS,
    Instruction,
    Node,
    Note,
    Program,
    Repeat,
    executions,
    instruction_count,
)


@dataclass(frozen=True)
class LineCount:
    """What a line executes over the whole program. `cycles` includes its `stalls`."""

    line: int
    instructions: int
    cycles: int
    stalls: int
    instruction: Instruction


@dataclass(frozen=True)
class LoopCount:
    """One trip, once the loop is under way; the mean trip if they differ. `depth` is 0 at the top."""

    line: int
    depth: int
    trips: int
    instructions: float
    cycles: float


@dataclass(frozen=True)
class Count:
    """The program's end cuts the count: the wait for a last, late result belongs to whatever follows."""

    target: str
    instructions: int
    cycles: int
    lines: tuple[LineCount, ...]
    loops: tuple[LoopCount, ...]
    hazards: tuple[Note, ...]
    needless_nops: tuple[int, ...]
    flag_stack_depth: int
    registers_used: tuple[int, ...]
    recording_cycles: int
    stores: int


# Cycles and stalls, by line.
_Tally = tuple[Counter[int], Counter[int]]


class _Timer:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.hazards: dict[Note, None] = {}
        self.trip_cycles: dict[Path, int] = {}
        self._known: dict[tuple[Path, tuple[InFlight, ...]], tuple[tuple[InFlight, ...], _Tally]] = {}

    def time(
        self, body: tuple[Node, ...], path: Path, in_flight: tuple[InFlight, ...]
    ) -> tuple[tuple[InFlight, ...], _Tally]:
        key = path, in_flight
        if key in self._known:
            return self._known[key]
        cycles, stalls = Counter[int](), Counter[int]()
        for position, node in enumerate(body):
            if isinstance(node, Instruction):
                issued = issue(self.chip, in_flight, node)
                in_flight = issued.in_flight
                cycles[node.line] += issued.cycles
                stalls[node.line] += issued.stall
                self.hazards.update(dict.fromkeys(issued.hazards))
            elif node.passes:
                here = (*path, position)
                in_flight, trips = repeat(node.passes, in_flight, partial(self.time, node.body, here))
                for (trip_cycles, trip_stalls), times in trips:
                    cycles.update({line: n * times for line, n in trip_cycles.items()})
                    stalls.update({line: n * times for line, n in trip_stalls.items()})
                    self.trip_cycles[here] = trip_cycles.total()
        self._known[key] = in_flight, (cycles, stalls)
        return self._known[key]

    def loops(self, body: tuple[Node, ...], path: Path = ()) -> Iterator[LoopCount]:
        for position, node in enumerate(body):
            if isinstance(node, Repeat) and node.trips:
                here = (*path, position)
                totals = instruction_count(node.body), self.trip_cycles[here]
                trips = node.trips if node.unrolled else 1
                instructions, cycles = (n / trips if n % trips and n < 2**53 else n // trips for n in totals)
                yield LoopCount(node.line, len(path), node.trips, instructions, cycles)
                yield from self.loops(node.body, here)


def count(program: Program, chip: Chip) -> Count:
    timer = _Timer(chip)
    _, (cycles, stalls) = timer.time(program.body, (), ())
    executed: Counter[int] = Counter()
    first: dict[int, Instruction] = {}
    registers: set[int] = set()
    for instruction, times in executions(program.body):
        executed[instruction.line] += times
        first.setdefault(instruction.line, instruction)
        registers |= isa.reads(instruction) | isa.writes(instruction)
    stack = stack_use(program.body)
    hazards = [*timer.hazards, *filter(None, [stack.fault])]
    return Count(
        target=chip.name,
        instructions=executed.total(),
        cycles=cycles.total(),
        lines=tuple(LineCount(line, executed[line], cycles[line], stalls[line], first[line]) for line in sorted(first)),
        loops=tuple(_once_each(timer.loops(program.body))),
        hazards=tuple(sorted(hazards, key=lambda hazard: hazard.line)),
        needless_nops=tuple(needless_nops(program, chip)),
        flag_stack_depth=stack.depth,
        registers_used=tuple(sorted(registers.intersection(GENERAL_REGISTERS))),
        recording_cycles=program.recording_cycles,
        stores=sum(times for each, times in executions(program.body) if each.name == "SFPSTORE"),
    )


def _once_each(loops: Iterator[LoopCount]) -> Iterator[LoopCount]:
    """Calls and unrolling copy a loop of the listing. Loops that have no line are all kept."""
    seen = set()
    for loop in loops:
        if not loop.line or loop not in seen:
            seen.add(loop)
            yield loop
