"""`measure`: real instruction counts, llvm-mca's cycles, and a GPU's registers and occupancy."""

from __future__ import annotations

from costmodel.measure.waves import Resources
from costmodel.report.document import Block, Cell, Code, Heading, Report, Table, json_number, one_or_list
from costmodel.workflows.measure import Measured, MeasuredLoop, Refused, Results

_NO_RESOURCES = Resources(None, None, None, None, None)


def _data(result: Measured | Refused, assembly: bool, host: bool) -> dict[str, object]:
    if isinstance(result, Refused):
        return {"name": result.name, "instructions": None, "failure": result.reason, "cycles": None, "loops": []}
    return (
        {
            "name": result.code.name,
            "instructions": result.code.instructions,
            "cycles": json_number(result.cycles),
            "loops": [_loop_data(loop, host) for loop in result.loops],
        }
        | ({"host_cycles": json_number(result.host_cycles)} if host else {})
        | _resource_data(result)
        | ({"assembly": result.code.assembly} if assembly else {})
    )


def _loop_data(loop: MeasuredLoop, host: bool) -> dict[str, object]:
    data = {"header": loop.header, "instructions": loop.instructions, "cycles": json_number(loop.cycles)}
    return {**data, "host_cycles": json_number(loop.host_cycles)} if host else {**data}


def _resource_data(result: Measured) -> dict[str, object]:
    if (used := result.resources) is None:
        return {}
    registers = {"vgpr": used.vgpr, "sgpr": used.sgpr} | ({"agpr": used.agpr} if used.agpr else {})
    return {"registers": registers, "scratch": used.scratch, "occupancy": used.occupancy}


def measure_report(results: Results, *, assembly: bool = False, host: bool = False) -> Report:
    data = [
        {"target": target, "functions": [_data(each, assembly, host) for each in found]} for target, found in results
    ]
    listed = [(target, each) for target, found in results for each in found]
    rows: list[list[Cell]] = [
        [e.name, target, None, None, None, *_NO_RESOURCES, e.reason]
        if isinstance(e, Refused)
        else [e.code.name, target, e.code.instructions, e.cycles, e.host_cycles, *(e.resources or _NO_RESOURCES), None]
        for target, e in listed
    ]
    headers = ["function", "target", "instructions", "cycles", "a call by the clock", *Resources._fields, "refused"]
    blocks: list[Block] = [Table(headers, rows).trimmed(3)]
    measured = [(target, each) for target, each in listed if isinstance(each, Measured)]
    loops: list[list[Cell]] = [
        [each.code.name, loop.header, target, loop.instructions, loop.cycles, loop.host_cycles]
        for target, each in measured
        for loop in each.loops
        if loop.instructions is not None
    ]
    if loops:
        headers = ["function", "loop", "target", "instructions", "cycles a trip", "by the clock"]
        blocks.append(Table(headers, loops).trimmed(5))
    for target, each in measured if assembly else ():
        blocks += [Heading(f"{each.code.name} on {target}", 2), Code(each.code.assembly, "asm")]
    return Report(one_or_list(data), blocks)
