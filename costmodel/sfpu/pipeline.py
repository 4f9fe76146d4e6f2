"""Issue instructions one by one, and carry the pipeline's state through repeats without running them."""

from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import NamedTuple, TypeVar

from costmodel.sfpu import isa
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.program import Instruction, Item, Note, Path

State = TypeVar("State", bound=Hashable)
Result = TypeVar("Result")


class InFlight(NamedTuple):
    """An instruction that delivers `remaining` cycles after the next issue slot begins."""

    instruction: Instruction
    line: int
    remaining: int


class Issue(NamedTuple):
    """`cycles` is the instruction's charge: its `stall`, its slot, and any further cycles for which it blocks
    the unit. An SFPNOP that hides in those further cycles is charged nothing.
    """

    cycles: int
    stall: int
    hazards: tuple[Note, ...]
    in_flight: tuple[InFlight, ...]


def waiting(chip: Chip, in_flight: tuple[InFlight, ...], instruction: Instruction) -> int:
    """The cycles for which the chip holds the instruction back."""
    return max((e.remaining for e in in_flight if chip.waits(e.instruction, instruction)), default=0)


def issue(chip: Chip, in_flight: tuple[InFlight, ...], instruction: Instruction) -> Issue:
    """Issue one instruction. Start with nothing in flight, and pass each result's `in_flight` to the next."""
    wait = waiting(chip, in_flight, instruction)
    paid = max((e.remaining for e in in_flight if chip.cycles(e.instruction) > 1), default=0)
    hazards = [
        _hazard(instruction, fault, earlier, earlier.remaining - wait)
        for earlier in in_flight
        if earlier.remaining > wait and (fault := chip.hazard(earlier.instruction, instruction))
    ]
    timing = chip.timing(instruction)
    if timing.unsafe:
        message = f"{instruction.name} mode {instruction.mode} {timing.unsafe} on {chip.name}"
        hazards.append(Note(instruction.line, message, frozenset() if instruction.name == "SFPSHFT2" else None))
    later = [e._replace(remaining=e.remaining - wait - 1) for e in in_flight if e.remaining > wait + 1]
    if timing.latency > 1:
        later.append(InFlight(instruction, instruction.line, timing.latency - 1))
    cycles = max(wait + chip.cycles(instruction) - paid, 0)
    return Issue(cycles, max(wait - paid, 0), tuple(hazards), tuple(later))


def _hazard(instruction: Instruction, fault: str, earlier: InFlight, missing: int) -> Note:
    where = f"line {earlier.line}"
    if earlier.line >= instruction.line > 0 and earlier.instruction.calls == instruction.calls:
        where += "" if earlier.line == instruction.line else ", the trip before"
    route = f", reached from line {instruction.calls[0]}," if instruction.calls else ""
    stale = isa.writes(earlier.instruction) & isa.reads(instruction)
    remedy = "an SFPNOP" if missing == 1 else f"{missing} SFPNOPs"
    return Note(
        instruction.line,
        f"{instruction.name}{route} {fault} before {earlier.instruction.name} ({where}) has delivered; "
        f"put {remedy} or other work between them",
        stale if stale and fault.startswith("reads L") else None,
    )


def repeat(
    passes: int, state: State, one_pass: Callable[[State], tuple[State, Result]]
) -> tuple[State, list[tuple[Result, int]]]:
    """The state after `passes` passes, and each distinct pass's result with how often it occurs.

    A pass depends only on the state before it, so once a state comes round again the rest is arithmetic.
    """
    first_seen: dict[State, int] = {}
    results: list[Result] = []
    while len(results) < passes and state not in first_seen:
        first_seen[state] = len(results)
        state, result = one_pass(state)
        results.append(result)
    if len(results) == passes:
        return state, [(result, 1) for result in results]
    start = first_seen[state]
    rounds, extra = divmod(passes - start, len(results) - start)
    times = [1 if n < start else rounds + (n - start < extra) for n in range(len(results))]
    return list(first_seen)[start + extra], list(zip(results, times, strict=True))


def sweep(body: tuple[Item, ...], start: State, step: Callable[[Path, Instruction, State], State]) -> State:
    """The state at the end. `step` sees each instruction in every state that reaches it, but not on every trip."""
    bodies: dict[Path, tuple[Item, ...]] = {(): body}

    @cache
    def walk(path: Path, state: State) -> tuple[State, None]:
        for position, node in enumerate(bodies[path]):
            here = (*path, position)
            if isinstance(node, Instruction):
                state = step(here, node, state)
            else:
                bodies[here] = node.body
                state, _ = repeat(node.passes, state, partial(walk, here))
        return state, None

    return walk((), start)[0]
