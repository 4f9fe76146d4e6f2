"""A loop's results, in parts that each need an accumulator, with the accumulators that each can have."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from costmodel.ir.types import I1, VectorType
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.accumulators.affine import affine_options
from costmodel.vectorize.loop.accumulators.argmins import argmin_options
from costmodel.vectorize.loop.accumulators.base import Accumulator
from costmodel.vectorize.loop.accumulators.lanewise import Columns, Conditions, Prefixes, lanewise_options
from costmodel.vectorize.loop.accumulators.sums import Population, alike_terms, sum_options, with_bias
from costmodel.vectorize.loop.find.nests import outer_sums
from costmodel.vectorize.loop.recurrences import Affine, Argmin, BitCount, Recurrence, Reduction, Scan, Settled
from costmodel.vectorize.loop.site import LoopSite


def accumulator_options(site: LoopSite, abilities: Abilities, shape: VectorType) -> list[list[Accumulator]]:
    """A part has none if `shape` does not suit it."""
    options = [list(part) for each in site.recurrences for part in _parts(site, abilities, each, shape)]
    if not (shape.scalable or abilities.keeps_masks):
        options = [
            [each for each in own if not (isinstance(each, Conditions) and each.lane_bits == 1)] for own in options
        ]
    for own in options:
        for rank, each in enumerate(own):
            each.rank = rank
    return options


def _parts(
    site: LoopSite, abilities: Abilities, recurrence: Recurrence, shape: VectorType
) -> Iterable[Iterable[Accumulator]]:
    match recurrence:
        case Reduction(columns=[]):
            return _reduction_parts(site, abilities, recurrence, shape)
        case Reduction(columns=columns) if not shape.scalable and shape.lanes > len(columns):
            each = (_reduction_parts(site, abilities, replace(recurrence, variable=own), shape) for own in columns)
            return [
                (Columns(own) for own in zip(*alike, strict=True) if len({one.lane_bits for one in own}) == 1)
                for alike in zip(*each, strict=True)
            ]
        case Argmin():
            return [argmin_options(site, recurrence, shape)]
        case Affine():
            return [affine_options(site, abilities, recurrence, shape)]
        case Scan() if not shape.scalable:
            return [[Prefixes(recurrence)]]
        case BitCount():
            return [[Population(recurrence)]]
        case Settled():
            return []
    return [[]]


def _reduction_parts(
    site: LoopSite, abilities: Abilities, reduction: Reduction, shape: VectorType
) -> list[Iterable[Accumulator]]:
    variable, terms, lanewise = reduction.variable, reduction.terms, bool(reduction.columns)
    if reduction.op != "add" or variable.type == I1:
        options = lanewise_options(site, reduction)
        return [(each for each in options if not (lanewise and isinstance(each, Conditions)))]
    if not (lanewise or outer_sums(site)):  # A carried sum takes no factor.
        terms = [each for term in terms for each in with_bias(site, abilities, term)]
    return [
        sum_options(site, abilities, variable, group, shape, lanewise=lanewise) for group in alike_terms(site, terms)
    ]
