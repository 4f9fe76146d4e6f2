"""Find reductions that are written with moves between lanes: butterflies, ladders and chains of DPP.

No shape is matched. Each step joins a value with a moved copy, and for each lane we keep the set of lanes whose
contributions it holds by then. After `v += shuffle(v, lane ^ 1)` and `v += shuffle(v, lane ^ 2)`, lane 5 holds
{4, 5, 6, 7}, so this is a reduction of four lanes. A wide value is moved in words, so moves are traced byte by byte.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import or_
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.ir.constants import poison
from costmodel.ir.graphs import postorder
from costmodel.ir.meaning import IDEMPOTENT, identity
from costmodel.ir.types import I1
from costmodel.ir.values import Constant, Instruction, Value
from costmodel.vectorize.wave.demand import LANE_BY_LANE, Demand
from costmodel.vectorize.wave.lanes import Wave, members
from costmodel.vectorize.wave.moves import MOVES, OLD, SLOW, ZERO, Move, cheaper_move, moved_operand, read_move
from costmodel.vectorize.wave.site import SELECTION, Form, Refusal, WaveSite, link_of, may_reorder

Holdings = tuple[int | None, ...]
"""For each lane, the lanes whose contributions it holds; None if it holds anything else."""

_DEEPEST = 12
_ON_SCALARS = ("trunc", "zext", "sext", "shl", "lshr", "or", "and")
_TRACED = {*_ON_SCALARS, *MOVES, "bitcast", "freeze", "extractelement", "insertelement"}


class _Byte(NamedTuple):
    origin: Value
    place: int
    move: Instruction | None = None


_Bytes = tuple[_Byte | None, ...]
"""Lowest first. None is a byte of zeros."""


def _own_bytes(value: Value) -> _Bytes:
    return tuple(_Byte(value, place) for place in range(-(-value.type.bits // 8)))


def _bytes(value: Value, depth: int = 0) -> _Bytes:
    """Where each byte comes from, through casts, shifts, vectors and one move."""
    op, size = value.op, value.type.bits // 8
    if value.number == 0 or (isinstance(value, Constant) and value.is_undefined):
        return (None,) * size
    if not isinstance(value, Instruction) or depth > _DEEPEST or op not in _TRACED:
        return _own_bytes(value)
    source, last = moved_operand(value) if op in MOVES else value.operands[0], value.arguments[-1].number
    if source.type.scalar.bits % 8 or value.type.scalar.bits % 8 or (op in _ON_SCALARS and value.type.lanes > 1):
        return _own_bytes(value)
    first, zeros = _bytes(source, depth + 1), (None,) * size
    if op in MOVES:
        first = _own_bytes(source) if any(each and each.move for each in first) else first
        return tuple(each and each._replace(move=value) for each in first)
    if op in ("bitcast", "freeze", "trunc", "zext", "sext"):
        return (*first, *(_own_bytes(value)[len(first) :] if op == "sext" else zeros))[:size]
    if op == "or" and last is None:
        pairs = list(zip(first, _bytes(value.operands[1], depth + 1), strict=True))
        return _own_bytes(value) if any(map(all, pairs)) else tuple(one or other for one, other in pairs)
    if last is not None and op == "and" and {*(masks := [last >> 8 * at & 255 for at in range(size)])} <= {0, 255}:
        return tuple(each if mask else None for each, mask in zip(first, masks, strict=True))
    if last is not None and op in ("shl", "lshr") and last % 8 == 0 and 0 <= last < 8 * size:
        return (*zeros[: last // 8], *first)[:size] if op == "shl" else (*first[last // 8 :], *zeros)[:size]
    if last is not None and op.endswith("element") and 0 <= last < source.type.lanes:
        width = source.type.scalar.bits // 8
        if op == "extractelement":
            return first[last * width : (last + 1) * width]
        return (*first[: last * width], *_bytes(value.operands[1], depth + 1), *first[(last + 1) * width :])
    return _own_bytes(value)


def _truth(value: Value) -> Value:
    """The value that is 0 just where this one is, without extensions and tests for 0."""
    while value.op == "zext" or (value.op == "icmp" and value.predicate == "ne" and value.arguments[1].number == 0):
        value = value.arguments[0]
    return value


@dataclass(frozen=True, eq=False)
class _Term:
    """The lanes' own contributions if it has no `parts`; else one part moved, or two joined."""

    base: _Bytes
    value: Value | None = None
    parts: tuple[_Term, ...] = ()
    moves: tuple[Move, ...] = ()
    """One for each word."""
    is_pure: bool = True
    """False if something else is joined in as well."""

    def walk(self) -> list[_Term]:
        """Parts first."""
        return list(postorder([self], lambda each: each.parts[::-1]))


