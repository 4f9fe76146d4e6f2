"""Two builds of LLVM, side by side: the prices that changed, the decisions that flipped, and what became of the code.

Each build runs its own `opt` at -O3 and its own `llc` on the same IR. One llvm-mca times the code of both.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from costmodel.errors import InputError
from costmodel.ir.extraction import extracted
from costmodel.ir.reader import parse_module
from costmodel.ir.types import I1, VectorType, is_scalable
from costmodel.ir.values import Function, Module
from costmodel.llvm.tools import Build, using
from costmodel.measure.calibration import Progress, measure_rows
from costmodel.measure.codegen import Failure, compile_readable
from costmodel.measure.counting import Compiled
from costmodel.measure.opt import Opt, find_opt, in_halves, total_cost
from costmodel.measure.single import single_operation
from costmodel.tables.kinds import CostKind
from costmodel.tables.measured import Row
from costmodel.tables.target import Target
from costmodel.workflows.audit.decisions import is_right, real_costs
from costmodel.workflows.audit.drift import has_probe
from costmodel.workflows.audit.loops import LENGTH, PIPELINE, pragmas_made
from costmodel.workflows.audit.operations import Query, excess, measured_price
from costmodel.workflows.audit.own_code import operations_of
from costmodel.workflows.judge.versions import Call, calls_at

Verdict = Literal["worse", "better", "same", "unclear"]


class Outcome(NamedTuple):
    """What one build makes of one function."""

    decision: str
    optimized: Function
    code: Compiled
    real: float | None
    """In the audited cost kind; for a loop, of a call at `LENGTH`. None if that cannot be told."""
    speed: Call | None


@dataclass(frozen=True, eq=False)
class CodeChange:
    subject: str
    source: Function
    before: Outcome
    after: Outcome | Failure

    @property
    def is_flip(self) -> bool:
        return isinstance(self.after, Outcome) and self.after.decision != self.before.decision

    @property
    def ratio(self) -> float:
        """How many times as dear the code has become. It is infinite if there is none any more."""
        if isinstance(self.after, Failure):
            return float("inf")
        return 1.0 if self.verdict == "unclear" else max(self.after.real or 0, 0.25) / max(self.before.real or 0, 0.25)

    @property
    def verdict(self) -> Verdict:
        before, after = self.before, self.after
        if isinstance(after, Failure):
            return "worse"
        if before.real is None or after.real is None:
            return "unclear"
        if before.speed and after.speed:  # Not if one has moved work into a callee.
            both_ways = before.speed.is_comparable(after.speed) and after.speed.is_comparable(before.speed)
            if not both_ways:
                return "unclear"
        return (
            "worse"
            if not is_right(after.real, before.real)
            else "same"
            if is_right(before.real, after.real)
            else "better"
        )


class PriceChange(NamedTuple):
    query: Query
    before: int | None
    """None is invalid."""
    after: int | None
    real: float | None
    """By the later build's code."""
    verdict: Verdict
    """Whether it has moved towards that, or away."""


@dataclass(frozen=True)
class Changes:
    target: Target
    kind: CostKind
    before: Build
    after: Build
    functions: int
    operations: int
    code: list[CodeChange]
    """The worst regression first. Code that is as good as it was is listed only if its decision flipped."""
    prices: list[PriceChange]
    unreadable: dict[str, str]
    path: str = ""

    @property
    def regressions(self) -> list[CodeChange]:
        return [each for each in self.code if each.verdict == "worse"]


def compare_builds(
    target: Target,
    kind: CostKind,
    builds: tuple[Build, Build],
    subjects: Mapping[Function, str],
    queries: Sequence[Query] | None,
    progress: Progress = lambda done, total: None,
) -> Changes:
    """`subjects` are of one module, each with what a report calls it. By default their own operations are priced."""
    outcomes, opts = [], []
    for build in builds:
        with using(build):
            if (opt := find_opt(target)) is None:
                raise InputError(f"{build.opt} does not know {target.name}, or refuses our IR", build.opt.path)
            opts.append(opt)
            outcomes.append(_outcomes(target, kind, opt, list(subjects)))
        progress(len(outcomes), len(builds) + 1)
    code, unreadable = [], {}
    for function, subject in subjects.items():
        before, after = (each.get(function.name) for each in outcomes)
        if isinstance(before, Failure):
            unreadable[subject] = before.reason
        elif isinstance(after, Failure) and builds[1].llc.major < builds[0].llc.major:
            unreadable[subject] = after.reason
        elif before and after:
            change = CodeChange(subject, function, before, after)
            code += [change] if change.is_flip or change.verdict in ("worse", "better") else []
    if queries is None:
        made = [each.optimized for found in outcomes for each in found.values() if isinstance(each, Outcome)]
        queries = [each for each in dict.fromkeys(operations_of([*subjects, *made])) if has_probe(target, each)]
    with using(builds[1]):
        prices = sorted(_price_changes(target, kind, opts, queries), key=_price_order)
    code.sort(key=lambda each: (each.verdict != "worse", -each.ratio))
    return Changes(target, kind, *builds, len(subjects), len(queries), code, prices, unreadable)


