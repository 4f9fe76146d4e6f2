"""`price`: in text, the lines of `opt -passes='print<cost-model>'`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from costmodel.report.document import Block, Code, Heading, Report, Table, json_number, number, one_or_list
from costmodel.tables.kinds import CostKind
from costmodel.tti.pricing import FunctionPrice
from costmodel.tti.timing import LoopTiming
from costmodel.workflows.prices import ModulePrice

_OPT_NAMES = {
    CostKind.THROUGHPUT: "RThru",
    CostKind.CODE_SIZE: "CodeSize",
    CostKind.LATENCY: "Lat",
    CostKind.SIZE_LATENCY: "SizeLat",
}


def price_report(prices: Sequence[ModulePrice], output_format: str, *, explain: bool = False) -> Report:
    """Only the part that `output_format` shows is built, since a module may be large."""
    if output_format == "json":
        return Report(one_or_list([price_data(each, explain=explain) for each in prices]), [])
    groups: list[list[ModulePrice]] = []
    for price in prices:
        if groups and price.target is groups[-1][0].target and all(price.kind != seen.kind for seen in groups[-1]):
            groups[-1].append(price)
        else:
            groups.append([price])
    blocks: list[Block] = []
    for group in groups:
        if len(groups) > 1 or output_format != "text":
            blocks.append(Heading(f"Target {group[0].target.name}"))
        blocks += [_opt_lines(group, explain)] if output_format == "text" else _tables(group, explain)
    return Report(None, blocks)


def price_data(price: ModulePrice, *, explain: bool = False) -> dict[str, object]:
    def function(priced: FunctionPrice) -> dict[str, object]:
        return {
            "name": priced.name,
            "total": json_number(priced.total.value),
            "estimate": json_number(priced.estimate),
            "loops": [_loop_data(loop, explain) for loop in priced.loops],
            "instructions": [
                {"text": instruction.text, "cost": json_number(cost.value), "operation": operation}
                | ({"derivation": cost.explain()} if explain else {})
                for instruction, cost, operation in priced.instructions
            ],
        }

    return {
        "target": price.target.name,
        "cost_kind": price.kind,
        "functions": list(map(function, price.functions)),
        "warnings": [remark._asdict() for remark in price.remarks],
    }


def _finite(cycles: float) -> float | None:
    return cycles if math.isfinite(cycles) else None


def _loop_data(loop: LoopTiming, explain: bool) -> dict[str, object]:
    data: dict[str, object] = {
        "header": loop.header.name,
        "cycles": json_number(_finite(loop.cycles)),
        "bound": loop.bound,
    }
    if not explain:
        return data
    chains = {"recurrence": loop.recurrence, "chain": loop.chain}
    return {
        **data,
        "ports": {name: json_number(_finite(busy)) for name, busy in loop.ports.items()},
        "stalls": json_number(_finite(loop.stalls)),
        **{
            name: [{"value": link.name or link.opcode, "cycles": json_number(cycles)} for link, cycles in chain.links]
            for name, chain in chains.items()
        },
    }


def _loop_lines(loop: LoopTiming, explain: bool) -> list[str]:
    if not math.isfinite(loop.cycles):
        return [f"Loop {loop.header.name}: invalid"]
    lines = [f"Loop {loop.header.name}: {number(loop.cycles)} cycles a trip, bound by {loop.bound}"]
    if explain:
        lines.append("    ports: " + ", ".join(f"{name} {number(busy)}" for name, busy in loop.ports.items()))
        for name, chain in (("recurrence", loop.recurrence), ("longest chain", loop.chain)):
            links = " -> ".join(f"{link.name or link.opcode} ({number(cycles)})" for link, cycles in chain.links)
            lines += [f"    {name}: {number(chain.cycles)}, by {links}"] if links else []
        lines += [f"    stalls: {number(loop.stalls)}"] if loop.stalls > 0.005 else []
    return lines


@lru_cache(maxsize=1024)
def _one_cost(value: float | None) -> str:
    found = "Invalid cost" if value is None else f"Found an estimated cost of {number(value)}"
    return f"Cost Model: {found} for instruction:   "


def _all_costs(values: dict[CostKind, float | None]) -> str:
    shown = {name: number(values[kind]).capitalize() for kind, name in _OPT_NAMES.items() if kind in values}
    alike = set(shown.values())
    costs = alike.pop() if len(alike) == 1 else " ".join(f"{name}:{text}" for name, text in shown.items())
    return f"Cost Model: Found costs of {costs} for:   "


def _opt_lines(group: Sequence[ModulePrice], explain: bool) -> Code:
    kinds = [price.kind for price in group]
    lines = []
    for functions in zip(*(price.functions for price in group), strict=True):
        lines.append(f"Printing analysis 'Cost Model Analysis' for function '{functions[0].name}':")
        for priced in zip(*(function.instructions for function in functions), strict=True):
            if len(priced) == 1:
                lines.append(_one_cost(priced[0].cost.value) + priced[0].instruction.text)
            else:
                values = {kind: each.cost.value for kind, each in zip(kinds, priced, strict=True)}
                lines.append(_all_costs(values) + priced[0].instruction.text)
            if explain:
                for kind, each in zip(kinds, priced, strict=True):
                    label = f"{kind}: " if len(kinds) > 1 else ""
                    lines += [f"    {label}{line}" for line in each.cost.explain()]
        lines += (line for loop in _loops(group, functions) for line in _loop_lines(loop, explain))
        if explain:
            lines += [_total(kind, function) for kind, function in zip(kinds, functions, strict=True)]
    return Code("\n".join(lines))


def _loops(group: Sequence[ModulePrice], functions: Sequence[FunctionPrice]) -> list[LoopTiming]:
    """Cycles are shown beside throughput only, so that the other kinds print just what `opt` does."""
    return next((each.loops for p, each in zip(group, functions, strict=True) if p.kind is CostKind.THROUGHPUT), [])


def _total(kind: CostKind, function: FunctionPrice) -> str:
    total, estimate = number(function.total.value), number(function.estimate)
    how = (
        "as its blocks run"
        if len({each.instruction.block for each in function.instructions}) > 1
        else "by its busiest resource"
    )
    return f"Total {kind}: {total}" + (f"; {estimate} {how}" if estimate != total else "")


def _tables(group: Sequence[ModulePrice], explain: bool) -> list[Block]:
    blocks: list[Block] = []
    headers = [*(price.kind for price in group), "instruction", *(["derivation"] if explain else [])]
    for functions in zip(*(price.functions for price in group), strict=True):
        rows = [
            [
                *(number(each.cost.value) for each in priced),
                priced[0].instruction.text,
                *(["; ".join(line.strip() for line in priced[0].cost.explain())] if explain else []),
            ]
            for priced in zip(*(function.instructions for function in functions), strict=True)
        ]
        rows.append([*(number(function.total.value) for function in functions), "total", *([""] if explain else [])])
        blocks += [Heading(functions[0].name, 2), Table(headers, rows)]
        if lines := [line for loop in _loops(group, functions) for line in _loop_lines(loop, explain)]:
            blocks.append(Code("\n".join(lines)))
    return blocks
