"""`measure`: real instruction counts."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.measure.counting import Compiled
from costmodel.report.document import Block, Cell, Code, Heading, Report, Table, one_or_list
from costmodel.workflows.measure import Refused


def _data(code: Compiled | Refused, assembly: bool) -> dict[str, object]:
    if isinstance(code, Refused):
        return {"name": code.name, "instructions": None, "failure": code.reason}
    return {"name": code.name, "instructions": code.instructions, **({"assembly": code.assembly} if assembly else {})}


def measure_report(results: Sequence[tuple[str, Sequence[Compiled | Refused]]], *, assembly: bool = False) -> Report:
    """`results` pairs each target's name with its code."""
    data = [{"target": target, "functions": [_data(code, assembly) for code in codes]} for target, codes in results]
    listed = [(target, code) for target, codes in results for code in codes]
    rows: list[list[Cell]] = [
        [code.name, target, *([None, code.reason] if isinstance(code, Refused) else [code.instructions, None])]
        for target, code in listed
    ]
    columns = 3 + any(row[3] for row in rows)
    blocks: list[Block] = [
        Table(["function", "target", "instructions", "refused"][:columns], [row[:columns] for row in rows])
    ]
    for target, code in listed:
        if assembly and isinstance(code, Compiled):
            blocks += [Heading(f"{code.name} on {target}", 2), Code(code.assembly, "asm")]
    return Report(one_or_list(data), blocks)
