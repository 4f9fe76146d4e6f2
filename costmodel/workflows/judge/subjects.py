"""A function before it is changed, with the workloads on which its versions are compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.workloads import Program, Workload, program_of
from costmodel.ir.values import Function, Value
from costmodel.vectorize.loop.site import LoopSite
from costmodel.vectorize.reduction import verdict
from costmodel.vectorize.reduction.verdict import Cycles, Lengths, Trial
from costmodel.workflows.judge.versions import Call, Version

UNMEASURED = "could not be measured"
_INCOMPARABLE = "makes more calls, or has more loops of unknown length"


class Verdict(NamedTuple):
    shortfall: str
    """Why the version is no better, as the end of a sentence; empty if it is better."""
    before: float | None = None
    after: float | None = None
    """The cycles of a call at the usual length."""
    trials: Sequence[Trial] = ()
    safe_length: int = 0
    """If it loses only on short loops, a trip count from which it would not."""

    @property
    def gain(self) -> float:
        """Over all lengths."""
        return verdict.mean_gain(self.trials)

    @property
    def may_harm(self) -> bool:
        return not self.trials or any(each.is_loss for each in self.trials)


class Planned(Protocol):
    """A loop with a plan, and the lengths for which that was chosen."""

    @property
    def site(self) -> LoopSite: ...

    @property
    def trip_count(self) -> int: ...

    @property
    def lengths(self) -> Lengths: ...


@dataclass(frozen=True)
class Subject:
    function: Function
    loops: Sequence[Cycle]
    """Those whose trips are varied."""
    trip_count: int
    lengths: Lengths
    assumed: Mapping[Value, int] = field(default_factory=dict)
    """The strides that its plans expect."""

    @classmethod
    def of(cls, function: Function, planned: Sequence[Planned] = (), trip_count: int | None = None) -> Subject:
        """Its `planned` loops are judged at their own lengths. Without any, all its innermost loops are varied."""
        if longest := max(planned, key=lambda each: each.trip_count, default=None):
            assumed = {value: number for each in planned for value, number in each.site.assumed.items()}
            return cls(function, [each.site.cycle for each in planned], longest.trip_count, longest.lengths, assumed)
        loops = control_flow(function).nest.inner_cycles
        known, is_nested = trip_count or int(not loops), any(each.parent for each in loops)
        return cls(function, loops, *verdict.lengths_for(known, None, is_nested=is_nested))

    @property
    def _round_counts(self) -> list[int]:
        """A power of two, unless the count is known. It leaves LLVM's code no tail, so a better tail gains nothing."""
        return [1 << self.trip_count.bit_length() - 2] if self.lengths[1:] and self.trip_count >= 128 else []

    @cached_property
    def _program(self) -> Program | None:
        return program_of(self.function)

    @cached_property
    def _workloads(self) -> tuple[dict[int, Workload], list[Workload]]:
        """By trip count, and then those in which a search stops early."""
        if (program := self._program) is None:
            return {}, []
        counts = {self.trip_count, *(trips for trips, _ in self.lengths), *self._round_counts}
        is_search = not program.searches.isdisjoint(self.loops)
        stops = [each for each in verdict.EARLY_STOPS if is_search and each < self.trip_count]
        whole = {trips: program.workload(self.loops, trips, 0, self.assumed) for trips in counts}
        return whole, [program.workload(self.loops, self.trip_count, stop, self.assumed) for stop in stops]

    def _cycles(self, call: Call, overhead: float = 0.0) -> Cycles:
        """A loop's caller waits for its result. Straight-line code is priced by its throughput, and judged so too."""
        return Cycles(call.cycles.busy + overhead, call.cycles.waiting * bool(self.loops))

    def cycles(self, version: Version | None) -> float | None:
        """Of a call at the usual length."""
        workload = self._workloads[0].get(self.trip_count)
        call = version.call(workload) if version and workload else None
        return self._cycles(call).total if call else None

    def runs_like(self, edited: Function) -> bool:
        """Whether a call of the usual length executes as many instructions as before, so that it need not be compiled.

        That is so when the edit is in code which the call does not reach, or which is a sliver of its work.
        """
        workload = self._workloads[0].get(self.trip_count)
        if not (workload and self.loops and self._program and (program := program_of(edited))):
            return False
        old, new = self._program.run(workload), program.run(workload)
        least, most = sorted(sum(n * len(block.instructions) for block, n in each.runs.items()) for each in (old, new))
        return old.guessed == new.guessed and most <= least * verdict.TIE

    def judge(
        self,
        before: Version | None,
        after: Version | None,
        least_gain: float | None = None,
        *,
        is_same_signature: bool = True,
        overhead: float = 0.0,
    ) -> Verdict:
        """A version with another signature has one count, as an argument. Each call of `after` pays the `overhead`."""
        whole, early = self._workloads
        if not (before and after and whole):
            return Verdict(UNMEASURED)
        calls = [
            (before.call(each), after.call(each if is_same_signature else replace(each, inputs={})))
            for each in (*whole.values(), *early)
        ]
        pairs = [(old, new) for old, new in calls if old and new]
        if len(pairs) < len(calls):
            return Verdict(UNMEASURED)
        before_at = {trips: self._cycles(old) for trips, (old, _) in zip(whole, pairs, strict=False)}
        after_at = {trips: self._cycles(new, overhead) for trips, (_, new) in zip(whole, pairs, strict=False)}
        figures = before_at[self.trip_count].total, after_at[self.trip_count].total
        if not all(new.is_comparable(old) for old, new in pairs):
            return Verdict(_INCOMPARABLE, *figures)
        trials = verdict.trials_at(before_at.__getitem__, after_at.__getitem__, self.lengths)
        losing = [trips for (trips, _), each in zip(self.lengths, trials, strict=True) if each.is_loss]
        guards = [Trial(old.cycles, new.cycles, weight=0, is_usual=False) for old, new in pairs[len(whole) :]]
        guards += (Trial(before_at[each], after_at[each], weight=0, is_longer=True) for each in self._round_counts)
        least_gain = least_gain or (verdict.clear_gain(after.target) if self.loops else verdict.CLEAR_GAIN)
        if before.timer is None or after.timer is None:
            old, new = pairs[list(whole).index(self.trip_count)]
            guards.append(Trial.of(old.instructions, new.instructions, weight=0))
            least_gain = verdict.BLIND_GAIN
        is_curable = losing and 4 * max(losing) < self.trip_count and not any(each.is_loss for each in guards)
        trials += guards
        return Verdict(verdict.shortfall(trials, least_gain), *figures, trials, 2 * max(losing) if is_curable else 0)
