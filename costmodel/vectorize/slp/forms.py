"""Build one variant of one form of a site, as InstCombine would leave it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from costmodel.analysis.ranges import Range
from costmodel.ir.constants import elements, floating, integer
from costmodel.ir.graphs import walk
from costmodel.ir.meaning import EXTENSIONS, MIN_MAX
from costmodel.ir.types import DOUBLE, I1, FloatType, IntType, Type, int_type
from costmodel.ir.values import Constant, Value
from costmodel.vectorize.reduction.kinds import REDUCTION_OF
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.bundles import Bundler, element_for
from costmodel.vectorize.slp.facts import constant_operand, counted_bit
from costmodel.vectorize.slp.graph import (
    access_of,
    is_vector,
    make,
)
from costmodel.vectorize.slp.groups import Group, Grouping, Split
from costmodel.vectorize.slp.links import Term
from costmodel.vectorize.slp.sites import Site
from costmodel.vectorize.slp.spellings import flag_of

FORMS = ("scalar", "packed", "reduce")
_FEWEST_BITS = 4
_LOGIC = ("and", "or", "xor")
_BEFORE_EXTENSION = {
    *((extension, op) for extension in EXTENSIONS for op in _LOGIC),
    *(("sext" if op[0] == "s" else "zext", op) for op in MIN_MAX),
}
"""InstCombine does these operations on two extended values before it extends."""


class Choices(NamedTuple):
    """Every choice that tells one variant from another."""

    form: str
    grouping: Grouping
    split: Split = Split()
    loads: str = "inserted"
    narrow: bool = False
    """Terms are computed in the least width that holds them, and then extended."""
    least_bits: int = 0
    """The reduction is in the least width that holds its result, but no less than this; 0 keeps the result's type."""
    shallow: bool = False
    halved: int = 0
    """The halves of a vector are joined until it has this many lanes, and only then is it reduced; 0 is never."""


@dataclass(frozen=True)
class Built:
    result: Value
    shape: str
    bundler: Bundler


def can_pack(site: Site, grouping: Grouping) -> bool:
    return any(_bits(site, group) for group in grouping.groups)


def _bits(site: Site, terms: Sequence[Term]) -> list[Value] | None:
    """The i1 behind each term, if they all have one and the operator can use it."""
    if site.op not in ("add", *_LOGIC):
        return None
    bits = [bit for term in terms if (bit := counted_bit(term.node))]
    return bits if len(bits) == len(terms) else None


def survives_cleanup(results: Sequence[Value], steps: Container[Value]) -> bool:
    """False if InstCombine would pack it: it turns every reduction of masks into a cast to an integer."""
    for node in walk(results, lambda each: each.origin is not None and each not in steps):
        if node.op.startswith(graph.REDUCE) and (node.origin is None or node in steps):
            vector = node.arguments[-1]
            if (vector.arguments[0] if vector.op in EXTENSIONS else vector).type.scalar == I1:
                return False
    return True


def scalar_chain(site: Site) -> Value:
    """The chain that a front end would have written: the start value, then one term after another."""
    return chain(site, [_guarded(site, term) for term in site.start + site.terms])


def _guarded(site: Site, term: Term) -> Term:
    if site.drops_nan:
        return Term(_without_nan(site, term.node))
    return Term(_frozen(term.node), term.negated) if site.logical and not isinstance(term.node, Constant) else term


def _without_nan(site: Site, value: Value) -> Value:
    """A NaN becomes the infinity that the minimum or maximum passes over."""
    predicate, limit = ("olt", math.inf) if site.op == "minnum" else ("ogt", -math.inf)
    bound = floating(value.type, limit)
    return make.select(make.compare(predicate, value, bound), value, bound)


def _frozen(mask: Value) -> Value:
    """`a || b` is true whatever `b` is, but `a | b` is poison if `b` is. Freezing makes the two agree."""
    if mask.op in graph.COMPARES and isinstance(mask.arguments[1], Constant) and "poison" not in mask.arguments[1].name:
        return make.compare(mask.predicate, make.freeze(mask.arguments[0]), mask.arguments[1])
    return make.freeze(mask)


