"""What `cc` did to one file. The newest record of each object is kept in the cache, for `cc --summary`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from costmodel.llvm.driver import Job
from costmodel.llvm.tools import processor_time
from costmodel.workflows.build import cache

NO_REDUCTION = "it has no reduction"


class Choice(NamedTuple):
    """For one function, in a form that the cache can hold."""

    reason: str
    """Why clang's version stays; empty if ours is kept."""
    before: float | None
    after: float | None
    edit: Any
    versions: list[tuple[str, float, float, Any]]
    """For `--dispatch`: a processor's name, the cycles on it without this version and with it, and its edit."""


class Record(NamedTuple):
    gains: Sequence[tuple[str, str, float, float]] = ()
    """Each function that is ours, with the processor of `--dispatch` if any, and its cycles before and after."""
    left: Sequence[tuple[str, str]] = ()
    """Each that has a reduction and stays clang's, with the reason."""
    warnings: Sequence[str] = ()
    note: str = ""
    """Why the whole object is clang's, if it is for another reason than its functions."""
    has_loops: bool = False
    untried: Sequence[str] = ()
    """The symbols of those that might gain, but are not worth a trial."""

    def lines(self) -> Iterator[str]:
        yield from self.warnings
        yield from (f"{name}: {old:.1f} to {new:.1f} cycles{cpu and ' on '}{cpu}" for name, cpu, old, new in self.gains)
        yield from (f"{name}: clang's, since {reason}" for name, reason in self.left)
        if self.untried:
            yield f"passed over {', '.join(self.untried)}, whose loops are a small part of them; --only has them tried"
        improved = len({name for name, *_ in self.gains})
        count, nothing = improved + len(self.left), "no other reductions" if self.untried else "no reductions"
        yield self.note or (f"improved {improved} of {count} functions with reductions" if count else nothing)


class Compilation(NamedTuple):
    record: Record
    source: str
    folder: str
    command: list[str]
    clang_seconds: float
    own_seconds: float

    @property
    def path(self) -> str:
        return os.path.realpath(os.path.join(self.folder, self.source))


_accounted = [0.0]


def save_record(record: Record, job: Job, command: Sequence[str], clang_seconds: float) -> None:
    """All time since the last record that was not clang's is ours."""
    spent, _accounted[0] = processor_time() - _accounted[0], processor_time()
    entry = Compilation(record, job.source, os.getcwd(), list(command), clang_seconds, spent - clang_seconds)
    output = command[command.index("-o") + 1] if "-o" in command[:-1] else ""
    cache.store("record", cache.key_of(entry.folder, job.source, output), json.dumps(entry).encode())


def compilations_below(top: str) -> list[Compilation]:
    """Those that ran in this folder or in one below it, or whose source lies there."""
    found = (Compilation(Record(*record), *rest) for record, *rest in map(json.loads, cache.entries("record")))
    inside = os.path.join(os.path.realpath(top), "")
    own = (each for each in found if each.path.startswith(inside) or f"{each.folder}/".startswith(inside))
    return sorted((each for each in own if os.path.isfile(each.path)), key=lambda each: (each.path, each.command))