def _outcomes(target: Target, kind: CostKind, opt: Opt, functions: Sequence[Function]) -> dict[str, Outcome | Failure]:
    """By name. A function that -O3 inlines and deletes is left out."""
    found: dict[str, Outcome | Failure] = {}

    def attempt(names: Sequence[str]) -> Sequence[str] | None:
        optimized, remarks = opt.remarks(extracted(functions[0].module, names), PIPELINE, "loop-vectorize")
        try:
            module = parse_module(optimized) if optimized else None
        except InputError:
            module = None
        if module is None:
            return None
        kept = [each for each in module.functions if each.name in names]
        found.update(_judged(target, kind, module, kept, remarks))
        return names

    names = [function.name for function in functions]
    refused = (name for name, done in zip(names, in_halves(names, attempt), strict=True) if done is None)
    return dict.fromkeys(refused, Failure(f"{opt.tool} refuses it, or writes what we cannot read")) | found


def _judged(
    target: Target, kind: CostKind, module: Module, functions: Sequence[Function], remarks: Sequence[Mapping[str, str]]
) -> Iterator[tuple[str, Outcome | Failure]]:
    codes = compile_readable(module, target, functions, own_cpus=True) if functions else {}
    yield from ((function.name, code) for function, code in codes.items() if isinstance(code, Failure))
    compiled = {function: code for function, code in codes.items() if isinstance(code, Compiled)}
    runs_on = [each for each in compiled if kind is CostKind.THROUGHPUT and _branches_or_calls(each)]
    timed = calls_at(module, [each.name for each in runs_on], target, LENGTH)
    straight = {function: code for function, code in compiled.items() if function not in runs_on}
    real = dict(zip(straight, real_costs(target, list(straight.values()), kind), strict=True))
    pragmas = pragmas_made(remarks)
    for function, code in compiled.items():
        speed = timed.get(function.name)
        loops = ", ".join(f"{width} x {count}" for width, count in pragmas.get(function.name, ()))
        cost = speed.cycles.busy if speed else real.get(function)
        yield function.name, Outcome(f"loop {loops}" if loops else _form(function), function, code, cost, speed)


def _form(function: Function) -> str:
    """What SLP has left, which makes only vectors of fixed length."""
    values = (value for each in function.instructions() for value in (each, *each.operands))
    if not any(isinstance(each.type, VectorType) and not is_scalable(each.type) for each in values):
        return "scalar"
    casts = (each.operands[0].type for each in function.instructions() if each.opcode == "bitcast")
    return "packed" if any(ty.scalar == I1 != ty and not is_scalable(ty) for ty in casts) else "vectorized"


def _branches_or_calls(function: Function) -> bool:
    calls = (each for each in function.instructions() if each.opcode == "call" and not each.intrinsic)
    return len(function.blocks) > 1 or any(calls)


def _price_changes(
    target: Target, kind: CostKind, opts: Sequence[Opt], queries: Sequence[Query]
) -> Iterator[PriceChange]:
    texts = [single_operation(target, *query) for query in queries]
    answers = zip(queries, *(opt.costs(texts, kind) for opt in opts), strict=True)
    priced = {query: (total_cost(old), total_cost(new)) for query, old, new in answers if old and new}
    changed = {query: pair for query, pair in priced.items() if pair[0] != pair[1]}
    rows = measure_rows(target, [query.key for query in changed], cycles=kind is not CostKind.CODE_SIZE)
    for query, (before, after) in changed.items():
        if not isinstance(row := rows[query.key], Row):
            yield PriceChange(query, before, after, None, "unclear")
            continue
        real = measured_price(row, kind)
        old, new = (
            float("inf") if each is None else abs(excess(each, row.code_size, real)) for each in (before, after)
        )
        yield PriceChange(query, before, after, real, "same" if old == new else "worse" if new > old else "better")


def _price_order(change: PriceChange) -> tuple[bool, float]:
    low, high = sorted(max(1, each or 0) for each in (change.before, change.after))
    return change.verdict != "worse", low / high
