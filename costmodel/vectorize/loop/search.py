"""Find a loop's best plans without building them all.

Each accumulator of each width is first priced in a bare loop of single steps. Whole plans are built for the most
promising, and their interleave count and tail are then varied one at a time.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from costmodel.ir.types import I1, I32, VectorType, int_type
from costmodel.tables.kinds import CostKind
from costmodel.tti.core import core_of
from costmodel.tti.timing import time_function
from costmodel.vectorize.loop.accumulators.base import Accumulator
from costmodel.vectorize.loop.accumulators.options import accumulator_options
from costmodel.vectorize.loop.find.nests import outer_sums
from costmodel.vectorize.loop.plans import ACCUMULATORS, Plan, Width
from costmodel.vectorize.loop.pricing import PricedPlan, Pricer
from costmodel.vectorize.loop.site import InfeasibleError, When
from costmodel.vectorize.loop.tails import Tail
from costmodel.vectorize.loop.writing.function import TINY_COUNT, takes_any_count
from costmodel.vectorize.loop.writing.lanes import reads_whole_rows
from costmodel.vectorize.reduction.verdict import (
    CLEAR_GAIN,
    MOST_LOSS,
    NOT_CLEARLY_FASTER,
    SLOWER_SOMEWHERE,
    Lengths,
    Trial,
    mean_cycles,
)

PLAN_NAME = re.compile(
    rf"((?:{'|'.join(ACCUMULATORS)}|none|\+)+)(?:-(nx)?(\d{{1,3}})x(\d{{1,2}})-({'|'.join(Tail)})(-carried)?)?"
)

_THRESHOLDS = (1, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128)
"""The counts below which a plan may leave a loop to LLVM's code. The two are compared at one trip more than each."""
_FEW, _FEWEST_LANES = 48, 4
_MOST_BUILT = 3
_WORTH_BUILDING = 1.3
_PER_INSTRUCTION = 0.0002
"""Of two plans that are as fast, the smaller wins."""
_PER_TRIP = 0.25
"""Unless its trips are very short, so that its branch and its pointers' updates might bound them, or a wider core than
the table's would wait for their recurrence."""


class _Sample(NamedTuple):
    width: Width
    busy: float
    """The cycles of a step, if enough are interleaved."""
    recurrence: float
    end: float

    @property
    def step(self) -> float:
        """With four interleaved."""
        return max(self.busy, self.recurrence / 4)


