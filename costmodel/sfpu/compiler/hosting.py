"""Choose which of a row's instructions SFPLOADMACRO schedules, so that they take no issue slot.

A load *hosts* at most one instruction for each sub-unit. Each reads the load's register, and writes that or L16, which
only a hosted store can read. So hosting joins values into *webs* that must share a register. A load may be repeated, or
made only for its address, to have one more host.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count, product
from operator import or_
from typing import NamedTuple

from costmodel.sfpu import isa
from costmodel.sfpu.isa.definition import REGISTER_FIELDS
from costmodel.sfpu.macros import LOAD, MAD, STORE, TEMPLATES, unit_of
from costmodel.sfpu.program import BONUS, Instruction

_COMMUTATIVE = {("SFPIADD", 4), ("SFPAND", 0), ("SFPOR", 0), ("SFPXOR", 0)}


class Op(NamedTuple):
    """An instruction with a number for each value that it reads and writes, by field. Other fields hold constants."""

    instruction: Instruction
    reads: Mapping[str, int]
    writes: Mapping[str, int]
    is_masked: bool = False
    """Lanes are disabled as it runs, so it follows the one before it at once, and nothing runs beside it."""
    host: int | None = None
    """The position of the load that schedules it."""
    own: str = ""
    """The field that reads the host's register."""
    to_bonus: bool = False


class Hosting(NamedTuple):
    ops: list[Op]
    webs: dict[int, int]
    """By value. That of L16 is `BONUS`."""
    steady: frozenset[int]
    """The webs that must have the same register in every row, since another would take another template."""


def numbered(row: Sequence[Instruction]) -> list[Op] | None:
    """None unless it is loads, work on named registers that no row passes to the next, and one store."""
    written = frozenset().union(*map(isa.writes, row))
    current, loads, ops, numbers, is_masked = dict[int, int](), dict[int, Instruction](), [], count(BONUS + 1), False
    for each in row:
        if each.name == "SFPNOP" and not is_masked:
            continue
        targets = [place for place in isa.written_places(each) if isa.register_at(each, place) in isa.writes(each)]
        sources = [place for place in isa.read_places(each) if isa.register_at(each, place) in written]
        if any(place not in REGISTER_FIELDS for place in targets + sources) or not unit_of(each):
            return None
        if (unit_of(each) == STORE) != (each is row[-1]) or any(getattr(each, p) not in current for p in sources):
            return None
        sources += [place for place in targets if is_masked and getattr(each, place) in current]
        reads = {place: current[getattr(each, place)] for place in sources}
        writes = {place: next(numbers) for place in targets}
        current |= {getattr(each, place): value for place, value in writes.items()}
        if (each.name, each.mode) == ("SFPMOV", 0) and reads.get("vc") in loads:  # A load is as quick as a copy.
            each = loads[reads.pop("vc")]
        loads |= {writes["vd"]: each} if each.name == "SFPLOAD" and not is_masked else {}
        ops.append(Op(each, reads, writes, is_masked))
        is_masked = each.name != "SFPENCC" and (is_masked or isa.sets_flags(each))
    return ops


def _with_loads(row: Sequence[Op], choice: random.Random) -> list[Op]:
    """Each load just before its first use, and perhaps again before others."""
    loads = {op.writes["vd"]: op for op in row if op.instruction.name == "SFPLOAD" and not op.is_masked}
    ops, latest, numbers, again, start = list[Op](), dict[int, int](), count(-1, -1), choice.choice((0, 0.5, 1)), 0
    spare = choice.randrange(2 * len(row))
    for position, op in enumerate(row):
        if not op.is_masked:
            if position == spare:
                ops.append(Op(replace(row[-1].instruction, name="SFPLOAD"), {}, {"vd": next(numbers)}))
            start = len(ops)
        for value in loads.keys() & op.reads.values():
            if value not in latest or choice.random() < again:
                latest[value] = next(numbers)
                ops.insert(start, loads[value]._replace(writes={"vd": latest[value]}))
        if op.writes.get("vd") not in loads:
            ops.append(op._replace(reads={place: latest.get(value, value) for place, value in op.reads.items()}))
    return ops


def _exchanged(op: Op, first: str, second: str, **changes: int) -> Op:
    i, other = op.instruction, {first: second, second: first}
    fields = {first: getattr(i, second), second: getattr(i, first), **changes}
    reads, writes = ({other.get(place, place): n for place, n in each.items()} for each in (op.reads, op.writes))
    return op._replace(instruction=replace(i, **fields), reads=reads, writes=writes if changes else op.writes)


