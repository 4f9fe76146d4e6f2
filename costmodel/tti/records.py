"""Loads of whole records, whose fields shuffles or `vector.deinterleave` then take apart."""

from __future__ import annotations

from dataclasses import replace

from costmodel.ir.ops import DEINTERLEAVES, RECORD_SIZES
from costmodel.ir.types import VectorType
from costmodel.ir.values import Instruction
from costmodel.tti.cost import Cost
from costmodel.tti.derivation import Prices


def record_cost(user: Instruction, prices: Prices) -> tuple[Instruction, str, Cost] | None:
    """The load that `user` takes a field from, with its operation and the price of it and all its users.

    Rows give one field and all of them, and any other number lies between.
    """
    load = user.operands[0]
    if not (isinstance(load, Instruction) and (load.opcode == "load" or load.intrinsic == "vp.load")):
        return None
    if user.intrinsic in DEINTERLEAVES:
        size = fields = DEINTERLEAVES[user.intrinsic]
    else:
        size, fields = load.type.lanes // user.type.lanes, len(load.users)
        if not all(_is_field(each, load, size) for each in load.users):
            return None
    if size not in RECORD_SIZES or not isinstance(load.type, VectorType):
        return None
    field = load.type.with_lanes(load.type.lanes // size)
    one, every = (prices.measured_idiom(f"load.{name}{size}", (field,)) for name in ("field", "fields"))
    is_edited = prices.of("load", load.type).hand_written or prices.of(f"shuffle.stride{size}", field).hand_written
    if one is None or every is None or is_edited:
        return None
    share = (min(fields, size) - 1) / (size - 1)
    if share in (0, 1):
        return load, f"load.field{'s' * bool(share)}{size}", every if share else one
    cost = (1 - share) * one + share * every
    return load, f"load.fields{size}", replace(cost, latency=every.latency).because(f"{fields} of {size} fields")


def _is_field(shuffle: Instruction, load: Instruction, size: int) -> bool:
    mask = shuffle.details.indices
    is_one = shuffle.opcode == "shufflevector" and shuffle.block is load.block and size > 1
    return is_one and mask == tuple(range(mask[0], load.type.lanes, size)) and len(mask) * size == load.type.lanes
