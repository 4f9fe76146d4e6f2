"""Reports of the `sfpu` commands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from costmodel.ir.constants import signed
from costmodel.ir.meaning import as_float
from costmodel.report.document import Block, Cell, Code, Heading, Marked, Section, Table, Text, counted, json_number
from costmodel.sfpu.count import Count, LineCount
from costmodel.sfpu.listing import format_instruction
from costmodel.sfpu.program import Note, Program

if TYPE_CHECKING:
    from costmodel.sfpu.fix import Fix
    from costmodel.sfpu.mandelbrot import Rendering
    from costmodel.sfpu.projection import Projection
    from costmodel.sfpu.run import Outputs

NUMBER_STYLES = ("int", "uint", "hex", "float")

_COMMENT = re.compile(r" ?/\*.*?\*/|;.*|//.*")
_BEFORE_A_MACRO = re.compile(r"^(?:\s*(?:(?:for|while|if|else)\b|[{}]).*?|(?:(?!/\*).)*\*/\s*)(?=\bTTI?_)")
_MOST_LINES_JOINED = 8
_SOURCE_WIDTH = 56
_VALUES_A_LINE = 8
_LINES_SHOWN = 128


def joined(*sections: Section) -> Section:
    data = {key: value for section in sections for key, value in section.data.items()}
    return Section(data, [block for section in sections for block in section.blocks])


def count_section(count: Count, program: Program, *, lines: bool = True) -> Section:
    """The totals, loops and hazards, and if `lines` the table of lines."""
    totals = f"{counted(count.instructions, 'instruction')}, {counted(count.cycles, 'cycle')}"
    blocks: list[Block] = [Heading(f"{count.target}: {totals}")]
    if count.estimated:
        blocks.append(Text("Estimated: our compiler chose these instructions, and SFPI's will choose others.", "note"))
    if lines and count.lines:
        source = program.text.split("\n")
        needless, hazardous = set(count.needless_nops), {hazard.line for hazard in count.hazards}
        rows = [
            [line.line, _source(line, source), line.instructions, line.cycles, _remark(line, needless, hazardous)]
            for line in count.lines
        ]
        blocks.append(Table(["line", "instruction", "runs", "cycles", "note"], rows).trimmed(4))
    if count.loops:
        loops: list[list[Cell]] = [
            [f"{'- ' * loop.depth}line {loop.line}", loop.trips, loop.instructions, loop.cycles] for loop in count.loops
        ]
        blocks.append(Table(["loop", "trips", "instructions a trip", "cycles a trip"], loops))
    blocks.append(Text(_summary(count)))
    if found := hazard_lines(count, program):
        blocks.append(Code("\n".join(found)))
    return Section(_count_data(count), blocks)


def hazard_lines(count: Count, program: Program) -> list[str]:
    kinds = {"hazard": count.hazards, "warning": count.warnings, "waived": count.waived}
    return [f"{program.path}:{note.line}: {kind}: {note.message}" for kind, notes in kinds.items() for note in notes]


def _notes(notes: Sequence[Note]) -> list[dict[str, object]]:
    return [{"line": note.line, "message": note.message} for note in notes]


def _source(line: LineCount, source: list[str]) -> str:
    """The instruction as it is written: without comments or a loop's head, and with the rest of its arguments."""
    written = ""
    for part in source[line.line - 1 : line.line + _MOST_LINES_JOINED] if line.line else ():
        written += " " + _COMMENT.sub("", _BEFORE_A_MACRO.sub("", part[:1000]))
        if written.count("(") <= written.count(")"):
            break
    text = " ".join(written.replace("p_sfpu::", "").split()) or format_instruction(line.instruction)
    return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 3] + "..."


def _remark(line: LineCount, needless: set[int], hazardous: set[int]) -> Cell:
    if line.line in hazardous:
        return Marked("hazard", "bad")
    if line.line in needless:
        return Marked("needless" if line.cycles else "needless, free", "note")
    return Marked(f"{line.stalls} stalled", "note") if line.stalls else None


def _summary(count: Count) -> str:
    registers = " ".join(f"L{register}" for register in count.registers_used) or "none"
    facts = [f"Registers used: {registers}. Flag stack depth: {count.flag_stack_depth}."]
    if count.recording_cycles:
        facts.append(f"Recording for replay takes the front end {counted(count.recording_cycles, 'cycle')} more.")
    if count.driver_cycles > count.cycles + count.recording_cycles:
        facts.append(f"The driving core sets the pace: it needs {counted(count.driver_cycles, 'cycle')} to push this.")
    if count.outgrown_cache:
        facts.append(
            f"Its code is {count.code_size:,} instructions or more, and the driving core's cache holds "
            f"{count.outgrown_cache}: the misses are not counted, and a loop or a replay avoids them."
        )
    if count.needless_nops:
        facts.append(f"Needless SFPNOPs, by line: {', '.join(map(str, count.needless_nops))}.")
    kinds = {"hazard": count.hazards, "warning": count.warnings}
    found = " and ".join(counted(len(notes), kind) for kind, notes in kinds.items() if notes)
    facts.append(f"{found}:" if found else "No hazards.")
    return " ".join(facts)


