"""Run the jobs of a clang command, and offer each object file for improvement.

Each job first runs as the driver would run it, so the diagnostics, the dependency file and the exit status are clang's.
Whatever then goes wrong on our side leaves clang's object in place.

To ask the driver for its jobs takes as long as to compile a small file. So it runs a plain command itself.
"""

from __future__ import annotations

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
from costmodel.llvm.driver import (
    Job,
    UnsuitableError,
    beside,
    is_plain_compilation,
    jobs_in,
    jobs_of,
    logging_to,
)
from costmodel.llvm.pausing import pause_flags, without_pause_flags
from costmodel.llvm.tools import MAJOR_VERSION, processor_time, running
from costmodel.workflows.build.notices import notify
from costmodel.workflows.build.objects import TOOLS, replace_object
from costmodel.workflows.build.passing import SOURCES, log, pass_on
from costmodel.workflows.build.profiles import wanted_functions
from costmodel.workflows.build.records import Record, save_record
from costmodel.workflows.build.settings import Settings, SettingsError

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
            is_plain = sum(word.endswith(SOURCES) for word in command) == 1 and not _missing_tools(compiler)
            if is_plain and is_plain_compilation(compiler, command[1:]) and run.by_the_driver(compiler):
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
    if missing := _missing_tools(jobs[0].program.path):
        cause = f"there is no {' or '.join(missing)} beside {jobs[0].program.path}"
        notify(f"{cause}; install LLVM's tools, as with Debian's llvm-{MAJOR_VERSION}", arguments)
        raise UnsuitableError(cause)
    return jobs, warnings


def _missing_tools(clang: str) -> list[str]:
    return [name for name in TOOLS if not os.access(beside(clang, name), os.X_OK)]


class _Run:
    def __init__(self, settings: Settings, command: Sequence[str], scratch: str) -> None:
        self._settings, self._command, self._scratch = settings, command, scratch
        self._wanted = wanted_functions(settings.only)

    def by_the_driver(self, compiler: str) -> bool:
        """False after a failure or any surprise. Nothing has then been said, and the command is to be run anew."""
        folder, logged, start = *(os.path.join(self._scratch, name) for name in ("ir", "jobs")), processor_time()
        words = [self._command[0], *pause_flags(folder), *self._colour_flags(), *self._command[1:]]
        options: dict[str, Any] = {"executable": compiler, "env": os.environ | logging_to(logged)}
        try:
            with running(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, close_fds=False, **options) as process:
                output, said = process.communicate()
            [job] = jobs_in(os.fsdecode(files.read_bytes(logged)), str(MAJOR_VERSION))
        except (OSError, InputError, ValueError):
            return False
        job = without_pause_flags(job, folder)
        is_recorded = any(folder in word for word in job.arguments)  # A configuration file may ask for that.
        if process.returncode or output or is_recorded:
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
            with running(words, close_fds=False) as process:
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
            if job.obstacle:
                record = Record(note=f"clang's, since {job.obstacle}")
            else:
                record = replace_object(job, folder, self._settings, self._wanted)
        except SettingsError:
            os.unlink(job.value_of("-o"))  # Else make would take the object for finished.
            raise
        except Exception as error:
            record = Record(note=f"kept clang's object, since {getattr(error, 'message', None) or repr(error)}")
        for line in record.lines():
            log(f"{job.source}: {line}")
        save_record(record, job, self._command, seconds)
