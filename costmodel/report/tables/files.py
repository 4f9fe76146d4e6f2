"""Reports of the `targets` commands that read and edit target files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from costmodel.errors import InputError
from costmodel.report.document import Block, Cell, Code, Heading, Report, Table, Text, counted, json_number, one_or_list
from costmodel.tables.entries import Entry
from costmodel.tables.key_patterns import key_matches
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import SHIPPED, is_shipped
from costmodel.tables.measured import MeasuredRows, Row
from costmodel.tables.records import as_data
from costmodel.tables.spec import NOT_INHERITED
from costmodel.tables.target import Target

if TYPE_CHECKING:
    from costmodel.tables.editing import Edit
    from costmodel.workflows.tables.check import Check


def short_path(path: str) -> str:
    """A shipped file is named from `targets/`, wherever it is installed."""
    return (
        os.path.relpath(os.path.realpath(path), os.path.realpath(os.path.dirname(SHIPPED)))
        if is_shipped(path)
        else path
    )


def _identity(target: Target) -> dict[str, Any]:
    spec = target.spec
    return {
        "name": target.name,
        "path": target.path,
        "description": spec.description,
        "aliases": list(spec.aliases),
        "variant_of": spec.variant_of or None,
        **{key: getattr(spec.llvm, key, None) for key in ("triple", "cpu", "features")},
    }


def list_report(targets: Sequence[Target]) -> Report:
    rows = [
        [each.name, each.spec.description, ", ".join(each.spec.aliases), None if is_shipped(each.path) else each.path]
        for each in targets
    ]
    table = Table(["target", "description", "also answers to", "file"], rows)
    return Report(list(map(_identity, targets)), [table.trimmed()])


def _entry_data(entry: Entry) -> dict[str, Any]:
    written = {key: value for key, value in as_data(entry).items() if value not in (None, "", [])}
    return written | {"file": entry.location.path, "line": entry.location.line}


def _entry_name(entry: Entry) -> str:
    return str(entry) + {None: "", True: " (uniform)", False: " (divergent)"}[entry.uniform]


def _prices(entry: Entry) -> str:
    kinds: dict[str, list[str]] = {}
    for kind in CostKind:
        if price := entry.price(kind):
            kinds.setdefault(str(price), []).append(kind)
    return "; ".join(
        price if len(named) == len(CostKind) else f"{price} ({', '.join(named)})" for price, named in kinds.items()
    )


def _flattened(name: str, value: Any) -> Iterator[list[Cell]]:
    """A line for each setting that has a value; a record in a named collection stays on one line."""
    if isinstance(value, dict) and name.count(".") < 1:
        for key, item in value.items():
            yield from _flattened(f"{name}.{key}", item)
    elif value not in (None, "", [], {}):
        yield [name, _inline(value)]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key} {_inline(item)}" for key, item in value.items() if item not in (None, "", []))
    return ", ".join(map(_inline, value)) if isinstance(value, list) else str(value)


def show_report(targets: Sequence[Target], row_patterns: Sequence[str] = ()) -> Report:
    parts = [_rows_report(target, row_patterns) if row_patterns else _target_report(target) for target in targets]
    return Report(one_or_list([part.data for part in parts]), [block for part in parts for block in part.blocks])


def _stamp(rows: MeasuredRows) -> str:
    cycles = f"cycles from {_inline(rows.stamp['cycles'])}" if rows.stamp.get("cycles") else "without cycles"
    cycles = f"timed on {_inline(rows.processor.name)}" if rows.processor else cycles
    return f"{short_path(rows.path)}: {counted(len(rows), 'row')}, LLVM {rows.stamp.get('llvm')}, {cycles}"


def _target_report(target: Target) -> Report:
    settings = {key: value for key, value in as_data(target.spec).items() if key not in NOT_INHERITED}
    entries = [
        [
            _entry_name(entry),
            _prices(entry),
            f"{os.path.basename(entry.location.path)}:{entry.location.line}",
            entry.source,
        ]
        for entry in target.entries
    ]
    blocks: list[Block] = [
        Heading(": ".join(filter(None, [target.name, target.spec.description]))),
        Text(" extends ".join(short_path(layer.path) for layer in target.layers)),
        Table(["setting", "value"], [row for key, value in settings.items() for row in _flattened(key, value)]),
        Heading("Hand-written entries, in lookup order", 2),
        Table(["entry", "price", "place", "source"], entries) if entries else Text("None."),
        Heading("Measured rows, in lookup order", 2),
        *([Text(_stamp(rows)) for rows in target.measured] or [Text("None.")]),
    ]
    data = _identity(target) | {
        "files": [layer.path for layer in target.layers],
        "settings": settings,
        "entries": list(map(_entry_data, target.entries)),
        "measured": [{"path": rows.path, "rows": len(rows)} | rows.stamp for rows in target.measured],
    }
    return Report(data, blocks)


def row_data(row: Row) -> dict[str, float | None]:
    return {name: json_number(getattr(row, name)) for name in ("code_size", "throughput", "latency")}


def _rows_report(target: Target, patterns: Sequence[str]) -> Report:
    found = {key: rows[key] for rows in reversed(target.measured) for key in rows if key_matches(key, patterns)}
    figures = {key: row_data(found[key]) for key in sorted(found)}
    table = Table(["row", "code-size", "throughput", "latency"], [[key, *row.values()] for key, row in figures.items()])
    body = table if found else Text("No row matches; * stands for any text, as in 'reduce.add v*i1'.")
    data = {"target": target.name, "rows": [{"key": key} | row for key, row in figures.items()]}
    return Report(data, [Heading(target.name), body])


def _problem(error: InputError) -> dict[str, object]:
    return {"file": error.path, "line": error.line, "message": error.message}


def check_report(checks: Sequence[Check]) -> Report:
    lines: list[str] = []
    for check in checks:
        lines += map(str, check.errors)
        lines += [f"{each.path}:{each.line}: warning: {each.message}" for each in check.warnings]
        lines.append(f"{short_path(check.path)}: {counted(len(check.errors), 'error') if check.errors else 'ok'}")
    data = [
        {
            "file": check.path,
            "errors": list(map(_problem, check.errors)),
            "warnings": list(map(_problem, check.warnings)),
        }
        for check in checks
    ]
    return Report(one_or_list(data), [Code("\n".join(lines))])


def new_report(target: Target) -> Report:
    parent, rows = target.spec.extends, target.measured
    is_measured = not target.spec.llvm or (rows and not target.stale_settings(rows[0].stamp))
    step = (
        f"set {target.path} OP TYPE VALUE` changes a price" if is_measured else f"calibrate {target.path}` measures it"
    )
    text = f"wrote {target.path}, which extends {parent}\n`costmodel targets {step}"
    return Report(_identity(target) | {"extends": parent}, [Code(text)])


def edit_report(edit: Edit, hidden_by: Sequence[str] = ()) -> Report:
    before, after = edit.before, edit.after
    if after:
        text = f"{after.location}: {_entry_name(after)} costs {_prices(after)}"
        text += f", was {_prices(before)}" if before else ""
    else:
        assert before
        text = f"{before.location}: removed {_entry_name(before)}, which cost {_prices(before)}"
    data = {"before": before and _entry_data(before), "after": after and _entry_data(after)}
    return Report({"file": edit.target.path, "hidden_by": list(hidden_by)} | data, [Code(text)])
