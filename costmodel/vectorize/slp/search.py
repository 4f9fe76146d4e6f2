"""Price the variants of one site. The search changes one choice of a `Choices` at a time and keeps what is cheaper.

| choice | variants | in a form's `shape` |
| groups | like terms together, each run of neighbours apart, or all terms in one vector | |
| widths | the whole group, powers of two, one register; the rest smaller, scalar or overlapping | `+ 4 scalar` |
| combining | lane by lane and then one reduction, or each vector reduced apart | `3 of <4 x i32>`, `3 x <4 x i32>` |
| element | the result's type, or any narrower one that holds it | `narrow terms` |
| loads with gaps | inserted, one wide load, two that overlap, or masked, gathered or strided | `strided loads` |
| a dear intrinsic | the halves of a product or a float extreme joined first | `halved to 4` |
| results stored side by side | in a lane each, by rows, or each apart | `joined in pairs`, `transposed` |
| unlike operands | inserted where they start to differ, or only the finished terms | `lanes inserted` |
"""

from __future__ import annotations

import math
import re
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from costmodel.analysis.divergence import analyze_divergence
from costmodel.analysis.pressure import registers_across
from costmodel.ir.meaning import FLOAT_MIN_MAX
from costmodel.ir.printer import print_function
from costmodel.ir.types import I1, IntType
from costmodel.ir.values import Function, Instruction, Value
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import FunctionPrice, price_function
from costmodel.vectorize.reduction.kinds import MASK_KINDS
from costmodel.vectorize.slp import forms
from costmodel.vectorize.slp.forms import Built, Choices
from costmodel.vectorize.slp.graph import (
    make,
    uses,
)
from costmodel.vectorize.slp.groups import flag_grouping, flag_steps, groupings, splits
from costmodel.vectorize.slp.loads import STRATEGIES
from costmodel.vectorize.slp.lowering import Frame, Lowered, lower
from costmodel.vectorize.slp.siblings import Siblings, across, by_rows
from costmodel.vectorize.slp.sites import Site

TIE = 1e-6
"""Prices closer than this are equal."""

_DEAR = (*FLOAT_MIN_MAX, "mul", "fmul")
"""Operators whose reduction intrinsic some back ends expand badly."""

_FEW_TERMS, _HOPELESS = 16, 1.3
"""A longer site whose lanes are inserted is not searched on, if it starts this many times as dear as the best."""

