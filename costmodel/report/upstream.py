"""One finding in LLVM, as the text of an issue or a pull request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from costmodel.measure.counting import Compiled
from costmodel.report.audit import cpu_note
from costmodel.report.document import Block, Cell, Code, Heading, Report, Table, Text, number, unit_of
from costmodel.workflows.audit.decisions import is_simulated
from costmodel.workflows.audit.evidence import Evidence, hook_of
from costmodel.workflows.audit.loops import LENGTH, LoopAudit
from costmodel.workflows.audit.operations import OperationAudit
from costmodel.workflows.audit.run import Audit


def _title(audit: Audit, text: str) -> Heading:
    upstream = audit.target.spec.upstream
    return Heading(f"[{upstream.folder if upstream else audit.target.name}] {text}")


def _closing(audit: Audit, tests: Mapping[str, str]) -> Iterator[Block]:
    yield Heading("Tests", 2)
    yield Text("They pass as they are, and record what LLVM does today.")
    yield Table(["file", "belongs in"], [[name, f"llvm/test/{folder}"] for name, folder in tests.items()])
    llvm = audit.target.llvm
    machine = " ".join(filter(None, [llvm.triple, llvm.cpu, llvm.features]))
    cycles = "simulation" if is_simulated(audit.target) else "Block RThroughput"
    method = "Instructions are llc's, without returns and waits."
    method += "" if audit.target.timed else f" A form's cycles are llvm-mca's {cycles}."
    yield Text(" ".join(filter(None, [f"Measured with {audit.opt} for {machine}.", method, cpu_note(audit)])))


def finding_report(audit: Audit, evidence: Evidence, code: Mapping[str, Compiled], tests: Mapping[str, str]) -> Report:
    finding, operation, decision = evidence.finding, evidence.finding.operation, evidence.decision
    if evidence.proposal or not decision:
        title = f"The cost of {finding.subject} {'is wrong' if evidence.proposal else 'differs from its code'}"
    else:  # Only the symptom is known, so no operation is named.
        title, operation = f"SLP leaves the slower form of {decision.kernel}", None
    blocks: list[Block] = [_title(audit, title)]
    if operation:
        row = operation.row
        cycles = "" if row.throughput is None else f" and {number(row.throughput)} cycles"
        charged = f"LLVM charges {number(operation.llvm_throughput)} for {finding.subject}"
        blocks.append(Text(f"{charged}. It takes {number(row.code_size)} instructions{cycles}."))
    if decision:
        chosen, better = decision.chosen, decision.better
        blocks.append(
            Text(
                f"For {decision.kernel}, SLP leaves the {chosen.form} form, of {number(chosen.real)} "
                f"{unit_of(audit.kind)}. The {better.form} form has {number(better.real)}."
            )
        )
    blocks.append(Heading("The code", 2))
    if not decision:
        blocks.append(Text("The operation is shown with what feeds it, which its count leaves out."))
    for name, each in code.items():
        blocks += [Text(f"{name.replace('_', ': ')}, {each.instructions} instructions:"), Code(each.assembly, "asm")]
    if operation and evidence.by_width:
        blocks += _by_width(evidence)
    blocks += _change(audit, evidence)
    return Report(None, [*blocks, *_closing(audit, tests)])


def _by_width(evidence: Evidence) -> Iterator[Block]:
    def cell(each: OperationAudit | None) -> Cell:
        return f"{number(each.llvm)} / {number(each.row.code_size)} / {number(each.real)}" if each else None

    queries = [each.query for each in evidence.by_width[0][1]]
    rows = [
        [target.name, *(cell(next((each for each in audits if each.query == query), None)) for query in queries)]
        for target, audits in evidence.by_width
    ]
    yield Heading("By width and subtarget", 2)
    yield Text("Each cell is LLVM's cost / instructions / cycles.")
    yield Table(["subtarget", *(str(query.types[0]) for query in queries)], rows)


def _change(audit: Audit, evidence: Evidence) -> Iterator[Block]:
    tree, proposal, operation = evidence.tree, evidence.proposal, evidence.finding.operation
    if not (tree and proposal and operation):
        yield Heading("The cause", 2)
        yield Text(f"The cause is unknown, and no change is proposed: {evidence.doubt}.")
        return
    upstream = audit.target.spec.upstream
    hook = f"{upstream.implementation}::" if upstream else ""
    where = f" in llvm/lib/Target/{upstream.folder}" if upstream else ""
    yield Heading("The change", 2)
    yield Text(
        f"The hook that answers is {hook}{hook_of(operation.query.name)}{where}, or BasicTTIImpl's where that falls "
        f"through. SLP puts the tree of {tree.kernel} at {tree.cost}, and vectorizes below 0. "
        f"A cost of {proposal.cost} would flip that decision."
    )
    if formula := proposal.formula:
        widths = (each.query.types[0].lanes for each in evidence.by_width[0][1])
        values = ", ".join(f"{formula(lanes)} for {lanes}" for lanes in widths)
        yield Text(f"This formula fits every width that was measured. It gives {values} elements:")
        yield Code(f"return {formula};", "cpp")
    elif proposal.row:
        yield Text(f"In the hook's table, a cost of {proposal.cost} is this row:")
        yield Code(proposal.row, "cpp")
    else:
        yield Text(f"The hook keeps no table row for it, so a cost of {proposal.cost} takes a case of its own.")
    flipped = f"the change would flip {len(proposal.flips)}, by SLP's own costs of their trees"
    yield Text(f"Of {proposal.examined} decisions that have this operation, {flipped}.")
    rows: list[list[Cell]] = [
        [str(each.kernel), *(f"{arm.form}, {number(arm.real)}" for arm in (each.now, each.flipped)), each.verdict]
        for each in proposal.flips
    ]
    yield Table(["reduction", f"now, {unit_of(audit.kind)}", "then", "which is"], rows)


def loop_report(audit: Audit, loop: LoopAudit, tests: Mapping[str, str]) -> Report:
    assert loop.best
    widths = list(dict.fromkeys(each.width for each in loop.pragmas))
    counts = sorted({each.interleave for each in loop.pragmas})
    cycles = {tuple(pragma): round(each) for pragma, each in loop.pragmas.items()}
    rows: list[list[Cell]] = [[width, *(cycles.get((width, count)) for count in counts)] for width in widths]
    hooks = "getMaxInterleaveFactor" if loop.chosen.width == loop.best.width else "shouldMaximizeVectorBandwidth"
    blocks: list[Block] = [
        _title(audit, f"The loop vectorizer's choice for {loop.subject} is {loop.speedup:.1f} times too slow"),
        Text(
            f"LLVM chooses {loop.chosen}, and {LENGTH:,} elements take {loop.cycles:.0f} cycles. "
            f"With {loop.best} they take {loop.pragmas[loop.best]:.0f}. The hook to look at first is {hooks}."
        ),
        Table(["width", *(f"interleaved {count}" for count in counts)], rows),
    ]
    return Report(None, [*blocks, *_closing(audit, tests)])
