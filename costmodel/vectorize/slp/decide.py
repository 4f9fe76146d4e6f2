"""Choose each reduction's form: the cheapest that will reach the back end, and `scalar` in a tie."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from costmodel.errors import InputError
from costmodel.ir.values import Function, Value
from costmodel.tables.kinds import CostKind
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.reduction.verdict import Trial, shortfall
from costmodel.vectorize.slp.find import find_sites
from costmodel.vectorize.slp.forms import FORMS
from costmodel.vectorize.slp.search import Search, Setting, Variant, search_for
from costmodel.vectorize.slp.sites import Site

_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Decision:
    site: Site
    setting: Setting
    variants: list[Variant]
    """All that were priced. The first is the site as it is written."""
    cleanup: bool = True
    """Whether InstCombine is taken to run afterwards."""
    force: str | None = None
    real: Mapping[Variant, float | None] = field(default_factory=dict)
    """What was measured of the compiled forms, which then decides. None is a form that does not compile."""
    veto: str = ""
    """Why the site stays as it is, whatever its forms cost alone."""

    def cost(self, variant: Variant) -> float | None:
        """What the decision goes by."""
        return self.real.get(variant) if self.real else variant.cost

    def _rank(self, variant: Variant) -> tuple[bool, float]:
        real = self.real.get(variant)
        is_undone = self.cleanup and not variant.survives_cleanup
        if not self.real:
            return is_undone, variant.rank
        return is_undone or real is None, math.inf if real is None else real

    @property
    def function(self) -> Function:
        return self.site.root.block.function

    @property
    def written(self) -> Variant:
        return self.variants[0]

    @cached_property
    def forms(self) -> dict[str, Variant]:
        """For each form that can be built, the variant that stands for it, in the order of `FORMS`."""
        listed = [each for each in self.variants if each in self.real] if self.real else self.variants
        forms = {form: min(own, key=self._rank) for form in FORMS if (own := [e for e in listed if e.form == form])}
        return forms | {self.site.form: self.written} if self.veto else forms

    @cached_property
    def best(self) -> str:
        """The cheapest form that may be chosen."""
        if self.veto:
            return self.site.form
        usable = [name for name, form in self.forms.items() if form is self.written or self._compiles(form)]
        ties = (self.site.form, "scalar") if self.real else ("scalar", self.site.form)
        return min(usable, key=lambda name: (*self._rank(self.forms[name]), *(name != each for each in ties)))

    def _compiles(self, variant: Variant) -> bool:
        return not self.real or self.real[variant] is not None

    @property
    def choice(self) -> str:
        """`best`, unless another was forced."""
        forced = self.forms.get(self.force or "")
        return forced.form if forced and self._compiles(forced) and not self.veto else self.best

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
        costs = [self.cost(form) for name, form in self.eligible.items() if name != self.best]
        others, cost = [each for each in costs if each is not None], self.cost(self.forms[self.best])
        return min(others) - cost if others and cost is not None and not self.veto else None

    @property
    def reasons(self) -> list[str]:
        """What stands in the way of a better vector form."""
        found = [self.veto] * bool(self.veto) + [note for form in self.forms.values() for note in form.notes]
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

    def excess(self, form: str) -> float:
        """How much more the site costs as it stands than in `form`, if it does."""
        if self.veto or not self._compiles(self.forms[form]):
            return 0.0
        present, other = self._rank(self.present)[1], self._rank(self.forms[form])[1]
        return present - other if present > other else 0.0

    @property
    def is_harmful(self) -> bool:
        """Vectorized, and dearer than the scalar chain that it replaced."""
        return self.excess("scalar") > 0

    @property
    def is_improvable(self) -> bool:
        """In a worse form than the best. A slightly cheaper variant of the same form does not count."""
        return self.is_harmful or (self.present.form != self.best and self.excess(self.best) > 0)

    @property
    def counts(self) -> bool:
        """A piece of a loop is left to the loop, unless its vectors do harm."""
        return not self.site.is_piece or self.is_harmful

    def vetoed(self, reason: str) -> Decision:
        return replace(self, veto=reason)


def _doubt(decision: Decision) -> str:
    """Why a site should stay although another form is priced lower; empty if it should not.

    A site that is its whole function is priced well. But a back end blends any other with the code around it, and
    folds the shuffles of vector code into their loads and users, in ways that no table row sees.
    """
    setting, written, chosen = decision.setting, decision.written, decision.chosen
    is_embedded = setting.has_branches or 2 * len(written.price.instructions) < setting.instructions
    if written.cost is None or chosen.cost is None or not (is_embedded or chosen.form == written.form):
        return ""
    is_unclear = shortfall([Trial.of(written.cost, chosen.cost)])
    return "the saving is within the error of its price; --verify would measure it" if is_unclear else ""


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
    decisions = decide_sites(tti, find_sites(function, tti.is_opaque)[0], CostKind(kind), cleanup=cleanup, force=force)
    return [decision for decision in decisions if decision.counts]


def decide_sites(
    tti: TargetTransformInfo,
    sites: Sequence[Site],
    kind: CostKind,
    *,
    cleanup: bool = True,
    force: str | None = None,
    cautious: bool = True,
    failed: Callable[[Site, Exception], None] | None = None,
) -> list[Decision]:
    """The sites of one function. With `failed`, a site that meets a bug of ours is told to that and left out.

    Where the result will be measured, there is no need to be `cautious` about small savings.

    Reductions that share operands would each pay to keep them for the others. So all are first priced as if the
    others were rewritten too; where that proves untrue, their neighbours are priced again.
    """
    if not sites:
        return []
    setting = Setting(tti, sites, kind)
    searches: dict[Site, Search] = {}
    decided: dict[Site, tuple[list[Value], Decision]] = {}

    def attempt(step: Callable[[Site], None], site: Site) -> None:
        try:
            step(site)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if failed is None:
                raise
            searches.pop(site, None)
            failed(site, error)

    def start(site: Site) -> None:
        searches[site] = search_for(setting, site)

    def decide(site: Site) -> None:
        shared = searches[site].shared(vanishing)
        if site not in decided or decided[site][0] != shared:
            decision = Decision(site, setting, searches[site].variants(shared), cleanup, force)
            if cautious and decision.is_rewritten and not force and decision.present is decision.written:
                decision = decision.vetoed(_doubt(decision))
            decided[site] = shared, decision

    for site in sites:
        attempt(start, site)
    staying: set[Site] = set()
    for _ in range(_ROUNDS):
        vanishing: set[Value | None] = {node for search in searches.values() for node in search.redone}
        vanishing -= {node for site in staying & searches.keys() for node in searches[site].redone}
        for site in list(searches):
            attempt(decide, site)
        unchanged = {site for site in searches if not (decided[site][1].is_rewritten and decided[site][1].counts)}
        if unchanged <= staying:
            break
        staying |= unchanged
    return [decided[site][1] for site in searches]
