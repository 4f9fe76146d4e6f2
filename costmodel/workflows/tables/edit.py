"""Setting a price so that it takes effect: the entry must fit real queries, and idioms may still hide it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from costmodel import files
from costmodel.errors import InputError
from costmodel.tables.editing import Edit, Selector, set_price
from costmodel.tables.kinds import CostKind
from costmodel.tti.idioms import hiding_idioms
from costmodel.tti.info import TargetTransformInfo
from costmodel.workflows.tables.check import entry_problems
from costmodel.workflows.tables.samples import operation_of, sample_types


def set_checked_price(
    name: files.PathLike, selector: Selector, value: str, kinds: Sequence[CostKind] = (), *, source: str = ""
) -> tuple[Edit, list[str]]:
    """The edit, and the idioms that are priced as a whole, so that code which matches them ignores it."""
    edit = set_price(name, selector, value, kinds, source=source, vet=entry_problems)
    assert edit.after
    tti, operation = TargetTransformInfo(edit.target), str(operation_of(edit.after))
    hiding: dict[str, None] = {}
    with contextlib.suppress(InputError):  # A target that has yet to be calibrated has no idioms.
        for types in sample_types(edit.after, [8, 4]):
            hiding |= dict.fromkeys(hiding_idioms(tti, operation, types))
    return edit, list(hiding)
