"""`costmodel compare`: a table of forms across targets, or the widths at which the best form changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from costmodel.report.document import Block, Cell, Code, Heading, Marked, Report, Table, Text, number, one_or_list
from costmodel.report.slp.data import review_data, site_data
from costmodel.vectorize.slp.forms import FORMS
from costmodel.workflows.compare.kernels import MASK_KINDS, OPERANDS
from costmodel.workflows.compare.run import Comparison, Run, Width


def compare_report(
    comparisons: Sequence[Comparison], *, forms: Sequence[str] = FORMS, assembly: bool = False
) -> Report:
    """`forms` are those that people are shown; JSON has them all."""
    blocks: list[Block] = []
    for kind in dict.fromkeys(each.review.kind for each in comparisons):
        group = [each for each in comparisons if each.review.kind is kind and each.widths]
        if not group:
            continue
        is_sweep = any(len(each.widths) > 1 for each in group)
        blocks.append(Heading(_title(group, is_sweep)))
        blocks += _sweep(group, forms) if is_sweep else [_forms_table(group, forms)]
    shown = [each for each in comparisons if each.widths]
    if assembly:
        first_kind = [each for each in shown if each.review.kind is shown[0].review.kind]
        blocks += (block for each in first_kind for block in _assembly(each, forms))
    blocks.append(Text("\n".join(_legend(shown, forms)) if shown else "There is nothing to compare."))
    return Report(one_or_list([_data(each, assembly) for each in comparisons]), blocks)


def _data(comparison: Comparison, assembly: bool) -> dict[str, object]:
    """As `slp`'s, with a reduction for each width."""
    reductions = []
    for width in comparison.widths:
        measured = {name: form.measured for name, form in width.site.forms.items() if form.measured}
        per_element = {
            name: real.instructions and round(real.instructions / width.kernel.type.lanes, 3)
            for name, real in measured.items()
        }
        data = site_data(width.site) | {"per_element": per_element, "llvm_costs": width.llvm and asdict(width.llvm)}
        if assembly:
            data["assembly"] = {name: real.assembly for name, real in measured.items()}
        reductions.append(data)
    runs = [run._asdict() for run in comparison.runs()]
    return review_data(comparison.review) | {"reductions": reductions, "runs": runs, "opt": comparison.opt or None}


def _source(group: Sequence[Comparison]) -> str:
    """A target without memory is passed each element as an argument."""
    operands = group[0].widths[0].kernel.operands
    passed = [each.review.target.name for each in group if not each.review.target.spec.llvm]
    if not passed or "loads" not in OPERANDS[operands]:
        return OPERANDS[operands]
    return "arguments" if len(passed) == len(group) else f"{OPERANDS[operands]} (arguments on {', '.join(passed)})"


def _title(group: Sequence[Comparison], is_sweep: bool) -> str:
    kernel, kind = group[0].widths[0].kernel, group[0].review.kind
    ty = f"<n x {kernel.type.scalar}>" if is_sweep else kernel.type
    details = [kernel.predicate] if kernel.kind in MASK_KINDS else []
    if kernel.accumulator != kernel.type.scalar and kernel.kind not in MASK_KINDS:
        details.append(f"{'unsigned, ' * kernel.unsigned}into {kernel.accumulator}")
    detail = "".join(f" ({each})" for each in details)
    return f"{kernel.kind} of {ty}{detail}, from {_source(group)}; prices are {kind}"


def _label(width: Width, name: str) -> str:
    return name + "*" * (not width.site.forms[name].variant.survives_cleanup)


