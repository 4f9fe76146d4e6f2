"""`costmodel audit --against`: what differs between two builds of LLVM, the worst regression first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from costmodel.measure.codegen import Failure
from costmodel.report.audit import more
from costmodel.report.document import (
    Block,
    Cell,
    Code,
    Heading,
    Marked,
    Report,
    Table,
    Text,
    Tone,
    json_number,
    number,
    one_or_list,
    unit_of,
)
from costmodel.report.tables.measurements import by_reason
from costmodel.workflows.audit.against import Changes, CodeChange, Outcome, PriceChange
from costmodel.workflows.audit.loops import LENGTH
from costmodel.workflows.audit.upstream import commands_of, regression_source

_TONES: dict[str, Tone] = {"worse": "bad", "better": "good"}
_LONGEST_SHOWN = 120
"""Lines of a reproducer that is printed."""


def changes_report(results: Sequence[Changes], top: int, reproducers: Mapping[CodeChange, str]) -> Report:
    blocks = [block for changes in results for block in _blocks(changes, top)]
    if reproducers:
        blocks.append(Text(f"Wrote {len(reproducers)} reproducers, such as {next(iter(reproducers.values()))}."))
    return Report(one_or_list([_data(changes, reproducers) for changes in results]), blocks)


def _blocks(changes: Changes, top: int) -> Iterator[Block]:
    versions = f"LLVM {changes.before.opt.version} to {changes.after.opt.version}"
    yield Heading(
        f"{versions}, {changes.path + ' ' if changes.path else ''}on {changes.target.name}, by {changes.kind}"
    )
    verdicts, flips = Counter(each.verdict for each in changes.code), sum(each.is_flip for each in changes.code)
    yield Text(
        f"Of {changes.functions} functions, {verdicts['worse']} got worse and {verdicts['better']} better; "
        f"{flips} decisions flipped. Of {changes.operations} prices, {len(changes.prices)} changed.",
        "bad" if verdicts["worse"] else "good",
    )
    gains = sorted((each for each in changes.code if each.verdict == "better"), key=lambda each: each.ratio)
    others = [each for each in changes.code if each.verdict not in _TONES]
    for title, found in (("Regressions", changes.regressions), ("Improvements", gains), ("Other flips", others)):
        if found:
            yield Heading(title, 2)
            unit = unit_of(changes.kind)
            yield Table(["function", "was", unit, "is", unit, "times as dear"], list(map(_row, found[:top])))
            yield from more(found[:top], found)
        if found and title == "Regressions":
            yield from _reproducer(changes, found[0])
    if any(each.before.speed for each in changes.code):
        yield Text(f"A loop is shown as its lanes x vectors, and timed for a call of {LENGTH:,} elements.")
    if shown := changes.prices[:top]:
        yield Heading("Prices that changed", 2)
        yield Table(["operation", "was", "is", "real", "which is"], list(map(_price_row, shown)))
        yield from more(shown, changes.prices)
    if changes.unreadable:
        yield Heading(f"{len(changes.unreadable)} functions that one of the builds cannot compile", 2)
        yield Code("\n".join(by_reason(changes.unreadable)))


def _cost(outcome: Outcome) -> Cell:
    return None if outcome.real is None else number(round(outcome.real, 0 if outcome.real > 100 else 2))


def _row(change: CodeChange) -> list[Cell]:
    before: list[Cell] = [change.subject, change.before.decision, _cost(change.before)]
    if isinstance(change.after, Failure):
        return [*before, change.after.reason, None, Marked("fails", "bad")]
    ratio = "unclear" if change.verdict == "unclear" else f"{change.ratio:.2f}"
    return [*before, change.after.decision, _cost(change.after), Marked(ratio, _TONES.get(change.verdict, ""))]


def _price_row(change: PriceChange) -> list[Cell]:
    query, before, after, real, verdict = change
    said = Marked({"worse": "further off", "better": "closer"}.get(verdict, verdict), _TONES.get(verdict, ""))
    return [str(query), number(before), number(after), real, said]


def _reproducer(changes: Changes, worst: CodeChange) -> Iterator[Block]:
    if (source := regression_source(changes, worst)).count("\n") > _LONGEST_SHOWN:
        yield Text("The worst is too long to show here; --reproducers DIR writes it.")
        return
    yield Text("To see the worst, save this as worst.ll and run the commands.")
    yield Code(source, "llvm")
    yield Code("\n".join(commands_of(changes, "worst.ll")), "sh")


def _data(changes: Changes, reproducers: Mapping[CodeChange, str]) -> dict[str, object]:
    code = [
        {"what": each.subject, "before": _outcome(each.before), "after": _outcome(each.after)}
        | {"kind": "decision" if each.is_flip else "code", "verdict": each.verdict, "reproducer": reproducers.get(each)}
        for each in changes.code
    ]
    prices = [
        {"what": str(each.query), "before": each.before, "after": each.after}
        | {"kind": "price", "verdict": each.verdict, "real": json_number(each.real)}
        for each in changes.prices
    ]
    return {
        "target": changes.target.name,
        "cost_kind": str(changes.kind),
        "file": changes.path or None,
        "llvm": changes.after.llc.version,
        "against": changes.before.llc.version,
        "regressions": len(changes.regressions),
        "changes": [*code, *prices],
        "unreadable": changes.unreadable,
    }


def _outcome(outcome: Outcome | Failure) -> dict[str, object]:
    if isinstance(outcome, Failure):
        return {"decision": None, "instructions": None, "real": None, "failure": outcome.reason}
    return {"decision": outcome.decision, "instructions": outcome.code.instructions, "real": json_number(outcome.real)}
