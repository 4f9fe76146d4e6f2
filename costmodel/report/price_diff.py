"""`price --diff`."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.analysis.loops import Loop
from costmodel.report.analysis.common import one_line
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
from costmodel.report.render import cell_text
from costmodel.workflows.price_diff import FunctionDiff, PriceDiff, WeightedPrice


def diff_report(diffs: Sequence[PriceDiff], optimization: str, *, explain: bool = False) -> Report:
    data, blocks = [], list[Block]()
    for diff in diffs:
        functions = []
        for function in diff.functions:
            after = function.after and _side_data(function.after, explain)
            functions.append({"name": function.name, "before": _side_data(function.before, explain), "after": after})
            blocks += (Heading(f"{function.name} on {diff.target.name}: {diff.kind} before and after {optimization}"),)
            blocks += _function_blocks(function, explain)
        data.append(
            {"target": diff.target.name, "cost_kind": diff.kind, "optimization": optimization, "functions": functions}
        )
    return Report(one_or_list(data), blocks or [Text("The module defines no function.")])


def _side_data(side: WeightedPrice, explain: bool) -> dict[str, object]:
    return {
        "total": json_number(side.price.total.value),
        "weighted": json_number(side.weighted),
        "loops": [
            {"header": loop.cycle.header.name, "trip_count": loop.trips, "iteration": json_number(iteration)}
            for loop, iteration in side.loops
        ],
        "instructions": [
            {"text": each.text, "cost": json_number(cost.value), "runs": side.weights.get(each.block, 0)}
            | ({"derivation": cost.explain()} if explain else {})
            for each, cost, _ in side.price.instructions
        ],
    }


def _change(before: float | None, after: float | None) -> Cell:
    if not before or after is None:
        return None
    change = after / before - 1
    return Marked(f"{change:+.0%}", "good" if change < 0 else "bad") if abs(change) >= 0.005 else "0%"


def _trips(loop: Loop) -> Cell:
    if loop.trips is not None:
        return loop.trips
    return "unknown" if loop.usual_trips is None else f"{loop.usual_trips} unless it throws or aborts"


def _function_blocks(function: FunctionDiff, explain: bool) -> list[Block]:
    before, after = function.before, function.after
    if after is None:
        return [Text(f"Removed. It cost {number(before.weighted)} a call, which is counted in its callers.")]
    figures: dict[str, list[float | None]] = {
        "IR instructions": [len(side.price.instructions) for side in (before, after)],
        "each instruction once": [side.price.total.value for side in (before, after)],
        "weighted, one call": [side.weighted for side in (before, after)],
    }
    rows = [[name, *map(number, pair), _change(*pair)] for name, pair in figures.items()]
    sides = {"before": before, "after": after}
    loops = [(when, loop, iteration) for when, side in sides.items() for loop, iteration in side.loops]
    has_unknown = any(loop.usual_trips is None for _, loop, _ in loops)
    if has_unknown and rows[-1][-1]:  # Neither good nor bad: unrolling alone multiplies the figure.
        rows[-1][-1] = cell_text(rows[-1][-1]) + "*"
    blocks: list[Block] = [Table(["", "before", "after", "change"], rows)]
    if loops:
        listed: list[list[Cell]] = [
            [when, loop.cycle.header.name, _trips(loop), number(iteration)] for when, loop, iteration in loops
        ]
        blocks.append(Table(["", "loop", "trips", "one iteration"], listed))
    if has_unknown:
        note = "* A loop of unknown trip count is counted once, so compare iterations. An unrolled one does several."
        blocks.append(Text(note, "note"))
    return [*blocks, *(Code(_listing(when, side, explain)) for when, side in sides.items())]


def _listing(when: str, side: WeightedPrice, explain: bool) -> str:
    lines = [f"; {when}"]
    for instruction, cost, _ in side.price.instructions:
        if not instruction.index:
            runs = side.weights.get(instruction.block, 0)
            lines.append(f"{instruction.block.name}:" + ("" if runs == 1 else f"  ; runs {runs} times"))
        lines.append(f"{number(cost.value):>8}  {one_line(instruction)}")
        lines += (f"{'':14}{line}" for line in (cost.explain() if explain else ()))
    return "\n".join(lines)