def _holdings(root: _Term, op: str, wave: Wave, active: int) -> Holdings:
    assert root.value
    neutral = poison(root.value.type) if op == SELECTION else identity(op, root.value.type.scalar)
    found: dict[_Term, Holdings] = {}

    def read(move: Move, before: Holdings, lane: int) -> int | None:
        source = move.sources[lane]
        got = move.when_off if source >= 0 and not active >> source & 1 else source
        if got == OLD and move.old is moved_operand(move.call):
            return before[lane]
        if got in (ZERO, OLD):
            given = 0 if got == ZERO else move.old.value if isinstance(move.old, Constant) else None
            is_alike = given == 0 or (move.old is not None and move.old.type == neutral.type)
            return 0 if is_alike and given is not None and given == neutral.value else None
        return None if got is None else before[got]

    def joined(one: int | None, other: int | None) -> int | None:
        return (
            None
            if one is None or other is None or (one & other and op not in (*IDEMPOTENT, SELECTION))
            else one | other
        )

    for term in root.walk():
        parts = [found[each] for each in term.parts]
        if term.moves:
            words = ({read(move, parts[0], lane) for move in term.moves} for lane in range(wave.size))
            found[term] = tuple(each.pop() if len(each) == 1 else None for each in words)
        else:
            found[term] = tuple(map(joined, *parts)) if parts else tuple(1 << lane for lane in range(wave.size))
    return found[root]


