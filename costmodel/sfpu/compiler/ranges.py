"""The least and the greatest signed value of each node.

Ranges decide which instructions suffice: a subtraction is a compare if it cannot overflow, and SFPSWAP is a minimum
and a maximum unless both operands can be negative. They rest on operands and on the IR's flags, never on the branches
that led to a node, so a node may be moved to any block. The exception is `natural`, which only a loop's phi may use.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from costmodel.sfpu.compiler.algebra import EDGE_IS_POISON, EXTREMES, MAX, MIN, NO_SIGNED_WRAP, NO_UNSIGNED_WRAP, Node
from costmodel.sfpu.compiler.chip_operations import chip_range
from costmodel.sfpu.words import WORD

Range = tuple[int, int]

FULL = MIN, MAX
NATURAL = 0, MAX
CONDITIONS = frozenset("eq slt ult flt fle feq negative nonzero not both either differ".split())

_FIXED = {**dict.fromkeys(CONDITIONS, (0, 1)), "ctlz": (0, 32), "ctpop": (0, 32), "uitofp": NATURAL}
_WIDER_LOWS = (0, -1, -128, -32768, MIN)
_WIDER_HIGHS = (0, 1, 255, 65535, MAX)


def is_gap(node: Node) -> bool:
    """Whether it is the larger of two natural numbers less the smaller."""
    return _is_larger_less_smaller(node) and all(each.low >= 0 for each in node.operands)


def _is_larger_less_smaller(node: Node, orders: str = "su") -> bool:
    if node.op != "sub":
        return False
    larger, smaller = node.operands
    is_pair = any((larger.op, smaller.op) == (order + "max", order + "min") for order in orders)
    return is_pair and larger.operands == smaller.operands


def _hull(numbers: Iterable[int], flags: int = 0) -> Range:
    """Of results before they wrap."""
    low, *_, high = sorted(numbers)
    if flags & NO_SIGNED_WRAP and low <= MAX and high >= MIN:
        return max(low, MIN), min(high, MAX)
    return (low, high) if low >= MIN and high <= MAX else FULL


def _arithmetic(node: Node, a: Node, b: Node) -> Range:
    if node.op == "add":
        return _hull((a.low + b.low, a.high + b.high), node.detail)
    if node.op == "mul":
        low, high = _hull((x * y for x in (a.low, a.high) for y in (b.low, b.high)), node.detail)
        return max(low, 0) if a is b and node.detail & NO_SIGNED_WRAP else low, high
    if is_gap(node) or (node.detail & NO_UNSIGNED_WRAP and a.low >= 0):
        return 0, a.high
    low, high = _hull((a.low - b.high, a.high - b.low), node.detail)
    return max(low, 0) if node.detail & NO_SIGNED_WRAP and _is_larger_less_smaller(node, "s") else low, high


def _logic(node: Node, a: Node, b: Node) -> Range:
    if node.op == "and" and (a.low >= 0 or b.low >= 0):
        return 0, min(each.high for each in (a, b) if each.low >= 0)
    ones = (1 << max(a.high, b.high, ~a.low, ~b.low).bit_length()) - 1
    return 0 if a.low >= 0 and b.low >= 0 else ~ones, ones


def _shift(node: Node, a: Node, count: Node) -> Range:
    counts = (count.low, count.high) if count.low >= 0 and count.high < 32 else (0, 31)
    if node.op == "shl":
        return _hull((x << n for x in (a.low, a.high) for n in counts), node.detail)
    if _is_odd(node) and a.low >= 0:
        return 1, max(a.high, 1)
    if node.op == "ashr" or a.low >= 0:
        return _hull(x >> n for x in (a.low, a.high) for n in counts)
    if _strips_zeros(node) and a.op == "sub" and all(map(_is_odd, a.operands)):
        return NATURAL
    return (0, WORD >> counts[0]) if counts[0] else FULL


def _strips_zeros(node: Node) -> bool:
    return node.op == "lshr" and node.operands[1].op == "cttz" and node.operands[1].operands == node.operands[:1]


def _is_odd(node: Node, depth: int = 4) -> bool:
    if node.op in EXTREMES:
        return depth > 0 and all(_is_odd(each, depth - 1) for each in node.operands)
    return _strips_zeros(node) and bool(node.operands[1].detail & EDGE_IS_POISON)


def _extreme(node: Node, a: Node, b: Node) -> Range:
    choose = min if node.op.endswith("min") else max
    if node.op[0] == "s" or (a.low >= 0 and b.low >= 0):
        return choose(a.low, b.low), choose(a.high, b.high)
    if node.op == "umin" and (a.low >= 0 or b.low >= 0):
        return 0, a.high if a.low >= 0 else b.high
    return _union((a, b))


def _absolute(node: Node, a: Node) -> Range:
    return _hull((0, max(-a.low, a.high, 0)), NO_SIGNED_WRAP if node.detail & EDGE_IS_POISON else 0)


def _float_sum(node: Node, *operands: Node) -> Range:
    """The sign bit is clear if it is in every term. That holds for the NaNs that the chips make, too."""
    is_square = node.op != "fadd" and operands[0] is operands[1]
    return NATURAL if all(each.low >= 0 for each in operands[2 * is_square :]) else FULL


def _division(node: Node, a: Node, b: Node) -> Range:
    if node.op == "urem" and b.low >= 0:
        return 0, max(b.high - 1, 0)
    if a.low >= 0 and b.low >= 0:
        return 0, a.high // max(b.low, 1) if node.op.endswith("div") else min(a.high, b.high)
    return (0, WORD // b.low) if node.op == "udiv" and b.low > 1 else FULL


def _union(nodes: Iterable[Node]) -> Range:
    return _hull(bound for node in nodes for bound in (node.low, node.high))


_RULES: dict[str, Callable[..., Range]] = {
    **dict.fromkeys(("add", "sub", "mul"), _arithmetic),
    **dict.fromkeys(("and", "or", "xor"), _logic),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
    **dict.fromkeys(EXTREMES, _extreme),
    **dict.fromkeys(("fadd", "fmul", "fmuladd"), _float_sum),
    "abs": _absolute,
    "natural": lambda _, a: (max(a.low, 0), max(a.high, 0)),
    "const": lambda node: (node.detail, node.detail),
    "cttz": lambda node, _: (0, 31 if node.detail & EDGE_IS_POISON else 32),
    "select": lambda _, __, *arms: _union(arms),
    "chip": lambda node, *operands: chip_range(node, *operands) or FULL,
    **dict.fromkeys(("udiv", "urem", "sdiv", "srem"), _division),
    "fptosi": lambda _, a: NATURAL if a.low >= 0 else FULL,
    "sitofp": lambda _, a: NATURAL if a.low >= 0 else FULL,
}


def range_of(node: Node) -> Range:
    """From its operands' ranges. An argument or a phi keeps the one that it has."""
    rule = _RULES.get(node.op)
    return rule(node, *node.operands) if rule else _FIXED.get(node.op, (node.low, node.high))


def narrow_ranges(
    nodes: Sequence[Node], carried: Mapping[Node, Node], inputs: Callable[[Node], Iterable[Node]]
) -> None:
    """`carried` has the first value of each loop's phis. But for their later values, `nodes` follow their inputs.

    A loop's phi starts with the range of its first value, and is widened in a few steps until it holds the later ones.
    """
    is_first = changed = True
    while changed:
        for node in nodes:
            if node.op != "phi":
                node.low, node.high = range_of(node)
            elif is_first or node not in carried:
                node.low, node.high = _union([carried[node]] if node in carried else inputs(node))
        is_first = changed = False
        for phi in carried:
            low, high = _union(inputs(phi))
            if low < phi.low:
                phi.low, changed = next(bound for bound in _WIDER_LOWS if bound <= low), True
            if high > phi.high:
                phi.high, changed = next(bound for bound in _WIDER_HIGHS if bound >= high), True
