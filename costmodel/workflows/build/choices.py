"""What `cc` does to each function of a file: its edit, and its versions for newer processors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from costmodel.errors import InputError
from costmodel.ir.extraction import extracted
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Module
from costmodel.llvm.machine import architecture
from costmodel.llvm.tools import Tool
from costmodel.tables.selection import shared_request
from costmodel.tables.target import Target
from costmodel.vectorize.reduction.verdict import Trial, shortfall
from costmodel.workflows.build import dispatch
from costmodel.workflows.build.contest import FunctionOutcome, Resume, contest, with_winners
from costmodel.workflows.build.edits import Edit, Options, functions_of
from costmodel.workflows.build.processors import Processor, processors_for
from costmodel.workflows.build.records import Choice
from costmodel.workflows.build.settings import Settings, SettingsError
from costmodel.workflows.judge.subjects import Subject
from costmodel.workflows.judge.versions import Version, versions_of

_STUB_CYCLES = 2.0
"""Of the load, the test and the jump that choose a version."""


class Chooser:
    def __init__(self, module: Module, settings: Settings, clang: Tool, options: Options) -> None:
        self._module, self._options = module, options
        self._request = shared_request(settings.target)
        try:
            self._processors = processors_for(settings.dispatch, module.triple, clang)
            for target in self._request.targets() if settings.target else ():
                if not target.is_for(module.triple):
                    raise InputError(f"the table {target.name} is not for {architecture(module.triple)}")
        except InputError as error:
            raise SettingsError(error.message, error.path, error.line) from None

    def _targets(self, names: Sequence[str]) -> list[tuple[Target, list[str]]]:
        assigned = self._request.assign(self._module, [self._module.symbols[name] for name in names])
        return [(target, [each.name for each in functions]) for target, functions in assigned]

    def choose(self, names: Sequence[str], resume: Resume) -> dict[str, Choice]:
        outcomes = {
            each.name: each
            for target, own in self._targets(names)
            for each in contest(self._module, own, target, resume, self._options, complete=bool(self._processors))
        }
        found = {name: Choice(each.reason, each.before, each.ours, each.edit, []) for name, each in outcomes.items()}
        kept: dict[str, list[tuple[Processor, FunctionOutcome]]] = {name: [] for name in names}
        for processor in self._processors:
            able = [f.name for f in functions_of(self._module, names) if dispatch.can_widen(f, processor)]
            # On this processor, the stub would otherwise pick the newest version whose features it has.
            others = {n: [outcomes[n], *(e for p, e in kept[n] if p.features <= processor.features)][-1] for n in able}
            for outcome, before, after in self._wider(processor, others, resume):
                kept[outcome.name].append((processor, outcome))
                found[outcome.name].versions.append((processor.name, before, after, outcome.edit))
        return found

    def _wider(
        self, processor: Processor, others: Mapping[str, FunctionOutcome], resume: Resume
    ) -> list[tuple[FunctionOutcome, float, float]]:
        """The functions that gain by the processor's features, with their cycles on it without those and with."""
        copy = parse_normalised(extracted(self._module, others), self._module.path)
        copy, found = dispatch.widened(copy, dict.fromkeys(others, processor)), []
        outcomes = contest(copy, list(others), processor.target, resume, self._options, complete=True)
        baselines = {name: each.fastest.function.module for name, each in others.items() if each.fastest}
        timed: dict[str, Version] = {}
        for module in dict.fromkeys(baselines.values()):
            timed |= versions_of([module], [n for n in baselines if baselines[n] is module], processor.target)[0]
        for outcome in outcomes:
            subject = Subject.of(functions_of(copy, [outcome.name])[0])
            verdict = subject.judge(timed.get(outcome.name), outcome.fastest, overhead=_STUB_CYCLES)
            before, after = verdict.before or 0.0, verdict.after or 0.0
            # Wider vectors may lose on a few elements, as they do under -march. The user has asked for them.
            if verdict.trials and verdict.gain >= 1 and not shortfall([Trial.of(before, after)]):
                found.append((outcome, before, after))
        return found

    def applied(self, choices: Mapping[str, Choice]) -> str:
        """The module's text with these choices made."""
        named = {each.name: each for each in self._processors}
        wider = {name: [named[cpu] for cpu, *_ in each.versions] for name, each in choices.items() if each.versions}
        edits = [(target, name, choices[name].edit) for target, own in self._targets(list(choices)) for name in own]
        edits += (
            (named[cpu].target, dispatch.version_name(name, named[cpu]), edit)
            for name, each in choices.items()
            for cpu, _, _, edit in each.versions
        )
        outcomes = [FunctionOutcome(name, target, edit=edit and Edit(*edit)) for target, name, edit in edits]
        module = with_winners(dispatch.with_versions(self._module, wider), outcomes, self._options)
        return dispatch.with_stubs(module, wider, self._processors) if wider else module.text
