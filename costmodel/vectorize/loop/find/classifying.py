"""Read each variable's update as a reduction, an argmin or an affine recurrence, or say why it is none."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import NamedTuple

from costmodel.analysis.idioms import is_same, sign_bit
from costmodel.ir import constants
from costmodel.ir.grammar import FAST_MATH_FLAGS
from costmodel.ir.graphs import walk
from costmodel.ir.meaning import MIN_MAX, ON_BITS
from costmodel.ir.predicates import mirrored
from costmodel.ir.types import I1, FloatType, IntType
from costmodel.ir.values import Value
from costmodel.vectorize.loop.find.affine import affine_of
from costmodel.vectorize.loop.graph import TRUE, Graph, is_false, is_true
from costmodel.vectorize.loop.recurrences import Affine, Argmin, Recurrence, Reduction, Term
from costmodel.vectorize.loop.site import Cause, RefusalError
from costmodel.vectorize.reduction.kinds import REDUCTION_OF

_NARROW = 16
"""The most bits that a factor of a dot product has."""
_NO_ORDER = frozenset({"nnan", "nsz"})


def fast_math(node: Value) -> frozenset[str]:
    flags = node.flags
    return FAST_MATH_FLAGS - {"fast"} if "fast" in flags else flags & FAST_MATH_FLAGS


class _Chain:
    """Takes an update apart into the terms that are joined to its variable."""

    def __init__(self, graph: Graph, variable: Value) -> None:
        self._graph, self._variable = graph, variable
        self._known: dict[Value, list[Term] | None] = {variable: []}
        self._ops: set[str] = set()
        self._flags = FAST_MATH_FLAGS - {"fast"} if isinstance(variable.type, FloatType) else frozenset[str]()

    def reduction(self, update: Value) -> Reduction | None:
        terms = self._terms(update) if self._graph.carried(update) == {self._variable} else None
        ops = {ON_BITS.get(op, op) for op in self._ops} if self._variable.type == I1 else self._ops
        ops = ops - {"disjoint"} if ops & {"add", "or", "xor"} else {"or" if op == "disjoint" else op for op in ops}
        if not terms or len(ops) != 1:
            return None
        [op] = ops
        if self._variable.type == I1:
            terms = [term._replace(factor=None) for term in terms]
        return Reduction(
            self._variable, op, [part for term in terms for part in _simple(self._graph, op, term)], self._flags
        )

    def _terms(self, node: Value) -> list[Term] | None:
        if node not in self._known:
            plain = _on_bits(self._graph, node) if node.type == I1 else node
            self._known[node] = self._select(plain) if plain.op == "select" else self._link(plain)
        return self._known[node]

    def _link(self, node: Value) -> list[Term] | None:
        graph, op, operands = self._graph, node.op, node.arguments
        carrying = [at for at, each in enumerate(operands) if graph.carried(each)]
        if len(carrying) != 1:
            return None
        others = [each for at, each in enumerate(operands) if at != carrying[0]]
        if op in ("fmuladd", "fma") and carrying == [2] and (op == "fmuladd" or "reassoc" in fast_math(node)):
            op, term = "fadd", Term(others[0], factor=others[1])
        elif op == "sub" and carrying == [0]:
            op, term = "add", Term(others[0], factor=constants.integer(node.type, -1))
        elif op == "fsub" and carrying == [0]:
            op, term = "fadd", Term(graph.build.operation("fneg", others[0], flags=fast_math(node)))
        elif op in REDUCTION_OF or op == "uadd.sat":
            op, term = "disjoint" if "disjoint" in node.flags else op, Term(others[0])
        else:
            return None
        self._flags &= fast_math(node)
        return self._joined(op, operands[carrying[0]], term)

    def _joined(self, op: str, before: Value, term: Term) -> list[Term] | None:
        self._ops.add(op)
        terms = self._terms(before)
        return None if terms is None else [*terms, term]

    def _select(self, node: Value) -> list[Term] | None:
        graph, (test, chosen, otherwise) = self._graph, node.arguments
        if node.type == I1 and (is_false(chosen) or is_true(otherwise)):
            test, chosen, otherwise = graph.negate(test), otherwise, chosen
        if node.type == I1 and (is_true(chosen) or is_false(otherwise)):
            op, pair = ("or", [test, otherwise]) if is_true(chosen) else ("and", [test, chosen])
            before, term = pair if graph.carried(pair[0]) else pair[::-1]
            return None if graph.carried(term) else self._joined(op, before, Term(graph.build.freeze(term)))
        if graph.carried(test):
            return None
        first, second = self._terms(chosen), self._terms(otherwise)
        if first is None or second is None:
            return None
        shared = next((at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] is not pair[1]), None)
        shared = min(len(first), len(second)) if shared is None else shared
        arms = ((test, first[shared:]), (graph.negate(test), second[shared:]))
        return first[:shared] + [
            each._replace(guard=graph.both(own, each.guard)) for own, terms in arms for each in terms
        ]


def _on_bits(graph: Graph, test: Value) -> Value:
    """A test as logic on single bits, where C's `flag |= x & 1` has widened the flag and compares the result."""
    build, operands = graph.build, test.arguments

    def low(node: Value) -> Value:
        if node.op in ("and", "or", "xor") and graph.carried(node):
            return reduce(partial(build.binary, node.op), map(low, node.arguments))
        return low(node.arguments[0]) if node.op == "zext" else build.resize(node, I1)

    def is_bit(node: Value) -> bool:
        return isinstance(node.type, IntType) and graph.range(node).low >= 0 and graph.range(node).high <= 1

    def nonzero(node: Value) -> Value:
        if node.op == "or" and graph.carried(node):
            return reduce(partial(build.binary, "or"), map(nonzero, node.arguments))
        return low(node) if is_bit(node) and graph.carried(node) else build.compare("ne", node, 0)

    if test.op == "trunc":
        return low(operands[0])
    if test.predicate == "ne" and test.op == "icmp" and isinstance(operands[0].type, IntType):
        if operands[1].number == 0:
            return nonzero(operands[0])
        if all(map(is_bit, operands)):
            return build.binary("xor", low(operands[0]), low(operands[1]))
    return test