def chain(site: Site, terms: Sequence[Term]) -> Value:
    first = next((at for at, term in enumerate(terms) if not term.negated), None)
    if first is not None:
        result, terms = terms[first].node, [*terms[:first], *terms[first + 1 :]]
    elif isinstance(ty := terms[0].node.type, FloatType):
        result, terms = make.operation("fneg", terms[0].node, flags=site.flags), terms[1:]
    else:
        result = integer(ty, 0)
    for term in terms:
        result = _join(site, site.op, result, term)
    return result


def _join(site: Site, op: str, left: Value, term: Term) -> Value:
    right = term.node
    if term.negated and right.op == "zext" and right.arguments[0].type.scalar == I1:
        right = make.resize(right.arguments[0], right.type.scalar, signed=True)
        return right if left.number == 0 else _join(site, op, left, Term(right))
    if term.negated:
        op = op.replace("add", "sub")
    elif isinstance(left, Constant):
        left, right = right, left
    if left.op == right.op and (left.op, op) in _BEFORE_EXTENSION and left.arguments[0].type == right.arguments[0].type:
        narrow = _join(site, op, left.arguments[0], Term(right.arguments[0]))
        return make.resize(narrow, left.type.scalar, signed=left.op == "sext")
    return graph.lanewise(partial(make.operation, op, flags=site.flags), left, right)


def build(site: Site, plan: Choices, legal_integers: Container[int]) -> Built:
    return _Builder(site, plan, legal_integers).build()


