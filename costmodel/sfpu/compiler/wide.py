"""Integers wider than a word, which only the driving core has.

clang brings them into 32-bit code: it sums a counter in closed form with 33 bits. That is no obstacle if they depend
on nothing but constants, counters and given arguments. The lanes can also keep the low word of a wide counter, which
is all that a `trunc` or a table's index wants of it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from costmodel.ir.values import Instruction, Value
from costmodel.sfpu.compiler.algebra import quotient, signed

_OPERATIONS: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    **dict.fromkeys(("zext", "sext", "trunc", "freeze"), int),
    **dict.fromkeys(("lshr", "ashr"), lambda a, count: a >> count % 4096),
    **dict.fromkeys(("udiv", "sdiv"), quotient),
    **dict.fromkeys(("urem", "srem"), lambda a, b: a - b * quotient(a, b)),
    **dict.fromkeys(("umin", "smin"), min),
    **dict.fromkeys(("umax", "smax"), max),
    "shl": lambda a, count: a << count % 4096,
    "and": operator.and_,
    "or": operator.or_,
    "select": lambda condition, chosen, otherwise: chosen if condition else otherwise,
}
_SIGNED = ("sext", "ashr", "sdiv", "srem", "smin", "smax")


def fold_wide(instruction: Instruction, numbers: Sequence[int]) -> int | None:
    """Its value, signed unless it is an i1, given its operands'. None if it is no plain integer operation."""
    name = instruction.intrinsic or instruction.opcode
    is_signed = name in _SIGNED or instruction.predicate.startswith("s")
    widths = [each.type.bits for each in instruction.arguments]
    numbers = [signed(n, bits) if is_signed else n % (1 << bits) for n, bits in zip(numbers, widths, strict=True)]
    function = getattr(operator, instruction.predicate[-2:]) if name == "icmp" else _OPERATIONS.get(name)
    if function is None:
        return None
    bits = instruction.type.bits
    return signed(function(*numbers), bits) if bits > 1 else int(function(*numbers)) & 1


def keeps_low_word(instruction: Instruction) -> bool:
    """Whether its low word depends only on those of its operands."""
    if instruction.opcode == "shl":
        return getattr(instruction.operands[1], "value", None) in range(32)
    return instruction.opcode in ("add", "sub", "mul", "and", "or", "xor", "select", "trunc")


def halved_factors(instruction: Instruction) -> Sequence[Value]:
    """Of `n * (n - 1) / 2`, as LLVM writes it: two words, multiplied in 33 bits. Otherwise none."""
    if instruction.opcode != "lshr" or instruction.type.bits != 33:
        return ()
    product, count = instruction.operands
    if not (isinstance(product, Instruction) and product.opcode == "mul" and product.block is instruction.block):
        return ()
    are_words = all(isinstance(each, Instruction) and each.opcode == "zext" for each in product.operands)
    return product.operands if are_words and getattr(count, "value", None) == 1 else ()