_MANY_TERMS = 64
"""A larger site gets one round of the search, where a smaller gets two."""


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to compute a site."""

    form: str
    shape: str
    cost: float | None
    """None if the target cannot do it."""
    survives_cleanup: bool
    """False if InstCombine would turn it into the packed form."""
    lowered: Lowered = field(repr=False)
    price: FunctionPrice = field(repr=False)
    live: Mapping[str, int]
    """The registers that the code around the site holds."""
    results: list[Value] = field(repr=False)
    extracts: Mapping[Value, Value] = field(default_factory=dict, repr=False)
    """For a scalar that has other users, the extract that takes its place."""
    notes: tuple[str, ...] = ()

    @property
    def function(self) -> Function:
        """The site as a function of its own, which is what was priced."""
        return self.lowered.build.function

    @cached_property
    def text(self) -> str:
        return print_function(self.function)

    @property
    def rank(self) -> float:
        return math.inf if self.cost is None else round(self.cost / TIE) * TIE


class Setting:
    """What the searches of one function's sites share."""

    def __init__(self, tti: TargetTransformInfo, sites: Sequence[Site], kind: CostKind) -> None:
        self.tti, self.kind = tti, kind
        function = sites[0].root.block.function
        self.legal_integers = _legal_integers(tti.target, function)
        self._divergence = analyze_divergence(function, tti.target)
        features = function.attributes.get("target-features")
        needs = {f"+{each}" for each in tti.target.spec.types.scalable_needs} if features else set()
        lacks_them = bool(needs and features and needs.isdisjoint(features.split(",")))
        is_own = tti.target.is_for(function.module.triple)
        self.has_strided_loads = tti.target.spec.types.strided_loads and not (is_own and lacks_them)
        self.has_branches = len(function.blocks) > 1
        vectors = [each.bits for each in tti.target.spec.registers.values() if "vector" in each.holds]
        self.register_bits = max(vectors, default=0)
        self.instructions = sum(len(block.instructions) for block in function.blocks)
        passing = registers_across({site.replaced[-1] for site in sites}, tti.target, self._divergence)
        # Beyond half of a class, a back end would rather spill what only passes by.
        most = {name: each.count // 2 for name, each in tti.target.spec.registers.items()}
        self.live = {place: {name: min(held[name], most[name]) for name in held} for place, held in passing.items()}

    def is_uniform(self, value: Value) -> bool:
        return self.tti.target.spec.divergence is not None and not self._divergence.is_divergent(value)


def _legal_integers(target: Target, function: Function) -> set[int]:
    """The widths that InstCombine calls legal: those of the data layout, if the module was written for this target."""
    module = function.module
    listed = re.search(r"(?:^|-)n(\d+(?::\d+)*)", module.data_layout)
    if listed and target.is_for(module.triple):
        return set(map(int, listed[1].split(":")))
    return {int(name[1:]) for name in map(str, target.spec.types.scalars) if re.fullmatch(r"i\d+", name)} - {1}


def search_for(setting: Setting, site: Site) -> Search:
    return _FamilySearch(setting, site) if isinstance(site, Siblings) else Search(setting, site)


class Search:
    def __init__(self, setting: Setting, site: Site) -> None:
        self.site, self._setting = site, setting
        self._tti = tti = setting.tti
        types = tti.target.spec.types
        self._strategies = [each for each in STRATEGIES if each != "strided" or setting.has_strided_loads]
        if site.kind in MASK_KINDS.values():
            # InstCombine would move the shuffle behind the compare, and back ends take such a mask apart by lanes.
            self._strategies.remove("masked")
        self._groupings = groupings(site) if types.vector_bits and site.may_use_vectors else []
        self._flags = flag_grouping(site) if self._groupings else None
        self._steps = set(site.steps)
        self._built: dict[Choices, Built] = {}
        self.redone = self._redone()
        """The steps, and whatever else another form would compute in another way."""
        self.inside = site.scope.owned(self.redone)
        """The instructions that the site's price covers: `redone`, and the operands that only those use."""

    def _build(self, plan: Choices) -> Built:
        if plan not in self._built:
            self._built[plan] = forms.build(self.site, plan, self._setting.legal_integers)
        return self._built[plan]

    def _redone(self) -> set[Value]:
        site, scope = self.site, self.site.scope
        redone = set(site.steps)
        if site.form != "scalar":
            redone.update(scope.unpacker.taken_apart(site.steps))
        for grouping in self._groupings:
            bundler = self._build(Choices("reduce", grouping)).bundler
            redone |= bundler.covered
            for loads in {"gathered", "strided"}.intersection(self._strategies if bundler.has_gaps else ()):
                redone |= self._build(Choices("reduce", grouping, loads=loads)).bundler.covered
        if self._flags:
            redone |= self._build(Choices("packed", self._flags)).bundler.covered | flag_steps(self._flags)
        return {node for node in redone if node.origin and node.op != "input"}

    def _results(self) -> Container[Value]:
        return self.site.results

    def _users(self, node: Value) -> list[Value | None]:
        return self.site.scope.users(node)

    def shared(self, vanishing: Container[Value | None]) -> list[Value]:
        """The site's instructions that have other users, not counting those in `vanishing`."""
        results = self._results()
        found = [
            node
            for node in self.inside
            if node not in results
            and any(user not in self.inside and user not in vanishing for user in self._users(node))
        ]
        return sorted(found, key=lambda node: node.origin.index if isinstance(node.origin, Instruction) else 0)

    def variants(self, shared: Sequence[Value]) -> list[Variant]:
        """The site as it is written, then every other variant that was priced."""
        site = self.site
        self._start(shared)
        if site.form != "scalar":
            self._price("scalar", "unpacked", [forms.scalar_chain(site)])
        if counted := forms.population_count(site):
            self._price("packed", "the bits of a word", [counted])
        for form in ("packed", "reduce"):
            usable = [each for each in self._groupings if form == "reduce" or forms.can_pack(site, each)]
            usable += [self._flags] if self._flags and form == "packed" else []
            if usable:
                self._descend([Choices(form, grouping) for grouping in usable])
        return list(self._priced.values())

    def _start(self, shared: Sequence[Value]) -> None:
        site = self.site
        self._frame = Frame(self.inside, site.root, self._setting.is_uniform)
        self._shared = shared
        self._priced: dict[Hashable, Variant] = {}
        self._ranks: dict[Choices, float] = {}
        self._price(site.form, "as written", site.results)

    def _price(
        self,
        form: str,
        shape: str,
        results: list[Value],
        extracts: Mapping[Value, Value] = {},
        notes: Sequence[str] = (),
    ) -> Variant:
        lowered = lower(self._frame, results, [extracts.get(node, node) for node in self._shared])
        if (key := lowered.key) not in self._priced:
            live = self._setting.live.get(self.site.replaced[-1], {})
            price = price_function(self._tti, lowered.build.function, self._setting.kind, live=live)
            survives = forms.survives_cleanup(results, self._steps)
            described = form, shape, price.estimate, survives
            self._priced[key] = Variant(*described, lowered, price, live, results, extracts, tuple(notes))
        return self._priced[key]

    def _rank(self, plan: Choices) -> float:
        if plan not in self._ranks:
            self._ranks[plan] = self._try(plan)
        return self._ranks[plan]

    def _try(self, plan: Choices) -> float:
        built = self._build(plan)
        if built.bundler.widest_join > self._setting.register_bits:
            return math.inf  # Nothing is gained by joining rows beyond a register, and it can cost a move for each.
        notes, places = list(built.bundler.notes), built.bundler.places
        if not self._shared:
            return self._price(plan.form, built.shape, [built.result], {}, notes).rank
        options: list[tuple[str, dict[Value, Value]]] = [(f"{len(self._shared)} kept for other users", {})]
        extracts = {node: make.extract(*places[node]) for node in self._shared if self._can_extract(node, built)}
        if extracts:
            options.append((f"{len(extracts)} extracted for other users", extracts))
        return min(
            self._price(plan.form, f"{built.shape}, {how}", [built.result], each, notes).rank for how, each in options
        )

    def _can_extract(self, node: Value, built: Built) -> bool:
        """The vector exists only from the root on, so no other user may come before that."""
        site, scalar = self.site, node.origin
        if node not in built.bundler.covered or node not in built.bundler.places or not isinstance(scalar, Instruction):
            return False
        return scalar.name not in scalar.block.function.module.types and all(
            comes_after(user, site.root) or site.scope.nodes.get(user) in self.inside for user in scalar.users
        )

    def _descend(self, starts: list[Choices]) -> None:
        if self.site.lanes > _FEW_TERMS:
            starts = [plan for plan in starts if not self._is_inserted(plan)] or starts
        best = min(starts, key=self._rank)
        if self.site.lanes > _FEW_TERMS and self._is_inserted(best):
            best = min([best, *self._depths(best)], key=self._rank)
            if self._rank(best) > _HOPELESS * min(each.rank for each in self._priced.values()):
                return
        for _ in range(1 if self.site.lanes > _MANY_TERMS else 2):
            before = best
            for neighbours in (self._load_strategies, self._widths, self._splits, self._depths, self._halvings):
                best = min([best, *neighbours(best)], key=self._rank)
            if best == before:
                break

    def _is_inserted(self, plan: Choices) -> bool:
        """Whether it builds vectors from scalars, and no other way to load them would help."""
        bundler = self._build(plan).bundler
        return "inserted" in bundler.traits and not bundler.has_gaps

    def _load_strategies(self, plan: Choices) -> Iterator[Choices]:
        bundler = self._build(plan._replace(shallow=False)).bundler
        for strategy in self._strategies if bundler.has_gaps else ():
            yield plan._replace(loads=strategy, shallow=False)

    def _widths(self, plan: Choices) -> Iterator[Choices]:
        """Only those that can differ: a narrower result must at least hold a term."""
        ty, bundler = self.site.result.type, self._build(plan).bundler
        if not isinstance(ty, IntType):
            return
        needed = min(bundler.range([term.node for term in group]).bits for group in plan.grouping.groups)
        narrower = [bits for bits in (8, 16, 32) if needed <= bits < ty.bits and plan.form == "reduce"]
        can_narrow = bool(narrower and needed > 1) or len(bundler.elements - {I1}) > 1
        for least_bits in (0, *narrower):
            for narrow in {False, can_narrow}:
                yield plan._replace(narrow=narrow, least_bits=least_bits)

    def _splits(self, plan: Choices) -> Iterator[Choices]:
        spec = self._tti.target.spec
        legal = set(map(str, spec.types.vector_elements))
        sizes = [ty.bits for ty in self._build(plan).bundler.elements if ty.text in legal]
        registers = {
            max(spec.types.vector_bits),
            *(each.bits for each in spec.registers.values() if "vector" in each.holds),
        }
        widths = {bits // size for bits in registers for size in (min(sizes), max(sizes))} if sizes else set()
        least = 4 if I1 in self._build(plan).bundler.elements and max(sizes, default=0) < 64 else 2
        for split in splits(self.site, plan.grouping, sorted((w for w in widths if w >= least), reverse=True)):
            yield plan._replace(split=split)
            if split.combine == "apart":  # A whole vector's reduction may be one instruction, at its terms' own width.
                yield plan._replace(split=split, narrow=False, least_bits=0)

    def _depths(self, plan: Choices) -> Iterator[Choices]:
        if self._shared or "inserted" in self._build(plan).bundler.traits:
            yield plan._replace(shallow=not plan.shallow)

    def _halvings(self, plan: Choices) -> Iterator[Choices]:
        if self.site.op in _DEAR and not self.site.ordered:
            yield from (plan._replace(halved=lanes) for lanes in (1, 4))


class _FamilySearch(Search):
    """All the members and their stores in one price."""

    def __init__(self, setting: Setting, site: Siblings) -> None:
        self._family = site
        self._members = [Search(setting, member) for member in site.members]
        super().__init__(setting, site)

    def _redone(self) -> set[Value]:
        self._together = list(self._joint_forms()) if self._groupings else []
        covered = {node for built in self._together for node in built.bundler.covered if node.origin}
        redone = covered.union(self._family.stores, *(member.redone for member in self._members))
        return {node for node in redone if node.op != "input"}

    def _joint_forms(self) -> Iterator[Built]:
        for loads in self._strategies:
            found = [across(self._family, loads), *(by_rows(self._family, loads, pairwise=p) for p in (True, False))]
            yield from filter(None, found)
            if not any(built and built.bundler.has_gaps for built in found):
                return

    def _results(self) -> Container[Value]:
        return {*self._family.stores, *(member.result for member in self._family.members)}

    def _users(self, node: Value) -> list[Value | None]:
        stores, nodes = {store.origin: store for store in self._family.stores}, self.site.scope.nodes
        return [stores.get(user) or nodes.get(user) for user in uses(node)]

    def variants(self, shared: Sequence[Value]) -> list[Variant]:
        family = self._family
        self._start(shared)
        for built in self._together:
            self._price("reduce", built.shape, family.stored([built.result]), {}, list(built.bundler.notes))
        alone = [[each for each in member.variants([]) if each.form == "reduce"] for member in self._members]
        if all(alone):
            best = [min(variants, key=lambda variant: variant.rank) for variants in alone]
            self._price("reduce", f"{best[0].shape}, each apart", family.stored([each.results[0] for each in best]))
        return list(self._priced.values())


def comes_after(user: Instruction, root: Instruction) -> bool:
    """Whether a user of a value in the root's block can use one that is defined at the root instead."""
    return user.block is not root.block or user.opcode == "phi" or user.index > root.index