def _is_identity(op: str, node: Value) -> bool:
    return op in ("add", "or", "xor", "umax") and node.number == 0


def _simple(graph: Graph, op: str, term: Term) -> list[Term]:
    """With its conditions in the guard. In a sum of integers, each addend is a term, with its factor apart."""
    (value, guard, factor), build = term, graph.build
    inner, operands = value.op, value.arguments
    if value.type == I1 or not isinstance(value.type, IntType):
        return [term]
    if inner == "select" and (_is_identity(op, operands[1]) or _is_identity(op, operands[2])):
        taken = _is_identity(op, operands[2])
        guard = graph.both(guard, operands[0] if taken else graph.negate(operands[0]))
        return _simple(graph, op, Term(operands[1 if taken else 2], guard, factor))
    if op != "add":
        return [term]
    one = constants.integer(value.type, 1)

    def scaled(part: Value, by: Value, only_if: Value = TRUE) -> list[Term]:
        product = build.binary("mul", factor or one, by)
        return _simple(graph, op, Term(part, graph.both(guard, only_if), None if product.number == 1 else product))

    if graph.is_invariant(value):
        return [term] if value.number == 1 else scaled(one, value)
    if inner in ("zext", "sext") and operands[0].type == I1:
        return scaled(one, constants.integer(value.type, 1 if inner == "zext" else -1), operands[0])
    if word := sign_bit(value):
        return scaled(one, one, build.compare("slt", word, 0))
    if inner in ("add", "sub") and not graph.absolute_difference(value):
        return scaled(operands[0], one) + scaled(
            operands[1], constants.integer(value.type, 1 if inner == "add" else -1)
        )
    if inner == "mul" and any(map(graph.is_invariant, operands)):
        return scaled(*sorted(operands, key=graph.is_invariant))
    for offset, other in (operands, operands[::-1]) if inner == "mul" else ():
        if offset.op == "add" and graph.range(offset).bits > _NARROW:  # `(a + k) * b` is `a * b + k * b`.
            data, amount = sorted(offset.arguments, key=graph.is_invariant)
            if graph.is_invariant(amount) and graph.range(data).bits <= _NARROW:
                return scaled(build.binary("mul", data, other), one) + scaled(other, amount)
    if inner == "shl" and graph.is_invariant(operands[1]):
        return scaled(operands[0], build.binary("shl", one, operands[1]))
    return [term]


def _capped_sum(graph: Graph, variable: Value, update: Value) -> Reduction | None:
    """`s = min(s + x, cap)`, where `x` is never negative, and the sum cannot wrap while `s` is at most the cap."""
    total, cap = (update.arguments[0], update.arguments[1].number) if update.op in ("umin", "smin") else (update, None)
    if cap is None or cap <= 0 or total.op != "add" or variable not in total.arguments:
        return None
    term = total.arguments[total.arguments[0] is variable]
    low, high = graph.range(term)
    is_safe = low >= 0 and (cap + high).bit_length() < variable.type.bits and not graph.carried(term)
    return Reduction(variable, "uadd.sat", [Term(term)], cap=cap) if is_safe else None


class _Choice(NamedTuple):
    """The variable takes `value` where all `tests` hold, and else stays."""

    tests: list[Value]
    value: Value


def _choice(graph: Graph, variable: Value, update: Value) -> _Choice | None:
    tests: list[Value] = []
    while update.op == "select" and variable in update.arguments[1:]:
        test, chosen, otherwise = update.arguments
        tests += graph.conjuncts(test, otherwise is variable)
        update = chosen if otherwise is variable else otherwise
    guards = (each.arguments[1] for each in walk([update]) if each.op == "load")
    taken = [each for each in guards if graph.carried(each) and set(graph.conjuncts(each)) <= set(tests)]
    update = graph.substitute(update, dict.fromkeys(taken, graph.live))
    return _Choice(tests, update) if tests and not graph.carried(update) else None


