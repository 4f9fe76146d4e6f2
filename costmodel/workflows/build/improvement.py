"""Make a faster object from the module at which clang was paused, if any function of it can gain."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from costmodel.ir.demangling import demangled
from costmodel.ir.extraction import extracted
from costmodel.ir.parser import parse_normalised
from costmodel.ir.reader import read_bodies
from costmodel.ir.values import plain_name
from costmodel.llvm import child
from costmodel.llvm.driver import Job
from costmodel.llvm.pausing import Resumption, with_use_orders, without_use_orders
from costmodel.llvm.tools import Tool, mishaps
from costmodel.workflows.build.cache import Answers, key_of, load, store
from costmodel.workflows.build.glance import Outline, worth_a_trial
from costmodel.workflows.build.records import NO_REDUCTION, Choice, Record
from costmodel.workflows.build.screening import looked_into
from costmodel.workflows.build.settings import Settings

if TYPE_CHECKING:
    from costmodel.workflows.build.choices import Chooser

_MOST_LINES = 8000
"""To compile and time so large a function twice takes seconds. Kernels, even unrolled ones, have far fewer."""
_NOT_CARRIED = "kept clang's object, since some option does not reach the back end from IR"


def improve(
    job: Job,
    text: str,
    outlines: Sequence[Outline],
    settings: Settings,
    originals: Sequence[bytes],
    folder: str,
    tools: str,
) -> tuple[Record, list[bytes]]:
    """The new contents of the job's outputs, or none. `originals` are clang's, and `tools` is the installation."""
    module = parse_normalised(without_use_orders(text), job.source, bodies=False)
    module.paused = text
    functions = read_bodies(module.symbols[plain_name(each.symbol)] for each in outlines)
    found = (
        looked_into(function, outline, settings.whole_arrays, bool(settings.dispatch))
        for function, outline in zip(functions, outlines, strict=True)
    )
    chosen, untried = worth_a_trial([each for each in found if each.reducing or each.searching], bool(settings.only))
    if not (names := [plain_name(each.symbol) for each in chosen]):
        return Record(untried=untried), []
    rest = Resumption(job, Tool(job.beside("opt"), job.program.version))
    warnings: list[str] = []
    mishaps.clear()

    @cache
    def chooser() -> Chooser:
        child.start_early()
        from costmodel.workflows.build.choices import Chooser
        from costmodel.workflows.build.edits import Options

        options = Options(whole_arrays=settings.whole_arrays, warn=warnings.append, memory=Answers(tools))
        options = options if settings.only else replace(options, most_lines=_MOST_LINES)
        return Chooser(module, settings, job.program, options)

    context = tools, settings._replace(only=str(bool(settings.only))), rest.opt_flags
    texts = {name: with_use_orders(extracted(module, [name]), text) for name in names}
    if not settings.dispatch:  # Only that depends on a function's name.
        texts = {name: own.replace(f"{module.symbols[name].symbol}(", "@(") for name, own in texts.items()}
    keys = {name: key_of(*context, own) for name, own in texts.items()}
    saved = {key: load("function", key) for key in keys.values()}
    if unknown := {key: name for name, key in keys.items() if saved[key] is None}:
        for name, choice in chooser().choose(list(unknown.values()), rest.optimized).items():
            saved[keys[name]] = data = json.dumps(choice).encode()
            if not (warnings or mishaps):  # A tool that failed may do better next time.
                store("function", keys[name], data)
    choices = {name: Choice(*json.loads(saved[key] or b"")) for name, key in keys.items()}
    if not (kept := {name: each for name, each in choices.items() if each.edit or each.versions}):
        return _record(choices, warnings, untried), []
    if not rest.reproduces(text, originals, folder):
        return Record(warnings=[*warnings, *mishaps], note=_NOT_CARRIED), []
    changed = {module.symbols[name].symbol for name in kept}
    return _record(choices, warnings, untried), rest.compiled(
        with_use_orders(chooser().applied(kept), text, changed), folder
    )


def _record(choices: Mapping[str, Choice], warnings: Sequence[str], untried: Sequence[str]) -> Record:
    gains, left = [], []
    for name, each in ((demangled(name), each) for name, each in choices.items()):
        gains += [(name, "", each.before or 0.0, each.after or 0.0)] * bool(each.edit)
        gains += ((name, cpu, before, after) for cpu, before, after, _ in each.versions)
        left += [(name, each.reason)] * (not each.edit and not each.versions and each.reason != NO_REDUCTION)
    return Record(gains, left, [*warnings, *dict.fromkeys(mishaps)], untried=untried)
