"""Modulo scheduling of a kernel's row: a new row starts every `period` cycles, while earlier ones are still under way.

For each plan from `hosting`, a depth-first search gives every instruction a time, at which its sub-unit is free and its
register is no longer needed. A register that a row needs for longer than the period alternates with a second one.

The driving core may leave a gap before any instruction. SFPLOADMACRO's delays count instructions, so scheduled work
then runs ahead of the instruction in its slot. A slot therefore has two *phases*, scheduled and then issued, and
nothing counts on the two being simultaneous, or on a multiply-add's result being late.
"""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, product
from typing import NamedTuple

from costmodel.sfpu import isa
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler.code import CONST, MachineOp
from costmodel.sfpu.compiler.constants import load_immediate
from costmodel.sfpu.compiler.hosting import Hosting, Op, draw_plan, numbered
from costmodel.sfpu.isa.dst import NEXT_ROW_MODE, STILL_MODE
from costmodel.sfpu.macros import (
    FIRST_SEQUENCE,
    INTO_VB,
    LONGEST_DELAY,
    MAD,
    MISC,
    ROUND,
    SIMPLE,
    STORE,
    TEMPLATES,
    TO_BONUS,
    UNITS,
    unit_of,
)
from costmodel.sfpu.nops import NOP
from costmodel.sfpu.program import BONUS, FIRST_TEMPLATE, GENERAL_REGISTERS, Instruction, Program
from costmodel.sfpu.roles import with_roles
from costmodel.sfpu.timeline import timeline

_LONGEST_PERIOD = 14
"""The rows of a face are written out, and must fit in the driving core's cache."""
_DRAWS, _PLANS, _STEPS = 1500, 120, 40
"""The search's bounds: plans that are drawn, those of each kind that one period tries, and the times tried for each."""
_COUNT_INSTRUCTIONS = 0xF00
_Spans = dict[int, tuple[int, int, int]]
"""For each value: the time at which it can be read, and the phases from and until which it needs its register."""


class Slot(NamedTuple):
    """What is issued for an even row and for an odd one, `stage` periods after the row's first."""

    stage: int
    instructions: tuple[Instruction, ...]
    lag: int
    """For a load or a store: by how many rows the row counter is behind, once enough rows have begun."""


class Pipeline(NamedTuple):
    set_up: list[Instruction]
    slots: list[Slot | None]
    length: int
    """Cycles from a row's first instruction to the end of its last."""


def pipelined(row: Sequence[Instruction], chip: Chip, cycles: int, rows: int, *, in_place: bool) -> Pipeline | None:
    """The shortest period that is found, if `rows` then take less than their `cycles` each."""
    if len(row) > 2 * _LONGEST_PERIOD or not (ops := numbered(row)):
        return None
    choice, written = random.Random(0), frozenset().union(*map(isa.writes, row))
    free = [r for r in GENERAL_REGISTERS if r in written or not any(r in isa.reads(each) for each in row)]
    drawn = filter(None, (draw_plan(ops, choice, in_place=in_place) for _ in range(_DRAWS)))
    plans = {
        tuple((op.instruction, op.host, op.own, op.to_bonus, *op.reads.values()) for op in plan.ops): plan
        for plan in drawn
    }
    bounds = [(max(Counter(r for op in plan.ops for r, _ in _uses(op)).values()), plan) for plan in plans.values()]
    for period in range(1, min(cycles, _LONGEST_PERIOD + 1)):
        fitting = [plan for bound, plan in bounds if bound <= period]
        # What is issued is freer in its time, and what is hosted shares its register, so both kinds get their turn.
        freest = sorted(fitting[_PLANS:], key=lambda plan: sum(op.host is not None for op in plan.ops))
        for plan in fitting[:_PLANS] + freest[:_PLANS]:
            for times, spans in _timings(plan, chip, period):
                found = _encoded(plan, times, _registers(plan, spans, period, free), period, chip.architecture)
                if found and (rows - 1) * period + found.length < rows * cycles and _is_sound(found, chip):
                    return found
    return None


