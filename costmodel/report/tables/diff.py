"""The report of `targets diff`."""

from __future__ import annotations

from costmodel.report.document import Block, Cell, Heading, Report, Table, Text, counted, json_number, number
from costmodel.workflows.tables.diff import Flip, TableDiff


def _choice(flip: Flip, side: int) -> str:
    """The chosen form's price, against that of the form which the other table chooses."""
    own, other = flip.choices[side], flip.choices[1 - side]
    against = f", {other} {number(flip.prices[side][other])}" if other in flip.prices[side] else ""
    return f"{own} ({number(flip.prices[side][own])}{against})"


def diff_report(diff: TableDiff, limit: int) -> Report:
    """The text shows at most `limit` prices, or all for 0. JSON has them all."""
    changed = f"{counted(len(diff.changes), 'price')} changed"
    blocks: list[Block] = [Heading(f"{diff.before.name} -> {diff.after.name}: {changed}")]
    if shown := diff.changes[: limit or None]:
        rows: list[list[Cell]] = [
            [change.key, *(" -> ".join(map(number, change.prices.get(kind, ()))) for kind in diff.kinds)]
            for change in shown
        ]
        blocks.append(Table(["operation", *diff.kinds], rows).trimmed())
    if hidden := len(diff.changes) - len(shown):
        blocks.append(Text(f"{hidden} more; choose with --only PATTERN, or see all with --limit 0."))
    if diff.reductions is not None:
        flipped = len({(flip.file, flip.function, flip.root) for flip in diff.flips})
        blocks.append(Heading(f"{flipped} of {counted(diff.reductions, 'decision')} flipped"))
    if diff.flips:
        rows = [
            [f"{flip.file}: @{flip.function} {flip.root}", flip.kind, _choice(flip, 0), _choice(flip, 1)]
            for flip in diff.flips
        ]
        blocks.append(Table(["reduction", "cost kind", diff.before.name, diff.after.name], rows))
    prices = [
        {"key": change.key, "cost_kind": kind, "before": json_number(was), "after": json_number(now)}
        for change in diff.changes
        for kind, (was, now) in change.prices.items()
    ]
    flips = [
        {
            "file": flip.file,
            "function": flip.function,
            "root": flip.root,
            "kind": flip.reduction,
            "cost_kind": flip.kind,
        }
        | {
            side: {"choice": choice, "forms": {form: json_number(cost) for form, cost in forms.items()}}
            for side, choice, forms in zip(("before", "after"), flip.choices, flip.prices, strict=True)
        }
        for flip in diff.flips
    ]
    names = {"before": diff.before.name, "after": diff.after.name}
    return Report(names | {"prices": prices, "flips": flips}, blocks)