class _Builder:
    def __init__(self, site: Site, plan: Choices, legal_integers: Container[int]) -> None:
        self.site, self.plan, self.legal_integers = site, plan, legal_integers
        self.type = site.result.type
        self.bundler = Bundler(site.scope, plan.loads, narrow=plan.narrow, shallow=plan.shallow)
        self.reduced: list[str] = []

    def build(self) -> Built:
        site, plan = self.site, self.plan
        vectors: list[Group] = []
        leftover = list(plan.grouping.leftover)
        for group in plan.grouping.groups:
            cut, rest = plan.split.cut(group)
            vectors += cut
            leftover += rest
        start, scalars = ([_guarded(site, term) for term in terms] for terms in (site.start, leftover))
        batches = self._batches(vectors)
        if plan.grouping.is_flags:
            result = chain(site, [*map(self._flags, vectors), *scalars])
        elif site.op in ("fadd", "fmul"):
            result = self._floats(start, batches, scalars)
        else:
            result = chain(site, [*map(self._reduction, batches), *scalars, *start])
        return Built(result, self._shape(len(leftover)), self.bundler)

    def _batches(self, vectors: list[Group]) -> list[list[Group]]:
        """Vectors that are combined lane by lane and then reduced as one, positive and wide ones first."""
        site, how = self.site, self.plan.split.combine
        batches: dict[object, list[Group]] = {}
        for at, vector in enumerate(vectors):
            is_mask = bool(_bits(site, vector))
            # Masks are counted one at a time, and InstCombine joins any others that we would keep apart.
            alone = site.op == "add" if is_mask else how == "apart" or site.ordered
            kind = (is_mask, "sign", vector[0].negated) if how == "merged" else (is_mask, "lanes", len(vector))
            batches.setdefault(at if alone else kind, []).append(vector)
        return [sorted(batch, key=lambda vector: (vector[0].negated, -len(vector))) for batch in batches.values()]

    def _combined(self, batch: list[Group], vectors: list[Value], op: str) -> Value:
        """With the sign of the batch's first vector taken out. A narrower vector joins the low lanes."""
        result, lanes = vectors[0], len(batch[0])
        for group, vector in zip(batch[1:], vectors[1:], strict=True):
            few = len(group)
            low = make.shuffle(result, range(few))
            joined = _join(self.site, op, low, Term(vector, group[0].negated != batch[0][0].negated))
            if few < lanes:
                widened = make.shuffle(joined, [*range(few), *[-1] * (lanes - few)])
                joined = make.shuffle(widened, [*range(few), *range(lanes + few, 2 * lanes)], result)
            result = joined
        widths = Counter(str(vector.type) for vector in vectors)
        self.reduced.append(" with ".join(f"{times} of {ty}" if times > 1 else ty for ty, times in widths.items()))
        return result

    def _vectors(self, batch: list[Group], element: Type) -> list[Value]:
        vectors = [self.bundler.extended([term.node for term in group], element) for group in batch]
        return [_without_nan(self.site, each) for each in vectors] if self.site.drops_nan else vectors

    def _floats(self, start: list[Term], batches: list[list[Group]], scalars: list[Term]) -> Value:
        """The intrinsic takes a start value, so each vector continues from the last."""
        site = self.site
        number = 1.0 if site.op == "fmul" else 0.0 if "nsz" in site.flags else -0.0
        written = self.type if self.type.text in graph.DECIMAL_FLOATS else DOUBLE
        identity = make.cast("fpext", floating(written, number), self.type)
        result = chain(site, start) if start else identity
        for batch in batches:
            vectors = list(map(graph.for_arithmetic, self._vectors(batch, self.type)))
            if batch[0][0].negated and "nsz" not in site.flags:  # A sum that is zero has no sign to take out.
                vectors[0] = make.operation("fneg", vectors[0], flags=site.flags)
                batch = [tuple(Term(term.node) for term in batch[0]), *batch[1:]]
            vector, minus = self._combined(batch, vectors, site.op), batch[0][0].negated
            if not is_vector(vector := self._halved(vector, site.op)):
                result = vector if result is identity else _join(site, site.op, result, Term(vector))
                continue
            total = make.reduce(site.op, identity if minus else result, vector, flags=site.flags)
            result = _join(site, site.op, result, Term(total, True)) if minus else total
        return chain(site, [Term(result), *scalars])

    def _reduction(self, batch: list[Group]) -> Term:
        op, minus = self.site.op, batch[0][0].negated
        bits = [_bits(self.site, group) or [] for group in batch]
        is_plain_mask = op in _LOGIC and batch[0][0].node.op != "lshr"
        if bits[0] and (self.plan.form == "packed" or is_plain_mask):
            masks = [self.bundler.vector(each) for each in bits]
            masks = list(map(_frozen, masks)) if self.site.logical else masks
            if self.plan.form == "packed":
                total = self._packed(batch, masks)
            else:
                total = make.reduce(op, self._combined(batch, masks, op))
            return Term(make.resize(total, self.type), minus)
        element, signed = self.type, False
        if self.plan.least_bits and (values := self._range(batch)):
            element, signed = element_for(max(values.bits, self.plan.least_bits), self.type), values.low < 0
            if element != self.type and op in MIN_MAX and not signed:
                op = "u" + op[1:]
        total = self._halved(self._combined(batch, self._vectors(batch, element), op), op)
        if is_vector(total):
            total = make.reduce(REDUCTION_OF[op], total, flags=self.site.flags)
        return Term(make.resize(total, self.type, signed=signed), minus)

    def _halved(self, vector: Value, op: str) -> Value:
        """Two lanes are joined as scalars."""
        while self.plan.halved and (lanes := vector.type.lanes) > self.plan.halved and lanes % 2 == 0:
            ranges = range(lanes // 2), range(lanes // 2, lanes)
            halves = [make.shuffle(vector, each) if lanes > 2 else make.extract(vector, each[0]) for each in ranges]
            vector = make.operation(op, *halves, flags=self.site.flags)
        return vector

    def _flags(self, group: Group) -> Term:
        """Flags in the order of their positions are the lanes of a mask, which a cast turns into their bits."""
        flags = [flag for term in group if (flag := flag_of(term.node, self.site.scope.facts))]
        bits = [flag.bit for flag in flags][:: -1 if self.site.scope.memory.layout.big_endian else 1]
        mask = self.bundler.vector(bits)
        self.reduced.append(f"{mask.type} as bits")
        word = make.resize(make.cast("bitcast", mask, int_type(len(group))), self.type)
        return Term(make.operation("shl", word, integer(self.type, by)) if (by := flags[0].position) else word)

    def _range(self, batch: list[Group]) -> Range | None:
        """Of the batch's result, and for all but a sum, of each of its terms."""
        if not isinstance(self.type, IntType) or self.site.op == "mul":
            return None
        if self.site.op != "add":
            return self.bundler.range([term.node for group in batch for term in group])
        low = high = 0
        for term in (term for group in batch for term in group):
            values, is_opposite = self.site.scope.facts.range(term.node), term.negated != batch[0][0].negated
            low += -values.high if is_opposite else values.low
            high += -values.low if is_opposite else values.high
        return Range(low, high)

    def _packed(self, batch: list[Group], masks: list[Value]) -> Value:
        """All lanes are true if no lane of the opposite compare is, which is how InstCombine writes it."""
        op, word = self.site.op, int_type(len(batch[0]))
        predicate = "ne" if op == "or" else "eq"
        if op == "and" and all(graph.inverted(mask).op in graph.COMPARES for mask in masks):
            op, masks = "or", list(map(graph.inverted, masks))
        mask = self._combined(batch, masks, op)
        if op in ("add", "xor"):
            count = make.operation("ctpop", make.cast("bitcast", mask, word))
            return count if op == "add" else make.resize(count, I1)
        if op == "and":
            return make.compare(predicate, make.cast("bitcast", mask, word), integer(word, -1))
        if (mask.op, mask.predicate) == ("icmp", "ne") and mask.arguments[0].type.bits in self.legal_integers:
            return make.compare(predicate, *map(self._as_integer, mask.arguments))
        return make.compare(predicate, make.cast("bitcast", mask, word), integer(word, 0))

    def _as_integer(self, vector: Value) -> Value:
        ty = int_type(vector.type.bits)
        if vector.op == "load" and (access := access_of(vector)) and not vector.origin:
            return graph.load_at(ty, vector.arguments[0], access)
        numbers = (
            [each.number for each in elements(vector) if each.number is not None]
            if isinstance(vector, Constant)
            else []
        )
        if len(numbers) < vector.type.lanes:
            return make.cast("bitcast", vector, ty)
        width, ordered = vector.type.scalar.bits, numbers[:: -1 if self.site.scope.memory.layout.big_endian else 1]
        return integer(ty, sum(number % (1 << width) << at * width for at, number in enumerate(ordered)))

    def _shape(self, scalars: int) -> str:
        counted = [text if times == 1 else f"{times} x {text}" for text, times in Counter(self.reduced).items()]
        remarks = [" + ".join(counted + [f"{scalars} scalar"] * bool(scalars))]
        plan, traits = self.plan, self.bundler.traits
        remarks += ["in order"] * self.site.ordered + ["narrow terms"] * plan.narrow
        remarks += [f"halved to {plan.halved}"] * bool(plan.halved)
        if plan.loads in traits - {"inserted"}:
            remarks.append(f"{plan.loads} loads")
        if "inserted" in traits:
            remarks.append("terms inserted" if plan.shallow else "lanes inserted")
        return ", ".join(remarks)


def population_count(site: Site) -> Value | None:
    """The site with its terms that are bits of one word as a population count, if it sums enough of those."""
    words: dict[Value, dict[int, Term]] = {}
    for term in site.start + site.terms if site.op == "add" else ():
        if not term.negated and (found := _bit_of_word(site, term.node)):
            words.setdefault(found[0], {}).setdefault(found[1], term)
    word, bits = max(words.items(), key=lambda pair: len(pair[1]), default=(site.result, {}))
    if len(bits) < _FEWEST_BITS:
        return None
    masked = make.operation("and", word, integer(word.type, sum(1 << place for place in bits)))
    count = make.operation("ctpop", masked if len(bits) < word.type.bits else word)
    others = [term for term in site.start + site.terms if not any(term is each for each in bits.values())]
    return chain(site, [Term(make.resize(count, site.result.type)), *others])


def _bit_of_word(site: Site, term: Value) -> tuple[Value, int] | None:
    field, test = site.scope.facts.field, counted_bit(term)
    if (own := field(term)).width == 1 and not own.signed and own.word.type != I1:
        return own.word, own.shift
    if test is None or test.op != "icmp" or test.arguments[1].number != 0:
        return None
    value, mask = test.arguments[0], 1 << test.arguments[0].type.bits - 1
    if test.predicate == "ne" and value.op == "and" and (number := constant_operand(value)):
        value, mask = value.arguments[0], number % (2 * mask)
    elif test.predicate != "slt":
        return None
    word, shift, width, _ = field(value)
    return (word, shift + mask.bit_length() - 1) if mask.bit_count() == 1 and mask.bit_length() <= width else None
