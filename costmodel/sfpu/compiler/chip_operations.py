"""Nodes that are one instruction of the chip, whatever it computes.

A `chip` node's detail is the instruction's word with no registers in it. Its operands are what the instruction reads,
in the order of `isa.read_places`.
"""

from __future__ import annotations

from functools import cache

from costmodel.sfpu import isa
from costmodel.sfpu.compiler.algebra import MAX, Make, Node
from costmodel.sfpu.isa.encoding import decode_instruction, encode
from costmodel.sfpu.program import Instruction

_RANGES = {
    ("SFPEXEXP", 0): (-127, 128),
    ("SFPEXEXP", 1): (0, 255),
    ("SFPEXMAN", 0): (1 << 23, (1 << 24) - 1),
    ("SFPEXMAN", 1): (0, (1 << 23) - 1),
    ("SFPLZ", 0): (0, 32),
    ("SFPLZ", 4): (1, 32),
    ("SFPMUL24", 0): (0, (1 << 23) - 1),
    ("SFPMUL24", 1): (0, (1 << 23) - 1),
    ("SFPSTOCHRND", 2): (0, 255),
    ("SFPSTOCHRND", 6): (0, 65535),
}
_KEEP_THE_SIGN = ("SFPSETEXP", "SFPSETMAN", "SFPDIVP2", "SFPCAST", "SFPSTOCHRND")


@cache
def chip_instruction(word: int) -> Instruction | None:
    """Only loads and stores are encoded differently on the two chips, and they are no `chip` nodes."""
    return decode_instruction(word, isa.BLACKHOLE)


def on_chip(make: Make, name: str, mode: int, *operands: Node, imm: int = 0) -> Node:
    arguments = [{"mode": mode, "imm": imm}.get(field, 0) for field in isa.OPERATIONS[name].macro]
    return make("chip", *operands, detail=encode(name, arguments, isa.BLACKHOLE))


def chip_range(node: Node, first: Node, *_: Node) -> tuple[int, int] | None:
    instruction = chip_instruction(node.detail)
    assert instruction
    is_natural = instruction.name in _KEEP_THE_SIGN and first.low >= 0
    return _RANGES.get((instruction.name, instruction.mode), (0, MAX) if is_natural else None)
