"""Each instruction's throughput, latency and units on this processor, from times alone.

Units are found as by Abel and Reineke ("uops.info", 2019) and Derumigny et al. ("PALMED", 2022). A *blocker* is an
instruction that keeps some units wholly busy. What a few copies of another add to its time is their use of those
units. The first blocker is the no-op, which only takes issue slots. Each further one is the quickest simple
instruction whose own time the blockers so far do not explain. So a unit is known by the instruction that blocks it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations, count
from statistics import median

from costmodel.errors import InputError
from costmodel.llvm.child import LlvmError
from costmodel.llvm.machine import Machine
from costmodel.measure.backends.operands import flow_reader
from costmodel.measure.host.clock import Timed, time_loops
from costmodel.measure.host.experiments import (
    LINKS,
    Body,
    Subject,
    as_module,
    chains,
    chase,
    crossing,
    handed_on,
    in_turn,
    mixed,
    side_by_side,
)
from costmodel.measure.host.syntax import GENERAL, VECTOR, Syntax
from costmodel.measure.opt import in_halves
from costmodel.tables.measured import DISPATCH
from costmodel.tables.timed import TimedInstruction, TimedProcessor

Timer = Callable[[Sequence[Body]], Sequence[Timed | None]]
"""The cycles of a trip through each body; None for one that cannot run."""

BRANCH = "branch"
_BATCH = 200
_MOST_BLOCKERS, _MOST_PAIRED = 20, 4
_EXPLAINED = 0.85
"""The share of an instruction's own time that the units which it is known to use must account for."""

_SURE, _ROUGH = 0.03, 0.1
"""The spread that is allowed of a time which is used as it is, and of one which is rounded to whole steps."""

_SNAP, _LUCK = 0.04, 0.3


def host_timer(syntax: Syntax, machine: Machine) -> Timer:
    def attempt(bodies: Sequence[Body]) -> list[Timed] | None:
        try:
            return time_loops(as_module(syntax, bodies), machine, [f"f{number}" for number in range(len(bodies))])
        except LlvmError:
            return None

    def timer(bodies: Sequence[Body]) -> list[Timed | None]:
        return [each for at in range(0, len(bodies), _BATCH) for each in in_halves(bodies[at : at + _BATCH], attempt)]

    return timer


def snapped(cycles: float) -> float:
    """The simplest fraction nearby, since whole instructions share whole units; or else as it was timed."""
    for units in range(1, 9) if cycles < 2 else (1, 2):
        if abs((near := round(cycles * units) / units) - cycles) <= _SNAP * cycles:
            return round(near, 3)
    return round(cycles, 2)


def _busiest(forms: Sequence[str], uses: Mapping[str, Mapping[str, float]]) -> float:
    """The cycles that the known units allow for one of each."""
    return max(sum((Counter(uses[form]) for form in forms), Counter[str]()).values())