def _argmin(graph: Graph, choice: _Choice) -> Argmin | None:
    plain = [test for test in choice.tests if not graph.carried(test)]
    contests = [test for test in choice.tests if graph.carried(test)]
    if not contests:
        return Argmin({}, graph.both(*plain))
    order, operands = contests[0].predicate, contests[0].arguments
    if contests[1:] or order[1:] not in ("lt", "le", "gt", "ge") or operands[0].type.bits <= 1:
        return None
    (key, best), order = (operands[::-1], mirrored(order)) if graph.carried(operands[0]) else (operands, order)
    if graph.carried(key) or best not in graph.starts:
        return None
    if isinstance(key.type, FloatType) and "nnan" in fast_math(contests[0]):
        order = "o" + order[1:]
    return Argmin({}, graph.both(*plain), key, best, order, fast_math(contests[0]) & {"nnan", "ninf"})


def _extreme(argmin: Argmin) -> str:
    """The operator that keeps the best key."""
    end = "min" if argmin.order[1] == "l" else "max"
    return end + "num" if argmin.key and isinstance(argmin.key.type, FloatType) else argmin.order[0] + end


def classify(graph: Graph, updates: Mapping[Value, Value], name: Callable[[Value], str]) -> list[Recurrence]:
    """Of the variables that are no counters."""
    reductions: dict[Value, Reduction] = {}
    argmins: dict[tuple[object, ...], Argmin] = {}
    affines: list[Affine] = []
    for variable, update in updates.items():
        if any(variable in each.state for each in affines):
            continue
        if found := _Chain(graph, variable).reduction(update) or _capped_sum(graph, variable, update):
            reductions[variable] = found
            continue
        choice = _choice(graph, variable, update)
        if choice is None or (argmin := _argmin(graph, choice)) is None:
            if (affine := affine_of(graph, variable, updates)) is None:
                raise RefusalError(Cause.RECURRENCE, _why_not(graph, variable, update, name))
            affines = [*(each for each in affines if set(each.state).isdisjoint(affine.state)), affine]
            continue
        is_best = argmin.best is variable and is_same(choice.value, argmin.key or variable)
        flags = argmin.flags | (fast_math(update) & {"nsz"})  # A select's nnan says nothing of the arm it drops.
        if is_best and (isinstance(variable.type, IntType) or flags >= _NO_ORDER):
            terms = [Term(choice.value, argmin.guard)]
            reductions[variable] = Reduction(variable, _extreme(argmin), terms, flags)
        else:
            key = frozenset(graph.conjuncts(argmin.guard)), argmin.key, argmin.best, argmin.order
            argmins.setdefault(key, argmin).values[variable] = choice.value
    for argmin in argmins.values():
        if argmin.key and argmin.best:
            if not _keeps_best(graph, argmin, reductions.get(argmin.best)):
                reason = f"{name(argmin.best)} is compared with, but is no plain minimum or maximum"
                raise RefusalError(Cause.RECURRENCE, reason)
            argmin.values[argmin.best] = argmin.key
    chosen = {variable for argmin in argmins.values() for variable in argmin.values}
    chosen.update(variable for each in affines for variable in each.state)
    return [*(each for each in reductions.values() if each.variable not in chosen), *argmins.values(), *affines]


def _keeps_best(graph: Graph, argmin: Argmin, reduction: Reduction | None) -> bool:
    if reduction is None:
        return argmin.best is not None and argmin.values.get(argmin.best) is argmin.key
    if reduction.op != _extreme(argmin) or not (reduction.op in MIN_MAX or reduction.flags >= _NO_ORDER):
        return False
    terms = [(term.value, set(graph.conjuncts(term.guard))) for term in reduction.terms]
    return terms == [(argmin.key, set(graph.conjuncts(argmin.guard)))]


def _why_not(graph: Graph, variable: Value, update: Value, name: Callable[[Value], str]) -> str:
    own, ops = name(variable), {each.op for each in walk([update]) if variable in graph.needs(each)}
    if others := sorted(map(name, graph.carried(update) - {variable})):
        return f"{own} depends on the running value of {others[0]}, and not by wrapping sums and products alone"
    if ops & {"urem", "srem"}:
        return f"each trip takes a remainder of {own}; take it once for each block of trips"
    if "load" in ops:
        return f"{own} decides what the next trip loads, so each trip needs the result of the one before"
    mixed = " and ".join(sorted(ops - {"", "zext", "sext", "trunc", "freeze"})[:3])
    return f"{own} is a true recurrence through {mixed}: each trip needs the result of the one before"