def _uses(op: Op) -> set[tuple[str | None, int]]:
    """What it occupies, and how long after its time. Simple and Round share a port to all registers but L16."""
    units = {unit_of(op.instruction), *(UNITS[1:] if op.is_masked else ())}
    uses = {(unit, 0) for unit in units | ({"issue"} if op.host is None else set())}
    if op.instruction.name == "SFPSWAP":
        uses |= {(MAD, 0), (SIMPLE, 1), (ROUND, 1), ("port", 1), *[("issue", 1)] * (op.host is None)}
    return uses | ({("port", 0)} if units & {SIMPLE, ROUND} and not op.to_bonus else set())


def _ring(start: int, end: int, size: int) -> int:
    """The phases as bits, modulo `size`. A span that is longer has a bit above them."""
    bits = (1 << end - start) - 1 << start % size
    return bits | 1 << size if end - start > size else (bits | bits >> size) & (1 << size) - 1


def _occupied(plan: Hosting, spans: _Spans, web: int, period: int, row: int = 0) -> int | None:
    """The phases of two periods in which a web holds a value of that row; None if it would hold two at once."""
    held = 0
    for value, (_, start, end) in spans.items():
        for turn in ((0, 1) if web in plan.steady else (row,)) if plan.webs[value] == web else ():
            bits = _ring(start + 2 * period * turn, end + 2 * period * turn, 4 * period)
            if bits & held or bits >> 4 * period:
                return None
            held |= bits
    return held


def _read(op: Op, spans: _Spans, time: int) -> _Spans:
    """The spans of its operands, if it runs at that time."""
    phase = 2 * time + (op.host is None)
    return {value: (*spans[value][:2], max(spans[value][2], phase)) for value in op.reads.values() if value in spans}


def _timings(plan: Hosting, chip: Chip, period: int) -> Iterator[tuple[list[int], _Spans]]:
    steps, needs = count(), [(_uses(op), chip.timing(op.instruction).latency) for op in plan.ops]

    def candidates(op: Op, times: list[int], spans: _Spans) -> Sequence[int]:
        ready = [spans[value][0] for value in op.reads.values()]
        if op.is_masked:
            return [times[-1] + 1] * (max(ready, default=times[-1]) <= times[-1] + 1)
        if op.host is not None:
            return range(
                first := max(times[op.host] + 1, *ready), min(first + period, times[op.host] + LONGEST_DELAY + 2)
            )
        if ready or not times:
            return range(max(ready, default=0), max(ready) + period if ready else 1)
        return sorted(range(times[-1] - period, times[-1] + period + 1), key=lambda time: abs(time - times[-1] - 0.7))

    def can_finish(times: list[int], spans: _Spans) -> bool:
        """Whether the registers and the delays would do if all that remains ran as soon as it could."""
        ready = {value: span[0] for value, span in spans.items()}
        for op, (_, latency) in zip(plan.ops[len(times) :], needs[len(times) :], strict=True):
            if known := [ready[value] for value in op.reads.values() if value in ready]:
                if op.host is not None and op.host < len(times) and max(known) > times[op.host] + LONGEST_DELAY + 1:
                    return False
                ready |= dict.fromkeys(op.writes.values(), max(known) + latency)
                spans |= _read(op, spans, max(known))
        return all(_occupied(plan, spans, web, period) for web in {plan.webs[value] for value in spans})

    def extended(times: list[int], busy: frozenset[object], spans: _Spans) -> Iterator[tuple[list[int], _Spans]]:
        if len(times) == len(plan.ops):
            yield [time - min(times) for time in times], spans
            return
        op, (uses, latency) = plan.ops[len(times)], needs[len(times)]
        for time in candidates(op, times, spans):
            if not busy.isdisjoint(wanted := {(each, (time + later) % period) for each, later in uses}):
                continue
            if next(steps) > _STEPS:
                return
            written = time + latency, 2 * time + (op.host is None), 2 * (time + latency)
            later = spans | _read(op, spans, time) | dict.fromkeys(op.writes.values(), written)
            if can_finish([*times, time], dict(later)):
                yield from extended([*times, time], busy | wanted, later)

    return islice(extended([], frozenset(), {}), 3)


