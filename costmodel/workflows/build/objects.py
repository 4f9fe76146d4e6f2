"""Replace the object that clang has just made, if the cache has a faster one or a trial finds one."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence

from costmodel import files
from costmodel.llvm.driver import OUTPUTS, Job
from costmodel.llvm.pausing import paused_module
from costmodel.llvm.tools import remembering
from costmodel.workflows.build import cache
from costmodel.workflows.build.glance import Outline, outlines, worth_a_trial
from costmodel.workflows.build.profiles import is_wanted
from costmodel.workflows.build.records import Record
from costmodel.workflows.build.settings import Settings

TOOLS = ("opt", "llvm-mca")


def replace_object(job: Job, folder: str, settings: Settings, wanted: Collection[str] | None) -> Record:
    """The job has run, and has written its module into `folder`. `wanted` are the names of `--only`."""
    text = paused_module(folder)
    found = list(outlines(text, any_loop=bool(settings.dispatch)))
    if wanted is not None:
        found = [each for each in found if is_wanted(each.name, wanted)]
    chosen, untried = worth_a_trial(found, wanted is not None)
    record = _replaced(job, text, chosen, folder, settings) if chosen else Record()
    return record._replace(has_loops="!llvm.loop" in text, untried=[*untried, *record.untried])


def _replaced(job: Job, text: str, chosen: Sequence[Outline], folder: str, settings: Settings) -> Record:
    outputs = {flag: path for flag in OUTPUTS if (path := job.value_of(flag))}
    originals = [files.read_bytes(path) for path in outputs.values()]
    flags = [word for word in job.arguments if word != outputs["-o"]]
    tools = cache.installation(job.program.path, *map(job.beside, TOOLS), *_own_tables(settings.target))
    key = cache.key_of(tools, settings._replace(only=str(bool(settings.only))), chosen, flags, text, *originals)
    if (saved := cache.load("object", key)) is None:
        from costmodel.workflows.build import workers

        record, results = workers.run(tools, _improved, job, text, chosen, settings, originals, folder, tools)
        saved = b"%s\n%s" % (json.dumps([record, [len(each) for each in results]]).encode(), b"".join(results))
        if not record.warnings:
            cache.store("object", key, saved)
    head, _, data = saved.partition(b"\n")
    fields, sizes = json.loads(head)
    starts = [sum(sizes[:at]) for at in range(len(sizes))]
    files.replace_all(
        {path: data[at : at + size] for path, at, size in zip(outputs.values(), starts, sizes, strict=False)}
    )
    return Record(*fields)


def _improved(
    job: Job,
    text: str,
    chosen: Sequence[Outline],
    settings: Settings,
    originals: Sequence[bytes],
    folder: str,
    tools: str,
) -> tuple[Record, list[bytes]]:
    """A launcher can name this to a worker without loading the planner."""
    from costmodel.workflows.build.improvement import improve

    environment = dict(os.environ)
    # Only this clang's own tools may decide what the object is.
    os.environ["PATH"] = os.path.dirname(job.beside("opt"))
    os.environ.pop("COSTMODEL_LLVM_BIN", None)
    try:
        with remembering(cache.Answers(tools)):
            return improve(job, text, chosen, settings, originals, folder, tools)
    finally:
        os.environ.update(environment)


def _own_tables(name: str) -> list[str]:
    """The files that the user's own tables are read from. The list is remembered until one of them changes."""
    if not (name or os.environ.get("COSTMODEL_TARGET_PATH")):
        return []
    key = cache.key_of(cache.installation(), name and os.getcwd(), name)
    paths: list[str]
    paths, stamp = json.loads(cache.load("tables", key) or b"[[], null]")
    if stamp != cache.stamp_of(paths):
        from costmodel.tables.loading import files_of_tables

        paths = files_of_tables(name)
        if paths:
            cache.store("tables", key, json.dumps([paths, cache.stamp_of(paths)]).encode())
    return paths