def _forms_table(group: Sequence[Comparison], forms: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for each in group:
        (width,) = each.widths
        llvm, choice = width.llvm, width.site.decision.choice
        for name, form in width.site.forms.items():
            if name not in forms:
                continue
            label = Marked(_label(width, name), "good" if name == choice else "")
            real: list[Cell] = [None] * 3
            if form.measured:
                count, cycles = form.measured.instructions, form.measured.cycles
                real = ["-", "-"] if count is None else [str(count), f"{count / width.kernel.type.lanes:.1f}"]
                real.append("-" if cycles is None else number(round(cycles, 1)))
            choosers = ["us"] * (name == choice) + ["LLVM"] * bool(llvm and llvm.choice == name)
            theirs = [number(llvm.asked), number(llvm.emitted)] if llvm and llvm.emitted_form == name else [None] * 2
            rows.append(
                [each.review.target.name, label, number(form.variant.cost), *real, ", ".join(choosers), *theirs]
            )
    headers = ["\ntarget", "\nform", "\nprice", "real\ninstructions", "per\nelement", "real\ncycles", "chosen\nby"]
    return Table([*headers, "LLVM\nasks", "LLVM\nemits"], rows).trimmed()


def _spelled(runs: Sequence[Run]) -> str:
    """Each form with its widths: `scalar 2-3, 5; packed 4, 6-64`."""
    spans: dict[str, list[str]] = {}
    for run in runs:
        spans.setdefault(run.form, []).append(str(run.first) + f"-{run.last}" * (run.last > run.first))
    return "; ".join(f"{form} {', '.join(listed)}" for form, listed in spans.items() if form)


def _sweep(group: Sequence[Comparison], forms: Sequence[str]) -> Iterator[Block]:
    if len(group) == 1:
        yield _widths_table(group[0], forms)
    rows = [
        [each.review.target.name, *map(_spelled, (each.runs(), each.runs(each.really_best), each.runs(_llvm_choice)))]
        for each in group
    ]
    yield Table(["target", "our choice, by lanes", "really best", "LLVM's choice"], rows).trimmed()


def _llvm_choice(width: Width) -> str:
    return width.llvm.choice if width.llvm else ""


def _widths_table(comparison: Comparison, forms: Sequence[str]) -> Table:
    names = [name for name in forms if any(name in width.site.forms for width in comparison.widths)]
    changes = {run.first for run in comparison.runs()[1:]}
    rows = []
    for width in comparison.widths:
        lanes, choice = width.kernel.type.lanes, width.site.decision.choice
        row: list[Cell] = [lanes, Marked(f"{choice} <", "note") if lanes in changes else choice]
        for form in map(width.site.forms.get, names):
            row.append(number(form.variant.cost) + "*" * (not form.variant.survives_cleanup) if form else None)
            row.append(form.measured.of(comparison.review.kind) if form and form.measured else None)
        rows.append([*row, _llvm_choice(width)])
    columns = [header for name in names for header in (f"{name}\nprice", "\nreal")]
    return Table(["\nlanes", "our\nchoice", *columns, "LLVM's\nchoice"], rows).trimmed()


def _assembly(comparison: Comparison, forms: Sequence[str]) -> Iterator[Block]:
    for width in comparison.widths:
        for name, form in width.site.forms.items():
            if name in forms and form.measured:
                yield Heading(f"{width.kernel} on {comparison.review.target.name}: {name}, {form.variant.shape}", 2)
                yield Code(form.measured.assembly or form.measured.failure, "asm")


def _legend(comparisons: Sequence[Comparison], forms: Sequence[str]) -> Iterator[str]:
    sites = [width.site for each in comparisons for width in each.widths]
    if any(not form.variant.survives_cleanup for site in sites for name, form in site.forms.items() if name in forms):
        yield "* InstCombine turns this form into packed, so it is chosen only under --no-cleanup."
    if len(sites) > len(comparisons):
        if len({each.review.target for each in comparisons}) == 1:
            yield "< The best form changes here."
    elif any(width.llvm for each in comparisons for width in each.widths):
        yield "LLVM asks and emits: the cost that its SLP asks for the reduction alone, and that of what it emits."
    if tool := next((each.opt for each in comparisons if each.opt), None):
        yield f"LLVM's figures are from {tool}."
    elif any(each.review.target.spec.llvm for each in comparisons):
        yield "No usable opt was found, so LLVM's costs are not shown; install LLVM or give --llvm-bin."
    if not any(site.written.measured for site in sites):
        yield "--verify adds real instruction counts."
