"""Measure a rewrite of a module before it is written, function by function.

A form or a plan that wins alone can lose among its neighbours, or keep LLVM from a better one. So both versions of
the whole function are compiled in each way that the user may compile them.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from costmodel.errors import InputError
from costmodel.ir.extraction import extracted
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Function, Module
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.vectorize.loop import rewrite
from costmodel.vectorize.loop.decide import LoopDecision, LoopPlans
from costmodel.vectorize.reduction import verdict
from costmodel.vectorize.slp import rewrite as forms
from costmodel.vectorize.slp.decide import Decision
from costmodel.workflows.judge.subjects import UNMEASURED, Subject, Verdict
from costmodel.workflows.judge.versions import Version, versions_of
from costmodel.workflows.pipeline import optimized
from costmodel.workflows.verify import measure_forms

LOSS = "rewritten, the function"
"""How each reason of `verdicts` starts."""

Baseline = Callable[[], Module]
"""Gives what clang -O3 makes of a module's source."""


def verdicts(
    subjects: Sequence[Subject],
    text: str,
    target: Target,
    *,
    as_written: bool = False,
    after_o3: bool = True,
    by_size: bool = False,
    baseline: Baseline | None = None,
    least_gain: float | None = None,
) -> dict[str, Verdict]:
    """On each function in `text`, a rewrite of its module. A shortfall is a whole sentence.

    It is compiled `as_written`, `after_o3` or both, and must gain in one way and lose in none.
    """
    if not subjects:
        return {}
    module, names = subjects[0].function.module, [each.function.name for each in subjects]
    pair = [module, parse_normalised(text, module.path, bodies=False)]
    ways = {"": pair} if as_written else {}
    if after_o3:
        try:
            old, new = (optimized(module, target, extracted(each, names)) for each in pair)
            theirs = baseline() if baseline else old
        except InputError:
            return dict.fromkeys(names, Verdict(f"{LOSS} {UNMEASURED} after -O3"))
        ways[" after -O3"] = [theirs if all(name in theirs.symbols for name in names) else old, new]
    compiled = versions_of([each for own in ways.values() for each in own], names, target)
    found = {}
    for name, subject in zip(names, subjects, strict=True):
        pairs = (
            (before.get(name), after.get(name)) for before, after in zip(compiled[::2], compiled[1::2], strict=True)
        )
        judged = [_by_size(*each) if by_size else subject.judge(*each, least_gain) for each in pairs]
        harmful = [(when, each) for when, each in zip(ways, judged, strict=True) if each.may_harm]
        if harmful or all(each.shortfall for each in judged):
            when, worst = harmful[0] if harmful else (next(iter(ways)), judged[0])
            figures = _figures(worst, "instructions" if by_size else "cycles")
            found[name] = worst._replace(shortfall=f"{LOSS} {worst.shortfall}{when}{figures}")
        else:
            found[name] = next(each for each in judged if not each.shortfall)
    return found


def _by_size(before: Version | None, after: Version | None) -> Verdict:
    if not (before and after):
        return Verdict(UNMEASURED)
    old, new = before.code.instructions, after.code.instructions
    return Verdict("" if new < old else "is no shorter", old, new, [verdict.Trial.of(old, new)])


def _figures(found: Verdict, unit: str) -> str:
    return (
        f": {round(found.after, 1):g} {unit} against {round(found.before, 1):g}" if found.after and found.before else ""
    )


def confirmed_loops(
    module: Module, loops: Sequence[LoopDecision], baseline: Baseline | None = None, *, may_retry: bool = True
) -> list[LoopDecision]:
    """The decisions again. Unless forced, a function's plans stay only if it is measured to gain by them.

    Plans that lose only on short loops get two more trials, in forms that suit those better.
    """
    planned: dict[Target, dict[Function, list[LoopDecision]]] = defaultdict(lambda: defaultdict(list))
    for loop in (each for each in loops if each.is_rewritten):
        planned[loop.target][loop.function].append(loop)
    revised: dict[LoopDecision, LoopDecision] = {}
    for target, groups in planned.items():
        free = {function: own for function, own in groups.items() if not any(each.is_forced for each in own)}
        tried = [each for own in free.values() for each in own]
        subjects = [Subject.of(function, own) for function, own in free.items()]
        found = verdicts(subjects, rewrite.rewrite_loops(module, tried), target, baseline=baseline) if tried else {}
        short = {}
        for loop, own in ((each, found[each.function.name]) for each in tried):
            revised[loop] = loop.vetoed(own.shortfall) if own.shortfall else loop.confirmed(own.before, own.after)
            if own.shortfall and own.safe_length and may_retry:
                short[loop] = own.safe_length
        for may_switch in (True, False):
            again = {e: e.for_short_loops(n, may_switch=may_switch) for e, n in short.items() if revised[e].veto}
            revised |= zip(again, confirmed_loops(module, list(again.values()), baseline, may_retry=False), strict=True)
    return [revised.get(each, each) for each in loops]


def rewrite_loops(module: Module, plans: LoopPlans | Iterable[LoopDecision]) -> str:
    """The module with the chosen plans, in each function that they are measured to make faster, or are forced on."""
    loops = list(plans.loops if isinstance(plans, LoopPlans) else plans)
    return rewrite.rewrite_loops(module, confirmed_loops(module, loops))


def form_losses(module: Module, decisions: Iterable[Decision], baseline: Baseline | None = None) -> dict[str, str]:
    """For each function that the chosen forms of its straight-line reductions do not improve, the reason.

    Their prices have shown a clear gain where each stands, so their function, which may be large, need only confirm it.
    """
    groups: dict[tuple[Target, CostKind, bool], list[Decision]] = defaultdict(list)
    for each in decisions:
        if each.is_rewritten and not each.force:
            groups[each.setting.tti.target, each.setting.kind, each.cleanup].append(each)
    found: dict[str, str] = {}
    for (target, kind, cleanup), own in groups.items():
        if target.spec.llvm is None:
            found |= _site_losses(own, target, kind)
            continue
        judged = verdicts(
            [Subject.of(function) for function in dict.fromkeys(each.function for each in own)],
            forms.rewrite_module(module, own),
            target,
            as_written=True,
            after_o3=cleanup,
            by_size=kind is CostKind.CODE_SIZE,
            baseline=baseline,
            least_gain=verdict.ANY_GAIN,
        )
        found |= {name: each.shortfall for name, each in judged.items() if each.shortfall}
    return found


def _site_losses(decisions: Sequence[Decision], target: Target, kind: CostKind) -> dict[str, str]:
    """Where there is no LLVM back end, each form is compiled alone, or else its price must show a wide gain."""
    texts = [variant.text for each in decisions for variant in (each.written, each.chosen)]
    measured = measure_forms(target, texts, lambda _: None) if target.has_back_end else {}
    found = {}
    for each in decisions:
        old, new = (measured[one.text].of(kind) if measured else one.cost for one in (each.written, each.chosen))
        trial = verdict.Trial.of(math.inf if old is None else old, math.inf if new is None else new)
        if reason := verdict.shortfall([trial], verdict.ANY_GAIN if measured else verdict.BLIND_GAIN):
            found[each.function.name] = f"{LOSS} {reason}"
    return found


def rewrite_module(module: Module, decisions: Iterable[Decision]) -> str:
    """The module with the chosen forms, in each function that they are measured to improve, or are forced on."""
    decisions = list(decisions)
    worse = form_losses(module, decisions)
    return forms.rewrite_module(module, [each for each in decisions if each.function.name not in worse])
