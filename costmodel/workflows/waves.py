"""`wave`: a file's reductions across lanes, with their prices, their real code, and the module that has the best."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from costmodel.errors import InputError
from costmodel.ir.values import Function, Instruction
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.cost import Cost
from costmodel.tti.info import info_of
from costmodel.vectorize.reduction.verdict import ANY_GAIN, Trial, shortfall
from costmodel.vectorize.wave.decide import Decision, Variant, decide, item_prices
from costmodel.vectorize.wave.find import find_sites
from costmodel.vectorize.wave.rewrite import rewrite
from costmodel.vectorize.wave.site import Refusal, WaveSite
from costmodel.workflows.inputs import Unit
from costmodel.workflows.judge.rewrites import verdicts
from costmodel.workflows.judge.subjects import UNMEASURED, Subject
from costmodel.workflows.verify import Measurement, measure_forms

_GENERATION = re.compile(r"gfx(1\d|\d)")


@dataclass(frozen=True)
class WaveReview:
    target: Target
    kind: CostKind
    decisions: list[Decision]
    refusals: list[Refusal]
    measured: dict[Variant, Measurement] = field(default_factory=dict)
    vetoes: dict[WaveSite, str] = field(default_factory=dict)
    """Why a site is left as it is, although its prices promised a gain."""

    def items(self, form: Function) -> list[tuple[Instruction, Cost]]:
        return item_prices(form, info_of(self.target), self.kind)


def review_waves(unit: Unit, kind: CostKind = CostKind.THROUGHPUT, force: str | None = None) -> WaveReview:
    """From the tables alone."""
    if unit.target.spec.gpu is None:
        raise InputError(f"{unit.target.name} has no waves; name an AMD GPU, as in -t gfx942")
    found, tti = [find_sites(function, unit.target) for function in unit.functions], info_of(unit.target)
    decisions = [decide(site, tti, kind, force) for sites, _ in found for site in sites]
    return WaveReview(unit.target, kind, decisions, [each for _, refusals in found for each in refusals])


def _measure(
    forms: Sequence[tuple[Decision, Variant]], target: Target, warn: Callable[[str], None]
) -> dict[Variant, Measurement]:
    lanes = {form.text: decision.site.wave.size for decision, form in forms}
    measured = measure_forms(target, list(lanes), warn, lanes)
    return {form: measured[form.text] for _, form in forms}


def verified(review: WaveReview, warn: Callable[[str], None]) -> WaveReview:
    forms = [(each, form) for each in review.decisions for form in each.forms.values() if form.function]
    return replace(review, measured=_measure(forms, review.target, warn))


def confirmed(review: WaveReview, unit: Unit, force: str | None = None) -> WaveReview:
    """Without the rewrites that real code does not bear out. A forced form stays.

    A site is a small part of its kernel, and often lies on a path that a typical run does not take. So it has to gain
    when it is compiled alone, and its function must not lose.
    """
    tried = [each for each in review.decisions if each.is_rewritten and each.chosen.form != force]
    measured = _measure(
        [(each, form) for each in tried for form in (each.written, each.chosen)], review.target, lambda _: None
    )
    vetoes = {}
    for each in tried:
        old, new = (measured[form].of(review.kind) for form in (each.written, each.chosen))
        if reason := UNMEASURED if old is None or new is None else shortfall([Trial.of(old, new)], ANY_GAIN):
            vetoes[each.site] = f"compiled, {each.chosen.form} {reason}"
    kept = [each for each in review.decisions if each.is_rewritten and each.site not in vetoes]
    changed = dict.fromkeys(each.site.wave.function for each in tried if each.site not in vetoes)
    subjects = [Subject.of(each, trip_count=1) for each in changed]  # No loop is changed, so one length will do.
    by_size, text = review.kind is CostKind.CODE_SIZE, rewrite(unit.module, kept) if changed else ""
    judged = verdicts(subjects, text, review.target, as_written=True, after_o3=False, by_size=by_size, least_gain=1)
    for each in tried:
        if (verdict := judged.get(each.site.wave.function.name)) and verdict.shortfall:
            vetoes.setdefault(each.site, verdict.shortfall)
    decisions = [replace(each, chosen=each.written) if each.site in vetoes else each for each in review.decisions]
    return replace(review, decisions=decisions, vetoes=vetoes)


def rewritten(unit: Unit, reviews: Sequence[WaveReview]) -> str:
    """Each generation has its own moves between lanes, so the table has to be of the one that the IR is for."""
    decisions = [each for review in reviews for each in review.decisions if each.is_rewritten]
    for wave in (each.site.wave for each in decisions):
        own, assumed = wave.function.attributes.get("target-cpu", ""), wave.target.llvm.cpu
        if own and _GENERATION.findall(own) != _GENERATION.findall(assumed):
            cause = f"{wave.function.name} is for {own}, which may lack the moves between lanes that {assumed} has"
            raise InputError(f"{cause}; compile the source for {assumed}, and emit that", unit.module.path)
    return rewrite(unit.module, decisions)
