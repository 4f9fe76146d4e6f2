"""Run the jobs of a clang command, and replace each object file that we can make faster.

Each job first runs as the driver would run it, so the diagnostics, the dependency file and the exit status are clang's.
Whatever then goes wrong on our side leaves clang's object in place.

To ask the driver for its jobs takes as long as to compile a small file. So it runs a plain command itself.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from costmodel import files
from costmodel.errors import InputError
from costmodel.llvm.driver import OUTPUTS, Job, UnsuitableError, is_plain_compilation, jobs_in, jobs_of, logging_to
from costmodel.llvm.pausing import pause_flags, paused_module, without_pause_flags
from costmodel.llvm.tools import MAJOR_VERSION, remembering, running
from costmodel.workflows.build import cache
from costmodel.workflows.build.glance import Outline, outlines, worth_a_trial
from costmodel.workflows.build.notices import notify
from costmodel.workflows.build.passing import log, pass_on
from costmodel.workflows.build.profiles import is_wanted, wanted_functions
from costmodel.workflows.build.records import Record, processor_time, save_record
from costmodel.workflows.build.settings import Settings, SettingsError

TOOLS = ("opt", "llvm-mca")
_BY_THE_DRIVER = re.compile(
    r"(?<!\S)(-v(?!\S)|-MJ|--?verbose|-time(?!\S)|-gen-(cdb|reproducer)|-fproc-stat|-+save-temps)"
)
"""Flags on which the driver acts itself, besides running its jobs."""
_OTHER_COMPILER = f"; build with clang-{MAJOR_VERSION}, or run `costmodel loop --suggest` for C that suits any compiler"


def compile_and_improve(settings: Settings, compiler: str, command: Sequence[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="costmodel-") as scratch:
        try:
            _check_command(compiler, command[1:])
            run = _Run(settings, command, scratch)
            if is_plain_compilation(compiler, command[1:]) and run.by_the_driver(compiler):
                return 0
            status = run.all_of(*_suitable_jobs(compiler, command[1:], scratch))
        except UnsuitableError as error:
            reason = str(error)
        else:
            return status
    return pass_on(command, reason)


def _check_command(compiler: str, arguments: Sequence[str]) -> None:
    if not any("clang" in os.path.basename(name) for name in (compiler, os.path.realpath(compiler))):
        notify(f"{os.path.basename(compiler)} is not clang{_OTHER_COMPILER}", arguments)
        raise UnsuitableError("the compiler is not clang")
    responses = [word[1:] for word in arguments if word.startswith("@")]
    if not all(map(os.path.isfile, responses)):
        raise UnsuitableError("its response file cannot be read twice")
    try:
        if found := _BY_THE_DRIVER.search(" ".join([*arguments, *map(files.read_text, responses)])):
            raise UnsuitableError(f"it has {found[0]}")
    except InputError as error:
        raise UnsuitableError(f"its response file cannot be read ({error.message})") from None


def _suitable_jobs(compiler: str, arguments: Sequence[str], scratch: str) -> tuple[list[Job], str]:
    try:
        jobs, warnings = jobs_of(compiler, arguments, scratch)
    except (InputError, OSError) as error:
        raise UnsuitableError(f"its jobs cannot be listed ({getattr(error, 'message', error)})") from None
    except UnsuitableError as error:
        if "not clang" in str(error):
            notify(f"{os.path.basename(compiler)} is not clang {MAJOR_VERSION}{_OTHER_COMPILER}", arguments)
        raise
    if all(job.obstacle for job in jobs):
        if jobs and jobs[0].obstacle == "it has -flto":
            notify("-flto leaves vectorizing to the linker; build the files with hot loops with -fno-lto", arguments)
        raise UnsuitableError(jobs[0].obstacle if jobs else "it compiles nothing")
    if missing := _missing_tools(jobs[0]):
        cause = f"there is no {' or '.join(missing)} beside {jobs[0].program.path}"
        notify(f"{cause}; install LLVM's tools, as with Debian's llvm-{MAJOR_VERSION}", arguments)
        raise UnsuitableError(cause)
    return jobs, warnings


def _missing_tools(job: Job) -> list[str]:
    return [name for name in TOOLS if not os.access(job.beside(name), os.X_OK)]


class _Run:
    def __init__(self, settings: Settings, command: Sequence[str], scratch: str) -> None:
        self._settings, self._command, self._scratch = settings, command, scratch
        self._environment = dict(os.environ)
        self._wanted = wanted_functions(settings.only)

    def by_the_driver(self, compiler: str) -> bool:
        """False after a failure or any surprise. Nothing has then been said, and the command is to be run anew."""
        folder, logged, start = *(os.path.join(self._scratch, name) for name in ("ir", "jobs")), processor_time()
        words = [self._command[0], *pause_flags(folder), *self._colour_flags(), *self._command[1:]]
        options: dict[str, Any] = {"executable": compiler, "env": self._environment | logging_to(logged)}
        try:
            with running(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, close_fds=False, **options) as process:
                output, said = process.communicate()
            [job] = jobs_in(os.fsdecode(files.read_bytes(logged)), str(MAJOR_VERSION))
        except (OSError, InputError, ValueError):
            return False
        job = without_pause_flags(job, folder)
        is_recorded = any(folder in word for word in job.arguments)  # A configuration file may ask for that.
        if process.returncode or output or is_recorded or job.obstacle or _missing_tools(job):
            return False
        sys.stderr.buffer.write(said)
        sys.stderr.flush()
        self._after(job, folder, processor_time() - start)
        return True

    def all_of(self, jobs: Sequence[Job], warnings: str) -> int:
        """As the driver does, it goes on after a failure, but for the jobs that need the failed one's output."""
        sys.stderr.buffer.write(warnings.encode(errors="surrogateescape"))
        sys.stderr.flush()
        failed, worst = set[str](), 0
        for number, job in enumerate(jobs):
            status = self._one(job, os.path.join(self._scratch, str(number))) if failed.isdisjoint(job.arguments) else 1
            if status:
                worst = worst or status
                failed.add(output := job.value_of("-o"))
                if os.path.isfile(output):
                    with suppress(OSError):
                        os.unlink(output)
        return worst

    def _one(self, job: Job, folder: str) -> int:
        added = ([] if job.obstacle else pause_flags(folder)) + (self._colour_flags() if job.is_front_end else [])
        start = processor_time()
        words = [job.program.path, *job.arguments[:1], *added, *job.arguments[1:]]
        try:
            with running(words, close_fds=False, env=self._environment) as process:
                status = process.wait()
        except (OSError, subprocess.SubprocessError) as error:
            print(f"costmodel: error: cannot run {job.program.path!r}: {error}", file=sys.stderr)
            return 1
        if job.is_front_end and status not in (0, 1):  # The driver knows how to report a crash, if it is not ours.
            raise UnsuitableError("clang stopped while it wrote its module")
        if status and not job.arguments[0].startswith("-cc1"):
            name, role = os.path.basename(self._command[0]), "assembler" if job.source.endswith(".s") else "linker"
            print(
                f"{name}: error: {role} command failed with exit code {status} (use -v to see invocation)",
                file=sys.stderr,
            )
        if not status and job.is_front_end:
            self._after(job, folder, processor_time() - start)
        return 1 if status < 0 else status

    def _colour_flags(self) -> list[str]:
        """The driver would have added them, but we gave it a pipe to write to."""
        is_terminal = os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb" and not os.environ.get("NO_COLOR")
        return ["-fcolor-diagnostics"] * (is_terminal and not any(re.match("-f.*color", e) for e in self._command))

    def _after(self, job: Job, folder: str, seconds: float) -> None:
        try:
            record = Record(note=f"clang's, since {job.obstacle}") if job.obstacle else self._improved(job, folder)
        except SettingsError:
            os.unlink(job.value_of("-o"))  # Else make would take the object for finished.
            raise
        except Exception as error:
            record = Record(note=f"kept clang's object, since {getattr(error, 'message', None) or repr(error)}")
        for line in record.lines():
            log(f"{job.source}: {line}")
        save_record(record, job, self._command, seconds)

    def _improved(self, job: Job, folder: str) -> Record:
        text = paused_module(folder)
        found = list(outlines(text, any_loop=bool(self._settings.dispatch)))
        if self._wanted is not None:
            found = [each for each in found if is_wanted(each.name, self._wanted)]
        chosen, untried = worth_a_trial(found, self._wanted is not None)
        record = self._replaced(job, text, chosen, folder) if chosen else Record()
        return record._replace(has_loops=bool(found) and "!llvm.loop" in text, untried=[*untried, *record.untried])

    def _replaced(self, job: Job, text: str, chosen: Sequence[Outline], folder: str) -> Record:
        outputs = {flag: path for flag in OUTPUTS if (path := job.value_of(flag))}
        originals = [files.read_bytes(path) for path in outputs.values()]
        flags = [word for word in job.arguments if word != outputs["-o"]]
        tools = cache.installation(job.program.path, *map(job.beside, TOOLS), *self._own_tables())
        key = cache.key_of(
            tools, self._settings._replace(only=str(bool(self._settings.only))), chosen, flags, text, *originals
        )
        if (saved := cache.load("object", key)) is None:
            # Only this clang's own tools may decide what the object is.
            os.environ["PATH"] = os.path.dirname(job.beside("opt"))
            os.environ.pop("COSTMODEL_LLVM_BIN", None)
            from costmodel.workflows.build.improvement import improve

            try:
                with remembering(cache.Answers(tools)):
                    record, results = improve(job, text, chosen, self._settings, originals, folder, tools)
            finally:
                os.environ.update(self._environment)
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

    def _own_tables(self) -> list[str]:
        """The file of `--target`, and those beside it, which it may extend or take its rows from."""
        path = self._settings.target
        return (
            list(cache.files_below(os.path.dirname(os.path.abspath(path)), deep=False)) if os.path.isfile(path) else []
        )
