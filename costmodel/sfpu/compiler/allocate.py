"""Allocate the eight registers by colouring, after Chaitin and Briggs.

Copies are coalesced, the most often run first: all that can be, or if that cannot be coloured, those that are safe.
If neither works, values are spilled. A constant or an argument in Dst is loaded again where it is needed; anything
else is stored to Dst, from the last vector that we may use downwards. Its address counts from the row counter, so a
value that lives while that moves stays in a register.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from costmodel.sfpu.compiler.code import (
    CONST,
    END,
    FIRST_VIRTUAL,
    REPEAT,
    Code,
    MachineOp,
    is_variable,
    liveness,
    weights,
)
from costmodel.sfpu.compiler.convention import REGISTERS
from costmodel.sfpu.compiler.memory import DST_VECTORS
from costmodel.sfpu.isa.dst import RAW

_FIRST_SLOT = 2 * DST_VECTORS
"""Until they are packed, spilled values have addresses beyond Dst."""
_REACH = 4


class OutOfRegisters(Exception):
    """At `place`, the name of a value that is being computed, all of `live` are needed."""

    def __init__(self, place: str, live: list[str]) -> None:
        super().__init__(place, live)
        self.place, self.live = place, live


def _nearby(steps: list[MachineOp]) -> list[tuple[int, int]]:
    """Pairs that had better not share a register, so that other work can move into a multiply-add's gap."""
    work: list[MachineOp] = []
    start = 0
    for step in steps:
        if step.name == REPEAT:
            start = len(work)
        elif step.name == END:  # The next trip's first steps follow.
            work += work[start : start + _REACH]
        elif step.writes and not step.is_copy:
            work.append(step)
    pairs = []
    for position, step in enumerate(work):
        if step.name.startswith(("SFPMAD", "SFPADD", "SFPMUL")):
            around = work[max(position - _REACH, 0) : position + _REACH + 1]
            pairs += [(step.vd, register) for other in around for register in (other.vd, *other.reads)]
    return pairs


class _Interference:
    def __init__(self, steps: list[MachineOp]) -> None:
        self.neighbours: defaultdict[int, set[int]] = defaultdict(set)
        self.copies: Counter[tuple[int, int]] = Counter()
        self.costs: Counter[int] = Counter()
        self.nearby = _nearby(steps)
        self.across_rows: set[int] = set()
        for (step, times), live in zip(weights(steps), liveness(steps).after, strict=True):
            writes = step.writes
            if step.moves_counter:
                self.across_rows |= live
            for register in (*step.reads, *writes):
                self.costs[register] += times
            if step.is_copy and is_variable(step.vc):
                self.copies[step.vd, step.vc] += times
                live = live - {step.vc}
            for register in writes:
                others = live.union(writes) - {register}
                self.neighbours[register] |= others
                for other in others:
                    self.neighbours[other].add(register)
        for register in range(REGISTERS):
            self.neighbours[register] |= set(range(REGISTERS)) - {register}


