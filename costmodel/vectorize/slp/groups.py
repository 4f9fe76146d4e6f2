"""Which terms of a reduction share a vector, in what order, and how a long group is cut."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

from costmodel.ir.meaning import IDEMPOTENT
from costmodel.ir.types import IntType
from costmodel.ir.values import Value
from costmodel.vectorize.slp.alike import negated
from costmodel.vectorize.slp.facts import counted_bit
from costmodel.vectorize.slp.links import Term
from costmodel.vectorize.slp.sites import Site
from costmodel.vectorize.slp.spellings import flag_of

WIDEST = 64
"""The most lanes in one vector; a packed mask is then one machine word."""

_FEWEST_FLAGS = 4

Group = tuple[Term, ...]
"""Terms of one sign, in the order of their lanes."""


class Grouping(NamedTuple):
    groups: tuple[Group, ...]
    leftover: tuple[Term, ...]
    is_flags: bool = False
    """Whether each group is neighbouring bits of a mask, the lowest first. The start is then among the terms."""


class Split(NamedTuple):
    width: int = 0
    """The lanes of each vector, or 0 for a whole group."""
    tail: str = "whole"
    """What becomes of the rest: one odd vector (`whole`), vectors of at least 4 (`fours`) or of at least 2
    (`pairs`), `scalar` terms, or one more full vector that repeats some terms (`overlap`)."""
    combine: str = "alike"
    """Vectors of one width are combined lane by lane and reduced once (`alike`), or all are (`merged`), or each is
    reduced `apart`."""

    def cut(self, group: Group) -> tuple[list[Group], Group]:
        """The vectors, and the terms that stay scalar."""
        width = min(self.width, 1 << len(group).bit_length() - 1) if self.width else min(len(group), WIDEST)
        done = len(group) - len(group) % width
        vectors = [group[start : start + width] for start in range(0, done, width)]
        if done < len(group) and self.tail == "overlap":
            return [*vectors, group[-width:]], ()
        least = {"whole": 2, "pairs": 2, "fours": 4}.get(self.tail, width)
        while (rest := len(group) - done) >= least:
            lanes = rest if self.tail == "whole" else 1 << rest.bit_length() - 1
            vectors.append(group[done : done + lanes])
            done += lanes
        return vectors, group[done:]


def groupings(site: Site) -> list[Grouping]:
    """The ways worth trying, the likeliest first."""
    if site.ordered:
        return [Grouping((tuple(site.terms),), ())]
    shape = site.scope.facts.shape
    terms = sorted(site.terms, key=lambda term: shape(term.node)[1:])
    alike = _by(terms, [(shape(term.node).number, term.negated) for term in terms])
    options = [alike, [run for group in alike for run in _runs(site, group)]]
    options.append([each for group in alike for each in ([group] if shape(group[0].node).position else zip(group))])
    if len(alike) > 1 and len(set(map(len, alike))) == 1 and len(alike[0]) > 1 and len({t.negated for t in terms}) == 1:
        options.append([tuple(term for row in alike for term in row)])  # The rows of a block, one after another.
    if isinstance(site.result.type, IntType) and len({term.negated for term in terms}) > 1:
        terms = [Term(negated(node)) if minus and not counted_bit(node) else Term(node, minus) for node, minus in terms]
    if len(alike) > 1:
        options.append(_by(terms, [(term.negated, bool(counted_bit(term.node))) for term in terms]))
    found: dict[Grouping, None] = {}
    for option in options:
        groups = tuple(group for group in option if len(group) > 1)
        if groups:
            found[Grouping(groups, tuple(group[0] for group in option if len(group) == 1))] = None
    return list(found)


def flag_grouping(site: Site) -> Grouping | None:
    """If the site gathers flags into a bit mask, each run of at least four neighbouring bits."""
    terms = site.start + site.terms
    if site.op not in ("or", "add", "xor") or site.logical or site.result.type.bits < _FEWEST_FLAGS:
        return None
    flags = {
        at: flag for at, term in enumerate(terms) if not term.negated and (flag := flag_of(term.node, site.scope.facts))
    }
    by_position = {flag.position: at for at, flag in flags.items()}
    runs: dict[int, list[int]] = {}
    for rank, position in enumerate(sorted(by_position)):
        runs.setdefault(position - rank, []).append(by_position[position])
    groups = [run for run in runs.values() if len(run) >= _FEWEST_FLAGS]
    grouped = {at for run in groups for at in run}
    leftover = tuple(term for at, term in enumerate(terms) if at not in grouped)
    return Grouping(tuple(tuple(terms[at] for at in run) for run in groups), leftover, True) if groups else None


def flag_steps(grouping: Grouping) -> set[Value]:
    """The terms, which only put each flag in its place."""
    return {term.node for group in grouping.groups for term in group}


def _by(terms: Sequence[Term], keys: Sequence[Hashable]) -> list[Group]:
    groups: dict[Hashable, list[Term]] = {}
    for term, key in zip(terms, keys, strict=True):
        groups.setdefault(key, []).append(term)
    return list(map(tuple, groups.values()))


def _runs(site: Site, group: Group) -> list[Group]:
    """The group, cut wherever its positions jump further than they do elsewhere."""
    positions = [site.scope.facts.shape(term.node).position for term in group]
    if not all(positions):
        return [group]
    steps = [following[0] - position[0] for position, following in pairwise(positions)]
    usual = min(filter(None, steps), default=0)
    cuts = [0, *(at + 1 for at, step in enumerate(steps) if step > usual), len(group)]
    return [group[start:end] for start, end in pairwise(cuts)]


def splits(site: Site, grouping: Grouping, register_widths: Sequence[int]) -> list[Split]:
    """Those that cut the groups in different ways. `register_widths` are the lane counts that fill a register."""
    lanes = max(map(len, grouping.groups))
    top = min(1 << lanes.bit_length() - 1, WIDEST)
    widths = [top, *(width for width in register_widths if width < top)]
    if lanes % top and lanes % 4 == 0:
        widths.append(lanes & -lanes)
    tails = ["fours", "pairs", "scalar", *["overlap"] * (site.op in IDEMPOTENT)]
    candidates = [Split(), *(Split(width, tail) for width in widths for tail in tails)]
    found: dict[Hashable, Split] = {}
    for split in candidates:
        vectors = [len(vector) for group in grouping.groups for vector in split.cut(group)[0]]
        if split.tail != "scalar" or split.width == top:
            ways = ["alike", *["apart"] * (len(set(vectors)) < len(vectors)), *["merged"] * (len(set(vectors)) > 1)]
            for combine in ways[: 1 if site.ordered else None]:
                found.setdefault((*vectors, combine), split._replace(combine=combine))
    return list(found.values())
