"""`measure`: real instruction counts."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.measure.counting import Compiled
from costmodel.report.document import Block, Code, Heading, Report, Table, one_or_list


def measure_report(results: Sequence[tuple[str, Sequence[Compiled]]], *, assembly: bool = False) -> Report:
    """`results` pairs each target's name with its code."""
    data = [
        {
            "target": target,
            "functions": [
                {"name": code.name, "instructions": code.instructions}
                | ({"assembly": code.assembly} if assembly else {})
                for code in functions
            ],
        }
        for target, functions in results
    ]
    listed = [(target, code) for target, functions in results for code in functions]
    blocks: list[Block] = [
        Table(
            ["function", "target", "instructions"], [[code.name, target, code.instructions] for target, code in listed]
        )
    ]
    if assembly:
        for target, code in listed:
            blocks += [Heading(f"{code.name} on {target}", 2), Code(code.assembly, "asm")]
    return Report(one_or_list(data), blocks)
