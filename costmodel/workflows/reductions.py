"""All that `costmodel slp` has to say about a module on one target: decisions, both kinds of price, real code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from costmodel.analysis.pressure import Pressure, register_pressure
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import FunctionPrice, price_function
from costmodel.vectorize.slp.decide import Decision, decide_sites
from costmodel.vectorize.slp.find import find_sites
from costmodel.vectorize.slp.rewrite import rewrite_module
from costmodel.vectorize.slp.search import TIE, Variant
from costmodel.vectorize.slp.sites import Refusal
from costmodel.workflows.inputs import Unit
from costmodel.workflows.verify import LlvmResult, Measurement, measure_forms, run_llvm_slp


@dataclass(frozen=True)
class FormReview:
    variant: Variant
    price: FunctionPrice
    """Itemized, in the cost kind that decides."""
    instructions: float | None
    cycles: float | None
    pressure: list[Pressure]
    """For each register class that it uses."""
    measured: Measurement | None


@dataclass(frozen=True)
class SiteReview:
    decision: Decision
    forms: dict[str, FormReview]
    written: FormReview
    llvm: LlvmResult | None
    """For the whole function that holds the site."""

    def _cheapest(self, price: Callable[[FormReview], float | None]) -> list[str]:
        prices = {name: cost for name in self.decision.eligible if (cost := price(self.forms[name])) is not None}
        return [name for name, cost in prices.items() if cost <= min(prices.values()) + TIE]

    @property
    def shortest(self) -> list[str]:
        """The forms that may be chosen and have the fewest instructions."""
        return self._cheapest(lambda form: form.instructions)

    @property
    def fastest(self) -> list[str]:
        return self._cheapest(lambda form: form.cycles)

    @property
    def kinds_disagree(self) -> bool:
        """Whether no form is best in both instructions and cycles."""
        return bool(self.shortest and self.fastest) and not set(self.shortest) & set(self.fastest)


@dataclass(frozen=True)
class Review:
    target: Target
    kind: CostKind
    sites: list[SiteReview]
    """The harmful ones first, the worst at the top; then in the order of the text."""
    refusals: list[Refusal] = field(default_factory=list)

    @property
    def improvable(self) -> list[SiteReview]:
        return [site for site in self.sites if site.decision.is_improvable]


def review_reductions(
    unit: Unit,
    kind: CostKind,
    *,
    cleanup: bool = True,
    force: str | None = None,
    verify: bool = False,
    warn: Callable[[str], None] = lambda _: None,
) -> Review:
    target, tti = unit.target, TargetTransformInfo(unit.target)
    decisions: list[Decision] = []
    refusals: list[Refusal] = []
    for function in unit.functions:
        sites, refused = find_sites(function, tti.is_opaque)
        decisions += decide_sites(tti, sites, kind, cleanup=cleanup, force=force)
        refusals += refused
    if force and (lacking := sum(force not in decision.forms for decision in decisions)):
        warn(f"{lacking} of {len(decisions)} reductions have no {force} form on {target.name}, and get their best")
    measured: dict[str, Measurement] = {}
    llvm: dict[str, LlvmResult] = {}
    if verify and decisions and (target.spec.llvm or target.spec.sfpu):
        shown = [variant.text for decision in decisions for variant in (decision.written, *decision.forms.values())]
        measured = measure_forms(target, shown, warn)
        llvm = run_llvm_slp(unit.module, target, warn) if target.spec.llvm else {}
    reviews = []
    for decision in sorted(decisions, key=_harm, reverse=True):
        distinct = {decision.written, *decision.forms.values()}
        done = {variant: _review_form(tti, variant, kind, measured.get(variant.text)) for variant in distinct}
        forms = {name: done[variant] for name, variant in decision.forms.items()}
        name = decision.site.root.block.function.name
        reviews.append(SiteReview(decision, forms, done[decision.written], llvm.get(name)))
    return Review(target, kind, reviews, refusals)


def _harm(decision: Decision) -> float:
    return decision.present.rank - decision.forms["scalar"].rank if decision.is_harmful else 0.0


def _review_form(tti: TargetTransformInfo, variant: Variant, kind: CostKind, real: Measurement | None) -> FormReview:
    function = variant.function
    prices = {each: price_function(tti, function, each) for each in {kind, CostKind.CODE_SIZE, CostKind.THROUGHPUT}}
    pressure = [each for each in register_pressure(function, tti.target).values() if each.peak]
    size, cycles = prices[CostKind.CODE_SIZE].estimate, prices[CostKind.THROUGHPUT].estimate
    return FormReview(variant, prices[kind], size, cycles, pressure, real)


def rewritten(unit: Unit, reviews: Sequence[Review]) -> str:
    """The unit's module, with every reviewed site in its chosen form."""
    return rewrite_module(unit.module, [site.decision for review in reviews for site in review.sites])
