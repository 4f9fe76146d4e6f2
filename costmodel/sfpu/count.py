"""Count a program's instructions and cycles, and find its hazards. Repeats are multiplied out, not run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from costmodel.sfpu import isa
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.findings import findings
from costmodel.sfpu.flag_stack import stack_use
from costmodel.sfpu.macros import STORE, Cycle, Sequencer, configures, unit_of
from costmodel.sfpu.nops import needless_nops
from costmodel.sfpu.pipeline import repeat
from costmodel.sfpu.program import (
    GENERAL_REGISTERS,
    Instruction,
    Item,
    Note,
    Path,
    Program,
    Repeat,
    executions,
    instruction_count,
)
from costmodel.sfpu.unit import State, drain, step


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
    """The program's end cuts the count: the wait for a last, late result belongs to whatever follows.

    `cycles` are the vector unit's. `issue_cycles` is the least time once the front end and the driving core count too.
    """

    target: str
    instructions: int
    cycles: int
    lines: tuple[LineCount, ...]
    loops: tuple[LoopCount, ...]
    hazards: tuple[Note, ...]
    warnings: tuple[Note, ...]
    """What a kernel counts on, or leaves behind, and should not."""
    waived: tuple[Note, ...]
    needless_nops: tuple[int, ...]
    flag_stack_depth: int
    registers_used: tuple[int, ...]
    recording_cycles: int
    stores: int
    pushes: int
    driver_cycles: int
    issue_cycles: int
    code_size: int
    outgrown_cache: int
    """The size of the driving core's cache, if the code does not fit in it; else 0."""
    estimated: bool


# Cycles, stalls and scheduled stores, by line.
_Tally = tuple[Counter[int], Counter[int], Counter[int]]


class _Timer:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.hazards: dict[Note, None] = {}
        self.trip_cycles: dict[Path, int] = {}
        self._known: dict[tuple[Path, State], tuple[State, _Tally]] = {}

    def time(self, body: tuple[Item, ...], path: Path, state: State) -> tuple[State, _Tally]:
        key = path, state
        if key in self._known:
            return self._known[key]
        tally = cycles, stalls, stores = Counter[int](), Counter[int](), Counter[int]()
        for position, node in enumerate(body):
            if isinstance(node, Instruction):
                state, charge, stall, hazards, passed = step(self.chip, state, node)
                cycles[node.line] += charge
                stalls[node.line] += stall
                stores.update(_scheduled_stores(passed))
                self.hazards.update(dict.fromkeys(hazards))
            elif node.passes:
                here = (*path, position)
                state, trips = repeat(node.passes, state, partial(self.time, node.body, here))
                for trip, times in trips:
                    for total, part in zip(tally, trip, strict=True):
                        total.update({line: n * times for line, n in part.items()})
                    self.trip_cycles[here] = trip[0].total()
        self._known[key] = state, tally
        return self._known[key]

    def loops(self, body: tuple[Item, ...], path: Path = ()) -> Iterator[LoopCount]:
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
    start = State(Sequencer(chip.architecture) if configures(program.body) else None)
    end, (cycles, stalls, stores) = timer.time(program.body, (), start)
    last_cycles, last_hazards = drain(chip, end)
    stores.update(_scheduled_stores(last_cycles))
    driver = program.driver
    driver_cycles = -(-driver.pushes // chip.push_width) + driver.other_cycles
    executed: Counter[int] = Counter()
    first: dict[int, Instruction] = {}
    registers: set[int] = set()
    for instruction, times in executions(program.body):
        executed[instruction.line] += times
        first.setdefault(instruction.line, instruction)
        registers |= isa.reads(instruction) | isa.writes(instruction)
    stack = stack_use(program.body)
    found = [*timer.hazards, *last_hazards, *filter(None, [stack.fault])]
    all_stores = stores.total() + sum(times for each, times in executions(program.body) if unit_of(each) == STORE)
    hazards, warnings, waived = findings(program, chip, found, stores=all_stores > 0, schedules_stores=bool(stores))
    return Count(
        target=chip.name,
        instructions=executed.total(),
        cycles=cycles.total(),
        lines=tuple(LineCount(line, executed[line], cycles[line], stalls[line], first[line]) for line in sorted(first)),
        loops=tuple(_once_each(timer.loops(program.body))),
        hazards=hazards,
        warnings=warnings,
        waived=waived,
        needless_nops=tuple(needless_nops(program, chip)),
        flag_stack_depth=stack.depth,
        registers_used=tuple(sorted(registers.intersection(GENERAL_REGISTERS))),
        recording_cycles=program.recording_cycles,
        stores=all_stores,
        pushes=driver.pushes,
        driver_cycles=driver_cycles,
        issue_cycles=max(cycles.total() + program.recording_cycles, driver_cycles),
        code_size=driver.code_size,
        outgrown_cache=chip.code_cache if driver.code_size > chip.code_cache else 0,
        estimated=program.estimated,
    )


def _scheduled_stores(cycles: Iterable[Cycle]) -> list[int]:
    return [work.line for cycle in cycles for work in cycle.work if work.is_scheduled and work.unit == STORE]


def _once_each(loops: Iterator[LoopCount]) -> Iterator[LoopCount]:
    """Calls and unrolling copy a loop of the listing. Loops that have no line are all kept."""
    seen = set()
    for loop in loops:
        if not loop.line or loop not in seen:
            seen.add(loop)
            yield loop
