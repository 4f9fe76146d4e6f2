"""Integers wider than a word, expanded into words, the lowest first. What nothing uses of them costs nothing.

clang brings them into 32-bit code: it counts in 64 bits, and sums a counter in closed form with 33, 65 or more. As with
a narrow integer, the top word may have anything above its bits.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import chain, pairwise

from costmodel.ir.meaning import EXTENSIONS, MIN_MAX
from costmodel.ir.values import Instruction, Value
from costmodel.sfpu.compiler.graph import Graph, Words
from costmodel.sfpu.compiler.scalars import Scalars

_LONGEST_PRODUCT = 8
"""In words. The work grows with their square."""


def halved_factors(instruction: Instruction) -> Sequence[Value]:
    """Of `n * (n - 1) / 2`, as LLVM writes it: two words, multiplied in 33 bits. Otherwise none."""
    if instruction.opcode != "lshr" or instruction.type.bits != 33:
        return ()
    product, count = instruction.operands
    if not (isinstance(product, Instruction) and product.opcode == "mul" and product.block is instruction.block):
        return ()
    return product.operands if count.number == 1 and all(each.op == "zext" for each in product.operands) else ()


def extended(graph: Graph, words: Words, bits: int, is_signed: bool, count: int = 0) -> Words:
    """From `bits` bits to whole words, and then to `count` of them."""
    make, spare = graph.make, -bits % 32
    if bits <= 32:
        top = Scalars(graph, bits).extended(words[0], is_signed)
    elif is_signed:
        top = make("ashr", make("shl", words[-1], spare), spare)
    else:
        top = make("and", words[-1], (1 << 32 - spare) - 1)
    above = (make("ashr", top, 31) if is_signed else graph.const(0) for _ in range(len(words), count))
    return (*words[:-1], top, *above)


def on_words(graph: Graph, name: str, operands: Sequence[Words], bits: int, count: int) -> Words:
    """The `count` words of an operation whose first operand of data has `bits` bits, or as many as lanes can find."""
    make = graph.make
    if name == "select":
        return tuple(make(name, operands[0][0], *arms) for arms in zip(*operands[1:], strict=True))
    if name in ("and", "or", "xor", "freeze"):
        return tuple(make(name, *each) for each in zip(*operands, strict=True))
    if name in (*EXTENSIONS, *MIN_MAX, "abs", "lshr", "ashr"):
        whole = operands[: 1 if name == "abs" else 2]
        operands = [extended(graph, each, bits, name[0] in "sa", count) for each in whole]
    a, b = operands[0], operands[-1]
    if name in (*EXTENSIONS, "trunc"):
        return a[:count]
    if name == "abs":
        negated = _sum(graph, "sub", (graph.const(0),) * count, a)
        return on_words(graph, "select", [(make("negative", a[-1]),), negated, a], bits, count)
    if name in MIN_MAX:
        is_first = compare(graph, name[0] + ("lt" if name.endswith("min") else "gt"), a, b, 32 * count)
        return on_words(graph, "select", [(is_first,), a, b], bits, count)
    if name in ("add", "sub"):
        return _sum(graph, name, a, b)
    if name == "mul":
        return _product(graph, a[:_LONGEST_PRODUCT], b[:_LONGEST_PRODUCT])
    if name in ("shl", "lshr", "ashr") and (distance := b[0].number) is not None and distance in range(32 * count):
        return _shifted(graph, name, a, distance)
    return ()


def _sum(graph: Graph, name: str, a: Words, b: Words) -> Words:
    """`name` is `add` or `sub`."""
    overflow = partial(Scalars(graph, 32).overflow, "u" + name)
    low, carry = overflow(a[0], b[0])
    words = [low]
    for pair in zip(a[1:-1], b[1:-1], strict=True):
        word, wraps = overflow(*pair)
        word, carry_wraps = overflow(word, carry)
        words.append(word)
        carry = graph.make("either", wraps, carry_wraps)
    return (*words, graph.make(name, graph.make(name, a[-1], b[-1]), carry))


def _product(graph: Graph, a: Words, b: Words) -> Words:
    """By long multiplication: each word of `a` gives a row of low words, and a row of high words one place up."""
    make, high_product, count = graph.make, Scalars(graph, 32).high_product, len(a)
    if count == 2 and all(upper is make("ashr", low, 31) for low, upper in (a, b)):
        return make("mul", a[0], b[0]), high_product(a[0], b[0], is_signed=True)
    lows = ([make("mul", x, y) for y in b[: count - at]] for at, x in enumerate(a))
    highs = ([high_product(x, y, is_signed=False) for y in b[: count - at]] for at, x in enumerate(a[:-1], 1))
    # Each row is added before the next is made, which keeps fewer words live.
    rows = ((*[graph.const(0)] * (count - len(row)), *row) for row in chain(lows, highs))
    return reduce(partial(_sum, graph, "add"), rows)


def _shifted(graph: Graph, name: str, words: Words, distance: int) -> Words:
    make, (places, rest) = graph.make, divmod(distance, 32)
    kept = words[: len(words) - places] if name == "shl" else words[places:]
    if rest:
        left = rest if name == "shl" else 32 - rest
        joined = [
            make("or", make("shl", upper, left), make("lshr", lower, 32 - left)) for lower, upper in pairwise(kept)
        ]
        kept = (make(name, kept[0], rest), *joined) if name == "shl" else (*joined, make(name, kept[-1], rest))
    filling = tuple(make(name, words[-1], 31) if name == "ashr" else graph.const(0) for _ in range(places))
    return filling + kept if name == "shl" else kept + filling


def compare(graph: Graph, predicate: str, a: Words, b: Words, bits: int) -> Value:
    """Of integers of any number of words."""
    if bits <= 32:
        return Scalars(graph, bits).compare(predicate, a[0], b[0])
    make, words = graph.make, Scalars(graph, 32)
    pairs = list(zip(*(extended(graph, each, bits, predicate[0] == "s") for each in (a, b)), strict=True))
    if predicate in ("eq", "ne"):
        different = reduce(partial(make, "or"), [make("xor", *pair) for pair in pairs])
        return words.compare(predicate, different, graph.const(0))
    holds = words.compare("u" + predicate[1:], *pairs[0])
    for pair in pairs[1:]:
        strictly = (predicate[0] if pair is pairs[-1] else "u") + predicate[1] + "t"
        by_lower = make("both", words.compare("eq", *pair), holds)
        holds = make("either", words.compare(strictly, *pair), by_lower)
    return holds
