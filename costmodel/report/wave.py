"""`wave`: each reduction across lanes, the prices of its forms, and why the best wins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from costmodel.ir.demangling import demangled
from costmodel.ir.locations import file_and_line, source_location
from costmodel.ir.printer import print_instruction
from costmodel.ir.values import Instruction
from costmodel.report.document import (
    Block,
    Cell,
    Code,
    Heading,
    Marked,
    Report,
    Table,
    Text,
    json_number,
    number,
    one_or_list,
)
from costmodel.report.survey import Entry
from costmodel.vectorize.wave.decide import Decision, Variant
from costmodel.workflows.baseline import Finding
from costmodel.workflows.waves import WaveReview

_DOES = {
    "ballot": "one ballot gathers every lane's bit in a scalar register",
    "dpp": "DPP reads another lane's register within the instruction that joins it",
    "permute": "each shuffle needs an index and a trip through the hardware of shared memory",
    "intrinsic": "the intrinsic becomes a loop that takes one lane at a time",
    "atomic": "the back end first joins the lanes' values in a loop that takes one lane at a time",
    "shared-memory": "each level of the tree stores, waits at a barrier and loads",
    "call": "the function's code is in a device library, and cannot be priced",
}
_TO_WRITE = {
    "shared-memory": "Reduce each wave with shuffles, and pass only the waves' totals through shared memory. "
    "--emit leaves the tree, since other code may read its array.",
    "call": "Link the library in to have its code examined; --emit leaves the call.",
}


def _source(at: Instruction) -> str | None:
    return str(found) if (found := source_location(at)) else None


def _name(at: Instruction) -> str:
    return at.name or at.opcode


def reason(decision: Decision, review: WaveReview) -> str:
    """Why the choice is the choice, in a sentence."""
    site, written, chosen = decision.site, decision.written, decision.chosen
    if decision.is_improvable:
        against = "" if written.cost is None else f" against {number(written.cost)}"
        once = ", and one lane then does the atomic" * (site.written_as == "atomic")
        return f"It costs {number(chosen.cost)}{against}: {_DOES[chosen.form]}{once}, while {_DOES[written.form]}."
    cheaper = [each for each in decision.forms.values() if (each.cost or 0) < (written.cost or 0)]
    if loss := review.vetoes.get(site):
        return f"Left as it is: {loss}."
    if best := min((each for each in cheaper if each.obstacle), key=lambda each: each.cost or 0, default=None):
        return f"{best.form} would be cheaper, but {best.obstacle}."
    return "No other form is clearly cheaper" + (
        f": {_DOES[written.form]}." if written.form in ("ballot", "dpp") else "."
    )


def _measured(form: Variant, review: WaveReview) -> float | None:
    return found.of(review.kind) if (found := review.measured.get(form)) else None


def _site_data(decision: Decision, review: WaveReview) -> dict[str, object]:
    site = decision.site
    forms = {
        name: {"cost": json_number(form.cost), "measured": json_number(_measured(form, review))}
        | {"obstacle": form.obstacle or None}
        for name, form in decision.forms.items()
    }
    return {
        "function": site.wave.function.name,
        "root": _name(site.root),
        "source": _source(site.located),
        "kind": site.kind,
        "type": str(site.type),
        "lanes": site.lanes,
        "written_as": site.written_as,
        "choice": decision.chosen.form,
        "reason": reason(decision, review),
        "forms": forms,
    }


def _left_alone(review: WaveReview) -> list[tuple[Instruction, str]]:
    """Once for each place and reason."""
    found = {(at.block.function, _source(at), why): (at, why) for at, why in reversed(review.refusals)}
    return sorted(found.values(), key=lambda each: each[0].line)


def _site_blocks(decision: Decision, review: WaveReview, explain: bool) -> Iterator[Block]:
    site, source = decision.site, _source(decision.site.located)
    place = f"{demangled(site.wave.function.name)}, {_name(site.root)}" + (f" ({source})" if source else "")
    yield Heading(f"{place}: {site.kind} of {site.lanes} lanes, written as {site.written_as}, on {review.target.name}")
    rows: list[list[Cell]] = []
    is_advice = site.written_as in _TO_WRITE
    for name, form in decision.forms.items():
        label = name + "*" * bool(form.obstacle and not is_advice)
        cells = [None if each is None else number(each) for each in (form.cost, _measured(form, review))]
        rows.append([Marked(label, "good" if form is decision.chosen else ""), *cells])
    yield Table(["form", str(review.kind), "real"], rows).trimmed(2)
    choice = decision.chosen.form + ", as written" * (not decision.is_improvable)
    yield Text(f"Choice: {choice}. {reason(decision, review)}")
    if is_advice:
        yield Text(_TO_WRITE[site.written_as], "note")
    elif any(form.obstacle for form in decision.forms.values()):
        yield Text(f"* Not allowed here: {site.obstacle}.", "note")
    for name, form in decision.forms.items() if explain else ():
        if form.function:
            prices = review.items(form.function)
            lines = (f"{number(cost.value):>7}  {print_instruction(each)}" for each, cost in prices)
            yield from (Heading(f"The {name} form", 2), Code("\n".join(lines)))
            if (real := review.measured.get(form)) and (real.assembly or real.failure):
                yield Code(real.assembly or real.failure, "asm")


def wave_report(reviews: Sequence[WaveReview], *, explain: bool = False, emitted: str | None = None) -> Report:
    data: list[object] = []
    blocks: list[Block] = []
    for review in reviews:
        alone = _left_alone(review)
        data.append(
            {
                "target": review.target.name,
                "cost_kind": str(review.kind),
                "sites": [_site_data(each, review) for each in review.decisions],
                "left_alone": [
                    {"function": at.block.function.name, "source": _source(at), "reason": why} for at, why in alone
                ],
            }
        )
        blocks += (block for each in review.decisions for block in _site_blocks(each, review, explain))
        if not review.decisions:
            blocks.append(Text(f"No reductions across lanes on {review.target.name}."))
        if alone:
            rows = [[file_and_line(at), demangled(at.block.function.name), why] for at, why in alone]
            blocks += [Heading(f"Left alone on {review.target.name}"), Table(["place", "function", "reason"], rows)]
    if emitted:
        decisions = [each for review in reviews for each in review.decisions]
        done = sum(each.is_rewritten for each in decisions)
        blocks.append(Text(f"Wrote {emitted}, with {done} of {len(decisions)} reductions rewritten."))
    return Report(one_or_list(data), blocks)


def saving_entries(reviews: Sequence[WaveReview]) -> list[Entry]:
    return [
        Entry(
            review.kind,
            review.target.name,
            each.written.cost - each.chosen.cost if each.written.cost and each.chosen.cost is not None else 0.0,
            (
                f"{each.written.form} to {each.chosen.form}",
                f"{each.site.kind} of {each.site.lanes}",
                demangled(each.site.wave.function.name),
                file_and_line(each.site.located),
            ),
        )
        for review in reviews
        for each in review.decisions
    ]


def check_failures(reviews: Sequence[WaveReview]) -> list[Finding]:
    """One for each site that is in a worse form than the best."""
    return [
        Finding.at(
            each.site.located,
            "improvable-reduction",
            f"{each.site.kind} of {each.site.lanes} lanes in {demangled(each.site.wave.function.name)} costs "
            f"{number(each.written.cost)} as {each.written.form} on {review.target.name}, "
            f"but {number(each.chosen.cost)} as {each.chosen.form} ({review.kind})",
            f"{each.site.kind} across lanes on {review.target.name} by {review.kind}",
        )
        for review in reviews
        for each in review.decisions
        if each.is_improvable and each.written.cost is not None
    ]
