"""`sfpu count --explain`: the schedule, as kernel authors draw it in their comments."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.report.document import Block, Cell, Marked, Section, Table, Text
from costmodel.sfpu.count import Count
from costmodel.sfpu.macros import UNITS, Work
from costmodel.sfpu.timeline import Slot


def _registers(numbers: frozenset[int]) -> str:
    return ", ".join(f"L{number}" for number in sorted(numbers)) if len(numbers) < 5 else "L0..L7"


def _work(work: Work) -> str:
    name = work.instruction.name.lower().removeprefix("sfp")
    name += f" {work.instruction.macro}" * (name == "loadmacro")
    text = f"{name}({_registers(work.reads)})" if work.reads else name
    text = f"{_registers(work.writes)} = {text}" if work.writes else text
    return f"[{text}]" if work.is_scheduled else text


def _cells(slot: Slot) -> dict[str, str]:
    cells = {unit: " / ".join(_work(work) for work in slot.work if work.unit == unit) for unit in UNITS}
    if slot.issued and all(work.is_scheduled for work in slot.work):
        name = slot.issued.name.lower()
        cells["other"] = f"template {slot.issued.vd % 4}" if slot.issued.role == "template" else name
    return {unit: text for unit, text in cells.items() if text}


def schedule_section(slots: Sequence[Slot], counted: Count) -> Section:
    cells = [_cells(slot) for slot in slots]
    lines = [slot.issued.line if slot.issued else None for slot in slots]
    columns = [*UNITS, "other"]
    rows: list[list[Cell]] = [
        [slot.cycle, line, *map(row.get, columns), Marked("hazard", "bad") if slot.has_hazard else None]
        for slot, line, row in zip(slots, lines, cells, strict=True)
    ]
    notes = ["[...] was scheduled by SFPLOADMACRO."] * any(work.is_scheduled for slot in slots for work in slot.work)
    if len(slots) < counted.cycles:
        notes.append(f"These are the first {len(slots):,} cycles; --cycles draws more.")
    blocks: list[Block] = [Table(["cycle", "line", *columns, "note"], rows).trimmed(2 + len(UNITS))] if rows else []
    data = [
        {"cycle": slot.cycle, "line": line, **{unit.lower(): text for unit, text in row.items()}}
        for slot, line, row in zip(slots, lines, cells, strict=True)
    ]
    return Section({"schedule": data}, [*blocks, *[Text(" ".join(notes))] * bool(notes)])
