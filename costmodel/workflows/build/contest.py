"""Try each edit of each function on a copy, finish it as clang would, and let the verdict pick one or none."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from costmodel.analysis.cfg import control_flow
from costmodel.errors import InputError
from costmodel.ir.extraction import extracted
from costmodel.ir.locations import source_location
from costmodel.ir.parser import parse_normalised
from costmodel.ir.types import VectorType
from costmodel.ir.values import Function, Module
from costmodel.llvm.pausing import with_use_orders
from costmodel.tables.target import Target
from costmodel.tti.info import info_of
from costmodel.vectorize.loop.plans import Recipe
from costmodel.vectorize.loop.site import loop_location
from costmodel.vectorize.reduction.verdict import NOT_CLEARLY_FASTER
from costmodel.workflows.build.edits import (
    Change,
    Edit,
    Options,
    edited,
    functions_of,
    prepared,
    with_rows_rolled,
)
from costmodel.workflows.build.loop_choices import LoopChoice, LoopChooser
from costmodel.workflows.build.records import NO_REDUCTION
from costmodel.workflows.build.screening import has_columns_to_try, has_forms_to_try, loops_to_plan
from costmodel.workflows.judge.subjects import UNMEASURED, Subject, Verdict
from costmodel.workflows.judge.versions import Version, versions_of

Resume = Callable[[str], str]
"""Runs the passes that are left on the text of a module."""

NOTHING_CHEAPER = "no other plan or form is cheaper"


@dataclass(frozen=True)
class FunctionOutcome:
    name: str
    target: Target
    source: str | None = None
    before: float | None = None
    """The cycles of a call of clang's version; None where they were not measured."""
    ours: float | None = None
    """The same for our best version, if there is one."""
    sites: list[Change] = field(default_factory=list)
    reason: str = ""
    """Why clang's version stays; empty if ours is kept."""
    edit: Edit | None = None
    """What makes our version, if that is kept."""
    fastest: Version | None = None
    """Whichever is kept, if it was compiled."""

    @property
    def kept(self) -> str:
        return "clang" if self.reason else "ours"

    @property
    def after(self) -> float | None:
        return self.before if self.reason else self.ours

    @property
    def gain(self) -> float:
        return self.before / self.after if self.before and self.after else 1.0


@dataclass(frozen=True)
class _Entry:
    """One edit for each of some functions."""

    edits: Mapping[str, Edit]
    changes: Mapping[str, list[Change]]
    module: Module


_Judged = tuple[Verdict, _Entry, Version | None]


def contest(
    module: Module, names: Sequence[str], target: Target, resume: Resume, options: Options, *, complete: bool = False
) -> list[FunctionOutcome]:
    """No function's outcome depends on the others. Unless it is to be `complete`, only what we change is measured.

    If a tool fails on the functions together, they are tried in halves.
    """
    try:
        return _Contest(module, names, target, resume, options, complete).outcomes() if names else []
    except InputError as error:
        if len(names) == 1:
            options.warn(f"left {names[0]} alone: {error.message}")
            return [FunctionOutcome(names[0], target, reason=f"ours {UNMEASURED}")]
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    return [each for half in halves for each in contest(module, half, target, resume, options, complete=complete)]