def _count_data(count: Count) -> dict[str, object]:
    return {
        "target": count.target,
        "instructions": count.instructions,
        "cycles": count.cycles,
        "loops": [
            asdict(loop) | {"instructions": json_number(loop.instructions), "cycles": json_number(loop.cycles)}
            for loop in count.loops
        ],
        "hazards": _notes(count.hazards),
        "warnings": _notes(count.warnings),
        "waived": _notes(count.waived),
        "lines": [
            {"line": line.line, "instructions": line.instructions, "cycles": line.cycles, "stalls": line.stalls}
            for line in count.lines
        ],
        "needless_nops": list(count.needless_nops),
        "flag_stack_depth": count.flag_stack_depth,
        "registers_used": [f"L{register}" for register in count.registers_used],
        "recording_cycles": count.recording_cycles,
        "pushes": count.pushes,
        "driver_cycles": count.driver_cycles,
        "issue_cycles": count.issue_cycles,
        "estimated": count.estimated,
    }


def outlook_section(count: Count, fixed_cycles: int) -> Section:
    text = f"With just the SFPNOPs that it needs (--fix), it takes {counted(fixed_cycles, 'cycle')}."
    return Section({"fixed_cycles": fixed_cycles}, [] if fixed_cycles == count.cycles else [Text(text)])


def fix_section(fix: Fix, path: str) -> Section:
    """With `-` for a path, the report holds the listing."""
    data = {"path": path, "edited": fix.edited, "nops_before": fix.nops_before, "nops_after": fix.nops_after}
    if path == "-":
        return Section({"fix": data | {"text": fix.text}}, [Code(fix.text.rstrip("\n"))])
    text = f"Wrote {path}, which runs {counted(fix.nops_after, 'SFPNOP')} where the original ran {fix.nops_before:,}."
    return Section({"fix": data}, [Text(text)])


def _word(word: int, style: str) -> str:
    if style == "float":
        return f"{as_float(word):.9g}"
    if style == "hex":
        return f"{word:08x}"
    return str(signed(word, 32) if style == "int" else word)


def _grid(name: str, words: Sequence[int], style: str) -> list[str]:
    if len(set(words)) == 1:
        return [f"{name:<4}{_word(words[0], style)} throughout"]
    shown = [_word(word, style) for word in words[: _LINES_SHOWN * _VALUES_A_LINE]]
    width = max(map(len, shown))
    lines = [
        f"{'' if start else name:<4}" + " ".join(text.rjust(width) for text in shown[start : start + _VALUES_A_LINE])
        for start in range(0, len(shown), _VALUES_A_LINE)
    ]
    hidden = len(words) - len(shown)
    return [*lines, f"    and {hidden:,} more, which --format json gives"] if hidden else lines


def outputs_section(outputs: Outputs, count: Count, style: str) -> Section:
    registers = {f"L{register}": words for register, words in enumerate(outputs.registers)}
    data: dict[str, object] = {"registers": registers, "warnings": _notes([*count.warnings, *outputs.warnings])}
    lines = [line for name, words in registers.items() for line in _grid(name, words, style)]
    if outputs.dst:
        data["dst"] = outputs.dst
        lines += _grid("Dst", outputs.dst, style)
    return Section(data, [Code("\n".join(lines))])


def duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "us")) if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.4g} {unit}"


def projection_section(projection: Projection, measured: float | None = None) -> Section:
    p = projection
    data = asdict(p)
    sentences = [
        f"{counted(p.elements, 'element')} on {counted(p.cores, 'core')}: at least {duration(p.seconds)}.",
        f"The busiest core has {p.shares_on_busiest_core:,} of {counted(p.shares, 'share')} of {p.share_elements:,} "
        f"elements, and a run does {p.elements_per_run:,}.",
        f"That is {counted(p.cycles, 'cycle')} at {p.clock_hz / 1e9:g} GHz.",
    ]
    if measured:
        unexplained = 1 - p.seconds / measured
        data |= {"measured_seconds": measured, "unexplained_share": unexplained}
        side = "below" if unexplained >= 0 else "above"
        sentences.append(f"The projection is {abs(unexplained):.1%} {side} the measured {duration(measured)}.")
    sentences.append("Not modelled: unpacking, packing, data movement, the driving core's own code, and launch.")
    return Section({"projection": data}, [Text("\n".join(sentences))])


def rendering_section(rendering: Rendering, path: str, simulated: int) -> Section:
    view = rendering.view
    pixels = view.width * view.height
    data = asdict(view) | {"path": path, "pixels": pixels, "matching": rendering.matching, "simulated": simulated}
    text = (
        f"Wrote {path}: {view.width} x {view.height} pixels, {counted(view.iterations, 'iteration')}, "
        f"{simulated:,} vector instructions.\n"
        f"{rendering.matching:,} of {pixels:,} pixels ({rendering.matching * 10**5 // pixels / 1000:g}%) "
        "equal the float32 reference."
    )
    return Section({"image": data}, [Text(text)])
