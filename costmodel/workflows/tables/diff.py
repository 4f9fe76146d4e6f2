"""What changes between two tables: prices, and the decisions that rest on them."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from costmodel import files
from costmodel.errors import InputError
from costmodel.ir.values import Function
from costmodel.tables.editing import entry_fields
from costmodel.tables.entries import Entry
from costmodel.tables.key_patterns import key_matches
from costmodel.tables.kinds import CostKind
from costmodel.tables.measured import Row, RowKey, parse_key, row_key
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.lookup import generalisations
from costmodel.vectorize.slp.decide import Decision, decide_sites
from costmodel.vectorize.slp.find import find_sites
from costmodel.workflows.sources import read_module
from costmodel.workflows.tables.samples import numbers_near, operation_of, sample_types

_LANES = (2, 4, 8, 16, 32, 64)


@dataclass(frozen=True)
class PriceChange:
    key: str
    """As a measured row is named: `reduce.add v8i1`."""
    prices: dict[CostKind, tuple[float | None, float | None]]
    """Before and after, for the kinds that changed."""


@dataclass(frozen=True)
class Flip:
    file: str
    function: str
    root: str
    reduction: str
    kind: CostKind
    choices: tuple[str, str]
    prices: tuple[dict[str, float | None], dict[str, float | None]]
    """Of each form, before and after."""


@dataclass(frozen=True)
class TableDiff:
    before: Target
    after: Target
    kinds: Sequence[CostKind]
    changes: list[PriceChange]
    """Those of edited entries first, then the largest ratios."""
    reductions: int | None
    """How many the files have; None without files."""
    flips: list[Flip]


def diff_targets(
    before: Target,
    after: Target,
    paths: Sequence[files.PathLike] = (),
    kinds: Sequence[CostKind] = tuple(CostKind),
    only: Sequence[str] = (),
) -> TableDiff:
    """Asks both targets about each measured row that differs, and about samples of each entry that does.

    Prices that merely follow from those, such as that of an idiom with an edited part, are not listed.
    """
    old, new = TargetTransformInfo(before), TargetTransformInfo(after)
    modules = [read_module(path, after) for path in paths]
    edited = dict.fromkeys(key for entry in _unshared_entries(before, after) for key in _sample_keys(entry))
    keys = [key for key in edited | dict.fromkeys(_unshared_rows(before, after)) if key_matches(key, only)]
    changes = [change for key in keys if (change := _price_change(old, new, key, kinds)).prices]
    changes.sort(key=lambda change: (change.key not in edited, 0 if change.key in edited else -_ratio(change)))
    reductions, flips = 0, []
    for function in (function for module in modules for function in module.functions):
        sites, _ = find_sites(function, lambda ty: old.is_opaque(ty) or new.is_opaque(ty))
        reductions += len(sites)
        for kind in kinds:
            pairs = zip(decide_sites(old, sites, kind), decide_sites(new, sites, kind), strict=True)
            flips += [_flip(function, kind, was, now) for was, now in pairs if was.choice != now.choice]
    return TableDiff(before, after, kinds, changes, reductions if modules else None, flips)


def _flip(function: Function, kind: CostKind, was: Decision, now: Decision) -> Flip:
    old, new = ({name: form.cost for name, form in decision.forms.items()} for decision in (was, now))
    place = function.module.path, function.name, was.site.root.name
    return Flip(*place, was.site.kind, kind, (was.choice, now.choice), (old, new))


def _unshared_entries(before: Target, after: Target) -> list[Entry]:
    """Also those of an operation whose entries have only changed places."""

    def written(target: Target) -> dict[str, list[object]]:
        found: dict[str, list[object]] = {}
        for entry in target.entries:
            found.setdefault(str(entry.op), []).append(entry_fields(entry))
        return found

    old, new = written(before), written(after)
    return [entry for entry in after.entries + before.entries if old.get(str(entry.op)) != new.get(str(entry.op))]


def _unshared_rows(before: Target, after: Target) -> list[str]:
    def row(target: Target, key: str) -> Row | None:
        return next((rows[key] for rows in target.measured if key in rows), None)

    own = [rows for rows in before.measured + after.measured if (rows in before.measured) != (rows in after.measured)]
    return [key for key in dict.fromkeys(key for rows in own for key in rows) if row(before, key) != row(after, key)]


def _sample_keys(entry: Entry) -> Iterator[str]:
    with contextlib.suppress(InputError):  # It can never match, which `targets check` reports.
        for types in sample_types(entry, sorted({*_LANES, *numbers_near(entry)})):
            yield row_key(operation_of(entry), types, bool(entry.uniform))


def _price_change(
    old: TargetTransformInfo, new: TargetTransformInfo, key: str, kinds: Sequence[CostKind]
) -> PriceChange:
    prices = {}
    for kind in kinds:
        was, now = (_price(tti, parse_key(key), kind) for tti in (old, new))
        if was != now and (was is None or now is None or not math.isclose(was, now)):
            prices[kind] = was, now
    return PriceChange(key, prices)


def _price(tti: TargetTransformInfo, key: RowKey, kind: CostKind) -> float | None:
    """A row answers by itself unless an entry has a say, which saves pricing the parts of thousands of idioms."""
    operation, types, uniform, loop = key
    row = None if _meets_entry(tti.target, operation) else tti.tables.row(operation, types, kind, uniform, loop)
    return (row or tti.prices(kind, uniform, loop).of(operation, *types)).value


@lru_cache(maxsize=8192)
def _meets_entry(target: Target, operation: str) -> bool:
    names = {name for word in re.split(r"[(),]+", operation) for name in generalisations(word)}
    names |= {operation, *(name.partition(".")[0] for name in names)}
    return any(str(entry.op) in names for entry in target.entries)


def _ratio(change: PriceChange) -> float:
    """One is added to both prices, so that 0 against 1 does not outrank everything."""
    return max(
        math.inf if was is None or now is None else abs(math.log((was + 1) / (now + 1)))
        for was, now in change.prices.values()
    )