class _Contest:
    def __init__(
        self, module: Module, names: Sequence[str], target: Target, resume: Resume, options: Options, complete: bool
    ) -> None:
        self._names, self._target, self._resume, self._options, self._complete = (
            names,
            target,
            resume,
            options,
            complete,
        )
        self._paused = module.paused
        self._copy = parse_normalised(extracted(module, names, debug_info=complete), module.path)
        self._allowed = [name for name in names if not _lacks_features(self._copy.symbols[name], target)]
        self._prepared = prepared(self._copy, self._allowed, target)
        self._with_forms = [name for name in self._allowed if has_forms_to_try(self._copy.symbols[name])]
        self._rolled = with_rows_rolled(self._prepared, self._allowed)
        functions = functions_of(self._rolled, self._allowed)
        loops = [cycle for each in functions for cycle in loops_to_plan(each, options.whole_arrays)]
        self._with_loops = {each.header.function.name for each in loops}
        self._loops = LoopChooser(info_of(target), options)
        self._subjects: dict[str, Subject] = {}
        self._untried: dict[str, str] = {}
        """Why the edits of some functions were not compiled."""
        self._planned: dict[str, list[LoopChoice]] = {}
        for loop in self._loops.choices(loops):
            self._planned.setdefault(loop.site.function.name, []).append(loop)

    def _finished(self, module: Module, names: Collection[str], paused: str = "") -> Module:
        """Unedited functions compile as they do in clang only with the orders of uses that they had when `paused`."""
        text = self._resume(with_use_orders(extracted(module, names), paused))
        return parse_normalised(text, module.path, bodies=False)

    def _entry(self, loops: Mapping[str, Sequence[LoopChoice]], *, keeps_scalar: bool = False) -> Iterator[_Entry]:
        edits = {name: Edit(_recipes(own), name in self._with_forms, keeps_scalar) for name, own in loops.items()}
        return self._entry_of(edits, loops)

    def _entry_of(self, edits: Mapping[str, Edit], loops: Mapping[str, Sequence[LoopChoice]]) -> Iterator[_Entry]:
        module, forms = edited(self._prepared, edits, self._target, self._options)
        changes = {name: own for name in edits if (own := [*map(_change, loops.get(name, ())), *forms[name]])}
        if not self._complete:
            idle = {f.name for f in functions_of(module, changes) if self._is_idle(f, edits[f.name])}
            self._untried |= dict.fromkeys(idle, f"ours {NOT_CLEARLY_FASTER}")
            changes = {name: own for name, own in changes.items() if name not in idle}
        if changes:
            yield _Entry(edits, changes, self._finished(module, changes))

    def _is_idle(self, function: Function, edit: Edit) -> bool:
        """Whether the edit changes only code that hardly runs. Keeping code scalar changes it only later."""
        is_scalar = edit.keeps_scalar or any(recipe is None for _, recipe in edit.plans)
        return not is_scalar and self._subject(function.name).runs_like(function)

    def _entries(self) -> Iterator[_Entry]:
        """Forms alone; every plan; those but for loops of a fixed length, which may do better unrolled; and columns."""
        yield from self._entry(dict.fromkeys(self._with_forms, ()))
        yield from self._entry(self._planned)
        open_ended = {name: [e for e in own if not e.site.constant_trips] for name, own in self._planned.items()}
        yield from self._entry({name: own for name, own in open_ended.items() if own and own != self._planned[name]})
        nests = [each.name for each in functions_of(self._rolled, self._allowed) if has_columns_to_try(each)]
        yield from self._entry_of(dict.fromkeys(nests, Edit((), False, False, has_columns=True)), {})

    def outcomes(self) -> list[FunctionOutcome]:
        entries = list(self._entries())
        straight = [name for name in self._with_forms if not control_flow(self._copy.symbols[name]).nest.cycles]
        changed = {name for entry in entries for name in entry.changes}
        wanted = [name for name in self._names if self._complete or name in changed or name in straight]
        baseline = self._finished(self._copy, wanted, self._paused) if wanted else self._copy
        packed = [each.name for each in functions_of(baseline, straight) if _has_vectors(each)]
        entries += self._entry(dict.fromkeys(packed, ()), keeps_scalar=True)
        before, judged = self._judged(baseline, entries, self._names if self._complete else ())
        best = {name: _best(own) for name, own in judged.items()}
        self._retry_for_short_loops(baseline, best)
        return [self._outcome(name, before.get(name), best.get(name)) for name in self._names]

    def _retry_for_short_loops(self, baseline: Module, best: dict[str, _Judged]) -> None:
        """Plans that lose only on those give way to others. If these lose too, they go behind a test of the count."""
        lengths = {name: found.safe_length for name, (found, _, _) in best.items() if name in self._planned}
        last: dict[str, list[LoopChoice]] = {}
        for may_switch in (True, False):
            again = {
                name: [self._loops.for_short_loops(each, trips, may_switch=may_switch) for each in self._planned[name]]
                for name, trips in lengths.items()
                if trips and best[name][0].shortfall
            }
            last = {name: own for name, own in again.items() if own != last.get(name)}
            for name, judged in self._judged(baseline, list(self._entry(last)), ())[1].items():
                best[name] = _best([best[name], *judged])

    def _subject(self, name: str) -> Subject:
        if name not in self._subjects:
            [function] = functions_of(self._rolled, [name])
            self._subjects[name] = Subject.of(function, self._planned.get(name, ()), self._options.trip_count)
        return self._subjects[name]

    def _judged(
        self, baseline: Module, entries: Sequence[_Entry], others: Sequence[str]
    ) -> tuple[dict[str, Version], dict[str, list[_Judged]]]:
        """clang's versions of the functions that change and of the `others`, and the verdict on each of ours."""
        names = {*others, *(name for entry in entries for name in entry.changes)}
        large = {name for name in names if len(baseline.symbols[name].body_lines) > self._options.most_lines}
        self._untried |= dict.fromkeys(large, "it is too large to try, unless --only names it")
        names -= large
        before, *after = versions_of([baseline, *(each.module for each in entries)], names, self._target)
        judged: dict[str, list[_Judged]] = {}
        for entry, versions in zip(entries, after, strict=True):
            for name in (each for each in entry.changes if each in names):
                verdict = self._subject(name).judge(before.get(name), versions.get(name))
                judged.setdefault(name, []).append((verdict, entry, versions.get(name)))
        return before, judged

    def _outcome(self, name: str, baseline: Version | None, best: _Judged | None) -> FunctionOutcome:
        before, source = (
            self._subject(name).cycles(baseline) if baseline else None,
            _declared_at(self._copy.symbols[name]),
        )
        outcome = FunctionOutcome(name, self._target, source, before, fastest=baseline)
        if name not in self._allowed:
            return replace(outcome, reason=f"it may not use all the features of {self._target.name}")
        if best is None and name in self._untried:
            return replace(outcome, reason=self._untried[name])
        if best is None:
            was_tried = name in self._with_forms or name in self._with_loops
            return replace(outcome, reason=NOTHING_CHEAPER if was_tried else NO_REDUCTION)
        verdict, entry, version = best
        outcome = replace(outcome, ours=verdict.after, sites=entry.changes[name])
        if verdict.shortfall:
            return replace(outcome, reason=f"ours {verdict.shortfall}")
        return replace(outcome, edit=entry.edits[name], fastest=version)


