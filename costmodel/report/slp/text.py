"""`costmodel slp` for people: a table of forms for one target, and a table of targets for several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from costmodel.ir.demangling import demangled
from costmodel.ir.locations import source_location
from costmodel.ir.printer import print_instruction
from costmodel.ir.values import Instruction
from costmodel.report.document import Block, Cell, Code, Heading, Marked, Report, Table, Text, number, one_or_list
from costmodel.report.slp.data import review_data
from costmodel.tables.kinds import CostKind
from costmodel.vectorize.slp.forms import FORMS
from costmodel.vectorize.slp.siblings import Siblings
from costmodel.vectorize.slp.sites import Refusal, Site
from costmodel.workflows.baseline import Finding
from costmodel.workflows.judge.rewrites import LOSS
from costmodel.workflows.reductions import FormReview, Review, SiteReview

_UNITS = {CostKind.CODE_SIZE: "instructions", CostKind.THROUGHPUT: "cycles", CostKind.LATENCY: "cycles of latency"}
_MOST_ITEMS = 200
_FEW_SITES = 8
"""With more than this, those that stay as they are get no table of their own."""

_UNDONE = "* InstCombine turns this form into packed, so it is chosen only under --no-cleanup."
_REPACK = "Running LLVM's SLP again may repack scalar code; turn it off with -fno-slp-vectorize."


def slp_report(
    reviews: Sequence[Review], *, explain: bool = False, emitted: str | None = None, with_data: bool = True
) -> Report:
    """The JSON prices every form in both cost kinds, so it is left out where only text is wanted."""
    blocks: list[Block] = []
    summaries: list[Block] = []
    for kind in dict.fromkeys(review.kind for review in reviews):
        own = [review for review in reviews if review.kind is kind]
        groups, quiet = same_sites(own), []
        for rows in groups:
            if not explain and len(groups) > _FEW_SITES and not any(_matters(site) for _, site in rows):
                quiet.append(rows[0][1])
                continue
            blocks += _across_targets(rows) if len(rows) > 1 else _on_one_target(*rows[0])
            if explain:
                blocks += (block for review, site in rows for block in _explanation(review, site))
        if quiet:
            blocks += _condensed(quiet, kind)
        if len(groups) > _FEW_SITES:
            summaries.append(Text("\n".join(map(_summary, own))))
    if not blocks:
        refused = [each for review in reviews for each in review.refusals]
        nothing = "No reduction can be vectorized." if refused else "No reductions."
        blocks.append(
            Text("Every reduction here is a loop." if refused and all(e.is_loop for e in refused) else nothing)
        )
    refusals = {_place(refusal.root): refusal for review in reviews for refusal in review.refusals}
    if refusals:
        blocks += [Heading("Left alone"), Text("\n".join(_left_alone(refusals, explain)))]
    if legend := _legend(reviews, emitted):
        blocks.append(Code("\n".join(legend)))
    data = one_or_list([review_data(review, explain=explain) for review in reviews]) if with_data else None
    return Report(data, blocks + summaries)


def _left_alone(refusals: dict[str, Refusal], explain: bool) -> Iterator[str]:
    """With many loops, only the first few are named."""
    loops = [place for place, each in refusals.items() if each.is_loop]
    unnamed = set() if explain else set(loops[_FEW_SITES:])
    for place, each in refusals.items():
        if place not in unnamed:
            yield f"{place}: {each.kind}{f' of {each.lanes}' if each.lanes else ''}: {each.reason}"
    if unnamed:
        yield f"... and {len(unnamed)} more loops; --explain lists them."


def _matters(site: SiteReview) -> bool:
    """Whether it changes, is harmful or forced, or has a form that was to be verified and does not compile."""
    decision = site.decision
    fails = bool(decision.veto and (decision.real or decision.veto.startswith(LOSS))) or any(
        form.measured and form.measured.failure for form in site.forms.values()
    )
    return decision.is_rewritten or decision.is_improvable or decision.choice != decision.best or fails


def _condensed(sites: Sequence[SiteReview], kind: CostKind) -> Iterator[Block]:
    """A row for each kind and form, the commonest first."""
    alike: dict[tuple[str, str], list[Site]] = {}
    for site in (each.decision.site for each in sites):
        alike.setdefault((site.kind, site.form), []).append(site)
    rows: list[list[Cell]] = []
    for (name, form), group in sorted(alike.items(), key=lambda pair: -len(pair[1])):
        longest, least = max(group, key=lambda site: site.lanes), min(site.lanes for site in group)
        lanes = str(least) if least == longest.lanes else f"{least} to {longest.lanes}"
        rows.append(
            [str(len(group)), name, lanes, form, f"{demangled(longest.root.block.function.name)}, {longest.root.name}"]
        )
    yield Heading(f"Best as written, by {kind}")
    yield Table(["sites", "kind", "lanes", "form", "the longest"], rows)
    yield Text("--explain and --format json give each of these in full.")


def _summary(review: Review) -> str:
    decisions = [site.decision for site in review.sites]
    changed, harmful = sum(each.is_rewritten for each in decisions), sum(each.is_harmful for each in decisions)
    return (
        f"{review.target.name}, by {review.kind}: {len(decisions)} reductions, {changed} to rewrite "
        f"({harmful} harmful); {len(review.refusals)} left alone."
    )


def same_sites(reviews: Sequence[Review]) -> list[list[tuple[Review, SiteReview]]]:
    """Each reduction across targets, the harmful ones first. A source file is another module on each target."""
    groups: dict[object, list[tuple[Review, SiteReview]]] = {}
    for review in reviews:
        keys: dict[Instruction, object] = {}
        seen: Counter[object] = Counter()
        for each in sorted((site.decision.site for site in review.sites), key=lambda each: each.root.line):
            place = each.root.block.function.name, source_location(each.root) or each.root.name
            key = place, each.kind, each.lanes, each.form
            seen[key] += 1
            keys[each.root] = key, seen[key]
        for site in review.sites:
            groups.setdefault(keys[site.decision.site.root], []).append((review, site))
    return sorted(groups.values(), key=lambda rows: not any(site.decision.is_harmful for _, site in rows))


def check_failures(reviews: Sequence[Review]) -> list[Finding]:
    """One for each site that is in a worse form than the best."""
    findings = []
    for review in reviews:
        for decision in (site.decision for site in review.improvable):
            site, present, best = decision.site, decision.present, decision.forms[decision.best]
            was, now = (number(decision.cost(each)) for each in (present, best))
            message = (
                f"{site.kind} {site.root.name} in {demangled(site.root.block.function.name)} costs {was} "
                f"as {present.form} on {review.target.name}, but {now} as {best.form} ({review.kind})"
            )
            rule = "harmful-reduction" if decision.is_harmful else "improvable-reduction"
            findings.append(
                Finding.at(site.root, rule, message, f"{site.kind} on {review.target.name} by {review.kind}")
            )
    return findings


def _place(root: Instruction) -> str:
    source = source_location(root)
    return f"{demangled(root.block.function.name)}, {root.name}" + (f" ({source})" if source else "")


def _title(review: SiteReview) -> str:
    site = review.decision.site
    times = f"{len(site.members)} stored side by side, each " if isinstance(site, Siblings) else ""
    return f"{_place(site.root)}: {times}{site.kind} of {site.lanes}, written as {site.form}"


def _amount(value: float | None, kind: CostKind) -> str:
    return f"{number(value)} {_UNITS.get(kind, f'in {kind}')}"


def _label(name: str, form: FormReview) -> str:
    return name + "*" * (not form.variant.survives_cleanup)


def _on_one_target(review: Review, site: SiteReview) -> Iterator[Block]:
    decision = site.decision
    yield Heading(f"{_title(site)}, on {review.target.name}")
    forms = {_label(name, form): form for name, form in site.forms.items()}
    if decision.written not in decision.forms.values():
        forms[_label("(written)", site.written)] = site.written
    rows = []
    for label, form in forms.items():
        row: list[Cell] = [Marked(label, "good" if form.variant is decision.chosen else "")]
        real, is_usual = form.measured, review.kind in list(_UNITS)[:2]
        row += [None if is_usual else number(form.variant.cost), number(form.instructions)]
        row += [_real(real.instructions) if real else None, number(form.cycles), _real(real.cycles) if real else None]
        registers = ", ".join(f"{each.peak} {each.register_class}" for each in form.pressure)
        held = Marked(registers, "bad" if any(each.spills for each in form.pressure) else "")
        rows.append([*row, _real(form.host_cycles) if review.host else None, held, form.variant.shape])
    headers = ["form", str(review.kind), "instructions", "real", "cycles", "real", "by the clock", "registers", "shape"]
    yield Table(headers, rows).trimmed()

    lines = [_verdict(review, site), *_remarks(review, site)]
    if site.kinds_disagree:
        lines.append(f"Instructions and cycles disagree: {_disagreement(site)}")
    if site.llvm:
        lines.append(
            f"LLVM -O3 makes the whole function {site.llvm.with_slp} instructions with its SLP, "
            f"{site.llvm.without_slp} without."
        )
    if decision.best == "scalar" and not decision.veto:
        lines += (f"Why: {reason}." for reason in decision.reasons)
    yield Text("\n".join(lines), "bad" if decision.is_harmful else "")


def _real(value: float | None) -> str:
    return "-" if value is None else number(value)


def _verdict(review: Review, site: SiteReview) -> str:
    decision = site.decision
    margin = "" if decision.margin is None else f", by {_amount(decision.margin, review.kind)}"
    if decision.veto:
        return f"Choice: {decision.best}, as written."
    if decision.choice != decision.best:
        return f"Choice: {decision.choice} (forced). The best is {decision.best}{margin}."
    return f"Choice: {decision.best}{margin}."


def _remarks(review: Review, site: SiteReview) -> Iterator[str]:
    """Warnings about one site on one target."""
    decision = site.decision
    if decision.is_harmful:
        costs = _amount(decision.cost(decision.present), review.kind), number(decision.cost(decision.forms["scalar"]))
        yield f"Harmful: {costs[0]} as written, {costs[1]} as a scalar chain."
    if decision.veto:
        yield f"Left as it is: {decision.veto}."
    failures = [form.measured.failure if form.measured else "" for form in site.forms.values()]
    if all(failures):
        yield f"No form compiles: {failures[0]}."
        return
    for name, form in site.forms.items():
        for each in (each for each in form.pressure if each.spills):
            yield f"The {name} form may spill: {each.peak} {each.register_class} registers, of {each.available}."
        if form.measured and form.measured.failure:
            yield f"The {name} form does not compile: {form.measured.failure}."


def _across_targets(rows: Sequence[tuple[Review, SiteReview]]) -> Iterator[Block]:
    kind = rows[0][0].kind
    yield Heading(f"{_title(rows[0][1])}; chosen by {kind}")
    names = [name for name in FORMS if any(name in site.forms for _, site in rows)]
    labels = [max(_label(name, site.forms[name]) for _, site in rows if name in site.forms) for name in names]
    is_measured = any(
        form.measured and form.measured.of(kind) is not None for _, e in rows for form in e.forms.values()
    )
    unit = _UNITS.get(kind, str(kind))
    table, remarks = [], []
    for review, site in rows:
        decision = site.decision
        row: list[Cell] = [review.target.name, Marked(decision.choice, "note" if site.kinds_disagree else "good")]
        row += [_priced(site.forms[name], kind) if name in site.forms else "" for name in names]
        row += [site.llvm.without_slp, site.llvm.with_slp] if site.llvm else [None, None]
        table.append(row)
        remarks += [f"{review.target.name}: {remark}" for remark in _remarks(review, site)]
    below = f"{unit}\n(measured)" if is_measured else unit
    above = "\n" * below.count("\n") + "\n"
    headers = [f"{above}target", f"{above}choice", *(f"{label},\n{below}" for label in labels)]
    yield Table(headers + [f"LLVM -O3\n{how} SLP,\ninstructions" for how in ("without", "with")], table).trimmed()
    if remarks:
        yield Text("\n".join(remarks), "bad")
    if others := [f"{review.target.name}: {_disagreement(site)}" for review, site in rows if site.kinds_disagree]:
        yield Text("\n".join(others))


def _disagreement(site: SiteReview) -> str:
    return f"{site.shortest[0]} is shorter, {site.fastest[0]} is faster."


def _short(value: float | None) -> str:
    return number(value and round(value, 1 if value < 100 else 0))


def _priced(form: FormReview, kind: CostKind) -> str:
    real = form.measured.of(kind) if form.measured else None
    return _short(form.variant.cost) + ("" if real is None else f" ({_short(real)})")


def _explanation(review: Review, site: SiteReview) -> Iterator[Block]:
    decision = site.decision
    shown = dict(site.forms)
    if decision.written not in decision.forms.values():
        shown["the written form"] = site.written
    for name, form in shown.items():
        yield Heading(f"{name} on {review.target.name}: {_amount(form.variant.cost, review.kind)}", 2)
        yield Code("\n".join(_items(form)))
    yield Heading(f"Variants priced on {review.target.name}", 2)
    ranked = sorted(decision.variants, key=lambda variant: variant.rank)
    yield Table(["form", str(review.kind), "shape"], [[each.form, number(each.cost), each.shape] for each in ranked])
    others = [form for form in decision.eligible.values() if form.form != decision.best]
    others.sort(key=lambda form: (decision.cost(form) is None, decision.cost(form) or 0))
    lines = [f"Note: {reason}." for reason in decision.reasons]
    if others and decision.margin is not None:
        best = decision.forms[decision.best]
        sum_ = f"{others[0].form} {number(decision.cost(others[0]))} - {best.form} {number(decision.cost(best))}"
        lines.insert(0, f"Margin: {sum_} = {_amount(decision.margin, review.kind)}.")
    if lines:
        yield Text("\n".join(lines))


def _items(form: FormReview) -> Iterator[str]:
    """Each instruction with its price. A derivation is given once, where it is first used."""
    items, explained = form.price.instructions, set()
    for item in items[:_MOST_ITEMS]:
        yield f"{number(item.cost.value):>7}  {print_instruction(item.instruction)}"
        if item.cost.steps not in explained:
            explained.add(item.cost.steps)
            yield from (f"{'':11}{line}" for line in item.cost.explain())
    if len(items) > _MOST_ITEMS:
        yield f"{'':9}... and {len(items) - _MOST_ITEMS} more; --format json lists them all"
    if number(form.price.total.value) != number(form.variant.cost):
        yield f"{number(form.price.total.value):>7}  in sum, but {number(form.variant.cost)} since the work overlaps"


def _legend(reviews: Sequence[Review], emitted: str | None) -> list[str]:
    sites = [site for review in reviews for site in review.sites]
    is_table = len(same_sites(reviews)) * len({r.kind for r in reviews}) < len(sites)
    lines = []
    if any(not form.variant.survives_cleanup for site in sites for form in (site.written, *site.forms.values())):
        lines.append(_UNDONE)
    if any(
        site.decision.choice == "scalar" and (emitted or site.decision.is_harmful or not is_table) for site in sites
    ):
        lines.append(_REPACK)
    if emitted:
        changed = sum(site.decision.is_rewritten for site in sites)
        lines.append(f"Wrote {emitted}, with {changed} of {len(sites)} reductions rewritten.")
    return lines
