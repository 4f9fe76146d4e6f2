"""The reports of many files, and the ranking that ends them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from costmodel.ir.demangling import demangled
from costmodel.ir.locations import file_and_line
from costmodel.report.document import Block, Cell, Heading, Marked, Report, Table, Text, number

if TYPE_CHECKING:
    from costmodel.workflows.baseline import Finding
    from costmodel.workflows.prices import ModulePrice
    from costmodel.workflows.reductions import Review


class Entry(NamedTuple):
    """A row of a ranking. Amounts in different cost kinds cannot be compared, so each kind is ranked apart."""

    kind: str
    target: str
    amount: float | None
    cells: tuple[Cell, ...]


class Ranking(NamedTuple):
    title: str
    headers: tuple[str, ...]
    things: str
    shows_zero: bool


class Findings(NamedTuple):
    """What a command has to say about one file."""

    report: Report
    entries: Sequence[Entry] = ()
    failures: Sequence[Finding] = ()
    """Of a check that was asked for."""


PRICES = Ranking("The dearest functions", ("cost", "function", "file"), "functions", True)
SAVINGS = Ranking("The largest savings", ("saving", "change", "reduction", "function", "place"), "reductions", False)


def price_entries(prices: Sequence[ModulePrice], path: str) -> list[Entry]:
    return [
        Entry(price.kind, price.target.name, function.estimate, (demangled(function.name), path))
        for price in prices
        for function in price.functions
    ]


def saving_entries(reviews: Sequence[Review]) -> list[Entry]:
    """What each reduction would gain in its best form; None if it is invalid as it stands."""
    entries = []
    for review in reviews:
        for decision in (site.decision for site in review.sites):
            site, present, best = decision.site, decision.present, decision.forms[decision.best]
            saving: float | None = 0.0
            if decision.is_improvable:
                saving = None if decision.cost(present) is None else decision.excess(decision.best)
            place = file_and_line(site.root) if saving != 0 else ""
            change = Marked(f"{present.form} to {best.form}", "bad" if decision.is_harmful else "")
            cells = change, f"{site.kind} of {site.lanes}", demangled(site.root.block.function.name), place
            entries.append(Entry(review.kind, review.target.name, saving, cells))
    return entries


def survey_report(
    findings: dict[str, Findings], failed: Sequence[str], ranking: Ranking, *, top: int, summary_only: bool
) -> Report:
    """The JSON is a list of the objects that the files give alone, each with a `file`."""
    data: list[object] = []
    blocks: list[Block] = []
    for path, found in findings.items():
        listed = found.report.data if isinstance(found.report.data, list) else [found.report.data]
        data += [{"file": path} | each for each in listed if isinstance(each, dict)]
        blocks += [] if summary_only else [Heading(f"File {path}", 0), *found.report.blocks]
    entries = [entry for found in findings.values() for entry in found.entries]
    kinds = dict.fromkeys(entry.kind for entry in entries)
    for kind in kinds:
        blocks += _ranked([entry for entry in entries if entry.kind == kind], ranking, top)
    blocks.append(Text(f"Files read: {len(findings)} of {len(findings) + len(failed)}."))
    if failed:
        blocks.append(Text(f"Failed: {', '.join(failed)}", "bad"))
    return Report(data, blocks, f"{ranking.things.capitalize()} in {len(findings)} files")


def _ranked(entries: Sequence[Entry], ranking: Ranking, top: int) -> list[Block]:
    """An invalid amount comes first, since it needs the most attention."""
    listed = [entry for entry in entries if ranking.shows_zero or entry.amount != 0]
    listed.sort(key=lambda entry: (entry.amount is not None, -(entry.amount or 0)))
    first, *others = {entry.target for entry in entries}
    headers = [ranking.headers[0], "target", *ranking.headers[1:]]
    rows = [[number(each.amount), each.target if others else None, *each.cells] for each in listed[: top or None]]
    note = f"{len(listed)} of {len(entries)} {ranking.things} have a better form." if not ranking.shows_zero else ""
    if len(rows) < len(listed):
        note += f" These are the first {len(rows)} of {len(listed)}; --top 0 lists them all."
    blocks: list[Block] = [Heading(f"{ranking.title}{'' if others else f' on {first}'}, by {entries[0].kind}", 0)]
    return blocks + [Table(headers, rows).trimmed()] * bool(rows) + [Text(note.strip())] * bool(note)
