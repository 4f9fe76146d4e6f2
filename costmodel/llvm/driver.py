"""A user's clang command, as the jobs that its driver would run.

The driver has then read the response files, configuration files and defaults, so every flag is honoured without our
knowing it. Flags that are added to a job are not in the command line that the driver has recorded for the object.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from costmodel.llvm.tools import MAJOR_VERSION, Tool

ACTIONS = ("-emit-obj", "-S")
OUTPUTS = ("-o", "-split-dwarf-output")
"""Each names a part of a job's result."""

_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output")
_VECTORIZERS = ("-vectorize-loops", "-vectorize-slp")
_RECORDS = ("-record-command-line", "-dwarf-debug-flags")
_OTHER_PIPELINE = re.compile(
    r"-f(lto|sanitize|profile-|coverage-mapping|xray|instrument-function|pass-plugin|embed-bitcode|memory-profile"
    r"|thinlto|pseudo-probe|openmp-targets|test-coverage|cuda-)|-coverage-(data|notes)-file|-load$|-disable-llvm-"
    r"(passes|optzns)|-verify$|-opt-record-file|-stack-usage-file|-gcodeview$|--?(print-(after|before|changed|pipe)|ir-dump)"
)
"""Flags that add passes of their own, or that write something which describes clang's code or its job."""
_UNUSUAL = re.compile(r"^-$|^(@|-mllvm|-save|--)(?!target|sysroot)|/dev/|^-.*(record-|module|integrated-as|offload)")
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_JOB = re.compile(r'(?m)^(?: "(?:[^"\\]|\\[\s\S])*")+\n')
_BANNER = (
    r"(?m)^(.*clang version |(Target|Thread model|InstalledDir|Build config|Configuration file): "
    r"|(System|User) configuration file directory: | \(in-process\)).*\n"
)
_LONGEST_JOB = 2**17
"""In bytes. For a longer one, the driver would write a response file."""


class UnsuitableError(Exception):
    """A command that we leave to the compiler. The message says why."""


def beside(program: str, name: str) -> str:
    """The path of another program of the same LLVM."""
    return os.path.join(os.path.dirname(os.path.realpath(program)), name)


class Job(NamedTuple):
    program: Tool
    arguments: tuple[str, ...]

    def value_of(self, flag: str) -> str:
        """Of a flag that takes one as the next word; empty without it."""
        return self.arguments[self.arguments.index(flag) + 1] if flag in self.arguments[:-1] else ""

    def beside(self, name: str) -> str:
        return beside(self.program.path, name)

    @property
    def is_front_end(self) -> bool:
        return self.arguments[:1] == ("-cc1",)

    @property
    def source(self) -> str:
        return self.arguments[-1]

    @property
    def obstacle(self) -> str:
        """Why its pipeline cannot be paused and resumed; empty if it can."""
        flags = self.arguments
        if not self.is_front_end or flags[-3] != "-x" or flags[-2] not in _LANGUAGES:
            return "it does not compile C or C++"
        if [flag for flag in flags if flag.startswith("-O")][-1:] not in (["-O2"], ["-O3"], ["-Ofast"]):
            return "it is not at -O2 or -O3"
        if other := next(filter(_OTHER_PIPELINE.match, flags[:-1]), None):
            return f"it has {other.partition('=')[0]}"
        if not any(flag in ACTIONS for flag in flags) or not (output := self.value_of("-o")):
            return "it does not make machine code"
        if not all(flag in flags for flag in _VECTORIZERS):
            return "it turns a vectorizer off"
        return (
            "it writes to a stream" if output == "-" or (os.path.exists(output) and not os.path.isfile(output)) else ""
        )


def jobs_of(compiler: str, arguments: Sequence[str], scratch: str) -> tuple[list[Job], str]:
    """The jobs in order, and the driver's own warnings. Files that pass from one job to the next are in `scratch`."""
    done = Tool(compiler, "").run("-###", *arguments, environment={**os.environ, "TMPDIR": scratch})
    version = re.search(r"(?m)^(?!Apple).*clang version (\d+\.\d+\.\d+)", done.stderr)
    if version is None or not Tool(compiler, version[1]).is_ours:
        raise UnsuitableError(f"the compiler is not clang {MAJOR_VERSION}")
    warnings = re.sub(_BANNER, "", _JOB.sub("", done.stderr))
    if done.returncode or done.stdout or "error: " in warnings:
        raise UnsuitableError("the driver has an answer of its own")
    return jobs_in(done.stderr, version[1]), warnings


def jobs_in(printed: str, version: str) -> list[Job]:
    """Those that the driver has printed, under `-###` or into the file of `logging_to`."""
    jobs = []
    for line in _JOB.findall(printed):
        if len(line) > _LONGEST_JOB:
            raise UnsuitableError("it is too long")
        program, *words = (re.sub(r"(?s)\\(.)", r"\1", word) if "\\" in word else word for word in _WORD.findall(line))
        for at in (at for at, word in enumerate(words[:-1], 1) if word in _RECORDS):
            words[at] = words[at].replace(" -###", "", 1)
        jobs.append(Job(Tool(program, version), tuple(words)))
    return jobs


def logging_to(path: str) -> dict[str, str]:
    """With these variables, the driver writes each job to a file as it runs it."""
    return {"CC_PRINT_OPTIONS": "1", "CC_PRINT_OPTIONS_FILE": path}


def is_plain_compilation(compiler: str, arguments: Sequence[str]) -> bool:
    """Whether, by the look of it, our clang is to make one object, and does nothing that could not be done twice."""
    name, headers = os.path.basename(os.path.realpath(compiler)), beside(compiler, f"../lib/clang/{MAJOR_VERSION}")
    if not (name in ("clang", f"clang-{MAJOR_VERSION}") and os.path.isdir(headers)):
        return False
    if "-c" not in arguments or any(_UNUSUAL.search(word) or _OTHER_PIPELINE.match(word) for word in arguments):
        return False
    return all(os.path.isfile(word) or os.path.isdir(word) for word in arguments if os.path.exists(word))
