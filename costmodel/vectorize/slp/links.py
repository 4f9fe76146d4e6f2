"""The many spellings of one step of a reduction, scalar and vector, each read as an operator over operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from costmodel.analysis.idioms import extreme, packed_mask
from costmodel.ir.constants import integer
from costmodel.ir.expressions import NO_FLAGS
from costmodel.ir.meaning import ON_BITS, WITH_IMMEDIATE
from costmodel.ir.types import I1, FloatType, IntType
from costmodel.ir.values import Value
from costmodel.vectorize.reduction.kinds import REDUCTION_OF, is_ordered
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.graph import (
    is_vector,
    make,
)
from costmodel.vectorize.slp.unpack import Unpacker

_OPERATOR_OF = {graph.REDUCE + reduction: op for op, reduction in REDUCTION_OF.items()}
_WITHOUT_REDUCTION = {"minimumnum": "minnum", "maximumnum": "maxnum"}
"""Operators that have no reduction intrinsic, each with the one that it equals but for NaNs and signed zeros."""
LINK_OPERATIONS = frozenset(
    {*REDUCTION_OF, *_OPERATOR_OF, *_WITHOUT_REDUCTION, "sub", "fsub", "select", "fmuladd", "ctpop"}
)
"""A block needs one of these, or a cast of a mask or a compare of wide loads, to hold a reduction."""


class Term(NamedTuple):
    node: Value
    negated: bool = False


class Link(NamedTuple):
    op: str
    operands: Sequence[Term]
    helpers: Sequence[Value] = ()
    """Instructions that are part of the step, like the compare of a minimum."""
    flags: frozenset[str] = NO_FLAGS
    form: str = "scalar"
    logical: bool = False
    """Written as a `select`, which hides poison in the second operand."""
    obstacle: str = ""
    """Why a chain of these cannot be vectorized."""
    drops_nan: bool = False
    """A minimum or maximum whose result is no NaN, but which may pass over one among its operands."""

    @property
    def ordered(self) -> bool:
        return is_ordered(self.op, self.flags)


def _terms(nodes: Sequence[Value]) -> list[Term]:
    return [Term(node) for node in nodes]


def link_of(node: Value, unpacker: Unpacker) -> Link | None:
    if is_vector(node) or node.op in ("input", "", "load"):
        return None
    link = _vector_link(node, unpacker) or _scalar_link(node)
    if link and node.type == I1 and link.op in ON_BITS:
        return link._replace(op=ON_BITS[link.op], operands=[Term(term.node) for term in link.operands])
    return link


def _scalar_link(node: Value) -> Link | None:
    op, operands = node.op, node.arguments
    flags = node.flags if isinstance(node.type, FloatType) else NO_FLAGS
    if op in REDUCTION_OF:
        return Link(op, _terms(operands), flags=flags)
    if op in _WITHOUT_REDUCTION:
        obstacle = "" if {"nnan", "nsz"} <= flags else f"without nnan and nsz, no reduction intrinsic equals {op}"
        return Link(_WITHOUT_REDUCTION[op], _terms(operands), flags=flags, obstacle=obstacle)
    if op == "sub" or (op == "fsub" and "reassoc" in flags):
        return Link(op.replace("sub", "add"), [Term(operands[0]), Term(operands[1], True)], flags=flags)
    if op == "fmuladd":
        product = make.operation("fmul", *operands[:2], flags=flags)
        obstacle = "" if "reassoc" in flags else "its multiply-adds lack reassoc, and unfusing them would round twice"
        return Link("fadd", _terms([operands[2], product]), flags=flags, obstacle=obstacle)
    if op == "select":
        return _logical(node) or _minimum(node) or _conditional(node)
    return None


def _logical(node: Value) -> Link | None:
    condition, chosen, otherwise = node.arguments
    if node.type == I1 and chosen.number == 1:
        return Link("or", _terms([condition, otherwise]), logical=True)
    if node.type == I1 and otherwise.number == 0:
        return Link("and", _terms([condition, chosen]), logical=True)
    return None


def _minimum(node: Value) -> Link | None:
    """A minimum or maximum written as a compare and a select."""
    test, chosen, otherwise = node.arguments
    if not (kind := extreme(node)):
        return None
    if isinstance(node.type, IntType):
        return Link(kind, _terms([chosen, otherwise]), [test])
    if not isinstance(node.type, FloatType):
        return None
    # A select's nnan and ninf say nothing of the arm that it drops, and a compare's nsz nothing of what is selected.
    drops_nan = "nnan" not in test.flags
    flags = node.flags - {"fast", "ninf"} | test.flags & ({"nnan", "ninf"} if not drops_nan else set())
    flags |= node.flags & test.flags & {"fast"}
    is_free = {"nnan", "nsz"} <= flags and (not drops_nan or node.type.text in graph.DECIMAL_FLOATS)
    obstacle = "" if is_free else "without nnan and nsz, the order of its compares decides the result"
    return Link(kind[1:] + "num", _terms([chosen, otherwise]), [test], flags, obstacle=obstacle, drops_nan=drops_nan)


def _conditional(node: Value) -> Link | None:
    """`c ? sum + t : sum` is `sum + (c ? t : 0)`."""
    condition, *arms = node.arguments
    for taken in (0, 1):
        changed, kept = arms[taken], arms[1 - taken]
        op, step, negated = changed.op, None, changed.op == "sub"
        if op in ("add", "or", "xor", "sub") and changed.arguments[0] is kept:
            step = changed.arguments[1]
        elif op in ("add", "or", "xor") and changed.arguments[1] is kept:
            step = changed.arguments[0]
        elif _is_successor(changed, kept):
            op, step = "add", integer(node.type, 1)
        if step:
            choices = [step, integer(node.type, 0)]
            term = make.select(condition, choices[taken], choices[1 - taken])
            return Link("add" if negated else op, [Term(kept), Term(term, negated)], [changed])
    return None


def _is_successor(changed: Value, kept: Value) -> bool:
    """InstCombine writes `zext(c) + 1` as `c ? 2 : 1`."""
    if changed.op != "select" or kept.op != "zext" or changed.arguments[0] is not kept.arguments[0]:
        return False
    return [arm.number for arm in changed.arguments[1:]] == [2, 1]


def _counted_mask(node: Value) -> tuple[Value, list[Value]] | None:
    """The mask whose lanes `node` counts, and the instructions that count them."""
    steps = [node]
    while steps[-1].op in ("zext", "trunc") and len(steps) < 3:
        steps.append(steps[-1].arguments[0])
    word = steps[-1].arguments[0] if steps[-1].op == "ctpop" else None
    mask = word and packed_mask(word.arguments[0] if word.op == "zext" else word)
    if mask is None or any(mask.type.lanes >> step.type.bits for step in steps[1:]):  # The count would wrap.
        return None
    return mask, steps


def _folds_lanes(vector: Value) -> bool:
    """Whether it is a level of a tree of shuffles, in which lanes meet others of the same vector."""
    sources = [each.arguments[0] if each.op == "shufflevector" else each for each in vector.arguments[-2:]]
    if vector.op in WITH_IMMEDIATE or len(sources) < 2:
        return False
    return sources[0] is sources[1] and vector.arguments[-1] is not vector.arguments[-2]


def _vector_link(node: Value, unpacker: Unpacker) -> Link | None:
    op, operands = node.op, node.arguments
    if op in _OPERATOR_OF:
        lanes = [*operands[:-1], *unpacker.lanes(operands[-1])]
        return Link(_OPERATOR_OF[op], _terms(lanes), flags=node.flags, form="reduce")
    if op == "extractelement" and node.origin and _folds_lanes(operands[0]):
        lane = unpacker.lanes(operands[0])[operands[1].number or 0]
        link = None if lane.origin else _scalar_link(lane)
        return link and link._replace(form="reduce")
    is_low_bit = op == "and" and operands[1].number == 1
    if counted := _counted_mask(operands[0] if is_low_bit else node):
        bits = [make.resize(lane, node.type) for lane in unpacker.lanes(counted[0])]
        return Link("xor" if is_low_bit else "add", _terms(bits), counted[1], form="packed")
    if op == "icmp" and node.predicate in ("eq", "ne") and isinstance(operands[0].type, IntType):
        return _mask_test(node, unpacker)
    return None


def _mask_test(test: Value, unpacker: Unpacker) -> Link | None:
    left, right = test.arguments
    op = "and" if test.predicate == "eq" else "or"
    if mask := packed_mask(left):
        if right.number not in (0, -1):
            return None
        lanes = unpacker.lanes(mask)
        is_direct = (test.predicate == "eq") == (right.number == -1)
        return Link(op, _terms(lanes if is_direct else [graph.inverted(lane) for lane in lanes]), form="packed")
    if pairs := unpacker.equal_pieces(left, right):
        return Link(op, _terms([make.compare(test.predicate, *pair) for pair in pairs]), form="packed")
    return None
