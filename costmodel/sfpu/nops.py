"""Which SFPNOPs a program needs.

Both questions here, which SFPNOPs can go and where to put new ones, start from the same list of needs: for
each pair of instructions that would be a hazard without SFPNOPs, how many it lacks and which ones lie between
the two. Instructions are never reordered, and trips never peeled. A timed SFPNOP counts as any other instruction, and
no SFPNOP is put among timed slots, since that would shift SFPLOADMACRO's schedule.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from costmodel.sfpu.chip import Chip
from costmodel.sfpu.covering import Need, cheapest_cover
from costmodel.sfpu.pipeline import sweep
from costmodel.sfpu.program import Instruction, Item, Path, Program, Repeat, executions, rewritten

NOP = Instruction("SFPNOP")

# How many names of SFPNOPs may be carried past others while needs are listed: in all, and more for each SFPNOP.
_WORK, _WORK_A_NOP = 100_000, 20


class _Need(NamedTuple):
    """`between` names an SFPNOP as often as it runs between the pair."""

    slots: int
    between: tuple[Path, ...]

    def lacks(self, placed: Mapping[Path, int]) -> int:
        return self.slots - sum(placed.get(path, 0) for path in self.between)


# Instructions that have not delivered, each with what a reader of its result would need now.
_Pending = tuple[tuple[Instruction, _Need], ...]


def is_nop(node: Item) -> bool:
    """Whether it is an SFPNOP that can only be there for a late result."""
    return isinstance(node, Instruction) and node.name == NOP.name and not node.role


class _TooManyWays(Exception):
    """Deep repeats and long latencies multiply the ways from one instruction to another."""


def _needs(body: tuple[Item, ...], chip: Chip) -> list[_Need]:
    """Where the whole list would be too long, each need names only its first SFPNOPs: as many as would meet it."""
    try:
        return _find_needs(body, chip, _WORK + _WORK_A_NOP * sum(1 for _ in _nops(body)))
    except _TooManyWays:
        return _find_needs(body, chip, None)


def _find_needs(body: tuple[Item, ...], chip: Chip, work: int | None) -> list[_Need]:
    """Every instruction counts as one slot, stalls aside, so a need that is met is safe on any timing."""
    found: dict[_Need, None] = {}
    hazard = cache(chip.hazard)

    def step(here: Path, node: Instruction, pending: _Pending) -> _Pending:
        nonlocal work
        if not is_nop(node):
            found.update((need, None) for earlier, need in pending if hazard(earlier, node))
            return _after(pending, node, chip)
        if work is not None and (work := work - sum(len(need.between) for _, need in pending)) < 0:
            raise _TooManyWays
        return tuple((earlier, _passing(need, here, first_only=work is None)) for earlier, need in pending)

    nothing: _Pending = ()
    sweep(body, nothing, step)
    return list(found)


def _passing(need: _Need, nop: Path, *, first_only: bool) -> _Need:
    named = len(need.between) if first_only else need.between.count(nop)
    return need if named >= need.slots else _Need(need.slots, (*need.between, nop))


def _after(pending: _Pending, instruction: Instruction, chip: Chip) -> _Pending:
    """Whatever delivers while `instruction` waits for it, or blocks the unit, is no longer pending."""
    cycles = chip.cycles(instruction)
    remaining = tuple(
        (earlier, _Need(need.slots - 1, need.between))
        for earlier, need in pending
        if need.slots > cycles and not chip.waits(earlier, instruction)
    )
    late = chip.timing(instruction).latency - cycles
    return (*remaining, (instruction, _Need(late, ()))) if late else remaining


def _nops(body: tuple[Item, ...], path: Path = (), times: int = 1) -> Iterator[tuple[Path, Instruction, int]]:
    """Each SFPNOP that runs, and how often."""
    for position, node in enumerate(body):
        if isinstance(node, Repeat):
            yield from _nops(node.body, (*path, position), times * node.passes)
        elif is_nop(node) and times:
            yield (*path, position), node, times


def _by_nop(needs: list[_Need]) -> dict[Path, list[_Need]]:
    served = defaultdict(list)
    for need in needs:
        for path in set(need.between):
            served[path].append(need)
    return served


def needless_nops(program: Program, chip: Chip) -> list[int]:
    """The lines whose SFPNOPs can all go together without making a hazard, or making one worse."""
    served = _by_nop(_needs(program.body, chip))
    placed: Counter[Path] = Counter()
    paths_at, runs = defaultdict(list), Counter[int]()
    for path, nop, times in _nops(program.body):
        placed[path] = 1
        paths_at[nop.line].append(path)
        runs[nop.line] += times
    needless = []
    for line in sorted(paths_at, key=lambda line: (runs[line], line), reverse=True):
        placed.subtract(paths_at[line])
        if any(need.lacks(placed) > 0 for path in paths_at[line] for need in served[path]):
            placed.update(paths_at[line])
        else:
            needless.append(line)
    return sorted(needless)


def without_nops(body: tuple[Item, ...]) -> tuple[Item, ...]:
    """Also without the repeats that are then empty."""
    nodes = (replace(n, body=without_nops(n.body)) if isinstance(n, Repeat) else n for n in body)
    return tuple(node for node in nodes if (node.body if isinstance(node, Repeat) else not is_nop(node)))


def gaps(body: tuple[Item, ...]) -> Iterator[tuple[list[Instruction], Item | None]]:
    """The places between the nodes of a body: the SFPNOPs in each, and the node after it, if any."""
    nops: list[Instruction] = []
    for node in body:
        if without_nops((node,)):
            yield nops, node
            nops = []
        elif isinstance(node, Instruction):
            nops.append(node)
    yield nops, None


def _with_a_nop_in_each_gap(body: tuple[Item, ...]) -> tuple[Item, ...]:
    """An SFPNOP that was there already stands for its gap, and keeps its line."""
    nodes: list[Item] = []
    for nops, node in gaps(body):
        nodes.append(nops[0] if nops else NOP)
        if node is not None:
            nodes.append(replace(node, body=_with_a_nop_in_each_gap(node.body)) if isinstance(node, Repeat) else node)
    return tuple(nodes)


def _among_timed_slots(body: tuple[Item, ...], path: Path = ()) -> Iterator[Path]:
    """The gaps before a timed instruction, and at the end of a repeat that has one."""
    is_timed = [any(each.role == "timed" for each, _ in executions((node,))) for node in body]
    for position, node in enumerate(body):
        if isinstance(node, Repeat):
            yield from _among_timed_slots(node.body, (*path, position))
        elif position + 1 == len(body):
            yield from [(*path, position)] * any(is_timed)
        elif is_timed[position + 1]:
            first = next(each for each, _ in executions(body[position + 1 :]) if not is_nop(each))
            yield from [(*path, position)] * (first.role == "timed")


def fix_nops(program: Program, chip: Chip) -> Program:
    """The program with the SFPNOPs that its hazards need, placed so that the fewest run.

    Ties go to the fewest written, then to those that were there already, then to a loop's end over its start.
    """
    body = _with_a_nop_in_each_gap(program.body)
    places, prices, closed = {}, {}, set(_among_timed_slots(body))
    for place, (path, nop, times) in enumerate(_nops(body)):
        if path not in closed or nop is not NOP:
            places[path], prices[place] = place, (times, 1, int(nop is NOP), int(path[-1] == 0), -place)
    needs = [Need(need.slots, tuple(places[at] for at in need.between if at in places)) for need in _needs(body, chip)]
    placed = cheapest_cover([need for need in needs if need.places], prices)
    wanted = Counter({path: placed[place] for path, place in places.items()})
    return replace(program, body=rewritten(body, lambda at, node: [node] * (wanted[at] if is_nop(node) else 1)))
