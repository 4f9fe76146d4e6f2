"""Roll an unrolled loop up again, so that its loads are neighbours in one vector and not fields of a record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from costmodel.analysis.evolution import Stride
from costmodel.ir.addresses import Addresses
from costmodel.ir.constants import zero
from costmodel.ir.graphs import walk
from costmodel.ir.meaning import COMMUTATIVE, MIN_MAX
from costmodel.ir.values import Constant, Instruction, Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.find.guarded import without_promises
from costmodel.vectorize.loop.find.totals import additions_to_total
from costmodel.vectorize.loop.find.variables import stepped
from costmodel.vectorize.loop.graph import Graph
from costmodel.vectorize.loop.recurrences import Addend, Affine, Recurrence, Reduction, Settled, Term
from costmodel.vectorize.loop.site import LoopSite, When

_FACTORS = (32, 16, 8, 4, 2)


def roll_up(draft: Draft) -> None:
    """If the loop is several copies of one body, its recurrences are left with the first, on new counters."""
    site, graph = draft.site, draft.graph
    if site.memory.stores or site.memory.kept or site.tests(When.SETTLED):
        return
    exits = [Term(graph.negate(each)) for each in graph.conjuncts(site.stop, False)]
    parts: list[Recurrence] = [*site.recurrences, *[Reduction(site.stop, "or", exits)] * bool(exits)]
    used = {counter for each in parts for node in each.work if node for counter in graph.needs(node)}
    if not used or not used <= graph.counters.keys():
        return
    strides, coarse = [graph.counters[counter].stride for counter in used], frozenset(graph.counters)
    joined, additions = _as_one_sum(site, parts)
    for factor in (each for each in _FACTORS if not any(s.value or s.factor % each for s in strides)):
        copies = _Copies(graph, used, factor)
        if joined and (rolled := copies.rolled(joined)):
            site.may_wrap, site.is_plain = additions, False
        else:
            rolled = copies.rolled(parts)
        if rolled:
            site.trips.rolled, site.trips.coarse, site.recurrences = factor, coarse, rolled
            if exits and isinstance(search := rolled.pop(), Reduction):
                site.stop = graph.either(*(each.value for each in search.terms))
            return


def _as_one_sum(site: LoopSite, parts: list[Recurrence]) -> tuple[list[Recurrence], list[Instruction]]:
    """With the first sum taking the terms of all, if only their total is used; and the additions on the way to that."""
    phis = {node: phi for phi, node in site.resumed.items()}
    sums = [each for each in site.reductions if each.op == "add" and each.variable in phis]
    if len(sums) < 2 or not (additions := additions_to_total(site.cycle, [phis[each.variable] for each in sums])):
        return [], []
    total = replace(sums[0], terms=[term for each in sums for term in each.terms])
    return [
        total,
        *(Settled(each.variable) for each in sums[1:]),
        *(each for each in parts if each not in sums),
    ], additions


class _Copies:
    def __init__(self, graph: Graph, counters: set[Value], factor: int) -> None:
        self._graph, self._factor, self._addresses = graph, factor, Addresses(graph.layout)
        self._fine: dict[Value, Value] = {}
        self._shapes: dict[Value, int] = {}
        self._numbers: dict[Hashable, int] = {}
        for counter in sorted(counters, key=lambda each: each.name):
            evolution = graph.counters[counter]
            self._fine[counter] = fine = graph.variable(graph.starts[counter])
            graph.counters[fine] = evolution._replace(stride=Stride(evolution.stride.factor // factor))

    def rolled(self, parts: list[Recurrence]) -> list[Recurrence] | None:
        found: dict[Recurrence, Recurrence] = {}
        taken: set[Value] = set()
        for part in parts:
            if isinstance(part, Settled):
                found[part] = part
            elif isinstance(part, Affine) and (addends := self._addends(part)):
                found[part] = replace(part, addends=addends)
            elif isinstance(part, Reduction) and not part.is_ordered and (terms := self._first(part.terms)):
                found[part] = replace(part, terms=terms)
            elif isinstance(part, Reduction) and (columns := self._columns(part, parts)) and taken.isdisjoint(columns):
                found[part] = replace(part, terms=list(map(self._kept, part.terms)), columns=columns)
                taken.update(columns)
        is_all = all(each in found or taken.issuperset(each.variables) for each in parts)
        is_once = sum(len(each.variables) for each in found.values()) == sum(len(each.variables) for each in parts)
        return list(found.values()) if is_all and is_once else None

    def _shapes_of(self, terms: Iterable[Term], number: int = 0) -> Counter[Hashable]:
        return Counter(self._shape_of(self._copy(term, number)) for term in terms)

    def _first(self, terms: list[Term]) -> list[Term]:
        """The terms of which all the others are later copies; none if there are no such."""
        left, found = self._shapes_of(terms), []
        for term in () if len(terms) % self._factor else terms:
            copies = Counter(self._shape_of(self._copy(term, number)) for number in range(self._factor))
            if copies <= left:
                left -= copies
                found.append(self._kept(term))
        return [] if left else found

    def _columns(self, first: Reduction, parts: list[Recurrence]) -> list[Value] | None:
        """The variables that take the copies of `first`'s terms, one copy each."""
        if len(parts) < self._factor or first.is_ordered or first.variable.type.bits < 8 or first.cap:
            return None
        alike = (each for each in parts if isinstance(each, Reduction) and each.variable.type == first.variable.type)
        shapes = {
            each.variable: self._shapes_of(each.terms)
            for each in alike
            if (each.op, each.flags, each.cap) == (first.op, first.flags, None)
        }
        wanted = (self._shapes_of(first.terms, number) for number in range(self._factor))
        columns = [variable for shape in wanted for variable, own in shapes.items() if own == shape]
        is_lanewise = first.op in ("add", "fadd", "xor", "or", *MIN_MAX)
        return columns if is_lanewise and len(columns) == len(set(columns)) == self._factor else None

    def _addends(self, affine: Affine) -> list[Addend] | None:
        """Those of the first copy, each with the factors of all its copies."""
        moving = [each for each in affine.addends if not self._graph.is_invariant(each.value)]
        left = {self._shape_of(self._copy(Term(each.value), 0)): each for each in moving}
        never = (tuple(zero(each.type) for each in affine.state),) * (self._factor - 1)
        found = [Addend(value, factors + never) for value, factors in affine.addends if self._graph.is_invariant(value)]
        for value, _ in moving if len(left) == len(moving) >= self._factor else ():
            copies = [self._shape_of(self._copy(Term(value), number)) for number in range(self._factor)]
            if len(set(copies) & left.keys()) == self._factor:
                found.append(Addend(self._kept(Term(value)).value, tuple(left.pop(each).factors[0] for each in copies)))
        return None if left else found

    def _kept(self, term: Term) -> Term:
        """The copy that stands for all. An index such as `i | 1` is `i + 1` only for the even `i` of the source."""
        graph, first = self._graph, self._copy(term, 0)
        addresses = (each.arguments[0] for each in walk(filter(None, first)) if each.op == "load")
        spoiled = (at for at in addresses if any("disjoint" in each.flags and graph.needs(each) for each in walk([at])))
        return self._changed(first, {address: without_promises(graph, address) for address in spoiled})

    def _copy(self, term: Term, number: int) -> Term:
        later = {counter: stepped(self._graph, fine, number) for counter, fine in self._fine.items()}
        return self._changed(term, later)

    def _changed(self, term: Term, changes: Mapping[Value, Value]) -> Term:
        value, guard = (self._graph.substitute(each, changes) for each in (term.value, term.guard))
        return Term(value, guard, term.factor and self._graph.substitute(term.factor, changes))

    def _shape_of(self, term: Term) -> Hashable:
        return tuple(node and self._shape(node) for node in term)

    def _shape(self, node: Value) -> int:
        """Equal for nodes that differ only in how an address is spelled, or in the order of operands."""
        if node not in self._shapes:
            key: Hashable = node.typed if isinstance(node, Constant) else node
            op, operands = node.op, node.arguments
            if op == "load":
                address = self._addresses.of(operands[0])
                key = node.type, address.stream, address.offset, self._shape(operands[1])
            elif isinstance(node, Instruction):
                below = list(map(self._shape, operands))
                is_free = op in COMMUTATIVE or node.predicate in ("eq", "ne")
                key = (
                    op,
                    node.type,
                    node.predicate,
                    node.flags,
                    node.details.element_type,
                    *(sorted(below) if is_free else below),
                )
            self._shapes[node] = self._numbers.setdefault(key, len(self._numbers))
        return self._shapes[node]
