"""What an SFPI function issues, by our compiler with no more optimization than SFPI's has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from costmodel.analysis.cfg import control_flow
from costmodel.errors import InputError
from costmodel.ir.locations import source_location
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler import Options, compile_function
from costmodel.sfpu.compiler.listings import describe
from costmodel.sfpu.listing.expressions import Function
from costmodel.sfpu.listing.reader import Source
from costmodel.sfpu.program import Item, Note, Program, Repeat
from costmodel.sfpu.sfpi.source import to_ir


def estimate(chip: Chip, source: Source, function: Function) -> Program:
    """Each instruction has the line of the statement that it comes from."""
    lane = to_ir(source, function, chip.architecture, as_sfpi=True)
    try:
        compilation = compile_function(lane, chip.target, Options(is_guest=True, as_sfpi=True))
    except InputError as error:
        raise InputError(error.message, source.path, error.line or function.line) from None
    places = {each.name or f"{each.block.name}:{each.index}": source_location(each) for each in lane.instructions()}
    lines = {name: place.line for name, place in places.items() if place and place.file == source.path}
    for cycle in control_flow(lane).nest.cycles:  # A latch's branch is at the loop's `for`.
        if place := source_location(cycle.latches[0].terminator):
            lines[cycle.header.name] = place.line
    notes = [
        Note(function.line, f"SFPI's compiler does not spill, but ours did. {note}")
        for note in describe(compilation)[1:]
    ]
    return Program(_placed(compilation.program.body, lines, function.line), warnings=tuple(notes))


def _placed(body: tuple[Item, ...], lines: Mapping[str, int], line: int) -> tuple[Item, ...]:
    """What belongs to no statement, such as an SFPNOP, goes with the instruction before it."""
    nodes: list[Item] = []
    for node in body:
        line = lines.get(node.comment.partition(",")[0], line)
        if isinstance(node, Repeat):
            node = replace(node, body=_placed(node.body, lines, line), end_line=line)
        nodes.append(replace(node, line=line))
    return tuple(nodes)
