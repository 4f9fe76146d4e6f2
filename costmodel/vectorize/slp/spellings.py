"""Terms that can be written in several ways, each read as what it means."""

from __future__ import annotations

from typing import NamedTuple

from costmodel.analysis.idioms import Distance
from costmodel.ir.constants import integer
from costmodel.ir.graphs import walk
from costmodel.ir.meaning import EXTENSIONS
from costmodel.ir.types import I1, IntType
from costmodel.ir.values import Constant, Value
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.facts import Facts, constant_operand, counted_bit
from costmodel.vectorize.slp.graph import (
    has_one_use,
    make,
)
from costmodel.vectorize.slp.links import Term


class Flag(NamedTuple):
    """A term that is one bit of a mask."""

    bit: Value
    position: int


def flag_of(node: Value, facts: Facts) -> Flag | None:
    """`bit << position`, as a shift, a select, or one bit of a word that is moved there."""
    op, by, bits = node.op, constant_operand(node), node.type.bits
    if op == "zext" and node.arguments[0].type != I1:
        return flag_of(node.arguments[0], facts)
    if op == "shl" and by is not None and by >= 0 and (inner := flag_of(node.arguments[0], facts)):
        return Flag(inner.bit, inner.position + by) if inner.position + by < bits else None
    if op == "select" and all(arm.number is not None for arm in node.arguments[1:]):
        chosen, otherwise = ((arm.number or 0) % (1 << bits) for arm in node.arguments[1:])
        if (chosen | otherwise).bit_count() == 1 and chosen != otherwise:
            bit = node.arguments[0] if chosen else graph.inverted(node.arguments[0])
            return Flag(bit, (chosen | otherwise).bit_length() - 1)
    if op == "and" and by is not None and (by % (1 << bits)).bit_count() == 1:
        position, word = (by % (1 << bits)).bit_length() - 1, node.arguments[0]
        moved = constant_operand(word) if word.op in ("lshr", "shl") else None
        index = position if moved is None else position + (moved if word.op == "lshr" else -moved)
        if 0 <= index < bits:
            return Flag(_bit(word if moved is None else word.arguments[0], index), position)
    if op == "shl" and by == bits - 1:
        return Flag(_bit(node.arguments[0], 0), by)
    if counted := counted_bit(node):
        return Flag(counted, 0)
    if isinstance(node.type, IntType) and not isinstance(node, Constant) and facts.range(node) == (0, 1):
        return Flag(make.cast("trunc", node, I1), 0)
    return None


def _bit(word: Value, index: int) -> Value:
    zero = integer(word.type, 0)
    if index == word.type.bits - 1:
        return make.compare("slt", word, zero)
    masked = make.operation("and", word, integer(word.type, 1 << index))
    return make.compare("ne", masked, zero) if index else make.cast("trunc", word, I1)


def with_all_flags(leaves: list[Term], facts: Facts) -> tuple[list[Term], list[Value]]:
    """The leaves of a bit mask with each flag as a term, and the steps that this takes in.

    Flags hide in a part that InstCombine has narrowed, or that is shifted as a whole, as by `mask << 1 | flag`.
    Where no two have one position, `or`, `xor` and `add` are the same.
    """
    terms: list[Term] = []
    steps: list[Value] = []
    positions: list[int] = []
    pending = [(leaf.node, 0, leaf.node.type.bits, leaf) for leaf in reversed(leaves)]
    while pending:
        node, shift, limit, leaf = pending.pop()
        by = constant_operand(node)
        if not leaf.negated and (flag := flag_of(node, facts)) and flag.position + shift < limit:
            ty = leaf.node.type
            positions.append(flag.position + shift)
            placed = make.operation("shl", make.resize(flag.bit, ty), integer(ty, positions[-1]))
            terms.append(leaf if node is leaf.node else Term(placed))
        elif leaf.negated or not has_one_use(node) or node.op not in ("or", "xor", "add", "zext", "shl"):
            if node is not leaf.node:
                return leaves, []
            terms.append(leaf)
        elif node.op == "shl" and (by is None or by < 0):
            return leaves, []
        else:
            steps.append(node)
            shift += by or 0 if node.op == "shl" else 0
            inner = node.arguments[:1] if node.op == "shl" else node.arguments[::-1]
            pending += [(each, shift, min(limit, shift + each.type.bits), leaf) for each in inner]
    return (terms, steps) if steps and len(set(positions)) == len(positions) else (leaves, [])


def with_distances(leaves: list[Term]) -> list[Term]:
    """Reassociation parts the maximum and the minimum of `max(a, b) - min(a, b)`. This joins them again."""

    def extreme(term: Term) -> Value:
        inner = term.node.arguments[0] if term.node.op in EXTENSIONS else term.node
        return inner if term.node.op == {"s": "sext", "u": "zext"}.get(inner.op[:1]) else term.node

    minima = {
        (node.op[0], frozenset(node.arguments)): at
        for at, leaf in enumerate(leaves)
        if leaf.negated and (node := extreme(leaf)).op in ("smin", "umin")
    }
    joined: dict[int, Term | None] = {}
    for at, leaf in enumerate(leaves if minima else ()):
        larger = extreme(leaf)
        if not leaf.negated and larger.op in ("smax", "umax"):
            other = minima.pop((larger.op[0], frozenset(larger.arguments)), None)
            if other is not None:
                distance = make.operation("sub", larger, extreme(leaves[other]))
                joined |= {at: Term(make.resize(distance, leaf.node.type)), other: None}
    return [term for at, leaf in enumerate(leaves) if (term := joined.get(at, leaf))]


def distance_of(node: Value, facts: Facts) -> tuple[Distance[Value], list[Value]] | None:
    """With the operands before any extension that they share, in the order of their shapes; and what lies between."""
    found = facts.distance(node.arguments[0] if node.op == "zext" else node) if isinstance(node.type, IntType) else None
    while found and (op := found.one.op) == found.other.op and (op == "zext" or (op == "sext" and found.is_signed)):
        one, other = found.one.arguments[0], found.other.arguments[0]
        if one.type != other.type or one.type == I1:
            break
        found = Distance(one, other, op == "sext")
    if not found:
        return None
    ends = sorted(found[:2], key=lambda end: (isinstance(end, Constant), *facts.shape(end)))
    inner = [each for each in walk([node], ends.__contains__) if not (each in ends or isinstance(each, Constant))]
    return Distance(ends[0], ends[1], found.is_signed), inner