class _Colouring:
    def __init__(self, interference: _Interference, costs: dict[int, float], *, cautious: bool) -> None:
        self.neighbours = {register: set(others) for register, others in interference.neighbours.items()}
        self.leader = {register: register for register in self.neighbours}
        self.costs = dict(costs)
        self.partners: defaultdict[int, list[int]] = defaultdict(list)
        apart = [pair for pair, _ in interference.copies.most_common() if not self._coalesce(*pair, cautious)]
        for a, b in apart:
            self.partners[self._find(a)].append(self._find(b))
            self.partners[self._find(b)].append(self._find(a))
        self.rivals: defaultdict[int, list[int]] = defaultdict(list)
        for a, b in interference.nearby:
            self.rivals[self._find(a)].append(self._find(b))
            self.rivals[self._find(b)].append(self._find(a))
        self.colours = {register: register for register in range(REGISTERS)}
        self.uncoloured = [register for register in reversed(list(self._simplified())) if not self._colour(register)]

    def _find(self, register: int) -> int:
        while (leader := self.leader[register]) != register:
            self.leader[register] = register = self.leader[leader]
        return register

    def _coalesce(self, a: int, b: int, cautious: bool) -> bool:
        kept, gone = sorted((self._find(a), self._find(b)))
        neighbours = self.neighbours
        if kept == gone or gone in neighbours[kept]:
            return kept == gone
        if cautious and (kept < REGISTERS or not self._is_safe(kept, gone)):
            return False
        for other in neighbours[gone]:
            neighbours[other].discard(gone)
            neighbours[other].add(kept)
        neighbours[kept] |= neighbours.pop(gone)
        self.leader[gone] = kept
        self.costs[kept] = self.costs.get(kept, 0) + self.costs.get(gone, 0)
        return True

    def _is_safe(self, a: int, b: int) -> bool:
        """Briggs's test, or George's."""
        neighbours = self.neighbours
        crowded = [{other for other in neighbours[each] if len(neighbours[other]) >= REGISTERS} for each in (a, b)]
        return len(crowded[0] | crowded[1]) < REGISTERS or crowded[0] <= neighbours[b] or crowded[1] <= neighbours[a]

    def _simplified(self) -> Iterator[int]:
        degrees = {register: len(others) for register, others in self.neighbours.items() if register >= FIRST_VIRTUAL}
        easy = sorted(register for register, degree in degrees.items() if degree < REGISTERS)
        by_cost = iter(sorted(degrees, key=lambda each: self.costs.get(each, 0) / (degrees[each] or 1)))
        while degrees:
            register = easy.pop() if easy else next(each for each in by_cost if each in degrees)
            del degrees[register]
            yield register
            for other in self.neighbours[register]:
                if other in degrees:
                    degrees[other] -= 1
                    if degrees[other] == REGISTERS - 1:
                        easy.append(other)

    def _colour(self, register: int) -> bool:
        """That of a partner in a copy; or else the one that leaves the scheduler most freedom."""
        taken = set(map(self.colours.get, self.neighbours[register]))
        if not (free := [each for each in range(REGISTERS) if each not in taken]):
            return False
        liked = [each for each in map(self.colours.get, self.partners[register]) if each is not None and each in free]
        shared = [] if liked else list(map(self.colours.get, self.rivals[register]))
        self.colours[register] = liked[0] if liked else min(free, key=shared.count)
        return True

    def assignment(self) -> dict[int, int]:
        return {register: self.colours[self._find(register)] for register in self.leader}

    def members(self, leaders: Collection[int]) -> list[list[int]]:
        groups: dict[int, list[int]] = {leader: [] for leader in leaders}
        for register in self.leader:
            groups.get(self._find(register), []).append(register)
        return list(groups.values())


def allocate(code: Code, *, may_spill: bool, free_vectors: int) -> Code:
    steps, first_reload = code.steps, len(code.names)
    spilled: list[str] = []
    while True:
        interference = _Interference(steps)
        sources = _reloadable(steps, first_reload)
        stuck = interference.across_rows.difference(sources).union(range(first_reload, len(code.names)))
        costs = {
            register: 1e30 if register in stuck else cost / 4 if register in sources else float(cost)
            for register, cost in interference.costs.items()
        }
        for cautious in (False, True):
            colouring = _Colouring(interference, costs, cautious=cautious)
            if not colouring.uncoloured:
                names = colouring.assignment()
                steps = [step.renamed(names) for step in steps]
                steps, vectors = _packed([step for step in steps if not (step.is_copy and step.vd == step.vc)])
                if vectors > free_vectors:
                    raise _crowded(code, code.steps)
                return replace(code, steps=steps, spilled=tuple(dict.fromkeys(spilled)), spill_vectors=vectors)
        groups = _victims(colouring, interference, stuck)
        again = [register for group in groups for register in group if register in sources]
        stored = [group for group in groups if not any(register in sources for register in group)]
        if not groups or (stored and not may_spill and not (again := again or list(sources))):
            raise _crowded(code, steps)
        slots = {} if again else {r: _FIRST_SLOT + group[0] for group in stored for r in group}
        spilled += [code.names[register] for register in slots]
        steps = _spilled(code, steps, {register: sources[register] for register in again}, slots)


