"""One finding in LLVM, as the text of an issue or a pull request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from costmodel.measure.counting import Compiled
from costmodel.report.audit import cpu_note, unit_of
from costmodel.report.document import Block, Cell, Code, Heading, Report, Table, Text, number
from costmodel.workflows.audit.evidence import Evidence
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
    method = "Instructions are llc's, without returns and waits; cycles are llvm-mca's."
    yield Text(" ".join(filter(None, [f"Measured with {audit.opt} for {machine}.", method, cpu_note(audit)])))


def finding_report(audit: Audit, evidence: Evidence, code: Mapping[str, Compiled], tests: Mapping[str, str]) -> Report:
    finding, operation, decision = evidence.finding, evidence.finding.operation, evidence.decision
    blocks: list[Block] = [_title(audit, f"The cost of {finding.subject} is wrong")]
    if operation:
        row = operation.row
        cycles = "" if row.throughput is None else f" and {number(row.throughput)} cycles"
        charged = f"LLVM charges {number(finding.price)} for {finding.subject}"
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
    if evidence.by_width:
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
    tree, upstream = evidence.tree, audit.target.spec.upstream
    yield Heading("The change", 2)
    if evidence.hook:
        owner = f"{upstream.implementation}::" if upstream else ""
        where = f" in llvm/lib/Target/{upstream.folder}" if upstream else ""
        yield Text(
            f"The hook that answers is {owner}{evidence.hook}{where}, or BasicTTIImpl's where that falls through."
        )
    else:
        yield Text("No one operation's price explains the decision, so there is no one hook to change.")
    if tree:
        said = f"SLP puts the tree of {tree.kernel} at {tree.cost}, and vectorizes below 0."
        if evidence.flipping is not None:
            said += f" A cost of {evidence.flipping} would flip that decision."
        elif operation := evidence.finding.operation:
            is_asked = tree.uses[operation.query]
            said += (
                " No cost of this operation alone would flip that." if is_asked else " It does not ask for this cost."
            )
        yield Text(said)
    elif evidence.hook and not evidence.decision:
        yield Text("None of the reductions that were examined has this operation, so no cost of it flips one.")
    if evidence.proposed is None:
        return
    if evidence.row:
        yield Text(f"In the hook's table, a cost of {evidence.proposed} is this row:")
        yield Code(evidence.row, "cpp")
    else:
        yield Text(f"The hook keeps no table row for it, so a cost of {evidence.proposed} takes a case of its own.")
    if evidence.examined:
        changed = f"a cost of {evidence.proposed} would flip {len(evidence.flips)}"
        yield Text(
            f"Of {evidence.examined} decisions that have this operation, {changed}, by SLP's own costs of their trees."
        )
    rows: list[list[Cell]] = [
        [str(tree.kernel), f"{before.form}, {number(before.real)}", f"{after.form}, {number(after.real)}", flip.verdict]
        for flip in evidence.flips
        for tree, before, after in [flip]
    ]
    if rows:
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
