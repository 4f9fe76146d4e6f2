"""The web pages of `slp`, `compare` and `audit`: each command's own report, followed by pictures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from textwrap import dedent
from typing import TYPE_CHECKING

from costmodel.ir.locations import source_location
from costmodel.report.document import Block, Heading, Report, Text, number, unit_of
from costmodel.report.slp.text import same_sites
from costmodel.report.web.pictures import Bar, Card, Cards, Chart, Charts, Point, Series
from costmodel.tables.kinds import CostKind
from costmodel.vectorize.slp.forms import FORMS
from costmodel.workflows.reductions import FormReview, Review, SiteReview
from costmodel.workflows.verify import Measurement

if TYPE_CHECKING:
    from costmodel.workflows.audit.decisions import Candidate
    from costmodel.workflows.audit.operations import Query, Who
    from costmodel.workflows.audit.run import Audit
    from costmodel.workflows.compare.run import Comparison

Sites = Sequence[tuple[Review, SiteReview]]

_OPEN_ROWS = 3
_CALIBRATED = "Our prices of operations come from the same probes, so whole reductions are the fairer test of them."
_MODELS: dict[Who, str] = {"llvm": "LLVM", "ours": "costmodel"}


def slp_page(report: Report, reviews: Sequence[Review], path: str) -> Report:
    """Pictures are of the first cost kind; a card has both instructions and cycles in any case."""
    reviews = [review for review in reviews if review.kind is reviews[0].kind]
    blocks = list(report.blocks)
    blocks += _section("Cost against width", [_against_width(review, review.sites, FORMS) for review in reviews])
    blocks += _agreement([(review, site) for review in reviews for site in review.sites], FORMS)
    for rank, rows in enumerate(same_sites(reviews)):
        site = rows[0][1].decision.site
        place = source_location(site.root) or site.root.name
        blocks.append(Heading(f"Forms of {site.kind} of {site.lanes} in {site.root.block.function.name}, {place}"))
        for position, (review, each) in enumerate(rows):
            is_open = rank < _OPEN_ROWS and (position == 0 or len(rows) <= _OPEN_ROWS)
            blocks.append(_forms(review.target.name, each, FORMS, is_open))
    return Report(report.data, blocks, f"Reductions in {path}")


def compare_page(
    report: Report, comparisons: Sequence[Comparison], sweeps: Sequence[Comparison], forms: Sequence[str]
) -> Report:
    """`sweeps` are the same reduction at several widths; they may be `comparisons` itself."""
    shown = [each for each in comparisons if each.widths and each.review.kind is comparisons[0].review.kind]
    if not shown:
        return report
    charts = [_against_width(each.review, [width.site for width in each.widths], forms) for each in sweeps]
    blocks = [*report.blocks, *_section("Cost against width", charts)]
    measured = [each for each in sweeps if each.review.kind is sweeps[0].review.kind]
    blocks += _agreement([(each.review, width.site) for each in measured for width in each.widths], forms)
    blocks.append(Heading("Forms side by side"))
    rows = [(f"{width.kernel} on {each.review.target.name}", width.site) for each in shown for width in each.widths]
    blocks += [_forms(*row, forms, position == 0 or len(rows) <= _OPEN_ROWS) for position, row in enumerate(rows)]
    first = shown[0].widths[0].kernel
    subject = f"{first.kind} of <n x {first.type.scalar}>" if sweeps is comparisons else first
    return Report(report.data, blocks, f"Forms of {subject}")


def audit_page(report: Report, audits: Sequence[Audit], top: int) -> Report:
    blocks = list(report.blocks)
    for audit in audits:
        where, unit = f"on {audit.target.name}, by {audit.kind}", unit_of(audit.kind)
        blocks += _section(f"Predicted against measured {where}", _audit_charts(audit), _CALIBRATED)
        blocks += _section(f"Cost against width {where}", _reduction_widths(audit))
        findings = [finding for finding in audit.ranked(harmful=True, top=top) if finding.wrong]
        blocks += [Heading(f"The worst decision of each mispricing {where}")] * bool(findings)
        for position, finding in enumerate(findings):
            worst, model = finding.wrong[0], _MODELS[finding.who]
            cards = [_candidate(worst.chosen, f"{model}'s choice", unit), _candidate(worst.better, "better", unit)]
            detail = f"{model} loses {number(worst.loss)} {unit}, through its price of {finding.subject}"
            blocks.append(Cards(str(worst.kernel), detail, cards, position == 0))
    names = list(dict.fromkeys(audit.target.name for audit in audits))
    return Report(report.data, blocks, f"Audit of {', '.join(names) if len(names) <= 3 else f'{len(names)} targets'}")


def _points(listed: Iterable[tuple[float | None, float | None, str]]) -> list[Point]:
    """What is invalid or was not measured has no place in a chart."""
    return [Point(x, y, label) for x, y, label in listed if x is not None and y is not None]


def _section(title: str, charts: Iterable[Chart | None], note: str = "") -> list[Block]:
    filled = (chart._replace(series=[each for each in chart.series if each.points]) for chart in charts if chart)
    if not (shown := [chart for chart in filled if chart.series]):
        return []
    return [Heading(title), *[Text(note)] * bool(note), Charts(shown)]


def _forms(summary: str, site: SiteReview, forms: Sequence[str], is_open: bool) -> Cards:
    decision = site.decision
    cards = [
        _card(name, name, "chosen" * (name == decision.choice), form)
        for name, form in site.forms.items()
        if name in forms
    ]
    if decision.written not in decision.forms.values():
        cards.append(_card("as written", "written", "", site.written))
    return Cards(summary, f"{decision.choice} is chosen", cards, is_open)


def _card(title: str, colour: str, badge: str, form: FormReview) -> Card:
    real = form.measured or Measurement(None)
    bars = [Bar("instructions", form.instructions, False), Bar("instructions", real.instructions, True)]
    bars += [Bar("cycles", form.cycles, False), Bar("cycles", real.cycles, True)]
    notes = [form.variant.shape, *["InstCombine turns it into packed"] * (not form.variant.survives_cleanup)]
    notes += [f"{number(form.host_cycles)} cycles by the clock"] if form.host_cycles else []
    notes += ["may spill"] * any(each.spills for each in form.pressure)
    notes += [f"does not compile: {real.failure}"] if real.failure else []
    known = [bar for bar in bars if bar.value is not None or not bar.is_measured]
    return Card(title, colour, badge, "; ".join(notes), known, dedent(real.assembly), form.variant.text)


def _against_width(review: Review, sites: Sequence[SiteReview], forms: Sequence[str]) -> Chart | None:
    """Prices are joined by lines only if each width occurs once, as in a sweep."""
    ordered = sorted(sites, key=lambda site: site.decision.site.lanes)
    widths = {site.decision.site.lanes for site in ordered}
    if len(widths) < 2:
        return None
    is_sweep = len(widths) == len(ordered) and len({site.decision.site.kind for site in ordered}) == 1
    series = []
    for name in forms:
        own = [(site.decision.site.lanes, site.forms[name], _name(site)) for site in ordered if name in site.forms]
        prices = [(lanes, form.variant.cost, f"{of}, {name}: {number(form.variant.cost)}") for lanes, form, of in own]
        found = [(lanes, form.measured.of(review.kind), of) for lanes, form, of in own if form.measured]
        real = [(lanes, cost, f"{of}, {name}: measured {number(cost)}") for lanes, cost, of in found]
        series.append(Series(name, name, _points(prices), "line" if is_sweep else "dot"))
        series.append(Series("", name, _points(real), "ring"))
    return Chart(review.target.name, "lanes", f"{review.kind} ({unit_of(review.kind)})", series)


def _name(review: SiteReview) -> str:
    site = review.decision.site
    return f"{site.kind} of {site.lanes} in {site.root.block.function.name}"


def _agreement(sites: Sites, forms: Sequence[str]) -> list[Block]:
    def chart(unit: str, kind: CostKind, price: Callable[[FormReview], float | None]) -> Chart:
        series = []
        for name in forms:
            pairs = [
                (form.measured.of(kind), price(form), f"{_name(site)}, {name} on {review.target.name}")
                for review, site in sites
                if (form := site.forms.get(name)) and form.measured
            ]
            series.append(Series(name, name, _with_figures(pairs)))
        return Chart(unit.capitalize(), f"measured {unit}", f"predicted {unit}", series, agreement=True)

    charts = [
        chart("instructions", CostKind.CODE_SIZE, lambda form: form.instructions),
        chart("cycles", CostKind.THROUGHPUT, lambda form: form.cycles),
    ]
    note = "Each point is one form on one target; rest the pointer on it for its name. Cycles are llvm-mca's."
    return _section("Predicted against measured", charts, note)


def _with_figures(pairs: Iterable[tuple[float | None, float | None, str]]) -> list[Point]:
    return [Point(x, y, f"{label}: predicted {number(y)}, measured {number(x)}") for x, y, label in _points(pairs)]


def _audit_charts(audit: Audit) -> Iterator[Chart]:
    labels = f"measured {unit_of(audit.kind)}", "price"
    for who, model in _MODELS.items():
        pairs = [(each.real, each.price(who), str(each.query)) for each in audit.operations]
        yield Chart(f"Operations, by {model}", *labels, [Series(model, who, _with_figures(pairs))], agreement=True)
    priced = [(str(each.kernel), form) for each in audit.kernels for form in each.options["ours"]]
    series = [
        Series(name, name, _with_figures((form.real, form.price, of) for of, form in priced if form.form == name))
        for name in FORMS
    ]
    yield Chart("Whole reductions, by costmodel", *labels, series, agreement=True)


def _reduction_widths(audit: Audit) -> Iterator[Chart]:
    """Each model's price beside the real cost, for the operations of the worst findings."""
    worst = (each.operation.query for each in audit.findings if each.operation)
    for operation, scalars in list(dict.fromkeys(map(_family, worst)))[:6]:
        family = [each for each in audit.operations if _family(each.query) == (operation, scalars)]
        own = sorted(((each.query.types[0].lanes, each) for each in family), key=lambda pair: pair[0])
        if len(own) > 1:
            series = [
                Series(
                    model, who, _points((n, e.price(who), f"{e.query}: {number(e.price(who))}") for n, e in own), "line"
                )
                for who, model in _MODELS.items()
            ]
            real = [Point(lanes, each.real, f"{each.query}: measured {number(each.real)}") for lanes, each in own]
            series.append(Series("", "plain", real, "ring"))
            yield Chart(f"{operation} of {' to '.join(scalars)}", "lanes", unit_of(audit.kind), series)


def _family(query: Query) -> tuple[str, tuple[str, ...]]:
    return query.name, tuple(str(ty.scalar) for ty in query.types)


def _candidate(form: Candidate, badge: str, unit: str) -> Card:
    bars = [Bar(unit, form.price, False), Bar(unit, form.real, True)]
    bars += [Bar("instructions", form.instructions, True)] * (unit != "instructions")
    return Card(
        form.form, form.form, badge, "", [e for e in bars if e.value is not None], dedent(form.assembly), form.text
    )