class Inference:
    """`lines` are the instructions to time, each with how often it occurs."""

    def __init__(self, syntax: Syntax, triple: str, lines: Mapping[str, int], timer: Timer) -> None:
        self._timer, self._counts, examples = timer, Counter[str](), dict[str, str]()
        for line, times in sorted((syntax.plain(line), times) for line, times in lines.items()):
            if not syntax.untimed.match(line):
                self._counts[form := syntax.form(line)] += times
                examples.setdefault(form, line)
        subject = partial(Subject, syntax=syntax, read_flow=flow_reader(triple))
        self._branches = {form: line for form, line in examples.items() if syntax.branch.match(line)}
        self._subjects = {form: subject(line) for form, line in examples.items() if form not in self._branches}
        self._no_op = subject("nop")
        self._unsure: set[str] = set()

    def run(self, name: str, progress: Callable[[int, int], object]) -> TimedProcessor:
        """`progress` is told how many experiments of one kind or another are done, of the most that there may be."""
        done, total = count(0, len(self._subjects)), len(self._subjects) * (_MOST_BLOCKERS + 2)
        progress(next(done), total)
        no_ops = side_by_side(self._no_op)
        slots, trip = self._needed([no_ops, ()])
        bodies = {form: side_by_side(subject) for form, subject in self._subjects.items()}
        timed = zip(bodies, self._cycles(list(bodies.items()), _SURE), strict=True)
        alone = {form: cycles / len(bodies[form]) for form, cycles in timed if cycles}
        progress(next(done), total)
        latencies = self._latencies(list(alone))
        # What renaming does away with, as a move or a zeroing, blocks no unit.
        busy = {form for form in alone if latencies[form][0] and self._subjects[form].can_block}
        uses = self._uses(alone, busy, slots / len(no_ops), lambda: progress(next(done), total))
        for file in self._no_op.syntax.results:
            working = [form for form in alone if latencies[form][0] and not self._subjects[form].is_idiom]
            working.sort(key=lambda each: (-self._counts[each], each))
            writers = [form for form in working if self._subjects[form].writes(file)]
            if pace := self._write_ports(writers, uses):
                slowest = sorted(writers, key=lambda each: -latencies[each][0])
                self._add_ports(file, pace, slowest, working, uses)
        progress(total, total)
        found = {
            form: TimedInstruction(
                self._subjects[form].line, *latencies[form], tuple(uses[form].items()), self._counts[form]
            )
            for form in alone.keys() - self._unsure
        }
        # A conditional branch is issued with its compare, and the empty loop has both.
        for form, line in self._branches.items():
            found[form] = TimedInstruction(line, 1, 0, ((BRANCH, snapped(trip)),), self._counts[form])
        return TimedProcessor(name, round(len(no_ops) / slots), found, frozenset(self._unsure))

    def _cycles(self, experiments: Sequence[tuple[str, Body]], spread: float) -> list[float | None]:
        """Of a trip; None if it cannot run. Its form is unsure if a second try is no steadier than `spread` either."""
        timed = list(self._timer([body for _, body in experiments]))
        again = [at for at, each in enumerate(timed) if each and each.spread > spread]
        for at, each in zip(again, self._timer([experiments[at][1] for at in again]), strict=True):
            timed[at] = each
            if each is None or each.spread > spread:
                self._unsure.add(experiments[at][0])
        return [each.cycles if each else None for each in timed]

    def _needed(self, bodies: Sequence[Body]) -> list[float]:
        """Times that all the others depend on."""
        found = self._cycles([("", body) for body in bodies], _ROUGH)
        if "" in self._unsure or None in found:
            raise InputError("this machine's times do not settle; try again when it is quieter")
        return [each or 0.0 for each in found]

    def _latencies(self, forms: Sequence[str]) -> dict[str, tuple[float, float]]:
        """Of each form, with how much later than the rest its late operands may come."""
        asked = [(form, chain) for form in forms for chain in chains(self._subjects[form])]
        vectors = (form for form in forms if VECTOR in self._subjects[form].files)
        near = self._subjects.get(max(vectors, key=self._counts.__getitem__, default=""), self._no_op)
        files = sorted({VECTOR, *(file for _, chain in asked for file in chain.crossed)} - {GENERAL})
        trips = self._needed([(*crossing(near, file, 0), *crossing(near, file, 1)) * LINKS for file in files])
        # The two ways of a crossing can only be timed together.
        half = {GENERAL: 0.0} | {file: round(each / LINKS) / 2 for file, each in zip(files, trips, strict=True)}
        chased = self._needed([chase(near, file) for file in (GENERAL, VECTOR)])
        loading = {True: round(chased[0] / LINKS), False: round(chased[1] / LINKS) - half[VECTOR]}
        paths: dict[str, dict[bool, float]] = {form: {} for form in forms}
        own_paths: dict[str, float] = {}
        timed = self._cycles([(form, chain.body) for form, chain in asked], _ROUGH)
        for (form, chain), cycles in zip(asked, timed, strict=True):
            if cycles:  # No chain can be written through an operand that must be one register, as a shift's count.
                own = round(cycles / LINKS) - sum(half[file] for file in chain.crossed)
                paths[form][chain.is_late] = max(paths[form].get(chain.is_late, 0), own, int(bool(chain.crossed)))
                # Links that take under a cycle do not wait for each other: the result is not read after all.
                own_paths |= {form: own} if chain.accumulates and cycles > _EXPLAINED * LINKS else {}
        found = {}
        for form, path in paths.items():
            subject, latency = self._subjects[form], max(path.values(), default=1)
            if subject.accesses_memory and (path or not subject.is_stored):
                latency = max(path.values(), default=0) + loading[subject.files <= {GENERAL}]
            found[form] = latency, latency - own_paths.get(form, path.get(True, latency))
        return found

    def _uses(
        self, alone: Mapping[str, float], blockers: set[str], slot: float, tell: Callable[[], object]
    ) -> dict[str, dict[str, float]]:
        """For each form, the cycles for which it keeps each unit busy. `slot` is the time of a no-op."""
        uses: dict[str, dict[str, float]] = {form: {} for form in alone}
        unit, blocker, pace, tried = DISPATCH, self._no_op, slot, set[str]()
        step = issue = 1 / round(1 / slot)

        def is_explained(form: str) -> bool:
            return max(uses[form].values()) >= _EXPLAINED * alone[form]

        for _ in range(_MOST_BLOCKERS):
            tell()
            mixes = {form: mixed(self._subjects[form], alone[form], blocker, pace) for form in alone}
            timed = self._cycles([(form, body) for form, (body, _, _) in mixes.items()], _ROUGH)
            for (form, (_, copies, others)), cycles in zip(mixes.items(), timed, strict=True):
                # Where the two share only some of their units, a part of a step is the scheduler's bad luck.
                steps = math.floor(min(((cycles or 0) - others * pace) / copies, alone[form]) / pace + _LUCK)
                if steps > 0 or unit == DISPATCH:
                    uses[form][unit] = round(min(max(steps, 1) * step, max(snapped(alone[form]), issue)), 3)
            simple = (form for form in blockers if alone[form] < 1.1 and uses[form][DISPATCH] < 1.5 * issue)
            if not (left := [form for form in simple if not (is_explained(form) or form in tried | self._unsure)]):
                break
            form = min(left, key=lambda each: self._as_blocker(each, alone[each]))
            blocker, pace, step = self._subjects[form], alone[form], snapped(alone[form])
            unit = next(name for name in blocker.names() if not any(name in each for each in uses.values()))
            tried.add(form)
        for form in (each for each in alone if not is_explained(each)):  # A unit of its own, such as a divider.
            uses[form][f"{form.partition(' ')[0]}.own"] = snapped(alone[form])
        return uses

    def _write_ports(self, writers: Sequence[str], uses: Mapping[str, dict[str, float]]) -> float:
        """Units that share nothing else may share a register file's write ports, which no one blocker can fill.

        They are a unit if each pair that should write more quickly than any one instruction falls short. Returns
        the cycles of a write, or else 0.
        """
        commonest: dict[str, str] = {}
        for form in writers:
            if max(uses[form].values()) < 1:
                commonest.setdefault(max(uses[form], key=uses[form].__getitem__), form)
        pairs = list(combinations(list(commonest.values())[:_MOST_PAIRED], 2))
        paces = self._paces([in_turn([self._subjects[form] for form in pair]) for pair in pairs])
        quickest = min((max(uses[form].values()) for form in writers), default=0.0)
        allowed = [_busiest(pair, uses) / 2 for pair in pairs]
        gaining = [(pace, least) for pace, least in zip(paces, allowed, strict=True) if least < quickest]
        is_unit = gaining and all(least < _EXPLAINED * pace for pace, least in gaining)
        return min(quickest, median(pace for pace, _ in gaining)) if is_unit else 0.0

    def _add_ports(
        self, file: str, pace: float, writers: Sequence[str], forms: Sequence[str], uses: Mapping[str, dict[str, float]]
    ) -> None:
        """Such ports are slower where a result is handed on at once, as in real code, and may also serve its readers.

        So a value is made by the slowest of the `writers`, and then used. `forms` has the commonest first.
        """
        subjects, unit = self._subjects, f"{file}.write"
        plain = [form for form in forms if not subjects[form].accesses_memory]
        users = {own: form for form in plain[::-1] for own in subjects[form].files if self._joins(form, own)}
        makers = (form for form in writers if form in plain and not subjects[form].reads(file))
        maker = next((form for form in makers if max(uses[form].values()) < 1), None)
        leaving = [
            (maker, form, users[own])
            for form in plain
            for own in users.keys() - {file}
            if maker and subjects[form].writes(own) and subjects[form].reads(file) and not subjects[form].reads(own)
        ]
        groups = [(maker, users[file]), *leaving] if maker and file in users else []
        paces = self._paces([handed_on([subjects[form] for form in group]) for group in groups])
        pace = snapped(min(min(max(uses[form].values()) for form in writers), max([pace, *paces[:1]])))
        for form in writers:
            uses[form][unit] = pace
        for group, own in zip(groups[1:], paces[1:], strict=True):
            if _busiest(group, uses) < _EXPLAINED * own * len(group):
                uses[group[1]][unit] = pace

    def _joins(self, form: str, file: str) -> bool:
        """Whether it computes a value of a file from others of that file, and nothing else."""
        subject = self._subjects[form]
        return subject.is_pure and subject.writes(file) and any(not each.is_written for each in subject.operands)

    def _paces(self, bodies: Sequence[Body]) -> list[float]:
        """The cycles for each instruction; 0 if they do not settle."""
        timed = zip(self._timer(bodies), bodies, strict=True)
        return [each.cycles / len(body) if each and each.spread <= _ROUGH else 0.0 for each, body in timed]

    def _as_blocker(self, form: str, cycles: float) -> tuple[object, ...]:
        """The pure ones come first, then those that have the most units, and then the commonest."""
        return not self._subjects[form].is_pure, -round(1 / cycles), -self._counts[form], form
