"""Like reductions whose results are stored side by side, as the rows of a matrix times a vector are.

Each alone would end in a horizontal step. Together they can fill the lanes of one vector, and be stored as that.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from costmodel.ir.constants import poison
from costmodel.ir.values import Details, Instruction, Value
from costmodel.vectorize.reduction.kinds import MASK_KINDS
from costmodel.vectorize.slp import forms
from costmodel.vectorize.slp.bundles import Bundler
from costmodel.vectorize.slp.forms import Built
from costmodel.vectorize.slp.graph import (
    Traced,
    access_of,
    make,
)
from costmodel.vectorize.slp.links import Term
from costmodel.vectorize.slp.sites import Site

_MOST_MEMBERS = 16
_MOST_TERMS = 32


@dataclass(eq=False)
class Siblings(Site):
    """It has the root, kind and terms of its last member."""

    members: list[Site] = field(default_factory=list)
    stores: list[Value] = field(default_factory=list)
    """In the order of their addresses, as `members` are."""

    @property
    def results(self) -> list[Value]:
        return self.stores

    @property
    def replaced(self) -> list[Instruction]:
        return sorted((each.anchor for each in map(access_of, self.stores) if each), key=lambda store: store.index)

    def stored(self, values: Sequence[Value]) -> list[Value]:
        """New stores: one of a vector, or one for each member."""
        return [
            Traced(
                Details("store", align=access.align),
                (value, old.arguments[1]),
                access._replace(anchor=self.replaced[-1]),
            )
            for value, old in zip(values, self.stores, strict=False)
            if (access := access_of(old))
        ]


def with_siblings(sites: list[Site]) -> list[Site]:
    """The sites of one block, with each family in the place of its last member."""
    alike: dict[Hashable, list[tuple[Value, Site]]] = {}
    for site in sites:
        if (store := _only_store(site)) and (access := access_of(store)):
            key = access.stream, site.op, site.root.type, site.lanes, site.flags
            alike.setdefault(key, []).append((store, site))
    families: dict[Site, Siblings | None] = {}
    for group in alike.values():
        for run in _runs(group):
            stores, members = [store for store, _ in run], [site for _, site in run]
            last = max(members, key=lambda site: site.root.index)
            if last.scope.memory.can_merge(list(filter(None, map(access_of, stores))), last.root.type):
                steps = [step for member in members for step in member.steps]
                family = Siblings(**vars(last), members=members, stores=stores)
                family.steps = steps
                families |= dict.fromkeys(members) | {last: family}
    return [found for site in sites if (found := families.get(site, site))]


def _only_store(site: Site) -> Value | None:
    root = site.root
    if site.form != "scalar" or site.lanes > _MOST_TERMS or site.is_piece or len(root.users) != 1:
        return None
    store = root.users[0]
    if store.opcode != "store" or not store.is_simple or store.block is not root.block:
        return None
    is_plain = not (site.logical or site.drops_nan or site.kind in MASK_KINDS.values())
    return site.scope.store(store) if is_plain and site.may_use_vectors and root.type.bits in (8, 16, 32, 64) else None


def _runs(group: list[tuple[Value, Site]]) -> Iterator[list[tuple[Value, Site]]]:
    """Neighbours in memory, cut into powers of two."""

    def offset(pair: tuple[Value, Site]) -> int:
        return access.offset if (access := access_of(pair[0])) else 0

    group = sorted(group, key=offset)
    size, start = group[0][1].root.type.bits // 8, 0
    while start < len(group):
        end, last = start + 1, min(len(group), start + _MOST_MEMBERS)
        while end < last and offset(group[end]) == offset(group[end - 1]) + size:
            end += 1
        length = 1 << (end - start).bit_length() - 1
        if length > 1:
            yield group[start : start + length]
        start += length


def across(family: Siblings, loads: str) -> Built:
    """Each member in a lane of its own, step by step as it is written."""
    roots = [member.result for member in family.members]
    bundler = Bundler(family.scope, loads, narrow=False, shallow=False, own=roots)
    vector = bundler.vector(roots, depth=-family.lanes)
    return Built(
        vector, f"{vector.type}, a lane each" + f", {loads} loads" * (loads in bundler.traits - {"inserted"}), bundler
    )


def by_rows(family: Siblings, loads: str, *, pairwise: bool) -> Built | None:
    """Each member's terms as a vector. Neighbouring lanes are then joined, or the vectors are transposed."""
    members, lanes = family.members, family.lanes
    starts = [member.start for member in members]
    is_even = len(set(map(len, starts))) == 1 and not lanes & lanes - 1
    if not is_even or (pairwise and family.ordered) or any(t.negated for m in members for t in m.start + m.terms):
        return None
    bundler, shape = Bundler(family.scope, loads, narrow=False, shallow=False), family.scope.facts.shape
    rows = []
    for member in members:
        terms = [term.node for term in member.terms]
        rows.append(bundler.vector(terms if family.ordered else sorted(terms, key=lambda term: shape(term)[1:])))
    columns = _joined_in_pairs(family, rows) if pairwise else _transposed(rows, len(members))
    first = [bundler.vector([term.node for term in column]) for column in zip(*starts, strict=True)]
    vector = forms.chain(family, [Term(each) for each in (*first, *columns)])
    return Built(vector, f"{len(rows)} of {rows[0].type}, {'joined in pairs' if pairwise else 'transposed'}", bundler)


def _unzipped(vectors: Sequence[Value]) -> tuple[list[Value], list[Value]]:
    """The even and the odd lanes of all, in half as many vectors, or in one of half the length."""
    pairs = list(zip(vectors[::2], vectors[1::2], strict=False)) or [(vectors[0], poison(vectors[0].type))]
    end = vectors[0].type.lanes * min(len(vectors), 2)
    even, odd = ([make.shuffle(one, range(first, end, 2), other) for one, other in pairs] for first in (0, 1))
    return even, odd


def _whole(vectors: Sequence[Value]) -> Value:
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [make.shuffle(one, range(2 * one.type.lanes), other) for one, other in pairs]
    return vectors[0]


def _joined_in_pairs(family: Siblings, rows: list[Value]) -> list[Value]:
    while len(rows) * rows[0].type.lanes > len(family.members):
        rows = [make.operation(family.op, *pair, flags=family.flags) for pair in zip(*_unzipped(rows), strict=True)]
    return [_whole(rows)]


def _transposed(rows: list[Value], members: int) -> list[Value]:
    if len(rows) * rows[0].type.lanes == members:
        return [_whole(rows)]
    even, odd = (_transposed(half, members) for half in _unzipped(rows))
    return [column for pair in zip(even, odd, strict=True) for column in pair]
