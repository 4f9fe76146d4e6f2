"""Choose each reduction's form: the cheapest that will reach the back end, and `scalar` in a tie."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.analysis.divergence import analyze_divergence
from costmodel.ir.values import Function, Value
from costmodel.tables.kinds import CostKind
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.slp.find import find_sites
from costmodel.vectorize.slp.forms import FORMS
from costmodel.vectorize.slp.graph import Node
from costmodel.vectorize.slp.search import Search, Variant
from costmodel.vectorize.slp.sites import Site

_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Decision:
    site: Site
    variants: list[Variant]
    """All that were priced. The first is the site as it is written."""
    forms: dict[str, Variant]
    """For each form that can be built, the variant that stands for it, in the order of `FORMS`."""
    best: str
    """The cheapest form that may be chosen."""
    choice: str
    """`best`, unless another was forced."""
    cleanup: bool
    """Whether InstCombine is taken to run afterwards."""

    @property
    def written(self) -> Variant:
        return self.variants[0]

    @property
    def chosen(self) -> Variant:
        return self.forms[self.choice]

    @property
    def is_rewritten(self) -> bool:
        return self.chosen is not self.written

    @property
    def eligible(self) -> dict[str, Variant]:
        return {name: form for name, form in self.forms.items() if form.survives_cleanup or not self.cleanup}

    @property
    def margin(self) -> float | None:
        """How much more the next best form costs; None if there is no other valid one."""
        others = [form.cost for name, form in self.eligible.items() if name != self.best and form.cost is not None]
        cost = self.forms[self.best].cost
        return min(others) - cost if others and cost is not None else None

    @property
    def reasons(self) -> list[str]:
        """What stands in the way of a better vector form."""
        found = [note for form in self.forms.values() for note in form.notes]
        if self.site.ordered:
            found.insert(0, "without reassoc, the terms must be taken in order")
        if not self.site.may_use_vectors:
            found.append("the function is marked noimplicitfloat")
        elif len(self.forms) == 1:
            found.append("no two terms can share a vector on this target")
        return list(dict.fromkeys(found))

    @property
    def present(self) -> Variant:
        """What reaches the back end if nothing is done."""
        is_repacked = self.cleanup and not self.written.survives_cleanup
        return self.forms.get("packed", self.written) if is_repacked else self.written

    @property
    def is_harmful(self) -> bool:
        """Vectorized, and dearer than the scalar chain that it replaced."""
        return self.present.rank > self.forms["scalar"].rank

    @property
    def is_improvable(self) -> bool:
        """In a worse form than the best. A slightly cheaper variant of the same form does not count."""
        return self.is_harmful or (self.present.form != self.best and self.present.rank > self.forms[self.best].rank)


def decide_function(
    tti: TargetTransformInfo,
    function: Function,
    kind: CostKind = CostKind.THROUGHPUT,
    *,
    cleanup: bool = True,
    force: str | None = None,
) -> list[Decision]:
    """In the order of the text. `force` names a form to choose wherever it can be built.

    Without `cleanup`, the IR is taken to go straight to the back end, so a form that InstCombine would undo may win.
    """
    return decide_sites(tti, find_sites(function, tti.is_opaque)[0], CostKind(kind), cleanup=cleanup, force=force)


def decide_sites(
    tti: TargetTransformInfo, sites: Sequence[Site], kind: CostKind, *, cleanup: bool = True, force: str | None = None
) -> list[Decision]:
    """The sites of one function.

    Reductions that share operands would each pay to keep them for the others. So all are first priced as if the
    others were rewritten too; where that proves untrue, their neighbours are priced again.
    """
    if not sites:
        return []
    divergence = analyze_divergence(sites[0].root.block.function, tti.target)

    def is_uniform(value: Value) -> bool:
        return tti.target.spec.divergence is not None and not divergence.is_divergent(value)

    searches = [Search(tti, site, kind, is_uniform) for site in sites]
    staying: set[Search] = set()
    decided: dict[Search, tuple[list[Node], Decision]] = {}
    for _ in range(_ROUNDS):
        vanishing: set[Node | None] = {node for search in searches for node in search.redone}
        vanishing -= {node for search in staying for node in search.redone}
        for search in searches:
            shared = search.shared(vanishing)
            if search not in decided or decided[search][0] != shared:
                decided[search] = shared, _choose(search.site, search.variants(shared), cleanup, force)
        unchanged = {search for search, (_, decision) in decided.items() if not decision.is_rewritten}
        if unchanged <= staying:
            break
        staying |= unchanged
    return [decided[search][1] for search in searches]


def _choose(site: Site, variants: list[Variant], cleanup: bool, force: str | None) -> Decision:
    def is_undone(variant: Variant) -> bool:
        return cleanup and not variant.survives_cleanup

    forms = {
        form: min(own, key=lambda variant: (is_undone(variant), variant.rank))
        for form in FORMS
        if (own := [variant for variant in variants if variant.form == form])
    }
    best = min(forms, key=lambda form: (is_undone(forms[form]), forms[form].rank, form not in ("scalar", site.form)))
    return Decision(site, variants, forms, best, force if force and force in forms else best, cleanup)