def _forms(op: Op) -> Iterator[Op]:
    """The same work with its operands in other fields."""
    i = op.instruction
    yield op
    if unit_of(i) == MAD and "va" in op.reads:
        yield _exchanged(op, "va", "vb")
    elif len(op.reads) == 2 and (i.name, i.mode) in _COMMUTATIVE and not op.is_masked:
        yield _exchanged(op, "vd", "vc")
    elif len(op.reads) == 2 and i.name == "SFPSWAP" and i.mode in (1, 9):
        yield _exchanged(op, "vd", "vc", mode=10 - i.mode)


def _hosted_forms(op: Op) -> Iterator[Op]:
    i = op.instruction
    if op.is_masked or isa.sets_flags(i) or unit_of(i) == LOAD:
        return
    for form in _forms(op):
        places = ["vd"] if "vd" in form.reads else form.reads.keys() & {"vb", "vc"}
        yield from (form._replace(own=place) for place in sorted(places))
    if i.name == "SFPSHFT" and i.mode in (1, 5) and op.reads:  # The Round sub-unit can do it too.
        shift = Instruction("SFPSHFT2", imm=i.imm, mode=6)
        yield op._replace(instruction=shift, reads={"vb": next(iter(op.reads.values()))}, own="vb")


def draw_plan(row: Sequence[Op], choice: random.Random, *, in_place: bool) -> Hosting | None:
    """One at random, or None if its choices clash. A store goes where its host loads, which `in_place` is anywhere."""
    ops = _with_loads(row, choice)
    born = {value: position for position, op in enumerate(ops) for value in op.writes.values()}
    lives = {value: 1 << position for value, position in born.items()}
    for position, op in enumerate(ops):
        lives |= {value: (1 << position) - (1 << born[value]) for value in op.reads.values()}
    webs, taken, templates = {value: value for value in born}, set[tuple[int, str | None]](), set[object]()
    result = ops[-1].reads.get("vd")
    wants_bonus = choice.random() < 0.5 and not any(result in op.reads.values() for op in ops[:-1])

    def can_join(values: Sequence[int]) -> bool:
        masks = [lives[web] for web in {webs[value] for value in values}]
        return sum(masks) == reduce(or_, masks)

    def join(values: Sequence[int]) -> None:
        merged, first = {webs[value] for value in values}, webs[values[0]]
        lives[first] = sum(lives[web] for web in merged)
        webs.update((value, first) for value, web in webs.items() if web in merged)

    for position, op in enumerate(ops):
        is_store = op is ops[-1]
        to_bonus = wants_bonus and result in op.writes.values() and op.instruction.name != "SFPSWAP"
        options, weights = [(choice.choice(list(_forms(op))), list[int]())], [1]
        for host, form in product(range(position), _hosted_forms(op)):
            load = ops[host]
            if load.instruction.name != "SFPLOAD" or load.is_masked or (host, unit_of(form.instruction)) in taken:
                continue
            web = [load.writes["vd"], form.reads[form.own], *([] if is_store or to_bonus else [form.writes["vd"]])]
            if is_store:
                web = web[: 1 if webs[web[1]] == BONUS else 2]
            has_room = (
                in_place or load.instruction.imm == op.instruction.imm
                if is_store
                else len(templates | {_template(form)}) <= TEMPLATES
            )
            if has_room and can_join(web):
                options.append((form._replace(host=host, to_bonus=to_bonus), web))
                weights.append(8 if is_store else 4 if len({webs[value] for value in web[:2]}) == 1 else 1)
        op, web = choice.choices(options, weights)[0]
        ops[position] = op
        ties = [[op.reads[place], value] for place, value in op.writes.items() if place in op.reads]
        if op.host is not None:
            taken.add((op.host, unit_of(op.instruction)))
            templates |= set() if is_store else {_template(op)}
            if op.to_bonus:
                webs[op.writes["vd"]], ties = BONUS, []
        elif is_store and BONUS in webs.values():
            return None
        for values in filter(None, (web, *ties)):
            if not can_join(values):
                return None
            join(values)
    named = [webs[n] for op in ops if op.host is not None for place, n in op.reads.items() if place != op.own]
    return Hosting(ops, webs, frozenset([BONUS, *(named if len(templates) == TEMPLATES else ())]))


def _template(op: Op) -> object:
    """What tells it from other hosted instructions, as long as no register alternates."""
    i = op.instruction
    return i.name, i.mode, i.imm, op.own, *(n for place, n in op.reads.items() if place != op.own)