class Chains:
    def __init__(self, wave: Wave) -> None:
        self._wave, self._demand = wave, Demand(wave)
        self._hopeful = Wave(wave.function, wave.target, trusts_ids=True)
        self._terms: dict[tuple[str, _Bytes], _Term] = {}
        self._roots: dict[_Term, str] = {}
        """The terms that no further step takes up, each with its operator."""

    def find(self) -> Iterator[WaveSite | Refusal]:
        code = [each for block in control_flow(self._wave.function).nest.order for each in block.instructions]
        moves = [each for each in code if each.op in MOVES]
        for instruction in code if moves else ():
            is_by_lane = (
                instruction.opcode == "select" and self._hopeful.bits(instruction.operands[0])[0].number is not None
            )
            if not is_by_lane and (link := link_of(instruction)):
                self._step(instruction, *link)
        sites = [site for term, op in self._roots.items() if (site := self._site(term, op))]
        yield from sites
        taken = {each for site in sites for each in site.body}
        for move in moves:
            origins = {each.origin for each in _bytes(move) if each}
            if move not in taken and taken.isdisjoint(origins) and move.op != "amdgcn.readlane":
                is_known = read_move(move, self._hopeful) is not None
                reason = "it moves a value between lanes, but is no step of a reduction"
                yield Refusal(move, reason if is_known else "the lane that it reads is only known at run time")

    def _operand(self, value: Value, op: str, *, afresh: bool) -> _Term | None:
        traced = _bytes(_truth(value) if value.type == I1 else value)
        if (
            value.type == I1 and traced and traced[0]
        ):  # A condition crosses lanes as a word, which is then compared with 0.
            first = traced[0]
            is_whole = all(each and each == first._replace(place=at) for at, each in enumerate(traced))
            traced = (first._replace(origin=_truth(first.origin)),) if is_whole else traced
        key = tuple(each and each._replace(move=None) for each in traced)
        calls = dict.fromkeys(each.move for each in traced if each)
        term = (None if afresh else self._terms.get((op, key))) or _Term(key, None if any(calls) else value)
        if not any(calls):
            return term
        moves = tuple(move for call in calls if call and (move := read_move(call, self._hopeful)))
        is_one_move = len(moves) == len(calls) and len({each.sources for each in moves}) == 1
        return _Term(term.base, None, (term,), moves) if is_one_move else None

    def _step(self, link: Instruction, op: str, operands: Sequence[Value]) -> None:
        """InstCombine may have moved another term into the last step: `(sum + other) + shuffle(sum)`."""
        pairs = [(operands[0], operands[1], True)]
        for inner, outer in (operands, operands[::-1]):
            if (
                isinstance(inner, Instruction)
                and inner.op == link.op != "select"
                and op != SELECTION
                and len(inner.users) == 1
            ):
                pairs += [(each, outer, False) for each in inner.arguments]
        for afresh, (left, right, is_pure) in product((False, True), pairs):
            one, other = (self._operand(each, op, afresh=afresh) for each in (left, right))
            if not (one and other and one.base == other.base and (one.parts or other.parts)):
                continue
            term = _Term(one.base, link, (one, other), is_pure=is_pure)
            if any(_holdings(term, op, self._wave, self._wave.everyone)):
                for part in term.walk():
                    self._roots.pop(part, None)
                self._roots[term] = op
                self._terms |= {(op, _bytes(link)): term} if is_pure else {}
                return

    def _site(self, term: _Term, op: str) -> WaveSite | None:
        wave, root, terms = self._wave, term.value, term.walk()
        assert isinstance(root, Instruction)
        held = [each or 0 for each in _holdings(term, op, wave, wave.everyone)]
        total = max(held, key=int.bit_count)
        lanes, first = total.bit_count(), next(members(total))
        differing = reduce(or_, (lane ^ first for lane in members(total)))
        is_neighbourly = lanes == 2 and any(held[lane] != total for lane in members(total))  # As in a stencil.
        if lanes == 1 or lanes != 1 << differing.bit_count() or (is_neighbourly and len(set(held)) > wave.size - 2):
            return None
        value = next((each.value for each in terms if not each.parts and each.value), None)
        moves = [move for each in terms for move in each.moves]
        steps = {move.call for move in moves} | {each.value for each in terms if each.parts}
        body = _body(root, {value, *(each.origin for each in term.base if each)}, steps)
        cheaper = tuple(
            (move.call, writer)
            for move in moves
            if (proven := read_move(move.call, wave))
            and (writer := cheaper_move(proven, list(members(self._demand.of(move.call))), wave))
        )
        is_dpp = not cheaper and any(move.call.op not in SLOW for move in moves)
        place = max((move.call for move in moves), key=lambda each: each.index)
        if (
            not term.is_pure
            or value is None
            or root.type == I1
            or differing != lanes - 1
            or not _stands_alone(body, terms)
        ):
            obstacle = "its lanes are not neighbours, or its steps do other work too"
        elif not all(may_reorder(each.value) for each in terms if each.parts and isinstance(each.value, Instruction)):
            obstacle = "it would join the floats in another order, and their flags do not allow that"
        else:
            obstacle = self._lanes_obstacle(term, op, lanes, moves)
        is_full = wave.active_sets(place.block) == [wave.everyone]
        form: Form = "dpp" if is_dpp else "permute"
        return WaveSite(wave, root, op, root.type, lanes, form, value, body, place, cheaper, obstacle, is_full)

    def _lanes_obstacle(self, term: _Term, op: str, lanes: int, moves: Sequence[Move]) -> str:
        """Under every mask that can occur, each demanded lane must hold the active lanes of its group."""
        wave, blocks = self._wave, {move.call.block for move in moves}
        assert isinstance(term.value, Instruction)
        if not all(read_move(move.call, wave) for move in moves):
            return "its indices are lanes only if the work-group's rows are whole waves; state the group's size"
        masks = wave.active_sets(blocks.pop()) if len(blocks) == 1 else None
        for active in masks or ():
            held = _holdings(term, op, wave, active)
            demanded = members(self._demand.of(term.value) & active)
            if any(held[lane] != active & (1 << lanes) - 1 << (lane & -lanes) for lane in demanded):
                is_short = active != wave.everyone
                short = "the work-group's last wave may be short, and would get another result; state the group's size"
                return short if is_short else "lanes that hold only a part of the total are used too"
        return "" if masks else "some lanes may be switched off here, and would give another result"


def _body(root: Instruction, inputs: set[Value | None], steps: Container[Value | None]) -> tuple[Instruction, ...]:
    """What computes `root` from `inputs`, its own `steps` and the lane's number."""

    def operands(step: Instruction) -> Iterator[Instruction]:
        own = (each for each in step.arguments[::-1] if isinstance(each, Instruction) and each not in inputs)
        return (each for each in own if each.op in LANE_BY_LANE or each in steps or ".mbcnt." in each.op)

    return tuple(postorder([root], operands))


def _stands_alone(body: Sequence[Instruction], terms: Sequence[_Term]) -> bool:
    """Whether nothing else uses a partial result."""
    partial = [each.value for each in terms[:-1] if isinstance(each.value, Instruction) and each.parts]
    partial += [move.call for each in terms for move in each.moves]
    return {user for each in partial for user in each.users} <= set(body)