class Search:
    def __init__(self, pricer: Pricer, lengths: Lengths) -> None:
        self._pricer, self._site, self._abilities, self._lengths = pricer, pricer.site, pricer.abilities, lengths
        self._longest = max(self._site.count_for(trips) for trips, _ in lengths)
        self._can_carry = bool(outer_sums(self._site))
        trip = self._abilities.tti.prices(CostKind.THROUGHPUT, loop=True).stated("trip", (I32,))
        self._counting = core_of(self._abilities.tti.target).ports(trip) if trip and trip.is_valid else {}
        """The ports of a trip's counter and branch, which interleaved steps share."""
        self._samples: dict[VectorType, list[_Sample]] = {}
        self._tried: dict[Plan, PricedPlan | None] = {}

    def _elements(self, shape: VectorType) -> int:
        return shape.lanes * (self._abilities.vscale if shape.scalable else 1)

    def _sample(self, width: Width) -> _Sample | None:
        try:
            function = self._pricer.writer().write_sample(width, Tail.SCALAR)
        except InfeasibleError:
            return None
        timing = time_function(self._abilities.tti, function)
        loop, *looks = sorted(timing.loops, key=lambda each: each.header.index)
        ports = [busy - 0.75 * self._counting.get(name, 0.0) for name, busy in loop.ports.items()]
        end, busy = timing.blocks[function.blocks[-1]], max(ports) + 0.02 * sum(ports)
        busy += sum(each.cycles / 2 for each in looks if any(one.capacity for one in width.accumulators))
        if any(each.is_shared for each in width.accumulators):
            busy = max(busy, loop.recurrence.cycles)
        ending = end.cycles + self._pricer.exposure * max(0.0, loop.chain.cycles + end.latency - end.cycles - busy)
        ending /= (
            4
            if self._can_carry
            and (self._site.constant_trips or self._site.trips.is_window)
            and all(each.lane_bits for each in width.accumulators)
            else 1
        )
        return _Sample(width, busy, loop.recurrence.cycles, ending) if math.isfinite(loop.cycles + ending) else None

    def _promise(self, sample: _Sample, set_up: float = 6) -> float:
        """Roughly the cycles of the best plan with this width."""
        elements, step = self._elements(sample.width.shape), sample.step
        return mean_cycles(
            lambda trips: set_up + sample.end + step * math.ceil(self._site.count_for(trips) / elements), self._lengths
        )

    def _ranked(self, shape: VectorType) -> list[_Sample]:
        """With several parts, each one's accumulator is chosen in turn."""
        if shape not in self._samples:
            options = accumulator_options(self._site, self._abilities, shape)
            found: dict[tuple[Accumulator, ...], _Sample | None] = {}
            best = tuple(each[0] for each in options if each)
            for part, own in enumerate(options or [[]]) if all(options) else ():
                for chosen in [(*best[:part], each, *best[part + 1 :]) for each in own] or [best]:
                    if chosen not in found:
                        found[chosen] = self._sample(Width(shape, chosen))
                if valid := [each for each in found.values() if each]:
                    best = min(valid, key=self._promise).width.accumulators
            self._samples[shape] = sorted(filter(None, found.values()), key=self._promise)
        return self._samples[shape]

    def _tails(self, shape: VectorType) -> list[Tail]:
        """The likeliest first."""
        data, site = shape.with_scalar(int_type(min(self._site.element_bits))), self._site
        if (
            site.constant_trips is not None
            and not (shape.scalable or site.memory.paged or site.tests(When.SETTLED))
            and site.count_for(site.constant_trips) % shape.lanes == 0
        ):
            return [Tail.SCALAR]
        tails = [Tail.LENGTH] if self._abilities.has_lengths else []
        tails += [Tail.OVERLAP] * (not shape.scalable and self._longest >= shape.lanes)
        tails.sort(key=lambda each: each is Tail.LENGTH and not site.is_forward)
        has_masks = self._abilities.is_cheap("masked.load", data) or reads_whole_rows(site, shape, Tail.MASKED)
        tails += [Tail.MASKED] * (not self._abilities.has_lengths and has_masks)
        if site.trips.is_window and shape.lanes >= self._longest:
            tails.sort(key=lambda each: not each.is_predicated)
        return [*tails, Tail.NARROWER, Tail.SCALAR] if self._elements(shape) >= 8 else [*tails, Tail.SCALAR]

    def narrowed(self, lanes: int) -> tuple[Width, ...]:
        """The best width of so many lanes for a step or two, if there is one."""
        site = self._site
        ranked = [] if site.memory.paged or site.tests(When.SETTLED) else self._ranked(VectorType(I1, lanes))
        return tuple(each.width for each in sorted(ranked, key=lambda each: 2 * each.busy + each.end)[:1])

    def _shorter(self, width: Width, tail: Tail) -> tuple[Width, ...]:
        """A width for the trips that are too few for `width`."""
        elements, site = self._elements(width.shape), self._site
        fewest = min(site.count_for(trips) for trips, _ in self._lengths)
        if tail is Tail.NARROWER or (
            tail is Tail.OVERLAP and elements >= 16 and fewest < elements and site.constant_trips is None
        ):
            return self.narrowed(max(_FEWEST_LANES, min(16, elements // 4 if elements > 16 else elements // 2)))
        return ()

    def priced(self, width: Width, interleave: int, tail: Tail, *, is_carried: bool | None = None) -> PricedPlan | None:
        """Unless `is_carried` says, the better of carrying its sums through the outer loop and not."""
        if is_carried is None:
            both = (self.priced(width, interleave, tail, is_carried=each) for each in {False, self._can_carry})
            return min(filter(None, both), key=self.score, default=None)
        plan = Plan(width, interleave, tail, self._shorter(width, tail), is_carried)
        if plan not in self._tried:
            self._tried[plan] = None if tail is Tail.NARROWER and not plan.shorter else self._pricer.of_plan(plan)
        return self._tried[plan]

    def score(self, plan: PricedPlan | None) -> float:
        if plan is None:
            return math.inf
        size = sum(len(block.instructions) for block in plan.function.blocks)
        step = self._elements(plan.plan.width.shape) * plan.interleave if plan.plan else 1
        loop = plan.main_loop(self._lengths[-1][0])
        is_lean = step * plan.layout.lane_bits <= 2 * self._abilities.register_bits
        per_trip = _PER_TRIP * (1 + max(0.0, 2 * loop.recurrence.cycles - loop.cycles) if loop and is_lean else 1)
        mean = mean_cycles(lambda trips: plan.cycles(trips) + per_trip * (trips // step), self._lengths)
        return mean * (1 + _PER_INSTRUCTION * size)

    def _interleaves(self, sample: _Sample) -> list[int]:
        """The likeliest first. Beyond four, only a slow recurrence or a short, known count can gain."""
        steps = self._longest // self._elements(sample.width.shape)
        most = 8 if sample.recurrence > 4 * sample.busy or (steps == 8 and self._site.constant_trips) else 4
        most = min([most, *(each.most_copies for each in sample.width.accumulators if not sample.width.shape.scalable)])
        counts = [each for each in (8, 4, 2) if each <= min(most, steps)] + [1]
        if sample.busy >= 3 and sample.busy >= sample.recurrence and steps > 8:
            counts.sort(key=lambda each: abs(each - 2.1))
        return counts

    def _first(self, sample: _Sample, interleaves: Iterable[int], tails: Iterable[Tail]) -> PricedPlan | None:
        tails = list(tails)
        plans = (self.priced(sample.width, interleave, tail) for interleave in interleaves for tail in tails)
        return next(filter(None, plans), None)

    def _refine(self, sample: _Sample, best: PricedPlan) -> PricedPlan:
        assert best.plan
        tail, counts = best.plan.tail, sorted(self._interleaves(sample))
        for direction in (-1, 1):
            at = counts.index(best.interleave) + direction
            while (
                0 <= at < len(counts)
                and (other := self.priced(sample.width, counts[at], tail))
                and self.score(other) < self.score(best)
            ):
                best, at = other, at + direction
        tails = self._tails(sample.width.shape)
        others = [each for each in tails if each is not tail][: 1 if len(self._lengths) > 1 else None]
        plans = [best, *filter(None, (self.priced(sample.width, best.interleave, each) for each in others))]
        return min(plans, key=self.score)

    def alternating(self, plain: PricedPlan) -> PricedPlan | None:
        if plain.plan is None or plain.interleave == 1:
            return plain
        plan = replace(plain.plan, is_alternating=True)
        self._tried[plan] = self._pricer.of_plan(plan)
        return self._tried[plan]

    def _down_to_fewest(self, best: PricedPlan) -> PricedPlan:
        """With vectors of ever fewer lanes, as far as LLVM's code uses any. The source's loop would lose to those."""
        plan = best.plan
        if plan is None or plan.tail not in (Tail.OVERLAP, Tail.NARROWER) or plan.is_carried:
            return best
        lanes, shorter = self._elements(plan.widths[-1].shape), plan.shorter
        while lanes > _FEWEST_LANES and self._pricer.baseline.uses_vectors((lanes - 1) // self._site.trips.rolled):
            shorter += self.narrowed(lanes := lanes // 2)
        return (shorter != plan.shorter and self._pricer.of_plan(replace(plan, shorter=shorter))) or best

    def _spare_short_loops(self, best: PricedPlan) -> PricedPlan | None:
        """Where vectors may lose to LLVM's code on few trips, a test of the count runs that instead."""
        site, baseline = self._site, self._pricer.baseline
        if not self._lengths[1:] or site.trips.is_endless or site.trips.is_window:
            return best
        if (plan := (best := self._down_to_fewest(best)).plan) is None:
            return best

        def wins(trips: int, least: int) -> bool:
            """On very few trips, a plan's set-up costs more than its price, so it must clearly beat a scalar loop."""
            declined = self._pricer.scalar if site.count_for(least) <= TINY_COUNT else baseline
            ours, theirs = best.run(trips), declined.run(trips)
            if plan.tail.is_predicated and self._abilities.keeps_masks:  # It has no other need of the source's loop.
                return trips < self._lengths[0][0] or not Trial(theirs, ours, is_usual=False).is_loss
            if baseline.uses_vectors(trips):  # LLVM's code has a set-up too, and would come after one more test.
                return not Trial(theirs, ours, is_usual=False).is_loss
            if trips > _FEW or site.memory.ignores_count:  # Its first vector needs hardly any set-up.
                return ours.busy <= theirs.busy
            return ours.busy * CLEAR_GAIN <= theirs.busy and ours.total <= theirs.total * MOST_LOSS

        shortest = 1 if takes_any_count(site, plan) else self._elements(plan.widths[-1].shape)
        for low, least in reversed(list(pairwise(_THRESHOLDS))):
            tried = [low + 1, *(each for each, _ in self._lengths if low + 1 < each < least)]
            if shortest <= site.count_for(low + 1) <= self._longest and not all(wins(each, least) for each in tried):
                return self._pricer.of_plan(plan.behind(site.count_for(least)))
        return best

    def _guarded(self, best: PricedPlan) -> PricedPlan | None:
        """Short loops pay for saving a plan's registers too. If they then lose, one with fewer vectors may do."""
        guarded, plan = self._spare_short_loops(best), best.plan
        if plan and plan.interleave > 1 and self._shortfall(guarded) == SLOWER_SOMEWHERE:
            leaner = self.priced(plan.width, plan.interleave // 2, plan.tail)
            other = leaner and self._guarded(leaner)
            if not self._shortfall(other):
                return other
        return guarded

    def _shortfall(self, plan: PricedPlan | None) -> str:
        return self._pricer.shortfall(plan, self._pricer.baseline, self._lengths) if plan else NOT_CLEARLY_FASTER

    def _finished(self, sample: _Sample, first: PricedPlan) -> PricedPlan | None:
        best = self._refine(sample, first)
        alternating = self.alternating(best) if self._abilities.minds_order else None
        return self._guarded(min(best, alternating or best, key=self.score))

    def prepare(self) -> None:
        """Do the part of the search that needs no baseline."""
        if not self._site.is_closed:
            self._candidates()

    def _candidates(self) -> list[_Sample]:
        bits, abilities = self._site.element_bits, self._abilities
        shapes = abilities.shapes(min(bits), max(bits))
        if self._site.constant_trips is not None or self._longest < 64:
            least = min(shapes, key=self._elements, default=None)
            shapes += [
                VectorType(I1, each)
                for each in (8, 4, 2)
                if least and each < self._elements(least) and 2 * each > self._longest
            ]
        found: list[_Sample] = []
        for scalable in (True, False):
            if found and abilities.has_lengths and self._site.constant_trips is None and self._site.is_forward:
                break  # Fixed vectors would be the same instructions, and would waste wider registers.
            best = math.inf
            for shape in (each for each in shapes if each.scalable == scalable):
                if self._elements(shape) >= 2 * self._longest > 2 or not (ranked := self._ranked(shape)):
                    continue
                found += ranked
                if self._promise(ranked[0]) > 1.15 * best and self._elements(shape) <= self._longest:
                    break
                best = min(best, self._promise(ranked[0]))
        return sorted(found, key=self._promise)

    @property
    def is_hopeless(self) -> bool:
        """Whether the best bare loop, without any set-up or tail, is no faster than the baseline."""
        best = [] if self._site.is_closed else self._candidates()[:1]
        baseline = mean_cycles(self._pricer.baseline.cycles, self._lengths)
        return any(self._promise(each, set_up=0) >= baseline for each in best)

    def plans(self) -> list[PricedPlan]:
        """The best first."""
        if self._site.is_closed:
            shape = VectorType(I1, self._site.count.type.bits)
            accumulators = tuple(each[0] for each in accumulator_options(self._site, self._abilities, shape))
            return list(filter(None, [self.priced(Width(shape, accumulators), 1, Tail.SCALAR, is_carried=False)]))
        candidates, built = self._candidates(), list[tuple[_Sample, PricedPlan]]()
        for sample in candidates:
            if len(built) == _MOST_BUILT or (
                built and self._promise(sample) > _WORTH_BUILDING * self._promise(built[0][0])
            ):
                break
            if plan := self._first(sample, self._interleaves(sample), self._tails(sample.width.shape)):
                built.append((sample, plan))
        chosen = self._finished(*min(built, key=lambda pair: self.score(pair[1]))) if built else None
        if self._shortfall(chosen) == SLOWER_SOMEWHERE:  # A quick end may have won it the mean, despite slow trips.
            sample = min(candidates, key=lambda each: each.step / self._elements(each.width.shape))
            plan = self._first(sample, self._interleaves(sample), self._tails(sample.width.shape))
            if plan and not self._shortfall(other := self._finished(sample, plan)):
                chosen = other
        named: dict[str, PricedPlan] = {}
        for plan in filter(None, [chosen, *sorted(filter(None, self._tried.values()), key=self.score)]):
            named.setdefault(plan.name, plan)
        return list(named.values())

    def fixed_widths(self) -> list[Width]:
        """Those without scalable vectors, the most promising first."""
        bits = self._site.element_bits
        shapes = (each for each in self._abilities.shapes(min(bits), max(bits)) if not each.scalable)
        samples = (each for shape in shapes if shape.lanes <= self._longest for each in self._ranked(shape))
        return [each.width for each in sorted(samples, key=self._promise)]

    def choices(self) -> tuple[dict[VectorType, list[list[Accumulator]]], dict[VectorType, list[Tail]]]:
        """For each width, the accumulators that each part can have, and the tails."""
        bits = self._site.element_bits
        shapes = self._abilities.shapes(min(bits), max(bits))
        options = {shape: accumulator_options(self._site, self._abilities, shape) for shape in shapes}
        return {shape: own for shape, own in options.items() if all(own)}, {
            shape: self._tails(shape) for shape in shapes
        }

    def forced(self, name: str) -> PricedPlan | None:
        """The best plan with this name, or with these accumulators."""
        if not (found := PLAN_NAME.fullmatch(name)):
            return None
        kinds, scalable, lanes, interleave, tail, carried = found.groups()
        if lanes and (int(lanes) not in (2, 4, 8, 16, 32, 64, 128) or int(interleave) not in (1, 2, 4, 8, 16)):
            return None
        if scalable and not any(each.scalable for each in self._abilities.shapes(8, 8)):
            return None
        samples = self._ranked(VectorType(I1, int(lanes), bool(scalable))) if lanes else self._candidates()
        for sample in (each for each in samples if Plan(each.width, 1, Tail.SCALAR).accumulator == kinds):
            if lanes:
                plan = self.priced(sample.width, int(interleave), Tail(tail), is_carried=bool(carried))
            elif plan := self._first(sample, self._interleaves(sample), self._tails(sample.width.shape)):
                plan = self._refine(sample, plan)
            if plan:
                return plan
        return None