def _is_ours(step: MachineOp, *names: str) -> bool:
    return step.name in names and not step.is_effect


def _reloadable(steps: list[MachineOp], first_reload: int) -> dict[int, MachineOp]:
    """Registers that only ever hold one constant or argument. A spilled value will not do: it may be stored anew."""
    written = Counter(register for step in steps for register in step.writes)
    fixed = (step for step in steps if step.name == CONST or (_is_ours(step, "SFPLOAD") and step.imm < _FIRST_SLOT))
    return {step.vd: step for step in fixed if written[step.vd] == 1 and FIRST_VIRTUAL <= step.vd < first_reload}


def _victims(colouring: _Colouring, interference: _Interference, stuck: set[int]) -> list[list[int]]:
    """For a value that is `stuck` in a register, its longest-lived neighbour goes instead."""
    groups = [[each for each in group if each not in stuck] for group in colouring.members(colouring.uncoloured)]
    if any(groups):
        return [group for group in groups if group]
    around = colouring.members(colouring.neighbours[colouring.uncoloured[0]])
    candidates = [each for group in around for each in group if each >= FIRST_VIRTUAL and each not in stuck]
    return [[max(candidates, key=lambda each: len(interference.neighbours[each]))]] if candidates else []


def _crowded(code: Code, steps: list[MachineOp]) -> OutOfRegisters:
    step, live = max(
        zip(steps, liveness(steps).after, strict=True), key=lambda pair: (len(pair[1]), bool(pair[0].comment))
    )
    return OutOfRegisters(step.comment, [code.names[register] for register in sorted(live)])


def _spilled(
    code: Code, steps: list[MachineOp], sources: dict[int, MachineOp], slots: dict[int, int]
) -> list[MachineOp]:
    def load(register: int, to: int) -> MachineOp:
        comment = f"reload {code.names[register]}"
        return (
            sources[register]._replace(vd=to)
            if register in sources
            else MachineOp("SFPLOAD", to, imm=slots[register], mode=RAW, comment=comment)
        )

    def store(register: int, source: int) -> MachineOp:
        return MachineOp("SFPSTORE", source, imm=slots[register], mode=RAW, comment=f"spill {code.names[register]}")

    gone = sources.keys() | slots.keys()
    result: list[MachineOp] = []
    for step in steps:
        if step.holds:
            step = step._replace(holds=tuple(register for register in step.holds if register not in gone))
        reads, writes = ([r for r in dict.fromkeys(each) if r in gone] for each in (step.reads, step.writes))
        if not (reads or writes):
            result.append(step)
        elif writes and (writes[0] in sources or (step.is_copy and slots.get(step.vc) == slots[step.vd])):
            continue
        elif step.is_copy and not writes:
            result.append(load(step.vc, step.vd))
        elif step.is_copy and not reads and is_variable(step.vc):
            result.append(store(step.vd, step.vc))
        else:
            names = {register: code.fresh(code.names[register]) for register in (*reads, *writes)}
            result += [load(register, names[register]) for register in reads]
            result.append(step.renamed(names))
            result += [store(register, names[register]) for register in writes]
    return result


def _packed(steps: list[MachineOp]) -> tuple[list[MachineOp], int]:
    """Values share a vector of Dst if one is done with before the other is stored, and no loop has both."""
    spans: dict[int, tuple[int, int]] = {}
    time = depth = 0
    for step in steps:
        depth += (step.name == REPEAT) - (step.name == END)
        time += not depth
        if _is_ours(step, "SFPLOAD", "SFPSTORE") and step.imm >= _FIRST_SLOT:
            spans[step.imm] = spans.get(step.imm, (time,))[0], time
    busy_until: list[int] = []
    addresses = {}
    for slot, (start, end) in spans.items():
        vector = next((number for number, until in enumerate(busy_until) if until < start), len(busy_until))
        busy_until[vector : vector + 1] = [end]
        addresses[slot] = 2 * (DST_VECTORS - 1 - vector)
    moved = [s._replace(imm=addresses.get(s.imm, s.imm)) if _is_ours(s, "SFPLOAD", "SFPSTORE") else s for s in steps]
    return moved, len(busy_until)
