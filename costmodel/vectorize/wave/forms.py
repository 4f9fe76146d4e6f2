"""The forms of a reduction across lanes, as code that gives every lane the total of its group's active lanes."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial

from costmodel.ir.builder import Builder
from costmodel.ir.constants import integer
from costmodel.ir.meaning import identity
from costmodel.ir.types import DOUBLE, FLOAT, I1, I32, I64, int_type
from costmodel.ir.values import Value
from costmodel.vectorize.reduction.kinds import MASK_KINDS
from costmodel.vectorize.wave import moves
from costmodel.vectorize.wave.find import OPERATORS
from costmodel.vectorize.wave.moves import Writer, call, dpp
from costmodel.vectorize.wave.site import SELECTION, Form, WaveSite


def whole_forms(site: WaveSite) -> dict[Form, Writer]:
    """Those that the target has for it."""
    wave, forms = site.wave, dict[Form, Writer]()
    if site.op == SELECTION:
        return forms
    if site.kind in MASK_KINDS.values() and site.lanes <= wave.size:
        forms["ballot"] = partial(_ballot, site)
    if site.type in (I32, I64, FLOAT, DOUBLE):
        if "dpp" in wave.gpu.lane_moves and not {"permlane", "row-broadcast"}.isdisjoint(wave.gpu.lane_moves):
            forms["dpp"] = partial(_over_active_lanes, _dpp_tree, site)
        if min(site.lanes, wave.size) <= wave.gpu.permute_lanes:
            forms["permute"] = partial(_over_active_lanes, _butterfly, site)
        if site.lanes >= wave.size and site.type != DOUBLE and site.op in OPERATORS.values():
            name = next(name for name, op in OPERATORS.items() if op == site.op)
            forms["intrinsic"] = lambda build, value: call(build, f"wave.reduce.{name}", value, 0)
    return forms


def is_first_lane(build: Builder, site: WaveSite) -> Value:
    """Of those that are active."""
    active = None if site.is_full else moves.ballot(build, integer(I1, 1), site.wave)
    return build.compare("eq", moves.lanes_below(build, site.wave, active), 0)


def _ballot(site: WaveSite, build: Builder, value: Value) -> Value:
    wave, kind = site.wave, site.kind
    condition = value.arguments[0] if value.op == "zext" else value
    if condition.type != I1:
        condition = build.compare("ne", condition, 0)
    condition = build.invert(condition) if kind == "all" else condition
    votes = moves.ballot(build, condition if site.lanes == wave.size else build.freeze(condition), wave)
    if site.lanes < wave.size:
        first = build.resize(build.binary("and", moves.lanes_below(build, wave), -site.lanes), votes.type)
        votes = build.binary("and", build.resize(build.binary("lshr", votes, first), I32), (1 << site.lanes) - 1)
    if kind in ("any", "all"):
        return build.resize(build.compare("ne" if kind == "any" else "eq", votes, 0), site.type)
    count = build.resize(build.intrinsic("ctpop", votes.type, [votes]), site.type)
    return build.binary("and", count, 1) if kind == "parity" else count


def _identity_bits(site: WaveSite) -> Value:
    """As an integer, so that its words are constants."""
    neutral = identity(site.op, site.type)
    if not isinstance(neutral.value, float):
        return neutral
    packed = struct.pack("<f" if site.type == FLOAT else "<d", neutral.value)
    return integer(int_type(site.type.bits), int.from_bytes(packed, "little"))


def _by_words(build: Builder, move: Callable[..., Value], *values: Value) -> Value:
    """`move` takes and gives 32 bits at a time."""
    ty = values[0].type
    whole, result = int_type(ty.bits), None
    for shift in range(0, ty.bits, 32):
        numbers = (build.cast("bitcast", each, whole) for each in values)
        words = [build.resize(build.binary("lshr", each, shift), I32) for each in numbers]
        moved = build.binary("shl", build.resize(move(*words), whole), shift)
        result = moved if result is None else build.binary("or", result, moved)
    assert result
    return build.cast("bitcast", result, ty)


def _from_lane(build: Builder, value: Value, lane: int) -> Value:
    return _by_words(build, lambda word: call(build, "readlane", word, lane), value)


def _over_active_lanes(
    tree: Callable[[WaveSite, Builder, Value], Value], site: WaveSite, build: Builder, value: Value
) -> Value:
    """Where lanes may be off, the tree runs in whole-wave mode, and those lanes hold the identity."""
    value = build.cast("bitcast", value, site.type) if value.type != I1 else build.resize(value, site.type)
    if site.is_full:
        return tree(site, build, value)
    value = _by_words(build, partial(call, build, "set.inactive"), value, _identity_bits(site))
    return _by_words(build, partial(call, build, "strict.wwm"), tree(site, build, value))


def _uniform(site: WaveSite, build: Builder, total: Value) -> Value:
    """What replaces an intrinsic or feeds an atomic has to be in a scalar register."""
    return _from_lane(build, total, 0) if site.written_as in ("atomic", "intrinsic", "call") else total


def _dpp_tree(site: WaveSite, build: Builder, value: Value) -> Value:
    lanes, has = min(site.lanes, site.wave.size), site.wave.gpu.lane_moves

    def step(move: Callable[..., Value], *others: Value) -> None:
        nonlocal value
        value = build.binary(site.op, value, _by_words(build, move, value, *others))

    for control in (moves.SWAP_1, moves.SWAP_2, moves.HALF_MIRROR, moves.MIRROR)[: lanes.bit_length() - 1]:
        step(partial(dpp, build, control=control))
    if lanes == 64 and "row-broadcast" in has:
        for control, rows in ((moves.BROADCAST_15, 0b1010), (moves.BROADCAST_31, 0b1100)):
            step(partial(_into_rows, build, control, rows), _identity_bits(site))
        return _from_lane(build, value, 63)
    if lanes > 16:
        step(partial(moves.other_row, build) if "permlane" in has else partial(moves.swizzle, build, flipped=16))
    if lanes == 64:
        return build.binary(site.op, _from_lane(build, value, 0), _from_lane(build, value, 32))
    return _uniform(site, build, value)


def _into_rows(build: Builder, control: int, rows: int, word: Value, otherwise: Value) -> Value:
    return call(build, "update.dpp", otherwise, word, control, rows, 15, False)


def _butterfly(site: WaveSite, build: Builder, value: Value) -> Value:
    own = build.binary("shl", moves.lanes_below(build, site.wave), 2)
    for power in range(min(site.lanes, site.wave.size).bit_length() - 1):
        read = partial(call, build, "ds.bpermute", build.binary("xor", own, 4 << power), is_typed=False)
        value = build.binary(site.op, value, _by_words(build, read, value))
    return _uniform(site, build, value)
