"""Reports of liveness, reaching definitions and phi placement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice

from costmodel.analysis.dataflow import BitSet
from costmodel.analysis.liveness import analyze_liveness
from costmodel.analysis.pressure import Pressure, register_pressure
from costmodel.analysis.reaching import analyze_reaching
from costmodel.analysis.ssa import place_phis
from costmodel.analysis.variables import StackVariables, find_variables
from costmodel.ir.values import Function, Local
from costmodel.report.analysis.common import MOST_LISTED, names, one_line, spaced, too_many
from costmodel.report.document import Block, Cell, Marked, Section, Table, Text
from costmodel.tables.target import Target

CUT_TO = 16

_Set = BitSet[Local] | list[Local]


def _lister(cut: bool, label: dict[Local, str]) -> Callable[[_Set], list[str]]:
    def listed(values: _Set) -> list[str]:
        words = [label.get(value) or value.name for value in islice(values, CUT_TO if cut else None)]
        more = len(values) - CUT_TO if cut and len(words) == CUT_TO else 0
        return [*words, f"(+{more} more)"] if more else words

    return listed


def _cut_note(cut: bool) -> list[Block]:
    return [Text(f"The sets are too large, so each is cut to {CUT_TO} members; --all lists them whole.", "note")] * cut


def _sets(key: str, headers: Sequence[str], sets: dict[str, Sequence[list[str]]]) -> tuple[list[object], Table]:
    """Named rows of sets of names, as JSON and as a table."""
    fields = [header.replace(" ", "_") for header in headers]
    data: list[object] = [{"name": name, **dict(zip(fields, row, strict=True))} for name, row in sets.items()]
    return data, Table([key, *headers], [[name, *map(spaced, row)] for name, row in sets.items()])


def _untracked(stack: StackVariables) -> list[Block]:
    note = "Not tracked, being indexed, volatile or passed by address: "
    return [Text(note + spaced(names(stack.in_memory)), "note")] if stack.in_memory else []


def _pressure_row(pressure: Pressure) -> list[Cell]:
    verdict = Marked("spills", "bad") if pressure.spills else "fits"
    place = one_line(pressure.at) if pressure.at else ""
    return [pressure.register_class, pressure.peak, pressure.available, verdict, place]


def liveness_section(function: Function, target: Target | None, *, whole: bool = False) -> Section:
    stack = find_variables(function)
    liveness = analyze_liveness(function, stack)
    found: dict[str, tuple[_Set, ...]] = {
        b.name: (liveness.defs(b), liveness.uses(b), liveness.live_in(b), liveness.live_out(b)) for b in function.blocks
    }
    cut = not whole and too_many(chain(*found.values()))
    listed = _lister(cut, {})
    sets, table = _sets(
        "block", ["def", "use", "in", "out"], {name: [*map(listed, row)] for name, row in found.items()}
    )
    pressures = register_pressure(function, target) if target else {}
    blocks = [table, *_cut_note(cut), *_untracked(stack)]
    if pressures:
        headers = ["registers", "peak", "available", "verdict", "peak is before"]
        blocks.append(Table(headers, [*map(_pressure_row, pressures.values())]))
    data: dict[str, object] = {
        "blocks": sets,
        "truncated": cut,
        "stack_variables": names(stack.variables),
        "untracked": names(stack.in_memory),
        "pressure": {
            name: {"peak": each.peak, "available": each.available, "spills": each.spills}
            for name, each in pressures.items()
        },
    }
    return Section(data, blocks)


def reaching_section(function: Function, target: Target | None, *, live: bool = False, whole: bool = False) -> Section:
    size = len(function.blocks) * sum(len(block.instructions) for block in function.blocks)
    live_only = live or (not whole and size > MOST_LISTED)
    reaching = analyze_reaching(function, live_only=live_only)
    cut = not whole and too_many(chain(*reaching.blocks.values(), reaching.loads.values()))
    stack = reaching.variables
    stores = [instruction for instruction in function.instructions() if instruction in stack.stores]
    label: dict[Local, str] = {store: f"d{number}" for number, store in enumerate(stores, 1)}
    label |= {variable: f"{variable.name}=undef" for variable in stack.variables}
    labels = _lister(cut, label)

    def with_keys(keys: Sequence[str], rows: Iterable[Sequence[object]]) -> list[object]:
        return [dict(zip(keys, row, strict=True)) for row in rows]

    sets, table = _sets(
        "block",
        ["gen", "kill", "in", "out"],
        {block.name: [*map(labels, row)] for block, row in reaching.blocks.items()},
    )
    defined = [(label[store], stack.stores[store].name, store.block.name, one_line(store)) for store in stores]
    read = [
        (load.name, stack.loads[load].name, load.block.name, labels(found)) for load, found in reaching.loads.items()
    ]
    blocks: list[Block] = [Table(["definition", "variable", "block", "store"], defined)] if defined else []
    blocks.append(table)
    if live_only and not live:
        blocks.append(Text("The full sets are too large: without --all, these hold only what is live.", "note"))
    blocks += _cut_note(cut)
    if read:
        blocks.append(Table(["load", "variable", "block", "may read"], [(*row[:3], spaced(row[3])) for row in read]))
    data: dict[str, object] = {
        "definitions": with_keys(["name", "variable", "block", "text"], defined),
        "blocks": sets,
        "loads": with_keys(["name", "variable", "block", "definitions"], read),
        "live_only": live_only,
        "truncated": cut,
        "untracked": names(stack.in_memory),
    }
    return Section(data, [*blocks, *_untracked(stack)])


def phis_section(function: Function, target: Target | None) -> Section:
    stack = find_variables(function)
    variables, table = _sets(
        "variable",
        ["stored in", "phis", "live phis"],
        {p.variable.name: [*map(names, (p.stored_in, p.minimal, p.pruned))] for p in place_phis(function, stack)},
    )
    shown = table if variables else Text("No stack variables: the function is in SSA form already.")
    return Section({"variables": variables, "untracked": names(stack.in_memory)}, [shown, *_untracked(stack)])