def _registers(plan: Hosting, spans: _Spans, period: int, free: Sequence[int]) -> dict[tuple[int, int], int] | None:
    """For each web in even rows and in odd ones, by first fit: the same for both if that can be."""
    held, registers = dict.fromkeys(free, 0), {(BONUS, 0): BONUS, (BONUS, 1): BONUS}
    for web in sorted(set(plan.webs.values()) - {BONUS}):
        even, odd = (_occupied(plan, spans, web, period, row) or 0 for row in (0, 1))
        for bits, rows in (
            ((even, [0]), (odd, [1])) if even & odd and web not in plan.steady else ((even | odd, [0, 1]),)
        ):
            if (register := next((each for each in free if not held[each] & bits), None)) is None:
                return None
            held[register] |= bits
            registers |= {(web, row): register for row in rows}
    return registers


def _encoded(
    plan: Hosting, times: list[int], registers: dict[tuple[int, int], int] | None, period: int, architecture: str
) -> Pipeline | None:
    """None if registers, templates or macros do not suffice. The last access to Dst moves the row counter."""
    if not registers:
        return None
    placed, templates, words = {}, list[Instruction](), Counter[tuple[int, int]]()
    for (position, op), row in product(enumerate(plan.ops), (0, 1)):
        fields = {place: registers[plan.webs[value], row] for place, value in {**op.reads, **op.writes}.items()}
        placed[position, row] = each = replace(op.instruction, **fields)  # type: ignore[arg-type]
        if op.host is not None:
            bits = (times[position] - times[op.host] - 1) << 3 | TO_BONUS * (each.vd == BONUS)
            if (unit := unit_of(each)) != STORE:
                template = replace(each, **{"vd": 0, op.own: 0})  # type: ignore[arg-type]
                templates += [template] * (template not in templates)
                bits |= 4 + templates.index(template) | INTO_VB * (
                    op.own != "vc" and each.name not in ("SFPADDI", "SFPMULI")
                )
            words[op.host, row] += (bits | 3 * (unit == STORE)) << 8 * UNITS[1:].index(unit or "")
    sequences = list(dict.fromkeys(words.values()))
    if max(len(templates), len(sequences)) > TEMPLATES:
        return None
    slots: list[Slot | None] = [None] * period
    issued = [position for position, op in enumerate(plan.ops) if op.host is None]
    accesses = [times[n] for n in issued if plan.ops[n].instruction.name in ("SFPLOAD", "SFPSTORE")]
    for position in issued:
        time, pair, lag = times[position], [placed[position, 0], placed[position, 1]], 0
        if time in accesses:
            mode = (NEXT_ROW_MODE if time == max(accesses) else STILL_MODE)[architecture]
            pair, lag = [replace(each, option=mode) for each in pair], (max(accesses) - time) // period
        if (position, 0) in words:
            pair = [replace(pair[n], name="SFPLOADMACRO", macro=sequences.index(words[position, n])) for n in (0, 1)]
        slots[time % period] = Slot(time // period, tuple(pair), lag)
    set_up = [each for n, template in enumerate(templates) for each in (replace(template, vd=FIRST_TEMPLATE + n), NOP)]
    for n, word in enumerate(sequences):
        set_up += [step.instruction() for step in load_immediate(MachineOp(CONST, 0, imm=word))]
        set_up.append(Instruction("SFPCONFIG", FIRST_SEQUENCE + n, comment=f"macro {n}"))
    misc = Instruction("SFPCONFIG", MISC, imm=_COUNT_INSTRUCTIONS | plan.ops[-1].instruction.mode, mode=1)
    return Pipeline([*set_up, misc, NOP] if sequences else [], slots, max(times) + 1)


def _is_sound(pipeline: Pipeline, chip: Chip) -> bool:
    """Whether the count's own model finds no hazard in it, and no stall, such as Blackhole's interlock may imagine."""
    steps = range(4 + pipeline.length // len(pipeline.slots))
    rows = [slot.instructions[(n - slot.stage) % 2] if slot else NOP for n in steps for slot in pipeline.slots]
    program = with_roles(Program((*pipeline.set_up, *rows)), chip.architecture)
    return all(slot.issued and not slot.has_hazard for slot in timeline(program, chip, len(program.body)))
