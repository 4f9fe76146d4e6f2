"""`price`: in text, the lines of `opt -passes='print<cost-model>'`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import add

from costmodel.report.document import Block, Code, Heading, Report, Table, json_number, number, one_or_list
from costmodel.tables.kinds import CostKind
from costmodel.workflows.prices import ModulePrice, PricedFunction, PricedLoop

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
    def function(priced: PricedFunction) -> dict[str, object]:
        return {
            "name": priced.name,
            "total": json_number(priced.total),
            "estimate": json_number(priced.estimate),
            "loops": [_loop_data(loop, explain) for loop in priced.loops],
            "instructions": [
                {"text": text, "cost": json_number(cost), "operation": operation}
                | ({"derivation": derivation} if explain else {})
                for text, cost, operation, derivation in priced.instructions
            ],
        }

    return {
        "target": price.target.name,
        "cost_kind": price.kind,
        "functions": list(map(function, price.functions)),
        "warnings": [remark._asdict() for remark in price.remarks],
    }


def _loop_data(loop: PricedLoop, explain: bool) -> dict[str, object]:
    data: dict[str, object] = {"header": loop.header, "cycles": json_number(loop.cycles), "bound": loop.bound}
    if explain:
        data |= {
            "ports": {name: json_number(busy) for name, busy in loop.ports.items()},
            "stalls": json_number(loop.stalls),
        }
        for name, (_, links) in loop.chains.items():
            data[name] = [{"value": value, "cycles": json_number(cycles)} for value, cycles in links]
    return data


def _loop_lines(functions: Sequence[PricedFunction], explain: bool) -> Iterator[str]:
    for loop in (loop for function in functions for loop in function.loops):
        if loop.cycles is None:
            yield f"Loop {loop.header}: invalid"
            continue
        yield f"Loop {loop.header}: {number(loop.cycles)} cycles a trip, bound by {loop.bound}"
        if explain:
            yield "    ports: " + ", ".join(f"{name} {number(busy)}" for name, busy in loop.ports.items())
            for name, (cycles, links) in loop.chains.items():
                path = " -> ".join(f"{value} ({number(own)})" for value, own in links)
                yield from [f"    {name}: {number(cycles)}, by {path}"] if links else []
            yield from [f"    stalls: {number(loop.stalls)}"] if loop.stalls > 0.005 else []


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
        if len(functions) == 1 and not explain:
            lines += map(add, map(_one_cost, functions[0].costs), functions[0].texts)
        else:
            for priced in zip(*(function.instructions for function in functions), strict=True):
                values = {kind: each[1] for kind, each in zip(kinds, priced, strict=True)}
                lines.append((_all_costs(values) if kinds[1:] else _one_cost(priced[0][1])) + priced[0][0])
                for kind, each in zip(kinds, priced, strict=True):
                    lines += [f"    {f'{kind}: ' if kinds[1:] else ''}{line}" for line in each[3]]
        lines += _loop_lines(functions, explain)
        if explain:
            lines += [_total(kind, function) for kind, function in zip(kinds, functions, strict=True)]
    return Code("\n".join(lines))


def _total(kind: CostKind, function: PricedFunction) -> str:
    total, estimate = number(function.total), number(function.estimate)
    how = "as its blocks run" if function.has_branches else "by its busiest resource"
    return f"Total {kind}: {total}" + (f"; {estimate} {how}" if estimate != total else "")


def _tables(group: Sequence[ModulePrice], explain: bool) -> list[Block]:
    blocks: list[Block] = []
    headers = [*(price.kind for price in group), "instruction", "derivation"]
    for functions in zip(*(price.functions for price in group), strict=True):
        rows = [
            [*(number(each[1]) for each in priced), priced[0][0], "; ".join(line.strip() for line in priced[0][3])]
            for priced in zip(*(function.instructions for function in functions), strict=True)
        ]
        rows.append([*(number(function.total) for function in functions), "total", ""])
        blocks += [Heading(functions[0].name, 2), Table(headers, rows).trimmed()]
        if lines := list(_loop_lines(functions, explain)):
            blocks.append(Code("\n".join(lines)))
    return blocks
