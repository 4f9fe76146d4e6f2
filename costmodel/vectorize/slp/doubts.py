"""When a saving by the tables is too uncertain to change someone's code for."""

from __future__ import annotations

from costmodel.tables.kinds import CostKind
from costmodel.tti.pricing import price_function
from costmodel.vectorize.slp.search import TIE, Setting, Variant

_MOST_OF_SCALAR, _MOST_OF_VECTOR = 0.85, 0.7
"""The share of the written code's price that another form must stay under."""

_SHORT = 16
"""A vector form of up to this many instructions is one idiom or two."""


def doubt(setting: Setting, written: Variant, chosen: Variant) -> str:
    """Why `written` should stay although `chosen` is priced lower; empty if it should not.

    A short site alone is priced well. But a back end blends one with the code around it, and folds shuffles into
    their loads and users, in ways that no table row sees. So moving lanes is taken to be free as written,
    and half as dear again in our form.
    """
    if written.cost is None or chosen.cost is None:
        return ""
    items = written.price.instructions
    is_embedded, is_vector = setting.has_branches or 2 * len(items) < setting.instructions, written.form != "scalar"
    if is_embedded or (is_vector and len(items) > _SHORT and chosen.form == written.form):
        least, most = written.cost * (1 - _moving(written)), chosen.cost * (1 + _moving(chosen) / 2)
        if most > least * (_MOST_OF_VECTOR if is_vector else _MOST_OF_SCALAR):
            return "the saving is within the error of its price; --verify would measure it"
    if setting.kind is CostKind.THROUGHPUT and (is_embedded or chosen.form == written.form):
        was, now = (price_function(setting.tti, e.function, CostKind.CODE_SIZE).estimate for e in (written, chosen))
        if (now or 0) > (was or 0) + TIE:
            return "the faster form is longer"
    return ""


def _moving(variant: Variant) -> float:
    """The share of its price that goes to shuffles and inserts."""
    costs = [(item.instruction.opcode, item.cost.value or 0) for item in variant.price.instructions]
    moves = sum(cost for opcode, cost in costs if opcode in ("shufflevector", "insertelement"))
    return moves / max(sum(cost for _, cost in costs), TIE)
