"""Which bits of a work-item's id, and of what is computed from it, are the same across a wave.

Where a group's rows are whole waves, a wave's ids differ only in their low bits. That is followed through masks,
shifts, extensions, sums and compares. With 64 lanes, `(id & 255) >> 6` and `zext(id) < 128` are uniform, and `id >> 5`
is not. Any other instruction may differ in every bit, so this errs towards divergent.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from costmodel.analysis.known_bits import Bits, bits_of, is_followed, moves_bits
from costmodel.ir.meaning import fold
from costmodel.ir.types import IntType
from costmodel.ir.values import Value

OPCODES = frozenset("and or xor add shl lshr ashr udiv urem zext sext trunc icmp".split())
_DEEPEST = 8


class IdBits:
    def __init__(self, lanes: int, is_id: Callable[[Value], bool], is_uniform: Callable[[Value], bool]) -> None:
        """`is_uniform` is asked of leaves, and holds only for those that are the same at all times."""
        self._lanes, self._is_id, self._is_uniform = lanes, is_id, is_uniform
        self._known: dict[Value, tuple[Bits, int]] = {}
        """Its known bits, and those of the others that may differ between lanes."""

    def is_shared(self, value: Value) -> bool:
        return isinstance(value.type, IntType) and not self._of(value, 0)[1]

    def _of(self, value: Value, depth: int) -> tuple[Bits, int]:
        if value not in self._known:
            bits = Bits.of_leaf(value)
            if self._is_id(value):
                bits, varying = Bits(0, bits.most >> 1), self._lanes - 1
            elif value.op in OPCODES and depth <= _DEEPEST and is_followed(value):
                operands, masks = zip(*(self._of(each, depth + 1) for each in value.arguments), strict=True)
                bits, varying = bits_of(value, operands), _varying(value, operands, masks[0] | masks[-1])
            else:
                varying = 0 if self._is_uniform(value) else -1
            self._known[value] = bits, varying & bits.unknown
        return self._known[value]


def _varying(value: Value, operands: Sequence[Bits], varying: int) -> int:
    """The bits of its result that the `varying` bits of its operands can reach."""
    op, width, number = value.op, value.arguments[0].type.bits, value.arguments[-1].number
    if op in ("and", "or", "xor") or (op == "add" and not operands[0].most & operands[1].most):
        return varying
    if op == "add":  # Nothing carries out of bits in which one side is 0, up to its lowest 1.
        is_aligned = any(varying < (each.most & -each.most) for each in operands)
        return varying if is_aligned else -(varying & -varying)
    if op in ("zext", "sext", "trunc") or moves_bits(op, operands[-1].number):
        moved = fold(op, [varying, operands[-1].number][: len(operands)], width, value.type.bits)
        return -1 if moved is None else moved
    if op == "icmp" and number is not None and value.predicate not in ("eq", "ne"):
        boundary = number + (value.predicate[1:] in ("le", "gt"))
        return boundary % (1 << varying.bit_length()) != 0 or varying >> width - 1
    return -1 if varying else 0
