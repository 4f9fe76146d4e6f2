"""`costmodel audit`: mispricings worst first, then declared deviations and drift."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence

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
    unit_of,
)
from costmodel.report.tables.measurements import by_reason
from costmodel.tables.kinds import CostKind
from costmodel.tables.nodes import Location
from costmodel.workflows.audit.decisions import Candidate, WrongDecision
from costmodel.workflows.audit.findings import Finding
from costmodel.workflows.audit.loops import LENGTH, LoopAudit
from costmodel.workflows.audit.operations import OperationAudit, Who
from costmodel.workflows.audit.run import Audit

_MODELS: dict[Who, str] = {"llvm": "LLVM", "ours": "ours"}
_VERBS = {"scalar": "stays scalar", "packed": "is packed", "reduce": "is vectorized"}


def audit_report(
    audits: Sequence[Audit], top: int, reproducers: Mapping[Finding | LoopAudit, str] | None = None
) -> Report:
    """Each table shows `top` operations; JSON has everything."""
    paths = reproducers or {}
    blocks = [block for audit in audits for block in _blocks(audit, top)]
    if paths:
        blocks.append(Text(f"Wrote {len(paths)} reproducers, such as {next(iter(paths.values()))}."))
    return Report(one_or_list([_data(audit, paths) for audit in audits]), blocks)


def cpu_note(audit: Audit) -> str:
    if audit.has_cycles and audit.target.timed:
        return f"Cycles are sums of instructions that were timed on {audit.target.timed.name}."
    if not audit.other_cpu:
        return ""
    return f"LLVM is asked about {audit.target.llvm.cpu}, and the cycles are those of {audit.other_cpu}."


def _place(location: Location | None) -> str:
    return f"{os.path.basename(location.path)}:{location.line}" if location else ""


def _blocks(audit: Audit, top: int) -> Iterator[Block]:
    yield Heading(f"Audit of {audit.path + ' on ' if audit.path else ''}{audit.target.name}, by {audit.kind}")
    if audit.is_sweep:
        has_llvm = audit.target.spec.llvm is not None
        models = {who: name for who, name in _MODELS.items() if has_llvm or who == "ours"}
        wrong = ", ".join("{} {} of {}".format(name, *audit.decisions(who)) for who, name in models.items())
        source = audit.opt or "llvmlite's -O3, without prices"
        source = f"LLVM is {source}." if has_llvm else "Real code is that of our own compiler."
        counts = (
            f"{len(audit.operations)} operations and {len(audit.kernels)} reductions, in {len(audit.probes)} probes."
        )
        yield Text("\n".join(filter(None, [f"{counts} {source}", cpu_note(audit), f"Wrong decisions: {wrong}."])))
        yield from _harmful(audit, top)
        yield from _harmless(audit, top)
        yield from _loops(audit, top)
        yield from _scheduling(audit, top)
    yield from _deviations(audit, top)
    yield from _drift(audit, top)
    if audit.unreadable:
        yield Heading(f"{len(audit.unreadable)} rows that this LLVM cannot measure", 2)
        yield Code("\n".join(by_reason(audit.unreadable)))


def more(shown: Sequence[object], everything: Sequence[object]) -> Iterator[Block]:
    if len(shown) < len(everything):
        yield Text(f"... and {len(everything) - len(shown)} more; raise --top, or use --format json.")


def _example(decision: WrongDecision) -> str:
    chosen, better = decision.chosen, decision.better
    other = "forced" if better.form == chosen.form else better.form
    return f"{decision.kernel} {_VERBS[chosen.form]}: {number(chosen.real)}, {other} {number(better.real)}"


def _harmful(audit: Audit, top: int) -> Iterator[Block]:
    if not (shown := audit.ranked(harmful=True, top=top)):
        return
    yield Heading("Mispricings that cause wrong decisions", 2)
    rows: list[list[Cell]] = [
        [
            _MODELS[each.who],
            Marked(each.subject + "*" * (each.operation is None), "bad"),
            each.price,
            number(each.operation.real) if each.operation else None,
            len(each.wrong),
            _example(each.wrong[0]) if each.wrong else None,
        ]
        for each in shown
    ]
    yield Table(["model", "operation", "price", "real", "wrong", f"worst, in real {unit_of(audit.kind)}"], rows)
    if any(each.operation is None for each in shown):
        yield Text("* No one operation's price explains it, so the whole reduction is named.")
    yield from more(shown, audit.ranked(harmful=True))


def _harmless(audit: Audit, top: int) -> Iterator[Block]:
    shown = [(each, each.operation) for each in audit.ranked(harmful=False, top=top) if each.operation]
    if not shown:
        return
    yield Heading("Other mispricings", 2)
    rows: list[list[Cell]] = []
    for finding, operation in shown:
        cycles = None if audit.kind is CostKind.CODE_SIZE else number(operation.real)
        off = f"{operation.factor(finding.who):.1f}x {'high' if operation.error(finding.who) > 0 else 'low'}"
        rows.append(
            [_MODELS[finding.who], finding.subject, number(finding.price), operation.row.code_size, cycles, off]
        )
    yield Table(["model", "operation", "price", "instructions", "cycles", "off by"], rows).trimmed(4)
    yield from more(shown, audit.ranked(harmful=False))


def _loops(audit: Audit, top: int) -> Iterator[Block]:
    if not audit.loops:
        return
    wrong = [each for each in audit.loops if each.is_wrong]
    yield Heading(f"Loops that a pragma makes over 10% faster: {len(wrong)} of {len(audit.loops)}", 2)
    rows: list[list[Cell]] = [
        [each.subject, *each.chosen, round(each.cycles), *best, round(each.pragmas[best]), f"{each.speedup:.1f}x"]
        for each in wrong[:top]
        if (best := each.best)
    ]
    if rows:
        choice = ["interleave", f"cycles for {LENGTH:,}"]
        yield Table(["loop", "LLVM's width", *choice, "best width", choice[0], "cycles", "faster"], rows)
    yield from more(rows, wrong)


def _scheduling(audit: Audit, top: int) -> Iterator[Block]:
    if not (shown := audit.model_errors[:top]):
        return
    yield Heading(f"Where LLVM's scheduling model of {audit.target.llvm.cpu} is wrong for this processor", 2)
    yield Text("Repeated in a loop, each line of the assembly takes these cycles.")
    for figure, model, timed, (form, *others), assembly in shown:
        more_forms = f", and of {len(others)} more" * bool(others)
        yield Text(f"The {figure} of `{form}`{more_forms}: {number(model)} in the model, {number(timed)} by the clock.")
        yield Code("\n".join(f"  {line}" for line in assembly), "asm")
    yield from more(shown, audit.model_errors)


def _deviations(audit: Audit, top: int) -> Iterator[Block]:
    if shown := audit.deviations[:top]:
        yield Heading("Declared deviations: hand-written prices, which are not drift", 2)
        rows = [[str(each.query), number(each.price), number(each.real), _place(each.location)] for each in shown]
        yield Table(["operation", "price", f"real {unit_of(audit.kind)}", "entry"], rows)
        yield from more(shown, audit.deviations)


def _drift(audit: Audit, top: int) -> Iterator[Block]:
    columns = "instructions and cycles" if audit.has_cycles else "instructions"
    if not audit.drift:
        rest = " --check measures them all." if audit.is_sweep else ""
        yield Text(f"No drift in {audit.rows_checked} measured rows ({columns}).{rest}", "good")
        return
    yield Heading(f"Drift in {len(audit.drift)} of {audit.rows_checked} measured rows ({columns})", 2)
    rows = [
        [
            each.key,
            each.column,
            number(each.stored),
            "fails" if each.fresh is None else number(each.fresh),
            _place(each.location),
        ]
        for each in audit.drift[:top]
    ]
    yield Table(["row", "column", "stored", "now", "place"], rows)
    yield from more(rows, audit.drift)
    yield Text("`costmodel targets calibrate` measures them again.", "bad")


def _data(audit: Audit, paths: Mapping[Finding | LoopAudit, str]) -> dict[str, object]:
    return {
        "target": audit.target.name,
        "cost_kind": str(audit.kind),
        "opt": audit.opt or None,
        "file": audit.path or None,
        "asked_cpu": audit.target.settings["cpu"],
        "timed_cpu": (audit.other_cpu or audit.target.settings["cpu"]) if audit.has_cycles else None,
        "loops": [_loop(each) | {"reproducer": paths.get(each)} for each in audit.loops],
        "probes": len(audit.probes),
        "decisions": {who: dict(zip(("wrong", "total"), audit.decisions(who), strict=True)) for who in _MODELS},
        "findings": [_finding(each) | {"reproducer": paths.get(each)} for each in audit.findings],
        "operations": [_operation(each) for each in audit.operations],
        "deviations": [
            {"operation": str(each.query), "price": json_number(each.price), "real": json_number(each.real)}
            | {"entry": each.entry, "location": str(each.location)}
            for each in audit.deviations
        ],
        "scheduling": [each._asdict() for each in audit.model_errors],
        "unreadable": audit.unreadable,
        "rows_checked": audit.rows_checked,
        "drift": [
            {"row": each.key, "column": each.column, "stored": json_number(each.stored)}
            | {"now": json_number(each.fresh), "location": str(each.location)}
            for each in audit.drift
        ],
    }


def _loop(loop: LoopAudit) -> dict[str, object]:
    pragmas = {pragma: pragma._asdict() | {"cycles": json_number(cycles)} for pragma, cycles in loop.pragmas.items()}
    return {
        "subject": loop.subject,
        "wrong": loop.is_wrong,
        "llvm": loop.chosen._asdict() | {"cycles": json_number(loop.cycles)},
        "best": loop.best and pragmas[loop.best],
        "pragmas": list(pragmas.values()),
    }


def _finding(finding: Finding) -> dict[str, object]:
    operation = finding.operation
    return {
        "model": finding.who,
        "subject": finding.subject,
        "price": json_number(finding.price),
        "real": json_number(operation.real if operation else None),
        "instructions": json_number(operation.row.code_size if operation else None),
        "declared": finding.is_declared,
        "loss": json_number(finding.loss),
        "weight": json_number(finding.weight),
        "wrong_decisions": [
            {"kernel": str(each.kernel), "chosen": _form(each.chosen), "better": _form(each.better)}
            for each in finding.wrong
        ],
    }


def _form(form: Candidate) -> dict[str, object]:
    return {"form": form.form, "real": json_number(form.real), "instructions": form.instructions}


def _operation(operation: OperationAudit) -> dict[str, object]:
    prices = {"ours": operation.ours, "llvm": operation.llvm, "real": operation.real}
    figures = prices | {"instructions": operation.row.code_size}
    return {"operation": str(operation.query)} | {name: json_number(value) for name, value in figures.items()}