def _best(judged: Sequence[_Judged]) -> _Judged:
    return max(judged, key=lambda each: (not each[0].shortfall, each[0].gain))


def with_winners(module: Module, outcomes: Sequence[FunctionOutcome], options: Options) -> Module:
    """The real module, with the edit of each function that has one."""
    for target in dict.fromkeys(each.target for each in outcomes):
        if edits := {each.name: each.edit for each in outcomes if each.edit is not None and each.target is target}:
            module = edited(prepared(module, edits, target), edits, target, options)[0]
    return module


def _recipes(loops: Sequence[LoopChoice]) -> list[tuple[int, Recipe | None]]:
    return [(each.site.cycle.header.index, each.recipe) for each in loops]


def _change(loop: LoopChoice) -> Change:
    kinds, place = ", ".join(dict.fromkeys(root.kind for root in loop.site.roots)), loop_location(loop.site.cycle)
    return Change(kinds, loop.name, True, place and str(place))


def _has_vectors(function: Function) -> bool:
    return any(isinstance(each.type, VectorType) for each in function.instructions())


def _lacks_features(function: Function, target: Target) -> bool:
    """The nearest table may be of a machine with instructions that the function must not use."""
    own = function.attributes.get("target-features")
    needed = [feature for feature in target.llvm.features.split(",") if feature.startswith("+")]
    return own is not None and not set(needed) <= set(own.split(","))


def _declared_at(function: Function) -> str | None:
    place = next(filter(None, map(source_location, function.instructions())), None)
    return f"{place.file}:{place.line}" if place else None
