"""Integers wider than a word, expanded into words, the lowest first. What nothing uses of them costs nothing.

clang brings them into 32-bit code: it counts in 64 bits, and sums a counter in closed form with 33. Lanes work on up
to two words. As with a narrow integer, the upper one may have anything above its bits.
"""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.ir.meaning import EXTENSIONS, MIN_MAX
from costmodel.ir.values import Instruction, Value
from costmodel.sfpu.compiler.algebra import Node
from costmodel.sfpu.compiler.graph import Graph, Words
from costmodel.sfpu.compiler.scalars import Scalars


def halved_factors(instruction: Instruction) -> Sequence[Value]:
    """Of `n * (n - 1) / 2`, as LLVM writes it: two words, multiplied in 33 bits. Otherwise none."""
    if instruction.opcode != "lshr" or instruction.type.bits != 33:
        return ()
    product, count = instruction.operands
    if not (isinstance(product, Instruction) and product.opcode == "mul" and product.block is instruction.block):
        return ()
    return product.operands if count.number == 1 and all(each.op == "zext" for each in product.operands) else ()


def extended(graph: Graph, words: Words, bits: int, is_signed: bool) -> Words:
    """From `bits` bits to 64."""
    make = graph.make
    if bits <= 32:
        low = Scalars(graph, bits).extended(words[0], is_signed)
        return low, make("ashr", low, 31) if is_signed else graph.const(0)
    if is_signed:
        return words[0], make("ashr", make("shl", words[1], 64 - bits), 64 - bits)
    return words[0], make("and", words[1], (1 << bits - 32) - 1)


def on_halves(graph: Graph, name: str, operands: Sequence[Words], bits: int = 64) -> Words | None:
    """An operation whose first operand of data has `bits` bits, or None if lanes cannot do it."""
    make, words = graph.make, Scalars(graph, 32)
    if name == "select":
        return tuple(make(name, operands[0][0], *arms) for arms in zip(*operands[1:], strict=True))
    if name in ("and", "or", "xor", "freeze"):
        return tuple(make(name, *each) for each in zip(*operands, strict=True))
    if name in (*EXTENSIONS, *MIN_MAX, "abs", "lshr", "ashr"):
        operands = [extended(graph, each, bits, name[0] in "sa") for each in operands[: 1 if name == "abs" else 2]]
    if name in (*EXTENSIONS, "trunc"):
        return operands[0]
    if name == "abs":
        negated = on_halves(graph, "sub", [(graph.const(0),) * 2, operands[0]])
        return negated and on_halves(graph, "select", [(make("negative", operands[0][1]),), negated, operands[0]])
    if name in MIN_MAX:
        is_first = compare(graph, name[0] + ("lt" if name.endswith("min") else "gt"), operands[0], operands[1], 64)
        return on_halves(graph, "select", [(is_first,), *operands])
    if name not in ("add", "sub", "mul", "shl", "lshr", "ashr"):
        return None
    (a, upper_a), (b, upper_b) = operands
    if name in ("add", "sub"):
        low, carry = words.overflow(f"u{name}", a, b)
        return low, make(name, make(name, upper_a, upper_b), carry)
    if name == "mul":
        if all(upper is make("ashr", low, 31) for low, upper in operands):
            return make("mul", a, b), words.high_product(a, b, is_signed=True)
        crossed = make("add", make("mul", a, upper_b), make("mul", upper_a, b))
        return make("mul", a, b), make("add", words.high_product(a, b, is_signed=False), crossed)
    if (count := b.number) is None or count not in range(64):
        return None
    if count >= 32 and name == "shl":
        return graph.const(0), make("shl", a, count - 32)
    if count >= 32:
        return make(name, upper_a, count - 32), make("ashr", upper_a, 31) if name == "ashr" else graph.const(0)
    if not count:
        return a, upper_a
    left = count if name == "shl" else 32 - count
    middle = make("or", make("shl", upper_a, left), make("lshr", a, 32 - left))
    return (make(name, a, count), middle) if name == "shl" else (middle, make(name, upper_a, count))


def compare(graph: Graph, predicate: str, a: Words, b: Words, bits: int) -> Node:
    """Of integers of one word or two."""
    if bits <= 32:
        return Scalars(graph, bits).compare(predicate, a[0], b[0])
    words, (a, b) = Scalars(graph, 32), (extended(graph, each, bits, predicate[0] == "s") for each in (a, b))
    if predicate in ("eq", "ne"):
        different = graph.make("or", *(graph.make("xor", x, y) for x, y in zip(a, b, strict=True)))
        return words.compare(predicate, different, graph.const(0))
    by_low = graph.make("both", words.compare("eq", a[1], b[1]), words.compare("u" + predicate[1:], a[0], b[0]))
    return graph.make("either", words.compare(predicate[:2] + "t", a[1], b[1]), by_low)
